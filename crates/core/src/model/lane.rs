//! An append-only list of entries, addressed by offset and kept in pages.
//!
//! An entry is *live* until it is settled. A live entry is either *leased* (to a consumer, a transaction or a move) or
//! *ready*. Leases are not stored, so after a restart every live entry is ready. A page with no live entry is gone.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use junctionmq_log::Address;
use junctionmq_message::Timestamp;

use super::ObjectId;
use super::page::{Entries, Entry, NEVER, PAGE_SLOTS, Slots, Summary};
use super::pager::{PageKey, Pager};
use super::snapshot::Snapshot;
use crate::{Load, StreamStart};

#[derive(Debug)]
struct Page {
    summary: Summary,
    leased: Slots,
    /// `None` while the page is cold.
    entries: Option<Entries>,
    /// No ready entry is due before this. The page is in its lane's `alarms` unless this is [`NEVER`].
    alarm: Timestamp,
    /// The checkpoint that holds, or will hold, the newest entry.
    entries_checkpoint: u64,
    /// The summary differs from the stored one.
    changed: bool,
    /// How many entries a checkpoint holds for this page; 0 if none holds the page.
    stored_entries: u64,
}

impl Page {
    fn new(summary: Summary, entries: Option<Entries>) -> Self {
        let stored_entries = summary.live.len();
        let leased = Slots::default();
        Self { summary, leased, entries, alarm: NEVER, entries_checkpoint: 0, changed: false, stored_entries }
    }

    fn entries(&mut self, key: PageKey, pager: &mut Pager) -> &mut Entries {
        self.entries.get_or_insert_with(|| pager.load(key))
    }

    fn ready(&self) -> Slots {
        self.summary.live.without(&self.leased)
    }

    fn count_live(&self, index: u64, offsets: &Range<u64>) -> u64 {
        if offsets.start <= offset_of(index, 0) && offset_of(index + 1, 0) <= offsets.end {
            return self.summary.live.len();
        }
        self.summary.live.iter_from(0).filter(|slot| offsets.contains(&offset_of(index, *slot))).count() as u64
    }

    fn set_alarm(&mut self, index: u64, time: Timestamp, alarms: &mut BTreeSet<(Timestamp, u64)>) {
        if time != self.alarm {
            alarms.remove(&(self.alarm, index));
            alarms.extend((time != NEVER).then_some((time, index)));
            self.alarm = time;
        }
    }
}

#[derive(Debug)]
pub struct Lane {
    queue: ObjectId,
    /// Higher lanes are served first.
    pub id: u16,
    pages: BTreeMap<u64, Box<Page>>,
    /// The next offset.
    pub end: u64,
    /// No entry below this is ready.
    head: u64,
    pub ready: u64,
    pub ready_bytes: u64,
    pub leased: Load,
    alarms: BTreeSet<(Timestamp, u64)>,
    /// The highest address of any entry so far, and the most that a later entry has lain below the highest.
    highest: Address,
    lateness: u64,
    /// Stored pages that the next checkpoint deletes.
    removed: Vec<u64>,
}

fn locate(offset: u64) -> (u64, usize) {
    (offset / PAGE_SLOTS, (offset % PAGE_SLOTS) as usize)
}

fn offset_of(index: u64, slot: usize) -> u64 {
    index * PAGE_SLOTS + slot as u64
}

/// Changes that the log records.
impl Lane {
    pub fn new(queue: ObjectId, id: u16) -> Self {
        let (pages, alarms, highest, lateness) = Default::default();
        Self {
            queue,
            id,
            pages,
            end: 0,
            head: 0,
            ready: 0,
            ready_bytes: 0,
            leased: Load::default(),
            alarms,
            highest,
            lateness,
            removed: Vec::new(),
        }
    }

    /// Adds an entry above every live one.
    pub fn place(&mut self, offset: u64, entry: Entry, pager: &mut Pager) {
        let (index, slot) = locate(offset);
        let new_page = || Box::new(Page::new(Summary::new(&entry), Some(Entries::default())));
        let page = self.pages.entry(index).or_insert_with(new_page);
        page.entries((self.queue, self.id, index), pager).push(slot, entry);
        page.summary.add(slot, &entry);
        page.set_alarm(index, page.alarm.min(entry.time), &mut self.alarms);
        (page.changed, page.entries_checkpoint) = (true, pager.next_checkpoint);
        (self.end, self.head) = (offset + 1, self.head.min(offset));
        self.ready += 1;
        self.ready_bytes += u64::from(entry.body_bytes);
        self.note_addresses(entry.span.address, entry.span.address);
    }

    fn note_addresses(&mut self, lowest: Address, highest: Address) {
        self.lateness = self.lateness.max(self.highest.saturating_sub(lowest));
        self.highest = self.highest.max(highest);
    }

    /// Replaces the entry at `offset` by one for the same message, or else [places](Lane::place) it.
    pub fn put(&mut self, offset: u64, entry: Entry, pager: &mut Pager) {
        let (index, slot) = locate(offset);
        let Some(page) = self.pages.get_mut(&index).filter(|page| page.summary.live.contains(slot)) else {
            return self.place(offset, entry, pager);
        };
        page.entries((self.queue, self.id, index), pager).set(slot, entry);
        page.summary.earliest = page.summary.earliest.min(entry.time);
        page.set_alarm(index, page.alarm.min(entry.time), &mut self.alarms);
        (page.changed, page.entries_checkpoint) = (true, pager.next_checkpoint);
    }

    /// Settles the live entries among `offsets`. A page that they cover is dropped without being read.
    pub fn settle(&mut self, offsets: Range<u64>, pager: &mut Pager) {
        let mut from = offsets.start;
        while from < offsets.end
            && let Some((&index, page)) =
                self.pages.range_mut(from / PAGE_SLOTS..offsets.end.div_ceil(PAGE_SLOTS)).next()
        {
            let start = offset_of(index, 0);
            let slots = from.saturating_sub(start) as usize..(offsets.end - start).min(PAGE_SLOTS) as usize;
            if slots.len() == PAGE_SLOTS as usize && page.leased.is_empty() {
                self.ready -= std::mem::take(&mut page.summary.live).len();
                self.ready_bytes -= page.summary.total_bytes();
            }
            for slot in page.summary.live.iter_from(slots.start).take_while(|slot| *slot < slots.end) {
                let entry = page.entries((self.queue, self.id, index), pager).get(slot);
                if page.leased.contains(slot) {
                    self.leased -= Load { messages: 1, bytes: entry.body_bytes.into() };
                } else {
                    self.ready -= 1;
                    self.ready_bytes -= u64::from(entry.body_bytes);
                }
                page.leased.set(slot, false);
                page.summary.remove(slot, &entry);
                page.changed = true;
            }
            self.remove_page_if_empty(index);
            from = start + PAGE_SLOTS;
        }
    }

    pub fn set_returns(&mut self, offset: u64, count: u32) {
        let (index, slot) = locate(offset);
        if let Some(page) = self.pages.get_mut(&index).filter(|page| page.summary.live.contains(slot)) {
            page.summary.returns.insert(slot as u16, count);
            page.changed = true;
        }
    }

    /// Drops the transient entries, none of which may be leased. Returns whether there were any.
    pub fn drop_transient(&mut self) -> bool {
        let mut touched = Vec::new();
        for (index, page) in self.pages.iter_mut().filter(|(_, page)| !page.summary.transient.is_empty()) {
            self.ready -= page.summary.transient.len();
            self.ready_bytes -= page.summary.body_bytes[1];
            page.summary.drop_transient();
            page.changed = true;
            touched.push(*index);
        }
        touched.iter().for_each(|index| self.remove_page_if_empty(*index));
        !touched.is_empty()
    }

    fn remove_page_if_empty(&mut self, index: u64) {
        if self.pages[&index].summary.live.is_empty()
            && let Some(mut page) = self.pages.remove(&index)
        {
            page.set_alarm(index, NEVER, &mut self.alarms);
            self.removed.extend((page.stored_entries > 0).then_some(index));
        }
    }
}

/// Reading and leasing.
impl Lane {
    /// The live entry at `offset`.
    pub fn entry(&mut self, offset: u64, pager: &mut Pager) -> Option<Entry> {
        let (index, slot) = locate(offset);
        let page = self.pages.get_mut(&index).filter(|page| page.summary.live.contains(slot))?;
        Some(page.entries((self.queue, self.id, index), pager).get(slot))
    }

    pub fn returns(&self, offset: u64) -> u32 {
        let (index, slot) = locate(offset);
        self.pages.get(&index).and_then(|page| page.summary.returns.get(&(slot as u16))).copied().unwrap_or(0)
    }

    /// The live entries that survive a restart, and about how much memory the lane takes.
    pub fn footprint(&self) -> (Load, u64) {
        let (mut persistent, mut memory_bytes) = (Load::default(), size_of::<Self>() as u64);
        for page in self.pages.values() {
            let Summary { live, transient, body_bytes, .. } = &page.summary;
            persistent += Load { messages: live.without(transient).len(), bytes: body_bytes[0] };
            let in_memory = page.entries.as_ref().map_or(0, |_| live.len());
            memory_bytes += size_of::<Page>() as u64 + in_memory * size_of::<Entry>() as u64;
        }
        (persistent, memory_bytes)
    }

    pub fn has_transient(&self) -> bool {
        self.pages.values().any(|page| !page.summary.transient.is_empty())
    }

    /// The offsets and the summary of the first page that reaches `offset`.
    pub fn page_from(&self, offset: u64) -> Option<(Range<u64>, Summary)> {
        let (&index, page) = self.pages.range(offset / PAGE_SLOTS..).next()?;
        Some((offset_of(index, 0)..offset_of(index + 1, 0), page.summary.clone()))
    }

    pub fn is_live(&self, offset: u64) -> bool {
        let (index, slot) = locate(offset);
        self.pages.get(&index).is_some_and(|page| page.summary.live.contains(slot))
    }

    pub fn is_ready(&self, offset: u64) -> bool {
        let (index, slot) = locate(offset);
        self.pages.get(&index).is_some_and(|page| page.summary.live.contains(slot) && !page.leased.contains(slot))
    }

    fn offsets(&self, from: u64, slots: fn(&Page) -> Slots) -> impl Iterator<Item = u64> {
        self.pages.range(from / PAGE_SLOTS..).flat_map(move |(&index, page)| {
            let first = from.saturating_sub(offset_of(index, 0)) as usize;
            slots(page).iter_from(first).map(move |slot| offset_of(index, slot))
        })
    }

    /// The first live offset at or after `from`.
    pub fn next_live(&self, from: u64) -> Option<u64> {
        self.offsets(from, |page| page.summary.live).next()
    }

    /// The live offset at or after `from` that has `n` others before it. It reads no entries.
    pub fn nth_live(&self, from: u64, mut n: u64) -> Option<u64> {
        for (&index, page) in self.pages.range(from / PAGE_SLOTS..) {
            let here = page.count_live(index, &(from..u64::MAX));
            if n < here {
                return self.offsets(from.max(offset_of(index, 0)), |page| page.summary.live).nth(n as usize);
            }
            n -= here;
        }
        None
    }

    pub fn count_live(&self, offsets: Range<u64>) -> u64 {
        let pages = self.pages.range(offsets.start / PAGE_SLOTS..);
        let within = pages.take_while(|(index, _)| offset_of(**index, 0) < offsets.end);
        within.map(|(index, page)| page.count_live(*index, &offsets)).sum()
    }

    /// The first ready offset at or after `from`.
    pub fn next_ready(&mut self, from: u64) -> Option<u64> {
        if self.ready == 0 {
            self.head = self.end;
            return None;
        }
        let found = self.offsets(from.max(self.head), Page::ready).next();
        if from <= self.head {
            self.head = found.unwrap_or(self.end);
        }
        found
    }

    /// The stretches of offsets that hold every ready entry and no leased one.
    pub fn ready_stretches(&self) -> Vec<Range<u64>> {
        let (mut stretches, mut start) = (Vec::new(), 0);
        for leased in self.offsets(0, |page| page.leased).chain([self.end]) {
            stretches.extend((start < leased).then_some(start..leased));
            start = leased + 1;
        }
        stretches
    }

    /// Makes a live entry leased or ready. Returns it, unless it was so already.
    pub fn set_leased(&mut self, offset: u64, leased: bool, pager: &mut Pager) -> Option<Entry> {
        let (index, slot) = locate(offset);
        let page = self.pages.get_mut(&index)?;
        if !page.summary.live.contains(slot) || page.leased.contains(slot) == leased {
            return None;
        }
        page.leased.set(slot, leased);
        let entry = page.entries((self.queue, self.id, index), pager).get(slot);
        let load = Load { messages: 1, bytes: entry.body_bytes.into() };
        if leased {
            self.leased += load;
            self.ready -= 1;
            self.ready_bytes -= u64::from(entry.body_bytes);
        } else {
            self.leased -= load;
            self.ready += 1;
            self.ready_bytes += u64::from(entry.body_bytes);
            self.head = self.head.min(offset);
            page.set_alarm(index, page.alarm.min(entry.time), &mut self.alarms);
        }
        Some(entry)
    }

    /// No ready entry is due before this.
    pub fn alarm(&self) -> Timestamp {
        self.alarms.first().map_or(NEVER, |(time, _)| *time)
    }

    /// The ready entries of one page that are due by `time` and before all of other pages, earliest first. The caller
    /// must lease or settle them, and call again while [`Lane::alarm`] is not past `time`.
    pub fn take_due(&mut self, time: Timestamp, pager: &mut Pager) -> Vec<u64> {
        let mut alarms = self.alarms.iter().copied();
        let Some((_, index)) = alarms.next() else { return Vec::new() };
        let horizon = alarms.next().unwrap_or((NEVER, 0)).min((time, u64::MAX));
        let page = self.pages.get_mut(&index).expect("an alarm's page exists");
        let ready = page.ready();
        let entries = page.entries.get_or_insert_with(|| pager.load_due((self.queue, self.id, index)));
        // With scattered times this runs for nearly every entry, so it must be a tight loop.
        let (mut due, mut next) = (Vec::new(), NEVER);
        for (slot, time) in entries.times().filter(|(slot, _)| ready.contains(*slot)) {
            if (time, index) <= horizon { due.push((time, offset_of(index, slot))) } else { next = next.min(time) }
        }
        page.set_alarm(index, next, &mut self.alarms);
        due.sort_unstable();
        due.into_iter().map(|(_, offset)| offset).collect()
    }

    /// Like [`Lane::take_due`], but it is empty only if nothing is due, and the caller may leave entries as they are.
    pub fn first_due(&mut self, time: Timestamp, pager: &mut Pager) -> Vec<u64> {
        while let Some(&(alarm, index)) = self.alarms.first().filter(|(alarm, _)| *alarm <= time) {
            let due = self.take_due(time, pager);
            if let Some(page) = self.pages.get_mut(&index).filter(|_| !due.is_empty()) {
                page.set_alarm(index, alarm, &mut self.alarms);
                return due;
            }
        }
        Vec::new()
    }

    /// The offset at which a stream's reader starts.
    pub fn start(&mut self, start: StreamStart, now: Timestamp, pager: &mut Pager) -> u64 {
        match start {
            StreamStart::Next => self.end,
            StreamStart::Last => self.end.saturating_sub(1),
            StreamStart::Offset(offset) => offset.min(self.end),
            StreamStart::Time(time) => self.first_since(time, pager),
            StreamStart::AgeMs(age) => self.first_since(now.saturating_sub(age), pager),
        }
    }

    /// No live entry's message lies below this.
    pub fn lowest_address(&self) -> Option<Address> {
        self.pages.values().next().map(|page| page.summary.addresses.start.saturating_sub(self.lateness))
    }

    /// The pages that may hold a message in `addresses`. Addresses rise along a lane, give or take its lateness.
    fn pages_near(&self, addresses: Range<Address>) -> impl Iterator<Item = (&u64, &Page)> {
        let (mut low, mut high) = (0, self.end / PAGE_SLOTS + 1);
        while low + 1 < high {
            let middle = low.midpoint(high);
            match self.pages.range(middle..high).next() {
                Some((&index, page)) if page.summary.addresses.start + self.lateness < addresses.start => low = index,
                _ => high = middle,
            }
        }
        let beyond = addresses.end.saturating_add(self.lateness);
        self.pages
            .range(low..)
            .map(|(index, page)| (index, &**page))
            .take_while(move |(_, page)| page.summary.addresses.start < beyond)
    }

    /// In a lane whose times rise, the first offset whose time is at least `time`.
    pub fn first_since(&mut self, time: Timestamp, pager: &mut Pager) -> u64 {
        let before = self.pages.iter().rev().find(|(_, page)| page.summary.earliest < time);
        let mut from = before.map_or(0, |(index, _)| offset_of(*index, 0));
        while let Some(offset) = self.next_live(from) {
            if self.entry(offset, pager).is_some_and(|entry| entry.time >= time) {
                return offset;
            }
            from = offset + 1;
        }
        self.end
    }

    /// The live entries that `wanted` picks, reading only the pages that may hold a message in `addresses` with a
    /// time up to `until`. Cold pages stay cold.
    pub fn search(
        &self,
        addresses: Range<Address>,
        until: Timestamp,
        pager: &mut Pager,
        mut wanted: impl FnMut(&Entry) -> bool,
    ) -> Vec<(u64, Entry)> {
        let mut found = Vec::new();
        for (&index, page) in self.pages_near(addresses.clone()) {
            let held = &page.summary.addresses;
            if page.summary.earliest <= until && held.start < addresses.end && addresses.start < held.end {
                let cold = || Cow::Owned(pager.load((self.queue, self.id, index)));
                let entries = page.entries.as_ref().map_or_else(cold, Cow::Borrowed);
                let live = page.summary.live.iter_from(0).map(|slot| (offset_of(index, slot), entries.get(slot)));
                found.extend(live.filter(|(_, entry)| addresses.contains(&entry.span.address) && wanted(entry)));
            }
        }
        found
    }
}

/// Checkpoints.
impl Lane {
    /// Adds a cold page from a checkpoint. Pages come in ascending order.
    pub fn restore(&mut self, index: u64, summary: Summary) {
        self.note_addresses(summary.addresses.start, summary.addresses.end - 1);
        self.ready += summary.live.len();
        self.ready_bytes += summary.total_bytes();
        self.end = summary.live.iter_from(0).last().map_or(self.end, |slot| offset_of(index, slot) + 1);
        let mut page = Box::new(Page::new(summary, None));
        page.set_alarm(index, page.summary.earliest, &mut self.alarms);
        self.pages.insert(index, page);
    }

    /// Adds what changed since the last snapshot.
    pub fn snapshot(&mut self, checkpoint: u64, snapshot: &mut Snapshot) {
        snapshot.removed_pages.extend(self.removed.drain(..).map(|index| (self.queue, self.id, index)));
        for (&index, page) in self.pages.iter_mut().filter(|(_, page)| page.changed) {
            let (key, live) = ((self.queue, self.id, index), page.summary.live);
            page.changed = false;
            snapshot.summaries.push((key, page.summary.encode()));
            let mostly_dead = live.len() * 4 < page.stored_entries;
            if let Some(entries) =
                page.entries.as_ref().filter(|_| page.entries_checkpoint == checkpoint || mostly_dead)
            {
                snapshot.entries.push((key, entries.encode(live)));
                page.stored_entries = live.len();
            }
        }
    }

    /// Drops a page's entries from memory if checkpoint `published` holds them all.
    pub fn evict(&mut self, index: u64, published: u64) {
        if let Some(page) = self.pages.get_mut(&index).filter(|page| page.entries_checkpoint <= published) {
            page.entries = None;
        }
    }
}
