//! Keeps a commit whole when some of its dead letters cannot join its batch, because they are cold or too many.
//!
//! Their settlements are logged with the commit, as a decided branch. That is dropped once the moves are done, and a
//! start that still finds it makes them again.

use super::Core;
use crate::Outcome;
use crate::model::object::{Object, Prepared};
use crate::model::{ObjectId, Position};

impl Core {
    /// Logs those of a commit's `settlements` whose moves are still in line.
    pub(super) fn log_verdicts(&mut self, namespace: ObjectId, mut settlements: Vec<(Position, Outcome)>) {
        settlements.retain(|(position, _)| self.model.entry(*position).is_some_and(|entry| !entry.transient));
        if !settlements.is_empty() {
            let (id, (xid, arrivals, staged)) = (self.model.next_id, Default::default());
            self.define(
                id,
                Object::Prepared(Prepared { namespace, xid, decided: true, arrivals, staged, settlements }),
            );
            self.moves.drop_when_done(id);
        }
    }

    pub(super) fn recover_verdicts(&mut self) {
        let decided = self.model.prepared.iter().filter(|(_, branch)| branch.decided);
        for (id, branch) in decided.map(|(id, branch)| (*id, branch.clone())).collect::<Vec<_>>() {
            // Only those that are still to do are listed again.
            self.drop_object(id);
            branch.settlements.iter().for_each(|(position, outcome)| self.conclude(0, *position, outcome));
            self.log_verdicts(branch.namespace, branch.settlements);
        }
    }
}
