//! What the data folder holds, how large it gets, and what happens when it fills or is damaged.

use junctionmq_log::Disk;
use junctionmq_message::Table;

use super::*;
use crate::{Flow, check};

fn log_files(disk: &FaultyDisk) -> Vec<String> {
    let mut files = disk.list().unwrap();
    files.retain(|name| name.ends_with(".log") || name.ends_with(".pack"));
    files
}

/// Flips a bit of `text` where the log holds it.
fn damage(disk: &FaultyDisk, text: &str) {
    let found = log_files(disk).into_iter().find_map(|name| {
        let file = disk.open(&name).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        Some((name, bytes.windows(text.len()).position(|window| window == text.as_bytes())?))
    });
    let (name, offset) = found.unwrap();
    disk.flip_bit(&name, offset as u64).unwrap();
}

#[test]
fn a_few_unread_messages_do_not_keep_finished_traffic_on_disk() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    ["busy", "unread"].into_iter().for_each(|queue| peer.declare(queue, Table::new()));
    peer.consume("busy", ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
    for round in 0..100 {
        peer.send("unread", [round]);
        peer.send("busy", vec!["x".repeat(1000); 10]);
        assert_eq!(rig.deliveries(&mut peer).len(), 10);
    }
    rig.checkpoint();
    let bytes: u64 = log_files(&rig.disk).iter().map(|name| rig.disk.open(name).unwrap().size().unwrap()).sum();
    assert!(bytes < 6 * small_options().log.segment_size_bytes, "{bytes} bytes of a million are left");
    drop(peer);
    assert_eq!(rig.crash().contents("unread"), texts(0..100));
}

#[test]
fn a_purge_spares_what_is_delivered_and_lasts() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.send("q", 0..2000);
    rig.checkpoint();
    peer.consume("q", ConsumerSpec { prefetch: Some(2), ..ConsumerSpec::default() });
    assert_eq!(peer.session.lock().purge_queue("q"), Ok(1998));
    peer.send("q", ["new"]);
    rig.run();
    drop(peer);
    assert_eq!(rig.crash().contents("q"), ["0", "1", "new"]);
}

#[test]
fn only_a_crash_marks_undelivered_messages_as_redelivered() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.send("q", ["delivered", "waiting"]);
    peer.consume("q", ConsumerSpec { prefetch: Some(1), ..ConsumerSpec::default() });
    rig.deliveries(&mut peer);
    drop(peer);
    let marks = |rig: &Rig| Vec::from_iter(rig.browse("q").iter().map(|delivery| delivery.redelivered));
    let rig = rig.restart();
    assert_eq!(marks(&rig), [true, false]);
    let rig = rig.crash();
    rig.connect().send("q", ["newer"]);
    assert_eq!(marks(&rig.restart()), [true, true, false]);
}

#[test]
fn a_full_disk_blocks_publishers_until_consumers_have_drained_it() {
    let rig = Rig::new();
    let (mut publisher, mut consumer) = (rig.connect(), rig.connect());
    publisher.declare("q", Table::new());
    rig.checkpoint();
    rig.disk.set_capacity(Some(rig.disk.used_bytes() + (16 << 20)));
    rig.disk.create("other").unwrap().allocate(8 << 20).unwrap();
    let mut sent = 0;
    while publisher.session.lock().flow() != Flow::DiskFull {
        publisher.send("q", ["x".repeat(10_000)]);
        sent += 1;
        rig.run();
        rig.engine.keep();
    }
    rig.events(&mut publisher);
    assert_eq!(publisher.session.lock().flow(), Flow::DiskFull);
    consumer.consume("q", ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
    assert_eq!(rig.deliveries(&mut consumer).len(), sent);
    (0..2).for_each(|_| rig.checkpoint());
    assert!(matches!(rig.events(&mut publisher)[..], [Event::Resume]));
    assert_eq!(publisher.session.lock().flow(), Flow::Open);
}

#[test]
fn check_finds_a_damaged_message_and_salvage_keeps_the_rest() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.send("q", ["first", "victim", "last"]);
    drop(peer);
    let disk = rig.stop();
    let run = |salvage| check(Arc::new(disk.clone()), super::small_options().formats, salvage).unwrap();
    let sound = run(false);
    assert_eq!((sound.queues, sound.messages, sound.problems), (1, 3, vec![]));

    damage(&disk, "victim");
    assert!(run(false).problems[0].contains("is damaged at byte"));
    let salvaged = run(true);
    assert!(salvaged.repairs.iter().any(|line| line.starts_with("1 message is lost from queue \"q\"")), "{salvaged:?}");
    assert_eq!(run(false).problems, [""; 0]);
    assert_eq!(Rig::open(disk, 1).unwrap().contents("q"), ["first", "last"]);
}

#[test]
fn damage_to_what_was_synced_stops_the_start() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    for body in ["victim", "later"] {
        peer.send("q", [body]);
        rig.run();
    }
    let disk = rig.disk.clone();
    drop((peer, rig));
    damage(&disk, "victim");
    let error = Rig::open(disk, 1).err().unwrap().to_string();
    assert!(error.contains("is damaged at byte") && error.contains("junctionmq check"), "{error}");
}
