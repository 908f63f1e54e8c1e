use std::net::{IpAddr, SocketAddr};

use junctionmq_rocketmq::wire::{OffsetId, StoredMessage, batch, properties};
use proptest::prelude::*;

fn sample() -> StoredMessage<'static> {
    StoredMessage {
        topic: "T",
        queue_id: 1,
        queue_offset: 2,
        id: OffsetId { host: "127.0.0.1:10911".parse().unwrap(), offset: 3 },
        flag: 4,
        sys_flag: 8,
        born_ms: 5,
        born_host: "10.0.0.1:6".parse().unwrap(),
        stored_ms: 7,
        retries: 9,
        body: b"123456789",
        properties: "k\u{1}v\u{2}",
    }
}

fn encode(message: &StoredMessage<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    message.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn stored_message_has_rocketmqs_layout() {
    let expected = "00000069 daa320a7 4bf43926 00000001 00000004 0000000000000002 0000000000000003 00000008 \
        0000000000000005 0a000001 00000006 0000000000000007 7f000001 00002a9f 00000009 0000000000000000 \
        00000009 313233343536373839 01 54 0004 6b017602";
    let digits: String = encode(&sample()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(digits, expected.replace(' ', ""));
    assert_eq!(sample().id.to_string(), "7F00000100002A9F0000000000000003");
}

#[test]
fn properties_that_a_client_could_not_read_are_not_written() {
    let (text, mut out) = ("p".repeat(properties::MAX_BYTES + 1), Vec::new());
    assert!(StoredMessage { properties: &text, ..sample() }.write(&mut out).is_err());
    assert!(batch::Entry { properties: &text, ..Default::default() }.write(&mut out).is_err());
    assert!(out.is_empty());
}

#[test]
fn properties_skip_what_is_empty_and_take_the_last_of_a_name() {
    let mut text = "a\u{1}1\u{2}empty\u{1}\u{2}bare\u{2}\u{1}nameless\u{2}a\u{1}一".to_owned();
    properties::push(&mut text, "b", "x\u{1}y");
    assert_eq!(Vec::from_iter(properties::iter(&text)), [("a", "1"), ("a", "一"), ("b", "x\u{1}y")]);
    assert_eq!(["a", "empty", "x"].map(|name| properties::get(&text, name)), [Some("一"), None, None]);
}

#[test]
fn batch_is_limited_in_its_number_of_messages() {
    let mut one = Vec::new();
    batch::Entry::default().write(&mut one).unwrap();
    assert_eq!(batch::decode(&one.repeat(batch::MAX_MESSAGES)).unwrap().len(), batch::MAX_MESSAGES);
    assert!(batch::decode(&one.repeat(batch::MAX_MESSAGES + 1)).is_err());
}

fn host() -> impl Strategy<Value = SocketAddr> {
    any::<(IpAddr, u16)>().prop_map(SocketAddr::from)
}

proptest! {
    #[test]
    fn stored_message_round_trips(
        topic in "[a-z]{1,255}", born_host in host(), host in host(), offset: u64, body: Vec<u8>, text in "(?s).{0,20}",
    ) {
        let id = OffsetId { host, offset };
        let message = StoredMessage { topic: &topic, born_host, id, body: &body, properties: &text, ..sample() };
        let bytes = encode(&message).repeat(2);
        prop_assert_eq!(StoredMessage::decode_all(&bytes), Ok(vec![message; 2]));
        prop_assert!(StoredMessage::decode_all(&bytes[..bytes.len() - 1]).is_err());
        prop_assert_eq!(OffsetId::parse(&id.to_string()), Some(id));
    }

    #[test]
    fn batch_round_trips(messages in prop::collection::vec((any::<i32>(), any::<Vec<u8>>(), "(?s).{0,8}"), 0..4)) {
        let entries: Vec<_> =
            messages.iter().map(|(flag, body, text)| batch::Entry { flag: *flag, body, properties: text }).collect();
        let mut bytes = Vec::new();
        entries.iter().for_each(|entry| entry.write(&mut bytes).unwrap());
        prop_assert_eq!(batch::decode(&bytes), Ok(entries));
    }

    #[test]
    fn damage_never_yields_another_body(place: prop::sample::Index, byte: u8, id in "[0-9A-Fg订]{0,60}") {
        let mut bytes = encode(&sample());
        *place.get_mut(&mut bytes) = byte;
        let messages = StoredMessage::decode_all(&bytes).unwrap_or_default();
        prop_assert!(messages.iter().all(|message| message.body == sample().body));
        prop_assert!(batch::decode(&bytes).into_iter().flatten().all(|entry| entry.body.len() < bytes.len()));
        prop_assert!(OffsetId::parse(&id).is_none_or(|parsed| parsed.to_string() == id));
    }
}
