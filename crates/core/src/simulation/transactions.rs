//! Transactions, XA branches and resends.

use junctionmq_message::{Producer, Table};

use super::*;

#[test]
fn a_rollback_leaves_deliveries_with_their_channel_and_a_commit_frees_the_prefetch() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.send("q", ["first", "second"]);
    peer.consume("q", ConsumerSpec { prefetch: Some(1), ..ConsumerSpec::default() });
    assert_eq!(rig.received(&mut peer), ["first"]);
    for commits in [false, true] {
        let (channel, mut core) = (peer.channel, peer.session.lock());
        let transaction = core.begin().unwrap();
        assert_eq!(core.settle(channel, 1..=1, Outcome::Accept, Some(transaction)), Ok(1));
        core.publish(channel, &[Target::Queue("q")], persistent("third"), Some(transaction)).unwrap();
        if commits { core.commit(channel, transaction).map(drop) } else { core.rollback(channel, transaction) }
            .unwrap();
        drop(core);
        assert_eq!(rig.received(&mut peer), if commits { &["second"][..] } else { &[] });
    }
    assert_eq!(rig.contents("q"), ["second", "third"]);
}

#[test]
fn a_prepared_branch_outlives_compaction_and_crashes_and_keeps_its_messages_from_others() {
    let mut rig = Rig::new();
    let mut peer = rig.connect();
    ["in", "out"].into_iter().for_each(|queue| peer.declare(queue, Table::new()));
    peer.send("in", ["order"]);
    peer.consume("in", ConsumerSpec::default());
    rig.deliveries(&mut peer);
    let (channel, mut core) = (peer.channel, peer.session.lock());
    let branch = core.begin_branch(b"xid").unwrap();
    core.settle(channel, 1..=1, Outcome::Accept, Some(branch)).unwrap();
    core.publish(channel, &[Target::Queue("out")], persistent("receipt"), Some(branch)).unwrap();
    assert_eq!(core.prepare(channel, branch), Ok(true));
    drop(core);
    drop(peer);
    for _ in 0..4 {
        rig.checkpoint();
        rig = rig.crash();
    }
    let mut peer = rig.connect();
    ["in", "out"].into_iter().for_each(|queue| _ = peer.consume(queue, ConsumerSpec::default()));
    assert_eq!(rig.received(&mut peer), [""; 0]);
    let branch = peer.session.lock().branch(b"xid").unwrap();
    peer.session.lock().commit(peer.channel, branch.id).unwrap();
    assert_eq!((rig.received(&mut peer), rig.contents("in")), (texts(["receipt"]), vec![]));
}

#[test]
fn a_resend_is_stored_once_also_across_restarts() {
    let mut rig = Rig::new();
    for (round, restart) in [Rig::crash, Rig::restart, Rig::crash].into_iter().enumerate() {
        let mut peer = rig.connect();
        peer.declare("q", Table::new());
        for sequence in 0..=round as u64 {
            let body = sequence.to_string();
            let message = edited(&body, |envelope| envelope.producer = Some(Producer { id: "p", sequence }));
            assert!(peer.publish(Target::Queue("q"), message).routed);
        }
        drop(peer);
        rig.run();
        rig = restart(rig);
    }
    assert_eq!(rig.contents("q"), texts(0..3));
}
