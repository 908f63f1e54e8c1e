//! Lets something beyond the broker's own disk decide when a batch is committed.

use std::pin::Pin;

use junctionmq_log::{Address, Batch};

use crate::StoreError;

/// A cluster's majority, or a database.
pub trait Committer: Send + Sync {
    /// Is given each batch in order, one at a time. Nothing in it is revealed before this returns `Ok`.
    /// An error ends the broker: its clients are closed, and [`Broker::failed`](crate::Broker::failed) gives the error.
    fn commit(&self, batch: Batch) -> Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send + '_>>;

    /// Whether it may be given a batch while the broker's own log is still writing it. It is then given the same batch
    /// again if that write finds the disk full.
    fn works_alongside(&self) -> bool {
        false
    }

    /// Whether no other broker can have taken over yet. While one may have, sessions are given no events, since a
    /// delivery needs no commit, and could repeat that broker's without being marked as redelivered.
    fn is_sole(&self) -> bool {
        true
    }

    /// No part of the log from this address on is reclaimed.
    fn needed_from(&self) -> Address;
}
