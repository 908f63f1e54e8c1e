//! Frames: cutting them out of a byte stream, and writing them.
//!
//! A frame's size is checked against the limit from its first seven bytes, before anyone buffers the rest.

use super::primitive::{Reader, Writer};
use super::{Arguments, DecodeError};

/// The first bytes that a client sends.
pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\x00\x00\x09\x01";
/// A whole heartbeat frame.
pub const HEARTBEAT: [u8; 8] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, FRAME_END];
/// The bytes of a frame that are not payload.
pub const FRAME_OVERHEAD: usize = 8;
/// The smallest `frame_max` that peers may agree on.
pub const FRAME_MIN_SIZE: u32 = 4096;

const FRAME_END: u8 = 0xCE;
const BASIC_CLASS: u16 = 60;

/// What a frame's payload holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    /// A [`Method`](super::Method).
    Method = 1,
    /// A [`ContentHeader`].
    Header = 2,
    /// A piece of a message's body.
    Body = 3,
    /// Nothing.
    Heartbeat = 8,
}

/// One frame, borrowed from the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Frame<'a> {
    /// What the payload holds.
    pub kind: FrameKind,
    /// The channel, or 0 for the connection.
    pub channel: u16,
    /// The bytes between the frame's head and its end marker.
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Parses the frame at the start of `input`, or returns `None` if it has not all arrived.
    #[inline]
    pub fn parse(input: &'a [u8], frame_max: u32) -> Result<Option<Self>, DecodeError> {
        let Some((&[kind, c0, c1, s0, s1, s2, s3], rest)) = input.split_first_chunk() else { return Ok(None) };
        let kind = match kind {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            unknown => return Err(DecodeError::UnknownFrameType(unknown)),
        };
        let length = u32::from_be_bytes([s0, s1, s2, s3]);
        let size = u64::from(length) + FRAME_OVERHEAD as u64;
        if size > u64::from(frame_max) {
            return Err(DecodeError::FrameTooLarge { size, frame_max });
        }
        match rest.split_at_checked(length as usize) {
            Some((payload, [FRAME_END, ..])) => Ok(Some(Self { kind, channel: u16::from_be_bytes([c0, c1]), payload })),
            Some((_, [end, ..])) => Err(DecodeError::BadFrameEnd(*end)),
            _ => Ok(None),
        }
    }

    /// The number of input bytes that the frame takes up.
    pub fn size(&self) -> usize {
        self.payload.len() + FRAME_OVERHEAD
    }
}

/// The payload of a header frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    /// The sum of the payloads of the body frames that follow.
    pub body_size: u64,
    /// The flags and property list, for [`Properties::decode`](super::Properties::decode).
    pub properties: &'a [u8],
}

impl<'a> ContentHeader<'a> {
    /// Splits a header frame's payload, without looking into the properties.
    #[inline]
    pub fn decode(payload: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(payload);
        let (class, _weight): (u16, u16) = (reader.read()?, reader.read()?);
        if class != BASIC_CLASS {
            return Err(DecodeError::NotBasicContent(class));
        }
        Ok(Self { body_size: reader.read()?, properties: reader.rest() })
    }
}

#[inline]
fn write_frame(out: &mut Vec<u8>, kind: FrameKind, channel: u16, payload: impl FnOnce(&mut Writer<'_>)) {
    let [high, low] = channel.to_be_bytes();
    let mut writer = Writer::new(out);
    writer.put(&[kind as u8, high, low]);
    writer.sized(payload);
    writer.write(FRAME_END);
}

/// Appends a method frame.
#[inline]
pub fn write_method(out: &mut Vec<u8>, channel: u16, method: &impl Arguments) {
    write_frame(out, FrameKind::Method, channel, |writer| method.encode(writer.buffer()));
}

/// Appends a header frame, given encoded [`Properties`](super::Properties).
#[inline]
pub fn write_content_header(out: &mut Vec<u8>, channel: u16, properties: &[u8], body_size: u64) {
    write_frame(out, FrameKind::Header, channel, |writer| {
        writer.write(BASIC_CLASS);
        writer.write(0_u16);
        writer.write(body_size);
        writer.put(properties);
    });
}

/// Appends a body, or a piece of one, in frames of at most `frame_max` bytes. An empty one takes no frame.
#[inline]
pub fn write_body(out: &mut Vec<u8>, channel: u16, body: &[u8], frame_max: u32) {
    for piece in body.chunks(frame_max.max(FRAME_MIN_SIZE) as usize - FRAME_OVERHEAD) {
        write_frame(out, FrameKind::Body, channel, |writer| writer.put(piece));
    }
}

/// Appends the frames that follow a publish, return, deliver or get-ok: the header, then the body.
#[inline]
pub fn write_content(out: &mut Vec<u8>, channel: u16, properties: &[u8], body: &[u8], frame_max: u32) {
    write_content_header(out, channel, properties, body.len() as u64);
    write_body(out, channel, body, frame_max);
}
