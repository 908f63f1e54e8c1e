//! Makes batches durable, and starts a new segment when one is full.
//!
//! A batch lies in one segment, and is synced before the next is written. So a crash can tear only the last batch.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    sync::Arc,
};

use crate::{
    Address, Batch, DiskFile, WriteError,
    catalog::{Catalog, LogFile, SCRATCH_SUFFIX},
    disk,
    entry::{ENTRY_HEADER_BYTES, EntryHeader, EntryKind},
    frame::Frame,
    header::{Cover, DATA_OFFSET, FileHeader, FileKind},
};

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
        let named = Self::prepare(&*handle, &header, catalog.options.segment_size_bytes).and_then(|file| {
            disk.rename(&draft, &file.name()).map_err(WriteError::retryable)?;
            Ok(file)
        });
        // If the draft cannot be removed now, the next start removes it.
        let file = named.inspect_err(|_| drop(disk.remove(&draft)))?;
        disk.sync_folder().map_err(WriteError::fatal)?;
        Ok(Self { file, handle, salt })
    }

    fn prepare(handle: &dyn DiskFile, header: &FileHeader, capacity_bytes: u64) -> Result<LogFile, WriteError> {
        disk::write(handle, &header.encode(), 0).map_err(WriteError::retryable)?;
        let size_bytes = reserve(handle, DATA_OFFSET + capacity_bytes).map_err(WriteError::retryable)?;
        handle.sync().map_err(WriteError::fatal)?;
        Ok(LogFile { range: header.start..header.start, size_bytes, packed: false })
    }

    fn used_bytes(&self) -> u64 {
        self.file.range.end - self.file.range.start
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

    /// Writes and syncs a batch. When this returns `Ok`, the batch is durable and readers see it.
    ///
    /// # Panics
    /// If the batch does not follow the last one committed.
    pub fn commit(&mut self, batch: &Batch) -> Result<(), WriteError> {
        self.unless_failed(|writer| {
            assert_eq!(batch.start, writer.written(), "batches must be committed once each, in order");
            let used_bytes = writer.active.used_bytes();
            if used_bytes > 0 && used_bytes + batch.size_bytes() as u64 > writer.catalog.options.segment_size_bytes {
                writer.roll()?;
            }
            let next_index = writer.write_entries(batch).map_err(WriteError::retryable)?;
            writer.active.handle.sync().map_err(WriteError::fatal)?;
            writer.next_index = next_index;
            let file = &mut writer.active.file;
            file.range.end = batch.end();
            file.size_bytes = file.size_bytes.max(file.offset_of(batch.end()));
            writer.catalog.update(file);
            Ok(())
        })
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

    fn roll(&mut self) -> Result<(), WriteError> {
        // Connections can use up all file descriptors. That must not stop the log, so the segment grows on for now.
        let Ok(blank) = Blank::open(&self.catalog) else { return Ok(()) };
        let end = self.written();
        let next = Active::create(&self.catalog, blank, end, end, self.next_index)?;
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
    fn write_entries(&mut self, batch: &Batch) -> io::Result<u64> {
        let mut header = EntryHeader {
            salt: self.active.salt,
            address: batch.start,
            synced: batch.start,
            index: self.next_index,
            term: 0,
            node: 0,
            payload_bytes: 0,
            kind: EntryKind::Records,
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
        header.index += 1;
        Ok(())
    }
}
