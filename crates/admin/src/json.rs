//! Between JSON and the typed values of arguments and headers.

use junctionmq_message::{MAX_NESTING, Table, Value};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

/// A table as a JSON object.
pub fn of_table(table: &Table) -> Json {
    table.iter().map(|(name, value)| (name, value.to_json())).collect()
}

/// A JSON object as a table, with 64-bit numbers. Null and `[]`, which PHP and Erlang write for `{}`, are empty.
pub fn to_table(json: Json) -> Result<Table, String> {
    match to_value(json, 0)? {
        Value::Table(table) => Ok(table),
        Value::Null => Ok(Table::new()),
        Value::List(items) if items.is_empty() => Ok(Table::new()),
        _ => Err("expected an object".to_owned()),
    }
}

/// [`to_table`], for `deserialize_with`.
pub fn table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Table, D::Error> {
    to_table(Json::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// Adds the members of the object `more` to `object`.
pub fn extend(object: &mut Json, more: Json) {
    if let (Json::Object(object), Json::Object(mut more)) = (object, more) {
        object.append(&mut more);
    }
}

fn to_value(json: Json, depth: usize) -> Result<Value, String> {
    let entry = |(name, value): (String, Json)| match name.len() {
        ..=255 => Ok((name, to_value(value, depth + 1)?)),
        _ => Err("a key is longer than 255 bytes".to_owned()),
    };
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::Number(n) => n.as_i64().map(Value::I64).or(n.as_f64().map(Value::F64)).unwrap_or(Value::Null),
        Json::String(text) => text.into(),
        _ if depth >= MAX_NESTING => return Err(format!("values are nested more than {MAX_NESTING} deep")),
        Json::Array(items) => {
            Value::List(items.into_iter().map(|item| to_value(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        Json::Object(entries) => Value::Table(Table(entries.into_iter().map(entry).collect::<Result<_, _>>()?)),
    })
}
