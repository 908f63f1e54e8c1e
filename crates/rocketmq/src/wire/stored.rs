//! A message as a broker hands it out, and the id that names it there.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use super::reader::{Reader, patch_len, put_blob};
use super::sys_flag::{BORN_HOST_V6, STORE_HOST_V6};
use super::{DecodeError, properties, within};

const MAGIC: u32 = 0xDAA3_20A7;
/// Marks the layout with two bytes for the topic's length, which only clients from 5.0 on read.
const MAGIC_LONG_TOPIC: u32 = 0xDAA3_20AB;

/// One message in the response to a pull, pop or look-up, or in a transaction check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredMessage<'a> {
    /// The topic.
    pub topic: &'a str,
    /// The queue within the topic.
    pub queue_id: u32,
    /// Its place in that queue.
    pub queue_offset: u64,
    /// The broker, and its handle on the message.
    pub id: OffsetId,
    /// A number for the application's own use.
    pub flag: i32,
    /// The [`sys_flag`](super::sys_flag) bits, except those that tell IPv6 from IPv4.
    pub sys_flag: i32,
    /// The sender's clock, in milliseconds since 1970.
    pub born_ms: u64,
    /// The sender's address.
    pub born_host: SocketAddr,
    /// The broker's clock when it stored the message.
    pub stored_ms: u64,
    /// How often it has been retried.
    pub retries: u32,
    /// The body, still compressed if it was sent so.
    pub body: &'a [u8],
    /// The [`properties`].
    pub properties: &'a str,
}

impl<'a> StoredMessage<'a> {
    /// Appends the message. On an error it appends nothing.
    pub fn write(&self, out: &mut Vec<u8>) -> Result<(), DecodeError> {
        within("the text of the properties", self.properties.len(), properties::MAX_BYTES)?;
        let long_topic = within("the topic's name", self.topic.len(), i16::MAX as usize)? > i8::MAX as usize;
        let v6 = |host: SocketAddr, bit| if host.is_ipv6() { bit } else { 0 };
        let families = v6(self.born_host, BORN_HOST_V6) | v6(self.id.host, STORE_HOST_V6);
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        out.extend(if long_topic { MAGIC_LONG_TOPIC } else { MAGIC }.to_be_bytes());
        out.extend(checksum(self.body).to_be_bytes());
        out.extend(self.queue_id.to_be_bytes());
        out.extend(self.flag.to_be_bytes());
        out.extend(self.queue_offset.to_be_bytes());
        out.extend(self.id.offset.to_be_bytes());
        out.extend((self.sys_flag & !(BORN_HOST_V6 | STORE_HOST_V6) | families).to_be_bytes());
        out.extend(self.born_ms.to_be_bytes());
        put_host(out, self.born_host);
        out.extend(self.stored_ms.to_be_bytes());
        put_host(out, self.id.host);
        out.extend(self.retries.to_be_bytes());
        // The offset of the half message that this came from, which no client uses.
        out.extend_from_slice(&[0; 8]);
        put_blob::<4>(out, self.body);
        let put_topic = if long_topic { put_blob::<2> } else { put_blob::<1> };
        put_topic(out, self.topic.as_bytes());
        put_blob::<2>(out, self.properties.as_bytes());
        patch_len(out, start, start);
        Ok(())
    }

    /// Reads messages that stand end to end, and checks their bodies.
    pub fn decode_all(body: &'a [u8]) -> Result<Vec<Self>, DecodeError> {
        let (mut reader, mut messages) = (Reader(body), Vec::new());
        while !reader.0.is_empty() {
            messages.push(Self::decode(reader.record()?)?);
        }
        Ok(messages)
    }

    fn decode(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let read_topic = match reader.i32()?.cast_unsigned() {
            MAGIC => Reader::text::<1>,
            MAGIC_LONG_TOPIC => Reader::text::<2>,
            _ => return Err(DecodeError::Malformed("a message has an unknown magic number")),
        };
        let (sum, queue_id, flag) = (reader.i32()?.cast_unsigned(), reader.i32()?.cast_unsigned(), reader.i32()?);
        let (queue_offset, offset, sys_flag) = (reader.u64()?, reader.u64()?, reader.i32()?);
        // The fields are read in the order that they are named here.
        let message = Self {
            queue_id,
            flag,
            queue_offset,
            sys_flag: sys_flag & !(BORN_HOST_V6 | STORE_HOST_V6),
            born_ms: reader.u64()?,
            born_host: host(&mut reader, sys_flag & BORN_HOST_V6 != 0)?,
            stored_ms: reader.u64()?,
            id: OffsetId { host: host(&mut reader, sys_flag & STORE_HOST_V6 != 0)?, offset },
            retries: reader.i32()?.cast_unsigned(),
            body: reader.u64().and_then(|_prepared_offset| reader.blob::<4>())?,
            topic: read_topic(&mut reader)?,
            properties: reader.text::<2>()?,
        };
        let intact = checksum(message.body) == sum;
        intact.then_some(message).ok_or(DecodeError::Malformed("a body does not match its checksum"))
    }
}

fn checksum(body: &[u8]) -> u32 {
    crc32fast::hash(body) & 0x7FFF_FFFF
}

fn put_host(out: &mut Vec<u8>, host: SocketAddr) {
    match host.ip() {
        IpAddr::V4(ip) => out.extend(ip.octets()),
        IpAddr::V6(ip) => out.extend(ip.octets()),
    }
    out.extend(u32::from(host.port()).to_be_bytes());
}

fn host(reader: &mut Reader<'_>, is_v6: bool) -> Result<SocketAddr, DecodeError> {
    let ip = if is_v6 { IpAddr::from(reader.array::<16>()?) } else { IpAddr::from(reader.array::<4>()?) };
    let port = reader.i32()?.try_into().map_err(|_| DecodeError::Malformed("a port is out of range"))?;
    Ok(SocketAddr::new(ip, port))
}

/// What users know as `offsetMsgId`. A client that views a message by it connects to the host in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OffsetId {
    /// The broker.
    pub host: SocketAddr,
    /// The broker's handle on the message, which the protocol calls its physical offset.
    pub offset: u64,
}

impl OffsetId {
    /// Reads the 32 or 56 hexadecimal digits of an id.
    pub fn parse(text: &str) -> Option<Self> {
        let (pairs @ [_, ..], []) = text.as_bytes().as_chunks::<2>() else { return None };
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8));
        let bytes: Vec<u8> = matches!(pairs.len(), 16 | 28).then(|| bytes.collect::<Option<_>>())??;
        let mut reader = Reader(&bytes);
        Some(Self { host: host(&mut reader, bytes.len() == 28).ok()?, offset: reader.u64().ok()? })
    }
}

impl fmt::Display for OffsetId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (port, offset) = (self.host.port(), self.offset);
        match self.host.ip() {
            IpAddr::V4(ip) => write!(formatter, "{:08X}{port:08X}{offset:016X}", ip.to_bits()),
            IpAddr::V6(ip) => write!(formatter, "{:032X}{port:08X}{offset:016X}", ip.to_bits()),
        }
    }
}
