//! Listeners that fail.

use std::time::{Duration, Instant};

use junctionmq_client::{Answer, Delivery, Disposal, Exhausted};

use crate::parked::dead_letter;
use crate::support::{Inbox, Scene, out, text};

fn reporting(
    inbox: &Inbox<Exhausted>,
    disposal: Disposal,
) -> impl Fn(Exhausted) -> std::future::Ready<Disposal> + use<> {
    let sender = inbox.sender.clone();
    move |exhausted| {
        sender.send(exhausted).unwrap();
        std::future::ready(disposal)
    }
}

#[tokio::test]
async fn a_failing_group_alone_gets_three_retries_and_then_the_exhausted_handler() {
    let scene = Scene::new().await;
    let (mut failing, mut calm, mut exhausted) = (Inbox::new(), Inbox::new(), Inbox::new());
    let client = scene.builder(&["stock", "report"]).on_exhausted(reporting(&exhausted, Disposal::Park));
    let client = client.listen("stock", &scene.topic, "PAID", failing.answering(|_| Answer::Retry));
    let client = client.listen("report", &scene.topic, "PAID", calm.listener()).start().await.unwrap();
    let (message, began) =
        (scene.message("teapot").with_tag("PAID").with_key("order-7").with_property("a", "b"), Instant::now());
    let receipt = out(&client).publish(message.clone()).await.unwrap();
    for retries in 0..=3 {
        let delivery = failing.next().await;
        assert_eq!((delivery.id(), delivery.retries(), &*delivery), (receipt.id(), retries, &message));
        assert!(began.elapsed() >= Duration::from_secs(retries.into()));
    }
    let last = exhausted.next().await;
    assert_eq!((last.subscriber.as_str(), last.message.id(), last.message.retries()), ("stock", receipt.id(), 3));
    assert_eq!(calm.next().await.id(), receipt.id());
    client.shutdown().await.unwrap();
    assert!(failing.rest().is_empty() && calm.rest().is_empty() && exhausted.rest().is_empty());
    assert_eq!(dead_letter(&scene, "stock").await, "teapot");
}

#[tokio::test]
async fn without_a_handler_an_exhausted_message_is_parked() {
    let (scene, mut inbox) = (Scene::new().await, Inbox::new());
    let client = scene.builder(&["stock, maxRetryCount: 0"]).listen(
        "stock",
        &scene.topic,
        "*",
        inbox.answering(|_| Answer::Retry),
    );
    let client = client.start().await.unwrap();
    out(&client).publish(scene.message("teapot")).await.unwrap();
    inbox.next().await;
    client.shutdown().await.unwrap();
    assert_eq!(dead_letter(&scene, "stock").await, "teapot");
}

#[tokio::test]
async fn a_panic_or_an_error_is_a_failure_and_the_worker_goes_on() {
    let scene = Scene::new().await;
    let mut exhausted = Inbox::new();
    let listener = |delivery: Delivery| async move {
        assert_eq!(tracing::Span::current().metadata().unwrap().name(), "consume");
        assert!(text(&delivery) != "panic", "out of teapots");
        delivery.json::<u32>().map(|_| Answer::Commit)
    };
    let client =
        scene.builder(&["stock, retries: 1, concurrency: 1"]).on_exhausted(reporting(&exhausted, Disposal::Discard));
    let client = client.listen("stock", &scene.topic, "*", listener).start().await.unwrap();
    for (body, cause) in [("panic", "panicked: out of teapots"), ("error", "is not a u32 in JSON")] {
        out(&client).publish(scene.message(body)).await.unwrap();
        let last = exhausted.next().await;
        assert!(last.cause.contains(cause) && last.message.retries() == 1, "{last:?}");
    }
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn the_count_of_retries_outlives_the_client() {
    let scene = Scene::new().await;
    let mut inbox = Inbox::new();
    for retries in 0..3 {
        let listener = inbox.answering(|_| Answer::Retry);
        let client =
            scene.builder(&["stock, retries: 9, retryInterval: 5s"]).listen("stock", &scene.topic, "*", listener);
        let client = client.start().await.unwrap();
        if retries == 0 {
            out(&client).publish(scene.message("teapot")).await.unwrap();
        }
        assert_eq!(inbox.next().await.retries(), retries);
        client.shutdown().await.unwrap();
        inbox.rest();
    }
}
