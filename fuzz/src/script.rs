//! The input of a protocol's target: what two clients write, in turns.
//!
//! A mark starts each write. `<a>` and `<b>` name the client, and after `<A>` or `<B>` the write is one frame that is
//! mended first. Otherwise nearly every mutation that changes a length would end at the frame's first check.

const MARK_BYTES: usize = 3;

pub struct Write<'a> {
    /// 0 or 1.
    pub client: usize,
    pub is_mended: bool,
    pub bytes: &'a [u8],
}

/// The writes of `input`. What precedes the first mark is the first client's.
pub fn writes(input: &[u8]) -> Vec<Write<'_>> {
    let is_mark = |bytes: &[u8]| matches!(bytes, [b'<', b'a' | b'b' | b'A' | b'B', b'>']);
    let (mut writes, mut rest, mut letter) = (Vec::new(), input, b'a');
    loop {
        let mark = rest.windows(MARK_BYTES).position(is_mark);
        let bytes = &rest[..mark.unwrap_or(rest.len())];
        if !bytes.is_empty() {
            let client = usize::from(letter.to_ascii_lowercase() - b'a');
            writes.push(Write { client, is_mended: letter.is_ascii_uppercase(), bytes });
        }
        let Some(mark) = mark else { return writes };
        (letter, rest) = (rest[mark + 1], &rest[mark + MARK_BYTES..]);
    }
}

/// The input in which the first client writes `frames` one by one.
pub fn of(frames: &[Vec<u8>]) -> Vec<u8> {
    marked(b"<A>", frames)
}

/// The same for the second client.
pub fn of_second(frames: &[Vec<u8>]) -> Vec<u8> {
    marked(b"<B>", frames)
}

fn marked(mark: &[u8], frames: &[Vec<u8>]) -> Vec<u8> {
    frames.iter().flat_map(|frame| [mark, frame]).flatten().copied().collect()
}
