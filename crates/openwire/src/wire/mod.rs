//! The OpenWire codec, for versions 9 to 12. It does no I/O, and serves a client as well as a broker.
//!
//! Each side opens with a [`WireFormatInfo`]. From the two, both work out the same [`Encoding`], which an [`Encoder`]
//! and a [`Decoder`] use from then on. No input makes the codec panic, and every length is checked before it is used.

mod body;
mod cache;
mod commands;
pub(crate) mod data;
mod error;
mod exception;
mod field;
mod frame;
mod handshake;
mod ids;
mod reader;
pub mod text;
pub mod typed;
mod writer;

pub use body::{decode_body, encode_body};
pub use commands::*;
pub use error::WireError;
pub use exception::Exception;
pub use field::Text;
pub use frame::{Decoder, Encoder, Frame};
pub use handshake::{Encoding, WireFormatInfo};
pub use ids::*;

/// How deeply objects, causes of exceptions, and maps and lists may nest.
pub const MAX_NESTING: usize = 32;

/// The most objects in one frame: enough for the longest array that OpenWire can express.
pub const MAX_OBJECTS: usize = 40_000;

/// The condition on fields that version 10 added. Later versions changed nothing that clients use.
fn since_10<T>(encoding: &Encoding, _: &T) -> bool {
    encoding.version >= 10
}
