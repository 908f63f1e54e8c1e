//! Ends leases: a delivery is accepted, returned or rejected.

use std::ops::RangeInclusive;

use junctionmq_message::DeathReason;

use super::channel::Lease;
use super::moves::Fate;
use super::{Core, SessionId};
use crate::model::Position;
use crate::model::record::Change;
use crate::{ChannelId, Error, Outcome, QueueKind, TransactionId};

impl Core {
    pub fn is_unsettled(&self, id: ChannelId, tag: u64) -> bool {
        self.channels.get(&id).is_some_and(|channel| tag <= channel.taken_tag && channel.leases.contains_key(&tag))
    }

    pub fn settle(
        &mut self,
        id: ChannelId,
        tags: RangeInclusive<u64>,
        outcome: Outcome,
        transaction: Option<TransactionId>,
    ) -> Result<usize, Error> {
        let channel = self.channel(id)?;
        let (session, tags) = (channel.session, *tags.start()..=channel.taken_tag.min(*tags.end()));
        if tags.is_empty() {
            return Ok(0);
        }
        if let Outcome::Untranslatable(cause) = &outcome {
            let held = channel.leases.range(tags.clone()).chain(channel.automatic.range(tags));
            let held: Vec<u64> = held.map(|(tag, _)| *tag).collect();
            return Ok(held.into_iter().filter(|tag| self.withdraw_untranslatable(id, *tag, cause)).count());
        }
        if let Some(transaction) = transaction {
            return self.settle_at_commit(id, tags, outcome, transaction);
        }
        let leases: smallvec::SmallVec<[Lease; 2]> =
            channel.leases.extract_if(tags, |_, _| true).map(|(_, lease)| lease).collect();
        for lease in &leases {
            self.count_settlement(id, lease, &outcome);
            self.end_lease(session, id, lease, &outcome);
        }
        self.reopen_window(id);
        Ok(leases.len())
    }

    /// Settles the auto-acknowledged deliveries that the front end has dealt with.
    pub(super) fn accept_automatic(&mut self, id: ChannelId) {
        while let Some(channel) = self.channels.get_mut(&id)
            && let Some(first) = channel.automatic.first_entry().filter(|first| *first.key() <= channel.taken_tag)
        {
            let (lease, session) = (first.remove(), channel.session);
            self.end_lease(session, id, &lease, &Outcome::Accept);
        }
    }

    /// Undoes a delivery that never reached its client, leaving its entry leased.
    pub(super) fn withdraw(&mut self, id: ChannelId, tag: u64) -> Option<Lease> {
        let channel = self.channel(id).ok()?;
        let lease = channel.leases.remove(&tag).or_else(|| channel.automatic.remove(&tag))?;
        self.uncount(id, &lease);
        self.add_credit(id, 1);
        self.reopen_window(id);
        Some(lease)
    }

    /// Gives a lease that has left its channel its outcome.
    pub(super) fn end_lease(&mut self, session: SessionId, channel: ChannelId, lease: &Lease, outcome: &Outcome) {
        self.uncount(channel, lease);
        if !lease.copy {
            self.conclude(session, lease.position, outcome);
        }
    }

    /// Takes a lease out of its prefetches.
    fn uncount(&mut self, channel: ChannelId, lease: &Lease) {
        let Some(id) = lease.consumer else { return };
        self.channels.entry(channel).and_modify(|channel| channel.held -= 1);
        if let Some(consumer) = self.consumers.get_mut(&id) {
            consumer.held -= 1;
            if consumer.held == 0 {
                self.elect(lease.position.queue);
            }
            self.rouse_if_waiting(id);
        }
    }

    /// Gives a leased entry its outcome, on behalf of `session`.
    pub(super) fn conclude(&mut self, session: SessionId, position: Position, outcome: &Outcome) {
        let Some(entry) = self.model.entry(position) else { return };
        if entry.traced {
            self.note_outcome(session, position, outcome);
        }
        match outcome {
            Outcome::Accept => self.change(Change::Settle(position, 1)),
            Outcome::Release => self.release(position),
            Outcome::Requeue => self.requeue(position),
            Outcome::Reject(cause) => self.remove(position, Fate::died(DeathReason::Rejected, cause.clone())),
            Outcome::Expired => self.remove(position, Fate::died(DeathReason::Expired, None)),
            Outcome::Untranslatable(cause) => self.remove(position, Fate::untranslatable(cause.clone())),
        }
        if !entry.transient
            && let Some(session) = self.sessions.get_mut(&session)
        {
            session.newest_batch = self.journal.latest();
        }
    }

    /// Makes a leased entry ready again, as it was.
    pub(super) fn release(&mut self, position: Position) {
        if self.model.set_leased(position, false).is_some() {
            self.revisit(position);
            self.touch(position.queue);
        }
    }

    fn requeue(&mut self, position: Position) {
        let queue = self.model.queues.get_mut(&position.queue).expect("the entry's queue exists");
        let returns = queue.lane(position.lane).returns(position.offset).saturating_add(1);
        match (queue.rules.kind, queue.rules.delivery_limit) {
            (_, Some(limit)) if returns > limit => self.remove(position, Fate::died(DeathReason::DeliveryLimit, None)),
            // With no limit, RabbitMQ sends a quorum queue's message to the back, so that it cannot block the rest.
            (QueueKind::Quorum, None) => self.move_to_back(position, None, returns),
            (kind, _) => {
                self.change(Change::Return(position, returns));
                self.release(position);
                if kind == QueueKind::Quorum {
                    self.desk(position.queue).returned.push_back(position);
                }
            }
        }
    }

    /// Replaces an entry by a ready one at the end of its lane, with this count of returns and perhaps a new time.
    pub(super) fn move_to_back(&mut self, position: Position, time: Option<u64>, returns: u32) {
        let Some(mut entry) = self.model.entry(position) else { return };
        entry.time = time.unwrap_or(entry.time);
        let back = self.place(position.queue, position.lane, entry);
        self.change(Change::Return(back, returns));
        self.change(Change::Settle(position, 1));
    }
}
