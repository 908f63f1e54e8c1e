//! Reads one queue. The committed offset is that of the oldest message that is not settled, so a crash skips nothing.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_rocketmq::wire::StoredMessage;
use junctionmq_rocketmq::wire::code::request::{COMMIT_OFFSET, LOCK, MAX_OFFSET, PULL, QUERY_OFFSET, UNLOCK};
use junctionmq_rocketmq::wire::code::response::{NOT_FOUND, OFFSET_MOVED, PULL_AGAIN, PULL_NOT_FOUND, SUCCESS};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::cluster::{Cluster, Queue, SOON, parse};
use super::dialect::Request;
use super::link::Frame;
use super::message;
use crate::engine::{Backoff, Dispatcher, Unsettled};
use crate::{ErrorKind, Result};

/// The bits of a pull's `sysFlag`: the broker may hold it, and it has its own subscription.
const PULL_FLAGS: i32 = 2 | 4;
const PULL_HOLD: Duration = Duration::from_secs(15);
const PULL_TIMEOUT: Duration = Duration::from_secs(30);
/// A broker keeps a lock for 60 s.
const LOCK_RENEWAL: Duration = Duration::from_secs(10);
const LOCK_TRUST: Duration = Duration::from_secs(30);
/// An offset that has not changed is sent again this often, because a broker that crashes forgets the latest.
const RECOMMIT: Duration = Duration::from_secs(10);

pub struct Reader {
    pub cluster: Arc<Cluster>,
    pub jobs: Arc<Dispatcher>,
    pub topic: String,
    pub queue: Queue,
    pub expression: String,
    pub version: u64,
    /// Where to begin if the broker has no offset.
    pub start: u64,
}

/// One spell of owning the queue.
struct Progress {
    unsettled: Mutex<Unsettled>,
    next_offset: Mutex<u64>,
}

impl Progress {
    fn offset(&self) -> u64 {
        let mut unsettled = self.unsettled.lock();
        unsettled.take_settled();
        unsettled.oldest().unwrap_or(*self.next_offset.lock())
    }
}

impl Reader {
    fn request(&self, code: i32) -> Request {
        let request = Request::new(code).with("consumerGroup", &self.cluster.group).with("topic", &self.topic);
        request.with("queueId", self.queue.id).with("bname", &self.queue.broker)
    }

    async fn call(&self, request: Request) -> Result<Frame> {
        self.cluster.call(&self.queue.broker, &request).await
    }

    async fn stored_offset(&self) -> Result<Option<u64>> {
        if self.cluster.entry.broadcast {
            return Ok(None);
        }
        match self.call(self.request(QUERY_OFFSET)).await? {
            response if response.code == NOT_FOUND => Ok(None),
            response => response.success()?.number("offset").map(Some),
        }
    }

    async fn commit(&self, offset: u64) -> Result<()> {
        if !self.cluster.entry.broadcast {
            self.call(self.request(COMMIT_OFFSET).with("commitOffset", offset)).await?.success()?;
        }
        Ok(())
    }

    /// A group that is new to the queue begins at its end.
    pub async fn fix_start(&self) -> Result<u64> {
        // In this order, so that a message which arrives in between is not passed over.
        let end = self.call(self.request(MAX_OFFSET)).await?.success()?.number("offset")?;
        match self.stored_offset().await? {
            Some(offset) => Ok(offset),
            None => self.commit(end).await.map(|()| end),
        }
    }

    fn needs_lock(&self) -> bool {
        self.cluster.entry.ordered && !self.cluster.entry.broadcast
    }

    /// Takes, renews or gives up the lock, and says whether this member has it.
    async fn lock(&self, code: i32) -> Result<bool> {
        let queue = json!({"brokerName": self.queue.broker, "queueId": self.queue.id, "topic": self.topic});
        let body = json!({"consumerGroup": self.cluster.group, "clientId": self.cluster.client_id, "mqSet": [queue]});
        let response = self
            .call(Request::new(code).with("bname", &self.queue.broker).with_body(body.to_string()))
            .await?
            .success()?;
        Ok(code == LOCK
            && parse::<Value>(&response)?["lockOKMQSet"].as_array().is_some_and(|locked| !locked.is_empty()))
    }

    pub async fn run(mut self, stop: &CancellationToken) {
        while let Some(offset) = stop.run_until_cancelled(self.acquire()).await {
            let progress = Progress { unsettled: Mutex::default(), next_offset: offset.into() };
            let moved_to = tokio::select! {
                offset = self.keep_pulling(&progress) => Some(offset),
                () = self.keep_committing(&progress) => None,
                () = self.keep_locked() => None,
                () = stop.cancelled() => None,
            };
            let drained = progress.unsettled.lock().drain();
            // Listeners get the time of a shutdown. One that hangs must not keep the queue from its next owner.
            let _ = timeout(self.cluster.entry.broker.shutdown_timeout.min(LOCK_TRUST), drained).await;
            self.start = moved_to.unwrap_or_else(|| progress.offset());
            if let Err(error) = self.commit(self.start).await {
                tracing::warn!(
                    topic = self.topic,
                    queue = self.queue.id,
                    %error,
                    "cannot commit, so messages will come again"
                );
            }
        }
        if self.needs_lock() {
            let _ = self.lock(UNLOCK).await;
        }
    }

    /// Waits until the queue is this member's, and returns where to begin.
    async fn acquire(&self) -> u64 {
        let mut backoff = Backoff::default();
        loop {
            let attempt = async {
                let is_ours = !self.needs_lock() || self.lock(LOCK).await?;
                Result::<_>::Ok(if is_ours { Some(self.stored_offset().await?.unwrap_or(self.start)) } else { None })
            };
            match attempt.await {
                Ok(Some(offset)) => return offset,
                Ok(None) => sleep(SOON).await,
                Err(error) => self.pause_after(&error, &mut backoff).await,
            }
        }
    }

    /// Heartbeats already tell of a broker that is away.
    async fn pause_after(&self, error: &crate::Error, backoff: &mut Backoff) {
        if error.kind() != ErrorKind::Unreachable {
            tracing::warn!(topic = self.topic, queue = self.queue.id, %error, "cannot read a queue");
        }
        sleep(backoff.next()).await;
    }

    /// Returns only when the broker sends the group elsewhere: after a reset, or when old messages were deleted.
    async fn keep_pulling(&self, progress: &Progress) -> u64 {
        let (prefetch, mut backoff) = (usize::from(self.cluster.entry.prefetch), Backoff::default());
        loop {
            let (changed, waiting) = {
                let mut unsettled = progress.unsettled.lock();
                unsettled.take_settled();
                (unsettled.changed(), unsettled.count())
            };
            if waiting > prefetch / 2 {
                changed.await;
                continue;
            }
            match self.pull(progress, prefetch - waiting).await {
                Ok(Some(moved_to)) => return moved_to,
                Ok(None) => backoff = Backoff::default(),
                Err(error) => self.pause_after(&error, &mut backoff).await,
            }
        }
    }

    async fn pull(&self, progress: &Progress, room: usize) -> Result<Option<u64>> {
        let (offset, broker) = (*progress.next_offset.lock(), &self.queue.broker);
        let request = self
            .request(PULL)
            .with("queueOffset", offset)
            .with("maxMsgNums", room.min(256))
            .with("sysFlag", PULL_FLAGS);
        let request = request.with("commitOffset", 0).with("suspendTimeoutMillis", PULL_HOLD.as_millis());
        let request = request
            .with("subscription", &self.expression)
            .with("subVersion", self.version)
            .with("expressionType", "TAG");
        let response = self.cluster.call_for(broker, &request, PULL_TIMEOUT).await?;
        let next_offset = match response.code {
            OFFSET_MOVED => return response.number("nextBeginOffset").map(Some),
            SUCCESS | PULL_NOT_FOUND | PULL_AGAIN => response.number("nextBeginOffset")?,
            _ => return Err(response.refusal()),
        };
        let stored = StoredMessage::decode_all(&response.body).map_err(|cause| ErrorKind::Refused.because(cause))?;
        let (address, section) = (self.cluster.address_of(broker)?, &self.cluster.entry.broker);
        let read = |stored| message::read(section, stored, message::origin(stored, broker, &address));
        let envelopes = Vec::from_iter(stored.iter().map(|stored| (stored.queue_offset, read(stored))));
        let mut unsettled = progress.unsettled.lock();
        self.jobs.push(Vec::from_iter(envelopes.into_iter().map(|(offset, envelope)| unsettled.add(offset, envelope))));
        *progress.next_offset.lock() = next_offset.max(offset);
        Ok(None)
    }

    async fn keep_committing(&self, progress: &Progress) {
        let mut committed = None;
        loop {
            sleep(self.cluster.entry.broker.commit_interval.max(Duration::from_millis(10))).await;
            let offset = progress.offset();
            let is_news =
                committed.is_none_or(|(known, time): (u64, Instant)| known != offset || time.elapsed() > RECOMMIT);
            if is_news {
                committed = self.commit(offset).await.ok().map(|()| (offset, Instant::now()));
            }
        }
    }

    /// Returns when the lock may be someone else's.
    async fn keep_locked(&self) {
        if !self.needs_lock() {
            return std::future::pending().await;
        }
        let mut renewed = Instant::now();
        while renewed.elapsed() < LOCK_TRUST {
            sleep(LOCK_RENEWAL).await;
            match self.lock(LOCK).await {
                Ok(true) => renewed = Instant::now(),
                Ok(false) => return,
                Err(_) => {}
            }
        }
    }
}
