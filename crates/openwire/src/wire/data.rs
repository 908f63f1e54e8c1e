//! Big-endian numbers and length-prefixed runs of bytes, as Java's `DataInput` and `DataOutput` have them.
//!
//! A length is checked against the bytes that remain, so none can make a reader allocate.

use std::borrow::Cow;

use bytes::BufMut;

use super::error::{Result, WireError, within};
use super::text;

/// A position in a slice.
#[derive(Debug, Clone)]
pub(crate) struct Input<'a>(pub &'a [u8]);

macro_rules! numbers {
    ($($number:ident),*) => {$(
        pub fn $number(&mut self) -> Result<$number> {
            self.array().map($number::from_be_bytes)
        }
    )*};
}

impl<'a> Input<'a> {
    numbers!(u8, i8, u16, i16, u32, i32, i64, f32, f64);

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk().ok_or(WireError::Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(WireError::Truncated)
    }

    /// An `i32` that may not be negative.
    pub fn length(&mut self) -> Result<usize> {
        length(self.i32()?)
    }

    /// Bytes behind a `u16` length.
    pub fn short_run(&mut self) -> Result<&'a [u8]> {
        let length = self.u16()?;
        self.take(length.into())
    }

    /// Bytes behind an `i32` length.
    pub fn long_run(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    /// Modified UTF-8 behind a `u16` length.
    pub fn text(&mut self) -> Result<Cow<'a, str>> {
        text::decode(self.short_run()?)
    }

    pub fn finish(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(WireError::Trailing(self.0.len())) }
    }
}

pub(crate) fn length(raw: i32) -> Result<usize> {
    usize::try_from(raw).map_err(|_| WireError::NegativeLength(raw))
}

/// Writes an `i32` length or count.
pub(crate) fn put_length(out: &mut Vec<u8>, length: usize) -> Result<()> {
    out.put_i32(within("a length", length, i32::MAX as usize)? as i32);
    Ok(())
}

/// Writes a string's bytes behind a `u16` length.
pub(crate) fn put_short_run(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    out.put_u16(within("a string's size in bytes", bytes.len(), u16::MAX.into())? as u16);
    out.extend_from_slice(bytes);
    Ok(())
}

/// Writes bytes behind an `i32` length.
pub(crate) fn put_long_run(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    put_length(out, bytes.len())?;
    out.extend_from_slice(bytes);
    Ok(())
}
