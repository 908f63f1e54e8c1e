//! Which of a connection's deliveries are done with.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::Job;
use crate::message::Envelope;

/// What the workers tell the back end about the deliveries of one connection, or of one RocketMQ queue.
#[derive(Default)]
pub struct Ledger {
    state: Mutex<State>,
    changed: Notify,
    revoked: CancellationToken,
}

#[derive(Default)]
struct State {
    settled: Vec<u64>,
    running: usize,
    is_revoked: bool,
}

/// It ends when it is dropped, also by a worker that is cut off.
pub(super) struct Work<'a> {
    ledger: &'a Ledger,
    pub settled: Option<u64>,
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.ledger.end(self.settled);
    }
}

impl Ledger {
    /// Work on a delivery may not begin once the broker will give it to someone else.
    pub(super) fn begin(&self) -> Option<Work<'_>> {
        let mut state = self.state.lock();
        state.running += usize::from(!state.is_revoked);
        (!state.is_revoked).then(|| Work { ledger: self, settled: None })
    }

    fn end(&self, settled: Option<u64>) {
        let mut state = self.state.lock();
        let is_news = state.settled.is_empty() || state.is_revoked;
        state.running -= 1;
        state.settled.extend(settled);
        drop(state);
        if is_news {
            self.changed.notify_one();
        }
    }

    pub(super) async fn revoked(&self) {
        self.revoked.cancelled().await;
    }

    fn revoke(&self) {
        self.state.lock().is_revoked = true;
        self.revoked.cancel();
    }
}

/// The back end's side of a [`Ledger`]. Dropping it keeps the deliveries that are still waiting from their listeners.
#[derive(Default)]
pub struct Unsettled {
    ledger: Arc<Ledger>,
    /// In rising order.
    tags: VecDeque<u64>,
}

impl Unsettled {
    /// Makes the job for a delivery, whose `tag` is higher than any before.
    pub fn add(&mut self, tag: u64, envelope: Envelope) -> Job {
        self.tags.push_back(tag);
        Job::new(envelope.into(), self.ledger.clone(), tag)
    }

    /// Waits until there may be something to [take](Self::take_settled).
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let ledger = self.ledger.clone();
        async move { ledger.changed.notified().await }
    }

    /// The tags that were settled since the last call, in rising order.
    pub fn take_settled(&mut self) -> Vec<u64> {
        let mut settled = std::mem::take(&mut self.ledger.state.lock().settled);
        settled.sort_unstable();
        settled.retain(|tag| {
            self.tags.pop_front_if(|oldest| oldest == tag).is_some()
                || self.tags.binary_search(tag).is_ok_and(|place| self.tags.remove(place).is_some())
        });
        settled
    }

    pub fn oldest(&self) -> Option<u64> {
        self.tags.front().copied()
    }

    pub fn count(&self) -> usize {
        self.tags.len()
    }

    /// Lets no more work begin, and waits for what has begun.
    pub fn drain(&self) -> impl Future<Output = ()> + use<> {
        let ledger = self.ledger.clone();
        ledger.revoke();
        async move {
            while ledger.state.lock().running > 0 {
                ledger.changed.notified().await;
            }
        }
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        self.ledger.revoke();
    }
}
