//! OpenWire.

use junctionmq_message::{Body, Table};
use junctionmq_openwire::wire::DestinationKind::{Queue, TempQueue, TempTopic, Topic};
use junctionmq_openwire::wire::*;

use crate::broker::FrontEnd;
use crate::{samples, script};

pub const FRONT_END: FrontEnd = FrontEnd {
    serve: |stream, client, _| tokio::spawn(junctionmq_openwire::serve(stream, client)),
    mend,
    seeds,
    witness,
    count_deliveries,
};

const TIGHT: Encoding = Encoding { version: 12, tight: true, cache_size: Some(8), stack_traces: false };
const LOOSE: Encoding = Encoding { version: 9, tight: false, cache_size: None, stack_traces: false };

fn mend(frame: &mut [u8], _: &[u8]) {
    if let Some((size, rest)) = frame.split_first_chunk_mut() {
        *size = (rest.len() as u32).to_be_bytes();
    }
}

fn witness() -> [Vec<u8>; 2] {
    let mut client = Client::open(TIGHT, "witness");
    let selector = Some(samples::SELECTOR.into());
    client.consume(ConsumerInfo { selector, ..consumer(1, Topic, "t") }).consume(consumer(2, Queue, "ActiveMQ.DLQ"));
    [client.frames.concat(), Vec::new()]
}

fn count_deliveries(mut output: &[u8]) -> usize {
    WireFormatInfo::decode(&mut output).unwrap().unwrap();
    let (mut decoder, mut deliveries) = (Decoder::new(TIGHT), 0);
    while !output.is_empty() {
        let frame = decoder.decode(&mut output, usize::MAX).unwrap().unwrap();
        deliveries += usize::from(matches!(frame.command.unwrap(), Command::MessageDispatch(_)));
    }
    deliveries
}

struct Client {
    encoder: Encoder,
    frames: Vec<Vec<u8>>,
}

impl Client {
    fn open(encoding: Encoding, name: &str) -> Self {
        let mut client = Self { encoder: Encoder::new(encoding), frames: Vec::new() };
        WireFormatInfo { encoding, ..Default::default() }.encode(client.frames.push_mut(Vec::new())).unwrap();
        client.call(ConnectionInfo {
            connection_id: Some(ConnectionId { value: name.into() }),
            client_id: Some(name.into()),
            user_name: Some("admin".into()),
            password: Password(Some("admin".into())),
            fault_tolerant: true,
            ..Default::default()
        });
        client
    }

    fn call(&mut self, command: impl Into<Command>) -> &mut Self {
        self.encoder.encode(1, true, &command.into(), self.frames.push_mut(Vec::new())).unwrap();
        self
    }

    fn send(&mut self, message: Message) -> &mut Self {
        self.call(Box::new(message))
    }

    fn consume(&mut self, info: ConsumerInfo) -> &mut Self {
        self.call(Box::new(info))
    }

    fn acknowledge(&mut self, ack_type: AckType, transaction_id: Option<TransactionId>) -> &mut Self {
        self.call(Box::new(MessageAck {
            consumer_id: consumer_id(1),
            ack_type,
            transaction_id,
            first_message_id: message_id(1),
            last_message_id: message_id(1),
            message_count: 1,
            ..Default::default()
        }))
    }

    fn remove(&mut self, id: Option<impl Into<Identifier>>) -> &mut Self {
        self.call(RemoveInfo { object_id: id.map(Into::into), last_delivered_sequence_id: -1 })
    }
}

fn destination(kind: DestinationKind, name: &str) -> Option<Destination> {
    Some(Destination { kind, name: name.into() })
}

fn consumer_id(value: i64) -> Option<ConsumerId> {
    Some(ConsumerId { connection_id: "c".into(), session_id: 1, value })
}

fn producer_id() -> Option<ProducerId> {
    Some(ProducerId { connection_id: "c".into(), session_id: 1, value: 1 })
}

fn message_id(producer_sequence_id: i64) -> Option<MessageId> {
    Some(MessageId { producer_id: producer_id(), producer_sequence_id, ..Default::default() })
}

fn consumer(number: i64, kind: DestinationKind, name: &str) -> ConsumerInfo {
    let (consumer_id, destination) = (consumer_id(number), destination(kind, name));
    ConsumerInfo { consumer_id, destination, prefetch_size: 100, ..Default::default() }
}

fn message(sequence: i64, kind: DestinationKind, name: &str) -> Message {
    let (message_id, destination) = (message_id(sequence), destination(kind, name));
    Message { producer_id: producer_id(), message_id, destination, persistent: true, ..Default::default() }
}

fn marshal(properties: &Table) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    typed::encode_map(properties, &mut bytes).unwrap();
    Some(bytes)
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let mut seed = |write: &dyn Fn(&mut Client) -> &mut Client| {
        seeds.extend([TIGHT, LOOSE].map(|encoding| script::of(&write(&mut Client::open(encoding, "c")).frames)));
    };
    seed(&|client| {
        client.call(ProducerInfo { producer_id: producer_id(), window_size: 1, ..Default::default() }).send(Message {
            group_id: Some("g".into()),
            group_sequence: -1,
            correlation_id: Some("京".into()),
            expiration: i64::MAX,
            priority: 7,
            reply_to: destination(TempQueue, "ID:c:1"),
            timestamp: 1,
            jms_type: Some("k".into()),
            marshalled_properties: marshal(&samples::jms_values()),
            ..message(1, Topic, "t")
        })
    });
    let items = samples::jms_values().0.into_iter().map(|(_, value)| value).take(11).collect();
    let (bytes, text) = (b"bytes".into(), "a京😀".into());
    for body in [Body::Map(samples::jms_values()), Body::List(items), Body::Text(text), Body::Bytes(bytes)] {
        for compressed in [false, true] {
            let (kind, content) = encode_body(body.clone(), compressed).unwrap();
            let message = Message { kind, content: Some(content), compressed, ..message(1, Topic, "t") };
            seed(&|client| client.send(message.clone()));
        }
    }
    let blob = Message { kind: MessageKind::Blob, remote_blob_url: Some("blob".into()), ..message(1, Topic, "t") };
    seed(&|client| client.send(blob.clone()));
    for properties in samples::SCHEDULES {
        let (reply_to, topic) = (destination(Queue, "q"), samples::scheduled_topic(properties));
        let marshalled_properties = marshal(&properties.iter().copied().collect());
        let message = Message { marshalled_properties, reply_to, ..message(1, Topic, topic) };
        seed(&|client| client.send(message.clone()));
    }
    for ack_type in [AckType::Standard, AckType::Poison, AckType::Delivered, AckType::Redelivered, AckType::Expired] {
        seed(&|client| {
            client.consume(consumer(1, Queue, "q,a.>")).send(message(1, Queue, "q")).send(message(2, Queue, "a.b"));
            client.acknowledge(ack_type, None).remove(consumer_id(1)).call(ShutdownInfo {})
        });
    }
    use TransactionStep::*;
    let (local, xa) = (TransactionId::from(LocalTransactionId::default()), XaTransactionId::default().into());
    for (id, steps) in [
        (&local, &[CommitOnePhase][..]),
        (&local, &[Rollback]),
        (&xa, &[End, Prepare, Recover, CommitTwoPhase, Forget]),
    ] {
        let step = |step| TransactionInfo { transaction_id: Some(id.clone()), step, connection_id: None };
        seed(&|client| {
            client.consume(consumer(1, Queue, "q")).send(message(1, Queue, "q")).call(step(Begin));
            client.send(Message { transaction_id: Some(id.clone()), ..message(2, Topic, "t") });
            client.acknowledge(AckType::Individual, Some(id.clone()));
            steps.iter().fold(client, |client, next| client.call(step(*next)))
        });
    }
    seed(&|client| {
        let (subscription_name, session) = (Some("d".into()), SessionId { connection_id: "c".into(), value: 1 });
        let durable = ConsumerInfo { subscription_name, no_local: true, ..consumer(1, Topic, "t") };
        client.consume(durable).send(message(1, Topic, "t")).remove(Some(session));
        client.call(RemoveSubscriptionInfo { subscription_name: Some("d".into()), ..Default::default() })
    });
    seed(&|client| {
        client.send(message(1, Queue, "q")).consume(ConsumerInfo { browser: true, ..consumer(2, Queue, "q") });
        client.consume(ConsumerInfo { prefetch_size: 0, ..consumer(1, Queue, "q") });
        client.call(Box::new(MessagePull { consumer_id: consumer_id(1), timeout: 1, ..Default::default() }));
        client.call(ConsumerControl { consumer_id: consumer_id(1), prefetch: 5, ..Default::default() })
    });
    seed(&|client| {
        let (temporary, operation) = (destination(TempTopic, "ID:c:1"), DestinationOperation::Add);
        let create = DestinationInfo { destination: temporary, operation, ..Default::default() };
        client.consume(consumer(1, Topic, "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"));
        client.call(create.clone()).send(message(1, TempTopic, "ID:c:1"));
        client.call(DestinationInfo { operation: DestinationOperation::Remove, ..create });
        client.call(KeepAliveInfo {}).remove(Some(ConnectionId { value: "c".into() }))
    });
    let (mut first, mut second) = (Client::open(TIGHT, "c"), Client::open(LOOSE, "c"));
    first.consume(consumer(1, Queue, "Consumer.A.VirtualTopic.T")).send(message(1, Topic, "VirtualTopic.T"));
    seeds.push([script::of(&first.frames), script::of_second(&second.send(message(1, Topic, "t")).frames)].concat());
    seeds
}
