//! Runs deliveries on a fixed number of workers, and those of one order key one after another.
//!
//! A delivery that waits for its time takes no worker. The broker's prefetch bounds how many are here.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::{Backoff, Ledger, Outbox, Route};
use crate::Delivery;

/// A message that is due later than this goes to the back of its queue meanwhile. So it neither holds up those behind
/// it for long, nor meets RabbitMQ's limit on how long a delivery may stay unacknowledged.
const LONGEST_HOLD: Duration = Duration::from_secs(60);
/// A wait this short is not worth a move. It comes of clocks that differ and of brokers that round.
const SHORT_HOLD: Duration = Duration::from_secs(2);

pub struct Job {
    pub delivery: Delivery,
    ledger: Arc<Ledger>,
    tag: u64,
    has_waited: bool,
}

/// What becomes of a job after a worker has had it.
pub enum Step {
    /// It is acknowledged.
    Settle,
    /// It comes to a worker again, as this delivery and after this time. Its order key stays taken.
    Wait(Delivery, Duration),
    /// It is left for the broker to deliver again.
    Leave,
}

pub trait Handler: Send + Sync + 'static {
    fn handle(&self, job: &Job) -> impl Future<Output = Step> + Send;
}

impl Job {
    pub(super) fn new(delivery: Delivery, ledger: Arc<Ledger>, tag: u64) -> Self {
        Self { delivery, ledger, tag, has_waited: false }
    }

    /// The step for a job that is not due yet. With `aside` it may wait in the broker.
    pub async fn put_off(&self, aside: Option<(&Outbox, Route)>) -> Option<Step> {
        let left = Some(self.delivery.0.time_left()).filter(|left| !left.is_zero())?;
        let stays = left <= SHORT_HOLD || (self.delivery.0.is_set_aside && !self.has_waited);
        Some(match aside.filter(|_| !stays) {
            Some((outbox, route)) => self.forward(outbox, route, self.delivery.clone()).await,
            None => Step::Wait(self.delivery.clone(), left.min(LONGEST_HOLD)),
        })
    }

    /// Settles the job only once the broker has confirmed `successor`.
    pub async fn forward(&self, outbox: &Outbox, route: Route, successor: Delivery) -> Step {
        let mut backoff = Backoff::default();
        while let Err(error) = outbox.send(route, successor.clone()).await {
            tracing::warn!(
                delivery = ?successor,
                ?route,
                %error,
                "cannot pass a message on, so it stays unacknowledged"
            );
            if timeout(backoff.next(), self.ledger.revoked()).await.is_ok() {
                return Step::Leave;
            }
        }
        Step::Settle
    }
}

#[derive(Default)]
struct State {
    ready: VecDeque<Job>,
    /// The order keys that a job has taken, each with the jobs behind that one.
    taken: HashMap<String, VecDeque<Job>>,
    is_stopped: bool,
}

pub struct Dispatcher {
    is_ordered: bool,
    state: Mutex<State>,
    changed: Notify,
}

impl Dispatcher {
    pub fn new(is_ordered: bool) -> Arc<Self> {
        Arc::new(Self { is_ordered, state: Mutex::default(), changed: Notify::new() })
    }

    pub fn push(&self, jobs: impl IntoIterator<Item = Job>) {
        let mut state = self.state.lock();
        for job in jobs {
            match self.key_of(&job) {
                None => state.ready.push_back(job),
                Some(key) => match state.taken.get_mut(key) {
                    Some(behind) => behind.push_back(job),
                    None => {
                        state.taken.insert(key.to_owned(), VecDeque::new());
                        state.ready.push_back(job);
                    }
                },
            }
        }
        if !state.ready.is_empty() {
            drop(state);
            self.changed.notify_one();
        }
    }

    /// Has each worker end after the job that it is on.
    pub fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.changed.notify_waiters();
    }

    /// One worker.
    pub async fn work(self: Arc<Self>, handler: Arc<impl Handler>) {
        while let Some(job) = self.next().await {
            let Some(mut work) = job.ledger.begin() else {
                self.release_key(&job);
                continue;
            };
            let step = handler.handle(&job).await;
            work.settled = matches!(step, Step::Settle).then_some(job.tag);
            drop(work);
            match step {
                Step::Settle | Step::Leave => self.release_key(&job),
                Step::Wait(delivery, time) => drop(tokio::spawn(self.clone().hold(Job { delivery, ..job }, time))),
            }
            // A listener that never waits must not keep the connection's task from its turn.
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn hold(self: Arc<Self>, job: Job, time: Duration) {
        let _ = timeout(time, job.ledger.revoked()).await;
        self.state.lock().ready.push_front(Job { has_waited: true, ..job });
        self.changed.notify_one();
    }

    async fn next(&self) -> Option<Job> {
        loop {
            if let Some(next) = self.try_next() {
                return next;
            }
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            if let Some(next) = self.try_next() {
                return next;
            }
            changed.await;
        }
    }

    /// Each worker that finds more than its own job wakes one more.
    fn try_next(&self) -> Option<Option<Job>> {
        let mut state = self.state.lock();
        if state.is_stopped {
            return Some(None);
        }
        let job = state.ready.pop_front()?;
        if !state.ready.is_empty() {
            drop(state);
            self.changed.notify_one();
        }
        Some(Some(job))
    }

    fn key_of<'a>(&self, job: &'a Job) -> Option<&'a str> {
        job.delivery.order_key().filter(|_| self.is_ordered)
    }

    fn release_key(&self, job: &Job) {
        let Some(key) = self.key_of(job) else { return };
        let mut state = self.state.lock();
        match state.taken.get_mut(key).and_then(VecDeque::pop_front) {
            Some(next) => state.ready.push_back(next),
            None => drop(state.taken.remove(key)),
        }
    }
}

#[cfg(test)]
#[path = "dispatch_tests.rs"]
mod tests;
