//! The audit: who changed, purged or deleted what.

use junctionmq_message::{Table, Timestamp};

use crate::{Contact, Locked, Operator, StoreError};

/// Who did something, and from where.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Actor {
    /// The user's name.
    pub user: String,
    /// The client's host and port.
    pub address: String,
    /// What the client speaks.
    pub protocol: String,
}

impl From<&Contact> for Actor {
    fn from(contact: &Contact) -> Self {
        Self { user: contact.user.clone(), address: contact.peer.to_string(), protocol: contact.protocol.into() }
    }
}

/// A part of the audit with room of its own, so that a flood of entries in one cannot push out those of another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trail {
    /// Changes to who may do what, and to the broker as a whole.
    Access,
    /// What an operator did within a namespace.
    Operators,
    /// What a messaging client asked for.
    Clients,
}

/// One thing that was done.
#[derive(Debug, Clone, PartialEq)]
pub struct Act {
    /// Where it is kept.
    pub trail: Trail,
    /// Who did it.
    pub actor: Actor,
    /// The kind of object and a verb, such as `queue.purge`.
    pub action: String,
    /// The object's namespace, if it has one.
    pub namespace: Option<String>,
    /// The object's name.
    pub object: String,
    /// What else there is to know. It must hold no secret.
    pub detail: Table,
}

/// An act as the audit holds it.
#[derive(Debug, Clone, PartialEq)]
pub struct AuditEntry {
    /// Rises with each entry, from 1.
    pub id: u64,
    /// When it was done.
    pub time: Timestamp,
    /// What was done.
    pub act: Act,
}

impl<R> Locked<'_, R> {
    /// Logs what a messaging client has done. An operator's session logs nothing, since its holder says more.
    pub fn audit(&mut self, action: &str, object: &str, detail: Table) {
        let Some(contact) = self.core.contact(self.session).filter(|_| !self.is_on_behalf) else { return };
        let (actor, namespace) = (Actor::from(&**contact), Some(contact.namespace.clone()));
        let (action, object) = (action.into(), object.into());
        self.core.audit(Act { trail: Trail::Clients, actor, action, namespace, object, detail });
    }
}

impl Operator {
    /// Logs an act. It is on disk once [`Operator::committed`] returns.
    pub fn audit(&self, act: Act) {
        self.engine.lock().audit(act);
    }

    /// Shows `visit` every entry of the audit, newest first. It blocks.
    pub fn read_audit(&self, mut visit: impl FnMut(AuditEntry)) -> Result<(), StoreError> {
        let unsaved = self.engine.lock().model.audit.unsaved();
        let mut oldest = u64::MAX;
        for (_, row) in unsaved.iter().rev() {
            let entry = AuditEntry::decode(row).map_err(StoreError::new)?;
            oldest = entry.id;
            visit(entry);
        }
        // A checkpoint may have taken in those entries meanwhile.
        self.engine.checkpoint.audit(|entry| {
            if entry.id < oldest {
                visit(entry);
            }
        })
    }
}
