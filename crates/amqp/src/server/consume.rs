//! Consumers, prefetch, gets and acknowledgements.
//!
//! The core numbers a channel's deliveries, so its tags are the client's. A consumer of direct replies reads an
//! exclusive queue with a name that cannot be guessed, which is the address that responders are given.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use junctionmq_core::{ConsumerId, ConsumerSpec, Outcome, QueueInfo, QueueKind, QueueSpec, Sharing};

use super::Exception;
use super::channel::{After, Channel, Command};
use crate::wire::ReplyCode;
use crate::wire::method::{
    BasicCancel, BasicCancelOk, BasicConsume, BasicConsumeOk, BasicGet, BasicGetEmpty, BasicQos, BasicQosOk,
};

/// The queue that a client consumes, and names in `reply_to`, to get replies without declaring a queue.
pub(super) const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";
/// The start of the names of the queues that stand behind it.
pub(super) const DIRECT_REPLY_PREFIX: &str = "amq.rabbitmq.reply-to.";

impl Channel {
    /// Frees the tag of a consumer that has ended, and returns whether the client still took it to be running.
    pub fn drop_consumer(&mut self, tag: &str, consumer: ConsumerId) -> bool {
        self.direct_replies.take_if(|(replies, _)| *replies == consumer);
        self.consumers.get(tag) == Some(&consumer) && self.consumers.remove(tag).is_some()
    }
}

/// RabbitMQ's rules for which consumers a type of queue takes. The core is more liberal, for other protocols' sake.
fn check_fit(queue: &QueueInfo, consume: BasicConsume<'_>, spec: &ConsumerSpec) -> Result<(), Exception> {
    let (name, is_stream) = (&queue.name, queue.kind == QueueKind::Stream);
    if is_stream && spec.auto_ack {
        Err(Exception::not_implemented(format_args!(
            "automatic acknowledgement not supported by stream queue '{name}'"
        )))
    } else if is_stream && spec.prefetch.is_none() {
        Err(Exception::precondition(format_args!("consumer prefetch count is not set for stream queue '{name}'")))
    } else if !is_stream && consume.arguments.get("x-stream-offset").is_some() {
        Err(Exception::precondition(format_args!("invalid arg 'x-stream-offset' for queue '{name}': it is no stream")))
    } else {
        Ok(())
    }
}

impl Command<'_, '_> {
    pub fn qos(&mut self, qos: BasicQos) -> Result<(), Exception> {
        if qos.prefetch_size != 0 {
            return Err(Exception::not_implemented(format_args!("prefetch_size!=0 ({})", qos.prefetch_size)));
        }
        let limit = Some(qos.prefetch_count.into()).filter(|count| *count > 0);
        self.core.set_shared_prefetch(self.channel.id, limit.filter(|_| qos.global));
        if !qos.global && self.channel.prefetch != limit {
            self.channel.prefetch = limit;
            self.core.label_channel(self.channel.id, |label| label.prefetch = qos.prefetch_count.into());
            // RabbitMQ leaves running consumers as they are, but Celery needs room beside the tasks that it holds back.
            self.channel.consumers.values().for_each(|consumer| self.core.set_prefetch(*consumer, limit));
        }
        self.reply(&BasicQosOk {});
        Ok(())
    }

    pub fn consume(&mut self, consume: BasicConsume<'_>) -> Result<(), Exception> {
        let tag: Arc<str> = match consume.consumer_tag {
            // Clients key their tables by tag across channels and reconnections, so a counter would not do.
            "" => format!("amq.ctag-{:016x}", RandomState::new().hash_one(())).into(),
            chosen => chosen.into(),
        };
        if self.channel.consumers.contains_key(&tag) {
            return Err(Exception::new(ReplyCode::NotAllowed, format_args!("attempt to reuse consumer tag '{tag}'")));
        }
        let mut spec = ConsumerSpec::from_arguments(&consume.arguments.into())?;
        spec.auto_ack = consume.no_ack;
        spec.prefetch = self.channel.prefetch;
        spec.sharing = if consume.exclusive { Sharing::Sole } else { Sharing::Shared };
        (spec.timed, spec.tag) = (true, Some(tag.clone()));
        let consumer = match consume.queue {
            DIRECT_REPLY_TO => self.consume_direct_replies(spec)?,
            queue => {
                let queue = self.core.queue(&self.queue_name(queue)?)?;
                check_fit(&queue, consume, &spec)?;
                self.core.consume(self.channel.id, &queue.name, spec)?
            }
        };
        self.reply_unless(consume.no_wait, &BasicConsumeOk { consumer_tag: &tag });
        self.channel.consumers.insert(tag.clone(), consumer);
        self.channel.tags.insert(consumer, tag);
        Ok(())
    }

    fn consume_direct_replies(&mut self, spec: ConsumerSpec) -> Result<ConsumerId, Exception> {
        if !spec.auto_ack {
            return Err(Exception::precondition("reply consumer cannot acknowledge"));
        }
        if self.channel.direct_replies.is_some() {
            return Err(Exception::precondition("reply consumer already set"));
        }
        let mut queue = QueueSpec::default();
        (queue.exclusive, queue.auto_delete) = (true, true);
        let name = self.core.on_behalf(|core| core.declare_unnamed_queue(DIRECT_REPLY_PREFIX, queue))?.name;
        let consumer = self.core.on_behalf(|core| core.consume(self.channel.id, &name, spec))?;
        self.channel.direct_replies = Some((consumer, name));
        Ok(consumer)
    }

    pub fn cancel(&mut self, cancel: BasicCancel<'_>) {
        let consumer = self.channel.consumers.get(cancel.consumer_tag).copied();
        if let Some(consumer) = consumer {
            self.channel.drop_consumer(cancel.consumer_tag, consumer);
            self.core.cancel(consumer);
            self.reply_frames(Vec::new(), After::ForgetConsumer(consumer));
        }
        self.reply_unless(cancel.no_wait, &BasicCancelOk { consumer_tag: cancel.consumer_tag });
    }

    pub fn get(&mut self, get: BasicGet<'_>) -> Result<(), Exception> {
        self.channel.flush_confirms(self.core);
        self.channel.get_no_ack = get.no_ack;
        if !self.core.get(self.channel.id, &self.queue_name(get.queue)?, get.no_ack)? {
            self.reply(&BasicGetEmpty {});
        }
        Ok(())
    }

    /// With `multiple`, tag 0 stands for everything that is unsettled, which may be nothing.
    pub fn settle(&mut self, tag: u64, multiple: bool, outcome: Outcome) -> Result<(), Exception> {
        let (channel, transaction) = (self.channel.id, self.channel.transaction());
        let known = match (multiple, tag) {
            (false, _) => self.core.settle(channel, tag..=tag, outcome, transaction)? > 0,
            (true, 0) => self.core.settle(channel, 1..=u64::MAX, outcome, transaction).map(|_| true)?,
            (true, _) => {
                self.core.is_unsettled(channel, tag) && self.core.settle(channel, 1..=tag, outcome, transaction)? > 0
            }
        };
        if known { Ok(()) } else { Err(Exception::precondition(format_args!("unknown delivery tag {tag}"))) }
    }

    pub fn refuse(&mut self, tag: u64, multiple: bool, requeue: bool) -> Result<(), Exception> {
        self.settle(tag, multiple, if requeue { Outcome::Requeue } else { Outcome::Reject(None) })
    }

    pub fn recover(&mut self, requeue: bool) -> Result<(), Exception> {
        if !requeue {
            return Err(Exception::not_implemented("requeue=false"));
        }
        self.core.settle(self.channel.id, 1..=u64::MAX, Outcome::Requeue, None)?;
        Ok(())
    }
}
