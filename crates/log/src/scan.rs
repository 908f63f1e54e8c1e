//! Walks a segment's entries in order, for recovery and for checks.
//!
//! Nothing here trusts a length further than the file's size, and nothing here writes.

use std::{io, ops::Range};

use bytes::Bytes;
use memchr::memmem::Finder;

use crate::{
    Address, Batch, DiskFile, Label, MAX_RECORD_BYTES, RecoverError, Span,
    batch::Record,
    catalog::LogFile,
    entry::{ENTRY_HEADER_BYTES, EntryHeader},
    frame::{FRAME_HEADER_BYTES, Frame},
    header::DATA_OFFSET,
};

const WINDOW_BYTES: usize = 1 << 20;

/// Receives each record of a scan.
pub type Visit<'a> = &'a mut dyn FnMut(Span, &[u8]) -> Result<(), RecoverError>;

/// Where a walk over batches ended.
pub struct Stop {
    /// The end of the last whole batch.
    pub end: Address,
    /// The first entry that is not intact.
    pub bad_entry: Address,
}

/// Reads a segment by address, through a window.
pub struct Scanner<'a> {
    file: &'a LogFile,
    handle: &'a dyn DiskFile,
    window: Vec<u8>,
    window_start: Address,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a LogFile, handle: &'a dyn DiskFile) -> Self {
        Self { file, handle, window: Vec::new(), window_start: 0 }
    }

    /// The address of the file's end.
    pub fn limit(&self) -> Address {
        self.file.range.start + self.file.size_bytes.saturating_sub(DATA_OFFSET)
    }

    /// The `len` bytes at `address`, or as many as the file has.
    pub fn bytes(&mut self, address: Address, len: usize) -> io::Result<&[u8]> {
        let available = self.limit().saturating_sub(address) as usize;
        let len = len.min(available);
        if len == 0 {
            return Ok(&[]);
        }
        if address < self.window_start || address + len as u64 > self.window_start + self.window.len() as u64 {
            let wanted = len.max(WINDOW_BYTES).min(available);
            if self.window.len() < wanted {
                self.window = vec![0; wanted];
            }
            self.window.truncate(wanted);
            self.handle.read_at(&mut self.window, self.file.offset_of(address))?;
            self.window_start = address;
        }
        Ok(&self.window[(address - self.window_start) as usize..][..len])
    }

    pub fn header(&mut self, address: Address) -> io::Result<Option<EntryHeader>> {
        Ok(EntryHeader::decode(address, self.bytes(address, ENTRY_HEADER_BYTES)?))
    }

    /// Visits the records of each whole batch from `range.start`, until `range.end` or a bad entry.
    pub fn batches(&mut self, salt: u64, range: Range<Address>, visit: Visit) -> Result<Stop, RecoverError> {
        self.walk(salt, range, |_, batch| batch.drain(visit))
    }

    /// Adds to `out` each whole batch that starts in `range`, until a bad entry.
    pub fn collect(&mut self, salt: u64, range: Range<Address>, out: &mut Vec<Batch>) -> Result<Stop, RecoverError> {
        self.walk(salt, range, |last, batch| {
            out.push(std::mem::take(batch).into_batch(last));
            Ok(())
        })
    }

    /// `found` is given each batch with its last entry, and must empty it.
    fn walk(
        &mut self,
        salt: u64,
        range: Range<Address>,
        mut found: impl FnMut(&EntryHeader, &mut Gathered) -> Result<(), RecoverError>,
    ) -> Result<Stop, RecoverError> {
        let mut stop = Stop { end: range.start, bad_entry: range.start };
        let mut batch = Gathered::default();
        while stop.end < range.end
            && let Some(header) = self.header(stop.bad_entry)?.filter(|header| header.salt == salt)
        {
            let payload = self.bytes(header.payload_address(), header.payload_bytes as usize)?;
            if payload.len() != header.payload_bytes as usize
                || crc32c::crc32c(payload) != header.payload_crc
                || batch.add(&header, payload).is_none()
            {
                break;
            }
            stop.bad_entry = header.end();
            if header.ends_batch {
                found(&header, &mut batch)?;
                stop.end = header.end();
            }
        }
        Ok(stop)
    }

    /// Searches the whole file for the salt, which finds the entries that lie beyond a bad one.
    /// Gives each place, and the header there if it is intact.
    pub fn search(&mut self, salt: u64, mut found: impl FnMut(Address, Option<EntryHeader>)) -> io::Result<()> {
        let salt = salt.to_le_bytes();
        let finder = Finder::new(&salt);
        for start in (self.file.range.start..self.limit()).step_by(WINDOW_BYTES) {
            let bytes = self.bytes(start, WINDOW_BYTES + ENTRY_HEADER_BYTES)?;
            for position in finder.find_iter(bytes).take_while(|&position| position < WINDOW_BYTES) {
                let address = start + position as u64;
                found(address, EntryHeader::decode(address, &bytes[position..]));
            }
        }
        Ok(())
    }

    /// The intact record that starts at `address`, if any, whatever the state of the entries around it.
    pub fn record(&mut self, address: Address) -> io::Result<Option<Span>> {
        let mut position = address;
        while let Some(frame) = Frame::peek(position, self.bytes(position, FRAME_HEADER_BYTES)?)
            && frame.continues == (position > address)
            && Frame::decode(position, self.bytes(position, frame.size_bytes())?).is_some()
        {
            position += frame.size_bytes() as u64;
            if !frame.has_more {
                return Ok(u32::try_from(position - address).ok().map(|len| Span { address, len }));
            }
            position += ENTRY_HEADER_BYTES as u64;
        }
        Ok(None)
    }
}

/// The records of a batch whose last entry has not been seen yet.
#[derive(Default)]
struct Gathered {
    bytes: Vec<u8>,
    /// Each record's span, and its end in `bytes`.
    records: Vec<(Span, usize)>,
    /// The start of a record that has more fragments to come.
    unfinished: Option<Address>,
    /// The size of the fragments, if a record had several.
    fragment_bytes: Option<usize>,
}

impl Gathered {
    /// Adds an entry whose checksum was verified. `None` means that its frames do not fit together.
    fn add(&mut self, header: &EntryHeader, mut payload: &[u8]) -> Option<()> {
        let mut position = header.payload_address();
        while !payload.is_empty() {
            let frame = Frame::peek(position, payload).filter(|frame| frame.continues == self.unfinished.is_some())?;
            self.bytes.extend_from_slice(&payload.split_off(..frame.size_bytes())?[FRAME_HEADER_BYTES..]);
            let address = self.unfinished.take().unwrap_or(position);
            position += frame.size_bytes() as u64;
            if frame.has_more {
                (self.unfinished, self.fragment_bytes) = (Some(address), Some(frame.len));
            } else {
                self.records.push((Span { address, len: u32::try_from(position - address).ok()? }, self.bytes.len()));
            }
        }
        (!header.ends_batch || self.unfinished.is_none() && !self.records.is_empty()).then_some(())
    }

    fn into_batch(self, &EntryHeader { index, term, node, .. }: &EntryHeader) -> Batch {
        let (bytes, mut start) = (Bytes::from(self.bytes), 0);
        let record = |&(span, end)| Record { span, bytes: bytes.slice(std::mem::replace(&mut start, end)..end) };
        Batch {
            label: Label { index, term, node },
            start: self.records[0].0.address - ENTRY_HEADER_BYTES as u64,
            records: self.records.iter().map(record).collect::<Vec<_>>().into(),
            fragment_bytes: self.fragment_bytes.unwrap_or(MAX_RECORD_BYTES),
        }
    }

    fn drain(&mut self, visit: Visit) -> Result<(), RecoverError> {
        let mut start = 0;
        for (span, end) in self.records.drain(..) {
            visit(span, &self.bytes[start..end])?;
            start = end;
        }
        self.bytes.clear();
        Ok(())
    }
}
