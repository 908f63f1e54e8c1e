//! A buffered connection, with or without TLS, that reads and writes at once and keeps itself alive.

use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};

use crate::config::{Address, Broker};
use crate::{Error, ErrorKind, Result};

const READ_BYTES: usize = 64 << 10;
/// A buffer that one large message grew beyond this is given back.
const KEPT_BYTES: usize = 1 << 20;
const TICKS_PER_HEARTBEAT: u32 = 3;
/// The peer is dead after a little over two heartbeats of silence.
const MAX_SILENT_TICKS: u32 = 2 * TICKS_PER_HEARTBEAT + 1;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Socket {
    pub address: Address,
    pub input: BytesMut,
    /// Whole frames only, since a heartbeat may be appended at any time.
    pub output: Vec<u8>,
    stream: Box<dyn Stream>,
    /// How much of `output` the stream has taken.
    written: usize,
    heartbeat: Option<(Interval, Vec<u8>)>,
    silent_ticks: u32,
    has_written: bool,
}

/// Connects to each address in turn, until `greet` succeeds on one or the broker there says no.
pub async fn connect_any<T, F>(broker: &Broker, addresses: &[Address], greet: impl Fn(Socket) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut causes = Vec::new();
    for address in addresses {
        let attempt = async {
            let socket = Socket::connect(broker, address).await?;
            timeout(broker.handshake_timeout, greet(socket)).await.unwrap_or_else(|_| Err(silent(broker, address)))
        };
        match attempt.await {
            Err(error) if error.kind() == ErrorKind::Unreachable => causes.push(error.to_string()),
            other => return other,
        }
    }
    Err(ErrorKind::Unreachable.because(causes.join("; ")))
}

pub fn silent(broker: &Broker, address: &Address) -> Error {
    let (kind, limit) = (broker.kind.name(), broker.handshake_timeout);
    ErrorKind::Unreachable.because(format_args!("{address} has not answered as a {kind} broker within {limit:?}"))
}

impl Socket {
    async fn connect(broker: &Broker, address: &Address) -> Result<Self> {
        let connecting = async {
            let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
            stream.set_nodelay(true)?;
            match &broker.tls {
                Some(tls) => tls.connect(&address.host, stream).await,
                None => Ok(Box::new(stream) as Box<dyn Stream>),
            }
        };
        let stream = timeout(broker.connect_timeout, connecting).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let unreachable =
            |cause| ErrorKind::Unreachable.because(format_args!("cannot reach the broker at {address}: {cause}"));
        Ok(Self {
            address: address.clone(),
            input: BytesMut::new(),
            output: Vec::new(),
            stream: stream.map_err(unreachable)?,
            written: 0,
            heartbeat: None,
            silent_ticks: 0,
            has_written: false,
        })
    }

    /// Sends `frame` when nothing else goes out, and expects the like. A `period` of zero is never.
    pub fn keep_alive(&mut self, period: Duration, frame: Vec<u8>) {
        let tick = period / TICKS_PER_HEARTBEAT;
        self.heartbeat = (!tick.is_zero()).then(|| {
            let mut ticks = interval_at(Instant::now() + tick, tick);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            (ticks, frame)
        });
    }

    pub fn lost(&self, cause: impl Display) -> Error {
        ErrorKind::Unreachable
            .because(format_args!("the connection to the broker at {} was lost: {cause}", self.address))
    }

    pub fn garbled(&self, protocol: &str, cause: impl Display) -> Error {
        ErrorKind::Unreachable
            .because(format_args!("{} does not speak {protocol}: {cause}; check the port", self.address))
    }

    /// Returns once something was read, or all of the output has gone. It is safe to cancel.
    pub async fn transfer(&mut self) -> Result<()> {
        poll_fn(|context| self.poll_transfer(context)).await.map_err(|cause| self.lost(cause))
    }

    fn poll_transfer(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.input.is_empty() && self.input.try_reclaim(KEPT_BYTES) {
            self.input = BytesMut::new();
        }
        self.input.reserve(READ_BYTES);
        self.poll_heartbeat(context);
        let sent = self.poll_send(context);
        // What was read goes first: a broker that closed has said why, while a write only fails.
        match pin!(self.stream.read_buf(&mut self.input)).poll(context)? {
            Poll::Ready(0) => Poll::Ready(Err(io::Error::other("the broker closed it"))),
            Poll::Ready(_) => {
                self.silent_ticks = 0;
                Poll::Ready(Ok(()))
            }
            Poll::Pending if self.silent_ticks > MAX_SILENT_TICKS => {
                Poll::Ready(Err(io::Error::other("its heartbeats stopped")))
            }
            Poll::Pending => sent,
        }
    }

    fn poll_heartbeat(&mut self, context: &mut Context<'_>) {
        while let Some((ticks, frame)) = &mut self.heartbeat
            && ticks.poll_tick(context).is_ready()
        {
            self.silent_ticks += 1;
            if !std::mem::take(&mut self.has_written) && self.output.is_empty() {
                self.output.extend_from_slice(frame);
            }
        }
    }

    /// Ready only when there was output, and all of it has now gone.
    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.output.is_empty() {
            return Poll::Pending;
        }
        while self.written < self.output.len() {
            match std::task::ready!(Pin::new(&mut self.stream).poll_write(context, &self.output[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                taken => (self.written, self.has_written) = (self.written + taken, true),
            }
        }
        std::task::ready!(Pin::new(&mut self.stream).poll_flush(context))?;
        self.output.clear();
        self.output.shrink_to(KEPT_BYTES);
        self.written = 0;
        Poll::Ready(Ok(()))
    }
}
