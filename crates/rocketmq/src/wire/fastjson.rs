//! Bodies as Java's fastjson writes them: JSON, except that a map's keys may be bare numbers or whole objects.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use super::DecodeError;

/// Writes a map whose keys and values are each JSON already, with no white space, which Go's client cannot skip.
pub fn map(entries: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    let entries: Vec<_> = entries.into_iter().map(|(key, value)| format!("{key}:{value}")).collect();
    format!("{{{}}}", entries.join(","))
}

/// Reads a body. A key that is not a string becomes one that holds its text, which [`parse`] can read in turn.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, DecodeError> {
    Ok(serde_json::from_slice(&quote_keys(body)?)?)
}

/// Copies `body` with quotes around each key that lacks them. Whatever else is wrong is left for the JSON parser.
pub fn quote_keys(mut body: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let mut out = Vec::with_capacity(body.len());
    let (mut open, mut at_key) = (Vec::new(), false);
    while let Some(&first) = body.first() {
        let is_bare_key = at_key && !first.is_ascii_whitespace() && !b"\"}".contains(&first);
        let (token, rest) = body.split_at(if is_bare_key { key_len(body) } else { token_len(body) });
        if is_bare_key {
            serde_json::to_writer(&mut out, String::from_utf8_lossy(token).trim_end())?;
        } else {
            out.extend_from_slice(token);
            match first {
                b'{' | b'[' => open.push(first),
                b'}' | b']' => drop(open.pop()),
                _ => {}
            }
        }
        if !first.is_ascii_whitespace() {
            at_key = !is_bare_key && b"{,".contains(&first) && open.last() == Some(&b'{');
        }
        body = rest;
    }
    Ok(out)
}

/// The length of the string at the start of `text`, or else 1.
fn token_len(text: &[u8]) -> usize {
    let mut len = 1;
    while text[0] == b'"' && len < text.len() {
        match text[len] {
            b'"' => return len + 1,
            b'\\' => len += 2,
            _ => len += 1,
        }
    }
    len.min(text.len())
}

/// The length of what stands before the first colon outside brackets and strings.
fn key_len(text: &[u8]) -> usize {
    let (mut len, mut depth) = (0, 0_usize);
    while len < text.len() {
        match text[len] {
            b':' if depth == 0 => break,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        len += token_len(&text[len..]);
    }
    len
}
