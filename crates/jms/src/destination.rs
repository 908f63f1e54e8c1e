//! Destinations and what their names mean: lists, wildcards, virtual topics and temporary names.

use std::fmt;

use junctionmq_core::{Target, matches_wildcard};
use junctionmq_message::{Envelope, ReplyTo};

use crate::{Error, ErrorKind};

/// The most destinations in one comma-separated name.
pub const MAX_LIST_LENGTH: usize = 1000;
/// The core's limit on a name.
pub(crate) const MAX_NAME_BYTES: usize = 255;
/// How the queue of a subscriber that is not durable is named.
pub(crate) const SUBSCRIBER_PREFIX: &str = "jms.subscriber.";
/// How the queue of a durable subscription is named. These names are stored.
pub(crate) const DURABLE_PREFIX: &str = "jms.durable.";

/// The kinds of destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// Each message goes to one consumer.
    Queue,
    /// Each message goes to every subscriber.
    Topic,
    /// A queue that ends with the connection that made it.
    TempQueue,
    /// A topic that ends with the connection that made it.
    TempTopic,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Queue, Self::Topic, Self::TempQueue, Self::TempTopic];

    /// Whether it is a topic, temporary or not.
    pub fn is_topic(self) -> bool {
        matches!(self, Self::Topic | Self::TempTopic)
    }

    /// Whether it ends with its connection.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TempQueue | Self::TempTopic)
    }

    fn scheme(self) -> &'static str {
        match self {
            Self::Queue => "queue://",
            Self::Topic => "topic://",
            Self::TempQueue => "temp-queue://",
            Self::TempTopic => "temp-topic://",
        }
    }
}

/// One queue or topic, or a wildcard for several. It is shown as ActiveMQ shows it: `queue://orders`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Destination {
    /// What it is.
    pub kind: Kind,
    /// The name of the core's queue or exchange.
    pub name: String,
}

impl Destination {
    /// A destination whose name is taken as it is.
    pub fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }

    /// Reads one name from a client. It is of `kind` unless it starts with a scheme such as `topic://`. As in ActiveMQ,
    /// blanks around it and options after a `?` are not part of it.
    pub fn parse(kind: Kind, text: &str) -> Result<Self, Error> {
        let text = text.split_once('?').map_or(text, |(name, _)| name).trim();
        let qualified = Kind::ALL.into_iter().find_map(|kind| Some((kind, text.strip_prefix(kind.scheme())?.trim())));
        let (kind, name) = qualified.unwrap_or((kind, text));
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let cause = format!("a destination's name must have 1 to {MAX_NAME_BYTES} bytes, not {}", name.len());
            return Err(ErrorKind::InvalidDestination.because(cause));
        }
        Ok(Self::new(kind, name))
    }

    /// Reads a name that may be a comma-separated list. The result is never empty, and has no repeats.
    pub fn parse_list(kind: Kind, text: &str) -> Result<Vec<Self>, Error> {
        Self::parse_list_with(text, |part| Self::parse(kind, part))
    }

    /// Like [`Destination::parse_list`], for a protocol that spells each part in its own way.
    pub fn parse_list_with(text: &str, mut parse: impl FnMut(&str) -> Result<Self, Error>) -> Result<Vec<Self>, Error> {
        let text = text.split_once('?').map_or(text, |(names, _)| names);
        let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
        if !(1..=MAX_LIST_LENGTH).contains(&parts.clone().count()) {
            return Err(ErrorKind::InvalidDestination.because(format!("name 1 to {MAX_LIST_LENGTH} destinations")));
        }
        let mut list = Vec::new();
        for part in parts {
            let destination = parse(part)?;
            if !list.contains(&destination) {
                list.push(destination);
            }
        }
        Ok(list)
    }

    /// The destination of a reply address. It is temporary if its name has the form that ActiveMQ's clients give one.
    pub fn from_reply_address(address: ReplyTo) -> Self {
        let (ReplyTo::Queue(name) | ReplyTo::Topic(name)) = &address;
        let sequence = name.strip_prefix("ID:").and_then(|rest| rest.rsplit_once(':')?.1.parse::<u32>().ok());
        match (address, sequence) {
            (ReplyTo::Queue(name), None) => Self::new(Kind::Queue, name),
            (ReplyTo::Queue(name), Some(_)) => Self::new(Kind::TempQueue, name),
            (ReplyTo::Topic(name), None) => Self::new(Kind::Topic, name),
            (ReplyTo::Topic(name), Some(_)) => Self::new(Kind::TempTopic, name),
        }
    }

    /// The reply address that other protocols see.
    pub fn into_reply_address(self) -> ReplyTo {
        if self.kind.is_topic() { ReplyTo::Topic(self.name) } else { ReplyTo::Queue(self.name) }
    }

    /// Whether it stands for every name that it matches.
    ///
    /// `Consumer.A.VirtualTopic.>` does not: it is one queue, which is fed by every topic that its end matches.
    pub(crate) fn is_wildcard(&self) -> bool {
        let own_part = self.name.strip_suffix(self.virtual_topic().unwrap_or("")).unwrap_or(&self.name);
        !self.kind.is_temporary() && own_part.split('.').any(|segment| segment == "*" || segment == ">")
    }

    /// Whether it is this queue, or a wildcard that matches it.
    pub(crate) fn covers_queue(&self, queue: &str) -> bool {
        self.name == queue || (self.is_wildcard() && !is_subscription(queue) && matches_wildcard(&self.name, queue))
    }

    /// The topic that feeds a queue called `Consumer.NAME.VirtualTopic.TOPIC`.
    pub(crate) fn virtual_topic(&self) -> Option<&str> {
        virtual_topic_of(&self.name).filter(|_| self.kind == Kind::Queue)
    }

    pub(crate) fn target(&self) -> Target<'_> {
        if self.kind.is_topic() { Target::Exchange(&self.name) } else { Target::Queue(&self.name) }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.scheme(), self.name)
    }
}

fn virtual_topic_of(queue: &str) -> Option<&str> {
    let (_, topic) = queue.strip_prefix("Consumer.")?.split_once('.')?;
    topic.starts_with("VirtualTopic.").then_some(topic)
}

/// Whether the queue is a subscriber's own, which JMS knows only as its topic.
pub fn is_subscription(queue: &str) -> bool {
    queue.starts_with(SUBSCRIBER_PREFIX) || queue.starts_with(DURABLE_PREFIX)
}

/// Where a message in `queue` was first sent, if it is a dead letter or came through a virtual topic.
pub fn original_destination(envelope: &Envelope<'_>, queue: &str) -> Option<Destination> {
    let death = envelope.deaths.iter().find(|death| death.first);
    match death {
        Some(death) if is_subscription(death.queue) => Some(Destination::new(Kind::Topic, death.exchange)),
        Some(death) => Some(Destination::new(Kind::Queue, death.queue)),
        None if envelope.exchange.is_empty() => None,
        None => virtual_topic_of(queue).map(|_| Destination::new(Kind::Topic, envelope.exchange)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(text: &str) -> Result<Vec<String>, String> {
        let list = Destination::parse_list(Kind::Queue, text).map_err(|error| error.text)?;
        Ok(list.iter().map(Destination::to_string).collect())
    }

    #[test]
    fn list_drops_blanks_repeats_and_options() {
        let expected = ["queue://订单", "topic://b", "temp-queue://ID:c:1"];
        assert_eq!(list(" 订单 ,, topic://b,queue://订单,temp-queue://ID:c:1?consumer.x=1,2").unwrap(), expected);
    }

    #[test]
    fn empty_and_oversized_names_are_refused() {
        assert_eq!(list(" , ").unwrap_err(), "name 1 to 1000 destinations");
        assert_eq!(list(&"a,".repeat(1001)).unwrap_err(), "name 1 to 1000 destinations");
        assert!(list("topic://").unwrap_err().ends_with("1 to 255 bytes, not 0"));
        assert!(list(&"单".repeat(86)).unwrap_err().ends_with("1 to 255 bytes, not 258"));
    }

    #[test]
    fn wildcard_is_a_whole_segment_outside_a_virtual_topic() {
        let is_wildcard = |name| Destination::new(Kind::Queue, name).is_wildcard();
        assert!(["a.*.c", ">", "Consumer.*.VirtualTopic.T", "Consumer.A.>"].into_iter().all(is_wildcard));
        assert!(!["a*", "a.b>", "Consumer.A.VirtualTopic.>"].into_iter().any(is_wildcard));
    }

    #[test]
    fn reply_address_is_temporary_by_the_form_of_its_name() {
        let kind = |address| Destination::from_reply_address(address).kind;
        assert_eq!(kind(ReplyTo::Queue("ID:host-1-2-1:1:7".into())), Kind::TempQueue);
        assert_eq!(kind(ReplyTo::Topic("ID:host-1-2-1:1:7".into())), Kind::TempTopic);
        assert_eq!(kind(ReplyTo::Queue("ID:7".into())), Kind::Queue);
        assert_eq!(kind(ReplyTo::Topic("amq.topic".into())), Kind::Topic);
    }
}
