//! The commands that a front end can give the core.

use std::ops::RangeInclusive;
use std::sync::Arc;

use junctionmq_message::{Message, Table, Timestamp};
use slab::Slab;

use crate::engine::CoreGuard;
use crate::state::SessionId;
use crate::{
    BindingSpec, Branch, ChannelId, Closed, ConsumerId, ConsumerSpec, DeleteIf, Error, ExchangeSpec, Flow, Outcome,
    Pacing, Published, QueueInfo, QueueSpec, Resource, Right, Subscription, Target, TransactionId, Watch,
};

/// The core, held by one session for a batch of commands. What one batch logs survives a crash whole or not at all.
///
/// A command on a channel or consumer that has ended does nothing, or fails as `Closed`. One that the user has
/// no [right](Locked::permit) to fails as `AccessRefused`.
pub struct Locked<'a, R> {
    pub(super) core: CoreGuard<'a>,
    pub(super) session: SessionId,
    pub(super) replies: &'a mut Slab<R>,
    pub(super) is_on_behalf: bool,
}

/// Channels and replies.
impl<'a, R> Locked<'a, R> {
    pub(crate) fn new(core: CoreGuard<'a>, session: SessionId, replies: &'a mut Slab<R>) -> Self {
        Self { core, session, replies, is_on_behalf: false }
    }

    /// The broker's clock, which stands still during a batch.
    pub fn now(&self) -> Timestamp {
        self.core.now
    }

    /// Whether this is a cluster's follower, which serves reads of topics and changes nothing.
    pub fn is_following(&self) -> bool {
        self.core.is_following()
    }

    /// Fails if the broker has ended the session.
    pub fn check_open(&self) -> Result<(), Closed> {
        self.core.check_open(self.session)
    }

    /// Opens a channel.
    pub fn open_channel(&mut self, pacing: Pacing) -> Result<ChannelId, Error> {
        self.core.open_channel(self.session, pacing)
    }

    /// Cancels a channel's consumers and requeues its unsettled deliveries. Replies that it was given before this
    /// still come, as do the ends of its pulls, and no other event does.
    pub fn close_channel(&mut self, channel: ChannelId) {
        self.core.close_channel(channel);
    }

    /// Returns `reply` as an event, after the channel's earlier events, once its publishes and transactions and the
    /// session's declarations are on disk. It comes before any delivery to a consumer that this batch started.
    pub fn reply(&mut self, channel: ChannelId, reply: R) {
        if self.core.reply(channel, self.replies.vacant_key()) {
            self.replies.insert(reply);
        }
    }

    /// Like [`Locked::reply`], but after the earlier events of all the session's channels, and once its settlements
    /// are on disk too.
    pub fn reply_last(&mut self, channel: ChannelId, reply: R) {
        self.core.await_whole_session(channel);
        self.reply(channel, reply);
    }

    /// Takes `name`, such as a JMS client id, for as long as the session lasts. If another session has it, this fails
    /// as `Locked`, unless that one gave the same `holder`: then it is [replaced](crate::Closed::Replaced) at once.
    pub fn claim(&mut self, name: &str, holder: &str) -> Result<(), Error> {
        self.core.claim(self.session, name, holder)
    }

    /// Sends the channel an event for each such name that exists, and for each that comes or goes from now on.
    pub fn watch(&mut self, channel: ChannelId, watch: Watch) {
        self.core.watch(channel, watch);
    }
}

/// Queues, exchanges and bindings. A name has at most 255 bytes.
impl<R> Locked<'_, R> {
    /// Creates a queue, or checks that the existing one is equivalent. An implicit queue adopts the declaration.
    pub fn declare_queue(&mut self, name: &str, spec: QueueSpec) -> Result<QueueInfo, Error> {
        self.permit_declaration(Resource::Queue(name), &spec.arguments, "x-dead-letter-exchange")?;
        self.core.declare_queue(self.session, name, spec)
    }

    /// Creates a queue whose name is `prefix`, which may be reserved, and 22 characters that cannot be guessed.
    pub fn declare_unnamed_queue(&mut self, prefix: &str, spec: QueueSpec) -> Result<QueueInfo, Error> {
        self.permit_declaration(
            Resource::Queue(&format!("{prefix}{:A<22}", "")),
            &spec.arguments,
            "x-dead-letter-exchange",
        )?;
        self.core.declare_unnamed_queue(self.session, prefix, spec)
    }

    /// Uses a queue as it is, whoever owns it, or creates it from [`QueueSpec::implicit`]. A missing name that starts
    /// with `amq.` is `AccessRefused`. Cheap enough to call for every message.
    pub fn ensure_queue(&mut self, name: &str) -> Result<(), Error> {
        if self.exists(Target::Queue(name)) {
            return Ok(());
        }
        self.permit(Right::Configure, Resource::Queue(name))?;
        self.core.ensure_queue(self.session, name)
    }

    /// Describes a queue, as a passive declare does. Another session's exclusive queue is `Locked`.
    pub fn queue(&mut self, name: &str) -> Result<QueueInfo, Error> {
        self.core.inspect_queue(self.session, name)
    }

    /// Whether the queue or exchange exists, whoever owns it.
    pub fn exists(&self, target: Target<'_>) -> bool {
        self.core.exists(self.session, target)
    }

    /// The names of the queues that belong to no connection, in no order.
    pub fn shared_queues(&self) -> Vec<Arc<str>> {
        self.core.shared_queues(self.session)
    }

    /// Drops a queue's ready messages, and returns how many.
    pub fn purge_queue(&mut self, name: &str) -> Result<u64, Error> {
        self.permit(Right::Read, Resource::Queue(name))?;
        let purged = self.core.purge_queue(self.session, name)?;
        if purged > 0 {
            self.audit("queue.purge", name, [("messages", purged.cast_signed())].into());
        }
        Ok(purged)
    }

    /// Deletes a queue, and returns how many messages it had ready. Deleting what is missing succeeds.
    pub fn delete_queue(&mut self, name: &str, condition: DeleteIf) -> Result<u64, Error> {
        self.permit(Right::Configure, Resource::Queue(name))?;
        let is_lasting = self.core.is_lasting(self.session, Target::Queue(name));
        let dropped = self.core.delete_queue(self.session, name, condition)?;
        if is_lasting {
            self.audit("queue.delete", name, [("messages", dropped.cast_signed())].into());
        }
        Ok(dropped)
    }

    /// Feeds a queue from topics, in place of any subscription that it had. Its messages stay.
    pub fn subscribe(&mut self, queue: &str, mut subscription: Subscription) -> Result<(), Error> {
        self.permit(Right::Write, Resource::Queue(queue))?;
        self.screen(&mut subscription)?;
        self.core.subscribe(self.session, queue, subscription)
    }

    /// Creates an exchange, or checks that the existing one is equivalent. An implicit one adopts the declaration.
    pub fn declare_exchange(&mut self, name: &str, spec: ExchangeSpec) -> Result<(), Error> {
        self.permit_declaration(Resource::Exchange(name), &spec.arguments, "alternate-exchange")?;
        self.core.declare_exchange(self.session, name, spec)
    }

    /// Uses an exchange as it is, or creates an implicit, durable topic exchange. Cheap enough for every message.
    pub fn ensure_exchange(&mut self, name: &str) -> Result<(), Error> {
        if !self.exists(Target::Exchange(name)) {
            self.permit(Right::Configure, Resource::Exchange(name))?;
        }
        self.core.ensure_exchange(self.session, name)
    }

    /// Checks that an exchange exists, as a passive declare does.
    pub fn check_exchange(&mut self, name: &str) -> Result<(), Error> {
        self.core.check_exchange(self.session, name)
    }

    /// Deletes an exchange and its bindings. Deleting what is missing succeeds.
    pub fn delete_exchange(&mut self, name: &str, condition: DeleteIf) -> Result<(), Error> {
        self.permit(Right::Configure, Resource::Exchange(name))?;
        let is_lasting = self.core.is_lasting(self.session, Target::Exchange(name));
        self.core.delete_exchange(self.session, name, condition)?;
        if is_lasting {
            self.audit("exchange.delete", name, Table::new());
        }
        Ok(())
    }

    /// Adds a binding, unless it exists.
    pub fn bind(&mut self, binding: BindingSpec<'_>) -> Result<(), Error> {
        self.permit_binding(&binding)?;
        self.core.bind(self.session, binding)
    }

    /// Whether a binding exists.
    pub fn is_bound(&self, binding: BindingSpec<'_>) -> bool {
        self.core.is_bound(self.session, binding)
    }

    /// Removes a binding, if it exists.
    pub fn unbind(&mut self, binding: BindingSpec<'_>) -> Result<(), Error> {
        self.permit_binding(&binding)?;
        self.core.unbind(self.session, binding)
    }
}

/// Publishing.
impl<R> Locked<'_, R> {
    /// Whether the session may publish. Ask before each publish.
    pub fn flow(&mut self) -> Flow {
        self.core.flow(self.session)
    }

    /// Routes and stores a message; a [reply](Locked::reply) after it is its confirm. It enters each queue once,
    /// however many targets lead there. A missing exchange is an error, and a missing queue is no route.
    ///
    /// The core also checks the size and the schedule, reads `x-delay` at an `x-delayed-message` exchange, and,
    /// outside a local transaction, drops a resend. In a transaction the message is routed now and enters its queues at
    /// the commit.
    pub fn publish(
        &mut self,
        channel: ChannelId,
        targets: &[Target<'_>],
        message: Message<'_>,
        transaction: Option<TransactionId>,
    ) -> Result<Published, Error> {
        targets.iter().try_for_each(|target| self.permit_send((*target).into(), &message.envelope))?;
        self.core.publish(channel, targets, message, transaction)
    }

    /// Copies into `queue` each held message that is next due within `due`. A copy's
    /// [number](crate::Delivery::number) is the job of its schedule.
    pub fn list_scheduled(&mut self, due: RangeInclusive<Timestamp>, queue: &str) -> Result<(), Error> {
        self.permit(Right::Read, Resource::Everything)?;
        self.core.list_scheduled(self.session, due, queue)
    }

    /// Drops the held messages that are next due within `due`: all of them, or the one of `job`.
    pub fn remove_scheduled(&mut self, due: RangeInclusive<Timestamp>, job: Option<u64>) -> Result<(), Error> {
        self.permit(Right::Read, Resource::Everything)?;
        self.core.remove_scheduled(self.session, due, job)?;
        self.audit("delayed.cancel", &job.map(|job| job.to_string()).unwrap_or_default(), Table::new());
        Ok(())
    }
}

/// Consuming.
impl<R> Locked<'_, R> {
    /// Starts a consumer.
    pub fn consume(&mut self, channel: ChannelId, queue: &str, spec: ConsumerSpec) -> Result<ConsumerId, Error> {
        self.permit(Right::Read, Resource::Queue(queue))?;
        self.core.consume(channel, queue, ConsumerSpec { is_on_behalf: self.is_on_behalf, ..spec })
    }

    /// Ends a consumer. Its deliveries stay with the channel, unsettled, and none follows a later reply.
    pub fn cancel(&mut self, consumer: ConsumerId) {
        self.core.cancel(consumer);
    }

    /// Takes a queue's first message, which comes as a timed delivery with no consumer. `false` if there is none.
    pub fn get(&mut self, channel: ChannelId, queue: &str, auto_ack: bool) -> Result<bool, Error> {
        self.permit(Right::Read, Resource::Queue(queue))?;
        self.core.get(channel, queue, auto_ack)
    }

    /// Changes how many unsettled deliveries a running consumer may have.
    pub fn set_prefetch(&mut self, consumer: ConsumerId, limit: Option<u32>) {
        self.core.set_prefetch(consumer, limit);
    }

    /// Limits the unsettled deliveries of all the channel's consumers together.
    pub fn set_shared_prefetch(&mut self, channel: ChannelId, limit: Option<u32>) {
        self.core.set_shared_prefetch(channel, limit);
    }

    /// Adds to the credit of a channel that is paced by it. A negative amount may leave it owing.
    pub fn add_credit(&mut self, channel: ChannelId, amount: i64) {
        self.core.add_credit(channel, amount);
    }

    /// Delivers what the channel's credit and queues allow now, takes back the rest of the credit, and then sends
    /// [`Event::Drained`](crate::Event::Drained).
    pub fn drain(&mut self, channel: ChannelId) {
        self.core.drain(channel);
    }

    /// Whether `tag` names a delivery that waits for the client to settle it.
    pub fn is_unsettled(&self, channel: ChannelId, tag: u64) -> bool {
        self.core.is_unsettled(channel, tag)
    }

    /// Settles those of `tags` that are unsettled and were returned by [`Session::next`](crate::Session::next), and
    /// returns how many.
    ///
    /// In a transaction they take their outcome, and leave the prefetch, at the commit. A rollback makes them
    /// unsettled again, or requeues them if their channel has closed.
    pub fn settle(
        &mut self,
        channel: ChannelId,
        tags: RangeInclusive<u64>,
        outcome: Outcome,
        transaction: Option<TransactionId>,
    ) -> Result<usize, Error> {
        self.core.settle(channel, tags, outcome, transaction)
    }
}

/// Transactions. Each id lasts until its commit or rollback; after that it is `NotFound`.
impl<R> Locked<'_, R> {
    /// Begins a local transaction.
    pub fn begin(&mut self) -> Result<TransactionId, Error> {
        self.core.begin(self.session, None)
    }

    /// Begins or joins the namespace's XA branch `xid`, which is opaque to the core. Until it is prepared, it is rolled
    /// back when any session that joined it ends. Joining a prepared branch is `Invalid`.
    pub fn begin_branch(&mut self, xid: &[u8]) -> Result<TransactionId, Error> {
        self.core.begin(self.session, Some(xid))
    }

    /// Finds an XA branch.
    pub fn branch(&self, xid: &[u8]) -> Option<Branch> {
        self.core.branch(self.session, xid)
    }

    /// The ids of the namespace's prepared branches.
    pub fn prepared_branches(&mut self) -> Vec<Vec<u8>> {
        self.core.prepared_branches(self.session)
    }

    /// Makes a branch outlive its sessions and a restart. `false` if it did nothing, and so is already finished.
    pub fn prepare(&mut self, channel: ChannelId, transaction: TransactionId) -> Result<bool, Error> {
        self.core.prepare(channel, transaction)
    }

    /// The name of a queue that has no room for all that a transaction sends it, and would refuse some at a commit now.
    pub fn queue_without_room(&self, transaction: TransactionId) -> Option<String> {
        self.core.queue_without_room(transaction)
    }

    /// Carries out a transaction's publishes and settlements. A reply on `channel` waits until they are on disk.
    pub fn commit(&mut self, channel: ChannelId, transaction: TransactionId) -> Result<Published, Error> {
        self.core.commit(channel, transaction)
    }

    /// Undoes a transaction.
    pub fn rollback(&mut self, channel: ChannelId, transaction: TransactionId) -> Result<(), Error> {
        self.core.rollback(channel, transaction)
    }
}
