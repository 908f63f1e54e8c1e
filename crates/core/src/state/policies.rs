//! Keeps each queue, topic and exchange under the policies that match it.
//!
//! Only the policies are stored. Which one a name is under is worked out when it is defined, at each start, and in
//! slices after a change. The outcome is the name's rules, so no message pays for a policy.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Core, SLICE_STEPS};
use crate::model::ObjectId;
use crate::model::stored::Kind;
use crate::model::topic::{Role, millis};
use crate::spec::policy::Subject;
use crate::{AppliedPolicies, CheckedPolicy, Error, ErrorKind, Policy, PolicyKind, QueueSpec};

/// The most policies of each kind in one vhost, which bounds the matching that a declare does.
const MAX_POLICIES: usize = 4096;
/// What one pattern or one name costs a slice.
const MATCH_STEPS: usize = 4;
const KINDS: [PolicyKind; 2] = [PolicyKind::Regular, PolicyKind::Operator];

#[derive(Default)]
pub struct Policies {
    /// For each namespace and kind, in the order in which they are tried.
    ranked: HashMap<ObjectId, [Vec<Arc<CheckedPolicy>>; 2]>,
    /// Namespaces whose names must all be matched again.
    changed: BTreeSet<ObjectId>,
    /// The names that are left of the namespace in hand.
    stale: Vec<ObjectId>,
}

fn stored_kind(kind: PolicyKind) -> Kind {
    Kind([16, 17][kind as usize])
}

impl Policies {
    fn unrank(&mut self, namespace: ObjectId, kind: PolicyKind, name: &str) -> &mut Vec<Arc<CheckedPolicy>> {
        let ranked = &mut self.ranked.entry(namespace).or_default()[kind as usize];
        ranked.retain(|checked| checked.policy.name != name);
        ranked
    }

    fn rank(&mut self, namespace: ObjectId, new: Arc<CheckedPolicy>) {
        let ranked = self.unrank(namespace, new.kind, &new.policy.name);
        let before =
            |old: &Policy| (Reverse(old.priority), &old.name) < (Reverse(new.policy.priority), &new.policy.name);
        ranked.insert(ranked.partition_point(|old| before(&old.policy)), new);
    }

    fn choose(&self, namespace: ObjectId, subject: Subject, name: &str) -> AppliedPolicies {
        let first =
            |ranked: &Vec<Arc<CheckedPolicy>>| ranked.iter().find(|policy| policy.matches(subject, name)).cloned();
        let chosen = self.ranked.get(&namespace).map(|kinds| kinds.each_ref().map(first)).unwrap_or_default();
        AppliedPolicies { chosen, subject }
    }

    fn count(&self, namespace: ObjectId) -> usize {
        self.ranked.get(&namespace).into_iter().flatten().map(Vec::len).sum()
    }
}

impl Core {
    /// Applies the stored policies, and the broker's retention, to a recovered model.
    pub(super) fn load_policies(&mut self) {
        for (&namespace, kind) in self.model.namespaces.keys().flat_map(|namespace| KINDS.map(|kind| (namespace, kind)))
        {
            for stored in self.model.stored.list(stored_kind(kind), namespace) {
                match Policy::decode(&stored.name, &stored.value).ok().and_then(|policy| policy.check(kind).ok()) {
                    Some(checked) => self.policies.rank(namespace, Arc::new(checked)),
                    None => tracing::error!(policy = ?stored.name, "a stored policy is invalid, and is not applied"),
                }
            }
        }
        let ids: BTreeSet<_> = self.model.queues.keys().chain(self.model.exchanges.keys()).copied().collect();
        ids.into_iter().for_each(|id| self.govern(id));
    }

    pub fn policies(&self, namespace: ObjectId, kind: PolicyKind) -> &[Arc<CheckedPolicy>] {
        self.policies.ranked.get(&namespace).map_or(&[], |kinds| &kinds[kind as usize])
    }

    /// Returns whether the policy is new.
    pub fn put_policy(&mut self, namespace: ObjectId, checked: CheckedPolicy) -> Result<bool, Error> {
        let (kind, name) = (stored_kind(checked.kind), &checked.policy.name);
        if self.model.stored.id(kind, namespace, name).is_none()
            && self.policies(namespace, checked.kind).len() >= MAX_POLICIES
        {
            return Err(ErrorKind::Limit.because(format!("a vhost has at most {MAX_POLICIES} policies of each kind")));
        }
        let is_new = self.put_stored(kind, namespace, name, checked.policy.encode())?;
        self.policies.rank(namespace, Arc::new(checked));
        self.note_policies_changed(namespace);
        Ok(is_new)
    }

    pub fn delete_policy(&mut self, namespace: ObjectId, kind: PolicyKind, name: &str) -> Result<(), Error> {
        if !self.remove_stored(stored_kind(kind), namespace, name) {
            return Err(self.not_found(namespace, kind.name(), name));
        }
        self.policies.unrank(namespace, kind, name);
        self.note_policies_changed(namespace);
        Ok(())
    }

    fn note_policies_changed(&mut self, namespace: ObjectId) {
        self.policies.ranked.retain(|namespace, _| self.model.namespaces.contains_key(namespace));
        self.policies.changed.insert(namespace);
        self.signals.work.notify_one();
    }

    /// Matches a slice of the names whose policies may have changed. Returns whether more remain.
    pub fn spread_policies(&mut self) -> bool {
        let mut steps = SLICE_STEPS;
        while steps > 0 && self.stopped.is_none() {
            if let Some(id) = self.policies.stale.pop() {
                let patterns = self.home_of(id).map_or(0, |namespace| self.policies.count(namespace));
                steps = steps.saturating_sub(MATCH_STEPS * (1 + patterns));
                self.govern(id);
            } else if let Some(namespace) = self.policies.changed.pop_first() {
                let lists =
                    self.model.namespaces.get(&namespace).map(|names| [&names.queues, &names.topics, &names.exchanges]);
                self.policies.stale = lists.into_iter().flatten().flat_map(HashMap::values).copied().collect();
            } else {
                break;
            }
        }
        steps == 0
    }

    fn home_of(&self, id: ObjectId) -> Option<ObjectId> {
        self.model
            .queues
            .get(&id)
            .map(|queue| queue.namespace)
            .or_else(|| Some(self.model.exchanges.get(&id)?.namespace))
    }

    /// Gives a queue, topic or exchange the rules that its declaration and its policies come to.
    pub(super) fn govern(&mut self, id: ObjectId) {
        if let Some(exchange) = self.model.exchanges.get_mut(&id) {
            exchange.policies = self.policies.choose(exchange.namespace, None, &exchange.name);
            let declared = exchange.spec.arguments.get("alternate-exchange").and_then(|name| name.as_str());
            exchange.rules.alternate = declared.or(exchange.policies.alternate_exchange()).map(str::to_owned);
        }
        let is_named = |role: &Role| !matches!(role, Role::Cursor { .. });
        let Some(queue) = self.model.queues.get_mut(&id).filter(|queue| !queue.is_hidden() && is_named(&queue.role))
        else {
            return;
        };
        let policies = self.policies.choose(queue.namespace, Some(queue.rules.kind), &queue.name);
        if policies.is_empty() && queue.policies.is_empty() && queue.topic().is_none() {
            return;
        }
        let mut spec = match queue.topic() {
            Some(_) => {
                QueueSpec { durable: true, arguments: [("x-queue-type", "stream")].into(), ..QueueSpec::default() }
            }
            None => queue.spec.clone(),
        };
        spec.arguments = policies.laid_over(&spec.arguments);
        let mut rules = spec.rules(&queue.name, &queue.name).expect("the arguments and the keys were each checked");
        if let Some(topic) = queue.topic() {
            // The broker's own limits are not stored, since they may differ at each start.
            let lower = |own: Option<u64>, by_policy: Option<u64>| own.into_iter().chain(by_policy).min();
            let defaults = &self.options.topics;
            rules.max_age_ms = lower(topic.spec.max_age.map(millis), rules.max_age_ms).or(defaults.max_age.map(millis));
            rules.max_bytes = lower(topic.spec.max_bytes, rules.max_bytes).or(defaults.max_bytes);
        }
        let starts_clock = rules.unused_ttl_ms != queue.rules.unused_ttl_ms;
        (queue.rules, queue.policies) = (rules, policies);
        self.desk(id).shrinking = true;
        if starts_clock {
            self.mark_used(id);
        }
        self.touch(id);
    }
}
