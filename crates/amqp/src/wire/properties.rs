//! The properties of a `basic` message, as a view over their encoded bytes.
//!
//! Text properties are bytes, because clients put binary ids in them and expect them back unchanged.

use super::primitive::{Reader, Writer};
use super::{DecodeError, FieldTable};

/// A row reads `name: type = flag bit, the reader's method, the writer's method`, in the order of the encoding.
macro_rules! properties {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $bit:literal, $read:ident, $write:ident;)*) => {
        /// The properties of one message.
        #[derive(Debug, Clone, Copy, Default, PartialEq)]
        pub struct Properties<'a> {
            $($(#[$doc])* pub $name: Option<$kind>,)*
        }

        impl<'a> Properties<'a> {
            /// Decodes and checks the flags and property list of a content header.
            pub fn decode(encoded: &'a [u8]) -> Result<Self, DecodeError> {
                let mut reader = Reader::new(encoded);
                let flags: u16 = reader.read()?;
                if flags & !(0 $(| 1 << $bit)*) != 0 {
                    return Err(DecodeError::UnknownProperties(flags));
                }
                let properties = Self {
                    $($name: if flags & 1 << $bit == 0 { None } else { Some(reader.$read()?) },)*
                };
                reader.finish()?;
                Ok(properties)
            }

            /// Appends the flags and property list.
            pub fn encode(&self, out: &mut Vec<u8>) {
                let mut writer = Writer::new(out);
                writer.write(0 $(| u16::from(self.$name.is_some()) << $bit)*);
                $(if let Some(value) = self.$name {
                    writer.$write(value);
                })*
            }
        }
    };
}

properties! {
    /// The body's MIME type.
    content_type: &'a [u8] = 15, short_bytes, short_bytes;
    /// The body's MIME encoding.
    content_encoding: &'a [u8] = 14, short_bytes, short_bytes;
    /// The application's own properties.
    headers: FieldTable<'a> = 13, read, write;
    /// 2 for a persistent message.
    delivery_mode: u8 = 12, read, write;
    /// Higher goes first, in a priority queue.
    priority: u8 = 11, read, write;
    /// Ties a reply to its request.
    correlation_id: &'a [u8] = 10, short_bytes, short_bytes;
    /// The queue for a reply.
    reply_to: &'a [u8] = 9, short_bytes, short_bytes;
    /// The time to live, in milliseconds, as decimal digits.
    expiration: &'a [u8] = 8, short_bytes, short_bytes;
    /// The application's id for the message.
    message_id: &'a [u8] = 7, short_bytes, short_bytes;
    /// Seconds since the Unix epoch.
    timestamp: u64 = 6, read, write;
    /// The `type` property: the application's name for this kind of message.
    kind: &'a [u8] = 5, short_bytes, short_bytes;
    /// The publishing user, which the broker checks.
    user_id: &'a [u8] = 4, short_bytes, short_bytes;
    /// The publishing application.
    app_id: &'a [u8] = 3, short_bytes, short_bytes;
    /// Reserved, and passed on as it is.
    cluster_id: &'a [u8] = 2, short_bytes, short_bytes;
}

impl Properties<'_> {
    /// The flags and property list in a buffer of their own.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut encoded = Vec::new();
        self.encode(&mut encoded);
        encoded
    }
}
