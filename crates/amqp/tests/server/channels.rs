//! The order of replies, and the ends of channels and connections.

use junctionmq_amqp::wire::method::*;
use junctionmq_amqp::wire::{Method, Properties};
use junctionmq_message::{Table, Value};

use crate::support::{Peer, announce, broker, frame, handshake, method, publish};

fn persistent(queue: &str, body: &[u8]) -> Vec<u8> {
    publish(queue, Properties { delivery_mode: Some(2), ..Default::default() }, body)
}

#[tokio::test]
async fn input_may_arrive_a_byte_at_a_time() {
    let broker = broker().await;
    let mut peer = Peer::connect(&broker);
    let input = [handshake(ConnectionTuneOk::default()), method(1, &ChannelOpen {}), persistent("nowhere", b"body")];
    for byte in input.concat() {
        peer.write(&[byte]).await;
        tokio::task::yield_now().await;
    }
    peer.expect(&["connection.start", "connection.tune", "connection.open-ok", "channel.open-ok", "basic.return"])
        .await;
    assert_eq!(peer.content().await.1, b"body");
}

#[tokio::test]
async fn publishes_of_one_read_share_a_confirm_for_each_outcome() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.declare("q", [("x-max-length", Value::I32(3)), ("x-overflow", "reject-publish".into())]).await;
    peer.call(&ConfirmSelect::default(), "confirm.select-ok").await;
    peer.write(&[persistent("q", b"").repeat(5), persistent("nowhere", b"")].concat()).await;
    assert_eq!(peer.method().await, Method::BasicAck(BasicAck { delivery_tag: 3, multiple: true }));
    assert_eq!(peer.method().await, Method::BasicNack(BasicNack { delivery_tag: 5, multiple: true, requeue: false }));
    peer.expect(&["basic.return"]).await;
    peer.content().await;
    assert_eq!(peer.method().await, Method::BasicAck(BasicAck { delivery_tag: 6, multiple: false }));
}

#[tokio::test]
async fn earlier_publishes_are_confirmed_before_any_close() {
    let broker = broker().await;
    for (ending, answer) in [
        (method(1, &ChannelClose::default()), "channel.close-ok"),
        (method(1, &TxCommit {}), "channel.close"),
        (method(0, &ConnectionClose::default()), "connection.close-ok"),
    ] {
        let mut peer = Peer::open(&broker).await;
        peer.declare("q", Table::new()).await;
        peer.call(&ConfirmSelect::default(), "confirm.select-ok").await;
        peer.write(&[persistent("q", b""), ending].concat()).await;
        peer.expect(&["basic.ack", answer]).await;
    }
}

#[tokio::test]
async fn close_that_crosses_the_brokers_is_answered_and_frees_the_channel() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    let (failing, close) = (method(1, &TxCommit {}), method(1, &ChannelClose::default()));

    peer.write(&[&failing[..], &persistent("discarded", b"body"), &close].concat()).await;
    peer.expect(&["channel.close", "channel.close-ok"]).await;
    peer.write(&method(1, &ChannelCloseOk {})).await;
    peer.call(&ChannelOpen {}, "channel.open-ok").await;

    peer.call(&TxCommit {}, "channel.close").await;
    peer.call(&ChannelClose::default(), "channel.close-ok").await;
    peer.call(&ChannelOpen {}, "channel.open-ok").await;
}

#[tokio::test]
async fn transaction_returns_its_unroutable_messages_only_if_it_commits() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.call(&TxSelect {}, "tx.select-ok").await;
    peer.write(&persistent("nowhere", b"rolled back")).await;
    peer.call(&TxRollback {}, "tx.rollback-ok").await;
    peer.write(&persistent("nowhere", b"committed")).await;
    peer.call(&TxCommit {}, "basic.return").await;
    assert_eq!(peer.content().await.1, b"committed");
    peer.expect(&["tx.commit-ok"]).await;
}

#[tokio::test]
async fn tag_of_a_cancelled_consumer_is_free_at_once() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.declare("q", Table::new()).await;
    let consume = method(1, &BasicConsume { consumer_tag: "工人", ..Default::default() });
    let cancel = method(1, &BasicCancel { consumer_tag: "工人", no_wait: true });
    peer.write(&[&consume[..], &cancel, &consume, &persistent("q", b"")].concat()).await;
    peer.expect(&["basic.consume-ok", "basic.consume-ok"]).await;
    assert!(matches!(peer.method().await, Method::BasicDeliver(BasicDeliver { consumer_tag: "工人", .. })));
}

#[tokio::test]
async fn direct_reply_address_exists_for_as_long_as_its_consumer() {
    let broker = broker().await;
    let (mut caller, mut responder) = (Peer::open(&broker).await, Peer::open(&broker).await);
    responder.declare("requests", Table::new()).await;
    let replies = "amq.rabbitmq.reply-to";
    caller.call(&BasicConsume { queue: replies, no_ack: true, ..Default::default() }, "basic.consume-ok").await;
    caller
        .write(&publish("requests", Properties { reply_to: Some(replies.as_bytes()), ..Default::default() }, b""))
        .await;
    caller.call(&AccessRequest::default(), "access.request-ok").await;

    let request = responder.get("requests").await;
    assert_eq!(request.properties().headers, None);
    let queue = str::from_utf8(request.properties().reply_to.unwrap()).unwrap();
    let probe = QueueDeclare { queue, passive: true, ..Default::default() };
    responder.call(&probe, "queue.declare-ok").await;
    caller.call(&ChannelClose::default(), "channel.close-ok").await;
    responder.write(&method(1, &probe)).await;
    assert!(responder.close().await.starts_with("channel 404"));
}

#[tokio::test]
async fn line_breaks_are_dropped_from_names_and_an_empty_key_binds_by_name() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.declare("订单\r\n", Table::new()).await;
    peer.call(&QueueBind { exchange: "amq.direct", ..Default::default() }, "queue.bind-ok").await;
    let mut frames = method(1, &BasicPublish { exchange: "amq.direct", routing_key: "订单", ..Default::default() });
    junctionmq_amqp::wire::write_content(&mut frames, 1, b"\0\0", b"routed", 4096);
    peer.write(&frames).await;
    assert_eq!(peer.get("订单").await.1, b"routed");
}

#[tokio::test]
async fn long_tagged_as_py_amqp_does_is_delivered_with_the_common_tag() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.declare("q", Table::new()).await;
    peer.write(&announce(1, "q", b"\x20\0\0\0\0\x0b\x01nL\0\0\0\x01\0\0\0\0", 0)).await;
    assert_eq!(peer.get("q").await.properties().headers.unwrap().as_bytes(), b"\x01nl\0\0\0\x01\0\0\0\0");
}

#[tokio::test]
async fn stopping_the_broker_closes_connections_with_320() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.write(&method(0, &ConnectionUpdateSecret::default())).await;
    peer.expect(&["connection.update-secret-ok"]).await;
    broker.close().await.unwrap();
    assert_eq!(peer.close().await, "connection 320 CONNECTION_FORCED - the broker is shutting down");
}

#[tokio::test]
async fn frame_max_of_4096_is_accepted_and_kept_to() {
    let broker = broker().await;
    let mut peer = Peer::connect(&broker);
    let mut input = handshake(ConnectionTuneOk { frame_max: 4096, ..Default::default() });
    input.extend([method(1, &ChannelOpen {}), announce(1, "nowhere", b"\0\0", 4096)].concat());
    // A payload of the whole `frame_max` is what some clients send.
    peer.write(&[input, frame(3, 1, &[0; 4096])].concat()).await;
    peer.expect(&["connection.start", "connection.tune", "connection.open-ok", "channel.open-ok", "basic.return"])
        .await;
    let sizes = [peer.frame().await.size(), peer.frame().await.size(), peer.frame().await.size()];
    assert_eq!(sizes[1..], [4096, 16]);
}

#[tokio::test]
async fn transient_publish_does_not_share_the_confirm_of_a_later_persistent_one() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    peer.declare("q", Table::new()).await;
    peer.call(&ConfirmSelect::default(), "confirm.select-ok").await;
    peer.write(&[publish("q", Properties::default(), b""), persistent("q", b"")].concat().repeat(2)).await;
    assert_eq!(peer.method().await, Method::BasicAck(BasicAck { delivery_tag: 1, multiple: false }));
    assert_eq!(peer.method().await, Method::BasicAck(BasicAck { delivery_tag: 4, multiple: true }));
}
