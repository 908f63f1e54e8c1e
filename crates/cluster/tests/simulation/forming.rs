//! Starting, changing and repairing a cluster, and each way of starting a node wrongly.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_cluster::{ChangeError, Role};
use junctionmq_core::Broker;
use junctionmq_log::{Disk, FaultyDisk};
use tokio::io::AsyncWriteExt;

use crate::clients;
use crate::network::Cut;
use crate::world::{SECRET, World, list, options, runtime};

fn assert_refused(world: &mut World, machine: usize, cause: &str) {
    world.start(machine);
    let error = world.exit_of(machine).unwrap_err();
    assert!(error.contains(cause) && !error.contains(SECRET), "{error}");
}

/// A cluster of three, and a follower of it that is stopped.
fn with_stopped_follower() -> (World, usize) {
    let mut world = World::formed(1, 3);
    let follower = (world.leader().unwrap() + 1) % 3;
    world.stop(follower);
    (world, follower)
}

fn run_lone_broker(world: &World, machine: usize) {
    runtime().block_on(async {
        let broker = Broker::open(Arc::new(world.machines[machine].disk.clone()), options()).await.unwrap();
        tokio::time::timeout(Duration::from_secs(3), clients::work(&broker, &world.account)).await.unwrap_err();
    });
    assert!(world.account.lock().confirmed.len() > 100);
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn a_lone_broker_becomes_the_first_node_with_its_data_whichever_starts_first() {
    let mut world = World::new(1, 3);
    run_lone_broker(&world, 2);
    (0..2).for_each(|machine| world.start(machine));
    world.run_for(Duration::from_secs(4));
    world.start(2);
    world.audit();
    world.stop(2);
    world.audit();
}

#[test]
fn a_lone_brokers_data_is_not_given_up_for_a_cluster_that_exists() {
    let mut world = World::new(1, 3);
    (0..2).for_each(|machine| world.start(machine));
    world.settle();
    run_lone_broker(&world, 2);
    assert_refused(&mut world, 2, "holds a lone broker's data");
    run_lone_broker(&world, 2);
}

#[test]
fn a_majority_forms_a_cluster_that_the_last_node_joins_later() {
    let mut world = World::new(1, 3);
    (1..3).for_each(|machine| world.start(machine));
    world.settle();
    world.start(0);
    world.settle();
    world.kill(1);
    world.audit();
}

#[test]
fn one_node_grows_to_three_and_shrinks_again() {
    let mut world = World::formed(1, 1);
    for number in 2..=3 {
        world.on_leader(|it| async move { it.add(list([number]).parse().unwrap()).await }).unwrap();
        let machine = world.add_machine(number as u16, &list(1..=number));
        world.start(machine);
        world.settle();
    }
    let again = world.on_leader(|it| async move { it.add("2=other:1".parse().unwrap()).await });
    assert!(matches!(again, Err(ChangeError::Refused(cause)) if cause.contains("duplicate")));
    assert_eq!(world.on_leader(|it| async move { it.remove(7).await }), Err(ChangeError::Unknown(7)));
    // Its list is still that of one node.
    world.stop(0);
    world.start(0);
    world.audit();

    let leader = world.leader().unwrap();
    world.on_leader(|it| async move { it.remove(leader as u16 + 1).await }).unwrap();
    assert!(world.exit_of(leader).unwrap_err().contains("is not in the cluster's member list"));
    world.audit();
    assert_refused(&mut world, leader, "is not in the cluster's member list");
}

#[test]
fn a_node_that_the_majority_needs_is_not_removed() {
    let (mut world, stopped) = with_stopped_follower();
    world.run_for(Duration::from_secs(3));
    let needed = (stopped + 1) % 3;
    let refusal = world.on_leader(|it| async move { it.remove(needed as u16 + 1).await }).unwrap_err();
    assert!(refusal.to_string().contains("no majority"), "{refusal}");
    world.on_leader(|it| async move { it.remove(stopped as u16 + 1).await }).unwrap();
    world.audit();
}

#[test]
fn a_clean_stop_hands_over_with_no_election_timeout_and_repeats_nothing_unmarked() {
    let mut world = World::formed(1, 3);
    for _ in 0..3 {
        let leader = world.leader().unwrap();
        world.signal(leader);
        let took = world.run_until("another leads", |world| world.leader().is_some_and(|next| next != leader));
        assert!(took < Duration::from_millis(700), "{took:?} of simulated time");
        world.exit_of(leader).unwrap();
        world.start(leader);
        world.settle();
    }
    world.audit();
}

#[test]
fn a_leader_that_is_cut_off_confirms_nothing_and_steps_down() {
    let mut world = World::formed(1, 3);
    let leader = world.leader().unwrap();
    (0..3).for_each(|other| world.network.cut(Cut::Bytes(other, leader)));
    (0..3).filter(|other| *other != leader).for_each(|other| world.kill(other));
    world.step();
    let confirmed = world.account.lock().confirmed.len();
    world.run_until("it steps down", |world| world.post(leader).role == Role::Candidate);
    assert_eq!(world.account.lock().confirmed.len(), confirmed);
    world.network.heal();
    world.start((leader + 1) % 3);
    world.audit();
}

#[test]
fn followers_whose_writes_stall_hold_up_confirms_and_do_not_depose_the_leader() {
    let mut world = World::formed(1, 3);
    let (leader, epoch) = (world.leader().unwrap(), world.post(0).epoch);
    let followers = [(leader + 1) % 3, (leader + 2) % 3];
    followers.iter().for_each(|index| world.machines[*index].disk.set_capacity(Some(0)));
    world.run_for(Duration::from_secs(5));
    let confirmed = world.account.lock().confirmed.len();
    world.run_for(Duration::from_secs(5));
    assert_eq!(world.account.lock().confirmed.len(), confirmed);
    followers.iter().for_each(|index| world.machines[*index].disk.set_capacity(None));
    world.audit();
    assert_eq!(world.post(leader).epoch, epoch);
}

#[test]
fn a_leader_whose_last_batch_cannot_be_committed_still_stops() {
    let mut world = World::formed(1, 3);
    let leader = world.leader().unwrap();
    (1..3).for_each(|step| world.machines[(leader + step) % 3].disk.set_capacity(Some(0)));
    world.run_for(Duration::from_secs(5));
    world.stop(leader);
    world.machines.iter().for_each(|machine| machine.disk.set_capacity(None));
    world.audit();
}

#[test]
fn a_node_that_missed_more_than_the_log_keeps_catches_up_by_snapshot() {
    let (mut world, follower) = with_stopped_follower();
    world.run_for(Duration::from_secs(12));
    world.network.tap();
    world.start(follower);
    world.settle();
    assert!(contains(&world.network.tap(), "checkpoint.redb"));
    while world.leader() != Some(follower) {
        let leader = world.leader().unwrap();
        world.stop(leader);
        world.start(leader);
        world.settle();
    }
    world.audit();
}

#[test]
fn a_damaged_node_does_not_start_until_it_rejoins() {
    let (mut world, follower) = with_stopped_follower();
    let disk = world.machines[follower].disk.clone();
    disk.list().unwrap().iter().filter(|name| name.ends_with(".log")).for_each(|name| disk.remove(name).unwrap());
    assert_refused(&mut world, follower, "--rejoin");
    world.machines[follower].settings.rejoin = true;
    world.start(follower);
    world.settle();
    world.stop(world.leader().unwrap());
    world.audit();
    world.run_until("its old files are gone", |_| !disk.list().unwrap().iter().any(|name| name.ends_with(".replaced")));
}

#[test]
fn a_wrong_secret_is_refused() {
    let (mut world, follower) = with_stopped_follower();
    world.machines[follower].settings.secret = "another secret".into();
    assert_refused(&mut world, follower, "the cluster secret is wrong");
    world.audit();
}

#[test]
fn a_list_that_disagrees_with_the_stored_one_is_refused() {
    let (mut world, follower) = with_stopped_follower();
    world.machines[follower].settings.members = list(1..=4).parse().unwrap();
    assert_refused(&mut world, follower, &format!("disagrees with the stored member list, {}", list(1..=3)));
    world.machines[follower].disk = FaultyDisk::new(9);
    assert_refused(&mut world, follower, "disagrees with the stored member list");
}

#[test]
fn another_nodes_folder_is_refused_and_so_is_a_lone_start_on_it() {
    let (mut world, follower) = with_stopped_follower();
    let (other, disk) = ((follower + 1) % 3, world.machines[follower].disk.clone());
    world.stop(other);
    world.machines[other].disk = disk.clone();
    assert_refused(&mut world, other, &format!("is the data folder of node {}", follower + 1));
    let lone = runtime().block_on(Broker::open(Arc::new(disk), options()));
    assert!(lone.err().unwrap().to_string().contains("belongs to a node of a cluster"));
}

#[test]
fn a_second_node_with_the_same_id_is_refused() {
    let mut world = World::formed(1, 3);
    let number = (world.leader().unwrap() + 1) % 3 + 1;
    let twin = world.add_machine(number as u16, &list(1..=3).replace(&format!("node{number}"), "twin"));
    assert_refused(&mut world, twin, &format!("the node id {number} is a duplicate"));
    world.audit();
}

#[test]
fn a_node_of_another_cluster_is_refused() {
    let ((mut world, follower), mut other) = (with_stopped_follower(), World::formed(2, 3));
    other.stop(follower);
    world.machines[follower].disk = other.machines[follower].disk.clone();
    assert_refused(&mut world, follower, "belong to different clusters");
    world.audit();
}

#[test]
fn the_secret_is_never_sent_and_tls_hides_the_messages() {
    for tls in [false, true] {
        let mut world = World::new(1, 3);
        world.network.tap();
        world.machines.iter_mut().for_each(|machine| machine.settings.tls = tls);
        (0..3).for_each(|machine| world.start(machine));
        world.settle();
        let sent = world.network.tap();
        assert_eq!((contains(&sent, SECRET), contains(&sent, "号消息")), (false, !tls));
        if tls {
            world.stop(0);
            world.machines[0].settings.tls = false;
            assert_refused(&mut world, 0, "cluster_tls");
        }
    }
}

#[test]
fn garbage_on_the_cluster_port_harms_nothing() {
    let (mut world, mut rng) = (World::formed(1, 3), fastrand::Rng::with_seed(1));
    let (dialer, stranger, leader) = (world.network.dialer(9), runtime(), world.leader());
    for round in 0..300 {
        let mut bytes = if round % 2 == 0 { b"JMQ-PEER".to_vec() } else { Vec::new() };
        bytes.extend(if round % 4 == 0 { &[5, 0, 0, 0][..] } else { &[] });
        bytes.extend((0..rng.usize(..200)).map(|_| rng.u8(..)));
        let dial = dialer.dial(&format!("node{}:1", round % 3 + 1));
        stranger.block_on(async { dial.await.unwrap().write_all(&bytes).await.unwrap() });
        world.step();
    }
    assert_eq!(world.leader(), leader);
    world.audit();
}
