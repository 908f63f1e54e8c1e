//! Policies on queues, topics and exchanges that exist, and on those that come later.

use std::time::Duration;

use junctionmq_message::Value;

use super::*;
use crate::PolicyKind::Regular;
use crate::{ApplyTo, BindingSpec, ExchangeSpec, Operator, Policy, PolicyKind, TopicSpec};

fn operator(rig: &Rig) -> Operator {
    Operator { engine: rig.engine.clone() }
}

fn policy(name: &str, pattern: &str, definition: impl Into<Table>) -> Policy {
    Policy { name: name.into(), pattern: pattern.into(), definition: definition.into(), ..Policy::default() }
}

fn put(rig: &Rig, kind: PolicyKind, policy: Policy) {
    operator(rig).put_policy("/", policy.check(kind).unwrap()).unwrap();
}

/// Looks at a queue without counting as its use.
fn inspect<T>(rig: &Rig, name: &str, read: impl FnOnce(&crate::model::queue::Queue) -> T) -> Option<T> {
    let core = rig.engine.lock();
    core.model.queues.values().find(|queue| &*queue.name == name).map(|queue| read(queue))
}

#[test]
fn lowered_limit_trims_a_backlog_in_slices_and_holds_after_a_crash() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.declare("dead", Table::new());
    peer.send("q", 0..400);
    drop(peer);
    let rig = rig.restart();
    let keys = [
        ("max-length", 3.into()),
        ("dead-letter-exchange", "".into()),
        ("dead-letter-routing-key", Value::from("dead")),
    ];
    put(&rig, Regular, policy("cap", "^q$", keys));
    (0..12).for_each(|_| _ = rig.engine.lock().work());
    assert!((200..400).contains(&inspect(&rig, "q", |queue| queue.ready()).unwrap()));
    rig.engine.flush();
    let rig = rig.crash();
    assert_eq!((rig.contents("q"), rig.contents("dead")), (texts(397..400), texts(0..397)));
}

#[test]
fn change_reaches_many_queues_in_slices_and_a_new_queue_at_once() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    (0..100).for_each(|index| peer.declare(&format!("q{index}"), Table::new()));
    let capped = || rig.engine.lock().model.queues.values().filter(|queue| queue.rules.max_length.is_some()).count();
    put(&rig, Regular, policy("cap", "^(?!amq\\.)", [("max-length", 1)]));
    peer.session.lock().ensure_queue("by-use").unwrap();
    assert_eq!(capped(), 1);
    rig.engine.lock().work();
    assert!(capped() < 10);
    rig.run();
    assert_eq!(capped(), 101);
    operator(&rig).delete_policy("/", Regular, "cap").unwrap();
    rig.run();
    assert_eq!(capped(), 0);
}

#[test]
fn random_policies_give_the_lowest_limit_of_argument_and_the_two_that_rank_highest() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new();
        let queues = [("ab", "classic", 50), ("b", "quorum", 90), ("ca", "classic", 99)];
        for (name, kind, limit) in queues {
            rig.connect().declare(name, [("x-queue-type", Value::from(kind)), ("x-max-length", limit.into())]);
        }
        rig.run();
        let mut stored = std::collections::BTreeMap::new();
        for _ in 0..30 {
            let (kind, name) = ([Regular, PolicyKind::Operator][random.usize(..2)], random.char('p'..='s').to_string());
            match random.u8(..10) {
                0 => rig = rig.crash(),
                1..4 => {
                    let deleted = operator(&rig).delete_policy("/", kind, &name);
                    assert_eq!(deleted.is_ok(), stored.remove(&(kind as u8, name)).is_some(), "seed {seed}");
                }
                _ => {
                    let mut new = policy(
                        &name,
                        &random.char('a'..='c').to_string(),
                        [("max-length", random.i64(..100).rem_euclid(100))],
                    );
                    new.priority = random.i64(-1..2);
                    new.apply_to = [ApplyTo::All, ApplyTo::QuorumQueues, ApplyTo::Exchanges][random.usize(..3)];
                    put(&rig, kind, new.clone());
                    stored.insert((kind as u8, name), new);
                }
            }
            rig.run();
            for (name, queue_kind, limit) in queues {
                let covers = |to| to == ApplyTo::All || to == ApplyTo::QuorumQueues && queue_kind == "quorum";
                let best = |kind| {
                    let of_kind = stored.iter().filter(|(key, _)| key.0 == kind).map(|(_, policy)| policy);
                    let matching = of_kind.filter(|policy| name.contains(&policy.pattern) && covers(policy.apply_to));
                    matching.min_by_key(|policy| -policy.priority)?.definition.get("max-length")?.as_int()
                };
                let expected = [best(0), best(1)].into_iter().flatten().fold(i64::from(limit), i64::min);
                assert_eq!(
                    inspect(&rig, name, |queue| queue.rules.max_length),
                    Some(Some(expected as u64)),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn expires_counts_from_the_policy_and_ends_with_it() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    ["doomed", "spared"].into_iter().for_each(|name| peer.declare(name, Table::new()));
    rig.wait(5000);
    put(&rig, Regular, policy("idle", "", [("expires", 1000)]));
    rig.run();
    rig.wait(999);
    assert!(inspect(&rig, "doomed", |_| ()).is_some());
    put(&rig, Regular, policy("idle", "doomed", [("expires", 1000)]));
    rig.run();
    rig.wait(2);
    assert_eq!(["doomed", "spared"].map(|name| inspect(&rig, name, |_| ()).is_some()), [false, true]);
}

#[test]
fn arguments_name_the_dead_letter_place_and_a_redeclare_ignores_the_policy() {
    let rig = Rig::new();
    let keys = [
        ("message-ttl", 10.into()),
        ("dead-letter-exchange", "".into()),
        ("dead-letter-routing-key", Value::from("other")),
    ];
    put(&rig, Regular, policy("short", "^q", keys));
    let mut peer = rig.connect();
    ["dead", "other"].into_iter().for_each(|name| peer.declare(name, Table::new()));
    (0..2).for_each(|_| peer.declare("q1", dead_letters_to("dead")));
    peer.session.lock().ensure_queue("q2").unwrap();
    peer.send("q1", ["a"]);
    peer.send("q2", ["b"]);
    rig.wait(11);
    assert_eq!((rig.contents("dead"), rig.contents("other")), (texts(["a"]), texts(["b"])));
}

#[test]
fn topic_keeps_the_lower_of_its_own_and_its_policys_retention_in_place_of_the_brokers() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    let own = TopicSpec { max_age: Some(Duration::from_secs(60)), ..TopicSpec::new(1) };
    peer.session.lock().declare_topic("own", own).unwrap();
    peer.session.lock().declare_topic("plain", TopicSpec::new(1)).unwrap();
    put(&rig, Regular, Policy { apply_to: ApplyTo::Streams, ..policy("week", "", [("max-age", "7D")]) });
    rig.run();
    ["own", "plain"].into_iter().for_each(|topic| _ = peer.publish(Target::Exchange(topic), persistent("m")));
    let kept = || ["own", "plain"].map(|name| inspect(&rig, name, |queue| queue.ready()).unwrap());
    rig.wait(4 * 86_400_000);
    assert_eq!(kept(), [0, 1]);
    operator(&rig).delete_policy("/", Regular, "week").unwrap();
    rig.run();
    assert_eq!(kept(), [0, 0]);
}

#[test]
fn alternate_exchange_outlives_an_adopted_declaration_and_a_restart() {
    let rig = Rig::new();
    put(&rig, Regular, policy("catch", "^orders$", [("alternate-exchange", "amq.fanout")]));
    let mut peer = rig.connect();
    peer.declare("lost", Table::new());
    let binding =
        BindingSpec { source: "amq.fanout", destination: Target::Queue("lost"), key: "", arguments: Table::new() };
    peer.session.lock().bind(binding).unwrap();
    peer.session.lock().ensure_exchange("orders").unwrap();
    peer.session
        .lock()
        .declare_exchange("orders", ExchangeSpec { durable: true, ..ExchangeSpec::new("direct") })
        .unwrap();
    peer.publish(Target::Exchange("orders"), persistent("before"));
    drop(peer);
    let rig = rig.restart();
    rig.connect().publish(Target::Exchange("orders"), persistent("after"));
    assert_eq!(rig.contents("lost"), ["before", "after"]);
}
