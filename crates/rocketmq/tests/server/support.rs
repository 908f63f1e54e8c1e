//! A broker in memory, and a client that speaks in frames.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::{Broker, Options};
use junctionmq_log::{Disk, MemoryDisk};
use junctionmq_rocketmq::wire::code::request::{HEARTBEAT, PULL, SEND_V2, UPDATE_TOPIC};
use junctionmq_rocketmq::wire::{Command, Encoding, Fields, Head, StoredMessage, fastjson, properties, signature};
use junctionmq_rocketmq::{Advertised, RocketMq, RocketMqFormat, Settings, serve};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::timeout;

pub const PATIENCE: Duration = Duration::from_secs(30);
pub type Pairs<'a> = &'a [(&'a str, &'a str)];

pub struct Server {
    pub broker: Broker,
    pub rocketmq: RocketMq,
    pub advertised: Advertised,
}

impl Server {
    pub async fn new() -> Self {
        Self::with(|_, _| {}).await
    }

    pub async fn with(configure: impl FnOnce(&mut Options, &mut Settings)) -> Self {
        Self::on(Arc::new(MemoryDisk::new()), configure).await
    }

    pub async fn on(disk: Arc<dyn Disk>, configure: impl FnOnce(&mut Options, &mut Settings)) -> Self {
        let (mut options, mut settings) = (Options::default(), Settings::default());
        options.formats.0.push(&RocketMqFormat);
        options.namespaces.push("other".into());
        options.log.segment_size_bytes = 1 << 20;
        configure(&mut options, &mut settings);
        let advertised = Advertised { address: "0.0.0.0:10911".parse().unwrap(), host: None };
        Self { broker: Broker::open(disk, options).await.unwrap(), rocketmq: RocketMq::new(settings), advertised }
    }

    pub fn connect(&self) -> Peer {
        self.connect_as("127.0.0.1:1", "/")
    }

    /// A connection through memory, which the broker is told is from and to `address`.
    pub fn connect_as(&self, address: &str, namespace: &str) -> Peer {
        let (address, (stream, far_end)): (SocketAddr, _) = (address.parse().unwrap(), duplex(1 << 16));
        let client = self.broker.client(address, address, namespace);
        let task = tokio::spawn(serve(far_end, client, self.rocketmq.clone(), self.advertised.clone()));
        Peer {
            stream,
            task,
            input: Vec::new(),
            set_aside: VecDeque::new(),
            opaque: 0,
            encoding: Encoding::Json,
            key: None,
        }
    }
}

/// A frame from the broker.
#[derive(Debug)]
pub struct Frame {
    pub head: Head,
    pub remark: String,
    pub fields: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Frame {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.head.code, 0, "{}", self.remark);
        self
    }

    #[track_caller]
    pub fn refused(&self, code: i32, words: &str) {
        assert!(self.head.code == code && self.remark.contains(words), "{} {}", self.head.code, self.remark);
    }

    pub fn json(&self) -> Value {
        fastjson::parse(&self.body).unwrap()
    }

    pub fn messages(&self) -> Vec<StoredMessage<'_>> {
        StoredMessage::decode_all(&self.body).unwrap()
    }

    pub fn bodies(&self) -> Vec<&str> {
        self.messages().iter().map(|message| str::from_utf8(message.body).unwrap()).collect()
    }
}

pub struct Peer {
    pub stream: DuplexStream,
    pub task: JoinHandle<()>,
    input: Vec<u8>,
    set_aside: VecDeque<Frame>,
    opaque: i32,
    pub encoding: Encoding,
    /// The access key and secret that it signs with.
    pub key: Option<(&'static str, &'static str)>,
}

impl Peer {
    pub async fn write(&mut self, head: Head, fields: Pairs<'_>, body: &[u8]) {
        let fields = Fields(fields.iter().map(|&(name, value)| (name.into(), value.into())).collect());
        let (mut command, mut bytes) = (Command { head, fields, body, ..Command::default() }, Vec::new());
        self.key.into_iter().for_each(|(key, secret)| signature::sign(&mut command, key, secret.as_bytes()));
        command.write(&mut bytes);
        self.stream.write_all(&bytes).await.unwrap();
    }

    /// Sends a request, and returns its `opaque`.
    pub async fn begin(&mut self, code: i32, fields: Pairs<'_>, body: &[u8]) -> i32 {
        self.opaque += 1;
        self.write(Head::request(self.encoding, code, self.opaque), fields, body).await;
        self.opaque
    }

    pub async fn call(&mut self, code: i32, fields: Pairs<'_>, body: &[u8]) -> Frame {
        let opaque = self.begin(code, fields, body).await;
        self.response(opaque).await
    }

    pub async fn post(&mut self, code: i32, body: Value) -> Frame {
        self.call(code, &[], body.to_string().as_bytes()).await
    }

    pub async fn response(&mut self, opaque: i32) -> Frame {
        self.find(|head| head.is_response() && head.opaque == opaque).await.expect("the connection closed")
    }

    /// Waits for a request from the broker.
    pub async fn request(&mut self, code: i32) -> Frame {
        self.find(|head| !head.is_response() && head.code == code).await.expect("the connection closed")
    }

    /// The next frame that is `wanted`, or `None` if the broker closes the connection first.
    pub async fn find(&mut self, wanted: impl Fn(Head) -> bool) -> Option<Frame> {
        loop {
            if let Some(place) = self.set_aside.iter().position(|frame| wanted(frame.head)) {
                return self.set_aside.remove(place);
            }
            if timeout(PATIENCE, self.stream.read_buf(&mut self.input)).await.unwrap().unwrap() == 0 {
                return None;
            }
            let mut rest = &self.input[..];
            while let Some(Command { head, remark, fields, body }) = Command::take(&mut rest).unwrap() {
                let fields = fields.iter().map(|(name, value)| (name.into(), value.into())).collect();
                self.set_aside.push_back(Frame { head, remark: remark.into(), fields, body: body.into() });
            }
            self.input.drain(..self.input.len() - rest.len());
        }
    }

    pub async fn update_topic(&mut self, topic: &str, more: Pairs<'_>) -> Frame {
        let fields = [("topic", topic), ("readQueueNums", "1"), ("writeQueueNums", "1"), ("perm", "6")];
        self.call(UPDATE_TOPIC, &[&fields, more].concat(), b"").await
    }

    /// Sends to queue 0.
    pub async fn send(&mut self, topic: &str, entries: Pairs<'_>, body: impl AsRef<[u8]>) -> Frame {
        let text = properties::join(entries.iter().copied());
        self.call(SEND_V2, &[("a", "senders"), ("b", topic), ("e", "0"), ("i", &text)], body.as_ref()).await
    }

    /// Starts a pull of everything in queue 0 for group `g`. `more` overrides any field.
    pub async fn begin_pull(&mut self, topic: &str, more: Pairs<'_>) -> i32 {
        let place = [("consumerGroup", "g"), ("topic", topic), ("queueId", "0"), ("queueOffset", "0")];
        let manner = [("maxMsgNums", "32"), ("sysFlag", "4"), ("suspendTimeoutMillis", "60000")];
        self.begin(PULL, &[&place[..], &manner, more].concat(), b"").await
    }

    pub async fn pull(&mut self, topic: &str, more: Pairs<'_>) -> Frame {
        let opaque = self.begin_pull(topic, more).await;
        self.response(opaque).await
    }

    /// Waits for the messages of queue 0 from `offset` on.
    pub async fn poll(&mut self, topic: &str, offset: u64) -> Frame {
        self.pull(topic, &[("sysFlag", "6"), ("queueOffset", &offset.to_string())]).await.ok()
    }

    /// Joins group `g`, subscribed to topic `T`.
    pub async fn join(&mut self, client_id: &str, tags: &str) -> Frame {
        let subscription = json!({"topic": "T", "subString": tags, "subVersion": 5});
        let consumer = json!({"groupName": "g", "messageModel": "CLUSTERING", "subscriptionDataSet": [subscription]});
        self.post(HEARTBEAT, json!({"clientID": client_id, "consumerDataSet": [consumer], "producerDataSet": null}))
            .await
    }
}

/// The physical offset in the response to a send.
pub fn number(sent: &Frame) -> String {
    junctionmq_rocketmq::wire::OffsetId::parse(&sent.fields["msgId"]).unwrap().offset.to_string()
}
