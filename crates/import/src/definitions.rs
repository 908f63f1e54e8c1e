//! Users, vhosts, policies and topology as JSON. Files are also written by hand, so most fields may be left out.
//!
//! Types that can hold a secret have no `Debug`.

#![allow(missing_docs, reason = "the fields are those of the format, which docs/openapi.yaml describes")]

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// The largest set of definitions, as a file or a request.
pub const MAX_BYTES: usize = 64 << 20;
/// The `component` of a parameter that is an operator policy.
pub const OPERATOR_POLICY: &str = "operator_policy";
/// The `component` of a parameter that holds a vhost's limits.
pub const VHOST_LIMITS: &str = "vhost-limits";

pub type Object = Map<String, Value>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Definitions {
    pub users: Vec<User>,
    pub vhosts: Vec<Vhost>,
    pub permissions: Vec<Permission>,
    pub topic_permissions: Vec<TopicPermission>,
    pub parameters: Vec<Parameter>,
    pub policies: Vec<Policy>,
    pub queues: Vec<Queue>,
    pub exchanges: Vec<Exchange>,
    pub bindings: Vec<Binding>,
    pub topics: Vec<Topic>,
    pub groups: Vec<Group>,
    pub durable_subscriptions: Vec<DurableSubscription>,
}

/// The vhost of an entry. The definitions of one vhost leave it out.
pub type Place = Option<String>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hashing_algorithm: Option<String>,
    #[serde(default, deserialize_with = "tags")]
    pub tags: Vec<String>,
    #[serde(default, deserialize_with = "object")]
    pub limits: Object,
    /// Secrets by access key. They are imported, and never exported.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub access_keys: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Vhost {
    pub name: String,
    /// Where RabbitMQ's export has the settings. Some versions, and people, put them beside the name.
    #[serde(default, deserialize_with = "object")]
    pub metadata: Object,
    #[serde(flatten)]
    pub beside_name: Object,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Permission {
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    #[serde(default)]
    pub configure: String,
    #[serde(default)]
    pub write: String,
    #[serde(default)]
    pub read: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TopicPermission {
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub exchange: String,
    #[serde(default)]
    pub write: String,
    #[serde(default)]
    pub read: String,
}

/// A shovel's value holds its passwords.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub component: String,
    pub name: String,
    pub value: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub name: String,
    pub pattern: String,
    #[serde(rename = "apply-to", skip_serializing_if = "Option::is_none")]
    pub apply_to: Option<String>,
    #[serde(default)]
    pub priority: i64,
    #[serde(deserialize_with = "object")]
    pub definition: Object,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub name: String,
    #[serde(default = "yes", deserialize_with = "flag")]
    pub durable: bool,
    #[serde(default, deserialize_with = "flag")]
    pub auto_delete: bool,
    #[serde(default, deserialize_with = "object")]
    pub arguments: Object,
    /// Some versions of RabbitMQ export the type here, in place of the argument `x-queue-type`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// It is what JMS creates by use, and adopts its first declaration.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub implicit: bool,
    /// It was implicit once, and keeps JMS's priorities and dead-letter queue.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub jms_defaults: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub name: String,
    #[serde(rename = "type", default = "direct")]
    pub kind: String,
    #[serde(default = "yes", deserialize_with = "flag")]
    pub durable: bool,
    #[serde(default, deserialize_with = "flag")]
    pub auto_delete: bool,
    #[serde(default, deserialize_with = "flag")]
    pub internal: bool,
    #[serde(default, deserialize_with = "object")]
    pub arguments: Object,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub implicit: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub source: String,
    pub destination: String,
    #[serde(default)]
    pub destination_type: DestinationType,
    #[serde(default)]
    pub routing_key: String,
    #[serde(default, deserialize_with = "object")]
    pub arguments: Object,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DestinationType {
    #[default]
    Queue,
    Exchange,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub name: String,
    #[serde(default = "four")]
    pub read_queues: u16,
    #[serde(default = "four")]
    pub write_queues: u16,
    #[serde(default = "yes")]
    pub readable: bool,
    #[serde(default = "yes")]
    pub writable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<u64>,
    #[serde(default)]
    pub attributes: Object,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub name: String,
    /// Under RocketMQ's names.
    #[serde(default)]
    pub settings: Object,
    /// Where it has no offset in one of these, it starts with the next message.
    #[serde(default)]
    pub topics: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DurableSubscription {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Place,
    pub client_id: String,
    pub name: String,
    pub topics: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    #[serde(default)]
    pub selector_dialect: SelectorDialect,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SelectorDialect {
    #[default]
    Jms,
    Stomp,
}

impl Definitions {
    /// The vhost of every entry that lies in one.
    pub fn places(&mut self) -> impl Iterator<Item = &mut Place> {
        macro_rules! places_of {
            ($($list:ident),*) => {
                std::iter::empty()$(.chain(self.$list.iter_mut().map(|entry| &mut entry.vhost)))*
            };
        }
        let access = places_of!(permissions, topic_permissions, parameters, policies);
        access.chain(places_of!(queues, exchanges, bindings, topics, groups, durable_subscriptions))
    }
}

impl Vhost {
    /// A setting, from either of its places.
    pub fn setting(&self, name: &str) -> Option<&Value> {
        self.metadata.get(name).or(self.beside_name.get(name)).filter(|value| !value.is_null())
    }
}

impl Queue {
    pub fn implicit(name: &str) -> Self {
        Self { name: name.into(), durable: true, implicit: true, ..Self::default() }
    }
}

impl Exchange {
    pub fn implicit(name: &str) -> Self {
        Self { name: name.into(), kind: "topic".into(), durable: true, implicit: true, ..Self::default() }
    }
}

fn yes() -> bool {
    true
}

fn four() -> u16 {
    4
}

fn direct() -> String {
    "direct".into()
}

fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    let value = Value::deserialize(input)?;
    let written = || value.as_str()?.to_lowercase().parse().ok();
    value.as_bool().or_else(written).ok_or_else(|| D::Error::custom("expected true or false"))
}

/// Erlang and PHP write an empty object as `[]`.
fn object<'de, D: Deserializer<'de>>(input: D) -> Result<Object, D::Error> {
    match Value::deserialize(input)? {
        Value::Object(object) => Ok(object),
        Value::Array(items) if items.is_empty() => Ok(Object::new()),
        Value::Null => Ok(Object::new()),
        _ => Err(D::Error::custom("expected an object")),
    }
}

/// Reads a list of tags, or the one string with commas that RabbitMQ wrote before 3.9.
pub fn tags<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => {
            Ok(text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(Into::into).collect())
        }
        list => Vec::deserialize(list).map_err(|_| D::Error::custom("expected a list of tags")),
    }
}
