//! A file as text, and errors that point into it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use java_properties::PropertiesIter;
use quick_xml::events::Event;
use serde::de::DeserializeOwned;

use crate::definitions::MAX_BYTES;

/// An input that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct ReadError {
    /// The file or folder.
    pub path: PathBuf,
    /// The line, from 1, if the cause lies in one.
    pub line: Option<usize>,
    cause: String,
}

impl ReadError {
    pub(super) fn new(path: &Path, line: Option<usize>, cause: impl Display) -> Self {
        Self { path: path.into(), line, cause: cause.to_string() }
    }
}

impl Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.iter().try_for_each(|line| write!(f, ", line {line}"))?;
        write!(f, ": {}", self.cause)
    }
}

pub struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    /// The encoding is that of the byte order mark or the XML declaration, or else UTF-8.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(|error| ReadError::new(path, None, error))? > MAX_BYTES {
            return Err(ReadError::new(path, None, format_args!("the file is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let declared = declared_encoding(&bytes).map_err(|cause| ReadError::new(path, Some(1), cause))?;
        let (text, encoding, is_damaged) = declared.decode(&bytes);
        // Comments in a local encoding are common in properties and YAML, and Java reads past them.
        let matters = |line: &str| line.contains('\u{fffd}') && !line.trim_start().starts_with(['#', '!']);
        match text.lines().position(|line| is_damaged && matters(line) || line.contains('\0')) {
            Some(index) => {
                let cause = format!("this is not valid {}; save the file as UTF-8", encoding.name());
                Err(ReadError::new(path, Some(index + 1), cause))
            }
            None => Ok(Self { path: path.into(), text: text.into_owned() }),
        }
    }

    /// `None` if there is no such file. One that is there must be readable.
    pub fn read_if_present(path: &Path) -> Result<Option<Self>, ReadError> {
        match path.symlink_metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            _ => Self::read(path).map(Some),
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    pub fn error(&self, line: Option<usize>, cause: impl Display) -> ReadError {
        ReadError::new(&self.path, line, cause)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ReadError> {
        self.json_from(self.text.as_bytes())
    }

    /// Parses `json`, which has the same lines as the file.
    pub fn json_from<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, ReadError> {
        serde_json::from_slice(json).map_err(|error| {
            let text = error.to_string();
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            // Before this, serde quotes the value that it found.
            let wanted = cause.rsplit_once(", expected ").map(|(_, wanted)| format!("expected {wanted}"));
            let cause = if error.is_eof() { "the JSON ends too soon" } else { wanted.as_deref().unwrap_or(cause) };
            self.error(Some(error.line()), format_args!("{cause}, at column {}", error.column()))
        })
    }

    /// Parses Java's properties.
    pub fn properties(&self) -> Result<BTreeMap<String, String>, ReadError> {
        let mut properties = BTreeMap::new();
        let mut lines = PropertiesIter::new_with_encoding(self.text.as_bytes(), UTF_8);
        lines
            .read_into(|key, value| _ = properties.insert(key, value))
            .map_err(|error| self.error(error.line_number(), r"a \u escape is malformed; write a backslash as \\"))?;
        Ok(properties)
    }
}

fn declared_encoding(bytes: &[u8]) -> Result<&'static Encoding, String> {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(bytes).read_event() else { return Ok(UTF_8) };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    let encoding = Encoding::for_label_no_replacement(label.as_bytes());
    // A declaration that could be read as bytes is not in UTF-16, whatever it says.
    encoding.map(Encoding::output_encoding).ok_or_else(|| format!("the declared encoding {label:?} is unknown"))
}
