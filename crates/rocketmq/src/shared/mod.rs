//! What the connections of one broker share. None of it is stored: clients tell it again after a restart.
//!
//! A namespace's [`Registry`] may be locked while the core is, and never the other way round.

mod conflict;
mod locks;
mod mailbox;
mod members;
mod meter;
mod operate;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use junctionmq_core::TopicSpec;
use parking_lot::Mutex;

pub use conflict::{Conflict, ConflictingMember};
pub(crate) use locks::Locks;
pub(crate) use mailbox::{Asker, Mailbox, Notice, Relayed};
pub(crate) use members::{Consumer, Members, Peer, Subscription};
pub(crate) use meter::{Meter, now};
pub use operate::Member;

/// How a broker treats RocketMQ's clients. Start from the default and change fields.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Whether a topic is created by the first send to it or subscription to it.
    pub auto_create_topics: bool,
    /// Whether a consumer is kept out of a group whose members subscribe differently.
    pub refuse_subscription_conflicts: bool,
    /// The wait of each delay level, from level 1. Retries start at the third.
    pub delay_levels: Vec<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        let delay_levels = crate::rules::retry::default_levels();
        Self { auto_create_topics: true, refuse_subscription_conflicts: false, delay_levels }
    }
}

/// A node of a cluster, as routes show it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerNode {
    /// 0 for the master.
    pub id: usize,
    /// Whether it is this node.
    pub is_own: bool,
    /// Each namespace that it serves, with the host and port for that.
    pub addresses: Vec<(String, String)>,
}

impl BrokerNode {
    pub(crate) fn address_in(&self, namespace: &str) -> Option<&str> {
        self.addresses.iter().find(|(served, _)| served == namespace).map(|(_, address)| &**address)
    }
}

/// RocketMQ's side of one broker. Give a clone to each of the broker's connections.
#[derive(Clone)]
pub struct RocketMq(Arc<Shared>);

struct Shared {
    settings: Settings,
    registries: Mutex<HashMap<String, Arc<Mutex<Registry>>>>,
    /// Empty for a lone broker.
    brokers: Mutex<Arc<[BrokerNode]>>,
    /// Tells the ids that this run makes from those of others.
    run: u64,
    next_number: AtomicU64,
}

/// What is known of one namespace's clients.
#[derive(Default)]
pub(crate) struct Registry {
    pub members: Members,
    pub locks: Locks,
    /// By group, topic and queue, the offsets that were reset and that no consumer has been told of yet.
    pub resets: HashMap<(String, String, u16), u64>,
    /// By the same, the connection that pulled last.
    pub pullers: HashMap<(String, String, u16), u64>,
    pub sent: Meter,
    pub delivered: Meter,
    pub delivered_by_group: HashMap<String, Meter>,
}

impl Registry {
    /// Has the group's consumers go on from an offset that was just stored.
    pub fn note_reset(&mut self, group: &str, topic: &str, queue: u16, offset: u64) {
        self.resets.insert((group.to_owned(), topic.to_owned(), queue), offset);
        for consumer in self.members.consumers(group) {
            consumer.peer.mailbox.notify(Notice::OffsetsReset { group: group.to_owned() });
        }
    }

    /// Notes who pulls a group's queue, and returns the reset that it has not been told of.
    pub fn note_pull(&mut self, place: &(String, String, u16), connection: u64) -> Option<u64> {
        match self.pullers.get_mut(place) {
            Some(puller) => *puller = connection,
            None if place.2 < TopicSpec::MAX_PARTITIONS => _ = self.pullers.insert(place.clone(), connection),
            None => {}
        }
        self.resets.remove(place)
    }

    pub fn forget_topic(&mut self, name: &str) {
        self.resets.retain(|(_, topic, _), _| topic != name);
        self.pullers.retain(|(_, topic, _), _| topic != name);
    }

    pub fn forget_group(&mut self, name: &str) {
        self.resets.retain(|(group, ..), _| group != name);
        self.pullers.retain(|(group, ..), _| group != name);
        self.delivered_by_group.remove(name);
    }

    pub fn count_delivered(&mut self, group: &str, messages: u64) {
        let now = now();
        self.delivered.count(messages, now);
        self.delivered_by_group.entry(group.to_owned()).or_default().count(messages, now);
    }
}

impl RocketMq {
    /// Starts with no clients.
    pub fn new(settings: Settings) -> Self {
        let run = RandomState::new().hash_one(0);
        let (registries, brokers, next_number) = Default::default();
        Self(Arc::new(Shared { settings, registries, brokers, run, next_number }))
    }

    /// Has routes show these nodes of a cluster.
    pub fn set_brokers(&self, nodes: Vec<BrokerNode>) {
        *self.0.brokers.lock() = nodes.into();
    }

    pub(crate) fn brokers(&self) -> Arc<[BrokerNode]> {
        self.0.brokers.lock().clone()
    }

    /// The latest conflict of each consumer group that has had one, oldest first: up to 256 for a namespace.
    pub fn conflicts(&self, namespace: &str) -> Vec<Conflict> {
        let registry = self.0.registries.lock().get(namespace).cloned();
        registry.map(|registry| registry.lock().members.conflicts.to_vec()).unwrap_or_default()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn registry(&self, namespace: &str) -> Arc<Mutex<Registry>> {
        self.0.registries.lock().entry(namespace.to_owned()).or_default().clone()
    }

    /// A number that this value has not given before.
    pub(crate) fn next_number(&self) -> u64 {
        self.0.next_number.fetch_add(1, Ordering::Relaxed)
    }

    /// An id for a message whose sender gave none.
    pub fn new_message_id(&self) -> String {
        // Tools take the first eight bytes of any id for a host and a port, and dial them if the port is in range.
        format!("{:016X}{:016X}", self.0.run | 1 << 30, self.next_number())
    }
}
