//! The same traffic, with every start made from rows alone, as when a standby takes over.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use junctionmq_log::{Address, FaultyDisk};
use junctionmq_message::Table;

use super::{Coverage, Life, Model, Run};
use crate::mirror::{
    AuditRow, Changes, EntryRow, Folder, MessageRow, Outline, Position, Projector, Rebuild, Run as Offsets,
};
use crate::simulation::{Rig, edited, small_options};
use crate::{
    Act, Actor, BindingSpec, ConsumerSpec, DeleteIf, ExchangeSpec, Options, QueueSpec, Target, TopicSpec, Trail,
};

/// What a database would hold.
#[derive(Debug, Clone, Default, PartialEq)]
struct Tables {
    outline: Outline,
    entries: BTreeMap<Position, EntryRow>,
    messages: BTreeMap<Address, MessageRow>,
    sequences: BTreeMap<u64, u64>,
    audit: Vec<AuditRow>,
}

impl Tables {
    fn apply(&mut self, changes: Changes, is_listing: bool) {
        changes.settled.iter().for_each(|run| _ = self.remove(run));
        let unread: Vec<_> = changes.settled_unread.iter().flat_map(|run| self.remove(run)).collect();
        self.release(unread.into_iter().filter(|it| !changes.kept.contains(it)).chain(changes.released));
        for (id, row) in changes.objects {
            match row {
                Some(row) => _ = self.outline.objects.insert(id, row.definition),
                None => {
                    self.outline.objects.remove(&id);
                    self.outline.lane_ends.retain(|(queue, _), _| *queue != id);
                }
            }
        }
        for message in changes.messages {
            assert!(self.messages.insert(message.number, message).is_none() || is_listing);
        }
        changes.entries.into_iter().for_each(|entry| assert_eq!(self.entries.insert(entry.at, entry), None));
        for lease in changes.leases {
            let entry = self.entries.entry(lease.at).or_insert(lease);
            (entry.time, entry.hash) = (lease.time, lease.hash);
        }
        for (at, count) in changes.returns {
            self.entries.entry(at).and_modify(|entry| entry.returns = count);
        }
        let abandoned: Vec<_> = changes.abandoned.iter().flat_map(|run| self.remove(run)).collect();
        self.release(abandoned);
        self.outline.lane_ends.extend(changes.lane_ends);
        self.sequences.extend(changes.sequences);
        self.audit.extend(changes.audit);
        self.outline.newest_audit = self.audit.last().cloned().into_iter().collect();
        self.outline.mark = changes.mark;
    }

    fn release(&mut self, numbers: impl IntoIterator<Item = Address>) {
        for number in numbers {
            if self.entries.values().all(|entry| entry.span.address != number) {
                self.messages.remove(&number);
            }
        }
    }

    /// Returns the messages of the entries that it removes.
    fn remove(&mut self, Offsets { lane: (queue, lane), offsets }: &Offsets) -> Vec<Address> {
        let [start, end] = [offsets.start, offsets.end].map(|offset| Position { queue: *queue, lane: *lane, offset });
        self.entries.extract_if(start..end, |_, _| true).map(|(_, entry)| entry.span.address).collect()
    }

    fn listed(disk: &FaultyDisk) -> Self {
        let mut tables = Self::default();
        let listing = Folder::open(Arc::new(disk.clone()), &options()).unwrap().list().unwrap();
        listing.for_each(|changes| tables.apply(changes.unwrap(), true));
        tables
    }

    fn rebuild(&self, rng: &mut Rng) -> FaultyDisk {
        let disk = FaultyDisk::new(1);
        let mut rebuild = Rebuild::begin(Arc::new(disk.clone()), small_options(), self.outline.clone()).unwrap();
        self.sequences.iter().for_each(|(producer, last)| rebuild.add_sequence(*producer, *last).unwrap());
        rebuild.add_audit(self.audit.clone());
        let (mut entries, messages) =
            (Vec::from_iter(self.entries.values().copied()), Vec::from_iter(self.messages.values().cloned()));
        rebuild.add_entries(&entries).unwrap();
        entries.sort_by_key(|entry| entry.span);
        entries.chunks(rng.usize(1..9)).for_each(|entries| rebuild.add_messages(&messages, entries).unwrap());
        rebuild.finish().unwrap();
        // What it has not synced is lost.
        disk.cut_power();
        disk.restart();
        disk
    }

    /// Without the lanes that have never been used, which a look at one makes and no record mentions.
    fn comparable(mut self) -> Self {
        self.outline.lane_ends.retain(|_, end| *end > 0);
        self
    }
}

/// One segment holds a whole life, so that none of its batches is reclaimed before it is projected.
fn options() -> Options {
    let mut options = small_options();
    options.log.segment_size_bytes = 2 << 20;
    options
}

/// Changes names that the model of messages does not watch, so that drops cascade and implicit names adopt.
fn churn(rng: &mut Rng, rig: &Rig, life: &mut Life) {
    let (name, other, durable) = (format!("n{}", rng.u8(..3)), format!("n{}", rng.u8(..3)), rng.u8(..4) > 0);
    let (channel, mut core) = (life.peer.channel, life.peer.session.lock());
    let binding = BindingSpec { source: &name, destination: Target::Queue(&other), key: "#", arguments: Table::new() };
    // Many of these are refused, which is as good as a step that does nothing.
    let _ = match rng.u8(..20) {
        0 => core.ensure_queue(&name),
        1 => core.declare_queue(&name, QueueSpec { durable, ..QueueSpec::default() }).map(drop),
        2 => core.ensure_exchange(&name),
        3 => core.declare_exchange(&name, ExchangeSpec { durable, ..ExchangeSpec::new("topic") }),
        4..7 => core.bind(binding),
        7 => core.delete_queue(&name, DeleteIf::default()).map(drop),
        8 => core.delete_exchange(&name, DeleteIf::default()),
        9 => core.purge_queue(&name).map(drop),
        10 => core.declare_topic(&name, TopicSpec::new(2)),
        11 => core.commit_offset(&name, &other, 0, rng.u64(..5)),
        12 if durable => core.delete_group(&name),
        12 => core.delete_topic(&name),
        13 => {
            drop(core);
            let (actor, detail) = (Actor::default(), Table::new());
            let act = Act { trail: Trail::Operators, actor, action: "a".into(), namespace: None, object: name, detail };
            return rig.engine.lock().audit(act);
        }
        _ => {
            let producer = junctionmq_message::Producer { id: &other, sequence: rig.now() };
            let message = edited("churn", |it| (it.persistent, it.producer) = (durable, Some(producer)));
            core.publish(channel, &[Target::Exchange(&name), Target::Queue(&other)], message, None).map(drop)
        }
    };
}

fn follow(rig: &Rig, projector: &mut Projector) {
    while let batches @ [_, ..] = &rig.engine.reader.batches(projector.position(), 1 << 20).unwrap()[..] {
        batches.iter().for_each(|batch| projector.add(batch).unwrap());
    }
}

fn simulate(seed: u64, coverage: &mut Coverage) {
    let mut rig = Rig::open_with(FaultyDisk::new(seed), 1_700_000_000_000, options()).unwrap();
    Run::set_up(&rig);
    let mut run = Run { rng: Rng::with_seed(seed), model: Model::default(), next_id: 0, coverage };
    let mut tables = Tables::default();
    for _ in 0..4 {
        let mut projector = Projector::new(&tables.outline).unwrap();
        let mut life = Life { peer: rig.connect(), unsettled: Vec::new(), leases: Vec::new(), transaction: None };
        for queue in ["plain", "rejecting", "quorum"] {
            life.peer.consume(queue, ConsumerSpec { prefetch: Some(run.rng.u32(1..20)), ..ConsumerSpec::default() });
        }
        // From a write for nearly every batch, as in sync mode, to long windows.
        let window = run.rng.u32(1..100);
        for _ in 0..400 {
            assert_eq!(run.observe(&mut life), Ok(true));
            if run.rng.u8(..4) == 0 {
                churn(&mut run.rng, &rig, &mut life)
            } else {
                run.step(&rig, &mut life)
            }
            if run.rng.u32(..window) == 0 {
                follow(&rig, &mut projector);
                tables.apply(projector.take(run.rng.bool()), false);
            }
        }
        let (disk, now) = (rig.disk.clone(), rig.now());
        if run.rng.bool() {
            rig.engine.close().unwrap();
        }
        follow(&rig, &mut projector);
        tables.apply(projector.take(true), false);
        drop((life, rig));
        assert_eq!(Tables::listed(&disk).comparable(), tables.clone().comparable(), "the old folder differs");
        assert_eq!(Tables::listed(&tables.rebuild(&mut run.rng)), tables, "the rebuilt folder differs");
        rig = Rig::open_with(tables.rebuild(&mut run.rng), now, options()).unwrap();
        assert_eq!(run.verify(&rig), Ok(()));
    }
}

#[test]
fn rows_follow_any_traffic_and_rebuild_the_same_broker() {
    let mut coverage = Coverage::default();
    for seed in 0..std::env::var("JUNCTIONMQ_SEEDS").map_or(16, |count| count.parse().unwrap()) {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| simulate(seed, &mut coverage)));
        assert!(outcome.is_ok(), "seed {seed}");
    }
    assert!(![coverage.confirms, coverage.prepared_survivors, coverage.repeated_pops].contains(&0), "{coverage:?}");
}

#[test]
fn transient_traffic_changes_no_row() {
    let rig = Rig::open_with(FaultyDisk::new(1), 1_700_000_000_000, options()).unwrap();
    let (mut peer, mut projector) = (rig.connect(), Projector::new(&Outline::default()).unwrap());
    peer.declare("durable", Table::new());
    rig.run();
    follow(&rig, &mut projector);
    projector.take(true);

    let (channel, mut core) = (peer.channel, peer.session.lock());
    core.declare_queue("fleeting", QueueSpec::default()).unwrap();
    let transaction = core.begin().unwrap();
    for (queue, persistent, transaction) in
        [("durable", false, None), ("durable", false, Some(transaction)), ("fleeting", true, Some(transaction))]
    {
        let message = edited("body", |envelope| envelope.persistent = persistent);
        core.publish(channel, &[Target::Queue(queue)], message, transaction).unwrap();
    }
    drop(core);
    rig.run();
    follow(&rig, &mut projector);
    assert!(!projector.is_due());
    peer.session.lock().commit(channel, transaction).unwrap();
    peer.consume("durable", ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
    assert_eq!(rig.received(&mut peer), ["body", "body"]);
    follow(&rig, &mut projector);
    assert!(!projector.is_due() && projector.take(true).messages.is_empty());
}
