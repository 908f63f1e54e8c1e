use junctionmq::Server;
use junctionmq_client::{Answer, Client, ClientBuilder, Config, Delivery, Message};

/// Each back end with the listener that it connects to.
pub const BACKENDS: [(&str, &str); 3] =
    [("rabbitmq", "amqp"), ("activemq", "openwire"), ("rocketmq", "rocketmq-namesrv")];

pub fn address(server: &Server, listener: &str) -> std::net::SocketAddr {
    server.endpoints().iter().find(|endpoint| endpoint.name == listener).unwrap().address
}

/// `keys` are those of the section, with commas between.
pub fn builder(backend: &str, keys: &str) -> ClientBuilder {
    let yaml = format!("junctionmq: {{ broker: {backend}, {keys}, publishers: [out], subscribers: [in_{backend}] }}");
    Client::builder(Config::from_yaml(&yaml).unwrap())
}

/// Sends a message, and sees it arrive.
pub async fn round_trip(backend: &str, keys: &str) -> junctionmq_client::Result<()> {
    let (seen, mut deliveries) = tokio::sync::mpsc::unbounded_channel();
    let listener = move |delivery: Delivery| {
        seen.send(delivery).unwrap();
        async { Answer::Commit }
    };
    let client = builder(backend, keys).listen(&format!("in_{backend}"), backend, "*", listener).start().await?;
    let receipt = client.publisher("out")?.publish(Message::new(backend, vec![7; 300_000])).await?;
    let delivery = tokio::time::timeout(std::time::Duration::from_secs(60), deliveries.recv()).await.unwrap().unwrap();
    assert_eq!(delivery.id(), receipt.id());
    client.shutdown().await
}
