//! The broker's HTTP interface.
//!
//! Like a protocol front end, it is handed one accepted connection at a time. It answers from the moment the ports are
//! open, before the store is recovered, so that a supervisor can tell a slow start from a dead broker.
//!
//! Each feature is a module with a `routes` function. A handler takes an `auth::Caller` first, so that nothing is read
//! or parsed for a stranger. It shares the runtime with the broker's clients, so long work goes through [`blocking`].

mod access;
mod audit;
mod auth;
mod backup;
mod bindings;
mod cluster;
mod connections;
mod console;
mod definitions;
mod disk;
mod error;
mod exchanges;
mod exposition;
mod extract;
mod find;
mod forward;
mod groups;
mod guard;
mod health;
mod json;
mod list;
mod messages;
mod metrics;
mod node;
mod policies;
mod port;
mod queues;
mod statistics;
mod store;
mod topics;
mod transfer;
mod usage;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use junctionmq_cluster::Cluster;
use junctionmq_core::{Broker, Operator};
use junctionmq_rocketmq::RocketMq;

use error::{ApiError, ApiResult};
pub use forward::ToLeader;
pub use port::{Api, Door, Role, Socket};
pub use store::{StoreGauge, StoreReport};

/// What every route may use.
#[derive(Clone)]
pub struct App {
    /// The broker, recovered and serving.
    pub broker: Broker,
    /// What its RocketMQ connections share.
    pub rocketmq: RocketMq,
    /// The process that it runs in.
    pub node: Arc<Node>,
    tokens: Arc<access::Tokens>,
}

/// How the broker was started.
#[derive(Clone)]
pub struct Node {
    /// What RabbitMQ's tools know it by.
    pub name: String,
    /// Every open port.
    pub listeners: Vec<Listener>,
    /// The most client connections that are open at once.
    pub max_connections: usize,
    /// Its SQL store.
    pub store: StoreGauge,
    /// `None` for a lone broker.
    pub cluster: Option<Cluster>,
}

/// An open port.
#[derive(Debug, Clone)]
pub struct Listener {
    /// What it speaks, as the configuration names it.
    pub protocol: &'static str,
    /// Where it is bound.
    pub address: SocketAddr,
    /// Whether it speaks only TLS.
    pub tls: bool,
}

impl Node {
    /// Describes this process.
    pub fn new(listeners: Vec<Listener>, max_connections: usize) -> Self {
        let host = sysinfo::System::host_name().unwrap_or_else(|_| "localhost".into());
        Self {
            name: format!("junctionmq@{host}"),
            listeners,
            max_connections,
            store: StoreGauge::default(),
            cluster: None,
        }
    }

    /// The same process as a node of a cluster.
    pub fn in_cluster(self, cluster: Cluster) -> Self {
        let own = cluster.report().into_iter().find(|node| node.number == cluster.number());
        let name = own.map_or(self.name.clone(), |own| cluster::node_name(own.number, &own.address));
        Self { name, cluster: Some(cluster), ..self }
    }
}

impl App {
    /// Starts with no one logged in.
    pub fn new(broker: Broker, rocketmq: RocketMq, node: Node) -> Self {
        Self { broker, rocketmq, node: node.into(), tokens: Arc::default() }
    }

    fn operator(&self) -> Operator {
        self.broker.operator()
    }
}

fn routes() -> Router<App> {
    Router::new()
        .merge(access::routes())
        .merge(audit::routes())
        .merge(backup::routes())
        .merge(bindings::routes())
        .merge(cluster::routes())
        .merge(connections::routes())
        .merge(console::routes())
        .merge(definitions::routes())
        .merge(disk::routes())
        .merge(exchanges::routes())
        .merge(find::routes())
        .merge(groups::routes())
        .merge(health::routes())
        .merge(messages::routes())
        .merge(metrics::routes())
        .merge(node::routes())
        .merge(policies::routes())
        .merge(queues::routes())
        .merge(topics::routes())
        .merge(transfer::routes())
        .fallback(async || ApiError::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(extract::MAX_BODY_BYTES))
}

/// Runs `work` off the threads that serve clients.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> ApiResult<T> + Send + 'static) -> ApiResult<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

/// Runs a long change to its end even if the client hangs up, so that it is never cut off from its audit.
async fn detached<T: Send + 'static>(work: impl Future<Output = ApiResult<T>> + Send + 'static) -> ApiResult<T> {
    tokio::spawn(work).await.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

/// The answer to a PUT.
fn created(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::NO_CONTENT }
}
