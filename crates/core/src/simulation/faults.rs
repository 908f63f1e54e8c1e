//! Random traffic through power cuts, failed syncs, a full disk and kills, checked against a model.
//!
//! The model is a list of operations in the order that the broker took them, each adding items to queues and removing
//! others. After any restart the broker must hold exactly what some prefix of that list leaves, and the prefix must
//! take in every operation that was confirmed or whose message was delivered. `JUNCTIONMQ_SEEDS` sets how many runs.

mod mirror;
mod topics;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use junctionmq_log::{Disk, FaultyDisk};
use junctionmq_message::{Schedule, Table, Value};

use super::{Peer, Rig, dead_letters_to, edited, text};
use crate::engine::Flushed;
use crate::{
    BindingSpec, ConsumerSpec, Delivery, Event, ExchangeSpec, Outcome, Receipt, Target, TopicEvent, TopicSpec,
    TransactionId,
};

/// `rejecting` dead-letters into `dead`, and the model counts the two as one, so a move must be whole or absent.
/// Nothing reads `idle`, so its few messages pin old segments until they are compacted.
const QUEUES: [&str; 6] = ["plain", "rejecting", "dead", "quorum", "stream", "idle"];
/// Not a queue: its items are the prepared branches.
const PREPARED: &str = "prepared";
/// The most steps between two restarts.
const STEPS: usize = 450;

/// A queue and the id of a message in it.
type Item = (&'static str, u64);

#[derive(Debug, Clone, Default)]
struct Operation {
    adds: Vec<Item>,
    removes: Vec<Item>,
}

#[derive(Default)]
struct Model {
    operations: Vec<Operation>,
    /// So many operations must survive.
    promised: usize,
    /// The operation that added each item.
    added_by: BTreeMap<Item, usize>,
    /// Messages that may leave their order: delayed ones.
    unordered: BTreeSet<u64>,
    delivered: BTreeSet<(String, u64)>,
    branches: BTreeMap<u64, Operation>,
    /// The number of each message that was sent to the topic, and its last attempt that a pop saw.
    numbers: BTreeMap<Item, u64>,
    attempts: BTreeMap<u64, u32>,
}

impl Model {
    fn push(&mut self, operation: Operation) -> u64 {
        self.added_by.extend(operation.adds.iter().map(|item| (*item, self.operations.len())));
        self.operations.push(operation);
        self.operations.len() as u64
    }

    /// Cuts the list to the prefix that explains what was found.
    fn reconcile(&mut self, found: &BTreeSet<Item>) -> Result<(), String> {
        let (mut state, mut promised_state) = (BTreeSet::new(), BTreeSet::new());
        for length in 0..=self.operations.len() {
            if length == self.promised {
                promised_state = state.clone();
            }
            if length >= self.promised && state == *found {
                self.operations.truncate(length);
                self.promised = length;
                return Ok(());
            }
            if let Some(operation) = self.operations.get(length) {
                state.extend(&operation.adds);
                operation.removes.iter().for_each(|item| _ = state.remove(item));
            }
        }
        let (lost, extra): (Vec<_>, Vec<_>) =
            (promised_state.difference(found).collect(), found.difference(&promised_state).collect());
        Err(format!("no prefix fits; against what was promised, {lost:?} is lost and {extra:?} is extra"))
    }
}

fn body(id: u64) -> String {
    let mut rng = Rng::with_seed(id);
    let length = if rng.u8(..20) == 0 { 5000 } else { rng.usize(..600) };
    format!("{id} {}", rng.alphabetic().to_string().repeat(length))
}

fn id_of(text: &str) -> Result<u64, String> {
    let id = text.split(' ').next().and_then(|id| id.parse().ok()).filter(|id| body(*id) == text);
    Ok(id.ok_or("a body is damaged")?)
}

fn item(delivery: &Delivery) -> Result<Item, String> {
    let name = if &*delivery.queue == "dead" { "rejecting" } else { &*delivery.queue };
    Ok((QUEUES.into_iter().find(|queue| *queue == name).unwrap(), id_of(&text(delivery))?))
}

#[derive(Debug, Default)]
struct Coverage {
    restarts: usize,
    confirms: usize,
    compactions: usize,
    full_disks: usize,
    prepared_survivors: usize,
    repeated_pops: usize,
}

struct Run<'a> {
    rng: Rng,
    model: Model,
    next_id: u64,
    coverage: &'a mut Coverage,
}

/// One life of the broker.
struct Life {
    peer: Peer,
    unsettled: Vec<Delivery>,
    /// Popped messages, with their ids.
    leases: Vec<(Receipt, u64)>,
    transaction: Option<(TransactionId, u64, Operation)>,
}

impl Run<'_> {
    fn set_up(rig: &Rig) {
        let mut peer = rig.connect();
        for queue in QUEUES {
            let arguments = match queue {
                "rejecting" => dead_letters_to("dead"),
                "quorum" => [("x-queue-type", Value::from(queue)), ("x-delivery-limit", 1_000_000.into())].into(),
                "stream" => [("x-queue-type", queue)].into(),
                _ => Table::new(),
            };
            peer.declare(queue, arguments);
        }
        let mut core = peer.session.lock();
        core.declare_exchange("both", ExchangeSpec { durable: true, ..ExchangeSpec::new("fanout") }).unwrap();
        for destination in ["plain", "rejecting"].map(Target::Queue) {
            core.bind(BindingSpec { source: "both", destination, key: "", arguments: Table::new() }).unwrap();
        }
        core.declare_topic(super::topics::TOPIC, TopicSpec::new(3)).unwrap();
        drop(core);
        rig.run();
    }

    /// Runs traffic until the store fails or this life's steps are over.
    fn live(&mut self, rig: &Rig) -> Result<(), String> {
        let mut life = Life { peer: rig.connect(), unsettled: Vec::new(), leases: Vec::new(), transaction: None };
        for queue in ["plain", "rejecting", "dead", "quorum"] {
            life.peer.consume(queue, ConsumerSpec { prefetch: Some(self.rng.u32(1..20)), ..ConsumerSpec::default() });
        }
        match self.rng.u8(..4) {
            0 => rig.disk.fail_sync_after(self.rng.u64(..40)),
            1 => rig.disk.set_capacity(Some(rig.disk.used_bytes() + self.rng.u64(..20_000))),
            2 => {}
            _ => rig.disk.cut_power_after(self.rng.u64(..300)),
        }
        for _ in 0..self.rng.usize(..STEPS) {
            if !self.observe(&mut life)? {
                break;
            }
            self.step(rig, &mut life);
        }
        Ok(())
    }

    /// Takes in the events that are due. Returns `false` if the store has failed.
    fn observe(&mut self, life: &mut Life) -> Result<bool, String> {
        let mut events = Vec::new();
        let alive = life.peer.session.poll(&mut events).is_ok();
        for event in events {
            match event {
                Event::Reply(_, count) => {
                    self.model.promised = self.model.promised.max(count as usize);
                    self.coverage.confirms += 1;
                }
                Event::Delivery(delivery) => {
                    let item = item(&delivery)?;
                    if let Some(index) = self.model.added_by.get(&item) {
                        self.model.promised = self.model.promised.max(index + 1);
                    }
                    if !self.model.delivered.insert((delivery.queue.to_string(), item.1)) && !delivery.redelivered {
                        return Err(format!("{item:?} came again without the mark"));
                    }
                    life.unsettled.push(delivery);
                }
                Event::Topic(_, TopicEvent::Fetched(_, fetched)) => self.observe_pop(life, &fetched)?,
                _ => {}
            }
        }
        Ok(alive)
    }

    fn step(&mut self, rig: &Rig, life: &mut Life) {
        match self.rng.u8(..120) {
            0..30 => self.publish(life),
            30..60 => self.settle(life),
            60..66 => self.transact(life),
            66..68 => self.decide_branch(life),
            68..84 => self.coverage.full_disks += usize::from(rig.engine.flush() == Flushed::NoSpace),
            84..90 => _ = rig.engine.read(),
            90..95 => {
                rig.advance(self.rng.u64(..3000));
                rig.engine.lock().work();
            }
            95..99 => _ = rig.engine.keep(),
            99 => rig.disk.set_capacity(None),
            _ => self.use_topic(life),
        }
    }

    /// Adds an operation to the model, or to the open transaction, and perhaps asks for its confirm.
    fn record(&mut self, life: &mut Life, operation: Operation) {
        if let Some((_, _, whole)) = &mut life.transaction {
            whole.adds.extend(operation.adds);
            whole.removes.extend(operation.removes);
        } else if !operation.adds.is_empty() {
            let count = self.model.push(operation);
            life.peer.session.lock().reply(life.peer.channel, count);
        } else if !operation.removes.is_empty() {
            let count = self.model.push(operation);
            if self.rng.bool() {
                life.peer.session.lock().reply_last(life.peer.channel, count);
            }
        }
    }

    fn publish(&mut self, life: &mut Life) {
        // It ignores flow control, so that the log itself meets the full disk.
        self.next_id += 1;
        let (id, body) = (self.next_id, body(self.next_id));
        let (target, queues) = match self.rng.u8(..30) {
            0 => (Target::Queue("idle"), vec!["idle"]),
            1 => (Target::Queue("stream"), vec!["stream"]),
            2..8 => (Target::Queue("quorum"), vec!["quorum"]),
            8..16 => (Target::Exchange("both"), vec!["plain", "rejecting"]),
            _ => (Target::Queue("plain"), vec!["plain"]),
        };
        let (transient, delayed) = (self.rng.u8(..5) == 0, self.rng.u8(..10) == 0);
        let message = edited(&body, |envelope| {
            envelope.persistent = !transient;
            envelope.schedule = (delayed && !transient).then(|| Schedule::after_ms(self.rng.u64(1..5000)));
        });
        self.model.unordered.extend(delayed.then_some(id));
        let transaction = life.transaction.as_ref().map(|(transaction, ..)| *transaction);
        life.peer.session.lock().publish(life.peer.channel, &[target], message, transaction).unwrap();
        let kept = queues.into_iter().filter(|queue| !transient || matches!(*queue, "quorum" | "stream"));
        self.record(life, Operation { adds: kept.map(|queue| (queue, id)).collect(), removes: Vec::new() });
    }

    fn settle(&mut self, life: &mut Life) {
        if life.unsettled.is_empty() {
            return;
        }
        let delivery = life.unsettled.remove(self.rng.usize(..life.unsettled.len()));
        let outcome = match self.rng.u8(..10) {
            0 => Outcome::Requeue,
            1..5 if &*delivery.queue == "rejecting" => Outcome::Reject(None),
            _ => Outcome::Accept,
        };
        let item = item(&delivery).unwrap();
        let removes =
            Vec::from_iter((outcome == Outcome::Accept && self.model.added_by.contains_key(&item)).then_some(item));
        let transaction = life.transaction.as_ref().map(|(transaction, ..)| *transaction);
        life.peer.session.lock().settle(life.peer.channel, delivery.tag..=delivery.tag, outcome, transaction).unwrap();
        self.record(life, Operation { adds: Vec::new(), removes });
    }

    /// Begins a branch, or commits, prepares or rolls back the open one.
    fn transact(&mut self, life: &mut Life) {
        let (channel, mut core) = (life.peer.channel, life.peer.session.lock());
        let Some((transaction, xid, work)) = life.transaction.take() else {
            if self.rng.bool() {
                self.next_id += 1;
                let transaction = core.begin_branch(&self.next_id.to_le_bytes()).unwrap();
                life.transaction = Some((transaction, self.next_id, Operation::default()));
            }
            return;
        };
        let operation = match self.rng.u8(..8) {
            0 => core.rollback(channel, transaction).map(|()| Operation::default()),
            1..4 => core.prepare(channel, transaction).map(|prepared| {
                self.model.branches.insert(xid, work);
                Operation { adds: Vec::from_iter(prepared.then_some((PREPARED, xid))), removes: Vec::new() }
            }),
            _ => core.commit(channel, transaction).map(|_| work),
        };
        drop(core);
        self.record(life, operation.unwrap());
    }

    fn decide_branch(&mut self, life: &mut Life) {
        let (channel, mut core) = (life.peer.channel, life.peer.session.lock());
        let Some(xid) = self.rng.choice(core.prepared_branches()) else { return };
        let (transaction, xid) = (core.branch(&xid).unwrap().id, u64::from_le_bytes(xid.try_into().unwrap()));
        let mut operation = Operation::default();
        if self.rng.u8(..4) == 0 {
            core.rollback(channel, transaction).unwrap();
        } else {
            core.commit(channel, transaction).unwrap();
            operation = self.model.branches[&xid].clone();
        }
        operation.removes.push((PREPARED, xid));
        core.reply(channel, self.model.push(operation));
    }

    /// Ends a life by a clean stop, a kill or a power cut, and starts the next, perhaps through more power cuts.
    fn restart(&mut self, rig: Rig) -> Result<Rig, String> {
        let (disk, now, ending) = (rig.disk.clone(), rig.now(), self.rng.u8(..6));
        if ending == 0 && rig.engine.close().is_ok() {
            self.model.promised = self.model.operations.len();
        }
        // A kill leaves what was written, synced or not, and a later power cut may still take that away.
        let killed = ending == 1 && disk.is_powered();
        if !killed {
            disk.cut_power();
        }
        drop(rig);
        if !killed {
            disk.restart();
        }
        disk.set_capacity(None);
        while killed || self.rng.u8(..4) == 0 {
            disk.cut_power_after(self.rng.u64(..60));
            let started = Rig::open(disk.clone(), now).map(|rig| rig.checkpoint());
            disk.restart();
            if started.is_ok() || killed {
                break;
            }
        }
        self.coverage.restarts += 1;
        Rig::open(disk, now).map_err(|error| error.to_string())
    }

    fn verify(&mut self, rig: &Rig) -> Result<(), String> {
        rig.wait(10_000);
        let mut found = BTreeSet::new();
        for queue in QUEUES {
            if !rig.connect().session.lock().exists(Target::Queue(queue)) {
                return Err(format!("queue {queue} is lost"));
            }
            let items = rig.browse(queue).iter().map(item).collect::<Result<Vec<_>, _>>()?;
            let ordered = items.iter().filter(|item| queue != "dead" && !self.model.unordered.contains(&item.1));
            if !ordered.map(|item| (self.model.added_by.get(item), item.1)).is_sorted() {
                return Err(format!("{queue} is out of order: {items:?}"));
            }
            if let Some(twice) = items.into_iter().find(|item| !found.insert(*item)) {
                return Err(format!("{twice:?} is there twice"));
            }
        }
        self.verify_topic(rig, &mut found)?;
        let branches = rig.connect().session.lock().prepared_branches();
        self.coverage.prepared_survivors += branches.len();
        found.extend(branches.into_iter().map(|xid| (PREPARED, u64::from_le_bytes(xid.try_into().unwrap()))));
        self.coverage.compactions += rig.disk.list().unwrap().iter().filter(|name| name.ends_with(".pack")).count();
        self.model.reconcile(&found)
    }
}

fn simulate(seed: u64, syncing: bool, coverage: &mut Coverage) -> Result<(), String> {
    let mut rig = Rig::open(FaultyDisk::new(seed), 1_700_000_000_000).unwrap();
    Run::set_up(&rig);
    let mut run = Run { rng: Rng::with_seed(seed), model: Model::default(), next_id: 0, coverage };
    for _ in 0..6 {
        rig.disk.ignore_syncs(!syncing);
        run.live(&rig)?;
        rig.disk.ignore_syncs(false);
        rig = run.restart(rig)?;
        run.verify(&rig)?;
    }
    Ok(())
}

#[test]
fn nothing_confirmed_is_lost_whatever_the_disk_does() {
    let seeds = std::env::var("JUNCTIONMQ_SEEDS").map_or(40, |count| count.parse().unwrap());
    let mut coverage = Coverage::default();
    for seed in 0..seeds {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| simulate(seed, true, &mut coverage)));
        assert_eq!(outcome.ok(), Some(Ok(())), "seed {seed}");
    }
    println!("{coverage:?}");
    let Coverage { restarts, confirms, compactions, full_disks, prepared_survivors, repeated_pops } = coverage;
    assert!(
        ![restarts, confirms, compactions, full_disks, prepared_survivors, repeated_pops].contains(&0),
        "a path was never taken"
    );
}

#[test]
fn the_simulation_notices_when_syncs_do_nothing() {
    let failures: Vec<_> = (0..10).filter_map(|seed| simulate(seed, false, &mut Coverage::default()).err()).collect();
    assert!(failures.iter().any(|failure| failure.contains("is lost")), "{failures:?}");
}
