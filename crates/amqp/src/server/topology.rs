//! Queues, exchanges and bindings. The core checks names and arguments; this adds AMQP's shorthands for names.

use std::borrow::Cow;

use junctionmq_core::{BindingSpec, DeleteIf, ExchangeSpec, QueueInfo, QueueSpec, Target};

use super::Exception;
use super::channel::Command;
use super::consume::{DIRECT_REPLY_PREFIX, DIRECT_REPLY_TO};
use crate::wire::method::{
    ExchangeDeclare, ExchangeDeclareOk, ExchangeDelete, ExchangeDeleteOk, QueueBind, QueueBindOk, QueueDeclare,
    QueueDeclareOk, QueueDelete, QueueDeleteOk, QueuePurge, QueuePurgeOk, QueueUnbind, QueueUnbindOk,
};
use crate::wire::{FieldTable, ReplyCode};

const GENERATED_PREFIX: &str = "amq.gen-";

/// RabbitMQ drops line breaks from names, so a name that was read from a file still works.
fn without_line_breaks(name: &str) -> Cow<'_, str> {
    if name.contains(['\r', '\n']) { name.replace(['\r', '\n'], "").into() } else { name.into() }
}

/// A count in the 32 bits that AMQP has for it.
pub(super) fn count(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

impl Command<'_, '_> {
    /// The queue that a method means. The empty name is the one last declared on the channel.
    pub fn queue_name<'n>(&self, name: &'n str) -> Result<Cow<'n, str>, Exception> {
        match (name, &self.channel.last_queue) {
            ("", Some(last)) => Ok(last.to_string().into()),
            ("", None) => Err(Exception::new(ReplyCode::NotFound, "no previously declared queue")),
            _ => Ok(without_line_breaks(name)),
        }
    }

    pub fn declare_queue(&mut self, declare: QueueDeclare<'_>) -> Result<(), Exception> {
        // Spring AMQP probes for direct replies in this way, and a responder whether its caller is still there.
        if declare.queue == DIRECT_REPLY_TO
            || (declare.queue.starts_with(DIRECT_REPLY_PREFIX) && self.core.exists(Target::Queue(declare.queue)))
        {
            let declared = QueueDeclareOk { queue: declare.queue, message_count: 0, consumer_count: 1 };
            self.reply_unless(declare.no_wait, &declared);
            return Ok(());
        }
        let QueueInfo { name, ready, consumers, .. } = self.find_or_create_queue(declare)?;
        let declared = QueueDeclareOk { queue: &name, message_count: count(ready), consumer_count: count(consumers) };
        self.reply_unless(declare.no_wait, &declared);
        self.channel.last_queue = Some(name);
        Ok(())
    }

    fn find_or_create_queue(&mut self, declare: QueueDeclare<'_>) -> Result<QueueInfo, Exception> {
        if declare.passive {
            return Ok(self.core.queue(&self.queue_name(declare.queue)?)?);
        }
        let mut spec = QueueSpec::default();
        spec.durable = declare.durable;
        spec.exclusive = declare.exclusive;
        spec.auto_delete = declare.auto_delete;
        spec.arguments = declare.arguments.into();
        Ok(match &*without_line_breaks(declare.queue) {
            "" => self.core.declare_unnamed_queue(GENERATED_PREFIX, spec)?,
            name => self.core.declare_queue(name, spec)?,
        })
    }

    pub fn purge_queue(&mut self, purge: QueuePurge<'_>) -> Result<(), Exception> {
        let purged = self.core.purge_queue(&self.queue_name(purge.queue)?)?;
        self.reply_unless(purge.no_wait, &QueuePurgeOk { message_count: count(purged) });
        Ok(())
    }

    pub fn delete_queue(&mut self, delete: QueueDelete<'_>) -> Result<(), Exception> {
        let condition = DeleteIf { unused: delete.if_unused, empty: delete.if_empty };
        let deleted = self.core.delete_queue(&self.queue_name(delete.queue)?, condition)?;
        self.reply_unless(delete.no_wait, &QueueDeleteOk { message_count: count(deleted) });
        Ok(())
    }

    pub fn declare_exchange(&mut self, declare: ExchangeDeclare<'_>) -> Result<(), Exception> {
        let name = without_line_breaks(declare.exchange);
        if declare.passive {
            self.core.check_exchange(&name)?;
        } else {
            let mut spec = ExchangeSpec::new(declare.kind);
            spec.durable = declare.durable;
            spec.auto_delete = declare.auto_delete;
            spec.internal = declare.internal;
            spec.arguments = declare.arguments.into();
            self.core.declare_exchange(&name, spec)?;
        }
        self.reply_unless(declare.no_wait, &ExchangeDeclareOk {});
        Ok(())
    }

    pub fn delete_exchange(&mut self, delete: ExchangeDelete<'_>) -> Result<(), Exception> {
        let condition = DeleteIf { unused: delete.if_unused, empty: false };
        self.core.delete_exchange(&without_line_breaks(delete.exchange), condition)?;
        self.reply_unless(delete.no_wait, &ExchangeDeleteOk {});
        Ok(())
    }

    pub fn bind_queue(&mut self, bind: QueueBind<'_>) -> Result<(), Exception> {
        self.bind(true, bind.exchange, Target::Queue(bind.queue), bind.routing_key, bind.arguments)?;
        self.reply_unless(bind.no_wait, &QueueBindOk {});
        Ok(())
    }

    pub fn unbind_queue(&mut self, unbind: QueueUnbind<'_>) -> Result<(), Exception> {
        self.bind(false, unbind.exchange, Target::Queue(unbind.queue), unbind.routing_key, unbind.arguments)?;
        self.reply(&QueueUnbindOk {});
        Ok(())
    }

    /// Makes a binding present or absent. Where the queue's name and the key are both empty, the name is the key too.
    pub fn bind(
        &mut self,
        present: bool,
        source: &str,
        destination: Target<'_>,
        key: &str,
        arguments: FieldTable<'_>,
    ) -> Result<(), Exception> {
        let (name, target): (_, fn(_) -> _) = match destination {
            Target::Queue(queue) => (self.queue_name(queue)?, Target::Queue),
            Target::Exchange(exchange) => (without_line_breaks(exchange), Target::Exchange),
        };
        let binding = BindingSpec {
            source: &without_line_breaks(source),
            destination: target(&name),
            key: if key.is_empty() && destination == Target::Queue("") { &name } else { key },
            arguments: arguments.into(),
        };
        Ok(if present { self.core.bind(binding) } else { self.core.unbind(binding) }?)
    }
}
