//! Declares a group's queues, consumes them, and acknowledges what the workers have settled.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_amqp::wire::method::{
    BasicAck, BasicConsume, BasicQos, ChannelOpen, QueueBind, QueueDeclare, QueueDelete,
};
use junctionmq_amqp::wire::{Field, ReplyCode, TableBuf};
use tokio::time::{Instant, sleep_until};

use super::connection::{ASIDE, CHANNEL, Connection, Event};
use crate::Result;
use crate::backend::{Intake, Source, side_queue};
use crate::engine::{Route, Running, Unsettled};
use crate::stamps::unique_id;
use crate::tags::{Subscription, Tags};

/// The channel on which a member shows what it subscribes to.
const MEMBERSHIP_CHANNEL: u16 = 2;
const STANDBY_POLL: Duration = Duration::from_millis(500);

struct Receiver {
    connection: Connection,
    intake: Arc<Intake>,
    unsettled: Unsettled,
    /// The queue of new messages, and that of the ones that wait.
    queue: Option<String>,
    aside: Option<String>,
    /// When to ask again for a queue that another member has to itself.
    standby_until: Option<Instant>,
}

pub async fn open(intake: Arc<Intake>) -> Result<Running> {
    let (entry, mut connection) = (&intake.entry, Connection::open(&intake.entry).await?);
    let (queue, aside) = match &intake.source {
        Source::Checks => (None, side_queue(entry, Route::Half)),
        Source::Topics(subscription) => {
            if !entry.broadcast && entry.refuse_conflicts {
                join(&mut connection, &intake, subscription).await?;
            }
            let queue = subscribe(&mut connection, &intake, subscription).await?;
            (Some(queue), side_queue(entry, Route::Retry).filter(|_| !entry.broadcast))
        }
    };
    if let Some(queue) = &aside {
        connection.call(CHANNEL, &QueueDeclare { queue, durable: true, ..Default::default() }).await?;
    }
    let mut receiver =
        Receiver { connection, intake, unsettled: Unsettled::default(), queue, aside, standby_until: None };
    receiver.consume().await?;
    Ok(Box::pin(receiver.run()))
}

/// AMQP cannot list bindings or consumers. So every member consumes an empty queue that lives as long as any of them,
/// and has their subscription's fingerprint as an argument. The broker refuses to declare it with another.
async fn join(connection: &mut Connection, intake: &Intake, subscription: &Subscription) -> Result<()> {
    let (queue, mut arguments) = (&*format!("{}.members", intake.entry.group), TableBuf::default());
    arguments.push("x-queue-type", "classic");
    arguments.push("x-max-length", Field::I64((intake.fingerprint(subscription) >> 33).cast_signed()));
    let declare =
        QueueDeclare { queue, durable: true, auto_delete: true, arguments: arguments.as_table(), ..Default::default() };
    let consume = BasicConsume { queue, consumer_tag: "member", no_ack: true, ..Default::default() };
    connection.call(MEMBERSHIP_CHANNEL, &ChannelOpen {}).await?;
    // Members that come and go meanwhile can spoil an attempt.
    for _ in 0..5 {
        match connection.attempt(MEMBERSHIP_CHANNEL, &declare).await? {
            Ok(_) if connection.attempt(MEMBERSHIP_CHANNEL, &consume).await?.is_ok() => return Ok(()),
            Ok(_) => {}
            Err(refusal) if refusal.is(ReplyCode::PreconditionFailed) => {
                if let Ok(1..) =
                    connection.attempt(MEMBERSHIP_CHANNEL, &QueueDeclare { passive: true, ..declare }).await?
                {
                    return Err(
                        intake.conflict(subscription, "other topics or tags, another exchange or another order")
                    );
                }
                // It outlived its members in a crash of the broker.
                let delete = QueueDelete { queue, if_unused: true, ..Default::default() };
                let _ = connection.attempt(MEMBERSHIP_CHANNEL, &delete).await?;
            }
            Err(_) => break,
        }
    }
    tracing::warn!(queue, "cannot compare this member's subscription with the others'");
    Ok(())
}

/// Returns the queue. Bindings know only tags, so the engine passes over the messages of other topics.
async fn subscribe(connection: &mut Connection, intake: &Intake, subscription: &Subscription) -> Result<String> {
    let (entry, mut arguments) = (&intake.entry, TableBuf::default());
    connection.ensure_exchange(entry).await?;
    let queue = if entry.broadcast { format!("{}.{}", entry.group, unique_id()) } else { entry.group.clone() };
    if !entry.broadcast {
        // Nothing here rejects a message. The Java library declares the queue so, and both must agree.
        arguments.push("x-dead-letter-exchange", format!("retry-letter-{}", entry.exchange).as_str());
    }
    let (durable, exclusive, arguments) = (!entry.broadcast, entry.broadcast, arguments.as_table());
    let declare = QueueDeclare { queue: &queue, durable, exclusive, arguments, ..Default::default() };
    match connection.attempt(CHANNEL, &declare).await? {
        // An operator made it, perhaps as a quorum queue.
        Err(refusal) if refusal.is(ReplyCode::PreconditionFailed) => {}
        declared => drop(declared?),
    }
    for tags in subscription.values() {
        for routing_key in if *tags == Tags::All { vec!["#"] } else { tags.named() } {
            let bind = QueueBind { queue: &queue, exchange: &entry.exchange, routing_key, ..Default::default() };
            connection.call(CHANNEL, &bind).await?;
        }
    }
    Ok(queue)
}

impl Receiver {
    /// RabbitMQ deals a queue out message by message. To keep order there, one member has it and the others stand by.
    async fn consume(&mut self) -> Result<()> {
        let (entry, connection) = (&self.intake.entry, &mut self.connection);
        connection.call(CHANNEL, &BasicQos { prefetch_count: entry.prefetch, ..Default::default() }).await?;
        if let Some(queue) = &self.queue {
            let exclusive = entry.ordered && !connection.is_junctionmq;
            match connection
                .attempt(CHANNEL, &BasicConsume { queue, consumer_tag: "group", exclusive, ..Default::default() })
                .await?
            {
                Err(refusal) if exclusive && refusal.is(ReplyCode::AccessRefused) && refusal.mentions("exclusive") => {
                    self.standby_until = Some(Instant::now() + STANDBY_POLL);
                    return Ok(());
                }
                consuming => drop(consuming?),
            }
        }
        if let Some(queue) = &self.aside {
            connection.call(CHANNEL, &BasicConsume { queue, consumer_tag: ASIDE, ..Default::default() }).await?;
        }
        self.standby_until = None;
        Ok(())
    }

    async fn run(mut self) -> Result<()> {
        let intake = self.intake.clone();
        let mut closing = std::pin::pin!(intake.closing.cancelled());
        loop {
            while let Some(event) = self.connection.next_event()? {
                if let Event::ChannelClosed(refusal) = event {
                    return Err(refusal.into());
                }
            }
            let deliveries = self.connection.deliveries.drain(..);
            let jobs: Vec<_> = deliveries.map(|(tag, envelope)| self.unsettled.add(tag, envelope)).collect();
            intake.jobs.push(jobs);
            self.acknowledge();
            let standby_until = self.standby_until;
            tokio::select! {
                biased;
                () = &mut closing => break,
                () = async { sleep_until(standby_until.expect("a standby")).await }, if standby_until.is_some() => self.consume().await?,
                transferred = self.connection.socket.transfer() => transferred?,
                () = self.unsettled.changed() => {}
            }
        }
        self.acknowledge();
        self.connection.close().await
    }

    /// One frame covers all that have nothing unsettled before them.
    fn acknowledge(&mut self) {
        let (settled, oldest) = (self.unsettled.take_settled(), self.unsettled.oldest().unwrap_or(u64::MAX));
        let (run, scattered) = settled.split_at(settled.partition_point(|tag| *tag < oldest));
        for (tag, multiple) in
            run.last().map(|tag| (tag, true)).into_iter().chain(scattered.iter().map(|tag| (tag, false)))
        {
            self.connection.write(CHANNEL, &BasicAck { delivery_tag: *tag, multiple });
        }
    }
}
