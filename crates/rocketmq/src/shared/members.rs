//! Who is in which group now. A member is one connection's, and that connection takes it out again.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_core::Filter;
use junctionmq_message::Timestamp;

use super::conflict::{self, Conflicts};
use super::{Mailbox, Notice};
use crate::rules::Refusal;
use crate::rules::filter::Expression;
use crate::wire::Language;

/// A client at the other end of one connection.
#[derive(Debug, Clone)]
pub struct Peer {
    /// Tells the connection from all others.
    pub connection: u64,
    pub client_id: Arc<str>,
    pub address: SocketAddr,
    pub language: Language,
    pub version: i32,
    pub mailbox: Arc<Mailbox>,
}

#[derive(Debug, Clone)]
pub struct Subscription {
    pub expression: Expression,
    /// The compiled expression. A bad one fails the pulls that need it, and not the heartbeat that brought it.
    pub filter: Result<Filter, Refusal>,
    /// The client raises it when it subscribes anew, and also whenever it is given other queues.
    pub version: i64,
}

/// A member of a consumer group.
#[derive(Debug, Clone)]
pub struct Consumer {
    pub peer: Peer,
    /// Whether it takes every message, and not a share.
    pub broadcasts: bool,
    /// RocketMQ's words for how it consumes and where it starts, which only tools read.
    pub consume_type: &'static str,
    pub start: &'static str,
    /// Whether it wants to hear when its group changes.
    pub is_told_of_changes: bool,
    /// By topic.
    pub subscriptions: BTreeMap<String, Subscription>,
}

/// Each group's members by their connections. A group with none has no entry.
type Groups<M> = HashMap<String, BTreeMap<u64, M>>;

#[derive(Default)]
pub struct Members {
    consumers: Groups<Consumer>,
    producers: Groups<Peer>,
    /// The connections of each client id, which replies are addressed to.
    clients: Groups<Arc<Mailbox>>,
    pub(super) conflicts: Conflicts,
}

impl Members {
    /// Adds a consumer or brings it up to date, and returns whether that changed the group. If it disagrees with
    /// another member the conflict is kept, and with `refuse` the consumer is left out.
    pub fn join(&mut self, group: &str, consumer: Consumer, refuse: bool, now: Timestamp) -> Result<bool, Refusal> {
        let connection = consumer.peer.connection;
        let is_same = |old: &Consumer| old.peer.client_id == consumer.peer.client_id && conflict::same(old, &consumer);
        let changed = !self.consumer(group, connection).is_some_and(is_same);
        if changed {
            // The same client id on another connection is this client before it reconnected.
            let members = self.consumers.get(group).into_iter().flat_map(BTreeMap::values);
            let others = members.filter(|other| other.peer.client_id != consumer.peer.client_id);
            if let Some(rival) = self.conflicts.check(group, &consumer, others, refuse, now).filter(|_| refuse) {
                if self.consumer(group, connection).is_some() {
                    // It has queues to give up.
                    consumer.peer.mailbox.notify(Notice::MembersChanged { group: group.to_owned() });
                }
                self.leave(group, connection);
                return Err(Refusal::forbidden(format!("refused from group {group}: {rival}")));
            }
        }
        self.consumers.entry(group.to_owned()).or_default().insert(connection, consumer);
        if changed {
            self.announce_change(group);
        }
        Ok(changed)
    }

    pub fn leave(&mut self, group: &str, connection: u64) {
        if remove(&mut self.consumers, group, connection) {
            self.announce_change(group);
        }
    }

    /// Has the group's members divide its queues anew.
    pub fn announce_change(&self, group: &str) {
        for consumer in self.consumers(group).filter(|consumer| consumer.is_told_of_changes) {
            consumer.peer.mailbox.notify(Notice::MembersChanged { group: group.to_owned() });
        }
    }

    /// A group's consumers, in the order that they connected.
    pub fn consumers(&self, group: &str) -> impl DoubleEndedIterator<Item = &Consumer> {
        self.consumers.get(group).into_iter().flat_map(BTreeMap::values)
    }

    pub fn consumer(&self, group: &str, connection: u64) -> Option<&Consumer> {
        self.consumers.get(group)?.get(&connection)
    }

    /// The client ids among which a group's queues are divided, in order.
    pub fn client_ids(&self, group: &str) -> BTreeSet<&str> {
        self.consumers(group).map(|consumer| &*consumer.peer.client_id).collect()
    }

    /// The newest subscription that any member of the group has to each topic.
    pub fn subscriptions(&self, group: &str) -> BTreeMap<&str, &Subscription> {
        let mut all: Vec<_> = self.consumers(group).flat_map(|consumer| &consumer.subscriptions).collect();
        all.sort_by_key(|(_, subscription)| subscription.version);
        all.into_iter().map(|(topic, subscription)| (topic.as_str(), subscription)).collect()
    }

    /// The groups that have a member who subscribes to `topic`.
    pub fn groups_of_topic<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a str> {
        let subscribes = move |group: &&String| self.consumers(group).any(|one| one.subscriptions.contains_key(topic));
        self.consumers.keys().filter(subscribes).map(String::as_str)
    }

    pub fn add_producer(&mut self, group: &str, peer: Peer) {
        self.producers.entry(group.to_owned()).or_default().insert(peer.connection, peer);
    }

    pub fn remove_producer(&mut self, group: &str, connection: u64) {
        remove(&mut self.producers, group, connection);
    }

    pub fn producers(&self, group: &str) -> impl Iterator<Item = &Peer> {
        self.producers.get(group).into_iter().flat_map(BTreeMap::values)
    }

    pub fn add_client(&mut self, peer: &Peer) {
        self.clients.entry(peer.client_id.to_string()).or_default().insert(peer.connection, peer.mailbox.clone());
    }

    pub fn remove_client(&mut self, peer: &Peer) {
        remove(&mut self.clients, &peer.client_id, peer.connection);
    }

    /// The mailbox of a client's newest connection.
    pub fn client(&self, client_id: &str) -> Option<&Arc<Mailbox>> {
        self.clients.get(client_id)?.values().next_back()
    }
}

/// Returns whether the connection had a member in the group.
fn remove<M>(groups: &mut Groups<M>, group: &str, connection: u64) -> bool {
    let Some(members) = groups.get_mut(group) else { return false };
    let removed = members.remove(&connection).is_some();
    if members.is_empty() {
        groups.remove(group);
    }
    removed
}
