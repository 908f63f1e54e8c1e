//! An exchange, and how each type chooses among its bindings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_message::{Table, Value};
use twox_hash::XxHash3_64;

use super::ObjectId;
use super::inspect::Inspected;
use super::object::Binding;
use super::trie::{Segment, Trie, words};
use crate::spec::exchange::{ExchangeRules, HashOn, HeaderMatch, Routing, hash_weight};
use crate::{AppliedPolicies, ExchangeSpec};

pub struct Exchange {
    pub namespace: ObjectId,
    pub name: Arc<str>,
    pub spec: ExchangeSpec,
    pub rules: ExchangeRules,
    pub policies: AppliedPolicies,
    /// The bindings that it routes by.
    pub bindings: BTreeMap<ObjectId, Binding>,
    /// The bindings that lead to it.
    pub incoming: BTreeSet<ObjectId>,
    /// Bindings by destination and key, to find one again.
    index: HashMap<(ObjectId, String), Vec<ObjectId>>,
    /// Each binding with its destination, for a direct or topic exchange.
    patterns: Trie<(ObjectId, ObjectId)>,
}

fn pattern(routing: Routing, key: &str) -> Vec<Segment<'_>> {
    match routing {
        Routing::Topic => Segment::split(key, "#").collect(),
        Routing::Direct => words(key).map(Segment::Word).collect(),
        Routing::Fanout | Routing::Headers | Routing::Hash => Vec::new(),
    }
}

impl Exchange {
    pub fn new(namespace: ObjectId, name: Arc<str>, spec: ExchangeSpec, rules: ExchangeRules) -> Self {
        let (policies, bindings, incoming, index, patterns) = Default::default();
        Self { namespace, name, spec, rules, policies, bindings, incoming, index, patterns }
    }

    pub fn is_durable(&self) -> bool {
        self.spec.durable && !self.spec.temporary
    }

    /// Takes a new definition, under which the bindings' keys may mean something else.
    pub fn redefine(&mut self, spec: ExchangeSpec, rules: ExchangeRules) {
        let old = std::mem::replace(self, Self::new(self.namespace, self.name.clone(), spec, rules));
        self.incoming = old.incoming;
        old.bindings.into_iter().for_each(|(id, binding)| self.add(id, binding));
    }

    pub fn add(&mut self, id: ObjectId, binding: Binding) {
        self.patterns.insert(pattern(self.rules.routing, &binding.key).into_iter(), (id, binding.destination));
        self.index.entry((binding.destination, binding.key.clone())).or_default().push(id);
        self.bindings.insert(id, binding);
    }

    /// Removes a binding, and returns its destination.
    pub fn remove(&mut self, id: ObjectId) -> Option<ObjectId> {
        let Binding { destination, key, .. } = self.bindings.remove(&id)?;
        self.patterns.remove(pattern(self.rules.routing, &key).into_iter(), (id, destination));
        let key = (destination, key);
        let alike = self.index.get_mut(&key)?;
        alike.retain(|other| *other != id);
        if alike.is_empty() {
            self.index.remove(&key);
        }
        Some(destination)
    }

    pub fn find(&self, binding: &Binding) -> Option<ObjectId> {
        let alike = self.index.get(&(binding.destination, binding.key.clone()))?;
        alike.iter().copied().find(|id| self.bindings[id].arguments.equivalent(&binding.arguments))
    }

    /// Adds the destination of each binding that takes the message.
    pub fn route(&self, message: &Inspected<'_>, out: &mut Vec<ObjectId>) {
        let bindings = self.bindings.values();
        match self.rules.routing {
            Routing::Direct | Routing::Topic => {
                for key in message.envelope().routing_keys() {
                    self.patterns.visit(key, |(_, destination)| out.push(destination));
                }
            }
            Routing::Fanout => out.extend(bindings.map(|binding| binding.destination)),
            Routing::Headers => {
                let matching = bindings.filter(|binding| headers_match(&binding.arguments, message));
                out.extend(matching.map(|binding| binding.destination));
            }
            Routing::Hash => {
                let hashed = self.hashed_text(message);
                let scored = bindings.map(|binding| (rendezvous_score(&hashed, binding), binding.destination));
                out.extend(scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, destination)| destination));
            }
        }
    }

    fn hashed_text(&self, message: &Inspected<'_>) -> String {
        let text = match &self.rules.hash_on {
            HashOn::RoutingKey => Some(message.envelope().routing_key.to_owned()),
            HashOn::Header(name) => message.property(name).map(Value::to_string),
            HashOn::MessageId => message.view().id.clone(),
            HashOn::CorrelationId => message.view().correlation_id.clone(),
            HashOn::Timestamp => message.view().sent.map(|time| time.to_string()),
        };
        text.unwrap_or_default()
    }
}

/// Weighted rendezvous hashing: the highest score wins, so adding or removing a binding moves only its own keys.
fn rendezvous_score(hashed: &str, binding: &Binding) -> f64 {
    let hash = XxHash3_64::oneshot_with_seed(binding.destination, hashed.as_bytes());
    let uniform = ((hash >> 12) as f64 + 0.5) / (1u64 << 52) as f64;
    -f64::from(hash_weight(&binding.key).unwrap_or(1)) / uniform.ln()
}

fn headers_match(arguments: &Table, message: &Inspected<'_>) -> bool {
    let mode = HeaderMatch::of(arguments).unwrap_or_default();
    let mut compared =
        arguments.iter().filter(|(name, _)| *name != "x-match" && (mode.with_x || !name.starts_with("x-")));
    // A void argument asks only that the header be present.
    let agrees = |(name, wanted): (&str, &Value)| {
        message.property(name).is_some_and(|value| *wanted == Value::Null || value.equivalent(wanted))
    };
    if mode.any { compared.any(agrees) } else { compared.all(agrees) }
}
