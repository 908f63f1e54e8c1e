//! Which queues and groups are paused. A pause is an object of its own, which goes with its target.

use foldhash::HashMap;

use super::{Model, ObjectId};

#[derive(Default)]
pub struct Pauses {
    by_target: HashMap<ObjectId, ObjectId>,
    targets: HashMap<ObjectId, ObjectId>,
}

impl Pauses {
    /// The pause of a queue or group.
    pub fn of(&self, target: ObjectId) -> Option<ObjectId> {
        self.by_target.get(&target).copied()
    }

    pub fn target(&self, pause: ObjectId) -> Option<ObjectId> {
        self.targets.get(&pause).copied()
    }
}

impl Model {
    pub fn is_paused(&self, target: ObjectId) -> bool {
        self.pauses.of(target).is_some()
    }

    pub(super) fn define_pause(&mut self, id: ObjectId, target: ObjectId) -> bool {
        let exists = self.queues.contains_key(&target) || self.groups.contains_key(&target);
        if exists {
            self.pauses.by_target.insert(target, id);
            self.pauses.targets.insert(id, target);
        }
        exists
    }

    /// Forgets `id` if it is a pause, and removes its pause if it has one.
    pub(super) fn remove_pause(&mut self, id: ObjectId) {
        if let Some(target) = self.pauses.targets.remove(&id) {
            self.pauses.by_target.remove(&target);
        } else if let Some(pause) = self.pauses.of(id) {
            self.remove(pause);
        }
    }
}
