//! Makes a broker one node of a cluster. Consensus is openraft's, and none of its types leaves this crate.
//!
//! The broker's own log is the Raft log: each batch of the leader's core is one entry, and has the same addresses on
//! every node. The crate opens no socket. It [dials](Dial) through its host, which hands it the connections that come.
//!
//! Invariants:
//! - A batch is revealed only once a majority has synced it, and this node has too.
//! - A core proposes one batch at a time, and only as the leader that it began under. Any doubt ends its epoch.
//! - A data folder has a Raft id of its own. So a wiped or replaced node never votes as the one before it.

mod admission;
mod coded;
mod duty;
mod formation;
mod gossip;
mod machine;
mod members;
mod node;
mod peer;
mod quorum;
mod snapshot;
mod store;
mod tunnel;
mod types;

pub use admission::ChangeError;
pub use gossip::{Epoch, NodeReport, Post, Role};
pub use members::{Member, Members};
pub use node::{Cluster, Settings};
pub use peer::serve::Relayed;
pub use peer::{Dial, Duplex, Stream};

/// Why a node cannot start or go on. The text names the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ClusterError(String);

impl ClusterError {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}
