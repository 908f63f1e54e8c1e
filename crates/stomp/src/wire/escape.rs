//! The backslash escapes in header names and values.

use std::borrow::Cow;

use super::{Command, Version};

/// The escapes of one frame, named by the version that defines them.
#[derive(Clone, Copy)]
pub(super) struct Escapes(Version);

impl Escapes {
    pub(super) fn of(command: Command, version: Version) -> Self {
        Self(match command {
            Command::Connect | Command::Stomp | Command::Connected => Version::V1_0,
            _ => version,
        })
    }

    pub(super) fn write_header(self, name: &str, value: &str, out: &mut Vec<u8>) {
        self.write(name, true, out);
        out.push(b':');
        self.write(value, false, out);
        out.push(b'\n');
    }

    /// What would break the frame is escaped in 1.0 too, where the reader sees the backslash. No version has an
    /// escape for NUL, so it becomes the replacement character.
    fn write(self, text: &str, is_name: bool, out: &mut Vec<u8>) {
        for byte in text.bytes() {
            match byte {
                b'\n' => out.extend_from_slice(b"\\n"),
                b'\r' if self.0 != Version::V1_1 => out.extend_from_slice(b"\\r"),
                b':' if self.0 != Version::V1_0 || is_name => out.extend_from_slice(b"\\c"),
                b'\\' if self.0 != Version::V1_0 => out.extend_from_slice(b"\\\\"),
                0 => out.extend_from_slice("\u{fffd}".as_bytes()),
                _ => out.push(byte),
            }
        }
    }

    /// As in ActiveMQ, a backslash that starts no escape stands for itself.
    pub(super) fn read(self, text: &str) -> Cow<'_, str> {
        if self.0 == Version::V1_0 || !text.contains('\\') {
            return text.into();
        }
        let mut plain = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('\\') {
            let (character, length) = match after.bytes().next() {
                Some(b'n') => ('\n', 1),
                Some(b'c') => (':', 1),
                Some(b'\\') => ('\\', 1),
                Some(b'r') if self.0 == Version::V1_2 => ('\r', 1),
                _ => ('\\', 0),
            };
            plain.push_str(before);
            plain.push(character);
            rest = &after[length..];
        }
        (plain + rest).into()
    }
}
