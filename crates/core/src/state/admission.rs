//! Which user a session acts for, the limits on that, and what a change of access does to open sessions.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::rights::Grant;
use super::{Core, SessionId};
use crate::access::directory::{Directory, GUEST};
use crate::access::records::Record;
use crate::model::stored::BROKER;
use crate::model::{Model, ObjectId};
use crate::{Closed, Error, ErrorKind, Event, Identity, Limit, Limits, LoginError, Options, Source};

/// Whose permissions a session has.
#[derive(Default)]
pub enum Authority {
    /// The broker's own, which are all.
    #[default]
    Broker,
    /// No one's: its requests bring their own credentials, and none has been admitted yet.
    Nobody,
    User(Identity, Arc<Grant>),
}

/// A session's part in access control.
#[derive(Default)]
pub struct Admission {
    pub authority: Authority,
    /// It is a client's connection, and so counts against limits.
    pub is_connection: bool,
    /// The user that it is counted for.
    counted: Option<Arc<str>>,
    /// It has acted for more than one login.
    is_shared: bool,
}

pub struct Access {
    pub directory: Arc<RwLock<Directory>>,
    /// By user and namespace, compiled when first needed.
    grants: HashMap<Arc<str>, HashMap<ObjectId, Arc<Grant>>>,
    connections_of_user: HashMap<Arc<str>, BTreeSet<SessionId>>,
    connections_in_namespace: HashMap<ObjectId, usize>,
}

impl Access {
    pub fn new(options: &Options) -> Self {
        let (grants, connections_of_user, connections_in_namespace) = Default::default();
        let directory = Arc::new(RwLock::new(Directory::new(options)));
        Self { directory, grants, connections_of_user, connections_in_namespace }
    }

    /// What a user may do in a namespace, if it may enter.
    fn grant(&mut self, model: &Model, namespace: ObjectId, identity: &Identity) -> Option<Arc<Grant>> {
        let grants = self.grants.entry(identity.user.name.clone()).or_default();
        let grant = grants.entry(namespace).or_insert_with(|| Arc::new(Grant::load(model, namespace, identity.user())));
        (grant.is_stored() || identity.user.is_open(&model.namespaces[&namespace].name)).then(|| grant.clone())
    }

    /// Whether a subscription's [reader](crate::Subscription::reader) may be given what is sent to `exchange`.
    pub fn lets_read(&mut self, model: &Model, namespace: ObjectId, reader: &str, exchange: &str) -> bool {
        let directory = self.directory.read();
        let user = if reader.is_empty() { Some(directory.anonymous()) } else { directory.user(reader) };
        let identity = user.map(Identity::of);
        drop(directory);
        identity.and_then(|who| self.grant(model, namespace, &who)).is_some_and(|grant| grant.may_subscribe(exchange))
    }

    pub fn forget_namespace(&mut self, namespace: ObjectId) {
        self.grants.values_mut().for_each(|grants| _ = grants.remove(&namespace));
        self.connections_in_namespace.remove(&namespace);
    }

    /// Stops counting a session that has ended, or that acts for another user now.
    pub fn uncount(&mut self, id: SessionId, namespace: ObjectId, admission: &mut Admission) {
        let Some(user) = admission.counted.take() else { return };
        self.connections_in_namespace.entry(namespace).and_modify(|count| *count -= 1);
        if self.connections_of_user.get_mut(&user).is_some_and(|own| own.remove(&id) && own.is_empty()) {
            self.connections_of_user.remove(&user);
        }
    }
}

impl Admission {
    /// What [`Access::lets_read`] knows its user by. A client with no credentials is not whoever replaces `guest`.
    pub fn reader(&self) -> Option<Arc<str>> {
        let Authority::User(identity, _) = &self.authority else { return None };
        let is_anonymous = identity.source() == Source::BuiltIn && identity.user() == GUEST;
        Some(if is_anonymous { "".into() } else { identity.user.name.clone() })
    }
}

impl Core {
    /// The login as it stands now and what it may do in a namespace, if it may enter.
    pub fn check_entry(&mut self, identity: &Identity, name: &str) -> Result<(Identity, Arc<Grant>), LoginError> {
        let namespace = self.model.namespace_id(name).ok_or_else(|| LoginError::UnknownNamespace(name.to_owned()))?;
        self.entry(identity, namespace)
    }

    fn entry(&mut self, identity: &Identity, namespace: ObjectId) -> Result<(Identity, Arc<Grant>), LoginError> {
        let identity = identity.current(&self.access.directory.read()).ok_or(LoginError::Refused)?;
        let Some(grant) = self.access.grant(&self.model, namespace, &identity) else {
            let namespace = self.model.namespaces[&namespace].name.clone();
            return Err(LoginError::ForeignNamespace { namespace, user: identity.user().to_owned() });
        };
        Ok((identity, grant))
    }

    /// Takes the broker's own permissions from a new session.
    pub fn restrict(&mut self, id: SessionId, is_connection: bool) {
        let admission = Admission { authority: Authority::Nobody, is_connection, ..Admission::default() };
        self.sessions.entry(id).and_modify(|session| session.admission = admission);
    }

    pub fn act_as(&mut self, id: SessionId, identity: &Identity) -> Result<(), LoginError> {
        let Some(session) = self.sessions.get(&id) else {
            return Err(self.ended.get(&id).copied().unwrap_or(Closed::Shutdown).into());
        };
        let (namespace, admission) = (session.namespace, &session.admission);
        if matches!(&admission.authority, Authority::User(current, _) if current.is_same(identity)) {
            return Ok(());
        }
        let must_count = admission.is_connection && admission.counted.as_ref() != Some(&identity.user.name);
        let is_counted = admission.counted.is_some();
        let (identity, grant) = self.entry(identity, namespace)?;
        if must_count {
            self.check_connection_limits(namespace, identity.user(), is_counted)?;
        }
        let admission = &mut self.sessions.get_mut(&id).expect("it was found above").admission;
        if must_count {
            self.access.uncount(id, namespace, admission);
            admission.counted = Some(identity.user.name.clone());
            self.access.connections_of_user.entry(identity.user.name.clone()).or_default().insert(id);
            *self.access.connections_in_namespace.entry(namespace).or_default() += 1;
        }
        admission.is_shared |= matches!(admission.authority, Authority::User(..));
        admission.authority = Authority::User(identity, grant);
        self.sessions.entry(id).and_modify(|session| _ = session.actor.take());
        self.name_user(id);
        Ok(())
    }

    pub fn user_of(&self, id: SessionId) -> Option<Arc<str>> {
        let Authority::User(identity, _) = &self.sessions.get(&id)?.admission.authority else { return None };
        Some(identity.user.name.clone())
    }

    /// The limit, if `count` leaves no room under it. A namespace's own have no name.
    fn reached(&self, place: (ObjectId, &str), limit: Limit, count: impl FnOnce() -> usize) -> Option<u64> {
        let most = *Limits::find(&self.model.stored, place.0, place.1)?.get(&limit)?;
        (count() as u64 >= most).then_some(most)
    }

    fn check_connection_limits(&self, namespace: ObjectId, user: &str, is_inside: bool) -> Result<(), LoginError> {
        let of_user = || self.access.connections_of_user.get(user).map_or(0, BTreeSet::len);
        let inside = || self.access.connections_in_namespace.get(&namespace).map_or(0, |n| n - usize::from(is_inside));
        let name = &self.model.namespaces[&namespace].name;
        let cause = if let Some(most) = self.reached((namespace, ""), Limit::Connections, inside) {
            format!("access to vhost '{name}' refused for user '{user}': connection limit ({most}) is reached")
        } else if let Some(most) = self.reached((BROKER, user), Limit::Connections, of_user) {
            format!("connection refused for user '{user}': user connection limit ({most}) is reached")
        } else {
            return Ok(());
        };
        Err(LoginError::Limit(cause))
    }

    /// Checks that a session's user may have one more channel. A connection's first carries only its replies.
    pub fn check_channel_limit(&self, id: SessionId) -> Result<(), Error> {
        let session = self.sessions.get(&id).filter(|session| !session.channels.is_empty());
        let Some(user) = session.and_then(|session| session.admission.counted.as_ref()) else { return Ok(()) };
        let sessions = self.access.connections_of_user[user].iter().filter_map(|id| self.sessions.get(id));
        let count = || sessions.map(|session| session.channels.len().saturating_sub(1)).sum();
        self.reached((BROKER, user), Limit::Channels, count).map_or(Ok(()), |most| {
            let text = format!("number of channels opened for user '{user}' has reached the user limit of ({most})");
            Err(ErrorKind::Limit.because(text))
        })
    }

    /// Checks that a namespace may have one more queue.
    pub(super) fn check_queue_limit(&self, namespace: ObjectId, name: &str) -> Result<(), Error> {
        let names = &self.model.namespaces[&namespace];
        self.reached((namespace, ""), Limit::Queues, || names.queues.len()).map_or(Ok(()), |most| {
            let text =
                format!("cannot declare queue '{name}': queue limit in vhost '{}' ({most}) is reached", names.name);
            Err(ErrorKind::Limit.because(text))
        })
    }

    /// Brings a change in a user, its keys or its permissions to bear on its sessions.
    pub(super) fn review_user(&mut self, user: &str) {
        self.access.grants.remove(user);
        let is_affected = |admission: &Admission| {
            admission.is_shared
                || matches!(&admission.authority, Authority::User(identity, _) if identity.user() == user)
        };
        let affected = self.sessions.iter().filter(|(_, session)| is_affected(&session.admission));
        affected.map(|(id, _)| *id).collect::<BTreeSet<_>>().into_iter().for_each(|id| self.review_session(id));
    }

    /// The same for a change that may affect anyone.
    pub(super) fn review_everyone(&mut self) {
        self.access.grants.clear();
        self.sessions.keys().copied().collect::<BTreeSet<_>>().into_iter().for_each(|id| self.review_session(id));
    }

    fn review_session(&mut self, id: SessionId) {
        let Some(session) = self.sessions.get(&id) else { return };
        let Authority::User(identity, _) = &session.admission.authority else { return };
        let (identity, channels) = (identity.clone(), session.channels.clone());
        let Ok((identity, grant)) = self.entry(&identity, session.namespace) else {
            return self.end_session(id, Closed::Revoked);
        };
        self.sessions.entry(id).and_modify(|session| session.admission.authority = Authority::User(identity, grant));
        for channel in channels {
            // Their clients ask again at once, and are then checked anew.
            self.end_fetches(channel);
            for consumer in self.channels[&channel].consumers.clone() {
                if self.consumers.get(&consumer).is_some_and(|it| !self.may_go_on(it)) {
                    self.cancel(consumer);
                    self.send(channel, self.topology_batch, Event::Cancelled(channel, consumer));
                }
            }
        }
    }
}
