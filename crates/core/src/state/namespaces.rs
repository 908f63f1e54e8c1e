//! Creating namespaces, and taking them apart.

use super::accounts::{check_plain_name, check_tags};
use super::{Core, SLICE_STEPS, shortened};
use crate::access::records::Record;
use crate::model::ObjectId;
use crate::model::object::Object;
use crate::{Closed, Error, ErrorKind, ExchangeSpec, NamespaceSpec, QueueKind, QueueSpec};

/// The exchanges that every namespace starts with, and their types.
const STANDARD_EXCHANGES: [(&str, &str); 5] = [
    ("amq.direct", "direct"),
    ("amq.fanout", "fanout"),
    ("amq.topic", "topic"),
    ("amq.headers", "headers"),
    ("amq.match", "headers"),
];
const MAX_NAMESPACES: usize = 10_000;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const QUEUE_TYPE: &str = "x-queue-type";

impl Core {
    pub fn find_namespace(&self, name: &str) -> Result<ObjectId, Error> {
        let missing = || ErrorKind::NotFound.because(format!("vhost {} not found", shortened(name)));
        self.model.namespace_id(name).ok_or_else(missing)
    }

    pub(super) fn ensure_namespace(&mut self, name: &str) -> ObjectId {
        if let Some(namespace) = self.model.namespace_id(name) {
            return namespace;
        }
        let namespace = self.model.next_id;
        self.define(namespace, Object::Namespace { name: name.to_owned() });
        for (name, kind) in STANDARD_EXCHANGES {
            let spec = ExchangeSpec { durable: true, ..ExchangeSpec::new(kind) };
            self.define(self.model.next_id, Object::Exchange { namespace, name: name.into(), spec });
        }
        namespace
    }

    pub fn put_namespace(&mut self, name: &str, spec: &NamespaceSpec) -> Result<bool, Error> {
        check_plain_name("vhost name", name)?;
        check_tags(&spec.tags)?;
        let is_new = self.model.namespace_id(name).is_none();
        if spec.description.len() > MAX_DESCRIPTION_BYTES {
            return Err(ErrorKind::Limit.because(format!("a description has at most {MAX_DESCRIPTION_BYTES} bytes")));
        } else if is_new && self.model.namespaces.len() >= MAX_NAMESPACES {
            return Err(ErrorKind::Limit.because(format!("the broker holds its limit of {MAX_NAMESPACES} vhosts")));
        }
        let namespace = self.ensure_namespace(name);
        self.put_stored(NamespaceSpec::KIND, namespace, "", spec.encode())?;
        Ok(is_new)
    }

    /// Gives the declaration of a durable, shared queue its namespace's default type, unless it has one of its own or
    /// the queue exists as another.
    pub(super) fn apply_default_kind(&self, namespace: ObjectId, name: &str, spec: &mut QueueSpec) {
        let is_plain = spec.durable && !(spec.exclusive || spec.temporary || spec.auto_delete || spec.jms_defaults);
        let default = NamespaceSpec::find(&self.model.stored, namespace, "").and_then(|said| said.default_queue_kind);
        let existing = self.model.namespaces[&namespace].queues.get(name).map(|id| self.model.queues[id].rules.kind);
        if let Some(kind) = default.filter(|kind| *kind != QueueKind::Classic && existing.is_none_or(|is| is == *kind))
            && is_plain
            && spec.arguments.get(QUEUE_TYPE).is_none()
        {
            spec.arguments.insert(QUEUE_TYPE, kind.name());
        }
    }

    /// Does one slice of deleting a namespace. Returns whether it is gone.
    pub fn dismantle_namespace(&mut self, name: &str) -> Result<bool, Error> {
        let namespace = self.find_namespace(name)?;
        if self.options.namespaces.iter().any(|listed| listed == name) {
            let text = format!("vhost '{name}' is the default one or in the configuration file, and cannot be deleted");
            return Err(ErrorKind::Invalid.because(text));
        }
        let inside = self.sessions.iter().filter(|(_, session)| session.namespace == namespace);
        for session in inside.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.end_session(session, Closed::NamespaceDeleted);
        }
        let branches = self.branches.iter().filter(|((own, _), _)| *own == namespace);
        branches.map(|(_, id)| *id).collect::<Vec<_>>().into_iter().for_each(|branch| self.abandon(branch));

        // Exchanges go last, so that a deletion which a crash cuts short leaves the standard ones.
        let names = &self.model.namespaces[&namespace];
        let doomed: Vec<_> = names.queues.values().chain(names.topics.values()).take(SLICE_STEPS).copied().collect();
        for &id in &doomed {
            self.remove_cursors(id);
            self.remove_named(id);
        }
        if doomed.is_empty() {
            self.remove_named(namespace);
            self.access.forget_namespace(namespace);
        }
        Ok(doomed.is_empty())
    }
}
