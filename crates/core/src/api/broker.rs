//! A running broker, without its listeners.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use junctionmq_log::Disk;

use super::report::Socket;
use crate::engine::tasks::Tasks;
use crate::engine::{Engine, Sink, system_clock};
use crate::{Client, Committer, Operator, Options, StoreError};

/// A handle on a running broker. Dropping the last one without [`Broker::close`] stops it as a crash would.
#[derive(Clone)]
pub struct Broker {
    pub(crate) engine: Arc<Engine>,
    pub(super) tasks: Arc<Tasks>,
    /// How many sockets have been accepted.
    sockets: Arc<AtomicU64>,
}

impl Broker {
    /// Recovers the data on `disk`, off the runtime's threads, and starts the broker's tasks on this runtime.
    pub async fn open(disk: Arc<dyn Disk>, options: Options) -> Result<Self, StoreError> {
        let recovery = tokio::task::spawn_blocking(|| Engine::open(disk, options, Box::new(system_clock)));
        recovery.await.map_err(StoreError::new)?.map(Self::run)
    }

    /// Like [`Broker::open`], but each batch is given to `committer` as well as to the broker's own log. That starts
    /// with the epoch's first batch, which this waits for.
    pub async fn open_with(
        disk: Arc<dyn Disk>,
        options: Options,
        committer: Arc<dyn Committer>,
    ) -> Result<Self, StoreError> {
        let recover = || Engine::recover(disk, options, Sink::Mirrored(committer), Box::new(system_clock));
        let broker = tokio::task::spawn_blocking(recover).await.map_err(StoreError::new)?.map(Self::run)?;
        if broker.operator().committed().await.is_err() {
            let failure = broker.failed().await;
            broker.retire().await;
            return Err(failure);
        }
        Ok(broker)
    }

    pub(super) fn run(engine: Engine) -> Self {
        let engine = Arc::new(engine);
        Self { tasks: Arc::new(Tasks::spawn(&engine)), engine, sockets: Arc::default() }
    }

    /// Describes an accepted socket to its front end. `namespace` is the listener's.
    pub fn client(&self, peer: SocketAddr, local: SocketAddr, namespace: &str) -> Client {
        let socket = Socket { number: self.sockets.fetch_add(1, Ordering::Relaxed), ..Socket::default() };
        Client {
            engine: self.engine.clone(),
            peer,
            local,
            namespace: namespace.into(),
            anonymous_user: None,
            socket: socket.into(),
        }
    }

    /// The handle for watching and administering the broker.
    pub fn operator(&self) -> Operator {
        Operator { engine: self.engine.clone() }
    }

    /// Ends every session, then syncs and checkpoints. The disk is let go once every handle, client and session is
    /// dropped.
    pub async fn close(&self) -> Result<(), StoreError> {
        self.tasks.stop(&self.engine).await
    }

    /// Waits until the store fails. The broker then confirms and delivers nothing more, and should be restarted.
    pub async fn failed(&self) -> StoreError {
        self.engine.failed().await
    }
}
