//! The small arguments and results of [`Locked`](crate::Locked)'s commands.

use std::sync::Arc;

use crate::{QueueKind, Subscription};

/// An ordered stream of events within a session, with its own delivery tags and window. Never reused.
///
/// An AMQP channel is one. Protocols that acknowledge by consumer open one for each, and one more for the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChannelId(pub(crate) u64);

/// One reader of one queue. Never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConsumerId(pub(crate) u64);

/// A local transaction or an XA branch. Never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TransactionId(pub(crate) u64);

/// What paces a channel's deliveries, besides each consumer's own prefetch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    /// The [shared prefetch](crate::Locked::set_shared_prefetch), which starts without a limit.
    Prefetch,
    /// [Credit](crate::Locked::add_credit), which starts at 0. Each delivery uses one, and settling returns none.
    Credit,
}

/// Where a message is sent, or what a binding leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target<'a> {
    /// An exchange or topic. The empty name is the default exchange, whose routing keys name queues.
    Exchange(&'a str),
    /// A queue, whatever the routing key.
    Queue(&'a str),
}

/// What became of a publish, or of a transaction's publishes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Published {
    /// It had a route, was held for later, or is a resend of one that is stored.
    pub routed: bool,
    /// A full queue refused it. Other queues keep it.
    pub refused: bool,
}

/// Whether a session may publish now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// It may.
    Open,
    /// The log is catching up. Stop reading at the next publish until [`Event::Resume`](crate::Event::Resume).
    Busy,
    /// The same, because the disk is nearly full. Tell the client, if its protocol can.
    DiskFull,
}

/// How a delivery is settled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It is done with.
    Accept,
    /// It goes back to its queue, and counts as delivered.
    Requeue,
    /// It goes back as it was, because the application never saw it.
    Release,
    /// It is dead-lettered, with the cause if there is one, or dropped if the queue has nowhere to send it.
    Reject(Option<Arc<str>>),
    /// Its time ran out while the client held it, and it is treated like one that expired in its queue.
    Expired,
    /// It could not be translated for this consumer, and was not sent. It is dead-lettered with this cause, to
    /// [`DEAD_LETTER_QUEUE`](crate::DEAD_LETTER_QUEUE) if need be, and its credit is returned. Unlike the others, this
    /// also settles an auto-acknowledged delivery, until the next call of [`Session::next`](crate::Session::next).
    Untranslatable(Arc<str>),
}

/// Conditions on deleting a queue or exchange.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DeleteIf {
    /// A queue has no consumers; an exchange has no bindings and no subscriptions.
    pub unused: bool,
    /// A queue has no ready messages.
    pub empty: bool,
}

/// A queue as it stands.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct QueueInfo {
    /// Its name.
    pub name: Arc<str>,
    /// Its type.
    pub kind: QueueKind,
    /// Messages that wait for a consumer.
    pub ready: u64,
    /// Its consumers.
    pub consumers: usize,
    /// The topics that feed it.
    pub subscription: Option<Arc<Subscription>>,
}

/// An XA branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Branch {
    /// Its transaction.
    pub id: TransactionId,
    /// Whether it is prepared, and so takes no more work.
    pub prepared: bool,
}

/// The names that a channel is told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watch {
    /// Temporary queues and exchanges.
    Temporary,
    /// Queues that belong to no connection.
    SharedQueues,
    /// Exchanges that belong to no connection.
    SharedExchanges,
}
