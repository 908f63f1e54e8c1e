//! What an [`Operator`](crate::Operator) is told of queues, exchanges and clients. Each report is a copy.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use junctionmq_message::{Table, Timestamp};

use crate::{AppliedPolicies, ConsumerSpec, ExchangeSpec, Meter, QueueKind, QueueSpec, Subscription};

/// The upper bounds of the classes of [`ProtocolTotals::sizes`], which has one more for the rest.
pub const SIZE_CLASSES: [u64; 8] = [100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000, 100_000_000];

/// What every copy of one [`Client`](crate::Client) shares.
#[derive(Debug, Default)]
pub(crate) struct Socket {
    /// Tells it from the broker's other sockets.
    pub number: u64,
    pub tls: OnceLock<TlsTerms>,
}

/// What a TLS handshake agreed on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TlsTerms {
    /// Such as `tlsv1.3`.
    pub version: String,
    /// The cipher suite.
    pub cipher: String,
}

/// Who is at the other end of a connection.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Contact {
    /// Both addresses, as RabbitMQ names a connection.
    pub name: String,
    /// The client's address.
    pub peer: SocketAddr,
    /// The address that it reached.
    pub local: SocketAddr,
    /// Its namespace.
    pub namespace: String,
    /// What it speaks.
    pub protocol: &'static str,
    /// Its user. Where each request has credentials of its own, the latest request's; empty before the first.
    pub user: String,
    /// When it came.
    pub connected_at: Timestamp,
    /// Present if it speaks TLS.
    pub tls: Option<TlsTerms>,
    /// What the client says of itself.
    pub properties: Table,
    /// What its handshake agreed on, such as a heartbeat.
    pub terms: Table,
}

/// A connection.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConnectionReport {
    /// Who it is.
    pub contact: Arc<Contact>,
    /// How many listed channels it has.
    pub channels: usize,
    /// How many consumers of queues.
    pub consumers: usize,
    /// It has been told to stop publishing because the disk is full.
    pub blocked: bool,
    /// Its traffic.
    pub meter: Meter,
}

/// What a front end says of a channel that its client knows of.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ChannelLabel {
    /// Its number within its connection. Unless the front end gives one, channels are numbered in order.
    pub number: u64,
    /// The name of its consumers, unless they have [their own](ConsumerSpec::tag).
    pub consumer_tag: Option<Arc<str>>,
    /// The prefetch of its consumers; 0 is none.
    pub prefetch: u32,
    /// Its publishes are confirmed.
    pub confirms: bool,
    /// Its work is done in transactions.
    pub transactional: bool,
}

/// A channel.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ChannelReport {
    /// Its connection.
    pub contact: Arc<Contact>,
    /// What its front end says.
    pub label: ChannelLabel,
    /// How many consumers it has.
    pub consumers: usize,
    /// How many deliveries it has not settled.
    pub unsettled: usize,
    /// The prefetch that its consumers share.
    pub shared_prefetch: Option<u32>,
    /// Its traffic.
    pub meter: Meter,
}

/// A consumer of a queue.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConsumerReport {
    /// Its connection.
    pub contact: Arc<Contact>,
    /// Its channel.
    pub channel: ChannelLabel,
    /// Its name.
    pub tag: Arc<str>,
    /// Its queue.
    pub queue: Arc<str>,
    /// How it reads.
    pub spec: ConsumerSpec,
    /// How many deliveries it has not settled.
    pub unsettled: u32,
    /// Whether it is the queue's single active consumer, if the queue has one.
    pub single_active: Option<bool>,
}

/// One place that a connection publishes to.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProducerReport {
    /// The connection.
    pub contact: Arc<Contact>,
    /// `queue`, `exchange`, or `topic` for an exchange that feeds one.
    pub kind: &'static str,
    /// The place's name.
    pub destination: Arc<str>,
    /// When it last published there.
    pub last_published: Timestamp,
    /// What it has published there.
    pub meter: Meter,
}

/// A number of messages, and the size of their bodies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    /// How many.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, more: Self) {
        *self = Self { messages: self.messages + more.messages, bytes: self.bytes + more.bytes };
    }
}

impl std::ops::SubAssign for Load {
    fn sub_assign(&mut self, less: Self) {
        *self = Self { messages: self.messages - less.messages, bytes: self.bytes - less.bytes };
    }
}

/// A queue.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct QueueReport {
    /// Its name.
    pub name: Arc<str>,
    /// Its type.
    pub kind: QueueKind,
    /// Its declaration.
    pub spec: QueueSpec,
    /// What it is under.
    pub policies: AppliedPolicies,
    /// The topics that feed it.
    pub subscription: Option<Arc<Subscription>>,
    /// The connection that it ends with.
    pub owner: Option<Arc<Contact>>,
    /// What waits for a consumer.
    pub ready: Load,
    /// What is delivered and not settled.
    pub unsettled: Load,
    /// What of both survives a restart.
    pub persistent: Load,
    /// About how much memory it takes.
    pub memory_bytes: u64,
    /// How many consumers it has.
    pub consumers: usize,
    /// Delivery is paused.
    pub paused: bool,
    /// Some consumer could take a message now.
    pub has_room: bool,
    /// The name of its single active or its sole consumer.
    pub only_consumer: Option<Arc<str>>,
    /// When it was last used, to within a few seconds.
    pub last_used: Timestamp,
    /// Its traffic and its depth.
    pub meter: Meter,
}

/// An exchange.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ExchangeReport {
    /// Its name, which is empty for the default exchange.
    pub name: Arc<str>,
    /// Its declaration.
    pub spec: ExchangeSpec,
    /// What it is under.
    pub policies: AppliedPolicies,
    /// It feeds the topic of its name.
    pub feeds_topic: bool,
    /// What clients have published to it.
    pub meter: Meter,
}

/// A binding that a client made.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct BindingReport {
    /// The exchange that routes.
    pub source: Arc<str>,
    /// Where matching messages go.
    pub destination: Arc<str>,
    /// Whether that is a queue, and not an exchange.
    pub to_queue: bool,
    /// The key, pattern or weight.
    pub key: String,
    /// What a headers exchange matches.
    pub arguments: Table,
}

/// One or more namespaces as a whole.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Totals {
    /// How many queues there are.
    pub queues: usize,
    /// How many exchanges, the default ones among them.
    pub exchanges: usize,
    /// How many listed channels.
    pub channels: usize,
    /// How many consumers of queues.
    pub consumers: usize,
    /// The traffic, and the depth of all queues.
    pub meter: Meter,
    /// What has come and gone, by [`Churn`](crate::Churn).
    pub churn: Meter,
    /// The share of each protocol. An operator's own sessions have the empty name.
    pub protocols: BTreeMap<&'static str, ProtocolShare>,
}

/// One protocol's part of [`Totals`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ProtocolShare {
    /// How many connections speak it.
    pub connections: usize,
    /// How many of them have published.
    pub publishers: usize,
    /// How many consumers of queues they have.
    pub consumers: usize,
    /// Their traffic.
    pub meter: Meter,
}

/// What the broker has counted since it started. Unlike [`Totals`], it outlasts a namespace, and has no history.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Lifetime {
    /// When the broker started.
    pub started: Timestamp,
    /// What has come and gone, by [`Churn`](crate::Churn).
    pub churn: Meter,
    /// By protocol. An operator's own sessions have the empty name.
    pub protocols: BTreeMap<&'static str, ProtocolTotals>,
    /// The room on the disk when it was last measured.
    pub free_disk_bytes: u64,
    /// Publishers wait because that is too little.
    pub disk_full: bool,
}

/// One protocol's part of [`Lifetime`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ProtocolTotals {
    /// What was published.
    pub inbound: Meter,
    /// How many bodies were in each of the [`SIZE_CLASSES`].
    pub sizes: [u64; SIZE_CLASSES.len() + 1],
    /// The size of all bodies.
    pub bytes: u64,
    /// What was delivered, by the type of its queue, or `topic`.
    pub outbound: BTreeMap<&'static str, Meter>,
}
