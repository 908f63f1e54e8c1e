//! Measures what holds the disk, a few pages at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use junctionmq_log::{Address, FileInfo};

use crate::model::{ObjectId, Position};
use crate::state::Core;
use crate::store::{checkpoint, reserve};
use crate::{Operator, PlaceKind, StoreError};

/// How many pages, or queues without one, are measured in one hold of the core.
const SLICE_PAGES: usize = if cfg!(test) { 2 } else { 128 };

/// The data folder by purpose. The parts, from `live_bytes` to `history_bytes`, add up to all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DiskUse {
    /// What the disk has left.
    pub free_bytes: u64,
    /// The part of the log that is still needed. It is overstated where queues share messages.
    pub live_bytes: u64,
    /// The rest of what was written to the log.
    pub reclaimable_bytes: u64,
    /// Room that is set aside for writing.
    pub reserved_bytes: u64,
    /// The checkpoint's file, without the history.
    pub checkpoint_bytes: u64,
    /// The history of messages.
    pub history_bytes: u64,
    /// How many files the log has.
    pub segments: usize,
    /// Those with any message, by descending `live_bytes`.
    pub holders: Vec<DiskHolder>,
}

/// A queue, a topic, a group's leases or a namespace's held messages.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiskHolder {
    /// Its namespace.
    pub namespace: String,
    /// [`PlaceKind::Delay`] stands for all held messages.
    pub kind: PlaceKind,
    /// Empty for held messages.
    pub name: Arc<str>,
    /// How many messages it has, delivered or not.
    pub messages: u64,
    /// What they take in the log.
    pub live_bytes: u64,
    /// How many of the log's files hold any of them.
    pub segments: usize,
    /// The size of those files.
    pub pinned_bytes: u64,
}

/// One queue's measurement under way.
struct Tally {
    next: Position,
    messages: u64,
    /// By the index of the file.
    bytes: BTreeMap<usize, u64>,
}

impl Operator {
    /// Measures the data folder. It blocks.
    pub fn disk_use(&self) -> Result<DiskUse, StoreError> {
        let (engine, disk) = (&self.engine, &*self.engine.disk);
        let end = engine.lock().journal.end();
        let (files, log_bytes) = (engine.reader.files(end), engine.reader.used_bytes());
        let (mut holders, mut live) = (Vec::new(), vec![0; files.len()]);
        let queues: Vec<ObjectId> = engine.lock().model.queues.keys().copied().collect();
        let start = |queue| Tally { next: Position { queue, lane: 0, offset: 0 }, messages: 0, bytes: BTreeMap::new() };
        let mut tallies = queues.into_iter().map(start).peekable();
        while tallies.peek().is_some() {
            let mut core = engine.lock();
            for _ in 0..SLICE_PAGES {
                if let Some(tally) = tallies.next_if_map(|mut tally| match tally.add_page(&mut core, &files) {
                    Some(()) => Err(tally),
                    None => Ok(tally),
                }) && let Some(holder) = tally.holder(&core, &files)
                {
                    // A group's leases point at its topic's messages.
                    let own = tally.bytes.iter().filter(|_| holder.kind != PlaceKind::Group);
                    own.for_each(|(file, bytes)| live[*file] += bytes);
                    holders.push(holder);
                }
            }
        }
        holders.sort_by(|a, b| (b.live_bytes, &a.namespace, &a.name).cmp(&(a.live_bytes, &b.namespace, &b.name)));
        let size = |name| disk.open(name).and_then(|file| file.size());
        let written: u64 = files.iter().map(|file| file.used_bytes).sum();
        let live_bytes = files.iter().zip(live).map(|(file, live)| file.used_bytes.min(live)).sum();
        let checkpoint_bytes = size(checkpoint::FILE).map_err(StoreError::new)?;
        let history_bytes = engine.checkpoint.history_bytes()?.min(checkpoint_bytes);
        Ok(DiskUse {
            free_bytes: disk.free_bytes().map_err(StoreError::new)?,
            live_bytes,
            reclaimable_bytes: written - live_bytes,
            reserved_bytes: log_bytes.saturating_sub(written) + size(reserve::FILE).unwrap_or(0),
            checkpoint_bytes: checkpoint_bytes - history_bytes,
            history_bytes,
            segments: files.len(),
            holders,
        })
    }
}

impl Tally {
    /// Adds the queue's next page, if it has one.
    fn add_page(&mut self, core: &mut Core, files: &[FileInfo]) -> Option<()> {
        let Position { queue, lane, offset } = self.next;
        let lanes = core.model.queues.get(&queue)?.lanes.iter().rev().filter(|used| used.id >= lane);
        let (lane, (offsets, summary)) = lanes
            .into_iter()
            .find_map(|used| Some((used.id, used.page_from(if used.id == lane { offset } else { 0 })?)))?;
        // A message that is not written yet counts with the last file.
        let file_of = |address: Address| files.partition_point(|file| file.range.start <= address).saturating_sub(1);
        self.next = Position { queue, lane, offset: offsets.end };
        self.messages += summary.live.len();
        let first = file_of(summary.addresses.start);
        if first == file_of(summary.addresses.end - 1) {
            *self.bytes.entry(first).or_default() += summary.record_bytes.iter().sum::<u64>();
        } else {
            for offset in summary.live.iter_from(0).map(|slot| offsets.start + slot as u64) {
                let span = core.model.entry(Position { queue, lane, offset })?.span;
                *self.bytes.entry(file_of(span.address)).or_default() += u64::from(span.len);
            }
        }
        Some(())
    }

    fn holder(&self, core: &Core, files: &[FileInfo]) -> Option<DiskHolder> {
        let queue = core.model.queues.get(&self.next.queue).filter(|_| self.messages > 0)?;
        Some(DiskHolder {
            namespace: core.model.namespaces[&queue.namespace].name.clone(),
            kind: queue.place_kind(),
            name: queue.name.clone(),
            messages: self.messages,
            live_bytes: self.bytes.values().sum(),
            segments: self.bytes.len(),
            pinned_bytes: self.bytes.keys().map(|file| files[*file].size_bytes).sum(),
        })
    }
}
