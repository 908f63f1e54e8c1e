//! Frames: a size, a type code, in tight encoding a bit stream, and a command's fields.
//!
//! An encoder and a decoder each belong to one direction of one connection, because each holds a marshal cache.

use super::Encoding;
use super::cache::{ReadCache, WriteCache};
use super::commands::Command;
use super::data::Input;
use super::error::{Result, WireError, within};
use super::field::Structure;
use super::reader::Reader;
use super::writer::Writer;

const SIZE_PREFIX_BYTES: usize = 4;

/// One command as it arrived.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    /// The sender's number for it, which a response repeats.
    pub command_id: i32,
    /// Whether the sender waits for a response.
    pub response_required: bool,
    /// The command, or the type code of one that this codec does not know.
    pub command: std::result::Result<Command, u8>,
}

/// Takes the first frame out of `input`, without its size, or returns `None` until all of it has arrived.
pub(super) fn split_frame<'a>(input: &mut &'a [u8], max_frame_bytes: usize) -> Result<Option<&'a [u8]>> {
    if input.len() < SIZE_PREFIX_BYTES {
        return Ok(None);
    }
    let size = within("the size in bytes of a frame", Input(input).length()?, max_frame_bytes)?;
    Ok(input.split_off(..SIZE_PREFIX_BYTES + size).map(|frame| &frame[SIZE_PREFIX_BYTES..]))
}

/// Turns the bytes that follow the handshake into commands.
#[derive(Debug)]
pub struct Decoder {
    encoding: Encoding,
    cache: Option<ReadCache>,
}

impl Decoder {
    /// A decoder for what the two sides agreed.
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, cache: encoding.cache_size.map(ReadCache::new) }
    }

    /// Takes the first frame out of `input`, or returns `None` until all of it has arrived.
    ///
    /// A frame over `max_frame_bytes` is refused as soon as its size is known.
    pub fn decode(&mut self, input: &mut &[u8], max_frame_bytes: usize) -> Result<Option<Frame>> {
        let Some(frame) = split_frame(input, max_frame_bytes)? else { return Ok(None) };
        let (&code, fields) = frame.split_first().ok_or(WireError::Truncated)?;
        let mut reader = Reader::new(fields, self.encoding, self.cache.as_mut())?;
        let (command_id, response_required) = reader.header()?;
        if !Command::accepts(code) {
            // Its fields may have overwritten slots, and a stale slot could send a message to the wrong place.
            self.cache.iter_mut().for_each(ReadCache::clear);
            return Ok(Some(Frame { command_id, response_required, command: Err(code) }));
        }
        let command = Command::read_fields(code, &mut reader)?;
        reader.input.finish()?;
        Ok(Some(Frame { command_id, response_required, command: Ok(command) }))
    }
}

/// Turns commands into the bytes that follow the handshake.
#[derive(Debug)]
pub struct Encoder {
    encoding: Encoding,
    cache: Option<WriteCache>,
    bits: Vec<u8>,
}

impl Encoder {
    /// An encoder for what the two sides agreed.
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, cache: encoding.cache_size.map(WriteCache::new), bits: Vec::new() }
    }

    /// Appends one frame to `out`. A failure appends nothing, and the encoder stays usable.
    pub fn encode(
        &mut self,
        command_id: i32,
        response_required: bool,
        command: &Command,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let start = out.len();
        self.write(command_id, response_required, command, out).inspect_err(|_| {
            out.truncate(start);
            // The peer will never see the slots that this frame filled.
            self.cache.iter_mut().for_each(WriteCache::clear);
        })
    }

    fn write(&mut self, command_id: i32, response_required: bool, command: &Command, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.extend([0, 0, 0, 0, command.code()]);
        let fields = out.len();
        let mut writer = Writer::new(out, &mut self.bits, self.encoding, self.cache.as_mut());
        writer.header(command_id, response_required);
        command.write_fields(&mut writer)?;
        if self.encoding.tight {
            let count = within("the size in bytes of a frame's flags", self.bits.len(), i16::MAX as usize)?;
            let [high, low] = (count as u16).to_be_bytes();
            let prefix: &[u8] = match count {
                0..64 => &[low],
                64..256 => &[0xC0, low],
                _ => &[0x80, high, low],
            };
            out.splice(fields..fields, prefix.iter().chain(&self.bits).copied());
        }
        let size = within("the size in bytes of a frame", out.len() - start - SIZE_PREFIX_BYTES, i32::MAX as usize)?;
        out[start..start + SIZE_PREFIX_BYTES].copy_from_slice(&(size as i32).to_be_bytes());
        Ok(())
    }
}
