//! A consumer group's settings, which the core stores under RocketMQ's names for them.

use junctionmq_core::{Locked, Resource, Right, TopicSpec};
use junctionmq_message::{Table, Value};

use super::{Refusal, names, topics};

/// Before a topic's name, the setting that makes the group's push consumers pop from it.
pub const POPS_PREFIX: &str = "pop:";

/// The settings that the broker acts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Group {
    pub may_consume: bool,
    pub may_broadcast: bool,
    /// Whether its pops keep the order of each queue.
    pub is_ordered: bool,
    pub is_told_of_changes: bool,
    /// With none, a message that is sent back is dropped.
    pub retry_queues: u16,
    /// How often a message is retried, unless its consumer says.
    pub max_retries: u32,
}

impl Group {
    pub fn read(settings: &Table) -> Self {
        let flag = |name, default| if let Some(Value::Bool(flag)) = settings.get(name) { *flag } else { default };
        let number = |name, default| settings.get(name).and_then(Value::as_int).unwrap_or(default);
        Self {
            may_consume: flag("consumeEnable", true),
            may_broadcast: flag("consumeBroadcastEnable", true),
            is_ordered: flag("consumeMessageOrderly", false),
            is_told_of_changes: flag("notifyConsumerIdsChangedEnable", true),
            retry_queues: number("retryQueueNums", 1).clamp(0, TopicSpec::MAX_PARTITIONS.into()) as u16,
            max_retries: number("retryMaxTimes", 16).clamp(0, i32::MAX.into()) as u32,
        }
    }

    /// The group's settings. A missing group is created, or on a slave left for the master to create.
    pub fn require<R>(core: &mut Locked<'_, R>, name: &str) -> Result<Self, Refusal> {
        core.permit(Right::Read, Resource::Group(name))?;
        if let Some(settings) = core.group(name) {
            return Ok(Self::read(settings));
        }
        names::check_group(name)?;
        if !core.is_following() {
            core.on_behalf(|core| core.declare_group(name, Table::new()))?;
        }
        Ok(Self::read(&Table::new()))
    }

    /// Like [`Group::require`], for a group that is about to be given messages.
    pub fn require_consuming<R>(core: &mut Locked<'_, R>, name: &str) -> Result<Self, Refusal> {
        let group = Self::require(core, name)?;
        group.may_consume.then_some(group).ok_or_else(|| Refusal::forbidden(format!("group {name} may not consume")))
    }

    /// Creates the retry topic of the group called `name` unless it exists, and returns the topic's name.
    pub fn ensure_retry_topic<R>(&self, core: &mut Locked<'_, R>, name: &str) -> Result<String, Refusal> {
        let topic = names::retry_topic(name);
        if !core.is_following() {
            topics::ensure(core, &topic, self.retry_queues.max(1))?;
        }
        Ok(topic)
    }
}
