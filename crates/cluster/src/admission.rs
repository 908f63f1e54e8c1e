//! Who belongs to the cluster. Operators add and remove numbers, and nodes ask to fill them.
//!
//! A data folder that the leader does not know comes in as a learner. Once it has caught up it takes the vote of
//! whichever had its number, so a new node and a wiped one are the same case.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use openraft::{ChangeMembers, LogIdOptionExt};
use tokio::time::sleep;
use tracing::{debug, info};

use crate::duty::responsive;
use crate::gossip::{Heard, TICK};
use crate::node::Node;
use crate::peer::handshake::Target;
use crate::peer::message::{Request, Response};
use crate::peer::{REFUSED, within};
use crate::store::folder;
use crate::types::{Membership, NodeId, awaited, members_of, number_of};
use crate::{ClusterError, Member, Members};

/// A learner that lacks no more than this has caught up.
const CAUGHT_UP_BYTES: u64 = 32 << 20;
const CHANGE_TIMEOUT: Duration = Duration::from_secs(10);

type Change = ChangeMembers<NodeId, String>;

/// Why a node was not added or removed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    /// The cluster has no such node.
    #[error("the cluster has no node {0}")]
    Unknown(u16),
    /// The change would be wrong or harmful.
    #[error("{0}")]
    Refused(String),
    /// The change could not be committed just now. It may still take effect.
    #[error("the change could not be committed: {0}")]
    Failed(String),
}

impl From<io::Error> for ChangeError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

fn with_number(ids: impl Iterator<Item = NodeId>, number: u16) -> BTreeSet<NodeId> {
    ids.filter(|id| number_of(*id) == number).collect()
}

impl Node {
    async fn change(&self, changes: Vec<Change>) -> io::Result<()> {
        let change = self.running()?.raft.change_membership(Change::Batch(changes), false);
        within(CHANGE_TIMEOUT, async { change.await.map(drop).map_err(io::Error::other) }).await
    }

    /// The membership, which no one else changes while the guard is held.
    async fn membership(&self) -> io::Result<(Membership, tokio::sync::MutexGuard<'_, ()>)> {
        let alone = self.running()?.changing.lock().await;
        let current =
            || self.metrics(|it| it.membership_config.membership().clone()).filter(|_| self.epoch().is_some());
        let not_leading = || io::Error::other("this node is not the leader");
        // A leader may have ended halfway through a change.
        if current().ok_or_else(not_leading)?.get_joint_config().len() > 1 {
            self.change(Vec::new()).await?;
        }
        Ok((current().ok_or_else(not_leading)?, alone))
    }

    pub async fn add(&self, member: Member) -> Result<(), ChangeError> {
        let (membership, _alone) = self.membership().await?;
        members_of(&membership).add(member.clone()).map_err(ChangeError::Refused)?;
        Ok(self.change(vec![Change::AddNodes([(awaited(member.number), member.address)].into())]).await?)
    }

    pub async fn remove(&self, number: u16) -> Result<(), ChangeError> {
        let (membership, _alone) = self.membership().await?;
        members_of(&membership).address(number).ok_or(ChangeError::Unknown(number))?;
        let (running, staying) = (responsive(&self.running()?.raft), membership.voter_ids());
        let staying: Vec<_> = staying.filter(|id| number_of(*id) != number).collect();
        let up = staying.iter().filter(|id| running.contains(id)).count();
        if up <= staying.len() / 2 {
            let count = staying.len();
            return Err(ChangeError::Refused(format!(
                "without node {number}, {up} of {count} voters would be running, which is no majority"
            )));
        }
        let (voters, learners) = (with_number(membership.voter_ids(), number), membership.learner_ids());
        Ok(self.change(vec![Change::RemoveVoters(voters), Change::RemoveNodes(with_number(learners, number))]).await?)
    }

    /// Takes one step towards making `id` a voter.
    pub async fn admit(&self, id: NodeId, listed: &Members) -> io::Result<Response> {
        let ((membership, _alone), number) = (self.membership().await?, number_of(id));
        if membership.voter_ids().any(|voter| voter == id) {
            return Ok(Response::Done);
        } else if membership.get_node(&id).is_none() {
            let address = match self.screen(id, listed, members_of(&membership)) {
                Ok(address) => address,
                Err(cause) => return Ok(Response::Refused(cause)),
            };
            info!(node = number, address, "a node joins, and votes once it has caught up");
            let earlier = Change::RemoveNodes(with_number(membership.learner_ids(), number));
            self.change(vec![earlier, Change::AddNodes(BTreeMap::from([(id, address)]))]).await?;
        } else if let Some(matched) = self.metrics(|it| *it.replication.as_ref()?.get(&id)?).flatten()
            && self.has_caught_up(Some(matched).next_index())?
        {
            let earlier = Change::RemoveVoters(with_number(membership.voter_ids(), number));
            self.change(vec![Change::AddVoterIds([id].into()), earlier]).await?;
            info!(node = number, "a node has caught up, and votes");
        }
        Ok(Response::GoOn)
    }

    fn has_caught_up(&self, next_index: u64) -> io::Result<bool> {
        let ledger = self.running()?.store.ledger();
        let needs_snapshot = ledger.base.as_ref().is_some_and(|base| next_index <= base.id.index);
        Ok(!needs_snapshot && ledger.extent_from(next_index).bytes <= CAUGHT_UP_BYTES)
    }

    /// The address of a newcomer, unless it must be refused. It may have moved, if the node before it is gone.
    fn screen(&self, id: NodeId, listed: &Members, mut members: Members) -> Result<String, String> {
        let number = number_of(id);
        let address = listed.address(number).ok_or("the node is not in its own list")?.to_owned();
        let Some(known) = members.0.remove(&number) else {
            let advice = format!("if it should be, run `junctionmq cluster add {number}={address}`");
            return Err(format!("node {number} is not in the cluster's member list, {members}; {advice}"));
        };
        let rival = self.heard.borrow().get(&number).and_then(Heard::status).map(|status| status.identity.node);
        if known != address && rival.is_some_and(|rival| rival != id) {
            return Err(format!("the node id {number} is a duplicate: a node with it runs at {known}"));
        }
        members.add(Member { number, address: address.clone() })?;
        if members != *listed {
            return Err(format!(
                "--cluster {listed} disagrees with the stored member list, {members}; start with that"
            ));
        }
        Ok(address)
    }

    /// Asks each new leader to confirm that this node votes, until it does. It fails if the leader refuses.
    pub async fn seek_admission(&self) -> Result<Infallible, ClusterError> {
        let (mut confirmed, mut has_led) = (None, false);
        loop {
            sleep(TICK).await;
            let (members, number) = (self.members(), self.settings.node);
            if self.epoch().is_some() {
                self.membership().await.map(drop).ok();
                // It may be elected before it has heard that it votes.
                if !std::mem::replace(&mut has_led, true) {
                    self.remove_replaced_files().await?;
                }
            }
            let Some(leader) = self.foreign_leader() else { continue };
            let is_listed = leader.members.address(number).is_some();
            if confirmed == leader.epoch && is_listed {
                continue;
            }
            let target = number_of(leader.identity.node);
            let Some(address) = leader.members.address(target).or(members.address(target)) else { continue };
            let target = Target { number: target, node: Some(leader.identity.node), address: address.into() };
            let Ok(mut peer) = self.connect(&target).await else { continue };
            match within(2 * CHANGE_TIMEOUT, peer.call(&Request::Admit(self.settings.members.clone()))).await {
                Ok(Response::Done) => {
                    confirmed = leader.epoch;
                    self.remove_replaced_files().await?;
                }
                Err(error) if error.kind() == REFUSED => return Err(ClusterError::new(error)),
                Err(error) => debug!(%error, "the leader could not be asked"),
                Ok(_) => {}
            }
        }
    }

    async fn remove_replaced_files(&self) -> Result<(), ClusterError> {
        let disk = self.running().map_err(ClusterError::new)?.store.disk().clone();
        tokio::task::spawn_blocking(move || folder::remove_all(&*disk, folder::SET_ASIDE)).await.ok();
        Ok(())
    }
}
