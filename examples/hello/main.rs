//! Sends a message and receives it, with the AMQP client lapin: `cargo run --example hello`.

use futures_lite::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Connection, ConnectionProperties};

const QUEUE: &str = "hello-rust";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("AMQP_URL").unwrap_or("amqp://guest:guest@127.0.0.1:5672/%2F".into());
    let connection = Connection::connect(&url, ConnectionProperties::default()).await?;
    let channel = connection.create_channel().await?;
    channel.queue_declare(QUEUE.into(), QueueDeclareOptions::durable(), FieldTable::default()).await?;

    // The confirm comes once the message is on disk.
    channel.confirm_select(Default::default()).await?;
    let persistent = BasicProperties::default().with_content_type("text/plain".into()).with_delivery_mode(2);
    let options = BasicPublishOptions::default();
    let confirm = channel.basic_publish("".into(), QUEUE.into(), options, b"Hello from Rust", persistent).await?;
    if !confirm.await?.is_ack() {
        return Err("the broker refused the message".into());
    }

    let options = BasicConsumeOptions::default();
    let mut consumer = channel.basic_consume(QUEUE.into(), "".into(), options, FieldTable::default()).await?;
    let delivery = consumer.next().await.ok_or("the consumer was cancelled")??;
    println!("{}", String::from_utf8_lossy(&delivery.data));
    delivery.ack(BasicAckOptions::default()).await?;
    Ok(connection.close(200, "done".into()).await?)
}
