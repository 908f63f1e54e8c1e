//! One connection to a name server or broker, on which many requests are under way at once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Buf;
use junctionmq_rocketmq::wire::Command;
use junctionmq_rocketmq::wire::code::response::{NO_PERMISSION, NOT_SUPPORTED, SUCCESS};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::dialect::Request;
use crate::backend::socket::Socket;
use crate::config::{Address, Broker};
use crate::{Error, ErrorKind, Result};

/// A response, or a broker's own request.
pub struct Frame {
    pub code: i32,
    pub version: i32,
    pub body: Vec<u8>,
    remark: String,
    fields: Vec<(String, String)>,
}

impl Frame {
    fn of(command: &Command<'_>) -> Self {
        let fields = command.fields.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let (head, remark) = (command.head, command.remark.chars().take(1000).collect());
        Self { code: head.code, version: head.version, body: command.body.into(), remark, fields }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn number(&self, name: &str) -> Result<u64> {
        let missing = || ErrorKind::Refused.because(format_args!("the broker's answer has no number {name}"));
        self.text(name).and_then(|text| text.parse().ok()).ok_or_else(missing)
    }

    /// ACL 1.0 has no code of its own, and names its exception.
    pub fn is_denial(&self) -> bool {
        self.code == NO_PERMISSION
            || self.remark.contains("AclException")
            || self.remark.contains("AuthenticationException")
    }

    pub fn refusal(&self) -> Error {
        ErrorKind::Refused.because(format_args!("the broker answered {} {}", self.code, self.remark))
    }

    pub fn success(self) -> Result<Self> {
        if self.code == SUCCESS { Ok(self) } else { Err(self.refusal()) }
    }
}

/// What a link tells its owner: a request from the broker, or with nothing that the connection is lost.
pub type Listener = Arc<dyn Fn(&Address, Option<Frame>) + Send + Sync>;

/// Dropping it closes the connection.
pub struct Link {
    pub address: Address,
    /// The peer's release, once it has answered a heartbeat.
    pub version: AtomicI32,
    frames: mpsc::UnboundedSender<Vec<u8>>,
    last_opaque: AtomicI32,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    waiting: Mutex<HashMap<i32, oneshot::Sender<Frame>>>,
    reads: AtomicU64,
    cause: OnceLock<Error>,
    ended: CancellationToken,
}

impl Shared {
    fn end(&self, cause: Error) -> Error {
        let cause = self.cause.get_or_init(|| cause).clone();
        self.ended.cancel();
        cause
    }
}

/// Forgets a request whose caller has stopped waiting.
struct Waiting<'a>(&'a Shared, i32);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(&self.1);
    }
}

impl Link {
    pub fn start(socket: Socket, listener: Listener) -> Arc<Self> {
        let ((frames, outgoing), shared) = (mpsc::unbounded_channel(), Arc::<Shared>::default());
        let (address, own) = (socket.address.clone(), shared.clone());
        let link = Self { address: address.clone(), version: 0.into(), frames, last_opaque: 0.into(), shared };
        tokio::spawn(async move {
            if let Some(Err(cause)) = own.ended.run_until_cancelled(carry(socket, outgoing, &own, &listener)).await {
                own.end(cause);
            }
            if own.ended.is_cancelled() {
                listener(&address, None);
            }
        });
        Arc::new(link)
    }

    pub fn is_alive(&self) -> bool {
        !self.shared.ended.is_cancelled()
    }

    /// An error means that no response came.
    pub async fn call(&self, broker: &Broker, request: &Request, limit: Duration) -> Result<Frame> {
        let (opaque, (reply, response)) = (self.last_opaque.fetch_add(1, Relaxed), oneshot::channel());
        let (shared, reads) = (&*self.shared, self.shared.reads.load(Relaxed));
        shared.waiting.lock().insert(opaque, reply);
        let _waiting = Waiting(shared, opaque);
        let _ = self.frames.send(request.encode(broker, opaque));
        if let Ok(Some(Ok(response))) = timeout(limit, shared.ended.run_until_cancelled(response)).await {
            return Ok(response);
        }
        let late = ErrorKind::Unreachable.because(format_args!("{} has not answered within {limit:?}", self.address));
        // Silence on every request is the only sign of a connection whose other end is gone.
        Err(if !self.is_alive() || shared.reads.load(Relaxed) == reads { shared.end(late) } else { late })
    }
}

async fn carry(
    mut socket: Socket,
    mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
    shared: &Shared,
    listener: &Listener,
) -> Result<()> {
    let mut frames = Vec::new();
    loop {
        tokio::select! {
            count = outgoing.recv_many(&mut frames, 256) => match count {
                0 => return Ok(()),
                _ => frames.drain(..).for_each(|frame| socket.output.extend_from_slice(&frame)),
            },
            transferred = socket.transfer() => transferred?,
        }
        let mut input = &socket.input[..];
        while let Some(command) =
            Command::take(&mut input).map_err(|cause| socket.garbled("RocketMQ's protocol", cause))?
        {
            shared.reads.fetch_add(1, Relaxed);
            if command.head.is_response() {
                let reply = shared.waiting.lock().remove(&command.head.opaque);
                reply.into_iter().for_each(|reply| drop(reply.send(Frame::of(&command))));
            } else if command.head.is_one_way() {
                listener(&socket.address, Some(Frame::of(&command)));
            } else {
                let refusal = command.head.response(NOT_SUPPORTED);
                refusal.begin("junctionmq-client does not answer this request", &mut socket.output).finish(&[]);
            }
        }
        socket.input.advance(socket.input.len() - input.len());
    }
}
