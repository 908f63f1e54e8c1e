//! Sends messages side by side, and those of one order key one after another, since a broker reorders what it gets at
//! once. It also hears the brokers' checks of half messages.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use junctionmq_rocketmq::wire::code::request::CHECK_TRANSACTION;
use junctionmq_rocketmq::wire::code::response::{NO_TOPIC, SUCCESS, SYSTEM_ERROR, UNAVAILABLE};
use junctionmq_rocketmq::wire::{OffsetId, StoredMessage};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::cluster::{Cluster, Queue, SOON, TEMPLATE_TOPIC};
use super::dialect::qualified;
use super::link::Frame;
use super::message::{self, NEW_TOPIC_QUEUES};
use crate::backend::Origin;
use crate::config::{Address, Entry};
use crate::engine::{Backoff, Dispatcher, Outbox, Parcel, Route, Running, Unsettled};
use crate::message::Envelope;
use crate::stamps::random_bits;
use crate::tags::java_hash;
use crate::{Error, ErrorKind, Result};

/// A broker answers "busy" to sends that have queued for 200 ms.
const MAX_IN_FLIGHT: usize = 64;
const BUSY: i32 = 2;
/// The broker has the message, but its disk or its replica has not said so in time.
const NOT_SAFE: [i32; 3] = [10, 11, 12];
/// Once the first check is due, RocketMQ 5 takes an outcome only as the answer to one. A local transaction that has
/// committed must have its message all the same.
const TOO_LATE: i32 = 604;
/// Beyond this many, checks are passed over, and the broker asks again.
const MAX_WAITING_CHECKS: usize = 2000;

struct Sender {
    cluster: Arc<Cluster>,
    outbox: Arc<Outbox>,
    turn: AtomicUsize,
}

enum Failure {
    /// Nothing went out.
    NotSent(Error),
    /// It went out, and may be sent again.
    NotConfirmed(Error),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::Unreachable { Self::NotSent(error) } else { Self::Final(error) }
    }
}

pub async fn open(outbox: Arc<Outbox>, checks: Option<Arc<Dispatcher>>) -> Result<Running> {
    let (entry, waiting, is_checked) = (outbox.entry.clone(), Mutex::default(), checks.is_some());
    let cluster = Cluster::open(outbox.entry.clone(), move |address, frame| {
        if let Some((checks, frame)) = checks.as_ref().zip(frame.filter(|frame| frame.code == CHECK_TRANSACTION)) {
            take_check(&entry, address, &frame, checks, &mut waiting.lock());
        }
    });
    let cluster = cluster.await?;
    // Checks go to any registered member of the group, so a publisher that cannot answer them stays out.
    if is_checked {
        cluster.present_as(json!([{"groupName": cluster.group}]), json!([]));
    }
    cluster.register().await?;
    let sender = Sender { cluster, outbox, turn: (random_bits() as u16 as usize).into() };
    Ok(Box::pin(async move {
        tokio::select! {
            () = sender.run() => {}
            () = sender.cluster.stay_registered() => {}
        }
        if is_checked {
            sender.cluster.unregister("producerGroup").await;
        }
        Ok(())
    }))
}

fn take_check(
    entry: &Entry,
    address: &Address,
    check: &Frame,
    checks: &Dispatcher,
    (waiting, count): &mut (Unsettled, u64),
) {
    waiting.take_settled();
    let halves = StoredMessage::decode_all(&check.body).unwrap_or_default();
    let Some(half) = halves.first().filter(|_| waiting.count() < MAX_WAITING_CHECKS) else { return };
    let origin = Origin {
        log_offset: check.number("commitLogOffset").unwrap_or(half.id.offset),
        queue_offset: check.number("tranStateTableOffset").unwrap_or(half.queue_offset),
        transaction_id: check.text("transactionId").map(str::to_owned),
        ..message::origin(half, check.text("bname").unwrap_or_default(), address)
    };
    *count += 1;
    checks.push([waiting.add(*count, Envelope { is_set_aside: true, ..message::read(&entry.broker, half, origin) })]);
}

fn order_key(parcel: &Parcel) -> Option<&str> {
    parcel.delivery.order_key().filter(|_| parcel.route == Route::Topic)
}

impl Sender {
    async fn run(&self) {
        let (mut flying, mut ready) = (FuturesUnordered::new(), VecDeque::new());
        let mut behind = HashMap::<String, VecDeque<Parcel>>::new();
        loop {
            while flying.len() < MAX_IN_FLIGHT
                && let Some(parcel) = ready.pop_front()
            {
                flying.push(self.deliver(parcel));
            }
            tokio::select! {
                has_more = self.outbox.wait(), if ready.is_empty() => {
                    if !has_more {
                        return;
                    }
                    for parcel in self.outbox.take() {
                        match order_key(&parcel).map(|key| (key, behind.get_mut(key))) {
                            Some((_, Some(line))) => line.push_back(parcel),
                            Some((key, None)) => {
                                behind.insert(key.to_owned(), VecDeque::new());
                                ready.push_back(parcel);
                            }
                            None => ready.push_back(parcel),
                        }
                    }
                }
                Some(done) = flying.next() => if let Some(key) = order_key(&done) {
                    match behind.get_mut(key).and_then(VecDeque::pop_front) {
                        Some(next) => ready.push_front(next),
                        None => drop(behind.remove(key)),
                    }
                },
            }
        }
    }

    /// Tries for as long as the outbox waits for the message.
    async fn deliver(&self, parcel: Parcel) -> Parcel {
        let (ticket, mut backoff, mut has_failed) = (parcel.ticket, Backoff::default(), false);
        while self.outbox.is_awaited(ticket) {
            match self.attempt(&parcel, has_failed).await {
                Ok(origin) => self.outbox.settle([ticket], Ok(origin)),
                Err(Failure::Final(error)) => self.outbox.settle([ticket], Err(error)),
                Err(Failure::NotSent(error)) => self.outbox.set_trouble(Some(error)),
                Err(Failure::NotConfirmed(error)) => self.outbox.count_failure(ticket, &error),
            }
            if self.outbox.is_awaited(ticket) {
                has_failed = true;
                sleep(backoff.next().min(SOON)).await;
            }
        }
        parcel
    }

    async fn attempt(
        &self,
        Parcel { ticket, route, delivery }: &Parcel,
        has_failed: bool,
    ) -> Result<Option<Arc<Origin>>, Failure> {
        let (entry, envelope) = (&self.outbox.entry, &*delivery.0);
        let origin = envelope.origin.as_ref().filter(|_| !matches!(route, Route::Topic | Route::Half));
        let (link, request, queue) = match origin {
            Some(origin) => {
                let address = self.cluster.address_of(&origin.broker_name).unwrap_or_else(|_| origin.address.clone());
                (self.cluster.link(&address).await?, message::follow_up(entry, envelope, origin, *route), None)
            }
            None => {
                let queue = self.choose_queue(envelope, has_failed).await?;
                let link = self.cluster.link(&self.cluster.address_of(&queue.broker)?).await?;
                let request = message::send(entry, envelope, *route, &queue, link.version.load(Relaxed))?;
                (link, request, Some(queue))
            }
        };
        if !self.outbox.mark_out(*ticket) {
            return Ok(None);
        }
        // The outbox has the say on time. This only ends the wait for a message that it has given up.
        let limit = entry.send_timeout.max(entry.broker.handshake_timeout);
        let mut response = link.call(&entry.broker, &request, limit).await.map_err(Failure::NotConfirmed)?;
        let second_way = match (origin, route, response.code) {
            (Some(origin), _, TOO_LATE) => {
                Some(message::follow_up(entry, &Envelope { is_set_aside: true, ..envelope.clone() }, origin, *route))
            }
            (Some(origin), Route::Retry | Route::DeadLetter, 1..) => {
                let queue = Queue { broker: origin.broker_name.clone(), id: 0 };
                Some(message::send(entry, envelope, *route, &queue, link.version.load(Relaxed))?)
            }
            _ => None,
        };
        if let Some(request) = second_way {
            response = link.call(&entry.broker, &request, limit).await.map_err(Failure::NotConfirmed)?;
        }
        match (response.code, queue.filter(|_| *route == Route::Half)) {
            (SUCCESS, None) => Ok(None),
            (SUCCESS, Some(queue)) => {
                let no_id = || ErrorKind::Unconfirmed.because("the broker gave the half message no id");
                Ok(Some(Arc::new(Origin {
                    broker_name: queue.broker,
                    address: link.address.clone(),
                    topic: qualified(&entry.broker, delivery.topic()),
                    log_offset: response.text("msgId").and_then(OffsetId::parse).ok_or_else(no_id)?.offset,
                    queue_offset: response.number("queueOffset")?,
                    transaction_id: response.text("transactionId").map(str::to_owned),
                })))
            }
            (code, _) if NOT_SAFE.contains(&code) => {
                Err(Failure::NotConfirmed(response.refusal().of_kind(ErrorKind::Unconfirmed)))
            }
            (SYSTEM_ERROR | BUSY | UNAVAILABLE | NO_TOPIC, _) if !response.is_denial() => {
                Err(Failure::NotConfirmed(response.refusal()))
            }
            _ => Err(Failure::Final(response.refusal())),
        }
    }

    /// An order key always has the same queue. Other messages take turns, so a resend goes elsewhere.
    async fn choose_queue(&self, envelope: &Envelope, has_failed: bool) -> Result<Queue, Failure> {
        let broker = &self.outbox.entry.broker;
        let (topic, max_age) =
            (qualified(broker, &envelope.message.topic), if has_failed { SOON } else { broker.route_interval });
        let pick = |queues: &[&Queue]| {
            let place = match envelope.message.order_key() {
                Some(key) => java_hash(key).unsigned_abs() as usize,
                None => self.turn.fetch_add(1, Relaxed),
            };
            place.checked_rem(queues.len()).map(|place| queues[place].clone())
        };
        let queue = match self.cluster.route(&topic, max_age).await? {
            Some(queues) => pick(&Vec::from_iter(&queues.writable)),
            None => self.cluster.route(TEMPLATE_TOPIC, max_age).await.ok().flatten().and_then(|template| {
                pick(&Vec::from_iter(template.writable.iter().filter(|queue| queue.id < NEW_TOPIC_QUEUES)))
            }),
        };
        // It is also how a name server looks whose brokers have not come back yet, so this is worth waiting out.
        let cause = format_args!("no broker takes messages for the topic {topic}; it may have to be created first");
        queue.ok_or(Failure::NotSent(ErrorKind::Refused.because(cause)))
    }
}
