//! From a stored message to AMQP content: the headers that the broker adds, and messages of other protocols.

use std::borrow::Cow;

use junctionmq_core::{Delivery, QueueKind};
use junctionmq_message::{
    Death, Envelope, Expiry, Format, Message, ReplyTo, Timestamp, TranslateError, View, property,
};

use super::inbound::{MAX_WAIT_MS, milliseconds};
use super::{DELAY, DELIVER_AFTER, Rewriter, stored_properties};
use crate::wire::{Field, FieldTable, Properties, SHORT_STRING_MAX_BYTES, TableBuf};

const DEATHS: &str = "x-death";
const FIRST_DEATH: [&str; 3] = ["x-first-death-exchange", "x-first-death-queue", "x-first-death-reason"];
const LAST_DEATH: [&str; 3] = ["x-last-death-exchange", "x-last-death-queue", "x-last-death-reason"];
const DELIVERY_COUNT: &str = "x-delivery-count";
const STREAM_OFFSET: &str = "x-stream-offset";

/// What one delivery adds to its message's headers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Marks {
    /// How many deliveries from a quorum queue have failed.
    pub delivery_count: Option<u64>,
    /// The message's place in a stream.
    pub stream_offset: Option<u64>,
}

impl Marks {
    pub fn of(delivery: &Delivery) -> Self {
        Self {
            delivery_count: Some(delivery.returns.into())
                .filter(|n| *n > 0 && delivery.queue_kind == QueueKind::Quorum),
            stream_offset: (delivery.queue_kind == QueueKind::Stream).then_some(delivery.offset),
        }
    }
}

impl Rewriter {
    /// The property bytes to deliver: `stored` itself, unless the envelope or the marks have something to add.
    #[inline]
    pub(crate) fn for_delivery<'a>(
        &'a mut self,
        envelope: &Envelope<'_>,
        stored: &'a [u8],
        marks: Marks,
    ) -> Result<&'a [u8], TranslateError> {
        if envelope.deaths.is_empty() && envelope.schedule.is_none() && marks == Marks::default() {
            return Ok(stored);
        }
        let mut properties = stored_properties(stored)?;
        if !envelope.deaths.is_empty() {
            properties.expiration = None;
        }
        self.headers.clear();
        annotate(&mut self.headers, properties.headers.unwrap_or_default(), envelope, marks);
        Ok(self.finish(properties))
    }
}

/// Copies the sender's headers and adds the broker's, which replace any of the same name.
pub(super) fn annotate(out: &mut TableBuf, sent: FieldTable<'_>, envelope: &Envelope<'_>, marks: Marks) {
    let counters = [(DELIVERY_COUNT, marks.delivery_count), (STREAM_OFFSET, marks.stream_offset)];
    let replaced = |key: &[u8]| {
        let mut of_deaths = [DEATHS].iter().chain(&FIRST_DEATH).chain(&LAST_DEATH);
        counters.iter().any(|(name, count)| count.is_some() && name.as_bytes() == key)
            || (!envelope.deaths.is_empty() && of_deaths.any(|name| name.as_bytes() == key))
    };
    // The delayed-message plugin negates a delay that has been served, so that publishing the message again is immediate.
    let delay_served = envelope.schedule.is_some() && sent.get(DELIVER_AFTER).is_none();
    for (key, value) in sent.iter().filter(|(key, _)| !replaced(key)) {
        let delay = (delay_served && key == DELAY.as_bytes()).then(|| milliseconds(value)).flatten();
        out.push(key, delay.map_or(value, |ms| Field::I64(-ms.saturating_abs())));
    }
    push_deaths(out, &envelope.deaths);
    for (name, count) in counters {
        if let Some(count) = count {
            out.push(name, long(count));
        }
    }
}

fn long(count: u64) -> Field<'static> {
    Field::I64(count.try_into().unwrap_or(i64::MAX))
}

fn push_deaths(out: &mut TableBuf, deaths: &[Death<'_>]) {
    let Some(last) = deaths.first() else { return };
    let first = deaths.iter().find(|death| death.first).unwrap_or(last);
    let tables: Vec<_> = deaths.iter().map(death_table).collect();
    out.push_array(DEATHS, tables.iter().map(|table| Field::Table(table.as_table())));
    for ([exchange, queue, why], death) in [(FIRST_DEATH, first), (LAST_DEATH, last)] {
        out.push(exchange, death.exchange).push(queue, death.queue).push(why, death.reason.name());
    }
}

fn death_table(death: &Death<'_>) -> TableBuf {
    let mut table = TableBuf::default();
    table
        .push("count", long(death.count))
        .push("reason", death.reason.name())
        .push("queue", death.queue)
        .push("time", Field::Timestamp(death.time / 1000))
        .push("exchange", death.exchange)
        .push_array("routing-keys", death.routing_keys.iter().copied().map(Field::from));
    if let Expiry::AfterMs(ms) = death.expiry {
        table.push("original-expiration", ms.to_string().as_str());
    }
    if let Some(cause) = death.cause {
        table.push("cause", cause);
    }
    table
}

/// The encoded properties and the body that an AMQP sender would have given a message of another `format`.
pub(crate) fn translate<'a>(
    format: &dyn Format,
    message: &Message<'a>,
    body_limit_bytes: usize,
    now: Timestamp,
) -> Result<(Vec<u8>, Cow<'a, [u8]>), TranslateError> {
    let (mut view, body) = (format.view(message)?, format.body(message, body_limit_bytes)?);
    view.content_type = view.content_type.or_else(|| body.content_type().map(str::to_owned));
    Ok((properties_of(view, &message.envelope, now)?, body.into_bytes()))
}

fn properties_of(mut view: View, envelope: &Envelope<'_>, now: Timestamp) -> Result<Vec<u8>, TranslateError> {
    let mut names = view.properties.iter().map(|(name, _)| name).chain([envelope.exchange, envelope.routing_key]);
    if let Some(name) = names.find(|name| name.len() > SHORT_STRING_MAX_BYTES) {
        let start = &name[..name.floor_char_boundary(40)];
        return Err(TranslateError(format!("the name or key {start:?}... is longer than AMQP's 255 bytes")));
    }
    drop(names);
    if let Some(group) = envelope.group {
        view.properties.insert(property::GROUP, group);
    }
    let reply_to = view.reply_to.map(|address| match address {
        ReplyTo::Queue(queue) => queue,
        // Spring AMQP reads `exchange/key` as an address.
        ReplyTo::Topic(exchange) => exchange + "/",
    });
    let mut headers = TableBuf::from(&view.properties);
    let expiration = envelope.expires_at().map(|time| time.saturating_sub(now).min(MAX_WAIT_MS).to_string());
    let properties = Properties {
        content_type: short(&view.content_type, "x-content-type", &mut headers),
        correlation_id: short(&view.correlation_id, "x-correlation-id", &mut headers),
        reply_to: short(&reply_to, "x-reply-to", &mut headers),
        message_id: short(&view.id, "x-message-id", &mut headers),
        kind: short(&view.kind, "x-type", &mut headers),
        headers: Some(headers.as_table()).filter(|table| !table.as_bytes().is_empty()),
        delivery_mode: Some(1 + u8::from(envelope.persistent)),
        priority: envelope.priority,
        expiration: expiration.as_deref().map(str::as_bytes),
        timestamp: view.sent.map(|ms| ms / 1000),
        // AMQP receivers take `user_id` as checked by the broker, which another protocol's claim is not.
        ..Default::default()
    };
    Ok(properties.to_vec())
}

/// `text` as a property, unless it is too long for one and goes into the header `overflow`.
fn short<'t>(text: &'t Option<String>, overflow: &str, headers: &mut TableBuf) -> Option<&'t [u8]> {
    let text = text.as_deref()?;
    if text.len() > SHORT_STRING_MAX_BYTES {
        headers.push(overflow, text);
        return None;
    }
    Some(text.as_bytes())
}
