//! Declaring and deleting exchanges and bindings.

use super::{Core, SessionId, check_length, check_new_name};
use crate::model::ObjectId;
use crate::model::object::{Binding, Object};
use crate::spec::exchange::{HeaderMatch, Routing, hash_weight};
use crate::{BindingSpec, DeleteIf, Error, ErrorKind, ExchangeSpec, Target};

fn refuse_default(name: &str) -> Result<(), Error> {
    if name.is_empty() {
        return Err(ErrorKind::AccessRefused.because("operation not permitted on the default exchange"));
    }
    Ok(())
}

impl Core {
    pub(super) fn find_exchange(&self, namespace: ObjectId, name: &str) -> Result<ObjectId, Error> {
        refuse_default(name)?;
        let found = self.model.namespaces[&namespace].exchanges.get(name);
        found.copied().ok_or_else(|| self.not_found(namespace, "exchange", name))
    }

    pub fn check_exchange(&mut self, session: SessionId, name: &str) -> Result<(), Error> {
        self.await_topology(session);
        self.find_exchange(self.namespace_of(session)?, name).map(drop)
    }

    pub fn declare_exchange(&mut self, session: SessionId, name: &str, spec: ExchangeSpec) -> Result<(), Error> {
        let namespace = self.namespace_of(session)?;
        refuse_default(name)?;
        check_length("exchange name", name)?;
        spec.rules(&self.subject(namespace, "exchange", name))?;
        let temporary = spec.temporary;
        let existing = self.model.namespaces[&namespace].exchanges.get(name).copied();
        let id = match existing {
            Some(id) if !self.model.exchanges[&id].spec.implicit => {
                spec.check_equivalent(&self.model.exchanges[&id].spec, &self.subject(namespace, "exchange", name))?;
                self.await_topology(session);
                return Ok(());
            }
            Some(id) => {
                self.define(id, Object::Exchange { namespace, name: name.into(), spec });
                id
            }
            None => {
                check_new_name("exchange name", name)?;
                self.create(Object::Exchange { namespace, name: name.into(), spec })?
            }
        };
        if temporary {
            self.own(session, id);
        }
        if temporary || existing.is_none() {
            self.announce(id, true);
        }
        self.await_topology(session);
        Ok(())
    }

    pub fn ensure_exchange(&mut self, session: SessionId, name: &str) -> Result<(), Error> {
        if !name.is_empty() && self.exists(session, Target::Exchange(name)) {
            return Ok(());
        }
        self.ensure_exchange_in(self.namespace_of(session)?, name)?;
        self.await_topology(session);
        Ok(())
    }

    pub(super) fn ensure_exchange_in(&mut self, namespace: ObjectId, name: &str) -> Result<(), Error> {
        if !self.model.namespaces[&namespace].exchanges.contains_key(name) {
            refuse_default(name)?;
            check_new_name("exchange name", name)?;
            let spec = ExchangeSpec { durable: true, implicit: true, ..ExchangeSpec::new("topic") };
            let id = self.create(Object::Exchange { namespace, name: name.into(), spec })?;
            self.announce(id, true);
        }
        Ok(())
    }

    pub fn delete_exchange(&mut self, session: SessionId, name: &str, condition: DeleteIf) -> Result<(), Error> {
        let namespace = self.namespace_of(session)?;
        refuse_default(name)?;
        let refusal = |kind: ErrorKind, cause| {
            Err(kind.because(format!("{} {cause}", self.subject(namespace, "exchange", name))))
        };
        if name.starts_with("amq.") {
            return refusal(ErrorKind::AccessRefused, "is built in, and cannot be deleted");
        }
        let names = &self.model.namespaces[&namespace];
        if let Some(&id) = names.exchanges.get(name) {
            let mut used = !self.model.exchanges[&id].bindings.is_empty();
            names.subscribers.visit(name, |queue| {
                let topics =
                    self.model.queues[&queue].subscription.iter().flat_map(|subscription| &subscription.topics);
                // A wildcard does not keep the topics that it matches.
                used |= { topics }.any(|topic| topic == name);
            });
            if self.owners.get(&id).is_some_and(|owner| *owner != session) {
                return refusal(ErrorKind::Locked, "belongs to another connection");
            }
            if condition.unused && used {
                return refusal(ErrorKind::Invalid, "in use");
            }
            self.remove_named(id);
        }
        self.await_topology(session);
        Ok(())
    }

    fn resolve(&self, session: SessionId, spec: BindingSpec<'_>) -> Result<Binding, Error> {
        let namespace = self.namespace_of(session)?;
        refuse_default(spec.source)?;
        let destination = match spec.destination {
            Target::Queue(name) => self.usable_queue(session, name),
            Target::Exchange(name) => self.find_exchange(namespace, name),
        };
        let (source, destination) = (self.find_exchange(namespace, spec.source)?, destination?);
        check_length("binding key", spec.key)?;
        Ok(Binding { source, destination, key: spec.key.to_owned(), arguments: spec.arguments })
    }

    pub fn bind(&mut self, session: SessionId, spec: BindingSpec<'_>) -> Result<(), Error> {
        let binding = self.resolve(session, spec)?;
        let source = &self.model.exchanges[&binding.source];
        match source.rules.routing {
            Routing::Headers => HeaderMatch::of(&binding.arguments).map(drop)?,
            Routing::Hash => hash_weight(&binding.key).map(drop)?,
            Routing::Direct | Routing::Fanout | Routing::Topic => {}
        }
        if source.find(&binding).is_none() {
            self.create(Object::Binding(binding))?;
        }
        self.await_topology(session);
        Ok(())
    }

    pub fn is_bound(&self, session: SessionId, spec: BindingSpec<'_>) -> bool {
        self.resolve(session, spec).is_ok_and(|binding| self.model.exchanges[&binding.source].find(&binding).is_some())
    }

    pub fn unbind(&mut self, session: SessionId, spec: BindingSpec<'_>) -> Result<(), Error> {
        match self.resolve(session, spec) {
            Ok(binding) => {
                if let Some(id) = self.model.exchanges[&binding.source].find(&binding) {
                    self.drop_object(id);
                    if self.is_spent(binding.source) {
                        self.remove_named(binding.source);
                    }
                }
            }
            Err(Error { kind: ErrorKind::NotFound, .. }) => {}
            Err(error) => return Err(error),
        }
        self.await_topology(session);
        Ok(())
    }

    /// Whether an exchange that has just lost a binding is to be deleted for it.
    pub(super) fn is_spent(&self, id: ObjectId) -> bool {
        // A shutdown deletes exclusive queues whose clients will be back.
        self.stopped.is_none()
            && self
                .model
                .exchanges
                .get(&id)
                .is_some_and(|exchange| exchange.spec.auto_delete && exchange.bindings.is_empty())
    }
}
