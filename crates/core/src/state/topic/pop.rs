//! Leases a topic's messages to a group for a time, and ends those leases.
//!
//! A lease is a stored entry of the group's cursor, so it and its count of deliveries outlive a restart, and page out
//! as a queue's backlog does. A lease that has ended stays there until the next pop finds it.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_message::{DeathReason, DeathSite, Message, Timestamp};

use super::fetch::{ANY, Haul, Job, Stop, Watched};
use super::group::Reading;
use super::{check_name, short_hash};
use crate::model::history::note::Deed;
use crate::model::page::{Entry, NEVER};
use crate::model::record::Change;
use crate::model::topic::{REDRIVE_LANE, Role, millis};
use crate::model::{ObjectId, Position};
use crate::state::moves::Fate;
use crate::state::{Core, SessionId};
use crate::{ChannelId, Error, PlaceState, Pop, Receipt, Take};

/// A pop under way.
pub struct Leasing {
    topic: ObjectId,
    cursor: ObjectId,
    pop: Pop,
    /// The hash of an ordered pop's id, which its leases carry; or 0.
    mark: u32,
    /// Decides the partition that it looks at first, so that none starves.
    turn: u32,
}

impl Leasing {
    pub fn watched(&self) -> [Watched; 2] {
        [(self.topic, self.pop.partition.unwrap_or(ANY)), (self.cursor, ANY)]
    }
}

impl Core {
    pub fn pop(
        &mut self,
        channel: ChannelId,
        reading: Reading<'_>,
        pop: Pop,
        take: Take,
        key: usize,
    ) -> Result<(), Error> {
        let (session, namespace) = self.context(channel)?;
        let topic = self.readable_topic(namespace, reading.0, pop.partition.unwrap_or(0))?;
        pop.dead_letters.iter().try_for_each(|(_, name)| check_name("dead-letter topic's name", name))?;
        let cursor = self.ensure_cursor(session, topic, reading.1)?;
        // Partitions that are added later are read from their start.
        if self.model.queues[&cursor].lanes.is_empty() {
            for lane in 0..self.find_topic(namespace, reading.0)?.1.read_partitions {
                let start = self.model.lane(Position { queue: topic, lane, offset: 0 });
                let offset = start.map_or(0, |(lane, pager)| lane.start(pop.start, self.now, pager));
                self.seek(Position { queue: cursor, lane, offset });
            }
        }
        let mark = pop.id.as_deref().filter(|_| pop.ordered).map_or(0, short_hash);
        let turn = (self.next_number().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u32;
        let take = Take { group: Some(self.model.queues[&cursor].name.clone()), ..take };
        self.start_fetch(channel, key, Job::Pop(Box::new(Leasing { topic, cursor, pop, mark, turn })), take);
        Ok(())
    }

    pub(super) fn run_pop(&mut self, leasing: &Leasing, haul: &mut Haul) -> Stop {
        let topic = self.model.topic(leasing.topic).filter(|_| self.model.queues.contains_key(&leasing.cursor));
        let Some(count) = topic.map(|topic| u32::from(topic.spec.read_partitions)) else { return Stop::Done };
        let (first, many) = leasing.pop.partition.map_or((leasing.turn, count), |only| (only.into(), 1));
        let lanes = (first..first + many).map(|lane| if many == count { lane % count } else { lane } as u16);
        haul.fetched.until = self.now + millis(leasing.pop.invisible).max(1);
        if self.is_held_back(haul) {
            return Stop::Idle(NEVER);
        }
        let mut stop = Stop::Idle(NEVER);
        if self.model.queues[&leasing.cursor].used_lane(REDRIVE_LANE).is_some() {
            stop = self.repeat_leases(leasing, REDRIVE_LANE, haul).map_or_else(|stop| stop, Stop::Idle);
        }
        for lane in lanes.clone() {
            let Stop::Idle(earliest) = stop else { break };
            stop = match self.pop_lane(leasing, lane, haul) {
                Stop::Idle(time) => Stop::Idle(time.min(earliest)),
                other => other,
            };
        }
        let unread = |lane| {
            let (first, end) = self.extent(leasing.topic, lane);
            end - self.extent_end(leasing.cursor, lane).clamp(first, end)
        };
        haul.fetched.remaining = lanes.map(unread).sum();
        if !haul.fetched.messages.is_empty() {
            haul.batch = self.journal.latest();
        }
        stop
    }

    fn pop_lane(&mut self, leasing: &Leasing, lane: u16, haul: &mut Haul) -> Stop {
        let cursor = Position { queue: leasing.cursor, lane, offset: 0 };
        let next_end = match self.repeat_leases(leasing, lane, haul) {
            Ok(time) => time,
            Err(stop) => return stop,
        };
        let start = self.extent_end(leasing.cursor, lane);
        let mut at = Position { queue: leasing.topic, lane, offset: start };
        let stop = loop {
            match self.next_match(&mut at, haul) {
                Ok(entry) => self.lease(leasing, at, entry, 1, haul),
                Err(Stop::Idle(_)) => break Stop::Idle(next_end),
                Err(stop) => break stop,
            }
            at.offset += 1;
        };
        // An offset that was committed past the partition's end comes back to it here.
        if self.extent_end(leasing.cursor, lane) != at.offset {
            self.change(Change::Seek(Position { offset: at.offset, ..cursor }));
        }
        stop
    }

    /// Adds a message that only this cursor's group gets, at its next pop from any partition.
    pub(in crate::state) fn offer_to_pops(&mut self, cursor: ObjectId, entry: Entry) {
        let at = Position { queue: cursor, lane: REDRIVE_LANE, offset: self.extent_end(cursor, REDRIVE_LANE) };
        self.change(Change::Place(at, Entry { time: 0, group: 0, transient: false, ..entry }));
        self.room.placed_entries += 1;
        self.rouse_fetches(cursor, None);
    }

    fn repeat_leases(&mut self, leasing: &Leasing, lane: u16, haul: &mut Haul) -> Result<Timestamp, Stop> {
        let again = if leasing.pop.ordered { Self::repeat_in_order } else { Self::repeat_ended };
        again(self, leasing, Position { queue: leasing.cursor, lane, offset: 0 }, haul)
    }

    /// Takes the messages whose leases have ended, and returns when the next lease may end.
    fn repeat_ended(&mut self, leasing: &Leasing, cursor: Position, haul: &mut Haul) -> Result<Timestamp, Stop> {
        loop {
            let (lane, pager) = self.model.lane(cursor).ok_or(Stop::Done)?;
            let ended = lane.first_due(self.now, pager);
            if ended.is_empty() {
                return Ok(lane.alarm());
            }
            ended.into_iter().try_for_each(|offset| self.repeat(leasing, Position { offset, ..cursor }, haul))?;
        }
    }

    /// Takes the leased messages from the first on, as far as their leases have ended. Succeeds only if there are none.
    fn repeat_in_order(&mut self, leasing: &Leasing, mut at: Position, haul: &mut Haul) -> Result<Timestamp, Stop> {
        let mut blocked = Ok(NEVER);
        while let Some((lane, pager)) = self.model.lane(at)
            && let Some(offset) = lane.next_live(at.offset)
        {
            let entry = lane.entry(offset, pager).expect("the entry was just found");
            // One that is not ready is on its way to the dead letters.
            if lane.is_ready(offset) {
                if entry.time > self.now && (leasing.mark == 0 || leasing.mark != entry.group) {
                    return Err(Stop::Idle(entry.time));
                }
                self.repeat(leasing, Position { offset, ..at }, haul)?;
            }
            (at.offset, blocked) = (offset + 1, Err(Stop::Idle(NEVER)));
        }
        blocked
    }

    /// Leases a message again, or sends it to the dead letters.
    fn repeat(&mut self, leasing: &Leasing, at: Position, haul: &mut Haul) -> Result<(), Stop> {
        if haul.is_full() {
            return Err(Stop::Done);
        }
        let (lane, pager) = self.model.lane(at).ok_or(Stop::Done)?;
        let (entry, returns) = (lane.entry(at.offset, pager).expect("it was just found"), lane.returns(at.offset));
        // One whose lease has not ended is the answer that was lost, and no new delivery. A redriven one had none.
        let attempt = returns.saturating_add(1 + u32::from((1..=self.now).contains(&entry.time)));
        match &leasing.pop.dead_letters {
            Some((limit, topic)) if attempt > *limit => {
                if self.steps == 0 || self.moves.is_backed_up() {
                    return Err(Stop::Unfinished);
                }
                self.steps -= 1;
                self.remove(at, Fate::GiveUp(topic.clone()));
            }
            _ => self.lease(leasing, Position { queue: leasing.topic, ..at }, entry, attempt, haul),
        }
        Ok(())
    }

    /// Leases the message at `at` in the topic.
    fn lease(&mut self, leasing: &Leasing, at: Position, entry: Entry, attempt: u32, haul: &mut Haul) {
        let lease = Position { queue: leasing.cursor, ..at };
        self.change(Change::Lease(lease, Entry { time: haul.fetched.until, group: leasing.mark, ..entry }));
        // Most messages are delivered once, and their pages' summaries stay small for it.
        if attempt > 1 {
            self.change(Change::Return(lease, attempt - 1));
        }
        self.room.placed_entries += 1;
        haul.add(self.topic_message(at, &entry, attempt));
    }

    fn find_lease(&mut self, session: SessionId, reading: Reading<'_>, receipt: Receipt) -> Option<(Position, Entry)> {
        let queue = self.find_cursor(session, reading)?;
        self.model.queues[&queue].used_lane(receipt.partition).filter(|lane| lane.is_ready(receipt.offset))?;
        let at = Position { queue, lane: receipt.partition, offset: receipt.offset };
        self.model.entry(at).filter(|entry| entry.time == receipt.until).map(|entry| (at, entry))
    }

    pub fn acknowledge(
        &mut self,
        session: SessionId,
        reading: Reading<'_>,
        receipt: Receipt,
        dead_letters: Option<&str>,
    ) -> bool {
        let named = dead_letters.is_none_or(|name| check_name("topic name", name).is_ok());
        let found = self.find_lease(session, reading, receipt).filter(|_| named);
        match (found, dead_letters) {
            (None, _) => {}
            (Some((at, _)), None) => {
                self.count_popped_ack(session, at.queue);
                self.note_cursor(at, 1, self.deed(session, PlaceState::Consumed));
                self.end_pop_lease(at);
            }
            (Some((at, _)), Some(topic)) => {
                self.remove(at, Fate::GiveUp(topic.into()));
                self.move_cached();
            }
        }
        self.await_log(session);
        found.is_some()
    }

    fn end_pop_lease(&mut self, at: Position) {
        self.change(Change::Settle(at, 1));
        // An ordered pop waits for a lane's first lease.
        if self.extent(at.queue, at.lane).0 > at.offset {
            self.rouse_fetches(at.queue, None);
        }
    }

    pub fn renew(
        &mut self,
        session: SessionId,
        reading: Reading<'_>,
        receipt: Receipt,
        invisible: Duration,
    ) -> Option<Receipt> {
        let (at, entry) = self.find_lease(session, reading, receipt)?;
        let until = self.now + millis(invisible);
        self.change(Change::Lease(at, Entry { time: until, ..entry }));
        if until < entry.time {
            self.rouse_fetches(at.queue, None);
        }
        self.await_log(session);
        Some(Receipt { until, ..receipt })
    }

    /// Carries out the move of a leased message to its group's dead letters.
    pub(in crate::state) fn give_up(&mut self, at: Position, dead_letters: &Arc<str>, message: Message<'_>) {
        let cursor = &self.model.queues[&at.queue];
        let Role::Cursor { topic, .. } = cursor.role else { return };
        let (group, topic) = (cursor.name.clone(), self.model.queues[&topic].name.clone());
        let deliveries = cursor.used_lane(at.lane).map_or(0, |lane| lane.returns(at.offset)).saturating_add(1);
        let mut message = message;
        message.envelope.exchange = &topic;
        let start = self.journal.end();
        if self.bury(cursor.namespace, dead_letters, (&group, DeathSite::Pops), deliveries, message) {
            self.note_cursor(at, 1, Deed::died(DeathReason::DeliveryLimit, None, self.copies_since(start)));
            self.end_pop_lease(at);
        }
    }
}
