//! Finds messages by number, key or id, a step at a time.

use std::ops::{Range, RangeInclusive};

use junctionmq_log::Address;
use junctionmq_message::{Message, Timestamp};

use super::fetch::{Haul, Job, Stop};
use crate::model::keys::{Key, generation, held_hash, key_hash, message_hashes};
use crate::model::page::{Entry, NEVER};
use crate::model::queue::{HALF_LANE, SCHEDULE_LANE};
use crate::model::record::Change;
use crate::model::{ObjectId, Position};
use crate::state::Core;
use crate::state::upkeep::PAGE_STEPS;
use crate::{ChannelId, Error, Lookup, Take};

/// One step of a look-up.
enum Probe {
    /// Every lane of a topic may have the number.
    Topic(ObjectId, Address),
    /// One lane may.
    Lane(ObjectId, u16, Address),
    /// A topic's index may have the hash, in these generations.
    Index(ObjectId, u64, Range<u64>),
}

/// A look-up under way.
pub struct Probes {
    /// The last is next.
    stack: Vec<Probe>,
    arrived: RangeInclusive<Timestamp>,
}

impl Core {
    pub(in crate::state) fn index_keys(
        &mut self,
        topic: ObjectId,
        partition: u16,
        number: Address,
        message: &Message<'_>,
    ) {
        for hash in message_hashes(message, &self.options.formats) {
            self.change(Change::Key(topic, Key { number, partition, hash }));
        }
    }

    fn index_probe(&self, topic: ObjectId, hash: u64, since: Address) -> Probe {
        Probe::Index(topic, hash, generation(since)..generation(self.journal.end()) + 1)
    }

    pub fn find_number(
        &mut self,
        channel: ChannelId,
        number: Address,
        likely: &[&str],
        key: usize,
    ) -> Result<(), Error> {
        let (_, namespace) = self.context(channel)?;
        let topics = &self.model.namespaces[&namespace].topics;
        let mut stack = Vec::new();
        if number < self.journal.end() {
            stack.extend(topics.values().map(|topic| self.index_probe(*topic, held_hash(number), number)));
            stack.extend(topics.values().map(|topic| Probe::Topic(*topic, number)));
            stack.extend([SCHEDULE_LANE, HALF_LANE].map(|lane| Probe::Lane(namespace, lane, number)));
            stack.extend(likely.iter().rev().filter_map(|name| Some(Probe::Topic(*topics.get(*name)?, number))));
        }
        self.start_fetch(channel, key, Job::Lookup(Probes { stack, arrived: 0..=NEVER }), Take::default());
        Ok(())
    }

    pub fn find_key(
        &mut self,
        channel: ChannelId,
        (topic, lookup): (&str, Lookup<'_>),
        arrived: RangeInclusive<Timestamp>,
        max_messages: u32,
        key: usize,
    ) -> Result<(), Error> {
        let (_, namespace) = self.context(channel)?;
        let stack = vec![self.index_probe(self.find_topic(namespace, topic)?.0, key_hash(lookup), 0)];
        self.start_fetch(
            channel,
            key,
            Job::Lookup(Probes { stack, arrived }),
            Take { max_messages, ..Take::default() },
        );
        Ok(())
    }

    pub(super) fn run_lookup(&mut self, probes: &mut Probes, haul: &mut Haul) -> Stop {
        while let Some(probe) = probes.stack.pop().filter(|_| !haul.is_full()) {
            match probe {
                Probe::Topic(topic, number) => {
                    let lanes = self.model.queues.get(&topic).into_iter().flat_map(|queue| &queue.lanes);
                    probes.stack.extend(lanes.map(|lane| Probe::Lane(topic, lane.id, number)));
                }
                Probe::Lane(queue, lane, number) => {
                    let found = self.locate(queue, lane, number);
                    if let Some((at, entry)) = found.filter(|(_, entry)| probes.arrived.contains(&entry.time)) {
                        haul.add(self.topic_message(at, &entry, 0));
                        haul.batch = self.journal.latest();
                    }
                }
                Probe::Index(topic, hash, Range { start, end }) => {
                    if let Some(newest) = self.model.generation_before(topic, end).filter(|newest| *newest >= start) {
                        probes.stack.push(Probe::Index(topic, hash, start..newest));
                        let keys = self.model.keys(topic, newest, hash);
                        probes.stack.extend(keys.iter().map(|key| Probe::Lane(topic, key.partition, key.number)));
                    }
                }
            }
            self.steps = self.steps.saturating_sub(PAGE_STEPS);
            if self.steps == 0 {
                return Stop::Unfinished;
            }
        }
        Stop::Done
    }

    /// The live entry of a lane that has this message.
    pub(in crate::state) fn locate(
        &mut self,
        queue: ObjectId,
        lane: u16,
        number: Address,
    ) -> Option<(Position, Entry)> {
        let searched = self.model.queues.get(&queue)?.used_lane(lane)?;
        let found = searched.search(number..number.checked_add(1)?, NEVER, &mut self.model.pager, |_| true);
        found.first().map(|&(offset, entry)| (Position { queue, lane, offset }, entry))
    }
}
