//! The order in which a broker starts and stops.
//!
//! The folder is locked and every port is opened before recovery, so that a mistake shows at once. HTTP answers from
//! then on. Clients that connect early wait until recovery is complete.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use junctionmq_admin::{Listener, Node, Role};
use junctionmq_core::{Broker, Options, User};
use junctionmq_log::{Disk, MemoryDisk, OsDisk};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::accept::{Gate, accept};
use super::port::{self, Port};
use super::socket::Greeted;
use super::stage::Stage;
use super::visitor::Visitor;
use super::{Error, Started, cluster, front_end, socket, store};
use crate::Config;

/// HTTP has its own allowance, so that `/healthz` answers while clients fill theirs.
const MAX_HTTP_CONNECTIONS: usize = 512;

/// How long connections get to tell their clients that the broker is stopping.
const FAREWELL: Duration = Duration::from_secs(2);

/// Runs a broker until `stop` changes or the store fails. Sends its endpoints to `ready` once it has started.
pub(super) async fn run(config: &Config, ready: mpsc::Sender<Started>, stop: watch::Receiver<()>) -> Result<(), Error> {
    let mut acceptors = JoinSet::new();
    let greeters = socket::greeters(config, &mut acceptors)?;
    let disk = open_disk(config)?;
    if config.store.location.is_none() {
        junctionmq_sql::refuse_working_copy(&*disk).map_err(store_error)?;
    }
    let door = match config.cluster.settings()? {
        Some(settings) => Some(cluster::Door::open(config, settings).await?),
        None => None,
    };
    let ports = port::open_all(config, &greeters)?;
    let (cluster, cluster_port) = door.map(|door| door.into_node(config, &ports)).unzip();
    let node = cluster.iter().cloned().fold(node(config, &ports), Node::in_cluster);
    let endpoints = ports.iter().map(|port| port.endpoint.clone()).collect();
    let stage =
        Arc::new(Stage::new(config, node, front_end::advertised_by_namespace(config, &ports), ready, endpoints));
    let clients = Gate::new(config.max_connections, "max_connections");
    serve(config, ports, &stage, &clients, &mut acceptors);

    let outcome = if let Some((cluster, port)) = cluster.zip(cluster_port) {
        acceptors.spawn(cluster::serve_peers(port, cluster.clone(), stage.clone(), config.max_connections));
        cluster::run(&cluster, disk, options(config), &stage, stop).await
    } else if config.store.location.is_some() {
        store::run(config, disk, options(config), &stage, stop).await
    } else {
        run_alone(disk, options(config), &stage, stop).await
    };
    acceptors.shutdown().await;
    tokio::time::timeout(FAREWELL, clients.emptied()).await.ok();
    outcome
}

async fn run_alone(
    disk: Arc<dyn Disk>,
    options: Options,
    stage: &Stage,
    mut stop: watch::Receiver<()>,
) -> Result<(), Error> {
    let broker = Broker::open(disk, options).await.map_err(store_error)?;
    stage.lead(broker.clone());
    let failure = tokio::select! {
        _ = stop.changed() => None,
        failure = broker.failed() => Some(failure),
    };
    stage.wait(Role::Standby);
    let closed = broker.close().await;
    failure.map_or(closed, Err).map_err(store_error)
}

fn node(config: &Config, ports: &[Port]) -> Node {
    let listener = |port: &Port| Listener {
        protocol: port.endpoint.protocol.name(),
        address: port.endpoint.address,
        tls: port.greeter.requires_tls(),
    };
    Node::new(ports.iter().map(listener).collect(), config.max_connections)
}

fn serve(config: &Config, ports: Vec<Port>, stage: &Arc<Stage>, clients: &Gate, acceptors: &mut JoinSet<()>) {
    let advertised: Vec<_> = ports.iter().map(|port| front_end::advertised(config, port, &ports)).collect();
    let http = Gate::new(MAX_HTTP_CONNECTIONS, "the limit for HTTP");
    for (port, advertised) in ports.into_iter().zip(advertised) {
        let (stage, listener) = (stage.clone(), config.listeners[&port.endpoint.name].clone());
        let gate = if front_end::door(listener.protocol).is_some() { &http } else { clients };
        acceptors.spawn(accept(port, gate.clone(), move |Greeted { socket, protocol, peer, local, tls }| {
            let anonymous_user = listener.anonymous_user_at(peer.ip()).map(String::from);
            let visitor = Visitor { protocol, peer, local, tls, namespace: listener.namespace.clone(), anonymous_user };
            stage.clone().serve(socket, visitor, advertised.clone())
        }));
    }
}

pub(super) fn open_disk(config: &Config) -> Result<Arc<dyn Disk>, Error> {
    Ok(match &config.data {
        Some(folder) => Arc::new(OsDisk::open(folder).map_err(store_error)?),
        None => Arc::new(MemoryDisk::new()),
    })
}

pub(super) fn options(config: &Config) -> Options {
    let users = config.users.iter().map(|(name, user)| User {
        name: name.clone(),
        password: user.password.clone(),
        password_hash: user.password_hash.clone(),
        tags: user.tags.clone(),
        access_keys: user.access_keys.clone(),
        namespaces: user.vhosts.clone(),
    });
    let mut options = Options::default();
    options.namespaces = config.namespaces().map(String::from).collect();
    options.users = users.collect();
    options.built_in_accounts = config.builtin_accounts;
    options.formats = front_end::formats();
    options.max_message_bytes = config.max_message_size;
    options.consumer_timeout = config.consumer_timeout;
    options.min_free_disk_bytes = config.min_free_disk;
    options.history.enabled = config.message_history;
    options.history.max_age = config.message_history_age;
    options.history.max_bytes = config.message_history_size;
    options.topics.max_age = config.topic_retention_age;
    options.topics.max_bytes = config.topic_retention_size;
    options.topics.check_immunity = config.transaction_check_immunity;
    options.topics.check_interval = config.transaction_check_interval;
    options.topics.check_limit = config.transaction_check_limit;
    options
}

pub(super) fn store_error(cause: impl ToString) -> Error {
    Error::Store(cause.to_string())
}
