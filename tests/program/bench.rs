//! `bench`: that it moves the messages that it reports. How fast is no matter for a test.

use serde_json::{Value, json};

use crate::support::{Expect, Home, assert_mentions};

fn counts(report: &Value) -> Value {
    json!([report["published"]["messages"], report["consumed"]["messages"], report["waiting"]])
}

#[test]
fn every_message_is_confirmed_and_received_on_each_type_of_queue() {
    let home = Home::new();
    let broker = home.serve("");
    for (kind, consumers, left) in [("classic", 4, 0), ("quorum", 2, 0), ("stream", 2, 1001)] {
        let load = format!("--queue {kind} --queue-type {kind} --queues 2 --publishers 3 --consumers {consumers}");
        let report = broker.client(&format!("bench {load} --count 1001 --in-flight 50 --json")).json();
        assert_eq!(counts(&report), json!([1001, 1001, left]), "{kind}");
        let latency = ["p50", "p90", "p99", "p999", "max"].map(|key| report["consumed"]["latency_ms"][key].as_f64());
        assert!(latency[0] > Some(0.0) && latency.is_sorted(), "{latency:?}");
    }
}

#[test]
fn one_run_leaves_a_backlog_and_others_drain_it() {
    let home = Home::new();
    let broker = home.serve("");
    let run = |flags: &str| counts(&broker.client(&format!("bench --json {flags}")).json());
    assert_eq!(run("--consumers 0 --count 500 --size 100"), json!([500, null, 500]));
    assert_eq!(broker.client("receive bench -n 1 --raw").output().unwrap().stdout.len(), 100);
    assert_eq!(run("--publishers 0 --consumers 3 --count 99"), json!([null, 99, 400]));
    assert_eq!(run("--publishers 0"), json!([null, 400, 0]));
    assert_eq!(run("--publishers 0 --duration 50ms"), json!([null, 0, 0]));
}

#[test]
fn a_rate_caps_what_is_sent_in_a_duration() {
    let home = Home::new();
    let broker = home.serve("");
    let report = broker.client("bench --publishers 2 --rate 100 --duration 1s --json").json();
    assert!((1..=100).contains(&report["published"]["messages"].as_u64().unwrap()), "{report}");
    assert_eq!(report["consumed"]["messages"], report["published"]["messages"]);
}

#[test]
fn a_run_that_cannot_work_fails_and_says_why() {
    let home = Home::new();
    let broker = home.serve("");
    assert_mentions(&broker.client("bench --queues 2 --consumers 1").fails(), &["give each queue"]);
    assert_mentions(&broker.client("bench --size 8").fails(), &["16 bytes"]);
    assert_mentions(&broker.client("bench --publishers 0 --count 1 --timeout 1ms").fails(), &["no progress"]);
    assert_mentions(&broker.client("bench --queue-type quorum").fails(), &["406", "x-queue-type"]);
}
