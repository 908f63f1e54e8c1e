//! What an operator sets for users and namespaces, and its stored form. `docs/data-format.md` has the layouts.

use std::collections::BTreeMap;

use junctionmq_message::codec::{Malformed, Put, Reader};

use crate::model::ObjectId;
use crate::model::stored::{Kind, Shelf};
use crate::{Error, PasswordHash, Pattern, QueueKind};

/// A value that is kept as a stored record.
pub trait Record: Sized {
    const KIND: Kind;

    fn put(&self, out: &mut Vec<u8>);

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed>;

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    fn decode(value: &[u8]) -> Self {
        Self::take(&mut Reader(value)).expect("a record that passes its checksum holds what was written")
    }

    fn find(shelf: &Shelf, namespace: ObjectId, name: &str) -> Option<Self> {
        shelf.get(Self::KIND, namespace, name).map(|stored| Self::decode(&stored.value))
    }
}

fn string(input: &mut Reader<'_>) -> Result<String, Malformed> {
    input.text().map(str::to_owned)
}

/// A stored user.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Account {
    /// With none, no password works.
    pub password: Option<PasswordHash>,
    /// Any words. The core acts on `impersonator`, and the HTTP API on four more.
    pub tags: Vec<String>,
}

impl Record for Account {
    const KIND: Kind = Kind(1);

    fn put(&self, out: &mut Vec<u8>) {
        out.put_option(self.password.as_ref().map(PasswordHash::text), Put::put_blob);
        out.put_list(&self.tags, |out, tag| out.put_blob(tag));
    }

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let hash = |text| PasswordHash::parse(text, None).map_err(|_| Malformed("a password hash is invalid"));
        Ok(Self { password: input.option(Reader::text)?.map(hash).transpose()?, tags: input.list(string)? })
    }
}

/// The user and the secret of an access key. A signature can only be checked with the secret itself.
pub struct AccessKey {
    pub user: String,
    pub secret: String,
}

impl Record for AccessKey {
    const KIND: Kind = Kind(2);

    fn put(&self, out: &mut Vec<u8>) {
        out.put_blob(&self.user);
        out.put_blob(&self.secret);
    }

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { user: string(input)?, secret: string(input)? })
    }
}

/// What a user may do in one namespace, as a [`Pattern`] of names for each [`Right`](crate::Right).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permission {
    /// Declaring and deleting.
    pub configure: String,
    /// Publishing, and being a binding's destination.
    pub write: String,
    /// Consuming, purging, and being a binding's source.
    pub read: String,
}

impl Permission {
    /// Allows everything.
    pub fn everything() -> Self {
        Self { configure: ".*".into(), write: ".*".into(), read: ".*".into() }
    }

    /// Compiles the patterns of configure, write and read.
    pub fn compile(&self) -> Result<[Pattern; 3], Error> {
        Ok([Pattern::new(&self.configure)?, Pattern::new(&self.write)?, Pattern::new(&self.read)?])
    }
}

impl Record for Permission {
    const KIND: Kind = Kind(3);

    fn put(&self, out: &mut Vec<u8>) {
        [&self.configure, &self.write, &self.read].into_iter().for_each(|pattern| out.put_blob(pattern));
    }

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { configure: string(input)?, write: string(input)?, read: string(input)? })
    }
}

/// The routing keys that a user may use at one topic exchange. `{username}` and `{vhost}` stand for those names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicPermission {
    /// The keys of what the user publishes.
    pub write: String,
    /// The keys of the user's bindings. A subscription counts as the key `#`.
    pub read: String,
}

impl TopicPermission {
    /// Compiles the patterns of write and read.
    pub fn compile(&self, namespace: &str, user: &str) -> Result<[Pattern; 2], Error> {
        let (namespace, user) = (fancy_regex::escape(namespace), fancy_regex::escape(user));
        let compile = |text: &str| Pattern::new(&text.replace("{username}", &user).replace("{vhost}", &namespace));
        Ok([compile(&self.write)?, compile(&self.read)?])
    }
}

/// One user's topic permissions in one namespace, by exchange.
pub type TopicPermissions = BTreeMap<String, TopicPermission>;

impl Record for TopicPermissions {
    const KIND: Kind = Kind(4);

    fn put(&self, out: &mut Vec<u8>) {
        out.put_count(self.len());
        for (exchange, TopicPermission { write, read }) in self {
            [exchange, write, read].into_iter().for_each(|text| out.put_blob(text));
        }
    }

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let entry = |input: &mut Reader<'_>| {
            Ok((string(input)?, TopicPermission { write: string(input)?, read: string(input)? }))
        };
        input.list(entry).map(Self::from_iter)
    }
}

/// What can be limited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// The connections of a user, or to a namespace.
    Connections,
    /// A user's AMQP channels, and JMS and STOMP consumers.
    Channels,
    /// A namespace's queues.
    Queues,
}

impl Limit {
    /// Every limit, in the order of their stored numbers.
    pub const ALL: [Self; 3] = [Self::Connections, Self::Channels, Self::Queues];

    /// RabbitMQ's name for it.
    pub fn name(self) -> &'static str {
        ["max-connections", "max-channels", "max-queues"][self as usize]
    }
}

/// The limits of a user or of a namespace.
pub type Limits = BTreeMap<Limit, u64>;

impl Record for Limits {
    const KIND: Kind = Kind(5);

    fn put(&self, out: &mut Vec<u8>) {
        Limit::ALL.iter().for_each(|limit| out.put_option(self.get(limit).copied(), Put::put_uint));
    }

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let limit = |limit| Some(input.option(Reader::uint).transpose()?.map(|most| (limit, most)));
        Limit::ALL.into_iter().filter_map(limit).collect()
    }
}

/// What is said of a namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NamespaceSpec {
    /// For people.
    pub description: String,
    /// For people too.
    pub tags: Vec<String>,
    /// The type of a durable, shared queue that is declared with none.
    pub default_queue_kind: Option<QueueKind>,
}

impl NamespaceSpec {
    /// The types that can be the default, in the order of their stored numbers.
    pub const QUEUE_KINDS: [QueueKind; 3] = [QueueKind::Classic, QueueKind::Quorum, QueueKind::Stream];
}

impl Record for NamespaceSpec {
    const KIND: Kind = Kind(6);

    fn put(&self, out: &mut Vec<u8>) {
        out.put_blob(&self.description);
        out.put_list(&self.tags, |out, tag| out.put_blob(tag));
        let kind = Self::QUEUE_KINDS.iter().position(|kind| Some(*kind) == self.default_queue_kind);
        out.put_option(kind, Put::put_count);
    }

    fn take(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (description, tags) = (string(input)?, input.list(string)?);
        let kind = input.option(Reader::uint::<usize>)?.and_then(|number| Self::QUEUE_KINDS.get(number));
        Ok(Self { description, tags, default_queue_kind: kind.copied() })
    }
}
