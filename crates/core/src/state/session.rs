//! Sessions, and what ends with them: claims, owned names and watches.

use std::collections::BTreeSet;
use std::sync::Arc;

use junctionmq_log::Address;
use tokio::sync::Notify;

use super::admission::Admission;
use super::journal::BatchNumber;
use super::{Core, SessionId, closed, shortened};
use crate::model::ObjectId;
use crate::model::topic::Role;
use crate::{ChannelId, Closed, ConsumerId, Error, ErrorKind, Event, NameChange, NameKind, TransactionId, Watch};

/// The most channels, consumers, open transactions or claims that one session has, of each.
const MAX_HANDLES: usize = 1 << 16;

/// A watcher that leaves this many changes of names unread is closed, since nothing else slows them.
const MAX_UNREAD_NOTICES: usize = if cfg!(test) { 100 } else { 1 << 18 };

#[derive(Default)]
pub struct SessionState {
    pub namespace: ObjectId,
    pub wake: Arc<Notify>,
    pub admission: Admission,
    /// Its name in the history, made when it is first needed.
    pub actor: std::cell::OnceCell<Arc<crate::Actor>>,
    pub channels: BTreeSet<ChannelId>,
    pub consumers: usize,
    pub transactions: BTreeSet<TransactionId>,
    pub owned: BTreeSet<ObjectId>,
    claims: Vec<String>,

    /// Channels that have events, or auto-acknowledged deliveries to settle.
    pub active: Vec<ChannelId>,
    /// How many deliveries wait to be taken, and their size.
    pub output: (usize, usize),
    /// The end of the log when it last took events.
    pub taken_at: Address,
    /// Consumers that wait for room in that output.
    pub stalled: Vec<ConsumerId>,
    /// The batch of the declarations that it has seen.
    pub topology_batch: BatchNumber,
    /// The newest batch that any of its events, publishes or settlements depends on.
    pub newest_batch: BatchNumber,
    pub awaits_commit: bool,

    /// A batch, and the bytes that the session has published into it.
    pub published: (BatchNumber, usize),
    /// It has published to a queue that may push messages out.
    pub overflows_queues: bool,
    pub awaits_room: bool,
    /// It is owed [`Event::Resume`].
    pub resume: bool,
}

/// Fails if a session that has `count` of `what` may have no more.
pub fn check_handles(count: usize, what: &str) -> Result<(), Error> {
    if count >= MAX_HANDLES {
        return Err(ErrorKind::Limit.because(format!("a connection may have at most {MAX_HANDLES} {what}")));
    }
    Ok(())
}

impl Core {
    pub fn open_session(&mut self, namespace: &str, wake: Arc<Notify>) -> Result<SessionId, Closed> {
        self.stopped.map_or(Ok(()), Err)?;
        let namespace = self.model.namespace_id(namespace).ok_or(Closed::NamespaceDeleted)?;
        let id = self.next_number();
        let taken_at = self.journal.end();
        self.sessions.insert(id, SessionState { namespace, wake, taken_at, ..SessionState::default() });
        Ok(id)
    }

    /// Forgets a session whose front end has let go.
    pub fn drop_session(&mut self, id: SessionId) {
        self.end_session(id, Closed::Shutdown);
        self.ended.remove(&id);
        self.take_farewell(id);
    }

    pub(super) fn end_session(&mut self, id: SessionId, reason: Closed) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let (transactions, owned) = (session.transactions.clone(), session.owned.clone());
        let channels = session.channels.clone();
        transactions.into_iter().for_each(|transaction| self.abandon(transaction));
        // Before the channels, so that what the session's own queues had delivered is not returned or dead-lettered.
        owned.into_iter().for_each(|object| self.remove_named(object));
        for channel in channels {
            self.close_channel(channel);
            self.channels.remove(&channel);
        }
        let mut session = self.sessions.remove(&id).expect("it was found above");
        self.access.uncount(id, session.namespace, &mut session.admission);
        for name in session.claims {
            self.claims.remove(&(session.namespace, name));
        }
        self.leave_connection(id);
        self.ended.insert(id, reason);
        session.wake.notify_one();
    }

    pub fn check_open(&self, id: SessionId) -> Result<(), Closed> {
        self.ended.get(&id).map_or(Ok(()), |why| Err(*why))
    }

    pub(super) fn session(&mut self, id: SessionId) -> Result<&mut SessionState, Error> {
        self.sessions.get_mut(&id).ok_or_else(closed)
    }

    pub(super) fn namespace_of(&self, id: SessionId) -> Result<ObjectId, Error> {
        self.sessions.get(&id).map(|session| session.namespace).ok_or_else(closed)
    }

    /// Makes the session's replies wait for every declaration so far, since its command may have seen any of them.
    pub(super) fn await_topology(&mut self, id: SessionId) {
        if let Some(session) = self.sessions.get_mut(&id) {
            session.topology_batch = session.topology_batch.max(self.topology_batch);
        }
    }

    /// Makes the session's replies wait for everything that is logged so far.
    pub(super) fn await_log(&mut self, id: SessionId) {
        self.sessions.entry(id).and_modify(|session| session.topology_batch = self.journal.latest());
    }

    pub fn claim(&mut self, id: SessionId, name: &str, holder: &str) -> Result<(), Error> {
        let key = (self.namespace_of(id)?, name.to_owned());
        check_handles(self.session(id)?.claims.len(), "claims")?;
        match self.claims.get(&key) {
            Some((_, current)) if current != holder => {
                return Err(ErrorKind::Locked.because(format!("'{}' is in use by another connection", shortened(name))));
            }
            Some((session, _)) if *session == id => return Ok(()),
            Some((session, _)) => self.end_session(*session, Closed::Replaced),
            None => {}
        }
        self.claims.insert(key, (id, holder.to_owned()));
        self.session(id)?.claims.push(name.to_owned());
        Ok(())
    }

    /// Makes an object end with a session.
    pub(super) fn own(&mut self, id: SessionId, object: ObjectId) {
        self.owners.insert(object, id);
        self.sessions.entry(id).and_modify(|session| _ = session.owned.insert(object));
    }

    pub(super) fn disown(&mut self, object: ObjectId) {
        if let Some(session) = self.owners.remove(&object).and_then(|owner| self.sessions.get_mut(&owner)) {
            session.owned.remove(&object);
        }
    }

    pub fn watch(&mut self, channel: ChannelId, watch: Watch) {
        let Ok((_, namespace)) = self.context(channel) else { return };
        self.watchers.insert((namespace, watch, channel));
        let names = &self.model.namespaces[&namespace];
        let mut objects: Vec<ObjectId> = match watch {
            Watch::Temporary => self.owners.keys().copied().collect(),
            Watch::SharedQueues => names.queues.values().copied().collect(),
            Watch::SharedExchanges => names.exchanges.values().copied().collect(),
        };
        objects.sort_unstable();
        for object in objects {
            if let Some((_, _, change)) =
                self.name_change(object, true).filter(|seen| (seen.0, seen.1) == (namespace, watch))
            {
                self.send(channel, 0, Event::Name(channel, change));
            }
        }
    }

    /// Tells watchers that an object has come, or is about to go.
    pub(super) fn announce(&mut self, object: ObjectId, exists: bool) {
        let Some((namespace, watch, change)) = self.name_change(object, exists) else { return };
        let watchers = self.watchers.range((namespace, watch, ChannelId(0))..(namespace, watch, ChannelId(u64::MAX)));
        for channel in watchers.map(|watcher| watcher.2).collect::<Vec<_>>() {
            self.send(channel, 0, Event::Name(channel, change.clone()));
            // A new watcher is sent every name at once, so only what goes beyond that counts.
            let channel = &self.channels[&channel];
            if channel.events.len() >= self.model.object_count() + MAX_UNREAD_NOTICES {
                self.overrun.push(channel.session);
            }
        }
    }

    /// An object's namespace, the watch that sees it, and what that is told.
    fn name_change(&self, object: ObjectId, exists: bool) -> Option<(ObjectId, Watch, NameChange)> {
        if let Some(exchange) = self.model.exchanges.get(&object) {
            let temporary = exchange.spec.temporary;
            let change = NameChange { kind: NameKind::Exchange, name: exchange.name.clone(), exists, temporary };
            return Some((
                exchange.namespace,
                if temporary { Watch::Temporary } else { Watch::SharedExchanges },
                change,
            ));
        }
        let queue = self.model.queues.get(&object).filter(|queue| matches!(queue.role, Role::Queue))?;
        let watch = match (queue.spec.temporary, queue.spec.exclusive) {
            (true, _) => Watch::Temporary,
            (false, false) => Watch::SharedQueues,
            (false, true) => return None,
        };
        let (name, temporary) = (queue.name.clone(), queue.spec.temporary);
        Some((queue.namespace, watch, NameChange { kind: NameKind::Queue, name, exists, temporary }))
    }
}
