//! A broker in memory, and a bare client on a socket to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::{Broker, Credentials, Options, Session};
use junctionmq_log::{Disk, MemoryDisk};
use junctionmq_message::Formats;
use junctionmq_openwire::wire::*;
use junctionmq_openwire::{OpenWireFormat, serve};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
pub const MIN_FREE_DISK_BYTES: u64 = 4 << 20;
const DEADLINE: Duration = Duration::from_secs(30);

pub async fn broker() -> Broker {
    broker_on(Arc::new(MemoryDisk::default())).await
}

pub async fn broker_on(disk: Arc<dyn Disk>) -> Broker {
    let mut options = Options::default();
    options.formats = Formats(vec![&OpenWireFormat]);
    options.max_message_bytes = MAX_MESSAGE_BYTES;
    options.min_free_disk_bytes = MIN_FREE_DISK_BYTES;
    options.log.segment_size_bytes = 1 << 20;
    Broker::open(disk, options).await.unwrap()
}

/// A session straight on the core, for what OpenWire cannot declare or see.
pub fn direct(broker: &Broker) -> Session<()> {
    let address = "127.0.0.1:0".parse().unwrap();
    let client = broker.client(address, address, "/");
    client.open(&client.authenticate(Credentials::Anonymous).unwrap(), None).unwrap()
}

pub fn queue(name: &str) -> Option<Destination> {
    Some(Destination { kind: DestinationKind::Queue, name: name.into() })
}

pub fn login(connection: &str) -> ConnectionInfo {
    ConnectionInfo { connection_id: Some(ConnectionId { value: connection.into() }), ..Default::default() }
}

pub fn consumer_id() -> Option<ConsumerId> {
    Some(ConsumerId { connection_id: "c".into(), session_id: 1, value: 1 })
}

pub fn consumer(name: &str, prefetch_size: i32) -> Box<ConsumerInfo> {
    Box::new(ConsumerInfo { consumer_id: consumer_id(), destination: queue(name), prefetch_size, ..Default::default() })
}

/// A persistent message, which its sequence tells from others.
pub fn message(name: &str, producer_sequence_id: i64) -> Box<Message> {
    let producer_id = Some(ProducerId { connection_id: "c".into(), session_id: 1, value: 1 });
    let id = MessageId { producer_id: producer_id.clone(), producer_sequence_id, ..Default::default() };
    Box::new(Message {
        producer_id,
        message_id: Some(id),
        destination: queue(name),
        persistent: true,
        ..Default::default()
    })
}

pub fn ack(first: &Message, last: &Message, message_count: i32) -> Box<MessageAck> {
    Box::new(MessageAck {
        consumer_id: consumer_id(),
        ack_type: AckType::Standard,
        first_message_id: first.message_id.clone(),
        last_message_id: last.message_id.clone(),
        message_count,
        ..Default::default()
    })
}

pub struct Client {
    socket: TcpStream,
    server: JoinHandle<()>,
    input: Vec<u8>,
    encoder: Encoder,
    decoder: Decoder,
    /// What came while a response was awaited.
    unasked: VecDeque<Command>,
}

impl Client {
    /// Loose and uncached, so that tests can spell frames out.
    pub const ENCODING: Encoding = Encoding { version: 12, tight: false, cache_size: None, stack_traces: false };

    /// Connects and reads the broker's `WireFormatInfo`, without sending one.
    pub async fn open(broker: &Broker) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let local = listener.local_addr().unwrap();
        let socket = TcpStream::connect(local).await.unwrap();
        let (accepted, peer) = listener.accept().await.unwrap();
        [&socket, &accepted].iter().for_each(|end| end.set_nodelay(true).unwrap());
        let server = tokio::spawn(serve(accepted, broker.client(peer, local, "/")));
        let (encoder, decoder) = (Encoder::new(Self::ENCODING), Decoder::new(Self::ENCODING));
        let mut client = Self { socket, server, input: Vec::new(), encoder, decoder, unasked: VecDeque::new() };
        client.read(|_, input| WireFormatInfo::decode(input).unwrap()).await.unwrap();
        client
    }

    pub async fn offer(&mut self, encoding: Encoding) {
        let mut bytes = Vec::new();
        WireFormatInfo { encoding, ..Default::default() }.encode(&mut bytes).unwrap();
        self.write(&bytes).await;
    }

    pub async fn anonymous(broker: &Broker) -> Self {
        let mut client = Self::open(broker).await;
        client.offer(Self::ENCODING).await;
        assert!(matches!(client.next().await, Some(Command::BrokerInfo(_))));
        client
    }

    pub async fn logged_in(broker: &Broker, connection: &str) -> Self {
        let mut client = Self::anonymous(broker).await;
        client.call(login(connection)).await.unwrap();
        client
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).await.unwrap();
    }

    pub fn encode(&mut self, command: impl Into<Command>, response_required: bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encoder.encode(1, response_required, &command.into(), &mut bytes).unwrap();
        bytes
    }

    pub async fn send(&mut self, command: impl Into<Command>, response_required: bool) {
        let bytes = self.encode(command, response_required);
        self.write(&bytes).await;
    }

    /// Sends a command and waits for its response. A failure is its exception's class and message.
    pub async fn call(&mut self, command: impl Into<Command>) -> Result<(), String> {
        self.send(command, true).await;
        self.response().await
    }

    pub async fn response(&mut self) -> Result<(), String> {
        loop {
            match self.read_command().await.expect("the broker closed the socket") {
                Command::Response(_) => return Ok(()),
                Command::ExceptionResponse(response) => return Err(response.exception.unwrap().to_string()),
                other => self.unasked.push_back(other),
            }
        }
    }

    /// The next command that is not a response, or `None` once the broker has closed the socket.
    pub async fn next(&mut self) -> Option<Command> {
        match self.unasked.pop_front() {
            Some(command) => Some(command),
            None => self.read_command().await,
        }
    }

    /// The message of the next dispatch, which has none at the end of a pull.
    pub async fn dispatch(&mut self) -> Option<Box<Message>> {
        match self.next().await {
            Some(Command::MessageDispatch(dispatch)) => dispatch.message,
            other => panic!("expected a dispatch, not {other:?}"),
        }
    }

    /// The text of the error that the broker closes the socket with.
    pub async fn last_words(&mut self) -> String {
        let Some(Command::ConnectionError(error)) = self.next().await else { panic!("expected an error") };
        assert_eq!(self.next().await, None);
        error.exception.unwrap().to_string()
    }

    /// Hangs up, and checks that the broker's side ends without a panic.
    pub async fn finished(self) {
        drop(self.socket);
        self.server.await.unwrap();
    }

    async fn read_command(&mut self) -> Option<Command> {
        let frame = self.read(|decoder, input| decoder.decode(input, usize::MAX).unwrap()).await?;
        Some(frame.command.unwrap())
    }

    async fn read<T>(&mut self, decode: impl Fn(&mut Decoder, &mut &[u8]) -> Option<T>) -> Option<T> {
        loop {
            let mut rest = &self.input[..];
            if let Some(value) = decode(&mut self.decoder, &mut rest) {
                self.input = rest.to_vec();
                return Some(value);
            }
            let read = timeout(DEADLINE, self.socket.read_buf(&mut self.input)).await.expect("the broker is silent");
            read.ok().filter(|count| *count > 0)?;
        }
    }
}
