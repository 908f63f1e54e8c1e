//! A producer and a consumer on whichever node leads, and the account of what they saw.
//!
//! Each numbered message goes to two queues at once. One is consumed as it fills, and the other is kept to the end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_cluster::{Cluster, Role};
use junctionmq_core::{Broker, ConsumerSpec, Delivery, Event, Flow, Outcome, Pacing, QueueSpec, Target};
use junctionmq_message::{Envelope, Message};
use parking_lot::Mutex;

const QUEUES: [&str; 2] = ["work", "kept"];
const PAUSE: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Account {
    pub is_sending: bool,
    pub sent: u64,
    pub confirmed: BTreeSet<u64>,
    pub received: BTreeSet<u64>,
    pub duplicates: u64,
    pub faults: Vec<String>,
}

pub fn body(number: u64) -> String {
    let repeats = if number.is_multiple_of(50) { 400 } else { 1 + number as usize % 30 };
    format!("{number} 号消息 ").repeat(repeats)
}

fn number_in(delivery: &Delivery) -> Option<u64> {
    let text = str::from_utf8(delivery.message().body).ok()?;
    text.split(' ').next()?.parse().ok().filter(|number| text == body(*number))
}

impl Account {
    /// `before` is what the same consumer got last.
    fn receive(&mut self, delivery: &Delivery, before: &mut u64) {
        let Some(number) = number_in(delivery).filter(|number| *number <= self.sent) else {
            return self.faults.push(format!("a message was invented: {delivery:?}"));
        };
        let is_overtaken = self.received.last().is_some_and(|last| *last > number);
        let is_new = self.received.insert(number);
        self.duplicates += u64::from(!is_new);
        if std::mem::replace(before, number) >= number || is_new && is_overtaken {
            self.faults.push(format!("message {number} came out of order"));
        } else if !is_new && !delivery.redelivered {
            self.faults.push(format!("message {number} came again, and was not marked"));
        }
    }
}

/// Uses the node for as long as it leads, each time that it does.
pub async fn follow(cluster: Cluster, account: Arc<Mutex<Account>>) {
    let (mut posts, mut used) = (cluster.posts(), 0);
    while let Ok(post) = posts.wait_for(|it| it.role == Role::Leader && it.serial != used).await.map(|it| it.clone()) {
        used = post.serial;
        work(&post.broker.unwrap(), &account).await;
    }
}

pub async fn work(broker: &Broker, account: &Mutex<Account>) -> Option<()> {
    let mut session = broker.operator().session::<u64>("/").ok()?;
    let (sending, receiving) = {
        let mut core = session.lock();
        for name in QUEUES {
            let mut spec = QueueSpec::default();
            spec.durable = true;
            core.declare_queue(name, spec).ok()?;
        }
        let channels = (core.open_channel(Pacing::Prefetch).ok()?, core.open_channel(Pacing::Prefetch).ok()?);
        let consumer = core.consume(channels.1, QUEUES[0], ConsumerSpec::default()).ok()?;
        core.set_prefetch(consumer, Some(20));
        channels
    };
    let (mut events, mut before, mut turns) = (Vec::new(), 0, tokio::time::interval(PAUSE));
    turns.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    loop {
        tokio::select! {
            closed = session.next(&mut events) => closed.ok()?,
            _ = turns.tick() => {
                let (mut account, mut core) = (account.lock(), session.lock());
                for _ in 0..3 * u8::from(account.is_sending && core.flow() == Flow::Open) {
                    account.sent += 1;
                    let (envelope, body) = (Envelope { persistent: true, ..Envelope::default() }, body(account.sent));
                    let message = Message { envelope, properties: &[], body: body.as_bytes() };
                    core.publish(sending, &QUEUES.map(Target::Queue), message, None).ok()?;
                    core.reply(sending, account.sent);
                }
            }
        }
        for event in events.drain(..) {
            match event {
                Event::Reply(_, number) => _ = account.lock().confirmed.insert(number),
                Event::Delivery(delivery) => {
                    account.lock().receive(&delivery, &mut before);
                    session.lock().settle(receiving, delivery.tag..=delivery.tag, Outcome::Accept, None).ok();
                }
                _ => {}
            }
        }
    }
}

/// The numbers in the queue that is kept, in its order. A message that is not intact is 0.
pub async fn kept(broker: Broker) -> Option<Vec<u64>> {
    let mut session = broker.operator().session::<u64>("/").ok()?;
    let mut spec = ConsumerSpec::default();
    (spec.browse, spec.auto_ack) = (true, true);
    let channel = session.lock().open_channel(Pacing::Prefetch).ok()?;
    session.lock().consume(channel, QUEUES[1], spec).ok()?;
    let (mut events, mut numbers) = (Vec::new(), Vec::new());
    loop {
        session.next(&mut events).await.ok()?;
        for event in events.drain(..) {
            match event {
                Event::Delivery(delivery) => numbers.push(number_in(&delivery).unwrap_or(0)),
                Event::Browsed(..) => return Some(numbers),
                _ => {}
            }
        }
    }
}
