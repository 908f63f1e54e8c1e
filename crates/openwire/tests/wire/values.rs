//! Text, typed values and bodies.

use junctionmq_message::{Body, Table, Value};
use junctionmq_openwire::wire::{MessageKind, WireError, decode_body, encode_body, text, typed};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::generate;

fn body() -> impl Strategy<Value = Body<'static>> {
    prop_oneof![
        any::<Vec<u8>>().prop_map(|bytes| Body::Bytes(bytes.into())),
        any::<Vec<u8>>().prop_map(|bytes| Body::Object(bytes.into())),
        generate::string().prop_map(|string| Body::Text(string.into())),
        generate::table(generate::value()).prop_map(Body::Map),
        vec(generate::value(), 0..5).prop_map(Body::List),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn modified_utf8_has_no_nul_or_long_sequence(string in generate::string()) {
        let bytes = text::encode(&string);
        prop_assert!(bytes.iter().all(|byte| (1..0xF0).contains(byte)));
        prop_assert_eq!(text::decode(&bytes).unwrap(), &*string);
    }

    #[test]
    fn bodies_survive_with_and_without_compression(body in body(), compress: bool) {
        let (kind, content) = encode_body(body.clone(), compress).unwrap();
        prop_assert_eq!(decode_body(kind, &content, compress, 1 << 20).unwrap(), body);
    }

    #[test]
    fn arbitrary_content_never_panics(code in 23..=29u8, content in vec(prop_oneof![0..14u8, any::<u8>()], 0..64)) {
        for compressed in [false, true] {
            let _ = decode_body(MessageKind::from_code(code).unwrap(), &content, compressed, 1 << 20);
        }
    }
}

#[test]
fn text_is_read_as_java_writes_it() {
    assert_eq!(text::decode(b"a\xC0\x80\xED\xA0\xBD\xED\xB8\x80z").unwrap(), "a\0\u{1F600}z");
    assert_eq!(text::decode(b"\xED\xA0\xBD\xED\xA0\xBDz").unwrap(), "\u{FFFD}\u{FFFD}z");
    assert_eq!(text::decode(b"\xED\xA0"), Err(WireError::Text));
}

#[test]
fn values_that_java_lacks_are_widened() {
    let sent = [Value::U8(255), Value::U16(65535), Value::U32(u32::MAX), Value::Decimal { scale: 1, digits: 15 }];
    let mut bytes = Vec::new();
    typed::encode_stream(&sent, &mut bytes).unwrap();
    let widened = [Value::I16(255), Value::I32(65535), Value::I64(u32::MAX.into()), Value::F64(1.5)];
    assert_eq!(typed::decode_stream(&bytes).unwrap(), widened);
}

#[test]
fn a_long_string_survives() {
    let (map, mut bytes) = (Table::from([("long", "消".repeat(30_000))]), Vec::new());
    typed::encode_map(&map, &mut bytes).unwrap();
    assert_eq!(typed::decode_map(&bytes).unwrap(), map);
}

#[test]
fn counts_and_nesting_are_limited() {
    assert_eq!(typed::decode_map(b"\x7F\xFF\xFF\xFF"), Err(WireError::Truncated));
    for bytes in [b"\x0C\0\0\0\x01".repeat(10_000), vec![0; typed::MAX_VALUES + 1]] {
        assert!(matches!(typed::decode_stream(&bytes), Err(WireError::OverLimit { .. })));
    }
}

#[test]
fn inflating_stops_at_the_limit() {
    for body in [Body::Bytes(vec![0; 1001].into()), Body::Object(vec![0; 1001].into())] {
        let (kind, content) = encode_body(body, true).unwrap();
        assert!(decode_body(kind, &content, true, 1001).is_ok());
        assert!(matches!(decode_body(kind, &content, true, 1000), Err(WireError::OverLimit { limit: 1000, .. })));
    }
}

#[test]
fn compressed_bytes_are_cut_to_their_stated_length() {
    let (kind, mut content) = encode_body(Body::Bytes(b"body and spare buffer".into()), true).unwrap();
    content[3] = 4;
    assert_eq!(decode_body(kind, &content, true, 100), Ok(Body::Bytes(b"body".into())));
    content[3] = 99;
    assert_eq!(decode_body(kind, &content, true, 100), Err(WireError::Truncated));
}
