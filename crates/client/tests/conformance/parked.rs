//! Reads a dead letter where the manual says it is, which differs from broker to broker.

use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::{Inbox, Scene, backend, soon, text, variable};

/// The body of the first dead letter of a subscriber whose client has shut down.
pub async fn dead_letter(scene: &Scene, subscriber: &str) -> String {
    let group = format!("{subscriber}_{}", scene.run);
    let queue = format!("{group}.dead-letters");
    let reading = async {
        match backend().as_str() {
            "embedded" => {
                let server =
                    junctionmq::Server::start(junctionmq::Config::on_disk(scene.folder.path().join("data"))).unwrap();
                over_amqp(server.url("amqp").unwrap(), &queue).await
            }
            "rabbitmq" => over_amqp(&variable("AMQP_URL"), &queue).await,
            "activemq" => over_stomp(variable("STOMP_URL").rsplit('@').next().unwrap(), &queue).await,
            _ => {
                let mut inbox = Inbox::new();
                let client = scene.builder(&["undertaker"]).listen(
                    "undertaker",
                    &format!("%DLQ%{group}"),
                    "*",
                    inbox.listener(),
                );
                let _client = client.start().await.unwrap();
                text(&inbox.next().await)
            }
        }
    };
    soon("the dead letter", reading).await
}

async fn over_amqp(url: &str, queue: &str) -> String {
    let connection = lapin::Connection::connect(url, Default::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    let mut consumer =
        channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await.unwrap();
    String::from_utf8(consumer.next().await.unwrap().unwrap().data).unwrap()
}

async fn over_stomp(address: &str, queue: &str) -> String {
    let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
    let frames = format!("CONNECT\nlogin:admin\npasscode:admin\n\n\0SUBSCRIBE\ndestination:/queue/{queue}\n\n\0");
    stream.write_all(frames.as_bytes()).await.unwrap();
    let mut frames = stream.split(0);
    let (_connected, message) = (frames.next_segment().await.unwrap(), frames.next_segment().await.unwrap().unwrap());
    String::from_utf8(message).unwrap().split_once("\n\n").unwrap().1.to_owned()
}
