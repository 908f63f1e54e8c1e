//! The names of topics and groups, and those that the broker gives itself.

use junctionmq_core::{DEAD_LETTER_TOPIC_PREFIX, RETRY_TOPIC_PREFIX, UNDECIDED_TOPIC};

use super::{Refusal, excerpt};

pub const CLUSTER: &str = "DefaultCluster";
pub const REGION: &str = "DefaultRegion";
pub const BROKER: &str = "broker-a";

/// A producer borrows this topic's route to send to a topic that does not exist yet.
pub const TEMPLATE_TOPIC: &str = "TBW102";
pub const TRACE_TOPIC: &str = "RMQ_SYS_TRACE_TOPIC";
/// A responder makes this name from [`CLUSTER`].
pub const REPLY_TOPIC: &str = "DefaultCluster_REPLY_TOPIC";

const MAX_TOPIC_CHARS: usize = 127;
/// The name of a group's retry topic must fit the core's 255 bytes.
const MAX_GROUP_CHARS: usize = 255 - RETRY_TOPIC_PREFIX.len();
pub const MAX_CLIENT_ID_BYTES: usize = 1024;

/// RocketMQ keeps its own state in these, and lets no client send there.
const CLOSED_TOPICS: [&str; 6] = [
    UNDECIDED_TOPIC,
    "SCHEDULE_TOPIC_XXXX",
    "RMQ_SYS_TRANS_HALF_TOPIC",
    "RMQ_SYS_TRANS_OP_HALF_TOPIC",
    "SELF_TEST_TOPIC",
    "OFFSET_MOVED_EVENT",
];

pub fn check_topic(name: &str) -> Result<&str, Refusal> {
    let group = retry_group(name).or(dead_letter_group(name)).filter(|group| !group.is_empty());
    group.map_or_else(|| check("topic", name, MAX_TOPIC_CHARS), |group| check_group(group).and(Ok(name)))
}

pub fn check_group(name: &str) -> Result<&str, Refusal> {
    check("group", name, MAX_GROUP_CHARS)
}

pub fn check_client_id(id: &str) -> Result<&str, Refusal> {
    let fits = (1..=MAX_CLIENT_ID_BYTES).contains(&id.len());
    fits.then_some(id).ok_or_else(|| Refusal::invalid(format!("a client id has 1 to {MAX_CLIENT_ID_BYTES} bytes")))
}

fn check<'a>(kind: &str, name: &'a str, max_chars: usize) -> Result<&'a str, Refusal> {
    let cause = if name.is_empty() {
        "is blank".to_owned()
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%|_-".contains(&byte)) {
        "contains illegal characters, allowing only ^[%|a-zA-Z0-9_-]+$".to_owned()
    } else if name.len() > max_chars {
        format!("is longer than {max_chars} characters")
    } else {
        return Ok(name);
    };
    Err(Refusal::invalid(format!("the {kind} name {:?} {cause}", excerpt(name))))
}

/// Checks the name of a topic that a client sends to.
pub fn check_sendable(topic: &str) -> Result<&str, Refusal> {
    if CLOSED_TOPICS.contains(&topic) {
        return Err(Refusal::forbidden(format!("sending to the system topic {topic} is forbidden")));
    }
    check_topic(topic)
}

/// Checks the name of a topic that a client creates, changes or deletes.
pub fn check_changeable(topic: &str) -> Result<&str, Refusal> {
    if CLOSED_TOPICS.contains(&topic) || [TEMPLATE_TOPIC, TRACE_TOPIC].contains(&topic) || topic.starts_with("rmq_sys_")
    {
        return Err(Refusal::invalid(format!("the name {:?} conflicts with a system topic", excerpt(topic))));
    }
    check_topic(topic)
}

pub fn retry_topic(group: &str) -> String {
    format!("{RETRY_TOPIC_PREFIX}{group}")
}

pub fn dead_letter_topic(group: &str) -> String {
    format!("{DEAD_LETTER_TOPIC_PREFIX}{group}")
}

/// The group whose retries `topic` holds.
pub fn retry_group(topic: &str) -> Option<&str> {
    topic.strip_prefix(RETRY_TOPIC_PREFIX)
}

/// The group whose dead letters `topic` holds.
pub fn dead_letter_group(topic: &str) -> Option<&str> {
    topic.strip_prefix(DEAD_LETTER_TOPIC_PREFIX)
}
