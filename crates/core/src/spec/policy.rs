//! Policies: settings that reach queues, topics and exchanges by a pattern for their names.
//!
//! A key is the name of a queue's argument without its `x-`, and takes the same values.

use std::ops::RangeInclusive;
use std::sync::Arc;

use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{Table, Value};

use super::arguments::{Arguments, MAX_DURATION_MS, age_ms};
use crate::QueueKind::{Classic, Quorum, Stream};
use crate::{Error, ErrorKind, Pattern, QueueKind};

const ALTERNATE_EXCHANGE: &str = "alternate-exchange";

/// The two sets of policies. A name gets at most one from each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PolicyKind {
    /// Set by a vhost's own users.
    Regular,
    /// Set by administrators, as a ceiling over the others.
    Operator,
}

/// What a policy is for. A RocketMQ topic counts as a stream.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "named for the values of `apply-to`")]
pub enum ApplyTo {
    #[default]
    All,
    Queues,
    Exchanges,
    ClassicQueues,
    QuorumQueues,
    Streams,
}

/// A policy as it is given and stored.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    /// Its name in its vhost.
    pub name: String,
    /// An unanchored regular expression.
    pub pattern: String,
    /// What it is for.
    pub apply_to: ApplyTo,
    /// Of those that match, the highest applies, and among equals the first by name.
    pub priority: i64,
    /// Its keys.
    pub definition: Table,
}

/// A policy that has been checked.
#[derive(Debug)]
pub struct CheckedPolicy {
    pub(crate) kind: PolicyKind,
    pub(crate) policy: Policy,
    pattern: Pattern,
}

/// What a policy is matched against: a queue of some type, or with `None` an exchange.
pub(crate) type Subject = Option<QueueKind>;

/// The policies that a queue, topic or exchange is under.
#[derive(Debug, Clone, Default)]
pub struct AppliedPolicies {
    /// By [`PolicyKind`].
    pub(crate) chosen: [Option<Arc<CheckedPolicy>>; 2],
    pub(crate) subject: Subject,
}

enum Shape {
    /// Of two, the lower counts. Below zero there is no limit.
    Limit(RangeInclusive<i64>),
    Age,
    Name,
    Flag,
    OneOf(&'static [&'static str]),
}

struct Key {
    name: &'static str,
    shape: Shape,
    /// The queues that it has an effect on. A hint for RabbitMQ's storage has none.
    kinds: &'static [QueueKind],
    in_operator_policies: bool,
}

const fn key(name: &'static str, shape: Shape, kinds: &'static [QueueKind], in_operator_policies: bool) -> Key {
    Key { name, shape, kinds, in_operator_policies }
}

const ANY_COUNT: Shape = Shape::Limit(0..=i64::MAX);
const LOCATORS: Shape = Shape::OneOf(&["client-local", "balanced", "min-masters", "least-leaders", "random"]);

static KEYS: [Key; 23] = [
    key("message-ttl", Shape::Limit(0..=MAX_DURATION_MS), &[Classic, Quorum], true),
    key("expires", Shape::Limit(1..=MAX_DURATION_MS), &[Classic, Quorum], true),
    key("max-length", ANY_COUNT, &[Classic, Quorum], true),
    key("max-length-bytes", ANY_COUNT, &[Classic, Quorum, Stream], true),
    key("overflow", Shape::OneOf(&["drop-head", "reject-publish", "reject-publish-dlx"]), &[Classic, Quorum], true),
    key("dead-letter-exchange", Shape::Name, &[Classic, Quorum], false),
    key("dead-letter-routing-key", Shape::Name, &[Classic, Quorum], false),
    key("dead-letter-strategy", Shape::OneOf(&["at-most-once", "at-least-once"]), &[Quorum], false),
    key("delivery-limit", Shape::Limit(i64::MIN..=u32::MAX as i64), &[Quorum], true),
    key("consumer-timeout", ANY_COUNT, &[Classic, Quorum], false),
    key("max-age", Shape::Age, &[Stream], false),
    key("message-history", Shape::Flag, &[Classic, Quorum, Stream], true),
    key(ALTERNATE_EXCHANGE, Shape::Name, &[], false),
    key("queue-mode", Shape::OneOf(&["default", "lazy"]), &[], false),
    key("queue-version", Shape::Limit(1..=2), &[], true),
    key("queue-leader-locator", LOCATORS, &[], false),
    key("queue-master-locator", LOCATORS, &[], false),
    key("max-in-memory-length", ANY_COUNT, &[], true),
    key("max-in-memory-bytes", ANY_COUNT, &[], true),
    key("target-group-size", ANY_COUNT, &[], true),
    key("initial-cluster-size", ANY_COUNT, &[], false),
    key("stream-max-segment-size-bytes", ANY_COUNT, &[], false),
    key("stream-filter-size-bytes", ANY_COUNT, &[], false),
];

impl PolicyKind {
    /// What a policy of this kind is called.
    pub fn name(self) -> &'static str {
        ["policy", "operator policy"][self as usize]
    }
}

impl ApplyTo {
    const NAMES: [(&str, Self); 6] = [
        ("all", Self::All),
        ("queues", Self::Queues),
        ("exchanges", Self::Exchanges),
        ("classic_queues", Self::ClassicQueues),
        ("quorum_queues", Self::QuorumQueues),
        ("streams", Self::Streams),
    ];

    /// The value of `apply-to`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Reads a value of `apply-to`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let found = Self::NAMES.iter().find(|(name, _)| *name == text).map(|(_, found)| *found);
        let names = || Self::NAMES.map(|(name, _)| name).join(", ");
        found.ok_or_else(|| ErrorKind::Invalid.because(format!("apply-to must be one of {}", names())))
    }

    fn covers(self, subject: Subject) -> bool {
        matches!(
            (self, subject),
            (Self::All, _)
                | (Self::Queues, Some(_))
                | (Self::Exchanges, None)
                | (Self::ClassicQueues, Some(Classic))
                | (Self::QuorumQueues, Some(Quorum))
                | (Self::Streams, Some(Stream))
        )
    }
}

impl Key {
    fn find(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    fn check(&self, arguments: &Arguments<'_>) -> Result<(), Error> {
        let name = self.name;
        match &self.shape {
            Shape::Limit(range) => arguments.int::<i64>(name, range.clone()).map(drop),
            Shape::Age => arguments.read(name, "an age such as 7D", |value| age_ms(value.as_str()?)).map(drop),
            Shape::Name => {
                let short = |value: &Value| (value.as_str()?.len() <= 255).then_some(());
                arguments.read(name, "a string of at most 255 bytes", short).map(drop)
            }
            Shape::Flag => arguments.flag(name).map(drop),
            Shape::OneOf(words) => {
                arguments.choice(name, &Vec::from_iter(words.iter().map(|word| (*word, ())))).map(drop)
            }
        }
    }

    /// The value that counts where there are two: the lower limit, or else the `preferred` one.
    fn settle<'a>(&self, preferred: &'a Value, other: &'a Value) -> &'a Value {
        let size = |value: &Value| match self.shape {
            Shape::Limit(_) => value.as_int().map(|limit| limit.try_into().unwrap_or(u64::MAX)),
            Shape::Age => value.as_str().and_then(age_ms),
            Shape::Name | Shape::Flag | Shape::OneOf(_) => None,
        };
        if size(other) < size(preferred) { other } else { preferred }
    }
}

impl Policy {
    /// Checks the policy and compiles its pattern, which may take milliseconds.
    pub fn check(self, kind: PolicyKind) -> Result<CheckedPolicy, Error> {
        if !(1..=255).contains(&self.name.len()) {
            return Err(ErrorKind::Invalid.because("the name of a policy has 1 to 255 bytes"));
        }
        let subject = format!("{} '{}'", kind.name(), self.name);
        if self.definition.is_empty() {
            return Err(ErrorKind::Invalid.because(format!("the definition of {subject} is empty")));
        }
        let arguments = Arguments { table: &self.definition, subject: &subject };
        let fits = |key: &&Key| key.in_operator_policies || kind == PolicyKind::Regular;
        for (name, _) in self.definition.iter() {
            let key = Key::find(name).filter(fits).ok_or_else(|| {
                let known: Vec<_> = KEYS.iter().filter(fits).map(|key| key.name).collect();
                arguments.invalid(name, format_args!("the keys are {}", known.join(", ")))
            })?;
            key.check(&arguments)?;
        }
        // Unlike a permission's, an empty pattern is found in every name.
        let pattern = Pattern::new(if self.pattern.is_empty() { ".*" } else { &self.pattern })?;
        Ok(CheckedPolicy { kind, pattern, policy: self })
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = vec![self.apply_to as u8];
        out.extend(self.priority.to_le_bytes());
        out.put_blob(&self.pattern);
        self.definition.encode(&mut out);
        out
    }

    pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<Self, Malformed> {
        let input = &mut Reader(bytes);
        Ok(Self {
            name: name.into(),
            apply_to: ApplyTo::NAMES.get(usize::from(input.byte()?)).ok_or(Malformed("unknown apply-to"))?.1,
            priority: i64::from_le_bytes(input.array()?),
            pattern: input.text()?.into(),
            definition: Table::decode(input)?,
        })
    }
}

impl CheckedPolicy {
    pub(crate) fn matches(&self, subject: Subject, name: &str) -> bool {
        self.policy.apply_to.covers(subject) && self.pattern.search(name)
    }
}

impl AppliedPolicies {
    /// The name of the policy of this kind.
    pub fn name(&self, kind: PolicyKind) -> Option<&str> {
        self.chosen[kind as usize].as_ref().map(|checked| checked.policy.name.as_str())
    }

    /// Those keys of both that have an effect here.
    pub fn definition(&self) -> Table {
        self.effective().map(|(key, value)| (key.name, value.clone())).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.chosen.iter().all(Option::is_none)
    }

    pub(crate) fn alternate_exchange(&self) -> Option<&str> {
        self.effective().find(|(key, _)| key.name == ALTERNATE_EXCHANGE)?.1.as_str()
    }

    /// A queue's arguments as they would be if it had been declared with its policies' keys.
    pub(crate) fn laid_over(&self, declared: &Table) -> Table {
        let mut arguments = declared.clone();
        for (key, value) in self.effective() {
            let name = format!("x-{}", key.name);
            let value = match declared.get(&name) {
                // RabbitMQ's quorum queues differ from its classic ones in this.
                Some(_) if key.name == "overflow" && self.subject == Some(Quorum) => value,
                Some(argument) => key.settle(argument, value),
                None => value,
            };
            arguments.insert(&name, value.clone());
        }
        if arguments.get("x-dead-letter-exchange").is_none() {
            arguments.remove("x-dead-letter-routing-key");
        }
        arguments
    }

    fn effective(&self) -> impl Iterator<Item = (&'static Key, &Value)> {
        let has_effect =
            |key: &&Key| self.subject.map_or(key.name == ALTERNATE_EXCHANGE, |kind| key.kinds.contains(&kind));
        KEYS.iter().filter(has_effect).filter_map(|key| {
            let values = self.chosen.iter().flatten().filter_map(|checked| checked.policy.definition.get(key.name));
            Some((key, values.reduce(|regular, operator| key.settle(operator, regular))?))
        })
    }
}
