//! Which topics exist, and which come into being when they are first used.

use std::collections::BTreeSet;
use std::sync::Arc;

use junctionmq_core::{Locked, PartitionInfo, Resource, Right, StreamStart, Target, TopicSpec, UNDECIDED_TOPIC};

use super::names::{self, CLUSTER, REPLY_TOPIC, TEMPLATE_TOPIC, TRACE_TOPIC};
use super::{Refusal, excerpt};
use crate::Settings;
use crate::wire::code::response::NO_TOPIC;

/// The queues of a topic whose creator did not say.
pub const DEFAULT_QUEUES: u16 = 4;
/// The queues of [`TEMPLATE_TOPIC`], and so the most that a send can create.
pub const TEMPLATE_QUEUES: u16 = 8;
/// The attributes that give a topic its own retention.
pub const RETENTION_MS: &str = "retention.ms";
pub const RETENTION_BYTES: &str = "retention.bytes";
/// These have a route from the start, and are stored once they are used. Tools ask for the cluster's by its name.
pub const STANDING_TOPICS: [&str; 5] = [TEMPLATE_TOPIC, CLUSTER, REPLY_TOPIC, TRACE_TOPIC, UNDECIDED_TOPIC];
/// A queue that has had more messages than this is no longer [young](is_young).
const YOUNG_MESSAGES: u64 = 1 << 20;

/// The system topics that have a route.
pub fn standing(settings: &Settings) -> impl Iterator<Item = &'static str> {
    STANDING_TOPICS.into_iter().filter(|name| *name != TEMPLATE_TOPIC || settings.auto_create_topics)
}

/// The names of all topics, in order.
pub fn all<R>(core: &mut Locked<'_, R>, settings: &Settings) -> BTreeSet<Arc<str>> {
    core.topics().into_iter().chain(standing(settings).map(Arc::from)).collect()
}

/// A topic's settings. This creates nothing.
pub fn describe<R>(core: &mut Locked<'_, R>, settings: &Settings, name: &str) -> Result<TopicSpec, Refusal> {
    let queues = if name == TEMPLATE_TOPIC { TEMPLATE_QUEUES } else { 1 };
    let unstored = || standing(settings).any(|topic| topic == name).then(|| TopicSpec::new(queues));
    core.topic(name).cloned().or_else(unstored).ok_or_else(|| missing(name))
}

/// The settings of a topic that is about to be used. A name that another protocol made an exchange of becomes a
/// topic here, and takes what is published from now on.
pub fn require<'c, R>(core: &'c mut Locked<'_, R>, settings: &Settings, name: &str) -> Result<&'c TopicSpec, Refusal> {
    if core.topic(name).is_none() {
        let is_exchange = names::check_changeable(name).is_ok() && core.exists(Target::Exchange(name));
        let adopted = |refusal| is_exchange.then(|| TopicSpec::new(DEFAULT_QUEUES)).ok_or(refusal);
        let spec = describe(core, settings, name).or_else(adopted)?;
        if !STANDING_TOPICS.contains(&name) {
            core.permit(Right::Read, Resource::Topic(name))
                .or_else(|_| core.permit(Right::Write, Resource::Topic(name)))?;
        }
        core.on_behalf(|core| core.declare_topic(name, spec))?;
    }
    core.topic(name).ok_or_else(|| missing(name))
}

/// Like [`require`], but creates a missing topic with so many `queues`, if the broker's settings allow.
pub fn require_or_create<'c, R>(
    core: &'c mut Locked<'_, R>,
    settings: &Settings,
    name: &str,
    queues: u16,
) -> Result<&'c TopicSpec, Refusal> {
    if settings.auto_create_topics && core.topic(name).is_none() && !STANDING_TOPICS.contains(&name) {
        let created = core.declare_topic(names::check_changeable(name)?, TopicSpec::new(queues));
        // Who may not create it may still use an exchange of its name.
        if !core.exists(Target::Exchange(name)) {
            created?;
        }
    }
    require(core, settings, name)
}

/// Creates a topic unless it exists, whatever the broker's settings and the user's rights: one for retries or dead letters.
pub fn ensure<R>(core: &mut Locked<'_, R>, name: &str, queues: u16) -> Result<(), Refusal> {
    if core.topic(name).is_none() {
        core.on_behalf(|core| core.declare_topic(name, TopicSpec::new(queues)))?;
    }
    Ok(())
}

fn missing(name: &str) -> Refusal {
    Refusal::new(NO_TOPIC, format!("topic {:?} does not exist", excerpt(name)))
}

/// Whether a new group reads the queue from its start, wherever it asked to. RocketMQ does so while the first message
/// is in memory, and applications rely on it not to miss what was sent just before they subscribed.
pub fn is_young(queue: PartitionInfo) -> bool {
    queue.first == 0 && queue.end <= YOUNG_MESSAGES
}

/// Where a group that has not asked for the oldest message starts to pop.
pub fn pop_start<R>(core: &mut Locked<'_, R>, topic: &str, group: &str) -> StreamStart {
    let is_new = core.group_offset(topic, group, 0).is_none();
    let queues = core.topic(topic).map_or(0, |spec| spec.read_partitions);
    if is_new && (0..queues).all(|queue| core.partition(topic, queue).is_ok_and(is_young)) {
        StreamStart::Offset(0)
    } else {
        StreamStart::Next
    }
}
