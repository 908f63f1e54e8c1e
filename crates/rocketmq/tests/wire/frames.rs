use junctionmq_rocketmq::wire::{
    Command, DecodeError, Encoding, Fields, Head, Language, MAX_FIELDS, MAX_FRAME_BYTES, code, signature,
};
use proptest::prelude::*;

fn frame(encoding: u8, header: &[u8], body: &[u8]) -> Vec<u8> {
    let lengths = [(4 + header.len() + body.len()) as u32, u32::from(encoding) << 24 | header.len() as u32];
    [lengths.map(u32::to_be_bytes).as_flattened(), header, body].concat()
}

fn take(mut bytes: &[u8]) -> Result<Option<Command<'_>>, DecodeError> {
    Command::take(&mut bytes)
}

fn encode(command: &Command<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    command.write(&mut bytes);
    bytes
}

fn fields<'a>(entries: &[(&'a str, &'a str)]) -> Fields<'a> {
    Fields(entries.iter().map(|&(name, value)| (name.into(), value.into())).collect())
}

#[test]
fn json_header_is_read_with_escapes_bare_values_and_unknown_members() {
    let header = r#"{"code":310,"extFields":{"b":"订单","e":3,"i":"TAGS\u0001a\u0002","k":false,"n":null},"flag":2,
        "language":"GO","opaque":-7,"remark":null,"serializeTypeCurrentRPC":"JSON","version":317}"#;
    let bytes = frame(0, header.as_bytes(), b"body");
    let command = take(&bytes).unwrap().unwrap();
    let head = Head { encoding: Encoding::Json, code: 310, language: Language(9), version: 317, opaque: -7, flag: 2 };
    let fields = fields(&[("b", "订单"), ("e", "3"), ("i", "TAGS\u{1}a\u{2}"), ("k", "false")]);
    assert_eq!(command, Command { head, remark: "".into(), fields, body: b"body" });
    assert!(head.is_one_way() && !head.is_response());
}

#[test]
fn binary_header_has_the_layout_of_apaches_clients() {
    let head = Head::request(Encoding::Binary, code::request::ROUTE, 5).response(17);
    let command = Command { head, remark: "no".into(), fields: fields(&[("k", "v")]), body: b"!" };
    let header = b"\0\x11\0\x01\xDF\0\0\0\x05\0\0\0\x01\0\0\0\x02no\0\0\0\x08\0\x01k\0\0\0\x01v";
    assert_eq!(encode(&command), frame(1, header, b"!"));
}

#[test]
fn code_too_wide_for_a_binary_header_gets_a_json_one() {
    let bytes = encode(&Command { head: Head::request(Encoding::Binary, code::request::POP, 1), ..Command::default() });
    assert_eq!(take(&bytes).unwrap().unwrap().head, Head::request(Encoding::Json, code::request::POP, 1));
}

#[test]
fn impossible_lengths_are_refused_before_the_rest_arrives() {
    let largest = (MAX_FRAME_BYTES as u32 - 4).to_be_bytes();
    assert_eq!(take(&largest), Ok(None));
    let starts: [&[u8]; 5] = [
        &[0, 255, 255, 253],
        &[0, 0, 0, 3],
        &[0, 0, 0, 9, 2, 0, 0, 1],
        &[0, 0, 0, 9, 0, 0, 0, 6],
        &[0, 32, 0, 0, 0, 16, 0, 1],
    ];
    starts.into_iter().for_each(|start| assert!(take(start).is_err(), "{start:?}"));
}

#[test]
fn fields_are_limited_in_both_encodings() {
    for encoding in [Encoding::Json, Encoding::Binary] {
        let with = |count| Command {
            head: Head::request(encoding, 1, 1),
            fields: fields(&vec![("k", "v"); count]),
            ..Command::default()
        };
        assert!(take(&encode(&with(MAX_FIELDS))).is_ok());
        assert!(take(&encode(&with(MAX_FIELDS + 1))).unwrap_err().to_string().contains("more than 256 fields"));
    }
}

#[test]
fn signature_covers_values_in_the_order_of_their_names_and_then_the_body() {
    let mut request =
        Command { fields: fields(&[("topic", "orders"), ("group", "组")]), body: b"body", ..Command::default() };
    signature::sign(&mut request, "app", b"secret");
    // HMAC-SHA1 of "app组ordersbody", from Python's hmac module.
    assert_eq!(request.fields.get("Signature"), Some("nD9JgLm706IbiLU03D9unlB96wc="));
    assert!(signature::verify(&request, b"secret"));
    assert!(!signature::verify(&request, b"other"));
    assert!(!signature::verify(&Command { body: b"bodY", ..request.clone() }, b"secret"));
    for (added, holds) in [("SecurityToken", true), ("_UNIQUE_KEY_QUERY", true), ("topic", false), ("queueId", false)] {
        let mut request = request.clone();
        request.fields.0.push((added.into(), "1".into()));
        assert_eq!(signature::verify(&request, b"secret"), holds, "{added}");
    }
}

prop_compose! {
    fn head()(binary: bool, code: i16, language in 0..14_u8, version: i16, opaque: i32, flag: i32) -> Head {
        let encoding = if binary { Encoding::Binary } else { Encoding::Json };
        Head { encoding, code: code.into(), language: Language(language), version: version.into(), opaque, flag }
    }
}

proptest! {
    #[test]
    fn frame_round_trips_and_is_not_taken_in_part(
        head in head(),
        remark in "(?s).{0,8}",
        entries in prop::collection::vec(("(?s).{0,4}", "(?s).{0,8}"), 0..4),
        body: Vec<u8>,
    ) {
        let fields = Fields(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        let command = Command { head, remark: remark.into(), fields, body: &body };
        let bytes = encode(&command);
        prop_assert!((0..bytes.len()).all(|len| take(&bytes[..len]) == Ok(None)));
        let twice = bytes.repeat(2);
        let mut input = &twice[..];
        prop_assert_eq!(Command::take(&mut input), Ok(Some(command)));
        prop_assert_eq!(input, &bytes);
    }

    #[test]
    fn damaged_frame_is_refused_or_taken_within_its_bytes(head in head(), changes: Vec<(prop::sample::Index, u8)>) {
        let mut bytes = encode(&Command { head, remark: "r".into(), fields: fields(&[("name", "值")]), body: b"body" });
        changes.iter().take(3).for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        let mut input = &bytes[..];
        let is_taken = matches!(Command::take(&mut input), Ok(Some(_)));
        prop_assert_eq!(is_taken, input.len() < bytes.len());
    }
}
