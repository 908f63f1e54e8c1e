//! Messages that leave a queue for somewhere else: dead letters, and held messages whose time has come.
//!
//! A move needs its message, which may be on disk. So its entry stays leased, in one line for the whole broker, until
//! the new message and the old one's settlement can be logged together.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::{ReadError, Span};
use junctionmq_message::DeathReason;

use super::Core;
use crate::model::record::stored_message;
use crate::model::{ObjectId, Position};
use crate::spec::queue::DeadLetters;

/// With this many moves in line, expiry pauses, and so do publishers that push messages out of full queues.
const BACKED_UP: usize = if cfg!(test) { 8 } else { 8192 };

/// Why an entry leaves its queue.
#[derive(Debug, Clone)]
pub enum Fate {
    DeadLetter {
        reason: DeathReason,
        cause: Option<Arc<str>>,
        /// It goes to the shared dead-letter queue if it has nowhere else to go.
        never_drop: bool,
    },
    Release,
    /// It is a half message, and its sender is asked about it.
    Check,
    /// Its group has given it up, and it goes to this topic.
    GiveUp(Arc<str>),
}

impl Fate {
    pub fn died(reason: DeathReason, cause: Option<Arc<str>>) -> Self {
        Self::DeadLetter { reason, cause, never_drop: false }
    }

    pub fn untranslatable(cause: Arc<str>) -> Self {
        Self::DeadLetter { reason: DeathReason::Rejected, cause: Some(cause), never_drop: true }
    }
}

#[derive(Debug, Default)]
pub struct Moves {
    line: VecDeque<(Position, Span, Fate)>,
    /// The first in line waits for its message to be read.
    pub cold: bool,
    /// Queues whose expiry waits for the line to shorten.
    pub waiting: Vec<ObjectId>,
    /// How many have left the line.
    done: u64,
    /// Objects to drop, each once so many are done.
    verdicts: VecDeque<(u64, ObjectId)>,
}

impl Moves {
    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    pub fn len(&self) -> usize {
        self.line.len()
    }

    /// Has an object dropped in the batch that carries out the last of the moves that are in line now.
    pub fn drop_when_done(&mut self, object: ObjectId) {
        self.verdicts.push_back((self.done + self.line.len() as u64, object));
    }

    pub fn is_backed_up(&self) -> bool {
        self.line.len() >= BACKED_UP
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.line.iter().map(|(_, span, _)| *span)
    }
}

impl Core {
    /// Takes a live entry out of its queue: at once if it goes nowhere, and otherwise by a move.
    pub(super) fn remove(&mut self, position: Position, fate: Fate) {
        let dropped = self.model.queues[&position.queue].rules.dead_letters == DeadLetters::Dropped;
        if dropped && let Fate::DeadLetter { reason, never_drop: false, .. } = fate {
            self.settle_dead(position, reason, None, 0..0);
        } else if let Some(entry) = self.model.entry(position) {
            self.model.set_leased(position, true);
            self.moves.line.push_back((position, entry.span, fate));
        }
    }

    /// Carries out the moves whose messages are in memory, as far as the slice and the open batch allow.
    pub(super) fn move_cached(&mut self) {
        while let Some((_, span, _)) = self.moves.line.front().filter(|_| !self.moves.cold && !self.is_batch_full()) {
            if self.steps == 0 {
                return self.signals.work.notify_one();
            }
            self.steps -= 1;
            match self.journal.cached(*span) {
                Some(stored) => self.move_first(Ok(stored)),
                None => {
                    self.moves.cold = true;
                    self.signals.read.notify_one();
                }
            }
        }
    }

    /// Carries out the first move in line, given its message.
    pub(super) fn move_first(&mut self, stored: Result<Bytes, ReadError>) {
        let Some((position, span, fate)) = self.moves.line.pop_front() else { return };
        self.moves.done += 1;
        while let Some((_, object)) = self.moves.verdicts.pop_front_if(|(count, _)| *count <= self.moves.done) {
            self.drop_object(object);
        }
        if self.moves.line.len() == BACKED_UP / 2 {
            std::mem::take(&mut self.moves.waiting).into_iter().for_each(|queue| self.resume(queue));
            self.make_room();
        }
        if self.model.entry(position).is_none() {
            return;
        }
        match (stored, fate) {
            (Ok(stored), Fate::Release) => self.release_held(position, span, stored_message(&stored)),
            (Ok(stored), Fate::Check) => self.check_half(position, stored_message(&stored)),
            (Ok(stored), Fate::GiveUp(topic)) => self.give_up(position, &topic, stored_message(&stored)),
            (Ok(stored), Fate::DeadLetter { reason, cause, never_drop }) => {
                let (start, cause) = (self.journal.end(), cause.as_deref());
                let kept = self.dead_letter(position.queue, stored_message(&stored), reason, cause, never_drop);
                self.settle_dead(position, reason, cause, if kept { self.copies_since(start) } else { 0..0 });
            }
            // The entry stays leased, so it is kept, and is tried again after a restart.
            (Err(error), _) => {
                let queue = &self.model.queues[&position.queue].name;
                tracing::error!(?queue, number = span.address, %error, "a message cannot be moved");
            }
        }
    }
}
