//! The broker itself: every feature that is not one protocol's own.
//!
//! A [`Broker`] hands each accepted socket a [`Client`]. The front end logs it in for a [`Session`], then repeats two
//! steps: it takes the [lock](Session::lock) to carry out a batch of commands, and it awaits the [`Event`]s that they
//! and other clients cause. A command takes effect at once, but no event reveals it before it is on disk, so a front
//! end answers its client only through [`Locked::reply`].

mod api;
mod engine;
mod model;
#[cfg(test)]
mod simulation;
mod spec;
mod state;
mod store;

pub use api::access::{Client, Credentials, Identity, LoginError};
pub use api::broker::Broker;
pub use api::error::{Closed, Error, ErrorKind, StoreError};
pub use api::event::{Delivery, Event, NameChange, NameKind};
pub use api::locked::Locked;
pub use api::options::{Options, User};
pub use api::session::Session;
pub use api::topic_types::{
    Fetched, Filter, Lookup, PartitionInfo, Pop, Receipt, Sent, Take, TopicEvent, TopicMessage, TopicOptions,
    TopicSpec, UNDECIDED_TOPIC,
};
pub use api::types::{
    Branch, ChannelId, ConsumerId, DeleteIf, Flow, Outcome, Pacing, Published, QueueInfo, Target, TransactionId, Watch,
};
pub use spec::consumer::{ConsumerSpec, Sharing, StreamStart};
pub use spec::exchange::{BindingSpec, ExchangeSpec};
pub use spec::queue::{DEAD_LETTER_QUEUE, QueueKind, QueueSpec};
pub use spec::subscription::{Subscription, matches_wildcard};
pub use store::check::{CheckReport, check};
