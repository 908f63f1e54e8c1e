//! The brokers. Each has a sender, which empties an [`Outbox`], and a receiver, which fills a [`Dispatcher`].
//!
//! Opening one returns when the broker has accepted the login and has everything that is needed. The engine opens it
//! again after a loss.

#[cfg(feature = "activemq")]
mod activemq;
#[cfg(feature = "embedded")]
pub mod embedded;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "rocketmq")]
mod rocketmq;
mod socket;
mod tls;

use std::fmt::Display;
use std::sync::Arc;

pub use tls::Tls;
use tokio_util::sync::CancellationToken;

use crate::config::{Address, Entry, Kind};
use crate::engine::{Dispatcher, Outbox, Route, Running};
use crate::tags::{Subscription, describe, fingerprint};
use crate::{Error, ErrorKind, Result};

/// The largest body that is taken from a broker, also once it is inflated.
const MAX_RECEIVED_BYTES: usize = 512 << 20;

/// Where RocketMQ keeps a message. Retries and outcomes refer to it there.
#[derive(Debug)]
pub struct Origin {
    broker_name: String,
    address: Address,
    /// The topic as the broker knows it.
    topic: String,
    log_offset: u64,
    queue_offset: u64,
    transaction_id: Option<String>,
}

/// What a receiver reads.
pub enum Source {
    /// A group's messages and retries.
    Topics(Subscription),
    /// The reminders of a publisher's emulated transactions.
    Checks,
}

/// A receiver's task.
pub struct Intake {
    pub entry: Arc<Entry>,
    source: Source,
    jobs: Arc<Dispatcher>,
    /// Comes when the workers have ended. The receiver then acknowledges what they settled, and closes.
    pub closing: CancellationToken,
}

impl Intake {
    pub fn new(entry: Arc<Entry>, source: Source, jobs: Arc<Dispatcher>) -> Arc<Self> {
        Arc::new(Self { entry, source, jobs, closing: CancellationToken::new() })
    }

    /// The same for all members of a group that may work together.
    fn fingerprint(&self, subscription: &Subscription) -> u64 {
        let exchange = if self.entry.broker.kind.has_exchanges() { &self.entry.exchange } else { "" };
        fingerprint(&format!("{exchange}\n{}\n{}", self.entry.ordered, describe(subscription)))
    }

    fn conflict(&self, ours: &Subscription, theirs: impl Display) -> Error {
        ErrorKind::Conflict.because(format_args!(
            "the members of group {:?} must subscribe alike, but this one takes {} and a running one takes {theirs}; \
             stop that one, or set `refuseConflicts: false` while they are replaced",
            self.entry.group,
            describe(ours)
        ))
    }
}

/// The queue that `route` leads to on RabbitMQ and ActiveMQ, unless it leads to the topic.
fn side_queue(entry: &Entry, route: Route) -> Option<String> {
    let group = &entry.group;
    // A reminder is published to the exchange of whoever settles it.
    let exchange = || if entry.broker.kind.has_exchanges() { format!(".{}", entry.exchange) } else { String::new() };
    match route {
        Route::Topic | Route::Commit => None,
        Route::Retry => Some(format!("{group}.retries")),
        Route::DeadLetter => Some(format!("{group}.dead-letters")),
        Route::Half => Some(format!("{group}.checks{}", exchange())),
        Route::Undecided => Some(format!("{group}.undecided{}", exchange())),
        Route::Rollback => unreachable!("an emulated rollback sends nothing"),
    }
}

/// `checks` takes RocketMQ's questions about half messages, which come to whoever sends them.
pub async fn open_sender(outbox: Arc<Outbox>, checks: Option<Arc<Dispatcher>>) -> Result<Running> {
    match outbox.entry.broker.kind {
        #[cfg(feature = "rabbitmq")]
        Kind::RabbitMq | Kind::Embedded => rabbitmq::open_sender(outbox).await,
        #[cfg(feature = "rocketmq")]
        Kind::RocketMq | Kind::Aliyun => rocketmq::open_sender(outbox, checks).await,
        #[cfg(feature = "activemq")]
        Kind::ActiveMq => activemq::open_sender(outbox).await,
        #[allow(unreachable_patterns, reason = "it depends on the features")]
        _ => unreachable!("the YAML's reader refuses a back end that is not built"),
    }
}

pub async fn open_receiver(intake: Arc<Intake>) -> Result<Running> {
    match intake.entry.broker.kind {
        #[cfg(feature = "rabbitmq")]
        Kind::RabbitMq | Kind::Embedded => rabbitmq::open_receiver(intake).await,
        #[cfg(feature = "rocketmq")]
        Kind::RocketMq | Kind::Aliyun => rocketmq::open_receiver(intake).await,
        #[cfg(feature = "activemq")]
        Kind::ActiveMq => activemq::open_receiver(intake).await,
        #[allow(unreachable_patterns, reason = "it depends on the features")]
        _ => unreachable!("the YAML's reader refuses a back end that is not built"),
    }
}
