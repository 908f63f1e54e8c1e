//! Connecting again after a loss.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep};

use crate::stamps::random_bits;
use crate::{Error, Result};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// A connection at work. It ends well only when it was asked to close.
pub type Running = BoxFuture<'static, Result<()>>;

/// Waits that double. Each is shortened at random by up to half, so that a fleet does not come back in step.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_WAIT)
    }
}

impl Backoff {
    pub fn next(&mut self) -> Duration {
        let wait = self.0;
        self.0 = (wait * 2).min(LONGEST_WAIT);
        wait - wait * u32::from(random_bits() as u8) / 512
    }
}

/// Runs `first`, and after each loss whatever `open` gives, until one ends well or `finished` comes between two.
pub async fn keep_open<Opening, Finished>(
    first: Running,
    open: impl Fn() -> Opening,
    lost: impl Fn(&Error),
    finished: impl Fn() -> Finished,
) where
    Opening: Future<Output = Result<Running>>,
    Finished: Future<Output = ()>,
{
    let (mut running, mut backoff) = (first, Backoff::default());
    loop {
        let opened = Instant::now();
        let Err(mut error) = running.await else { return };
        // A connection that fails as soon as it is used must not be made again at full speed.
        if opened.elapsed() > LONGEST_WAIT {
            backoff = Backoff::default();
        }
        let reopening = async {
            loop {
                lost(&error);
                let wait = backoff.next();
                tracing::warn!(%error, ?wait, "connecting again");
                sleep(wait).await;
                match open().await {
                    Ok(running) => return Some(running),
                    Err(next) => error = next,
                }
            }
        };
        let reopened = tokio::select! {
            reopened = reopening => reopened,
            () = finished() => None,
        };
        let Some(reopened) = reopened else { return };
        running = reopened;
        tracing::info!("connected again");
    }
}
