//! Finding messages, what holds the disk, and backups.

use std::collections::BTreeMap;
use std::io::IoSlice;

use junctionmq_log::{Disk, FaultyDisk};
use junctionmq_message::Table;

use super::topics::{TOPIC, take, with_properties, with_topic};
use super::{Peer, Rig, dead_letters_to, small_options, text};
use crate::{BackupError, ConsumerSpec, Lookup, Operator, Outcome, PlaceKind, Search, Target, TopicSpec};

const HOUR_MS: u64 = 3_600_000;

fn operator(rig: &Rig) -> Operator {
    Operator { engine: rig.engine.clone() }
}

/// Publishes a message whose body is its key.
fn send(peer: &mut Peer, queue: &str, key: &str) {
    peer.publish(Target::Queue(queue), with_properties(key, [("KEYS", key)], &mut Vec::new()));
}

/// Each place of each message that has the key, as `name state`.
fn fate(rig: &Rig, key: &str) -> Vec<String> {
    rig.run();
    let search = Search { namespaces: &["/".into()], lookups: &[Lookup::Key(key)], limit: 10 };
    let places = operator(rig).find(search).unwrap().stories.into_iter().flat_map(|story| story.places);
    places.map(|place| format!("{} {}", place.name, place.state.name())).collect()
}

#[test]
fn random_fates_are_told_through_checkpoints_restarts_and_compaction() {
    for seed in 0..6 {
        let (mut random, mut rig) = (fastrand::Rng::with_seed(seed), Rig::new());
        rig.connect().declare("q", dead_letters_to("dead"));
        rig.connect().declare("dead", Table::new());
        let mut expected = BTreeMap::<String, Vec<&str>>::new();
        for round in 0..25 {
            let mut peer = rig.connect();
            for index in 0..random.usize(1..12) {
                let key = format!("订单-{round}-{index}");
                send(&mut peer, "q", &key);
                expected.insert(key, vec!["q waiting"]);
            }
            if random.u8(..5) == 0 {
                peer.session.lock().purge_queue("q").unwrap();
                expected.values_mut().filter(|fate| fate[0] == "q waiting").for_each(|fate| fate[0] = "q purged");
            }
            let consumer = peer.consume("q", ConsumerSpec::default());
            let deliveries = rig.deliveries(&mut peer);
            peer.session.lock().cancel(consumer);
            for delivery in deliveries {
                assert_eq!(fate(&rig, &text(&delivery)), ["q in_flight"], "seed {seed}");
                let (outcome, fate) = match random.u8(..4) {
                    0 => (Outcome::Requeue, vec!["q waiting"]),
                    1 => (Outcome::Reject(None), vec!["q dead_lettered", "dead waiting"]),
                    _ => (Outcome::Accept, vec!["q consumed"]),
                };
                peer.settle(&delivery, outcome);
                expected.insert(text(&delivery), fate);
            }
            drop(peer);
            rig.run();
            match random.u8(..4) {
                0 => rig = rig.crash(),
                1 => rig = rig.restart(),
                2 => rig.checkpoint(),
                _ => {}
            }
            for (key, wanted) in expected.iter().filter(|_| round == 24 || random.u8(..8) == 0) {
                assert_eq!(fate(&rig, key), *wanted, "seed {seed}, key {key}");
            }
        }
    }
}

#[test]
fn a_message_that_expired_or_was_lost_in_a_restart_says_so() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("brief", [("x-message-ttl", 1000)]);
    peer.declare("q", Table::new());
    send(&mut peer, "brief", "a");
    let mut buffer = Vec::new();
    let mut transient = with_properties("b", [("KEYS", "b")], &mut buffer);
    transient.envelope.persistent = false;
    peer.publish(Target::Queue("q"), transient);
    rig.wait(2000);
    drop(peer);
    let rig = rig.restart();
    assert_eq!([fate(&rig, "a"), fate(&rig, "b")], [["brief expired"], ["q lost"]]);
}

#[test]
fn each_group_of_a_topic_has_its_own_state() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    for group in ["done", "reading", "behind", "passed"] {
        peer.session.lock().commit_offset(TOPIC, group, 0, 0).unwrap();
    }
    peer.produce(with_properties("a", [("KEYS", "a")], &mut Vec::new()));
    let pull = crate::Take { group: Some("done".into()), ..take(1, 0) };
    peer.session.lock().pull(peer.channel, TOPIC, 0, 0, pull, 0).unwrap();
    let pop = crate::Pop { invisible: std::time::Duration::from_secs(60), ..crate::Pop::default() };
    peer.session.lock().pop(peer.channel, TOPIC, "reading", pop, take(1, 0), 0).unwrap();
    assert_eq!(rig.answers(&mut peer).len(), 2);
    ["done", "passed"].into_iter().for_each(|group| peer.session.lock().commit_offset(TOPIC, group, 0, 1).unwrap());
    assert_eq!(
        fate(&rig, "a"),
        ["订单 stored", "behind waiting", "done consumed", "passed skipped", "reading in_flight"]
    );
}

#[test]
fn the_history_outlives_a_message_for_its_time_and_a_waiting_one_is_always_found() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    ["gone", "kept"].into_iter().for_each(|queue| peer.declare(queue, Table::new()));
    send(&mut peer, "gone", "a");
    peer.session.lock().purge_queue("gone").unwrap();
    rig.checkpoint();
    rig.wait(23 * HOUR_MS);
    rig.checkpoint();
    assert_eq!(fate(&rig, "a"), ["gone purged"]);
    rig.wait(2 * HOUR_MS);
    rig.checkpoint();
    assert_eq!((fate(&rig, "a"), operator(&rig).disk_use().unwrap().history_bytes), (vec![], 0));
    send(&mut peer, "kept", "b");
    for _ in 0..3 {
        rig.checkpoint();
        rig.wait(25 * HOUR_MS);
    }
    assert_eq!(fate(&rig, "b"), ["kept waiting"]);
}

#[test]
fn the_history_keeps_to_its_share_of_the_disk_by_giving_up_the_oldest() {
    let mut options = small_options();
    options.history.max_bytes = 64 << 10;
    let rig = Rig::open_with(FaultyDisk::new(1), 1_700_000_000_000, options).unwrap();
    let mut peer = rig.connect();
    ["q", "kept"].into_iter().for_each(|queue| peer.declare(queue, Table::new()));
    send(&mut peer, "kept", "waiting");
    for round in 0..40 {
        (0..50).for_each(|index| send(&mut peer, "q", &format!("{round}-{index}")));
        peer.session.lock().purge_queue("q").unwrap();
        rig.checkpoint();
    }
    assert!(operator(&rig).disk_use().unwrap().history_bytes <= 66 << 10);
    assert_eq!(
        [fate(&rig, "0-0"), fate(&rig, "39-0"), fate(&rig, "waiting")],
        [&[][..], &["q purged"], &["kept waiting"]]
    );
}

#[test]
fn a_queue_can_turn_its_history_off() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", [("x-message-history", false)]);
    send(&mut peer, "q", "a");
    assert_eq!(fate(&rig, "a"), [""; 0]);
}

#[test]
fn a_flood_is_recorded_whole_only_where_a_policy_asks() {
    let mut options = small_options();
    options.history.max_rate = 100;
    let rig = Rig::open_with(FaultyDisk::new(1), 1_800_000_000_000, options).unwrap();
    let mut peer = rig.connect();
    peer.declare("flooded", Table::new());
    peer.declare("quiet", Table::new());
    peer.declare("asked", [("x-message-history", true)]);
    for (queue, count) in [("flooded", 101), ("quiet", 3), ("asked", 3)] {
        (1..=count).for_each(|number| send(&mut peer, queue, &format!("{queue}-{number}")));
    }
    let found = |key| !fate(&rig, key).is_empty();
    assert_eq!(["flooded-100", "quiet-2", "asked-3"].map(found), [true; 3]);
    assert_eq!(["flooded-101", "quiet-3"].map(found), [false; 2]);
    rig.advance(1000);
    send(&mut peer, "flooded", "later");
    assert!(found("later"));
}

#[test]
fn disk_use_names_the_largest_holder_first() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    ["small", "large", "empty"].into_iter().for_each(|queue| peer.declare(queue, Table::new()));
    peer.send("small", ["x"]);
    peer.send("large", vec!["y".repeat(1000); 40]);
    rig.checkpoint();
    let used = operator(&rig).disk_use().unwrap();
    let holders =
        Vec::from_iter(used.holders.iter().map(|it| (it.kind, &*it.name, it.messages, it.live_bytes / 10_000)));
    assert_eq!(holders, [(PlaceKind::Queue, "large", 40, 4), (PlaceKind::Queue, "small", 1, 0)]);
    assert_eq!(used.live_bytes, used.holders.iter().map(|holder| holder.live_bytes).sum::<u64>());
}

#[test]
fn a_backup_holds_what_was_confirmed_although_the_broker_goes_on() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    let bodies = Vec::from_iter((0..90).map(|index| format!("{index:0600}")));
    peer.send("q", &bodies[..60]);
    rig.checkpoint();
    peer.send("q", &bodies[60..]);
    rig.run();
    let backup = operator(&rig).backup().unwrap();
    assert_eq!(operator(&rig).backup().err(), Some(BackupError::Busy));
    for _ in 0..3 {
        peer.session.lock().purge_queue("q").unwrap();
        peer.send("q", vec!["z".repeat(600); 60]);
        rig.checkpoint();
    }
    let disk = FaultyDisk::new(2);
    for (index, file) in backup.files().iter().enumerate() {
        let copy = disk.create(&file.name).unwrap();
        for offset in (0..file.size_bytes).step_by(700) {
            copy.write_at(&[IoSlice::new(&backup.read(index, offset, 700).unwrap())], offset).unwrap();
        }
    }
    assert_eq!(Rig::open(disk, rig.now()).unwrap().contents("q"), bodies);
}
