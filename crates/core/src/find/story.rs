//! Puts records, notes and whereabouts together into the story of each message.

use std::collections::BTreeMap;

use junctionmq_log::Address;
use junctionmq_message::Timestamp;

use super::Evidence;
use crate::PlaceState::{
    Consumed, DeadLettered, Gone, Held, InFlight, Lost, Moved, Rejected, Retried, Skipped, Stored, Waiting,
};
use crate::model::history::note::Note;
use crate::model::history::record::{Placement, Record};
use crate::model::keys::words;
use crate::model::page::NEVER;
use crate::state::whereabouts::{GroupProgress, Live};
use crate::{PlaceKind, PlaceState, Stay, StayEvent, Story};

const MAX_EVENTS: usize = 50;

/// A place, and the notes that it was told from.
type Told<'a> = (Stay, Vec<&'a Note>);

impl Evidence {
    /// The stories, oldest first, of the messages that still exist or to which something happened after `horizon`.
    pub(super) fn tell(&self, horizon: Timestamp) -> Vec<Story> {
        let mut stories: Vec<Story> = Vec::new();
        // The story and place that each copy came of. A copy has a higher number than its original.
        let mut origins = BTreeMap::<Address, (usize, usize)>::new();
        for record in self.records.values() {
            let origin = origins.get(&record.number).copied();
            let index = origin.map_or(stories.len(), |(story, _)| story);
            stories.extend(origin.is_none().then(|| self.begin(record)));
            let (places, mut from) = (&mut stories[index].places, origin.map(|(_, place)| place));
            let (first, mut entered) = (places.len(), record.arrived);
            for stay in self.stays(record) {
                let is_source = |place: &Stay| {
                    place.state == Moved
                        && place.number == record.number
                        && place.cause.as_deref() == Some(&stay[0].name)
                };
                let moved = places[first..]
                    .iter()
                    .rposition(is_source)
                    .map(|index| (first + index, places[first + index].since));
                let (source, since) = moved.map_or((from, None), |(index, since)| (Some(index), since));
                let (own, (place, notes)) = (places.len(), self.stay(record, &stay, source, since.unwrap_or(entered)));
                let groups = self.groups(&place, stay[0], own);
                if place.kind == PlaceKind::Transaction {
                    (from, entered) = (Some(own), place.since.unwrap_or(entered));
                }
                for (place, notes) in [(place, notes)].into_iter().chain(groups) {
                    let copies = notes.iter().flat_map(|note| self.records.range(note.deed.copies.clone()));
                    origins.extend(copies.map(|(number, _)| (*number, (index, places.len()))));
                    places.push(place);
                }
            }
        }
        let exists = |place: &Stay| matches!(place.state, Waiting | Held | Stored | InFlight);
        let is_recent = |place: &Stay| place.events.last().map_or(place.entered, |event| event.time) > horizon;
        stories.retain(|story| story.places.iter().any(|place| exists(place) || is_recent(place)));
        stories
    }

    fn begin(&self, record: &Record<'_>) -> Story {
        let [id, keys, exchange, routing_key, _] = &record.texts;
        Story {
            namespace: self.namespaces[&record.namespace].clone(),
            number: record.number,
            id: (!id.is_empty()).then(|| id.to_string()),
            keys: words(keys).map(String::from).collect(),
            format: record.format,
            arrived: record.arrived,
            exchange: exchange.to_string(),
            routing_key: routing_key.to_string(),
            body_bytes: record.body_bytes,
            places: Vec::new(),
        }
    }

    /// A record's placements by queue. One has several if it went to the back, or was committed as a half message.
    fn stays<'a>(&self, record: &'a Record<'static>) -> Vec<Vec<&'a Placement<'static>>> {
        let (mut stays, mut indexes) = (Vec::new(), BTreeMap::new());
        for placement in record.placements.iter().filter(|placement| self.whereabouts.contains_key(&placement.at)) {
            let place = (placement.at.queue, placement.kind == PlaceKind::Transaction);
            let index = *indexes.entry(place).or_insert(stays.len());
            stays.resize(stays.len().max(index + 1), Vec::new());
            stays[index].push(placement);
        }
        stays
    }

    fn stay(&self, record: &Record<'_>, stay: &[&Placement<'_>], from: Option<usize>, entered: Timestamp) -> Told<'_> {
        let (kind, last) = (stay[0].kind, stay[stay.len() - 1]);
        let [_, _, exchange, routing_key, queue] = &record.texts;
        let name = [&last.name, queue, exchange, routing_key].into_iter().find(|name| !name.is_empty());
        let mut place = Stay {
            kind,
            name: name.map(|name| name.to_string()).unwrap_or_default(),
            from,
            number: record.number,
            partition: (kind == PlaceKind::Topic).then_some(last.at.lane),
            offset: matches!(kind, PlaceKind::Topic | PlaceKind::Stream).then_some(last.at.offset),
            entered,
            ..blank()
        };
        let notes = stay.iter().flat_map(|placement| &self.notes[&placement.at]);
        let mut notes: Vec<_> = notes.filter(|note| note.deed.group.is_none() && !note.is_sweeping()).collect();
        notes.iter().for_each(|note| place.enter(note.deed.state, note));
        match self.whereabouts[&last.at].live {
            Some(live) => self.stand(&mut place, last, live),
            None if !matches!(place.state, Waiting | Retried | InFlight) => {}
            None => {
                let applies = |note: &&Note| note.is_sweeping() && (note.deed.state != Lost || last.transient);
                place.rest(Gone);
                if let Some(note) = self.notes[&last.at].iter().find(applies) {
                    place.enter(note.deed.state, note);
                    notes.push(note);
                }
            }
        }
        (place, notes)
    }

    /// Gives a place the state of a message that is still there.
    fn stand(&self, place: &mut Stay, placement: &Placement<'_>, live: Live) {
        let since = place.since.filter(|_| place.state == Retried).or(Some(place.entered));
        place.rest(match place.kind {
            PlaceKind::Topic | PlaceKind::Stream => Stored,
            PlaceKind::Queue if live.leased => InFlight,
            PlaceKind::Group if live.time > self.now => InFlight,
            PlaceKind::Queue | PlaceKind::Group => Waiting,
            _ => Held,
        });
        place.since = since.filter(|_| place.state != InFlight);
        place.due = Some(live.time).filter(|time| ![0, NEVER].contains(time) && place.state != Stored);
        if place.kind == PlaceKind::Queue {
            place.client = self.holders.get(&placement.at).cloned();
            place.retries = place.retries.max(live.returns);
        }
    }

    /// What became of a topic's message with each group. `index` is that of the topic's place.
    fn groups<'a>(&'a self, topic: &Stay, placement: &Placement<'_>, index: usize) -> Vec<Told<'a>> {
        let cursors = &self.whereabouts[&placement.at].groups;
        let mut groups: BTreeMap<&str, Vec<&Note>> = cursors.keys().map(|name| (&**name, Vec::new())).collect();
        for note in &self.notes[&placement.at] {
            note.deed.group.iter().for_each(|name| groups.entry(name).or_default().push(note));
        }
        // Without the notes of its deliveries, a message that a group has passed is taken to be consumed.
        let passed = if self.unrecorded.contains(&placement.at) { Consumed } else { Skipped };
        let tell = |(name, notes): (&str, Vec<&'a Note>)| {
            let Stay { number, partition, offset, entered, .. } = *topic;
            let (kind, name, from) = (PlaceKind::Group, name.to_owned(), Some(index));
            let mut place = Stay { kind, name, from, number, partition, offset, entered, ..blank() };
            notes.iter().for_each(|note| follow(&mut place, note, passed));
            let progress = cursors.get(&*place.name).copied();
            self.settle_group(&mut place, progress, passed, topic);
            (place, notes)
        };
        groups.into_iter().map(tell).collect()
    }

    /// Corrects what a group's notes say by what its cursor says, if it has one.
    fn settle_group(&self, place: &mut Stay, progress: Option<GroupProgress>, passed: PlaceState, topic: &Stay) {
        let is_connected = place.client.as_ref().is_some_and(|client| self.connected.contains(&client.address));
        match (progress.unwrap_or_default(), place.state) {
            (GroupProgress { lease: Some(lease), .. }, _) => {
                (place.state, place.retries) = (InFlight, place.retries.max(lease.returns));
                place.due = Some(lease.time);
                if lease.time <= self.now {
                    place.rest(Waiting);
                    place.since = Some(lease.time);
                }
            }
            (GroupProgress { passed: true, .. }, Waiting) => place.rest(passed),
            (_, Waiting | InFlight) if topic.state != Stored => {
                place.rest(topic.state);
                place.since = topic.since;
            }
            (GroupProgress { passed: true, .. }, InFlight) => (place.state, place.since) = (Consumed, None),
            (_, InFlight) if !is_connected => place.rest(Waiting),
            _ => {}
        }
    }
}

fn blank() -> Stay {
    let (name, from, number, partition, offset, entered) = Default::default();
    let (since, due, reason, cause, client, retries, events) = Default::default();
    let (kind, state) = (PlaceKind::Queue, Waiting);
    Stay {
        kind,
        name,
        from,
        number,
        partition,
        offset,
        entered,
        state,
        since,
        due,
        reason,
        cause,
        client,
        retries,
        events,
    }
}

/// Takes a group's place through one of its notes.
fn follow(place: &mut Stay, note: &Note, passed: PlaceState) {
    match (note.deed.state, place.state) {
        (InFlight, InFlight) => {
            place.retries += 1;
            place.enter(InFlight, note);
        }
        // A group's offset moves over every message alike: those that it consumed, sent back, or never saw.
        (Consumed, InFlight) => place.enter(Consumed, note),
        (Consumed, Waiting) => place.enter(passed, note),
        (Skipped, Waiting | InFlight) => place.enter(Skipped, note),
        (Consumed | Skipped, _) => {}
        (state, _) => place.enter(state, note),
    }
}

impl Stay {
    /// Brings the place into a state that a note tells of.
    fn enter(&mut self, state: PlaceState, Note { time, deed, .. }: &Note) {
        // The broker makes the dead letter, a moment after a client has given the cause for it.
        let ensues = deed.actor.is_none() && (state, self.state) == (DeadLettered, Rejected);
        if !ensues {
            self.client = deed.actor.clone();
        }
        (self.state, self.since, self.reason, self.cause) = (state, Some(*time), deed.reason, deed.cause.clone());
        self.retries += u32::from(state == Retried);
        self.events.drain(..self.events.len().saturating_sub(MAX_EVENTS - 1));
        self.events.push(StayEvent { time: *time, state, client: deed.actor.clone() });
    }

    /// Leaves the place in a state that no note tells of.
    fn rest(&mut self, state: PlaceState) {
        self.state = state;
        (self.since, self.due, self.reason, self.cause, self.client) = Default::default();
    }
}
