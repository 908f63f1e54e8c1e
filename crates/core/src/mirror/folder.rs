//! Reads a data folder that no broker is using: the end of its log, and all of its rows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use junctionmq_log::{Address, Batch, Disk, Reader};
use junctionmq_message::codec;

use super::project::Projector;
use super::rows::{AuditRow, Changes, LaneId, Mark, Outline};
use crate::engine::Files;
use crate::model::object::Object;
use crate::model::page::Entry;
use crate::model::record::Change;
use crate::model::{Model, ObjectId, Position};
use crate::state::reads::limited;
use crate::store::checkpoint::Checkpoint;
use crate::{Options, Replica, StoreError};

/// One piece of a listing is about this large.
const PIECE_BYTES: usize = if cfg!(test) { 4 << 10 } else { 4 << 20 };

/// The names of the files that hold a broker's data. A folder that has none is new.
pub fn data_files(disk: &dyn Disk) -> Result<Vec<String>, StoreError> {
    let mut names = disk.list().map_err(StoreError::new)?;
    names.retain(|name| Replica::owns(name));
    Ok(names)
}

/// A recovered data folder. Its calls block.
pub struct Folder {
    pub(super) model: Model,
    checkpoint: Arc<Checkpoint>,
    pub(super) reader: Reader,
    end: Address,
}

impl Folder {
    /// Recovers the folder as a start would, but begins no epoch and reclaims nothing.
    pub fn open(disk: Arc<dyn Disk>, options: &Options) -> Result<Self, StoreError> {
        let (Files { checkpoint, reader, .. }, model, _, end) = Files::recover(disk, options)?;
        Ok(Self { model, checkpoint, reader, end })
    }

    /// The end of the log's last batch.
    pub fn end(&self) -> Address {
        self.end
    }

    /// Where its rows stand.
    pub fn mark(&self) -> Mark {
        Mark { position: self.end, ..self.model.mark() }
    }

    /// Gives a projector the batches that it lacks, until it has all or a good deal to hand over.
    /// It is an error if they have been reclaimed.
    pub fn project(&self, projector: &mut Projector) -> Result<(), StoreError> {
        while projector.position() < self.end && projector.size_bytes() < 4 * PIECE_BYTES {
            self.batches(projector.position())?.iter().try_for_each(|batch| projector.add(batch))?;
        }
        Ok(())
    }

    /// One or more batches from `from` on.
    pub(super) fn batches(&self, from: Address) -> Result<Vec<Batch>, StoreError> {
        let batches = self.reader.batches(from, PIECE_BYTES as u64).map_err(StoreError::new)?;
        if batches.is_empty() { Err(StoreError(format!("the log has no batch at {from}"))) } else { Ok(batches) }
    }

    /// All rows, as changes to rows that are empty.
    pub fn list(mut self) -> Result<Listing, StoreError> {
        let mut objects = BTreeMap::new();
        self.checkpoint.objects(|id, definition| _ = objects.insert(id, Some(definition.to_vec())))?;
        objects.append(&mut self.model.take_changed_objects());
        let mut audit = self.checkpoint.audit_rows()?;
        audit.extend(self.model.audit.unsaved());
        let durable = self.model.queues.values().filter(|queue| queue.rules.durable);
        let mut lanes: Vec<_> =
            durable.flat_map(|it| it.lanes.iter().map(|lane| ((it.id, lane.id), lane.end))).collect();
        lanes.sort_unstable();
        Ok(Listing {
            objects: objects.into_iter().filter_map(|(id, definition)| Some((id, definition?))).collect(),
            audit: audit.into_iter().map(|((trail, end), row)| AuditRow { trail, end, row }).collect(),
            sequences: self.model.resends.generations().collect(),
            projector: Projector::new(&Outline::default())?,
            lanes: lanes.into(),
            offset: 0,
            done: false,
            folder: self,
        })
    }
}

/// A folder's rows, in pieces of a few MiB. A message that several lanes have may come in more than one.
pub struct Listing {
    folder: Folder,
    projector: Projector,
    objects: VecDeque<(ObjectId, Vec<u8>)>,
    /// The lanes that remain, with their ends, and the next offset in the first.
    lanes: VecDeque<(LaneId, u64)>,
    offset: u64,
    sequences: VecDeque<BTreeMap<u64, u64>>,
    audit: Vec<AuditRow>,
    done: bool,
}

impl Iterator for Listing {
    type Item = Result<Changes, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.done).then(|| self.piece().inspect_err(|_| self.done = true))
    }
}

impl Listing {
    fn piece(&mut self) -> Result<Changes, StoreError> {
        while self.projector.size_bytes() < PIECE_BYTES {
            if let Some((id, definition)) = self.objects.pop_front() {
                let object = Object::decode(&mut codec::Reader(&definition)).map_err(StoreError::new)?;
                self.change(Change::Define(id, Box::new(object)))?;
            } else if let Some(&((queue, lane), end)) = self.lanes.front() {
                if !self.list_entries(Position { queue, lane, offset: self.offset })? {
                    self.change(Change::Seek(Position { queue, lane, offset: end }))?;
                    self.lanes.pop_front();
                    self.offset = 0;
                }
            } else {
                break;
            }
        }
        let (sequences, audit) = (self.sequences.pop_front().unwrap_or_default(), std::mem::take(&mut self.audit));
        self.done = self.objects.is_empty() && self.lanes.is_empty() && self.sequences.is_empty();
        Ok(Changes { sequences, audit, mark: self.folder.mark(), ..self.projector.take(true) })
    }

    /// Lists one read's worth of a lane's entries. Returns whether there were any.
    fn list_entries(&mut self, mut next: Position) -> Result<bool, StoreError> {
        let (model, mut found) = (&mut self.folder.model, Vec::<(Position, Entry, u32)>::new());
        let spans = limited(std::iter::from_fn(|| {
            loop {
                let (lane, pager) = model.lane(next)?;
                let at = Position { offset: lane.next_live(next.offset)?, ..next };
                let (entry, returns) = (lane.entry(at.offset, pager)?, lane.returns(at.offset));
                next.offset = at.offset + 1;
                model.evict();
                if !entry.transient {
                    found.push((at, entry, returns));
                    return Some(entry.span);
                }
            }
        }));
        model.pager.failure.clone().map_or(Ok(()), Err)?;
        for ((at, entry, returns), record) in found.into_iter().zip(self.folder.reader.read(&spans)) {
            let record = record.map_err(|cause| {
                StoreError(format!("message {} cannot be read: {cause}; run `junctionmq check`", entry.span.address))
            })?;
            self.projector.record(entry.span.address, &record).map_err(StoreError::new)?;
            self.change(Change::Place(at, entry))?;
            self.change(Change::Return(at, returns))?;
            self.offset = at.offset + 1;
        }
        self.projector.end_batch();
        Ok(!spans.is_empty())
    }

    fn change(&mut self, change: Change) -> Result<(), StoreError> {
        self.projector.change(change).map_err(StoreError::new)
    }
}
