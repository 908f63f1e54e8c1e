//! Who gets a message, how many at once, and in what order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use junctionmq_client::{Answer, Delivery, ErrorKind};
use tokio::sync::Semaphore;

use crate::support::{Inbox, Scene, out, soon, text};

fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

#[tokio::test]
async fn every_group_gets_every_message_and_its_members_share() {
    let scene = Scene::new().await;
    let (report, mut all) = scene.listening("report").await;
    let (mut shared, mut members) = (Inbox::new(), Vec::new());
    for member in 0..2 {
        let sender = shared.sender.clone();
        let listener = move |delivery: Delivery| {
            sender.send((member, text(&delivery))).unwrap();
            async { Answer::Commit }
        };
        let builder = scene.builder(&["stock, allocation: circle"]);
        members.push(builder.listen("stock", &scene.topic, "*", listener).start().await.unwrap());
    }
    // RocketMQ's members take a moment to divide the queues, and may repeat a message meanwhile.
    let in_one_round = soon("both members to get a share", async {
        for round in 1.. {
            let bodies = numbers(round * 1000..round * 1000 + 40);
            scene.publish_all(&out(&report), bodies.iter().map(|body| scene.message(body))).await;
            assert_eq!(all.texts(40).await, bodies);
            let mut takers = BTreeMap::<_, BTreeSet<_>>::new();
            while takers.len() < 40 {
                let (member, body) = shared.next().await;
                bodies.contains(&body).then(|| takers.entry(body).or_default().insert(member));
            }
            let kinds = BTreeSet::from_iter(takers.into_values());
            if kinds.len() > 1 && kinds.iter().all(|members| members.len() == 1) {
                return kinds;
            }
        }
        unreachable!()
    });
    assert_eq!(in_one_round.await, [[0].into(), [1].into()].into());
    for client in members.into_iter().chain([report]) {
        client.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_group_gets_what_was_published_while_it_was_away_and_nothing_twice() {
    let scene = Scene::new().await;
    let (client, mut inbox) = scene.listening("stock").await;
    scene.publish_all(&out(&client), (10..20).map(|number| scene.message(number))).await;
    assert_eq!(inbox.texts(10).await, numbers(10..20));
    client.shutdown().await.unwrap();
    let sender = scene.builder(&[]).start().await.unwrap();
    scene.publish_all(&out(&sender), (20..30).map(|number| scene.message(number))).await;
    let (client, mut inbox) = scene.listening("stock").await;
    assert_eq!(inbox.texts(10).await, numbers(20..30));
    client.shutdown().await.unwrap();
    assert!(inbox.rest().is_empty());
}

#[tokio::test]
async fn every_member_of_a_broadcast_gets_new_messages_and_its_own_retries() {
    let scene = Scene::new().await;
    let sender = scene.builder(&[]).start().await.unwrap();
    let (earlier, mut seen) = scene.listening("report").await;
    out(&sender).publish(scene.message("old")).await.unwrap();
    seen.next().await;
    let (calm, mut calm_inbox) = scene.listening("cache, broadcast: true").await;
    let mut failing_inbox = Inbox::new();
    let listener =
        failing_inbox.answering(|delivery| if delivery.retries() == 0 { Answer::Retry } else { Answer::Commit });
    let failing = scene.builder(&["cache, broadcast: true"]).listen("cache", &scene.topic, "*", listener);
    let failing = failing.start().await.unwrap();
    scene.publish_all(&out(&sender), (1..4).map(|number| scene.message(number))).await;
    assert_eq!(failing_inbox.texts(6).await, ["1", "1", "2", "2", "3", "3"]);
    assert_eq!(calm_inbox.texts(3).await, ["1", "2", "3"]);
    for client in [sender, earlier, calm, failing] {
        client.shutdown().await.unwrap();
    }
    assert!(calm_inbox.rest().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_of_one_key_keep_their_order_among_members_and_through_a_retry() {
    let scene = Scene::new().await;
    let (mut inbox, mut members) = (Inbox::new(), Vec::new());
    for _ in 0..2 {
        let sender = inbox.sender.clone();
        let listener = move |delivery: Delivery| {
            let sender = sender.clone();
            async move {
                let number: u32 = text(&delivery).parse().unwrap();
                for _ in 0..number * 7 % 11 {
                    tokio::task::yield_now().await;
                }
                if number == 20 && delivery.retries() == 0 {
                    return Answer::Retry;
                }
                sender.send((delivery.order_key().unwrap().to_owned(), number)).unwrap();
                Answer::Commit
            }
        };
        let builder = scene.builder(&["stock, ordered: true"]);
        members.push(builder.listen("stock", &scene.topic, "*", listener).start().await.unwrap());
    }
    let publisher = out(&members[1]);
    let keyed = |number: u32| scene.message(number).with_order_key(format!("customer-{}", number % 5));
    let mut next = BTreeMap::new();
    for (round, member) in [0..100, 100..200].into_iter().zip(members) {
        scene.publish_all(&publisher, round.clone().map(keyed)).await;
        // A handover may repeat a message, but never lets one come early.
        while next.values().sum::<u32>() < round.end {
            let (key, number) = inbox.next().await;
            let expected = next.entry(key).or_insert(0);
            assert!(number / 5 <= *expected, "{number} overtook another");
            *expected += u32::from(number / 5 == *expected);
        }
        member.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn concurrency_is_bounded_and_a_shutdown_finishes_only_the_work_in_hand() {
    let scene = Scene::new().await;
    let (mut begun, mut follow_ups, gate) = (Inbox::new(), Inbox::new(), Arc::new(Semaphore::new(0)));
    let done_topic = format!("{}_DONE", scene.topic);
    let report =
        scene.builder(&["report"]).listen("report", &done_topic, "*", follow_ups.listener()).start().await.unwrap();
    let builder = scene.builder(&["stock, concurrency: 3"]);
    let shared = (begun.sender.clone(), gate.clone(), builder.publisher("out").unwrap(), done_topic);
    let listener = move |delivery: Delivery| {
        let (begun, gate, publisher, topic) = shared.clone();
        async move {
            begun.send(delivery.clone()).unwrap();
            drop(gate.acquire().await);
            publisher.publish(junctionmq_client::Message::new(topic, text(&delivery))).await.map(|_| Answer::Commit)
        }
    };
    let client = builder.listen("stock", &scene.topic, "*", listener).start().await.unwrap();
    let publisher = out(&client);
    scene.publish_all(&publisher, (10..30).map(|number| scene.message(number))).await;
    let in_hand = begun.texts(3).await;
    let (ended, ()) = tokio::join!(biased; client.shutdown(), async { gate.add_permits(1) });
    ended.unwrap();
    assert!(begun.rest().is_empty());
    assert_eq!(follow_ups.texts(3).await, in_hand);
    assert_eq!(publisher.publish(scene.message("late")).await.unwrap_err().kind(), ErrorKind::Closed);

    let (client, mut inbox) = scene.listening("stock").await;
    assert_eq!(
        inbox.texts(17).await,
        Vec::from_iter(numbers(10..30).into_iter().filter(|body| !in_hand.contains(body)))
    );
    client.shutdown().await.unwrap();
    report.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_listener_that_outlasts_the_shutdown_is_reported_and_its_message_comes_again() {
    let mut scene = Scene::new().await;
    let patient = scene.section.clone();
    scene.section.push_str("  shutdownTimeout: 200ms\n");
    let mut begun = Inbox::new();
    let sender = begun.sender.clone();
    let listener = move |delivery: Delivery| {
        sender.send(delivery).unwrap();
        std::future::pending::<Answer>()
    };
    let client = scene.builder(&["stock"]).listen("stock", &scene.topic, "*", listener).start().await.unwrap();
    out(&client).publish(scene.message("slow")).await.unwrap();
    let first = begun.next().await;
    assert_eq!(client.shutdown().await.unwrap_err().kind(), ErrorKind::Unfinished);
    scene.section = patient;
    let (client, mut inbox) = scene.listening("stock").await;
    assert_eq!(inbox.next().await.id(), first.id());
    client.shutdown().await.unwrap();
}
