//! These run on Tokio's paused clock, so their times are exact.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_log::{Address, Batch, MemoryDisk};
use junctionmq_message::Table;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::engine::tasks::Tasks;
use crate::engine::{Engine, Sink};
use crate::simulation::{Peer, persistent};
use crate::{Committer, Options, Pacing, Session, StoreError, Target};

const COMMIT_MS: u64 = 10;

struct Slow;

impl Committer for Slow {
    fn commit(&self, _: Batch) -> Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send + '_>> {
        Box::pin(async {
            sleep(Duration::from_millis(COMMIT_MS)).await;
            Ok(())
        })
    }

    fn needed_from(&self) -> Address {
        Address::MAX
    }
}

/// Sender `n` starts after `n` ms, and pauses after each reply. Returns how many ms each one's sends waited.
async fn waits(senders: u64, pause_ms: u64, sends: usize) -> Vec<Vec<u64>> {
    let (disk, sink) = (Arc::new(MemoryDisk::new()), Sink::Mirrored(Arc::new(Slow)));
    let engine = Arc::new(Engine::recover(disk, Options::default(), sink, Box::new(|| 1)).unwrap());
    let (_running, mut tasks) = (Tasks::spawn(&engine), JoinSet::new());
    for number in 0..senders {
        let mut session = Session::open(engine.clone(), "/").unwrap();
        let channel = session.lock().open_channel(Pacing::Prefetch).unwrap();
        let mut peer = Peer { session, channel };
        peer.declare("orders", Table::default());
        tasks.spawn(async move {
            sleep(Duration::from_millis(100 + number)).await;
            let mut waits = Vec::new();
            for _ in 0..sends {
                let sent = Instant::now();
                peer.publish(Target::Queue("orders"), persistent("order"));
                peer.session.lock().reply(channel, 0);
                peer.session.next(&mut Vec::new()).await.unwrap();
                waits.push(sent.elapsed().as_millis() as u64);
                sleep(Duration::from_millis(pause_ms)).await;
            }
            waits
        });
    }
    tasks.join_all().await
}

#[tokio::test(start_paused = true)]
async fn senders_that_come_straight_back_wait_for_one_commit_each() {
    for waits in waits(8, 2, 20).await {
        assert_eq!(waits[3..17], [COMMIT_MS; 14]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_sender_is_never_kept_waiting() {
    for pause_ms in [0, 3, 50] {
        assert_eq!(waits(1, pause_ms, 10).await, [[COMMIT_MS; 10]]);
    }
}

#[tokio::test(start_paused = true)]
async fn senders_that_keep_their_own_pace_are_seldom_waited_for() {
    let waits = waits(8, 33, 100).await.concat();
    assert!(waits.iter().all(|wait| *wait <= 3 * COMMIT_MS), "{waits:?}");
    let long = waits.iter().filter(|wait| **wait > 2 * COMMIT_MS).count();
    assert!(long <= waits.len() / 50, "{long} of {} sends waited for more than two commits", waits.len());
}
