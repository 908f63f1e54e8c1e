//! The publishing and consuming loops, and the counts by which they agree that a run is over.
//!
//! A paced message is stamped with the time at which it was due, not the time at which there was room to send it.
//! Otherwise a stalled broker would hide its worst latencies.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use junctionmq_amqp::wire::Properties;
use tokio::sync::watch;
use tokio::time::sleep_until;

use super::plan::MIN_SIZE_BYTES;
use super::report::Tally;
use super::{Limit, Plan, Progress};
use crate::client::{Connection, Error, Event, Publisher};

/// An id has as many random digits as a UUID.
const ID_BYTES: usize = 32;

/// One publisher's part of the plan's messages. They are numbered across publishers, and dealt out in turn.
#[derive(Debug, Clone, Copy)]
pub(super) struct Share {
    next: u64,
    step: u64,
}

impl Share {
    pub fn of(plan: &Plan, index: usize) -> Self {
        Self { next: index as u64, step: plan.publishers as u64 }
    }
}

/// What a publisher does next.
enum Next {
    /// It sends a message, stamped with this time into the run.
    Send(Duration),
    /// It waits until this time into the run.
    Wait(Duration),
    Stop,
}

/// What the workers of one run share.
#[derive(Debug)]
pub(super) struct Run {
    plan: Plan,
    /// Tells this run's messages from those that were in the queue before.
    id: [u8; 8],
    started: Instant,
    count: u64,
    duration: Duration,
    publishing: AtomicUsize,
    published: AtomicU64,
    consumed: AtomicU64,
    consumed_own: AtomicU64,
    over: watch::Sender<bool>,
}

impl Run {
    pub fn start(plan: &Plan, backlog: u64) -> Self {
        let (count, duration) = match plan.limit {
            Limit::Count(count) => (count, Duration::MAX),
            Limit::Duration(duration) => (u64::MAX, duration),
            Limit::Backlog => (backlog, Duration::MAX),
        };
        Self {
            plan: plan.clone(),
            id: RandomState::new().hash_one(()).to_be_bytes(),
            started: Instant::now(),
            count,
            duration,
            publishing: plan.publishers.into(),
            published: 0.into(),
            consumed: 0.into(),
            consumed_own: 0.into(),
            over: watch::Sender::new(false),
        }
    }

    pub fn progress(&self) -> Progress {
        Progress { published: self.published.load(SeqCst), consumed: self.consumed.load(SeqCst) }
    }

    pub async fn publish(&self, mut publisher: Publisher, mut share: Share) -> Result<Tally, Error> {
        let delivery_mode = Some(if self.plan.persistent { 2 } else { 1 });
        let message_id = self.plan.ids.then_some(&[0; ID_BYTES][..]);
        let (mut properties, random) =
            (Properties { delivery_mode, message_id, ..Default::default() }.to_vec(), RandomState::new());
        let mut body: Vec<u8> = self.id.into_iter().chain((b'a'..=b'z').cycle()).take(self.plan.size_bytes).collect();
        let mut tally = Tally::new();
        loop {
            let (now, before) = (self.started.elapsed(), tally.messages);
            publisher.take_confirms(|sent| tally.count(Some(sent - self.started), now))?;
            self.published.fetch_add(tally.messages - before, SeqCst);
            while publisher.has_room()
                && let Next::Send(stamp) = self.next(share, now)
            {
                body[self.id.len()..MIN_SIZE_BYTES].copy_from_slice(&(stamp.as_nanos() as u64).to_be_bytes());
                // The id is the last of the properties.
                if let Some(id) = properties.last_chunk_mut::<ID_BYTES>().filter(|_| self.plan.ids) {
                    let digits =
                        u128::from(random.hash_one(share.next)) << 64 | u128::from(random.hash_one(!share.next));
                    *id = std::array::from_fn(|place| b"0123456789abcdef"[(digits >> (4 * place)) as usize % 16]);
                }
                publisher.publish(&properties, &body, self.started + stamp);
                share.next += share.step;
            }
            match self.next(share, now) {
                Next::Stop if publisher.is_settled() => break,
                Next::Wait(due) => tokio::select! {
                    transferred = publisher.transfer() => transferred?,
                    () = sleep_until((self.started + due).into()) => {}
                },
                Next::Send(_) | Next::Stop => publisher.transfer().await?,
            }
        }
        self.publishing.fetch_sub(1, SeqCst);
        self.end_if_done();
        publisher.close().await.map(|()| tally)
    }

    fn next(&self, share: Share, now: Duration) -> Next {
        let due = self.plan.rate.map_or(now, |rate| Duration::from_secs_f64(share.next as f64 / rate as f64));
        if share.next >= self.count || due.max(now) >= self.duration {
            Next::Stop
        } else if due > now {
            Next::Wait(due)
        } else {
            Next::Send(due)
        }
    }

    pub async fn consume(&self, mut connection: Connection) -> Result<Tally, Error> {
        let mut tally = Tally::new();
        let mut over = self.over.subscribe();
        let time_up = sleep_until((self.started + self.duration.min(Duration::from_secs(u32::MAX.into()))).into());
        tokio::pin!(time_up);
        loop {
            self.take_deliveries(&mut connection, &mut tally)?;
            self.end_if_done();
            tokio::select! {
                biased;
                _ = over.wait_for(|over| *over) => break,
                () = &mut time_up, if self.plan.only_listens() => break,
                transferred = connection.transfer() => transferred?,
            }
        }
        connection.close().await.map(|()| tally)
    }

    /// Counts the deliveries that were read, and acknowledges them all at once.
    fn take_deliveries(&self, connection: &mut Connection, tally: &mut Tally) -> Result<(), Error> {
        let now = self.started.elapsed();
        let most = if self.plan.publishers == 0 { self.count } else { u64::MAX };
        let (mut last, mut own) = (None, 0);
        while let Some(event) = connection.next_event()? {
            // A message past the count stays unacknowledged, and goes back to its queue.
            if event == Event::Delivery && self.consumed.fetch_add(1, SeqCst) < most {
                let sent = self.stamp_of(&connection.message().body);
                own += u64::from(sent.is_some());
                tally.count(sent, now);
                last = Some(connection.message().tag);
            }
        }
        self.consumed_own.fetch_add(own, SeqCst);
        if let Some(tag) = last {
            connection.acknowledge(tag);
        }
        Ok(())
    }

    fn stamp_of(&self, body: &[u8]) -> Option<Duration> {
        let nanos = body.strip_prefix(&self.id)?.first_chunk()?;
        Some(Duration::from_nanos(u64::from_be_bytes(*nanos)))
    }

    fn end_if_done(&self) {
        let done = match self.plan.publishers {
            0 => self.consumed.load(SeqCst) >= self.count,
            _ => self.publishing.load(SeqCst) == 0 && self.consumed_own.load(SeqCst) >= self.published.load(SeqCst),
        };
        if done {
            self.over.send_replace(true);
        }
    }
}
