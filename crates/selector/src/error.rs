//! Why a selector is refused, and where.

use crate::MAX_LENGTH_BYTES;
use crate::parser::MAX_NESTING;
use crate::pattern::MAX_PATTERN_CHARS;

/// The most characters of the user's text that an error repeats.
const EXCERPT_CHARS: usize = 40;

/// A selector that cannot be used. Its message names the cause and the position.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid selector at character {position}: {cause}")]
pub struct SelectorError {
    position: usize,
    cause: Cause,
}

impl SelectorError {
    /// Where the fault is, in characters counted from 1.
    pub fn position(&self) -> usize {
        self.position
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("it is longer than {MAX_LENGTH_BYTES} bytes")]
    TooLong,
    #[error("it is nested more than {MAX_NESTING} deep")]
    TooDeep,
    #[error("the pattern is longer than {MAX_PATTERN_CHARS} characters")]
    PatternTooLong,
    #[error("expected {expected}, found {found}")]
    Expected { expected: &'static str, found: String },
    #[error("{0} is not a valid number")]
    Number(String),
    #[error("this {0} is never closed")]
    Unclosed(&'static str),
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{0}")]
    Rule(&'static str),
}

impl Cause {
    pub(crate) fn at(self, byte_offset: usize) -> Fault {
        Fault(Box::new((self, byte_offset)))
    }
}

/// A cause and its byte offset. It is boxed to keep the parser's stack frames small.
pub(crate) struct Fault(Box<(Cause, usize)>);

impl Fault {
    pub(crate) fn locate(self, text: &str) -> SelectorError {
        let (cause, byte_offset) = *self.0;
        SelectorError { position: text[..byte_offset].chars().count() + 1, cause }
    }
}

/// The start of `text`, quoted so that it is safe in a log line.
pub(crate) fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(EXCERPT_CHARS).collect::<String>())
}
