//! A queue's definition and its lanes.

use std::collections::BTreeSet;
use std::sync::Arc;

use junctionmq_message::Timestamp;

use super::lane::Lane;
use super::page::NEVER;
use super::topic::Role;
use super::{ObjectId, Position};
use crate::spec::queue::QueueRules;
use crate::{AppliedPolicies, QueueKind, QueueSpec, Subscription};

/// In a namespace's hidden queue, the lane of messages that wait for their time.
pub const SCHEDULE_LANE: u16 = 0;
/// In a namespace's hidden queue, the lane that keeps open transactions' messages from being reclaimed.
pub const STAGING_LANE: u16 = 1;
/// In a namespace's hidden queue, the lane of half messages.
pub const HALF_LANE: u16 = 2;

pub struct Queue {
    pub id: ObjectId,
    pub namespace: ObjectId,
    pub name: Arc<str>,
    pub role: Role,
    pub spec: QueueSpec,
    pub rules: QueueRules,
    pub policies: AppliedPolicies,
    pub subscription: Option<Arc<Subscription>>,
    /// The bindings that lead to it.
    pub incoming: BTreeSet<ObjectId>,
    /// Highest first. A lane exists once it has been used.
    pub lanes: Vec<Lane>,
    /// A lane has changed since the last snapshot.
    pub changed: bool,
}

impl Queue {
    pub fn new(id: ObjectId, namespace: ObjectId, name: Arc<str>) -> Self {
        let (role, spec, policies, incoming, lanes) = Default::default();
        let rules = QueueRules { durable: true, ..QueueRules::default() };
        Self { id, namespace, name, role, spec, rules, policies, subscription: None, incoming, lanes, changed: false }
    }

    /// Whether this is the queue of a namespace's held messages.
    pub fn is_hidden(&self) -> bool {
        self.id == self.namespace
    }

    pub fn is_stream(&self) -> bool {
        self.rules.kind == QueueKind::Stream
    }

    #[inline]
    pub fn lane(&mut self, id: u16) -> &mut Lane {
        match self.lanes.first() {
            Some(first) if first.id == id => &mut self.lanes[0],
            _ => self.other_lane(id),
        }
    }

    fn other_lane(&mut self, id: u16) -> &mut Lane {
        let index = self.lanes.partition_point(|lane| lane.id > id);
        if self.lanes.get(index).is_none_or(|lane| lane.id != id) {
            self.lanes.insert(index, Lane::new(self.id, id));
        }
        &mut self.lanes[index]
    }

    /// A lane, if it exists.
    pub fn used_lane(&self, id: u16) -> Option<&Lane> {
        self.lanes.binary_search_by(|lane| id.cmp(&lane.id)).ok().map(|index| &self.lanes[index])
    }

    pub fn ready(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.ready).sum()
    }

    /// Whether the ready messages, with so many more of so many bytes, would pass a limit.
    pub fn would_overflow(&self, messages: u64, bytes: u64) -> bool {
        let ready_bytes = || self.lanes.iter().map(|lane| lane.ready_bytes).sum::<u64>();
        self.rules.max_length.is_some_and(|limit| self.ready() + messages > limit)
            || self.rules.max_bytes.is_some_and(|limit| ready_bytes() + bytes > limit)
    }

    /// The first ready entry of the highest lane that has one; in a topic, of the fullest.
    pub fn head(&mut self) -> Option<Position> {
        let queue = self.id;
        if self.topic().is_some() {
            let lane = self.lanes.iter_mut().max_by_key(|lane| lane.ready_bytes)?;
            return Some(Position { queue, offset: lane.next_ready(0)?, lane: lane.id });
        }
        self.lanes.iter_mut().find_map(|lane| Some(Position { queue, offset: lane.next_ready(0)?, lane: lane.id }))
    }

    /// How long after its entry's time a message is due to leave: at once, except in a stream.
    pub fn grace_ms(&self) -> u64 {
        if self.is_stream() { self.rules.max_age_ms.unwrap_or(NEVER) } else { 0 }
    }

    /// No ready message is due to leave before this.
    pub fn next_due(&self) -> Timestamp {
        self.lanes.iter().map(Lane::alarm).min().unwrap_or(NEVER).saturating_add(self.grace_ms())
    }
}
