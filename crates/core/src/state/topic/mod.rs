//! Topics: declaring them, putting messages into their partitions, and their retention.

mod fetch;
mod group;
mod half;
mod lookup;
mod pop;
mod pull;

use std::sync::Arc;

use junctionmq_message::{DeathReason, DeathSite, Envelope, Message, Timestamp};
use twox_hash::XxHash3_64;

use super::dead_letter::record_death;
use super::publish::Sender;
use super::{Core, SessionId, check_length, shortened};
use crate::model::object::{Arrival, Object};
use crate::model::queue::SCHEDULE_LANE;
use crate::model::{ObjectId, Position};
use crate::{
    ChannelId, DEAD_LETTER_QUEUE, DeleteIf, Error, ErrorKind, PartitionInfo, Sent, Target, TopicMessage, TopicSpec,
};
pub use fetch::Fetches;
pub use half::Checkers;

/// What an entry carries of a routing key, a checker or a pop's id. It is never 0.
fn short_hash(text: &str) -> u32 {
    (XxHash3_64::oneshot(text.as_bytes()) as u32).max(1)
}

fn sorted(names: impl Iterator<Item = Arc<str>>) -> Vec<Arc<str>> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names
}

fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if name.is_empty() {
        return Err(ErrorKind::Invalid.because(format!("the {what} is empty")));
    }
    check_length(what, name)
}

fn check_partition(topic: &str, partition: u16, count: u16) -> Result<(), Error> {
    if partition >= count {
        let text = format!("partition {partition} of topic '{}' is not below {count}", shortened(topic));
        return Err(ErrorKind::Invalid.because(text));
    }
    Ok(())
}

impl Core {
    pub(super) fn find_topic(&self, namespace: ObjectId, name: &str) -> Result<(ObjectId, &TopicSpec), Error> {
        let id = self.model.namespaces[&namespace].topics.get(name);
        let found = id.and_then(|id| Some((*id, &self.model.topic(*id)?.spec)));
        found.ok_or_else(|| self.not_found(namespace, "topic", name))
    }

    fn forbidden(&self, namespace: ObjectId, name: &str, what: &str) -> Error {
        ErrorKind::AccessRefused.because(format!("{} is not {what}", self.subject(namespace, "topic", name)))
    }

    /// Finds a topic that may be read, at least in `partition`.
    fn readable_topic(&self, namespace: ObjectId, name: &str, partition: u16) -> Result<ObjectId, Error> {
        let (id, spec) = self.find_topic(namespace, name)?;
        if !spec.readable {
            return Err(self.forbidden(namespace, name, "readable"));
        }
        check_partition(name, partition, spec.read_partitions).map(|()| id)
    }

    /// The start of any partition that a topic may have or have had.
    fn find_partition(&self, session: SessionId, topic: &str, partition: u16) -> Result<Position, Error> {
        let (queue, _) = self.find_topic(self.namespace_of(session)?, topic)?;
        check_partition(topic, partition, TopicSpec::MAX_PARTITIONS)?;
        Ok(Position { queue, lane: partition, offset: 0 })
    }

    pub fn declare_topic(&mut self, session: SessionId, name: &str, spec: TopicSpec) -> Result<(), Error> {
        self.declare_topic_in(self.namespace_of(session)?, name, spec)?;
        self.await_topology(session);
        Ok(())
    }

    pub(super) fn declare_topic_in(&mut self, namespace: ObjectId, name: &str, spec: TopicSpec) -> Result<(), Error> {
        check_name("topic name", name)?;
        let most = TopicSpec::MAX_PARTITIONS;
        if [spec.read_partitions, spec.write_partitions].iter().any(|count| !(1..=most).contains(count)) {
            return Err(ErrorKind::Invalid.because(format!("a topic has from 1 to {most} partitions")));
        }
        self.ensure_exchange_in(namespace, name)?;
        let found = self.find_topic(namespace, name).map(|(id, current)| (id, *current == spec));
        let object = Object::Topic { namespace, name: name.into(), spec };
        let id = match found {
            Ok((_, true)) => return Ok(()),
            Ok((id, false)) => {
                self.define(id, object);
                id
            }
            Err(_) => self.create(object)?,
        };

        self.touch(id);
        self.rouse_fetches(id, None);
        Ok(())
    }

    pub fn topic_spec(&mut self, session: SessionId, name: &str) -> Option<&TopicSpec> {
        self.await_topology(session);
        let id = self.model.namespaces[&self.namespace_of(session).ok()?].topics.get(name)?;
        self.model.topic(*id).map(|topic| &topic.spec)
    }

    pub fn topic_names(&mut self, session: SessionId) -> Vec<Arc<str>> {
        self.await_topology(session);
        sorted(self.namespace_of(session).into_iter().flat_map(|id| self.model.namespaces[&id].topics.keys()).cloned())
    }

    pub fn delete_topic(&mut self, session: SessionId, name: &str) -> Result<(), Error> {
        if let Ok((id, _)) = self.find_topic(self.namespace_of(session)?, name) {
            self.remove_cursors(id);
            self.remove_named_by(id, session);
            self.rouse_fetches(id, None);
            let exchange = self.find_exchange(self.namespace_of(session)?, name).map(|id| &self.model.exchanges[&id]);
            if exchange.is_ok_and(|exchange| exchange.spec.implicit && exchange.incoming.is_empty()) {
                // It is refused if a queue is bound or subscribed, and then rightly stays.
                _ = self.delete_exchange(session, name, DeleteIf { unused: true, empty: false });
            }
        }
        self.await_topology(session);
        Ok(())
    }

    /// The oldest offset and the end of a partition.
    pub(super) fn extent(&self, topic: ObjectId, partition: u16) -> (u64, u64) {
        let lane = self.model.queues.get(&topic).and_then(|queue| queue.used_lane(partition));
        lane.map_or((0, 0), |lane| (lane.next_live(0).unwrap_or(lane.end), lane.end))
    }

    pub fn partition(&mut self, session: SessionId, topic: &str, partition: u16) -> Result<PartitionInfo, Error> {
        let start = self.find_partition(session, topic, partition)?;
        self.await_log(session);
        let (first, end) = self.extent(start.queue, partition);
        if first == end {
            return Ok(PartitionInfo { first, end, ..PartitionInfo::default() });
        }
        let mut arrived = |offset| self.model.entry(Position { offset, ..start }).map(|entry| entry.time);
        Ok(PartitionInfo { first, end, first_arrived: arrived(first), last_arrived: arrived(end - 1) })
    }

    pub fn arrival(&mut self, session: SessionId, topic: &str, partition: u16, offset: u64) -> Option<Timestamp> {
        let start = self.find_partition(session, topic, partition).ok()?;
        self.await_log(session);
        self.model.entry(Position { offset, ..start }).map(|entry| entry.time)
    }

    pub fn offset_at(
        &mut self,
        session: SessionId,
        topic: &str,
        partition: u16,
        time: Timestamp,
    ) -> Result<u64, Error> {
        let start = self.find_partition(session, topic, partition)?;
        self.await_log(session);
        Ok(self.model.lane(start).map_or(0, |(lane, pager)| lane.first_since(time, pager)))
    }

    /// Checks a send, and settles its message's partition.
    fn address_to_topic(
        &mut self,
        namespace: ObjectId,
        name: &str,
        envelope: &mut Envelope<'_>,
    ) -> Result<Position, Error> {
        let (queue, spec) = self.find_topic(namespace, name)?;
        if !spec.writable {
            return Err(self.forbidden(namespace, name, "writable"));
        }
        self.ensure_exchange_in(namespace, name)?;
        let lane = self.choose_partition(queue, envelope).expect("the topic was just found");
        (envelope.partition, envelope.persistent, envelope.producer) = (Some(lane), true, None);
        Ok(Position { queue, lane, offset: self.extent_end(queue, lane) })
    }

    fn extent_end(&self, queue: ObjectId, lane: u16) -> u64 {
        self.model.queues[&queue].used_lane(lane).map_or(0, |lane| lane.end)
    }

    pub fn send_to_topic(&mut self, channel: ChannelId, name: &str, mut message: Message<'_>) -> Result<Sent, Error> {
        let (_, namespace) = self.context(channel)?;
        let next = self.address_to_topic(namespace, name, &mut message.envelope)?;
        let held =
            Position { queue: namespace, lane: SCHEDULE_LANE, offset: self.extent_end(namespace, SCHEDULE_LANE) };
        let refused = self.publish(channel, &[Target::Exchange(name)], message, None)?.refused;
        let placed = self.model.entry(next);
        let entry = placed.or_else(|| self.model.entry(held)).expect("a message enters its topic, or is held");
        Ok(Sent { number: entry.span.address, partition: next.lane, offset: placed.map(|_| next.offset), refused })
    }

    /// `None` if the queue is not a topic.
    fn choose_partition(&self, id: ObjectId, envelope: &Envelope<'_>) -> Option<u16> {
        let queue = &self.model.queues[&id];
        let count = queue.topic()?.spec.write_partitions;
        let by_group = || envelope.group.map(|group| short_hash(group).into());
        let in_turn = || queue.lanes.iter().map(|lane| lane.end).sum();
        Some((envelope.partition.map(u64::from).or_else(by_group).unwrap_or_else(in_turn) % u64::from(count)) as u16)
    }

    /// Gives those of a stored message's arrivals that are at topics their partitions, and indexes the message there.
    pub(super) fn aim_at_topics(&mut self, arrivals: &mut [Arrival], message: &Message<'_>) {
        for arrival in arrivals {
            if let Some(partition) = self.choose_partition(arrival.queue, &message.envelope) {
                (arrival.partition, arrival.entry.group) = (Some(partition), short_hash(message.envelope.routing_key));
                self.index_keys(arrival.queue, partition, arrival.entry.span.address, message);
            }
        }
    }

    pub fn dead_letter_untranslatable(
        &mut self,
        session: SessionId,
        found: &TopicMessage,
        group: &str,
        cause: &str,
    ) -> Result<(), Error> {
        let (namespace, mut message) = (self.namespace_of(session)?, found.message());
        tracing::warn!(topic = ?found.topic(), ?group, ?cause, "a message cannot be translated for its consumer");
        self.ensure_queue_in(namespace, DEAD_LETTER_QUEUE)?;
        let envelope = &mut message.envelope;
        (envelope.schedule, envelope.persistent) = (None, true);
        record_death(
            envelope,
            (shortened(group), DeathSite::Translation),
            DeathReason::Rejected,
            Some(cause),
            self.now,
        );
        let arrivals = self.store(namespace, &[Target::Queue(DEAD_LETTER_QUEUE)], &mut message, Sender::Release);
        self.admit_all(arrivals);
        self.await_log(session);
        Ok(())
    }

    pub fn give_up_pulled(
        &mut self,
        channel: ChannelId,
        (group, retry_topic): (&str, &str),
        deliveries: u32,
        dead_letters: &str,
        mut message: Message<'_>,
    ) -> Result<Sent, Error> {
        let (session, namespace) = self.context(channel)?;
        check_name("group name", group).and(check_name("topic name", retry_topic))?;
        check_length("topic name", message.envelope.exchange)?;
        self.ensure_dead_letter_topic(namespace, dead_letters)?;
        self.check_publish(namespace, &[Target::Exchange(dead_letters)], &message)?;
        let next = self.address_to_topic(namespace, dead_letters, &mut message.envelope)?;
        self.bury(namespace, dead_letters, (group, DeathSite::Retries(retry_topic)), deliveries, message);
        let span = self.model.entry(next).expect("a dead letter enters its topic").span;
        self.owe(channel, self.journal.open());
        self.charge(session, span.len as usize);
        Ok(Sent { number: span.address, partition: next.lane, offset: Some(next.offset), refused: false })
    }

    fn ensure_dead_letter_topic(&mut self, namespace: ObjectId, name: &str) -> Result<(), Error> {
        match self.find_topic(namespace, name) {
            Ok(_) => self.ensure_exchange_in(namespace, name),
            Err(_) => self.declare_topic_in(namespace, name, TopicSpec::new(1)),
        }
    }

    /// Sends a message that has had `count` chances with `reader` to a topic, which is created if it is missing.
    /// Returns `false` if that cannot be.
    fn bury<'a>(
        &mut self,
        namespace: ObjectId,
        topic: &'a str,
        reader: (&'a str, DeathSite<'a>),
        count: u32,
        mut message: Message<'a>,
    ) -> bool {
        if let Err(error) = self.ensure_dead_letter_topic(namespace, topic) {
            tracing::error!(?topic, cause = ?error.text, "a dead letter stays where it is until the next start");
            return false;
        }
        let envelope = &mut message.envelope;
        record_death(envelope, reader, DeathReason::DeliveryLimit, None, self.now);
        (envelope.deaths[0].count, envelope.schedule) = (count.into(), None);
        let arrivals = self.store(namespace, &[Target::Exchange(topic)], &mut message, Sender::Release);
        self.admit_all(arrivals);
        true
    }
}
