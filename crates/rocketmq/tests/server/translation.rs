//! Messages between RocketMQ and another protocol, which a small format stands for.

use std::io::Write;

use junctionmq_core::{ChannelId, DEAD_LETTER_QUEUE, Delivery, Event, Pacing, Session, Target};
use junctionmq_message::{
    Body, Envelope, Format, FormatId, Message, ReplyTo, Schedule, Table, TranslateError, Value, View,
};
use junctionmq_rocketmq::RocketMqFormat;
use junctionmq_rocketmq::wire::code::request::{ROUTE, SEND_V2};
use junctionmq_rocketmq::wire::properties;

use crate::support::Server;

/// Its property bytes are the value of one header, and its body is a list of its length.
struct Other;

impl Format for Other {
    fn id(&self) -> FormatId {
        FormatId(200)
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        let note = Value::from(str::from_utf8(message.properties).unwrap());
        let properties =
            Table::from([("note", note), ("count", 3.into()), ("none", Value::Null), ("TAGS", "old".into())]);
        Ok(View {
            id: Some(format!("ID:{}", message.envelope.repetition.max(1))),
            reply_to: Some(ReplyTo::Topic("答复".into())),
            properties,
            ..View::default()
        })
    }

    fn body<'a>(&self, message: &Message<'a>, _: usize) -> Result<Body<'a>, TranslateError> {
        Ok(Body::List(vec![Value::I64(message.body.len() as i64)]))
    }
}

async fn with_session() -> (Server, Session<()>, ChannelId) {
    let server = Server::with(|options, _| options.formats.0.push(&Other)).await;
    let mut session = server.broker.operator().session("/").unwrap();
    let channel = session.lock().open_channel(Pacing::Prefetch).unwrap();
    (server, session, channel)
}

async fn first_of(queue: &str, session: &mut Session<()>, channel: ChannelId) -> Delivery {
    session.lock().consume(channel, queue, Default::default()).unwrap();
    let mut events = Vec::new();
    session.next(&mut events).await.unwrap();
    let Some(Event::Delivery(delivery)) = events.pop() else { panic!("a delivery") };
    delivery
}

#[tokio::test]
async fn exchange_becomes_a_topic_whose_messages_are_translated_or_dead_lettered() {
    let (server, mut session, channel) = with_session().await;
    let mut peer = server.connect();
    session.lock().ensure_exchange("T").unwrap();
    peer.call(ROUTE, &[("topic", "T")], b"").await.ok();
    for note in ["a\u{2}b", "备注"] {
        let envelope = Envelope {
            format: Other.id(),
            routing_key: "红",
            group: Some("7"),
            partition: Some(0),
            ..Envelope::default()
        };
        let message = Message { envelope, properties: note.as_bytes(), body: b"body" };
        session.lock().publish(channel, &[Target::Exchange("T")], message, None).unwrap();
    }
    let pulled = peer.pull("T", &[("expressionType", "SQL92"), ("subscription", "count > 2")]).await;
    assert_eq!(pulled.bodies(), ["[4]"]);
    let entries: Vec<_> =
        properties::iter(pulled.messages()[0].properties).map(|(name, value)| format!("{name}={value}")).collect();
    let expected =
        "note=备注 count=3 UNIQ_KEY=ID:1 TAGS=红 __SHARDINGKEY=7 REPLY_TO=topic://答复 contentType=application/json";
    assert_eq!(entries.join(" "), format!("{expected} CLUSTER=DefaultCluster MSG_REGION=DefaultRegion"));
    let dead = first_of(DEAD_LETTER_QUEUE, &mut session, channel).await;
    assert!(dead.message().envelope.deaths[0].cause.unwrap().contains("property \"note\" holds U+0001 or U+0002"));
}

#[tokio::test]
async fn each_copy_of_a_repeating_message_has_the_id_that_its_format_gives() {
    let (server, mut session, channel) = with_session().await;
    let mut peer = server.connect();
    peer.update_topic("T", &[]).await.ok();
    let schedule = Some(Schedule { period_ms: 1, repeat: 1, ..Schedule::default() });
    let envelope = Envelope { format: Other.id(), schedule, ..Envelope::default() };
    session
        .lock()
        .publish(channel, &[Target::Exchange("T")], Message { envelope, ..Message::default() }, None)
        .unwrap();
    for (offset, id) in [(0, "ID:1"), (1, "ID:2")] {
        assert_eq!(properties::get(peer.poll("T", offset).await.messages()[0].properties, properties::ID), Some(id));
    }
}

#[tokio::test]
async fn other_protocols_see_headers_and_an_inflated_body() {
    let (server, mut session, channel) = with_session().await;
    let subscription = junctionmq_core::Subscription { topics: vec!["T".into()], ..Default::default() };
    session.lock().ensure_queue("q").unwrap();
    session.lock().subscribe("q", subscription).unwrap();
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all("正文".as_bytes()).unwrap();
    let own = [("KEYS", "k1 k2"), ("contentType", "text/plain;charset=UTF-8"), ("CORRELATION_ID", "c"), ("n", "new")];
    let text =
        properties::join([("n", "old"), ("TAGS", "红"), ("UNIQ_KEY", "id"), ("WAIT", "true")].into_iter().chain(own));
    server.connect().call(SEND_V2, &[("b", "T"), ("f", "769"), ("i", &text)], &zlib.finish().unwrap()).await.ok();

    let delivery = first_of("q", &mut session, channel).await;
    let (message, view) = (delivery.message(), RocketMqFormat.view(&delivery.message()).unwrap());
    assert_eq!((message.envelope.routing_key, message.envelope.persistent), ("红", true));
    assert_eq!(
        (view.id.unwrap(), view.correlation_id.unwrap(), view.properties),
        ("id".into(), "c".into(), own.into())
    );
    assert_eq!(RocketMqFormat.body(&message, 6), Ok(Body::Text("正文".into())));
    assert!(RocketMqFormat.body(&message, 5).is_err());
}
