//! Decides which messages are traced, and logs notes of what becomes of them.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_log::Address;
use junctionmq_message::{DeathReason, Message, Timestamp};

use super::publish::entry_of;
use super::{Core, SessionId};
use crate::model::history::note::{Deed, Note};
use crate::model::page::Entry;
use crate::model::record::Change;
use crate::model::topic::{REDRIVE_LANE, Role};
use crate::model::{ObjectId, Position};
use crate::{Actor, Outcome, PlaceState, TopicMessage};

/// So many of a message's returns are noted, since a consumer can return one without end.
const MAX_NOTED_RETURNS: u32 = 50;
/// A consumer's account of what was wrong is cut to this.
const MAX_CAUSE_BYTES: usize = 256;

/// The messages that were traced in the current second. It bounds what history costs where no policy asks for it.
#[derive(Default)]
pub(super) struct Pace {
    second: u64,
    all: u32,
    by_queue: HashMap<ObjectId, u32>,
}

impl Pace {
    pub fn count(&mut self, queue: ObjectId, now: Timestamp) {
        if self.second != now / 1000 {
            *self = Self { second: now / 1000, ..Self::default() };
        }
        self.all += 1;
        *self.by_queue.entry(queue).or_default() += 1;
    }

    /// Every queue has a fiftieth of `limit` to itself, so a flood in one costs a quiet one nothing.
    fn has_room(&self, queue: ObjectId, now: Timestamp, limit: u32) -> bool {
        self.second != now / 1000 || self.all < limit || self.by_queue.get(&queue).is_none_or(|own| *own < limit / 50)
    }
}

impl Deed {
    /// A death. The dead letter has its number among `copies`, which are empty if it had nowhere to go.
    pub fn died(reason: DeathReason, cause: Option<&str>, copies: Range<Address>) -> Self {
        let state = match reason {
            _ if !copies.is_empty() => PlaceState::DeadLettered,
            DeathReason::Rejected | DeathReason::DeliveryLimit => PlaceState::Rejected,
            DeathReason::Expired => PlaceState::Expired,
            DeathReason::Overflow => PlaceState::Dropped,
        };
        let cause = cause.map(|cause| Arc::from(&cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]));
        Self { reason: Some(reason), cause, copies, ..state.into() }
    }
}

impl Core {
    /// Whether a queue or topic keeps history.
    pub(super) fn traces(&self, queue: ObjectId) -> bool {
        let queue = self.model.queues.get(&queue).filter(|queue| !matches!(queue.role, Role::Cursor { .. }));
        queue.is_some_and(|queue| queue.rules.history.unwrap_or(self.options.history.enabled))
    }

    /// Whether it keeps that of a message that a client sends now.
    pub(super) fn traces_arrival(&self, queue: ObjectId) -> bool {
        self.traces(queue)
            && (self.pace.has_room(queue, self.now, self.options.history.max_rate)
                || self.model.queues[&queue].rules.history.is_some())
    }

    /// Logs a message and returns its entry, which is traced if that is `wanted` and the message can be found.
    pub(super) fn log_message(&mut self, message: &Message<'_>, wanted: bool) -> Entry {
        let span = self.journal.log_message(message);
        let traced = wanted && self.model.history.describe(span.address, message, &self.options.formats);
        Entry { traced, ..entry_of(message, span) }
    }

    /// Who a session acts for. `None` is the broker itself.
    pub(super) fn actor(&self, id: SessionId) -> Option<Arc<Actor>> {
        let known = &self.sessions.get(&id)?.actor;
        known.get().cloned().or_else(|| {
            let over_http =
                || Some(Actor { user: self.user_of(id)?.to_string(), address: String::new(), protocol: "HTTP".into() });
            let actor = self.contact(id).map(|contact| Actor::from(&**contact)).or_else(over_http)?;
            Some(known.get_or_init(|| Arc::new(actor)).clone())
        })
    }

    /// What a session does.
    pub(super) fn deed(&self, session: SessionId, state: PlaceState) -> Deed {
        Deed { actor: self.actor(session), ..state.into() }
    }

    /// The numbers of the messages that were logged since the log ended at `start`.
    pub(super) fn copies_since(&self, start: Address) -> Range<Address> {
        start..self.journal.end()
    }

    /// Notes what happened at `count` offsets. Neighbours to which the same happens in one batch share a note.
    pub(super) fn note(&mut self, at: Position, count: u64, deed: Deed) {
        match &mut self.noting {
            Some(last) if at == (Position { offset: last.offsets().end, ..last.at }) && last.deed == deed => {
                last.count += count;
            }
            _ => {
                self.end_note();
                self.noting = Some(Note { at, count, time: self.now, deed });
            }
        }
    }

    /// Logs the note that was being gathered.
    pub(super) fn end_note(&mut self) {
        if let Some(note) = self.noting.take() {
            self.change(Change::Note(Box::new(note)));
            // It stays in memory until a checkpoint holds it.
            self.room.placed_entries += 1;
        }
    }

    /// Notes what happened to a live entry, if it is traced.
    pub(super) fn note_entry(&mut self, at: Position, deed: impl Into<Deed>) {
        if self.model.entry(at).is_some_and(|entry| entry.traced) {
            self.note(at, 1, deed.into());
        }
    }

    /// Notes what a consumer did with a traced entry.
    pub(super) fn note_outcome(&mut self, session: SessionId, at: Position, outcome: &Outcome) {
        let deed = match outcome {
            Outcome::Accept => PlaceState::Consumed.into(),
            Outcome::Requeue
                if self.model.lane(at).is_some_and(|(lane, _)| lane.returns(at.offset) < MAX_NOTED_RETURNS) =>
            {
                PlaceState::Retried.into()
            }
            Outcome::Reject(cause) => Deed::died(DeathReason::Rejected, cause.as_deref(), 0..0),
            _ => return,
        };
        self.note(at, 1, Deed { actor: self.actor(session), ..deed });
    }

    /// Settles an entry that has died. A rejection that leaves no dead letter was noted when its consumer made it.
    pub(super) fn settle_dead(
        &mut self,
        at: Position,
        reason: DeathReason,
        cause: Option<&str>,
        copies: Range<Address>,
    ) {
        if reason != DeathReason::Rejected || !copies.is_empty() {
            self.note_entry(at, Deed::died(reason, cause, copies));
        }
        self.change(Change::Settle(at, 1));
    }

    /// Settles an entry, and notes why.
    pub(super) fn settle_as(&mut self, at: Position, deed: impl Into<Deed>) {
        self.note_entry(at, deed);
        self.change(Change::Settle(at, 1));
    }

    /// Notes what is about to happen to the live entries among `offsets` of a lane, without reading any.
    pub(super) fn note_run(&mut self, queue: ObjectId, lane: u16, offsets: Range<u64>, deed: &Deed) {
        let used = self.model.queues.get(&queue).and_then(|queue| queue.used_lane(lane)).filter(|_| self.traces(queue));
        if let Some(offset) = used.and_then(|lane| lane.next_live(offsets.start)).filter(|first| *first < offsets.end) {
            self.note(Position { queue, lane, offset }, offsets.end - offset, deed.clone());
        }
    }

    /// Notes that a queue or topic is about to be deleted with its messages. Session 0 is the broker itself.
    pub(super) fn note_deletion(&mut self, id: ObjectId, session: SessionId) {
        let (lanes, deed) = (self.model.queues.get(&id).map(|queue| &queue.lanes), PlaceState::QueueDeleted);
        for (lane, end) in lanes.into_iter().flatten().map(|lane| (lane.id, lane.end)).collect::<Vec<_>>() {
            self.note_run(id, lane, 0..end, &self.deed(session, deed));
        }
    }

    /// Notes that the epoch which is about to begin drops the transient messages.
    pub(super) fn note_losses(&mut self) {
        let queues = self.model.queues.values();
        let lanes = queues.flat_map(|queue| queue.lanes.iter().map(|lane| (queue.id, lane)));
        let mut losing: Vec<_> =
            lanes.filter(|(_, lane)| lane.has_transient()).map(|(queue, lane)| (queue, lane.id, lane.end)).collect();
        losing.sort_unstable();
        for (queue, lane, end) in losing {
            self.note_run(queue, lane, 0..end, &PlaceState::Lost.into());
        }
        self.end_note();
    }

    /// Notes what a group did at `count` offsets of its topic.
    pub(super) fn note_group(&mut self, at: Position, count: u64, group: &Arc<str>, deed: Deed) {
        if count > 0 && self.traces(at.queue) {
            self.note(at, count, Deed { group: Some(group.clone()), ..deed });
        }
    }

    pub fn note_handed_back(
        &mut self,
        session: SessionId,
        found: &TopicMessage,
        group: &str,
        copy: Address,
        is_dead: bool,
    ) {
        let topic = self.namespace_of(session).ok().zip(found.topic.as_ref());
        let Some((queue, _)) = topic.and_then(|(namespace, name)| self.find_topic(namespace, name).ok()) else {
            return;
        };
        let copies = copy..copy + 1;
        let deed = if is_dead {
            Deed::died(DeathReason::DeliveryLimit, None, copies)
        } else {
            Deed { copies, ..PlaceState::Retried.into() }
        };
        let at = Position { queue, lane: found.partition, offset: found.offset };
        self.note_group(at, 1, &group.into(), Deed { actor: self.actor(session), ..deed });
    }

    /// Like [`Core::note_group`], for offsets of the group's cursor.
    pub(super) fn note_cursor(&mut self, at: Position, count: u64, deed: Deed) {
        if at.lane == REDRIVE_LANE {
            self.note_entry(at, deed);
        } else if let Some(cursor) = self.model.queues.get(&at.queue)
            && let Role::Cursor { topic, .. } = cursor.role
        {
            self.note_group(Position { queue: topic, ..at }, count, &cursor.name.clone(), deed);
        }
    }
}
