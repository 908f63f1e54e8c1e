//! Runs the broker as a node of a cluster: opens the cluster port, and has the listeners follow the node's post.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

use junctionmq_cluster::{Cluster, Dial, Relayed, Settings, Stream};
use junctionmq_core::Options;
use junctionmq_log::Disk;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::sync::watch;
use tracing::{debug, warn};

use super::accept::{Gate, Throttle, accept_each};
use super::port::{self, Port};
use super::stage::Stage;
use super::visitor::Visitor;
use super::{Error, front_end};
use crate::Config;

/// What the other nodes need for themselves, beyond the clients that they relay.
const PEER_CONNECTIONS: usize = 256;

struct Tcp;

impl Dial for Tcp {
    fn dial(&self, address: &str) -> Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>> {
        let connecting = TcpStream::connect(address.to_owned());
        Box::pin(async {
            let stream = connecting.await?;
            stream.set_nodelay(true).map(|()| Box::new(stream) as Stream)
        })
    }
}

/// The cluster port, which is opened before any other so that a second start of a node is named as that.
pub(super) struct Door {
    socket: TcpListener,
    settings: Settings,
}

impl Door {
    /// It has the address in the node's own entry of the list, or every address if the broker has.
    pub async fn open(config: &Config, settings: Settings) -> Result<Self, Error> {
        let (number, own) = (settings.node, settings.members.address(settings.node).expect("the list was checked"));
        let bind = async {
            let port = own.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).expect("the list was checked");
            let address = match config.bind.is_unspecified() {
                true => SocketAddr::new(config.bind, port),
                false => lookup_host(own).await?.next().ok_or(ErrorKind::AddrNotAvailable)?,
            };
            port::listen(address)
        };
        let socket = bind.await.map_err(|cause| {
            Error::Cluster(match cause.kind() {
                ErrorKind::AddrInUse => format!(
                    "node {number} cannot open its cluster port {own}, which is taken; if node {number} runs already, \
                     this node id is a duplicate, so give each node its own --node"
                ),
                _ => format!("node {number} cannot open its cluster port {own}: {cause}; check --node and --cluster"),
            })
        })?;
        Ok(Self { socket, settings })
    }

    /// Makes the node, which tells the others where RocketMQ's clients find its `ports`.
    pub fn into_node(mut self, config: &Config, ports: &[Port]) -> (Cluster, TcpListener) {
        let own = self.settings.members.address(self.settings.node).and_then(|own| own.rsplit_once(':'));
        self.settings.card = front_end::broker_addresses(config, ports, own.expect("the list was checked").0);
        (Cluster::new(self.settings, Arc::new(Tcp)), self.socket)
    }
}

/// Serves the other nodes, and the clients that they relay.
pub(super) async fn serve_peers(socket: TcpListener, cluster: Cluster, stage: Arc<Stage>, max_connections: usize) {
    let gate = Gate::new(max_connections.saturating_add(PEER_CONNECTIONS), "the limit for the cluster port");
    let warnings = Arc::new(Mutex::new(Throttle::default()));
    let serve = move |stream: TcpStream, peer, _| {
        let (cluster, stage, warnings) = (cluster.clone(), stage.clone(), warnings.clone());
        async move {
            match cluster.accept(Box::new(stream)).await {
                Ok(Relayed { header, stream }) => match Visitor::decode(&header) {
                    Ok(visitor) => stage.serve_relayed(stream, visitor).await,
                    Err(cause) => warn!(%peer, "a relayed client cannot be served: {cause}"),
                },
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied && warnings.lock().allows() => {
                    warn!(%peer, "refusing a node: {cause}");
                }
                Err(cause) => debug!(%peer, "a connection to the cluster port closed: {cause}"),
            }
        }
    };
    accept_each(socket, "cluster".into(), gate, serve).await;
}

pub(super) async fn run(
    cluster: &Cluster,
    disk: Arc<dyn Disk>,
    options: Options,
    stage: &Stage,
    mut stop: watch::Receiver<()>,
) -> Result<(), Error> {
    let mut posts = cluster.posts();
    let follow = async {
        while posts.changed().await.is_ok() {
            stage.take_post(posts.borrow_and_update().clone());
        }
    };
    tokio::select! {
        outcome = cluster.run(disk, options, async { _ = stop.changed().await }) => {
            outcome.map_err(|cause| Error::Cluster(cause.to_string()))
        }
        () = follow => unreachable!("the node keeps its post"),
    }
}
