//! Gathers a transaction's statements into as few round trips as the server's packets allow, usually one.
//!
//! Values are written as literals that escape every byte, since MySQL takes only one statement with parameters at a
//! time. A row with much in it is the exception, and goes alone with parameters, so that its size is not doubled.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use crate::Error;
use crate::connection::{Connection, Row};
use crate::schema::Table;

/// Statements are sent once they take this much. With one more row or statement they fit the smallest packet.
const SCRIPT_BYTES: usize = 384 << 10;
/// A row with more bytes than this has them sent as parameters.
const INLINE_BYTES: usize = 64 << 10;
/// Text is there for people to read, and is cut to this. No name is so long.
const TEXT_BYTES: usize = 4 << 10;

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// What an insert does about a row whose key exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// There is none.
    Impossible,
    Keep,
    Replace,
    /// It gets only these columns anew.
    Update(&'static [&'static str]),
}

pub struct Transaction<'a> {
    pub connection: &'a mut Connection,
    script: String,
    /// The insert at the end of the script, which can take more rows.
    open: Option<(&'static Table, Existing)>,
    /// How many rows each statement has matched, from `BEGIN` on, of those in the first round trip.
    pub first_matches: Option<Vec<u64>>,
}

/// The items, with commas between them.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().fold(String::new(), |mut text, item| {
        _ = write!(text, "{}{item}", if text.is_empty() { "" } else { "," });
        text
    })
}

impl<'a> Transaction<'a> {
    /// Begins with these statements. Nothing is sent yet.
    pub fn begin(connection: &'a mut Connection, statements: &[&str]) -> Self {
        let script = ["BEGIN"].iter().chain(statements).flat_map(|statement| [statement, ";"]).collect();
        Self { connection, script, open: None, first_matches: None }
    }

    pub async fn add(&mut self, statement: &str) -> Result<(), Error> {
        self.end_insert();
        self.script.extend([statement, ";"]);
        self.send_if_full().await
    }

    /// Adds a row, which has a value for each of the table's columns.
    pub async fn insert(&mut self, table: &'static Table, existing: Existing, row: &[Value<'_>]) -> Result<(), Error> {
        debug_assert_eq!(row.len(), table.columns.len());
        let blobs = || row.iter().filter_map(|value| if let Value::Bytes(bytes) = value { Some(*bytes) } else { None });
        let alone = blobs().map(<[u8]>::len).sum::<usize>() > INLINE_BYTES;
        if alone {
            self.send().await?;
        }
        if self.open.is_some_and(|open| (open.0.name, open.1) == (table.name, existing)) {
            self.script.push(',');
        } else {
            self.end_insert();
            _ = write!(self.script, "INSERT INTO {} ({}) VALUES ", table.name, list(table.names()));
            self.open = Some((table, existing));
        }
        self.put_row(row, alone);
        if !alone {
            return self.send_if_full().await;
        }
        self.end_insert();
        self.script.pop();
        let parameters: Vec<_> = blobs().collect();
        self.connection.run_with(std::mem::take(&mut self.script), &parameters).await
    }

    /// Runs a query, after all that came before.
    pub async fn rows(&mut self, query: String) -> Result<Vec<Row>, Error> {
        self.send().await?;
        self.connection.rows(query).await
    }

    /// Sends what has been gathered.
    pub async fn send(&mut self) -> Result<(), Error> {
        self.end_insert();
        if !self.script.is_empty() {
            let matches = self.connection.run(std::mem::take(&mut self.script)).await?;
            self.first_matches.get_or_insert(matches);
        }
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<(), Error> {
        self.end_insert();
        self.script.push_str("COMMIT");
        self.send().await
    }

    async fn send_if_full(&mut self) -> Result<(), Error> {
        if self.script.len() >= SCRIPT_BYTES { self.send().await } else { Ok(()) }
    }

    fn put_row(&mut self, row: &[Value<'_>], with_parameters: bool) {
        let (dialect, mut parameters) = (self.connection.dialect(), 0);
        for (index, value) in row.iter().enumerate() {
            self.script.push(if index == 0 { '(' } else { ',' });
            match value {
                Value::Null => self.script.push_str("NULL"),
                Value::Int(number) => _ = write!(self.script, "{number}"),
                Value::Text(text) => self.connection.put_text(&mut self.script, text),
                Value::Bytes(_) if with_parameters => {
                    parameters += 1;
                    self.script.push_str(&dialect.parameter(parameters));
                }
                Value::Bytes(bytes) => dialect.put_bytes(&mut self.script, bytes),
            }
        }
        self.script.push(')');
    }

    fn end_insert(&mut self) {
        let Some((table, existing)) = self.open.take() else { return };
        if existing != Existing::Impossible {
            let names: Vec<_> = table.names().collect();
            let (key, others) = names.split_at(table.key_columns);
            let renewed = match existing {
                Existing::Replace => others,
                Existing::Update(columns) => columns,
                _ => &[],
            };
            self.script.push_str(&self.connection.dialect().on_conflict(key, renewed));
        }
        self.script.push(';');
    }
}

impl Connection {
    /// Appends text as a literal that this database can hold.
    pub fn put_text(&self, out: &mut String, text: &str) {
        let text = if self.holds_unicode { Cow::from(text) } else { text.escape_default().to_string().into() };
        self.dialect().put_text(out, &text[..text.floor_char_boundary(TEXT_BYTES)]);
    }
}

impl From<u64> for Value<'_> {
    /// Neither server has a common unsigned type, so the highest bit becomes the sign.
    fn from(number: u64) -> Self {
        Self::Int(number.cast_signed())
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Self::Int(number.into())
    }
}

impl From<u16> for Value<'_> {
    fn from(number: u16) -> Self {
        Self::Int(number.into())
    }
}

impl From<u8> for Value<'_> {
    fn from(number: u8) -> Self {
        Self::Int(number.into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}
