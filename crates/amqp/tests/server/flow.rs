//! Slow clients, full disks and failed syncs.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_amqp::wire::method::*;
use junctionmq_amqp::wire::{Method, Properties};
use junctionmq_log::FaultyDisk;
use junctionmq_message::Table;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use crate::support::{Peer, broker, broker_on, method, publish};

const PERSISTENT: u8 = 2;

fn message(queue: &str, size: usize) -> Vec<u8> {
    publish(queue, Properties { delivery_mode: Some(PERSISTENT), ..Default::default() }, &vec![7; size])
}

async fn confirming(broker: &junctionmq_core::Broker) -> Peer {
    let mut peer = Peer::open(broker).await;
    peer.declare("q", Table::new()).await;
    peer.call(&ConfirmSelect::default(), "confirm.select-ok").await;
    peer
}

#[tokio::test]
async fn consumer_that_stops_reading_leaves_the_backlog_in_the_queue() {
    let broker = broker().await;
    let (mut publisher, mut stalled) = (confirming(&broker).await, Peer::open(&broker).await);
    stalled.call(&BasicConsume { queue: "q", no_ack: true, ..Default::default() }, "basic.consume-ok").await;
    for _ in 0..200 {
        publisher.write(&message("q", 100_000)).await;
        publisher.expect(&["basic.ack"]).await;
    }
    publisher.write(&method(1, &QueueDeclare { passive: true, ..Default::default() })).await;
    let Method::QueueDeclareOk(queue) = publisher.method().await else { panic!("expected queue.declare-ok") };
    assert!(queue.message_count > 100, "{queue:?}");

    // It is still read, as a client must be that finishes its write before it reads.
    stalled.write(&message("q", 500_000)).await;
    for _ in 0..=200 {
        stalled.expect(&["basic.deliver"]).await;
        stalled.content().await;
    }
}

#[tokio::test]
async fn publisher_that_does_not_read_its_returns_is_held_up_until_it_does() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    let flood = message("nowhere", 1 << 20).repeat(20);
    let mut unsent = &flood[..];
    assert!(timeout(Duration::from_secs(1), peer.stream.write_all_buf(&mut unsent)).await.is_err());
    let sent = (flood.len() - unsent.len()) / (flood.len() / 20);
    assert!(sent < 12, "{sent} messages were taken");
    for _ in 0..sent {
        peer.expect(&["basic.return"]).await;
        peer.content().await;
    }
}

#[tokio::test]
async fn full_disk_blocks_publishers_but_not_consumers_until_there_is_room() {
    let disk = FaultyDisk::new(1);
    disk.set_capacity(Some(80 << 20));
    let broker = broker_on(Arc::new(disk.clone()), |options| options.min_free_disk_bytes = 72 << 20).await;
    let mut publisher = confirming(&broker).await;
    let mut confirmed = 0;
    loop {
        publisher.write(&message("q", 30_000)).await;
        match publisher.method().await {
            Method::BasicAck(_) => confirmed += 1,
            other => break assert_eq!(other, Method::ConnectionBlocked(ConnectionBlocked { reason: "low on disk" })),
        }
    }
    let mut consumer = Peer::open(&broker).await;
    for _ in 0..confirmed {
        consumer.get("q").await;
    }
    publisher.expect(&["connection.unblocked", "basic.ack"]).await;
    assert_eq!(consumer.get("q").await.1.len(), 30_000);
}

#[tokio::test]
async fn failed_sync_closes_the_connection_with_no_confirm() {
    let disk = FaultyDisk::new(1);
    let broker = broker_on(Arc::new(disk.clone()), |_| {}).await;
    let mut publisher = confirming(&broker).await;
    disk.fail_sync_after(0);
    publisher.write(&message("q", 1)).await;
    assert_eq!(publisher.close().await, "connection 541 INTERNAL_ERROR - the broker's store failed");
}
