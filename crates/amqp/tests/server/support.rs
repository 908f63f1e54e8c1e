//! A broker in memory, and a client that speaks in frames.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_amqp::wire::method::{
    BasicGet, BasicPublish, ChannelOpen, ConnectionOpen, ConnectionStartOk, ConnectionTuneOk, QueueDeclare,
};
use junctionmq_amqp::wire::{self, Arguments, ContentHeader, Field, Frame, FrameKind, Method, Properties, TableBuf};
use junctionmq_amqp::{AmqpFormat, serve};
use junctionmq_core::{Broker, Client, Options};
use junctionmq_log::{Disk, MemoryDisk};
use junctionmq_message::Table;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::timeout;

pub const FRAME_MAX: u32 = 128 << 10;
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
pub const PATIENCE: Duration = Duration::from_secs(30);

pub async fn broker_on(disk: Arc<dyn Disk>, configure: impl FnOnce(&mut Options)) -> Broker {
    let mut options = Options::default();
    options.formats.0.push(&AmqpFormat);
    options.max_message_bytes = MAX_MESSAGE_BYTES;
    options.log.segment_size_bytes = 1 << 20;
    configure(&mut options);
    Broker::open(disk, options).await.unwrap()
}

pub async fn broker() -> Broker {
    broker_on(Arc::new(MemoryDisk::new()), |_| {}).await
}

pub fn client(broker: &Broker) -> Client {
    let address = SocketAddr::from(([127, 0, 0, 1], 1));
    broker.client(address, address, "/")
}

pub fn method(channel: u16, method: &impl Arguments) -> Vec<u8> {
    let mut frame = Vec::new();
    wire::write_method(&mut frame, channel, method);
    frame
}

/// A frame of any type with any payload.
pub fn frame(kind: u8, channel: u16, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &channel.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload, &[0xCE]].concat()
}

/// A publish to the default exchange, and its header, without the body.
pub fn announce(channel: u16, queue: &str, properties: &[u8], body_size: usize) -> Vec<u8> {
    let mut frames = method(channel, &BasicPublish { routing_key: queue, mandatory: true, ..Default::default() });
    wire::write_content_header(&mut frames, channel, properties, body_size as u64);
    frames
}

/// A whole mandatory publish on channel 1.
pub fn publish(queue: &str, properties: Properties<'_>, body: &[u8]) -> Vec<u8> {
    let mut frames = announce(1, queue, &properties.to_vec(), body.len());
    wire::write_body(&mut frames, 1, body, FRAME_MAX);
    frames
}

/// The protocol header and the three methods of a client that understands every notification.
pub fn handshake(tune_ok: ConnectionTuneOk) -> Vec<u8> {
    let (mut capabilities, mut properties) = (TableBuf::default(), TableBuf::default());
    for capability in ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"] {
        capabilities.push(capability, Field::Bool(true));
    }
    let client_properties = properties.push("capabilities", Field::Table(capabilities.as_table())).as_table();
    let start_ok = ConnectionStartOk { client_properties, mechanism: "ANONYMOUS", ..Default::default() };
    let open = ConnectionOpen { virtual_host: "/" };
    [&wire::PROTOCOL_HEADER[..], &method(0, &start_ok), &method(0, &tune_ok), &method(0, &open)].concat()
}

/// The encoded properties and the body of a received message.
pub struct Content(Vec<u8>, pub Vec<u8>);

impl Content {
    pub fn properties(&self) -> Properties<'_> {
        Properties::decode(&self.0).unwrap()
    }

    pub fn headers(&self) -> Table {
        self.properties().headers.unwrap_or_default().into()
    }
}

pub struct Peer {
    pub stream: DuplexStream,
    pub server: JoinHandle<()>,
    input: Vec<u8>,
    /// The size of the frame that was last returned.
    used: usize,
}

impl Peer {
    pub fn connect(broker: &Broker) -> Self {
        let (stream, far_end) = duplex(64 << 10);
        Self { stream, server: tokio::spawn(serve(far_end, client(broker))), input: Vec::new(), used: 0 }
    }

    /// Connects, with channel 1 open.
    pub async fn open(broker: &Broker) -> Self {
        let mut peer = Self::connect(broker);
        peer.write(&[handshake(ConnectionTuneOk::default()), method(1, &ChannelOpen {})].concat()).await;
        peer.expect(&["connection.start", "connection.tune", "connection.open-ok", "channel.open-ok"]).await;
        peer
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        timeout(PATIENCE, self.stream.write_all(bytes)).await.expect("the broker reads").unwrap();
    }

    /// Sends a method on channel 1, and expects the named answer.
    pub async fn call(&mut self, request: &impl Arguments, answer: &str) {
        self.write(&method(1, request)).await;
        self.expect(&[answer]).await;
    }

    pub async fn declare(&mut self, queue: &str, arguments: impl Into<Table>) {
        let arguments = TableBuf::from(&arguments.into());
        let declare = QueueDeclare { queue, durable: true, arguments: arguments.as_table(), ..Default::default() };
        self.call(&declare, "queue.declare-ok").await;
    }

    pub async fn get(&mut self, queue: &str) -> Content {
        self.call(&BasicGet { queue, no_ack: true }, "basic.get-ok").await;
        self.content().await
    }

    pub async fn frame(&mut self) -> Frame<'_> {
        self.input.drain(..self.used);
        while Frame::parse(&self.input, FRAME_MAX).unwrap().is_none() {
            let read = timeout(PATIENCE, self.stream.read_buf(&mut self.input)).await.expect("the broker answers");
            assert_ne!(read.unwrap(), 0, "the broker closed the socket");
        }
        let frame = Frame::parse(&self.input, FRAME_MAX).unwrap().unwrap();
        self.used = frame.size();
        frame
    }

    pub async fn method(&mut self) -> Method<'_> {
        let frame = self.frame().await;
        assert_eq!(frame.kind, FrameKind::Method);
        Method::decode(frame.payload).unwrap()
    }

    pub async fn expect(&mut self, names: &[&str]) {
        for name in names {
            let method = self.method().await;
            assert_eq!(method.id().to_string(), *name, "{method:?}");
        }
    }

    pub async fn content(&mut self) -> Content {
        let header = ContentHeader::decode(self.frame().await.payload).unwrap();
        let (size, mut content) = (header.body_size as usize, Content(header.properties.to_vec(), Vec::new()));
        while content.1.len() < size {
            content.1.extend_from_slice(self.frame().await.payload);
        }
        content
    }

    /// Expects a close, and returns it as `connection 501 FRAME_ERROR - ...` or `channel 404 NOT_FOUND - ...`.
    pub async fn close(&mut self) -> String {
        match self.method().await {
            Method::ConnectionClose(close) => format!("connection {} {}", close.reply_code, close.reply_text),
            Method::ChannelClose(close) => format!("channel {} {}", close.reply_code, close.reply_text),
            other => panic!("expected a close, got {other:?}"),
        }
    }

    /// Whatever comes until the broker closes the socket.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut rest = self.input.split_off(self.used);
        timeout(PATIENCE, self.stream.read_to_end(&mut rest)).await.expect("the broker closes").unwrap();
        rest
    }
}
