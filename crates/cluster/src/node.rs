//! One node: its settings, the handle that its host holds, and the order in which it starts and stops.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use junctionmq_core::Options;
use junctionmq_log::Disk;
use openraft::async_runtime::WatchReceiver;
use openraft::{Config, RaftMetrics, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::sync::{SetOnce, watch};
use tokio::task::JoinSet;

use crate::formation::unusable;
use crate::gossip::{Heard, Stance};
use crate::machine::{Machine, Seat};
use crate::peer::handshake::{Greeter, Identity, Target};
use crate::peer::message::{Request, Response};
use crate::peer::network::Network;
use crate::peer::{Connection, unexpected, within};
use crate::store::Store;
use crate::tunnel::Tunnel;
use crate::types::{LogId, Raft, Types, members_of, new_id};
use crate::{ChangeError, ClusterError, Dial, Epoch, Member, Members, NodeReport, Post, Relayed, Stream};

const RELAY_TIMEOUT: Duration = Duration::from_secs(3);

/// What a node is started with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Its number, which `members` has.
    pub node: u16,
    /// Every node of the cluster.
    pub members: Members,
    /// What all of them know.
    pub secret: String,
    /// Whether they talk over TLS.
    pub tls: bool,
    /// Whether it gives up its data for a copy of the leader's.
    pub rejoin: bool,
    /// Whatever the host wants the other nodes' hosts to know.
    pub card: Vec<(String, String)>,
    /// How much of the log is kept for a node that is down. One that has missed more gets a snapshot.
    pub kept_log_bytes: u64,
}

impl Settings {
    /// A node with no TLS and no card.
    pub fn new(node: u16, members: Members, secret: String) -> Self {
        Self { node, members, secret, tls: false, rejoin: false, card: Vec::new(), kept_log_bytes: 64 << 20 }
    }
}

/// A handle on one node of a cluster.
#[derive(Clone)]
pub struct Cluster(Arc<Node>);

pub struct Node {
    pub settings: Settings,
    greeter: Greeter,
    pub identity: Mutex<Identity>,
    /// Set once the folder has been looked at. Until then the node talks to no one.
    pub has_identity: SetOnce<()>,
    pub stance: Mutex<Stance>,
    /// It has been waiting for other nodes for a while.
    pub is_waiting: Mutex<bool>,
    pub running: OnceLock<Running>,
    pub seat: watch::Sender<Seat>,
    pub heard: watch::Sender<BTreeMap<u16, Heard>>,
    pub post: watch::Sender<Post>,
    /// Counts the changes that other nodes should hear of.
    pub news: watch::Sender<u64>,
}

/// What a node has once its data is open.
pub struct Running {
    pub raft: Raft,
    pub store: Store,
    pub machine: Machine,
    /// Held while a snapshot arrives.
    pub receiving: tokio::sync::Mutex<()>,
    /// Held while the membership changes.
    pub changing: tokio::sync::Mutex<()>,
}

fn raft_config() -> Config {
    let config = Config {
        cluster_name: "junctionmq".into(),
        // A follower stands for election after the longer timeout, which is the leader's lease, and one in between.
        heartbeat_interval: 150,
        election_timeout_min: 400,
        election_timeout_max: crate::duty::LEASE.as_millis() as u64,
        // A leader that hears from no majority falls silent, so that those who still hear it can elect another.
        quorum_loss_probe_interval: Some(2000),
        enable_pre_vote: Some(true),
        // A leader that crashed before its own sync would give one id to two entries.
        enable_leader_restore: Some(false),
        // Damage to a follower's very last write looks like a torn one. That must not stop the leader.
        allow_log_reversion: Some(true),
        broadcast_submitted_on_append: Some(true),
        backoff: "50ms 100ms ...400ms".into(),
        max_payload_entries: 4096,
        // The node purges by size, and its snapshots are its checkpoints.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    config.validate().expect("these settings are valid")
}

impl Cluster {
    /// A node that does nothing until it is [run](Cluster::run).
    pub fn new(settings: Settings, dial: Arc<dyn Dial>) -> Self {
        Self(Arc::new(Node {
            greeter: Greeter::new(settings.secret.clone(), settings.tls, dial),
            identity: Mutex::new(Identity { node: new_id(settings.node), cluster: None }),
            has_identity: SetOnce::new(),
            stance: Mutex::default(),
            is_waiting: Mutex::default(),
            running: OnceLock::new(),
            seat: Default::default(),
            heard: Default::default(),
            post: Default::default(),
            news: Default::default(),
            settings,
        }))
    }

    /// This node's number.
    pub fn number(&self) -> u16 {
        self.0.settings.node
    }

    /// Runs the node on `disk` until `stop` completes or the node fails. A leader that is stopped hands over first.
    pub async fn run(
        &self,
        disk: Arc<dyn Disk>,
        options: Options,
        stop: impl Future<Output = ()>,
    ) -> Result<(), ClusterError> {
        let (node, mut tasks) = (&self.0, JoinSet::new());
        let gossiping = node.clone();
        tasks.spawn(async move {
            gossiping.has_identity.wait().await;
            gossiping.gossip().await
        });
        let mut stop = std::pin::pin!(stop);
        let mut outcome = tokio::select! {
            () = &mut stop => return Ok(()),
            failure = first_failure(&mut tasks) => return Err(failure),
            started = node.start(disk, options) => started,
        };
        if let Ok(running) = node.running() {
            let store = running.store.clone();
            tasks.spawn(async move { Err(ClusterError::new(store.write().await)) });
            outcome = tokio::select! {
                () = stop => Ok(()),
                failure = first_failure(&mut tasks) => Err(failure),
                Err(failure) = node.work() => Err(failure),
            };
            outcome = outcome.and(node.close().await.map_err(ClusterError::new));
        }
        tasks.shutdown().await;
        node.post.send_modify(|post| *post = Post { has_started: post.has_started, ..Post::default() });
        outcome
    }

    /// Serves a connection to the node's cluster port. One that turns out to be a client's is handed back.
    pub async fn accept(&self, stream: Stream) -> io::Result<Relayed> {
        self.0.has_identity.wait().await;
        let (peer, caller) = self.0.greeter.accept(self.0.identity(), stream).await?;
        self.0.answer(peer, caller).await
    }

    /// Follows what the node can do for clients.
    pub fn posts(&self) -> watch::Receiver<Post> {
        self.0.post.subscribe()
    }

    /// Opens a way to the leader for one client. The leader's host is given `header`, and then the client's bytes.
    /// It fails once the epoch has ended. One task must do both its reading and its writing.
    pub async fn relay(&self, epoch: &Epoch, header: Bytes) -> io::Result<Stream> {
        let target = Target { number: epoch.leader, node: None, address: epoch.address.clone() };
        let mut peer = self.0.connect(&target).await?;
        match within(RELAY_TIMEOUT, peer.call(&Request::Relay(epoch.index, header))).await? {
            Response::Done => Ok(Box::new(Tunnel::new(peer.stream, epoch.clone(), self.posts()))),
            _ => Err(unexpected()),
        }
    }

    /// Every node, as this one sees it.
    pub fn report(&self) -> Vec<NodeReport> {
        self.0.report()
    }

    /// Has the leader make a place for a node. It votes once it has been started and has caught up.
    pub async fn add(&self, member: Member) -> Result<(), ChangeError> {
        self.0.add(member).await
    }

    /// Has the leader take a node out. That node stops when it hears of it.
    pub async fn remove(&self, number: u16) -> Result<(), ChangeError> {
        self.0.remove(number).await
    }
}

async fn first_failure(tasks: &mut JoinSet<Result<Infallible, ClusterError>>) -> ClusterError {
    match tasks.join_next().await {
        Some(Ok(Err(failure))) => failure,
        _ => ClusterError("the node met an internal error; restart it, and please report this".into()),
    }
}

impl Node {
    pub fn identity(&self) -> Identity {
        *self.identity.lock()
    }

    pub fn running(&self) -> io::Result<&Running> {
        self.running.get().ok_or_else(|| io::Error::other("the node is starting"))
    }

    /// Reads openraft's metrics, once it runs.
    pub fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> Option<T> {
        Some(read(&self.running.get()?.raft.metrics().borrow_watched()))
    }

    /// The entry after which this node's epoch began, while it serves clients.
    pub fn epoch(&self) -> Option<LogId> {
        self.seat.borrow().epoch
    }

    /// The cluster's list, or the one that this node was started with until it knows that.
    pub fn members(&self) -> Members {
        let stored = self.metrics(|metrics| members_of(metrics.membership_config.membership()));
        stored.filter(|members| !members.0.is_empty()).unwrap_or_else(|| self.settings.members.clone())
    }

    pub async fn connect(&self, target: &Target) -> io::Result<Connection> {
        self.greeter.connect(self.identity(), target).await
    }

    async fn start(self: &Arc<Self>, disk: Arc<dyn Disk>, options: Options) -> Result<(), ClusterError> {
        let file = self.find_cluster(&disk, &options).await?;
        let (id, cluster) = (file.node, file.cluster);
        let store = tokio::task::spawn_blocking(|| Store::open(disk, options, file)).await;
        let store = store.map_err(ClusterError::new)?.map_err(unusable)?;
        let machine = Machine::load(store.clone(), self.seat.clone()).await.map_err(unusable)?;
        let network = Network(Arc::downgrade(self));
        let raft = Raft::new(id, Arc::new(raft_config()), network, store.clone(), machine.clone()).await;
        let (receiving, changing) = Default::default();
        self.running.set(Running { raft: raft.map_err(ClusterError::new)?, store, machine, receiving, changing }).ok();
        self.take_identity(id, cluster, Stance::Silent);
        Ok(())
    }

    async fn work(&self) -> Result<Infallible, ClusterError> {
        let stopped = async {
            loop {
                if let Some(Err(fatal)) = self.metrics(|metrics| metrics.running_state.clone()) {
                    return io::Error::other(fatal);
                }
                tokio::time::sleep(crate::gossip::TICK).await;
            }
        };
        Err(unusable(tokio::select! {
            Err(refusal) = self.seek_admission() => return Err(refusal),
            Err(cause) = self.lead() => cause,
            Err(cause) = self.purge() => cause,
            cause = self.watch_broker() => cause,
            cause = stopped => cause,
        }))
    }
}
