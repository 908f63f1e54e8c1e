use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use junctionmq_rocketmq::wire::code::request::*;
use junctionmq_rocketmq::wire::code::response::*;
use junctionmq_rocketmq::wire::properties;
use serde_json::json;

use crate::support::{Frame, Peer, Server, number};

const PLACE: [(&str, &str); 3] = [("topic", "T"), ("consumerGroup", "g"), ("queueId", "0")];

fn outcome(pulled: &Frame) -> (i32, &str) {
    (pulled.head.code, &pulled.fields["nextBeginOffset"])
}

#[tokio::test]
async fn each_outcome_of_a_pull_has_its_code_and_next_offset() {
    let server = Server::new().await;
    let mut peer = server.connect();
    for tag in ["a", "b"] {
        peer.send("T", &[("TAGS", tag)], tag).await.ok();
    }
    assert_eq!(peer.pull("T", &[("subscription", " b || c")]).await.bodies(), ["b"]);
    assert_eq!(outcome(&peer.pull("T", &[("maxMsgNums", "1")]).await), (SUCCESS, "1"));
    assert_eq!(outcome(&peer.pull("T", &[("subscription", "c"), ("sysFlag", "6")]).await), (PULL_AGAIN, "2"));
    assert_eq!(outcome(&peer.pull("T", &[("queueOffset", "2")]).await), (PULL_NOT_FOUND, "2"));
    assert_eq!(outcome(&peer.pull("T", &[("queueOffset", "9")]).await), (OFFSET_MOVED, "2"));
    assert_eq!(outcome(&peer.pull("T", &[("queueOffset", "-1")]).await), (OFFSET_MOVED, "0"));
}

#[tokio::test]
async fn reset_interrupts_a_waiting_pull_and_outweighs_commits_until_a_pull_has_heard_of_it() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.join("a", "*").await.ok();
    peer.send("T", &[], "body").await.ok();
    let reset = [("topic", "T"), ("group", "g"), ("timestamp", "0")];
    let at_end = [("queueOffset", "1"), ("sysFlag", "7"), ("commitOffset", "1")];
    let waiting = peer.begin_pull("T", &at_end).await;
    peer.call(RESET_OFFSETS, &reset, b"").await.ok();
    assert_eq!(outcome(&peer.response(waiting).await), (OFFSET_MOVED, "0"));

    let mut stranger = server.connect();
    peer.call(UNREGISTER, &PLACE, b"").await.ok();
    stranger.call(RESET_OFFSETS, &reset, b"").await.ok();
    for expected in ["0", "1"] {
        stranger.call(COMMIT_OFFSET, &[&PLACE[..], &at_end].concat(), b"").await.ok();
        assert_eq!(stranger.call(QUERY_OFFSET, &PLACE, b"").await.fields["offset"], expected);
        stranger.pull("T", &[("queueOffset", "1")]).await;
    }
}

#[tokio::test]
async fn message_that_is_sent_back_is_retried_and_then_dead_lettered() {
    let server = Server::with(|_, settings| settings.delay_levels = vec![Duration::from_millis(1)]).await;
    let mut peer = server.connect();
    let sent = peer.send("T", &[("TAGS", "标签"), ("DELAY", "7")], "body").await.ok();
    let mut offset = number(&sent);
    peer.poll("T", 0).await;
    for (topic, place, retries) in [("%RETRY%g", 0, 1), ("%RETRY%g", 1, 2), ("%DLQ%g", 0, 3)] {
        let fields = [("offset", &*offset), ("group", "g"), ("delayLevel", "0"), ("maxReconsumeTimes", "2")];
        peer.call(SEND_BACK, &fields, b"").await.ok();
        let pulled = peer.poll(topic, place).await;
        let copy = pulled.messages()[0];
        let values = ["RETRY_TOPIC", "TAGS", "DELAY"].map(|name| properties::get(copy.properties, name));
        assert_eq!((copy.retries, values), (retries, [Some("T"), Some("标签"), None]));
        offset = copy.id.offset.to_string();
    }
}

#[tokio::test]
async fn progress_shows_the_rate_and_when_the_last_consumed_message_was_stored() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.update_topic("T", &[]).await.ok();
    for body in ["a", "b", "c"] {
        peer.send("T", &[], body).await.ok();
    }
    let first_stored = peer.pull("T", &[]).await.messages()[0].stored_ms;
    for (offset, time) in [(0, 0), (1, first_stored), (i64::MAX, 0)] {
        peer.call(COMMIT_OFFSET, &[&PLACE[..], &[("commitOffset", &offset.to_string())]].concat(), b"").await.ok();
        let progress = peer.call(CONSUMER_PROGRESS, &PLACE, b"").await.json();
        let queue = &progress["offsetTable"][r#"{"brokerName":"broker-a","queueId":0,"topic":"T"}"#];
        assert_eq!((&queue["brokerOffset"], &queue["lastTimestamp"]), (&json!(3), &json!(time)), "{offset}");
        assert_eq!(progress["consumeTps"], 0.05);
    }
}

async fn pop(peer: &mut Peer, invisible_ms: &str, wait_ms: &str) -> Frame {
    let manner = [("queueId", "-1"), ("maxMsgNums", "32"), ("invisibleTime", invisible_ms), ("pollTime", wait_ms)];
    peer.call(POP, &[&PLACE[..], &manner].concat(), b"").await
}

async fn on_lease(peer: &mut Peer, code: i32, lease: &Frame, offset: &str) -> Frame {
    let receipt = format!("0 {} {} 0 0 broker-a 0 {offset}", lease.fields["popTime"], lease.fields["invisibleTime"]);
    let fields = [("extraInfo", &*receipt), ("offset", offset), ("invisibleTime", "1")];
    peer.call(code, &[&PLACE[..], &fields].concat(), b"").await
}

#[tokio::test]
async fn popped_message_is_settled_by_its_latest_receipt_or_dead_lettered_after_its_last_delivery() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.post(UPDATE_GROUP, json!({"groupName": "g", "retryMaxTimes": 1})).await.ok();
    for body in ["a", "b", "c", "d"] {
        peer.send("T", &[], body).await.ok();
    }
    let first = pop(&mut peer, "60000", "0").await;
    assert_eq!(first.bodies(), ["a", "b", "c", "d"]);
    assert_eq!(pop(&mut peer, "60000", "0").await.head.code, POLLING_TIMEOUT);
    on_lease(&mut peer, ACK, &first, "0").await.ok();
    let (time, bits) = (&first.fields["popTime"], BASE64_STANDARD.encode([0b1010]));
    let acks = json!([{"c": "g", "t": "T", "q": 0, "so": 0, "pt": time, "it": 60000, "b": bits}]);
    peer.post(BATCH_ACK, json!({"acks": acks})).await.ok();
    on_lease(&mut peer, CHANGE_INVISIBLE_TIME, &first, "2").await.ok();
    on_lease(&mut peer, ACK, &first, "2").await.refused(NO_MESSAGE, "no longer good");

    let second = pop(&mut peer, "1", "60000").await;
    assert_eq!((second.bodies(), second.messages()[0].retries), (vec!["c"], 1));
    assert_eq!(pop(&mut peer, "1", "300").await.head.code, POLLING_TIMEOUT);
    assert_eq!(peer.poll("%DLQ%g", 0).await.bodies(), ["c"]);
}
