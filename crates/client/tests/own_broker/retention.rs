//! RocketMQ retries a message by reference, and may have deleted it by then.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use junctionmq::{Config, Server};
use junctionmq_client::{Answer, Delivery, Message};
use junctionmq_rocketmq::wire::code::request::DELETE_TOPIC;
use junctionmq_rocketmq::wire::{Encoding, Head};

use crate::support::{address, builder};

fn delete_topic(broker: SocketAddr, topic: &str) {
    let (mut stream, mut request) = (TcpStream::connect(broker).unwrap(), Vec::new());
    Head::request(Encoding::Json, DELETE_TOPIC, 1).begin("", &mut request).field("topic", topic).finish(&[]);
    stream.write_all(&request).and_then(|()| stream.read_exact(&mut [0; 4])).unwrap();
}

#[tokio::test]
async fn a_message_that_was_deleted_under_its_listener_is_still_retried() {
    let server = Server::start(Config::in_memory()).unwrap();
    let (broker, (seen, mut deliveries)) = (address(&server, "rocketmq"), tokio::sync::mpsc::unbounded_channel());
    let listener = move |delivery: Delivery| {
        let answer = if delivery.retries() == 0 { Answer::Retry } else { Answer::Commit };
        delete_topic(broker, "T");
        seen.send(delivery).unwrap();
        async move { answer }
    };
    let keys = format!("address: '{}', retryInterval: 100ms", address(&server, "rocketmq-namesrv"));
    let client = builder("rocketmq", &keys).listen("in_rocketmq", "T", "PAID", listener).start().await.unwrap();
    let message = Message::new("T", "teapot").with_tag("PAID").with_key("order-7");
    let receipt = client.publisher("out").unwrap().publish(message.clone()).await.unwrap();
    for retries in [0, 1] {
        let delivery =
            tokio::time::timeout(std::time::Duration::from_secs(60), deliveries.recv()).await.unwrap().unwrap();
        assert_eq!((delivery.id(), delivery.retries(), &*delivery), (receipt.id(), retries, &message));
    }
}
