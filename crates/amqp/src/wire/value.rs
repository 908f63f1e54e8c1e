//! Conversions between encoded field tables and the owned values that all protocols share.

use junctionmq_message::{Table, Value};

use super::primitive::Writer;
use super::{Field, FieldTable, TableBuf};

impl From<Field<'_>> for Value {
    fn from(field: Field<'_>) -> Self {
        match field {
            Field::Void => Self::Null,
            Field::Bool(value) => Self::Bool(value),
            Field::I8(number) => Self::I8(number),
            Field::U8(number) => Self::U8(number),
            Field::I16(number) => Self::I16(number),
            Field::U16(number) => Self::U16(number),
            Field::I32(number) => Self::I32(number),
            Field::U32(number) => Self::U32(number),
            Field::I64(number) => Self::I64(number),
            Field::F32(number) => Self::F32(number),
            Field::F64(number) => Self::F64(number),
            Field::Decimal(scale, digits) => Self::Decimal { scale, digits },
            Field::String(bytes) => field.as_str().map_or_else(|| Self::RawText(bytes.to_vec()), Self::from),
            Field::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
            Field::Timestamp(seconds) => Self::Time(seconds),
            Field::Array(array) => Self::List(array.iter().map(Self::from).collect()),
            Field::Table(table) => Self::Table(table.into()),
        }
    }
}

/// A key that is not UTF-8 gets replacement characters.
impl From<FieldTable<'_>> for Table {
    fn from(table: FieldTable<'_>) -> Self {
        table.iter().map(|(key, value)| (String::from_utf8_lossy(key), value)).collect()
    }
}

/// A `char`, which AMQP lacks, becomes a string.
impl From<&Table> for TableBuf {
    fn from(table: &Table) -> Self {
        let mut entries = Vec::new();
        write_entries(&mut Writer::new(&mut entries), table);
        Self(entries)
    }
}

fn write_entries(writer: &mut Writer<'_>, table: &Table) {
    for (key, value) in table.iter() {
        writer.write(key);
        write_value(writer, value);
    }
}

fn write_value(writer: &mut Writer<'_>, value: &Value) {
    let field = match *value {
        Value::Null => Field::Void,
        Value::Bool(value) => Field::Bool(value),
        Value::I8(number) => Field::I8(number),
        Value::U8(number) => Field::U8(number),
        Value::I16(number) => Field::I16(number),
        Value::U16(number) => Field::U16(number),
        Value::I32(number) => Field::I32(number),
        Value::U32(number) => Field::U32(number),
        Value::I64(number) => Field::I64(number),
        Value::F32(number) => Field::F32(number),
        Value::F64(number) => Field::F64(number),
        Value::Decimal { scale, digits } => Field::Decimal(scale, digits),
        Value::Time(seconds) => Field::Timestamp(seconds),
        Value::Text(ref text) => text.as_str().into(),
        Value::RawText(ref bytes) => Field::String(bytes),
        Value::Bytes(ref bytes) => Field::Bytes(bytes),
        Value::Char(_) => return Field::from(value.to_string().as_str()).write(writer),
        Value::List(ref items) => {
            writer.write(b'A');
            return writer.sized(|writer| items.iter().for_each(|item| write_value(writer, item)));
        }
        Value::Table(ref table) => {
            writer.write(b'F');
            return writer.sized(|writer| write_entries(writer, table));
        }
    };
    field.write(writer);
}
