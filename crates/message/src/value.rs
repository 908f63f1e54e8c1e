//! Typed values: the union of AMQP's field types and JMS's property types.

use crate::codec::{Malformed, Put, Reader};

/// How deep lists and tables may nest. Every decoder refuses more, so code may recurse over a [`Value`].
pub const MAX_NESTING: usize = 64;

/// A header, property or argument value.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "most variants are named for their Rust type")]
pub enum Value {
    Null,
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    /// `digits` divided by ten to the power of `scale`.
    Decimal {
        scale: u8,
        digits: i32,
    },
    /// One UTF-16 code unit, as Java's `char`.
    Char(u16),
    /// Seconds since 1970.
    Time(u64),
    Text(String),
    /// An AMQP long string that is not UTF-8.
    RawText(Vec<u8>),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Table(Table),
}

impl Value {
    /// The value of an integer of any width.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::I8(n) => Some(n.into()),
            Self::U8(n) => Some(n.into()),
            Self::I16(n) => Some(n.into()),
            Self::U16(n) => Some(n.into()),
            Self::I32(n) => Some(n.into()),
            Self::U32(n) => Some(n.into()),
            Self::I64(n) => Some(n),
            _ => None,
        }
    }

    /// The value of a floating-point or decimal number.
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::F32(n) => Some(n.into()),
            Self::F64(n) => Some(n),
            Self::Decimal { scale, digits } => Some(f64::from(digits) / 10f64.powi(scale.into())),
            _ => None,
        }
    }

    /// The text, if this is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Equality under which integers of different widths, and tables in different orders, are the same.
    pub fn equivalent(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.equivalent(b)),
            (Self::Table(a), Self::Table(b)) => a.equivalent(b),
            _ => match (self.as_int().zip(other.as_int()), self.as_float().zip(other.as_float())) {
                (Some((a, b)), _) => a == b,
                (_, Some((a, b))) => a.total_cmp(&b).is_eq(),
                _ => self == other,
            },
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        let mut tagged = |tag: u8, bytes: &[u8]| {
            out.push(tag);
            out.extend_from_slice(bytes);
        };
        match self {
            Self::Null => tagged(0, &[]),
            Self::Bool(value) => tagged(1, &[u8::from(*value)]),
            Self::I8(n) => tagged(2, &n.to_le_bytes()),
            Self::U8(n) => tagged(3, &n.to_le_bytes()),
            Self::I16(n) => tagged(4, &n.to_le_bytes()),
            Self::U16(n) => tagged(5, &n.to_le_bytes()),
            Self::I32(n) => tagged(6, &n.to_le_bytes()),
            Self::U32(n) => tagged(7, &n.to_le_bytes()),
            Self::I64(n) => tagged(8, &n.to_le_bytes()),
            Self::F32(n) => tagged(9, &n.to_le_bytes()),
            Self::F64(n) => tagged(10, &n.to_le_bytes()),
            Self::Decimal { scale, digits } => tagged(11, &[&[*scale][..], &digits.to_le_bytes()].concat()),
            Self::Char(unit) => tagged(12, &unit.to_le_bytes()),
            Self::Time(seconds) => tagged(13, &seconds.to_le_bytes()),
            Self::Text(text) => tagged_blob(out, 14, text.as_bytes()),
            Self::RawText(bytes) => tagged_blob(out, 15, bytes),
            Self::Bytes(bytes) => tagged_blob(out, 16, bytes),
            Self::List(items) => {
                out.push(17);
                out.put_list(items, |out, item| item.encode(out));
            }
            Self::Table(table) => {
                out.push(18);
                table.encode(out);
            }
        }
    }

    fn decode(input: &mut Reader<'_>, depth: usize) -> Result<Self, Malformed> {
        Ok(match input.byte()? {
            0 => Self::Null,
            1 => Self::Bool(input.flag()?),
            2 => Self::I8(i8::from_le_bytes(input.array()?)),
            3 => Self::U8(input.byte()?),
            4 => Self::I16(i16::from_le_bytes(input.array()?)),
            5 => Self::U16(u16::from_le_bytes(input.array()?)),
            6 => Self::I32(i32::from_le_bytes(input.array()?)),
            7 => Self::U32(u32::from_le_bytes(input.array()?)),
            8 => Self::I64(i64::from_le_bytes(input.array()?)),
            9 => Self::F32(f32::from_le_bytes(input.array()?)),
            10 => Self::F64(f64::from_le_bytes(input.array()?)),
            11 => Self::Decimal { scale: input.byte()?, digits: i32::from_le_bytes(input.array()?) },
            12 => Self::Char(u16::from_le_bytes(input.array()?)),
            13 => Self::Time(u64::from_le_bytes(input.array()?)),
            14 => Self::Text(input.text()?.to_owned()),
            15 => Self::RawText(input.blob()?.to_vec()),
            16 => Self::Bytes(input.blob()?.to_vec()),
            17 | 18 if depth > MAX_NESTING => return Err(Malformed("values nest too deeply")),
            17 => Self::List(input.list(|input| Self::decode(input, depth + 1))?),
            18 => Self::Table(Table::decode_nested(input, depth + 1)?),
            _ => return Err(Malformed("unknown value type")),
        })
    }
}

fn tagged_blob(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag);
    out.put_blob(bytes);
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}
value_from!(bool => Bool, i32 => I32, i64 => I64, f64 => F64, String => Text, Vec<Value> => List, Table => Table);

/// Named values, in their sender's order. Where a name repeats, the first counts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table(pub Vec<(String, Value)>);

impl Table {
    /// A table with no entries.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    /// Sets `name`, replacing its value in place. This searches the table, so collect a large one instead.
    pub fn insert(&mut self, name: &str, value: impl Into<Value>) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name.to_owned(), value.into())),
        }
    }

    /// Removes every entry of `name`, and returns its value.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.extract_if(.., |(key, _)| key == name).map(|(_, value)| value).reduce(|first, _| first)
    }

    /// The entries in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether both hold [equivalent](Value::equivalent) entries, in any order.
    pub fn equivalent(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.sorted().into_iter().zip(other.sorted()).all(|(a, b)| a.0 == b.0 && a.1.equivalent(b.1))
    }

    fn sorted(&self) -> Vec<(&str, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_key(|(name, _)| *name);
        entries
    }

    /// Appends the table in JunctionMQ's stored form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_list(&self.0, |out, (name, value)| {
            out.put_blob(name);
            value.encode(out);
        });
    }

    /// Reads what [`Table::encode`] wrote.
    pub fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Self::decode_nested(input, 0)
    }

    fn decode_nested(input: &mut Reader<'_>, depth: usize) -> Result<Self, Malformed> {
        input.list(|input| Ok((input.text()?.to_owned(), Value::decode(input, depth)?))).map(Self)
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Table {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl<N: Into<String>, V: Into<Value>, const LEN: usize> From<[(N, V); LEN]> for Table {
    fn from(entries: [(N, V); LEN]) -> Self {
        entries.into_iter().collect()
    }
}
