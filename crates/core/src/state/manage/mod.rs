//! What operators do with messages and their readers.

mod act;
mod branches;
mod browse;
mod dead_letters;
mod pause;
mod readers;

use super::{Core, SessionId};
use crate::model::ObjectId;
use crate::model::lane::Lane;
use crate::model::queue::{HALF_LANE, SCHEDULE_LANE};
use crate::{Error, Place};

impl Core {
    /// The model's queue that has a place's messages.
    fn find_place(&self, session: SessionId, place: &Place) -> Result<ObjectId, Error> {
        let namespace = self.namespace_of(session)?;
        match place {
            Place::Queue(name) => self.usable_queue(session, name),
            Place::Topic(name) => self.find_topic(namespace, name).map(|(id, _)| id),
            Place::Delayed | Place::Half => Ok(namespace),
        }
    }

    /// A place's lanes, in the order of a walk.
    fn lanes_of(&self, queue: ObjectId, place: &Place) -> Vec<&Lane> {
        let queue = &self.model.queues[&queue];
        match place {
            Place::Queue(_) => queue.lanes.iter().collect(),
            Place::Topic(_) => queue.lanes.iter().rev().collect(),
            Place::Delayed => Vec::from_iter(queue.used_lane(SCHEDULE_LANE)),
            Place::Half => Vec::from_iter(queue.used_lane(HALF_LANE)),
        }
    }

    pub fn count_messages(&self, session: SessionId, place: &Place) -> Result<u64, Error> {
        let queue = self.find_place(session, place)?;
        Ok(self.lanes_of(queue, place).iter().map(|lane| lane.count_live(0..lane.end)).sum())
    }

    /// The messages of a queue or topic, delivered or not.
    fn depth(&self, queue: ObjectId) -> u64 {
        self.model.queues[&queue].lanes.iter().map(|lane| lane.count_live(0..lane.end)).sum()
    }
}
