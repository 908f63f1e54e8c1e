//! A message of any protocol as JSON.

use std::borrow::Cow;

use junctionmq_core::{Browsed, Holder, MessageState, Options, Target};
use junctionmq_message::{Body, Death, DeathReason, DeathSite, FormatId, Message, ReplyTo, TranslateError, View};
use serde_json::{Value, json};

use crate::{json, transfer};

pub fn protocol(format: FormatId) -> &'static str {
    match format {
        FormatId::AMQP => "amqp",
        FormatId::OPENWIRE => "openwire",
        FormatId::STOMP => "stomp",
        FormatId::ROCKETMQ => "rocketmq",
        _ => "unknown",
    }
}

/// The body as other protocols get it, and its type.
pub fn body<'a>(message: &Message<'a>, options: &Options) -> Result<(Cow<'a, [u8]>, &'static str), TranslateError> {
    let body = options.formats.of(message)?.body(message, options.max_message_bytes)?;
    let kind = match body {
        Body::Bytes(_) => "bytes",
        Body::Text(_) => "text",
        Body::Map(_) => "map",
        Body::List(_) => "list",
        Body::Object(_) => "object",
    };
    Ok((body.into_bytes(), kind))
}

/// A message with at most `most_bytes` of its body. What cannot be decoded is said so, and shown as it is stored.
pub fn message(number: u64, message: &Message<'_>, options: &Options, most_bytes: usize) -> Value {
    let (envelope, view) = (&message.envelope, options.formats.of(message).and_then(|format| format.view(message)));
    let body = body(message, options);
    let unreadable = view.as_ref().err().or(body.as_ref().err()).map(ToString::to_string);
    let (view, (body, kind)) = (view.unwrap_or_default(), body.unwrap_or((message.body.into(), "bytes")));
    let keys = view.properties.get("KEYS").map(ToString::to_string).unwrap_or_default();
    let mut shown = json!({
        "number": number.to_string(),
        "protocol": protocol(envelope.format),
        "id": view.id,
        "keys": keys.split_whitespace().collect::<Value>(),
        "tag": envelope.routing_key,
        "exchange": envelope.exchange,
        "arrived": envelope.arrived,
        "headers": headers(message, &view),
        "properties": json::of_table(&view.properties),
        "body_type": kind,
        "truncated": body.len() > most_bytes,
        "unreadable": unreadable,
        "deaths": envelope.deaths.iter().map(death).collect::<Value>(),
    });
    let is_binary = body.iter().take(most_bytes).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    json::extend(&mut shown, transfer::payload(&body, most_bytes, is_binary));
    shown
}

fn headers(message: &Message<'_>, view: &View) -> Value {
    let envelope = &message.envelope;
    let reply_to = view.reply_to.as_ref().map(|address| match address {
        ReplyTo::Queue(name) => name.clone(),
        ReplyTo::Topic(name) => format!("topic://{name}"),
    });
    let headers = [
        ("persistent", json!(envelope.persistent)),
        ("priority", json!(envelope.priority)),
        ("timestamp", json!(view.sent)),
        ("expires", json!(envelope.expires_at())),
        ("correlation_id", json!(view.correlation_id)),
        ("reply_to", json!(reply_to)),
        ("type", json!(view.kind)),
        ("content_type", json!(view.content_type)),
        ("user", json!(view.user)),
        ("group", json!(envelope.group)),
    ];
    headers.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

pub fn reason(reason: DeathReason) -> &'static str {
    match reason {
        DeathReason::Rejected => "rejected",
        DeathReason::Expired => "expired",
        DeathReason::Overflow => "maxlen",
        DeathReason::DeliveryLimit => "delivery_limit",
    }
}

fn death(death: &Death<'_>) -> Value {
    let (kind, reason) = match death.site {
        DeathSite::Queue => ("queue", reason(death.reason)),
        DeathSite::Checks => ("half", "undecided"),
        DeathSite::Pops | DeathSite::Retries(_) | DeathSite::Translation => ("group", reason(death.reason)),
    };
    json!({
        "kind": kind,
        "name": death.queue,
        "exchange": death.exchange,
        "routing_keys": death.routing_keys,
        "reason": reason,
        "cause": death.cause,
        "count": death.count,
        "time": death.time,
    })
}

pub fn holder(holder: &Holder) -> Value {
    json!({
        "connection": holder.connection,
        "protocol": holder.protocol,
        "user": holder.user,
        "consumer": holder.consumer,
    })
}

/// A message with what is happening to it in its place.
pub fn browsed(found: &Browsed, is_held: bool, options: &Options, most_bytes: usize) -> Value {
    let stored = found.message();
    let (state, holder) = match &found.state {
        MessageState::Waiting => ("waiting", None),
        MessageState::InFlight(who) => ("in_flight", Some(holder(who))),
        MessageState::InTransaction => ("in_transaction", None),
        MessageState::Leaving => ("leaving", None),
        MessageState::Stored => ("stored", None),
        MessageState::Delayed => ("delayed", None),
        MessageState::Half => ("half", None),
    };
    let destination = is_held.then(|| match found.destination() {
        Target::Queue(name) => json!({ "kind": "queue", "name": name }),
        Target::Exchange(name) => json!({ "kind": "topic", "name": name }),
    });
    let schedule = stored.envelope.schedule.filter(|_| is_held).map(|schedule| {
        let repeat = if schedule.repeat == u32::MAX { -1 } else { i64::from(schedule.repeat) };
        json!({
            "delay_ms": schedule.delay_ms,
            "period_ms": schedule.period_ms,
            "repeat": repeat,
            "cron": schedule.cron,
        })
    });
    let mut shown = message(found.number, &stored, options, most_bytes);
    json::extend(
        &mut shown,
        json!({
            "state": state,
            "holder": holder,
            "returns": found.returns,
            "partition": found.partition,
            "offset": found.offset,
            "due": found.due,
            "destination": destination,
            "schedule": schedule,
            "producer_group": stored.envelope.origin.filter(|_| found.state == MessageState::Half),
        }),
    );
    shown
}
