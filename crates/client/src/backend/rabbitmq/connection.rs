//! The handshake, requests that wait for their reply, and frames made into events.

use std::time::Duration;

use bytes::Buf;
use junctionmq_amqp::wire::method::{
    ChannelClose, ChannelCloseOk, ChannelOpen, ConnectionClose, ConnectionCloseOk, ConnectionOpen, ConnectionStartOk,
    ConnectionTuneOk, ExchangeDeclare,
};
use junctionmq_amqp::wire::{self, Arguments, ContentHeader, Field, Frame, FrameKind, Method, ReplyCode, TableBuf};
use tokio::time::timeout;

use super::message;
use crate::backend::MAX_RECEIVED_BYTES;
use crate::backend::socket::{Socket, connect_any};
use crate::config::Entry;
use crate::message::Envelope;
use crate::{Error, ErrorKind, Result};

/// The channel that messages travel on.
pub const CHANNEL: u16 = 1;
/// The consumer of a queue where retries or checks wait.
pub const ASIDE: &str = "aside";
const FRAME_MAX: u32 = 128 << 10;
const PROTOCOL: &str = "AMQP 0-9-1";
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// Something that the broker said, other than a delivery.
pub enum Event {
    /// With `multiple`, earlier publishes are meant too.
    Confirm {
        tag: u64,
        multiple: bool,
        is_taken: bool,
    },
    /// The broker takes no messages for this reason, or does again.
    Blocked(Option<String>),
    /// The answer to a request. That to a queue's declaration counts its consumers.
    Reply {
        consumers: u32,
    },
    ChannelClosed(Refusal),
}

pub struct Refusal {
    code: u16,
    text: String,
}

impl Refusal {
    pub fn is(&self, code: ReplyCode) -> bool {
        self.code == code as u16
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.text.contains(words)
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { code, text }: Refusal) -> Self {
        ErrorKind::Refused.because(format_args!("the broker answered {code} {text}"))
    }
}

/// A delivery whose frames have not all come.
struct Arriving {
    tag: u64,
    envelope: Envelope,
    size: Option<usize>,
    body: Vec<u8>,
}

pub struct Connection {
    pub socket: Socket,
    pub frame_max: u32,
    /// JunctionMQ delays and groups messages itself.
    pub is_junctionmq: bool,
    /// With their tags.
    pub deliveries: Vec<(u64, Envelope)>,
    arriving: Option<Arriving>,
    heartbeat_s: u16,
    is_open: bool,
}

impl Connection {
    /// Logs in, and opens [`CHANNEL`].
    pub async fn open(entry: &Entry) -> Result<Self> {
        connect_any(&entry.broker, &entry.broker.addresses, |socket| Self::log_in(socket, entry)).await
    }

    async fn log_in(socket: Socket, entry: &Entry) -> Result<Self> {
        let (broker, deliveries) = (&entry.broker, Vec::new());
        let heartbeat_s = broker.heartbeat.as_millis().div_ceil(1000).try_into().unwrap_or(u16::MAX);
        let mut this = Self {
            socket,
            frame_max: FRAME_MAX,
            is_junctionmq: false,
            deliveries,
            arriving: None,
            heartbeat_s,
            is_open: false,
        };
        this.socket.output.extend(wire::PROTOCOL_HEADER);
        this.reply().await??;
        let (mut capabilities, mut properties) = (TableBuf::default(), TableBuf::default());
        for capability in ["authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify"]
        {
            capabilities.push(capability, Field::Bool(true));
        }
        properties.push("product", "junctionmq-client").push("version", env!("CARGO_PKG_VERSION"));
        properties
            .push("connection_name", entry.name.as_str())
            .push("capabilities", Field::Table(capabilities.as_table()));
        let user = broker.user.as_deref().unwrap_or("guest");
        let response = format!("\0{user}\0{}", broker.password.as_ref().map_or("guest", |password| &password.0));
        let (client_properties, response) = (properties.as_table(), response.as_bytes());
        this.call(0, &ConnectionStartOk { client_properties, mechanism: "PLAIN", response, locale: "en_US" }).await?;
        this.write(0, &ConnectionTuneOk { channel_max: 2, frame_max: this.frame_max, heartbeat: this.heartbeat_s });
        this.call(0, &ConnectionOpen { virtual_host: &broker.vhost }).await?;
        this.is_open = true;
        this.socket.keep_alive(Duration::from_secs(this.heartbeat_s.into()), wire::HEARTBEAT.into());
        this.call(CHANNEL, &ChannelOpen {}).await?;
        Ok(this)
    }

    pub fn write(&mut self, channel: u16, method: &impl Arguments) {
        wire::write_method(&mut self.socket.output, channel, method);
    }

    pub async fn call(&mut self, channel: u16, request: &(impl Arguments + Sync)) -> Result<u32> {
        self.write(channel, request);
        Ok(self.reply().await??)
    }

    /// A request that may well be refused. The channel is then opened again.
    pub async fn attempt(&mut self, channel: u16, request: &(impl Arguments + Sync)) -> Result<Result<u32, Refusal>> {
        self.write(channel, request);
        let reply = self.reply().await?;
        if reply.is_err() {
            self.write(channel, &ChannelCloseOk {});
            self.call(channel, &ChannelOpen {}).await?;
        }
        Ok(reply)
    }

    async fn reply(&mut self) -> Result<Result<u32, Refusal>> {
        loop {
            match self.next_event()? {
                Some(Event::Reply { consumers }) => return Ok(Ok(consumers)),
                Some(Event::ChannelClosed(refusal)) => return Ok(Err(refusal)),
                Some(Event::Confirm { .. } | Event::Blocked(_)) => {}
                None => match timeout(REPLY_TIMEOUT, self.socket.transfer()).await {
                    Ok(transferred) => transferred?,
                    Err(_) => return Err(self.socket.lost("a request got no answer")),
                },
            }
        }
    }

    /// Uses the entry's exchange as it is, because the Java library's is not durable and ours is. One that was found so
    /// is made so again when a restart of the broker has removed it, or the Java services could not come back.
    pub async fn ensure_exchange(&mut self, entry: &Entry) -> Result<()> {
        let declare = ExchangeDeclare { exchange: &entry.exchange, kind: "topic", ..Default::default() };
        let found = entry.broker.durable_exchanges.lock().get(&entry.exchange).copied();
        let durable = found.unwrap_or(entry.durable_exchange);
        match self.attempt(CHANNEL, &ExchangeDeclare { passive: true, ..declare }).await? {
            Err(refusal) if refusal.is(ReplyCode::NotFound) => {
                self.call(CHANNEL, &ExchangeDeclare { durable, ..declare }).await.map(drop)
            }
            Ok(_) if found.is_none() => {
                let refusal = self.attempt(CHANNEL, &ExchangeDeclare { durable, ..declare }).await?.err();
                let differs = refusal.is_some_and(|refusal| refusal.mentions("arg 'durable'"));
                entry.broker.durable_exchanges.lock().insert(entry.exchange.clone(), durable != differs);
                Ok(())
            }
            // A user who may only publish cannot always look.
            Err(refusal) if refusal.is(ReplyCode::AccessRefused) => Ok(()),
            other => Ok(other.map(drop)?),
        }
    }

    /// Closes in order, so the broker has read every acknowledgement.
    pub async fn close(mut self) -> Result<()> {
        self.call(0, &ConnectionClose { reply_code: ReplyCode::Success as u16, ..Default::default() }).await.map(drop)
    }

    /// The next event among the bytes that were read. Deliveries go to [`Self::deliveries`].
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        let mut input = std::mem::take(&mut self.socket.input);
        let mut event = None;
        while event.is_none()
            && let Some(frame) =
                Frame::parse(&input, FRAME_MAX).map_err(|cause| self.socket.garbled(PROTOCOL, cause))?
        {
            match frame.kind {
                FrameKind::Heartbeat => {}
                FrameKind::Method => event = self.on_method(frame.payload)?,
                FrameKind::Header | FrameKind::Body => {
                    self.on_content(frame).map_err(|cause| self.socket.garbled(PROTOCOL, cause))?
                }
            }
            input.advance(frame.size());
        }
        self.socket.input = input;
        Ok(event)
    }

    fn on_content(&mut self, frame: Frame<'_>) -> Result<(), &'static str> {
        let arriving = self.arriving.as_mut().ok_or("content came without a delivery")?;
        match (frame.kind, arriving.size) {
            (FrameKind::Header, None) => {
                let header = ContentHeader::decode(frame.payload).map_err(|_| "a content header is malformed")?;
                let size = usize::try_from(header.body_size).ok().filter(|size| *size <= MAX_RECEIVED_BYTES);
                arriving.body.reserve_exact(*arriving.size.insert(size.ok_or("a body has more than 512 MiB")?));
                message::read_properties(header.properties, &mut arriving.envelope);
            }
            (FrameKind::Body, Some(size)) if frame.payload.len() <= size - arriving.body.len() => {
                arriving.body.extend_from_slice(frame.payload);
            }
            _ => return Err("content frames do not match their message"),
        }
        if let Some(mut whole) = self.arriving.take_if(|arriving| arriving.size == Some(arriving.body.len())) {
            whole.envelope.message.body = whole.body.into();
            self.deliveries.push((whole.tag, whole.envelope));
        }
        Ok(())
    }

    fn on_method(&mut self, payload: &[u8]) -> Result<Option<Event>> {
        let mut consumers = 0;
        match Method::decode(payload).map_err(|cause| self.socket.garbled(PROTOCOL, cause))? {
            Method::BasicDeliver(deliver) => {
                let envelope = message::begin(deliver.routing_key, deliver.consumer_tag == ASIDE);
                self.arriving = Some(Arriving { tag: deliver.delivery_tag, envelope, size: None, body: Vec::new() });
                return Ok(None);
            }
            Method::BasicAck(ack) => {
                return Ok(Some(Event::Confirm { tag: ack.delivery_tag, multiple: ack.multiple, is_taken: true }));
            }
            Method::BasicNack(nack) => {
                return Ok(Some(Event::Confirm { tag: nack.delivery_tag, multiple: nack.multiple, is_taken: false }));
            }
            Method::ConnectionBlocked(blocked) => return Ok(Some(Event::Blocked(Some(blocked.reason.into())))),
            Method::ConnectionUnblocked(_) => return Ok(Some(Event::Blocked(None))),
            Method::ChannelClose(ChannelClose { reply_code, reply_text, .. }) => {
                return Ok(Some(Event::ChannelClosed(Refusal { code: reply_code, text: reply_text.into() })));
            }
            // A new connection declares the queue again. The confirm that follows a return is never read.
            Method::BasicReturn(_) | Method::BasicCancel(_) => return Err(self.socket.lost("a queue was deleted")),
            Method::ConnectionClose(close) => {
                self.write(0, &ConnectionCloseOk {});
                return Err(self.closed(close));
            }
            Method::ConnectionStart(start) => {
                self.is_junctionmq =
                    start.server_properties.get("product").and_then(Field::as_str) == Some("JunctionMQ");
            }
            Method::ConnectionTune(offer) if offer.frame_max != 0 => self.frame_max = offer.frame_max.min(FRAME_MAX),
            Method::QueueDeclareOk(queue) => consumers = queue.consumer_count,
            _ => {}
        }
        Ok(Some(Event::Reply { consumers }))
    }

    fn closed(&self, ConnectionClose { reply_code, reply_text, .. }: ConnectionClose<'_>) -> Error {
        let address = &self.socket.address;
        if !self.is_open && [ReplyCode::AccessRefused as u16, ReplyCode::NotAllowed as u16].contains(&reply_code) {
            ErrorKind::LoginRefused.because(format_args!("the broker at {address} refused the login: {reply_text}"))
        } else {
            self.socket.lost(format_args!("{reply_code} {reply_text}"))
        }
    }
}
