//! What is published is what arrives.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use junctionmq_client::{ErrorKind, Message};
use serde::{Deserialize, Serialize};

use crate::support::{Inbox, Scene, out, text};

#[tokio::test]
async fn a_message_arrives_with_all_its_parts() {
    let scene = Scene::new().await;
    let (client, mut inbox) = scene.listening("stock").await;
    let noise = (0..1_000_000_u64).map(|place| (place.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u8);
    let messages = [
        scene.message("bare"),
        Message::new(&scene.topic, ""),
        Message::new(&scene.topic, Vec::from_iter(noise)).with_tag("a.dotted.tag"),
        Message::new(&scene.topic, vec![0; 100_000]).with_order_key("客户 7"),
        scene
            .message("茶壶")
            .with_tag("已付")
            .with_key("order 7")
            .with_property("note-1", "a: \"b\"\r\n\0🫖")
            .with_property("地区", " 东 "),
    ];
    for message in messages {
        let receipt = out(&client).publish(message.clone()).await.unwrap();
        assert_eq!((receipt.topic(), receipt.tag(), receipt.key()), (message.topic(), message.tag(), message.key()));
        let delivery = inbox.next().await;
        assert_eq!((delivery.id(), delivery.retries(), delivery.checks()), (receipt.id(), 0, 0));
        assert!(*delivery == message, "{delivery:?} with {:?}", Vec::from_iter(delivery.properties()));
    }
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_typed_body_travels_as_json() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        item: String,
        cents: u64,
    }
    let scene = Scene::new().await;
    let (client, mut inbox) = scene.listening("stock").await;
    let order = Order { item: "teapot".into(), cents: 1250 };
    out(&client).publish(Message::from_json(&scene.topic, &order).unwrap()).await.unwrap();
    let delivery = inbox.next().await;
    assert_eq!(delivery.json::<Order>().unwrap(), order);
    assert_eq!(delivery.json::<Vec<u8>>().unwrap_err().kind(), ErrorKind::Json);
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn each_listener_gets_its_own_topic_and_tags() {
    let scene = Scene::new().await;
    let (mut some, mut other, mut elsewhere) = (Inbox::new(), Inbox::new(), Inbox::new());
    let second_topic = format!("{}_2", scene.topic);
    let client = scene.builder(&["stock"]).listen("stock", &scene.topic, "A || B||c.d", some.listener());
    let client = client.listen("stock", &scene.topic, "E", other.listener());
    let client = client.listen("stock", &second_topic, "*", elsewhere.listener()).start().await.unwrap();
    let unwanted = ["", "a", "AB", "c"].map(|tag| scene.message("unwanted").with_tag(tag));
    scene.publish_all(&out(&client), unwanted).await;
    scene.publish_all(&out(&client), [Message::new(format!("{}_3", scene.topic), "unwanted").with_tag("A")]).await;
    scene.publish_all(&out(&client), ["A", "B", "c.d", "E"].map(|tag| scene.message(tag).with_tag(tag))).await;
    scene.publish_all(&out(&client), ["A", "Z"].map(|tag| Message::new(&second_topic, tag).with_tag(tag))).await;
    assert_eq!(some.texts(3).await, ["A", "B", "c.d"]);
    assert_eq!(other.texts(1).await, ["E"]);
    assert_eq!(elsewhere.texts(2).await, ["A", "Z"]);
    client.shutdown().await.unwrap();
    assert!(some.rest().is_empty() && other.rest().is_empty() && elsewhere.rest().is_empty());
}

#[tokio::test]
async fn a_batch_has_a_result_for_each_message() {
    let scene = Scene::new().await;
    let (client, mut inbox) = scene.listening("stock").await;
    let batch = (0..600).map(|number| scene.message(number).with_tag(if number == 7 { "A||B" } else { "A" }));
    let mut results = out(&client).publish_batch(batch).await;
    let refused = results.remove(7).unwrap_err();
    assert_eq!((refused.kind(), text(refused.message().unwrap())), (ErrorKind::InvalidMessage, "7".into()));
    let sent: BTreeSet<_> = results.into_iter().map(|result| result.unwrap().id().to_owned()).collect();
    assert_eq!(BTreeSet::from_iter(inbox.take(599).await.iter().map(|delivery| delivery.id().to_owned())), sent);
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn one_way_messages_go_out_before_a_shutdown_ends() {
    let scene = Scene::new().await;
    let (client, mut inbox) = scene.listening("stock").await;
    let sender = scene.builder(&[]).start().await.unwrap();
    for number in 10..60 {
        out(&sender).publish_one_way(scene.message(number)).await.unwrap();
    }
    sender.shutdown().await.unwrap();
    assert_eq!(inbox.texts(50).await, Vec::from_iter((10..60).map(|number| number.to_string())));
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_delay_outlives_its_publisher_and_holds_up_no_shorter_one() {
    let scene = Scene::new().await;
    let (client, mut inbox) = scene.listening("stock").await;
    let (sender, began) = (scene.builder(&[]).start().await.unwrap(), Instant::now());
    let delay = Duration::from_millis(2700);
    let wanted = scene.message("soon").with_tag("LATE").with_key("order-7");
    let distant = scene.message("tomorrow").with_delay(Duration::from_secs(86_400));
    scene.publish_all(&out(&sender), [distant, wanted.clone().with_delay(delay)]).await;
    sender.shutdown().await.unwrap();
    assert_eq!(inbox.next().await.into_message(), wanted);
    assert!(began.elapsed() >= delay, "it came after {:?}", began.elapsed());
    client.shutdown().await.unwrap();
    assert!(inbox.rest().is_empty());
}
