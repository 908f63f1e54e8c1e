//! Packs: files that hold chosen records at their old addresses, with an index that stays on disk.
//!
//! Records are copied with their frames, so one that was damaged before the copy is still noticed after it.

use std::{io, ops::Range, sync::Arc};

use bytes::{Buf, BufMut, Bytes};

use crate::{
    Address, Disk, DiskFile, ReadError, Span,
    catalog::{LogFile, SCRATCH_SUFFIX},
    disk,
    entry::{is_reachable, stamp, stamped},
    frame::decode_record,
    header::{DATA_OFFSET, FileHeader},
};

const SLOT_BYTES: usize = 24;
/// How many slots are read at once.
const BLOCK_SLOTS: u64 = 170;
const STEP_BYTES: usize = 256 << 10;

/// One line of the index.
#[derive(Clone, Copy)]
pub struct Slot {
    pub span: Span,
    pub offset: u64,
}

impl Slot {
    fn encode(self, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_u64_le(self.span.address);
        out.put_u64_le(self.offset);
        out.put_u32_le(self.span.len);
        out.put_u32_le(0);
        stamp(&mut out[start..]);
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = stamped(bytes)?;
        let (address, offset, len) = (fields.get_u64_le(), fields.get_u64_le(), fields.get_u32_le());
        is_reachable(&[address]).then_some(Self { span: Span { address, len }, offset })
    }
}

/// A pack being written under a scratch name.
pub struct Draft {
    /// How much is written before each sync. The log's own syncs wait behind whatever the disk is given at once.
    pub step_bytes: usize,
    handle: Arc<dyn DiskFile>,
    written_bytes: u64,
    buffer: Vec<u8>,
    index: Vec<u8>,
}

impl Draft {
    /// Adds a record's whole extent. Addresses must ascend.
    pub fn add(&mut self, span: Span, extent: &[u8]) -> io::Result<()> {
        Slot { span, offset: self.written_bytes + self.buffer.len() as u64 }.encode(&mut self.index);
        for piece in extent.chunks(self.step_bytes) {
            self.buffer.extend_from_slice(piece);
            if self.buffer.len() >= self.step_bytes {
                self.flush()?;
                self.handle.sync()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        disk::write(&*self.handle, &self.buffer, self.written_bytes)?;
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    fn finish(mut self, header: FileHeader) -> io::Result<u64> {
        let header = FileHeader { records: (self.index.len() / SLOT_BYTES) as u64, ..header };
        self.buffer.append(&mut self.index);
        self.flush()?;
        disk::write(&*self.handle, &header.encode(), 0)?;
        self.handle.sync()?;
        Ok(self.written_bytes)
    }
}

/// Writes and syncs a pack for `header.start..end`, then names it. The caller syncs the folder.
pub fn write_pack(
    disk: &dyn Disk,
    header: FileHeader,
    end: Address,
    fill: impl FnOnce(&mut Draft) -> io::Result<()>,
) -> io::Result<LogFile> {
    let scratch = format!("pack{SCRATCH_SUFFIX}");
    let handle = disk.create(&scratch)?;
    let (buffer, index) = Default::default();
    let mut draft = Draft { step_bytes: STEP_BYTES, handle, written_bytes: DATA_OFFSET, buffer, index };
    let named = fill(&mut draft).and_then(|()| {
        let file = LogFile { range: header.start..end, size_bytes: draft.finish(header)?, packed: true };
        disk.rename(&scratch, &file.name())?;
        Ok(file)
    });
    // If the draft cannot be removed now, the next start removes it.
    named.inspect_err(|_| drop(disk.remove(&scratch)))
}

/// Reads a pack, holding one block of its index at a time.
pub struct Pack<'a> {
    file: &'a LogFile,
    handle: &'a dyn DiskFile,
    pub records: u64,
    index_offset: u64,
    block: Vec<u8>,
    block_slots: Range<u64>,
    /// The slot after the last one found.
    next: u64,
}

impl<'a> Pack<'a> {
    pub fn open(file: &'a LogFile, handle: &'a dyn DiskFile) -> Result<Self, ReadError> {
        let header = FileHeader::read(handle, file.range.start)?;
        let pack = header.and_then(|header| Self::with_records(file, handle, header.records));
        pack.ok_or_else(|| ReadError::Damaged { file: file.name(), offset: 0 })
    }

    /// Opens a pack whose header is lost. The last slot tells where the records end and the index starts.
    pub fn open_headless(file: &'a LogFile, handle: &'a dyn DiskFile) -> io::Result<Option<Self>> {
        let Some(last) = file.size_bytes.checked_sub(SLOT_BYTES as u64) else { return Ok(None) };
        let slot = Slot::decode(&disk::read(handle, last, SLOT_BYTES)?);
        let index_bytes =
            slot.and_then(|slot| file.size_bytes.checked_sub(slot.offset)?.checked_sub(slot.span.len.into()));
        Ok(index_bytes.and_then(|bytes| Self::with_records(file, handle, bytes / SLOT_BYTES as u64)))
    }

    fn with_records(file: &'a LogFile, handle: &'a dyn DiskFile, records: u64) -> Option<Self> {
        let index_offset = file.size_bytes.checked_sub(records.checked_mul(SLOT_BYTES as u64)?)?;
        Some(Self { file, handle, records, index_offset, block: Vec::new(), block_slots: 0..0, next: 0 })
    }

    pub fn slot(&mut self, number: u64) -> Result<Slot, ReadError> {
        let offset_of = |number| self.index_offset + number * SLOT_BYTES as u64;
        if !self.block_slots.contains(&number) {
            let first = number - number % BLOCK_SLOTS;
            let slots = first..self.records.min(first + BLOCK_SLOTS);
            self.block = disk::read(self.handle, offset_of(first), (slots.end - first) as usize * SLOT_BYTES)?;
            self.block_slots = slots;
        }
        Slot::decode(&self.block[(number - self.block_slots.start) as usize * SLOT_BYTES..][..SLOT_BYTES])
            .filter(|slot| slot.offset.saturating_add(slot.span.len.into()) <= self.index_offset)
            .ok_or_else(|| ReadError::Damaged { file: self.file.name(), offset: offset_of(number) })
    }

    /// Where a record lies in the file. Asking for neighbours in ascending order needs no search.
    pub fn locate(&mut self, span: Span) -> Result<u64, ReadError> {
        let (mut low, mut high) = (0, self.records);
        let mut probe = if self.next < high { self.next } else { high / 2 };
        while low < high {
            let (number, slot) = self.intact_slot(probe, low..high)?;
            if slot.span == span {
                self.next = number + 1;
                return Ok(slot.offset);
            }
            (low, high) = if slot.span < span { (number + 1, high) } else { (low, number) };
            probe = low.midpoint(high);
        }
        Err(ReadError::Gone)
    }

    /// Slot `probe`, or another of `within` if it is damaged, so that one bad slot loses one record.
    fn intact_slot(&mut self, probe: u64, within: Range<u64>) -> Result<(u64, Slot), ReadError> {
        let mut outcome = Err(ReadError::Gone);
        for number in (probe..within.end).chain((within.start..probe).rev()) {
            outcome = self.slot(number).map(|slot| (number, slot));
            if !matches!(outcome, Err(ReadError::Damaged { .. })) {
                break;
            }
        }
        outcome
    }

    pub fn record(&self, slot: Slot) -> Result<Bytes, ReadError> {
        let extent = disk::read(self.handle, slot.offset, slot.span.len as usize)?;
        decode_record(slot.span.address, extent.into())
            .ok_or_else(|| ReadError::Damaged { file: self.file.name(), offset: slot.offset })
    }
}
