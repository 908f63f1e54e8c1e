//! The AMQP 0-9-1 codec, for both ends of a connection.
//!
//! Decoding borrows from its input and encoding appends to a `Vec<u8>`, so neither allocates per frame. No input
//! makes a decoder panic.
//!
//! ```
//! use junctionmq_amqp::wire::{self, Frame, FrameKind, Method, Properties, method::BasicPublish};
//!
//! let publish = BasicPublish { routing_key: "orders", ..Default::default() };
//! let properties = Properties { delivery_mode: Some(2), ..Default::default() }.to_vec();
//! let mut out = Vec::new();
//! wire::write_method(&mut out, 1, &publish);
//! wire::write_content(&mut out, 1, &properties, b"first", 131_072);
//!
//! let frame = Frame::parse(&out, 131_072)?.expect("a whole frame");
//! assert_eq!((frame.kind, frame.channel), (FrameKind::Method, 1));
//! assert_eq!(Method::decode(frame.payload)?, Method::BasicPublish(publish));
//! let next = Frame::parse(&out[frame.size()..], 131_072)?.expect("a whole frame");
//! assert_eq!(next.kind, FrameKind::Header);
//! # Ok::<(), wire::DecodeError>(())
//! ```

mod frame;
pub mod method;
mod primitive;
mod properties;
mod reply_code;
mod table;
mod value;

pub use frame::{
    ContentHeader, FRAME_MIN_SIZE, FRAME_OVERHEAD, Frame, FrameKind, HEARTBEAT, PROTOCOL_HEADER, write_body,
    write_content, write_content_header, write_method,
};
pub use method::{Arguments, Method, MethodId};
pub use primitive::SHORT_STRING_MAX_BYTES;
pub use properties::Properties;
pub use reply_code::ReplyCode;
pub use table::{Field, FieldArray, FieldTable, MAX_NESTING, TableBuf};

/// Why bytes from a peer are not AMQP 0-9-1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A frame's type is none of the four.
    #[error("unknown frame type {0}")]
    UnknownFrameType(u8),
    /// A frame announces more bytes than the connection agreed on.
    #[error("frame of {size} bytes is larger than the negotiated frame_max of {frame_max}")]
    FrameTooLarge {
        /// The announced size, with the frame's overhead.
        size: u64,
        /// The limit.
        frame_max: u32,
    },
    /// A frame's last byte is not the end marker.
    #[error("frame ends in {0:#04x} instead of the frame-end marker")]
    BadFrameEnd(u8),
    /// The class and method ids name no method.
    #[error("unknown method {} of class {}", .0.method, .0.class)]
    UnknownMethod(MethodId),
    /// A content header is of another class than `basic`.
    #[error("content header of class {0}, which carries no content")]
    NotBasicContent(u16),
    /// The input ends within a field.
    #[error("a field runs past the end of its frame or table")]
    Truncated,
    /// The input goes on after its last field.
    #[error("{0} bytes follow the last field")]
    TrailingBytes(usize),
    /// A name, key or tag is not UTF-8.
    #[error("a short string is not valid UTF-8")]
    NotUtf8,
    /// A table value has a type that RabbitMQ's clients do not share.
    #[error("unknown field type {:?}", char::from(*.0))]
    UnknownFieldType(u8),
    /// Tables and arrays are nested deeper than [`MAX_NESTING`].
    #[error("tables and arrays are nested more than {MAX_NESTING} deep")]
    TooDeep,
    /// A content header sets flags for properties that `basic` does not have.
    #[error("property flags {0:#06x} name unknown properties")]
    UnknownProperties(u16),
}
