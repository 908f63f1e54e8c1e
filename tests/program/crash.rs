//! `kill -9`, again and again, while publishers have messages in flight.
//!
//! A kill leaves the page cache intact, so this tests recovery. Syncing is tested on the simulated disk.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use junctionmq_amqp::wire::{FieldTable, Properties};
use junctionmq_bench::client::{Connection, Error, Event, Publisher, Url};

use crate::support::{Expect, Home, PATIENCE};

const ROUNDS: u64 = 10;
const WINDOW: usize = 200;

/// Its size varies with its number, now and then past a frame, and every byte depends on the number.
fn body(number: u64) -> Vec<u8> {
    let words = if number % 499 == 498 { 40_000 } else { 1 + number * 37 % 300 };
    number.to_be_bytes().repeat(words as usize)
}

/// One queue, with one publisher of rising numbers, and those of them that were confirmed.
#[derive(Default)]
struct Ledger {
    queue: &'static str,
    confirmed: BTreeSet<u64>,
    next: u64,
}

impl Ledger {
    /// Publishes until the connection is lost.
    async fn publish(&mut self, url: &Url, confirms: &AtomicU64) -> Result<(), Error> {
        let mut publisher = Publisher::new(Connection::open(url).await?, "", self.queue, WINDOW).await?;
        let properties = Properties { delivery_mode: Some(2), ..Default::default() }.to_vec();
        // The publisher reports a confirm by the instant given with its message, so each number is made one.
        let origin = Instant::now();
        loop {
            while publisher.has_room() {
                publisher.publish(&properties, &body(self.next), origin + Duration::from_nanos(self.next));
                self.next += 1;
            }
            publisher.transfer().await?;
            publisher.take_confirms(|sent| {
                self.confirmed.insert((sent - origin).as_nanos() as u64);
                confirms.fetch_add(1, Ordering::Relaxed);
            })?;
        }
    }
}

/// Receives and acknowledges `count` messages, or until the connection is lost, checking their order and contents.
async fn consume(url: &Url, queue: &str, count: u64, received: &mut BTreeSet<u64>) -> Result<(), Error> {
    let mut connection = Connection::open(url).await?;
    connection.consume(queue, 100, FieldTable::default()).await?;
    let mut previous = None;
    for _ in 0..count {
        while connection.next_event()? != Some(Event::Delivery) {
            connection.transfer().await?;
        }
        let message = connection.message();
        let number = u64::from_be_bytes(*message.body.first_chunk().unwrap());
        assert!(message.body == body(number), "message {number} of {queue} is damaged");
        assert!(previous.replace(number) < Some(number), "message {number} of {queue} is out of order");
        assert!(received.insert(number) || message.redelivered, "message {number} of {queue} came again unmarked");
        connection.acknowledge(message.tag);
    }
    connection.close().await
}

#[tokio::test]
async fn no_confirmed_message_is_lost_or_reordered_by_repeated_kills() {
    let home = Home::new();
    let [mut backlog, mut flowing] = ["backlog", "flowing"].map(|queue| Ledger { queue, ..Default::default() });
    let mut received_early = BTreeSet::new();
    for round in 0..ROUNDS {
        let broker = home.serve("");
        let url: Url = broker.url("amqp").parse().unwrap();
        let mut connection = Connection::open(&url).await.unwrap();
        for queue in [backlog.queue, flowing.queue] {
            connection.ensure_queue(queue).await.unwrap();
        }
        let (confirms, queue) = (AtomicU64::new(0), flowing.queue);
        let kill = async {
            while confirms.load(Ordering::Relaxed) < 1 + round * round * 200 {
                tokio::task::yield_now().await;
            }
            drop(broker);
        };
        let publishers = async { tokio::join!(backlog.publish(&url, &confirms), flowing.publish(&url, &confirms)) };
        let load = async { tokio::join!(publishers, consume(&url, queue, u64::MAX, &mut received_early), kill) };
        let ((first, second), third, ()) = tokio::time::timeout(PATIENCE, load).await.unwrap();
        for ending in [first, second, third] {
            assert!(matches!(ending, Err(Error::Lost(_) | Error::Connect { .. } | Error::NotAmqp(_))), "{ending:?}");
        }
    }
    home.command("check").succeeds();

    let broker = home.serve("");
    let url: Url = broker.url("amqp").parse().unwrap();
    for (ledger, mut received) in [(backlog, BTreeSet::new()), (flowing, received_early)] {
        let waiting = Connection::open(&url).await.unwrap().queue_depth(ledger.queue).await.unwrap();
        let drain = consume(&url, ledger.queue, waiting, &mut received);
        tokio::time::timeout(PATIENCE, drain).await.unwrap().unwrap();
        assert!(ledger.confirmed.len() > WINDOW);
        let lost: Vec<_> = ledger.confirmed.difference(&received).take(10).collect();
        assert!(lost.is_empty(), "{} lost the confirmed messages {lost:?}", ledger.queue);
    }
}
