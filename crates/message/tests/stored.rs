//! Stored messages and values read back as they were written.

use junctionmq_message::codec::Reader;
use junctionmq_message::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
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
        any::<u16>().prop_map(Value::Char),
        any::<u64>().prop_map(Value::Time),
        any::<String>().prop_map(Value::Text),
        any::<Vec<u8>>().prop_map(Value::RawText),
        any::<Vec<u8>>().prop_map(Value::Bytes),
    ];
    leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::vec((any::<String>(), inner), 0..4).prop_map(|entries| Value::Table(Table(entries))),
        ]
    })
}

fn stored(message: &Message<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    message.encode_head(&mut bytes);
    [&bytes, message.body].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn values_round_trip(value in value()) {
        let table = Table::from([("名", value)]);
        let mut bytes = Vec::new();
        table.encode(&mut bytes);
        prop_assert_eq!(Table::decode(&mut Reader(&bytes)), Ok(table));
    }

    #[test]
    fn a_list_is_written_as_the_json_that_it_converts_to(value in value()) {
        let list = Value::List(vec![value, Value::Null]);
        prop_assert_eq!(list.to_string(), list.to_json().to_string());
    }

    #[test]
    fn envelopes_round_trip(has: [bool; 11], text: [String; 4], number: [u64; 3], body: Vec<u8>) {
        let death = Death {
            queue: &text[0],
            site: [DeathSite::Queue, DeathSite::Pops, DeathSite::Retries(&text[1]), DeathSite::Checks, DeathSite::Translation][number[1] as usize % 5],
            reason: DeathReason::DeliveryLimit,
            count: number[0],
            first: has[0],
            time: number[1],
            exchange: &text[1],
            routing_keys: vec![&text[2]],
            expiry: Expiry::At(number[2]),
            cause: has[1].then_some(&text[3]),
        };
        let envelope = Envelope {
            format: FormatId::STOMP,
            persistent: has[0],
            priority: has[1].then_some(number[0] as u8),
            arrived: number[1],
            exchange: &text[0],
            routing_key: &text[1],
            cc: if has[2] { vec![&text[2]] } else { vec![] },
            bcc: if has[3] { vec![&text[3], &text[0]] } else { vec![] },
            expiry: if has[4] { Expiry::AfterMs(number[2]) } else { Expiry::Never },
            group: has[5].then_some(&text[2]),
            ends_group: has[6],
            producer: has[7].then_some(Producer { id: &text[3], sequence: number[0] }),
            origin: has[8].then_some(&text[1]),
            schedule: has[9].then_some(Schedule { delay_ms: 1, period_ms: 2, repeat: 3, cron: Some(&text[0]) }),
            repetition: if has[9] { number[2] } else { 0 },
            job: has[2].then_some(number[1]),
            partition: has[2].then_some(number[0] as u16),
            queue: has[3].then_some(&text[2]),
            deaths: if has[10] { vec![death] } else { vec![] },
        };
        let message = Message { envelope, properties: text[3].as_bytes(), body: &body };
        let bytes = stored(&message);
        prop_assert_eq!(Message::decode(&bytes), Ok(message));
    }

    #[test]
    fn whatever_decodes_is_stable(bytes in prop::collection::vec(0u8..8, 0..40)) {
        if let Ok(message) = Message::decode(&bytes) {
            let again = stored(&message);
            prop_assert_eq!(Message::decode(&again), Ok(message));
        }
    }
}

#[test]
fn a_plain_message_has_this_layout() {
    let envelope = Envelope {
        format: FormatId::AMQP,
        persistent: true,
        priority: Some(9),
        arrived: 300,
        exchange: "e",
        routing_key: "k",
        ..Envelope::default()
    };
    let bytes = stored(&Message { envelope, properties: b"P", body: b"body" });
    assert_eq!(bytes, b"\x03\x01\xac\x02\x01e\x01k\x09\x01Pbody");
}

#[test]
fn integers_are_equivalent_across_widths_and_tables_across_orders() {
    let a = Table::from([("a", Value::I8(1)), ("b", "x".into())]);
    assert!(a.equivalent(&Table::from([("b", "x".into()), ("a", Value::I64(1))])));
    assert!(!a.equivalent(&Table::from([("b", "x".into()), ("a", Value::F64(1.0))])));
}

#[test]
fn bodies_become_text_or_json() {
    assert_eq!(Body::from_typed("你好".as_bytes(), Some("Text/Plain; charset=utf-8")), Body::Text("你好".into()));
    assert_eq!(Body::from_typed(b"\xff", Some("application/json")), Body::Bytes(b"\xff".into()));
    assert_eq!(Body::from_typed(b"a", None), Body::Bytes(b"a".into()));
    let map = Table::from([("z", Value::F32(0.1)), ("a", Value::Char(0x4e2d)), ("b", Value::Bytes(vec![1, 255]))]);
    assert_eq!(Body::Map(map).into_bytes(), r#"{"z":0.1,"a":"中","b":[1,255]}"#.as_bytes());
}

#[test]
fn a_repeated_name_has_its_first_value_in_json_too() {
    let table = Value::Table(Table::from([("a", 1), ("\"", 2), ("a", 3)]));
    assert_eq!(table.to_string(), r#"{"a":1,"\"":2}"#);
}
