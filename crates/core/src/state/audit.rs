//! Logs who did what.

use junctionmq_message::Table;

use super::Core;
use crate::Act;
use crate::model::record::Change;

/// A longer name of an object is cut to this.
const MAX_OBJECT_BYTES: usize = 1024;
/// Each of an act's details is kept only if they then take no more than this together.
const MAX_DETAIL_BYTES: usize = 2048;

impl Core {
    pub fn audit(&mut self, mut act: Act) {
        act.object.truncate(act.object.floor_char_boundary(MAX_OBJECT_BYTES));
        let (count, mut room) = (act.detail.0.len(), MAX_DETAIL_BYTES);
        act.detail.0.retain(|detail| {
            let mut encoded = Vec::new();
            Table(vec![detail.clone()]).encode(&mut encoded);
            room.checked_sub(encoded.len()).map(|left| room = left).is_some()
        });
        if act.detail.0.len() < count {
            act.detail.insert("truncated", true);
        }
        self.change(Change::Audit(self.now, Box::new(act)));
        // It stays in memory until a checkpoint holds it.
        self.room.placed_entries += 1;
    }
}
