//! Each node keeps a question open with each other one. So it learns at once who leads, and who has gone.
//!
//! Nothing that is learned here decides what is committed. It only guides clients, new nodes and operators.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::Broker;
use openraft::LogIdOptionExt;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::coded::{coded, coded_variants};
use crate::node::Node;
use crate::peer::handshake::{Identity, Target};
use crate::peer::message::{Request, Response};
use crate::peer::{REFUSED, unexpected, within};
use crate::types::{LogId, number_of};
use crate::{ClusterError, Members};

/// A question is answered after this long even if nothing has changed.
const HOLD: Duration = Duration::from_millis(500);
/// A node that has not answered for this long counts as gone.
const SILENCE_LIMIT: Duration = Duration::from_millis(2500);
pub const TICK: Duration = Duration::from_millis(100);

/// What a node is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// It is recovering, finding its cluster, or catching up.
    #[default]
    Starting,
    /// It knows of no leader that serves.
    Candidate,
    /// It votes, and has caught up with a leader.
    Follower,
    /// It serves clients.
    Leader,
}

/// One stretch for which one node serves clients.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Epoch {
    /// That node.
    pub leader: u16,
    pub(crate) address: String,
    /// The entry after which it began.
    pub(crate) index: u64,
}

/// What the host needs to serve clients.
#[derive(Clone, Default)]
pub struct Post {
    /// This node's.
    pub role: Role,
    /// The leader's broker, or a follower's copy.
    pub broker: Option<Broker>,
    /// Changes with that broker, and when it begins to lead.
    pub serial: u64,
    /// The epoch that clients are served in, if there is one.
    pub epoch: Option<Epoch>,
    /// The [card](crate::Settings::card) of each node that has a copy to serve from, by its number.
    pub cards: BTreeMap<u16, Vec<(String, String)>>,
    /// Whether the node has opened its data, or waits for other nodes before it can.
    pub has_started: bool,
}

/// A node as another sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeReport {
    /// What operators know it by.
    pub number: u16,
    /// Where the other nodes reach it.
    pub address: String,
    /// What it is doing, or why it cannot be asked.
    pub role: Result<Role, String>,
    /// Whether it counts towards a majority.
    pub votes: bool,
    /// How many entries of the leader's log it lacks, and their size. Only the leader knows.
    pub lag: Option<(u64, u64)>,
    /// Its release.
    pub version: Option<String>,
}

/// What a node that belongs to no cluster yet brings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stance {
    /// It has not looked yet, or founds no cluster.
    #[default]
    Silent,
    Empty,
    /// A lone broker's data.
    Laden,
}

/// What a node says of itself.
#[derive(Debug, Clone)]
pub struct Status {
    pub serial: u64,
    pub identity: Identity,
    pub stance: Stance,
    pub members: Members,
    pub role: Role,
    /// The entry after which its own epoch began, if it leads.
    pub epoch: Option<LogId>,
    /// How many entries it has applied.
    pub applied: u64,
    /// Empty while it has no copy to serve from.
    pub card: Vec<(String, String)>,
    pub version: String,
}

coded!(Status { serial, identity, stance, members, role, epoch, applied, card, version });
coded_variants!(Role { 0 => Starting, 1 => Candidate, 2 => Follower, 3 => Leader });
coded_variants!(Stance { 0 => Silent, 1 => Empty, 2 => Laden });

/// The latest word from another node.
#[derive(Debug, Clone)]
pub enum Heard {
    Status(Status),
    Refusal(String),
    Nothing(String),
}

impl Heard {
    pub fn status(&self) -> Option<&Status> {
        if let Self::Status(status) = self { Some(status) } else { None }
    }
}

impl Node {
    fn applied(&self) -> u64 {
        self.metrics(|metrics| metrics.last_applied.next_index()).unwrap_or(0)
    }

    pub async fn next_status(&self, seen: Option<u64>) -> Status {
        timeout(HOLD, self.news.subscribe().wait_for(|serial| Some(*serial) != seen)).await.ok();
        let (serial, role, has_copy) =
            (*self.news.borrow(), self.post.borrow().role, self.post.borrow().broker.is_some());
        let applied = self.applied();
        Status {
            serial,
            identity: self.identity(),
            stance: *self.stance.lock(),
            members: self.members(),
            role,
            epoch: self.epoch().filter(|_| role == Role::Leader),
            applied,
            card: if has_copy && applied > 0 { self.settings.card.clone() } else { Vec::new() },
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }

    /// Has the other nodes ask again.
    pub fn spread_news(&self) {
        self.news.send_modify(|serial| *serial += 1);
    }

    /// Listens to the other nodes and keeps the [`Post`] true. It fails if so many refuse this node, before it has
    /// seen a leader, that it can be in no majority.
    pub async fn gossip(self: &Arc<Self>) -> Result<Infallible, ClusterError> {
        let (mut tasks, mut listeners) = (JoinSet::new(), BTreeMap::<(u16, String), AbortHandle>::new());
        let (mut heard, mut seat, mut goal) = (self.heard.subscribe(), self.seat.subscribe(), None);
        loop {
            let members = self.members();
            let is_wanted =
                |number: u16, address: &str| number != self.settings.node && members.address(number) == Some(address);
            for ((number, _), listener) in listeners.extract_if(.., |(number, address), _| !is_wanted(*number, address))
            {
                listener.abort();
                self.heard.send_modify(|heard| _ = heard.remove(&number));
            }
            for (number, address) in members.0.clone().into_iter().filter(|(number, it)| is_wanted(*number, it)) {
                let target = Target { number, node: None, address: address.clone() };
                listeners.entry((number, address)).or_insert_with(|| tasks.spawn(self.clone().listen_to(target)));
            }
            while tasks.try_join_next().is_some() {}
            self.update_post(&members, &mut goal);
            if goal.is_none() {
                let refusal =
                    |heard: &Heard| if let Heard::Refusal(cause) = heard { Some(cause.clone()) } else { None };
                self.check_welcome(&members, refusal)?;
            }
            tokio::select! {
                _ = heard.changed() => {}
                _ = seat.changed() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    /// Fails if the nodes that have an `objection` leave this one no majority.
    pub fn check_welcome(
        &self,
        members: &Members,
        objection: impl Fn(&Heard) -> Option<String>,
    ) -> Result<(), ClusterError> {
        let heard = self.heard.borrow();
        let objections: Vec<_> = heard.iter().filter_map(|(number, heard)| Some((number, objection(heard)?))).collect();
        match objections.first().filter(|_| members.0.len().saturating_sub(objections.len()) < members.majority()) {
            Some((number, cause)) => Err(ClusterError(format!("node {number} refuses this node: {cause}"))),
            None => Ok(()),
        }
    }

    async fn listen_to(self: Arc<Self>, target: Target) {
        loop {
            let Err(error) = self.converse(&target).await;
            let (node, cause) = (target.number, error.to_string());
            let now = if error.kind() == REFUSED { Heard::Refusal(cause) } else { Heard::Nothing(cause) };
            self.heard.send_modify(|heard| match (heard.insert(node, now.clone()), &now) {
                (Some(Heard::Refusal(before)), Heard::Refusal(cause)) if before == *cause => {}
                (_, Heard::Refusal(cause)) => warn!(node, address = target.address, "a node refuses this one: {cause}"),
                (Some(Heard::Nothing(_)), _) => {}
                _ => info!(node, address = target.address, %error, "a node cannot be reached"),
            });
            sleep(if error.kind() == REFUSED { HOLD } else { TICK }).await;
        }
    }

    async fn converse(&self, target: &Target) -> std::io::Result<Infallible> {
        let (mut peer, mut seen) = (self.connect(target).await?, None);
        loop {
            let response = within(SILENCE_LIMIT, peer.call(&Request::Status(seen))).await?;
            let Response::Status(status) = response else { return Err(unexpected()) };
            // Either side may have joined a cluster since the handshake.
            if status.identity.cluster.zip(self.identity().cluster).is_some_and(|(other, own)| other != own) {
                return Err(unexpected());
            }
            seen = Some(status.serial);
            self.heard.send_modify(|heard| _ = heard.insert(target.number, Heard::Status(status)));
        }
    }

    /// The node that says it leads the latest epoch.
    pub fn foreign_leader(&self) -> Option<Status> {
        let heard = self.heard.borrow();
        heard.values().filter_map(Heard::status).filter(|it| it.epoch.is_some()).max_by_key(|it| it.epoch).cloned()
    }

    /// `goal` is the latest epoch that was seen, and how much its leader had applied then.
    fn update_post(&self, members: &Members, goal: &mut Option<(LogId, u64)>) {
        let (seat, own) = (self.seat.borrow().clone(), self.identity().node);
        let leader = match (seat.epoch, self.foreign_leader()) {
            (Some(epoch), _) => Some((epoch, 0)),
            (None, status) => status.and_then(|status| Some((status.epoch?, status.applied))),
        };
        let epoch = leader.and_then(|(id, _)| {
            let leader = number_of(id.leader_id.node_id);
            Some(Epoch { leader, address: members.address(leader)?.into(), index: id.index })
        });
        *goal = leader.filter(|(id, _)| goal.is_none_or(|(known, _)| known != *id)).or(*goal);
        // Halfway through a change, the cluster still needs the vote that this node is to replace.
        let votes = self.metrics(|metrics| {
            let sets = metrics.committed_membership_config.get_joint_config();
            !sets.is_empty() && sets.iter().all(|voters| voters.contains(&own))
        });
        let role = match (seat.epoch, leader, votes) {
            (Some(_), ..) => Role::Leader,
            (_, Some(_), Some(true)) if goal.is_some_and(|(_, applied)| self.applied() >= applied) => Role::Follower,
            (_, None, Some(_)) => Role::Candidate,
            _ => Role::Starting,
        };
        let heard = self.heard.borrow().clone();
        let cards = heard.iter().filter_map(|(number, heard)| Some((*number, heard.status()?.card.clone())));
        let own_card = seat.occupant.as_ref().map(|_| (self.settings.node, self.settings.card.clone()));
        let cards = cards.filter(|(_, card)| !card.is_empty()).chain(own_card).collect();
        let has_started = votes.is_some() || *self.is_waiting.lock();
        let broker = seat.occupant.map(|(broker, _)| broker);
        let next = Post { role, broker, serial: seat.serial, epoch, cards, has_started };
        let has_changed = self.post.send_if_modified(|post| {
            if (post.role, &post.epoch) != (next.role, &next.epoch) {
                let leader = next.epoch.as_ref().map(|epoch| epoch.leader);
                info!(role = format!("{role:?}").to_lowercase(), leader, "the node's role has changed");
            }
            let before = std::mem::replace(post, next);
            (before.role, before.serial, &before.epoch, &before.cards, before.has_started)
                != (post.role, post.serial, &post.epoch, &post.cards, post.has_started)
        });
        if has_changed {
            self.spread_news();
        }
    }

    pub fn report(&self) -> Vec<NodeReport> {
        let (heard, own) = (self.heard.borrow().clone(), self.settings.node);
        let metrics = self.metrics(Clone::clone);
        let describe = |(number, address)| {
            let (role, id, version) = match heard.get(&number) {
                _ if number == own => {
                    (Ok(self.post.borrow().role), Some(self.identity().node), Some(env!("CARGO_PKG_VERSION").into()))
                }
                Some(Heard::Status(status)) => {
                    (Ok(status.role), Some(status.identity.node), Some(status.version.clone()))
                }
                Some(Heard::Refusal(cause) | Heard::Nothing(cause)) => (Err(cause.clone()), None, None),
                None => (Err("it has not been asked yet".into()), None, None),
            };
            let is_meant = |other: u64| id.map_or(number_of(other) == number, |id| id == other);
            let votes = metrics.iter().flat_map(|it| it.membership_config.voter_ids()).any(is_meant);
            let lag = self.running.get().zip(metrics.as_ref()).and_then(|(running, metrics)| {
                let matched = metrics.replication.as_ref()?.iter().find(|(other, _)| is_meant(**other));
                let (next, ledger) = (matched.and_then(|(_, id)| *id).next_index(), running.store.ledger());
                Some((ledger.next_index().saturating_sub(next), ledger.extent_from(next).bytes))
            });
            NodeReport { number, address, role, votes, lag, version }
        };
        self.members().0.into_iter().map(describe).collect()
    }
}
