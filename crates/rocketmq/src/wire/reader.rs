//! Big-endian numbers, and byte strings that follow their length.

use super::DecodeError;

const ENDS_EARLY: DecodeError = DecodeError::Malformed("a length reaches past the end of the data");

/// The input that has not been read yet.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.0.split_off(..len).ok_or(ENDS_EARLY)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (array, rest) = self.0.split_first_chunk().ok_or(ENDS_EARLY)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn i32(&mut self) -> Result<i32, DecodeError> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, DecodeError> {
        self.array().map(u64::from_be_bytes)
    }

    /// Reads a length of `WIDTH` bytes.
    pub fn len<const WIDTH: usize>(&mut self) -> Result<usize, DecodeError> {
        Ok(self.array::<WIDTH>()?.into_iter().fold(0, |len, byte| len << 8 | usize::from(byte)))
    }

    /// Reads a length of `WIDTH` bytes, and that many bytes.
    pub fn blob<const WIDTH: usize>(&mut self) -> Result<&'a [u8], DecodeError> {
        let len = self.len::<WIDTH>()?;
        self.take(len)
    }

    /// Reads a [blob](Self::blob) that holds UTF-8.
    pub fn text<const WIDTH: usize>(&mut self) -> Result<&'a str, DecodeError> {
        str::from_utf8(self.blob::<WIDTH>()?).map_err(|_| DecodeError::Malformed("text is not UTF-8"))
    }

    /// Reads a record that opens with its own total size, and returns what follows the size.
    pub fn record(&mut self) -> Result<Self, DecodeError> {
        let len =
            self.len::<4>()?.checked_sub(4).ok_or(DecodeError::Malformed("a message is shorter than its size"))?;
        self.take(len).map(Self)
    }
}

/// Appends a length of `WIDTH` bytes, and `bytes`. The caller has checked that the length fits.
pub(super) fn put_blob<const WIDTH: usize>(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u64).to_be_bytes()[8 - WIDTH..]);
    out.extend_from_slice(bytes);
}

/// Overwrites the four bytes at `at` with the number of bytes from `from` to the end.
pub(super) fn patch_len(out: &mut [u8], at: usize, from: usize) {
    let len = (out.len() - from) as u32;
    out[at..at + 4].copy_from_slice(&len.to_be_bytes());
}
