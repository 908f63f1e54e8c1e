use std::sync::Arc;
use std::time::Duration;

use junctionmq_log::MemoryDisk;
use junctionmq_rocketmq::wire::code::request::*;
use junctionmq_rocketmq::wire::code::response::*;
use junctionmq_rocketmq::wire::{Encoding, Head, properties, sys_flag};
use serde_json::json;

use crate::support::{Peer, Server, number};

const UNDECIDED: &str = "TRANS_CHECK_MAX_TIME_TOPIC";

#[tokio::test]
async fn topic_is_created_by_a_send_but_not_by_a_route_and_stays_deleted() {
    let server = Server::new().await;
    let (mut peer, topic) = (server.connect(), [("topic", "T")]);
    peer.call(ROUTE, &topic, b"").await.refused(NO_TOPIC, "does not exist");
    peer.call(SEND_V2, &[("b", "T"), ("d", "100")], b"body").await.ok();
    let queues = peer.call(ROUTE, &topic, b"").await.json()["queueDatas"][0].clone();
    assert_eq!((&queues["writeQueueNums"], &queues["perm"]), (&json!(8), &json!(6)));
    peer.call(DELETE_TOPIC, &topic, b"").await.ok();
    peer.call(ROUTE, &topic, b"").await.refused(NO_TOPIC, "does not exist");
}

#[tokio::test]
async fn without_automatic_creation_only_a_declared_topic_takes_messages() {
    let server = Server::with(|_, settings| settings.auto_create_topics = false).await;
    let mut peer = server.connect();
    peer.call(ROUTE, &[("topic", "TBW102")], b"").await.refused(NO_TOPIC, "TBW102");
    peer.join("a", "*").await.ok();
    peer.send("T", &[], "body").await.refused(NO_TOPIC, "does not exist");
    peer.update_topic("T", &[("perm", "4")]).await.ok();
    peer.send("T", &[], "body").await.refused(NO_PERMISSION, "not writable");
    peer.update_topic("T", &[]).await.ok();
    peer.send("T", &[], "body").await.ok();
}

#[tokio::test]
async fn flood_of_sends_is_slowed_and_never_refused() {
    let server = Server::new().await;
    let (mut peer, body) = (server.connect(), vec![0; 256 << 10]);
    let mut opaques = Vec::new();
    for _ in 0..100 {
        opaques.push(peer.begin(SEND_V2, &[("b", "T"), ("e", "0")], &body).await);
    }
    for (offset, opaque) in opaques.into_iter().enumerate() {
        assert_eq!(peer.response(opaque).await.ok().fields["queueOffset"], offset.to_string());
    }
}

#[tokio::test]
async fn message_keeps_its_stored_form_and_its_offset_id_across_a_restart() {
    let disk = Arc::new(MemoryDisk::new());
    let server = Server::on(disk.clone(), |_, _| {}).await;
    let mut peer = server.connect_as("[::1]:77", "/");
    let fields = [("b", "T"), ("e", "0"), ("f", "1"), ("g", "123"), ("h", "-5"), ("i", "名\u{1}值\u{2}POP_CK\u{1}old")];
    let offset = number(&peer.call(SEND_V2, &fields, b"body").await.ok());
    server.broker.close().await.unwrap();
    drop((peer.stream, server));
    peer.task.await.unwrap();

    let server = Server::on(disk, |_, _| {}).await;
    let viewed = server.connect().call(VIEW, &[("offset", &offset)], b"").await;
    let message = viewed.messages()[0];
    assert_eq!((message.sys_flag, message.born_ms, message.flag), (1, 123, -5));
    assert_eq!(message.born_host.to_string(), "[::1]:77");
    assert_eq!(
        Vec::from_iter(properties::iter(message.properties).map(|(name, _)| name)),
        ["名", "UNIQ_KEY", "CLUSTER", "MSG_REGION"]
    );
}

async fn decide(peer: &mut Peer, offset: &str, group: &str, state: i32) {
    let fields = [("commitLogOffset", offset), ("producerGroup", group), ("commitOrRollback", &state.to_string())];
    peer.call(END_TRANSACTION, &fields, b"").await.ok();
}

#[tokio::test]
async fn first_decision_of_the_right_group_stands() {
    let server = Server::new().await;
    let mut peer = server.connect();
    for (body, first, second) in [("dropped", 12, 8), ("kept", 8, 12)] {
        let offset = number(&peer.send("T", &[("TRAN_MSG", "true")], body).await.ok());
        for (group, state) in [("strangers", second), ("senders", first), ("senders", second), ("senders", first)] {
            decide(&mut peer, &offset, group, state).await;
        }
    }
    let pulled = peer.pull("T", &[]).await;
    assert_eq!((pulled.bodies(), pulled.messages()[0].sys_flag), (vec!["kept"], sys_flag::COMMITTED));
}

#[tokio::test]
async fn half_message_that_runs_out_of_checks_is_kept_and_can_be_checked_again() {
    let server = Server::with(|options, _| {
        (options.topics.check_immunity, options.topics.check_limit) = (Duration::from_millis(1), 2);
        options.topics.check_interval = Duration::from_secs(2);
    })
    .await;
    let mut peer = server.connect();
    peer.send("T", &[("TRAN_MSG", "true")], "undecided").await.ok();
    for count in ["1", "2"] {
        let check = peer.request(CHECK_TRANSACTION).await;
        assert_eq!(properties::get(check.messages()[0].properties, "TRANSACTION_CHECK_TIMES"), Some(count));
    }
    let kept = peer.poll(UNDECIDED, 0).await;
    assert_eq!(properties::get(kept.messages()[0].properties, "REAL_TOPIC"), Some("T"));
    peer.call(RESUME_CHECKS, &[("msgId", &kept.messages()[0].id.to_string())], b"").await.ok();
    let check = peer.request(CHECK_TRANSACTION).await;
    decide(&mut peer, &check.fields["commitLogOffset"], "senders", 8).await;
    assert_eq!(peer.poll("T", 0).await.bodies(), ["undecided"]);
}

#[tokio::test]
async fn reply_reaches_the_requester_whose_answer_reaches_the_responder() {
    let server = Server::new().await;
    let (mut requester, mut responder) = (server.connect(), server.connect());
    let fields = [("b", "DefaultCluster_REPLY_TOPIC"), ("i", "REPLY_TO_CLIENT\u{1}客户端")];
    responder.call(SEND_REPLY_V2, &fields, b"pong").await.refused(SYSTEM_ERROR, "is not online");
    requester.post(HEARTBEAT, json!({"clientID": "客户端"})).await.ok();
    let opaque = responder.begin(SEND_REPLY_V2, &fields, b"pong").await;
    let reply = requester.request(PUSH_REPLY).await;
    assert_eq!(reply.body, b"pong");
    requester.write(reply.head.response(SUCCESS), &[], b"").await;
    responder.response(opaque).await.ok();

    let opaque = responder.begin(SEND_REPLY_V2, &fields, b"unanswered").await;
    requester.request(PUSH_REPLY).await;
    requester.write(Head::request(Encoding::Json, 0, i32::MAX).response(SUCCESS), &[], b"").await;
    tokio::time::pause();
    responder.response(opaque).await.refused(SYSTEM_ERROR, "did not answer within 10s");
}
