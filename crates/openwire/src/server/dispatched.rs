//! The messages that one consumer has been sent and has not settled, in the order that they were sent.
//!
//! A client names a message by its id, and the core by its tag. Each also has a sequence, which rises through all of
//! a connection's dispatches and travels as the id's `broker_sequence_id`.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use foldhash::quality::RandomState;

use crate::wire::MessageId;

#[derive(Debug, Clone, Copy)]
struct Entry {
    tag: u64,
    id_hash: u64,
    /// It was acknowledged in a transaction that has not ended.
    is_pledged: bool,
}

#[derive(Debug, Default)]
pub struct Dispatched {
    entries: BTreeMap<i64, Entry>,
    /// Each entry's hash and sequence. One id can be there twice, as when a message died in two subscriptions.
    by_id: BTreeSet<(u64, i64)>,
    hasher: RandomState,
    /// The application has seen the messages up to this sequence.
    seen_through: i64,
    /// How many of those are here.
    seen: usize,
}

impl Dispatched {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// How many of them the application has seen.
    pub fn seen(&self) -> usize {
        self.seen
    }

    /// Notes that the application has seen the message of `sequence`, if that is here, and so those before it.
    pub fn see_through(&mut self, sequence: i64) {
        if sequence > self.seen_through && self.entries.contains_key(&sequence) {
            self.seen += self.entries.range(self.seen_through + 1..=sequence).count();
            self.seen_through = sequence;
        }
    }

    pub fn first_unseen_tag(&self) -> Option<u64> {
        self.entries.range(self.seen_through + 1..).next().map(|(_, entry)| entry.tag)
    }

    pub fn hash(&self, id: &MessageId) -> u64 {
        self.hasher.hash_one((&id.producer_id, id.producer_sequence_id))
    }

    pub fn insert(&mut self, sequence: i64, id_hash: u64, tag: u64) {
        self.entries.insert(sequence, Entry { tag, id_hash, is_pledged: false });
        self.by_id.insert((id_hash, sequence));
    }

    /// The sequence of the message that a client means. An id from before a reconnect has another connection's.
    pub fn find(&self, id: &MessageId) -> Option<i64> {
        let hash = self.hash(id);
        let exact = self.by_id.get(&(hash, id.broker_sequence_id));
        exact.or_else(|| self.by_id.range((hash, i64::MIN)..=(hash, i64::MAX)).next()).map(|(_, sequence)| *sequence)
    }

    pub fn tag(&self, sequence: i64) -> Option<u64> {
        self.entries.get(&sequence).map(|entry| entry.tag)
    }

    /// The sequence and tag of each message within `sequences` that no transaction holds.
    pub fn unpledged(&self, sequences: RangeInclusive<i64>) -> Vec<(i64, u64)> {
        let entries = self.entries.range(sequences).filter(|(_, entry)| !entry.is_pledged);
        entries.map(|(sequence, entry)| (*sequence, entry.tag)).collect()
    }

    pub fn set_pledged(&mut self, sequence: i64, is_pledged: bool) {
        if let Some(entry) = self.entries.get_mut(&sequence) {
            entry.is_pledged = is_pledged;
        }
    }

    pub fn remove(&mut self, sequence: i64) {
        if let Some(entry) = self.entries.remove(&sequence) {
            self.seen -= usize::from(sequence <= self.seen_through);
            self.by_id.remove(&(entry.id_hash, sequence));
        }
    }
}
