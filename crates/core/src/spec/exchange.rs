//! Declarations of exchanges and bindings.

use std::fmt::Display;

use junctionmq_message::Table;

use super::arguments::Arguments;
use crate::{Error, ErrorKind, Target};

const DELAYED: &str = "x-delayed-message";

/// What an exchange is declared with.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ExchangeSpec {
    /// `direct`, `fanout`, `topic`, `headers`, `x-consistent-hash` or `x-delayed-message`.
    pub kind: String,
    /// It survives a restart.
    pub durable: bool,
    /// It is deleted with its last binding.
    pub auto_delete: bool,
    /// Only other exchanges may send to it.
    pub internal: bool,
    /// It ends with the session that declared it, and is announced to [watchers](crate::Watch::Temporary).
    pub temporary: bool,
    /// Further settings, under RabbitMQ's names.
    pub arguments: Table,
    /// It was created by use, and adopts its first declaration.
    pub(crate) implicit: bool,
}

/// A binding, which all four fields identify.
#[derive(Debug, Clone)]
pub struct BindingSpec<'a> {
    /// The exchange that routes.
    pub source: &'a str,
    /// Where matching messages go.
    pub destination: Target<'a>,
    /// The key, pattern or weight.
    pub key: &'a str,
    /// What a headers exchange matches.
    pub arguments: Table,
}

/// How an exchange chooses among its bindings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routing {
    Direct,
    Fanout,
    Topic,
    Headers,
    Hash,
}

/// What a consistent-hash exchange hashes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum HashOn {
    RoutingKey,
    Header(String),
    MessageId,
    CorrelationId,
    Timestamp,
}

/// An [`ExchangeSpec`], checked and read.
#[derive(Debug, Clone)]
pub(crate) struct ExchangeRules {
    pub routing: Routing,
    /// It holds a message for its `x-delay`.
    pub delays: bool,
    pub alternate: Option<String>,
    pub hash_on: HashOn,
}

/// How a headers exchange reads one binding's arguments.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct HeaderMatch {
    pub any: bool,
    pub with_x: bool,
}

const ROUTINGS: [(&str, Routing); 5] = [
    ("direct", Routing::Direct),
    ("fanout", Routing::Fanout),
    ("topic", Routing::Topic),
    ("headers", Routing::Headers),
    ("x-consistent-hash", Routing::Hash),
];

impl ExchangeSpec {
    /// An exchange of type `kind`, with no flags and no arguments.
    pub fn new(kind: &str) -> Self {
        Self { kind: kind.to_owned(), ..Self::default() }
    }

    /// Whether it was created by use, and adopts its first declaration.
    pub fn is_implicit(&self) -> bool {
        self.implicit
    }

    /// Checks it as a declaration of `name` would, and against the `current` one if there is that.
    pub fn check(&self, name: &str, current: Option<&Self>) -> Result<(), Error> {
        let subject = format!("exchange '{name}'");
        self.rules(&subject)?;
        current.map_or_else(
            || crate::state::check_new_name("exchange name", name),
            |current| self.check_equivalent(current, &subject),
        )
    }

    pub(crate) fn rules(&self, subject: &dyn Display) -> Result<ExchangeRules, Error> {
        let arguments = Arguments { table: &self.arguments, subject };
        let delays = self.kind == DELAYED;
        let routing = if delays {
            let routing = arguments.choice("x-delayed-type", &ROUTINGS)?;
            routing.ok_or_else(|| arguments.invalid("x-delayed-type", "it must name the exchange type that routes"))?
        } else {
            let known = ROUTINGS.iter().find(|(kind, _)| *kind == self.kind);
            known.ok_or_else(|| ErrorKind::Invalid.because(format!("unknown exchange type '{}'", self.kind)))?.1
        };
        Ok(ExchangeRules {
            routing,
            delays,
            alternate: arguments.text("alternate-exchange")?.map(str::to_owned),
            hash_on: if routing == Routing::Hash { hash_on(&arguments)? } else { HashOn::RoutingKey },
        })
    }

    pub(crate) fn check_equivalent(&self, current: &Self, subject: &dyn Display) -> Result<(), Error> {
        let arguments = Arguments { table: &self.arguments, subject };
        arguments.compare_setting("type", self.kind.as_str(), current.kind.as_str())?;
        arguments.compare_setting("durable", self.durable, current.durable)?;
        arguments.compare_setting("auto_delete", self.auto_delete, current.auto_delete)?;
        arguments.compare_setting("internal", self.internal, current.internal)?;
        let name = "alternate-exchange";
        arguments.compare(name, self.arguments.get(name), current.arguments.get(name))
    }
}

fn hash_on(arguments: &Arguments<'_>) -> Result<HashOn, Error> {
    let properties = [
        ("message_id", &HashOn::MessageId),
        ("correlation_id", &HashOn::CorrelationId),
        ("timestamp", &HashOn::Timestamp),
    ];
    match (arguments.text("hash-header")?, arguments.choice("hash-property", &properties)?) {
        (Some(_), Some(_)) => Err(arguments.invalid("hash-property", "it cannot be combined with hash-header")),
        (Some(header), None) => Ok(HashOn::Header(header.to_owned())),
        (None, property) => Ok(property.cloned().unwrap_or(HashOn::RoutingKey)),
    }
}

impl HeaderMatch {
    pub(crate) fn of(table: &Table) -> Result<Self, Error> {
        let modes = [
            ("all", Self { any: false, with_x: false }),
            ("any", Self { any: true, with_x: false }),
            ("all-with-x", Self { any: false, with_x: true }),
            ("any-with-x", Self { any: true, with_x: true }),
        ];
        Ok(Arguments { table, subject: &"the binding" }.choice("x-match", &modes)?.unwrap_or_default())
    }
}

/// Reads a consistent-hash binding's key.
pub(crate) fn hash_weight(key: &str) -> Result<u32, Error> {
    let weight = key.parse().ok().filter(|weight| *weight > 0);
    weight.ok_or_else(|| ErrorKind::Invalid.because(format!("the binding key must be an integer above 0: '{key}'")))
}
