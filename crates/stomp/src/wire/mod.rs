//! The frames of STOMP 1.0, 1.1 and 1.2, for either side of a connection. This module does no I/O.
//!
//! ```
//! use junctionmq_stomp::wire::{Command, Decoder, Frame, Version};
//!
//! let mut bytes = Vec::new();
//! Frame::new(Command::Send).with("destination", "/queue/orders").encode(Version::V1_2, &mut bytes);
//!
//! let frame = Decoder::new(1024).decode(Version::V1_2, &mut bytes.as_slice())?.expect("the frame is whole");
//! assert_eq!(frame.header("destination"), Some("/queue/orders"));
//! # Ok::<(), junctionmq_stomp::wire::DecodeError>(())
//! ```

mod decode;
mod escape;

use std::borrow::Cow;

pub use decode::{DecodeError, Decoder, MAX_HEAD_BYTES, MAX_HEADERS};
use escape::Escapes;

/// What either side sends to show that it is alive.
pub const HEART_BEAT: &[u8] = b"\n";

/// A version of the protocol. A connection speaks 1.0 until it has agreed on another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// No escapes. Blanks around a header's value are dropped.
    #[default]
    V1_0,
    /// Adds escapes, heart-beats and `NACK`.
    V1_1,
    /// Adds CRLF line ends and the `ack` header.
    V1_2,
}

impl Version {
    /// The highest version in the value of an `accept-version` header.
    pub fn negotiate(accepted: &str) -> Option<Self> {
        let is_accepted = |version: &Self| accepted.split(',').any(|name| name.trim() == version.name());
        [Self::V1_2, Self::V1_1, Self::V1_0].into_iter().find(is_accepted)
    }

    /// The version as headers spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
            Self::V1_2 => "1.2",
        }
    }
}

macro_rules! commands {
    ($($variant:ident = $name:literal,)*) => {
        /// The first line of a frame.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Command {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Command {
            /// The command as a frame spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

commands! {
    Connect = "CONNECT",
    Stomp = "STOMP",
    Send = "SEND",
    Subscribe = "SUBSCRIBE",
    Unsubscribe = "UNSUBSCRIBE",
    Ack = "ACK",
    Nack = "NACK",
    Begin = "BEGIN",
    Commit = "COMMIT",
    Abort = "ABORT",
    Disconnect = "DISCONNECT",
    Connected = "CONNECTED",
    Message = "MESSAGE",
    Receipt = "RECEIPT",
    Error = "ERROR",
}

/// A frame, borrowed from a buffer where it can be. It has no `Debug`, because it may hold a password.
#[derive(Clone, PartialEq, Eq)]
pub struct Frame<'a> {
    /// What it asks or tells.
    pub command: Command,
    /// Names and values without escapes, in order. Where a name repeats, the first counts.
    pub headers: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The body. One that holds a NUL needs a `content-length` header.
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// A frame with no headers and no body.
    pub fn new(command: Command) -> Self {
        Self { command, headers: Vec::new(), body: &[] }
    }

    /// Appends a header.
    pub fn with(self, name: &'a str, value: impl Into<Cow<'a, str>>) -> Self {
        self.with_optional(name, Some(value))
    }

    /// Appends a header if there is a value for it.
    pub fn with_optional(mut self, name: &'a str, value: Option<impl Into<Cow<'a, str>>>) -> Self {
        self.headers.extend(value.map(|value| (name.into(), value.into())));
        self
    }

    /// The value of the first header called `name`.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_ref())
    }

    /// Appends the frame to `out`. No header can end its line or the frame, whatever it holds.
    pub fn encode(&self, version: Version, out: &mut Vec<u8>) {
        let escapes = Escapes::of(self.command, version);
        out.extend_from_slice(self.command.name().as_bytes());
        out.push(b'\n');
        for (name, value) in &self.headers {
            escapes.write_header(name, value, out);
        }
        out.push(b'\n');
        out.extend_from_slice(self.body);
        // ActiveMQ ends each frame with a line feed too, and clients that read by lines wait for it.
        out.extend_from_slice(b"\0\n");
    }
}
