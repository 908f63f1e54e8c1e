//! What the SDKs do not send by themselves: bad input, other credentials, and clients that vanish.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hmac::Mac;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use junctionmq_core::{Broker, Options, Pop, Receipt, Session, StreamStart, Take, TopicSpec, User};
use junctionmq_log::MemoryDisk;
use proptest::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

use super::call::Line;
use super::proto::{self, *};
use super::renewal::{Lease, Renewals};
use super::{convert, serve_grpc};
use crate::message::Content;
use crate::wire::signature;
use crate::{RocketMq, RocketMqFormat};

const LOOPBACK: &str = "127.0.0.1:8081";

struct Server {
    broker: Broker,
    rocketmq: RocketMq,
    advertised: Option<String>,
}

struct Sdk {
    sender: SendRequest<Full<Bytes>>,
    headers: Vec<(&'static str, String)>,
}

fn named(name: &str) -> Resource {
    Resource { name: name.into(), namespace: String::new() }
}

fn letter(edit: impl FnOnce(&mut Message)) -> Message {
    let mut message = Message { topic: named("orders"), body: "你好".into(), ..Message::default() };
    message.system_properties.message_id = "01AB".into();
    edit(&mut message);
    message
}

fn code_of(mut response: impl Response) -> i32 {
    response.status().take().unwrap().code
}

impl Server {
    async fn new() -> Self {
        let mut options = Options::default();
        options.formats.0.push(&RocketMqFormat);
        options.log.segment_size_bytes = 1 << 20;
        let access_keys = [("key".to_owned(), "秘密".to_owned())].into();
        options.users.push(User { name: "app".into(), access_keys, ..User::default() });
        let broker = Broker::open(Arc::new(MemoryDisk::new()), options).await.unwrap();
        let server = Self { broker, rocketmq: RocketMq::new(crate::Settings::default()), advertised: None };
        server.session().lock().declare_topic("orders", TopicSpec::new(1)).unwrap();
        server
    }

    fn session(&self) -> Session<()> {
        self.broker.operator().session("/").unwrap()
    }

    /// A connection through memory, which the broker is told is from and to `address`.
    fn socket(&self, address: &str) -> DuplexStream {
        let (address, (stream, far_end)): (SocketAddr, _) = (address.parse().unwrap(), duplex(1 << 16));
        let client = self.broker.client(address, address, "/");
        tokio::spawn(serve_grpc(far_end, client, self.rocketmq.clone(), self.advertised.clone()));
        stream
    }

    async fn connect(&self, address: &str) -> Sdk {
        let (sender, connection) = handshake(TokioExecutor::new(), TokioIo::new(self.socket(address))).await.unwrap();
        tokio::spawn(connection);
        Sdk { sender, headers: vec![("x-mq-client-id", "test".into())] }
    }
}

impl Sdk {
    /// The responses, and gRPC's own status.
    async fn exchange<A: Response>(&mut self, method: &str, request: &[u8]) -> (Vec<A>, String) {
        let frame = [&[0][..], &(request.len() as u32).to_be_bytes(), request].concat();
        let builder = hyper::Request::post(format!("http://{LOOPBACK}/apache.rocketmq.v2.MessagingService/{method}"));
        let builder = self.headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, value));
        let (head, body) = self.sender.send_request(builder.body(frame.into()).unwrap()).await.unwrap().into_parts();
        let body = body.collect().await.unwrap();
        let status = body.trailers().unwrap_or(&head.headers)["grpc-status"].to_str().unwrap().to_owned();
        let (mut rest, mut responses) = (body.to_bytes(), Vec::new());
        while !rest.is_empty() {
            let length = u32::from_be_bytes(rest.split_to(5)[1..].try_into().unwrap());
            responses.push(A::decode(rest.split_to(length as usize)).unwrap());
        }
        (responses, status)
    }

    async fn call<A: Response>(&mut self, method: &str, request: impl prost::Message) -> A {
        self.exchange(method, &request.encode_to_vec()).await.0.remove(0)
    }

    async fn code(&mut self, method: &str, request: impl prost::Message) -> i32 {
        code_of(self.call::<StatusResponse>(method, request).await)
    }

    async fn send(&mut self, messages: impl Into<Vec<Message>>) -> SendMessageResponse {
        self.call("SendMessage", SendMessageRequest { messages: messages.into() }).await
    }

    /// Receives as a push consumer does, without waiting.
    async fn receive(&mut self) -> Vec<Message> {
        let request = ReceiveMessageRequest {
            group: named("billing"),
            message_queue: MessageQueue { topic: named("orders"), id: -1, ..MessageQueue::default() },
            batch_size: 32,
            auto_renew: true,
            long_polling_timeout: Some(Time::default()),
            ..ReceiveMessageRequest::default()
        };
        let (responses, _) = self.exchange("ReceiveMessage", &prost::Message::encode_to_vec(&request)).await;
        responses.into_iter().filter_map(|response: ReceiveMessageResponse| response.message).collect()
    }

    fn sign(&mut self, secret: &str) {
        let mac = signature::keyed(secret.as_bytes()).chain_update("20260101T000000Z").finalize().into_bytes();
        let parts = "Credential=key/region/service, SignedHeaders=x-mq-date-time";
        self.headers.truncate(1);
        self.headers.push(("authorization", format!("MQv2-HMAC-SHA1 {parts}, Signature={}", hex::encode_upper(mac))));
        self.headers.push(("x-mq-date-time", "20260101T000000Z".into()));
    }
}

#[tokio::test]
async fn a_bad_message_gets_its_own_code_and_its_batch_leaves_nothing() {
    let server = Server::new().await;
    let mut sdk = server.connect(LOOPBACK).await;
    let property =
        |name: &str, value: &str| letter(|message| message.user_properties = [(name.into(), value.into())].into());
    let system = |edit: fn(&mut SystemProperties)| letter(|message| edit(&mut message.system_properties));
    for (code, bad) in [
        (code::ILLEGAL_TOPIC, letter(|message| message.topic = named("订单"))),
        (code::TOPIC_NOT_FOUND, letter(|message| message.topic = named("missing"))),
        (code::FORBIDDEN, letter(|message| message.topic = named("TRANS_CHECK_MAX_TIME_TOPIC"))),
        (code::MESSAGE_BODY_TOO_LARGE, letter(|message| message.body = vec![0; 5 << 20].into())),
        (code::ILLEGAL_MESSAGE_PROPERTY_KEY, property("DELAY", "3")),
        (code::ILLEGAL_MESSAGE_PROPERTY_KEY, property("a", "b\u{2}TAGS\u{1}c")),
        (code::MESSAGE_PROPERTIES_TOO_LARGE, property("a", &"b".repeat(40_000))),
        (code::ILLEGAL_MESSAGE_ID, system(|system| system.message_id.clear())),
        (code::ILLEGAL_MESSAGE_TAG, system(|system| system.tag = Some("a|b".into()))),
        (code::ILLEGAL_MESSAGE_KEY, system(|system| system.keys = vec![" ".into()])),
        (code::ILLEGAL_MESSAGE_GROUP, system(|system| system.message_group = Some("\n".into()))),
        (code::ILLEGAL_DELIVERY_TIME, system(|system| system.delivery_timestamp = Some(Time::from_ms(u64::MAX)))),
        (code::MESSAGE_CORRUPTED, system(|system| system.body_encoding = 2)),
    ] {
        assert_eq!(code_of(sdk.send([letter(|_| {}), bad]).await), code);
    }
    assert_eq!(sdk.receive().await, []);
}

#[tokio::test]
async fn a_gzip_body_arrives_inflated_with_its_digest() {
    let server = Server::new().await;
    let mut sdk = server.connect(LOOPBACK).await;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(b"123456789").unwrap();
    let body = encoder.finish().unwrap().into();
    sdk.send([letter(|message| (message.body, message.system_properties.body_encoding) = (body, 2))]).await;
    let received = sdk.receive().await.remove(0);
    assert_eq!(received.body, "123456789");
    assert_eq!(received.system_properties.body_digest.unwrap().checksum, "CBF43926");
}

#[tokio::test]
async fn a_receive_ends_once_its_bodies_have_inflated_to_the_limit() {
    let server = Server::new().await;
    let body = zstd::encode_all(&vec![0; 16 << 20][..], 1).unwrap().into();
    let (born_host, properties) = (LOOPBACK.parse().unwrap(), "".into());
    let content = Content { flag: 0, sys_flag: 0x201, born_ms: 0, born_host, retries: 0, properties, body };
    let mut session = server.session();
    let channel = session.lock().open_channel(junctionmq_core::Pacing::Prefetch).unwrap();
    for _ in 0..6 {
        session.lock().send_to_topic(channel, "orders", content.to_stored(&mut Vec::new())).unwrap();
    }
    assert_eq!(server.connect(LOOPBACK).await.receive().await.len(), 4);
}

#[tokio::test]
async fn a_send_and_an_acknowledgement_are_limited_in_their_number_of_messages() {
    let server = Server::new().await;
    let mut sdk = server.connect(LOOPBACK).await;
    let refusal = sdk.send(vec![letter(|_| {}); 4097]).await.status().take().unwrap();
    assert_eq!(refusal.message, "a send has from 1 to 4096 messages");
    let entries = vec![AckMessageEntry::default(); 65_537];
    let request = AckMessageRequest { group: named("billing"), topic: named("orders"), entries };
    let refusal = sdk.call::<StatusResponse>("AckMessage", request).await.status().take().unwrap();
    assert_eq!(refusal.message, "a call acknowledges from 1 to 65536 messages");
}

#[tokio::test]
async fn a_client_from_elsewhere_needs_a_good_signature() {
    let server = Server::new().await;
    let mut sdk = server.connect("192.0.2.1:8081").await;
    for (secret, expected) in
        [(None, code::UNAUTHORIZED), (Some("wrong"), code::UNAUTHORIZED), (Some("秘密"), code::OK)]
    {
        secret.into_iter().for_each(|secret| sdk.sign(secret));
        assert_eq!(code_of(sdk.send([letter(|_| {})]).await), expected);
        let settings = proto::Settings { publishing: Some(Publishing::default()), ..Default::default() };
        assert_eq!(
            sdk.code("Telemetry", TelemetryCommand { settings: Some(settings), ..Default::default() }).await,
            expected
        );
        assert_eq!(sdk.receive().await.len(), usize::from(expected == code::OK));
    }
    sdk.headers.remove(0);
    assert_eq!(sdk.code("Heartbeat", ()).await, code::CLIENT_ID_REQUIRED);
}

#[tokio::test]
async fn a_route_names_what_the_client_dialled_unless_a_host_is_advertised() {
    let mut server = Server::new().await;
    let asked = Endpoints { scheme: 3, addresses: vec![Address { host: "asked.example".into(), port: 1 }] };
    for (advertised, expected) in [(None, ("asked.example", 1)), (Some("mq.example"), ("mq.example", 8081))] {
        server.advertised = advertised.map(str::to_owned);
        let request = QueryRouteRequest { topic: named("orders"), endpoints: asked.clone() };
        let route: QueryRouteResponse = server.connect(LOOPBACK).await.call("QueryRoute", request).await;
        let queue = &route.message_queues[0];
        let Address { host, port } = &queue.broker.endpoints.addresses[0];
        assert_eq!(((&**host, *port), queue.permission, queue.accept_message_types.len()), (expected, 4, 4));
    }
}

#[tokio::test]
async fn a_delayed_message_is_recalled_once_and_only_through_its_topic() {
    let server = Server::new().await;
    let mut sdk = server.connect(LOOPBACK).await;
    let due = Some(Time::from_ms(crate::shared::now() + 3_600_000));
    let mut sent = sdk.send([letter(|message| message.system_properties.delivery_timestamp = due)]).await;
    let recall_handle = sent.entries.remove(0).recall_handle;
    for (topic, expected) in [("other", code::BAD_REQUEST), ("orders", code::OK), ("orders", code::BAD_REQUEST)] {
        let request = RecallMessageRequest { topic: named(topic), recall_handle: recall_handle.clone() };
        assert_eq!(sdk.code("RecallMessage", request).await, expected);
    }
}

#[tokio::test]
async fn a_push_consumer_that_stops_frees_its_messages_at_once() {
    let server = Server::new().await;
    let (mut first, mut second) = (server.connect(LOOPBACK).await, server.connect(LOOPBACK).await);
    first.send([letter(|_| {})]).await;
    let receipt_handle = first.receive().await.remove(0).system_properties.receipt_handle.unwrap();
    assert_eq!(second.receive().await, []);
    assert_eq!(first.code("NotifyClientTermination", ()).await, code::OK);
    assert_eq!(second.receive().await[0].system_properties.delivery_attempt, Some(2));
    for receipt_handle in [receipt_handle, "made up".into()] {
        let entries = vec![AckMessageEntry { receipt_handle, message_id: String::new() }];
        let request = AckMessageRequest { group: named("billing"), topic: named("orders"), entries };
        assert_eq!(first.code("AckMessage", request).await, code::INVALID_RECEIPT_HANDLE);
    }
}

#[tokio::test]
async fn the_first_receipt_settles_a_lease_that_was_renewed() {
    let server = Server::new().await;
    server.connect(LOOPBACK).await.send([letter(|_| {})]).await;
    let mut session = server.session();
    let channel = session.lock().open_channel(junctionmq_core::Pacing::Prefetch).unwrap();
    let mut line = Line { session, channel };
    let pop = Pop { invisible: Duration::from_secs(10), start: StreamStart::Offset(0), ..Pop::default() };
    let fetched = line.fetch(|core, _| Ok(core.pop(channel, "orders", "billing", pop, Take::default(), ())?)).await;
    let receipt = Receipt { partition: 0, offset: 0, until: fetched.unwrap().until };
    let (lease, mut renewals) =
        (Lease { topic: "orders".into(), group: "billing".into(), receipt }, Renewals::default());
    renewals.begin(lease.clone(), "test".into());
    let mut core = line.session.lock();
    renewals.renew_due(&mut core);
    let newest = renewals.end(&lease, receipt.until).unwrap();
    assert_eq!([receipt, newest].map(|receipt| core.acknowledge("orders", "billing", receipt)), [false, true]);
}

#[tokio::test]
async fn an_unknown_method_or_a_broken_request_fails_that_call_alone() {
    let server = Server::new().await;
    let mut sdk = server.connect(LOOPBACK).await;
    assert_eq!(sdk.exchange::<StatusResponse>("PullMessage", &[]).await.1, "12");
    assert_eq!(sdk.exchange::<StatusResponse>("SendMessage", &[0xFF; 9]).await.1, "13");
    assert_eq!(sdk.code("Heartbeat", ()).await, code::OK);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_is_silent_or_speaks_something_else_is_dropped() {
    let server = Server::new().await;
    for greeting in [&b""[..], b"\x16\x03", b"PRI * HTTP/2.0\r\n", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"] {
        let (mut socket, mut answer) = (server.socket(LOOPBACK), Vec::new());
        socket.write_all(greeting).await.unwrap();
        tokio::time::timeout(Duration::from_secs(200), socket.read_to_end(&mut answer)).await.unwrap().unwrap();
        assert!(!answer.starts_with(b"HTTP"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn user_properties_are_stored_as_they_came_or_refused(
        pairs in prop::collection::btree_map("[a城\u{1}\u{2}]{1,3}", "[b市\u{1}\u{2}]{1,3}", 0..3),
    ) {
        let message = letter(|message| message.user_properties.clone_from(&pairs));
        if let Ok(content) = convert::content(&message, LOOPBACK.parse().unwrap(), 100) {
            let stored = crate::wire::properties::iter(&content.properties).skip(1);
            prop_assert!(stored.eq(pairs.iter().map(|(name, value)| (&**name, &**value))));
        }
    }
}
