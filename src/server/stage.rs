//! What the listeners do with a client just now.
//!
//! The ports stay open for the life of the process, while the broker behind them may come and go.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};

use junctionmq_admin::{Api, App, Node, Role, ToLeader};
use junctionmq_cluster::{Epoch, Post, Stream};
use junctionmq_core::Broker;
use junctionmq_rocketmq::Advertised;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::info;

use super::relay::relay;
use super::socket::Socket;
use super::visitor::Visitor;
use super::{Endpoint, Started, front_end};
use crate::Config;

/// How long a client that has just come waits for its node to find a leader. That is longer than an election takes.
const LEADER_WAIT: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Tells the listeners and the HTTP API which broker they serve from, if any.
pub(super) struct Stage {
    api: Api,
    act: watch::Sender<Act>,
    /// The act's role, for the program around the broker. Unlike the act, it keeps no broker alive.
    role: watch::Sender<Role>,
    pub node: Node,
    config: Config,
    /// Where RocketMQ's clients of each namespace are sent, for those that another node relays.
    advertised: BTreeMap<String, Advertised>,
    began: Instant,
    announcement: (Once, mpsc::Sender<Started>, Vec<Endpoint>),
}

#[derive(Clone)]
struct Act {
    role: Role,
    /// The leader's broker, or a follower's copy.
    app: Option<App>,
    /// The cluster's name for that broker.
    serial: u64,
    epoch: Option<Epoch>,
}

impl Stage {
    /// Starts with no broker. `endpoints` are sent to `ready` when the start counts as done.
    pub fn new(
        config: &Config,
        node: Node,
        advertised: BTreeMap<String, Advertised>,
        ready: mpsc::Sender<Started>,
        endpoints: Vec<Endpoint>,
    ) -> Self {
        Self {
            api: Api::default(),
            act: watch::Sender::new(Act { role: Role::Starting, app: None, serial: 0, epoch: None }),
            role: watch::Sender::new(Role::Starting),
            node,
            config: config.clone(),
            advertised,
            began: Instant::now(),
            announcement: (Once::new(), ready, endpoints),
        }
    }

    /// Serves clients from `broker`. Those of an earlier one end with it.
    pub fn lead(&self, broker: Broker) {
        self.set(Act { role: Role::Leader, app: Some(self.app(broker)), serial: 0, epoch: None });
        self.announce(Role::Leader);
    }

    /// Serves no clients. While the role is [`Role::Starting`] they wait, and otherwise they are closed at once.
    pub fn wait(&self, role: Role) {
        self.set(Act { role, app: None, serial: 0, epoch: None });
        if role != Role::Starting {
            self.announce(role);
        }
    }

    /// Serves clients as a node of a cluster can just now.
    pub fn take_post(&self, post: Post) {
        let kept = Some(self.act.borrow().clone()).filter(|act| act.serial == post.serial).and_then(|act| act.app);
        let app = kept.or_else(|| Some(self.app(post.broker.clone()?)));
        if let Some((app, cluster)) = app.as_ref().zip(self.node.cluster.as_ref()) {
            app.rocketmq.set_brokers(front_end::brokers(&post, cluster.number()));
        }
        self.set(Act { role: post.role.into(), app, serial: post.serial, epoch: post.epoch });
        if post.has_started {
            self.announce(post.role.into());
        }
    }

    fn app(&self, broker: Broker) -> App {
        App::new(broker, front_end::rocketmq(&self.config), self.node.clone())
    }

    fn set(&self, act: Act) {
        self.api.set(act.role, act.app.clone(), act.epoch.is_some());
        self.role.send_if_modified(|role| std::mem::replace(role, act.role) != act.role);
        self.act.send_replace(act);
    }

    /// Lets [`Server::start`](super::Server::start) return.
    fn announce(&self, role: Role) {
        let (once, ready, endpoints) = &self.announcement;
        once.call_once(|| {
            let start_ms = self.began.elapsed().as_millis() as u64;
            info!(version = env!("CARGO_PKG_VERSION"), start_ms, role = role.name(), "serving");
            let started = Started { endpoints: endpoints.clone(), role: self.role.subscribe() };
            ready.send(started).expect("`Server::start` waits for this");
        });
    }

    /// Serves one client of any listener until its connection ends.
    pub async fn serve(self: Arc<Self>, socket: Socket, visitor: Visitor, advertised: Advertised) {
        if let Some(door) = front_end::door(visitor.protocol) {
            let described = junctionmq_admin::Socket { peer: visitor.peer, local: visitor.local, door };
            let (stage, visitor) = (self.clone(), Arc::new(visitor));
            let to_leader: ToLeader = Arc::new(move || {
                let (stage, visitor) = (stage.clone(), visitor.clone());
                Box::pin(async move { stage.tunnel(&visitor).await })
            });
            return Box::pin(self.api.serve(socket, described, to_leader)).await;
        }
        let (mut acts, came) = (self.act.subscribe(), Instant::now());
        loop {
            let Act { role, app, .. } = acts.borrow_and_update().clone();
            match (role, app) {
                (Role::Leader, Some(App { broker, rocketmq, .. })) => {
                    let client = visitor.client(&broker);
                    drop(broker);
                    return front_end::serve(socket, visitor.protocol, client, rocketmq, advertised).await;
                }
                (Role::Starting, _) if self.node.cluster.is_none() => _ = acts.changed().await,
                _ if self.node.cluster.is_none() || came.elapsed() >= LEADER_WAIT => return,
                (_, Some(app)) if front_end::is_remoting(visitor.protocol) && has_namespace(&app, &visitor) => {
                    let (client, to_leader) =
                        (visitor.client(&app.broker), || async { self.tunnel(&visitor).await.ok() });
                    let slave =
                        junctionmq_rocketmq::serve_as_slave(socket, client, app.rocketmq, advertised, to_leader);
                    return Box::pin(slave).await;
                }
                _ => match Box::pin(self.tunnel(&visitor)).await {
                    Ok(tunnel) => return Box::pin(relay(socket, tunnel)).await,
                    // None of the client's bytes has gone anywhere yet.
                    Err(_) => _ = timeout(RETRY_PAUSE, acts.changed()).await,
                },
            }
        }
    }

    /// Serves a client that a follower has passed on, if this node still leads.
    pub async fn serve_relayed(self: Arc<Self>, stream: Stream, visitor: Visitor) {
        let leads = timeout(LEADER_WAIT, self.act.subscribe().wait_for(|act| act.role == Role::Leader)).await.is_ok();
        let reached = || Advertised { address: visitor.local, host: None };
        let advertised = self.advertised.get(&visitor.namespace).cloned().unwrap_or_else(reached);
        if leads {
            self.serve(Socket::Right(stream), visitor, advertised).await;
        }
    }

    /// A way to the leader for one client, which ends with the leader's epoch.
    async fn tunnel(&self, visitor: &Visitor) -> io::Result<Stream> {
        let epoch = Some(self.act.borrow().clone()).filter(|act| act.role != Role::Leader).and_then(|act| act.epoch);
        let (cluster, epoch) =
            self.node.cluster.as_ref().zip(epoch).ok_or_else(|| io::Error::other("there is none"))?;
        cluster.relay(&epoch, visitor.encode().into()).await
    }
}

/// A new node's copy is empty until its snapshot has come.
fn has_namespace(app: &App, visitor: &Visitor) -> bool {
    app.broker.operator().namespace(&visitor.namespace).is_ok()
}
