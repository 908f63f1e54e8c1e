//! Holds each channel's events, in order, until what they reveal is committed.

use std::sync::Arc;

use junctionmq_log::ReadError;

use super::journal::BatchNumber;
use super::session::SessionState;
use super::{Core, SessionId};
use crate::{ChannelId, Closed, Delivery, Event, Outcome, TopicEvent};

/// A session with this many deliveries waiting to be taken, or this many bytes of them, is given no more.
const OUTPUT_LIMIT: (usize, usize) = (2048, 1 << 20);
/// A backlog is read from disk and sent about this much at a time, so that other connections wait only briefly.
const COLD_PIECE_BYTES: u64 = 64 << 10;

pub struct Pending {
    /// It waits for this batch, and holds back the channel's later events meanwhile.
    batch: BatchNumber,
    /// Orders it among the events of all channels.
    number: u64,
    /// A reply is the key under which its session keeps it.
    event: Event<usize>,
}

impl SessionState {
    pub fn has_output_room(&self) -> bool {
        self.output.0 < OUTPUT_LIMIT.0 && self.output.1 < OUTPUT_LIMIT.1
    }

    fn uncount(&mut self, event: &Event<usize>) {
        self.output.0 -= usize::from(matches!(event, Event::Delivery(_)));
        self.output.1 -= event.stored_bytes();
    }
}

impl Core {
    /// Queues an event that reveals `batch`. Returns `false` if the channel has closed.
    pub(super) fn send(&mut self, id: ChannelId, batch: BatchNumber, event: Event<usize>) -> bool {
        let number = self.next_number();
        let Some(channel) = self.channels.get_mut(&id).filter(|channel| channel.open) else { return false };
        let session = self.sessions.get_mut(&channel.session).expect("a channel ends with its session");
        session.output.0 += usize::from(matches!(event, Event::Delivery(_)));
        session.output.1 += event.stored_bytes();
        session.newest_batch = session.newest_batch.max(batch);
        self.journal.demand(batch);
        if !std::mem::replace(&mut channel.active, true) {
            session.active.push(id);
        }
        // If the channel has an earlier event, that has arranged for the session to be woken.
        if channel.events.is_empty() {
            if batch <= self.journal.committed() {
                session.wake.notify_one();
            } else if !std::mem::replace(&mut session.awaits_commit, true) {
                self.awaiting_commit.push(channel.session);
            }
        }
        channel.events.push_back(Pending { batch, number, event });
        true
    }

    pub fn reply(&mut self, id: ChannelId, key: usize) -> bool {
        let Some(channel) = self.channels.get(&id) else { return false };
        let batch = channel.owed.max(self.sessions[&channel.session].topology_batch);
        self.journal.count_reply(batch);
        self.send(id, batch, Event::Reply(id, key))
    }

    /// Makes the channel's replies wait for `batch`.
    pub(super) fn owe(&mut self, id: ChannelId, batch: BatchNumber) {
        if let Some(channel) = self.channels.get_mut(&id) {
            channel.owed = channel.owed.max(batch);
            self.sessions
                .entry(channel.session)
                .and_modify(|session| session.newest_batch = session.newest_batch.max(batch));
        }
    }

    pub fn await_whole_session(&mut self, id: ChannelId) {
        if let Some(channel) = self.channels.get(&id) {
            self.owe(id, self.sessions[&channel.session].newest_batch);
        }
    }

    /// Moves the session's first due events into `out`, which is empty, with the bodies that are in memory.
    pub fn take_events(&mut self, id: SessionId, out: &mut Vec<Event<usize>>) -> Result<(), Closed> {
        let Some(session) = self.sessions.get_mut(&id) else { return Err(self.ended[&id]) };
        let mut active = std::mem::take(&mut session.active);
        let mut numbers = Vec::new();
        let ordered = active.len() <= 1;
        active.retain(|channel| {
            self.accept_automatic(*channel);
            self.take_from_channel(*channel, out, (!ordered).then_some(&mut numbers))
        });
        if !numbers.is_sorted() {
            let mut numbered: Vec<_> = numbers.into_iter().zip(out.drain(..)).collect();
            numbered.sort_by_key(|(number, _)| *number);
            out.extend(numbered.into_iter().map(|(_, event)| event));
        }
        let session = self.sessions.get_mut(&id).expect("taking events ends no session");
        active.append(&mut session.active);
        session.active = active;
        out.extend(std::mem::take(&mut session.resume).then_some(Event::Resume));
        self.reopen_output(id);
        Ok(())
    }

    /// Returns whether the channel stays active.
    fn take_from_channel(
        &mut self,
        id: ChannelId,
        out: &mut Vec<Event<usize>>,
        mut numbers: Option<&mut Vec<u64>>,
    ) -> bool {
        let Some(channel) = self.channels.get_mut(&id) else { return false };
        let session = self.sessions.get_mut(&channel.session).expect("a channel ends with its session");
        // Each piece costs its consumer a turn, and it must still gain on the publishers.
        let logged_bytes = self.journal.end() - std::mem::replace(&mut session.taken_at, self.journal.end());
        let mut cold_room = COLD_PIECE_BYTES + 2 * logged_bytes;
        // Of several channels, one that stopped early would be overtaken by the others.
        while (cold_room > 0 || numbers.is_some())
            && let Some(mut pending) = channel.events.pop_front_if(|pending| pending.batch <= self.journal.committed())
        {
            session.uncount(&pending.event);
            if let Event::Delivery(delivery) = &mut pending.event {
                channel.taken_tag = delivery.tag;
                delivery.stored = self.journal.cached(delivery.span()).unwrap_or_default();
                if delivery.stored.is_empty() {
                    cold_room = cold_room.saturating_sub(delivery.stored_len.into());
                }
            } else if let Event::Topic(_, event) = &mut pending.event {
                for message in event.messages_mut() {
                    message.stored = self.journal.cached(message.span()).unwrap_or_default();
                }
            }
            numbers.iter_mut().for_each(|numbers| numbers.push(pending.number));
            out.push(pending.event);
        }
        if !channel.events.is_empty() && !std::mem::replace(&mut session.awaits_commit, true) {
            self.awaiting_commit.push(channel.session);
        }
        channel.active = !channel.events.is_empty() || !channel.automatic.is_empty();
        let (session, active) = (channel.session, channel.active);
        if !active && !channel.open {
            self.forget_channel(session, id);
        }
        active
    }

    fn reopen_output(&mut self, id: SessionId) {
        if let Some(session) = self.sessions.get_mut(&id).filter(|session| session.has_output_room()) {
            let stalled = std::mem::take(&mut session.stalled);
            self.rouse_all(stalled);
        }
    }

    pub(super) fn discard_all_but_replies(&mut self, id: ChannelId) {
        let Some(channel) = self.channels.get_mut(&id) else { return };
        let session = self.sessions.get_mut(&channel.session).expect("a channel ends with its session");
        channel.events.retain(|pending| {
            let kept = matches!(pending.event, Event::Reply(..) | Event::Topic(_, TopicEvent::Fetched(..)));
            if !kept {
                session.uncount(&pending.event);
            }
            kept
        });
        session.wake.notify_one();
        let session = channel.session;
        self.reopen_output(session);
    }

    /// Returns a delivery that was taken, but that its front end never saw.
    pub fn take_back(&mut self, delivery: &Delivery) {
        if let Some(lease) = self.withdraw(delivery.channel, delivery.tag).filter(|lease| !lease.copy) {
            self.release(lease.position);
        }
    }

    /// Takes back a delivery whose message could not be read.
    pub fn withdraw_unreadable(&mut self, delivery: &Delivery, error: &ReadError) {
        let Some(lease) = self.withdraw(delivery.channel, delivery.tag) else { return };
        // Retention and deletion may overtake a slow reader.
        if lease.copy && matches!(error, ReadError::Gone) || self.model.entry(lease.position).is_none() {
            return;
        }
        tracing::error!(queue = ?delivery.queue, number = delivery.number, %error, "a message cannot be delivered");
        if !lease.copy {
            self.set_aside(delivery.channel, lease.position);
        }
    }

    /// Deals with a delivery that its consumer's protocol cannot express.
    pub(super) fn withdraw_untranslatable(&mut self, id: ChannelId, tag: u64, cause: &Arc<str>) -> bool {
        let Some(lease) = self.withdraw(id, tag) else { return false };
        let Some(queue) = self.model.queues.get(&lease.position.queue) else { return true };
        tracing::warn!(queue = ?queue.name, ?cause, "a message cannot be translated for its consumer");
        match (lease.copy, &*queue.name == crate::DEAD_LETTER_QUEUE) {
            (true, _) => {}
            (false, true) => self.set_aside(id, lease.position),
            (false, false) => {
                self.conclude(self.channels[&id].session, lease.position, &Outcome::Untranslatable(cause.clone()))
            }
        }
        true
    }

    fn set_aside(&mut self, id: ChannelId, position: crate::model::Position) {
        self.channels.entry(id).and_modify(|channel| channel.set_aside.push(position));
    }
}
