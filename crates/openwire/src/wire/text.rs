//! Java's modified UTF-8: NUL is `C0 80`, and a character above U+FFFF is two 3-byte surrogates.
//!
//! Decoding also accepts standard UTF-8, which clients in other languages send. A surrogate without its partner,
//! which a Java string may hold and a Rust string may not, becomes U+FFFD.

use std::borrow::Cow;

use super::error::{Result, WireError};

/// Reads modified UTF-8, without copying if it is also standard UTF-8.
pub fn decode(mut bytes: &[u8]) -> Result<Cow<'_, str>> {
    let mut text = String::new();
    loop {
        let valid = match str::from_utf8(bytes) {
            Ok(all) if text.is_empty() => return Ok(Cow::Borrowed(all)),
            Ok(rest) => return Ok(Cow::Owned(text + rest)),
            Err(error) => error.valid_up_to(),
        };
        let (plain, rest) = bytes.split_at(valid);
        text.push_str(str::from_utf8(plain).map_err(|_| WireError::Text)?);
        let (character, length) = modified_character(rest).ok_or(WireError::Text)?;
        text.push(character);
        bytes = &rest[length..];
    }
}

/// The character at the start of `bytes` and its length, if it has a form that standard UTF-8 forbids.
fn modified_character(bytes: &[u8]) -> Option<(char, usize)> {
    if bytes.starts_with(&[0xC0, 0x80]) {
        return Some(('\0', 2));
    }
    let first = surrogate(bytes)?;
    let pair = surrogate(&bytes[3..]).and_then(|second| char::decode_utf16([first, second]).next()?.ok());
    Some(pair.map_or((char::REPLACEMENT_CHARACTER, 3), |character| (character, 6)))
}

fn surrogate(bytes: &[u8]) -> Option<u16> {
    match *bytes {
        [0xED, high @ 0xA0..=0xBF, low @ 0x80..=0xBF, ..] => {
            Some(0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F))
        }
        _ => None,
    }
}

/// Writes modified UTF-8, without copying if that is the same as standard UTF-8.
pub fn encode(text: &str) -> Cow<'_, [u8]> {
    if !text.bytes().any(|byte| byte == 0 || byte >= 0xF0) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            '\0' => bytes.extend([0xC0, 0x80]),
            '\u{10000}'.. => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    bytes.extend([0xED, 0x80 | (*unit >> 6 & 0x3F) as u8, 0x80 | (*unit & 0x3F) as u8]);
                }
            }
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Cow::Owned(bytes)
}
