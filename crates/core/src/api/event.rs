//! What the core tells a session. Events of one channel come in order, each once what it reveals is on disk.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use junctionmq_log::{Address, Span};
use junctionmq_message::Message;

use crate::{ChannelId, ConsumerId, QueueKind, TopicEvent};

/// Something for the front end to act on. `R` is the front end's own type of reply.
#[derive(Debug)]
pub enum Event<R> {
    /// A message for a consumer or a get.
    Delivery(Delivery),
    /// What was passed to [`Locked::reply`](crate::Locked::reply) may now be sent.
    Reply(ChannelId, R),
    /// The consumer's queue was deleted.
    Cancelled(ChannelId, ConsumerId),
    /// The browser has been given every message. It stays until it is cancelled.
    Browsed(ChannelId, ConsumerId),
    /// A [drain](crate::Locked::drain) is over, and took back this much unused credit.
    Drained(ChannelId, u64),
    /// A timed delivery stayed unsettled for this long. The front end closes the channel.
    TimedOut(ChannelId, Duration),
    /// A [watched](crate::Locked::watch) name came or went.
    Name(ChannelId, NameChange),
    /// Only a session that reads topics or serves checks gets this.
    Topic(ChannelId, TopicEvent<R>),
    /// [`Locked::flow`](crate::Locked::flow) may have a new answer.
    Resume,
}

impl<R> Event<R> {
    /// The size of the messages that it carries.
    pub(crate) fn stored_bytes(&self) -> usize {
        match self {
            Self::Delivery(delivery) => delivery.stored_len as usize,
            Self::Topic(_, event) => event.stored_bytes(),
            _ => 0,
        }
    }

    pub(crate) fn map_reply<T>(self, map: impl FnOnce(R) -> T) -> Event<T> {
        match self {
            Self::Delivery(delivery) => Event::Delivery(delivery),
            Self::Reply(channel, reply) => Event::Reply(channel, map(reply)),
            Self::Cancelled(channel, consumer) => Event::Cancelled(channel, consumer),
            Self::Browsed(channel, consumer) => Event::Browsed(channel, consumer),
            Self::Drained(channel, unused) => Event::Drained(channel, unused),
            Self::TimedOut(channel, after) => Event::TimedOut(channel, after),
            Self::Name(channel, change) => Event::Name(channel, change),
            Self::Topic(channel, event) => Event::Topic(channel, event.map_reply(map)),
            Self::Resume => Event::Resume,
        }
    }
}

/// A message on its way to a client.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Delivery {
    /// The channel that holds it until it is settled.
    pub channel: ChannelId,
    /// Its consumer, or `None` for a get.
    pub consumer: Option<ConsumerId>,
    /// Counts the channel's deliveries, from 1.
    pub tag: u64,
    /// The queue that it came from.
    pub queue: Arc<str>,
    /// That queue's type.
    pub queue_kind: QueueKind,
    /// Its place in its lane, which is a stream's offset.
    pub offset: u64,
    /// The message number.
    pub number: Address,
    /// How often it was returned after a delivery.
    pub returns: u32,
    /// It was returned, or may have been delivered before a crash.
    pub redelivered: bool,
    /// It made this consumer the owner of its group.
    pub first_in_group: bool,
    /// How many messages the queue still had ready.
    pub remaining: u64,
    pub(crate) stored_len: u32,
    /// The log record; empty until it is read.
    pub(crate) stored: Bytes,
}

impl Delivery {
    /// The message.
    pub fn message(&self) -> Message<'_> {
        crate::model::record::stored_message(&self.stored)
    }

    pub(crate) fn span(&self) -> Span {
        Span { address: self.number, len: self.stored_len }
    }
}

/// A name that came or went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NameChange {
    /// What it names.
    pub kind: NameKind,
    /// The name.
    pub name: Arc<str>,
    /// Whether it now exists.
    pub exists: bool,
    /// Whether it is [temporary](crate::Watch::Temporary).
    pub temporary: bool,
}

/// The things that have names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NameKind {
    /// A queue.
    Queue,
    /// An exchange or topic.
    Exchange,
}
