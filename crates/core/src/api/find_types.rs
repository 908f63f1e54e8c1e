//! The question and the answer of [`Operator::find`](crate::Operator::find).

use std::sync::Arc;
use std::time::Duration;

use junctionmq_log::Address;
use junctionmq_message::{DeathReason, FormatId, Timestamp};

use crate::{Actor, Lookup};

/// What is kept of messages that have an id or a key.
#[derive(Debug, Clone)]
pub struct HistoryOptions {
    /// Whether a queue or topic keeps history if no policy says.
    pub enabled: bool,
    /// Past so many messages in a second, one with no policy records only a fiftieth as many of its own.
    pub max_rate: u32,
    /// How long the history outlives a message.
    pub max_age: Duration,
    /// The most disk that it takes, beyond what finds the messages that still wait. The oldest goes first.
    pub max_bytes: u64,
}

impl Default for HistoryOptions {
    fn default() -> Self {
        Self { enabled: true, max_rate: 50_000, max_age: Duration::from_secs(24 * 60 * 60), max_bytes: 64 << 20 }
    }
}

/// Which messages to find.
#[derive(Debug, Clone, Copy)]
pub struct Search<'a> {
    /// The namespaces to look in.
    pub namespaces: &'a [String],
    /// A message matches if it has any of these.
    pub lookups: &'a [Lookup<'a>],
    /// The most messages to return.
    pub limit: usize,
}

impl Search<'_> {
    /// The history keeps this much of an id, and of a message's keys together.
    pub const MAX_TEXT_BYTES: usize = 4096;
}

/// The newest messages that match, newest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Findings {
    /// The messages.
    pub stories: Vec<Story>,
    /// There are more, or these have more places than are shown.
    pub truncated: bool,
}

/// One publish, with the dead letters, retries and other copies that came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Story {
    /// Its namespace.
    pub namespace: String,
    /// The number of the first copy.
    pub number: Address,
    /// The sender's id for it.
    pub id: Option<String>,
    /// Its look-up keys.
    pub keys: Vec<String>,
    /// The protocol that it was sent with.
    pub format: FormatId,
    /// When it came.
    pub arrived: Timestamp,
    /// The exchange or topic that it was sent to; empty if it was sent to a queue.
    pub exchange: String,
    /// Its routing key or tag.
    pub routing_key: String,
    /// The size of its body.
    pub body_bytes: u32,
    /// Each comes after the one that it came from.
    pub places: Vec<Stay>,
}

/// One stay of a message.
#[derive(Debug, Clone, PartialEq)]
pub struct Stay {
    /// What kind of place it is.
    pub kind: PlaceKind,
    /// The queue, topic or group; for a held message, where it is bound.
    pub name: String,
    /// The index of the place that it came from. A group's is its topic.
    pub from: Option<usize>,
    /// The message's number here.
    pub number: Address,
    /// In a topic or group.
    pub partition: Option<u16>,
    /// In a stream, topic or group.
    pub offset: Option<u64>,
    /// When it came here.
    pub entered: Timestamp,
    /// What has become of it here.
    pub state: PlaceState,
    /// When it came into this state, if that is known.
    pub since: Option<Timestamp>,
    /// When it expires, is released, or its lease ends.
    pub due: Option<Timestamp>,
    /// Why it died.
    pub reason: Option<DeathReason>,
    /// What its consumer said was wrong, or the queue that it was moved to.
    pub cause: Option<Arc<str>>,
    /// Who has it, or brought it into this state.
    pub client: Option<Arc<Actor>>,
    /// How often it came back to be delivered again.
    pub retries: u32,
    /// The latest of what happened to it here, oldest first.
    pub events: Vec<StayEvent>,
}

/// Something that happened to a message in one place.
#[derive(Debug, Clone, PartialEq)]
pub struct StayEvent {
    /// When.
    pub time: Timestamp,
    /// The state that it came into.
    pub state: PlaceState,
    /// Who did it.
    pub client: Option<Arc<Actor>>,
}

/// Declares an enum whose variants have a name each, and are stored as their place in the list.
macro_rules! named {
    ($(#[$about:meta])* $kind:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $kind {
            $($(#[$doc])* $variant,)*
        }

        impl $kind {
            pub(crate) fn from_code(code: u8) -> Option<Self> {
                [$(Self::$variant,)*].get(usize::from(code)).copied()
            }

            /// The word for it in the HTTP API.
            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }
        }
    };
}

named! {
    /// Where a message can be.
    PlaceKind {
        /// A classic or quorum queue.
        Queue = "queue",
        /// A stream.
        Stream = "stream",
        /// A topic.
        Topic = "topic",
        /// Held until its time.
        Delay = "delay",
        /// Held until its sender decides.
        Half = "half",
        /// Held until its transaction ends.
        Transaction = "transaction",
        /// A group that reads its topic.
        Group = "group",
    }
}

named! {
    /// What has become of a message in one place.
    PlaceState {
        /// It waits for a consumer.
        Waiting = "waiting",
        /// It waits for its time, or for its transaction to end.
        Held = "held",
        /// It is in a topic or stream, which keeps it whoever reads it.
        Stored = "stored",
        /// A consumer has it.
        InFlight = "in_flight",
        /// It was acknowledged.
        Consumed = "consumed",
        /// It came back, to be delivered again.
        Retried = "retried",
        /// A group's filter or offset passed over it.
        Skipped = "skipped",
        /// It became a dead letter.
        DeadLettered = "dead_lettered",
        /// It was refused, or returned too often.
        Rejected = "rejected",
        /// Its time ran out.
        Expired = "expired",
        /// A limit on length or size pushed it out or refused it.
        Dropped = "dropped",
        /// It was removed with all others.
        Purged = "purged",
        /// It was removed by itself.
        Deleted = "deleted",
        /// It was removed with its queue or topic.
        QueueDeleted = "queue_deleted",
        /// It was sent to another queue.
        Moved = "moved",
        /// It was sent back to where it had died.
        Redriven = "redriven",
        /// It was held, and then let go.
        Released = "released",
        /// It was held, and then called off.
        Cancelled = "cancelled",
        /// It was transient, and the broker restarted.
        Lost = "lost",
        /// It has left, and the record of how has been given up.
        Gone = "gone",
    }
}
