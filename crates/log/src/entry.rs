//! Entries, the unit of recovery and of replication: a header, then frames.

use bytes::{Buf, BufMut};

use crate::Address;

pub const ENTRY_HEADER_BYTES: usize = 64;

/// The one kind of entry that this format has.
const RECORDS: u16 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EntryHeader {
    /// The segment's salt. Neither stale bytes in a recycled file nor a message body can have it.
    pub salt: u64,
    pub address: Address,
    /// Everything below this address was synced before this entry was written.
    pub synced: Address,
    pub index: u64,
    pub term: u64,
    pub node: u64,
    pub payload_bytes: u32,
    pub ends_batch: bool,
    pub payload_crc: u32,
}

impl EntryHeader {
    pub fn encode(&self, out: &mut [u8]) {
        let mut fields = &mut out[..];
        for field in [self.salt, self.address, self.synced, self.index, self.term, self.node] {
            fields.put_u64_le(field);
        }
        fields.put_u32_le(self.payload_bytes);
        fields.put_u16_le(RECORDS);
        fields.put_u16_le(self.ends_batch.into());
        fields.put_u32_le(self.payload_crc);
        stamp(&mut out[..ENTRY_HEADER_BYTES]);
    }

    /// Reads the header at the start of `bytes`, if it is intact and belongs at `address`.
    pub fn decode(address: Address, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..ENTRY_HEADER_BYTES).filter(|bytes| bytes[8..16] == address.to_le_bytes())?;
        let mut fields = stamped(bytes)?;
        let header = Self {
            salt: fields.get_u64_le(),
            address: fields.get_u64_le(),
            synced: fields.get_u64_le(),
            index: fields.get_u64_le(),
            term: fields.get_u64_le(),
            node: fields.get_u64_le(),
            payload_bytes: fields.get_u32_le(),
            ends_batch: (fields.get_u16_le() == RECORDS).then(|| fields.get_u16_le() & 1 != 0)?,
            payload_crc: fields.get_u32_le(),
        };
        is_reachable(&[header.synced, header.index]).then_some(header)
    }

    pub fn payload_address(&self) -> Address {
        self.address + ENTRY_HEADER_BYTES as u64
    }

    pub fn end(&self) -> Address {
        self.payload_address() + u64::from(self.payload_bytes)
    }
}

/// Whether a log can have counted up to these addresses and indexes. A structure with any other is damaged, whatever
/// its checksum says, and what passes can be added to without overflow.
pub fn is_reachable(numbers: &[u64]) -> bool {
    numbers.iter().all(|number| *number < 1 << 63)
}

/// Fills the last four bytes of a fixed-size structure with the checksum of the rest.
pub fn stamp(structure: &mut [u8]) {
    let (fields, crc) = structure.split_at_mut(structure.len() - 4);
    crc.copy_from_slice(&crc32c::crc32c(fields).to_le_bytes());
}

/// The fields of a structure that [`stamp`] finished, if they are intact.
pub fn stamped(structure: &[u8]) -> Option<&[u8]> {
    let (fields, crc) = structure.split_last_chunk()?;
    (crc32c::crc32c(fields).to_le_bytes() == *crc).then_some(fields)
}
