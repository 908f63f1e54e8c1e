//! What an application does with RabbitMQ.

use std::time::{Duration, Instant};

use futures_lite::StreamExt;
use lapin::options::{BasicConsumeOptions, BasicNackOptions, BasicPublishOptions, BasicRejectOptions};
use lapin::types::AMQPValue;

use crate::support::{App, body, header, next, persistent, reply_code, soon, start, table, text, with_header};

#[tokio::test(flavor = "multi_thread")]
async fn pipelined_messages_are_confirmed_and_arrive_in_order() {
    let server = start();
    let (publisher, worker) = (App::connect(&server).await, App::connect(&server).await);
    publisher.queue("订单", []).await;
    publisher.bind("订单", "amq.topic", "华东.#").await;
    worker.prefetch(50).await;
    let mut consumer = worker.consume("订单", []).await;
    let mut confirms = Vec::new();
    for number in 0..1000 {
        let (body, options) = (format!("第{number}号"), Default::default());
        let sent = publisher.channel.basic_publish(
            "amq.topic".into(),
            "华东.上海".into(),
            options,
            body.as_bytes(),
            persistent(),
        );
        confirms.push(sent.await.unwrap());
    }
    for (number, confirm) in confirms.into_iter().enumerate() {
        assert!(soon(confirm).await.unwrap().is_ack());
        let delivery = next(&mut consumer).await;
        assert_eq!((body(&delivery), delivery.routing_key.as_str()), (&*format!("第{number}号"), "华东.上海"));
        delivery.ack(Default::default()).await.unwrap();
    }
    worker.connection.close(200, "done".into()).await.unwrap();
    assert_eq!(publisher.depth("订单").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn unroutable_mandatory_message_comes_back_with_its_confirm() {
    let server = start();
    let app = App::connect(&server).await;
    let (options, properties) = (BasicPublishOptions { mandatory: true, immediate: false }, with_header("attempt", 3));
    let sent = app.channel.basic_publish("".into(), "nowhere".into(), options, b"lost", properties.clone());
    let returned = soon(sent.await.unwrap()).await.unwrap().take_message().unwrap();
    assert_eq!((returned.reply_code, body(&returned), &returned.properties), (312, "lost", &properties));
}

#[tokio::test(flavor = "multi_thread")]
async fn transaction_moves_a_message_between_queues() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue("in", []).await;
    app.queue("out", []).await;
    app.publish("", "in", "job", persistent()).await;
    let tx = app.connection.create_channel().await.unwrap();
    tx.tx_select().await.unwrap();
    let job = tx.basic_get("in".into(), Default::default()).await.unwrap().unwrap();
    tx.basic_publish("".into(), "out".into(), Default::default(), b"done", persistent()).await.unwrap();
    job.ack(Default::default()).await.unwrap();
    assert_eq!(app.depth("out").await, 0);
    tx.tx_commit().await.unwrap();
    tx.close(200, "done".into()).await.unwrap();
    assert_eq!((app.depth("in").await, app.drain("out").await), (0, vec!["done".to_owned()]));
}

#[tokio::test(flavor = "multi_thread")]
async fn direct_reply_reaches_the_caller() {
    let server = start();
    let (caller, responder) = (App::connect(&server).await, App::connect(&server).await);
    responder.queue("requests", []).await;
    let (pseudo_queue, no_ack) = ("amq.rabbitmq.reply-to", BasicConsumeOptions { no_ack: true, ..Default::default() });
    let mut replies = caller.channel.basic_consume(pseudo_queue.into(), "".into(), no_ack, table([])).await.unwrap();
    caller.publish("", "requests", "ping", persistent().with_reply_to(pseudo_queue.into())).await;
    let request = next(&mut responder.consume("requests", []).await).await;
    responder.publish("", request.properties.reply_to().as_ref().unwrap().as_str(), "pong", persistent()).await;
    assert_eq!(body(&next(&mut replies).await), "pong");
}

#[tokio::test(flavor = "multi_thread")]
async fn dead_letter_replaces_a_forged_history_and_hides_bcc() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue_with_dead_letters("work").await;
    let headers = table([("x-death", text("forged")), ("BCC", AMQPValue::FieldArray(vec![text("work")].into()))]);
    app.publish("", "nowhere", "job", persistent().with_headers(headers)).await;
    next(&mut app.consume("work", []).await).await.reject(BasicRejectOptions { requeue: false }).await.unwrap();
    let dead = next(&mut app.consume("dead", []).await).await;
    assert_eq!(header(&dead, "BCC"), None);
    let [death] = header(&dead, "x-death").unwrap().as_array().unwrap().as_slice() else { panic!("{dead:?}") };
    let death = death.as_field_table().unwrap().inner();
    assert_eq!(death["count"], AMQPValue::LongLongInt(1));
    assert_eq!(death["routing-keys"].as_array().unwrap().as_slice(), [text("nowhere")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn quorum_queue_counts_deliveries_and_a_stream_numbers_them() {
    let server = start();
    let app = App::connect(&server).await;
    app.prefetch(10).await;
    for kind in ["quorum", "stream"] {
        app.queue(kind, [("x-queue-type", text(kind))]).await;
        app.publish("", kind, "job", persistent()).await;
    }
    let mut worker = app.consume("quorum", []).await;
    next(&mut worker).await.nack(BasicNackOptions { multiple: false, requeue: true }).await.unwrap();
    assert_eq!(header(&next(&mut worker).await, "x-delivery-count"), Some(&AMQPValue::LongLongInt(1)));
    let replayed = next(&mut app.consume("stream", [("x-stream-offset", text("first"))]).await).await;
    assert_eq!(header(&replayed, "x-stream-offset"), Some(&AMQPValue::LongLongInt(0)));
}

#[tokio::test(flavor = "multi_thread")]
async fn delayed_exchange_routes_on_release_and_negates_the_delay() {
    let server = start();
    let app = App::connect(&server).await;
    app.delayed_exchange().await;
    app.queue("work", []).await;
    app.bind("work", "later", "key").await;
    let sent = Instant::now();
    app.publish("later", "key", "never", with_header("x-delay", 3_600_000_i64)).await;
    app.publish("later", "key", "at once", persistent()).await;
    app.publish("later", "key", "delayed", with_header("x-delay", text("300"))).await;
    let mut consumer = app.consume("work", []).await;
    assert_eq!(body(&next(&mut consumer).await), "at once");
    let delayed = next(&mut consumer).await;
    assert!(sent.elapsed() >= Duration::from_millis(299));
    assert_eq!((body(&delayed), header(&delayed, "x-delay")), ("delayed", Some(&AMQPValue::LongLongInt(-300))));
}

#[tokio::test(flavor = "multi_thread")]
async fn delivery_left_unacknowledged_closes_its_channel_and_is_requeued() {
    let server = start();
    let (stuck, other) = (App::connect(&server).await, App::connect(&server).await);
    stuck.queue("work", [("x-consumer-timeout", 200.into())]).await;
    stuck.publish("", "work", "job", persistent()).await;
    let mut consumer = stuck.consume("work", []).await;
    next(&mut consumer).await;
    assert_eq!(reply_code(&soon(consumer.next()).await.unwrap().unwrap_err()), 406);
    assert!(next(&mut other.consume("work", []).await).await.redelivered);
    assert!(stuck.connection.status().connected());
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_a_queue_ends_its_consumer() {
    let server = start();
    let app = App::connect(&server).await;
    app.queue("work", []).await;
    let mut consumer = app.consume("work", []).await;
    App::connect(&server).await.channel.queue_delete("work".into(), Default::default()).await.unwrap();
    assert!(soon(consumer.next()).await.is_none());
    assert!(app.channel.status().connected());
}

#[tokio::test(flavor = "multi_thread")]
async fn large_body_crosses_in_small_frames() {
    let server = start();
    let app = App::connect_to(&format!("{}/%2f?frame_max=8192", server.url("amqp").unwrap())).await.unwrap();
    assert_eq!(app.connection.configuration().frame_max(), 8192);
    app.queue("work", []).await;
    let large = "消息".repeat(10_000);
    app.publish("", "work", &large, persistent()).await;
    assert!(app.drain("work").await == [large]);
}
