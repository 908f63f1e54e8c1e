//! The accept loop. Nothing that happens to one connection ends it, and neither does running out of files.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tracing::warn;

use super::port::Port;
use super::socket::Greeted;

/// The pause after a failed accept. The connection is still in the backlog, so trying again at once would spin.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A limit on open connections, which listeners share.
#[derive(Clone)]
pub(super) struct Gate {
    places: Arc<Semaphore>,
    limit: u32,
    /// What the log calls the limit.
    name: &'static str,
}

impl Gate {
    pub fn new(limit: usize, name: &'static str) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS).try_into().unwrap_or(u32::MAX);
        Self { places: Arc::new(Semaphore::new(limit as usize)), limit, name }
    }

    /// Waits until every connection has ended.
    pub async fn emptied(&self) {
        drop(self.places.acquire_many(self.limit).await);
    }
}

/// Greets each connection and runs `serve` with it.
pub(super) async fn accept<F>(port: Port, gate: Gate, serve: impl Fn(Greeted) -> F + Send + Sync + 'static)
where
    F: Future<Output = ()> + Send + 'static,
{
    let shared = Arc::new((port.greeter, serve));
    let greet = move |stream, peer, local| {
        let shared = shared.clone();
        async move {
            if let Some(greeted) = shared.0.greet(stream, peer, local).await {
                shared.1(greeted).await;
            }
        }
    };
    accept_each(port.socket, port.endpoint.name, gate, greet).await;
}

/// Runs `serve` with each connection and its two addresses, in a task of its own. One past the limit is closed.
pub(super) async fn accept_each<F>(
    socket: TcpListener,
    listener: String,
    gate: Gate,
    serve: impl Fn(TcpStream, SocketAddr, SocketAddr) -> F + Send + Sync + 'static,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let (serve, mut warnings) = (Arc::new(serve), Throttle::default());
    loop {
        let (stream, peer) = match socket.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                if warnings.allows() {
                    warn!(listener, %error, "cannot accept connections for now");
                }
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            }
        };
        let Ok(place) = gate.places.clone().try_acquire_owned() else {
            if warnings.allows() {
                warn!(listener, %peer, "refusing connections: {} are open, which is {}", gate.limit, gate.name);
            }
            continue;
        };
        // These fail only if the peer has already gone.
        let Ok(local) = stream.set_nodelay(true).and_then(|()| stream.local_addr()) else { continue };
        // On a listener for `::`, an IPv4 client has a mapped address, which would not count as loopback.
        let [peer, local] = [peer, local].map(|address| SocketAddr::new(address.ip().to_canonical(), address.port()));
        let serve = serve.clone();
        tokio::spawn(async move {
            serve(stream, peer, local).await;
            drop(place);
        });
    }
}

/// Keeps a flood of connections from becoming a flood of log lines.
#[derive(Default)]
pub(super) struct Throttle {
    last: Option<Instant>,
}

impl Throttle {
    pub fn allows(&mut self) -> bool {
        self.last.take_if(|last| last.elapsed() >= WARNING_INTERVAL);
        let allowed = self.last.is_none();
        self.last.get_or_insert_with(Instant::now);
        allowed
    }
}
