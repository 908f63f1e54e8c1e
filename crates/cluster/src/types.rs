//! openraft's types as this crate fills them in.

use std::fmt;

use junctionmq_log::{Address, Batch, Label};
use openraft::type_config::alias;

use crate::Members;
use crate::machine::Machine;

openraft::declare_raft_types!(pub Types: D = Records, R = (), Node = String);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Entry = alias::EntryOf<Types>;
pub type LeaderId = alias::LeaderIdOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Membership = openraft::Membership<NodeId, String>;
pub type StoredMembership = alias::StoredMembershipOf<Types>;
pub type SnapshotMeta = alias::SnapshotMetaOf<Types>;

/// A node's number in the high 16 bits. The rest is random for each data folder, and 0 for a node that has never come.
pub type NodeId = u64;

pub fn number_of(id: NodeId) -> u16 {
    (id >> 48) as u16
}

pub fn awaited(number: u16) -> NodeId {
    u64::from(number) << 48
}

pub fn new_id(number: u16) -> NodeId {
    awaited(number) | random() >> 16 | 1
}

pub fn random() -> u64 {
    getrandom::u64().expect("the system gives random numbers")
}

/// The list that a membership amounts to. A learner that is replacing a voter gives its address.
pub fn members_of(membership: &Membership) -> Members {
    let ids = membership.voter_ids().chain(membership.learner_ids());
    Members(ids.filter_map(|id| Some((number_of(id), membership.get_node(&id)?.clone()))).collect())
}

/// What the leader's core proposes.
#[derive(Debug, Clone)]
pub struct Records(pub Batch);

impl fmt::Display for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

pub fn label_of(id: LogId) -> Label {
    Label { index: id.index, term: id.leader_id.term, node: id.leader_id.node_id }
}

pub fn id_of(Label { index, term, node }: Label) -> LogId {
    LogId::new(LeaderId { term, node_id: node }, index)
}

/// The cluster's state just after one entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Point {
    pub id: LogId,
    pub membership: StoredMembership,
    /// Where the log ends there.
    pub address: Address,
}

impl Point {
    pub fn meta(&self) -> SnapshotMeta {
        SnapshotMeta { last_log_id: Some(self.id), last_membership: self.membership.clone() }
    }
}
