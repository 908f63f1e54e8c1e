//! Bodies that a client library compressed.

use std::borrow::Cow;
use std::io::{self, Read};

use super::DecodeError;
use super::sys_flag::{CODEC, COMPRESSED};

/// The body that the application gave, if it has at most `limit_bytes`. `sys_flag` says whether and how `body` is
/// compressed.
pub fn inflate(body: &[u8], sys_flag: i32, limit_bytes: usize) -> Result<Cow<'_, [u8]>, DecodeError> {
    if sys_flag & COMPRESSED == 0 {
        return Ok(body.into());
    }
    let inflated = match (sys_flag & CODEC) >> 8 {
        0 | 3 => read_within(flate2::bufread::ZlibDecoder::new(body), limit_bytes),
        1 => read_within(lz4_flex::frame::FrameDecoder::new(body), limit_bytes),
        2 => zstd::Decoder::with_buffer(body).and_then(|decoder| read_within(decoder, limit_bytes)),
        other => Err(io::Error::other(format!("compression {other} is none of zlib, LZ4 and zstd"))),
    };
    inflated.map(Cow::Owned).map_err(|error| DecodeError::Compression(error.to_string()))
}

pub(crate) fn read_within(decoder: impl Read, limit_bytes: usize) -> io::Result<Vec<u8>> {
    let mut inflated = Vec::new();
    if decoder.take((limit_bytes as u64).saturating_add(1)).read_to_end(&mut inflated)? > limit_bytes {
        return Err(io::Error::other(format!("it is larger than the limit of {limit_bytes} bytes")));
    }
    Ok(inflated)
}
