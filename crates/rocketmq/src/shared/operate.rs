//! What an operator's tools need of RocketMQ's rules and of its clients.

use std::net::SocketAddr;
use std::time::Duration;

use junctionmq_core::TopicSpec;

use super::{Consumer, RocketMq, conflict};
use crate::rules::names;
use crate::rules::topics::{RETENTION_BYTES, RETENTION_MS, STANDING_TOPICS};

/// A member of a consumer group that is online.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// The id that the client gave itself.
    pub client_id: String,
    /// Where it connected from.
    pub address: SocketAddr,
    /// `clustering`, `broadcasting` or `pop`.
    pub mode: &'static str,
    /// Its topics, each with its filter.
    pub subscriptions: Vec<(String, String)>,
    /// The queues of topics that it was the last to pull.
    pub queues: Vec<(String, u16)>,
}

impl RocketMq {
    /// A group's members, in the order that they connected.
    pub fn members(&self, namespace: &str, group: &str) -> Vec<Member> {
        let registry = self.registry(namespace);
        let registry = registry.lock();
        let describe = |consumer: &Consumer| {
            let pulled = registry
                .pullers
                .iter()
                .filter(|(place, puller)| place.0 == group && **puller == consumer.peer.connection);
            let mut queues: Vec<_> = pulled.map(|((_, topic, queue), _)| (topic.clone(), *queue)).collect();
            queues.sort_unstable();
            Member {
                client_id: consumer.peer.client_id.to_string(),
                address: consumer.peer.address,
                mode: match (consumer.broadcasts, consumer.consume_type) {
                    (true, _) => "broadcasting",
                    (false, "CONSUME_POP") => "pop",
                    (false, _) => "clustering",
                },
                subscriptions: conflict::wishes(consumer)
                    .map(|(topic, filter)| (topic.into(), filter.to_string()))
                    .collect(),
                queues,
            }
        };
        registry.members.consumers(group).map(describe).collect()
    }

    /// How many members a group has, and whether they subscribe differently.
    pub fn attendance(&self, namespace: &str, group: &str) -> (usize, bool) {
        let registry = self.registry(namespace);
        let members = &registry.lock().members;
        let reference = members.consumers(group).find(|consumer| conflict::wishes(consumer).next().is_some());
        let disagree =
            reference.is_some_and(|first| members.consumers(group).any(|other| conflict::disagree(first, other)));
        (members.client_ids(group).len(), disagree)
    }

    /// Has a group's members go on from an offset that was just stored, and not from their own.
    pub fn note_reset(&self, namespace: &str, group: &str, topic: &str, queue: u16, offset: u64) {
        self.registry(namespace).lock().note_reset(group, topic, queue, offset);
    }

    /// Forgets what is known of a topic that was deleted.
    pub fn forget_topic(&self, namespace: &str, topic: &str) {
        self.registry(namespace).lock().forget_topic(topic);
    }

    /// Forgets what is known of a group that was deleted.
    pub fn forget_group(&self, namespace: &str, group: &str) {
        self.registry(namespace).lock().forget_group(group);
    }

    /// Checks the name of a topic that is to be created, changed or deleted.
    pub fn check_topic_name(name: &str) -> Result<(), String> {
        names::check_changeable(name).map(drop).map_err(|refusal| refusal.remark)
    }

    /// Whether the topic is one of the broker's own, such as a group's retries.
    pub fn is_system_topic(name: &str) -> bool {
        STANDING_TOPICS.contains(&name) || names::retry_group(name).or(names::dead_letter_group(name)).is_some()
    }

    /// Gives a topic its own retention, also in the attributes where RocketMQ's tools keep it.
    pub fn set_retention(spec: &mut TopicSpec, max_age_ms: Option<u64>, max_bytes: Option<u64>) {
        (spec.max_age, spec.max_bytes) = (max_age_ms.map(Duration::from_millis), max_bytes);
        for (name, limit) in [(RETENTION_MS, max_age_ms), (RETENTION_BYTES, max_bytes)] {
            spec.attributes.remove(name);
            limit.into_iter().for_each(|limit| spec.attributes.insert(name, limit.to_string()));
        }
    }
}
