//! Between a RocketMQ message and the stored one.
//!
//! A send is stored with its own property text and its body as it came, compressed or not. What RocketMQ keeps beside
//! the properties stands before them, in this layout:
//!
//! ```text
//! flag | sysFlag | born ms | retries | born port   each an unsigned LEB128 integer
//! born address                                     a length, then 4 or 16 bytes
//! properties                                       text, to the end
//! ```

mod delivered;
mod foreign;
mod format;

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{Envelope, FormatId, Formats, Message, Timestamp, TranslateError};

pub use format::RocketMqFormat;

use crate::wire::properties;

/// The properties that carry what other protocols have headers for. The last is the name that Spring uses.
const REPLY_TO: &str = "REPLY_TO";
const KIND: &str = "TYPE";
const CONTENT_TYPE: &str = "contentType";

/// A message as RocketMQ's clients know it, apart from where it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Content<'a> {
    /// A number for the application's own use.
    pub flag: i32,
    /// The bits of `wire::sys_flag`.
    pub sys_flag: i32,
    pub born_ms: Timestamp,
    pub born_host: SocketAddr,
    /// How often it was sent back by consumers.
    pub retries: u32,
    pub properties: Cow<'a, str>,
    pub body: Cow<'a, [u8]>,
}

impl<'a> Content<'a> {
    /// Reads a stored message of any protocol. Another's body may have at most `limit_bytes`.
    fn of(message: &Message<'a>, formats: &Formats, limit_bytes: usize) -> Result<Self, TranslateError> {
        match message.envelope.format {
            FormatId::ROCKETMQ => Self::decode(message),
            _ => foreign::translate(formats.of(message)?, message, limit_bytes),
        }
    }

    fn decode(message: &Message<'a>) -> Result<Self, TranslateError> {
        let mut input = Reader(message.properties);
        let mut read = || {
            let (flag, sys_flag) = (input.uint::<u32>()?.cast_signed(), input.uint::<u32>()?.cast_signed());
            let (born_ms, retries, port, address) = (input.uint()?, input.uint()?, input.uint()?, input.blob()?);
            let ip = <[u8; 4]>::try_from(address).map(IpAddr::from);
            let ip = ip.or_else(|_| <[u8; 16]>::try_from(address).map(IpAddr::from));
            let born_host = SocketAddr::new(ip.map_err(|_| Malformed("an address has the wrong length"))?, port);
            let properties = str::from_utf8(input.0).map_err(|_| Malformed("text is not UTF-8"))?.into();
            Ok(Self { flag, sys_flag, born_ms, born_host, retries, properties, body: message.body.into() })
        };
        read().map_err(|error: Malformed| TranslateError(error.to_string()))
    }

    /// The message to give the core, with its property bytes in `buffer`. The caller adds any schedule.
    pub fn to_stored<'s>(&'s self, buffer: &'s mut Vec<u8>) -> Message<'s> {
        buffer.clear();
        buffer.put_uint(self.flag.cast_unsigned());
        buffer.put_uint(self.sys_flag.cast_unsigned());
        buffer.put_uint(self.born_ms);
        buffer.put_uint(self.retries);
        buffer.put_uint(self.born_host.port());
        match self.born_host.ip() {
            IpAddr::V4(ip) => buffer.put_blob(ip.octets()),
            IpAddr::V6(ip) => buffer.put_blob(ip.octets()),
        }
        buffer.extend_from_slice(self.properties.as_bytes());
        let envelope = Envelope {
            format: FormatId::ROCKETMQ,
            persistent: true,
            routing_key: self.get(properties::TAG).unwrap_or_default(),
            group: self.get(properties::SHARDING_KEY),
            ..Envelope::default()
        };
        Message { envelope, properties: buffer, body: &self.body }
    }

    /// The value of a property.
    pub fn get(&self, name: &str) -> Option<&str> {
        properties::get(&self.properties, name)
    }

    /// Removes the properties of these names.
    pub fn remove(&mut self, names: &[&str]) {
        if names.iter().any(|name| self.get(name).is_some()) {
            let kept = properties::iter(&self.properties).filter(|(name, _)| !names.contains(name));
            self.properties = properties::join(kept).into();
        }
    }
}
