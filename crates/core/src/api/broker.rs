//! A running broker, without its listeners.

use std::net::SocketAddr;
use std::sync::Arc;

use junctionmq_log::Disk;

use crate::engine::tasks::Tasks;
use crate::engine::{Engine, system_clock};
use crate::{Client, Options, StoreError};

/// A handle on a running broker. Dropping the last one without [`Broker::close`] stops it as a crash would.
#[derive(Clone)]
pub struct Broker {
    engine: Arc<Engine>,
    tasks: Arc<Tasks>,
}

impl Broker {
    /// Recovers the data on `disk`, off the runtime's threads, and starts the broker's tasks on this runtime.
    pub async fn open(disk: Arc<dyn Disk>, options: Options) -> Result<Self, StoreError> {
        let recovery = tokio::task::spawn_blocking(|| Engine::open(disk, options, Box::new(system_clock)));
        let engine = Arc::new(recovery.await.map_err(StoreError::new)??);
        Ok(Self { tasks: Arc::new(Tasks::spawn(&engine)), engine })
    }

    /// Describes an accepted socket to its front end. `namespace` is the listener's.
    pub fn client(&self, peer: SocketAddr, local: SocketAddr, namespace: &str) -> Client {
        Client { engine: self.engine.clone(), peer, local, namespace: namespace.into() }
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
