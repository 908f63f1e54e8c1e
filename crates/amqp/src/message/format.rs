//! The neutral view of a stored AMQP message, for other protocols, selectors and header routing.

use std::borrow::Cow;

use junctionmq_message::{Body, Format, FormatId, Keys, Message, ReplyTo, TranslateError, Value, View, property};

use super::outbound::{Marks, annotate};
use super::stored_properties;
use crate::wire::{Field, TableBuf};

/// Reads the messages that AMQP clients published.
#[derive(Debug, Clone, Copy)]
pub struct AmqpFormat;

impl Format for AmqpFormat {
    fn id(&self) -> FormatId {
        FormatId::AMQP
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        let properties = stored_properties(message.properties)?;
        let mut headers = TableBuf::default();
        annotate(&mut headers, properties.headers.unwrap_or_default(), &message.envelope, Marks::default());
        Ok(View {
            id: properties.message_id.map(text),
            correlation_id: properties.correlation_id.map(text),
            reply_to: properties.reply_to.map(text).map(ReplyTo::Queue),
            kind: properties.kind.map(text),
            sent: properties.timestamp.map(|seconds| seconds.saturating_mul(1000)),
            user: properties.user_id.map(text),
            content_type: properties.content_type.map(text),
            properties: headers.as_table().into(),
        })
    }

    fn keys<'a>(&self, message: &Message<'a>) -> Keys<'a> {
        let properties = stored_properties(message.properties).unwrap_or_default();
        let words = properties.headers.and_then(|headers| headers.get(property::KEYS)).map(|keys| match keys {
            Field::String(bytes) => borrowed_text(bytes),
            other => Value::from(other).to_string().into(),
        });
        Keys { id: properties.message_id.map(borrowed_text), words }
    }

    fn body<'a>(&self, message: &Message<'a>, _limit_bytes: usize) -> Result<Body<'a>, TranslateError> {
        let content_type = stored_properties(message.properties)?.content_type.map(text);
        Ok(Body::from_typed(message.body, content_type.as_deref()))
    }
}

fn text(bytes: &[u8]) -> String {
    borrowed_text(bytes).into_owned()
}

/// Checking that text is valid is several times as fast as mending it.
fn borrowed_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}
