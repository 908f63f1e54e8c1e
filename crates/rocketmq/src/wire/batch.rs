//! The body of a batch send: messages end to end, each with its own flag and properties.

use super::reader::{Reader, patch_len, put_blob};
use super::{DecodeError, properties, within};

/// The most messages in one batch. The response lists their ids in its header, which must stay within its limit.
pub const MAX_MESSAGES: usize = 16_384;

/// One message of a batch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Entry<'a> {
    /// A number for the application's own use.
    pub flag: i32,
    /// The body.
    pub body: &'a [u8],
    /// The [`properties`].
    pub properties: &'a str,
}

impl Entry<'_> {
    /// Appends the message to a batch.
    pub fn write(&self, out: &mut Vec<u8>) -> Result<(), DecodeError> {
        within("the text of the properties", self.properties.len(), properties::MAX_BYTES)?;
        let start = out.len();
        // The size, then a magic number and a checksum that no one fills in.
        out.extend_from_slice(&[0; 12]);
        out.extend_from_slice(&self.flag.to_be_bytes());
        put_blob::<4>(out, self.body);
        put_blob::<2>(out, self.properties.as_bytes());
        patch_len(out, start, start);
        Ok(())
    }
}

/// Reads every message of a batch.
pub fn decode(body: &[u8]) -> Result<Vec<Entry<'_>>, DecodeError> {
    let (mut reader, mut entries) = (Reader(body), Vec::new());
    while !reader.0.is_empty() {
        if entries.len() == MAX_MESSAGES {
            return Err(DecodeError::Malformed("a batch has more than 16384 messages"));
        }
        // RocketMQ goes by the lengths within, so clients get away with a wrong size.
        reader.take(12)?;
        entries.push(Entry { flag: reader.i32()?, body: reader.blob::<4>()?, properties: reader.text::<2>()? });
    }
    Ok(entries)
}
