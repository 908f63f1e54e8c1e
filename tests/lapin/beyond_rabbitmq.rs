//! What works here and not on RabbitMQ.

use std::time::{Duration, Instant};

use crate::support::{App, body, header, next, persistent, start, text, with_header};

#[tokio::test(flavor = "multi_thread")]
async fn any_exchange_delays_a_message_without_holding_up_others() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue("work", []).await;
    app.bind("work", "amq.fanout", "").await;
    let mut consumer = app.consume("work", []).await;
    for exchange in ["", "amq.fanout"] {
        let sent = Instant::now();
        app.publish(exchange, "work", "next year", with_header("x-deliver-after", 31_536_000_000_i64)).await;
        app.publish(exchange, "work", "overdue", with_header("x-deliver-after", -5)).await;
        app.publish(exchange, "work", "delayed", with_header("x-deliver-after", 250.0_f64)).await;
        assert_eq!(body(&next(&mut consumer).await), "overdue");
        assert_eq!(body(&next(&mut consumer).await), "delayed");
        assert!(sent.elapsed() >= Duration::from_millis(249));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn selector_takes_matching_messages_and_leaves_the_rest_in_order() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue("orders", []).await;
    for (number, city) in ["北京", "上海", "广州", "上海"].into_iter().enumerate() {
        app.publish("", "orders", &number.to_string(), with_header("city", text(city)).with_priority(5)).await;
    }
    let mut consumer = app.consume("orders", [("x-selector", text("city = '上海' AND JMSPriority > 4"))]).await;
    assert_eq!([body(&next(&mut consumer).await), body(&next(&mut consumer).await)], ["1", "3"]);
    assert_eq!(app.drain("orders").await, ["0", "2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn message_expires_behind_one_that_does_not() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue_with_dead_letters("work").await;
    app.publish("", "work", "lasting", persistent()).await;
    app.publish("", "work", "brief", persistent().with_expiration("50".into())).await;
    let dead = next(&mut app.consume("dead", []).await).await;
    assert_eq!((body(&dead), header(&dead, "x-first-death-reason")), ("brief", Some(&text("expired"))));
    assert_eq!(app.depth("work").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn repeated_qos_resizes_a_running_consumer() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue("work", []).await;
    for number in 0..5 {
        app.publish("", "work", &number.to_string(), persistent()).await;
    }
    app.prefetch(1).await;
    let mut consumer = app.consume("work", []).await;
    let first = next(&mut consumer).await;
    assert_eq!(app.depth("work").await, 4);

    app.prefetch(3).await;
    let held = [next(&mut consumer).await, next(&mut consumer).await];
    app.prefetch(2).await;
    first.ack(Default::default()).await.unwrap();
    app.prefetch(2).await;
    assert_eq!(app.depth("work").await, 2);
    held[0].ack(Default::default()).await.unwrap();
    assert_eq!(body(&next(&mut consumer).await), "3");
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_of_one_group_go_to_one_consumer() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue("work", []).await;
    let mut consumers = [app.consume("work", []).await, app.consume("work", []).await];
    for group in ["a", "b", "b", "a", "a", "b"] {
        app.publish("", "work", group, with_header("JMSXGroupID", text(group))).await;
    }
    for consumer in &mut consumers {
        let first = next(consumer).await;
        assert_eq!([body(&next(consumer).await), body(&next(consumer).await)], [body(&first); 2]);
    }
}
