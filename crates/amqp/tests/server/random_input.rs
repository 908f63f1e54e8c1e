//! Seeded streams of plausible, misplaced and damaged frames. The broker may close, but only with whole frames, and
//! it never panics.

use junctionmq_amqp::wire::method::*;
use junctionmq_amqp::wire::{self, Field, Frame, FrameKind, Method, Properties, TableBuf};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{FRAME_MAX, Peer, broker, handshake, method};

const QUEUES: [&str; 7] = ["a", "a", "a", "b", "b", "", "amq.rabbitmq.reply-to"];
const EXCHANGES: [&str; 5] = ["", "", "", "x", "amq.fanout"];
const ARGUMENTS: [(&str, Field); 14] = [
    ("x-queue-type", Field::String(b"quorum")),
    ("x-queue-type", Field::String(b"stream")),
    ("x-dead-letter-exchange", Field::String(b"amq.fanout")),
    ("x-message-ttl", Field::U8(1)),
    ("x-max-length", Field::U8(1)),
    ("x-max-priority", Field::U8(3)),
    ("x-consumer-timeout", Field::U8(1)),
    ("x-single-active-consumer", Field::Bool(true)),
    ("x-delayed-type", Field::String(b"headers")),
    ("x-delay", Field::U8(1)),
    ("x-deliver-after", Field::F32(1.5)),
    ("x-selector", Field::String(b"JMSPriority > 1")),
    ("x-stream-offset", Field::String(b"first")),
    ("JMSXGroupID", Field::String(b"g")),
];

struct Script(TestRng);

impl Script {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    /// The frames of one request.
    fn request(&mut self, channel: u16) -> Vec<u8> {
        let mut table = TableBuf::default();
        while self.one_in(3) {
            let (key, value) = self.pick(&ARGUMENTS);
            table.push(key, value);
        }
        let (queue, exchange, arguments) = (self.pick(&QUEUES), self.pick(&EXCHANGES), table.as_table());
        let (flag, no_wait, consumer_tag) = (self.one_in(2), self.one_in(4), self.pick(&["", "", "", "c"]));
        let (delivery_tag, kind) = (self.pick(&[0, 0, 1, 2]), self.pick(&["topic", "x-delayed-message"]));
        let request = match self.0.random_range(0..30) {
            0..4 => {
                Method::QueueDeclare(QueueDeclare { queue, durable: true, no_wait, arguments, ..Default::default() })
            }
            4 => Method::QueueDelete(QueueDelete { queue, no_wait, ..Default::default() }),
            5 => Method::QueuePurge(QueuePurge { queue, no_wait }),
            6 => Method::QueueBind(QueueBind { queue, exchange, routing_key: "#", no_wait, arguments }),
            7 => Method::ExchangeDeclare(ExchangeDeclare { exchange: "x", kind, arguments, ..Default::default() }),
            8..11 => {
                let no_ack = flag;
                Method::BasicConsume(BasicConsume { queue, consumer_tag, no_ack, arguments, ..Default::default() })
            }
            11 => Method::BasicCancel(BasicCancel { consumer_tag: "c", no_wait }),
            12 | 13 => Method::BasicGet(BasicGet { queue, no_ack: flag }),
            14 => Method::BasicAck(BasicAck { delivery_tag, multiple: true }),
            15 => Method::BasicNack(BasicNack { delivery_tag, multiple: true, requeue: flag }),
            16 => Method::BasicQos(BasicQos { prefetch_size: 0, prefetch_count: delivery_tag as u16, global: flag }),
            17 => Method::BasicRecover(BasicRecover { requeue: true }),
            18 => self.pick(&[Method::ConfirmSelect(ConfirmSelect { no_wait }), Method::TxSelect(TxSelect {})]),
            19 => self.pick(&[Method::TxCommit(TxCommit {}), Method::TxRollback(TxRollback {})]),
            20 => Method::ChannelClose(ChannelClose::default()),
            _ => Method::BasicPublish(BasicPublish { exchange, routing_key: queue, mandatory: flag, immediate: false }),
        };
        let mut frames = method(channel, &request);
        if let Method::BasicPublish(_) = request {
            let (delivery_mode, priority) = (Some(self.pick(&[1, 2])), Some(self.pick(&[0, 9])));
            let properties = Properties { headers: Some(arguments), delivery_mode, priority, ..Default::default() };
            wire::write_content(&mut frames, channel, &properties.to_vec(), &vec![0; self.pick(&[0, 9, 9000])], 4096);
        }
        frames
    }

    /// Runs of requests, each on a fresh channel, since an error silences the channel that it closes.
    fn writes(&mut self, damaged: bool) -> Vec<Vec<u8>> {
        let mut writes = vec![handshake(ConnectionTuneOk::default())];
        for channel in 1..=12 {
            writes.push(method(channel, &ChannelOpen {}));
            writes.extend((0..12).map(|_| self.request(channel)));
        }
        writes.push(method(0, &ConnectionClose::default()));
        for _ in 0..if damaged { 3 } else { 0 } {
            let write = self.0.random_range(0..writes.len());
            let at = self.0.random_range(0..writes[write].len().min(80));
            writes[write][at] = self.0.random();
        }
        writes
    }
}

#[tokio::test]
async fn no_stream_of_frames_panics_the_broker_or_garbles_its_output() {
    let (broker, mut deliveries) = (broker().await, 0);
    for seed in 0..400_u128 {
        let mut script = Script(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed.to_le_bytes(); 2].concat()));
        let peer = Peer::connect(&broker);
        let ((mut reader, mut writer), mut output) = (tokio::io::split(peer.stream), Vec::new());
        let send = async {
            for write in script.writes(seed % 2 == 1) {
                // The broker may have closed already.
                let _ = writer.write_all(&write).await;
                while !script.one_in(2) {
                    tokio::task::yield_now().await;
                }
            }
            writer.shutdown().await
        };
        tokio::try_join!(send, reader.read_to_end(&mut output)).unwrap();
        assert!(peer.server.await.is_ok(), "seed {seed}");

        let mut rest = output.strip_prefix(&wire::PROTOCOL_HEADER).unwrap_or(&output);
        while !rest.is_empty() {
            let frame = Frame::parse(rest, FRAME_MAX).ok().flatten().unwrap_or_else(|| panic!("seed {seed}"));
            if frame.kind == FrameKind::Method {
                deliveries += usize::from(Method::decode(frame.payload).unwrap().id() == BasicDeliver::ID);
            }
            rest = &rest[frame.size()..];
        }
    }
    assert!(deliveries > 100, "the scripts reach too little: {deliveries} deliveries");
    broker.close().await.unwrap();
}
