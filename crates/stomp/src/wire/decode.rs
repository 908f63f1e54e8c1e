//! Finds frames in a stream of bytes.
//!
//! The decoder remembers how far it has searched, so a frame costs the same however many reads it arrives in. A frame
//! over a limit is refused as soon as that shows, before the rest of it has arrived.

use super::{Command, Escapes, Frame, Version};

/// The most bytes in the command and headers of a frame.
pub const MAX_HEAD_BYTES: usize = 128 * 1024;
/// The most headers in a frame.
pub const MAX_HEADERS: usize = 1000;
/// How much of the first line shows whether it is a command.
const MAX_COMMAND_BYTES: usize = 32;

/// Bytes that are not a frame. Nothing after them can be trusted, so the connection must close.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum DecodeError {
    #[error("{0:?} is not a STOMP command")]
    UnknownCommand(String),
    #[error("the headers of a frame are longer than {MAX_HEAD_BYTES} bytes")]
    HeadTooLong,
    #[error("a frame has more than {MAX_HEADERS} headers")]
    TooManyHeaders,
    #[error("a header has no colon after its name")]
    NoColon,
    #[error("a header is not valid UTF-8")]
    NotUtf8,
    #[error("a NUL came before the blank line that ends the headers")]
    NulInHead,
    #[error("content-length is not a number of bytes")]
    BadLength,
    #[error("no NUL follows the body; content-length must count bytes, not characters")]
    NoTerminator,
    #[error("the body of a frame is longer than {limit_bytes} bytes")]
    BodyTooLong { limit_bytes: usize },
}

/// Decodes the frames of one direction of one connection.
#[derive(Debug)]
pub struct Decoder {
    /// The longest body to accept.
    pub max_body_bytes: usize,
    /// How much of the unfinished frame has been searched for the end of its head or body.
    searched: usize,
    /// The shape of the unfinished frame, once its head is whole.
    layout: Option<Layout>,
}

#[derive(Debug, Clone, Copy)]
struct Layout {
    head_bytes: usize,
    body_bytes: Option<usize>,
}

impl Decoder {
    /// A decoder at the start of a connection.
    pub fn new(max_body_bytes: usize) -> Self {
        Self { max_body_bytes, searched: 0, layout: None }
    }

    /// Takes heart-beats and then one frame from the front of `input`. If the frame is not whole it stays in `input`,
    /// and the next call must start with the same bytes.
    pub fn decode<'a>(&mut self, version: Version, input: &mut &'a [u8]) -> Result<Option<Frame<'a>>, DecodeError> {
        *input = input.trim_ascii_start();
        let mut parsed = None;
        let layout = match self.layout {
            Some(layout) => layout,
            None => {
                let Some(head_bytes) = self.find_head(input)? else { return Ok(None) };
                let frame = parsed.insert(parse_head(&input[..head_bytes], version)?);
                let length = frame.header("content-length").map(|text| text.trim().parse());
                let body_bytes = length.transpose().map_err(|_| DecodeError::BadLength)?;
                self.searched = head_bytes;
                *self.layout.insert(Layout { head_bytes, body_bytes })
            }
        };
        let Some(end) = self.find_terminator(layout, input)? else { return Ok(None) };
        let mut frame = parsed.map_or_else(|| parse_head(&input[..layout.head_bytes], version), Ok)?;
        frame.body = &input[layout.head_bytes..end];
        *input = &input[end + 1..];
        (self.searched, self.layout) = (0, None);
        Ok(Some(frame))
    }

    /// The length of the head, with its blank line.
    fn find_head(&mut self, input: &[u8]) -> Result<Option<usize>, DecodeError> {
        // Another protocol is refused at its first line, since it may never send a blank one.
        let start = &input[..input.len().min(MAX_COMMAND_BYTES)];
        let line_end = memchr::memchr(b'\n', start);
        if line_end.is_some() || start.len() == MAX_COMMAND_BYTES {
            parse_command(&start[..line_end.unwrap_or(start.len())])?;
        }
        let window = &input[..input.len().min(MAX_HEAD_BYTES)];
        for found in memchr::memchr2_iter(b'\n', 0, &window[self.searched..]) {
            let head = &window[..=self.searched + found];
            match head {
                [.., 0] => return Err(DecodeError::NulInHead),
                [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n'] => return Ok(Some(head.len())),
                _ => {}
            }
        }
        self.searched = window.len();
        if window.len() == MAX_HEAD_BYTES { Err(DecodeError::HeadTooLong) } else { Ok(None) }
    }

    /// The offset of the NUL that ends the frame.
    fn find_terminator(&mut self, layout: Layout, input: &[u8]) -> Result<Option<usize>, DecodeError> {
        let body_bytes = layout.body_bytes.unwrap_or_else(|| {
            let unsearched = &input[self.searched..];
            self.searched += memchr::memchr(0, unsearched).unwrap_or(unsearched.len());
            self.searched - layout.head_bytes
        });
        if body_bytes > self.max_body_bytes {
            return Err(DecodeError::BodyTooLong { limit_bytes: self.max_body_bytes });
        }
        match input[layout.head_bytes..].get(body_bytes) {
            None => Ok(None),
            Some(0) => Ok(Some(layout.head_bytes + body_bytes)),
            Some(_) => Err(DecodeError::NoTerminator),
        }
    }
}

fn parse_command(line: &[u8]) -> Result<Command, DecodeError> {
    let name = String::from_utf8_lossy(line.trim_ascii());
    Command::from_name(&name).ok_or_else(|| DecodeError::UnknownCommand(name.into_owned()))
}

fn parse_head(head: &[u8], version: Version) -> Result<Frame<'_>, DecodeError> {
    let mut lines = str::from_utf8(head).map_err(|_| DecodeError::NotUtf8)?.split('\n');
    let first_line = lines.next().unwrap_or_default();
    let mut frame = Frame::new(parse_command(first_line.as_bytes())?);
    let escapes = Escapes::of(frame.command, version);
    // In 1.1 a carriage return is part of the value, unless the client evidently ends its lines with one.
    let drops_return = version != Version::V1_1 || first_line.ends_with('\r');
    for line in lines.take_while(|line| !matches!(*line, "" | "\r")) {
        if frame.headers.len() == MAX_HEADERS {
            return Err(DecodeError::TooManyHeaders);
        }
        let line = line.strip_suffix('\r').filter(|_| drops_return).unwrap_or(line);
        let (name, value) = line.split_once(':').ok_or(DecodeError::NoColon)?;
        let value = if version == Version::V1_0 { value.trim_ascii() } else { value };
        frame.headers.push((escapes.read(name), escapes.read(value)));
    }
    Ok(frame)
}
