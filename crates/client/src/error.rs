//! The one error type.

use std::fmt;
use std::sync::Arc;

use crate::Delivery;

/// What the library's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The YAML is wrong, or does not allow what the code asked for.
    Config,
    /// No publisher, subscriber or executor has that name.
    UnknownName,
    /// The listeners of a subscriber, or the members of a group, contradict each other.
    Conflict,
    /// The message cannot be sent as it is. Nothing was sent.
    InvalidMessage,
    /// A body cannot be written as JSON, or read as the type that was asked for.
    Json,
    /// The broker cannot be reached. A message that fails so was not sent.
    Unreachable,
    /// The broker does not accept the credentials.
    LoginRefused,
    /// The broker answered, and said no.
    Refused,
    /// The message went out and no confirmation came, so the broker may or may not have it.
    Unconfirmed,
    /// The client has not started, or has shut down.
    Closed,
    /// Work was still in hand when the time for shutting down ran out.
    Unfinished,
}

/// An error. Its text is one line that names the cause, and never holds a secret.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    text: Arc<str>,
    message: Option<Delivery>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The message that could not be published, with the id that it was given.
    pub fn message(&self) -> Option<&Delivery> {
        self.message.as_ref()
    }

    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        Self { text: format!("{context}: {}", self.text).into(), ..self }
    }

    pub(crate) fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// A connection that is lost once a message has gone out leaves its fate open.
    pub(crate) fn after_sending(self) -> Self {
        if self.kind == ErrorKind::Unreachable { self.of_kind(ErrorKind::Unconfirmed) } else { self }
    }

    pub(crate) fn about(self, message: &Delivery) -> Self {
        Self { message: Some(message.clone()), ..self }
    }
}

impl ErrorKind {
    /// Control characters are escaped, since a broker's or a user's words may be in the text.
    pub(crate) fn because(self, cause: impl fmt::Display) -> Error {
        let mut text = String::new();
        for character in cause.to_string().chars() {
            if character.is_control() { text.extend(character.escape_default()) } else { text.push(character) }
        }
        Error { kind: self, text: text.into(), message: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Readable, because this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.kind, self.text)
    }
}

impl std::error::Error for Error {}

/// The error for a name that is not among the `known` ones.
pub(crate) fn unknown_name<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
    let mut known: Vec<_> = known.into_iter().collect();
    known.sort();
    ErrorKind::UnknownName.because(format_args!("there is no {what} called {name:?}; the {what}s are {known:?}"))
}
