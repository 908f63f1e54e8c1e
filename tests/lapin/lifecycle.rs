//! Logins, virtual hosts, restarts and a full disk.

use futures_lite::StreamExt;
use junctionmq::{Config, Server, User};
use lapin::options::QueueDeclareOptions;
use lapin::{BasicProperties, Event};

use crate::support::{App, body, next, persistent, reply_code, soon, table, text, with_header};

#[tokio::test(flavor = "multi_thread")]
async fn user_reaches_only_its_own_virtual_host_and_only_with_its_password() {
    let mut config = Config::in_memory();
    config.vhosts.push("shop".into());
    let mut user = User::new("secret");
    user.vhosts = Some(vec!["shop".into()]);
    config.users.insert("clerk".into(), user);
    let server = Server::start(config).unwrap();
    let url = |login, vhost| format!("{}/{vhost}", server.url("amqp").unwrap().replace("://", &format!("://{login}@")));
    for (url, code) in [(url("clerk:wrong", "shop"), 403), (url("clerk:secret", "%2f"), 530)] {
        assert_eq!(reply_code(&App::connect_to(&url).await.err().unwrap()), code, "{url}");
    }

    let (clerk, guest) = (App::connect_to(&url("clerk:secret", "shop")).await.unwrap(), App::connect(&server).await);
    clerk.queue("orders", []).await;
    guest.queue("orders", []).await;
    clerk.publish("", "orders", "private", persistent().with_user_id("clerk".into())).await;
    assert_eq!((clerk.depth("orders").await, guest.depth("orders").await), (1, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn restart_keeps_what_is_durable_persistent_and_unacknowledged() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(Config::on_disk(folder.path())).unwrap();
    let app = App::connect(&server).await;
    app.queue("work", []).await;
    app.queue("quorum", [("x-queue-type", text("quorum"))]).await;
    app.channel.queue_declare("transient".into(), QueueDeclareOptions::default(), table([])).await.unwrap();
    app.bind("work", "amq.direct", "key").await;
    for body in ["acknowledged", "held", "waiting"] {
        app.publish("", "work", body, persistent()).await;
    }
    app.publish("", "work", "transient", BasicProperties::default()).await;
    app.publish("", "quorum", "kept all the same", BasicProperties::default()).await;
    app.prefetch(1).await;
    let mut consumer = app.consume("work", []).await;
    next(&mut consumer).await.ack(Default::default()).await.unwrap();
    next(&mut consumer).await;
    server.stop().unwrap();
    assert_eq!(reply_code(&soon(consumer.next()).await.unwrap().unwrap_err()), 320);

    let server = Server::start(Config::on_disk(folder.path())).unwrap();
    let app = App::connect(&server).await;
    app.publish("amq.direct", "key", "bound", persistent()).await;
    let held = app.channel.basic_get("work".into(), Default::default()).await.unwrap().unwrap();
    assert_eq!((body(&held), held.redelivered), ("held", true));
    assert_eq!(app.drain("work").await, ["waiting", "bound"]);
    assert_eq!(app.drain("quorum").await, ["kept all the same"]);
    assert_eq!(reply_code(&app.channel.queue_purge("transient".into(), Default::default()).await.unwrap_err()), 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn delayed_messages_outlive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(Config::on_disk(folder.path())).unwrap();
    let app = App::connect(&server).await;
    app.delayed_exchange().await;
    app.queue("work", []).await;
    app.bind("work", "later", "key").await;
    app.publish("later", "key", "first", with_header("x-delay", 1000)).await;
    app.publish("", "work", "second", with_header("x-deliver-after", 1100)).await;
    server.stop().unwrap();

    let server = Server::start(Config::on_disk(folder.path())).unwrap();
    let app = App::connect(&server).await;
    let mut consumer = app.consume("work", []).await;
    assert_eq!([body(&next(&mut consumer).await), body(&next(&mut consumer).await)], ["first", "second"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn low_disk_blocks_a_publisher_while_a_consumer_drains() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::on_disk(folder.path());
    let server = Server::start(config.clone()).unwrap();
    let app = App::connect(&server).await;
    app.queue("work", []).await;
    app.publish("", "work", "earlier", persistent()).await;
    server.stop().unwrap();

    config.min_free_disk = 1 << 60;
    let server = Server::start(config).unwrap();
    let publisher = App::connect(&server).await;
    let events = publisher.connection.events_listener();
    let mut blocked = std::pin::pin!(events.filter(|event| matches!(event, Event::ConnectionBlocked(_))));
    publisher
        .channel
        .basic_publish("".into(), "work".into(), Default::default(), b"blocked", persistent())
        .await
        .unwrap();
    assert!(matches!(soon(blocked.next()).await, Some(Event::ConnectionBlocked(why)) if why == "low on disk"));
    assert_eq!(App::connect(&server).await.drain("work").await, ["earlier"]);
}
