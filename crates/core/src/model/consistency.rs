//! Refuses changes that would leave the model at odds with itself.
//!
//! A checksum shows that bytes are as they were written, and not that a sound broker wrote them. A salvaged log lacks
//! some of its changes, so whatever can follow from a missing change is accepted.

use junctionmq_log::Span;
use junctionmq_message::codec::Malformed;

use super::object::Object;
use super::page::Entry;
use super::record::Change;
use super::stored::BROKER;
use super::topic::Role;
use super::{Model, ObjectId, Position};

/// Ids, offsets and addresses have 63 bits, so what is added to one fits.
fn check_size(number: u64) -> Result<(), Malformed> {
    if number < 1 << 63 { Ok(()) } else { Err(Malformed("a number has more than 63 bits")) }
}

fn check_entry(at: Position, entry: &Entry) -> Result<(), Malformed> {
    check_size(at.offset | entry.span.address)
}

impl Model {
    /// Checks a change that was read from a log.
    pub fn check(&mut self, change: &Change) -> Result<(), Malformed> {
        let message = |entry: &Entry| -> (Span, u32, bool) { (entry.span, entry.body_bytes, entry.transient) };
        let is_taken = match change {
            Change::Place(at, entry) => check_entry(*at, entry).map(|()| self.is_live(*at))?,
            Change::Lease(at, entry) => {
                check_entry(*at, entry)?;
                self.entry(*at).is_some_and(|leased| message(&leased) != message(entry))
            }
            // A group may commit any offset.
            Change::Seek(at)
                if self.queues.get(&at.queue).is_some_and(|queue| !matches!(queue.role, Role::Cursor { .. })) =>
            {
                return check_size(at.offset);
            }
            _ => false,
        };
        if is_taken { Err(Malformed("two messages have one place in a queue")) } else { Ok(()) }
    }

    fn is_live(&self, at: Position) -> bool {
        self.queues
            .get(&at.queue)
            .and_then(|queue| queue.used_lane(at.lane))
            .is_some_and(|lane| lane.is_live(at.offset))
    }

    /// Makes way for a definition: `id` must be free, or be that of the object's earlier definition.
    pub(super) fn vacate(&mut self, id: ObjectId, object: &Object) -> Result<(), Malformed> {
        check_size(id)?;
        let has_settings = !matches!(object, Object::Namespace { .. } | Object::Cursor { .. });
        match self.namesake(object) {
            Some(earlier) if earlier == id && has_settings => {}
            _ if id == BROKER || self.contains(id) => return Err(Malformed("two objects have one id")),
            // The log lacks the change that dropped it.
            Some(older) => self.remove(older),
            None => {}
        }
        Ok(())
    }

    /// The object that has the name, or fills the place, that `object` would.
    fn namesake(&self, object: &Object) -> Option<ObjectId> {
        match object {
            Object::Namespace { name } => self.namespace_id(name),
            Object::Exchange { namespace, name, .. } => self.namespaces.get(namespace)?.exchanges.get(name).copied(),
            Object::Queue { namespace, name, .. } => self.namespaces.get(namespace)?.queues.get(name).copied(),
            Object::Topic { namespace, name, .. } => self.namespaces.get(namespace)?.topics.get(name).copied(),
            Object::Group { namespace, name, .. } => self.namespaces.get(namespace)?.groups.get(name).copied(),
            Object::Cursor { topic, group } => self.topic(*topic)?.cursors.get(group).copied(),
            Object::Stored(stored) => self.stored.id(stored.kind, stored.namespace, &stored.name),
            Object::Pause { target } => self.pauses.of(*target),
            Object::Binding(_) | Object::Prepared(_) => None,
        }
    }

    fn contains(&self, id: ObjectId) -> bool {
        self.queues.contains_key(&id)
            || self.exchanges.contains_key(&id)
            || self.groups.contains_key(&id)
            || self.binding_sources.contains_key(&id)
            || self.prepared.contains_key(&id)
            || self.stored.by_id(id).is_some()
            || self.pauses.target(id).is_some()
    }
}
