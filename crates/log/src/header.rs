//! The two sectors that start every log file: a header that never changes, and a cover that does.

use std::io;

use bytes::{Buf, BufMut};

use crate::{
    Address, DiskFile, disk,
    entry::{is_reachable, stamp, stamped},
};

/// Where a file's entries or records begin.
pub const DATA_OFFSET: u64 = 1024;
pub const COVER_OFFSET: u64 = 512;

const MAGIC: &[u8; 8] = b"JMQ-LOG\n";
const HEADER_BYTES: usize = 56;
const COVER_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    /// Entries, as the writer wrote them.
    Segment = 1,
    /// A pack of the records that were still live. It cannot stand in for them all in a replay.
    Compacted = 2,
    /// A pack of the records that were still intact. It is replayed in place of the damaged file.
    Salvaged = 3,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileHeader {
    pub kind: FileKind,
    pub start: Address,
    /// Where the entries before this file end. All of them were synced before this file got its name.
    pub previous_end: Address,
    /// The index of the first entry at or after `start`, or for a salvaged pack after its end.
    pub next_index: u64,
    /// Segments only.
    pub salt: u64,
    /// Packs only: how many records there are.
    pub records: u64,
}

impl FileHeader {
    /// The first [`DATA_OFFSET`] bytes of a new file.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        for field in [self.start, self.previous_end, self.next_index, self.salt, self.records] {
            bytes.put_u64_le(field);
        }
        bytes.put_u32_le(self.kind as u32);
        bytes.resize(DATA_OFFSET as usize, 0);
        stamp(&mut bytes[..HEADER_BYTES]);
        let cover = Cover { synced: self.start, sealed: false };
        bytes[COVER_OFFSET as usize..][..COVER_BYTES].copy_from_slice(&cover.encode(self.start));
        bytes
    }

    /// The header of the file for addresses from `start`, if it is intact.
    pub fn read(file: &dyn DiskFile, start: Address) -> io::Result<Option<Self>> {
        Ok(Self::decode(&read_slot(file, 0, HEADER_BYTES)?).filter(|header| header.start == start))
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = stamped(bytes)?.strip_prefix(MAGIC)?;
        let [start, previous_end, next_index, salt, records] = [(); 5].map(|()| fields.get_u64_le());
        let code = fields.get_u32_le();
        let kinds = [FileKind::Segment, FileKind::Compacted, FileKind::Salvaged];
        let kind = kinds.into_iter().find(|&kind| kind as u32 == code)?;
        is_reachable(&[previous_end, next_index]).then_some(Self {
            kind,
            start,
            previous_end,
            next_index,
            salt,
            records,
        })
    }
}

/// Vouches for the entries that no later entry vouches for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cover {
    /// Everything below this address was synced before the cover was written.
    pub synced: Address,
    /// The segment ends at `synced`, and a later one exists.
    pub sealed: bool,
}

impl Cover {
    fn encode(self, start: Address) -> [u8; COVER_BYTES] {
        let mut bytes = [0; COVER_BYTES];
        let mut fields = &mut bytes[..];
        fields.put_u64_le(start);
        fields.put_u64_le(self.synced);
        fields.put_u32_le(self.sealed.into());
        stamp(&mut bytes);
        bytes
    }

    pub fn write(self, file: &dyn DiskFile, start: Address) -> io::Result<()> {
        disk::write(file, &self.encode(start), COVER_OFFSET)
    }

    /// The cover of the segment for addresses from `start`, if it is intact.
    pub fn read(file: &dyn DiskFile, start: Address) -> io::Result<Option<Self>> {
        let bytes = read_slot(file, COVER_OFFSET, COVER_BYTES)?;
        let fields = stamped(&bytes).and_then(|fields| fields.strip_prefix(&start.to_le_bytes()));
        let cover = fields.map(|mut fields| Self { synced: fields.get_u64_le(), sealed: fields.get_u32_le() & 1 != 0 });
        Ok(cover.filter(|cover| is_reachable(&[cover.synced])))
    }
}

/// Reads nothing from a file that is too short.
fn read_slot(file: &dyn DiskFile, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    match disk::read(file, offset, len) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Vec::new()),
        bytes => bytes,
    }
}
