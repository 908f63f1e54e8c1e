//! The properties that brokers and this library keep for themselves, and what a message must be like for every broker
//! to carry it. One set of rules holds everywhere, so that code which works on one broker works on the next.

use std::time::Duration;

use crate::config::Entry;
use crate::message::{Envelope, present};
use crate::{ErrorKind, Message, Result};

// The spellings of the first four are the Java library's.
pub const BUSINESS_KEY: &str = "ext-bussinessKey";
pub const RETRIES: &str = "ext-currentRetyConsumCount";
pub const CHECKS: &str = "ext-currentRetyPubishCount";
pub const EXECUTOR: &str = "localTransactionExecuterId";
pub const TAG: &str = "TAGS";
pub const KEYS: &str = "KEYS";
pub const ORDER_KEY: &str = "JMSXGroupID";
pub const ID: &str = "jmq_id";
pub const TOPIC: &str = "jmq_topic";
pub const DUE: &str = "jmq_due";

pub const MAX_NAME_BYTES: usize = 255;
/// What is left of RocketMQ's 32,767 bytes after the properties that brokers add.
const MAX_PROPERTY_BYTES: usize = 30_000;
/// What an entry counts for beside its name and value: the most that any protocol frames it with.
const BYTES_PER_PROPERTY: usize = 6;
pub const MAX_DELAY: Duration = Duration::from_secs(365 * 86_400);

const RESERVED_PREFIXES: [&str; 8] =
    ["jmq_", "JMS", "AMQ_", "TIMER_", "__", "x-first-death-", "x-last-death-", "TRANSACTION_CHECK_"];

fn is_reserved(name: &str) -> bool {
    matches!(name, BUSINESS_KEY | RETRIES | CHECKS | EXECUTOR | TAG | KEYS)
        || matches!(name, "CC" | "BCC" | "x-death" | "x-delay" | "x-deliver-after" | "x-delivery-count")
        || matches!(name, "scheduledJobId" | "CheckImmunityTimeInSeconds" | "CHECK_IMMUNITY_TIME_IN_SECONDS")
        || matches!(name, "UNIQ_KEY" | "WAIT" | "DELAY" | "CLUSTER" | "MSG_REGION" | "TRACE_ON" | "POP_CK" | "PGROUP")
        || matches!(name, "RETRY_TOPIC" | "REAL_TOPIC" | "REAL_QID" | "ORIGIN_MESSAGE_ID" | "RECONSUME_TIME")
        || matches!(name, "TRAN_MSG" | "TRAN_PREPARED_QUEUE_OFFSET" | "MAX_RECONSUME_TIMES" | "INSTANCE_ID")
        || matches!(name, "MIN_OFFSET" | "MAX_OFFSET" | "CONSUME_START_TIME" | "1ST_POP_TIME" | "DUP_INFO")
        || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

impl Envelope {
    /// An envelope that a back end fills in from what it received.
    pub fn blank() -> Self {
        Self::new(Message::new("", ""), String::new())
    }

    /// Takes in a received property, where its meaning is the same on every broker.
    pub fn absorb(&mut self, name: &str, value: &str) {
        match name {
            _ if value.is_empty() => {}
            BUSINESS_KEY | KEYS => value.clone_into(&mut self.message.key),
            TAG => value.clone_into(&mut self.message.tag),
            ORDER_KEY => value.clone_into(&mut self.message.order_key),
            EXECUTOR => value.clone_into(&mut self.executor),
            RETRIES => self.retries = value.parse().unwrap_or(0),
            CHECKS => self.checks = value.parse().unwrap_or(0),
            DUE => self.due_ms = value.parse().unwrap_or(0),
            _ if is_reserved(name) => {}
            _ => drop(self.message.properties.insert(name.to_owned(), value.to_owned())),
        }
    }

    /// Gives `write` the properties that travel alike on every broker.
    pub fn write_properties(&self, mut write: impl FnMut(&str, &str)) {
        self.message.properties().for_each(|(name, value)| write(name, value));
        present(&self.executor).into_iter().for_each(|executor| write(EXECUTOR, executor));
        if self.due_ms != 0 {
            write(DUE, &self.due_ms.to_string());
        }
    }
}

/// Why `text` cannot be a topic, tag, group or property name.
pub fn fault_in_name(text: &str) -> Option<&'static str> {
    match text {
        "" => Some("is empty"),
        _ if text.len() > MAX_NAME_BYTES => Some("has more than 255 bytes"),
        _ if text.contains(char::is_control) => Some("has a control character"),
        _ if text.trim().len() != text.len() => Some("begins or ends with a space"),
        _ => None,
    }
}

/// Checks a message before anything of it is sent.
pub fn check(message: &Message, entry: &Entry) -> Result<()> {
    let max_body_bytes = entry.max_body_bytes;
    let refuse = |cause: std::fmt::Arguments<'_>| Err(ErrorKind::InvalidMessage.because(cause));
    if let Some(fault) = entry.broker.kind.fault_in_name(&message.topic, false) {
        return refuse(format_args!("the topic {fault}"));
    }
    if let Some(fault) = message.tag().and_then(fault_in_name) {
        return refuse(format_args!("the tag {fault}"));
    }
    if message.tag == "*" || message.tag.contains("||") {
        return refuse(format_args!("a message has one tag, and `*` and `||` are for listeners"));
    }
    if message.body.len() > max_body_bytes {
        let size = message.body.len();
        return refuse(format_args!("the body has {size} bytes, and maxMessageSize is {max_body_bytes}"));
    }
    if message.delay > MAX_DELAY {
        return refuse(format_args!("the delay is longer than 365 days"));
    }
    for name in message.properties.keys() {
        let reserved = || is_reserved(name).then_some("is one that a broker or this library uses itself");
        if let Some(fault) = fault_in_name(name).or_else(reserved) {
            return refuse(format_args!("the property name {name:.255} {fault}"));
        }
    }
    let mut bytes = 0;
    for (name, value) in message.properties().chain([("key", &*message.key), ("order key", &*message.order_key)]) {
        if value.contains(['\u{1}', '\u{2}']) {
            return refuse(format_args!("the value of {name:?} has U+0001 or U+0002, which RocketMQ cannot carry"));
        }
        bytes += name.len() + value.len() + BYTES_PER_PROPERTY;
    }
    match bytes {
        _ if message.order_key.len() > MAX_NAME_BYTES => refuse(format_args!("the order key has more than 255 bytes")),
        ..=MAX_PROPERTY_BYTES => Ok(()),
        _ => refuse(format_args!("the keys and properties take {bytes} bytes, and the limit is {MAX_PROPERTY_BYTES}")),
    }
}
