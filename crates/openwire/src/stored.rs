//! The stored form of an OpenWire message's headers, which is the same whatever its connection negotiated.
//!
//! It holds only what the core's envelope does not: a version, the kind, a set of flags, the fields that those flags
//! name, and then the sender's `marshalledProperties` to the end. The body is the sender's `content`, untouched.

use junctionmq_message::codec::{Malformed, Reader};

use crate::wire::{Destination, DestinationKind, Message, MessageId, MessageKind, ProducerId, Text};

const VERSION: u8 = 1;

const COMPRESSED: u16 = 1;
const HAS_CONTENT: u16 = 1 << 1;
const CORRELATION_ID: u16 = 1 << 2;
const REPLY_TO: u16 = 1 << 3;
const JMS_TYPE: u16 = 1 << 4;
const GROUP_SEQUENCE: u16 = 1 << 5;
const USER_ID: u16 = 1 << 6;
const TEXT_VIEW: u16 = 1 << 7;
const ORIGINAL_DESTINATION: u16 = 1 << 8;
const BLOB_URL: u16 = 1 << 9;
const BLOB_MIME_TYPE: u16 = 1 << 10;
const BLOB_DELETED_BY_BROKER: u16 = 1 << 11;

/// Appends the headers and properties of `message`, whose id is `producer` and `id`.
#[cfg(any(test, feature = "server"))]
pub fn encode(message: &Message, id: &MessageId, producer: &ProducerId, out: &mut Vec<u8>) {
    use junctionmq_message::codec::Put;

    let texts = [
        (CORRELATION_ID, &message.correlation_id),
        (JMS_TYPE, &message.jms_type),
        (USER_ID, &message.user_id),
        (TEXT_VIEW, &id.text_view),
        (BLOB_URL, &message.remote_blob_url),
        (BLOB_MIME_TYPE, &message.blob_mime_type),
    ];
    let destinations = [(REPLY_TO, &message.reply_to), (ORIGINAL_DESTINATION, &message.original_destination)];
    let flags = [
        (COMPRESSED, message.compressed),
        (HAS_CONTENT, message.content.is_some()),
        (GROUP_SEQUENCE, message.group_sequence != 0),
        (BLOB_DELETED_BY_BROKER, message.blob_deleted_by_broker),
    ]
    .into_iter()
    .chain(texts.map(|(flag, text)| (flag, text.is_some())))
    .chain(destinations.map(|(flag, destination)| (flag, destination.is_some())));

    out.extend([VERSION, message.kind as u8]);
    out.put_uint(flags.filter(|(_, set)| *set).map(|(flag, _)| flag).sum::<u16>());
    out.put_blob(&*producer.connection_id);
    for number in [producer.session_id, producer.value, id.producer_sequence_id, message.timestamp] {
        out.put_uint(number.cast_unsigned());
    }
    texts.into_iter().filter_map(|(_, text)| text.as_deref()).for_each(|text| out.put_blob(text));
    for destination in destinations.into_iter().filter_map(|(_, destination)| destination.as_ref()) {
        out.push(destination.kind as u8);
        out.put_blob(&*destination.name);
    }
    if message.group_sequence != 0 {
        out.put_uint(message.group_sequence.cast_unsigned());
    }
    out.extend_from_slice(message.marshalled_properties.as_deref().unwrap_or_default());
}

/// What [`encode`] wrote.
pub struct Headers<'a> {
    /// The message without its properties and body. Its content is empty if it had one, and absent if not.
    pub message: Message,
    /// The sender's `marshalledProperties`.
    pub properties: &'a [u8],
}

pub fn decode(stored: &[u8]) -> Result<Headers<'_>, Malformed> {
    let mut input = Reader(stored);
    if input.byte()? != VERSION {
        return Err(Malformed("an OpenWire message is in a newer format than this build reads"));
    }
    let kind = MessageKind::from_code(input.byte()?).ok_or(Malformed("unknown kind of OpenWire message"))?;
    let flags: u16 = input.uint()?;
    let has = |flag| flags & flag != 0;
    let text = |input: &mut Reader, flag| has(flag).then(|| input.text().map(Text::from)).transpose();
    let destination = |input: &mut Reader, flag| has(flag).then(|| decode_destination(input)).transpose();
    let long = |input: &mut Reader| input.uint().map(u64::cast_signed);

    let input = &mut input;
    let producer = ProducerId { connection_id: input.text()?.into(), session_id: long(input)?, value: long(input)? };
    let producer_sequence_id = long(input)?;
    // The fields are read in the order that they are named here.
    let message = Message {
        timestamp: long(input)?,
        correlation_id: text(input, CORRELATION_ID)?,
        jms_type: text(input, JMS_TYPE)?,
        user_id: text(input, USER_ID)?,
        message_id: Some(MessageId {
            text_view: text(input, TEXT_VIEW)?,
            producer_id: Some(producer.clone()),
            producer_sequence_id,
            broker_sequence_id: 0,
        }),
        remote_blob_url: text(input, BLOB_URL)?,
        blob_mime_type: text(input, BLOB_MIME_TYPE)?,
        reply_to: destination(input, REPLY_TO)?,
        original_destination: destination(input, ORIGINAL_DESTINATION)?,
        group_sequence: if has(GROUP_SEQUENCE) { input.uint::<u32>()?.cast_signed() } else { 0 },
        kind,
        producer_id: Some(producer),
        compressed: has(COMPRESSED),
        content: has(HAS_CONTENT).then(Default::default),
        blob_deleted_by_broker: has(BLOB_DELETED_BY_BROKER),
        ..Message::default()
    };
    Ok(Headers { message, properties: input.0 })
}

fn decode_destination(input: &mut Reader) -> Result<Destination, Malformed> {
    let kind = DestinationKind::from_code(input.byte()?).ok_or(Malformed("unknown kind of destination"))?;
    Ok(Destination { kind, name: input.text()?.into() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn message(kind: MessageKind, text_view: Option<Text>) -> Message {
        let producer_id = Some(ProducerId { connection_id: "ID:c".into(), session_id: 1, value: 2 });
        let id =
            MessageId { text_view, producer_id: producer_id.clone(), producer_sequence_id: 300, broker_sequence_id: 0 };
        Message { kind, producer_id, message_id: Some(id), timestamp: 5, ..Message::default() }
    }

    fn check(headers: Message, properties: &'static [u8], golden: &[u8]) {
        let sent = Message { marshalled_properties: Some(properties.into()), ..headers.clone() };
        let mut stored = Vec::new();
        encode(&sent, sent.message_id.as_ref().unwrap(), sent.producer_id.as_ref().unwrap(), &mut stored);
        assert_eq!(stored.escape_ascii().to_string(), golden.escape_ascii().to_string());
        let read = decode(golden).unwrap();
        assert_eq!((read.message, read.properties), (headers, properties));
    }

    #[test]
    fn a_bare_message_keeps_its_stored_bytes() {
        check(message(MessageKind::Plain, None), b"", b"\x01\x17\x00\x04ID:c\x01\x02\xac\x02\x05");
    }

    #[test]
    fn a_message_with_every_header_keeps_its_stored_bytes() {
        let headers = Message {
            compressed: true,
            content: Some(Vec::new()),
            correlation_id: Some("订".into()),
            jms_type: Some("type".into()),
            user_id: Some("user".into()),
            remote_blob_url: Some("url".into()),
            blob_mime_type: Some("mime".into()),
            blob_deleted_by_broker: true,
            reply_to: Some(Destination { kind: DestinationKind::TempQueue, name: "r".into() }),
            original_destination: Some(Destination { kind: DestinationKind::Topic, name: "o".into() }),
            group_sequence: -1,
            ..message(MessageKind::Blob, Some("view".into()))
        };
        let golden =
            b"\x01\x1d\xff\x1f\x04ID:c\x01\x02\xac\x02\x05\x03\xe8\xae\xa2\x04type\x04user\x04view\x03url\x04mime\
            \x66\x01r\x65\x01o\xff\xff\xff\xff\x0f\0\0\0\0";
        check(headers, b"\0\0\0\0", golden);
    }

    #[test]
    fn a_newer_format_is_named_as_such() {
        assert!(decode(b"\x02\x17").err().unwrap().to_string().contains("newer format"));
    }

    proptest! {
        #[test]
        fn damaged_headers_never_panic(rest: Vec<u8>) {
            let _ = decode(&[&[VERSION, MessageKind::Text as u8], &rest[..]].concat());
        }
    }
}
