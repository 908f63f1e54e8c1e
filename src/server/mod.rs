//! A running broker with its listeners.
//!
//! It runs on a tokio runtime of its own, which one thread owns from start to end. So it works alike from plain code
//! and from inside another runtime, and when that thread has ended, the ports and the data folder are free again.

mod accept;
mod certificate;
mod cluster;
mod front_end;
mod life;
mod port;
mod relay;
mod socket;
mod stage;
mod store;
mod visitor;

pub use front_end::formats;
pub use store::open_store;

use std::io;
use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::sync::watch;

use crate::{Config, ConfigError, Protocol, Role};

/// A broker that serves. Dropping it stops it, as [`Server::stop`] does.
#[derive(Debug)]
pub struct Server {
    started: Started,
    /// Tells the thread to stop. The thread holds the only receiver, for as long as it runs.
    stop: watch::Sender<()>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

/// What the broker's thread hands over once the start counts as done.
#[derive(Debug, Clone)]
struct Started {
    endpoints: Vec<Endpoint>,
    role: watch::Receiver<Role>,
}

/// An open listener.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoint {
    /// Its name in [`Config::listeners`].
    pub name: String,
    /// What it speaks.
    pub protocol: Protocol,
    /// The address that it is bound to.
    pub address: SocketAddr,
    /// What its clients connect to, such as `amqp://127.0.0.1:5672`. RocketMQ's take a bare host and port.
    pub url: String,
}

/// Why a broker did not start, or ended by itself. The text is one line with the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration contradicts itself.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A port cannot be opened.
    #[error("listener {listener:?} cannot open {address}: {}", port::explain(cause))]
    Listen {
        /// The listener's name.
        listener: String,
        /// The address that it asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The data cannot be opened, read or written.
    #[error("{0}")]
    Store(String),
    /// The node cannot join its cluster, or go on in it.
    #[error("{0}")]
    Cluster(String),
    /// The certificate or its key cannot be used.
    #[error("{0}")]
    Tls(String),
    /// The system gave no thread to run on.
    #[error("cannot start the broker's threads: {0}")]
    Threads(io::Error),
}

impl Server {
    /// Opens the ports, recovers the data, and returns once clients are served. It blocks the calling thread till then.
    ///
    /// A standby, or a node of a cluster, returns as soon as it waits. Its [role](Server::role) tells when it serves.
    pub fn start(config: Config) -> Result<Self, Error> {
        config.validate()?;
        let (stop, stop_asked) = watch::channel(());
        let (ready, started) = mpsc::channel();
        let live = move || {
            // The other half of the cores is left to the disk's threads and to the kernel's work on sockets.
            let workers = thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            let runtime = runtime.worker_threads(workers).thread_name("junctionmq").enable_all().build();
            runtime.map_err(Error::Threads)?.block_on(life::run(&config, ready, stop_asked))
        };
        let thread = thread::Builder::new().name("junctionmq".into()).spawn(live).map_err(Error::Threads)?;
        match started.recv() {
            Ok(started) => Ok(Self { started, stop, thread: Some(thread) }),
            Err(_) => Err(join(thread).expect_err("a broker that never served has failed")),
        }
    }

    /// The open listeners, in the order of their names.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.started.endpoints
    }

    /// What the broker is doing, now and as that changes. A lone one is the leader for as long as it runs.
    pub fn role(&self) -> watch::Receiver<Role> {
        self.started.role.clone()
    }

    /// The URL of the listener called `listener`, if there is one and it is enabled.
    pub fn url(&self, listener: &str) -> Option<&str> {
        self.endpoints().iter().find(|endpoint| endpoint.name == listener).map(|endpoint| endpoint.url.as_str())
    }

    /// Waits until the broker ends by itself, as it does when its store fails. [`Server::stop`] then gives the cause.
    pub async fn failed(&self) {
        self.stop.closed().await;
    }

    /// Closes the clients' connections, writes everything out, and frees the ports and the data folder.
    /// It blocks the calling thread till then.
    pub fn stop(mut self) -> Result<(), Error> {
        self.end()
    }

    fn end(&mut self) -> Result<(), Error> {
        self.stop.send_replace(());
        self.thread.take().map_or(Ok(()), join)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::error!("{error}");
        }
    }
}

fn join(thread: JoinHandle<Result<(), Error>>) -> Result<(), Error> {
    thread.join().unwrap_or_else(|_| Err(Error::Store("the broker ended on an internal error; start it again".into())))
}
