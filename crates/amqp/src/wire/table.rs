//! Field tables and arrays, with RabbitMQ's type tags, as views over their encoded bytes.
//!
//! A view is checked once, to its full depth, when it is made. After that, walking it cannot fail.

use std::{fmt, iter};

use super::DecodeError;
use super::primitive::{Primitive, Reader, Writer};

/// How deep tables and arrays may lie within one another, counting the outermost table.
pub const MAX_NESTING: usize = junctionmq_message::MAX_NESTING;

/// One value of a table or array.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field<'a> {
    /// `V`.
    Void,
    /// `t`.
    Bool(bool),
    /// `b`.
    I8(i8),
    /// `B`.
    U8(u8),
    /// `s`.
    I16(i16),
    /// `u`.
    U16(u16),
    /// `I`.
    I32(i32),
    /// `i`.
    U32(u32),
    /// `l`. `L`, which py-amqp sends and the Java client cannot read, is read as this too.
    I64(i64),
    /// `f`.
    F32(f32),
    /// `d`.
    F64(f64),
    /// `D`: the number of decimal places, and the digits.
    Decimal(u8, i32),
    /// `S`: text by convention, though it may hold any bytes.
    String(&'a [u8]),
    /// `x`.
    Bytes(&'a [u8]),
    /// `T`: seconds since the Unix epoch.
    Timestamp(u64),
    /// `A`.
    Array(FieldArray<'a>),
    /// `F`.
    Table(FieldTable<'a>),
}

impl<'a> Field<'a> {
    /// The value of an integer of any width.
    pub fn as_integer(self) -> Option<i64> {
        match self {
            Self::I8(number) => Some(number.into()),
            Self::U8(number) => Some(number.into()),
            Self::I16(number) => Some(number.into()),
            Self::U16(number) => Some(number.into()),
            Self::I32(number) => Some(number.into()),
            Self::U32(number) => Some(number.into()),
            Self::I64(number) => Some(number),
            _ => None,
        }
    }

    /// The text of a string that is valid UTF-8.
    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Self::String(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// Reads one value, leaving the contents of a table or array unchecked.
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(match reader.read()? {
            b'V' => Self::Void,
            b't' => Self::Bool(reader.read::<u8>()? != 0),
            b'b' => Self::I8(reader.read()?),
            b'B' => Self::U8(reader.read()?),
            b's' => Self::I16(reader.read()?),
            b'u' => Self::U16(reader.read()?),
            b'I' => Self::I32(reader.read()?),
            b'i' => Self::U32(reader.read()?),
            b'l' | b'L' => Self::I64(reader.read()?),
            b'f' => Self::F32(reader.read()?),
            b'd' => Self::F64(reader.read()?),
            b'D' => Self::Decimal(reader.read()?, reader.read()?),
            b'S' => Self::String(reader.read()?),
            b'x' => Self::Bytes(reader.read()?),
            b'T' => Self::Timestamp(reader.read()?),
            b'A' => Self::Array(FieldArray(reader.read()?)),
            b'F' => Self::Table(FieldTable(reader.read()?)),
            unknown => return Err(DecodeError::UnknownFieldType(unknown)),
        })
    }

    /// Checks what a table or array holds, which may nest `levels` deep counting itself.
    fn check(self, levels: usize) -> Result<(), DecodeError> {
        let (mut reader, keyed) = match self {
            Self::Table(FieldTable(entries)) => (Reader::new(entries), true),
            Self::Array(FieldArray(items)) => (Reader::new(items), false),
            _ => return Ok(()),
        };
        let levels = levels.checked_sub(1).ok_or(DecodeError::TooDeep)?;
        while !reader.rest().is_empty() {
            if keyed {
                reader.short_bytes()?;
            }
            Self::read(&mut reader)?.check(levels)?;
        }
        Ok(())
    }

    /// Writes the value with its tag. Nested values are written one by one, which turns every `L` into `l`.
    pub(super) fn write(self, writer: &mut Writer<'_>) {
        fn tagged<'a>(writer: &mut Writer<'_>, tag: u8, value: impl Primitive<'a>) {
            writer.write(tag);
            writer.write(value);
        }
        match self {
            Self::Void => writer.write(b'V'),
            Self::Bool(value) => tagged(writer, b't', u8::from(value)),
            Self::I8(number) => tagged(writer, b'b', number),
            Self::U8(number) => tagged(writer, b'B', number),
            Self::I16(number) => tagged(writer, b's', number),
            Self::U16(number) => tagged(writer, b'u', number),
            Self::I32(number) => tagged(writer, b'I', number),
            Self::U32(number) => tagged(writer, b'i', number),
            Self::I64(number) => tagged(writer, b'l', number),
            Self::F32(number) => tagged(writer, b'f', number),
            Self::F64(number) => tagged(writer, b'd', number),
            Self::Decimal(scale, digits) => {
                tagged(writer, b'D', scale);
                writer.write(digits);
            }
            Self::String(bytes) => tagged(writer, b'S', bytes),
            Self::Bytes(bytes) => tagged(writer, b'x', bytes),
            Self::Timestamp(seconds) => tagged(writer, b'T', seconds),
            Self::Array(array) => write_array(writer, array.iter()),
            Self::Table(table) => {
                writer.write(b'F');
                writer.sized(|writer| table.iter().for_each(|(key, value)| write_entry(writer, key, value)));
            }
        }
    }
}

impl<'a> From<&'a str> for Field<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text.as_bytes())
    }
}

fn write_entry(writer: &mut Writer<'_>, key: &[u8], value: Field<'_>) {
    writer.short_bytes(key);
    value.write(writer);
}

fn write_array<'a>(writer: &mut Writer<'_>, items: impl Iterator<Item = Field<'a>>) {
    writer.write(b'A');
    writer.sized(|writer| items.for_each(|item| item.write(writer)));
}

/// A checked field array.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FieldArray<'a>(&'a [u8]);

impl<'a> FieldArray<'a> {
    /// The items, in order.
    pub fn iter(self) -> impl Iterator<Item = Field<'a>> {
        let mut reader = Reader::new(self.0);
        iter::from_fn(move || Field::read(&mut reader).ok())
    }
}

impl fmt::Debug for FieldArray<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// A checked field table. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FieldTable<'a>(&'a [u8]);

impl<'a> FieldTable<'a> {
    /// Checks the encoded entries of a table, given without the length that precedes them on the wire.
    pub fn decode(entries: &'a [u8]) -> Result<Self, DecodeError> {
        Field::Table(Self(entries)).check(MAX_NESTING)?;
        Ok(Self(entries))
    }

    /// The encoded entries.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The keys and values, in their order on the wire.
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], Field<'a>)> {
        let mut reader = Reader::new(self.0);
        iter::from_fn(move || Some((reader.short_bytes().ok()?, Field::read(&mut reader).ok()?)))
    }

    /// The first value under `key`.
    pub fn get(self, key: &str) -> Option<Field<'a>> {
        self.iter().find_map(|(name, value)| (name == key.as_bytes()).then_some(value))
    }
}

impl<'a> Primitive<'a> for FieldTable<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Self::decode(reader.read()?)
    }

    fn write(self, writer: &mut Writer<'_>) {
        writer.write(self.0);
    }
}

impl fmt::Debug for FieldTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(key, value)| (String::from_utf8_lossy(key), value))).finish()
    }
}

/// A field table under construction.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TableBuf(pub(super) Vec<u8>);

impl TableBuf {
    /// Appends an entry, without looking for an earlier one of that key.
    pub fn push<'a>(&mut self, key: impl AsRef<[u8]>, value: impl Into<Field<'a>>) -> &mut Self {
        write_entry(&mut Writer::new(&mut self.0), key.as_ref(), value.into());
        self
    }

    /// Appends an entry whose value is an array of `items`.
    pub fn push_array<'a>(&mut self, key: impl AsRef<[u8]>, items: impl IntoIterator<Item = Field<'a>>) -> &mut Self {
        let mut writer = Writer::new(&mut self.0);
        writer.short_bytes(key.as_ref());
        write_array(&mut writer, items.into_iter());
        self
    }

    /// Removes every entry and keeps the memory.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The table as methods and properties take it.
    pub fn as_table(&self) -> FieldTable<'_> {
        FieldTable(&self.0)
    }
}
