//! Brokers that are missing, wrong, silent or gone.

use std::net::{SocketAddr, TcpListener};

use junctionmq::{Config, Server};
use junctionmq_client::{ErrorKind, Message};
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::support::{BACKENDS, address, builder, round_trip};

#[tokio::test]
async fn a_broker_that_is_missing_silent_or_of_another_kind_is_named_and_the_next_address_is_tried() {
    let (server, silent) = (Server::start(Config::in_memory()).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    for (backend, listener) in BACKENDS {
        let wrong = ["127.0.0.1:1".parse().unwrap(), silent.local_addr().unwrap(), address(&server, "http")];
        for wrong in wrong {
            let error =
                builder(backend, &format!("address: '{wrong}', handshakeTimeout: 200ms")).start().await.unwrap_err();
            assert!(
                error.kind() == ErrorKind::Unreachable && error.to_string().contains(&wrong.to_string()),
                "{error:?}"
            );
        }
        round_trip(backend, &format!("address: ['{}', '{}']", wrong[0], address(&server, listener))).await.unwrap();
    }
}

#[tokio::test]
async fn a_publish_to_a_broker_that_has_gone_fails_with_its_message() {
    for (backend, listener) in BACKENDS {
        let server = Server::start(Config::in_memory()).unwrap();
        let client = builder(backend, &format!("address: '{}', sendTimeout: 300ms", address(&server, listener)));
        let client = client.start().await.unwrap();
        server.stop().unwrap();
        let error =
            client.publisher("out").unwrap().publish(Message::new("T", "").with_key("order-7")).await.unwrap_err();
        assert!([ErrorKind::Unreachable, ErrorKind::Unconfirmed].contains(&error.kind()), "{error:?}");
        assert_eq!(error.message().unwrap().key(), Some("order-7"));
        client.shutdown().await.unwrap();
    }
}

/// Passes connections on to `target`. A change of the returned value leaves those that are open hanging.
async fn relay(target: SocketAddr) -> (SocketAddr, watch::Sender<()>) {
    let (listener, freeze) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::Sender::new(()));
    let (address, signal) = (listener.local_addr().unwrap(), freeze.clone());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut frozen, mut far) = (signal.subscribe(), TcpStream::connect(target).await.unwrap());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = frozen.changed() => std::future::pending().await,
                    _ = copy_bidirectional(&mut near, &mut far) => {}
                }
            });
        }
    });
    (address, freeze)
}

#[tokio::test]
async fn a_connection_that_falls_silent_confirms_nothing_and_is_replaced() {
    let server = Server::start(Config::in_memory()).unwrap();
    let scenario = async |(backend, listener): (&str, &str)| {
        let (address, freeze) = relay(address(&server, listener)).await;
        let keys = format!("address: '{address}', heartbeat: 1s");
        let hasty = builder(backend, &format!("{keys}, sendTimeout: 300ms")).start().await.unwrap();
        let patient = builder(backend, &format!("{keys}, sendTimeout: 60s")).start().await.unwrap();
        freeze.send_replace(());
        let error = hasty.publisher("out").unwrap().publish(Message::new("T", "")).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unconfirmed, "{error}");
        patient.publisher("out").unwrap().publish(Message::new("T", "")).await.unwrap();
    };
    tokio::join!(scenario(BACKENDS[0]), scenario(BACKENDS[1]));
}

#[tokio::test]
async fn a_name_server_that_falls_silent_gives_way_to_the_next() {
    let server = Server::start(Config::in_memory()).unwrap();
    let working = address(&server, "rocketmq-namesrv");
    let (first, freeze) = relay(working).await;
    let keys = format!("address: '{first};{working}', connectionTimeout: 2s, sendTimeout: 60s");
    let client = builder("rocketmq", &keys).start().await.unwrap();
    freeze.send_replace(());
    client.publisher("out").unwrap().publish(Message::new("NEW_TOPIC", "")).await.unwrap();
}

#[tokio::test]
async fn a_message_that_the_broker_refuses_fails_alone() {
    let mut config = Config::in_memory();
    config.set("max_message_size", "64KiB").unwrap();
    let server = Server::start(config).unwrap();
    for (backend, listener) in BACKENDS {
        let keys = format!("address: '{}', compressOver: 1000000", address(&server, listener));
        let client = builder(backend, &keys).start().await.unwrap();
        let batch = [10, 100_000, 10].map(|bytes| Message::new(backend, vec![0; bytes]));
        let results = client.publisher("out").unwrap().publish_batch(batch).await;
        let kinds = Vec::from_iter(results.iter().map(|result| result.as_ref().err().map(|error| error.kind())));
        assert_eq!(kinds, [None, Some(ErrorKind::Refused), None], "{backend}: {results:?}");
    }
}
