//! `apache.rocketmq.v2.MessagingService`, which the 5.x SDKs speak over HTTP/2.
//!
//! Every call has a session of its own in the core, so a call that is cancelled takes its long poll with it. A
//! connection keeps only the leases that it renews. Names, messages and groups are those of the remoting protocol.

mod call;
mod convert;
mod proto;
mod receive;
mod renewal;
mod route;
mod send;
mod service;
mod status;
mod telemetry;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use junctionmq_core::{Client, Identity, LoginError, Session};
use junctionmq_message::Table;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio::time::{Instant, interval};

use crate::RocketMq;
use crate::shared::Registry;
use renewal::Renewals;

const PROTOCOL: &str = "RocketMQ gRPC";
/// Clients call every 10 seconds.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);
/// A push consumer keeps one call open for each queue of an ordered topic.
const MAX_CALLS: u32 = 4096;
/// How much a client may send ahead on one call, and on all.
const WINDOW_BYTES: (u32, u32) = (1 << 20, 8 << 20);
/// A connection is closed when its unfinished calls hold this much.
const MAX_HELD_BYTES: usize = 512 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What the calls of one connection share.
struct Connection {
    client: Client,
    rocketmq: RocketMq,
    registry: Arc<Mutex<Registry>>,
    /// The host that routes name, in place of the one that the client asked by.
    advertised_host: Option<String>,
    /// It may be locked while the core is, and never the other way round.
    renewals: Mutex<Renewals>,
    /// Stands for the connection in limits and lists, as the user of its latest call. It is locked before the core.
    session: Mutex<Session<()>>,
    /// A call has begun since the clock last looked.
    has_spoken: AtomicBool,
    held_bytes: AtomicUsize,
    holds_too_much: Notify,
}

/// Serves one gRPC client until its connection ends. Routes name `advertised_host`, if there is one.
pub async fn serve_grpc<S>(stream: S, client: Client, rocketmq: RocketMq, advertised_host: Option<String>)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let peer = client.peer();
    match async { Connection::new(client, rocketmq, advertised_host)?.run(stream).await }.await {
        Ok(()) => tracing::debug!(%peer, protocol = PROTOCOL, "connection closed"),
        Err(cause) => {
            tracing::info!(%peer, protocol = PROTOCOL, cause = ?cause.to_string(), "connection closed")
        }
    }
}

impl Connection {
    fn new(client: Client, rocketmq: RocketMq, advertised_host: Option<String>) -> Result<Arc<Self>, LoginError> {
        let mut session = client.open_unidentified()?;
        session.lock().introduce(&client, PROTOCOL);
        let registry = rocketmq.registry(client.namespace());
        let (renewals, has_spoken, held_bytes, holds_too_much) = Default::default();
        Ok(Arc::new(Self {
            client,
            rocketmq,
            registry,
            advertised_host,
            renewals,
            session: session.into(),
            has_spoken,
            held_bytes,
            holds_too_much,
        }))
    }

    fn identify(&self, identity: &Identity, client_id: &str) -> Result<(), LoginError> {
        let mut session = self.session.lock();
        let mut core = session.lock();
        core.describe_client([("connection_name", client_id)].into(), Table::new());
        core.act_as(identity)
    }

    async fn run<S>(self: Arc<Self>, stream: S) -> Result<(), Failure>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let answer = hyper::service::service_fn(|request| {
            let connection = self.clone();
            async move { Ok::<_, Infallible>(service::answer(connection, request).await) }
        });
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.max_concurrent_streams(MAX_CALLS);
        builder.initial_stream_window_size(WINDOW_BYTES.0).initial_connection_window_size(WINDOW_BYTES.1);
        tokio::select! {
            served = builder.serve_connection(TokioIo::new(stream), answer) => Ok(served?),
            ended = self.keep_time() => ended,
            () = self.holds_too_much.notified() => {
                Err(format!("its unfinished calls hold more than {MAX_HELD_BYTES} bytes").into())
            }
        }
    }

    /// Renews leases, until the client falls silent or the broker ends the connection.
    async fn keep_time(&self) -> Result<(), Failure> {
        let mut session = self.client.open_unidentified::<()>()?;
        session.lock().introduce(&self.client, PROTOCOL);
        let (mut ticks, mut last_call, mut events) = (interval(renewal::INTERVAL), Instant::now(), Vec::new());
        loop {
            tokio::select! {
                _ = ticks.tick() => {}
                _ = session.next(&mut events) => return Ok(()),
            }
            if self.has_spoken.swap(false, Ordering::Relaxed) {
                last_call = Instant::now();
            } else if last_call.elapsed() >= SILENCE_LIMIT {
                return Err(format!("the client made no call for {SILENCE_LIMIT:?}").into());
            }
            let mut own = self.session.lock();
            let core = &mut own.lock();
            core.check_open()?;
            self.renewals.lock().renew_due(core);
        }
    }
}
