//! Frames, which wrap a record so that it can be verified knowing only its address.
//!
//! A record is one frame, or several with an entry header before each but the first.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{Address, entry::ENTRY_HEADER_BYTES};

pub const FRAME_HEADER_BYTES: usize = 12;

const CONTINUES: u32 = 1 << 30;
const HAS_MORE: u32 = 1 << 31;

/// What precedes a record, or one fragment of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub len: usize,
    /// An earlier frame holds the record's start.
    pub continues: bool,
    /// A later frame holds the record's end.
    pub has_more: bool,
}

impl Frame {
    pub fn encode(address: Address, fragment: &[u8], continues: bool, has_more: bool, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_u32_le(0);
        out.put_u32_le(address as u32);
        out.put_u32_le(fragment.len() as u32 | (u32::from(continues) * CONTINUES) | (u32::from(has_more) * HAS_MORE));
        out.extend_from_slice(fragment);
        let (crc, checked) = out[start..].split_at_mut(4);
        crc.copy_from_slice(&checksum(address, checked).to_le_bytes());
    }

    /// Reads a frame's header without verifying its checksum.
    pub fn peek(address: Address, bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.get(4..FRAME_HEADER_BYTES)?;
        let (tag, word) = (fields.get_u32_le(), fields.get_u32_le());
        let len = (word & !(CONTINUES | HAS_MORE)) as usize;
        (tag == address as u32).then_some(Self {
            len,
            continues: word & CONTINUES != 0,
            has_more: word & HAS_MORE != 0,
        })
    }

    /// Reads and verifies the frame at the start of `bytes`.
    pub fn decode(address: Address, bytes: &[u8]) -> Option<Self> {
        let frame = Self::peek(address, bytes)?;
        let (crc, checked) = bytes.get(..frame.size_bytes())?.split_at(4);
        (crc == checksum(address, checked).to_le_bytes()).then_some(frame)
    }

    pub fn size_bytes(self) -> usize {
        FRAME_HEADER_BYTES + self.len
    }
}

/// The frame stores the low half of its address, and the high half seeds the checksum.
fn checksum(address: Address, bytes: &[u8]) -> u32 {
    crc32c::crc32c_append((address >> 32) as u32, bytes)
}

/// The extent in the log of a record of `len` bytes, split into fragments of at most `fragment_bytes`.
pub fn extent_bytes(len: usize, fragment_bytes: usize) -> usize {
    len + FRAME_HEADER_BYTES + (len.div_ceil(fragment_bytes) - 1) * (ENTRY_HEADER_BYTES + FRAME_HEADER_BYTES)
}

/// Verifies that `extent` is exactly the record at `address`, and strips its framing.
pub fn decode_record(address: Address, mut extent: Bytes) -> Option<Bytes> {
    let mut frame = Frame::decode(address, &extent).filter(|frame| !frame.continues)?;
    if !frame.has_more {
        extent.advance(FRAME_HEADER_BYTES);
        return (extent.len() == frame.len).then_some(extent);
    }
    // Fragments are joined in place, so a huge record is not in memory twice.
    let mut bytes = BytesMut::from(extent);
    let (mut position, mut joined) = (0, 0);
    loop {
        bytes.copy_within(position + FRAME_HEADER_BYTES..position + frame.size_bytes(), joined);
        joined += frame.len;
        position += frame.size_bytes();
        if !frame.has_more {
            return (position == bytes.len()).then(|| bytes.freeze().slice(..joined));
        }
        position += ENTRY_HEADER_BYTES;
        frame = Frame::decode(address + position as u64, bytes.get(position..)?).filter(|frame| frame.continues)?;
    }
}
