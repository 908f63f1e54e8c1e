//! Turns the log's batches into changes to the rows.
//!
//! A log leaves things unsaid that rows must state: which objects are durable, and what goes with one that is dropped.
//! So the projector applies definitions to a model of its own, which has only the durable objects and no entries.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::{Address, Batch};
use junctionmq_message::codec::{Malformed, Reader};

use super::rows::{AuditRow, Changes, EntryRow, LaneId, Mark, MessageRow, ObjectRow, Outline, Run};
use crate::StoreError;
use crate::model::keys::{Bucket, Key};
use crate::model::object::Object;
use crate::model::page::{Entries, Entry};
use crate::model::pager::{PageKey, PageSource};
use crate::model::queue::Queue;
use crate::model::record::{CHANGES_RECORD, Change, MESSAGE_RECORD};
use crate::model::snapshot::Row;
use crate::model::topic::Role;
use crate::model::{Model, ObjectId, Position};

/// The messages of this many stored entries are remembered, so that settling them needs no look-up.
const REMEMBERED_ENTRIES: usize = if cfg!(test) { 16 } else { 1 << 17 };
/// A run with more entries than this takes the rows too long to remove while publishers wait.
const LONG_RUN: u64 = if cfg!(test) { 4 } else { 4096 };
/// A record up to this size shares its allocation with others, and is copied so as not to keep those in memory.
const SHARED_RECORD_BYTES: usize = 64 << 10;
/// About what a row costs in memory beyond its bytes.
const ROW_BYTES: usize = 128;

/// Gathers the outcome of batches, until [`Projector::take`] hands it over.
pub struct Projector {
    model: Model,
    lanes: BTreeMap<LaneId, Lane>,
    remembered: usize,
    /// Entries that no rows have yet, and whether each is a lease.
    entries: BTreeMap<Position, (EntryRow, bool)>,
    /// Messages that no rows have yet, with how many of `entries` have each.
    messages: BTreeMap<Address, (Bytes, usize)>,
    /// Those that may have lost their last entry, or never had one, in this batch.
    doubtful: Vec<Address>,
    /// Lanes whose ends have moved, which no one is waiting to learn.
    moved: BTreeSet<LaneId>,
    /// The rest of what has changed.
    changes: Changes,
    /// An epoch began or ended.
    turned: bool,
    size_bytes: usize,
}

struct Lane {
    end: u64,
    /// From this offset on, `stored` has every entry that the rows have.
    known_from: u64,
    stored: BTreeMap<u64, Address>,
    /// The rows have this lane, or are about to.
    listed: bool,
    /// A cursor goes back to offsets that it has had.
    is_cursor: bool,
}

impl Lane {
    fn new(queue: &Queue) -> Self {
        let is_cursor = matches!(queue.role, Role::Cursor { .. });
        let known_from = if is_cursor { u64::MAX } else { 0 };
        Self { end: 0, known_from, stored: BTreeMap::new(), listed: false, is_cursor }
    }
}

impl Projector {
    /// Goes on from rows that have this outline.
    pub fn new(outline: &Outline) -> Result<Self, StoreError> {
        let mut model = Model::new(Arc::new(NoPages));
        let objects = outline.objects.iter().map(|(id, definition)| Row::Object(*id, definition));
        let audit = outline.newest_audit.iter().map(|row| Row::Audit(row.end, &row.row));
        objects.chain(audit).try_for_each(|row| model.restore(row)).map_err(StoreError::new)?;
        model.set_mark(outline.mark);
        let lane = |(&id, &end): (&LaneId, &u64)| {
            Some((id, Lane { end, known_from: u64::MAX, listed: true, ..Lane::new(model.queues.get(&id.0)?) }))
        };
        Ok(Self {
            lanes: outline.lane_ends.iter().filter_map(lane).collect(),
            model,
            remembered: 0,
            entries: BTreeMap::new(),
            messages: BTreeMap::new(),
            doubtful: Vec::new(),
            moved: BTreeSet::new(),
            changes: Changes::default(),
            turned: false,
            size_bytes: 0,
        })
    }

    /// Adds the next batch of the log.
    pub fn add(&mut self, batch: &Batch) -> Result<(), StoreError> {
        batch.records().try_for_each(|(span, record)| self.record(span.address, record)).map_err(StoreError::new)?;
        self.model.position = batch.end();
        self.end_batch();
        Ok(())
    }

    /// The end of the last batch.
    pub fn position(&self) -> Address {
        self.model.position
    }

    /// Whether anything has changed that a confirm may depend on. The rest can wait for the next time.
    pub fn is_due(&self) -> bool {
        let Changes { settled, settled_unread, abandoned, objects, returns, lane_ends, audit, .. } = &self.changes;
        self.turned
            || !(self.entries.is_empty() && settled.is_empty() && settled_unread.is_empty() && abandoned.is_empty())
            || !(objects.is_empty() && returns.is_empty() && lane_ends.is_empty() && audit.is_empty())
    }

    /// Whether a durable object has been defined or dropped.
    pub fn has_definitions(&self) -> bool {
        !self.changes.objects.is_empty()
    }

    /// About how much memory the changes take.
    pub fn size_bytes(&self) -> usize {
        let Changes { settled, released, settled_unread, returns, sequences, .. } = &self.changes;
        let removals = settled.len() + released.len() + settled_unread.len();
        self.size_bytes + ROW_BYTES * (self.entries.len() + removals + returns.len() + sequences.len())
    }

    /// Hands over what has changed, which the rows must take before they take more. The ends of plain queues change
    /// with every message and follow from their entries, so they are left for later unless `whole` is set.
    pub fn take(&mut self, whole: bool) -> Changes {
        let mut changes = std::mem::take(&mut self.changes);
        if std::mem::take(&mut self.turned) || whole || !changes.objects.is_empty() {
            changes.lane_ends.extend(std::mem::take(&mut self.moved).into_iter().map(|id| (id, self.lanes[&id].end)));
        }
        for (at, (row, is_lease)) in std::mem::take(&mut self.entries) {
            let lane = self.lanes.get_mut(&(at.queue, at.lane)).expect("an entry's lane is known");
            if !std::mem::replace(&mut lane.listed, true) {
                changes.lane_ends.insert((at.queue, at.lane), lane.end);
            }
            if at.offset >= lane.known_from {
                lane.stored.insert(at.offset, row.span.address);
                self.remembered += 1;
            }
            changes.kept.extend(Some(row.span.address).filter(|number| !self.messages.contains_key(number)));
            if is_lease { &mut changes.leases } else { &mut changes.entries }.push(row);
        }
        if self.remembered > REMEMBERED_ENTRIES {
            for lane in self.lanes.values_mut().filter(|lane| !lane.stored.is_empty()) {
                (lane.known_from, lane.stored) = (lane.end, BTreeMap::new());
            }
            self.remembered = 0;
        }
        let messages = std::mem::take(&mut self.messages).into_iter();
        changes.messages = messages.map(|(number, (record, _))| MessageRow { number, record }).collect();
        changes.released.retain(|number| !changes.kept.contains(number));
        [&mut changes.settled, &mut changes.settled_unread].into_iter().for_each(join_runs);
        changes.mark = self.model.mark();
        self.size_bytes = 0;
        changes
    }

    pub(super) fn record(&mut self, address: Address, record: &Bytes) -> Result<(), Malformed> {
        let input = &mut Reader(record);
        match input.byte()? {
            MESSAGE_RECORD => {
                if let btree_map::Entry::Vacant(place) = self.messages.entry(address) {
                    place.insert((record.clone(), 0));
                    self.size_bytes += record.len();
                    self.doubtful.push(address);
                }
            }
            CHANGES_RECORD => {
                while !input.0.is_empty() {
                    self.change(Change::decode(input)?)?;
                }
            }
            _ => return Err(Malformed("unknown kind of record")),
        }
        Ok(())
    }

    /// Lets go of the messages that no entry has. A later batch cannot place them, as the log may have reclaimed them.
    pub(super) fn end_batch(&mut self) {
        for number in self.doubtful.drain(..) {
            match self.messages.get_mut(&number) {
                Some((record, 0)) => {
                    self.size_bytes -= record.len();
                    self.messages.remove(&number);
                }
                Some((record, _)) if record.len() <= SHARED_RECORD_BYTES => *record = Bytes::copy_from_slice(record),
                _ => {}
            }
        }
    }

    pub(super) fn change(&mut self, change: Change) -> Result<(), Malformed> {
        match change {
            Change::Place(at, entry) => self.place(at, &entry, false),
            Change::Lease(at, entry) => self.place(at, &entry, true),
            Change::Settle(at, count) => self.settle((at.queue, at.lane), at.offset..at.offset.saturating_add(count)),
            Change::Return(at, count) => self.set_returns(at, count),
            Change::Seek(at) => {
                if let Some(lane) = self.lane(at) {
                    (lane.end, lane.listed) = (at.offset, true);
                    self.changes.lane_ends.insert((at.queue, at.lane), at.offset);
                }
            }
            Change::Sequence { producer, sequence } => _ = self.changes.sequences.insert(producer, sequence),
            Change::Define(id, object) => self.define(id, object)?,
            Change::Drop(id) if self.model.is_durable(id) => self.drop_object(id)?,
            Change::Audit(..) => {
                self.model.apply(change)?;
                for ((trail, end), row) in self.model.audit.unsaved() {
                    self.size_bytes += ROW_BYTES + row.len();
                    self.changes.audit.push(AuditRow { trail, end, row });
                    self.model.audit.publish(1);
                }
            }
            Change::Epoch(_) | Change::Close => {
                self.turned = true;
                self.model.apply(change)?;
            }
            Change::Drop(_) | Change::Key(..) | Change::Note(_) => {}
        }
        Ok(())
    }

    /// The lane of `at`, if its queue is durable.
    fn lane(&mut self, at: Position) -> Option<&mut Lane> {
        let new = Lane::new(self.model.queues.get(&at.queue)?);
        Some(self.lanes.entry((at.queue, at.lane)).or_insert(new))
    }

    fn place(&mut self, at: Position, entry: &Entry, is_lease: bool) {
        let Some(queue) = self.model.queues.get(&at.queue) else { return };
        let shows_offsets = queue.is_stream();
        let (id, lane) = ((at.queue, at.lane), self.lane(at).expect("the queue exists"));
        lane.end = if is_lease { lane.end.max(at.offset + 1) } else { at.offset + 1 };
        lane.known_from = lane.known_from.min(if lane.is_cursor { u64::MAX } else { at.offset });
        let end = lane.end;
        if shows_offsets {
            lane.listed = true;
            self.changes.lane_ends.insert(id, end);
        } else {
            self.moved.insert(id);
        }
        if entry.transient {
            return;
        }
        let row = EntryRow::new(at, entry);
        if let Some((earlier, _)) = self.entries.get_mut(&at) {
            *earlier = EntryRow { returns: earlier.returns, ..row };
            return;
        }
        self.entries.insert(at, (row, is_lease));
        self.messages.entry(entry.span.address).and_modify(|(_, entries)| *entries += 1);
    }

    fn settle(&mut self, id: LaneId, offsets: Range<u64>) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        let [start, end] = [offsets.start, offsets.end].map(|offset| Position { queue: id.0, lane: id.1, offset });
        for (_, (row, _)) in self.entries.extract_if(start..end, |_, _| true) {
            if let Some((_, entries)) = self.messages.get_mut(&row.span.address) {
                *entries -= 1;
                self.doubtful.extend((*entries == 0).then_some(row.span.address));
            }
        }
        self.changes.returns.extract_if(start..end, |_, _| true).for_each(drop);
        let known: Vec<_> = lane.stored.extract_if(offsets.clone(), |_, _| true).collect();
        let unread = offsets.start..offsets.end.min(lane.known_from).max(offsets.start);
        self.remembered -= known.len();
        if (unread.end - unread.start).max(known.len() as u64) > LONG_RUN && !lane.is_cursor {
            return self.changes.abandoned.push(Run { lane: id, offsets });
        }
        for (offset, number) in known {
            self.changes.released.insert(number);
            add_run(&mut self.changes.settled, Run { lane: id, offsets: offset..offset + 1 });
        }
        if !unread.is_empty() {
            add_run(&mut self.changes.settled_unread, Run { lane: id, offsets: unread });
        }
    }

    fn set_returns(&mut self, at: Position, count: u32) {
        let is_stored = |lane: &Lane| at.offset < lane.known_from || lane.stored.contains_key(&at.offset);
        match self.entries.get_mut(&at) {
            Some((row, false)) => row.returns = count,
            _ if self.lanes.get(&(at.queue, at.lane)).is_some_and(is_stored) => {
                self.changes.returns.insert(at, count);
            }
            _ => {}
        }
    }

    /// An implicit name can adopt a declaration that is not durable, and then leaves the rows.
    fn define(&mut self, id: ObjectId, object: Box<Object>) -> Result<(), Malformed> {
        let (row, was_durable) = (ObjectRow::new(&object), self.model.is_durable(id));
        self.model.apply(Change::Define(id, object))?;
        if self.model.is_durable(id) {
            self.size_bytes += ROW_BYTES + 2 * row.definition.len();
            self.changes.objects.insert(id, Some(row));
        } else if was_durable {
            self.drop_object(id)?;
        } else {
            self.model.apply(Change::Drop(id))?;
        }
        self.model.take_changed_objects();
        Ok(())
    }

    fn drop_object(&mut self, id: ObjectId) -> Result<(), Malformed> {
        self.model.apply(Change::Drop(id))?;
        for gone in self.model.take_changed_objects().into_keys() {
            for lane in self.lanes.range((gone, 0)..=(gone, u16::MAX)).map(|(lane, _)| *lane).collect::<Vec<_>>() {
                self.settle(lane, 0..u64::MAX);
                self.lanes.remove(&lane);
                self.moved.remove(&lane);
                self.changes.lane_ends.remove(&lane);
            }
            self.size_bytes += ROW_BYTES;
            self.changes.objects.insert(gone, None);
        }
        Ok(())
    }
}

fn add_run(runs: &mut Vec<Run>, run: Run) {
    match runs.last_mut() {
        Some(last) if last.lane == run.lane && (last.offsets.start..=last.offsets.end).contains(&run.offsets.start) => {
            last.offsets.end = last.offsets.end.max(run.offsets.end);
        }
        _ => runs.push(run),
    }
}

fn join_runs(runs: &mut Vec<Run>) {
    runs.sort_unstable_by_key(|run| (run.lane, run.offsets.start));
    std::mem::take(runs).into_iter().for_each(|run| add_run(runs, run));
}

impl Model {
    pub(super) fn mark(&self) -> Mark {
        Mark {
            position: self.position,
            next_id: self.next_id,
            suspect_before: self.suspect_before,
            closed: self.closed,
        }
    }

    pub(super) fn set_mark(&mut self, mark: Mark) {
        (self.position, self.next_id) = (mark.position, self.next_id.max(mark.next_id));
        (self.suspect_before, self.closed) = (mark.suspect_before, mark.closed);
    }
}

/// The checkpoint of a model that has no entries.
struct NoPages;

impl PageSource for NoPages {
    fn entries(&self, _: PageKey) -> Result<Entries, StoreError> {
        Ok(Entries::default())
    }

    fn generation_before(&self, _: ObjectId, _: u64) -> Result<Option<u64>, StoreError> {
        Ok(None)
    }

    fn keys(&self, _: Bucket, _: u64) -> Result<Vec<Key>, StoreError> {
        Ok(Vec::new())
    }
}
