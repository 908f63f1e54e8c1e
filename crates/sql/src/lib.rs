//! Keeps a broker's state in PostgreSQL or MySQL. `docs/sql.md` describes the tables and what they promise.
//!
//! The data folder stays the working copy. A [`Store`] waits for the lease, makes the folder agree with the tables,
//! and hands the broker a [`Master`], which projects each batch of the log into them.
//!
//! Invariants:
//! - The tables always hold the outcome of the log up to the end of some batch, which the lock's row names.
//! - Every transaction begins by moving that position, and fails unless its epoch and the old position are the row's.
//!   So a deposed master writes nothing, and a commit that is tried again is applied once.
//! - A folder is only ever replaced if the tables have all that it confirmed, or after it has been set aside.

mod aside;
mod connection;
mod dialect;
mod entries;
mod error;
mod late;
mod lease;
mod location;
mod marker;
mod master;
mod read;
mod schema;
mod serve;
mod store;
mod tenancy;
mod transaction;
mod transfer;
mod write;

use std::time::Duration;

pub use dialect::Dialect;
pub use error::Error;
pub use location::Location;
pub use marker::refuse_working_copy;
pub use master::{Lag, Master};
pub use schema::ddl;
pub use serve::Turn;
pub use store::Store;
pub use transfer::Moved;

/// When a message is confirmed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// After the database has committed it.
    #[default]
    Sync,
    /// After the local sync. The database follows within [`Settings::lag`].
    Journal,
}

impl Mode {
    /// Its name in the settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Journal => "journal",
        }
    }
}

/// The `store*` settings.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The database. With `None`, the data folder is all there is.
    pub location: Option<Location>,
    /// When a message is confirmed.
    pub mode: Mode,
    /// Whether a database that has no tables gets them.
    pub create_tables: bool,
    /// How long a master that has fallen silent keeps the lock.
    pub lease: Duration,
    /// In journal mode, how long a change waits before it is written.
    pub lag: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let (lease, lag) = (Duration::from_secs(5), Duration::from_secs(3));
        Self { location: None, mode: Mode::Sync, create_tables: true, lease, lag }
    }
}

/// Runs work that blocks off the runtime's threads.
async fn blocking<T: Send + 'static, E: Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, Error>
where
    Error: From<E>,
{
    let outcome = tokio::task::spawn_blocking(work).await;
    Ok(outcome.map_err(|cause| Error::Refused(format!("the broker met an internal error: {cause}")))??)
}
