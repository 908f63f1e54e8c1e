//! A message as the Java library has it in AMQP: the topic in `app_id`, the tag as the routing key, and text headers.

use junctionmq_amqp::wire::{Field, Properties, TableBuf};
use junctionmq_message::Value;

use crate::message::{Envelope, present};
use crate::properties::{BUSINESS_KEY, CHECKS, ORDER_KEY, RETRIES, TAG};

/// The routing key of a message without a tag.
const NO_TAG: &str = "*";
const PERSISTENT: u8 = 2;

pub fn routing_key(envelope: &Envelope) -> &str {
    envelope.message.tag().unwrap_or(NO_TAG)
}

/// Adds the message's own headers to `headers`, and appends the properties to `out`. In a side queue the routing key
/// is the queue's name, so there the tag is a header.
pub fn write_properties(envelope: &Envelope, is_aside: bool, headers: &mut TableBuf, out: &mut Vec<u8>) {
    let message = &envelope.message;
    envelope.write_properties(|name, value| _ = headers.push(name, value));
    // The Java library's consumer fails without these three.
    headers.push(BUSINESS_KEY, message.key.as_str());
    for (name, count) in [(RETRIES, envelope.retries), (CHECKS, envelope.checks)] {
        if count == 0 {
            headers.push(name, "0")
        } else {
            headers.push(name, count.to_string().as_str())
        };
    }
    for (name, value) in [(ORDER_KEY, message.order_key()), (TAG, message.tag().filter(|_| is_aside))] {
        value.into_iter().for_each(|value| _ = headers.push(name, value));
    }
    let properties = Properties {
        headers: Some(headers.as_table()),
        delivery_mode: Some(PERSISTENT),
        message_id: present(&envelope.id).map(str::as_bytes),
        app_id: Some(message.topic.as_bytes()),
        ..Properties::default()
    };
    properties.encode(out);
}

pub fn begin(routing_key: &str, is_set_aside: bool) -> Envelope {
    let mut envelope = Envelope { is_set_aside, ..Envelope::blank() };
    if !is_set_aside && routing_key != NO_TAG {
        envelope.message.tag = routing_key.into();
    }
    envelope
}

pub fn read_properties(encoded: &[u8], envelope: &mut Envelope) {
    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
    let properties = match Properties::decode(encoded) {
        Ok(properties) => properties,
        Err(cause) => return envelope.damage = Some(cause.to_string()),
    };
    (envelope.id, envelope.message.topic) = (text(properties.message_id), text(properties.app_id));
    for (name, value) in properties.headers.unwrap_or_default().iter() {
        let name = String::from_utf8_lossy(name);
        match value {
            Field::Void => {}
            Field::String(bytes) => envelope.absorb(&name, &String::from_utf8_lossy(bytes)),
            other => envelope.absorb(&name, &Value::from(other).to_string()),
        }
    }
}
