//! The socket, the handshake, and the requests that wait for their reply.

use std::io;
use std::time::Duration;

use junctionmq_amqp::wire::method::{
    BasicAck, BasicCancel, BasicConsume, BasicConsumeOk, BasicPublish, BasicQos, BasicQosOk, ChannelCloseOk,
    ChannelOpen, ChannelOpenOk, ConnectionClose, ConnectionCloseOk, ConnectionOpen, ConnectionOpenOk, ConnectionStart,
    ConnectionStartOk, ConnectionTune, ConnectionTuneOk, QueueDeclare, QueueDeclareOk,
};
use junctionmq_amqp::wire::{self, Arguments, Field, FieldTable, Method, MethodId, ReplyCode, TableBuf};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::inbox::{FRAME_MAX, Inbox};
use super::{Error, Event, Message, Url};

const CHANNEL: u16 = 1;
const CONSUMER_TAG: &str = "junctionmq";
const READ_BYTES: usize = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// What [`Connection::ensure_queue`] found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Declared {
    /// The queue was there, and is left as it is.
    Existing,
    /// The queue is new.
    Created,
}

/// A logged-in connection with one open channel.
#[derive(Debug)]
pub struct Connection {
    stream: TcpStream,
    inbox: Inbox,
    output: Vec<u8>,
    /// How much of `output` the socket has taken.
    written: usize,
    frame_max: u32,
}

impl Connection {
    /// Connects, logs in and opens the channel.
    pub async fn open(url: &Url) -> Result<Self, Error> {
        let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(&url.address)).await;
        let stream = connected
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
            .map_err(|cause| Error::Connect { address: url.address.clone(), cause })?;
        let output = wire::PROTOCOL_HEADER.to_vec();
        let mut connection = Self { stream, inbox: Inbox::default(), output, written: 0, frame_max: FRAME_MAX };
        connection.reply(ConnectionStart::ID).await.map_err(|_| Error::NotAmqp(url.address.clone()))?;
        connection.log_in(url).await?;
        connection.call(&ChannelOpen {}, ChannelOpenOk::ID).await?;
        Ok(connection)
    }

    async fn log_in(&mut self, url: &Url) -> Result<(), Error> {
        let mut capabilities = TableBuf::default();
        for capability in ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"] {
            capabilities.push(capability, Field::Bool(true));
        }
        let mut properties = TableBuf::default();
        properties.push("product", "junctionmq").push("capabilities", Field::Table(capabilities.as_table()));
        let response = format!("\0{}\0{}", url.user, url.password);
        let start = ConnectionStartOk {
            client_properties: properties.as_table(),
            mechanism: "PLAIN",
            response: response.as_bytes(),
            locale: "en_US",
        };
        wire::write_method(&mut self.output, 0, &start);
        if let Method::ConnectionTune(offer @ ConnectionTune { frame_max: 1.., .. }) =
            self.reply(ConnectionTune::ID).await?
        {
            self.frame_max = offer.frame_max.min(FRAME_MAX);
        }
        let tune = ConnectionTuneOk { channel_max: CHANNEL, frame_max: self.frame_max, heartbeat: 0 };
        wire::write_method(&mut self.output, 0, &tune);
        wire::write_method(&mut self.output, 0, &ConnectionOpen { virtual_host: &url.vhost });
        self.reply(ConnectionOpenOk::ID).await.map(drop)
    }

    /// Declares a durable queue, which must not differ from one that exists.
    pub async fn declare_queue(&mut self, queue: &str, arguments: FieldTable<'_>) -> Result<(), Error> {
        let declare = QueueDeclare { queue, durable: true, arguments, ..Default::default() };
        self.call(&declare, QueueDeclareOk::ID).await.map(drop)
    }

    /// Creates a durable queue unless there is one of that name, of whatever kind.
    pub async fn ensure_queue(&mut self, queue: &str) -> Result<Declared, Error> {
        let missing = match self.queue_depth(queue).await {
            Err(Error::Closed { code, .. }) if code == ReplyCode::NotFound as u16 => true,
            // Another connection's exclusive queue cannot be inspected, but it can be sent to.
            Err(Error::Closed { code, .. }) if code == ReplyCode::ResourceLocked as u16 => false,
            other => return other.map(|_| Declared::Existing),
        };
        wire::write_method(&mut self.output, CHANNEL, &ChannelCloseOk {});
        self.call(&ChannelOpen {}, ChannelOpenOk::ID).await?;
        if !missing {
            return Ok(Declared::Existing);
        }
        self.declare_queue(queue, FieldTable::default()).await.map(|()| Declared::Created)
    }

    /// How many messages wait in a queue.
    pub async fn queue_depth(&mut self, queue: &str) -> Result<u64, Error> {
        match self.call(&QueueDeclare { queue, passive: true, ..Default::default() }, QueueDeclareOk::ID).await? {
            Method::QueueDeclareOk(declared) => Ok(declared.message_count.into()),
            other => Err(Error::Unexpected(other.id())),
        }
    }

    /// Starts the connection's one consumer, which holds at most `prefetch` unacknowledged messages.
    pub async fn consume(&mut self, queue: &str, prefetch: u16, arguments: FieldTable<'_>) -> Result<(), Error> {
        self.call(&BasicQos { prefetch_count: prefetch, ..Default::default() }, BasicQosOk::ID).await?;
        let consume = BasicConsume { queue, consumer_tag: CONSUMER_TAG, arguments, ..Default::default() };
        self.call(&consume, BasicConsumeOk::ID).await.map(drop)
    }

    /// Ends the consumer, so that acknowledgements which follow bring no more messages.
    pub fn cancel(&mut self) {
        wire::write_method(&mut self.output, CHANNEL, &BasicCancel { consumer_tag: CONSUMER_TAG, no_wait: true });
    }

    /// Acknowledges every delivery up to and including `tag`.
    pub fn acknowledge(&mut self, tag: u64) {
        wire::write_method(&mut self.output, CHANNEL, &BasicAck { delivery_tag: tag, multiple: true });
    }

    /// Closes in order, so the broker has read everything that was sent. Unacknowledged messages go back.
    pub async fn close(mut self) -> Result<(), Error> {
        let close = ConnectionClose { reply_code: ReplyCode::Success as u16, ..Default::default() };
        wire::write_method(&mut self.output, 0, &close);
        self.reply(ConnectionCloseOk::ID).await.map(drop)
    }

    /// Writes what is buffered, and returns once the socket has taken it all or something was read.
    pub async fn transfer(&mut self) -> Result<(), Error> {
        let (mut reader, mut writer) = self.stream.split();
        self.inbox.bytes.reserve(READ_BYTES);
        loop {
            // Reading goes first: a broker that closed has said why, while a write would only fail.
            tokio::select! {
                biased;
                read = reader.read_buf(&mut self.inbox.bytes) => match read.map_err(Error::Lost)? {
                    0 => return Err(Error::Lost(io::ErrorKind::UnexpectedEof.into())),
                    _ => break,
                },
                written = writer.write(&self.output[self.written..]), if !self.output.is_empty() => {
                    self.written += written.map_err(Error::Lost)?;
                    if self.written == self.output.len() {
                        break;
                    }
                }
            }
        }
        self.write_without_waiting();
        Ok(())
    }

    /// Keeps output moving while input never pauses. A failure is left for the next transfer to meet.
    fn write_without_waiting(&mut self) {
        if self.written < self.output.len() {
            self.written += self.stream.try_write(&self.output[self.written..]).unwrap_or(0);
        }
        if self.written == self.output.len() {
            self.output.clear();
            self.written = 0;
        }
    }

    /// The next event among the bytes that were read.
    pub fn next_event(&mut self) -> Result<Option<Event>, Error> {
        self.inbox.next_event()
    }

    /// The message of the latest [`Event::Delivery`].
    pub fn message(&self) -> &Message {
        &self.inbox.assembly.message
    }

    pub(super) fn write_publish(&mut self, publish: &BasicPublish<'_>, properties: &[u8], body: &[u8]) {
        wire::write_method(&mut self.output, CHANNEL, publish);
        wire::write_content(&mut self.output, CHANNEL, properties, body, self.frame_max);
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.output.len()
    }

    pub(super) async fn call(&mut self, request: &impl Arguments, reply: MethodId) -> Result<Method<'_>, Error> {
        wire::write_method(&mut self.output, CHANNEL, request);
        self.reply(reply).await
    }

    /// Waits for the method `expected`, passing over deliveries that were already on their way.
    async fn reply(&mut self, expected: MethodId) -> Result<Method<'_>, Error> {
        loop {
            match self.next_event()? {
                Some(Event::Other(id)) if id == expected => return Ok(Method::decode(&self.inbox.assembly.reply)?),
                Some(Event::Other(id)) => return Err(Error::Unexpected(id)),
                Some(_) => {}
                None => timeout(REPLY_TIMEOUT, self.transfer()).await.map_err(|_| Error::Stalled(REPLY_TIMEOUT))??,
            }
        }
    }
}
