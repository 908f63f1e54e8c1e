//! The remoting protocol's encodings, in both directions and without I/O.
//!
//! A decoder borrows from its input, checks each length against what is there before it allocates, and never panics.

pub mod batch;
pub mod code;
pub mod compression;
pub mod fastjson;
mod frame;
mod header;
pub mod properties;
mod reader;
pub mod signature;
mod stored;

pub use frame::{Command, Encoding, Fields, FrameWriter, Head, Language};
pub use stored::{OffsetId, StoredMessage};

/// The largest frame, with its length. Apache's clients close a connection that sends them more.
pub const MAX_FRAME_BYTES: usize = 16 << 20;
/// The largest header.
pub const MAX_HEADER_BYTES: usize = 1 << 20;
/// The most fields in one header.
pub const MAX_FIELDS: usize = 256;
/// RocketMQ 5.3.3, as the number that headers carry.
pub const VERSION: i32 = 479;

/// The bits of a message's `sysFlag`.
pub mod sys_flag {
    /// The body is compressed.
    pub const COMPRESSED: i32 = 0x1;
    /// The message waits for the outcome of its transaction.
    pub const PREPARED: i32 = 0x4;
    /// Its transaction committed.
    pub const COMMITTED: i32 = 0x8;
    /// Its transaction rolled back. This is also the mask of the three states.
    pub const ROLLED_BACK: i32 = 0xC;
    /// The sender's address is IPv6.
    pub const BORN_HOST_V6: i32 = 0x10;
    /// The broker's address is IPv6.
    pub const STORE_HOST_V6: i32 = 0x20;
    /// The mask of the number that names the compression.
    pub const CODEC: i32 = 0x700;
}

/// Bytes that are not what the protocol puts in their place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A stated limit is passed.
    #[error("{what} has {size} bytes, and the limit is {limit}")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// Its size.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// The binary layout is broken.
    #[error("{0}")]
    Malformed(&'static str),
    /// JSON is broken, or has the wrong shape.
    #[error("bad JSON: {0}")]
    Json(String),
    /// A compressed body is broken, or too large.
    #[error("cannot inflate the body: {0}")]
    Compression(String),
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        // The text quotes a value of the wrong type, which may be long.
        Self::Json(error.to_string().chars().take(200).collect())
    }
}

/// Passes a `size` that is within `limit`.
pub(crate) fn within(what: &'static str, size: usize, limit: usize) -> Result<usize, DecodeError> {
    if size <= limit { Ok(size) } else { Err(DecodeError::TooLarge { what, size, limit }) }
}
