//! Writes the fields of one frame, in either encoding.
//!
//! Flags and bytes are gathered in one pass; the encoder then puts the bit stream in front of the bytes.

use bytes::BufMut;

use super::Encoding;
use super::cache::{NO_SLOT, WriteCache};
use super::error::Result;
use super::field::{Cacheable, Layout, Structure};

pub(super) struct Writer<'a> {
    pub out: &'a mut Vec<u8>,
    pub encoding: Encoding,
    bits: &'a mut Vec<u8>,
    next_bit: usize,
    cache: Option<&'a mut WriteCache>,
}

impl<'a> Writer<'a> {
    pub fn new(
        out: &'a mut Vec<u8>,
        bits: &'a mut Vec<u8>,
        encoding: Encoding,
        cache: Option<&'a mut WriteCache>,
    ) -> Self {
        bits.clear();
        Self { out, encoding, bits, next_bit: 0, cache }
    }

    pub fn flag(&mut self, set: bool) {
        if !self.encoding.tight {
            return self.out.push(set.into());
        }
        if self.next_bit.is_multiple_of(8) {
            self.bits.push(0);
        }
        self.bits[self.next_bit / 8] |= u8::from(set) << (self.next_bit % 8);
        self.next_bit += 1;
    }

    /// Writes a present flag, and the value if there is one.
    pub fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T) -> Result<()>) -> Result<()> {
        self.flag(value.is_some());
        value.map_or(Ok(()), |value| write(self, value))
    }

    pub fn nested<T: Structure>(&mut self, value: Option<&T>) -> Result<()> {
        self.optional(value, |writer, value| {
            let code = value.code();
            writer.out.push(code);
            let layout = Layout::of(code);
            if layout == Layout::Message && writer.encoding.tight {
                writer.flag(false);
            }
            if layout != Layout::Value {
                writer.header(0, false);
            }
            value.write_fields(writer)
        })
    }

    pub fn header(&mut self, command_id: i32, response_required: bool) {
        self.out.put_i32(command_id);
        self.flag(response_required);
    }

    pub fn cached<T: Cacheable>(&mut self, value: Option<&T>) -> Result<()> {
        let Some(cache) = self.cache.as_deref_mut() else { return self.nested(value) };
        let identifier = value.map(T::to_identifier);
        let known = identifier.as_ref().and_then(|identifier| cache.find(identifier));
        let slot = known.or_else(|| identifier.as_ref().map(|identifier| cache.reserve(identifier))).unwrap_or(NO_SLOT);
        self.flag(known.is_none());
        self.out.put_i16(slot);
        if known.is_none() {
            self.nested(value)?;
            if let (Some(cache), Some(identifier)) = (self.cache.as_deref_mut(), identifier)
                && slot != NO_SLOT
            {
                cache.fill(slot, identifier);
            }
        }
        Ok(())
    }
}
