//! Makes a message of a `SEND` frame, as ActiveMQ makes a JMS message of one.

use std::collections::HashSet;

use junctionmq_core::Locked;
use junctionmq_jms::{self as jms, Destination, Error};
use junctionmq_message::property::{GROUP, GROUP_SEQUENCE};
use junctionmq_message::{Envelope, Expiry, FormatId, Message, Table, Timestamp, View};

use super::addresses::is_explicit;
use super::request::{flag, name, number, required};
use super::state::State;
use super::{Reply, refusal};
use crate::format::{self, BodyKind, StompFormat};
use crate::transformation::Transformation;
use crate::wire::Frame;

/// Headers that are never properties, in either direction. They steer the protocol, or only the broker may set them.
pub const RESERVED: [&str; 14] = [
    "ack",
    "content-length",
    "destination",
    "expires",
    "JMSXUserID",
    "message-id",
    "original-destination",
    "persistent",
    "priority",
    "receipt",
    "redelivered",
    "subscription",
    "timestamp",
    "transaction",
];
/// Headers of a `SEND` that have a place of their own in the message.
const MAPPED: [&str; 7] =
    ["content-type", "correlation-id", "JMSCorrelationID", "type", "JMSType", GROUP, GROUP_SEQUENCE];

/// A message that lacks only what the connection and the core add.
pub struct Outgoing<'f> {
    destinations: &'f str,
    reply_to: Option<&'f str>,
    transaction: Option<&'f str>,
    envelope: Envelope<'f>,
    view: View,
    kind: BodyKind,
    body: &'f [u8],
}

impl<'f> Outgoing<'f> {
    pub fn parse(frame: &'f Frame<'_>) -> Result<Self, Error> {
        let time = |header| Ok::<_, Error>(number::<i64>(frame, header)?.and_then(|ms| Timestamp::try_from(ms).ok()));
        let text = |header| frame.header(header).map(String::from);
        // ActiveMQ passes on any other reply address as a plain header.
        let reply_to = frame.header("reply-to").map(str::trim).filter(|address| is_explicit(address));
        let group_sequence = number::<i32>(frame, GROUP_SEQUENCE)?;

        let mut properties = properties(frame, reply_to.is_some());
        properties.0.extend(group_sequence.map(|sequence| (GROUP_SEQUENCE.to_owned(), sequence.into())));
        let kind = body_kind(frame, &mut properties)?;
        let view = View {
            correlation_id: text("correlation-id").or_else(|| text("JMSCorrelationID")),
            kind: text("type").or_else(|| text("JMSType")),
            sent: time("timestamp")?,
            content_type: text("content-type"),
            properties,
            ..View::default()
        };
        let envelope = Envelope {
            format: FormatId::STOMP,
            persistent: flag(frame, "persistent"),
            priority: number::<i32>(frame, "priority")?.map(|priority| priority.clamp(0, 9) as u8),
            expiry: time("expires")?.filter(|&time| time > 0).map_or(Expiry::Never, Expiry::At),
            group: frame.header(GROUP),
            ends_group: group_sequence.is_some_and(i32::is_negative),
            ..Envelope::default()
        };
        let (destinations, transaction) = (required(frame, "destination")?, name(frame, "transaction")?);
        Ok(Self { destinations, reply_to, transaction, envelope, view, kind, body: frame.body })
    }
}

fn properties(frame: &Frame<'_>, has_reply_address: bool) -> Table {
    let mut seen = HashSet::new();
    let headers = frame.headers.iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
    headers
        .filter(|(name, _)| {
            !(RESERVED.contains(name) || MAPPED.contains(name) || has_reply_address && *name == "reply-to")
        })
        .filter(|(name, _)| seen.insert(*name))
        .collect()
}

/// As in ActiveMQ, a body that cannot be transformed is sent as text, and says why.
fn body_kind(frame: &Frame<'_>, properties: &mut Table) -> Result<BodyKind, Error> {
    let is_counted = frame.header("content-length").is_some();
    if let Some(wanted) = frame.header("transformation").filter(|wanted| !is_counted && *wanted != "jms-byte") {
        let notation =
            Transformation::from_header(wanted).ok_or("only jms-map-json and jms-map-xml are supported".into());
        match notation.and_then(|notation| notation.read(frame.body).map(|_| notation)) {
            Ok(notation) => return Ok(BodyKind::Map(notation)),
            Err(cause) => properties.insert("transformation-error", cause),
        }
    }
    match frame.header("amq-msg-type") {
        None => Ok(if is_counted { BodyKind::Bytes } else { BodyKind::Text }),
        Some(kind) if kind.eq_ignore_ascii_case("bytes") => Ok(BodyKind::Bytes),
        Some(kind) if kind.eq_ignore_ascii_case("text") => Ok(BodyKind::Text),
        Some(_) => Err(refusal("amq-msg-type must be text or bytes")),
    }
}

impl State {
    pub fn send(&mut self, core: &mut Locked<'_, Reply>, outgoing: Outgoing<'_>) -> Result<(), Error> {
        let Outgoing { destinations, reply_to, transaction, mut envelope, mut view, kind, body } = outgoing;
        let transaction = self.transaction_id(transaction)?;
        let destinations = self.addresses.resolve(core, destinations)?;
        let reply_to = reply_to.map(|address| self.addresses.resolve(core, address)).transpose()?;

        self.sent += 1;
        view.id = Some(format!("{}:-1:1:{}", self.id, self.sent));
        view.sent = view.sent.or(Some(core.now()));
        view.reply_to = reply_to.and_then(|mut only| only.pop()).map(Destination::into_reply_address);
        envelope.origin = destinations.iter().any(|one| one.kind.is_topic()).then_some(&self.id);
        jms::read_properties(&view.properties, view.sent, &mut envelope)?;

        let message = Message { envelope, properties: &format::encode(kind, &view), body };
        jms::send(core, self.channel, &destinations, message, &StompFormat, transaction)
    }
}
