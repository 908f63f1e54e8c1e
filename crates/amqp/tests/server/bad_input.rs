//! Each kind of bad input gets its error, and touches no other connection.

use junctionmq_amqp::wire::method::*;
use junctionmq_amqp::wire::{self, Field, MAX_NESTING, Properties, TableBuf};
use junctionmq_message::Table;

use crate::support::{FRAME_MAX, MAX_MESSAGE_BYTES, Peer, announce, broker, frame, handshake, method, publish};

fn with_header(key: &str, value: Field<'_>) -> Vec<u8> {
    let mut headers = TableBuf::default();
    publish("q", Properties { headers: Some(headers.push(key, value).as_table()), ..Default::default() }, b"")
}

/// Sends each input on a connection of its own, while a bystander keeps working.
async fn check(cases: &[(Vec<u8>, &str)]) {
    let broker = broker().await;
    let mut bystander = Peer::open(&broker).await;
    bystander.declare("q", Table::new()).await;
    bystander.declare("stream", [("x-queue-type", "stream")]).await;
    for (input, expected) in cases {
        let mut peer = Peer::open(&broker).await;
        peer.write(input).await;
        let close = peer.close().await;
        assert!(close.starts_with(expected), "expected {expected:?}, got {close:?}");
        if close.starts_with("channel") {
            peer.write(&method(1, &ChannelCloseOk {})).await;
            peer.call(&ChannelOpen {}, "channel.open-ok").await;
        } else {
            peer.write(&method(0, &ConnectionCloseOk {})).await;
            assert_eq!(peer.rest().await, b"");
        }
        bystander.call(&BasicGet { queue: "q", no_ack: true }, "basic.get-empty").await;
    }
}

#[tokio::test]
async fn malformed_frames_close_the_connection() {
    let nested = TableBuf::from(&(0..MAX_NESTING).fold(Table::new(), |inner, _| Table::from([("inner", inner)])));
    let too_deep = QueueDeclare { queue: "deep", arguments: nested.as_table(), ..Default::default() };
    check(&[
        (frame(7, 1, b""), "connection 501 FRAME_ERROR - unknown frame type 7"),
        (vec![8, 0, 0, 0, 0, 0, 0, 0], "connection 501 FRAME_ERROR - frame ends in 0x00"),
        (vec![3, 0, 1, 0xFF, 0xFF, 0xFF, 0xFF], "connection 501 FRAME_ERROR - frame of 4294967303 bytes"),
        (frame(1, 1, &[0, 60, 0, 80, 0]), "connection 501 FRAME_ERROR - a field runs past"),
        (frame(1, 1, &[0, 90, 0, 10, 0]), "connection 501 FRAME_ERROR - 1 bytes follow"),
        (frame(1, 1, &[0, 60, 0, 99]), "connection 503 COMMAND_INVALID - unknown method 99 of class 60"),
        (frame(1, 1, &[0, 60, 0, 30, 1, 0xFF, 0]), "connection 502 SYNTAX_ERROR - a short string is not valid UTF-8"),
        (method(1, &too_deep), "connection 502 SYNTAX_ERROR - tables and arrays are nested more than 64"),
        (announce(1, "q", b"\x20\0\0\0\0\x03\x01kU", 0), "connection 541 INTERNAL_ERROR - unknown field type 'U'"),
        (announce(1, "q", b"\0\x01", 0), "connection 501 FRAME_ERROR - property flags 0x0001"),
    ])
    .await;
}

#[tokio::test]
async fn frames_out_of_place_close_the_connection() {
    let half = announce(1, "q", b"\0\0", 2);
    check(&[
        (frame(3, 1, b"body"), "connection 505 UNEXPECTED_FRAME - expected a method"),
        (frame(3, 0, b"body"), "connection 505 UNEXPECTED_FRAME - content on channel 0"),
        (frame(8, 1, b""), "connection 505 UNEXPECTED_FRAME - a heartbeat on a channel"),
        ([&half[..], &half].concat(), "connection 505 UNEXPECTED_FRAME - expected content body, got basic.publish"),
        ([half, frame(3, 1, b"abc")].concat(), "connection 501 FRAME_ERROR - the body is longer than the 2 bytes"),
        (method(0, &TxSelect {}), "connection 504 CHANNEL_ERROR - tx.select is not valid on channel 0"),
        (method(1, &BasicQosOk {}), "connection 503 COMMAND_INVALID - a client cannot send basic.qos-ok"),
        (method(2048, &ChannelOpen {}), "connection 530 NOT_ALLOWED - channel 2048 is above"),
        (method(1, &BasicQos { prefetch_size: 1, ..Default::default() }), "connection 540"),
        (method(1, &BasicRecover { requeue: false }), "connection 540"),
        (method(1, &ChannelFlow { active: false }), "connection 540"),
    ])
    .await;
}

#[tokio::test]
async fn unacceptable_requests_close_only_their_channel() {
    let mut selector = TableBuf::default();
    selector.push("x-selector", format!("{}a{}", "(".repeat(2000), ")".repeat(2000)).as_str());
    let nested_selector = BasicConsume { queue: "q", arguments: selector.as_table(), ..Default::default() };
    let oversized = publish("q", Properties::default(), &vec![0; MAX_MESSAGE_BYTES + 1]);
    let too_late = Properties { expiration: Some(b"315360000001"), ..Default::default() };
    check(&[
        (
            oversized,
            "channel 406 PRECONDITION_FAILED - message size 1048577 is larger than configured max size 1048576",
        ),
        (announce(1, "q", b"\0\0", usize::MAX), "channel 406 PRECONDITION_FAILED - message size"),
        (publish("q", too_late, b""), "channel 406 PRECONDITION_FAILED - invalid expiration"),
        (with_header("CC", "q".into()), "channel 406 PRECONDITION_FAILED - invalid message: header 'CC'"),
        (with_header("x-deliver-after", "soon".into()), "channel 406 PRECONDITION_FAILED - invalid header"),
        (with_header("x-deliver-after", Field::I64(i64::MAX)), "channel 406 PRECONDITION_FAILED - invalid header"),
        (method(1, &nested_selector), "channel 406 PRECONDITION_FAILED - invalid arg 'x-selector'"),
        (method(1, &BasicAck { delivery_tag: 0, multiple: false }), "channel 406"),
        (method(1, &BasicAck { delivery_tag: 9, multiple: true }), "channel 406"),
        (method(1, &BasicGet::default()), "channel 404 NOT_FOUND - no previously declared queue"),
        (method(1, &QueuePurge { queue: &"队".repeat(85), no_wait: true }), "channel 404 NOT_FOUND - no queue '队"),
    ])
    .await;
}

#[tokio::test]
async fn consumer_must_fit_the_type_of_its_queue() {
    let mut offset = TableBuf::default();
    let arguments = offset.push("x-stream-offset", "first").as_table();
    let consume = |queue, no_ack| method(1, &BasicConsume { queue, no_ack, arguments, ..Default::default() });
    check(&[
        (consume("stream", true), "connection 540 NOT_IMPLEMENTED - automatic acknowledgement"),
        (consume("stream", false), "channel 406 PRECONDITION_FAILED - consumer prefetch count is not set"),
        (consume("q", false), "channel 406 PRECONDITION_FAILED - invalid arg 'x-stream-offset'"),
    ])
    .await;
}

#[tokio::test]
async fn bodies_left_unfinished_on_many_channels_are_limited() {
    let broker = broker().await;
    let mut peer = Peer::open(&broker).await;
    for channel in 2..=68 {
        peer.write(&method(channel, &ChannelOpen {})).await;
        peer.expect(&["channel.open-ok"]).await;
        let mut frames = announce(channel, "q", b"\0\0", MAX_MESSAGE_BYTES);
        wire::write_body(&mut frames, channel, &vec![0; MAX_MESSAGE_BYTES - 1], FRAME_MAX);
        peer.write(&frames).await;
    }
    assert!(peer.close().await.starts_with("connection 506 RESOURCE_ERROR"));
}

#[tokio::test]
async fn limits_outside_the_offer_are_530() {
    let broker = broker().await;
    for (channel_max, frame_max) in [(2048, 4096), (1, 4095), (1, FRAME_MAX + 1)] {
        let mut peer = Peer::connect(&broker);
        peer.write(&handshake(ConnectionTuneOk { channel_max, frame_max, heartbeat: 0 })).await;
        peer.expect(&["connection.start", "connection.tune"]).await;
        assert!(peer.close().await.starts_with("connection 530 NOT_ALLOWED - negotiated"));
    }
}

#[tokio::test]
async fn failed_login_just_closes_the_socket_of_a_client_that_expects_that() {
    let broker = broker().await;
    for (mechanism, response) in [("PLAIN", "\0guest\0wrong"), ("PLAIN", "guest"), ("AMQPLAIN", "?"), ("EXTERNAL", "")]
    {
        let start_ok = ConnectionStartOk { mechanism, response: response.as_bytes(), ..Default::default() };
        let mut peer = Peer::connect(&broker);
        peer.write(&[&wire::PROTOCOL_HEADER[..], &method(0, &start_ok)].concat()).await;
        peer.expect(&["connection.start"]).await;
        assert_eq!(peer.rest().await, b"");
    }
}

#[tokio::test]
async fn login_cannot_be_skipped() {
    let broker = broker().await;
    for skipping in [method(0, &ConnectionOpen { virtual_host: "/" }), method(1, &ChannelOpen {})] {
        let mut peer = Peer::connect(&broker);
        peer.write(&[&wire::PROTOCOL_HEADER[..], &skipping].concat()).await;
        peer.expect(&["connection.start", "connection.close"]).await;
    }
}

#[tokio::test]
async fn other_protocols_are_told_which_one_this_is() {
    let broker = broker().await;
    for opening in [&b"AMQP\x03\x01\x00\x00"[..], b"\x16\x03\x01", b"CONNECT\n"] {
        let mut peer = Peer::connect(&broker);
        peer.write(opening).await;
        assert_eq!(peer.rest().await, wire::PROTOCOL_HEADER);
    }
}
