//! The index that finds a topic's messages by the hash of a key.
//!
//! The log is divided into *generations* by address, and hashes into buckets. Each checkpoint adds one row for each
//! bucket that has new keys, and never rewrites one, so its cost does not grow with the index. A search reads one
//! bucket in each generation, and a generation is deleted whole once the topic has no message in it. A key may outlive
//! its message, so the lane has the last word.

use std::collections::BTreeMap;
use std::ops::Range;

use junctionmq_log::Address;
use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{Formats, Message};
use smallvec::SmallVec;
use twox_hash::XxHash3_64;

use super::queue::STAGING_LANE;
use super::snapshot::Snapshot;
use super::{Model, ObjectId};
use crate::Lookup;

/// A message is found by its first so many keys.
const MAX_KEYS: usize = 1024;
/// A generation is 128 MiB of the log.
const GENERATION_BITS: u32 = if cfg!(test) { 13 } else { 27 };

/// A topic, a generation and a bucket.
pub type Bucket = (ObjectId, u64, u8);

/// One key of one message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub number: Address,
    pub partition: u16,
    pub hash: u64,
}

/// The keys that no published checkpoint holds, by ascending number.
#[derive(Debug, Default)]
pub struct UnsavedKeys(Vec<Key>);

pub fn generation(address: Address) -> u64 {
    address >> GENERATION_BITS
}

/// The keys in a message's list of them.
pub fn words(keys: &str) -> impl Iterator<Item = &str> {
    keys.split(' ').filter(|word| !word.is_empty())
}

pub fn key_hash(lookup: Lookup<'_>) -> u64 {
    match lookup {
        Lookup::Key(key) => XxHash3_64::oneshot_with_seed(1, key.as_bytes()),
        Lookup::Id(id) => XxHash3_64::oneshot_with_seed(2, id.as_bytes()),
    }
}

/// The key under which a released message is found by the number that it had while it was held.
pub fn held_hash(number: Address) -> u64 {
    XxHash3_64::oneshot_with_seed(3, &number.to_le_bytes())
}

/// All that a topic finds a message by.
pub fn message_hashes(message: &Message<'_>, formats: &Formats) -> SmallVec<[u64; 4]> {
    let keys = formats.of(message).map(|format| format.keys(message)).unwrap_or_default();
    let words = words(keys.words.as_deref().unwrap_or("")).take(MAX_KEYS);
    let held = message.envelope.job.filter(|_| message.envelope.deaths.is_empty()).map(held_hash);
    words.map(Lookup::Key).chain(keys.id.as_deref().map(Lookup::Id)).map(key_hash).chain(held).collect()
}

impl Key {
    /// The most that one takes when it is encoded.
    pub const MAX_BYTES: usize = 21;

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.hash.to_le_bytes());
        out.put_uint(self.number);
        out.put_uint(self.partition);
    }

    pub fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { hash: u64::from_le_bytes(input.array()?), number: input.uint()?, partition: input.uint()? })
    }
}

impl UnsavedKeys {
    pub fn push(&mut self, key: Key) {
        self.0.push(key);
    }

    /// Forgets the keys that a checkpoint at `position` holds.
    pub fn forget_before(&mut self, position: Address) {
        self.0 = self.within(position..Address::MAX).to_vec();
    }

    fn within(&self, numbers: Range<Address>) -> &[Key] {
        let [start, end] = [numbers.start, numbers.end].map(|bound| self.0.partition_point(|key| key.number < bound));
        &self.0[start..end]
    }
}

impl Model {
    /// The keys of one generation that have this hash, by ascending number.
    pub fn keys(&mut self, topic: ObjectId, generation: u64, hash: u64) -> Vec<Key> {
        let mut keys = self.pager.keys((topic, generation, hash as u8), hash);
        let numbers = generation << GENERATION_BITS..(generation + 1) << GENERATION_BITS;
        let unsaved = self.topic(topic).map_or(&[][..], |topic| topic.keys.within(numbers));
        keys.extend(unsaved.iter().filter(|key| key.hash == hash));
        // A checkpoint can be read a moment before it is published.
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The newest generation before `bound` in which a topic has keys.
    pub fn generation_before(&mut self, topic: ObjectId, bound: u64) -> Option<u64> {
        let unsaved =
            self.topic(topic)?.keys.within(0..bound << GENERATION_BITS).last().map(|key| generation(key.number));
        unsaved.max(self.pager.generation_before(topic, bound))
    }

    /// No earlier generation has a message that is in the topic, or that an open transaction may yet put there.
    fn first_generation(&self, topic: ObjectId) -> u64 {
        let Some(topic) = self.queues.get(&topic) else { return u64::MAX };
        let lanes = topic.lanes.iter().chain(self.queues[&topic.namespace].used_lane(STAGING_LANE));
        lanes.filter_map(|lane| lane.lowest_address()).min().map_or(u64::MAX, generation)
    }

    /// Adds the keys that a topic has gained since the last snapshot, and what it no longer needs.
    pub(super) fn snapshot_keys(&self, id: ObjectId, snapshot: &mut Snapshot) {
        let Some(topic) = self.topic(id) else { return };
        let mut rows: BTreeMap<Bucket, (Address, Vec<u8>)> = BTreeMap::new();
        for key in topic.keys.within(self.position..Address::MAX) {
            let bucket = (id, generation(key.number), key.hash as u8);
            key.encode(&mut rows.entry(bucket).or_insert((key.number, Vec::new())).1);
        }
        snapshot.keys.extend(rows.into_iter().map(|(bucket, (first, row))| (bucket, first, row)));
        snapshot.first_generations.push((id, self.first_generation(id)));
    }

    /// Lets go of the keys that a snapshot, which is now published, holds.
    pub fn publish_keys(&mut self, snapshot: &Snapshot) {
        for (id, _) in &snapshot.first_generations {
            if let Some(topic) = self.queues.get_mut(id).and_then(|queue| queue.topic_mut()) {
                topic.keys.forget_before(self.position);
            }
        }
    }
}
