//! Moves the model to and from a checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::Address;
use junctionmq_message::codec::{Malformed, Put, Reader};

use super::audit::AuditKey;
use super::history::Draft;
use super::keys::Bucket;
use super::object::Object;
use super::page::Summary;
use super::pager::PageKey;
use super::resend::ResendWindow;
use super::{Model, ObjectId};

/// What changed between two checkpoints. Removals apply before additions.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The end of the log that it covers.
    pub position: Address,
    /// The model's own few numbers.
    pub header: Vec<u8>,
    /// Each object's definition, or `None` if it is gone, with all its pages.
    pub objects: BTreeMap<ObjectId, Option<Vec<u8>>>,
    pub removed_pages: Vec<PageKey>,
    pub summaries: Vec<(PageKey, Vec<u8>)>,
    pub entries: Vec<(PageKey, Vec<u8>)>,
    /// The next offset of each of a queue's lanes, which outlives its messages so that no offset is used twice.
    pub lane_ends: Vec<(ObjectId, Vec<u8>)>,
    /// New rows of the index, each with the number of its first message.
    pub keys: Vec<(Bucket, Address, Vec<u8>)>,
    /// For each topic that changed, the first generation of the index that it still needs.
    pub first_generations: Vec<(ObjectId, u64)>,
    /// Empty if it has not changed.
    pub resend_window: Vec<u8>,
    pub audit: Vec<(AuditKey, Bytes)>,
    pub history: Vec<Arc<Draft>>,
}

impl Snapshot {
    pub fn size_bytes(&self) -> u64 {
        let pages = self.summaries.iter().chain(&self.entries).map(|(_, row)| row);
        let rows = pages.chain(self.objects.values().flatten()).chain([&self.resend_window]);
        let rows = rows.chain(self.keys.iter().map(|(.., row)| row)).chain(self.lane_ends.iter().map(|(_, row)| row));
        let sizes = rows.map(Vec::len).chain(self.audit.iter().map(|(_, row)| row.len()));
        sizes.map(|size| size as u64 + 32).chain(self.history.iter().map(|draft| draft.size_bytes())).sum()
    }
}

/// One row of a checkpoint. They are restored in this order, and objects by ascending id.
pub enum Row<'a> {
    Header(&'a [u8]),
    ResendWindow(&'a [u8]),
    Object(ObjectId, &'a [u8]),
    Summary(PageKey, &'a [u8]),
    LaneEnds(ObjectId, &'a [u8]),
    /// The end of one of the audit's trails, and its newest entry.
    Audit(u64, &'a [u8]),
}

impl Model {
    /// Takes what changed since the last snapshot. The model must reflect the log exactly up to `position`.
    pub fn snapshot(&mut self, position: Address) -> Snapshot {
        let mut snapshot = Snapshot { position, objects: self.take_changed_objects(), ..Snapshot::default() };
        for number in [position, self.next_id, self.suspect_before, self.closed.into()] {
            snapshot.header.put_uint(number);
        }
        for id in std::mem::take(&mut self.changed_queues) {
            let Some(queue) = self.queues.get_mut(&id) else { continue };
            queue.changed = false;
            queue.lanes.iter_mut().for_each(|lane| lane.snapshot(self.pager.next_checkpoint, &mut snapshot));
            let mut ends = Vec::new();
            ends.put_list(&queue.lanes, |out, lane| {
                [lane.id.into(), lane.end].into_iter().for_each(|n| out.put_uint(n))
            });
            snapshot.lane_ends.push((id, ends));
            self.snapshot_keys(id, &mut snapshot);
        }
        if std::mem::take(&mut self.resends_changed) {
            snapshot.resend_window = self.resends.encode();
        }
        snapshot.audit = self.audit.unsaved();
        snapshot.history = self.history.drafts(self.position);
        self.pager.next_checkpoint += 1;
        self.position = position;
        snapshot
    }

    /// Notes that the latest snapshot is on disk, so that what it holds may leave memory.
    pub fn publish(&mut self, snapshot: &Snapshot) {
        self.pager.publish(snapshot.entries.iter().map(|(key, _)| *key));
        self.publish_keys(snapshot);
        self.audit.publish(snapshot.audit.len());
        self.history.publish(snapshot.history.len());
    }

    pub fn restore(&mut self, row: Row<'_>) -> Result<(), Malformed> {
        let orphan = Malformed("a page belongs to no queue");
        match row {
            Row::Header(bytes) => {
                let input = &mut Reader(bytes);
                (self.position, self.next_id) = (input.uint()?, input.uint()?);
                (self.suspect_before, self.closed) = (input.uint()?, input.flag()?);
            }
            Row::ResendWindow(bytes) => self.resends = ResendWindow::decode(bytes)?,
            Row::Audit(end, bytes) => self.audit.restore(end, bytes)?,
            Row::Object(id, bytes) => {
                self.define(id, Object::decode(&mut Reader(bytes))?)?;
            }
            Row::Summary((queue, lane, index), bytes) => {
                self.queues.get_mut(&queue).ok_or(orphan)?.lane(lane).restore(index, Summary::decode(bytes)?);
            }
            Row::LaneEnds(queue, bytes) => {
                let queue = self.queues.get_mut(&queue).ok_or(orphan)?;
                for (lane, end) in Reader(bytes).list(|input| Ok((input.uint()?, input.uint()?)))? {
                    queue.lane(lane).end = end;
                }
            }
        }
        Ok(())
    }

    /// Drops from memory the entries of pages that a checkpoint holds and that the cache has no room for.
    pub fn evict(&mut self) {
        while let Some((queue, lane, index)) = self.pager.excess() {
            if let Some(queue) = self.queues.get_mut(&queue) {
                queue.lane(lane).evict(index, self.pager.published);
            }
        }
    }
}
