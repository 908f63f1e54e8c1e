//! Hands a queue's ready messages to the consumers that have room, in turn.

use bytes::Bytes;

use super::Core;
use super::channel::Lease;
use super::desk::{Standing, Turn};
use super::scan::Found;
use super::upkeep::Timer;
use crate::model::page::{Entry, NEVER};
use crate::model::{ObjectId, Position};
use crate::{ChannelId, ConsumerId, Delivery, Event, QueueKind};

/// A queue that knows the owners of this many groups forgets those whose messages are all settled.
const REMEMBERED_GROUPS: usize = 1 << 16;

/// Who gets a delivery, and how.
#[derive(Debug, Clone, Copy)]
pub struct Receiver {
    pub channel: ChannelId,
    pub consumer: Option<ConsumerId>,
    pub auto_ack: bool,
    pub copy: bool,
    pub timed: bool,
}

impl Core {
    /// Returns `false` if the slice ended before every consumer had been served.
    pub(super) fn dispatch(&mut self, queue: ObjectId) -> bool {
        let (mut unserved, mut finished): (Vec<Turn>, _) = (Vec::new(), true);
        while let Some(turn) = self.next_turn(queue) {
            let id = turn.2;
            let (receiver, obstacle) = self.check_room(id);
            // A browser is told that it has reached the end even while it has no room.
            if let Some(standing) = obstacle.filter(|_| !self.consumers[&id].spec.browse) {
                self.stand_aside(id, standing);
                continue;
            }
            match (self.search(id), obstacle) {
                (Found::Entry(_), Some(standing)) => self.stand_aside(id, standing),
                (Found::Entry(position), None) => self.serve(id, receiver, position),
                (Found::Cold, _) => self.stand_aside(id, Standing::Peeking),
                (Found::Nothing, _) if self.consumers[&id].spec.browse => self.stand_aside(id, Standing::Finished),
                (Found::Nothing, _) => unserved.push(turn),
                (Found::Unfinished, _) => {
                    unserved.push(turn);
                    finished = false;
                }
            }
        }
        self.desk(queue).line.extend(unserved);
        finished
    }

    /// Takes the first consumer out of the line, unless there is nothing that any could get.
    fn next_turn(&mut self, id: ObjectId) -> Option<Turn> {
        let (desk, queue) = (self.desks.get_mut(&id)?, &self.model.queues[&id]);
        if desk.browsers == 0 && queue.lanes.iter().all(|lane| lane.ready == 0) { None } else { desk.line.pop_first() }
    }

    /// How a consumer receives, and what keeps it from receiving now.
    fn check_room(&self, id: ConsumerId) -> (Receiver, Option<Standing>) {
        let consumer = &self.consumers[&id];
        let (spec, queue) = (&consumer.spec, consumer.queue);
        let copy = spec.browse || self.model.queues[&queue].is_stream();
        let stands_by =
            !copy && self.desks[&queue].active.is_some_and(|active| active != id || self.is_handing_over(queue));
        let is_paused = !spec.browse && self.model.is_paused(queue);
        let obstacle =
            if stands_by || is_paused || spec.prefetch.is_some_and(|limit| consumer.held >= limit && !spec.auto_ack) {
                Some(Standing::Waiting)
            } else if !self.channels[&consumer.channel].has_room(spec.auto_ack) {
                Some(Standing::WindowFull)
            } else {
                (!self.sessions[&consumer.session].has_output_room()).then_some(Standing::OutputFull)
            };
        (
            Receiver {
                channel: consumer.channel,
                consumer: Some(id),
                auto_ack: spec.auto_ack,
                copy,
                timed: spec.timed,
            },
            obstacle,
        )
    }

    /// Keeps a consumer out of the line, and files it with whatever will bring it back.
    fn stand_aside(&mut self, id: ConsumerId, standing: Standing) {
        let consumer = self.consumers.get_mut(&id).expect("a consumer in line exists");
        consumer.standing = standing;
        let (channel, session) = (consumer.channel, consumer.session);
        match standing {
            Standing::InLine | Standing::Waiting => {}
            Standing::WindowFull => _ = self.channels.entry(channel).and_modify(|channel| channel.stalled.push(id)),
            Standing::OutputFull => _ = self.sessions.entry(session).and_modify(|session| session.stalled.push(id)),
            Standing::Finished => _ = self.send(channel, 0, Event::Browsed(channel, id)),
            Standing::Peeking => {
                self.peeking.push_back(id);
                self.signals.read.notify_one();
            }
        }
    }

    /// Delivers to a consumer, and sends it to the back of the line.
    fn serve(&mut self, id: ConsumerId, receiver: Receiver, position: Position) {
        let number = self.next_number();
        let consumer = self.consumers.get_mut(&id).expect("a consumer in line exists");
        consumer.turn.1 = number;
        consumer.held += u32::from(!receiver.auto_ack);
        if receiver.copy || !consumer.scan.from.is_empty() {
            consumer.scan.pass(position);
        }
        let turn = consumer.turn;
        self.desk(position.queue).line.insert(turn);
        self.deliver(receiver, position);
    }

    /// Leases the entry, unless the receiver takes a copy, and queues its delivery.
    pub(super) fn deliver(&mut self, receiver: Receiver, position: Position) {
        let entry = if receiver.copy { self.model.entry(position) } else { self.model.set_leased(position, true) };
        let entry = entry.expect("the entry was just found");
        let first_in_group = receiver.consumer.filter(|_| entry.group != 0 && !receiver.copy);
        let first_in_group = first_in_group.is_some_and(|consumer| self.assign_group(consumer, position, &entry));
        let tag = self.add_lease(receiver, position);
        let queue = self.model.queues.get_mut(&position.queue).expect("the entry's queue exists");
        let returns = queue.lane(position.lane).returns(position.offset);
        let desk = self.desks.get_mut(&position.queue).expect("a queue that is read has a desk");
        if !receiver.copy {
            let urgent = position.lane > queue.rules.lane(None);
            desk.urgent_streak = if urgent { desk.urgent_streak.saturating_add(1) } else { 0 };
            desk.returned.pop_front_if(|first| *first == position);
        }
        let delivery = Delivery {
            channel: receiver.channel,
            consumer: receiver.consumer,
            tag,
            queue: queue.name.clone(),
            queue_kind: queue.rules.kind,
            offset: position.offset,
            number: entry.span.address,
            returns,
            redelivered: returns > 0 || (entry.span.address < self.model.suspect_before && !queue.is_stream()),
            first_in_group,
            remaining: queue.ready(),
            stored_len: entry.span.len,
            stored: Bytes::new(),
        };
        let batch = desk.gate(position);
        if !receiver.copy || delivery.queue_kind == QueueKind::Stream {
            self.count_delivery(receiver, position.queue, delivery.redelivered);
        }
        self.send(receiver.channel, batch, Event::Delivery(delivery));
    }

    /// Gives a delivery its tag, and counts it against its channel's window.
    fn add_lease(&mut self, receiver: Receiver, position: Position) -> u64 {
        let default_ms =
            || self.options.consumer_timeout.map(|timeout| timeout.as_millis().try_into().unwrap_or(NEVER));
        let timeout_ms = self.model.queues[&position.queue].rules.consumer_timeout_ms.or_else(default_ms);
        let timeout_ms = timeout_ms.filter(|_| receiver.timed && !receiver.auto_ack && !receiver.copy).unwrap_or(NEVER);
        let consumer = receiver.consumer.filter(|_| !receiver.auto_ack);
        let lease = Lease {
            position,
            consumer,
            copy: receiver.copy,
            timeout: (self.now.saturating_add(timeout_ms), timeout_ms),
        };
        let channel = self.channels.get_mut(&receiver.channel).expect("a receiver's channel exists");
        channel.last_tag += 1;
        channel.held += usize::from(consumer.is_some());
        channel.credit = channel.credit.map(|credit| credit.saturating_sub(1));
        if receiver.auto_ack { &mut channel.automatic } else { &mut channel.leases }.insert(channel.last_tag, lease);
        let tag = channel.last_tag;
        if lease.timeout.0 < channel.alarm {
            self.set_timer(Timer::Channel(receiver.channel), lease.timeout.0);
        }
        tag
    }

    /// Makes the consumer the owner of the entry's group. Returns whether it was not before.
    fn assign_group(&mut self, consumer: ConsumerId, position: Position, entry: &Entry) -> bool {
        let groups = &mut self.desk(position.queue).groups;
        let first = groups.insert(entry.group, (consumer, position)).is_none();
        if entry.ends_group {
            groups.remove(&entry.group);
            self.rescan_groups(position.queue);
        } else if first && groups.len().is_multiple_of(REMEMBERED_GROUPS) {
            let lasts: Vec<_> = groups.values().map(|(_, last)| *last).collect();
            let settled: std::collections::BTreeSet<_> =
                lasts.into_iter().filter(|last| self.model.entry(*last).is_none()).collect();
            self.free_groups(position.queue, |_, last| settled.contains(&last));
        }
        first
    }
}
