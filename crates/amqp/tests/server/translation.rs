//! Messages between AMQP and another protocol, which a small format stands for.

use std::sync::Arc;

use junctionmq_amqp::AmqpFormat;
use junctionmq_amqp::wire::method::{BasicConsume, BasicGet, BasicReject};
use junctionmq_amqp::wire::{Properties, TableBuf};
use junctionmq_core::{Broker, Credentials, DEAD_LETTER_QUEUE, Pacing, Target};
use junctionmq_log::MemoryDisk;
use junctionmq_message::codec::Reader;
use junctionmq_message::{
    Body, Envelope, Expiry, Format, FormatId, Message, ReplyTo, Schedule, Table, TranslateError, Value, View,
};

use crate::support::{Peer, broker_on, client, method};

/// Its properties are a stored table, which is also its map body. A message with a body cannot be read.
struct Foreign;

impl Format for Foreign {
    fn id(&self) -> FormatId {
        FormatId(200)
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        Ok(View {
            id: Some(format!("ID:{}", message.envelope.repetition.max(1))),
            correlation_id: Some("c".repeat(256)),
            reply_to: Some(ReplyTo::Queue("答复".into())),
            sent: Some(1_700_000_000_999),
            user: Some("unchecked".into()),
            properties: Table::decode(&mut Reader(message.properties)).unwrap(),
            ..View::default()
        })
    }

    fn body<'a>(&self, message: &Message<'a>, _: usize) -> Result<Body<'a>, TranslateError> {
        if message.body.is_empty() {
            Ok(Body::Map(self.view(message)?.properties))
        } else {
            Err(TranslateError("unreadable".into()))
        }
    }
}

/// A broker whose queue `q` holds a foreign message for each table and body.
async fn holding(messages: &[(Table, &[u8])]) -> Broker {
    let broker = broker_on(Arc::new(MemoryDisk::new()), |options| options.formats.0.push(&Foreign)).await;
    let client = client(&broker);
    let mut session = client.open::<()>(&client.authenticate(Credentials::Anonymous).unwrap(), None).unwrap();
    let mut core = session.lock();
    let channel = core.open_channel(Pacing::Prefetch).unwrap();
    core.ensure_queue("q").unwrap();
    for (table, body) in messages {
        let mut properties = Vec::new();
        table.encode(&mut properties);
        let envelope = Envelope {
            format: Foreign.id(),
            persistent: true,
            priority: Some(6),
            expiry: Expiry::AfterMs(600_000),
            group: Some("g"),
            ..Envelope::default()
        };
        core.publish(channel, &[Target::Queue("q")], Message { envelope, properties: &properties, body }, None)
            .unwrap();
    }
    broker
}

#[tokio::test]
async fn foreign_message_arrives_as_an_amqp_sender_would_have_sent_it() {
    let broker = holding(&[(Table::from([("字", Value::Char(0x5B57))]), b"")]).await;
    let content = Peer::open(&broker).await.get("q").await;
    let headers = Table::from([("字", "字"), ("JMSXGroupID", "g"), ("x-correlation-id", &"c".repeat(256))]);
    let headers = TableBuf::from(&headers);
    let time_left = content.properties().expiration.unwrap();
    assert!((500_000..=600_000).contains(&str::from_utf8(time_left).unwrap().parse().unwrap()));
    let expected = Properties {
        content_type: Some(b"application/json"),
        headers: Some(headers.as_table()),
        delivery_mode: Some(2),
        priority: Some(6),
        reply_to: Some("答复".as_bytes()),
        expiration: Some(time_left),
        message_id: Some(b"ID:1"),
        timestamp: Some(1_700_000_000),
        ..Default::default()
    };
    assert_eq!(content.properties(), expected);
    assert_eq!(content.1, r#"{"字":"字"}"#.as_bytes());
}

#[tokio::test]
async fn each_copy_of_a_repeating_message_has_the_id_that_its_format_gives() {
    let broker = holding(&[]).await;
    let mut session = broker.operator().session::<()>("/").unwrap();
    let channel = session.lock().open_channel(Pacing::Prefetch).unwrap();
    let schedule = Some(Schedule { period_ms: 1, repeat: 1, ..Schedule::default() });
    let envelope = Envelope { format: Foreign.id(), schedule, ..Envelope::default() };
    let message = Message { envelope, properties: &[0], body: b"" };
    session.lock().publish(channel, &[Target::Queue("q")], message, None).unwrap();

    let mut peer = Peer::open(&broker).await;
    peer.call(&BasicConsume { queue: "q", ..Default::default() }, "basic.consume-ok").await;
    for id in ["ID:1", "ID:2"] {
        peer.expect(&["basic.deliver"]).await;
        assert_eq!(peer.content().await.properties().message_id, Some(id.as_bytes()));
    }
}

#[tokio::test]
async fn foreign_dead_letter_gets_x_death() {
    let broker = holding(&[(Table::new(), b"")]).await;
    let mut peer = Peer::open(&broker).await;
    peer.call(&BasicGet { queue: "q", no_ack: false }, "basic.get-ok").await;
    peer.content().await;
    peer.write(&method(1, &BasicReject { delivery_tag: 1, requeue: false })).await;
    peer.call(&BasicGet { queue: "q", no_ack: false }, "basic.get-empty").await;
    let dead = peer.get(DEAD_LETTER_QUEUE).await;
    assert_eq!(dead.headers().get("x-first-death-reason"), Some(&"rejected".into()));
    assert_eq!(dead.properties().expiration, None);
}

#[tokio::test]
async fn get_passes_over_what_cannot_be_translated_and_that_is_dead_lettered() {
    let long_name = Table::from([("n".repeat(256), 1)]);
    let too_large = Table::from([("n", "v".repeat(200_000))]);
    let broker = holding(&[(Table::new(), b"?"), (long_name, b""), (too_large, b""), (Table::new(), b"")]).await;
    let mut peer = Peer::open(&broker).await;
    assert_eq!(peer.get("q").await.1, b"{}");

    let client = client(&broker);
    let mut session = client.open::<()>(&client.authenticate(Credentials::Anonymous).unwrap(), None).unwrap();
    assert_eq!(session.lock().queue(DEAD_LETTER_QUEUE).unwrap().ready, 3);
}

#[test]
fn amqp_message_is_shown_in_the_neutral_view() {
    let table = Table::from([("KEYS", Value::from("订单-1")), ("pages", Value::U16(3))]);
    let headers = TableBuf::from(&table);
    let properties = Properties {
        content_type: Some(b"Text/Plain; charset=utf-8"),
        headers: Some(headers.as_table()),
        correlation_id: Some(b"c"),
        reply_to: Some(b"replies"),
        message_id: Some(b"m"),
        timestamp: Some(5),
        kind: Some(b"order"),
        user_id: Some(b"guest"),
        ..Default::default()
    };
    let message = Message { properties: &properties.to_vec(), body: "你好".as_bytes(), ..Message::default() };
    let expected = View {
        id: Some("m".into()),
        correlation_id: Some("c".into()),
        reply_to: Some(ReplyTo::Queue("replies".into())),
        kind: Some("order".into()),
        sent: Some(5000),
        user: Some("guest".into()),
        content_type: Some("Text/Plain; charset=utf-8".into()),
        properties: table,
    };
    assert_eq!(AmqpFormat.view(&message), Ok(expected));
    assert_eq!(AmqpFormat.body(&message, 100), Ok(Body::Text("你好".into())));
    assert_eq!(AmqpFormat.body(&Message { body: b"\xff", ..message }, 100), Ok(Body::Bytes(b"\xff".into())));
}
