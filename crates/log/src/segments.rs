//! Gives space back, by deleting, recycling or compacting sealed segments.
//!
//! A pack is durable under its name before the files that it replaces are touched. If a crash leaves both,
//! the next start removes every file that lies within a pack's range.

use std::{io, ops::Range, sync::Arc};

use crate::{
    Address, ReadError, Reader, Span,
    catalog::{Catalog, LogFile, SCRATCH_SUFFIX, Spare},
    header::{DATA_OFFSET, FileHeader, FileKind},
    pack::{Draft, write_pack},
};

/// How much compaction reads at a time.
const COPY_BYTES: u64 = 1 << 20;
const GENTLE_STEP_BYTES: usize = 64 << 10;

/// A file of the log that is no longer written to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentInfo {
    /// The addresses that it answers for. No record crosses either end.
    pub range: Range<Address>,
    /// What it takes on disk. In a compacted file that is 1 KiB, plus each record's `len` and 24 bytes.
    pub size_bytes: u64,
    /// Whether it holds only chosen records.
    pub compacted: bool,
}

/// Reclaims space. Its calls block.
pub struct Segments {
    /// Whether compaction takes small steps. That slows it, and keeps the log's own syncs quick.
    pub is_gentle: bool,
    catalog: Arc<Catalog>,
    /// Files that have left the catalog but not yet the disk. After an error, the next `retain` tries again.
    replaced: Vec<LogFile>,
}

impl Segments {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        Self { is_gentle: false, catalog, replaced: Vec::new() }
    }

    /// All files but the segment being written, in ascending order.
    pub fn sealed(&self) -> Vec<SegmentInfo> {
        let info =
            |file: LogFile| SegmentInfo { range: file.range, size_bytes: file.size_bytes, compacted: file.packed };
        self.catalog.sealed(0..Address::MAX).into_iter().map(info).collect()
    }

    /// Replaces the sealed files that make up `range` by one that holds only `live`, or by none if that is empty.
    ///
    /// `live` must ascend. A durable checkpoint must cover `range.end`, since the range can never be replayed again.
    /// After an error or a crash, every record of `live` is still there.
    pub fn retain(&mut self, range: Range<Address>, live: &[Span]) -> io::Result<()> {
        let mut old = self.catalog.sealed(range.clone());
        let whole =
            old.first().zip(old.last()).is_some_and(|(first, last)| range == (first.range.start..last.range.end));
        if !whole || !live.is_sorted() || live.iter().any(|span| span.address < range.start || span.end() > range.end) {
            let reason =
                format!("{range:#x?} must be whole sealed segments, and its live records sorted and inside it");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        let pack = if live.is_empty() { None } else { Some(self.compact(range, live)?) };
        let pack_name = pack.as_ref().map(LogFile::name);
        self.catalog.replace(&old, pack);
        old.retain(|file| Some(file.name()) != pack_name);
        self.replaced.append(&mut old);
        self.remove_replaced()
    }

    /// Deletes the files kept for reuse, for when space is short.
    pub fn drop_spares(&mut self) -> io::Result<()> {
        while let Some(spare) = self.catalog.take_spare() {
            self.catalog.disk.remove(&spare.name)?;
        }
        Ok(())
    }

    /// What the log takes on disk, with its spares and the space reserved for writing.
    pub fn used_bytes(&self) -> u64 {
        self.catalog.used_bytes() + self.replaced.iter().map(|file| file.size_bytes).sum::<u64>()
    }

    fn compact(&self, Range { start, end }: Range<Address>, live: &[Span]) -> io::Result<LogFile> {
        let header =
            FileHeader { kind: FileKind::Compacted, start, previous_end: start, next_index: 0, salt: 0, records: 0 };
        write_pack(&*self.catalog.disk, header, end, |draft| self.copy(live, draft))
    }

    fn copy(&self, mut live: &[Span], draft: &mut Draft) -> io::Result<()> {
        let reader = Reader { catalog: self.catalog.clone() };
        let mut previous = None;
        if self.is_gentle {
            draft.step_bytes = GENTLE_STEP_BYTES;
        }
        while let Some(first) = live.first() {
            let (spans, later) = live.split_at(live.partition_point(|span| span.address - first.address < COPY_BYTES));
            for (&span, extent) in spans.iter().zip(reader.read_extents(spans)) {
                match extent {
                    _ if previous.replace(span) == Some(span) => {}
                    // A record that a salvage gave up stays gone, and must not pin its neighbours.
                    Err(ReadError::Gone) => {}
                    extent => draft.add(span, &extent?)?,
                }
            }
            live = later;
        }
        Ok(())
    }

    fn remove_replaced(&mut self) -> io::Result<()> {
        let disk = &*self.catalog.disk;
        disk.sync_folder()?;
        while let Some(file) = self.replaced.pop() {
            if !self.is_reusable(&file) {
                disk.remove(&file.name()).inspect_err(|_| self.replaced.push(file))?;
                continue;
            }
            let (spare, size_bytes) = (format!("{:016x}{SCRATCH_SUFFIX}", file.range.start), file.size_bytes);
            disk.rename(&file.name(), &spare).inspect_err(|_| self.replaced.push(file))?;
            // A crash must not bring the old name back once the file has new content.
            disk.sync_folder().inspect_err(|_| drop(disk.remove(&spare)))?;
            self.catalog.add_spare(Spare { name: spare, size_bytes });
        }
        Ok(())
    }

    fn is_reusable(&self, file: &LogFile) -> bool {
        let full_bytes = DATA_OFFSET + self.catalog.options.segment_size_bytes;
        !file.packed && (full_bytes / 2..=full_bytes).contains(&file.size_bytes) && self.catalog.wants_spare()
    }
}
