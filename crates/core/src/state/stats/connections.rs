//! The connections that front ends have introduced, with their channels and what they publish to.
//!
//! A connection has one session, or in gRPC one for each call. It is listed until the last of them ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use junctionmq_message::{Table, Timestamp};

use super::{Subject, Tally};
use crate::api::meter::BRIEF;
use crate::model::ObjectId;
use crate::state::{Core, SessionId};
use crate::{ChannelId, ChannelLabel, Churn, Client, Closed, Contact, Meter};

/// A connection is listed as the producer of so many places: those that it last published to.
const MAX_DESTINATIONS: usize = 64;
/// What a client says of itself is kept up to this size.
const MAX_PROPERTIES_BYTES: usize = 16 << 10;

pub struct Connection {
    pub contact: Arc<Contact>,
    pub namespace: ObjectId,
    pub sessions: BTreeSet<SessionId>,
    /// Boxed, because the tree makes room for eleven at once, and most connections have one.
    pub channels: BTreeMap<ChannelId, Box<(ChannelLabel, Meter)>>,
    channels_listed: u64,
    /// The queues and exchanges that it publishes to, each with the time that it last did.
    pub destinations: BTreeMap<ObjectId, (Timestamp, Meter)>,
    pub meter: Meter,
}

impl Connection {
    pub(super) fn record(&mut self, time: Timestamp, channel: ChannelId, subject: Subject, tally: &Tally) {
        self.meter.record(time, &tally.counts, &BRIEF);
        if let Some((_, meter)) = self.channels.get_mut(&channel).map(Box::as_mut) {
            meter.record(time, &tally.counts, &BRIEF);
        }
        if let Subject::Exchange(id) | Subject::Direct(id) = subject {
            let (latest, meter) = self.destinations.entry(id).or_default();
            *latest = tally.latest.max(*latest);
            meter.record(time, &tally.counts, &BRIEF);
        }
        if self.destinations.len() > MAX_DESTINATIONS
            && let Some((&stalest, _)) = self.destinations.iter().min_by_key(|(_, (latest, _))| *latest)
        {
            self.destinations.remove(&stalest);
        }
    }
}

impl Core {
    pub fn introduce(&mut self, session: SessionId, client: &Client, protocol: &'static str) {
        let Ok(namespace) = self.namespace_of(session) else { return };
        let (number, peer, local) = (client.socket.number, client.peer, client.local);
        if !self.stats.connections.contains_key(&number) {
            self.count_churn(namespace, Churn::ConnectionOpened);
        }
        let connection = self.stats.connections.entry(number).or_insert_with(|| {
            let contact = Arc::new(Contact {
                name: format!("{peer} -> {local}"),
                peer,
                local,
                namespace: self.model.namespaces[&namespace].name.clone(),
                protocol,
                user: String::new(),
                connected_at: self.now,
                tls: client.socket.tls.get().cloned(),
                properties: Table::new(),
                terms: Table::new(),
            });
            let (sessions, channels, destinations, meter) = Default::default();
            Connection { contact, namespace, sessions, channels, channels_listed: 0, destinations, meter }
        });
        connection.sessions.insert(session);
        self.stats.connection_of.insert(session, number);
        self.name_user(session);
    }

    pub(super) fn connection(&self, session: SessionId) -> Option<&Connection> {
        self.stats.connections.get(self.stats.connection_of.get(&session)?)
    }

    fn connection_mut(&mut self, session: SessionId) -> Option<&mut Connection> {
        self.stats.connections.get_mut(self.stats.connection_of.get(&session)?)
    }

    /// Who is at the other end of a session, unless it is an operator's.
    pub fn contact(&self, session: SessionId) -> Option<&Arc<Contact>> {
        self.connection(session).map(|connection| &connection.contact)
    }

    /// Shows the user that a session acts for as its connection's.
    pub(in crate::state) fn name_user(&mut self, session: SessionId) {
        let Some(user) = self.user_of(session) else { return };
        if let Some(connection) = self.connection_mut(session).filter(|known| known.contact.user != *user) {
            (*user).clone_into(&mut Arc::make_mut(&mut connection.contact).user);
        }
    }

    pub fn describe_client(&mut self, session: SessionId, mut properties: Table, terms: Table) {
        let mut room = MAX_PROPERTIES_BYTES;
        properties.0.retain(|(name, value)| {
            room.checked_sub(size_of_val(value) + name.len() + value.to_string().len())
                .map(|left| room = left)
                .is_some()
        });
        if let Some(connection) = self.connection_mut(session) {
            let contact = Arc::make_mut(&mut connection.contact);
            (contact.properties, contact.terms) = (properties, terms);
        }
    }

    /// The label of an open channel, which is listed from now on.
    pub fn label_channel(&mut self, id: ChannelId) -> Option<&mut ChannelLabel> {
        let (session, namespace) = self.context(id).ok()?;
        if !self.connection(session)?.channels.contains_key(&id) {
            self.count_churn(namespace, Churn::ChannelOpened);
        }
        let connection = self.connection_mut(session)?;
        let listed = connection.channels.entry(id).or_insert_with(|| {
            connection.channels_listed += 1;
            Box::new((ChannelLabel { number: connection.channels_listed, ..ChannelLabel::default() }, Meter::default()))
        });
        Some(&mut listed.0)
    }

    pub(in crate::state) fn unlist_channel(&mut self, session: SessionId, namespace: ObjectId, id: ChannelId) {
        if self.connection_mut(session).and_then(|connection| connection.channels.remove(&id)).is_some() {
            self.count_churn(namespace, Churn::ChannelClosed);
        }
    }

    pub(in crate::state) fn leave_connection(&mut self, session: SessionId) {
        let Some(connection) = self.connection_mut(session) else { return };
        connection.sessions.remove(&session);
        let (namespace, is_last) = (connection.namespace, connection.sessions.is_empty());
        if let Some(number) = self.stats.connection_of.remove(&session).filter(|_| is_last) {
            self.stats.connections.remove(&number);
            self.count_churn(namespace, Churn::ConnectionClosed);
        }
    }

    /// Ends the sessions of a connection. Returns whether it was still there.
    pub fn close_connection(&mut self, number: u64, farewell: Option<&str>) -> bool {
        let Some(sessions) = self.stats.connections.get(&number).map(|known| known.sessions.clone()) else {
            return false;
        };
        for session in sessions {
            self.stats.farewells.extend(farewell.map(|words| (session, words.to_owned())));
            self.end_session(session, Closed::Operator);
        }
        true
    }

    pub fn take_farewell(&mut self, session: SessionId) -> Option<String> {
        self.stats.farewells.remove(&session)
    }
}
