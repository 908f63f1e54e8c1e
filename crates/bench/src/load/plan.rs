//! What a run does.

use std::time::Duration;

use crate::client::Url;

/// The smallest body: it carries the run's id and the time at which it was sent.
pub(super) const MIN_SIZE_BYTES: usize = 16;

/// Leaves room for a number within AMQP's 255 bytes.
const MAX_NAME_BYTES: usize = 240;

/// The load to put on a broker.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The broker.
    pub url: Url,
    /// The queue's name. Several queues get `-1`, `-2` and so on after it.
    pub queue: String,
    /// How many queues the publishers and consumers are dealt out over.
    pub queues: usize,
    /// Their type. All are durable.
    pub queue_type: QueueType,
    /// With none, the run drains what is there.
    pub publishers: usize,
    /// With none, the run leaves a backlog.
    pub consumers: usize,
    /// The size of each body.
    pub size_bytes: usize,
    /// Whether messages are persistent.
    pub persistent: bool,
    /// Whether each message has an id of its own.
    pub ids: bool,
    /// How many unconfirmed messages each publisher may have.
    pub in_flight: usize,
    /// How many unacknowledged messages each consumer may have.
    pub prefetch: u16,
    /// Messages a second, over all publishers. `None` is as fast as the broker confirms.
    pub rate: Option<u64>,
    /// When the run ends.
    pub limit: Limit,
    /// How long the broker may make no progress before the run fails.
    pub timeout: Duration,
}

/// When publishers stop, or consumers if there are no publishers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// After this many messages in all.
    Count(u64),
    /// After this long.
    Duration(Duration),
    /// After as many messages as were waiting at the start.
    Backlog,
}

/// A value of `x-queue-type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueType {
    /// `classic`.
    Classic,
    /// `quorum`.
    Quorum,
    /// `stream`.
    Stream,
}

impl QueueType {
    /// The argument's value.
    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
            Self::Stream => "stream",
        }
    }
}

/// Why a [`Plan`] cannot be carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(&'static str);

impl Plan {
    pub(super) fn validate(&self) -> Result<(), PlanError> {
        let too_few = |workers: usize| (1..self.queues).contains(&workers);
        let faults = [
            (self.queues == 0 || self.in_flight == 0 || self.rate == Some(0), "queues, window and rate start at 1"),
            (self.queue.is_empty() || self.queue.len() > MAX_NAME_BYTES, "the queue's name must have 1 to 240 bytes"),
            (self.publishers == 0 && self.consumers == 0, "a run needs a publisher or a consumer"),
            (
                too_few(self.publishers) || too_few(self.consumers),
                "give each queue a publisher and a consumer, or none",
            ),
            (self.queue_type == QueueType::Stream && self.consumers > self.queues, "give each stream one consumer"),
            (self.publishers == 0 && self.rate.is_some(), "a rate paces publishers, and this run has none"),
            (!(MIN_SIZE_BYTES..=1 << 30).contains(&self.size_bytes), "the size must be from 16 bytes to 1 GiB"),
        ];
        faults.iter().find(|(found, _)| *found).map_or(Ok(()), |(_, fault)| Err(PlanError(fault)))
    }

    /// The queue of the publisher or consumer with this index.
    pub(super) fn queue_name(&self, index: usize) -> String {
        if self.queues == 1 { self.queue.clone() } else { format!("{}-{}", self.queue, index % self.queues + 1) }
    }

    /// Whether the run takes whatever comes for a set time, so that silence is no fault.
    pub(super) fn only_listens(&self) -> bool {
        self.publishers == 0 && matches!(self.limit, Limit::Duration(_))
    }
}
