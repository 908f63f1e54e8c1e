//! Shorthands over lapin.

use std::time::Duration;

use futures_lite::StreamExt;
use junctionmq::{Config, Server};
use lapin::message::Delivery;
use lapin::options::{BasicGetOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, Consumer, ErrorKind, ExchangeKind};

/// Waits for something that must happen.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it happens within 30 s")
}

pub fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    let mut table = FieldTable::default();
    for (key, value) in entries {
        table.insert(key.into(), value);
    }
    table
}

pub fn text(text: &str) -> AMQPValue {
    AMQPValue::LongString(text.into())
}

pub fn persistent() -> BasicProperties {
    BasicProperties::default().with_delivery_mode(2)
}

/// A persistent message's properties, with one header.
pub fn with_header(key: &str, value: impl Into<AMQPValue>) -> BasicProperties {
    persistent().with_headers(table([(key, value.into())]))
}

pub fn header<'d>(delivery: &'d Delivery, key: &str) -> Option<&'d AMQPValue> {
    delivery.properties.headers().as_ref()?.inner().get(key)
}

pub fn body(delivery: &Delivery) -> &str {
    str::from_utf8(&delivery.data).unwrap()
}

pub async fn next(consumer: &mut Consumer) -> Delivery {
    soon(consumer.next()).await.expect("the consumer runs").unwrap()
}

pub fn reply_code(error: &lapin::Error) -> u16 {
    match error.kind() {
        ErrorKind::ProtocolError(error) => error.get_id(),
        other => panic!("expected a reply code, got {other:?}"),
    }
}

pub fn start() -> Server {
    Server::start(Config::in_memory()).unwrap()
}

/// A connection with one channel, in confirm mode.
pub struct App {
    pub connection: Connection,
    pub channel: Channel,
}

impl App {
    pub async fn connect(server: &Server) -> Self {
        Self::connect_to(server.url("amqp").unwrap()).await.unwrap()
    }

    pub async fn connect_to(url: &str) -> lapin::Result<Self> {
        let connection = soon(Connection::connect(url, ConnectionProperties::default())).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(Self { connection, channel })
    }

    pub async fn queue<const N: usize>(&self, name: &str, arguments: [(&str, AMQPValue); N]) {
        self.channel.queue_declare(name.into(), QueueDeclareOptions::durable(), table(arguments)).await.unwrap();
    }

    /// Declares a queue, and the queue `dead` for its dead letters.
    pub async fn queue_with_dead_letters(&self, name: &str) {
        self.queue("dead", []).await;
        self.queue(name, [("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dead"))]).await;
    }

    /// Declares the durable exchange `later`, which delays and then routes by key.
    pub async fn delayed_exchange(&self) {
        let (kind, arguments) =
            (ExchangeKind::Custom("x-delayed-message".into()), table([("x-delayed-type", text("direct"))]));
        let options = lapin::options::ExchangeDeclareOptions { durable: true, ..Default::default() };
        self.channel.exchange_declare("later".into(), kind, options, arguments).await.unwrap();
    }

    pub async fn bind(&self, queue: &str, exchange: &str, key: &str) {
        self.channel
            .queue_bind(queue.into(), exchange.into(), key.into(), Default::default(), table([]))
            .await
            .unwrap();
    }

    /// Publishes, and waits for the confirm.
    pub async fn publish(&self, exchange: &str, key: &str, body: &str, properties: BasicProperties) {
        let options = BasicPublishOptions::default();
        let sent = self.channel.basic_publish(exchange.into(), key.into(), options, body.as_bytes(), properties);
        assert!(soon(sent.await.unwrap()).await.unwrap().is_ack());
    }

    pub async fn consume<const N: usize>(&self, queue: &str, arguments: [(&str, AMQPValue); N]) -> Consumer {
        self.channel.basic_consume(queue.into(), "".into(), Default::default(), table(arguments)).await.unwrap()
    }

    pub async fn prefetch(&self, count: u16) {
        self.channel.basic_qos(count, Default::default()).await.unwrap();
    }

    /// The number of ready messages.
    pub async fn depth(&self, queue: &str) -> u32 {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        self.channel.queue_declare(queue.into(), passive, table([])).await.unwrap().message_count()
    }

    /// Removes the ready messages, and returns their bodies.
    pub async fn drain(&self, queue: &str) -> Vec<String> {
        let mut bodies = Vec::new();
        while let Some(got) = self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await.unwrap() {
            bodies.push(body(&got.delivery).to_owned());
        }
        bodies
    }
}
