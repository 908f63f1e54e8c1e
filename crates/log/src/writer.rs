//! Makes batches durable, and starts a new segment when one is full.
//!
//! A batch lies in one segment, and each write is synced before the next. So a crash can tear only the last write.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    sync::Arc,
};

use crate::{
    Address, Batch, DiskFile, Label, WriteError,
    catalog::{Catalog, LogFile, SCRATCH_SUFFIX},
    cut::cut,
    disk,
    entry::{ENTRY_HEADER_BYTES, EntryHeader},
    frame::Frame,
    header::{Cover, DATA_OFFSET, FileHeader, FileKind},
};

/// A sync into space that is only reserved must record the file's new blocks too. So a batch that is much smaller than
/// this writes as many zeros after itself, and spares the next batches that cost.
const FILL_BYTES: u64 = 256 << 10;

/// Writes and syncs batches. Its calls block.
pub struct Writer {
    catalog: Arc<Catalog>,
    active: Active,
    next_index: u64,
    covered: Address,
    /// The entry being built. Framing copies each record here, where it is checksummed and written
    /// from the processor's cache in one piece.
    entry: Vec<u8>,
    failure: Option<WriteError>,
}

/// The segment being written. Its range ends at the last synced batch.
struct Active {
    file: LogFile,
    handle: Arc<dyn DiskFile>,
    salt: u64,
    /// Up to this offset the file has been written before.
    filled: u64,
}

/// A file that is about to become a segment.
struct Blank {
    name: String,
    handle: Arc<dyn DiskFile>,
}

impl Blank {
    /// Opens a spare file, or else a new one.
    fn open(catalog: &Catalog) -> io::Result<Self> {
        let Some(spare) = catalog.take_spare() else {
            let name = format!("next{SCRATCH_SUFFIX}");
            return Ok(Self { handle: catalog.disk.create(&name)?, name });
        };
        let name = spare.name.clone();
        let handle = catalog.disk.open(&name).inspect_err(|_| catalog.add_spare(spare))?;
        Ok(Self { name, handle })
    }
}

impl Active {
    /// Makes a segment durable under its name.
    fn create(
        catalog: &Catalog,
        blank: Blank,
        start: Address,
        previous_end: Address,
        next_index: u64,
    ) -> Result<Self, WriteError> {
        let disk = &*catalog.disk;
        let Blank { name: draft, handle } = blank;
        let salt = RandomState::new().hash_one(start);
        let header = FileHeader { kind: FileKind::Segment, start, previous_end, next_index, salt, records: 0 };
        let filled = handle.size().map_err(WriteError::retryable)?;
        let named = Self::prepare(&*handle, &header, catalog.options.segment_size_bytes).and_then(|file| {
            disk.rename(&draft, &file.name()).map_err(WriteError::retryable)?;
            Ok(file)
        });
        // If the draft cannot be removed now, the next start removes it.
        let file = named.inspect_err(|_| drop(disk.remove(&draft)))?;
        disk.sync_folder().map_err(WriteError::fatal)?;
        Ok(Self { file, handle, salt, filled })
    }

    /// Writes zeros after a small batch that ends at `end`, if it has reached space that was never written.
    fn fill_after(&mut self, end: Address) {
        let offset = self.file.offset_of(end);
        if offset > self.filled && end - self.file.range.end <= FILL_BYTES / 16 {
            self.filled = self.file.size_bytes.clamp(offset, offset + FILL_BYTES);
            // Nothing depends on the zeros, and a fault of the disk is left for the sync to report.
            disk::write(&*self.handle, &vec![0; (self.filled - offset) as usize], offset).ok();
        }
    }

    fn prepare(handle: &dyn DiskFile, header: &FileHeader, capacity_bytes: u64) -> Result<LogFile, WriteError> {
        disk::write(handle, &header.encode(), 0).map_err(WriteError::retryable)?;
        let size_bytes = reserve(handle, DATA_OFFSET + capacity_bytes).map_err(WriteError::retryable)?;
        handle.sync().map_err(WriteError::fatal)?;
        Ok(LogFile { range: header.start..header.start, size_bytes, packed: false })
    }
}

/// Preallocates a segment and returns its size. On a nearly full disk the segment grows write by write instead,
/// so that the settlements which free space can still be logged.
fn reserve(handle: &dyn DiskFile, size_bytes: u64) -> io::Result<u64> {
    let before = handle.size()?;
    match handle.allocate(size_bytes) {
        Err(error) if disk::is_full(&error) => handle.set_size(before).map(|()| before),
        result => result.map(|()| size_bytes.max(before)),
    }
}

/// Marks a segment as complete. Its successor must be durable already.
pub(crate) fn seal(handle: &dyn DiskFile, file: &LogFile) -> io::Result<()> {
    Cover { synced: file.range.end, sealed: true }.write(handle, file.range.start)?;
    handle.sync()
}

impl Writer {
    /// Starts a segment at `start`, after entries that end at `previous_end`.
    pub(crate) fn start(
        catalog: Arc<Catalog>,
        start: Address,
        previous_end: Address,
        next_index: u64,
    ) -> Result<Self, WriteError> {
        let blank = Blank::open(&catalog).map_err(WriteError::retryable)?;
        let active = Active::create(&catalog, blank, start, previous_end, next_index)?;
        catalog.insert(active.file.clone());
        Ok(Self { catalog, active, next_index, covered: start, entry: Vec::new(), failure: None })
    }

    /// Starts a segment at `end`, and drops whatever the catalog has beyond it.
    pub(crate) fn resume(catalog: Arc<Catalog>, end: Address) -> Result<Self, WriteError> {
        let disk = &*catalog.disk;
        let last = cut(&catalog, end).map_err(WriteError::fatal)?;
        // If the last segment starts here too, the new one replaces it.
        let writer = Self::start(catalog.clone(), end, end, 1)?;
        match last {
            Some(last) if last.range.start < end => disk.open(&last.name()).and_then(|handle| seal(&*handle, &last)),
            Some(last) if last.range.start > end => {
                catalog.replace(std::slice::from_ref(&last), None);
                disk.remove(&last.name()).and_then(|()| disk.sync_folder())
            }
            _ => Ok(()),
        }
        .map_err(WriteError::fatal)?;
        Ok(writer)
    }

    /// Drops the batches after `end`, which is 0 or the end of one. Nothing from there on may have been reclaimed.
    pub fn truncate(&mut self, end: Address) -> Result<(), WriteError> {
        // If this must wait for room, no cover may vouch meanwhile for what it has cut off.
        self.covered = Address::MAX;
        self.unless_failed(|writer| Self::resume(writer.catalog.clone(), end).map(|resumed| *writer = resumed))
    }

    /// Writes and syncs a batch. When this returns `Ok`, the batch is durable and readers see it.
    ///
    /// # Panics
    /// If the batch does not follow the last one committed.
    pub fn commit(&mut self, batch: &Batch) -> Result<(), WriteError> {
        let follows = self.failure.is_some() || batch.start == self.written();
        assert!(follows, "batches must be committed once each, in order");
        self.append(std::slice::from_ref(batch))
    }

    /// Writes a replica's batches, with one sync for each segment that they reach. They may skip addresses.
    /// Those that an earlier try made durable are passed over.
    pub fn append(&mut self, batches: &[Batch]) -> Result<(), WriteError> {
        self.unless_failed(|writer| {
            let (mut end, mut next_index) = (writer.written(), writer.next_index);
            for batch in &batches[batches.partition_point(|batch| batch.end() <= end)..] {
                assert!(batch.start >= end, "addresses only grow");
                let used_bytes = end - writer.active.file.range.start;
                let overflows = used_bytes + batch.size_bytes() as u64 > writer.catalog.options.segment_size_bytes;
                if batch.start > end || used_bytes > 0 && overflows {
                    writer.sync(end, next_index)?;
                    writer.roll(batch.start)?;
                }
                next_index = writer.write_entries(batch, next_index).map_err(WriteError::retryable)?;
                end = batch.end();
            }
            writer.sync(end, next_index)
        })
    }

    fn sync(&mut self, end: Address, next_index: u64) -> Result<(), WriteError> {
        if end > self.written() {
            self.active.fill_after(end);
            self.active.handle.sync().map_err(WriteError::fatal)?;
            self.next_index = next_index;
            let file = &mut self.active.file;
            file.range.end = end;
            file.size_bytes = file.size_bytes.max(file.offset_of(end));
            self.catalog.update(file);
        }
        Ok(())
    }

    /// Records that the last batch was synced, so that later damage to it is not mistaken for a torn write.
    /// Call it when idle and at shutdown. It does nothing if no batch came since the last call.
    pub fn cover(&mut self) -> Result<(), WriteError> {
        self.unless_failed(|writer| {
            let synced = writer.written();
            if writer.covered < synced {
                let Active { file, handle, .. } = &writer.active;
                Cover { synced, sealed: false }.write(&**handle, file.range.start).map_err(WriteError::retryable)?;
                handle.sync().map_err(WriteError::fatal)?;
                writer.covered = synced;
            }
            Ok(())
        })
    }

    /// The end of the last batch committed.
    pub fn written(&self) -> Address {
        self.active.file.range.end
    }

    fn unless_failed(&mut self, work: impl FnOnce(&mut Self) -> Result<(), WriteError>) -> Result<(), WriteError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let result = work(self);
        self.failure = result.clone().err().filter(|error| matches!(error, WriteError::Failed(_)));
        result
    }

    /// Goes on in a new segment, from `start`.
    fn roll(&mut self, start: Address) -> Result<(), WriteError> {
        let end = self.written();
        // Connections can use up all file descriptors. That must not stop the log, so the segment grows on for now,
        // or a batch that skips addresses waits as it would for room.
        let Ok(blank) = Blank::open(&self.catalog) else {
            return if start == end { Ok(()) } else { Err(WriteError::NoSpace) };
        };
        let next = Active::create(&self.catalog, blank, start, end, self.next_index)?;
        if self.active.file.range.is_empty() {
            self.catalog.replace(std::slice::from_ref(&self.active.file), Some(next.file.clone()));
            let empty = std::mem::replace(&mut self.active, next);
            return self.catalog.disk.remove(&empty.file.name()).map_err(WriteError::fatal);
        }
        let Active { file, handle, .. } = &mut self.active;
        // A small unused end is kept, since the file may be recycled.
        if file.size_bytes.saturating_sub(file.offset_of(end)) > file.size_bytes / 8 {
            file.size_bytes = file.offset_of(end);
            handle.set_size(file.size_bytes).map_err(WriteError::fatal)?;
        }
        seal(&**handle, file).map_err(WriteError::fatal)?;
        self.catalog.update(file);
        self.catalog.insert(next.file.clone());
        self.active = next;
        Ok(())
    }

    /// Writes the batch's entries, and returns the index after the last.
    fn write_entries(&mut self, batch: &Batch, next_index: u64) -> io::Result<u64> {
        let Label { index, term, node } = batch.label;
        let mut header = EntryHeader {
            salt: self.active.salt,
            address: batch.start,
            synced: self.written(),
            index: if term == 0 { next_index } else { index },
            term,
            node,
            payload_bytes: 0,
            ends_batch: false,
            payload_crc: 0,
        };
        self.entry.resize(ENTRY_HEADER_BYTES, 0);
        for record in batch.records.iter() {
            let mut fragments = record.bytes.chunks(batch.fragment_bytes);
            let mut continues = false;
            while let Some(fragment) = fragments.next() {
                if continues || record.span.address != header.address + self.entry.len() as u64 {
                    self.write_entry(&mut header)?;
                }
                let address = header.address + self.entry.len() as u64;
                Frame::encode(address, fragment, continues, fragments.len() > 0, &mut self.entry);
                continues = true;
            }
        }
        header.ends_batch = true;
        self.write_entry(&mut header)?;
        assert_eq!(header.address, batch.end(), "the writer and the appender must agree on the layout");
        Ok(header.index)
    }

    /// Writes the entry that was built, and moves `header` on to the next.
    fn write_entry(&mut self, header: &mut EntryHeader) -> io::Result<()> {
        let (slot, payload) = self.entry.split_at_mut(ENTRY_HEADER_BYTES);
        header.payload_bytes = payload.len() as u32;
        header.payload_crc = crc32c::crc32c(payload);
        header.encode(slot);
        disk::write(&*self.active.handle, &self.entry, self.active.file.offset_of(header.address))?;
        self.entry.truncate(ENTRY_HEADER_BYTES);
        header.address = header.end();
        // A replicated batch has one index for all its entries.
        header.index += u64::from(header.term == 0);
        Ok(())
    }
}
