//! One page of a lane: up to 512 entries, and a summary of them that always stays in memory.
//!
//! The summary alone says which entries are live. The entries themselves can be dropped from memory once a published
//! checkpoint holds them. They only ever grow at the end, except that a cursor replaces its leases.

use std::collections::BTreeMap;
use std::ops::Range;

use junctionmq_log::{Address, Span};
use junctionmq_message::Timestamp;
use junctionmq_message::codec::{Malformed, Put, Reader};

/// How many entries a page holds.
pub const PAGE_SLOTS: u64 = 512;
const WORDS: usize = PAGE_SLOTS as usize / 64;

/// The time of an entry that is never due.
pub const NEVER: Timestamp = Timestamp::MAX;

/// What dispatch knows of a message without reading it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Entry {
    pub span: Span,
    /// When it expires or is released; in a stream, when it arrived.
    pub time: Timestamp,
    pub body_bytes: u32,
    /// The hash of its group, or 0. Topics, cursors and half messages each keep a hash of their own here.
    pub group: u32,
    pub ends_group: bool,
    /// The next epoch drops it.
    pub transient: bool,
    /// What becomes of it goes into the history.
    pub traced: bool,
}

impl Entry {
    /// Appends the entry, with its address and time as differences from those of `previous`.
    pub fn encode(&self, previous: &Self, out: &mut Vec<u8>) {
        out.push(u8::from(self.transient) | u8::from(self.ends_group) << 1 | u8::from(self.traced) << 2);
        out.put_uint(self.span.address.wrapping_sub(previous.span.address));
        out.put_uint(self.span.len);
        out.put_uint(self.body_bytes);
        out.put_uint(self.time.wrapping_sub(previous.time));
        out.put_uint(self.group);
    }

    pub fn decode(previous: &Self, input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let flags = input.byte()?;
        Ok(Self {
            transient: flags & 1 != 0,
            ends_group: flags & 2 != 0,
            traced: flags & 4 != 0,
            span: Span { address: previous.span.address.wrapping_add(input.uint()?), len: input.uint()? },
            body_bytes: input.uint()?,
            time: previous.time.wrapping_add(input.uint()?),
            group: input.uint()?,
        })
    }

    /// What the first entry of a sequence is encoded against.
    pub const ORIGIN: Self = Self {
        span: Span { address: 0, len: 0 },
        time: NEVER,
        body_bytes: 0,
        group: 0,
        ends_group: false,
        transient: false,
        traced: false,
    };
}

/// A set of a page's slots.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Slots([u64; WORDS]);

impl Slots {
    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] & 1 << (slot % 64) != 0
    }

    pub fn set(&mut self, slot: usize, present: bool) {
        let word = &mut self.0[slot / 64];
        *word = *word & !(1 << (slot % 64)) | u64::from(present) << (slot % 64);
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [0; WORDS]
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }

    /// The first slot at or after `from`.
    pub fn next(&self, from: usize) -> Option<usize> {
        (from / 64..WORDS).find_map(|index| {
            let word = if index == from / 64 { self.0[index] & u64::MAX << (from % 64) } else { self.0[index] };
            (word != 0).then(|| index * 64 + word.trailing_zeros() as usize)
        })
    }

    pub fn iter_from(self, from: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.next(from), move |slot| self.next(slot + 1))
    }

    /// Appends the set as runs: their count, then each one's distance from the last and its length.
    fn encode(&self, out: &mut Vec<u8>) {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let absent = Self([u64::MAX; WORDS]).without(self);
        while let Some(start) = self.next(runs.last().map_or(0, |run| run.end)) {
            runs.push(start..absent.next(start).unwrap_or(PAGE_SLOTS as usize));
        }
        let mut end = 0;
        out.put_list(&runs, |out, run| {
            out.put_count(run.start - std::mem::replace(&mut end, run.end));
            out.put_count(run.len());
        });
    }

    fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (mut slots, mut end) = (Self::default(), 0);
        for _ in 0..input.uint::<u16>()? {
            let start = end + usize::from(input.uint::<u16>()?);
            end = start + usize::from(input.uint::<u16>()?);
            if end > PAGE_SLOTS as usize {
                return Err(Malformed("a run of slots leaves its page"));
            }
            for (index, word) in slots.0.iter_mut().enumerate() {
                let below = |slot: usize| !u64::MAX.unbounded_shl(slot.saturating_sub(index * 64) as u32);
                *word |= below(end) & !below(start);
            }
        }
        Ok(slots)
    }
}

/// What is known of a page without its entries.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    pub live: Slots,
    /// A subset of `live`.
    pub transient: Slots,
    /// The bodies of the live entries: persistent ones, then transient ones.
    pub body_bytes: [u64; 2],
    /// The same for their records in the log.
    pub record_bytes: [u64; 2],
    /// No entry's time is earlier.
    pub earliest: Timestamp,
    /// Every entry's message starts in here.
    pub addresses: Range<Address>,
    /// How often each slot was returned, where it was.
    pub returns: BTreeMap<u16, u32>,
}

impl Summary {
    pub fn new(first: &Entry) -> Self {
        Self {
            live: Slots::default(),
            transient: Slots::default(),
            body_bytes: [0; 2],
            record_bytes: [0; 2],
            earliest: NEVER,
            addresses: first.span.address..first.span.address,
            returns: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, slot: usize, entry: &Entry) {
        self.live.set(slot, true);
        self.transient.set(slot, entry.transient);
        self.body_bytes[usize::from(entry.transient)] += u64::from(entry.body_bytes);
        self.record_bytes[usize::from(entry.transient)] += u64::from(entry.span.len);
        self.earliest = self.earliest.min(entry.time);
        self.addresses = self.addresses.start.min(entry.span.address)..self.addresses.end.max(entry.span.address + 1);
    }

    pub fn remove(&mut self, slot: usize, entry: &Entry) {
        self.live.set(slot, false);
        self.transient.set(slot, false);
        self.body_bytes[usize::from(entry.transient)] -= u64::from(entry.body_bytes);
        self.record_bytes[usize::from(entry.transient)] -= u64::from(entry.span.len);
        self.returns.remove(&(slot as u16));
    }

    pub fn drop_transient(&mut self) {
        self.live = self.live.without(&std::mem::take(&mut self.transient));
        (self.body_bytes[1], self.record_bytes[1]) = (0, 0);
        self.returns.retain(|slot, _| self.live.contains((*slot).into()));
    }

    pub fn total_bytes(&self) -> u64 {
        self.body_bytes.iter().sum()
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.live.encode(&mut out);
        self.transient.encode(&mut out);
        let bounds = [self.earliest, self.addresses.start, self.addresses.end];
        for number in self.body_bytes.into_iter().chain(self.record_bytes).chain(bounds) {
            out.put_uint(number);
        }
        out.put_count(self.returns.len());
        for (slot, count) in &self.returns {
            out.put_uint(*slot);
            out.put_uint(*count);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let input = &mut Reader(bytes);
        Ok(Self {
            live: Slots::decode(input)?,
            transient: Slots::decode(input)?,
            body_bytes: [input.uint()?, input.uint()?],
            record_bytes: [input.uint()?, input.uint()?],
            earliest: input.uint()?,
            addresses: input.uint()?..input.uint()?,
            returns: input.list(|input| Ok((input.uint()?, input.uint()?)))?.into_iter().collect(),
        })
    }
}

/// A page's entries, by slot. Slots that were never filled, or were dead when it was stored, hold filler.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entries {
    first_slot: usize,
    entries: Vec<Entry>,
}

impl Entries {
    pub fn get(&self, slot: usize) -> Entry {
        self.entries.get(slot.wrapping_sub(self.first_slot)).copied().unwrap_or_default()
    }

    /// Each slot with its entry's time, filler included.
    pub fn times(&self) -> impl Iterator<Item = (usize, Timestamp)> {
        (self.first_slot..).zip(self.entries.iter().map(|entry| entry.time))
    }

    /// Fills `slot`. That lies above every live one, unless the log was written by something else.
    pub fn push(&mut self, slot: usize, entry: Entry) {
        if self.entries.is_empty() {
            self.first_slot = slot;
        } else if slot < self.first_slot {
            self.entries.splice(..0, std::iter::repeat_n(Entry::default(), self.first_slot - slot));
            self.first_slot = slot;
        }
        let index = slot - self.first_slot;
        self.entries.resize(self.entries.len().max(index + 1), Entry::default());
        self.entries[index] = entry;
    }

    /// Replaces the entry of a live slot.
    pub fn set(&mut self, slot: usize, entry: Entry) {
        if let Some(old) = self.entries.get_mut(slot.wrapping_sub(self.first_slot)) {
            *old = entry;
        }
    }

    /// The stored form of the `live` entries.
    pub fn encode(&self, live: Slots) -> Vec<u8> {
        let mut out = Vec::new();
        live.encode(&mut out);
        live.iter_from(0).map(|slot| self.get(slot)).fold(Entry::ORIGIN, |previous, entry| {
            entry.encode(&previous, &mut out);
            entry
        });
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let input = &mut Reader(bytes);
        let (slots, mut previous) = (Slots::decode(input)?, Entry::ORIGIN);
        let mut entries = Self { first_slot: 0, entries: Vec::with_capacity(slots.len() as usize) };
        for slot in slots.iter_from(0) {
            previous = Entry::decode(&previous, input)?;
            entries.push(slot, previous);
        }
        Ok(entries)
    }
}
