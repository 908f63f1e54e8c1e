//! What a protocol asks of its socket.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::{Client, Credentials, Identity, Login, LoginError};
use tokio::sync::Notify;
use tokio::time::Instant;

/// How long a client has from connecting until its protocol [establishes](Link::establish) the connection.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A protocol's side of its socket. Nothing here does I/O; the loop acts on it once the protocol returns.
pub struct Link {
    /// Bytes for the client. Only append to it.
    pub out: Vec<u8>,
    pub(crate) paused: bool,
    /// A login that takes time, or its outcome until the input has been offered again.
    pub(crate) login: Option<Login>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) wake_at: Option<Instant>,
    pub(crate) bell: Option<Arc<Notify>>,
    pub(crate) heartbeat_after: Option<Duration>,
    pub(crate) silence_limit: Option<Duration>,
    pub(crate) closing: bool,
    pub(crate) expects_hang_up: bool,
    /// The first thing that went wrong.
    pub(crate) fault: Option<String>,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            out: Vec::new(),
            paused: false,
            login: None,
            deadline: Some(Instant::now() + HANDSHAKE_TIMEOUT),
            wake_at: None,
            bell: None,
            heartbeat_after: None,
            silence_limit: None,
            closing: false,
            expects_hang_up: false,
            fault: None,
        }
    }
}

impl Link {
    /// Ends the handshake and its timeout. From now on a heartbeat goes out when nothing else has for
    /// `heartbeat_after`, and the client is dropped when it has sent nothing for `silence_limit`.
    pub fn establish(&mut self, heartbeat_after: Option<Duration>, silence_limit: Option<Duration>) {
        let positive = |time: &Duration| !time.is_zero();
        self.deadline = None;
        self.heartbeat_after = heartbeat_after.filter(positive);
        self.silence_limit = silence_limit.filter(positive);
    }

    /// Makes it no fault for the client to close its socket between two frames, in a protocol that has no farewell.
    pub fn expect_hang_up(&mut self) {
        self.expects_hang_up = true;
    }

    /// Stops reading until the next batch of events has been handled. The input that was left is then offered again.
    /// The client's silence is not held against it meanwhile.
    pub fn pause(&mut self) {
        (self.paused, self.login) = (true, None);
    }

    /// Checks credentials. With `None` the answer takes time: leave the frame that holds them and all after it unused,
    /// and ask again when they are offered anew.
    pub fn log_in(&mut self, client: &Client, credentials: Credentials<'_>) -> Option<Result<Identity, LoginError>> {
        match self.login.take().unwrap_or_else(|| client.log_in(credentials)) {
            Login::Done(outcome) => return Some(outcome),
            pending => self.login = Some(pending),
        }
        None
    }

    /// Whether a [login](Link::log_in) is being waited for.
    pub fn is_logging_in(&self) -> bool {
        matches!(self.login, Some(Login::Pending(_)))
    }

    /// Closes the connection after `wait` at the latest, as when the client has been asked to close it.
    pub fn set_deadline(&mut self, wait: Duration) {
        self.deadline = Some(Instant::now() + wait);
    }

    /// Has [`Protocol::wake`](crate::Protocol::wake) called once at `time`, in place of any time set before.
    pub fn wake_at(&mut self, time: Option<Instant>) {
        self.wake_at = time;
    }

    /// Returns a bell for other tasks. After [`Notify::notify_one`], [`Protocol::wake`](crate::Protocol::wake) is
    /// called as soon as there is room for more output.
    pub fn bell(&mut self) -> Arc<Notify> {
        self.bell.get_or_insert_default().clone()
    }

    /// Records what went wrong, for the log line at the connection's end. The first cause is kept.
    pub fn blame(&mut self, cause: impl ToString) {
        self.fault.get_or_insert_with(|| cause.to_string());
    }

    /// Sends what is in [`Link::out`] and closes the socket. The protocol is not called again.
    pub fn close(&mut self) {
        self.closing = true;
    }

    /// [Blames](Link::blame) `cause`, and [closes](Link::close).
    pub fn fail(&mut self, cause: impl ToString) {
        self.blame(cause);
        self.close();
    }

    /// Whether the connection has been closed.
    pub fn is_closing(&self) -> bool {
        self.closing
    }
}
