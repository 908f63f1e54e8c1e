//! Commits a leader's batches through Raft.

use std::pin::Pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use junctionmq_core::{Committer, StoreError};
use junctionmq_log::{Address, Batch};
use openraft::impls::ProgressResponder;

use crate::duty::{LEASE, backed_within, entitlement};
use crate::store::Store;
use crate::types::{LeaderId, Raft, Records};

const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// The committer of one broker.
pub struct Quorum {
    store: Store,
    /// Set when that broker begins its epoch.
    pub office: OnceLock<(Raft, LeaderId)>,
    /// The broker ended because its epoch did, and not on a fault.
    ended: AtomicBool,
    /// A batch waits for the majority.
    proposing: AtomicBool,
}

impl Quorum {
    pub fn new(store: Store) -> Self {
        Self { store, office: OnceLock::new(), ended: AtomicBool::new(false), proposing: AtomicBool::new(false) }
    }

    pub fn leader(&self) -> Option<LeaderId> {
        self.office.get().map(|(_, leader)| *leader)
    }

    pub fn end(&self) {
        self.ended.store(true, Ordering::Release);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    pub fn is_proposing(&self) -> bool {
        self.proposing.load(Ordering::Acquire)
    }

    /// Returns whether the batch is known to be committed.
    async fn propose(&self, batch: Batch) -> bool {
        let (raft, leader) = self.office.get().expect("only a leader logs anything");
        loop {
            let (responder, outcome) = ProgressResponder::complete_only();
            if raft.write(Records(batch.clone())).with_leader(*leader).responder(responder).await.is_err() {
                return false;
            }
            match outcome.await {
                Ok(Ok(_)) => return true,
                // Raft takes nothing while its lease has lapsed, as it does behind one slow sync. An entry that it did
                // take fails only once there is another leader, and then so does every further try.
                Ok(Err(_)) if entitlement(raft) == Some(*leader) => tokio::time::sleep(RETRY_PAUSE).await,
                _ => return false,
            }
        }
    }
}

impl Committer for Quorum {
    fn commit(&self, batch: Batch) -> Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send + '_>> {
        Box::pin(async move {
            self.proposing.store(true, Ordering::Release);
            let is_committed = self.propose(batch).await;
            self.proposing.store(false, Ordering::Release);
            if is_committed {
                return Ok(());
            }
            self.end();
            Err(StoreError::new("this node no longer leads its cluster"))
        })
    }

    fn is_sole(&self) -> bool {
        self.office.get().is_none_or(|(raft, leader)| backed_within(raft, LEASE) == Some(*leader))
    }

    fn needed_from(&self) -> Address {
        self.store.needed_from()
    }
}
