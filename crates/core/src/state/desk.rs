//! A queue's desk: its consumers and whose turn it is, with the rest of what a restart forgets about the queue.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use junctionmq_message::Timestamp;
use smallvec::SmallVec;

use super::Core;
use super::journal::BatchNumber;
use crate::model::page::NEVER;
use crate::model::{ObjectId, Position};
use crate::{ConsumerId, QueueKind, Sharing};

/// A consumer's place in line: highest priority first, then longest unserved.
pub type Turn = (Reverse<i32>, u64, ConsumerId);

/// Whether a consumer is in line, and if not, what will bring it back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    InLine,
    /// Its own prefetch is used up, another consumer is the active one, or its queue is paused.
    Waiting,
    WindowFull,
    OutputFull,
    /// It waits for cold messages' properties.
    Peeking,
    /// It is a browser that has seen everything.
    Finished,
}

pub struct Desk {
    /// Oldest first.
    pub consumers: BTreeSet<ConsumerId>,
    /// The consumers that may have room.
    pub line: BTreeSet<Turn>,
    /// The consumers that have passed over a ready entry.
    pub scanning: BTreeSet<ConsumerId>,
    /// The consumers that want the queue to themselves, best first.
    pub contenders: BTreeSet<(Reverse<i32>, ConsumerId)>,
    pub browsers: usize,
    /// While set, only this consumer takes messages.
    pub active: Option<ConsumerId>,
    /// The owner of each message group, and the last entry that it was given.
    pub groups: HashMap<u32, (ConsumerId, Position)>,
    /// A quorum queue's returned entries, which go out first and in this order.
    pub returned: VecDeque<Position>,
    /// How many urgent messages a quorum queue has served in a row.
    pub urgent_streak: u8,
    /// For each uncommitted batch and each lane, the first persistent entry that it placed there.
    gates: SmallVec<[(Position, BatchNumber); 2]>,
    /// When it was last declared, read or left by a consumer.
    pub last_used: Timestamp,
    /// Its timer.
    pub alarm: Timestamp,
    /// It is in the core's `touched`.
    pub touched: bool,
    /// It has work left over, and a later slice will come back to it.
    pub behind: bool,
    /// A policy may have put its limits far below what it holds, so they are enforced in slices.
    pub shrinking: bool,
}

impl Default for Desk {
    fn default() -> Self {
        let (consumers, line, scanning, contenders, groups, returned, gates) = Default::default();
        let (browsers, active, urgent_streak, last_used, touched, behind, shrinking) = Default::default();
        let alarm = NEVER;
        Self {
            consumers,
            line,
            scanning,
            contenders,
            browsers,
            active,
            groups,
            returned,
            urgent_streak,
            gates,
            last_used,
            alarm,
            touched,
            behind,
            shrinking,
        }
    }
}

impl Desk {
    /// Notes that `batch` holds a persistent entry, which holds back the entries behind it in its lane too.
    pub fn add_gate(&mut self, position: Position, batch: BatchNumber, committed: BatchNumber) {
        if !self.gates.iter().rev().any(|gate| (gate.0.lane, gate.1) == (position.lane, batch)) {
            self.gates.retain(|gate| gate.1 > committed);
            self.gates.push((position, batch));
        }
    }

    /// The batch that must be committed before the entry is delivered.
    pub fn gate(&self, position: Position) -> BatchNumber {
        let ahead =
            self.gates.iter().rev().find(|(gate, _)| gate.lane == position.lane && gate.offset <= position.offset);
        ahead.map_or(0, |(_, batch)| *batch)
    }
}

impl Core {
    /// The desk of a queue that exists.
    pub(super) fn desk(&mut self, queue: ObjectId) -> &mut Desk {
        self.desks.entry(queue).or_default()
    }

    /// Has a queue that exists attended to before this batch of commands ends.
    pub(super) fn touch(&mut self, queue: ObjectId) {
        if !self.following && !std::mem::replace(&mut self.desk(queue).touched, true) {
            self.touched.push_back(queue);
            self.stir(queue);
        }
    }

    /// Restarts the clock of `x-expires`.
    pub(super) fn mark_used(&mut self, queue: ObjectId) {
        self.desk(queue).last_used = self.now;
    }

    /// Puts a consumer back in line, to see whether it has room.
    pub(super) fn rouse(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return self.rouse_fetch(id) };
        if !matches!(consumer.standing, Standing::InLine | Standing::Peeking | Standing::Finished) {
            consumer.standing = Standing::InLine;
            let (queue, turn) = (consumer.queue, consumer.turn);
            self.desk(queue).line.insert(turn);
            self.touch(queue);
        }
    }

    /// Rouses a consumer if it waits for its own prefetch or for its turn as the active one.
    pub(super) fn rouse_if_waiting(&mut self, id: ConsumerId) {
        if self.consumers.get(&id).is_some_and(|consumer| consumer.standing == Standing::Waiting) {
            self.rouse(id);
        }
    }

    /// Rouses consumers that share a window, longest unserved first, so that none of their queues starves.
    pub(super) fn rouse_all(&mut self, mut consumers: Vec<ConsumerId>) {
        consumers.sort_by_cached_key(|id| self.consumers.get(id).map(|consumer| consumer.turn.1));
        consumers.into_iter().for_each(|id| self.rouse(id));
    }

    /// Decides whether one consumer has the queue to itself, and which.
    pub(super) fn elect(&mut self, queue: ObjectId) {
        let desk = &self.desks[&queue];
        let best = desk.contenders.first().map(|(_, id)| *id);
        let current = desk.active.filter(|id| desk.consumers.contains(id));
        // On a quorum queue a better consumer takes over, but only once the active one holds nothing.
        let yields = self.model.queues[&queue].rules.kind == QueueKind::Quorum
            && current.is_some_and(|id| self.consumers[&id].held == 0);
        let active = if yields { best } else { current.or(best) };
        if std::mem::replace(&mut self.desk(queue).active, active) != active {
            let woken = active.map_or_else(|| self.desks[&queue].consumers.clone(), |id| [id].into());
            woken.into_iter().for_each(|id| self.rouse_if_waiting(id));
        }
    }

    /// Whether the queue's active consumer is only finishing its deliveries before a better one takes over.
    pub(super) fn is_handing_over(&self, queue: ObjectId) -> bool {
        let desk = &self.desks[&queue];
        desk.active.is_some()
            && self.model.queues[&queue].rules.kind == QueueKind::Quorum
            && desk.active != desk.contenders.first().map(|(_, id)| *id)
    }

    /// Enters a consumer among those that want the queue to themselves, if it or its queue says so.
    pub(super) fn contend(&mut self, id: ConsumerId) {
        let consumer = &self.consumers[&id];
        let queue = &self.model.queues[&consumer.queue];
        let wants = queue.rules.single_active || consumer.spec.sharing == Sharing::Preferred;
        if wants && !consumer.spec.browse && !queue.is_stream() {
            // A classic queue's single active consumer is simply its oldest.
            let by_age = queue.rules.single_active && queue.rules.kind == QueueKind::Classic;
            let (queue, priority) = (queue.id, if by_age { 0 } else { consumer.spec.priority });
            self.desk(queue).contenders.insert((Reverse(priority), id));
            self.elect(queue);
        }
    }
}
