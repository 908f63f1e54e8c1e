//! Consumes a group's queues, and acknowledges what the workers have settled.
//!
//! Tags are compared in the engine: a selector would leave the other messages in the queue for ever.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_openwire::wire::{
    AckType, Command, ConnectionId, ConsumerId, ConsumerInfo, Destination, DestinationInfo, DestinationKind,
    DestinationOperation, MessageAck, MessageId, RemoveInfo,
};
use tokio::time::timeout;

use super::connection::{Connection, SESSION};
use super::message;
use crate::Result;
use crate::backend::{Intake, Source, side_queue};
use crate::engine::{Route, Running, Unsettled};
use crate::tags::{Subscription, fingerprint};

/// The number of the consumer of advisories. The others have their places in [`Receiver::consumers`].
const ADVISORIES: i64 = 1 << 32;
/// How long a broker that has advisories switched off is waited for.
const ADVISORY_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PREFETCH: i32 = i16::MAX as i32;

struct Receiver {
    connection: Connection,
    intake: Arc<Intake>,
    /// Each with its topic, unless it is on a side queue.
    consumers: Vec<(Destination, Option<String>)>,
    unsettled: Unsettled,
    /// The consumer and the id of each delivery, by the tag that it is given here.
    delivered: HashMap<u64, (usize, Option<MessageId>)>,
    last_tag: u64,
}

pub async fn open(intake: Arc<Intake>) -> Result<Running> {
    let entry = &intake.entry;
    let aside = |route| side_queue(entry, route).map(|name| (message::queue(&name), None));
    let (mut connection, consumers): (_, Vec<_>) = match &intake.source {
        Source::Checks => (Connection::open(entry, "ID:jmq-").await?, aside(Route::Half).into_iter().collect()),
        Source::Topics(subscription) => {
            let of_topic = |topic: &String| match message::topic(topic) {
                virtual_topic if entry.broadcast => (virtual_topic, Some(topic.clone())),
                Destination { name, .. } => {
                    (message::queue(&format!("Consumer.{}.{name}", entry.group)), Some(topic.clone()))
                }
            };
            let retries = aside(Route::Retry).filter(|_| !entry.broadcast);
            (join(&intake, subscription).await?, subscription.keys().map(of_topic).chain(retries).collect())
        }
    };
    for (place, (destination, _)) in consumers.iter().enumerate() {
        let consumer = consumer_info(&connection, place as i64, destination.clone(), entry.prefetch.into());
        connection.call(consumer).await?;
    }
    let (unsettled, delivered) = Default::default();
    Ok(Box::pin(Receiver { connection, intake, consumers, unsettled, delivered, last_tag: 0 }.run()))
}

fn consumer_id(connection: &Connection, value: i64) -> ConsumerId {
    ConsumerId { connection_id: connection.id.clone(), session_id: SESSION, value }
}

fn consumer_info(connection: &Connection, number: i64, destination: Destination, prefetch: i32) -> Box<ConsumerInfo> {
    Box::new(ConsumerInfo {
        consumer_id: Some(consumer_id(connection, number)),
        destination: Some(destination),
        prefetch_size: prefetch.min(MAX_PREFETCH),
        dispatch_async: true,
        ..ConsumerInfo::default()
    })
}

/// Connects as a member. Each makes a temporary queue, whose name has the fingerprints of its group and subscription.
/// The broker announces all such queues, the new one last, and deletes each with its connection.
async fn join(intake: &Intake, subscription: &Subscription) -> Result<Connection> {
    let entry = &intake.entry;
    let group = format!("ID:jmq-{:016x}-", fingerprint(&entry.group));
    let alike = format!("{group}{:016x}-", intake.fingerprint(subscription));
    let mut connection = Connection::open(entry, &alike).await?;
    if entry.broadcast || !entry.refuse_conflicts {
        return Ok(connection);
    }
    let topic = Destination { kind: DestinationKind::Topic, name: "ActiveMQ.Advisory.TempQueue".into() };
    let own = Destination { kind: DestinationKind::TempQueue, name: format!("{}:1", connection.id).into() };
    let create = DestinationInfo {
        connection_id: Some(ConnectionId { value: connection.id.clone() }),
        destination: Some(own.clone()),
        ..DestinationInfo::default()
    };
    let watch = consumer_info(&connection, ADVISORIES, topic, MAX_PREFETCH);
    let may_look = connection.attempt(watch).await?.is_none() && connection.attempt(create).await?.is_none();
    match timeout(if may_look { ADVISORY_TIMEOUT } else { Duration::ZERO }, announced_before(&mut connection, &own))
        .await
    {
        Ok(others) => {
            if others?.iter().any(|other| other.name.starts_with(&group) && !other.name.starts_with(&alike)) {
                connection.close().await?;
                return Err(intake.conflict(subscription, "other topics or tags, or another order"));
            }
        }
        Err(_) => tracing::warn!("the broker sends no advisories, so the members' subscriptions are not compared"),
    }
    let object_id = Some(consumer_id(&connection, ADVISORIES).into());
    connection.attempt(RemoveInfo { object_id, last_delivered_sequence_id: -1 }).await?;
    Ok(connection)
}

async fn announced_before(connection: &mut Connection, own: &Destination) -> Result<Vec<Destination>> {
    let mut alive = Vec::new();
    loop {
        while connection.next_response()?.is_some() {}
        for subject in connection.dispatches.drain(..).filter_map(|dispatch| dispatch.message?.data_structure) {
            let Command::DestinationInfo(DestinationInfo { destination: Some(queue), operation, .. }) = *subject else {
                continue;
            };
            match operation {
                DestinationOperation::Add if queue == *own => return Ok(alive),
                DestinationOperation::Add => alive.push(queue),
                DestinationOperation::Remove => alive.retain(|other| *other != queue),
            }
        }
        connection.socket.transfer().await?;
    }
}

impl Receiver {
    async fn run(mut self) -> Result<()> {
        let intake = self.intake.clone();
        let mut closing = std::pin::pin!(intake.closing.cancelled());
        loop {
            while self.connection.next_response()?.is_some() {}
            self.hand_over();
            self.acknowledge()?;
            tokio::select! {
                biased;
                () = &mut closing => break,
                transferred = self.connection.socket.transfer() => transferred?,
                () = self.unsettled.changed() => {}
            }
        }
        self.acknowledge()?;
        self.connection.close().await
    }

    fn hand_over(&mut self) {
        let mut jobs = Vec::new();
        for dispatch in self.connection.dispatches.drain(..) {
            let place = dispatch.consumer_id.and_then(|id| usize::try_from(id.value).ok());
            let Some((place, message)) = place.filter(|place| *place < self.consumers.len()).zip(dispatch.message)
            else {
                continue;
            };
            self.last_tag += 1;
            self.delivered.insert(self.last_tag, (place, message.message_id.clone()));
            jobs.push(self.unsettled.add(self.last_tag, message::read(*message, self.consumers[place].1.as_deref())));
        }
        self.intake.jobs.push(jobs);
    }

    /// One command covers a consumer's messages that have nothing unsettled before them.
    fn acknowledge(&mut self) -> Result<()> {
        let (settled, oldest) = (self.unsettled.take_settled(), self.unsettled.oldest().unwrap_or(u64::MAX));
        let mut acks = Vec::<(usize, MessageAck)>::new();
        for (tag, (place, id)) in settled.into_iter().filter_map(|tag| Some((tag, self.delivered.remove(&tag)?))) {
            match acks.last_mut() {
                Some((of, ack)) if *of == place && tag < oldest => {
                    (ack.ack_type, ack.last_message_id) = (AckType::Standard, id);
                    ack.message_count += 1;
                }
                _ => {
                    let ack = MessageAck {
                        destination: Some(self.consumers[place].0.clone()),
                        consumer_id: Some(consumer_id(&self.connection, place as i64)),
                        ack_type: AckType::Individual,
                        first_message_id: id.clone(),
                        last_message_id: id,
                        message_count: 1,
                        ..MessageAck::default()
                    };
                    acks.push((place, ack));
                }
            }
        }
        for (_, ack) in acks {
            self.connection.write(Box::new(ack), false)?;
        }
        Ok(())
    }
}
