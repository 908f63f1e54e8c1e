//! Why a request was refused, in the classes that JMS has exceptions for.

use junctionmq_core as core;

/// A refused request. The text holds clients' own, so log it with `{:?}`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    /// Which exception it is.
    pub kind: ErrorKind,
    /// What the client is told.
    pub text: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// `InvalidDestinationException`.
    InvalidDestination,
    /// `InvalidSelectorException`.
    InvalidSelector,
    /// `InvalidClientIDException`.
    InvalidClientId,
    /// `MessageFormatException`.
    MessageFormat,
    /// `JMSSecurityException`.
    Security,
    /// `ResourceAllocationException`.
    ResourceAllocation,
    /// A plain `JMSException`.
    Other,
}

impl ErrorKind {
    /// An error of this kind.
    pub fn because(self, text: impl ToString) -> Error {
        Error { kind: self, text: text.to_string() }
    }
}

impl From<core::Error> for Error {
    fn from(error: core::Error) -> Self {
        let kind = match error.kind {
            core::ErrorKind::NotFound | core::ErrorKind::Locked => ErrorKind::InvalidDestination,
            core::ErrorKind::AccessRefused => ErrorKind::Security,
            core::ErrorKind::Limit => ErrorKind::ResourceAllocation,
            _ => ErrorKind::Other,
        };
        Self { kind, text: error.text }
    }
}
