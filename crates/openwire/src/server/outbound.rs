//! A stored message as an OpenWire consumer gets it, whichever protocol sent it.
//!
//! OpenWire's own keep their content and, unless the broker adds some, their properties byte for byte.

use junctionmq_connection::Link;
use junctionmq_core::{Delivery, Options};
use junctionmq_jms as jms;
use junctionmq_message::property::{GROUP, GROUP_SEQUENCE};
use junctionmq_message::{FormatId, Message as Stored, Table, TranslateError, Value};

use super::destinations::{is_readable, spell};
use crate::format::{id_of_copy, unreadable};
use crate::stored;
use crate::wire::{self, Command, Encoder, Message, MessageId, ProducerId, Text, WireError, typed};

/// The way to the client.
pub struct Output<'a> {
    pub encoder: &'a mut Encoder,
    pub link: &'a mut Link,
}

impl Output<'_> {
    pub fn try_send(&mut self, command: &Command) -> Result<(), WireError> {
        self.encoder.encode(0, false, command, &mut self.link.out)
    }

    /// A client would wait for ever for an answer that cannot be encoded, so that closes the connection.
    pub fn send(&mut self, command: &Command) {
        if let Err(error) = self.try_send(command) {
            self.link.fail(error);
        }
    }
}

/// The producer of messages that no OpenWire client sent.
pub fn broker_producer(session_id: i64, value: i64) -> ProducerId {
    ProducerId { connection_id: "ID:junctionmq".into(), session_id, value }
}

/// The message of `delivery`, as `consumer` reports it.
pub fn message(delivery: &Delivery, consumer: &jms::Consumer, options: &Options) -> Result<Message, TranslateError> {
    let stored = delivery.message();
    let (envelope, number) = (&stored.envelope, delivery.number);
    let mut message = match envelope.format {
        FormatId::OPENWIRE => own(&stored, number)?,
        _ => translated(&stored, number, options)?,
    };
    let destination = spell(consumer.destination_of(delivery, envelope.exchange));
    if !is_readable(&destination) {
        return Err(unfit(format_args!("{:?} is not a valid name for a destination", destination.name)));
    }
    let original_destination = jms::original_destination(envelope, &delivery.queue).map(spell);
    let time = |ms: u64| i64::try_from(ms).unwrap_or(i64::MAX);
    Ok(Message {
        producer_id: message.message_id.as_ref().and_then(|id| id.producer_id.clone()),
        destination: Some(destination),
        original_destination: original_destination.or(message.original_destination.take()).filter(is_readable),
        reply_to: message.reply_to.take().filter(is_readable),
        group_id: envelope.group.map(Text::from),
        group_first_for_consumer: delivery.first_in_group,
        persistent: envelope.persistent,
        priority: jms::priority(envelope).cast_signed(),
        expiration: envelope.expires_at().map_or(0, time),
        redelivery_counter: delivery.returns.max(delivery.redelivered.into()).try_into().unwrap_or(i32::MAX),
        broker_in_time: time(envelope.arrived),
        ..message
    })
}

fn own(stored: &Stored, number: u64) -> Result<Message, TranslateError> {
    let stored::Headers { mut message, properties } = stored::decode(stored.properties).map_err(unreadable)?;
    message.message_id = message.message_id.map(|id| id_of_copy(id, &stored.envelope));
    message.content = message.content.map(|_| stored.body.to_vec());
    message.marshalled_properties = if jms::adjusts_properties(&stored.envelope) {
        adjusted(typed::decode_map(properties).map_err(unreadable)?, stored, number)?
    } else {
        (!properties.is_empty()).then(|| properties.to_vec())
    };
    Ok(message)
}

fn translated(stored: &Stored, number: u64, options: &Options) -> Result<Message, TranslateError> {
    let format = options.formats.of(stored)?;
    let mut view = format.view(stored)?;
    let (kind, content) = wire::encode_body(format.body(stored, options.max_message_bytes)?, false).map_err(unfit)?;
    // Modified UTF-8 can double a text, and a client drops its connection on a frame over the agreed size.
    if content.len() > options.max_message_bytes + size_of::<i32>() {
        return Err(unfit(format_args!("its body would take {} bytes, over the size limit", content.len())));
    }
    view.properties.remove(GROUP);
    let group_sequence = view.properties.remove(GROUP_SEQUENCE).as_ref().and_then(Value::as_int);
    // In ActiveMQ this STOMP header is a property like any other.
    if let Some(content_type) = view.content_type.filter(|_| stored.envelope.format == FormatId::STOMP) {
        view.properties.insert("content-type", content_type);
    }
    // The client tells messages apart by producer and sequence. Its duplicate check walks the gap between two
    // sequences, and message numbers are far apart, so the number goes into the producer.
    let id = MessageId {
        text_view: view.id.map(Text::from),
        producer_id: Some(broker_producer(stored.envelope.repetition.cast_signed(), number.cast_signed())),
        producer_sequence_id: 1,
        broker_sequence_id: 0,
    };
    Ok(Message {
        kind,
        content: Some(content),
        message_id: Some(id),
        correlation_id: view.correlation_id.map(Text::from),
        reply_to: view.reply_to.map(jms::Destination::from_reply_address).map(spell),
        jms_type: view.kind.map(Text::from),
        timestamp: view.sent.unwrap_or(stored.envelope.arrived).try_into().unwrap_or(i64::MAX),
        user_id: view.user.map(Text::from),
        group_sequence: group_sequence.and_then(|sequence| sequence.try_into().ok()).unwrap_or(0),
        marshalled_properties: adjusted(view.properties, stored, number)?,
        ..Message::default()
    })
}

fn adjusted(mut properties: Table, stored: &Stored, number: u64) -> Result<Option<Vec<u8>>, TranslateError> {
    jms::adjust_properties(&mut properties, &stored.envelope, number);
    let mut bytes = Vec::new();
    typed::encode_map(&properties, &mut bytes).map_err(unfit)?;
    Ok((!properties.is_empty()).then_some(bytes))
}

pub fn unfit(cause: impl std::fmt::Display) -> TranslateError {
    TranslateError(format!("OpenWire cannot carry the message: {cause}"))
}
