//! The order in which a broker starts and stops.
//!
//! The folder is locked and every port is opened before recovery, so that a mistake shows at once. HTTP answers from
//! then on. Clients that connect early wait in the kernel's backlog until recovery is complete.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use junctionmq_admin::{Api, App, Listener, Node, Role, Socket};
use junctionmq_core::{Broker, Options, User};
use junctionmq_log::{Disk, MemoryDisk, OsDisk};
use junctionmq_rocketmq::RocketMq;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::info;

use super::accept::{Gate, accept};
use super::port::{self, Port};
use super::{Endpoint, Error, front_end, socket};
use crate::Config;

/// HTTP has its own allowance, so that `/healthz` answers while clients fill theirs.
const MAX_HTTP_CONNECTIONS: usize = 512;

/// How long connections get to tell their clients that the broker is stopping.
const FAREWELL: Duration = Duration::from_secs(2);

/// Runs a broker until `stop` changes or the store fails. Sends its endpoints to `ready` once it serves.
pub(super) async fn run(
    config: &Config,
    ready: &mpsc::Sender<Vec<Endpoint>>,
    mut stop: watch::Receiver<()>,
) -> Result<(), Error> {
    let began = Instant::now();
    let mut acceptors = JoinSet::new();
    let greeters = socket::greeters(config, &mut acceptors)?;
    let disk = open_disk(config)?;
    let ports = port::open_all(config, &greeters)?;
    let endpoints = ports.iter().map(|port| port.endpoint.clone()).collect();
    let node = node(config, &ports);
    let (http_ports, client_ports): (Vec<_>, _) =
        ports.into_iter().partition(|port| front_end::door(port.endpoint.protocol).is_some());

    let role = watch::Sender::new(Role::Starting);
    let api = Api::new(role.subscribe());
    serve_http(http_ports, &api, &mut acceptors);
    let broker = Broker::open(disk, options(config)).await.map_err(store_error)?;
    let clients = Gate::new(config.max_connections, "max_connections");
    let rocketmq = front_end::rocketmq(config);
    api.open(App::new(broker.clone(), rocketmq.clone(), node));
    serve_clients(config, client_ports, &broker, &rocketmq, &clients, &mut acceptors);
    role.send_replace(Role::Leader);
    info!(version = env!("CARGO_PKG_VERSION"), start_ms = began.elapsed().as_millis() as u64, "serving");
    ready.send(endpoints).expect("`Server::start` waits for this");

    let failure = tokio::select! {
        _ = stop.changed() => None,
        failure = broker.failed() => Some(failure),
    };
    acceptors.shutdown().await;
    let closed = broker.close().await;
    tokio::time::timeout(FAREWELL, clients.emptied()).await.ok();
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

fn serve_http(ports: Vec<Port>, api: &Api, acceptors: &mut JoinSet<()>) {
    let gate = Gate::new(MAX_HTTP_CONNECTIONS, "the limit for HTTP");
    for port in ports {
        let (api, door) = (api.clone(), front_end::door(port.endpoint.protocol).expect("these ports speak HTTP"));
        acceptors.spawn(accept(port, gate.clone(), move |greeted| {
            let api = api.clone();
            async move { api.serve(greeted.socket, Socket { peer: greeted.peer, local: greeted.local, door }).await }
        }));
    }
}

fn serve_clients(
    config: &Config,
    ports: Vec<Port>,
    broker: &Broker,
    rocketmq: &RocketMq,
    gate: &Gate,
    acceptors: &mut JoinSet<()>,
) {
    let advertised: Vec<_> = ports.iter().map(|port| front_end::advertised(config, port, &ports)).collect();
    for (port, advertised) in ports.into_iter().zip(advertised) {
        let (broker, rocketmq, listener) =
            (broker.clone(), rocketmq.clone(), config.listeners[&port.endpoint.name].clone());
        acceptors.spawn(accept(port, gate.clone(), move |greeted| {
            let anonymous_user = listener.anonymous_user_at(greeted.peer.ip()).map(Arc::from);
            let client =
                broker.client(greeted.peer, greeted.local, &listener.namespace).with_anonymous_user(anonymous_user);
            front_end::serve(greeted, client, rocketmq.clone(), advertised.clone())
        }));
    }
}

fn open_disk(config: &Config) -> Result<Arc<dyn Disk>, Error> {
    Ok(match &config.data {
        Some(folder) => Arc::new(OsDisk::open(folder).map_err(store_error)?),
        None => Arc::new(MemoryDisk::new()),
    })
}

fn options(config: &Config) -> Options {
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

fn store_error(cause: impl ToString) -> Error {
    Error::Store(cause.to_string())
}
