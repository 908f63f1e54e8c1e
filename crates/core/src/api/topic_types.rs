//! The arguments and results of the commands on topics.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use junctionmq_log::{Address, ReadError, Span};
use junctionmq_message::{Message, Table, Timestamp};
use junctionmq_selector::Selector;

use crate::StreamStart;

/// Where a half message goes when its checks run out. Its first death names the topic that it was for.
pub const UNDECIDED_TOPIC: &str = "TRANS_CHECK_MAX_TIME_TOPIC";

/// Before a group's name, the topic of its dead letters.
pub const DEAD_LETTER_TOPIC_PREFIX: &str = "%DLQ%";

/// What a topic is declared with. Start from [`TopicSpec::new`] and change fields.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TopicSpec {
    /// The partitions below this can be read.
    pub read_partitions: u16,
    /// The partitions below this take messages. The others keep what they have.
    pub write_partitions: u16,
    /// Whether it can be pulled and popped.
    pub readable: bool,
    /// Whether it can be sent to by name. What reaches its exchange in another way enters it regardless.
    pub writable: bool,
    /// How long messages are kept, in place of [`TopicOptions::max_age`].
    pub max_age: Option<Duration>,
    /// How many bytes of bodies are kept, in place of [`TopicOptions::max_bytes`].
    pub max_bytes: Option<u64>,
    /// Stored for the front end.
    pub attributes: Table,
}

impl TopicSpec {
    /// The most partitions that a topic has.
    pub const MAX_PARTITIONS: u16 = 1024;

    /// A topic with so many partitions, that can be read and written, and has the broker's retention.
    pub fn new(partitions: u16) -> Self {
        Self {
            read_partitions: partitions,
            write_partitions: partitions,
            readable: true,
            writable: true,
            max_age: None,
            max_bytes: None,
            attributes: Table::new(),
        }
    }
}

/// A broker's settings for all topics.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TopicOptions {
    /// How long a topic keeps a message, read or not, unless the topic says.
    pub max_age: Option<Duration>,
    /// How many bytes of bodies a topic keeps, unless it says. Its fullest partition loses its oldest first.
    pub max_bytes: Option<u64>,
    /// How long a half message waits for its first check, unless its sender says.
    pub check_immunity: Duration,
    /// The time between two checks of a half message.
    pub check_interval: Duration,
    /// How many checks a half message gets before it goes to [`UNDECIDED_TOPIC`].
    pub check_limit: u32,
}

impl Default for TopicOptions {
    fn default() -> Self {
        Self {
            max_age: Some(Duration::from_secs(72 * 3600)),
            max_bytes: None,
            check_immunity: Duration::from_secs(6),
            check_interval: Duration::from_secs(30),
            check_limit: 15,
        }
    }
}

/// A partition as it stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionInfo {
    /// The offset of its oldest message, or `end` if it has none.
    pub first: u64,
    /// The offset that its next message will have.
    pub end: u64,
    /// When its oldest message arrived.
    pub first_arrived: Option<Timestamp>,
    /// When its newest message arrived.
    pub last_arrived: Option<Timestamp>,
}

/// Where a message that was sent to a topic is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// The message number. A held message gets another on its release, and is then found by either.
    pub number: Address,
    /// The partition that it is in, or will enter.
    pub partition: u16,
    /// Its offset there; `None` while it is held.
    pub offset: Option<u64>,
    /// A full queue that is bound to the topic refused it. The topic and the other queues keep it.
    pub refused: bool,
}

/// Which of a topic's messages a reader takes.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Filter {
    /// All of them.
    #[default]
    All,
    /// Those whose routing key has the 32-bit hash of one of these. No other message is read from disk.
    Tags(Arc<[String]>),
    /// Those that the selector picks.
    Selector(Selector),
}

/// What one pull or pop takes.
#[derive(Debug, Clone, Default)]
pub struct Take {
    /// Which messages.
    pub filter: Filter,
    /// At most so many, from 1 to 1024.
    pub max_messages: u32,
    /// It ends with the message that brings it to this size, or to 4 MiB.
    pub max_bytes: Option<u32>,
    /// How long it waits for a first match.
    pub wait: Duration,
    /// The group that a pull is for. It finds nothing while that is [paused](crate::Locked::set_paused).
    pub group: Option<Arc<str>>,
}

/// How a group leases messages.
#[derive(Debug, Clone, Default)]
pub struct Pop {
    /// The partition to take from, or any.
    pub partition: Option<u16>,
    /// How long the messages are kept from the group's other pops.
    pub invisible: Duration,
    /// Where the group starts, if it has no offset in the topic.
    pub start: StreamStart,
    /// A partition yields nothing new until all that it yielded is settled, and yields that again in order.
    pub ordered: bool,
    /// An ordered pop with the id of an earlier one, whose answer was lost, takes that one's messages again at once.
    pub id: Option<String>,
    /// A message that has had so many deliveries goes to this topic instead of coming again.
    pub dead_letters: Option<(u32, Arc<str>)>,
}

/// One lease of a popped message. It stays good across a restart, until the message is settled or leased anew.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipt {
    /// The message's partition.
    pub partition: u16,
    /// Its offset.
    pub offset: u64,
    /// When the lease ends, which tells it from the message's other leases.
    pub until: Timestamp,
}

/// What a look-up searches for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookup<'a> {
    /// One of the words of a message's `KEYS`.
    Key(&'a str),
    /// The sender's id for a message.
    Id(&'a str),
}

/// What the core tells a session about topics.
#[derive(Debug)]
pub enum TopicEvent<R> {
    /// A pull, pop or look-up is over. Each gets exactly one of these, even if its channel closes first.
    Fetched(R, Fetched),
    /// This half message is undecided, and the channel [serves its checks](crate::Locked::serve_checks).
    Check(TopicMessage),
}

/// What a pull, pop or look-up found.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Fetched {
    /// The messages. Those of a look-up come newest first.
    pub messages: Vec<TopicMessage>,
    /// A pull's offset lay outside `first_offset..=end_offset`.
    pub out_of_range: bool,
    /// Where the next pull starts.
    pub next_offset: u64,
    /// The oldest offset of a pull's partition.
    pub first_offset: u64,
    /// The offset that will follow the newest there.
    pub end_offset: u64,
    /// How many messages a pop's group has not come to yet.
    pub remaining: u64,
    /// When a pop's leases end: its invisible time after it took them.
    pub until: Timestamp,
}

/// A message in a topic, or held for one.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TopicMessage {
    /// The message number.
    pub number: Address,
    /// Its partition; 0 while it is held.
    pub partition: u16,
    /// Its offset; 0 while it is held.
    pub offset: u64,
    /// Which delivery to its group, or which check, this is, from 1. Otherwise 0.
    pub attempt: u32,
    /// `None` while it is held.
    pub(crate) topic: Option<Arc<str>>,
    pub(crate) stored_len: u32,
    /// The log record; empty until it is read.
    pub(crate) stored: Bytes,
}

impl TopicMessage {
    /// The message.
    pub fn message(&self) -> Message<'_> {
        crate::model::record::stored_message(&self.stored)
    }

    /// The topic that it is in, or is held for.
    pub fn topic(&self) -> &str {
        self.topic.as_deref().unwrap_or_else(|| self.message().envelope.exchange)
    }

    pub(crate) fn span(&self) -> Span {
        Span { address: self.number, len: self.stored_len }
    }
}

impl<R> TopicEvent<R> {
    pub(crate) fn map_reply<T>(self, map: impl FnOnce(R) -> T) -> TopicEvent<T> {
        match self {
            Self::Fetched(reply, fetched) => TopicEvent::Fetched(map(reply), fetched),
            Self::Check(message) => TopicEvent::Check(message),
        }
    }

    fn messages(&self) -> &[TopicMessage] {
        match self {
            Self::Fetched(_, fetched) => &fetched.messages,
            Self::Check(message) => std::slice::from_ref(message),
        }
    }

    pub(crate) fn messages_mut(&mut self) -> &mut [TopicMessage] {
        match self {
            Self::Fetched(_, fetched) => &mut fetched.messages,
            Self::Check(message) => std::slice::from_mut(message),
        }
    }

    pub(crate) fn cold_spans(&self) -> impl Iterator<Item = Span> {
        self.messages().iter().filter(|message| message.stored.is_empty()).map(TopicMessage::span)
    }

    /// Takes one body for each cold span, and leaves out what could not be read. Returns whether to keep the event.
    pub(crate) fn attach(&mut self, bodies: &mut impl Iterator<Item = Result<Bytes, ReadError>>) -> bool {
        // The disk may work at the next try, so a pull goes on from there.
        let mut retry_from = None;
        for (index, message) in self.messages_mut().iter_mut().enumerate().filter(|(_, found)| found.stored.is_empty())
        {
            match bodies.next().expect("one body was read for each that was missing") {
                Ok(body) => message.stored = body,
                // Retention and deletion may overtake a slow reader.
                Err(ReadError::Gone) => {}
                Err(error) => {
                    tracing::error!(topic = ?message.topic, number = message.number, %error, "a message cannot be read");
                    retry_from = retry_from.or(matches!(error, ReadError::Io(_)).then_some(index));
                }
            }
        }
        match self {
            Self::Check(message) => !message.stored.is_empty(),
            Self::Fetched(_, fetched) => {
                if let Some(index) = retry_from {
                    fetched.next_offset = fetched.messages[index].offset;
                    fetched.messages.truncate(index);
                }
                fetched.messages.retain(|message| !message.stored.is_empty());
                true
            }
        }
    }

    pub(crate) fn stored_bytes(&self) -> usize {
        self.messages().iter().map(|message| message.stored_len as usize).sum()
    }
}
