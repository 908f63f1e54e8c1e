use junctionmq_rocketmq::wire::code::request::*;
use junctionmq_rocketmq::wire::code::response::*;
use junctionmq_rocketmq::wire::{Encoding, Head, batch};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::Server;

#[tokio::test]
async fn unknown_code_is_refused_in_the_requests_encoding_and_the_connection_goes_on() {
    let server = Server::new().await;
    let mut peer = server.connect();
    for encoding in [Encoding::Json, Encoding::Binary] {
        peer.encoding = encoding;
        let response = peer.call(9999, &[], b"").await;
        response.refused(NOT_SUPPORTED, "9999");
        assert_eq!(response.head.encoding, encoding);
    }
    peer.write(Head::request(Encoding::Json, 9999, -1).one_way(), &[], b"").await;
    peer.write(Head::request(Encoding::Json, 0, -2).response(0), &[], b"").await;
    let next = peer.begin(CLUSTER, &[], b"").await;
    assert_eq!(peer.find(|_| true).await.unwrap().head.opaque, next);
}

#[tokio::test]
async fn malformed_frame_closes_its_connection_alone() {
    let server = Server::new().await;
    let mut bystander = server.connect();
    let frames: [&[u8]; 6] = [
        b"\x7f\xff\xff\xff",
        b"\0\0\0\0",
        b"\0\0\0\x06\x07\0\0\x02{}",
        b"\0\0\0\x06\0\0\0\x02{]",
        b"\0\0\0\x06\x01\0\0\x02\0\0",
        b"\x16\x03\x01\x02\0\x01\0\x01",
    ];
    for frame in frames {
        let mut peer = server.connect();
        peer.stream.write_all(frame).await.unwrap();
        assert!(peer.find(|_| true).await.is_none(), "{frame:?}");
        bystander.send("T", &[], "still served").await.ok();
    }
}

#[tokio::test]
async fn bad_names_are_refused_with_their_cause() {
    let server = Server::new().await;
    let mut peer = server.connect();
    for (name, cause) in
        [("", "blank"), ("订单", "illegal characters"), ("a.b", "illegal"), (&"t".repeat(128), "longer than 127")]
    {
        peer.send(name, &[], "body").await.refused(INVALID_PARAMETER, cause);
        peer.update_topic(name, &[]).await.refused(INVALID_PARAMETER, cause);
    }
    peer.send(&"t".repeat(127), &[], "body").await.ok();
    peer.send("SCHEDULE_TOPIC_XXXX", &[], "body").await.refused(NO_PERMISSION, "forbidden");
    peer.call(DELETE_TOPIC, &[("topic", "TBW102")], b"").await.refused(INVALID_PARAMETER, "system topic");
    peer.post(UPDATE_GROUP, json!({"groupName": "g".repeat(248)})).await.ok();
    peer.post(UPDATE_GROUP, json!({"groupName": "g".repeat(249)})).await.refused(INVALID_PARAMETER, "longer than 248");
    peer.call(ROUTE, &[("topic", "a\nb")], b"").await.refused(NO_TOPIC, r#""a\nb" does not exist"#);
}

#[tokio::test]
async fn illegal_message_is_refused_with_its_cause_and_nothing_of_it_is_stored() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.send("T", &[], vec![0; (4 << 20) + 1]).await.refused(ILLEGAL_MESSAGE, "the limit is 4194304");
    peer.send("T", &[("k", &"v".repeat(32_765))], "body").await.refused(ILLEGAL_MESSAGE, "the limit is 32767");
    peer.send("T", &[("TIMER_DELAY_MS", "soon")], "body").await.refused(ILLEGAL_MESSAGE, "TIMER_DELAY_MS");
    peer.send("T", &[("TIMER_DELAY_SEC", "9223372036854775807")], "body").await.refused(ILLEGAL_MESSAGE, "365 days");
    peer.call(SEND_V2, &[("b", "T"), ("e", "4")], b"body").await.refused(INVALID_PARAMETER, "queue 4");
    peer.call(SEND, &[("topic", "T"), ("queueId", "x")], b"body").await.refused(INVALID_PARAMETER, "queueId");
    let mut two = Vec::new();
    for properties in ["", "DELAY\u{1}3"] {
        batch::Entry { flag: 0, body: b"body", properties }.write(&mut two).unwrap();
    }
    for (body, cause) in [(&two[..], "delayed"), (&two[..two.len() - 1], "past the end"), (&[], "no messages")] {
        peer.call(SEND_BATCH, &[("b", "T"), ("e", "0")], body).await.refused(ILLEGAL_MESSAGE, cause);
    }
    assert_eq!(peer.pull("T", &[]).await.head.code, PULL_NOT_FOUND);
}

#[tokio::test]
async fn largest_message_comes_back_whole() {
    let server = Server::new().await;
    let (mut peer, body) = (server.connect(), vec![7; 4 << 20]);
    let text = "v".repeat(32_764);
    peer.send("T", &[("k", &text)], &body).await.ok();
    let pulled = peer.pull("T", &[]).await;
    assert!(pulled.messages()[0].body == body && pulled.messages()[0].properties.contains(&text));
}

#[tokio::test]
async fn bad_filter_is_refused_where_it_is_checked_and_where_it_is_used() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.update_topic("T", &[]).await.ok();
    let data = json!({"topic": "T", "expressionType": "SQL92", "subString": "a >"});
    peer.post(CHECK_FILTER, json!({"subscriptionData": data})).await.refused(BAD_FILTER, "\"a >\"");
    peer.pull("T", &[("expressionType", "SQL92"), ("subscription", "a >")]).await.refused(BAD_FILTER, "bad SQL92");
    peer.pull("T", &[("expressionType", "XPATH")]).await.refused(BAD_FILTER, "XPATH");
    peer.pull("T", &[("sysFlag", "0")]).await.refused(NO_SUBSCRIPTION, "no heartbeat");
}

/// The names that requests use, for fields and in bodies alike.
const NAMES: &str = "topic consumerGroup producerGroup group groupName clientId clientID queueId queueOffset offset \
    maxMsgNums maxMsgBytes maxNum sysFlag commitOffset subVersion subscription expressionType timestamp key value \
    beginTimestamp endTimestamp delayLevel maxReconsumeTimes commitLogOffset commitOrRollback invisibleTime initMode \
    extraInfo readQueueNums writeQueueNums perm attributes namespace msgId mode strategyName retryQueueNums \
    retryMaxTimes boundaryType order b d e f g h i j l m q so pt it t c";
const NUMBERS: [&str; 9] = ["0", "0", "1", "4", "8", "-1", "65535", "9223372036854775807", "18446744073709551615"];
const WORDS: [&str; 8] = ["T", "T", "g", "%RETRY%g", "", "订单", "true", "0 1 2 3"];

fn made_up_fields(random: &mut fastrand::Rng) -> Vec<(&'static str, &'static str)> {
    let is_text = |name: &str| ["topic", "roup", "Name", "lientI", "extraInfo"].iter().any(|part| name.contains(part));
    let mut value = |name| match (is_text(name) || name == "b") != (random.u8(..40) == 0) {
        true => WORDS[random.usize(..WORDS.len())],
        false if random.bool() => "0",
        false => NUMBERS[random.usize(..NUMBERS.len())],
    };
    let fields: Vec<_> = NAMES.split(' ').map(|name| (name, value(name))).collect();
    fields.into_iter().filter(|(name, _)| random.u8(..20) > 0 && (*name != "expressionType" || random.bool())).collect()
}

#[tokio::test]
async fn every_made_up_request_is_answered() {
    let server = Server::new().await;
    let mut peer = server.connect();
    let codes = [
        10..=46,
        100..=106,
        200..=224,
        300..=326,
        343..=361,
        400..=401,
        POP..=CHANGE_INVISIBLE_TIME,
        BATCH_ACK..=BATCH_ACK,
    ];
    // These two could ask this very client, which does not answer.
    let codes = codes.into_iter().flatten().filter(|code| ![RUNNING_INFO, CONSUME_DIRECTLY].contains(code));
    let mut successes = 0;
    for (seed, code) in (0..4000).zip(codes.cycle()) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let inner: Value = made_up_fields(random).into_iter().collect();
        let mut body: Value = made_up_fields(random).into_iter().collect();
        for list in ["consumerDataSet", "producerDataSet", "mqSet", "acks"] {
            body[list] = json!([inner]);
        }
        let fields = [made_up_fields(random), vec![("suspendTimeoutMillis", "0")]].concat();
        let opaque = peer.begin(code, &fields, body.to_string().as_bytes()).await;
        let response = peer.find(|head| head.is_response() && head.opaque == opaque).await;
        successes += usize::from(response.unwrap_or_else(|| panic!("seed {seed}")).head.code == SUCCESS);
    }
    assert!(successes > 400 && !peer.task.is_finished(), "{successes}");
}
