//! Typed values, which make up message properties, map and stream bodies, and the handshake's options.
//!
//! A value that Java lacks is written as the nearest one that holds it: an unsigned number as the next wider signed
//! one, a decimal as a double, a time as a long, and text that is not UTF-8 as bytes.

use std::borrow::Cow;

use bytes::BufMut;
use junctionmq_message::{Table, Value};

use super::data::{Input, length, put_length, put_long_run, put_short_run};
use super::error::{Result, within};
use super::field::unexpected;
use super::{MAX_NESTING, text};

/// The most values in one map or stream, nested ones included. A value of one byte takes 32 once it is decoded.
pub const MAX_VALUES: usize = 1_000_000;

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const BYTE: u8 = 2;
const CHAR: u8 = 3;
const SHORT: u8 = 4;
const INT: u8 = 5;
const LONG: u8 = 6;
const DOUBLE: u8 = 7;
const FLOAT: u8 = 8;
const STRING: u8 = 9;
const BYTES: u8 = 10;
const MAP: u8 = 11;
const LIST: u8 = 12;
const LONG_STRING: u8 = 13;

/// Reads a typed map. Null, and no bytes at all, read as an empty one.
pub fn decode_map(bytes: &[u8]) -> Result<Table> {
    if bytes.is_empty() {
        return Ok(Table::new());
    }
    let mut reader = ValueReader { input: Input(bytes), values: 0 };
    let map = reader.map(1)?;
    reader.input.finish().map(|()| map)
}

/// Reads values one after another, to the end of `bytes`.
pub fn decode_stream(bytes: &[u8]) -> Result<Vec<Value>> {
    let mut reader = ValueReader { input: Input(bytes), values: 0 };
    std::iter::from_fn(|| (!reader.input.0.is_empty()).then(|| reader.value(1))).collect()
}

/// Appends a typed map.
///
/// Its strings are standard UTF-8, which is how the Java client reads those of properties and of a `MapMessage`.
/// Names and everything nested are modified UTF-8, which it expects there.
pub fn encode_map(map: &Table, out: &mut Vec<u8>) -> Result<()> {
    put_map(map, 1, out)
}

/// Appends values one after another.
pub fn encode_stream(values: &[Value], out: &mut Vec<u8>) -> Result<()> {
    values.iter().try_for_each(|value| put_value(value, 1, out))
}

fn deeper(depth: usize) -> Result<usize> {
    within("the nesting of maps and lists", depth + 1, MAX_NESTING)
}

struct ValueReader<'a> {
    input: Input<'a>,
    values: usize,
}

impl ValueReader<'_> {
    fn map(&mut self, depth: usize) -> Result<Table> {
        let count = match self.input.i32()? {
            -1 => 0,
            count => length(count)?,
        };
        (0..count).map(|_| Ok((self.input.text()?.into_owned(), self.value(depth)?))).collect()
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Value>> {
        (0..self.input.length()?).map(|_| self.value(depth)).collect()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        self.values = within("the number of typed values", self.values + 1, MAX_VALUES)?;
        Ok(match self.input.u8()? {
            NULL => Value::Null,
            BOOLEAN => Value::Bool(self.input.u8()? != 0),
            BYTE => Value::I8(self.input.i8()?),
            CHAR => Value::Char(self.input.u16()?),
            SHORT => Value::I16(self.input.i16()?),
            INT => Value::I32(self.input.i32()?),
            LONG => Value::I64(self.input.i64()?),
            DOUBLE => Value::F64(self.input.f64()?),
            FLOAT => Value::F32(self.input.f32()?),
            STRING => Value::Text(self.input.text()?.into_owned()),
            LONG_STRING => Value::Text(text::decode(self.input.long_run()?)?.into_owned()),
            BYTES => Value::Bytes(self.input.long_run()?.to_vec()),
            MAP => Value::Table(self.map(deeper(depth)?)?),
            LIST => Value::List(self.list(deeper(depth)?)?),
            tag => return unexpected(tag, "a typed value"),
        })
    }
}

fn put_map(map: &Table, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    put_length(out, map.0.len())?;
    map.iter().try_for_each(|(name, value)| {
        put_short_run(out, &text::encode(name))?;
        match value {
            Value::Text(string) if depth == 1 => put_string(string.as_bytes().into(), out),
            _ => put_value(value, depth, out),
        }
    })
}

fn put_value(value: &Value, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let mut tagged = |tag, bytes: &[u8]| {
        out.push(tag);
        out.put_slice(bytes);
        Ok(())
    };
    match value {
        Value::Null => tagged(NULL, &[]),
        Value::Bool(set) => tagged(BOOLEAN, &[u8::from(*set)]),
        Value::I8(number) => tagged(BYTE, &number.to_be_bytes()),
        Value::Char(unit) => tagged(CHAR, &unit.to_be_bytes()),
        Value::I16(number) => tagged(SHORT, &number.to_be_bytes()),
        Value::I32(number) => tagged(INT, &number.to_be_bytes()),
        Value::I64(number) => tagged(LONG, &number.to_be_bytes()),
        Value::F32(number) => tagged(FLOAT, &number.to_be_bytes()),
        Value::F64(number) => tagged(DOUBLE, &number.to_be_bytes()),
        Value::U8(number) => tagged(SHORT, &i16::from(*number).to_be_bytes()),
        Value::U16(number) => tagged(INT, &i32::from(*number).to_be_bytes()),
        Value::U32(number) => tagged(LONG, &i64::from(*number).to_be_bytes()),
        Value::Time(seconds) => tagged(LONG, &i64::try_from(*seconds).unwrap_or(i64::MAX).to_be_bytes()),
        Value::Decimal { .. } => tagged(DOUBLE, &value.as_float().unwrap_or_default().to_be_bytes()),
        Value::Text(string) => put_string(text::encode(string), out),
        Value::Bytes(bytes) | Value::RawText(bytes) => {
            out.push(BYTES);
            put_long_run(out, bytes)
        }
        Value::Table(map) => {
            out.push(MAP);
            put_map(map, deeper(depth)?, out)
        }
        Value::List(items) => {
            let depth = deeper(depth)?;
            out.push(LIST);
            put_length(out, items.len())?;
            items.iter().try_for_each(|item| put_value(item, depth, out))
        }
    }
}

fn put_string(bytes: Cow<[u8]>, out: &mut Vec<u8>) -> Result<()> {
    if bytes.len() <= i16::MAX as usize {
        out.push(STRING);
        put_short_run(out, &bytes)
    } else {
        out.push(LONG_STRING);
        put_long_run(out, &bytes)
    }
}
