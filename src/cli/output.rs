//! The forms in which `receive` writes messages out.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use junctionmq_amqp::wire::{Field, Properties};
use junctionmq_bench::client::Message;
use serde_json::{Map, Value, json};

const UNWRITABLE: &str = "cannot write to standard output, so the remaining messages stay in the queue";

pub struct Output {
    form: Form,
    stdout: BufWriter<StdoutLock<'static>>,
}

enum Form {
    Bodies { ending: &'static str },
    Json,
    Files { folder: PathBuf, last_number: u64 },
}

impl Output {
    /// Prints each body, and `ending` after it.
    pub fn bodies(ending: &'static str) -> Self {
        Self::new(Form::Bodies { ending })
    }

    /// Prints one JSON object a line.
    pub fn json() -> Self {
        Self::new(Form::Json)
    }

    /// Saves each body in a new file, numbered on from the highest in `folder`.
    pub fn files(folder: &Path) -> Result<Self> {
        let entries = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
        let entries = entries.with_context(|| format!("cannot use the folder {}", folder.display()))?;
        let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
        Ok(Self::new(Form::Files { folder: folder.into(), last_number: numbers.max().unwrap_or(0).into() }))
    }

    fn new(form: Form) -> Self {
        Self { form, stdout: BufWriter::with_capacity(64 << 10, io::stdout().lock()) }
    }

    pub fn write(&mut self, message: &Message) -> Result<()> {
        let written = match &mut self.form {
            Form::Bodies { ending } => {
                self.stdout.write_all(&message.body).and_then(|()| write!(self.stdout, "{ending}"))
            }
            Form::Json => writeln!(self.stdout, "{}", describe(message, &message.properties()?)),
            Form::Files { folder, last_number } => {
                let path = save(folder, last_number, &message.body)
                    .with_context(|| format!("cannot save a message in {}", folder.display()))?;
                writeln!(self.stdout, "{}", path.display())
            }
        };
        written.context(UNWRITABLE)
    }

    /// Returns once everything written has left this process, and any files are on disk.
    pub fn flush(&mut self) -> Result<()> {
        if let Form::Files { folder, .. } = &self.form {
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            synced.with_context(|| format!("cannot sync {}", folder.display()))?;
        }
        self.stdout.flush().context(UNWRITABLE)
    }
}

fn save(folder: &Path, last_number: &mut u64, body: &[u8]) -> io::Result<PathBuf> {
    loop {
        *last_number += 1;
        let path = folder.join(format!("{last_number:08}"));
        let mut file = match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            created => created?,
        };
        // Half a message must not be taken for a whole one.
        let written = file.write_all(body).and_then(|()| file.sync_all());
        return written.inspect_err(|_| drop(fs::remove_file(&path))).map(|()| path);
    }
}

fn describe(message: &Message, properties: &Properties<'_>) -> Value {
    let text = |bytes: Option<&[u8]>| bytes.map(text_or_base64);
    let fields = [
        ("content_type", text(properties.content_type)),
        ("content_encoding", text(properties.content_encoding)),
        ("headers", properties.headers.map(|table| to_json(Field::Table(table)))),
        ("delivery_mode", properties.delivery_mode.map(Value::from)),
        ("priority", properties.priority.map(Value::from)),
        ("correlation_id", text(properties.correlation_id)),
        ("reply_to", text(properties.reply_to)),
        ("expiration", text(properties.expiration)),
        ("message_id", text(properties.message_id)),
        ("timestamp", properties.timestamp.map(Value::from)),
        ("type", text(properties.kind)),
        ("user_id", text(properties.user_id)),
        ("app_id", text(properties.app_id)),
        ("cluster_id", text(properties.cluster_id)),
    ];
    let present: Map<_, _> = fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    json!({
        "body": text_or_base64(&message.body),
        "exchange": message.exchange,
        "routing_key": message.routing_key,
        "redelivered": message.redelivered,
        "properties": present,
    })
}

fn text_or_base64(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| base64(bytes), Value::from)
}

fn base64(bytes: &[u8]) -> Value {
    json!({ "base64": BASE64_STANDARD.encode(bytes) })
}

fn to_json(field: Field<'_>) -> Value {
    match field {
        Field::Bool(value) => value.into(),
        Field::F32(number) => number.into(),
        Field::F64(number) => number.into(),
        Field::Decimal(scale, digits) => (f64::from(digits) / 10_f64.powi(scale.into())).into(),
        Field::String(bytes) => text_or_base64(bytes),
        Field::Bytes(bytes) => base64(bytes),
        Field::Timestamp(seconds) => seconds.into(),
        Field::Array(items) => items.iter().map(to_json).collect(),
        Field::Table(table) => {
            table.iter().map(|(key, value)| (String::from_utf8_lossy(key), to_json(value))).collect()
        }
        integer_or_void => integer_or_void.as_integer().into(),
    }
}

#[cfg(test)]
mod tests {
    use junctionmq_amqp::wire::TableBuf;

    use super::*;

    #[test]
    fn headers_keep_their_types_and_binary_values_survive() {
        let mut table = TableBuf::default();
        table.push("名", "值").push("raw", Field::String(b"\xff")).push("price", Field::Decimal(2, 1250));
        table.push_array("list", [Field::I16(-3), Field::Void, Field::Bool(true)]);
        assert_eq!(
            to_json(Field::Table(table.as_table())),
            json!({ "名": "值", "raw": { "base64": "/w==" }, "price": 12.5, "list": [-3, null, true] })
        );
    }
}
