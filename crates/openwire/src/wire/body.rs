//! A message's `content`: the five kinds of body, each plain or compressed.

use std::borrow::Cow;
use std::io::Read;

use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use junctionmq_message::Body;

use super::commands::MessageKind;
use super::data::{Input, put_length, put_long_run};
use super::error::{Result, WireError, within};
use super::{text, typed};

/// Reads the body in `content`, which is empty if the message has none. Inflating stops at `limit_bytes`.
///
/// A null text reads as an empty one, and a plain or blob message as no bytes.
pub fn decode_body(kind: MessageKind, content: &[u8], compressed: bool, limit_bytes: usize) -> Result<Body<'_>> {
    let content: Cow<[u8]> =
        if compressed && !content.is_empty() { inflate(kind, content, limit_bytes)?.into() } else { content.into() };
    Ok(match (kind, content) {
        (MessageKind::Plain | MessageKind::Blob | MessageKind::Bytes, bytes) => Body::Bytes(bytes),
        (MessageKind::Object, bytes) => Body::Object(bytes),
        (MessageKind::Map, bytes) => Body::Map(typed::decode_map(&bytes)?),
        (MessageKind::Stream, bytes) => Body::List(typed::decode_stream(&bytes)?),
        (MessageKind::Text, Cow::Borrowed(bytes)) => Body::Text(decode_text(bytes)?),
        (MessageKind::Text, Cow::Owned(bytes)) => Body::Text(decode_text(&bytes)?.into_owned().into()),
    })
}

/// The kind of message that carries `body`, and its `content`.
pub fn encode_body(body: Body<'_>, compress: bool) -> Result<(MessageKind, Vec<u8>)> {
    let mut content = Vec::new();
    let (kind, content) = match body {
        Body::Bytes(bytes) => (MessageKind::Bytes, bytes.into_owned()),
        Body::Object(bytes) => (MessageKind::Object, bytes.into_owned()),
        Body::Map(map) => typed::encode_map(&map, &mut content).map(|()| (MessageKind::Map, content))?,
        Body::List(items) => typed::encode_stream(&items, &mut content).map(|()| (MessageKind::Stream, content))?,
        Body::Text(string) => {
            put_long_run(&mut content, &text::encode(&string)).map(|()| (MessageKind::Text, content))?
        }
    };
    Ok((kind, if compress { deflate(kind, &content)? } else { content }))
}

fn decode_text(content: &[u8]) -> Result<Cow<'_, str>> {
    const NULL_TEXT: [u8; 4] = (-1i32).to_be_bytes();
    if content.is_empty() || content == NULL_TEXT { Ok("".into()) } else { text::decode(Input(content).long_run()?) }
}

fn inflate(kind: MessageKind, content: &[u8], limit_bytes: usize) -> Result<Vec<u8>> {
    const WHAT: &str = "the size in bytes of the inflated body";
    let mut input = Input(content);
    // The Java client compresses a bytes message's whole buffer, so only this length says where the body ends.
    let stated = (kind == MessageKind::Bytes).then(|| within(WHAT, input.length()?, limit_bytes)).transpose()?;
    let mut body = Vec::new();
    ZlibDecoder::new(input.0)
        .take(stated.unwrap_or(limit_bytes.saturating_add(1)) as u64)
        .read_to_end(&mut body)
        .map_err(|error| WireError::Inflate(error.to_string()))?;
    within(WHAT, body.len(), limit_bytes)?;
    if stated.is_some_and(|stated| body.len() < stated) { Err(WireError::Truncated) } else { Ok(body) }
}

fn deflate(kind: MessageKind, content: &[u8]) -> Result<Vec<u8>> {
    let mut compressed = Vec::new();
    if kind == MessageKind::Bytes {
        put_length(&mut compressed, content.len())?;
    }
    ZlibEncoder::new(content, Compression::default()).read_to_end(&mut compressed).expect("memory does not fail");
    Ok(compressed)
}
