//! Declarations of queues: their arguments, and when two are equivalent.

use std::fmt::Display;

use junctionmq_message::Table;

use super::arguments::{Arguments, MAX_DURATION_MS, age_ms};
use crate::{Error, ErrorKind};
use QueueKind::{Classic, Quorum, Stream};

/// Where a queue with [JMS's defaults](QueueSpec::jms) sends dead letters.
pub const DEAD_LETTER_QUEUE: &str = "ActiveMQ.DLQ";

/// What a queue is declared with. Start from the default or [`QueueSpec::jms`], and change fields.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct QueueSpec {
    /// It survives a restart, unless it is exclusive.
    pub durable: bool,
    /// It ends with the session that declared it. Other sessions can only publish to it.
    pub exclusive: bool,
    /// It is deleted with its last consumer.
    pub auto_delete: bool,
    /// An exclusive queue that is announced to [watchers](crate::Watch::Temporary).
    pub temporary: bool,
    /// Further settings, under RabbitMQ's names.
    pub arguments: Table,
    /// JMS's defaults apply where the arguments are silent.
    pub(crate) jms_defaults: bool,
    /// It was created by use, and adopts its first declaration.
    pub(crate) implicit: bool,
}

/// The types of queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum QueueKind {
    /// Messages leave it as they are settled.
    #[default]
    Classic,
    /// The same, but every message is persistent, and deliveries are counted and limited.
    Quorum,
    /// Messages stay until they pass its retention, and each consumer reads them all.
    Stream,
}

/// What a full queue does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Overflow {
    #[default]
    DropHead,
    Reject,
    RejectAndDeadLetter,
}

/// Where a queue's dead letters go.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum DeadLetters {
    #[default]
    Dropped,
    /// Persistent ones go to [`DEAD_LETTER_QUEUE`].
    Shared,
    Exchange {
        name: String,
        routing_key: Option<String>,
    },
}

/// A [`QueueSpec`], checked and read.
#[derive(Debug, Clone, Default)]
pub(crate) struct QueueRules {
    pub kind: QueueKind,
    pub durable: bool,
    pub message_ttl_ms: Option<u64>,
    pub unused_ttl_ms: Option<u64>,
    pub max_age_ms: Option<u64>,
    pub max_length: Option<u64>,
    pub max_bytes: Option<u64>,
    pub overflow: Overflow,
    pub dead_letters: DeadLetters,
    pub max_priority: u8,
    pub default_priority: u8,
    pub single_active: bool,
    pub delivery_limit: Option<u32>,
    pub consumer_timeout_ms: Option<u64>,
    pub history: Option<bool>,
}

const KINDS: [(&str, QueueKind); 3] = [("classic", Classic), ("quorum", Quorum), ("stream", Stream)];

/// The arguments that a redeclare compares, with the types of queue that take each.
const KNOWN_ARGUMENTS: [(&str, &[QueueKind]); 21] = [
    ("x-message-ttl", &[Classic, Quorum]),
    ("x-expires", &[Classic, Quorum]),
    ("x-max-length", &[Classic, Quorum]),
    ("x-max-length-bytes", &[Classic, Quorum, Stream]),
    ("x-overflow", &[Classic, Quorum]),
    ("x-dead-letter-exchange", &[Classic, Quorum]),
    ("x-dead-letter-routing-key", &[Classic, Quorum]),
    ("x-max-priority", &[Classic]),
    ("x-single-active-consumer", &[Classic, Quorum]),
    ("x-delivery-limit", &[Quorum]),
    ("x-max-age", &[Stream]),
    ("x-queue-mode", &[Classic]),
    ("x-queue-version", &[Classic]),
    ("x-queue-master-locator", &[Classic]),
    ("x-dead-letter-strategy", &[Quorum]),
    ("x-quorum-initial-group-size", &[Quorum]),
    ("x-max-in-memory-length", &[Quorum]),
    ("x-max-in-memory-bytes", &[Quorum]),
    ("x-stream-max-segment-size-bytes", &[Stream]),
    ("x-initial-cluster-size", &[Stream]),
    ("x-queue-leader-locator", &[Classic, Quorum, Stream]),
];

impl QueueKind {
    /// The value of `x-queue-type`.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].0
    }
}

impl QueueSpec {
    /// A queue with JMS's defaults: priorities 0 to 9, 4 when absent, and persistent dead letters sent to
    /// [`DEAD_LETTER_QUEUE`]. It has no flags yet.
    pub fn jms() -> Self {
        Self { jms_defaults: true, ..Self::default() }
    }

    /// The durable queue that using a missing name creates.
    pub fn implicit() -> Self {
        Self { durable: true, implicit: true, ..Self::jms() }
    }

    /// Whether it was created by use, and adopts its first declaration.
    pub fn is_implicit(&self) -> bool {
        self.implicit
    }

    /// Whether it has [JMS's defaults](QueueSpec::jms).
    pub fn has_jms_defaults(&self) -> bool {
        self.jms_defaults
    }

    /// Checks it as a declaration of `name` would, and against the `current` one if there is that.
    pub fn check(&self, name: &str, current: Option<&Self>) -> Result<(), Error> {
        let subject = format!("queue '{name}'");
        crate::state::check_new_name("queue name", name)?;
        self.rules(name, &subject)?;
        current.map_or(Ok(()), |current| self.check_equivalent(current, &subject))
    }

    pub(crate) fn rules(&self, name: &str, subject: &dyn Display) -> Result<QueueRules, Error> {
        let arguments = Arguments { table: &self.arguments, subject };
        let kind = self.checked_kind(&arguments)?;
        check_hints(&arguments)?;
        let overflows = [
            ("drop-head", Overflow::DropHead),
            ("reject-publish", Overflow::Reject),
            ("reject-publish-dlx", Overflow::RejectAndDeadLetter),
        ];
        let max_priority = arguments.int("x-max-priority", 0..=255)?;
        let delivery_limit = arguments.int::<i64>("x-delivery-limit", i64::MIN..=u32::MAX.into())?;
        Ok(QueueRules {
            kind,
            durable: self.durable && !self.exclusive,
            message_ttl_ms: arguments.int("x-message-ttl", 0..=MAX_DURATION_MS)?,
            unused_ttl_ms: arguments.int("x-expires", 1..=MAX_DURATION_MS)?,
            max_age_ms: arguments.read("x-max-age", "an age such as 7D", |value| age_ms(value.as_str()?))?,
            max_length: arguments.int("x-max-length", 0..=i64::MAX)?,
            max_bytes: arguments.int("x-max-length-bytes", 0..=i64::MAX)?,
            overflow: arguments.choice("x-overflow", &overflows)?.unwrap_or_default(),
            dead_letters: self.dead_letters(name, &arguments)?,
            max_priority: max_priority.unwrap_or(if self.jms_defaults { 9 } else { 0 }),
            default_priority: if self.jms_defaults { 4 } else { 0 },
            single_active: arguments.flag("x-single-active-consumer")?.unwrap_or(false),
            delivery_limit: delivery_limit.or((kind == Quorum).then_some(20)).and_then(|limit| limit.try_into().ok()),
            consumer_timeout_ms: arguments.int("x-consumer-timeout", 0..=i64::MAX)?,
            history: arguments.flag("x-message-history")?,
        })
    }

    fn checked_kind(&self, arguments: &Arguments<'_>) -> Result<QueueKind, Error> {
        let kind = arguments.choice("x-queue-type", &KINDS)?.unwrap_or_default();
        for (name, kinds) in KNOWN_ARGUMENTS {
            if !kinds.contains(&kind) && self.arguments.get(name).is_some() {
                return Err(arguments.invalid(name, format_args!("a {} queue does not take it", kind.name())));
            }
        }
        let flags =
            [("auto-delete", self.auto_delete), ("exclusive-owner", self.exclusive), ("non-durable", !self.durable)];
        match flags.into_iter().find(|(_, set)| *set && kind != Classic) {
            Some((flag, _)) => {
                Err(ErrorKind::Invalid.because(format!("invalid property '{flag}' for {}", arguments.subject)))
            }
            None => Ok(kind),
        }
    }

    fn dead_letters(&self, queue: &str, arguments: &Arguments<'_>) -> Result<DeadLetters, Error> {
        let name = |argument| {
            arguments.read(argument, "a string of at most 255 bytes", |value| {
                value.as_str().filter(|text| text.len() <= 255).map(str::to_owned)
            })
        };
        match (name("x-dead-letter-exchange")?, name("x-dead-letter-routing-key")?) {
            (Some(name), routing_key) => Ok(DeadLetters::Exchange { name, routing_key }),
            (None, Some(_)) => Err(arguments.invalid("x-dead-letter-routing-key", "it needs x-dead-letter-exchange")),
            (None, None) if self.jms_defaults && queue != DEAD_LETTER_QUEUE => Ok(DeadLetters::Shared),
            (None, None) => Ok(DeadLetters::Dropped),
        }
    }

    pub(crate) fn check_equivalent(&self, current: &Self, subject: &dyn Display) -> Result<(), Error> {
        let arguments = Arguments { table: &self.arguments, subject };
        // An exclusive queue is never durable, whatever was asked.
        arguments.compare_setting("durable", self.durable && !self.exclusive, current.durable && !current.exclusive)?;
        arguments.compare_setting("auto_delete", self.auto_delete, current.auto_delete)?;
        let kind = |spec: &Self| spec.arguments.get("x-queue-type").cloned().unwrap_or_else(|| "classic".into());
        arguments.compare_setting("x-queue-type", kind(self), kind(current))?;
        KNOWN_ARGUMENTS
            .iter()
            .try_for_each(|(name, _)| arguments.compare(name, self.arguments.get(name), current.arguments.get(name)))
    }
}

/// Checks the arguments that tune RabbitMQ's own storage, and that change nothing here.
fn check_hints(arguments: &Arguments<'_>) -> Result<(), Error> {
    arguments.choice("x-queue-mode", &[("default", ()), ("lazy", ())])?;
    arguments.choice("x-dead-letter-strategy", &[("at-most-once", ()), ("at-least-once", ())])?;
    arguments.text("x-queue-master-locator")?;
    arguments.text("x-queue-leader-locator")?;
    arguments.int::<u8>("x-queue-version", 1..=2)?;
    for name in ["x-quorum-initial-group-size", "x-initial-cluster-size"] {
        arguments.int::<u64>(name, 1..=i64::MAX)?;
    }
    for name in ["x-max-in-memory-length", "x-max-in-memory-bytes", "x-stream-max-segment-size-bytes"] {
        arguments.int::<u64>(name, 0..=i64::MAX)?;
    }
    Ok(())
}

impl QueueRules {
    /// The lane for a message of `priority`. Higher lanes are served first.
    pub fn lane(&self, priority: Option<u8>) -> u16 {
        let lane = match self.kind {
            Classic => priority.unwrap_or(self.default_priority).min(self.max_priority),
            Quorum => self.default_priority + u8::from(priority > Some(4)),
            Stream => self.default_priority,
        };
        lane.into()
    }

    /// Whether the queue keeps such a message across a restart.
    pub fn keeps(&self, persistent: bool) -> bool {
        self.durable && (persistent || self.kind != Classic)
    }
}
