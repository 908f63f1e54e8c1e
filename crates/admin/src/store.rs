//! The SQL store: which database it is, and how far that lags.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::watch;

/// How the SQL store is doing.
#[derive(Debug, Clone, Serialize)]
pub struct StoreReport {
    /// Its URL, without the password.
    pub database: String,
    /// `sync` or `journal`.
    pub mode: &'static str,
    /// Rises with each master.
    pub epoch: u64,
    /// The age of the oldest change that the database lacks.
    pub lag_ms: u64,
    /// How much of the log it lacks.
    pub lag_bytes: u64,
    /// Why it cannot be written, while that is so.
    pub outage: Option<String>,
    /// The brokers that wait to take over.
    pub standbys: Vec<String>,
    /// The folders of journals that were set aside.
    pub set_aside: Vec<String>,
}

type Read = Arc<dyn Fn() -> StoreReport + Send + Sync>;

/// Where a [`StoreReport`] comes from, if the broker has a SQL store. Clones share it.
#[derive(Clone, Default)]
pub struct StoreGauge(watch::Sender<Option<Read>>);

impl StoreGauge {
    /// Has `read` answer from now on.
    pub fn set(&self, read: impl Fn() -> StoreReport + Send + Sync + 'static) {
        self.0.send_replace(Some(Arc::new(read)));
    }

    pub(crate) fn read(&self) -> Option<StoreReport> {
        self.0.borrow().as_ref().map(|read| read())
    }
}

impl std::fmt::Debug for StoreGauge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.read().fmt(f)
    }
}
