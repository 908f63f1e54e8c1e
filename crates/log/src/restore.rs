//! Makes a log from chosen records that were kept elsewhere, at the addresses that they had.

use std::{io, sync::Arc};

use crate::{
    Address, Disk, LogOptions, RecoverError, Span, Writer,
    catalog::Catalog,
    check_format,
    entry::ENTRY_HEADER_BYTES,
    frame::{FRAME_HEADER_BYTES, Frame},
    header::{FileHeader, FileKind},
    pack::write_pack,
};

/// Writes packs into a folder that has no log. Its calls block.
pub struct Restorer {
    catalog: Arc<Catalog>,
    /// The records of the next pack, and their extents one after another.
    spans: Vec<Span>,
    extents: Vec<u8>,
    end: Address,
}

impl Restorer {
    /// Gives the folder its version, if it has none.
    pub fn new(disk: Arc<dyn Disk>, options: &LogOptions) -> Result<Self, RecoverError> {
        check_format(&*disk)?;
        Ok(Self { catalog: Arc::new(Catalog::new(disk, options)), spans: Vec::new(), extents: Vec::new(), end: 0 })
    }

    /// Adds a record, above all before it.
    pub fn add(&mut self, span: Span, record: &[u8]) -> io::Result<()> {
        const JOINT_BYTES: usize = ENTRY_HEADER_BYTES + FRAME_HEADER_BYTES;
        // The extent tells how many fragments the record had. Where they were cut does not matter to a reader.
        let joints = (span.len as usize).checked_sub(FRAME_HEADER_BYTES + record.len());
        let Some(joints) = joints.filter(|bytes| bytes % JOINT_BYTES == 0 && span.address >= self.end) else {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it does not have the size that it had in the log"));
        };
        let (fragments, start) = (joints / JOINT_BYTES + 1, self.extents.len());
        for index in 0..fragments {
            self.extents.resize(self.extents.len() + if index > 0 { ENTRY_HEADER_BYTES } else { 0 }, 0);
            let address = span.address + (self.extents.len() - start) as u64;
            let fragment = &record[index * record.len() / fragments..(index + 1) * record.len() / fragments];
            Frame::encode(address, fragment, index > 0, index + 1 < fragments, &mut self.extents);
        }
        self.spans.push(span);
        self.end = span.end();
        if self.extents.len() as u64 >= self.catalog.options.segment_size_bytes / 2 { self.pack() } else { Ok(()) }
    }

    /// Ends the log at `end`, durably. It opens from there, with nothing to replay.
    pub fn finish(mut self, end: Address) -> Result<(), RecoverError> {
        if end < self.end {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a record lies beyond the end of the log").into());
        }
        self.pack()?;
        if end > 0 {
            Writer::start(self.catalog, end, end, 1)?;
        }
        Ok(())
    }

    fn pack(&mut self) -> io::Result<()> {
        let Some(start) = self.spans.first().map(|span| span.address) else { return Ok(()) };
        let header =
            FileHeader { kind: FileKind::Compacted, start, previous_end: start, next_index: 0, salt: 0, records: 0 };
        let extents = std::mem::take(&mut self.extents);
        let mut rest = &extents[..];
        let written = write_pack(&*self.catalog.disk, header, self.end, |draft| {
            self.spans
                .drain(..)
                .try_for_each(|span| draft.add(span, rest.split_off(..span.len as usize).unwrap_or(&[])))
        });
        written.map(drop)
    }
}
