//! Half messages, executors and checks.

use std::sync::Arc;

use junctionmq_client::{Client, Config, Delivery, ErrorKind, Executor, Outcome};
use tokio::sync::{Notify, mpsc};

use crate::support::{Inbox, Scene, out, text};

/// Does what its parameter says. Checks are reported, and answered as the message's properties say.
struct Scripted(mpsc::UnboundedSender<Delivery>);

enum Script {
    Say(Outcome),
    Panic,
    CommitAfter(Arc<Notify>),
}

impl Executor for Scripted {
    type Parameter = Script;

    async fn execute(&self, _: &Delivery, script: Script) -> Outcome {
        assert_eq!(tracing::Span::current().metadata().unwrap().name(), "transaction");
        match script {
            Script::Say(outcome) => outcome,
            Script::Panic => panic!("the database is away"),
            Script::CommitAfter(signal) => {
                signal.notified().await;
                Outcome::Commit
            }
        }
    }

    async fn check(&self, message: &Delivery) -> Outcome {
        assert_eq!(tracing::Span::current().metadata().unwrap().name(), "check");
        self.0.send(message.clone()).unwrap();
        match message.property(&format!("check-{}", message.checks())) {
            Some("commit") => Outcome::Commit,
            Some("rollback") => Outcome::Rollback,
            _ => Outcome::Unknown,
        }
    }
}

/// A client with the deliveries and the checks that it gets.
async fn start(scene: &Scene, checks: u32) -> (Client, Inbox, Inbox) {
    let (deliveries, checked) = (Inbox::new(), Inbox::new());
    let publisher =
        format!("out, messageType: TRANSACTION, checkImmunityTimeInSeconds: 2, checkImmunityMaxCount: {checks}");
    let client = Client::builder(Config::from_yaml(&scene.yaml(&publisher, &["stock"])).unwrap());
    let client = client.executor("pay", Scripted(checked.sender.clone())).listen(
        "stock",
        &scene.topic,
        "*",
        deliveries.listener(),
    );
    (client.start().await.unwrap(), deliveries, checked)
}

#[tokio::test]
async fn a_commit_releases_a_message_and_a_rollback_discards_it() {
    let scene = Scene::new().await;
    let (client, mut deliveries, _checked) = start(&scene, 5).await;
    let message = scene.message("kept").with_tag("PAID").with_key("order-7").with_property("a", "b");
    let undone = out(&client)
        .publish_in_transaction("pay", scene.message("undone"), Script::Say(Outcome::Rollback))
        .await
        .unwrap();
    let kept = out(&client).publish_in_transaction("pay", message.clone(), Script::Say(Outcome::Commit)).await.unwrap();
    assert_eq!(
        (undone.outcome, undone.is_settled, kept.outcome, kept.is_settled),
        (Outcome::Rollback, true, Outcome::Commit, true)
    );
    let delivery = deliveries.next().await;
    assert_eq!((delivery.id(), &*delivery), (kept.receipt.id(), &message));
    // By the time that a later message has been checked, the first two have had their turn.
    let later = scene.message("later").with_property("check-0", "commit");
    out(&client).publish_in_transaction("pay", later, Script::Say(Outcome::Unknown)).await.unwrap();
    assert_eq!(deliveries.texts(1).await, ["later"]);
    client.shutdown().await.unwrap();
    assert!(deliveries.rest().is_empty());
}

#[tokio::test]
async fn checks_settle_what_was_unknown_or_panicked() {
    let scene = Scene::new().await;
    let (client, mut deliveries, mut checked) = start(&scene, 5).await;
    let undone = scene.message("undone").with_property("check-0", "rollback");
    let kept = scene.message("kept").with_tag("PAID").with_property("check-1", "commit");
    out(&client).publish_in_transaction("pay", undone, Script::Say(Outcome::Unknown)).await.unwrap();
    let sent = out(&client).publish_in_transaction("pay", kept.clone(), Script::Panic).await.unwrap();
    assert_eq!((sent.outcome, sent.is_settled), (Outcome::Unknown, false));
    let delivery = deliveries.next().await;
    assert_eq!((delivery.id(), &*delivery), (sent.receipt.id(), &kept));
    client.shutdown().await.unwrap();
    let checks = Vec::from_iter(checked.rest().iter().map(|check| (text(check), check.checks())));
    for expected in [("undone", 0), ("kept", 0), ("kept", 1)] {
        assert!(checks.contains(&(expected.0.into(), expected.1)), "{checks:?}");
    }
    assert!(deliveries.rest().iter().all(|other| other.id() == delivery.id()));
}

#[tokio::test]
async fn a_transaction_is_not_checked_while_it_runs_nor_beyond_the_limit() {
    let scene = Scene::new().await;
    let (client, mut deliveries, mut checked) = start(&scene, 1).await;
    let (publisher, signal) = (out(&client), Arc::new(Notify::new()));
    let slow = scene.message("slow").with_property("check-0", "rollback");
    let slow = publisher.publish_in_transaction("pay", slow, Script::CommitAfter(signal.clone()));
    let others = async {
        let hopeless = scene.message("hopeless").with_property("check-1", "commit");
        publisher.publish_in_transaction("pay", hopeless, Script::Say(Outcome::Unknown)).await.unwrap();
        assert_eq!(checked.texts(1).await, ["hopeless"]);
        signal.notify_one();
    };
    let (slow, ()) = tokio::join!(biased; slow, others);
    assert!(slow.unwrap().is_settled);
    assert_eq!(deliveries.texts(1).await, ["slow"]);
    let later = scene.message("later").with_property("check-0", "commit");
    publisher.publish_in_transaction("pay", later, Script::Say(Outcome::Unknown)).await.unwrap();
    let mut next = checked.texts(1).await;
    // Real RocketMQ may ask again after the commit, about a message that it has asked about in vain.
    if next == ["slow"] && std::env::var("CLIENT_BROKER").is_ok_and(|broker| broker == "rocketmq") {
        next = checked.texts(1).await;
    }
    assert_eq!((next, deliveries.texts(1).await), (vec!["later".into()], vec!["later".into()]));
    client.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_wrong_executor_or_parameter_sends_nothing() {
    let scene = Scene::new().await;
    let (client, ..) = start(&scene, 5).await;
    let error = out(&client).publish_in_transaction("refund", scene.message(""), ()).await.unwrap_err();
    assert_eq!(error.to_string(), r#"there is no executor called "refund"; the executors are ["pay"]"#);
    let error = out(&client).publish_in_transaction("pay", scene.message(""), 7).await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidMessage && error.to_string().ends_with("Script"), "{error}");
    client.shutdown().await.unwrap();
    let plain = scene.builder(&[]).start().await.unwrap();
    let error = out(&plain).publish_in_transaction("pay", scene.message(""), ()).await.unwrap_err();
    assert!(error.to_string().contains("messageType: TRANSACTION"), "{error}");
}
