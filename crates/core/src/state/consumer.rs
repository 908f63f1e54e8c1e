//! Starting and ending consumers, and single gets.

use std::cmp::Reverse;

use super::channel::MAX_UNSETTLED;
use super::desk::{Standing, Turn};
use super::dispatch::Receiver;
use super::scan::Scan;
use super::session::check_handles;
use super::{Core, SessionId};
use crate::model::ObjectId;
use crate::{ChannelId, ConsumerId, ConsumerSpec, Count, Error, ErrorKind, Event, QueueKind, Sharing};

pub struct Consumer {
    pub session: SessionId,
    pub channel: ChannelId,
    pub queue: ObjectId,
    pub spec: ConsumerSpec,
    /// Deliveries that count against its prefetch.
    pub held: u32,
    pub turn: Turn,
    pub standing: Standing,
    pub scan: Scan,
}

impl Core {
    pub fn consume(&mut self, channel: ChannelId, name: &str, spec: ConsumerSpec) -> Result<ConsumerId, Error> {
        let (session, namespace) = self.context(channel)?;
        let queue = self.usable_queue(session, name)?;
        check_handles(self.session(session)?.consumers, "consumers")?;
        let first = self.desk(queue).consumers.first().copied();
        let rules = &self.model.queues[&queue].rules;
        // A single active consumer needs others to stand by, so RabbitMQ refuses a sole one even while there are none.
        let needs_standby = rules.single_active && rules.kind == QueueKind::Classic && spec.sharing == Sharing::Sole;
        if needs_standby
            || first.is_some_and(|first| [self.consumers[&first].spec.sharing, spec.sharing].contains(&Sharing::Sole))
        {
            let text = format!("{} in exclusive use", self.subject(namespace, "queue", name));
            return Err(ErrorKind::AccessRefused.because(text));
        }
        let id = ConsumerId(self.next_number());
        let (turn, scan) = ((Reverse(spec.priority), id.0, id), self.first_scan(queue, &spec));
        let desk = self.desk(queue);
        desk.consumers.insert(id);
        desk.browsers += usize::from(spec.browse);
        self.consumers
            .insert(id, Consumer { session, channel, queue, spec, held: 0, turn, standing: Standing::Waiting, scan });
        self.session(session)?.consumers += 1;
        self.channel(channel)?.consumers.push(id);
        self.contend(id);
        self.rouse(id);
        Ok(id)
    }

    fn first_scan(&mut self, queue: ObjectId, spec: &ConsumerSpec) -> Scan {
        let queue = self.model.queues.get_mut(&queue).expect("the queue was just found");
        let mut scan = Scan::default();
        if spec.browse {
            scan.until = Some(queue.lanes.iter().map(|lane| (lane.id, lane.end)).collect());
        } else if queue.is_stream() {
            for lane in &mut queue.lanes {
                scan.from.insert(lane.id, lane.start(spec.start, self.now, &mut self.model.pager));
            }
        }
        scan
    }

    pub fn cancel(&mut self, id: ConsumerId) {
        let Some(queue) = self.remove_consumer(id).map(|consumer| consumer.queue) else { return };
        let unused = self.desks[&queue].consumers.is_empty();
        // A shutdown ends consumers that their clients still want.
        if unused && self.model.queues[&queue].spec.auto_delete && self.stopped.is_none() {
            self.remove_named(queue);
        } else {
            self.mark_used(queue);
            self.touch(queue);
            self.elect(queue);
            self.free_groups(queue, |owner, _| owner == id);
        }
    }

    /// Ends the consumers of a queue that is about to be deleted, and tells them.
    pub(super) fn dismiss_consumers(&mut self, queue: ObjectId) {
        for id in self.desk(queue).consumers.clone() {
            if let Some(consumer) = self.remove_consumer(id) {
                self.send(consumer.channel, self.topology_batch, Event::Cancelled(consumer.channel, id));
            }
        }
    }

    fn remove_consumer(&mut self, id: ConsumerId) -> Option<Consumer> {
        let consumer = self.consumers.remove(&id)?;
        let desk = self.desk(consumer.queue);
        desk.consumers.remove(&id);
        desk.line.remove(&consumer.turn);
        desk.scanning.remove(&id);
        for priority in [0, consumer.spec.priority] {
            desk.contenders.remove(&(Reverse(priority), id));
        }
        desk.browsers -= usize::from(consumer.spec.browse);
        if let Some(channel) = self.channels.get_mut(&consumer.channel) {
            channel.consumers.retain(|other| *other != id);
            channel.stalled.retain(|other| *other != id);
        }
        if let Some(session) = self.sessions.get_mut(&consumer.session) {
            session.consumers -= 1;
            if consumer.standing == Standing::OutputFull {
                session.stalled.retain(|other| *other != id);
            }
        }
        Some(consumer)
    }

    pub fn set_prefetch(&mut self, id: ConsumerId, limit: Option<u32>) {
        self.consumers.entry(id).and_modify(|consumer| consumer.spec.prefetch = limit);
        self.rouse_if_waiting(id);
    }

    pub fn get(&mut self, channel: ChannelId, name: &str, auto_ack: bool) -> Result<bool, Error> {
        let (session, namespace) = self.context(channel)?;
        let queue = self.usable_queue(session, name)?;
        self.refuse_stream(namespace, queue, "get")?;
        if self.channel(channel)?.leases.len() >= MAX_UNSETTLED {
            return Err(ErrorKind::Limit.because(format!("the channel has {MAX_UNSETTLED} unsettled deliveries")));
        }
        self.mark_used(queue);
        self.catch_up(queue);
        let Some(position) = self.first_to_serve(queue).filter(|_| !self.model.is_paused(queue)) else {
            self.count_from(channel, queue, Count::GotNothing, 1);
            return Ok(false);
        };
        self.deliver(Receiver { channel, consumer: None, auto_ack, copy: false, timed: true }, position);
        Ok(true)
    }
}
