//! Where the outcomes of emulated transactions are remembered.

mod memory;
#[cfg(feature = "redis")]
mod redis;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
pub(crate) use memory::Expiring;
pub use memory::MemoryStore;

#[cfg(feature = "redis")]
pub use self::redis::RedisStore;
use crate::config::Broker;
use crate::{Outcome, Result};

/// Why an [`OutcomeStore`] failed. It is logged, so it must not hold a secret.
pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// Remembers which transactions are settled, so that their checks are skipped. RocketMQ needs none.
///
/// The instances of a publisher should share one. A store that forgets or fails loses no message: the executor is asked
/// again, and a committed message is then published a second time, with the same id.
pub trait OutcomeStore: Send + Sync + 'static {
    /// Notes for the time `keep` that the message `id` was committed or rolled back.
    fn record(&self, id: &str, outcome: Outcome, keep: Duration)
    -> impl Future<Output = Result<(), StoreError>> + Send;

    /// What was recorded for `id`.
    fn find(&self, id: &str) -> impl Future<Output = Result<Option<Outcome>, StoreError>> + Send;
}

/// An [`OutcomeStore`] of any type.
pub(crate) trait AnyStore: Send + Sync {
    fn record<'a>(&'a self, id: &'a str, outcome: Outcome, keep: Duration) -> BoxFuture<'a, Result<(), StoreError>>;
    fn find<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Outcome>, StoreError>>;
}

impl<S: OutcomeStore> AnyStore for S {
    fn record<'a>(&'a self, id: &'a str, outcome: Outcome, keep: Duration) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(OutcomeStore::record(self, id, outcome, keep))
    }

    fn find<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Outcome>, StoreError>> {
        Box::pin(OutcomeStore::find(self, id))
    }
}

/// The store that the YAML names, or else `memory`.
pub(crate) async fn configured(broker: &Broker, memory: &MemoryStore) -> Result<Arc<dyn AnyStore>> {
    match &broker.outcome_store {
        #[cfg(feature = "redis")]
        Some(url) if !broker.kind.is_rocketmq() => Ok(Arc::new(RedisStore::connect(&url.0).await?)),
        _ => Ok(Arc::new(memory.clone())),
    }
}
