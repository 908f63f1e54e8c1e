//! The front end on a real core and a disk with faults: what a client alone cannot bring about.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::{Broker, Client, Credentials, DEAD_LETTER_QUEUE, DeleteIf, Options, Pacing, Session, Target};
use junctionmq_log::FaultyDisk;
use junctionmq_message::{Envelope, FormatId, Formats, Message};
use junctionmq_stomp::wire::{Command, Decoder, Frame, Version};
use junctionmq_stomp::{StompFormat, serve};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

const DEADLINE: Duration = Duration::from_secs(30);
const MIN_FREE_BYTES: u64 = 64 << 20;

async fn open(disk: &FaultyDisk) -> Broker {
    let mut options = Options::default();
    options.formats = Formats(vec![&StompFormat]);
    options.min_free_disk_bytes = MIN_FREE_BYTES;
    options.log.segment_size_bytes = 1 << 20;
    Broker::open(Arc::new(disk.clone()), options).await.unwrap()
}

fn client(broker: &Broker) -> Client {
    let address = ([127, 0, 0, 1], 1).into();
    broker.client(address, address, "/")
}

/// Stands for a client of another protocol.
fn session(broker: &Broker) -> Session<()> {
    let client = client(broker);
    client.open(&client.authenticate(Credentials::Anonymous).unwrap(), None).unwrap()
}

struct Peer {
    stream: DuplexStream,
    input: Vec<u8>,
}

impl Peer {
    async fn connect(broker: &Broker) -> Self {
        let (stream, server) = duplex(1 << 20);
        tokio::spawn(serve(server, client(broker)));
        let mut peer = Self { stream, input: Vec::new() };
        peer.write("CONNECT\naccept-version:1.2\nclient-id:c\n\n\0").await;
        peer.expect("CONNECTED").await;
        peer
    }

    async fn write(&mut self, frames: &str) {
        self.stream.write_all(frames.as_bytes()).await.unwrap();
    }

    /// The next frame's command, then its `receipt-id` if it has one, and otherwise its body.
    async fn read(&mut self) -> Option<String> {
        loop {
            let mut rest = self.input.as_slice();
            if let Some(frame) = Decoder::new(usize::MAX).decode(Version::V1_2, &mut rest).unwrap() {
                let detail = frame.header("receipt-id").unwrap_or(str::from_utf8(frame.body).unwrap());
                let summary = format!("{} {detail}", frame.command.name()).trim_end().to_owned();
                self.input = rest.to_vec();
                return Some(summary);
            }
            let read = tokio::time::timeout(DEADLINE, self.stream.read_buf(&mut self.input));
            if read.await.expect("a frame or the end should come").unwrap() == 0 {
                return None;
            }
        }
    }

    async fn expect(&mut self, summary: &str) {
        assert_eq!(self.read().await.as_deref(), Some(summary));
    }
}

fn send(body: impl std::fmt::Display) -> String {
    format!("SEND\ndestination:q\npersistent:true\nreceipt:{body}\n\n{body}\0")
}

#[tokio::test]
async fn message_with_a_receipt_survives_a_power_cut() {
    for seed in 0..12 {
        let disk = FaultyDisk::new(seed);
        let broker = open(&disk).await;
        let mut peer = Peer::connect(&broker).await;
        disk.cut_power_after(seed);
        let mut confirmed = 0;
        loop {
            peer.write(&send(confirmed)).await;
            if peer.read().await != Some(format!("RECEIPT {confirmed}")) {
                break;
            }
            confirmed += 1;
        }
        assert_eq!(peer.read().await, None);
        assert!(broker.close().await.is_err());
        disk.restart();

        let broker = open(&disk).await;
        let mut peer = Peer::connect(&broker).await;
        peer.write("SUBSCRIBE\nid:1\ndestination:q\n\n\0").await;
        for number in 0..confirmed {
            peer.expect(&format!("MESSAGE {number}")).await;
        }
    }
}

#[tokio::test]
async fn send_waits_for_room_on_the_disk_and_keeps_its_place() {
    let disk = FaultyDisk::new(1);
    disk.set_capacity(Some(MIN_FREE_BYTES));
    let broker = open(&disk).await;
    let mut peer = Peer::connect(&broker).await;
    peer.write(&format!("SUBSCRIBE\nid:1\ndestination:q\nreceipt:s\n\n\0{}{}SEND\ndest", send(1), send(2))).await;
    peer.expect("RECEIPT s").await;
    assert!(session(&broker).lock().queue("q").is_ok_and(|queue| queue.ready == 0));

    disk.set_capacity(None);
    peer.write("ination:q\n\n3\0").await;
    let mut frames = Vec::new();
    for _ in 0..5 {
        frames.push(peer.read().await.unwrap());
    }
    frames.sort_by_key(|frame| frame.starts_with("RECEIPT"));
    assert_eq!(frames, ["MESSAGE 1", "MESSAGE 2", "MESSAGE 3", "RECEIPT 1", "RECEIPT 2"]);
}

#[tokio::test]
async fn unreadable_message_becomes_a_dead_letter_and_frees_its_prefetch() {
    let broker = open(&FaultyDisk::new(1)).await;
    let mut peer = Peer::connect(&broker).await;
    peer.write("SUBSCRIBE\nid:1\ndestination:q\nack:client\nactivemq.prefetchSize:1\nreceipt:s\n\n\0").await;
    peer.expect("RECEIPT s").await;
    let mut other = session(&broker);
    let message = Message { envelope: Envelope { format: FormatId(99), ..Envelope::default() }, ..Message::default() };
    let channel = other.lock().open_channel(Pacing::Prefetch).unwrap();
    other.lock().publish(channel, &[Target::Queue("q")], message, None).unwrap();

    peer.write("SEND\ndestination:q\n\nreadable\0").await;
    peer.expect("MESSAGE readable").await;
    let arrival = async {
        while !other.lock().queue(DEAD_LETTER_QUEUE).is_ok_and(|queue| queue.ready == 1) {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(DEADLINE, arrival).await.unwrap();
}

#[tokio::test]
async fn subscription_goes_on_when_its_deleted_queue_is_back() {
    let broker = open(&FaultyDisk::new(1)).await;
    let mut peer = Peer::connect(&broker).await;
    peer.write("SUBSCRIBE\nid:1\ndestination:q\nreceipt:s\n\n\0").await;
    peer.expect("RECEIPT s").await;
    session(&broker).lock().delete_queue("q", DeleteIf::default()).unwrap();
    peer.write("SEND\ndestination:q\n\nagain\0").await;
    peer.expect("MESSAGE again").await;
}

#[tokio::test]
async fn subscriber_is_told_when_its_durable_subscription_is_deleted() {
    let broker = open(&FaultyDisk::new(1)).await;
    let mut peer = Peer::connect(&broker).await;
    peer.write("SUBSCRIBE\nid:1\ndestination:/topic/t\nactivemq.subscriptionName:d\nreceipt:s\n\n\0").await;
    peer.expect("RECEIPT s").await;
    session(&broker).lock().delete_queue("jms.durable.c.d", DeleteIf::default()).unwrap();
    peer.expect("ERROR the subscription was deleted, or may no longer be read").await;
}

#[tokio::test]
async fn receipts_come_before_the_error_of_a_later_malformed_frame() {
    let broker = open(&FaultyDisk::new(1)).await;
    let mut peer = Peer::connect(&broker).await;
    peer.write(&format!("{}HELLO\n\n\0{}", send(1), send(2))).await;
    peer.expect("RECEIPT 1").await;
    peer.expect("ERROR \"HELLO\" is not a STOMP command").await;
    assert_eq!(peer.read().await, None);
}

#[tokio::test]
async fn client_is_told_of_a_shutdown() {
    let broker = open(&FaultyDisk::new(1)).await;
    let mut peer = Peer::connect(&broker).await;
    broker.close().await.unwrap();
    peer.expect("ERROR the broker is shutting down").await;
    assert_eq!(peer.read().await, None);
}

/// Few enough names that random frames meet each other's subscriptions, messages and transactions.
fn random_frame() -> impl Strategy<Value = String> {
    use Command::*;
    let commands = &[Send, Send, Send, Subscribe, Subscribe, Unsubscribe, Ack, Ack, Nack, Begin, Commit, Abort];
    let destinations =
        &["q", "q", "/queue/*", "/topic/t", "/topic/>,q", "/temp-queue/a", "/temp-topic/a", DEAD_LETTER_QUEUE];
    let options = &[
        ("transaction", "x"),
        ("transaction", "x"),
        ("transaction", "y"),
        ("ack", "client"),
        ("ack", "client-individual"),
        ("persistent", "true"),
        ("browser", "true"),
        ("selector", "JMSPriority > 4"),
        ("priority", "9"),
        ("expires", "1"),
        ("JMSXGroupID", "g"),
        ("AMQ_SCHEDULED_DELAY", "1"),
        ("activemq.prefetchSize", "1"),
        ("activemq.exclusive", "true"),
        ("activemq.subscriptionName", "d"),
    ];
    (select(commands), select(destinations), 1..6u8, prop::collection::vec(select(options), 0..4)).prop_map(
        |(command, destination, id, options)| {
            let frame = Frame::new(command).with("destination", destination).with("id", id.to_string());
            let frame = options.into_iter().fold(frame, |frame, (name, value)| frame.with(name, value));
            let mut bytes = Vec::new();
            frame.with("receipt", "r").encode(Version::V1_2, &mut bytes);
            String::from_utf8(bytes).unwrap()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_frame_of_a_random_client_gets_one_answer(
        batches in prop::collection::vec(prop::collection::vec(random_frame(), 1..5), 1..30),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let broker = open(&FaultyDisk::new(1)).await;
            let mut peer = Peer::connect(&broker).await;
            for batch in batches {
                peer.write(&batch.concat()).await;
                let mut answers = 0;
                while answers < batch.len() {
                    answers += usize::from(peer.read().await.expect("the connection stays open").ends_with(" r"));
                }
            }
            peer.write("DISCONNECT\nreceipt:bye\n\n\0").await;
            let mut last = peer.read().await;
            while last.as_deref() == Some("MESSAGE") {
                last = peer.read().await;
            }
            assert_eq!((last.as_deref(), peer.read().await), (Some("RECEIPT bye"), None));
            broker.close().await.unwrap();
        });
    }
}
