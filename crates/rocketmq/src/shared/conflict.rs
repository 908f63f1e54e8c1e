//! Members of one group that subscribe differently. Each passes over, for the whole group, what only another wants.

use std::collections::VecDeque;
use std::fmt;
use std::net::SocketAddr;

use junctionmq_message::Timestamp;

use super::Consumer;
use crate::rules::filter::Expression;
use crate::rules::{excerpt, names};

const MAX_KEPT: usize = 256;
/// The most members, and subscriptions of one member, that a conflict names.
const MAX_NAMED: usize = 32;

/// A consumer group whose members did not subscribe alike.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// The group.
    pub group: String,
    /// When it was seen, in milliseconds since 1970.
    pub time: Timestamp,
    /// Whether the first of the members was kept out of the group.
    pub refused: bool,
    /// The member that joined or changed, and then those that it disagreed with; 32 at most.
    pub members: Vec<ConflictingMember>,
}

/// One side of a [`Conflict`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConflictingMember {
    /// The id that the client gave itself.
    pub client_id: String,
    /// Where it connected from.
    pub address: SocketAddr,
    /// Whether it takes every message, and not a share.
    pub broadcasts: bool,
    /// Up to 32 of its topics, each with the first 300 bytes of its filter.
    pub subscriptions: Vec<(String, String)>,
}

impl ConflictingMember {
    fn of(consumer: &Consumer) -> Self {
        let describe = |(topic, filter): (&str, &Expression)| (topic.into(), excerpt(&filter.to_string()).into());
        Self {
            client_id: consumer.peer.client_id.to_string(),
            address: consumer.peer.address,
            broadcasts: consumer.broadcasts,
            subscriptions: wishes(consumer).take(MAX_NAMED).map(describe).collect(),
        }
    }
}

impl fmt::Display for ConflictingMember {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { client_id, address, subscriptions, .. } = self;
        let model = if self.broadcasts { "broadcasting" } else { "clustering" };
        write!(formatter, "{client_id:?} at {address} ({model}) subscribes to {subscriptions:?}")
    }
}

/// The latest conflict of each group, oldest first.
#[derive(Default)]
pub(super) struct Conflicts(VecDeque<Conflict>);

impl Conflicts {
    /// Keeps and logs the conflict that `consumer` has with `others`, if any, and then returns its description.
    pub fn check<'a>(
        &mut self,
        group: &str,
        consumer: &'a Consumer,
        others: impl Iterator<Item = &'a Consumer>,
        refused: bool,
        time: Timestamp,
    ) -> Option<String> {
        let rivals = others.filter(|other| disagree(consumer, other));
        let members: Vec<_> = [consumer].into_iter().chain(rivals).take(MAX_NAMED).map(ConflictingMember::of).collect();
        let description = format!("{}, but {}", members[0], members.get(1)?);
        // A refused consumer tries again with every heartbeat.
        if !self.0.iter().any(|kept| kept.group == group && kept.members == members) {
            let all = members.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
            tracing::warn!(group, refused, members = %all, "members of a consumer group subscribe differently");
            self.0.retain(|kept| kept.group != group);
            self.0.drain(..self.0.len().saturating_sub(MAX_KEPT - 1));
            self.0.push_back(Conflict { group: group.to_owned(), time, refused, members });
        }
        Some(description)
    }

    pub fn to_vec(&self) -> Vec<Conflict> {
        self.0.iter().cloned().collect()
    }
}

/// Whether two consumers ask for the same messages in the same way.
pub(super) fn same(a: &Consumer, b: &Consumer) -> bool {
    a.broadcasts == b.broadcasts && wishes(a).eq(wishes(b))
}

/// Broadcasting members share no offsets, and one that subscribes to nothing picks its queues by hand.
pub(super) fn disagree(a: &Consumer, b: &Consumer) -> bool {
    let is_harmless = a.broadcasts && b.broadcasts || wishes(a).next().is_none() || wishes(b).next().is_none();
    !is_harmless && !same(a, b)
}

/// The subscriptions that the application made. Its client library adds the retry topic.
pub(super) fn wishes(consumer: &Consumer) -> impl Iterator<Item = (&str, &Expression)> {
    let own = consumer.subscriptions.iter().filter(|(topic, _)| names::retry_group(topic).is_none());
    own.map(|(topic, subscription)| (topic.as_str(), &subscription.expression))
}
