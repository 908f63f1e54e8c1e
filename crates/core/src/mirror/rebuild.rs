//! Makes a data folder from rows.
//!
//! The lanes go straight into a checkpoint, and the messages into packs at their old addresses. Checkpoints follow one
//! another as the rows come, so memory does not grow with their number.

use std::collections::BTreeMap;
use std::sync::Arc;

use junctionmq_log::{Address, Disk, Restorer, Span};
use junctionmq_message::codec::Reader;

use super::folder::data_files;
use super::rows::{AuditRow, EntryRow, MessageRow, Outline};
use crate::engine::system_clock;
use crate::model::keys::{Key, message_hashes};
use crate::model::object::Object;
use crate::model::record::Change;
use crate::model::snapshot::Snapshot;
use crate::model::{Model, ObjectId, Position};
use crate::store::checkpoint::Checkpoint;
use crate::store::history::upkeep::Limits;
use crate::{Options, StoreError};

/// A checkpoint is written after this many entries, keys and descriptions.
const CHECKPOINT_ITEMS: usize = if cfg!(test) { 24 } else { 1 << 17 };

/// A folder in the making, which is of no use until [`Rebuild::finish`] has returned. Its calls block.
///
/// The entries come twice: all by position, and then all by message.
pub struct Rebuild {
    options: Options,
    outline: Outline,
    checkpoint: Arc<Checkpoint>,
    model: Model,
    log: Restorer,
    /// The topics and partitions that prepared branches have yet to put messages in.
    promised: BTreeMap<Address, Vec<(ObjectId, u16)>>,
    audit: Vec<AuditRow>,
    /// The last message that was added, and whether the history has described it.
    last: (Span, bool),
    unsaved: usize,
}

impl Rebuild {
    /// Replaces the data on `disk`, beginning with the objects.
    pub fn begin(disk: Arc<dyn Disk>, options: Options, outline: Outline) -> Result<Self, StoreError> {
        data_files(&*disk)?.iter().try_for_each(|name| disk.remove(name)).map_err(StoreError::new)?;
        let log = Restorer::new(disk.clone(), &options.log).map_err(StoreError::new)?;
        let checkpoint = Arc::new(Checkpoint::open(&*disk)?);
        let mut model = Model::new(checkpoint.clone());
        for (id, definition) in &outline.objects {
            let object = Object::decode(&mut Reader(definition));
            let defined = object.and_then(|object| model.apply(Change::Define(*id, Box::new(object))));
            defined.map_err(|cause| StoreError(format!("object {id} cannot be read: {cause}")))?;
        }
        let mut promised = BTreeMap::<_, Vec<_>>::new();
        for arrival in model.prepared.values().flat_map(|branch| &branch.arrivals) {
            let topic = arrival.partition.map(|partition| (arrival.queue, partition));
            promised.entry(arrival.entry.span.address).or_default().extend(topic);
        }
        let (audit, last) = Default::default();
        Ok(Self { options, outline, checkpoint, model, log, promised, audit, last, unsaved: 0 })
    }

    /// Adds the last sequence of a producer. The one that was heard of longest ago comes first.
    pub fn add_sequence(&mut self, producer: u64, sequence: u64) -> Result<(), StoreError> {
        self.apply(Change::Sequence { producer, sequence })
    }

    /// Adds rows of the audit.
    pub fn add_audit(&mut self, rows: Vec<AuditRow>) {
        self.audit.extend(rows);
    }

    /// Adds entries to their lanes. They come by ascending position.
    pub fn add_entries(&mut self, rows: &[EntryRow]) -> Result<(), StoreError> {
        for row in rows {
            self.model.change_lane(row.at, |lane, pager| {
                lane.place(row.at.offset, row.entry(), pager);
                if row.returns > 0 {
                    lane.set_returns(row.at.offset, row.returns);
                }
            });
            self.unsaved += 1;
            self.save_if_due()?;
        }
        Ok(())
    }

    /// Adds the messages of `entries`. Both come by ascending number, and the next call may go on with the last.
    pub fn add_messages(&mut self, messages: &[MessageRow], entries: &[EntryRow]) -> Result<(), StoreError> {
        for entries in entries.chunk_by(|a, b| a.span.address == b.span.address) {
            let number = entries[0].span.address;
            if let Ok(index) = messages.binary_search_by_key(&number, |row| row.number) {
                self.add_message(&messages[index], entries)?;
            } else {
                tracing::warn!(number, "a message has no row, so it leaves its queues");
                entries.iter().try_for_each(|entry| self.apply(Change::Settle(entry.at, 1)))?;
            }
        }
        Ok(())
    }

    fn add_message(&mut self, row: &MessageRow, entries: &[EntryRow]) -> Result<(), StoreError> {
        let message = row.decode()?;
        let span = entries[0].span;
        if span != self.last.0 {
            self.save_if_due()?;
            self.log.add(span, &row.record).map_err(|cause| row.unreadable(cause))?;
            self.last = (span, false);
        }
        let mut topics = self.promised.remove(&row.number).unwrap_or_default();
        for (at, entry) in entries.iter().map(|row| (row.at, row.entry())) {
            let Some(queue) = self.model.queues.get(&at.queue) else { continue };
            topics.extend(queue.topic().map(|_| (at.queue, at.lane)));
            if entry.traced {
                self.last.1 = self.last.1 || self.model.history.describe(row.number, &message, &self.options.formats);
                self.model.history.place(queue, at, &entry);
                self.unsaved += 1;
            }
        }
        for (topic, partition) in topics {
            for hash in message_hashes(&message, &self.options.formats) {
                self.apply(Change::Key(topic, Key { number: row.number, partition, hash }))?;
            }
        }
        Ok(())
    }

    /// Makes the folder durable, and ready for a start.
    pub fn finish(mut self) -> Result<(), StoreError> {
        for ((queue, lane), end) in std::mem::take(&mut self.outline.lane_ends) {
            self.model.change_lane(Position { queue, lane, offset: end }, |lane, _| lane.end = lane.end.max(end));
        }
        let mark = self.outline.mark;
        // The model's own position says which keys are saved, so only the snapshot moves it.
        self.model.set_mark(super::Mark { position: self.model.position, ..mark });
        let mut snapshot = self.model.snapshot(mark.position);
        snapshot.audit = self.audit.drain(..).map(|row| ((row.trail, row.end), row.row)).collect();
        self.write(&snapshot)?;
        self.log.finish(mark.position).map_err(StoreError::new)
    }

    fn apply(&mut self, change: Change) -> Result<(), StoreError> {
        self.unsaved += 1;
        self.model.apply(change).map_err(StoreError::new)
    }

    fn save_if_due(&mut self) -> Result<(), StoreError> {
        if self.unsaved >= CHECKPOINT_ITEMS {
            let snapshot = self.model.snapshot(self.last.0.end());
            self.write(&snapshot)?;
            self.model.publish(&snapshot);
            self.model.evict();
            self.unsaved = 0;
        }
        Ok(())
    }

    fn write(&self, snapshot: &Snapshot) -> Result<(), StoreError> {
        self.model.pager.failure.clone().map_or(Ok(()), Err)?;
        self.checkpoint
            .write(snapshot, &Limits::new(&self.model, &self.options.history, system_clock(), false))
            .map(drop)
    }
}
