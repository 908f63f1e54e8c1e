//! Takes in the messages of another broker's journal that this one took over without.

use junctionmq_message::Message;

use super::Core;
use crate::model::page::Entry;
use crate::model::{Position, topic::Role};

impl Core {
    /// Logs a message anew, at the end of the lane that it had. Returns `false` if its queue has been deleted since.
    ///
    /// It was confirmed, so no limit refuses it.
    pub fn readmit(&mut self, Position { queue: id, lane, .. }: Position, old: Entry, message: &Message<'_>) -> bool {
        let Some(queue) = self.model.queues.get(&id) else { return false };
        let (is_topic, is_cursor) = (queue.topic().is_some(), matches!(queue.role, Role::Cursor { .. }));
        let (is_hidden, transient) = (queue.is_hidden(), !queue.rules.durable);
        // A stream's times rise along its lanes.
        let time = if queue.is_stream() { self.now } else { old.time };
        let Entry { span, traced, .. } = self.log_message(message, self.traces(id));
        let entry = Entry { span, traced, time, transient, ..old };
        if is_cursor {
            self.offer_to_pops(id, entry);
            return true;
        }
        if is_topic {
            self.index_keys(id, lane, span.address, message);
        }
        self.place(id, lane, entry);
        self.count_arrival(id);
        if is_topic || is_hidden {
            self.rouse_fetches(id, Some(lane));
        }
        true
    }
}
