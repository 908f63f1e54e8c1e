//! What an operator asks of one namespace beside its messages: pauses, progress, dead letters and prepared branches.

use std::sync::Arc;

use crate::{ChannelId, Error, Locked, Place, Resource, Right, Subscription, TopicSpec, Walk};

/// What delivery can be paused for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recipient<'a> {
    /// The consumers of a queue or stream.
    Queue(&'a str),
    /// The members of a group.
    Group(&'a str),
}

/// A name that is published to and subscribed to: a stored topic, or an exchange that serves as one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TopicInfo {
    /// `None` if it stores nothing.
    pub spec: Option<TopicSpec>,
    /// The messages that it has.
    pub messages: u64,
    /// Their bodies.
    pub message_bytes: u64,
    /// The messages that it has ever had.
    pub published: u64,
    /// The retention that applies: its own, or else the broker's.
    pub max_age_ms: Option<u64>,
    /// The same, by size.
    pub max_bytes: Option<u64>,
    /// The groups that have an offset in it.
    pub groups: Vec<Arc<str>>,
    /// The queues that subscribe to it.
    pub subscribers: Vec<Arc<str>>,
}

/// How far a group has come in one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The partition.
    pub partition: u16,
    /// It has settled everything below this.
    pub offset: Option<u64>,
    /// The partition's oldest offset.
    pub first: u64,
    /// The offset of its next message.
    pub end: u64,
    /// The messages that it has not settled.
    pub lag: u64,
    /// Those of them that it has popped.
    pub leased: u64,
}

/// A queue as one who subscribes through it sees it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SubscriberInfo {
    /// What feeds it.
    pub subscription: Option<Arc<Subscription>>,
    /// The messages that are not settled.
    pub lag: u64,
    /// Those of them that are delivered.
    pub in_flight: u64,
    /// Its consumers.
    pub consumers: Vec<crate::Holder>,
    /// Whether delivery is paused.
    pub paused: bool,
}

/// A queue or topic that takes dead letters.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetterPlace {
    /// Which.
    pub place: Place,
    /// How many messages it has.
    pub messages: u64,
    /// The first few queues that dead-letter into it, or its group.
    pub sources: Vec<Arc<str>>,
}

/// The work of a prepared branch, by the names of queues and topics. Delayed messages count under the empty name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BranchInfo {
    /// How many messages a commit would add.
    pub sends: Vec<(Arc<str>, u64)>,
    /// How many it would settle.
    pub settles: Vec<(Arc<str>, u64)>,
}

impl<R> Locked<'_, R> {
    /// How many messages a place has, delivered or not.
    pub fn count_messages(&self, place: &Place) -> Result<u64, Error> {
        self.core.count_messages(self.session, place)
    }

    /// How many messages a walk has still to look at.
    pub fn remaining(&self, walk: &Walk) -> u64 {
        self.core.remaining(self.session, walk)
    }

    /// Stops or resumes delivery, across restarts. Consumers stay, and keep what they hold; browsers go on.
    pub fn set_paused(&mut self, recipient: Recipient<'_>, paused: bool) -> Result<(), Error> {
        let resource = match recipient {
            Recipient::Queue(name) => Resource::Queue(name),
            Recipient::Group(name) => Resource::Group(name),
        };
        self.permit(Right::Configure, resource)?;
        self.core.set_paused(self.session, recipient, paused)
    }

    /// Whether delivery is paused.
    pub fn is_paused(&self, recipient: Recipient<'_>) -> Result<bool, Error> {
        self.core.find_recipient(self.session, recipient).map(|id| self.core.model.is_paused(id))
    }

    /// The names that [`Locked::topic_info`] may describe, in no order.
    pub fn topic_candidates(&self) -> Vec<Arc<str>> {
        self.core.topic_candidates(self.session)
    }

    /// Describes a stored topic, or an exchange that is of the type `topic` or has subscribers.
    pub fn topic_info(&self, name: &str) -> Result<TopicInfo, Error> {
        self.core.topic_info(self.session, name)
    }

    /// A group's progress in each partition of a topic. Its redriven messages count in the first.
    pub fn progress(&self, topic: &str, group: &str) -> Vec<Progress> {
        self.core.progress(self.session, (topic, group))
    }

    /// Describes a queue's backlog and consumers, whoever owns it.
    pub fn subscriber_info(&self, queue: &str) -> Result<SubscriberInfo, Error> {
        self.core.subscriber_info(self.session, queue)
    }

    /// The places that take dead letters, in no order.
    pub fn dead_letter_places(&self) -> Vec<DeadLetterPlace> {
        self.core.dead_letter_places(self.session)
    }

    /// Describes a prepared branch.
    pub fn branch_info(&self, xid: &[u8]) -> Result<BranchInfo, Error> {
        self.core.branch_info(self.session, xid)
    }

    /// Commits or rolls back a prepared branch in place of its transaction manager. A commit that a queue has no room
    /// for is refused as `Locked`, and the branch stays prepared.
    pub fn decide_branch(&mut self, channel: ChannelId, xid: &[u8], commit: bool) -> Result<(), Error> {
        self.core.decide_branch(channel, xid, commit)
    }
}
