//! A message in JMS: a `BytesMessage` with text properties. Any other kind is read too.

use junctionmq_message::{Table, Value};
use junctionmq_openwire::wire::{self, Destination, DestinationKind, MessageKind, Text, typed};

use crate::backend::MAX_RECEIVED_BYTES;
use crate::message::{Envelope, present};
use crate::properties::{CHECKS, ID, KEYS, RETRIES, TAG, TOPIC};
use crate::{ErrorKind, Result};

const USUAL_PRIORITY: i8 = 4;

pub fn topic(name: &str) -> Destination {
    Destination { kind: DestinationKind::Topic, name: format!("VirtualTopic.{name}").into() }
}

pub fn queue(name: &str) -> Destination {
    Destination { kind: DestinationKind::Queue, name: name.into() }
}

/// The message for a side queue, or else for its topic. It still needs its ids.
pub fn write(envelope: &Envelope, side_queue: Option<&str>) -> Result<wire::Message> {
    let (message, mut properties) = (&envelope.message, Table::new());
    let mut add =
        |name: &str, value: &str| properties.0.extend(present(value).map(|value| (name.into(), value.into())));
    envelope.write_properties(&mut add);
    // The scheduler gives a message a new `JMSMessageID`, as does each retry.
    [(ID, &envelope.id), (TAG, &message.tag), (KEYS, &message.key)]
        .into_iter()
        .for_each(|(name, value)| add(name, value));
    match (side_queue, envelope.time_left().as_millis()) {
        (Some(_), _) => {
            add(TOPIC, &message.topic);
            add(RETRIES, &envelope.retries.to_string());
            add(CHECKS, &envelope.checks.to_string());
        }
        (None, 0) => {}
        (None, delay_ms) => properties.insert("AMQ_SCHEDULED_DELAY", Value::I64(delay_ms as i64)),
    }
    let mut encoded = Vec::new();
    typed::encode_map(&properties, &mut encoded).map_err(|cause| ErrorKind::InvalidMessage.because(cause))?;
    Ok(wire::Message {
        kind: MessageKind::Bytes,
        destination: Some(side_queue.map_or_else(|| topic(&message.topic), queue)),
        group_id: message.order_key().map(Text::from),
        persistent: true,
        priority: USUAL_PRIORITY,
        timestamp: crate::stamps::now_ms().cast_signed(),
        content: Some(message.body.to_vec()),
        marshalled_properties: Some(encoded),
        ..wire::Message::default()
    })
}

/// `topic` is that of the queue, unless it is a side queue. What cannot be decoded is kept as it came.
pub fn read(message: wire::Message, topic: Option<&str>) -> Envelope {
    let mut envelope = Envelope { is_set_aside: topic.is_none(), ..Envelope::blank() };
    envelope.message.topic = topic.unwrap_or_default().into();
    envelope.message.order_key = message.group_id.as_deref().unwrap_or_default().into();
    let properties = typed::decode_map(message.marshalled_properties.as_deref().unwrap_or_default());
    for (name, value) in properties.iter().flat_map(Table::iter) {
        match (name, value) {
            (_, Value::Null) => {}
            (ID, Value::Text(id)) => id.clone_into(&mut envelope.id),
            (TOPIC, Value::Text(own)) if topic.is_none() => own.clone_into(&mut envelope.message.topic),
            (_, Value::Text(text)) => envelope.absorb(name, text),
            (_, other) => envelope.absorb(name, &other.to_string()),
        }
    }
    if envelope.id.is_empty() {
        envelope.id = message.message_id.unwrap_or_default().to_string();
    }
    let mut body = message.content.unwrap_or_default();
    envelope.damage = properties.err().map(|cause| cause.to_string());
    if message.kind != MessageKind::Bytes || message.compressed {
        match wire::decode_body(message.kind, &body, message.compressed, MAX_RECEIVED_BYTES) {
            Ok(decoded) => body = decoded.into_bytes().into_owned(),
            Err(cause) => envelope.damage = Some(cause.to_string()),
        }
    }
    envelope.message.body = body.into();
    envelope
}
