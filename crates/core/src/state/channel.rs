//! Channels: their leases, and the window that paces their consumers.

use std::collections::{BTreeMap, VecDeque};

use junctionmq_message::Timestamp;

use super::desk::Standing;
use super::journal::BatchNumber;
use super::output::Pending;
use super::session::check_handles;
use super::upkeep::Timer;
use super::{Core, SessionId, closed};
use crate::model::page::NEVER;
use crate::model::{ObjectId, Position};
use crate::{ChannelId, ConsumerId, Error, Event, Outcome, Pacing, Watch};

/// A channel with this many unsettled deliveries gets no more, whatever its prefetch.
pub const MAX_UNSETTLED: usize = 1 << 20;

/// A delivery that is not settled yet.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub position: Position,
    /// The consumer whose prefetch it counts against.
    pub consumer: Option<ConsumerId>,
    /// It is a browser's or a stream's, so its entry is not leased.
    pub copy: bool,
    /// When its consumer timeout ends, and how long that is.
    pub timeout: (Timestamp, u64),
}

#[derive(Default)]
pub struct Channel {
    pub session: SessionId,
    /// A closed channel stays only until its last replies are taken.
    pub open: bool,
    pub consumers: Vec<ConsumerId>,
    /// Consumers that wait for room in the window.
    pub stalled: Vec<ConsumerId>,
    pub credit: Option<i64>,
    pub shared_prefetch: Option<u32>,
    /// Deliveries that count against the shared prefetch.
    pub held: usize,

    pub last_tag: u64,
    /// The front end has taken the deliveries up to this tag.
    pub taken_tag: u64,
    pub leases: BTreeMap<u64, Lease>,
    /// Auto-acknowledged deliveries, which are settled once the front end has dealt with them.
    pub automatic: BTreeMap<u64, Lease>,
    /// Entries that cannot be delivered or moved, and so are kept from the queue until the channel closes.
    pub set_aside: Vec<Position>,
    /// No lease times out before this.
    pub alarm: Timestamp,

    pub events: VecDeque<Pending>,
    /// It is in its session's `active`.
    pub active: bool,
    /// Replies wait for this batch.
    pub owed: BatchNumber,
}

impl Channel {
    pub fn has_room(&self, auto_ack: bool) -> bool {
        let limit = self.shared_prefetch.map_or(MAX_UNSETTLED, |limit| limit as usize);
        self.credit.is_none_or(|credit| credit > 0) && (auto_ack || self.held < limit.min(MAX_UNSETTLED))
    }
}

impl Core {
    pub fn open_channel(&mut self, session: SessionId, pacing: Pacing) -> Result<ChannelId, Error> {
        self.check_channel_limit(session)?;
        let id = ChannelId(self.next_number());
        let channels = &mut self.session(session)?.channels;
        check_handles(channels.len(), "channels")?;
        channels.insert(id);
        let credit = (pacing == Pacing::Credit).then_some(0);
        self.channels.insert(id, Channel { session, open: true, credit, alarm: NEVER, ..Channel::default() });
        Ok(id)
    }

    pub(super) fn channel(&mut self, id: ChannelId) -> Result<&mut Channel, Error> {
        self.channels.get_mut(&id).filter(|channel| channel.open).ok_or_else(closed)
    }

    /// An open channel's session and namespace.
    pub(super) fn context(&mut self, id: ChannelId) -> Result<(SessionId, ObjectId), Error> {
        let session = self.channel(id)?.session;
        Ok((session, self.namespace_of(session)?))
    }

    pub fn close_channel(&mut self, id: ChannelId) {
        let Ok((session, namespace)) = self.context(id) else { return };
        self.end_fetches(id);
        self.unlist_channel(session, namespace, id);
        self.checkers.forget(namespace, id);
        self.discard_all_but_replies(id);
        let Ok(channel) = self.channel(id) else { return };
        channel.open = false;
        let (taken, alarm, finished) = (channel.taken_tag, channel.alarm, channel.events.is_empty());
        let leases = std::mem::take(&mut channel.leases).into_iter().map(|lease| (lease, Outcome::Requeue));
        let automatic = std::mem::take(&mut channel.automatic).into_iter().map(|lease| (lease, Outcome::Accept));
        let (consumers, set_aside) = (std::mem::take(&mut channel.consumers), std::mem::take(&mut channel.set_aside));
        consumers.into_iter().for_each(|consumer| self.cancel(consumer));
        for ((tag, lease), outcome) in leases.chain(automatic).filter(|((_, lease), _)| !lease.copy) {
            self.conclude(session, lease.position, if tag <= taken { &outcome } else { &Outcome::Release });
        }
        set_aside.into_iter().for_each(|position| self.release(position));
        self.timers.remove(&(alarm, Timer::Channel(id)));
        for watch in [Watch::Temporary, Watch::SharedQueues, Watch::SharedExchanges] {
            self.watchers.remove(&(namespace, watch, id));
        }
        if finished {
            self.forget_channel(session, id);
        }
    }

    pub(super) fn forget_channel(&mut self, session: SessionId, id: ChannelId) {
        self.channels.remove(&id);
        self.sessions.entry(session).and_modify(|session| _ = session.channels.remove(&id));
    }

    pub fn set_shared_prefetch(&mut self, id: ChannelId, limit: Option<u32>) {
        if let Ok(channel) = self.channel(id) {
            channel.shared_prefetch = limit;
            self.reopen_window(id);
        }
    }

    pub fn add_credit(&mut self, id: ChannelId, amount: i64) {
        if let Ok(Channel { credit: Some(credit), .. }) = self.channel(id) {
            *credit = credit.saturating_add(amount);
            self.reopen_window(id);
        }
    }

    /// Lets the consumers that waited for the channel's window try again.
    pub(super) fn reopen_window(&mut self, id: ChannelId) {
        if let Ok(channel) = self.channel(id) {
            let stalled = std::mem::take(&mut channel.stalled);
            self.rouse_all(stalled);
        }
    }

    pub fn drain(&mut self, id: ChannelId) {
        self.draining.push(id);
    }

    /// Ends the drains whose channels have used their credit, or have nothing more to use it on.
    pub(super) fn finish_drains(&mut self) {
        for id in std::mem::take(&mut self.draining) {
            let Some(channel) = self.channels.get(&id).filter(|channel| channel.open) else { continue };
            let searching = channel.consumers.iter().map(|consumer| &self.consumers[consumer]).any(|consumer| {
                matches!(consumer.standing, Standing::Peeking | Standing::OutputFull)
                    || self.desks[&consumer.queue].behind
            });
            let unused = channel.credit.unwrap_or(0).max(0);
            if searching && unused > 0 {
                self.draining.push(id);
            } else {
                self.add_credit(id, -unused);
                self.send(id, 0, Event::Drained(id, unused.unsigned_abs()));
            }
        }
    }
}
