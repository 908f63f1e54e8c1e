//! A message of another protocol, as a RocketMQ client would have sent it.

use std::net::{Ipv4Addr, SocketAddr};

use junctionmq_message::{Format, Message, ReplyTo, TranslateError, Value};

use super::{CONTENT_TYPE, Content, KIND, REPLY_TO};
use crate::wire::properties::{self, CORRELATION_ID, ID, SHARDING_KEY, TAG};
use crate::wire::within;

pub(super) fn translate<'a>(
    format: &dyn Format,
    message: &Message<'a>,
    limit_bytes: usize,
) -> Result<Content<'a>, TranslateError> {
    let (envelope, view, body) = (&message.envelope, format.view(message)?, format.body(message, limit_bytes)?);
    let reply_to = view.reply_to.map(|address| match address {
        ReplyTo::Queue(queue) => queue,
        ReplyTo::Topic(topic) => format!("topic://{topic}"),
    });
    let headers = [
        (ID, view.id.as_deref()),
        (TAG, Some(envelope.routing_key).filter(|key| !key.is_empty())),
        (SHARDING_KEY, envelope.group),
        (CORRELATION_ID, view.correlation_id.as_deref()),
        (REPLY_TO, reply_to.as_deref()),
        (KIND, view.kind.as_deref()),
        (CONTENT_TYPE, view.content_type.as_deref().or(body.content_type())),
    ];
    let replaced = |name| headers.iter().any(|(header, value)| *header == name && value.is_some());
    let own = view.properties.iter().filter(|(name, value)| !replaced(*name) && **value != Value::Null);
    let headers = headers.iter().filter_map(|(name, value)| Some((*name, (*value)?.to_owned())));
    let mut text = String::new();
    for (name, value) in own.map(|(name, value)| (name, value.to_string())).chain(headers) {
        if !properties::can_carry(name, &value) {
            let name = &name[..name.floor_char_boundary(40)];
            return Err(TranslateError(format!(
                "property {name:?} holds U+0001 or U+0002, which RocketMQ cannot carry"
            )));
        }
        properties::push(&mut text, name, &value);
    }
    let body = body.into_bytes();
    within("the text of the properties", text.len(), properties::MAX_BYTES)
        .and(within("the body", body.len(), limit_bytes))
        .map_err(|error| TranslateError(format!("too large for RocketMQ: {error}")))?;
    Ok(Content {
        flag: 0,
        sys_flag: 0,
        born_ms: view.sent.unwrap_or(envelope.arrived),
        born_host: SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)),
        retries: 0,
        properties: text.into(),
        body,
    })
}
