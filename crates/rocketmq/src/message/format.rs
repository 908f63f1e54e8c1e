//! The neutral view of a stored RocketMQ message, for other protocols, selectors and header routing.

use std::borrow::Cow;
use std::collections::HashSet;

use junctionmq_message::{Body, Format, FormatId, Keys, Message, ReplyTo, Table, TranslateError, View};

use super::{CONTENT_TYPE, Content, KIND, REPLY_TO};
use crate::wire::compression::inflate;
use crate::wire::properties::{self, CORRELATION_ID, ID, KEYS, PRODUCER_GROUP, SHARDING_KEY, TAG, TRANSACTIONAL, WAIT};

/// The envelope or the view carries these in its own way, or they were meant for the broker alone.
const HIDDEN: [&str; 6] = [ID, TAG, SHARDING_KEY, WAIT, TRANSACTIONAL, PRODUCER_GROUP];

/// Reads the messages that RocketMQ's clients sent.
#[derive(Debug, Clone, Copy)]
pub struct RocketMqFormat;

impl Format for RocketMqFormat {
    fn id(&self) -> FormatId {
        FormatId::ROCKETMQ
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        let content = Content::decode(message)?;
        let text = |name| content.get(name).map(str::to_owned);
        // Of a name that repeats, RocketMQ takes the last value and a table the first.
        let mut seen = HashSet::new();
        let shown = |(name, _): &(_, &str)| !HIDDEN.contains(name) && seen.insert(*name);
        let mut table: Table = properties::iter(&content.properties).rev().filter(shown).collect();
        table.0.reverse();
        Ok(View {
            id: text(ID),
            correlation_id: text(CORRELATION_ID),
            reply_to: text(REPLY_TO).map(|address| match address.strip_prefix("topic://") {
                Some(topic) => ReplyTo::Topic(topic.to_owned()),
                None => ReplyTo::Queue(address),
            }),
            kind: text(KIND),
            sent: Some(content.born_ms),
            user: None,
            content_type: text(CONTENT_TYPE),
            properties: table,
        })
    }

    fn keys<'a>(&self, message: &Message<'a>) -> Keys<'a> {
        let Ok(Content { properties: Cow::Borrowed(text), .. }) = Content::decode(message) else {
            return Keys::default();
        };
        Keys { id: properties::get(text, ID).map(Cow::from), words: properties::get(text, KEYS).map(Cow::from) }
    }

    fn body<'a>(&self, message: &Message<'a>, limit_bytes: usize) -> Result<Body<'a>, TranslateError> {
        let content = Content::decode(message)?;
        let content_type = content.get(CONTENT_TYPE);
        match inflate(message.body, content.sys_flag, limit_bytes).map_err(|error| TranslateError(error.to_string()))? {
            Cow::Borrowed(bytes) => Ok(Body::from_typed(bytes, content_type)),
            Cow::Owned(bytes) => Ok(match Body::from_typed(&bytes, content_type) {
                Body::Text(text) => Body::Text(text.into_owned().into()),
                _ => Body::Bytes(bytes.into()),
            }),
        }
    }
}
