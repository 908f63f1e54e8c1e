//! Messages: as the application makes them, and with what the library adds.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::backend::Origin;
use crate::stamps::{ms_after, now_ms, unique_id};
use crate::{ErrorKind, Result};

/// A message to publish.
///
/// ```
/// use junctionmq_client::Message;
///
/// let message = Message::from_json("PAY_ORDER", &[1, 2])?.with_tag("PAID").with_key("order-7");
/// assert_eq!(message.body(), b"[1,2]");
/// assert_eq!(message.json::<Vec<u8>>()?, [1, 2]);
/// # Ok::<(), junctionmq_client::Error>(())
/// ```
///
/// An empty tag, key or property value counts as none, because RocketMQ cannot tell the two apart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub(crate) topic: String,
    pub(crate) tag: String,
    pub(crate) key: String,
    pub(crate) order_key: String,
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) body: Bytes,
    pub(crate) delay: Duration,
}

impl Message {
    /// A message for `topic`.
    pub fn new(topic: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self {
            topic: topic.into(),
            tag: String::new(),
            key: String::new(),
            order_key: String::new(),
            properties: BTreeMap::new(),
            body: body.into(),
            delay: Duration::ZERO,
        }
    }

    /// A message whose body is `value` as JSON.
    pub fn from_json<T: Serialize + ?Sized>(topic: impl Into<String>, value: &T) -> Result<Self> {
        let unwritable = |cause| ErrorKind::Json.because(format_args!("cannot write the body as JSON: {cause}"));
        Ok(Self::new(topic, serde_json::to_vec(value).map_err(unwritable)?))
    }

    /// Sets the tag, by which listeners choose among a topic's messages.
    #[must_use]
    pub fn with_tag(self, tag: impl Into<String>) -> Self {
        Self { tag: tag.into(), ..self }
    }

    /// Sets the business key, such as an order number.
    #[must_use]
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: key.into(), ..self }
    }

    /// Puts the message in a sequence. A subscriber with `ordered: true` handles those of one key one by one, in order.
    #[must_use]
    pub fn with_order_key(self, key: impl Into<String>) -> Self {
        Self { order_key: key.into(), ..self }
    }

    /// Sets a property. Publishing refuses the names that a broker or this library uses itself.
    #[must_use]
    pub fn with_property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        match (name.into(), value.into()) {
            (name, value) if value.is_empty() => self.properties.remove(&name),
            (name, value) => self.properties.insert(name, value),
        };
        self
    }

    /// Keeps the message from listeners for this long after it is published.
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// The topic.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The tag.
    pub fn tag(&self) -> Option<&str> {
        present(&self.tag)
    }

    /// The business key.
    pub fn key(&self) -> Option<&str> {
        present(&self.key)
    }

    /// The key of its sequence.
    pub fn order_key(&self) -> Option<&str> {
        present(&self.order_key)
    }

    /// One property.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// The application's properties, in the order of their names.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Reads the body as JSON.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|cause| {
            ErrorKind::Json.because(format_args!("the body is not a {} in JSON: {cause}", std::any::type_name::<T>()))
        })
    }
}

pub(crate) fn present(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// A message with what travels beside it.
#[derive(Debug, Clone)]
pub(crate) struct Envelope {
    pub message: Message,
    pub id: String,
    pub retries: u32,
    pub checks: u32,
    /// The id of its transaction's executor, or nothing.
    pub executor: String,
    /// It is not handled before this time, in milliseconds since 1970.
    pub due_ms: u64,
    pub origin: Option<Arc<Origin>>,
    /// It came as a retry or a check.
    pub is_set_aside: bool,
    /// Why its body or properties could not be read.
    pub damage: Option<String>,
}

impl Envelope {
    pub fn new(message: Message, id: String) -> Self {
        Self {
            message,
            id,
            retries: 0,
            checks: 0,
            executor: String::new(),
            due_ms: 0,
            origin: None,
            is_set_aside: false,
            damage: None,
        }
    }

    /// How long it is until the message is due.
    pub fn time_left(&self) -> Duration {
        Duration::from_millis(if self.due_ms == 0 { 0 } else { self.due_ms.saturating_sub(now_ms()) })
    }

    /// An envelope for a message that is about to be published.
    pub fn outgoing(message: Message) -> Self {
        let due_ms = if message.delay.is_zero() { 0 } else { ms_after(message.delay) };
        Self { due_ms, ..Self::new(message, unique_id()) }
    }
}

/// A [`Message`] with its id and counts, as listeners and executors get it. Cloning it is cheap.
#[derive(Clone)]
pub struct Delivery(pub(crate) Arc<Envelope>);

impl Delivery {
    /// The id that its publisher gave it. Every retry and duplicate has the same one.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// How many times this group's listeners have failed on it.
    pub fn retries(&self) -> u32 {
        self.0.retries
    }

    /// How many times its transaction has been checked before.
    pub fn checks(&self) -> u32 {
        self.0.checks
    }

    /// The message alone, to publish again.
    pub fn into_message(self) -> Message {
        Arc::unwrap_or_clone(self.0).message
    }

    pub(crate) fn changed(&self, change: impl FnOnce(&mut Envelope)) -> Self {
        let mut envelope = Envelope::clone(&self.0);
        change(&mut envelope);
        envelope.into()
    }
}

impl From<Envelope> for Delivery {
    fn from(envelope: Envelope) -> Self {
        Self(Arc::new(envelope))
    }
}

impl Deref for Delivery {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.0.message
    }
}

/// Leaves the body and the properties out, so that it suits a log.
impl fmt::Debug for Delivery {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Delivery");
        fields.field("id", &self.id()).field("topic", &self.topic).field("tag", &self.tag).field("key", &self.key);
        fields.field("retries", &self.retries()).finish_non_exhaustive()
    }
}

/// Proof that the broker has a message.
#[derive(Debug, Clone)]
pub struct Receipt {
    id: String,
    topic: String,
    tag: String,
    key: String,
}

impl Receipt {
    pub(crate) fn of(delivery: Delivery) -> Self {
        let Envelope { id, message: Message { topic, tag, key, .. }, .. } = Arc::unwrap_or_clone(delivery.0);
        Self { id, topic, tag, key }
    }

    /// The id that listeners see.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The message's topic.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The message's tag.
    pub fn tag(&self) -> Option<&str> {
        present(&self.tag)
    }

    /// The message's business key.
    pub fn key(&self) -> Option<&str> {
        present(&self.key)
    }
}
