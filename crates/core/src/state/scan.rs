//! Finds the next message for one consumer.
//!
//! Most consumers take the queue's first ready entry. One that passes entries over, for its selector or because their
//! group is another's, remembers how far it has looked, so that it looks at each entry once. So does one that takes
//! copies.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use foldhash::HashMap;
use junctionmq_log::{Address, Span};
use junctionmq_message::Formats;
use junctionmq_selector::Selector;

use super::Core;
use super::desk::Desk;
use super::journal::Journal;
use crate::model::inspect::Inspected;
use crate::model::lane::Lane;
use crate::model::queue::Queue;
use crate::model::record::stored_message;
use crate::model::{ObjectId, Position};
use crate::{ConsumerId, QueueKind};

/// A consumer with more returned entries than this to look at again goes back to the first of them instead.
const MAX_AGAIN: usize = 4096;
/// A quorum queue serves this many urgent messages for each other one.
const URGENT_RATIO: u8 = 2;

#[derive(Debug, Clone, Default)]
pub struct Scan {
    /// By lane: the consumer has dealt with everything below this offset, except `again`.
    pub from: BTreeMap<u16, u64>,
    /// By lane: where a browser stops.
    pub until: Option<BTreeMap<u16, u64>>,
    /// Entries below `from` that were returned since.
    again: BTreeSet<Position>,
    /// It has passed over an entry because another consumer owned the group.
    passed_group: bool,
    pub peeked: Peeked,
}

/// Cold messages without their bodies; `None` for one that could not be read.
pub type Peeked = HashMap<Address, Option<Bytes>>;

/// Whether a selector picks a message that was returned so many times. `None` if the message must be read first.
pub fn selects(
    selector: &Selector,
    span: Span,
    returns: u32,
    peeked: &mut Peeked,
    journal: &Journal,
    formats: &Formats,
) -> Option<bool> {
    let stored = peeked.remove(&span.address).or_else(|| journal.cached(span).map(Some))?;
    Some(stored.is_some_and(|stored| Inspected::new(&stored_message(&stored), formats).matches(selector, returns)))
}

/// What a consumer's search came to.
pub enum Found {
    Entry(Position),
    Nothing,
    /// Its selector needs a message that is not in memory.
    Cold,
    /// The slice ended first.
    Unfinished,
}

impl Scan {
    /// The first entry that the consumer has not dealt with.
    pub fn next(&mut self, queue: &mut Queue, desk: &mut Desk, copies: bool) -> Option<Position> {
        if !copies && self.from.is_empty() {
            while let Some(position) = desk.returned.front() {
                if queue.lane(position.lane).is_ready(position.offset) {
                    return Some(*position);
                }
                desk.returned.pop_front();
            }
        }
        let id = queue.id;
        let in_lane =
            |lane: &mut Lane| Some(Position { queue: id, offset: self.next_in(id, lane, copies)?, lane: lane.id });
        if queue.rules.kind == QueueKind::Quorum && desk.urgent_streak >= URGENT_RATIO {
            queue.lanes.iter_mut().rev().find_map(in_lane)
        } else {
            queue.lanes.iter_mut().find_map(in_lane)
        }
    }

    fn next_in(&mut self, queue: ObjectId, lane: &mut Lane, copies: bool) -> Option<u64> {
        let from = self.from.get(&lane.id).copied().unwrap_or(0);
        if copies {
            let until = self.until.as_ref().map_or(u64::MAX, |until| until.get(&lane.id).copied().unwrap_or(0));
            return lane.next_live(from).filter(|offset| *offset < until);
        }
        let at = |offset| Position { queue, lane: lane.id, offset };
        while let Some(&position) = self.again.range(at(0)..at(from)).next() {
            if lane.is_ready(position.offset) {
                return Some(position.offset);
            }
            self.again.remove(&position);
        }
        lane.next_ready(from)
    }

    /// Moves on from the entry that [`Scan::next`] gave.
    pub fn pass(&mut self, position: Position) {
        if !self.again.remove(&position) {
            self.from.insert(position.lane, position.offset + 1);
        }
    }

    /// Has the consumer look at an entry that has become ready again.
    fn revisit(&mut self, position: Position) {
        if self.from.get(&position.lane).is_some_and(|from| position.offset < *from) {
            self.again.insert(position);
        }
        if self.again.len() > MAX_AGAIN {
            for position in std::mem::take(&mut self.again) {
                self.from.entry(position.lane).and_modify(|from| *from = position.offset.min(*from));
            }
        }
    }
}

impl Core {
    /// The entry that a get takes.
    pub(super) fn first_to_serve(&mut self, queue: ObjectId) -> Option<Position> {
        Scan::default().next(self.model.queues.get_mut(&queue)?, self.desks.get_mut(&queue)?, false)
    }

    pub(super) fn search(&mut self, id: ConsumerId) -> Found {
        let consumer = self.consumers.get_mut(&id).expect("a consumer in line exists");
        let queue = self.model.queues.get_mut(&consumer.queue).expect("a consumer ends with its queue");
        let desk = self.desks.get_mut(&consumer.queue).expect("a queue with a consumer has a desk");
        let (scan, copies) = (&mut consumer.scan, consumer.spec.browse || queue.is_stream());
        while let Some(position) = scan.next(queue, desk, copies) {
            if consumer.spec.selector.is_none() && desk.groups.is_empty() {
                return Found::Entry(position);
            }
            let lane = queue.lane(position.lane);
            let entry = lane.entry(position.offset, &mut self.model.pager).expect("the entry was just found");
            let foreign = !copies && desk.groups.get(&entry.group).is_some_and(|(owner, _)| *owner != id);
            let wanted = match &consumer.spec.selector {
                _ if foreign => false,
                None => true,
                Some(selector) => {
                    let (returns, formats) = (lane.returns(position.offset), &self.options.formats);
                    match selects(selector, entry.span, returns, &mut scan.peeked, &self.journal, formats) {
                        Some(picked) => picked,
                        None => return Found::Cold,
                    }
                }
            };
            if wanted {
                return Found::Entry(position);
            }
            scan.passed_group |= foreign;
            // A quorum queue's returned entry comes out of turn, so passing it says nothing of those before it.
            if !copies && scan.from.is_empty() && !desk.returned.is_empty() {
                scan.from.insert(position.lane, 0);
            } else {
                scan.pass(position);
            }
            desk.scanning.extend((!copies).then_some(id));
            self.steps = self.steps.saturating_sub(1);
            if self.steps == 0 {
                return Found::Unfinished;
            }
        }
        scan.peeked = HashMap::default();
        Found::Nothing
    }

    /// Shows a returned entry to the consumers that had looked past it.
    pub(super) fn revisit(&mut self, position: Position) {
        for id in self.desks.get(&position.queue).into_iter().flat_map(|desk| &desk.scanning) {
            self.consumers.entry(*id).and_modify(|consumer| consumer.scan.revisit(position));
        }
    }

    /// Ends the ownership of the groups that `ended` picks by owner and last entry, so that anyone may take them.
    pub(super) fn free_groups(&mut self, queue: ObjectId, mut ended: impl FnMut(ConsumerId, Position) -> bool) {
        let groups = &mut self.desk(queue).groups;
        let before = groups.len();
        groups.retain(|_, (owner, last)| !ended(*owner, *last));
        if groups.len() < before {
            self.rescan_groups(queue);
        }
    }

    /// Sends the consumers that passed over a group back to the start.
    pub(super) fn rescan_groups(&mut self, queue: ObjectId) {
        for id in &self.desks[&queue].scanning {
            if let Some(consumer) = self.consumers.get_mut(id).filter(|consumer| consumer.scan.passed_group) {
                consumer.scan = Scan::default();
            }
        }
        self.touch(queue);
    }
}
