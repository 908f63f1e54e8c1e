//! A frame: a length, a header in one of two encodings, and a body.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::Write;

use super::reader::{Reader, patch_len, put_blob};
use super::{DecodeError, MAX_FRAME_BYTES, MAX_HEADER_BYTES, VERSION, header, within};

const RESPONSE: i32 = 1;
const ONE_WAY: i32 = 2;

/// How a header is written. A response uses its request's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    /// What clients use unless told otherwise.
    #[default]
    Json,
    /// Shorter, but with room for only 16 bits of the code and the version.
    Binary,
}

/// The language that a client is written in, by its number in a binary header.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Language(pub u8);

impl Language {
    /// The one name that every client knows.
    pub const JAVA: Self = Self(0);
    /// Any that has no number.
    pub const OTHER: Self = Self(7);
    /// Rust, which RocketMQ knows from 4.9.5 on.
    pub const RUST: Self = Self(12);

    const NAMES: [&str; 14] = [
        "JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "OTHER", "HTTP", "GO", "PHP", "OMS", "RUST",
        "NODE_JS",
    ];

    /// The language of that name in a JSON header.
    pub fn named(name: &str) -> Self {
        Self::NAMES.iter().position(|known| *known == name).map_or(Self::OTHER, |number| Self(number as u8))
    }

    /// Its name in a JSON header.
    pub fn name(self) -> &'static str {
        Self::NAMES.get(usize::from(self.0)).unwrap_or(&"OTHER")
    }
}

/// The fixed part of a header.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Head {
    /// How the header is written.
    pub encoding: Encoding,
    /// One of [`code::request`](super::code::request), or in a response of [`code::response`](super::code::response).
    pub code: i32,
    /// The sender's language.
    pub language: Language,
    /// The sender's release; see [`VERSION`].
    pub version: i32,
    /// Pairs a response with its request.
    pub opaque: i32,
    /// Marks a response, or a request that wants none.
    pub flag: i32,
}

impl Head {
    /// A request that wants a response.
    pub fn request(encoding: Encoding, code: i32, opaque: i32) -> Self {
        Self { encoding, code, language: Language::JAVA, version: VERSION, opaque, flag: 0 }
    }

    /// The same request, wanting no response.
    pub fn one_way(self) -> Self {
        Self { flag: self.flag | ONE_WAY, ..self }
    }

    /// The response to this request.
    pub fn response(self, code: i32) -> Self {
        Self { flag: RESPONSE, ..Self::request(self.encoding, code, self.opaque) }
    }

    /// Whether this answers a request.
    pub fn is_response(self) -> bool {
        self.flag & RESPONSE != 0
    }

    /// Whether this is a request that wants no response.
    pub fn is_one_way(self) -> bool {
        self.flag & ONE_WAY != 0
    }

    /// Starts a frame at the end of `out`. An empty `remark` is none. A code too wide for a binary header, as those
    /// of POP are, gets a JSON one.
    pub fn begin<'o>(self, remark: &str, out: &'o mut Vec<u8>) -> FrameWriter<'o> {
        let Self { code, language, version, opaque, flag, .. } = self;
        let start = out.len();
        out.extend_from_slice(&[0; 8]);
        let encoding = match (self.encoding, i16::try_from(code), i16::try_from(version)) {
            (Encoding::Binary, Ok(code), Ok(version)) => {
                let fixed: [&[u8]; 5] = [
                    &code.to_be_bytes(),
                    &[language.0],
                    &version.to_be_bytes(),
                    &opaque.to_be_bytes(),
                    &flag.to_be_bytes(),
                ];
                fixed.into_iter().for_each(|bytes| out.extend_from_slice(bytes));
                put_blob::<4>(out, remark.as_bytes());
                out.extend_from_slice(&[0; 4]);
                Encoding::Binary
            }
            _ => {
                let language = language.name();
                put(out, format_args!(r#"{{"code":{code},"flag":{flag},"language":"{language}","opaque":{opaque},"#));
                if !remark.is_empty() {
                    out.extend_from_slice(br#""remark":"#);
                    put_json_text(out, &remark);
                    out.push(b',');
                }
                put(out, format_args!(r#""version":{version},"extFields":{{"#));
                Encoding::Json
            }
        };
        FrameWriter { encoding, start, fields_start: out.len(), out }
    }
}

/// A frame that is being written: first its fields, then its body.
#[must_use = "the frame is whole only once it is finished"]
pub struct FrameWriter<'o> {
    out: &'o mut Vec<u8>,
    encoding: Encoding,
    start: usize,
    fields_start: usize,
}

impl FrameWriter<'_> {
    /// Adds a field.
    pub fn field(self, name: &str, value: impl Display) -> Self {
        match self.encoding {
            Encoding::Binary => {
                put_blob::<2>(self.out, name.as_bytes());
                let at = self.out.len();
                self.out.extend_from_slice(&[0; 4]);
                put(self.out, format_args!("{value}"));
                patch_len(self.out, at, at + 4);
            }
            Encoding::Json => {
                if self.out.len() > self.fields_start {
                    self.out.push(b',');
                }
                put_json_text(self.out, &name);
                self.out.push(b':');
                put_json_text(self.out, &value);
            }
        }
        self
    }

    /// Adds each of `fields`.
    pub fn fields(self, fields: &Fields<'_>) -> Self {
        fields.iter().fold(self, |frame, (name, value)| frame.field(name, value))
    }

    /// Ends the frame with `body`.
    pub fn finish(self, body: &[u8]) {
        self.finish_with(|out| out.extend_from_slice(body));
    }

    /// Ends the frame with what `body` appends. The caller keeps it within [`MAX_FRAME_BYTES`].
    pub fn finish_with(self, body: impl FnOnce(&mut Vec<u8>)) {
        let Self { out, encoding, start, fields_start } = self;
        match encoding {
            Encoding::Binary => patch_len(out, fields_start - 4, fields_start),
            Encoding::Json => out.extend_from_slice(b"}}"),
        }
        patch_len(out, start + 4, start + 8);
        out[start + 4] = encoding as u8;
        body(out);
        patch_len(out, start, start + 4);
    }
}

fn put(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    out.write_fmt(text).expect("a vector takes every write");
}

fn put_json_text(out: &mut Vec<u8>, text: &dyn Display) {
    serde_json::to_writer(out, &format_args!("{text}")).expect("a vector takes every write");
}

/// A header's named parameters, all of them text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fields<'a>(pub Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl Fields<'_> {
    /// The value of `name`. Where a name repeats, the last counts.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// The names and values, in the sender's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

/// One request or response.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command<'a> {
    /// The fixed part of the header.
    pub head: Head,
    /// Why a request failed; often empty.
    pub remark: Cow<'a, str>,
    /// The parameters, which the protocol calls `extFields`.
    pub fields: Fields<'a>,
    /// The body; often empty.
    pub body: &'a [u8],
}

impl<'a> Command<'a> {
    /// Takes the frame at the start of `input`, if all of it is there. A frame that is too large, or has an unknown
    /// encoding, is refused from its first eight bytes.
    pub fn take(input: &mut &'a [u8]) -> Result<Option<Self>, DecodeError> {
        let mut reader = Reader(input);
        let Ok(len) = reader.len::<4>() else { return Ok(None) };
        within("a frame", len.saturating_add(4), MAX_FRAME_BYTES)?;
        let rest_len = len.checked_sub(4).ok_or(DecodeError::Malformed("a frame is too short for a header"))?;
        let (Ok([encoding]), Ok(header_len)) = (reader.array(), reader.len::<3>()) else { return Ok(None) };
        let decode = match encoding {
            0 => header::decode_json,
            1 => header::decode_binary,
            _ => return Err(DecodeError::Malformed("a header is neither JSON nor binary")),
        };
        within("a header", header_len, MAX_HEADER_BYTES.min(rest_len))?;
        let Ok(rest) = reader.take(rest_len) else { return Ok(None) };
        let (header, body) = rest.split_at(header_len);
        let command = Self { body, ..decode(header)? };
        *input = reader.0;
        Ok(Some(command))
    }

    /// Appends the frame.
    pub fn write(&self, out: &mut Vec<u8>) {
        self.head.begin(&self.remark, out).fields(&self.fields).finish(self.body);
    }
}
