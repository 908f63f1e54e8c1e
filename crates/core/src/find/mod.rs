//! Finds messages by id or key, and tells what became of them.
//!
//! A look-up reads the history outside the core, and takes the core only briefly to ask where each message stands. It
//! reads the notes after that, so a message that has left is never without the note that says how.

mod story;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use junctionmq_log::Address;
use junctionmq_message::Timestamp;

use crate::model::history::note::Note;
use crate::model::history::record::{Placement, Record};
use crate::model::history::{Draft, texts};
use crate::model::keys::key_hash;
use crate::model::page::Entry;
use crate::model::record::stored_message;
use crate::model::topic::millis;
use crate::model::{ObjectId, Position};
use crate::state::whereabouts::Whereabouts;
use crate::{Actor, Findings, Operator, PlaceKind, Search, StoreError};

/// A look-up follows the newest so many copies of the messages that match, and so many of their places.
const MAX_COPIES: usize = 1000;
const MAX_PLACES: usize = 20_000;
/// How many places one hold of the core asks about.
const SLICE_PLACES: usize = 128;

/// All that is known of the messages that match.
#[derive(Default)]
struct Evidence {
    now: Timestamp,
    namespaces: BTreeMap<ObjectId, String>,
    records: BTreeMap<Address, Record<'static>>,
    /// The placements that only a topic's own index knows, so that their notes may be missing.
    unrecorded: BTreeSet<Position>,
    whereabouts: BTreeMap<Position, Whereabouts>,
    holders: BTreeMap<Position, Arc<Actor>>,
    /// The addresses of the clients that are connected.
    connected: BTreeSet<String>,
    notes: BTreeMap<Position, VecDeque<Note>>,
    truncated: bool,
}

impl Operator {
    /// Finds messages, whether they still exist or only their history does. It blocks.
    pub fn find(&self, search: Search<'_>) -> Result<Findings, StoreError> {
        let mut evidence = Evidence::default();
        let (mut topics, core) = (Vec::new(), self.engine.lock());
        let wanted: BTreeSet<_> = search.namespaces.iter().collect();
        for (id, namespace) in core.model.namespaces.iter().filter(|(_, namespace)| wanted.contains(&namespace.name)) {
            evidence.namespaces.insert(*id, namespace.name.clone());
            topics.extend(namespace.topics.iter().map(|(name, topic)| (*id, name.clone(), *topic)));
        }
        drop(core);
        self.gather_records(search, &mut evidence)?;
        self.gather_from_topics(search, &topics, &mut evidence);
        self.gather_whereabouts(&mut evidence);
        let since = evidence.records.keys().next().copied().unwrap_or(Address::MAX);
        evidence.notes = self.engine.checkpoint.notes(&self.drafts(), evidence.whereabouts.keys().copied(), since)?;
        let mut stories = evidence.tell(evidence.now.saturating_sub(millis(self.options().history.max_age)));
        let truncated = evidence.truncated || stories.len() > search.limit;
        stories.reverse();
        stories.truncate(search.limit);
        Ok(Findings { stories, truncated })
    }

    fn drafts(&self) -> Vec<Arc<Draft>> {
        let model = &mut self.engine.lock().model;
        model.history.drafts(model.position)
    }

    fn gather_records(&self, search: Search<'_>, evidence: &mut Evidence) -> Result<(), StoreError> {
        let Evidence { namespaces, records, truncated, .. } = evidence;
        let wanted = |record: &Record<'_>| namespaces.contains_key(&record.namespace);
        let mut places = 0;
        self.engine.checkpoint.records(&self.drafts(), (search.lookups, wanted), MAX_COPIES + 1, |mut record| {
            if records.len() == MAX_COPIES || places == MAX_PLACES {
                *truncated = true;
                return ControlFlow::Break(());
            }
            *truncated |= record.placements.len() > MAX_PLACES - places;
            record.placements.truncate(MAX_PLACES - places);
            places += record.placements.len();
            records.insert(record.number, record);
            ControlFlow::Continue(())
        })
    }

    /// Adds what the topics' own indexes find. They outlast the history, and are kept even if it is off.
    fn gather_from_topics(
        &self,
        search: Search<'_>,
        topics: &[(ObjectId, Arc<str>, ObjectId)],
        evidence: &mut Evidence,
    ) {
        let (mut newest, most) = (BTreeMap::new(), search.limit + 1);
        for (namespace, name, topic) in topics {
            for hash in search.lookups.iter().copied().map(key_hash) {
                let (mut bound, mut room) = (u64::MAX, most);
                while room > 0 {
                    let probed = self.engine.lock().probe_topic((*topic, hash), bound, room);
                    let Some((generation, found)) = probed else { break };
                    (bound, room) = (generation, room - found.len());
                    newest.extend(found.into_iter().map(|(at, entry)| ((entry.span, at), (entry, *namespace, name))));
                }
                while newest.len() > most {
                    newest.pop_first();
                }
            }
        }
        for ((span, at), (entry, namespace, name)) in newest {
            let known = evidence.records.remove(&span.address);
            let Some(mut record) = known.or_else(|| self.read_record(&entry, namespace)) else { continue };
            if record.placements.iter().all(|placement| placement.at != at) {
                let name = name.to_string().into();
                record.placements.push(Placement { at, kind: PlaceKind::Topic, transient: false, name });
                evidence.unrecorded.insert(at);
            }
            evidence.records.insert(span.address, record);
        }
    }

    /// Describes a message from the log, unless it has just been reclaimed.
    fn read_record(&self, entry: &Entry, namespace: ObjectId) -> Option<Record<'static>> {
        let cached = self.engine.lock().journal.cached(entry.span);
        let stored = cached.or_else(|| self.engine.reader.read(&[entry.span]).pop()?.ok())?;
        let message = stored_message(&stored);
        let record = Record {
            number: entry.span.address,
            namespace,
            arrived: message.envelope.arrived,
            format: message.envelope.format,
            body_bytes: entry.body_bytes,
            texts: texts(&message, &self.options().formats)?,
            ..Record::default()
        };
        Some(record.into_owned())
    }

    fn gather_whereabouts(&self, evidence: &mut Evidence) {
        let placements = evidence.records.values().rev().flat_map(|record| &record.placements);
        let (mut positions, mut places) = (placements.map(|placement| placement.at).peekable(), 0);
        while positions.peek().is_some() && places < MAX_PLACES {
            let (mut core, until) = (self.engine.lock(), places + SLICE_PLACES);
            while let Some(at) = positions.next_if(|_| places < until) {
                let whereabouts = core.whereabouts(at);
                places += 1 + whereabouts.groups.len();
                evidence.whereabouts.insert(at, whereabouts);
            }
        }
        evidence.truncated |= positions.peek().is_some();
        let is_leased = |(_, whereabouts): &(_, &Whereabouts)| whereabouts.live.is_some_and(|live| live.leased);
        let leased: BTreeSet<_> = evidence.whereabouts.iter().filter(is_leased).map(|(at, _)| *at).collect();
        let core = self.engine.lock();
        evidence.now = core.now;
        if !leased.is_empty() {
            evidence.holders =
                core.holders(&evidence.records.values().map(|record| record.namespace).collect(), &leased);
        }
        let in_topic = evidence.whereabouts.keys().any(|at| core.model.topic(at.queue).is_some());
        let actors = if in_topic { core.actors() } else { Vec::new() };
        drop(core);
        evidence.connected = actors.iter().map(|actor| actor.address.clone()).collect();
    }
}
