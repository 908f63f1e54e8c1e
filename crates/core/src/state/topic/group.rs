//! Groups, and the offsets that their cursors store.

use std::sync::Arc;

use junctionmq_message::Table;

use super::{check_name, sorted};
use crate::model::object::Object;
use crate::model::record::Change;
use crate::model::{ObjectId, Position};
use crate::state::{Core, SessionId};
use crate::{Error, PlaceState};

/// The name of a topic, and that of a group.
pub type Reading<'a> = (&'a str, &'a str);

impl Core {
    pub(in crate::state) fn find_group(&self, session: SessionId, name: &str) -> Option<ObjectId> {
        self.model.namespaces[&self.namespace_of(session).ok()?].groups.get(name).copied()
    }

    fn create_group(&mut self, session: SessionId, name: &str, settings: Table) -> Result<ObjectId, Error> {
        check_name("group name", name)?;
        self.create(Object::Group { namespace: self.namespace_of(session)?, name: name.into(), settings })
    }

    pub fn declare_group(&mut self, session: SessionId, name: &str, settings: Table) -> Result<(), Error> {
        match self.find_group(session, name) {
            Some(id) if self.model.groups[&id].settings == settings => {}
            Some(id) => {
                self.define(id, Object::Group { namespace: self.namespace_of(session)?, name: name.into(), settings })
            }
            None => _ = self.create_group(session, name, settings)?,
        }
        self.await_topology(session);
        Ok(())
    }

    pub fn group_settings(&mut self, session: SessionId, name: &str) -> Option<&Table> {
        self.await_topology(session);
        self.find_group(session, name).map(|id| &self.model.groups[&id].settings)
    }

    pub fn group_names(&mut self, session: SessionId) -> Vec<Arc<str>> {
        self.await_topology(session);
        sorted(self.namespace_of(session).into_iter().flat_map(|id| self.model.namespaces[&id].groups.keys()).cloned())
    }

    pub fn delete_group(&mut self, session: SessionId, name: &str) -> Result<(), Error> {
        self.namespace_of(session)?;
        if let Some(id) = self.find_group(session, name) {
            self.remove_cursors(id);
            self.drop_object(id);
            self.rouse_fetches_of_group(id);
        }
        self.await_topology(session);
        Ok(())
    }

    /// Deletes the cursors of a topic or group.
    pub(in crate::state) fn remove_cursors(&mut self, id: ObjectId) {
        for cursor in self.model.cursors(id) {
            self.remove_named(cursor);
            self.rouse_fetches(cursor, None);
        }
    }

    pub fn topics_of_group(&mut self, session: SessionId, group: &str) -> Vec<Arc<str>> {
        self.await_topology(session);
        let topics = self.find_group(session, group).into_iter().flat_map(|id| self.model.groups[&id].cursors.keys());
        sorted(topics.map(|topic| self.model.queues[topic].name.clone()))
    }

    pub fn groups_of_topic(&mut self, session: SessionId, topic: &str) -> Vec<Arc<str>> {
        self.await_topology(session);
        let cursors = self.find_partition(session, topic, 0).into_iter().flat_map(|at| self.model.cursors(at.queue));
        sorted(cursors.map(|cursor| self.model.queues[&cursor].name.clone()))
    }

    pub(in crate::state) fn find_cursor(&self, session: SessionId, (topic, group): Reading<'_>) -> Option<ObjectId> {
        let topic = self.find_partition(session, topic, 0).ok()?.queue;
        self.model.groups[&self.find_group(session, group)?].cursors.get(&topic).copied()
    }

    pub(super) fn ensure_cursor(
        &mut self,
        session: SessionId,
        topic: ObjectId,
        group: &str,
    ) -> Result<ObjectId, Error> {
        let group =
            self.find_group(session, group).map_or_else(|| self.create_group(session, group, Table::new()), Ok)?;
        let found = self.model.groups[&group].cursors.get(&topic).copied();
        found.map_or_else(|| self.create(Object::Cursor { topic, group }), Ok)
    }

    pub fn group_offset(&mut self, session: SessionId, reading: Reading<'_>, partition: u16) -> Option<u64> {
        self.await_log(session);
        let lane = self.model.queues[&self.find_cursor(session, reading)?].used_lane(partition)?;
        Some(lane.next_live(0).unwrap_or(lane.end))
    }

    pub fn commit_offset(
        &mut self,
        session: SessionId,
        (topic, group): Reading<'_>,
        partition: u16,
        offset: u64,
    ) -> Result<(), Error> {
        let topic = self.find_partition(session, topic, partition)?.queue;
        let cursor = self.ensure_cursor(session, topic, group)?;
        let to = Position { queue: cursor, lane: partition, offset };
        let (first, end) = self.extent(topic, partition);
        let from =
            self.model.queues[&cursor].used_lane(partition).map_or(first, |lane| lane.next_live(0).unwrap_or(lane.end));
        if from < offset.min(end) {
            self.note_cursor(
                Position { offset: from, ..to },
                offset.min(end) - from,
                self.deed(session, PlaceState::Consumed),
            );
        } else if offset < from && self.contact(session).is_none() {
            // An operator has rewound the group. A client's offset only goes back for what it has in flight anyway.
            self.note_cursor(to, from - offset, self.deed(session, PlaceState::Waiting));
        }
        self.seek(to);
        self.rouse_fetches(cursor, None);
        self.await_log(session);
        Ok(())
    }

    /// Ends a cursor's leases in one lane, and has it read on from `to`.
    pub(super) fn seek(&mut self, to: Position) {
        self.end_leases_below(Position { offset: u64::MAX, ..to });
        if self.model.queues[&to.queue].used_lane(to.lane).is_none_or(|lane| lane.end != to.offset) {
            self.change(Change::Seek(to));
        }
    }

    /// Returns whether there were any.
    fn end_leases_below(&mut self, bound: Position) -> bool {
        let Some(lane) = self.model.queues[&bound.queue].used_lane(bound.lane) else { return false };
        let Some(first) = lane.next_live(0).filter(|first| *first < bound.offset) else { return false };
        self.change(Change::Settle(Position { offset: first, ..bound }, bound.offset.min(lane.end) - first));
        true
    }

    /// Ends the leases on what a topic has just lost to retention, which would keep those messages on disk.
    pub(in crate::state) fn trim_cursors(&mut self, topic: ObjectId) {
        for cursor in self.model.cursors(topic) {
            let leasing = self.model.queues[&cursor].lanes.iter().filter(|lane| lane.ready > 0);
            for lane in leasing.map(|lane| lane.id).collect::<Vec<_>>() {
                if self.end_leases_below(Position { queue: cursor, lane, offset: self.extent(topic, lane).0 }) {
                    self.rouse_fetches(cursor, None);
                }
            }
        }
    }
}
