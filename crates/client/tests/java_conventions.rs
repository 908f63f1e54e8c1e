//! Sharing RabbitMQ with services that use the Java library. lapin plays such a service, by that library's conventions.
//!
//! It uses the broker at `AMQP_URL`, or else a JunctionMQ of its own.

use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use junctionmq::Server;
use junctionmq_client::{Answer, Client, Config, Delivery, Message};
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ExchangeKind};
use tokio::sync::mpsc;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(60);

struct Java {
    channel: Channel,
    exchange: String,
    address: String,
    _connection: Connection,
    _server: Option<Server>,
}

fn table<const N: usize>(entries: [(&str, &str); N]) -> FieldTable {
    let mut table = FieldTable::default();
    entries.into_iter().for_each(|(name, value)| _ = table.insert(name.into(), AMQPValue::LongString(value.into())));
    table
}

impl Java {
    async fn connect(test: &str) -> Self {
        let server =
            std::env::var("AMQP_URL").is_err().then(|| Server::start(junctionmq::Config::in_memory()).unwrap());
        let url = server
            .as_ref()
            .map_or_else(|| std::env::var("AMQP_URL").unwrap(), |server| server.url("amqp").unwrap().into());
        let connection = Connection::connect(&url, Default::default()).await.unwrap();
        let address = url.split('/').nth(2).and_then(|authority| authority.rsplit('@').next()).unwrap().to_owned();
        let exchange = format!("{test}_{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis());
        Self {
            channel: connection.create_channel().await.unwrap(),
            exchange,
            address,
            _connection: connection,
            _server: server,
        }
    }

    /// Declares what the Java library's subscriber does, and returns the group's queue.
    async fn subscribe(&self, group: &str, tag: &str) -> String {
        let (channel, exchange, queue) = (&self.channel, self.exchange.as_str(), format!("{group}_{}", self.exchange));
        channel
            .exchange_declare(exchange.into(), ExchangeKind::Topic, Default::default(), Default::default())
            .await
            .unwrap();
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        let arguments = table([("x-dead-letter-exchange", &format!("retry-letter-{exchange}"))]);
        channel.queue_declare(queue.as_str().into(), durable, arguments).await.unwrap();
        channel
            .queue_bind(queue.as_str().into(), exchange.into(), tag.into(), Default::default(), Default::default())
            .await
            .unwrap();
        queue
    }

    /// Our client in the group `rust`, whose listener fails once on each message.
    async fn neighbour(&self, keys: &str) -> (Client, mpsc::UnboundedReceiver<Delivery>) {
        let (Self { address, exchange, .. }, (seen, deliveries)) = (self, mpsc::unbounded_channel());
        let yaml = format!(
            "guzt.mq.amqp.rabbitmq: {{ enable: true, host: '{address}', exchangeName: {exchange}, {keys}
               publishers: [out], subscribers: [{{ beanName: in, groupId: rust_{exchange}, retryInterval: 10ms }}] }}"
        );
        let client = Client::builder(Config::from_yaml(&yaml).unwrap()).listen(
            "in",
            "PAY_ORDER",
            "*",
            move |message: Delivery| {
                let answer = if message.retries() == 0 { Answer::Retry } else { Answer::Commit };
                seen.send(message).unwrap();
                async move { answer }
            },
        );
        (client.start().await.unwrap(), deliveries)
    }
}

#[tokio::test]
async fn a_java_service_gets_our_messages_in_its_form_and_none_of_our_retries() {
    let java = Java::connect("theirs_first").await;
    let queue = java.subscribe("java", "*").await;
    let (client, mut deliveries) = java.neighbour("").await;
    let mut consumer =
        java.channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await.unwrap();
    let tagged =
        Message::new("PAY_ORDER", "teapot").with_tag("PAID").with_key("order-7").with_property("region", "east");
    for (message, routing_key) in [(tagged, "PAID"), (Message::new("PAY_ORDER", "cups"), "*")] {
        let receipt = client.publisher("out").unwrap().publish(message.clone()).await.unwrap();
        let got = timeout(PATIENCE, consumer.next()).await.unwrap().unwrap().unwrap();
        let key = message.key().unwrap_or_default();
        let mut headers = table([
            ("ext-bussinessKey", key),
            ("ext-currentRetyConsumCount", "0"),
            ("ext-currentRetyPubishCount", "0"),
        ]);
        message
            .properties()
            .for_each(|(name, value)| _ = headers.insert(name.into(), AMQPValue::LongString(value.into())));
        let expected = BasicProperties::default().with_app_id("PAY_ORDER".into()).with_message_id(receipt.id().into());
        assert_eq!(got.properties, expected.with_delivery_mode(2).with_headers(headers));
        assert_eq!(
            (got.exchange.as_str(), got.routing_key.as_str(), &*got.data),
            (&*java.exchange, routing_key, message.body())
        );
        while timeout(PATIENCE, deliveries.recv()).await.unwrap().unwrap().retries() == 0 {}
    }
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_java_service_can_join_our_group_and_we_get_its_messages() {
    let java = Java::connect("ours_first").await;
    let (client, mut deliveries) = java.neighbour("durableExchange: false,").await;
    java.subscribe("rust", "*").await;
    let mut headers =
        table([("ext-currentRetyConsumCount", "2"), ("ext-currentRetyPubishCount", "0"), ("region", "east")]);
    headers.insert("ext-bussinessKey".into(), AMQPValue::Void);
    for (topic, routing_key) in [("OTHER_TOPIC", "*"), ("PAY_ORDER", "*")] {
        let properties = BasicProperties::default()
            .with_app_id(topic.into())
            .with_message_id("java-1".into())
            .with_headers(headers.clone());
        let exchange = java.exchange.as_str().into();
        java.channel
            .basic_publish(exchange, routing_key.into(), Default::default(), b"teapot", properties)
            .await
            .unwrap();
    }
    let delivery = timeout(PATIENCE, deliveries.recv()).await.unwrap().unwrap();
    assert_eq!((delivery.id(), delivery.retries()), ("java-1", 2));
    assert_eq!(*delivery, Message::new("PAY_ORDER", "teapot").with_property("region", "east"));
    client.shutdown().await.unwrap();
    assert!(deliveries.try_recv().is_err());
}

#[tokio::test]
async fn an_exchange_of_the_java_librarys_that_the_broker_has_forgotten_is_made_again_its_way() {
    let java = Java::connect("forgotten").await;
    java.subscribe("java", "*").await;
    let (client, _deliveries) = java.neighbour("").await;
    java.channel.exchange_delete(java.exchange.as_str().into(), Default::default()).await.unwrap();
    client.publisher("out").unwrap().publish(Message::new("PAY_ORDER", "")).await.unwrap();
    let queue = java.subscribe("java", "*").await;
    client.publisher("out").unwrap().publish(Message::new("PAY_ORDER", "teapot")).await.unwrap();
    let got = java.channel.basic_get(queue.into(), Default::default()).await.unwrap().unwrap();
    assert_eq!(got.data, b"teapot");
    client.shutdown().await.unwrap();
}
