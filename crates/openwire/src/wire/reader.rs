//! Reads the fields of one frame, in either encoding.

use super::cache::ReadCache;
use super::data::{Input, length};
use super::error::{Result, WireError, within};
use super::field::{Cacheable, Layout, Structure};
use super::ids::Identifier;
use super::{Encoding, MAX_NESTING, MAX_OBJECTS};

pub(super) struct Reader<'a> {
    pub input: Input<'a>,
    pub encoding: Encoding,
    bits: &'a [u8],
    next_bit: usize,
    cache: Option<&'a mut ReadCache>,
    depth: usize,
    objects: usize,
}

impl<'a> Reader<'a> {
    /// Starts on a frame's bytes after its type code.
    pub fn new(frame: &'a [u8], encoding: Encoding, cache: Option<&'a mut ReadCache>) -> Result<Self> {
        let mut input = Input(frame);
        let bit_bytes = match encoding.tight.then(|| input.u8()).transpose()? {
            None => 0,
            Some(0xC0) => input.u8()?.into(),
            Some(0x80) => length(input.i16()?.into())?,
            Some(count) => count.into(),
        };
        let bits = input.take(bit_bytes)?;
        Ok(Self { input, encoding, bits, next_bit: 0, cache, depth: 0, objects: 0 })
    }

    pub fn flag(&mut self) -> Result<bool> {
        if !self.encoding.tight {
            return Ok(self.input.u8()? != 0);
        }
        let byte = self.bits.get(self.next_bit / 8).ok_or(WireError::Truncated)?;
        let set = byte >> (self.next_bit % 8) & 1 == 1;
        self.next_bit += 1;
        Ok(set)
    }

    /// Reads a present flag, and the value if there is one.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.flag()?.then(|| read(self)).transpose()
    }

    /// Reads something that may hold more of its kind, within the limits on depth and number.
    pub fn descend<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth = within("the nesting of objects", self.depth + 1, MAX_NESTING)?;
        self.objects = within("the number of objects in a frame", self.objects + 1, MAX_OBJECTS)?;
        let value = read(self)?;
        self.depth -= 1;
        Ok(value)
    }

    pub fn nested<T: Structure>(&mut self) -> Result<Option<T>> {
        self.optional(|reader| {
            let code = reader.input.u8()?;
            let layout = Layout::of(code);
            if layout == Layout::Message && reader.encoding.tight && reader.flag()? {
                return Err(WireError::Premarshalled);
            }
            if layout != Layout::Value {
                reader.header()?;
            }
            reader.descend(|reader| T::read_fields(code, reader))
        })
    }

    /// Reads a command's id and whether it wants a response.
    pub fn header(&mut self) -> Result<(i32, bool)> {
        Ok((self.input.i32()?, self.flag()?))
    }

    pub fn cached<T: Cacheable>(&mut self) -> Result<Option<T>> {
        if self.cache.is_none() {
            return self.nested();
        }
        let is_new = self.flag()?;
        let slot = self.input.i16()?;
        let new = is_new.then(|| self.nested::<Identifier>()).transpose()?;
        let value = match (self.cache.as_deref_mut(), new) {
            (Some(cache), Some(value)) => cache.set(slot, value.clone()).map(|()| value)?,
            (Some(cache), None) => cache.get(slot)?,
            (None, _) => return Err(WireError::CacheSlot(slot)),
        };
        value.map(T::from_identifier).transpose()
    }
}
