//! Why bytes are not OpenWire, or why a value cannot be written as OpenWire.

/// A failure to decode or encode. After one from a [`Decoder`](super::Decoder) the stream cannot be read further.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WireError {
    /// A length or a field reaches past the end of the data.
    #[error("the data ends in the middle of a field")]
    Truncated,
    /// Bytes are left over after the last field.
    #[error("{0} bytes follow the last field")]
    Trailing(usize),
    /// A length or count is below zero.
    #[error("a length of {0} is negative")]
    NegativeLength(i32),
    /// Something exceeds its limit.
    #[error("{what} is {found}, over the limit of {limit}")]
    OverLimit {
        /// What was measured, with its unit.
        what: &'static str,
        /// The measurement.
        found: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// A type code is unknown, or does not belong where it stands.
    #[error("type {code} is not {expected}")]
    UnexpectedType {
        /// The code that was read.
        code: u8,
        /// What may stand there.
        expected: &'static str,
    },
    /// A reference to the marshal cache names a slot that is out of range or was never filled.
    #[error("slot {0} of the marshal cache holds nothing")]
    CacheSlot(i16),
    /// A string is not modified UTF-8.
    #[error("a string is not valid modified UTF-8")]
    Text,
    /// A compressed body is damaged.
    #[error("the compressed body cannot be inflated: {0}")]
    Inflate(String),
    /// The first frame is not a `WireFormatInfo`.
    #[error("the peer did not open with OpenWire's WireFormatInfo")]
    NotOpenWire,
    /// The peer's newest version is older than the oldest that this codec speaks.
    #[error("OpenWire version {0} is not supported; use a client that speaks 9 or later (ActiveMQ 5.6 or later)")]
    Version(i32),
    /// A nested message comes as a frame of its own, which the protocol allows and no client does.
    #[error("pre-marshalled nested messages are not supported")]
    Premarshalled,
}

pub(crate) type Result<T> = std::result::Result<T, WireError>;

/// Checks `found` against `limit`.
pub(crate) fn within(what: &'static str, found: usize, limit: usize) -> Result<usize> {
    if found > limit { Err(WireError::OverLimit { what, found, limit }) } else { Ok(found) }
}
