//! The codec, against the three specifications and random input.

use junctionmq_stomp::wire::{Command, DecodeError, Decoder, Frame, MAX_HEAD_BYTES, MAX_HEADERS, Version};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const MAX_BODY_BYTES: usize = 100;
const VERSIONS: &[Version] = &[Version::V1_0, Version::V1_1, Version::V1_2];

type Decoded = (Command, Vec<(String, String)>, Vec<u8>);

/// Decodes `bytes` as if they arrived `step` at a time.
fn decode_all(bytes: &[u8], version: Version, step: usize) -> Result<Vec<Decoded>, DecodeError> {
    let mut decoder = Decoder::new(MAX_BODY_BYTES);
    let (mut frames, mut buffer) = (Vec::new(), Vec::new());
    for chunk in bytes.chunks(step) {
        buffer.extend_from_slice(chunk);
        let mut input = buffer.as_slice();
        while let Some(frame) = decoder.decode(version, &mut input)? {
            let headers = frame.headers.iter().map(|(name, value)| (name.to_string(), value.to_string()));
            frames.push((frame.command, headers.collect(), frame.body.to_vec()));
        }
        buffer.drain(..buffer.len() - input.len());
    }
    Ok(frames)
}

fn header(text: &str, version: Version) -> String {
    let frame = Decoder::new(0).decode(version, &mut text.as_bytes()).unwrap().unwrap();
    frame.header("h").unwrap().to_owned()
}

fn encoded(frame: &Frame<'_>, version: Version) -> String {
    let mut out = Vec::new();
    frame.encode(version, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn highest_common_version_is_chosen() {
    assert_eq!(Version::negotiate("1.0, 1.1,2.0"), Some(Version::V1_1));
    assert_eq!(Version::negotiate("1.2,1.0"), Some(Version::V1_2));
    assert_eq!(Version::negotiate("2.0"), None);
}

#[test]
fn each_version_reads_its_own_escapes() {
    let frame = "SEND\nh: a\\c\\n\\r\\\\n\\t:\\\n\n\0";
    assert_eq!(header(frame, Version::V1_0), "a\\c\\n\\r\\\\n\\t:\\");
    assert_eq!(header(frame, Version::V1_1), " a:\n\\r\\n\\t:\\");
    assert_eq!(header(frame, Version::V1_2), " a:\n\r\\n\\t:\\");
}

#[test]
fn handshake_has_no_escapes() {
    assert_eq!(header("CONNECT\nh:a\\cb\n\n\0", Version::V1_0), "a\\cb");
    assert_eq!(header("STOMP\nh:a\\cb\n\n\0", Version::V1_2), "a\\cb");
    assert_eq!(encoded(&Frame::new(Command::Connected).with("h", "a:b"), Version::V1_2), "CONNECTED\nh:a:b\n\n\0\n");
}

#[test]
fn first_of_repeated_headers_counts_whatever_the_line_ends() {
    for &version in VERSIONS {
        assert_eq!(header("\r\n\nSEND\r\nh:消息\r\nh:second\r\n\r\n\0", version), "消息");
    }
}

#[test]
fn header_cannot_forge_another_in_version_1_0() {
    let frame = Frame::new(Command::Message).with("a:b", "c:\\\r\nd:e\0");
    assert_eq!(encoded(&frame, Version::V1_0), "MESSAGE\na\\cb:c:\\\\r\\nd:e\u{fffd}\n\n\0\n");
}

#[test]
fn malformed_frame_is_refused_as_soon_as_it_shows() {
    let too_long = DecodeError::BodyTooLong { limit_bytes: MAX_BODY_BYTES };
    for (bytes, expected) in [
        (b"GET / HTTP/1.1\r\n".to_vec(), DecodeError::UnknownCommand("GET / HTTP/1.1".into())),
        (vec![b'x'; 32], DecodeError::UnknownCommand("x".repeat(32))),
        (b"SEND\nname\n\n".to_vec(), DecodeError::NoColon),
        (b"SEND\nh:\xff\n\n".to_vec(), DecodeError::NotUtf8),
        (b"SEND\nh:a\n\0".to_vec(), DecodeError::NulInHead),
        (b"SEND\ncontent-length:-1\n\n".to_vec(), DecodeError::BadLength),
        ("SEND\ncontent-length:2\n\n消息".into(), DecodeError::NoTerminator),
        (b"SEND\ncontent-length:101\n\n".to_vec(), too_long.clone()),
        (format!("SEND\n\n{}", "x".repeat(101)).into(), too_long),
        (format!("SEND\nh:{}", "x".repeat(MAX_HEAD_BYTES)).into(), DecodeError::HeadTooLong),
        (format!("SEND\n{}\n", "h:\n".repeat(MAX_HEADERS + 1)).into(), DecodeError::TooManyHeaders),
    ] {
        for step in [1, usize::MAX] {
            assert_eq!(decode_all(&bytes, Version::V1_2, step), Err(expected.clone()));
        }
    }
}

fn frame() -> impl Strategy<Value = Decoded> {
    let text = || "[a消 :\\\\\n\rcnr]{0,6}";
    let body = prop::collection::vec(select(&b"a\n\0\xff"[..]), 0..=MAX_BODY_BYTES);
    (prop::collection::vec((text(), text()), 0..4), body, any::<bool>()).prop_map(|(mut headers, mut body, counted)| {
        if counted {
            headers.push(("content-length".into(), body.len().to_string()));
        } else {
            body.retain(|&byte| byte != 0);
        }
        (Command::Send, headers, body)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_survive_any_split(
        frames in prop::collection::vec(frame(), 1..4),
        version in select(&VERSIONS[1..]),
        step in 1..300usize,
    ) {
        let mut bytes = Vec::new();
        for (command, headers, body) in &frames {
            let headers = headers.iter().map(|(name, value)| (name.into(), value.into())).collect();
            Frame { command: *command, headers, body }.encode(version, &mut bytes);
        }
        prop_assert_eq!(decode_all(&bytes, version, step), Ok(frames));
    }

    #[test]
    fn any_input_gives_the_same_frames_however_it_is_split(
        text in "(SEND\n|ACK\r\n|\n|\n|\r|\0|:|a:b\n|\\\\|消|content-length:[0-2]\n){0,12}",
        version in select(VERSIONS),
    ) {
        let decode = |step| decode_all(text.as_bytes(), version, step).ok();
        prop_assert_eq!(decode(1), decode(usize::MAX));
    }
}
