//! Deletes, moves and releases chosen messages.
//!
//! A move logs no new message: one batch places its entry in the target and settles the old one.

use junctionmq_message::Message;

use crate::model::history::note::Deed;
use crate::model::object::Arrival;
use crate::model::page::Entry;

use crate::model::{ObjectId, Position};
use crate::state::publish::entry_of;
use crate::state::{Core, SessionId};
use crate::{Action, Browsed, Error, ErrorKind, Place, PlaceState, Resource, Right, Tally, Target};

impl Core {
    /// Checks what does not depend on the message.
    pub(super) fn check_action(&self, session: SessionId, source: ObjectId, action: &Action) -> Result<(), Error> {
        let queue = &self.model.queues[&source];
        let refusal = match action {
            Action::Delete | Action::Release if queue.is_hidden() => return Ok(()),
            _ if queue.is_hidden() => "a held message can only be released or deleted",
            Action::Release => "only a delayed or half message can be released",
            Action::Delete | Action::Move(_) if queue.is_stream() && !queue.keeps_dead_letters() => {
                "a stream or topic keeps its messages for all of its readers; they can be copied, but not taken out"
            }
            Action::Move(name) | Action::Copy(name) => {
                self.permit_writing(session, Target::Queue(name))?;
                if self.find_queue(queue.namespace, name)? != source {
                    return Ok(());
                }
                "the target is the queue that the messages are in"
            }
            Action::Delete | Action::Redrive => return Ok(()),
        };
        Err(ErrorKind::Invalid.because(refusal))
    }

    /// A full target ends a move, so that the rest keep their order. Any other problem is that of one message.
    pub fn act(
        &mut self,
        session: SessionId,
        place: &Place,
        action: &Action,
        found: &[Browsed],
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let source = self.find_place(session, place)?;
        self.check_action(session, source, action)?;
        if matches!(action, Action::Redrive | Action::Release) && self.room.disk_full {
            return Err(ErrorKind::Limit.because("the disk is nearly full"));
        }
        // A queue of the same name may have replaced the one that was listed.
        for one in found.iter().filter(|one| one.position.queue == source) {
            let start = self.journal.end();
            let outcome = match (self.ready_entry(one), action) {
                (Err(problem), _) => Err(problem),
                (Ok(entry), Action::Move(name) | Action::Copy(name)) => {
                    let target = self.find_queue(self.namespace_of(session)?, name)?;
                    self.check_room_for(target, entry.body_bytes)?;
                    self.enter(target, &one.message(), entry);
                    Ok(())
                }
                (Ok(entry), Action::Redrive) => self.redrive(session, one.message(), entry),
                (Ok(_), Action::Release) => self.release_now(session, one),
                (Ok(_), Action::Delete) if source == self.namespace_of(session)? => self.permit_deciding(session, one),
                (Ok(_), Action::Delete) => Ok(()),
            };
            match outcome {
                Ok(()) if matches!(action, Action::Copy(_) | Action::Release) => {}
                Ok(()) => {
                    let (state, cause) = match action {
                        Action::Move(name) => (PlaceState::Moved, Some(name.as_str().into())),
                        Action::Redrive => (PlaceState::Redriven, None),
                        _ if self.model.queues[&source].is_hidden() => (PlaceState::Cancelled, None),
                        _ => (PlaceState::Deleted, None),
                    };
                    self.settle_as(
                        one.position,
                        Deed { cause, copies: self.copies_since(start), ..self.deed(session, state) },
                    );
                }
                Err(problem) => {
                    tally.skip(problem);
                    continue;
                }
            }
            tally.done += 1;
        }
        Ok(())
    }

    fn ready_entry(&mut self, one: &Browsed) -> Result<Entry, Error> {
        let (lane, pager) = self.model.lane(one.position).expect("the queue was just found");
        match lane.entry(one.position.offset, pager) {
            Some(entry) if lane.is_ready(one.position.offset) => Ok(entry),
            Some(_) => Err(ErrorKind::Locked.because("a consumer or a transaction holds the message")),
            None => Err(ErrorKind::NotFound.because("the message is not there")),
        }
    }

    /// A queue that would push out its oldest message has no room either.
    pub(super) fn check_room_for(&mut self, id: ObjectId, body_bytes: u32) -> Result<(), Error> {
        let is_full = |core: &Self| {
            let queue = &core.model.queues[&id];
            !queue.is_stream() && queue.would_overflow(1, body_bytes.into())
        };
        if is_full(self) && (self.dispatch_now(id), is_full(self)).1 {
            let queue = &self.model.queues[&id];
            return Err(
                ErrorKind::Limit.because(format!("{} is full", self.subject(queue.namespace, "queue", &queue.name)))
            );
        }
        Ok(())
    }

    /// Puts the stored message of `entry` into a queue that has room. What a restart would have kept, it still keeps.
    pub(super) fn enter(&mut self, queue: ObjectId, message: &Message<'_>, entry: Entry) {
        let transient = entry.transient && !message.envelope.persistent;
        let entry = Entry { transient, traced: entry.traced, ..entry_of(message, entry.span) };
        let mut arrivals = std::mem::take(&mut self.arrivals);
        arrivals.push(Arrival { queue, priority: message.envelope.priority, partition: None, entry });
        self.admit_all(arrivals);
    }

    fn release_now(&mut self, session: SessionId, held: &Browsed) -> Result<(), Error> {
        self.permit_deciding(session, held)?;
        let (Position { queue: namespace, .. }, message) = (held.position, held.message());
        match held.destination() {
            Target::Queue(name) => self.check_room_for(self.find_queue(namespace, name)?, message.body.len() as u32)?,
            Target::Exchange(name) => _ = self.find_exchange(namespace, name)?,
        }
        self.release_held(held.position, held.span(), message);
        Ok(())
    }

    /// Leaves out the held messages whose destinations the session may not read.
    pub fn keep_visible(&self, session: SessionId, held: &mut Vec<Browsed>) {
        held.retain(|one| self.permit_reading_target(session, one.destination()).is_ok());
    }

    fn permit_deciding(&self, session: SessionId, held: &Browsed) -> Result<(), Error> {
        self.permit_reading_target(session, held.destination())?;
        self.permit_writing(session, held.destination())
    }

    pub(super) fn permit_reading(&self, session: SessionId, place: &Place) -> Result<(), Error> {
        match place {
            Place::Queue(name) => self.permit_reading_target(session, Target::Queue(name)),
            Place::Topic(name) => self.permit_reading_target(session, Target::Exchange(name)),
            Place::Delayed | Place::Half => Ok(()),
        }
    }

    pub(super) fn permit_reading_target(&self, session: SessionId, target: Target<'_>) -> Result<(), Error> {
        let resource = match target {
            Target::Queue(name) => Resource::Queue(name),
            Target::Exchange(name) => Resource::Topic(name),
        };
        self.permit(session, Right::Read, resource)
    }

    pub(super) fn permit_writing(&self, session: SessionId, target: Target<'_>) -> Result<(), Error> {
        self.permit(session, Right::Write, target.into())
    }
}
