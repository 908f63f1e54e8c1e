//! Finds damage in every file of a log that is not open, and on request salvages what is intact.
//!
//! Salvage turns each damaged file into a pack of its intact records, and fills each hole with an empty pack.
//! It can be interrupted and run again.

use std::{fmt, io, ops::Range};

use crate::{
    Address, Cut, Disk, DiskFile, ReadError, RecoverError, Span,
    catalog::{Listing, LogFile},
    disk,
    format::has_format,
    header::{COVER_OFFSET, Cover, FileHeader, FileKind},
    pack::{Pack, Slot, write_pack},
    recover::{JUMP, UNKNOWN_EXTENT, Walk, first_to_replay, previous_end},
    scan::Scanner,
};

/// What a check found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How many files of the log were read.
    pub files: usize,
    /// Their total size.
    pub size_bytes: u64,
    /// How many records are intact.
    pub records: u64,
    /// All damage, in the log's order. The log is sound if there is none.
    pub damage: Vec<Damage>,
    /// A torn tail. It is not damage, and the next start cuts it off.
    pub cut: Option<Cut>,
}

/// One damaged or missing stretch of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// What is wrong.
    pub kind: DamageKind,
    /// The file's name in the data folder. It is empty for a file that is not there.
    pub file: String,
    /// Where the damage starts in the file.
    pub offset: u64,
    /// Every record that is lost started in this range. It is empty if only a file's header was hit.
    pub addresses: Range<Address>,
}

/// The ways in which a log can be damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DamageKind {
    /// Bytes do not match their checksum, or the file is cut short.
    Corrupt,
    /// Records that must be replayed are in no file.
    Missing,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, file, offset, addresses: Range { start, end } } = self;
        match kind {
            DamageKind::Corrupt => write!(f, "log file {file} is damaged at byte {offset}")?,
            DamageKind::Missing => write!(f, "a log file is missing")?,
        }
        if start < end {
            write!(f, "; any records from address {start:#x} to {end:#x} are lost")
        } else {
            write!(f, "; no record is lost")
        }
    }
}

/// Reads the whole log and changes nothing.
///
/// `from` is what [`Log::open`](crate::Log::open) would be given. A file that is absent before it may have been
/// reclaimed, so only one after it is reported.
pub fn verify(disk: &dyn Disk, from: Address) -> Result<Report, RecoverError> {
    check(disk, from, &mut |_| Ok(()))
}

/// Does what [`verify`] does, and then makes the log open again with every intact record.
///
/// The damaged bytes are deleted. A batch that was hit is no longer whole: its other records are still replayed.
pub fn salvage(disk: &dyn Disk, from: Address) -> Result<Report, RecoverError> {
    check(disk, from, &mut |findings| findings.repack(disk))
}

type Repair<'a> = &'a mut dyn FnMut(&Findings) -> io::Result<()>;

fn check(disk: &dyn Disk, from: Address, repair: Repair) -> Result<Report, RecoverError> {
    has_format(disk)?;
    let files = Listing::read(disk)?.files;
    let first_replayed = first_to_replay(disk, &files, from)?;
    let mut report = Report { files: files.len(), ..Report::default() };
    let mut conclude = |mut findings: Findings| {
        if !findings.damage.is_empty() {
            repair(&findings)?;
        }
        report.size_bytes += findings.file.size_bytes;
        report.records += findings.intact.len() as u64;
        report.damage.append(&mut findings.damage);
        report.cut = findings.cut;
        io::Result::Ok(())
    };
    let (mut end, mut next_index, mut sealed) = (0, 1, false);
    for (position, file) in files.iter().enumerate() {
        let replayed = position >= first_replayed;
        let next = files.get(position + 1);
        let stated_end = previous_end(disk, next)?;
        let furthest_end = stated_end.or(next.map(|next| next.range.start)).unwrap_or(file.range.end + JUMP);
        let vouched = stated_end.filter(|_| replayed);
        let findings = Findings::inspect(disk, file, &Context { from, earlier_end: end, vouched, furthest_end })?;
        if replayed && findings.previous_end > end.max(from) {
            conclude(Findings::hole(end.max(from)..findings.previous_end, next_index))?;
        }
        end = if findings.end > file.range.start { findings.end } else { findings.previous_end };
        (next_index, sealed) = (findings.next_index, findings.sealed);
        conclude(findings)?;
    }
    if sealed || from > files.last().map_or(0, |file| file.range.end).max(end) {
        conclude(Findings::hole(end.max(from)..end.max(from) + UNKNOWN_EXTENT, next_index))?;
    }
    Ok(report)
}

/// What the rest of the folder says about a file.
struct Context {
    from: Address,
    /// Where the file before it ends.
    earlier_end: Address,
    /// Where it ends, if nothing after it can have been reclaimed.
    vouched: Option<Address>,
    /// Where it ends at the latest.
    furthest_end: Address,
}

/// The state of one file.
struct Findings {
    file: LogFile,
    exists: bool,
    previous_end: Address,
    /// Where the file's entries end.
    end: Address,
    next_index: u64,
    sealed: bool,
    intact: Vec<Slot>,
    damage: Vec<Damage>,
    cut: Option<Cut>,
}

impl Findings {
    fn new(file: LogFile, previous_end: Address, next_index: u64) -> Self {
        let (end, intact, damage) = (file.range.end, Vec::new(), Vec::new());
        Self { file, exists: true, previous_end, end, next_index, sealed: false, intact, damage, cut: None }
    }

    fn hole(range: Range<Address>, next_index: u64) -> Self {
        let file = LogFile { range: range.clone(), size_bytes: 0, packed: false };
        let mut findings = Self { exists: false, ..Self::new(file, range.start, next_index) };
        findings.note(DamageKind::Missing, 0, range);
        findings
    }

    fn inspect(disk: &dyn Disk, file: &LogFile, context: &Context) -> Result<Self, RecoverError> {
        let handle = &*disk.open(&file.name())?;
        let start = file.range.start;
        let header = FileHeader::read(handle, start)?;
        let (previous_end, next_index) =
            header.map_or((context.earlier_end, 1), |found| (found.previous_end, found.next_index));
        let mut findings = Self::new(file.clone(), previous_end, next_index);
        if header.is_none() {
            findings.note(DamageKind::Corrupt, 0, start..start);
        }
        if !file.packed {
            findings.inspect_segment(file, handle, header, context)?;
            return Ok(findings);
        }
        findings.sealed = header.is_some_and(|header| header.kind == FileKind::Compacted);
        if findings.sealed && file.range.end > context.from {
            findings.note(DamageKind::Missing, 0, file.range.clone());
        }
        findings.inspect_pack(file, handle)?;
        Ok(findings)
    }

    fn inspect_segment(
        &mut self,
        file: &LogFile,
        handle: &dyn DiskFile,
        header: Option<FileHeader>,
        &Context { from, vouched, furthest_end, .. }: &Context,
    ) -> Result<(), RecoverError> {
        let start = file.range.start;
        let cover = Cover::read(handle, start)?;
        if cover.is_none() {
            self.note(DamageKind::Corrupt, COVER_OFFSET, start..start);
        }
        self.sealed = cover.is_some_and(|cover| cover.sealed);
        let mut scanner = Scanner::new(file, handle);
        let (Some(header), Some(_)) = (header, cover) else {
            self.end = cover.filter(|cover| cover.sealed).map_or(furthest_end, |cover| cover.synced);
            return Ok(self.hunt(&mut scanner, start..self.end)?);
        };
        let mut resume = start;
        loop {
            let walk = Walk::over(file, handle, &header, resume, vouched, &mut |span, _| {
                self.keep(span);
                Ok(())
            })?;
            // A checkpoint proves that everything below it was synced.
            let synced = if walk.sealed || from > file.range.end { walk.synced } else { walk.synced.max(from) };
            (self.end, self.next_index, self.cut) = (walk.end, walk.next_index, walk.cut);
            if walk.end >= synced {
                return Ok(());
            }
            let known = self.damage.len();
            self.hunt(&mut scanner, walk.end..synced)?;
            if self.damage.len() == known {
                self.note(DamageKind::Corrupt, file.offset_of(walk.bad_entry), walk.bad_entry..walk.bad_entry);
            }
            resume = synced;
        }
    }

    /// Tries every address of a damaged stretch for an entry header or a record.
    fn hunt(&mut self, scanner: &mut Scanner, range: Range<Address>) -> io::Result<()> {
        let (mut address, mut explained) = (range.start, range.start);
        while address < range.end.min(scanner.limit()) {
            let end = if let Some(header) = scanner.header(address)? {
                self.next_index = header.index + 1;
                header.payload_address()
            } else if let Some(span) = scanner.record(address)? {
                self.keep(span);
                span.end()
            } else {
                address += 1;
                continue;
            };
            self.lose(explained..address);
            (address, explained) = (end, end);
        }
        self.lose(explained..range.end);
        Ok(())
    }

    fn inspect_pack(&mut self, file: &LogFile, handle: &dyn DiskFile) -> Result<(), RecoverError> {
        let pack = match Pack::open(file, handle) {
            Err(ReadError::Damaged { .. }) => Pack::open_headless(file, handle)?,
            pack => Some(pack?),
        };
        let Some(mut pack) = pack else {
            self.note(DamageKind::Corrupt, 0, file.range.clone());
            return Ok(());
        };
        // A run of bad slots loses the addresses between the good slots around it.
        let (mut explained, mut bad_slots) = (file.range.start, None);
        for number in 0..pack.records {
            let slot = match pack.slot(number) {
                Err(ReadError::Damaged { offset, .. }) => {
                    bad_slots.get_or_insert(offset);
                    continue;
                }
                slot => slot?,
            };
            if let Some(offset) = bad_slots.take() {
                self.note(DamageKind::Corrupt, offset, explained..slot.span.address);
            }
            explained = slot.span.end();
            match pack.record(slot) {
                Err(ReadError::Damaged { .. }) => {
                    self.note(DamageKind::Corrupt, slot.offset, slot.span.address..explained)
                }
                record => record.map(|_| self.intact.push(slot))?,
            }
        }
        if let Some(offset) = bad_slots {
            self.note(DamageKind::Corrupt, offset, explained..file.range.end);
        }
        Ok(())
    }

    fn keep(&mut self, span: Span) {
        self.intact.push(Slot { span, offset: self.file.offset_of(span.address) });
    }

    fn lose(&mut self, addresses: Range<Address>) {
        if !addresses.is_empty() {
            self.note(DamageKind::Corrupt, self.file.offset_of(addresses.start), addresses);
        }
    }

    fn note(&mut self, kind: DamageKind, offset: u64, addresses: Range<Address>) {
        let file = if self.exists { self.file.name() } else { String::new() };
        self.damage.push(Damage { kind, file, offset, addresses });
    }

    /// Replaces the file by a pack of its intact records.
    fn repack(&self, disk: &dyn Disk) -> io::Result<()> {
        let Self { previous_end, next_index, .. } = *self;
        let (name, start) = (self.file.name(), self.file.range.start);
        let header = FileHeader { kind: FileKind::Salvaged, start, previous_end, next_index, salt: 0, records: 0 };
        let source = self.exists.then(|| disk.open(&name)).transpose()?;
        let pack = write_pack(disk, header, self.end.max(start + 1), |draft| {
            let Some(source) = &source else { return Ok(()) };
            let mut copy =
                |slot: &Slot| draft.add(slot.span, &disk::read(&**source, slot.offset, slot.span.len as usize)?);
            self.intact.iter().try_for_each(&mut copy)
        })?;
        disk.sync_folder()?;
        if self.exists && pack.name() != name {
            disk.remove(&name)?;
        }
        Ok(())
    }
}
