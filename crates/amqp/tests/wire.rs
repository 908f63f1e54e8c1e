//! The codec against itself, against fixed bytes, and against the independent `amq-protocol`.

use std::collections::BTreeSet;

use amq_protocol::protocol::{gen_class, parse_class};
use junctionmq_amqp::wire::method::BasicCancel;
use junctionmq_amqp::wire::{
    self, Arguments, ContentHeader, DecodeError, Field, FieldTable, Frame, FrameKind, MAX_NESTING, Method, Properties,
    TableBuf,
};
use junctionmq_message::{Table, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

/// The numbers and flags in a method's `Debug` text, with their names.
fn scalars(debug: &str) -> Vec<String> {
    let fields = debug.split(['{', ',', '}']).map(|field| field.replace([' ', '_'], ""));
    let is_scalar = |value: &str| value.parse::<u64>().is_ok() || value.parse::<bool>().is_ok();
    fields.filter(|field| field.split_once(':').is_some_and(|(_, value)| is_scalar(value))).collect()
}

#[test]
fn every_method_is_read_and_written_as_another_implementation_does() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let mut seen = BTreeSet::new();
    let ids = [10, 20, 30, 40, 50, 60, 85, 90].into_iter().flat_map(|class| (0..=120).map(move |id| (class, id)));
    for (class, id) in ids {
        let mut payload = [0; 96];
        payload[..4].copy_from_slice(&[0, class, 0, id]);
        let known = parse_class(&payload[..]).is_ok();
        assert_eq!(known, !matches!(Method::decode(&payload), Err(DecodeError::UnknownMethod(_))), "{class}.{id}");
        for _ in 0..if known { 300 } else { 0 } {
            payload[4..].fill_with(|| if random.random_bool(0.75) { 0 } else { random.random_range(1..32) });
            // Their encoder checks more than their decoder, and clears reserved fields and unused bits.
            let Ok((_, theirs)) = parse_class(&payload[..]) else { continue };
            let Ok(written) = gen_class(&theirs)(Vec::new().into()) else { continue };
            let canonical = written.into_inner().0;
            let ours = Method::decode(&canonical).unwrap();
            let mut encoded = Vec::new();
            ours.encode(&mut encoded);
            assert_eq!(encoded, canonical, "{ours:?}");
            // They hide two fields that RabbitMQ has no use for.
            let mut named = scalars(&format!("{ours:?}"));
            named.retain(|field| !field.starts_with("ticket") && !field.starts_with("prefetchsize"));
            assert_eq!(named, scalars(&format!("{theirs:?}")));
            seen.insert(ours.id().to_string());
        }
    }
    assert_eq!(seen.len(), 66, "{seen:?}");
}

#[test]
fn oversized_frame_is_refused_from_its_head_alone() {
    let head = [3, 0, 1, 0, 0, 0x0F, 0xF9];
    assert_eq!(Frame::parse(&head, 4096), Err(DecodeError::FrameTooLarge { size: 4097, frame_max: 4096 }));
    assert_eq!(Frame::parse(&head, 4097), Ok(None));
}

#[test]
fn frame_needs_a_known_type_and_its_end_marker() {
    assert_eq!(Frame::parse(&[9, 0, 0, 0, 0, 0, 0, 0xCE], 4096), Err(DecodeError::UnknownFrameType(9)));
    assert_eq!(Frame::parse(&[8, 0, 0, 0, 0, 0, 0, 0], 4096), Err(DecodeError::BadFrameEnd(0)));
    assert_eq!(Frame::parse(&wire::HEARTBEAT, 4096).unwrap().unwrap().kind, FrameKind::Heartbeat);
}

#[test]
fn long_short_string_is_cut_between_characters() {
    let tag = "x".to_owned() + &"队".repeat(100);
    let mut payload = Vec::new();
    BasicCancel { consumer_tag: &tag, no_wait: true }.encode(&mut payload);
    let cut = BasicCancel { consumer_tag: &tag[..253], no_wait: true };
    assert_eq!(Method::decode(&payload), Ok(Method::BasicCancel(cut)));
}

#[test]
fn nesting_is_accepted_up_to_the_limit() {
    let nested = |depth| (1..depth).fold(Table::new(), |inner, _| Table::from([("inner", inner)]));
    let decode = |depth| FieldTable::decode(TableBuf::from(&nested(depth)).as_table().as_bytes()).map(Table::from);
    assert_eq!(decode(MAX_NESTING), Ok(nested(MAX_NESTING)));
    assert_eq!(decode(MAX_NESTING + 1), Err(DecodeError::TooDeep));
}

#[test]
fn capital_l_is_read_as_a_long_and_copied_with_the_common_tag() {
    let table = FieldTable::decode(b"\x01nA\0\0\0\x09L\0\0\0\x01\0\0\0\0").unwrap();
    assert_eq!(Table::from(table), Table::from([("n", vec![Value::I64(1 << 32)])]));
    let mut copy = TableBuf::default();
    copy.push("n", table.get("n").unwrap());
    assert_eq!(copy.as_table().as_bytes(), b"\x01nA\0\0\0\x09l\0\0\0\x01\0\0\0\0");
    assert_eq!(FieldTable::decode(b"\x01nU\0\0"), Err(DecodeError::UnknownFieldType(b'U')));
}

#[test]
fn properties_follow_their_flags_in_order() {
    let mut headers = TableBuf::default();
    headers.push("k", Field::Void);
    let properties = Properties {
        content_type: Some(b"a/b"),
        headers: Some(headers.as_table()),
        delivery_mode: Some(2),
        timestamp: Some(7),
        cluster_id: Some(b"\xff"),
        ..Default::default()
    };
    let encoded = b"\xB0\x44\x03a/b\0\0\0\x03\x01kV\x02\0\0\0\0\0\0\0\x07\x01\xff";
    assert_eq!(properties.to_vec(), encoded);
    assert_eq!(Properties::decode(encoded), Ok(properties));
    assert_eq!(Properties::decode(b"\0\x01"), Err(DecodeError::UnknownProperties(1)));
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i8>().prop_map(Value::I8),
        any::<u8>().prop_map(Value::U8),
        any::<i16>().prop_map(Value::I16),
        any::<u16>().prop_map(Value::U16),
        any::<i32>().prop_map(Value::I32),
        any::<u32>().prop_map(Value::U32),
        any::<i64>().prop_map(Value::I64),
        any::<f32>().prop_map(Value::F32),
        any::<f64>().prop_map(Value::F64),
        any::<(u8, i32)>().prop_map(|(scale, digits)| Value::Decimal { scale, digits }),
        any::<u64>().prop_map(Value::Time),
        any::<String>().prop_map(Value::Text),
        Just(Value::RawText(vec![0xFF, 0])),
        vec(any::<u8>(), 0..8).prop_map(Value::Bytes),
    ];
    scalar.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::List), table(inner).prop_map(Value::Table)]
    })
}

fn table(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Table> {
    vec(("[a-z键]{0,6}", value), 0..5).prop_map(Table)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(91), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tables_round_trip(table in table(value())) {
        let encoded = TableBuf::from(&table);
        let decoded = FieldTable::decode(encoded.as_table().as_bytes()).unwrap();
        prop_assert_eq!(Table::from(decoded), table);
        let mut copy = TableBuf::default();
        for (key, value) in decoded.iter() {
            copy.push(key, value);
        }
        prop_assert_eq!(copy, encoded);
    }

    #[test]
    fn damaged_properties_are_refused_or_encode_to_the_same_bytes(
        table in table(value()),
        damage in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let headers = TableBuf::from(&table);
        let mut encoded = Properties { headers: Some(headers.as_table()), ..Default::default() }.to_vec();
        for (place, byte) in damage {
            *place.get_mut(&mut encoded) = byte;
        }
        if let Ok(properties) = Properties::decode(&encoded) {
            prop_assert_eq!(&properties.to_vec(), &encoded);
            let headers = properties.headers.unwrap_or_default();
            prop_assert_eq!(Table::from(headers).0.len(), headers.iter().count());
        }
    }

    #[test]
    fn content_is_split_within_frame_max_and_joins_again(size in 0..20_000_usize, frame_max in 4096..9000_u32) {
        let body: Vec<u8> = (0..size).map(|at| at as u8).collect();
        let mut out = Vec::new();
        wire::write_content(&mut out, 7, b"\0\0", &body, frame_max);
        let header = Frame::parse(&out, frame_max).unwrap().unwrap();
        let expected = ContentHeader { body_size: size as u64, properties: b"\0\0" };
        prop_assert_eq!(ContentHeader::decode(header.payload), Ok(expected));
        let (mut rest, mut joined) = (&out[header.size()..], Vec::new());
        while let Some(frame) = Frame::parse(rest, frame_max).unwrap() {
            prop_assert_eq!(Frame::parse(&rest[..frame.size() - 1], frame_max), Ok(None));
            joined.extend_from_slice(frame.payload);
            rest = &rest[frame.size()..];
        }
        prop_assert_eq!(joined, body);
    }
}
