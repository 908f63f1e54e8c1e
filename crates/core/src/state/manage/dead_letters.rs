//! Where dead letters are, and their way back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use junctionmq_message::{Death, DeathSite, Envelope, Expiry, Message};

use crate::model::inspect::Inspected;
use crate::model::object::Arrival;
use crate::model::page::Entry;
use crate::model::queue::Queue;
use crate::model::routing::Routes;
use crate::model::{Namespace, ObjectId};
use crate::spec::queue::DeadLetters;

use crate::state::{Core, SessionId};
use crate::{
    DEAD_LETTER_QUEUE, DEAD_LETTER_TOPIC_PREFIX, DeadLetterPlace, Error, ErrorKind, Place, Target, TopicSpec,
    UNDECIDED_TOPIC,
};

/// How many of a place's sources are named.
const MAX_SOURCES: usize = 20;

impl Queue {
    /// Whether this is a topic that the broker keeps for dead letters.
    pub(super) fn keeps_dead_letters(&self) -> bool {
        self.topic().is_some() && (self.name.starts_with(DEAD_LETTER_TOPIC_PREFIX) || *self.name == *UNDECIDED_TOPIC)
    }
}

impl Core {
    pub fn dead_letter_places(&self, session: SessionId) -> Vec<DeadLetterPlace> {
        let Ok(names) = self.namespace_of(session).map(|id| &self.model.namespaces[&id]) else { return Vec::new() };
        // Many queues share one destination, which is followed once.
        let mut by_destination = BTreeMap::<_, Vec<&Arc<str>>>::new();
        for (name, id) in &names.queues {
            let destination = match &self.model.queues[id].rules.dead_letters {
                DeadLetters::Shared if **name != *DEAD_LETTER_QUEUE => ("", Some(DEAD_LETTER_QUEUE)),
                DeadLetters::Exchange { name, routing_key } => (name.as_str(), routing_key.as_deref()),
                _ => continue,
            };
            by_destination.entry(destination).or_default().push(name);
        }
        let mut sources = BTreeMap::<ObjectId, Vec<Arc<str>>>::new();
        sources.extend(names.queues.get(DEAD_LETTER_QUEUE).map(|id| (*id, Vec::new())));
        for ((exchange, key), queues) in by_destination {
            for id in self.reached_by(names, exchange, key) {
                let named = sources.entry(id).or_default();
                named.extend(queues.iter().take(MAX_SOURCES - named.len()).map(|name| Arc::clone(name)));
            }
        }
        for (name, id) in names.topics.iter().filter(|(_, id)| self.model.queues[id].keeps_dead_letters()) {
            sources.insert(*id, Vec::from_iter(name.strip_prefix(DEAD_LETTER_TOPIC_PREFIX).map(Arc::from)));
        }
        let describe = |(id, mut sources): (ObjectId, Vec<Arc<str>>)| {
            let queue = &self.model.queues[&id];
            let place = if queue.topic().is_some() { Place::Topic } else { Place::Queue }(queue.name.to_string());
            sources.sort_unstable();
            DeadLetterPlace { place, messages: self.depth(id), sources }
        };
        sources.into_iter().map(describe).collect()
    }

    /// The queues and topics that an exchange may send dead letters to, with this routing key or with any.
    fn reached_by(&self, names: &Namespace, exchange: &str, key: Option<&str>) -> Vec<ObjectId> {
        let Some(&start) = names.exchanges.get(exchange) else {
            return Vec::from_iter(key.filter(|_| exchange.is_empty()).and_then(|key| names.queues.get(key)).copied());
        };
        if let Some(routing_key) = key.filter(|_| self.model.exchanges[&start].spec.kind != "headers") {
            let probe = Message { envelope: Envelope { routing_key, ..Envelope::default() }, ..Message::default() };
            let mut routes = Routes::default();
            self.model.route(names, Some(start), &Inspected::new(&probe, &self.options.formats), false, &mut routes);
            return routes.queues;
        }
        let (mut pending, mut seen) = (vec![start], BTreeSet::from([start]));
        while let Some(id) = pending.pop() {
            let Some(exchange) = self.model.exchanges.get(&id) else { continue };
            let bound = exchange.bindings.values().map(|binding| binding.destination);
            let alternate = exchange.rules.alternate.as_deref().and_then(|name| names.exchanges.get(name));
            let others = names.topics.get(&exchange.name).into_iter().chain(alternate).copied();
            pending.extend(bound.chain(others).filter(|id| seen.insert(*id)));
        }
        seen.into_iter().filter(|id| self.model.queues.contains_key(id)).collect()
    }

    /// Logs a dead letter anew for the one queue or group that gave it up. The caller settles the old `entry`.
    pub(super) fn redrive(&mut self, session: SessionId, mut message: Message<'_>, entry: Entry) -> Result<(), Error> {
        let namespace = self.namespace_of(session)?;
        let death =
            revive(&mut message.envelope).ok_or_else(|| ErrorKind::Invalid.because("it is not a dead letter"))?;
        message.envelope.arrived = self.now;
        let (topic, reader) = (death.exchange, death.queue);
        let is_queue = death.site == DeathSite::Queue;
        self.permit_writing(session, if is_queue { Target::Queue(reader) } else { Target::Exchange(topic) })?;
        match death.site {
            DeathSite::Queue => {
                let queue = self.find_queue(namespace, reader)?;
                self.check_room_for(queue, entry.body_bytes)?;
                let logged = self.log_message(&message, self.traces(queue));
                self.enter(queue, &message, Entry { transient: entry.transient, ..logged });
            }
            DeathSite::Pops => {
                let missing = || self.not_found(namespace, "group", &format!("{reader}' on topic '{topic}"));
                let cursor = self.find_cursor(session, (topic, reader)).ok_or_else(missing)?;
                let logged = self.log_message(&message, entry.traced);
                self.offer_to_pops(cursor, logged);
            }
            DeathSite::Retries(retry_topic) => {
                self.find_group(session, reader).ok_or_else(|| self.not_found(namespace, "group", reader))?;
                self.enter_topic_alone(namespace, retry_topic, message)?;
            }
            DeathSite::Checks => {
                self.find_topic(namespace, topic)?;
                self.hold_half(namespace, &message, reader, None);
            }
            DeathSite::Translation => {
                return Err(ErrorKind::Invalid.because(format!("group '{reader}' cannot read the message")));
            }
        }
        Ok(())
    }

    /// Puts a message into a topic, which is created if it is missing, and into nothing that is bound to it.
    fn enter_topic_alone<'a>(
        &mut self,
        namespace: ObjectId,
        name: &'a str,
        mut message: Message<'a>,
    ) -> Result<(), Error> {
        if self.find_topic(namespace, name).is_err() {
            self.declare_topic_in(namespace, name, TopicSpec::new(1))?;
        }
        let (queue, _) = self.find_topic(namespace, name)?;
        message.envelope.exchange = name;
        let entry = self.log_message(&message, self.traces(queue));
        let mut arrivals = vec![Arrival { queue, priority: None, partition: None, entry }];
        self.aim_at_topics(&mut arrivals, &message);
        self.admit_all(arrivals);
        Ok(())
    }
}

/// Makes an envelope what it was before it first died where it last did, and returns that last death.
fn revive<'a>(envelope: &mut Envelope<'a>) -> Option<Death<'a>> {
    let last = envelope.deaths.first()?.clone();
    let began = envelope.deaths.iter().filter(|death| death.queue == last.queue).map(|death| death.time).min()?;
    envelope.deaths.retain(|death| death.time < began);
    let (key, cc) = last.routing_keys.split_first()?;
    (envelope.exchange, envelope.routing_key, envelope.cc) = (last.exchange, key, cc.to_vec());
    (envelope.expiry, envelope.queue) = (Expiry::Never, None);
    Some(last)
}
