//! The broker itself: every feature that is not one protocol's own.
//!
//! A [`Broker`] hands each accepted socket a [`Client`]. The front end logs it in for a [`Session`], then repeats two
//! steps: it takes the [lock](Session::lock) to carry out a batch of commands, and it awaits the [`Event`]s that they
//! and other clients cause. A command takes effect at once, but no event reveals it before it is on disk, so a front
//! end answers its client only through [`Locked::reply`].

mod access;
mod api;
mod engine;
mod find;
pub mod mirror;
mod model;
#[cfg(test)]
mod simulation;
mod spec;
mod state;
mod store;

pub use access::directory::{Identity, Source};
pub use access::password::PasswordHash;
pub use access::pattern::Pattern;
pub use access::records::{Account, Limit, Limits, NamespaceSpec, Permission, TopicPermission};
pub use api::access::{Client, Credentials, Login, LoginError, PendingLogin};
pub use api::audit::{Act, Actor, AuditEntry, Trail};
pub use api::broker::Broker;
pub use api::committer::Committer;
pub use api::error::{Closed, Error, ErrorKind, StoreError};
pub use api::event::{Delivery, Event, NameChange, NameKind};
pub use api::find_types::{Findings, HistoryOptions, PlaceKind, PlaceState, Search, Stay, StayEvent, Story};
pub use api::locked::Locked;
pub use api::manage::{BranchInfo, DeadLetterPlace, Progress, Recipient, SubscriberInfo, TopicInfo};
pub use api::meter::{Churn, Count, Meter};
pub use api::namespaces::{Limited, PermissionInfo, TopicPermissionInfo};
pub use api::operator::Operator;
pub use api::options::{Options, User};
pub use api::permit::{RETRY_TOPIC_PREFIX, Resource, Right};
pub use api::replica::Replica;
pub use api::report::{
    BindingReport, ChannelLabel, ChannelReport, ConnectionReport, ConsumerReport, Contact, ExchangeReport, Lifetime,
    Load, ProducerReport, ProtocolShare, ProtocolTotals, QueueReport, SIZE_CLASSES, TlsTerms, Totals,
};
pub use api::session::Session;
pub use api::topic_types::{
    DEAD_LETTER_TOPIC_PREFIX, Fetched, Filter, Lookup, PartitionInfo, Pop, Receipt, Sent, Take, TopicEvent,
    TopicMessage, TopicOptions, TopicSpec, UNDECIDED_TOPIC,
};
pub use api::types::{
    Branch, ChannelId, ConsumerId, DeleteIf, Flow, Outcome, Pacing, Published, QueueInfo, Target, TransactionId, Watch,
};
pub use api::users::{AccessKeyInfo, UserInfo};
pub use api::walk::{Action, Bookmark, Browsed, Choice, Holder, MessageState, Place, Tally, Walk};
pub use engine::backup::{Backup, BackupError, BackupFile};
pub use engine::disk_use::{DiskHolder, DiskUse};
pub use spec::consumer::{ConsumerSpec, Sharing, StreamStart};
pub use spec::exchange::{BindingSpec, ExchangeSpec};
pub use spec::policy::{AppliedPolicies, ApplyTo, CheckedPolicy, Policy, PolicyKind};
pub use spec::queue::{DEAD_LETTER_QUEUE, QueueKind, QueueSpec};
pub use spec::subscription::{Subscription, matches_wildcard};
pub use store::check::{CheckReport, check};
