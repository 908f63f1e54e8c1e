use junctionmq_rocketmq::wire::code::request::*;
use junctionmq_rocketmq::wire::code::response::*;
use serde_json::{Value, json};

use crate::support::{Peer, Server};

async fn members(peer: &mut Peer) -> Value {
    peer.call(MEMBERS, &[("consumerGroup", "g")], b"").await.json()["consumerIdList"].take()
}

#[tokio::test]
async fn members_are_told_of_a_join_and_of_a_lost_connection() {
    let server = Server::new().await;
    let (mut first, mut second) = (server.connect(), server.connect());
    first.join("b", "*").await.ok();
    first.request(MEMBERS_CHANGED).await;
    second.join("a", "").await.ok();
    assert!(first.request(MEMBERS_CHANGED).await.head.is_one_way());
    assert_eq!(members(&mut first).await, json!(["a", "b"]));
    drop(second);
    assert_eq!(first.request(MEMBERS_CHANGED).await.fields["consumerGroup"], "g");
    assert_eq!(members(&mut first).await, json!(["b"]));
    assert_eq!(server.rocketmq.conflicts("/"), []);
}

#[tokio::test]
async fn conflict_is_kept_with_both_sides_and_each_member_pulls_by_its_own_filter() {
    let server = Server::new().await;
    let (mut first, mut second, mut third) = (server.connect(), server.connect(), server.connect());
    first.join("first", "红||蓝").await.ok();
    second.join("second", " 蓝 || 红").await.ok();
    assert_eq!(server.rocketmq.conflicts("/"), []);
    third.join("third", "绿").await.ok();
    let [conflict] = &server.rocketmq.conflicts("/")[..] else { panic!("one conflict") };
    let sides: Vec<_> =
        conflict.members.iter().map(|member| (&*member.client_id, &*member.subscriptions[0].1)).collect();
    assert_eq!((&*conflict.group, conflict.refused), ("g", false));
    assert_eq!(sides, [("third", "绿"), ("first", "红||蓝"), ("second", "红||蓝")]);
    assert_eq!(server.rocketmq.conflicts("other"), []);

    for tag in ["红", "绿"] {
        first.send("T", &[("TAGS", tag)], tag).await.ok();
    }
    assert_eq!(first.pull("T", &[("sysFlag", "0")]).await.bodies(), ["红"]);
    assert_eq!(third.pull("T", &[("sysFlag", "0")]).await.bodies(), ["绿"]);
}

#[tokio::test]
async fn conflicting_member_is_refused_until_the_others_have_left() {
    let server = Server::with(|_, settings| settings.refuse_subscription_conflicts = true).await;
    let (mut old, mut new) = (server.connect(), server.connect());
    old.join("old", "a").await.ok();
    new.join("new", "b")
        .await
        .refused(NO_PERMISSION, r#""old" at 127.0.0.1:1 (clustering) subscribes to [("T", "a")]"#);
    assert_eq!(members(&mut new).await, json!(["old"]));
    assert!(server.rocketmq.conflicts("/")[0].refused);
    new.pull("T", &[]).await.refused(NO_PERMISSION, "heartbeat for group g was refused");
    old.call(UNREGISTER, &[("consumerGroup", "g")], b"").await.ok();
    new.join("new", "b").await.ok();
    assert_eq!(members(&mut new).await, json!(["new"]));
}

#[tokio::test]
async fn subscriptions_of_one_connection_are_limited_together() {
    let server = Server::new().await;
    let mut peer = server.connect();
    let subscriptions = json!([{"topic": "T", "subString": "t".repeat(3 << 19)}]);
    let beat = |group| json!({"clientID": "a", "consumerDataSet": [{"groupName": group, "subscriptionDataSet": subscriptions}]});
    for group in ["g", "g", "h"] {
        peer.post(HEARTBEAT, beat(group)).await.ok();
    }
    peer.post(HEARTBEAT, beat("i")).await.refused(INVALID_PARAMETER, "the limit is 4194304");
    peer.call(UNREGISTER, &[("consumerGroup", "g")], b"").await.ok();
    peer.post(HEARTBEAT, beat("i")).await.ok();
}

#[tokio::test]
async fn lock_has_one_owner_and_makes_a_retry_a_dead_letter() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.update_topic("T", &[]).await.ok();
    let queues = [0, 1].map(|id| json!({"brokerName": "broker-a", "queueId": id, "topic": "T"}));
    let body = |client| json!({"consumerGroup": "g", "clientId": client, "mqSet": queues});
    for (unlocker, locker, granted) in [("a", "a", 1), ("b", "b", 0), ("b", "a", 1), ("a", "b", 1)] {
        peer.post(UNLOCK, body(unlocker)).await.ok();
        assert_eq!(peer.post(LOCK, body(locker)).await.json()["lockOKMQSet"], json!(queues[..granted]));
    }
    peer.send("%RETRY%g", &[("DELAY", "18")], "given up").await.ok();
    assert_eq!(peer.pull("%DLQ%g", &[]).await.bodies(), ["given up"]);
}

#[tokio::test]
async fn settings_of_groups_and_topics_are_kept_and_obeyed() {
    let server = Server::new().await;
    let mut peer = server.connect();
    peer.update_topic("T", &[("attributes", "+message.type=FIFO,+owner=仓库")]).await.ok();
    peer.update_topic("T", &[("attributes", "-message.type"), ("order", "true")]).await.ok();
    let topic = peer.call(TOPIC_CONFIG, &[("topic", "T")], b"").await.json();
    assert_eq!((&topic["attributes"], &topic["order"]), (&json!({"owner": "仓库"}), &json!(true)));
    peer.update_topic("T", &[("attributes", "+retention.ms=long")]).await.refused(INVALID_PARAMETER, "retention.ms");

    peer.post(UPDATE_GROUP, json!({"groupName": "g", "consumeEnable": false, "retryMaxTimes": 3})).await.ok();
    let group = peer.call(ALL_GROUP_CONFIGS, &[], b"").await.json()["subscriptionGroupTable"]["g"].take();
    assert_eq!((&group["retryMaxTimes"], &group["retryQueueNums"]), (&json!(3), &json!(1)));
    peer.pull("T", &[]).await.refused(NO_PERMISSION, "may not consume");
    peer.call(DELETE_GROUP, &[("groupName", "g")], b"").await.ok();
    peer.call(GROUP_CONFIG, &[("group", "g")], b"").await.refused(NO_GROUP, "does not exist");
}
