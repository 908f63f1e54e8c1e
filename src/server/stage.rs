//! What the listeners do with a client just now.
//!
//! The ports stay open for the life of the process, while the broker behind them may come and go.

use std::sync::{Arc, Once, mpsc};
use std::time::Instant;

use junctionmq_admin::{Api, App, Node, Role};
use junctionmq_core::Broker;
use junctionmq_rocketmq::{Advertised, RocketMq};
use tokio::sync::watch;
use tracing::info;

use super::socket::Greeted;
use super::{Endpoint, front_end};
use crate::{Config, Listener};

/// Tells the listeners and the HTTP API which broker they serve from, if any.
pub(super) struct Stage {
    pub api: Api,
    act: watch::Sender<Act>,
    pub node: Node,
    config: Config,
    began: Instant,
    announcement: (Once, mpsc::Sender<Vec<Endpoint>>, Vec<Endpoint>),
}

#[derive(Clone)]
enum Act {
    Waiting(Role),
    Leading(Broker, RocketMq),
}

impl Stage {
    /// Starts with no broker. `endpoints` are sent to `ready` when the start counts as done.
    pub fn new(config: &Config, node: Node, ready: mpsc::Sender<Vec<Endpoint>>, endpoints: Vec<Endpoint>) -> Self {
        Self {
            api: Api::default(),
            act: watch::Sender::new(Act::Waiting(Role::Starting)),
            node,
            config: config.clone(),
            began: Instant::now(),
            announcement: (Once::new(), ready, endpoints),
        }
    }

    /// Serves clients from `broker`. Those of an earlier one end with it.
    pub fn lead(&self, broker: Broker) {
        let rocketmq = front_end::rocketmq(&self.config);
        self.api.set(Role::Leader, Some(App::new(broker.clone(), rocketmq.clone(), self.node.clone())));
        self.act.send_replace(Act::Leading(broker, rocketmq));
        self.announce(Role::Leader);
    }

    /// Serves no clients. While the role is [`Role::Starting`] they wait, and otherwise they are closed at once.
    pub fn wait(&self, role: Role) {
        self.api.set(role, None);
        self.act.send_replace(Act::Waiting(role));
        if role != Role::Starting {
            self.announce(role);
        }
    }

    /// Lets [`Server::start`](super::Server::start) return.
    fn announce(&self, role: Role) {
        let (once, ready, endpoints) = &self.announcement;
        once.call_once(|| {
            let start_ms = self.began.elapsed().as_millis() as u64;
            info!(version = env!("CARGO_PKG_VERSION"), start_ms, role = role.name(), "serving");
            ready.send(endpoints.clone()).expect("`Server::start` waits for this");
        });
    }

    /// Serves one messaging client until its connection ends.
    pub async fn serve(&self, greeted: Greeted, listener: &Listener, advertised: Advertised) {
        let mut acts = self.act.subscribe();
        let started = acts.wait_for(|act| !matches!(act, Act::Waiting(Role::Starting))).await.map(|act| act.clone());
        if let Ok(Act::Leading(broker, rocketmq)) = started {
            let anonymous_user = listener.anonymous_user_at(greeted.peer.ip()).map(Arc::from);
            let client =
                broker.client(greeted.peer, greeted.local, &listener.namespace).with_anonymous_user(anonymous_user);
            drop(broker);
            front_end::serve(greeted, client, rocketmq, advertised).await;
        }
    }
}
