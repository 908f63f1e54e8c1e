//! The neutral view through which one protocol reads another's message.
//!
//! Each protocol supplies one reader, its [`Format`], and writes its own messages from an
//! [`Envelope`](crate::Envelope), a [`View`] and a [`Body`]. Selectors and header routing read the same view.

use std::borrow::Cow;

use crate::{FormatId, Message, Table, Value, property};

/// Why a message cannot be shown in another protocol. It becomes the cause of a dead letter.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TranslateError(pub String);

/// Reads the messages that one protocol stored.
pub trait Format: Send + Sync {
    /// The id that this protocol puts in its envelopes.
    fn id(&self) -> FormatId;

    /// Reads the headers and properties, and not the body.
    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError>;

    /// Reads the body, inflating it to at most `limit_bytes` if its client library compressed it.
    fn body<'a>(&self, message: &Message<'a>, limit_bytes: usize) -> Result<Body<'a>, TranslateError>;

    /// Reads what a topic indexes the message by. A format that can do so without the whole view should.
    fn keys<'a>(&self, message: &Message<'a>) -> Keys<'a> {
        let view = self.view(message).unwrap_or_default();
        let words = view.properties.get(property::KEYS).map(|keys| keys.to_string().into());
        Keys { id: view.id.map(Cow::from), words }
    }
}

/// What a message is found by.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keys<'a> {
    /// The sender's id for it.
    pub id: Option<Cow<'a, str>>,
    /// Its look-up keys, with spaces between them.
    pub words: Option<Cow<'a, str>>,
}

/// The formats that a broker can read.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<&'static dyn Format>);

impl Formats {
    /// The format that `message` is in.
    pub fn of(&self, message: &Message<'_>) -> Result<&'static dyn Format, TranslateError> {
        let id = message.envelope.format;
        let format = self.0.iter().find(|format| format.id() == id);
        format.copied().ok_or_else(|| TranslateError(format!("this build cannot read message format {}", id.0)))
    }
}

impl std::fmt::Debug for Formats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|format| format.id())).finish()
    }
}

/// The headers that protocols have in common. Tag, priority, expiry, persistence and group are in the envelope.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct View {
    /// The sender's id for the message. A format that can [repeat](crate::Envelope::repetition) gives each copy its own.
    pub id: Option<String>,
    /// The id of the request that this answers.
    pub correlation_id: Option<String>,
    /// Where replies go.
    pub reply_to: Option<ReplyTo>,
    /// The application's name for this kind of message.
    pub kind: Option<String>,
    /// The sender's clock when it sent the message.
    pub sent: Option<crate::Timestamp>,
    /// The user who sent it, where the protocol says.
    pub user: Option<String>,
    /// The media type that the sender gave.
    pub content_type: Option<String>,
    /// The application's own headers or properties, `KEYS` among them.
    pub properties: Table,
}

/// A reply address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReplyTo {
    /// The queue of this name, temporary or not.
    Queue(String),
    /// The exchange of this name.
    Topic(String),
}

/// What a body holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Body<'a> {
    /// Anything else, or nothing.
    Bytes(Cow<'a, [u8]>),
    /// Text.
    Text(Cow<'a, str>),
    /// Named values.
    Map(Table),
    /// A sequence of values.
    List(Vec<Value>),
    /// A serialized Java object from a JMS sender. It is never deserialized.
    Object(Cow<'a, [u8]>),
}

impl<'a> Body<'a> {
    /// Text if `bytes` is valid UTF-8 typed `text/*` or `application/json`, and otherwise bytes.
    pub fn from_typed(bytes: &'a [u8], content_type: Option<&str>) -> Self {
        let media_type = content_type.and_then(|value| value.split(';').next()).unwrap_or("").trim().to_lowercase();
        let textual = media_type.starts_with("text/") || media_type == "application/json";
        match textual.then(|| str::from_utf8(bytes)) {
            Some(Ok(text)) => Self::Text(text.into()),
            _ => Self::Bytes(bytes.into()),
        }
    }

    /// The media type of [`Body::into_bytes`], for a message whose sender gave none.
    pub fn content_type(&self) -> Option<&'static str> {
        match self {
            Self::Bytes(_) => None,
            Self::Text(_) => Some("text/plain"),
            Self::Map(_) | Self::List(_) => Some("application/json"),
            Self::Object(_) => Some("application/x-java-serialized-object"),
        }
    }

    /// The body for protocols that carry only bytes: text as UTF-8, and a map or list as JSON.
    pub fn into_bytes(self) -> Cow<'a, [u8]> {
        match self {
            Self::Bytes(bytes) | Self::Object(bytes) => bytes,
            Self::Text(Cow::Borrowed(text)) => text.as_bytes().into(),
            Self::Text(Cow::Owned(text)) => text.into_bytes().into(),
            Self::Map(table) => Value::Table(table).to_string().into_bytes().into(),
            Self::List(items) => Value::List(items).to_string().into_bytes().into(),
        }
    }
}
