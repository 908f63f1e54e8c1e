//! Typed values as JSON and as text, for protocols that have no types.

use std::collections::HashSet;
use std::fmt::{self, Write};

use serde_json::Value as Json;

use crate::{Table, Value};

impl Value {
    /// The value as JSON. Bytes become an array of numbers, and a number that JSON lacks becomes null.
    ///
    /// The tree takes dozens of bytes for each byte of the value, so a body is written with `Display` instead.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => (*value).into(),
            Self::Time(seconds) => (*seconds).into(),
            // Widening 0.1f32 would print 0.10000000149011612.
            Self::F32(n) => n.to_string().parse::<f64>().ok().into(),
            Self::F64(_) | Self::Decimal { .. } => self.as_float().into(),
            Self::Char(_) | Self::Text(_) | Self::RawText(_) => self.to_string().into(),
            Self::Bytes(bytes) => bytes.as_slice().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Table(table) => members(table).map(|(name, value)| (name, value.to_json())).collect(),
            _ => self.as_int().into(),
        }
    }

    /// Writes what [`Value::to_json`] gives, without building it.
    fn write_json(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => write_each(f, ['[', ']'], bytes, |f, byte| write!(f, "{byte}")),
            Self::List(items) => write_each(f, ['[', ']'], items, |f, item| item.write_json(f)),
            Self::Table(table) => write_each(f, ['{', '}'], members(table), |f, (name, value)| {
                write!(f, "{}:", Json::from(name))?;
                value.write_json(f)
            }),
            _ => write!(f, "{}", self.to_json()),
        }
    }
}

/// The value for protocols whose properties are all text: text as it is, anything else as JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::RawText(bytes) => f.write_str(&String::from_utf8_lossy(bytes)),
            Self::Char(unit) => f.write_str(&String::from_utf16_lossy(&[*unit])),
            _ => self.write_json(f),
        }
    }
}

/// The entries that count: the first of each name.
fn members(table: &Table) -> impl Iterator<Item = (&str, &Value)> {
    let mut seen = HashSet::new();
    table.iter().filter(move |(name, _)| seen.insert(*name))
}

fn write_each<T>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_char(open)?;
    for (place, item) in items.into_iter().enumerate() {
        if place > 0 {
            f.write_char(',')?;
        }
        write(f, item)?;
    }
    f.write_char(close)
}
