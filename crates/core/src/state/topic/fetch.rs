//! A fetch is a reader that answers once: a pull, a pop or a look-up.
//!
//! It is numbered as a consumer is, and waits as one does for cold messages and for room in its session's output. At
//! any time it is in one place only: in line, put off to a later slice, stalled, peeking, or idle with a timer.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;
use foldhash::HashMap;
use junctionmq_message::Timestamp;

use super::lookup::Probes;
use super::pop::Leasing;
use super::pull::Sieve;
use crate::model::page::{Entry, NEVER};
use crate::model::topic::millis;
use crate::model::{ObjectId, Position};
use crate::state::Core;
use crate::state::journal::BatchNumber;
use crate::state::upkeep::Timer;
use crate::{ChannelId, ConsumerId, Count, Event, Fetched, PlaceState, Take, TopicEvent, TopicMessage};

const MAX_MESSAGES: u32 = 1024;
/// A fetch ends with the message that brings it to this size.
const MAX_BYTES: u32 = 4 << 20;
/// In place of a partition: a fetch waits for any.
pub const ANY: u16 = u16::MAX;

/// A topic or cursor, and the partition in it.
pub type Watched = (ObjectId, u16);

pub enum Job {
    /// Reads on from here.
    Pull(Position),
    Pop(Box<Leasing>),
    Lookup(Probes),
}

/// Why a fetch stopped.
pub enum Stop {
    /// It can answer.
    Done,
    /// There is nothing more for it until what it watches changes, or until this time.
    Idle(Timestamp),
    /// Its selector needs the message here.
    Cold(Position),
    /// The slice ended.
    Unfinished,
}

/// What a fetch has found so far.
pub struct Haul {
    pub fetched: Fetched,
    /// The batch that its answer reveals.
    pub batch: BatchNumber,
    pub sieve: Sieve,
    /// How many more messages it takes, and how many bytes.
    pub room: (u32, u32),
    /// The group whose pause holds it back.
    pub group: Option<ObjectId>,
}

struct Fetch {
    channel: ChannelId,
    /// The key of its reply.
    key: usize,
    deadline: Timestamp,
    /// Its timer, which is set only while it is idle.
    alarm: Timestamp,
    job: Job,
    haul: Haul,
}

#[derive(Default)]
pub struct Fetches {
    all: HashMap<ConsumerId, Box<Fetch>>,
    by_channel: BTreeSet<(ChannelId, ConsumerId)>,
    idle: BTreeSet<(Watched, ConsumerId)>,
    line: VecDeque<ConsumerId>,
    deferred: Vec<ConsumerId>,
}

impl Fetches {
    /// Puts the fetches that outlasted a slice back in line.
    pub fn resume(&mut self) {
        self.line.extend(self.deferred.drain(..));
    }

    pub fn are_behind(&self) -> bool {
        !self.deferred.is_empty()
    }

    pub fn alarm(&mut self, id: ConsumerId) -> &mut Timestamp {
        &mut self.all.get_mut(&id).expect("a fetch with a timer exists").alarm
    }

    pub(super) fn sieve(&mut self, id: ConsumerId) -> Option<&mut Sieve> {
        self.all.get_mut(&id).map(|fetch| &mut fetch.haul.sieve)
    }
}

impl Job {
    fn watched(&self) -> impl Iterator<Item = Watched> + use<> {
        let watched = match self {
            Self::Pull(at) => [Some((at.queue, at.lane)), None],
            Self::Pop(leasing) => leasing.watched().map(Some),
            Self::Lookup(_) => [None, None],
        };
        watched.into_iter().flatten()
    }
}

impl Haul {
    pub fn is_full(&self) -> bool {
        self.room.0 == 0 || self.room.1 == 0
    }

    pub fn add(&mut self, message: TopicMessage) {
        self.room = (self.room.0 - 1, self.room.1.saturating_sub(message.stored_len));
        self.fetched.messages.push(message);
    }
}

impl Core {
    /// The message of an entry in a topic or among the held ones.
    pub(super) fn topic_message(&self, at: Position, entry: &Entry, attempt: u32) -> TopicMessage {
        let topic = Some(&self.model.queues[&at.queue]).filter(|queue| !queue.is_hidden());
        let (partition, offset) = if topic.is_some() { (at.lane, at.offset) } else { (0, 0) };
        TopicMessage {
            number: entry.span.address,
            partition,
            offset,
            attempt,
            topic: topic.map(|topic| topic.name.clone()),
            stored_len: entry.span.len,
            stored: Bytes::new(),
        }
    }

    /// Starts a fetch on an open channel. It first runs when this batch of commands ends.
    pub(super) fn start_fetch(&mut self, channel: ChannelId, key: usize, job: Job, take: Take) {
        let id = ConsumerId(self.next_number());
        let room = (take.max_messages.clamp(1, MAX_MESSAGES), take.max_bytes.unwrap_or(MAX_BYTES).clamp(1, MAX_BYTES));
        let sieve = Sieve::new(take.filter, room.0);
        let group = take.group.and_then(|name| self.find_group(self.channels[&channel].session, &name));
        let haul = Haul { fetched: Fetched::default(), batch: self.topology_batch, sieve, room, group };
        let deadline = self.now + millis(take.wait);
        self.fetches.all.insert(id, Box::new(Fetch { channel, key, deadline, alarm: NEVER, job, haul }));
        self.fetches.by_channel.insert((channel, id));
        self.fetches.line.push_back(id);
    }

    /// Runs the first fetch in line. Returns `false` if there is none.
    pub(in crate::state) fn run_fetch(&mut self) -> bool {
        let Some(id) = self.fetches.line.pop_front() else { return false };
        let Some(mut fetch) = self.fetches.all.remove(&id) else { return true };
        let session = self.sessions.get_mut(&self.channels[&fetch.channel].session).expect("it ends with its session");
        if !session.has_output_room() {
            session.stalled.push(id);
            self.fetches.all.insert(id, fetch);
            return true;
        }
        let Fetch { job, haul, .. } = &mut *fetch;
        let stop = match job {
            Job::Pull(at) => self.run_pull(at, haul),
            Job::Pop(leasing) => self.run_pop(leasing, haul),
            Job::Lookup(probes) => self.run_lookup(probes, haul),
        };
        // A look-up gathers across slices. The others hand over what they have, and are asked again.
        let has_answer = !haul.fetched.messages.is_empty() && !matches!(job, Job::Lookup(_));
        if has_answer || matches!(stop, Stop::Done) || matches!(stop, Stop::Idle(_)) && fetch.deadline <= self.now {
            self.answer(id, *fetch);
        } else {
            self.park(id, fetch, stop);
        }
        true
    }

    fn park(&mut self, id: ConsumerId, mut fetch: Box<Fetch>, stop: Stop) {
        let mut alarm = NEVER;
        match stop {
            Stop::Idle(until) => {
                self.fetches.idle.extend(fetch.job.watched().map(|watched| (watched, id)));
                alarm = until.min(fetch.deadline);
            }
            Stop::Cold(at) => {
                fetch.haul.sieve.cold = Some(at);
                self.peeking.push_back(id);
                self.signals.read.notify_one();
            }
            Stop::Unfinished | Stop::Done => {
                self.fetches.deferred.push(id);
                self.signals.work.notify_one();
            }
        }
        self.fetches.all.insert(id, fetch);
        self.set_timer(Timer::Fetch(id), alarm);
    }

    fn answer(&mut self, id: ConsumerId, Fetch { channel, key, job, haul, .. }: Fetch) {
        self.note_fetched(channel, &job, &haul);
        let messages = &haul.fetched.messages;
        match job {
            Job::Pull(at) => self.count_from(channel, at.queue, Count::DeliveredAuto, messages.len()),
            Job::Pop(leasing) => {
                let (topic, again) = (leasing.watched()[0].0, messages.iter().filter(|it| it.attempt > 1).count());
                self.count_from(channel, topic, Count::Delivered, messages.len());
                self.count_from(channel, topic, Count::Redelivered, again);
            }
            Job::Lookup(_) => {}
        }

        self.fetches.by_channel.remove(&(channel, id));
        self.send(channel, haul.batch, Event::Topic(channel, TopicEvent::Fetched(key, haul.fetched)));
    }

    fn note_fetched(&mut self, channel: ChannelId, job: &Job, haul: &Haul) {
        let deed = self.deed(self.channels[&channel].session, PlaceState::InFlight);
        let group = haul.group.and_then(|id| self.model.groups.get(&id)).map(|group| group.name.clone());
        for &TopicMessage { partition: lane, offset, .. } in &haul.fetched.messages {
            match (job, &group) {
                (Job::Pull(at), Some(group)) => self.note_group(Position { offset, ..*at }, 1, group, deed.clone()),
                (Job::Pop(leasing), _) => {
                    self.note_cursor(Position { queue: leasing.watched()[1].0, lane, offset }, 1, deed.clone())
                }
                _ => return,
            }
        }
    }

    /// Puts a fetch that waited back in line, if it still exists.
    pub(in crate::state) fn rouse_fetch(&mut self, id: ConsumerId) {
        let Some(fetch) = self.fetches.all.get(&id) else { return };
        fetch.job.watched().for_each(|watched| _ = self.fetches.idle.remove(&(watched, id)));
        self.set_timer(Timer::Fetch(id), NEVER);
        self.fetches.line.push_back(id);
    }

    /// Rouses the fetches that watch one partition of a topic or cursor, or all of it.
    pub(in crate::state) fn rouse_fetches(&mut self, queue: ObjectId, partition: Option<u16>) {
        for (first, last) in [partition.map_or((0, ANY), |partition| (partition, partition)), (ANY, ANY)] {
            let watching = ((queue, first), ConsumerId(0))..=((queue, last), ConsumerId(u64::MAX));
            while let Some(&(_, id)) = self.fetches.idle.range(watching.clone()).next() {
                self.rouse_fetch(id);
            }
        }
    }

    pub(in crate::state) fn rouse_every_fetch(&mut self) {
        while let Some(&(_, id)) = self.fetches.idle.first() {
            self.rouse_fetch(id);
        }
    }

    /// Rouses the idle fetches of a group that is not paused any more.
    pub(in crate::state) fn rouse_fetches_of_group(&mut self, group: ObjectId) {
        let idle = self.fetches.idle.iter().map(|(_, id)| *id);
        let own: BTreeSet<_> = idle.filter(|id| self.fetches.all[id].haul.group == Some(group)).collect();
        own.into_iter().for_each(|id| self.rouse_fetch(id));
    }

    pub(super) fn is_held_back(&self, haul: &Haul) -> bool {
        haul.group.is_some_and(|group| self.model.is_paused(group))
    }

    /// Has the fetches of a channel that is closing answer with what they have.
    pub(in crate::state) fn end_fetches(&mut self, channel: ChannelId) {
        let own = (channel, ConsumerId(0))..=(channel, ConsumerId(u64::MAX));
        while let Some(&(_, id)) = self.fetches.by_channel.range(own.clone()).next() {
            self.rouse_fetch(id);
            let fetch = self.fetches.all.remove(&id).expect("a channel lists only fetches that exist");
            self.answer(id, *fetch);
        }
    }
}
