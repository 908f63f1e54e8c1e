//! The state that the log and the checkpoints describe: names, bindings, lanes and prepared branches.
//!
//! It changes only through [`Model::apply`], leases aside, so replaying the log rebuilds it. It decides nothing, and
//! knows no session and no clock.

pub mod audit;
mod consistency;
pub mod exchange;
pub mod history;
pub mod inspect;
pub mod keys;
pub mod lane;
pub mod object;
pub mod page;
pub mod pager;
pub mod pause;
pub mod queue;
pub mod record;
mod resend;
pub mod routing;
pub mod snapshot;
pub mod stored;
#[cfg(test)]
mod tests;
pub mod topic;
pub mod trie;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_log::Address;
use junctionmq_message::codec::{Malformed, Reader};
use junctionmq_message::{Formats, Message};

use crate::spec::subscription::wildcard_segments;
use exchange::Exchange;
use lane::Lane;
use object::{Binding, Object, Prepared};
use page::Entry;
use pager::{PageSource, Pager};
use pause::Pauses;
use queue::Queue;
use record::{CHANGES_RECORD, Change, MESSAGE_RECORD};
use resend::ResendWindow;
use stored::Shelf;
use topic::{Group, Role};
use trie::Trie;

/// Names a namespace, exchange, queue, binding, prepared branch, topic, group, cursor or stored record. Never reused.
pub type ObjectId = u64;

/// Where an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// A queue, topic or cursor, or a namespace for its held messages.
    pub queue: ObjectId,
    /// One of its lanes.
    pub lane: u16,
    /// The place in that.
    pub offset: u64,
}

#[derive(Default)]
pub struct Namespace {
    pub name: String,
    pub queues: HashMap<Arc<str>, ObjectId>,
    pub exchanges: HashMap<Arc<str>, ObjectId>,
    pub topics: HashMap<Arc<str>, ObjectId>,
    pub groups: HashMap<Arc<str>, ObjectId>,
    /// Subscribed queues, by the names of their topics.
    pub subscribers: Trie<ObjectId>,
}

pub struct Model {
    pub namespaces: HashMap<ObjectId, Namespace>,
    namespace_ids: HashMap<String, ObjectId>,
    pub queues: HashMap<ObjectId, Box<Queue>>,
    pub exchanges: HashMap<ObjectId, Box<Exchange>>,
    pub groups: HashMap<ObjectId, Group>,
    pub pauses: Pauses,
    /// The exchange that keeps each binding.
    pub binding_sources: HashMap<ObjectId, ObjectId>,
    pub prepared: BTreeMap<ObjectId, Prepared>,
    pub stored: Shelf,
    pub resends: ResendWindow,
    pub audit: audit::Audit,
    pub history: history::History,
    pub next_id: ObjectId,
    /// Messages below this address lived through a crash, and so may have been delivered.
    pub suspect_before: Address,
    /// The last change was [`Change::Close`].
    pub closed: bool,
    /// The end of the log as the latest snapshot has it.
    pub position: Address,
    pub pager: Pager,
    changed_objects: BTreeMap<ObjectId, Option<Vec<u8>>>,
    changed_queues: Vec<ObjectId>,
    resends_changed: bool,
}

impl Model {
    pub fn new(pages: Arc<dyn PageSource>) -> Self {
        Self {
            namespaces: HashMap::default(),
            namespace_ids: HashMap::default(),
            queues: HashMap::default(),
            exchanges: HashMap::default(),
            groups: HashMap::default(),
            pauses: Pauses::default(),
            binding_sources: HashMap::default(),
            prepared: BTreeMap::new(),
            stored: Shelf::default(),
            resends: ResendWindow::default(),
            audit: Default::default(),
            history: Default::default(),
            next_id: 1,
            suspect_before: 0,
            closed: false,
            position: 0,
            pager: Pager::new(pages),
            changed_objects: BTreeMap::new(),
            changed_queues: Vec::new(),
            resends_changed: false,
        }
    }

    /// Applies the changes in one record of the log.
    pub fn replay(&mut self, address: Address, record: &[u8], formats: &Formats) -> Result<(), Malformed> {
        self.replay_watched(address, record, formats, |_, _| {})
    }

    /// Like [`Model::replay`], but shows `watch` each change before it is applied.
    pub fn replay_watched(
        &mut self,
        address: Address,
        record: &[u8],
        formats: &Formats,
        mut watch: impl FnMut(&Self, &Change),
    ) -> Result<(), Malformed> {
        let input = &mut Reader(record);
        match input.byte()? {
            MESSAGE_RECORD => {
                return Message::decode(input.0).map(|message| _ = self.history.describe(address, &message, formats));
            }
            CHANGES_RECORD => {}
            _ => return Err(Malformed("unknown kind of record")),
        }
        while !input.0.is_empty() {
            let change = Change::decode(input)?;
            self.check(&change)?;
            watch(self, &change);
            self.apply(change)?;
        }
        self.evict();
        Ok(())
    }

    /// A change to a missing object does nothing, since a salvaged log may lack its definition.
    pub fn apply(&mut self, change: Change) -> Result<(), Malformed> {
        match change {
            Change::Place(at, entry) => {
                if entry.traced
                    && let Some(queue) = self.queues.get(&at.queue)
                {
                    self.history.place(queue, at, &entry);
                }
                self.change_lane(at, |lane, pager| lane.place(at.offset, entry, pager));
            }
            Change::Note(note) => self.history.note(*note),
            Change::Settle(at, count) => {
                self.change_lane(at, |lane, pager| lane.settle(at.offset..at.offset.saturating_add(count), pager))
            }
            Change::Return(at, count) => self.change_lane(at, |lane, _| lane.set_returns(at.offset, count)),
            Change::Lease(at, entry) => self.change_lane(at, |lane, pager| lane.put(at.offset, entry, pager)),
            Change::Seek(at) => self.change_lane(at, |lane, _| lane.end = at.offset),
            Change::Key(topic, key) => {
                if let Some(indexed) = self.queues.get_mut(&topic).and_then(|queue| queue.topic_mut()) {
                    indexed.keys.push(key);
                    self.change_lane(Position { queue: topic, lane: key.partition, offset: 0 }, |_, _| {});
                }
            }
            Change::Sequence { producer, sequence } => {
                self.resends.record(producer, sequence);
                self.resends_changed = true;
            }
            Change::Define(id, object) => {
                let mut row = Vec::new();
                object.encode(&mut row);
                if self.define(id, *object)? {
                    self.changed_objects.insert(id, Some(row));
                }
            }
            Change::Audit(time, act) => self.audit.add(time, &act),
            Change::Drop(id) => self.remove(id),
            Change::Epoch(address) => self.begin_epoch(address),
            Change::Close => self.closed = true,
        }
        Ok(())
    }

    /// The lane of `position`, if its queue exists, with the pager that reading it needs.
    pub fn lane(&mut self, position: Position) -> Option<(&mut Lane, &mut Pager)> {
        Some((self.queues.get_mut(&position.queue)?.lane(position.lane), &mut self.pager))
    }

    /// The live entry at `position`.
    pub fn entry(&mut self, position: Position) -> Option<Entry> {
        self.lane(position).and_then(|(lane, pager)| lane.entry(position.offset, pager))
    }

    /// Makes a live entry leased or ready. Returns it, unless it was so already.
    pub fn set_leased(&mut self, position: Position, leased: bool) -> Option<Entry> {
        self.lane(position).and_then(|(lane, pager)| lane.set_leased(position.offset, leased, pager))
    }

    pub fn namespace_id(&self, name: &str) -> Option<ObjectId> {
        self.namespace_ids.get(name).copied()
    }

    pub fn object_count(&self) -> usize {
        let named = self.queues.len() + self.exchanges.len() + self.groups.len() + self.stored.len();
        named + self.binding_sources.len() + self.prepared.len()
    }

    /// Whether the object outlives a restart.
    pub fn is_durable(&self, id: ObjectId) -> bool {
        if let Some(target) = self.pauses.target(id) {
            return self.is_durable(target);
        }
        if let Some(source) = self.binding_sources.get(&id) {
            return self.is_durable(*source) && self.is_durable(self.exchanges[source].bindings[&id].destination);
        }
        self.queues.get(&id).is_some_and(|queue| queue.rules.durable)
            || self.exchanges.get(&id).is_some_and(|exchange| exchange.is_durable())
            || self.prepared.contains_key(&id)
            || self.groups.contains_key(&id)
            || self.stored.by_id(id).is_some()
    }

    /// The bindings that lead to a queue or exchange.
    pub fn incoming(&mut self, id: ObjectId) -> Option<&mut BTreeSet<ObjectId>> {
        let of_queue = self.queues.get_mut(&id).map(|queue| &mut queue.incoming);
        of_queue.or_else(|| Some(&mut self.exchanges.get_mut(&id)?.incoming))
    }

    /// Takes each object's new definition, or `None` if it is gone, since the last call.
    pub fn take_changed_objects(&mut self) -> BTreeMap<ObjectId, Option<Vec<u8>>> {
        std::mem::take(&mut self.changed_objects)
    }

    pub fn change_lane(&mut self, position: Position, change: impl FnOnce(&mut Lane, &mut Pager)) {
        if let Some(queue) = self.queues.get_mut(&position.queue) {
            change(queue.lane(position.lane), &mut self.pager);
            if !std::mem::replace(&mut queue.changed, true) {
                self.changed_queues.push(queue.id);
            }
        }
    }

    /// Returns `false` if the object refers to one that is missing.
    fn define(&mut self, id: ObjectId, object: Object) -> Result<bool, Malformed> {
        let invalid = |_| Malformed("a declaration is invalid");
        self.vacate(id, &object)?;
        self.next_id = self.next_id.max(id + 1);
        match object {
            Object::Namespace { name } => {
                self.queues.insert(id, Box::new(Queue::new(id, id, "".into())));
                self.namespace_ids.insert(name.clone(), id);
                self.namespaces.insert(id, Namespace { name, ..Namespace::default() });
            }
            Object::Exchange { namespace, name, spec } => {
                let rules = spec.rules(&name).map_err(invalid)?;
                let Some(names) = self.namespaces.get_mut(&namespace) else { return Ok(false) };
                names.exchanges.insert(name.clone(), id);
                match self.exchanges.get_mut(&id) {
                    Some(exchange) => exchange.redefine(spec, rules),
                    None => _ = self.exchanges.insert(id, Box::new(Exchange::new(namespace, name, spec, rules))),
                }
            }
            Object::Queue { namespace, name, spec, subscription } => {
                let rules = spec.rules(&name, &name).map_err(invalid)?;
                let Some(names) = self.namespaces.get_mut(&namespace) else { return Ok(false) };
                names.queues.insert(name.clone(), id);
                let queue = self.queues.entry(id).or_insert_with(|| Box::new(Queue::new(id, namespace, name)));
                names.unsubscribe(queue);
                (queue.spec, queue.rules, queue.subscription) = (spec, rules, subscription);
                names.subscribe(queue);
            }
            Object::Topic { namespace, name, spec } => {
                return Ok(self.define_topic(id, namespace, name, spec).is_some());
            }
            Object::Group { namespace, name, settings } => {
                return Ok(self.define_group(id, namespace, name, settings).is_some());
            }
            Object::Cursor { topic, group } => return Ok(self.define_cursor(id, topic, group).is_some()),
            Object::Stored(stored) => return Ok(self.define_stored(id, stored).is_some()),
            Object::Binding(binding) => return Ok(self.bind(id, binding).is_some()),
            Object::Pause { target } => return Ok(self.define_pause(id, target)),
            Object::Prepared(prepared) if !self.namespaces.contains_key(&prepared.namespace) => return Ok(false),
            Object::Prepared(prepared) => _ = self.prepared.insert(id, prepared),
        }
        Ok(true)
    }

    fn bind(&mut self, id: ObjectId, binding: Binding) -> Option<()> {
        self.exchanges.get(&binding.source)?;
        self.incoming(binding.destination)?.insert(id);
        self.binding_sources.insert(id, binding.source);
        self.exchanges.get_mut(&binding.source).map(|source| source.add(id, binding))
    }

    /// All that a namespace holds, bindings and cursors aside.
    fn contents(&self, namespace: ObjectId) -> Vec<ObjectId> {
        let Some(names) = self.namespaces.get(&namespace) else { return Vec::new() };
        let named =
            [&names.queues, &names.topics, &names.groups, &names.exchanges].into_iter().flat_map(HashMap::values);
        let prepared = self.prepared.iter().filter(|(_, branch)| branch.namespace == namespace).map(|(id, _)| id);
        named.chain(prepared).copied().chain(self.stored.ids_in(namespace)).collect()
    }

    fn remove(&mut self, id: ObjectId) {
        self.contents(id).into_iter().for_each(|content| self.remove(content));
        let mut bindings = self.incoming(id).map(std::mem::take).unwrap_or_default();
        bindings.extend(self.exchanges.get(&id).into_iter().flat_map(|exchange| exchange.bindings.keys()));
        bindings.into_iter().for_each(|binding| self.remove(binding));
        self.cursors(id).into_iter().for_each(|cursor| self.remove(cursor));
        self.remove_pause(id);
        self.unlist(id);
        if let Some(source) = self.binding_sources.remove(&id) {
            let destination = self.exchanges.get_mut(&source).and_then(|exchange| exchange.remove(id));
            if let Some(incoming) = destination.and_then(|destination| self.incoming(destination)) {
                incoming.remove(&id);
            }
        } else if let Some(queue) = self.queues.remove(&id).filter(|queue| matches!(queue.role, Role::Queue)) {
            let names = self.namespaces.get_mut(&queue.namespace).expect("a namespace outlives its names");
            names.queues.remove(&queue.name);
            names.unsubscribe(&queue);
        } else if let Some(exchange) = self.exchanges.remove(&id) {
            let names = self.namespaces.get_mut(&exchange.namespace).expect("a namespace outlives its names");
            names.exchanges.remove(&exchange.name);
        }
        self.prepared.remove(&id);
        self.stored.remove(id);
        if let Some(namespace) = self.namespaces.remove(&id) {
            self.namespace_ids.remove(&namespace.name);
        }
        self.changed_objects.insert(id, None);
    }

    fn begin_epoch(&mut self, address: Address) {
        if !std::mem::take(&mut self.closed) {
            self.suspect_before = address;
        }
        let ids = self.queues.keys().chain(self.exchanges.keys()).copied();
        let transient: Vec<_> = ids.filter(|id| !self.is_durable(*id)).collect();
        transient.into_iter().for_each(|id| self.remove(id));
        for queue in self.queues.values_mut() {
            let dropped = queue.lanes.iter_mut().fold(false, |dropped, lane| lane.drop_transient() | dropped);
            if dropped && !std::mem::replace(&mut queue.changed, true) {
                self.changed_queues.push(queue.id);
            }
        }
    }
}

impl Namespace {
    fn subscribe(&mut self, queue: &Queue) {
        for topic in queue.subscription.iter().flat_map(|subscription| &subscription.topics) {
            self.subscribers.insert(wildcard_segments(topic), queue.id);
        }
    }

    fn unsubscribe(&mut self, queue: &Queue) {
        for topic in queue.subscription.iter().flat_map(|subscription| &subscription.topics) {
            self.subscribers.remove(wildcard_segments(topic), queue.id);
        }
    }
}
