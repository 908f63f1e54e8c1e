//! Opens the log: replays what a checkpoint does not cover, cuts a torn tail, and starts a new segment.
//!
//! A bad entry is damage if anything says that it was synced: a later entry, the segment's cover, or the next
//! file's header. Otherwise it is a write that a crash interrupted, which nobody was told had succeeded.
//! Nothing is changed until the whole replay has succeeded.

use std::{fmt, io, ops::Range, sync::Arc};

use crate::{
    Address, Appender, Disk, DiskFile, LogOptions, Reader, RecoverError, Segments, Span, Writer,
    catalog::{Catalog, Listing, LogFile},
    check_format, disk,
    header::{COVER_OFFSET, Cover, FileHeader, FileKind},
    pack::Pack,
    scan::{Scanner, Visit},
    writer::seal,
};

/// Each start skips at least this many addresses, which is more than a crash can have lost.
pub(crate) const JUMP: u64 = 1 << 32;
/// How far a missing last segment is taken to reach, since its addresses must not be used again.
pub(crate) const UNKNOWN_EXTENT: u64 = 1 << 48;
const REWRITE_BYTES: usize = 1 << 20;

/// Where an epoch begins, if the log may reach to `address`.
pub(crate) fn jump_past(address: Address) -> Address {
    (address.div_ceil(JUMP) + 1) * JUMP
}

/// An open log, in parts that can go to different owners.
pub struct Log {
    /// Takes new records.
    pub appender: Appender,
    /// Makes them durable.
    pub writer: Writer,
    /// Reads them back.
    pub reader: Reader,
    /// Reclaims their space.
    pub segments: Segments,
    /// The torn tail that opening removed, if there was one.
    pub cut: Option<Cut>,
}

/// The remains of a batch whose write was interrupted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The file's name in the data folder.
    pub file: String,
    /// Where the remains start in the file.
    pub offset: u64,
    /// How far they could be traced.
    pub size_bytes: u64,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, offset, size_bytes } = self;
        write!(f, "an unfinished write of {size_bytes} bytes at byte {offset} of log file {file}")
    }
}

impl Log {
    /// Recovers the log, passing each record from address `from` on to `replay`, in order.
    ///
    /// `from` is 0, or the end of a batch that a checkpoint covers. Files before it are not read.
    /// When this returns, all that was replayed is durable.
    pub fn open(
        disk: Arc<dyn Disk>,
        options: &LogOptions,
        from: Address,
        mut replay: impl FnMut(Span, &[u8]) -> Result<(), String>,
    ) -> Result<Self, RecoverError> {
        let (mut files, Replayed { end, next_index, tail }) = recover(&*disk, from, &mut |span, bytes| {
            replay(span, bytes).map_err(|reason| RecoverError::Replay { address: span.address, reason })
        })?;
        let start = jump_past(files.last().map_or(0, |file| file.range.end));
        let last = tail.as_ref().and_then(|tail| files.pop().map(|file| tail.secure(&*disk, file))).transpose()?;
        let catalog = Arc::new(Catalog::new(disk.clone(), options));
        let writer = Writer::start(catalog.clone(), start, end, next_index)?;
        match last {
            Some((file, _)) if file.range.is_empty() => disk.remove(&file.name())?,
            Some((file, handle)) => seal(&*handle, &file).map(|()| files.push(file))?,
            None => {}
        }
        files.into_iter().for_each(|file| catalog.insert(file));
        Ok(Self::of(catalog, writer, tail))
    }

    /// Recovers a replica's log, checking it from address `from` on. It goes on exactly where it ended, since its
    /// addresses are the leader's to give.
    pub fn resume(disk: Arc<dyn Disk>, options: &LogOptions, from: Address) -> Result<Self, RecoverError> {
        let (mut files, Replayed { end, tail, .. }) = recover(&*disk, from, &mut |_, _| Ok(()))?;
        let last = tail.as_ref().and_then(|tail| files.pop().map(|file| tail.secure(&*disk, file))).transpose()?;
        let catalog = Arc::new(Catalog::new(disk, options));
        files.into_iter().chain(last.map(|(file, _)| file)).for_each(|file| catalog.insert(file));
        Ok(Self::of(catalog.clone(), Writer::resume(catalog, end)?, tail))
    }

    fn of(catalog: Arc<Catalog>, writer: Writer, tail: Option<Walk>) -> Self {
        Self {
            appender: Appender::new(writer.written(), &catalog.options),
            writer,
            reader: Reader { catalog: catalog.clone() },
            segments: Segments::new(catalog),
            cut: tail.and_then(|tail| tail.cut),
        }
    }
}

/// Replays the log, and then removes what is no part of it.
fn recover(disk: &dyn Disk, from: Address, visit: Visit) -> Result<(Vec<LogFile>, Replayed), RecoverError> {
    check_format(disk)?;
    let Listing { files, leftovers } = Listing::read(disk)?;
    let replayed = replay_files(disk, &files, from, visit)?;
    // The last run may have stopped between naming a file and syncing the folder.
    disk.sync_folder()?;
    for name in &leftovers {
        disk.remove(name)?;
    }
    Ok((files, replayed))
}

struct Replayed {
    /// Where the log's entries end.
    end: Address,
    next_index: u64,
    /// The last file, if it is a segment.
    tail: Option<Walk>,
}

fn replay_files(disk: &dyn Disk, files: &[LogFile], from: Address, visit: Visit) -> Result<Replayed, RecoverError> {
    let mut replayed = Replayed { end: 0, next_index: 1, tail: None };
    let mut sealed = false;
    for (position, file) in files.iter().enumerate().skip(first_to_replay(disk, files, from)?) {
        let damaged = |offset| RecoverError::Damaged { file: file.name(), offset };
        let handle = disk.open(&file.name())?;
        let header = FileHeader::read(&*handle, file.range.start)?.ok_or_else(|| damaged(0))?;
        let reached = replayed.end.max(from);
        if header.previous_end > reached {
            return Err(RecoverError::Missing { addresses: reached..header.previous_end });
        }
        if file.packed {
            replay_pack(file, &*handle, &header, from, visit)?;
            (replayed.end, replayed.next_index) = (file.range.end, header.next_index);
            sealed = header.kind == FileKind::Compacted;
            continue;
        }
        let next = files.get(position + 1);
        let walk = Walk::over(file, &*handle, &header, from, previous_end(disk, next)?, visit)?;
        if walk.end < walk.synced {
            return Err(damaged(file.offset_of(walk.bad_entry)));
        }
        replayed.end = if walk.end > file.range.start { walk.end } else { header.previous_end };
        (replayed.next_index, sealed) = (walk.next_index, walk.sealed);
        replayed.tail = next.is_none().then_some(walk);
    }
    if sealed || from > files.last().map_or(0, |file| file.range.end) {
        let reached = replayed.end.max(from);
        return Err(RecoverError::Missing { addresses: reached..reached + UNKNOWN_EXTENT });
    }
    Ok(replayed)
}

/// The position of the first file that can hold entries at or after `from`. The last file always counts.
pub(crate) fn first_to_replay(disk: &dyn Disk, files: &[LogFile], from: Address) -> io::Result<usize> {
    let first = files.partition_point(|file| file.range.end <= from).min(files.len().saturating_sub(1));
    // A segment's range can reach past its last entry.
    let overshoots = files.get(first).is_some_and(|file| file.range.start < from)
        && previous_end(disk, files.get(first + 1))?.is_some_and(|end| end <= from);
    Ok(first + usize::from(overshoots))
}

/// Where a file's header says that the entries before it end.
pub(crate) fn previous_end(disk: &dyn Disk, file: Option<&LogFile>) -> io::Result<Option<Address>> {
    let Some(file) = file else { return Ok(None) };
    Ok(FileHeader::read(&*disk.open(&file.name())?, file.range.start)?.map(|header| header.previous_end))
}

fn replay_pack(
    file: &LogFile,
    handle: &dyn DiskFile,
    header: &FileHeader,
    from: Address,
    visit: Visit,
) -> Result<(), RecoverError> {
    if header.kind == FileKind::Compacted && file.range.end > from {
        return Err(RecoverError::Missing { addresses: file.range.clone() });
    }
    let mut pack = Pack::open(file, handle)?;
    for number in 0..pack.records {
        let slot = pack.slot(number)?;
        if slot.span.address >= from {
            visit(slot.span, &pack.record(slot)?)?;
        }
    }
    Ok(())
}

/// What a walk over a segment found. The segment is damaged if `end` is below `synced`.
pub(crate) struct Walk {
    /// The end of the last whole batch before any bad entry.
    pub end: Address,
    pub bad_entry: Address,
    /// How far the segment is known to have been synced.
    pub synced: Address,
    pub sealed: bool,
    pub next_index: u64,
    pub cut: Option<Cut>,
}

impl Walk {
    /// Visits a segment's records from `from` on. `vouched` is the next file's `previous_end`, if it follows directly.
    pub fn over(
        file: &LogFile,
        handle: &dyn DiskFile,
        header: &FileHeader,
        from: Address,
        vouched: Option<Address>,
        visit: Visit,
    ) -> Result<Self, RecoverError> {
        let cover = Cover::read(handle, file.range.start)?;
        let cover = cover.ok_or_else(|| RecoverError::Damaged { file: file.name(), offset: COVER_OFFSET })?;
        let known_end = if cover.sealed { Some(cover.synced) } else { vouched };
        let start = from.max(file.range.start);
        let mut scanner = Scanner::new(file, handle);
        let stop = scanner.batches(header.salt, start..known_end.unwrap_or(Address::MAX), visit)?;
        let mut walk = Self {
            end: stop.end,
            bad_entry: stop.bad_entry,
            synced: known_end.unwrap_or(cover.synced).max(start),
            sealed: cover.sealed,
            next_index: header.next_index,
            cut: None,
        };
        if known_end.is_none() {
            walk.survey(file, &mut scanner, header.salt)?;
        }
        Ok(walk)
    }

    /// Learns what the entries say of a segment whose end nothing records.
    fn survey(&mut self, file: &LogFile, scanner: &mut Scanner, salt: u64) -> io::Result<()> {
        let mut traced = self.end;
        scanner.search(salt, |address, header| {
            if let Some(header) = header {
                self.synced = self.synced.max(header.synced);
            }
            if address >= self.end {
                traced = traced.max(header.map_or(address + size_of_val(&salt) as u64, |header| header.end()));
            } else if let Some(header) = header {
                self.next_index = header.index + 1;
            }
        })?;
        let cut = || Cut { file: file.name(), offset: file.offset_of(self.end), size_bytes: traced - self.end };
        self.cut = (traced > self.end).then(cut);
        Ok(())
    }

    /// Cuts the last segment at its last whole batch, and makes sure that all of it is on the disk.
    ///
    /// After a failed sync, data can read back from the cache although no later sync will write it.
    /// So what nothing vouches for is written again.
    fn secure(&self, disk: &dyn Disk, mut file: LogFile) -> io::Result<(LogFile, Arc<dyn DiskFile>)> {
        let handle = disk.open(&file.name())?;
        let Range { start, end } = file.offset_of(self.synced)..file.offset_of(self.end);
        handle.set_size(end)?;
        for offset in (start..end).step_by(REWRITE_BYTES) {
            let bytes = disk::read(&*handle, offset, REWRITE_BYTES.min((end - offset) as usize))?;
            disk::write(&*handle, &bytes, offset)?;
        }
        handle.sync()?;
        (file.range.end, file.size_bytes) = (self.end, end);
        Ok((file, handle))
    }
}
