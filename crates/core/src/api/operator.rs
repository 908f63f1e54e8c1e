//! The handle through which a broker is watched and administered.

use std::sync::Arc;

use junctionmq_message::Timestamp;

use crate::engine::Engine;
use crate::{Closed, Options, Session};

/// Reads and changes what belongs to no one session. It checks no permission, so whoever holds it must.
#[derive(Clone)]
pub struct Operator {
    pub(crate) engine: Arc<Engine>,
}

impl Operator {
    /// The broker's settings, with its limits and formats.
    pub fn options(&self) -> &Options {
        &self.engine.options
    }

    /// The broker's clock.
    pub fn now(&self) -> Timestamp {
        self.engine.lock().now
    }

    /// Whether this is a cluster's follower, whose data is a copy of the leader's.
    pub fn is_following(&self) -> bool {
        self.engine.lock().is_following()
    }

    /// Opens a session that may do everything in a namespace.
    pub fn session<R>(&self, namespace: &str) -> Result<Session<R>, Closed> {
        Session::open(self.engine.clone(), namespace)
    }

    /// Waits until everything that has been logged so far is on disk.
    pub async fn committed(&self) -> Result<(), Closed> {
        let committed = self.engine.lock().await_commit();
        committed.await.map_err(|_| Closed::Failed)
    }
}
