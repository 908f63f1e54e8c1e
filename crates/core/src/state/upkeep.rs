//! What the core does beyond its commands: dispatch, expiry, limits and timers.
//!
//! Work that has no bound of its own runs in slices. Whoever holds the core does one slice for the queues that it
//! touched, and leaves the rest to [`Core::work`], so that no client pays for another's backlog.

use std::time::Duration;

use junctionmq_message::{DeathReason, Timestamp};

use super::moves::Fate;
use super::{Core, SLICE_STEPS};
use crate::model::page::NEVER;
use crate::model::queue::HALF_LANE;
use crate::model::{ObjectId, Position};
use crate::spec::queue::{DeadLetters, Overflow};
use crate::{ChannelId, Closed, ConsumerId, Event};

/// What reading one page for expiry costs, in a slice's steps.
pub const PAGE_STEPS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// A message may be due to leave the queue, or the queue itself to expire.
    Queue(ObjectId),
    /// One of the channel's deliveries may have timed out.
    Channel(ChannelId),
    /// A fetch has waited long enough, or a lease that it waits for may have ended.
    Fetch(ConsumerId),
}

impl Core {
    /// Ends a batch of commands.
    pub fn finish(&mut self) {
        while let Some(session) = self.overrun.pop() {
            self.end_session(session, Closed::Overrun);
        }
        loop {
            self.move_cached();
            let Some(queue) = self.touched.pop_front().filter(|_| self.stopped.is_none()) else {
                if self.run_fetch() { continue } else { break }
            };
            if let Some(desk) = self.desks.get_mut(&queue) {
                desk.touched = false;
                self.attend(queue);
            }
        }
        self.finish_drains();
        self.end_note();
        self.journal.pause();
        self.model.evict();
        self.call_keeper_if_due();
        self.steps = SLICE_STEPS;
    }

    /// Does one slice of the work that no command asks for. Returns when there will be more.
    pub fn work(&mut self) -> Timestamp {
        if self.stopped.is_some() {
            return NEVER;
        }
        for _ in 0..SLICE_STEPS {
            match self.timers.first().copied().filter(|(time, _)| *time <= self.now) {
                Some((_, timer)) => self.ring(timer),
                None => break,
            }
        }
        for _ in 0..self.deferred.len().min(SLICE_STEPS / PAGE_STEPS) {
            if let Some(queue) = self.deferred.pop_front().filter(|queue| self.desks.contains_key(queue)) {
                self.desk(queue).behind = false;
                self.touch(queue);
            }
        }
        self.fetches.resume();
        let spreading = self.spread_policies();
        self.finish();
        self.sample();
        if self.deferred.is_empty() && !spreading && !self.fetches.are_behind() {
            self.timers.first().map_or(NEVER, |(time, _)| *time)
        } else {
            self.now
        }
    }

    /// Leaves a queue's remaining work to a later slice.
    pub(super) fn defer(&mut self, queue: ObjectId) {
        if !std::mem::replace(&mut self.desk(queue).behind, true) {
            self.resume(queue);
        }
    }

    /// Has a later slice come back to a queue that is behind.
    pub(super) fn resume(&mut self, queue: ObjectId) {
        self.deferred.push_back(queue);
        self.signals.work.notify_one();
    }

    /// Sets or, with [`NEVER`], clears the timer of a queue, channel or fetch that exists.
    pub(super) fn set_timer(&mut self, timer: Timer, time: Timestamp) {
        let alarm = match timer {
            Timer::Queue(queue) => &mut self.desk(queue).alarm,
            Timer::Channel(channel) => &mut self.channels.get_mut(&channel).expect("the channel exists").alarm,
            Timer::Fetch(fetch) => self.fetches.alarm(fetch),
        };
        let old = std::mem::replace(alarm, time);
        self.timers.remove(&(old, timer));
        if time != NEVER {
            self.timers.insert((time, timer));
            if self.timers.first() == Some(&(time, timer)) {
                self.signals.work.notify_one();
            }
        }
    }

    fn ring(&mut self, timer: Timer) {
        self.set_timer(timer, NEVER);
        match timer {
            Timer::Queue(queue) if self.unused_until(queue) <= self.now => self.remove_named(queue),
            Timer::Queue(queue) => self.touch(queue),
            Timer::Fetch(id) => self.rouse_fetch(id),
            Timer::Channel(id) => match self.channels[&id].leases.values().map(|lease| lease.timeout).min() {
                Some((end, ms)) if end <= self.now => {
                    _ = self.send(id, 0, Event::TimedOut(id, Duration::from_millis(ms)))
                }
                Some((end, _)) => self.set_timer(timer, end),
                None => {}
            },
        }
    }

    /// When `x-expires` deletes the queue, if nothing uses it until then.
    fn unused_until(&self, queue: ObjectId) -> Timestamp {
        let desk = &self.desks[&queue];
        let ttl_ms = self.model.queues[&queue].rules.unused_ttl_ms.filter(|_| desk.consumers.is_empty());
        ttl_ms.map_or(NEVER, |ttl_ms| desk.last_used + ttl_ms)
    }

    fn attend(&mut self, id: ObjectId) {
        let ready_in_topic = |core: &Self| core.model.topic(id).map(|_| core.model.queues[&id].ready());
        let kept = ready_in_topic(self);
        // A message that is due just now still reaches a waiting consumer, as a time to live of 0 must.
        let complete = self.expire(id, self.now - 1, true) && self.dispatch(id) && self.expire(id, self.now, true);
        let complete = self.enforce_limits(id) && complete;
        if kept.is_some() && ready_in_topic(self) < kept {
            self.trim_cursors(id);
        }
        let queue = &self.model.queues[&id];
        let paused = queue.is_hidden() && self.room.disk_full;
        let due = if complete && !paused { queue.next_due() } else { NEVER };
        let alarm = due.min(self.unused_until(id));
        if alarm < self.desk(id).alarm {
            self.set_timer(Timer::Queue(id), alarm);
        }
        if !complete && !std::mem::replace(&mut self.desk(id).behind, true) {
            if self.moves.is_backed_up() { self.moves.waiting.push(id) } else { self.resume(id) }
        }
    }

    /// Serves a queue's consumers in the middle of a batch, so that its ready messages are those that must wait.
    pub(super) fn dispatch_now(&mut self, queue: ObjectId) {
        self.touch(queue);
        if self.expire(queue, self.now - 1, true) {
            self.dispatch(queue);
        }
    }

    /// Brings a queue up to date, for a command that counts or takes its ready messages.
    pub(super) fn catch_up(&mut self, queue: ObjectId) {
        self.touch(queue);
        self.expire(queue, self.now - 1, false);
        self.dispatch(queue);
        self.expire(queue, self.now, false);
        self.enforce_limits(queue);
    }

    /// Removes the ready messages that are due by `time`. Returns `false` if it is `sliced` and some remain.
    fn expire(&mut self, id: ObjectId, time: Timestamp, sliced: bool) -> bool {
        loop {
            let queue = self.model.queues.get_mut(&id).expect("a queue with a desk exists");
            // Releasing a message adds to the disk, perhaps without end.
            if queue.next_due() > time || queue.is_hidden() && self.room.disk_full {
                return true;
            }
            let moves = queue.is_hidden() || queue.rules.dead_letters != DeadLetters::Dropped;
            if sliced && (self.steps == 0 || moves && self.moves.is_backed_up()) {
                return false;
            }
            let (hidden, time) = (queue.is_hidden(), time - queue.grace_ms());
            let lane = queue.lanes.iter_mut().min_by_key(|lane| lane.alarm()).expect("something is due");
            let (due, lane) = (lane.take_due(time, &mut self.model.pager), lane.id);
            let fate = match (hidden, lane) {
                (true, HALF_LANE) => Fate::Check,
                (true, _) => Fate::Release,
                (false, _) => Fate::died(DeathReason::Expired, None),
            };
            self.steps = self.steps.saturating_sub(PAGE_STEPS + due.len());
            due.into_iter().for_each(|offset| self.remove(Position { queue: id, lane, offset }, fate.clone()));
        }
    }

    /// Pushes the oldest messages out of a queue that has passed a limit. Returns `false` if some remain for a later slice.
    pub(super) fn enforce_limits(&mut self, id: ObjectId) -> bool {
        while let Some(queue) = self.model.queues.get_mut(&id)
            && queue.rules.overflow == Overflow::DropHead
            && queue.would_overflow(0, 0)
            && let Some(head) = queue.head()
        {
            if self.desk(id).shrinking {
                if self.steps == 0 || self.moves.is_backed_up() {
                    return false;
                }
                self.steps -= 1;
            }
            self.remove(head, Fate::died(DeathReason::Overflow, None));
        }
        self.desks.entry(id).and_modify(|desk| desk.shrinking = false);
        true
    }
}
