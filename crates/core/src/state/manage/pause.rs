//! Pausing and resuming delivery.

use crate::model::ObjectId;
use crate::model::object::Object;
use crate::state::{Core, SessionId};
use crate::{Error, Recipient};

impl Core {
    pub fn find_recipient(&self, session: SessionId, recipient: Recipient<'_>) -> Result<ObjectId, Error> {
        let namespace = self.namespace_of(session)?;
        match recipient {
            Recipient::Queue(name) => self.find_queue(namespace, name),
            Recipient::Group(name) => {
                self.find_group(session, name).ok_or_else(|| self.not_found(namespace, "group", name))
            }
        }
    }

    pub fn set_paused(&mut self, session: SessionId, recipient: Recipient<'_>, paused: bool) -> Result<(), Error> {
        let target = self.find_recipient(session, recipient)?;
        match (self.model.pauses.of(target), paused) {
            (None, true) => _ = self.create(Object::Pause { target })?,
            (Some(pause), false) => {
                self.drop_object(pause);
                let consumers = self.desks.get(&target).map(|desk| desk.consumers.clone()).unwrap_or_default();
                consumers.into_iter().for_each(|consumer| self.rouse_if_waiting(consumer));
                self.rouse_fetches_of_group(target);
            }
            _ => {}
        }
        self.await_topology(session);
        Ok(())
    }
}
