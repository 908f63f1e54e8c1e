//! The commands on topics: streams in partitions, which groups read at their own pace.
//!
//! Topic `T` takes everything that reaches exchange `T`. A [reply](Locked::reply) after any of these commands waits
//! until what the command changed or saw is on disk.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_message::{Message, Table, Timestamp};

use crate::model::queue::{HALF_LANE, SCHEDULE_LANE};
use crate::state::Core;
use crate::{
    ChannelId, Error, Locked, Lookup, PartitionInfo, Pop, Receipt, Resource, Right, Sent, Take, TopicMessage, TopicSpec,
};

/// Topics. A name has at most 255 bytes.
impl<R> Locked<'_, R> {
    /// Creates a topic, and its exchange if that is missing, or changes the topic. Its messages stay.
    pub fn declare_topic(&mut self, name: &str, spec: TopicSpec) -> Result<(), Error> {
        self.permit(Right::Configure, Resource::Topic(name))?;
        self.core.declare_topic(self.session, name, spec)
    }

    /// A topic's settings. Cheap enough to call for every message.
    pub fn topic(&mut self, name: &str) -> Option<&TopicSpec> {
        self.core.topic_spec(self.session, name)
    }

    /// The names of the topics, in order.
    pub fn topics(&mut self) -> Vec<Arc<str>> {
        self.core.topic_names(self.session)
    }

    /// Deletes a topic with its messages and every group's offsets in it. Its exchange goes too, if that is
    /// implicit and unused. Deleting what is missing succeeds.
    pub fn delete_topic(&mut self, name: &str) -> Result<(), Error> {
        self.permit(Right::Configure, Resource::Topic(name))?;
        if self.topic(name).is_some() {
            self.audit("topic.delete", name, Table::new());
        }
        self.core.delete_topic(self.session, name)
    }

    /// Describes a partition. One that has never had a message is empty.
    pub fn partition(&mut self, topic: &str, partition: u16) -> Result<PartitionInfo, Error> {
        self.core.partition(self.session, topic, partition)
    }

    /// The offset of the first message that arrived at or after `time`, or else the partition's end.
    pub fn offset_at(&mut self, topic: &str, partition: u16, time: Timestamp) -> Result<u64, Error> {
        self.core.offset_at(self.session, topic, partition, time)
    }

    /// When the message at `offset` arrived, if the topic has it.
    pub fn arrival(&mut self, topic: &str, partition: u16, offset: u64) -> Option<Timestamp> {
        self.core.arrival(self.session, topic, partition, offset)
    }

    /// [Publishes](Locked::publish) to the exchange of a topic that exists and is writable.
    ///
    /// The partition is the envelope's, wrapped to the topic's count; else its group decides; else they take turns.
    pub fn send_to_topic(&mut self, channel: ChannelId, topic: &str, message: Message<'_>) -> Result<Sent, Error> {
        self.permit_send(Resource::Topic(topic), &message.envelope)?;
        self.core.send_to_topic(channel, topic, message)
    }

    /// Drops the delayed message with this number. `false` if it is not held, or not any more.
    pub fn recall(&mut self, number: u64) -> bool {
        self.may_decide(SCHEDULE_LANE, number) && self.core.recall(self.session, number)
    }
}

/// Reading. Unless it fails, each of these ends in one [`TopicEvent::Fetched`](crate::TopicEvent::Fetched) with
/// `reply`, and holds back none of the channel's other events while it waits.
impl<R> Locked<'_, R> {
    /// Reads a partition from `offset` on. It ends empty before its time if it passes over many messages, or over
    /// all that were there when it began.
    pub fn pull(
        &mut self,
        channel: ChannelId,
        topic: &str,
        partition: u16,
        offset: u64,
        take: Take,
        reply: R,
    ) -> Result<(), Error> {
        self.permit(Right::Read, Resource::Topic(topic))?;
        self.fetch(reply, |core, key| core.pull(channel, topic, (partition, offset), take, key))
    }

    /// Leases messages to a group, which is created if it is missing: first those whose leases have ended, then new
    /// ones. Those that the filter leaves out are passed for the whole group.
    pub fn pop(
        &mut self,
        channel: ChannelId,
        topic: &str,
        group: &str,
        pop: Pop,
        take: Take,
        reply: R,
    ) -> Result<(), Error> {
        self.permit_reading(topic, group)?;
        self.fetch(reply, |core, key| core.pop(channel, (topic, group), pop, take, key))
    }

    /// Finds the message with this number in any of the namespace's topics, or held for one. Naming the topics that it
    /// is `likely` to be in makes that faster. The front end [checks](Locked::permit) the topic that it turns out to be in.
    pub fn find_number(&mut self, channel: ChannelId, number: u64, likely: &[&str], reply: R) -> Result<(), Error> {
        self.fetch(reply, |core, key| core.find_number(channel, number, likely, key))
    }

    /// Finds the newest of a topic's messages that have a key or id and `arrived` then: at most 1024, or 4 MiB.
    pub fn find_key(
        &mut self,
        channel: ChannelId,
        topic: &str,
        lookup: Lookup<'_>,
        arrived: RangeInclusive<Timestamp>,
        max_messages: u32,
        reply: R,
    ) -> Result<(), Error> {
        self.permit(Right::Read, Resource::Topic(topic))?;
        self.fetch(reply, |core, key| core.find_key(channel, (topic, lookup), arrived, max_messages, key))
    }

    /// Copies a message that `group`'s protocol cannot express to [`DEAD_LETTER_QUEUE`](crate::DEAD_LETTER_QUEUE).
    pub fn dead_letter_untranslatable(&mut self, found: &TopicMessage, group: &str, cause: &str) -> Result<(), Error> {
        self.core.dead_letter_untranslatable(self.session, found, group, cause)
    }

    fn fetch(&mut self, reply: R, start: impl FnOnce(&mut Core, usize) -> Result<(), Error>) -> Result<(), Error> {
        start(&mut self.core, self.replies.vacant_key())?;
        self.replies.insert(reply);
        Ok(())
    }
}

/// Groups, and their progress in topics. A name has at most 255 bytes.
impl<R> Locked<'_, R> {
    /// Creates a group or replaces its settings, which are stored for the front end.
    pub fn declare_group(&mut self, name: &str, settings: Table) -> Result<(), Error> {
        self.permit(Right::Configure, Resource::Group(name))?;
        self.core.declare_group(self.session, name, settings)
    }

    /// A group's settings.
    pub fn group(&mut self, name: &str) -> Option<&Table> {
        self.core.group_settings(self.session, name)
    }

    /// The names of the groups, in order.
    pub fn groups(&mut self) -> Vec<Arc<str>> {
        self.core.group_names(self.session)
    }

    /// Deletes a group with its offsets and leases. Deleting what is missing succeeds.
    pub fn delete_group(&mut self, name: &str) -> Result<(), Error> {
        self.permit(Right::Configure, Resource::Group(name))?;
        if self.group(name).is_some() {
            self.audit("group.delete", name, Table::new());
        }
        self.core.delete_group(self.session, name)
    }

    /// The topics in which a group has an offset, in order.
    pub fn topics_of_group(&mut self, group: &str) -> Vec<Arc<str>> {
        self.core.topics_of_group(self.session, group)
    }

    /// The groups that have an offset in a topic, in order.
    pub fn groups_of_topic(&mut self, topic: &str) -> Vec<Arc<str>> {
        self.core.groups_of_topic(self.session, topic)
    }

    /// The offset below which a group has settled everything in a partition.
    pub fn group_offset(&mut self, topic: &str, group: &str, partition: u16) -> Option<u64> {
        self.core.group_offset(self.session, (topic, group), partition)
    }

    /// Stores the next offset that a group reads in a partition, even a lower one, and ends its leases there. The group
    /// is created if it is missing.
    pub fn commit_offset(&mut self, topic: &str, group: &str, partition: u16, offset: u64) -> Result<(), Error> {
        self.permit_reading(topic, group)?;
        self.core.commit_offset(self.session, (topic, group), partition, offset)
    }

    /// Settles a popped message. `false` if the receipt is no longer good.
    pub fn acknowledge(&mut self, topic: &str, group: &str, receipt: Receipt) -> bool {
        self.permit_reading(topic, group).is_ok() && self.core.acknowledge(self.session, (topic, group), receipt, None)
    }

    /// Like [`Locked::acknowledge`], but sends the message to the topic `dead_letters`, which is created if it is
    /// missing. The message's first death names the group as its queue and the topic as its exchange.
    pub fn give_up(&mut self, topic: &str, group: &str, receipt: Receipt, dead_letters: &str) -> bool {
        self.permit_reading(topic, group).is_ok()
            && self.core.acknowledge(self.session, (topic, group), receipt, Some(dead_letters))
    }

    /// Sends a message that `group` has pulled and given up after so many `deliveries` to the topic `dead_letters`, which
    /// is created if it is missing. Its envelope's exchange names the topic that it came from. A redrive takes it to
    /// `retry_topic`.
    pub fn give_up_pulled(
        &mut self,
        channel: ChannelId,
        (group, retry_topic): (&str, &str),
        deliveries: u32,
        dead_letters: &str,
        message: Message<'_>,
    ) -> Result<Sent, Error> {
        self.permit(Right::Read, Resource::Group(group))?;
        self.core.give_up_pulled(channel, (group, retry_topic), deliveries, dead_letters, message)
    }

    /// Notes for look-ups that `group` has handed back a message that it pulled, and that `copy` is its retry or,
    /// if it `is_dead`, its dead letter.
    pub fn note_handed_back(&mut self, found: &TopicMessage, group: &str, copy: &Sent, is_dead: bool) {
        self.core.note_handed_back(self.session, found, group, copy.number, is_dead);
    }

    /// Replaces a lease by one that ends `invisible` from now. `None` if the receipt is no longer good.
    pub fn renew(&mut self, topic: &str, group: &str, receipt: Receipt, invisible: Duration) -> Option<Receipt> {
        self.permit_reading(topic, group).ok()?;
        self.core.renew(self.session, (topic, group), receipt, invisible)
    }
}

/// Half messages, which are held until their sender decides.
impl<R> Locked<'_, R> {
    /// Like [`Locked::send_to_topic`], but holds the message, whatever its schedule. While it is undecided, a channel
    /// that serves `checker` is asked about it: first after `immunity`, and then as [`crate::TopicOptions`] says.
    pub fn send_half(
        &mut self,
        channel: ChannelId,
        topic: &str,
        message: Message<'_>,
        checker: &str,
        immunity: Option<Duration>,
    ) -> Result<Sent, Error> {
        self.permit_send(Resource::Topic(topic), &message.envelope)?;
        self.core.send_half(channel, topic, message, checker, immunity)
    }

    /// Releases or drops a half message. `false` if `checker` has no such message: the first decision stands.
    pub fn decide_half(&mut self, number: u64, checker: &str, commit: bool) -> bool {
        self.may_decide(HALF_LANE, number) && self.core.decide_half(self.session, number, checker, commit)
    }

    /// Starts or stops sending the channel its turn of the [checks](crate::TopicEvent::Check) for `checker`.
    pub fn serve_checks(&mut self, channel: ChannelId, checker: &str, serves: bool) -> Result<(), Error> {
        self.core.serve_checks(channel, checker, serves)
    }
}
