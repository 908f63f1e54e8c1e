//! What keeps a client from starting.

use junctionmq_client::{ClientBuilder, ErrorKind};

use crate::support::{Inbox, Scene, out};

async fn refusal(builder: ClientBuilder, kind: ErrorKind) -> String {
    let error = builder.start().await.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

#[tokio::test]
async fn a_listener_needs_its_subscriber_and_tags_of_its_own() {
    let (scene, inbox) = (Scene::new().await, Inbox::new());
    let builder = scene.builder(&["stock"]).listen("stok", &scene.topic, "*", inbox.listener());
    assert!(
        refusal(builder, ErrorKind::UnknownName)
            .await
            .contains(r#"no subscriber called "stok"; the subscribers are ["stock"]"#)
    );
    let builder = scene.builder(&["stock"]).listen("stock", &scene.topic, "A||B", inbox.listener());
    let builder = builder.listen("stock", &scene.topic, "B||C", inbox.listener());
    assert!(refusal(builder, ErrorKind::Conflict).await.contains("B||C overlap A||B"));
}

#[tokio::test]
async fn members_of_a_group_in_one_client_must_subscribe_alike() {
    let (scene, inbox) = (Scene::new().await, Inbox::new());
    let builder = scene.builder(&["one, group: same_${RUN}", "other, group: same_${RUN}"]);
    let builder =
        builder.listen("one", &scene.topic, "A", inbox.listener()).listen("other", &scene.topic, "B", inbox.listener());
    let text = refusal(builder, ErrorKind::Conflict).await;
    assert!(text.contains("(A)") && text.contains("(B)"), "{text}");
}

#[tokio::test]
async fn a_member_that_differs_from_a_running_one_is_refused_until_that_has_gone() {
    let (scene, mut inbox) = (Scene::new().await, Inbox::new());
    let member = |tags| scene.builder(&["stock"]).listen("stock", &scene.topic, tags, inbox.listener());
    let (first, differing, alike, successor) = (member("A||B"), member("C"), member("B || A"), member("C"));
    let first = first.start().await.unwrap();
    assert!(refusal(differing, ErrorKind::Conflict).await.contains("must subscribe alike"));
    alike.start().await.unwrap().shutdown().await.unwrap();
    first.shutdown().await.unwrap();
    let successor = successor.start().await.unwrap();
    scene.publish_all(&out(&successor), ["A", "C"].map(|tag| scene.message(tag).with_tag(tag))).await;
    assert_eq!(inbox.texts(1).await, ["C"]);
    successor.shutdown().await.unwrap();
}
