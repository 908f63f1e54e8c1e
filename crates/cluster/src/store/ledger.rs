//! Which entries the Raft log has and where their records lie, with the newest batches at hand. It does no I/O.

use std::collections::VecDeque;
use std::ops::Range;

use junctionmq_log::{Address, Batch};
use openraft::EntryPayload;

use crate::types::{Entry, LogId, Point, Records, StoredMembership, label_of};

/// How much of the log's tail stays in memory, for followers that keep up.
const CACHE_BYTES: usize = 16 << 20;

struct Slot {
    id: LogId,
    /// Empty if the entry holds no records.
    addresses: Range<Address>,
    /// The size of all batches up to here, from an arbitrary start.
    total_bytes: u64,
}

#[derive(Default)]
pub struct Ledger {
    pub base: Option<Point>,
    slots: VecDeque<Slot>,
    marks: Vec<Entry>,
    cache: VecDeque<Batch>,
    cached_bytes: usize,
    /// Changes whenever entries go.
    pub generation: u64,
}

/// How much of a log lies beyond an entry.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    pub entries: u64,
    pub bytes: u64,
}

impl Ledger {
    pub fn restart(&mut self, base: Option<Point>) {
        *self = Self { base, generation: self.generation + 1, ..Self::default() };
    }

    pub fn last_id(&self) -> Option<LogId> {
        self.slots.back().map(|slot| slot.id).or(self.base.as_ref().map(|base| base.id))
    }

    pub fn next_index(&self) -> u64 {
        self.last_id().map_or(0, |id| id.index + 1)
    }

    /// Where the last batch ends.
    pub fn end(&self) -> Address {
        self.slots.back().map_or(self.base.as_ref().map_or(0, |base| base.address), |slot| slot.addresses.end)
    }

    /// Adds an entry, and labels its batch. Returns `false` if that does not lie beyond the last.
    pub fn push(&mut self, entry: &mut Entry) -> bool {
        let (end, total_bytes) = (self.end(), self.slots.back().map_or(0, |slot| slot.total_bytes));
        let addresses = match &mut entry.payload {
            EntryPayload::Normal(Records(batch)) if batch.start() < end => return false,
            EntryPayload::Normal(Records(batch)) => {
                batch.label = label_of(entry.log_id);
                self.cached_bytes += batch.size_bytes();
                self.cache.push_back(batch.clone());
                batch.start()..batch.end()
            }
            _ => {
                self.marks.push(entry.clone());
                end..end
            }
        };
        let total_bytes = total_bytes + (addresses.end - addresses.start);
        self.slots.push_back(Slot { id: entry.log_id, addresses, total_bytes });
        true
    }

    /// Lets go of the oldest batches that the cache has no room for, if they are `written`.
    pub fn trim(&mut self, written: Address) {
        while let Some(batch) = self.cache.pop_front_if(|it| it.end() <= written && self.cached_bytes > CACHE_BYTES) {
            self.cached_bytes -= batch.size_bytes();
        }
    }

    /// Drops the entries from `index` on.
    pub fn truncate(&mut self, index: u64) {
        self.slots.truncate(self.position(index));
        self.marks.retain(|mark| mark.log_id.index < index);
        while let Some(batch) = self.cache.pop_back_if(|batch| batch.label.index >= index) {
            self.cached_bytes -= batch.size_bytes();
        }
        self.generation += 1;
    }

    /// Drops the entries up to `base`.
    pub fn purge(&mut self, base: Point) {
        self.slots.drain(..self.position(base.id.index + 1));
        self.marks.retain(|mark| mark.log_id.index > base.id.index);
        (self.base, self.generation) = (Some(base), self.generation + 1);
    }

    fn position(&self, index: u64) -> usize {
        self.slots.partition_point(|slot| slot.id.index < index)
    }

    pub fn has(&self, id: LogId) -> bool {
        self.slots.get(self.position(id.index)).is_some_and(|slot| slot.id == id)
    }

    /// The state just after `id`, which is not before the base.
    pub fn point(&self, id: LogId) -> Point {
        let membership = self.marks.iter().rev().find_map(|mark| match &mark.payload {
            EntryPayload::Membership(it) if mark.log_id.index <= id.index => {
                Some(StoredMembership::new(Some(mark.log_id), it.clone()))
            }
            _ => None,
        });
        let last = self.position(id.index + 1).checked_sub(1).map(|position| self.slots[position].addresses.end);
        Point {
            id,
            membership: membership.or(self.base.as_ref().map(|base| base.membership.clone())).unwrap_or_default(),
            address: last.or(self.base.as_ref().map(|base| base.address)).unwrap_or(0),
        }
    }

    /// The first state whose log ends at `address`, unless it is purged.
    pub fn point_at(&self, address: Address) -> Option<Point> {
        let slot = self.slots.get(self.slots.partition_point(|slot| slot.addresses.end < address));
        let batch = slot.filter(|slot| slot.addresses.end == address && !slot.addresses.is_empty());
        self.base.clone().filter(|base| base.address == address).or_else(|| Some(self.point(batch?.id)))
    }

    /// What there is from `index` on.
    pub fn extent_from(&self, index: u64) -> Extent {
        let position = self.position(index);
        let bytes = self.slots.get(position).zip(self.slots.back()).map_or(0, |(first, last)| {
            last.total_bytes - first.total_bytes + (first.addresses.end - first.addresses.start)
        });
        Extent { entries: (self.slots.len() - position) as u64, bytes }
    }

    /// The first index from which no more than `most` remains.
    pub fn start_of_last(&self, most: Extent) -> u64 {
        let total = self.slots.back().map_or(0, |last| last.total_bytes);
        let by_bytes = self.slots.partition_point(|slot| total - slot.total_bytes > most.bytes);
        let position = by_bytes.max(self.slots.len().saturating_sub(most.entries as usize));
        self.slots.get(position).map_or(self.next_index(), |slot| slot.id.index)
    }

    /// Adds the entries that follow `out` in `indexes`, up to the one that brings them to `max_bytes`. Batches come
    /// from the cache or from `cold`. If one is in neither, this stops and returns its address and how much to read.
    pub fn gather(
        &self,
        indexes: &Range<u64>,
        max_bytes: u64,
        cold: Vec<Batch>,
        out: &mut Vec<Entry>,
    ) -> Option<(Address, u64)> {
        let first = self.position(indexes.start);
        let before = self.slots.get(first).map(|it| it.total_bytes - (it.addresses.end - it.addresses.start))?;
        let by_bytes = self.slots.partition_point(|slot| slot.total_bytes < before.saturating_add(max_bytes));
        let end = self.position(indexes.end).min(by_bytes.max(first) + 1).max(first + out.len());
        let mut cold = cold.into_iter();
        for slot in self.slots.range(first + out.len()..end) {
            if slot.addresses.is_empty() {
                out.push(self.marks[self.marks.partition_point(|mark| mark.log_id.index < slot.id.index)].clone());
                continue;
            }
            let cached = self.cache.binary_search_by_key(&slot.id.index, |batch| batch.label.index).ok();
            let batch = cached.map(|position| self.cache[position].clone()).or_else(|| cold.next());
            let Some(batch) = batch.filter(|batch| batch.label == label_of(slot.id)) else {
                return Some((slot.addresses.start, self.slots[end - 1].total_bytes - slot.total_bytes + 1));
            };
            out.push(Entry { log_id: slot.id, payload: EntryPayload::Normal(Records(batch)) });
        }
        None
    }
}
