//! Lets senders that each wait for their reply share one slow commit.
//!
//! Left alone, they settle into two groups that take turns, and each waits for the other's commit as well as its own.
//! So after a slow commit, the next waits for the senders that it answered. A lone sender is never kept waiting.

use std::time::Duration;

use tokio::time::timeout;

use super::Engine;

/// Senders that keep their own pace cost one wait in 2 to this power of commits.
const MAX_MISSES: u32 = 7;

#[derive(Default)]
pub struct Gathering {
    /// How many waits in a row were in vain.
    misses: u32,
    /// How many are to be left out before the next.
    rest: u32,
}

impl Gathering {
    pub async fn wait(&mut self, engine: &Engine, limit: Duration) {
        let lacks_senders = || engine.core.lock().journal.lacks_senders();
        if !lacks_senders() {
            return;
        } else if self.rest > 0 {
            self.rest -= 1;
            return;
        }
        let back = async {
            while lacks_senders() {
                engine.signals.write.notified().await;
            }
        };
        self.misses = if timeout(limit, back).await.is_ok() { 0 } else { MAX_MISSES.min(self.misses + 1) };
        self.rest = (1 << self.misses) - 1;
    }
}

#[cfg(test)]
mod tests;
