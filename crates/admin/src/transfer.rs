//! Publishing and getting messages over HTTP, as an AMQP client would.

use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use junctionmq_amqp::wire::{Properties, SHORT_STRING_MAX_BYTES, TableBuf};
use junctionmq_core::{ChannelId, Delivery, Event, Outcome, Session, Target};
use junctionmq_message::{Table, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::exchanges::named;
use crate::extract::{Body, Named, Path, whole};
use crate::{ApiError, ApiResult, App, json};

pub const MAX_PUBLISH_BYTES: usize = 32 << 20;
/// One get ends with the message that brings it to this many, or to this size.
const MAX_GOT: (usize, usize) = (10_000, 64 << 20);

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/exchanges/{vhost}/{name}/publish", post(publish).layer(DefaultBodyLimit::max(MAX_PUBLISH_BYTES)))
        .route("/api/queues/{vhost}/{name}/get", post(get))
}

/// A body in a request.
#[derive(Deserialize)]
pub struct Payload {
    payload: String,
    #[serde(default)]
    payload_encoding: Encoding,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[default]
    #[serde(alias = "auto")]
    String,
    Base64,
}

impl Payload {
    pub fn into_bytes(self) -> ApiResult<Vec<u8>> {
        match self.payload_encoding {
            Encoding::String => Ok(self.payload.into_bytes()),
            Encoding::Base64 => STANDARD
                .decode(self.payload)
                .map_err(|cause| ApiError::bad_request(format!("the payload is not Base64: {cause}"))),
        }
    }
}

/// A body in an answer: its first `most_bytes`, as text if they are that and `as_base64` is not set.
pub fn payload(body: &[u8], most_bytes: usize, as_base64: bool) -> Value {
    let text = str::from_utf8(body).ok().filter(|_| !as_base64);
    let (payload, encoding) = match text {
        Some(text) => (text[..text.floor_char_boundary(most_bytes)].to_owned(), "string"),
        None => (STANDARD.encode(&body[..body.len().min(most_bytes)]), "base64"),
    };
    json!({ "payload": payload, "payload_encoding": encoding, "payload_bytes": body.len() })
}

#[derive(Deserialize)]
struct Publish {
    #[serde(default)]
    routing_key: String,
    #[serde(default, deserialize_with = "json::table")]
    properties: Table,
    #[serde(flatten)]
    payload: Payload,
}

/// Lists AMQP's text properties once, for reading and for writing.
macro_rules! texts {
    ($p:ident) => {
        [
            ("content_type", &mut $p.content_type),
            ("content_encoding", &mut $p.content_encoding),
            ("correlation_id", &mut $p.correlation_id),
            ("reply_to", &mut $p.reply_to),
            ("expiration", &mut $p.expiration),
            ("message_id", &mut $p.message_id),
            ("type", &mut $p.kind),
            ("user_id", &mut $p.user_id),
            ("app_id", &mut $p.app_id),
            ("cluster_id", &mut $p.cluster_id),
        ]
    };
}

fn read_properties<'a>(given: &'a Table, headers: &'a mut Option<TableBuf>) -> ApiResult<Properties<'a>> {
    use junctionmq_message::Value::{List, Null, Table};
    let wrong = |name: &str, expected: &str| ApiError::bad_request(format!("the property {name} must be {expected}"));
    let present = |name: &str| given.get(name).filter(|value| **value != Null);
    let number = |name: &str, most: u64| {
        let read = |value: &junctionmq_message::Value| value.to_string().parse().ok().filter(|number| *number <= most);
        present(name)
            .map(|value| read(value).ok_or_else(|| wrong(name, &format!("a whole number up to {most}"))))
            .transpose()
    };
    *headers = match present("headers") {
        Some(Table(table)) => Some(table.into()),
        Some(List(items)) if items.is_empty() => None,
        Some(_) => return Err(wrong("headers", "an object")),
        None => None,
    };
    let mut properties = Properties {
        headers: headers.as_ref().map(TableBuf::as_table),
        delivery_mode: number("delivery_mode", 2)?.map(|mode| mode as u8),
        priority: number("priority", 255)?.map(|priority| priority as u8),
        timestamp: number("timestamp", u64::MAX)?,
        ..Properties::default()
    };
    for (name, property) in texts!(properties) {
        if let Some(value) = present(name) {
            let text = value.as_str().filter(|text| text.len() <= SHORT_STRING_MAX_BYTES);
            *property = Some(text.ok_or_else(|| wrong(name, "a string of at most 255 bytes"))?.as_bytes());
        }
    }
    Ok(properties)
}

fn show_properties(mut properties: Properties<'_>) -> Value {
    let texts = texts!(properties).map(|(name, text)| (name, text.map(String::from_utf8_lossy).into()));
    let others = [
        ("headers", properties.headers.map(|headers| json::of_table(&headers.into())).into()),
        ("delivery_mode", properties.delivery_mode.into()),
        ("priority", properties.priority.into()),
        ("timestamp", properties.timestamp.into()),
    ];
    texts.into_iter().chain(others).filter(|(_, value): &(_, Value)| !value.is_null()).collect()
}

async fn publish(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(body): Body<Publish>,
) -> ApiResult<Json<Value>> {
    if body.routing_key.len() > SHORT_STRING_MAX_BYTES {
        return Err(ApiError::bad_request("the routing key is longer than 255 bytes"));
    }
    let (mut headers, payload) = (None, body.payload.into_bytes()?);
    let properties = read_properties(&body.properties, &mut headers)?;
    let published = caller.publish(&vhost, |core, channel| {
        if properties.user_id.is_some_and(|claimed| !core.may_send_as(claimed)) {
            return Err(ApiError::bad_request(format!("the property user_id must be '{}'", caller.user())));
        }
        let store = |message: junctionmq_message::Message<'_>| {
            core.publish(channel, &[Target::Exchange(named(&name))], message, None)
        };
        Ok(junctionmq_amqp::with_published(&body.routing_key, properties, &payload, store)
            .map_err(ApiError::bad_request)??)
    });
    match published.await? {
        published if published.refused => Err(ApiError::bad_request("a queue is full, and refused the message")),
        published => Ok(Json(json!({ "routed": published.routed }))),
    }
}

#[derive(Deserialize)]
struct Get {
    #[serde(deserialize_with = "whole")]
    count: usize,
    ackmode: AckMode,
    #[serde(default)]
    encoding: Encoding,
    #[serde(default = "untruncated", deserialize_with = "whole")]
    truncate: usize,
}

fn untruncated() -> usize {
    usize::MAX
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum AckMode {
    AckRequeueTrue,
    AckRequeueFalse,
    RejectRequeueTrue,
    RejectRequeueFalse,
}

async fn get(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(body): Body<Get>,
) -> ApiResult<Json<Vec<Value>>> {
    let (mut session, channel) = caller.session(&vhost)?;
    let (mut messages, mut bytes) = (Vec::new(), 0);
    while messages.len() < body.count.min(MAX_GOT.0)
        && bytes < MAX_GOT.1
        && let Some((delivery, now)) = take(&mut session, channel, &name).await?
    {
        let (properties, content) = match junctionmq_amqp::delivered(&delivery, session.options(), now) {
            Ok(delivered) => delivered,
            Err(cause) => {
                return Err(ApiError::bad_request(format!(
                    "message {} has no form in AMQP: {cause}; browse it instead",
                    messages.len() + 1
                )));
            }
        };
        let envelope = delivery.message().envelope;
        let is_direct = envelope.exchange.is_empty() && envelope.routing_key.is_empty();
        let mut message = json!({
            "exchange": envelope.exchange,
            "routing_key": if is_direct { &name } else { envelope.routing_key },
            "redelivered": delivery.redelivered,
            "message_count": delivery.remaining,
            "properties": show_properties(Properties::decode(&properties).map_err(ApiError::bad_request)?),
        });
        json::extend(&mut message, payload(&content, body.truncate, matches!(body.encoding, Encoding::Base64)));
        bytes += properties.len() + content.len().min(body.truncate);
        messages.push(message);
    }
    let (outcome, action) = match body.ackmode {
        AckMode::AckRequeueTrue | AckMode::RejectRequeueTrue => (Outcome::Requeue, None),
        AckMode::AckRequeueFalse => (Outcome::Accept, Some("message.take")),
        AckMode::RejectRequeueFalse => (Outcome::Reject(None), Some("message.reject")),
    };
    let count = session.lock().settle(channel, 1..=u64::MAX, outcome, None)?;
    caller
        .audit_if(
            action.is_some() && count > 0,
            action.unwrap_or_default(),
            &vhost,
            &name,
            json!({ "messages": count }),
        )
        .await?;
    Ok(Json(messages))
}

/// The queue's first message, and the time.
async fn take(session: &mut Session<()>, channel: ChannelId, queue: &str) -> ApiResult<Option<(Delivery, Timestamp)>> {
    let now = {
        let mut core = session.lock();
        core.get(channel, queue, false)?;
        // A message that cannot be read is never delivered, so the reply is what ends the wait.
        core.reply(channel, ());
        core.now()
    };
    let mut events = Vec::new();
    while !events.iter().any(|event| matches!(event, Event::Reply(..))) {
        session.next(&mut events).await?;
    }
    Ok(events
        .into_iter()
        .find_map(|event| if let Event::Delivery(delivery) = event { Some((delivery, now)) } else { None }))
}
