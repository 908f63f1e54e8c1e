//! Reads the YAML that names brokers, publishers and subscribers.

mod keys;
mod properties;
mod section;
mod settings;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

pub(crate) use settings::{Address, Allocation, Broker, Entry, Kind, Secret, TlsFiles};

use crate::{Error, ErrorKind, Result};

const MAX_FILE_BYTES: usize = 1 << 20;

/// Brokers, and the publishers and subscribers on them.
///
/// It is read from the key `junctionmq`, or from the Java library's `guzt.mq`. The rest of a file is left alone, so
/// it can be a whole `application.yml`. `${NAME}` and `${NAME:default}` stand for environment variables.
///
/// ```
/// use junctionmq_client::Config;
///
/// let error = Config::from_yaml("
/// junctionmq:
///   broker: rabbitmq
///   subscribers:
///     stock: { retrys: 5 }
/// ").unwrap_err();
/// assert_eq!(error.to_string(), "line 5: `retrys` is not a known key; did you mean `retries`?");
/// ```
#[derive(Debug, Clone, Default)]
pub struct Config {
    pub(crate) publishers: BTreeMap<String, Arc<Entry>>,
    pub(crate) subscribers: BTreeMap<String, Arc<Entry>>,
}

impl Config {
    /// Reads a file in UTF-8.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            let file = File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
            within_limit(file.map_err(|cause| ErrorKind::Config.because(cause))?)?;
            Self::from_yaml(str::from_utf8(&bytes).map_err(|error| {
                let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
                Fault::new(line, "the file is not UTF-8; save it in that encoding")
            })?)
        };
        read().map_err(|error: Error| error.within(path.as_ref().display()))
    }

    /// Reads YAML text.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Self::from_yaml_with(text, |name| std::env::var(name).ok())
    }

    /// Reads YAML text, and asks `variables` instead of the environment for the values of placeholders.
    pub fn from_yaml_with(text: &str, variables: impl Fn(&str) -> Option<String>) -> Result<Self> {
        within_limit(text.len())?;
        let documents = yaml::parse(text.trim_start_matches('\u{feff}'))?;
        section::read_all(&properties::Properties::new(&documents, &variables)?)
    }

    /// The names of the publishers.
    pub fn publishers(&self) -> impl Iterator<Item = &str> {
        self.publishers.keys().map(String::as_str)
    }

    /// The names of the subscribers.
    pub fn subscribers(&self) -> impl Iterator<Item = &str> {
        self.subscribers.keys().map(String::as_str)
    }
}

fn within_limit(bytes: usize) -> Result<()> {
    if bytes > MAX_FILE_BYTES { Err(ErrorKind::Config.because("the YAML has more than 1 MiB")) } else { Ok(()) }
}

/// What is wrong with one line.
#[derive(Debug)]
struct Fault {
    line: usize,
    cause: String,
}

impl Fault {
    fn new(line: usize, cause: impl fmt::Display) -> Self {
        Self { line, cause: cause.to_string() }
    }
}

impl From<Fault> for Error {
    fn from(Fault { line, cause }: Fault) -> Self {
        ErrorKind::Config.because(format_args!("line {line}: {cause}"))
    }
}
