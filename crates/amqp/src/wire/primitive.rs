//! The scalar types that methods, properties and tables are made of.
//!
//! Consecutive bits share an octet, lowest bit first; any other field ends the run.

use super::DecodeError;

/// The most that a short string (a name, key, tag or text property) holds.
///
/// Encoders cut a longer one to this length, so check names that come from a user against it.
pub const SHORT_STRING_MAX_BYTES: usize = 255;

/// A position in borrowed input.
#[derive(Debug, Clone)]
pub(super) struct Reader<'a> {
    rest: &'a [u8],
    bits: u8,
    /// The mask of the next bit in `bits`, or 0 outside a run of bits.
    next_bit: u8,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { rest: input, bits: 0, next_bit: 0 }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn read<T: Primitive<'a>>(&mut self) -> Result<T, DecodeError> {
        T::read(self)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], DecodeError> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(DecodeError::Truncated)?;
        (self.rest, self.next_bit) = (rest, 0);
        Ok(taken)
    }

    #[inline]
    pub fn short_bytes(&mut self) -> Result<&'a [u8], DecodeError> {
        let length: u8 = self.read()?;
        self.take(length.into())
    }

    pub fn finish(self) -> Result<(), DecodeError> {
        match self.rest.len() {
            0 => Ok(()),
            extra => Err(DecodeError::TrailingBytes(extra)),
        }
    }
}

/// The end of an output buffer.
pub(super) struct Writer<'o> {
    out: &'o mut Vec<u8>,
    /// The mask of the next bit in the last octet, or 0 outside a run of bits.
    next_bit: u8,
}

impl<'o> Writer<'o> {
    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self { out, next_bit: 0 }
    }

    #[inline]
    pub fn write<'a, T: Primitive<'a>>(&mut self, value: T) {
        value.write(self);
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
        self.next_bit = 0;
    }

    #[inline]
    pub fn short_bytes(&mut self, bytes: &[u8]) {
        let length = u8::try_from(bytes.len()).unwrap_or(u8::MAX);
        self.write(length);
        self.put(&bytes[..length.into()]);
    }

    /// Writes what `contents` writes, behind its length in 32 bits.
    #[inline]
    pub fn sized(&mut self, contents: impl FnOnce(&mut Self)) {
        self.write(0_u32);
        let start = self.out.len();
        contents(self);
        let length = long_length(self.out.len() - start);
        self.out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }

    /// The buffer itself, for encoders that start a writer of their own.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.out
    }
}

fn long_length(length: usize) -> u32 {
    u32::try_from(length).expect("a field or frame is smaller than 4 GiB")
}

/// A type with one encoding in a method's arguments.
pub(super) trait Primitive<'a>: Sized {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError>;
    fn write(self, writer: &mut Writer<'_>);
}

macro_rules! big_endian {
    ($($number:ty),*) => {$(
        impl Primitive<'_> for $number {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                let bytes = reader.take(size_of::<Self>())?;
                Ok(Self::from_be_bytes(bytes.try_into().expect("take returns the length asked for")))
            }

            #[inline]
            fn write(self, writer: &mut Writer<'_>) {
                writer.put(&self.to_be_bytes());
            }
        }
    )*};
}

big_endian!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl Primitive<'_> for bool {
    #[inline]
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if reader.next_bit == 0 {
            reader.bits = reader.read()?;
            reader.next_bit = 1;
        }
        let set = reader.bits & reader.next_bit != 0;
        reader.next_bit <<= 1;
        Ok(set)
    }

    #[inline]
    fn write(self, writer: &mut Writer<'_>) {
        if writer.next_bit == 0 {
            writer.write(0_u8);
            writer.next_bit = 1;
        }
        if self && let Some(octet) = writer.out.last_mut() {
            *octet |= writer.next_bit;
        }
        writer.next_bit <<= 1;
    }
}

/// A short string.
impl<'a> Primitive<'a> for &'a str {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        str::from_utf8(reader.short_bytes()?).map_err(|_| DecodeError::NotUtf8)
    }

    #[inline]
    fn write(self, writer: &mut Writer<'_>) {
        writer.short_bytes(&self.as_bytes()[..self.floor_char_boundary(SHORT_STRING_MAX_BYTES)]);
    }
}

/// A long string.
impl<'a> Primitive<'a> for &'a [u8] {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let length: u32 = reader.read()?;
        reader.take(length as usize)
    }

    #[inline]
    fn write(self, writer: &mut Writer<'_>) {
        writer.write(long_length(self.len()));
        writer.put(self);
    }
}
