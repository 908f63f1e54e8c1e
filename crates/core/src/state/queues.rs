//! Declaring, inspecting, purging and deleting queues.

use std::sync::Arc;

use super::upkeep::Timer;
use super::{Core, SessionId, check_length, check_new_name};
use crate::model::object::Object;
use crate::model::page::NEVER;
use crate::model::record::Change;
use crate::model::{ObjectId, Position};
use crate::{
    Churn, DEAD_LETTER_QUEUE, DeleteIf, Error, ErrorKind, PlaceState, QueueInfo, QueueKind, QueueSpec, Subscription,
    Target,
};

/// The most topics that one subscription names.
const MAX_TOPICS: usize = 4096;
const NAME_ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

impl Core {
    pub(super) fn find_queue(&self, namespace: ObjectId, name: &str) -> Result<ObjectId, Error> {
        let found = self.model.namespaces[&namespace].queues.get(name);
        found.copied().ok_or_else(|| self.not_found(namespace, "queue", name))
    }

    /// Finds a queue that no other session owns.
    pub(super) fn usable_queue(&self, session: SessionId, name: &str) -> Result<ObjectId, Error> {
        let namespace = self.namespace_of(session)?;
        let queue = self.find_queue(namespace, name)?;
        if self.owners.get(&queue).is_some_and(|owner| *owner != session) {
            return Err(self.locked(namespace, name));
        }
        Ok(queue)
    }

    fn locked(&self, namespace: ObjectId, name: &str) -> Error {
        ErrorKind::Locked.because(format!(
            "cannot obtain exclusive access to locked {}: it belongs to another connection, or was declared with \
             another exclusive flag",
            self.subject(namespace, "queue", name)
        ))
    }

    pub(super) fn refuse_stream(&self, namespace: ObjectId, queue: ObjectId, what: &str) -> Result<(), Error> {
        let queue = &self.model.queues[&queue];
        if queue.is_stream() {
            let text = format!("{what} is not supported by stream {}", self.subject(namespace, "queue", &queue.name));
            return Err(ErrorKind::Unsupported.because(text));
        }
        Ok(())
    }

    pub fn exists(&self, session: SessionId, target: Target<'_>) -> bool {
        self.namespace_of(session).map(|namespace| &self.model.namespaces[&namespace]).is_ok_and(|names| match target {
            Target::Queue(name) => names.queues.contains_key(name),
            Target::Exchange(name) => name.is_empty() || names.exchanges.contains_key(name),
        })
    }

    /// Whether the queue or exchange exists, and outlives a restart.
    pub fn is_lasting(&self, session: SessionId, target: Target<'_>) -> bool {
        let found = self.namespace_of(session).and_then(|namespace| match target {
            Target::Queue(name) => self.find_queue(namespace, name),
            Target::Exchange(name) => self.find_exchange(namespace, name),
        });
        found.is_ok_and(|id| self.model.is_durable(id))
    }

    pub fn shared_queues(&self, session: SessionId) -> Vec<Arc<str>> {
        let queues = self.namespace_of(session).into_iter().flat_map(|id| &self.model.namespaces[&id].queues);
        queues.filter(|(_, id)| !self.model.queues[id].spec.exclusive).map(|(name, _)| name.clone()).collect()
    }

    pub fn declare_queue(&mut self, session: SessionId, name: &str, mut spec: QueueSpec) -> Result<QueueInfo, Error> {
        let namespace = self.namespace_of(session)?;
        check_new_name("queue name", name)?;
        spec.exclusive |= spec.temporary;
        self.apply_default_kind(namespace, name, &mut spec);
        spec.rules(name, &self.subject(namespace, "queue", name))?;
        let id = match self.usable_queue(session, name) {
            Ok(id) => self.redeclare_queue(session, id, spec).map(|()| id)?,
            Err(Error { kind: ErrorKind::NotFound, .. }) => self.create_queue(Some(session), namespace, name, spec)?,
            Err(error) => return Err(error),
        };
        self.count_churn(namespace, Churn::QueueDeclared);
        Ok(self.report(session, id))
    }

    fn redeclare_queue(&mut self, session: SessionId, id: ObjectId, spec: QueueSpec) -> Result<(), Error> {
        let queue = &self.model.queues[&id];
        if spec.implicit {
            return Ok(());
        }
        if !queue.spec.implicit {
            if spec.exclusive != queue.spec.exclusive {
                return Err(self.locked(queue.namespace, &queue.name));
            }
            return spec.check_equivalent(&queue.spec, &self.subject(queue.namespace, "queue", &queue.name));
        }
        let (namespace, name, subscription) = (queue.namespace, queue.name.clone(), queue.subscription.clone());
        if spec.exclusive {
            self.own(session, id);
        }
        self.define(
            id,
            Object::Queue { namespace, name, spec: QueueSpec { jms_defaults: true, ..spec }, subscription },
        );
        self.desk(id).consumers.clone().into_iter().for_each(|consumer| self.contend(consumer));
        Ok(())
    }

    pub fn declare_unnamed_queue(
        &mut self,
        session: SessionId,
        prefix: &str,
        spec: QueueSpec,
    ) -> Result<QueueInfo, Error> {
        let namespace = self.namespace_of(session)?;
        let mut random = [0; 22];
        getrandom::fill(&mut random).expect("the system has random numbers");
        let name: String =
            prefix.chars().chain(random.map(|byte| NAME_ALPHABET[usize::from(byte % 64)].into())).collect();
        let kind = spec.rules(&name, &self.subject(namespace, "queue", &name))?.kind;
        if kind != QueueKind::Classic {
            return Err(ErrorKind::Invalid.because(format!("a {} queue cannot be server-named", kind.name())));
        }
        let spec = QueueSpec { exclusive: spec.exclusive || spec.temporary, ..spec };
        let id = self.create_queue(Some(session), namespace, &name, spec)?;
        self.count_churn(namespace, Churn::QueueDeclared);
        Ok(self.report(session, id))
    }

    fn create_queue(
        &mut self,
        session: Option<SessionId>,
        namespace: ObjectId,
        name: &str,
        spec: QueueSpec,
    ) -> Result<ObjectId, Error> {
        // The queue for dead letters must not lose them to a limit.
        if name != DEAD_LETTER_QUEUE {
            self.check_queue_limit(namespace, name)?;
        }
        let owner = session.filter(|_| spec.exclusive);
        let id = self.create(Object::Queue { namespace, name: name.into(), spec, subscription: None })?;
        owner.into_iter().for_each(|owner| self.own(owner, id));
        self.announce(id, true);
        self.count_churn(namespace, Churn::QueueCreated);
        Ok(id)
    }

    pub fn ensure_queue(&mut self, session: SessionId, name: &str) -> Result<(), Error> {
        if self.ensure_queue_in(self.namespace_of(session)?, name)? {
            self.await_topology(session);
        }
        Ok(())
    }

    /// Returns whether the queue had to be created.
    pub(super) fn ensure_queue_in(&mut self, namespace: ObjectId, name: &str) -> Result<bool, Error> {
        if self.model.namespaces[&namespace].queues.contains_key(name) {
            return Ok(false);
        }
        check_new_name("queue name", name)?;
        self.create_queue(None, namespace, name, QueueSpec::implicit()).map(|_| true)
    }

    pub fn inspect_queue(&mut self, session: SessionId, name: &str) -> Result<QueueInfo, Error> {
        let id = self.usable_queue(session, name)?;
        Ok(self.report(session, id))
    }

    /// Describes a queue to a session, which counts as using it.
    fn report(&mut self, session: SessionId, id: ObjectId) -> QueueInfo {
        self.mark_used(id);
        self.dispatch_now(id);
        self.enforce_limits(id);
        if self.model.is_durable(id) {
            self.await_topology(session);
        }
        let queue = &self.model.queues[&id];
        QueueInfo {
            name: queue.name.clone(),
            kind: queue.rules.kind,
            ready: queue.ready(),
            consumers: self.desks[&id].consumers.len(),
            subscription: queue.subscription.clone(),
        }
    }

    pub fn subscribe(&mut self, session: SessionId, name: &str, subscription: Subscription) -> Result<(), Error> {
        let id = self.usable_queue(session, name)?;
        if subscription.topics.len() > MAX_TOPICS {
            return Err(ErrorKind::Limit.because(format!("a subscription names at most {MAX_TOPICS} topics")));
        }
        subscription.topics.iter().try_for_each(|topic| check_length("topic name", topic))?;
        let queue = &self.model.queues[&id];
        if queue.subscription.as_deref() != Some(&subscription) {
            let (namespace, name, spec) = (queue.namespace, queue.name.clone(), queue.spec.clone());
            self.define(id, Object::Queue { namespace, name, spec, subscription: Some(Arc::new(subscription)) });
        }
        if self.model.is_durable(id) {
            self.await_topology(session);
        }
        Ok(())
    }

    pub fn purge_queue(&mut self, session: SessionId, name: &str) -> Result<u64, Error> {
        let id = self.usable_queue(session, name)?;
        self.refuse_stream(self.namespace_of(session)?, id, "purge")?;
        let purged = self.report(session, id).ready;
        let lanes = self.model.queues[&id].lanes.iter().filter(|lane| lane.ready > 0);
        let stretches: Vec<_> =
            lanes.flat_map(|lane| lane.ready_stretches().into_iter().map(|stretch| (lane.id, stretch))).collect();
        for (lane, stretch) in stretches {
            self.note_run(id, lane, stretch.clone(), &self.deed(session, PlaceState::Purged));
            self.change(Change::Settle(
                Position { queue: id, lane, offset: stretch.start },
                stretch.end - stretch.start,
            ));
            self.note_if_durable(id);
        }
        self.await_topology(session);
        Ok(purged)
    }

    pub fn delete_queue(&mut self, session: SessionId, name: &str, condition: DeleteIf) -> Result<u64, Error> {
        let namespace = self.namespace_of(session)?;
        let mut ready = 0;
        if self.exists(session, Target::Queue(name)) {
            let id = self.usable_queue(session, name)?;
            let info = self.report(session, id);
            let unmet =
                [(condition.unused && info.consumers > 0, "in use"), (condition.empty && info.ready > 0, "not empty")];
            if let Some((_, state)) = unmet.into_iter().find(|(unmet, _)| *unmet) {
                return Err(ErrorKind::Invalid.because(format!("{} {state}", self.subject(namespace, "queue", name))));
            }
            self.remove_named_by(id, session);
            ready = info.ready;
        }
        self.await_topology(session);
        Ok(ready)
    }

    /// Deletes a queue or exchange, and then each auto-delete exchange that this leaves with no bindings.
    pub(super) fn remove_named(&mut self, id: ObjectId) {
        self.remove_named_by(id, 0);
    }

    pub(super) fn remove_named_by(&mut self, id: ObjectId, session: SessionId) {
        self.note_deletion(id, session);
        let mut doomed = vec![id];
        while let Some(id) = doomed.pop() {
            let Some(incoming) = self.model.incoming(id).cloned() else { continue };
            let sources: Vec<_> = incoming.iter().map(|binding| self.model.binding_sources[binding]).collect();
            self.announce(id, false);
            self.disown(id);
            self.forget_meter(id);
            self.drop_object(id);
            if self.desks.contains_key(&id) {
                self.dismiss_consumers(id);
                self.set_timer(Timer::Queue(id), NEVER);
                self.desks.remove(&id);
            }
            doomed.extend(sources.into_iter().filter(|source| self.is_spent(*source)));
        }
    }
}
