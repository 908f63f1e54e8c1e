//! The commands that manage a running broker.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Broker, Expect, Home, assert_mentions, dial, read_until_closed};

/// Sends a persistent message that has a key.
fn send(broker: &Broker<'_>, queue: &str, key: &str) {
    broker.client(&format!("send {queue} {key} --header KEYS={key}")).succeeds();
}

fn states(broker: &Broker<'_>, key: &str) -> Vec<String> {
    let found = broker.client(&format!("find {key} --json")).json();
    let describe = |place: &Value| format!("{} {}", place["name"].as_str().unwrap(), place["state"].as_str().unwrap());
    found["items"][0]["places"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn one_command_makes_the_first_administrator() {
    let home = Home::new();
    let broker = home.serve("--vhosts shop");
    broker.client_given("users add ops --admin", "\u{feff}密-word\r\n").succeeds();
    assert_mentions(&broker.client_given("users add ops", "other").fails(), &["exists"]);
    broker.stop();
    let broker = home.serve("--vhosts shop --builtin-accounts false");
    assert_eq!(broker.client("users").exits(), Some(5));
    let shown = broker.client("users show ops --json --url").arg(broker.url_as("http", "ops:密-word")).json();
    assert_eq!(
        (&shown["tags"], shown["permissions"].as_array().unwrap().len(), shown.get("password_hash")),
        (&json!(["administrator"]), 2, None)
    );
}

#[test]
fn a_stored_guest_replaces_the_login_that_adds_it() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client_given("users add guest --admin", "new").succeeds();
    assert_eq!(broker.client("queues").exits(), Some(5));
    broker.client("queues create q --url").arg(broker.url_as("http", "guest:new")).succeeds();
}

#[test]
fn passwords_permissions_and_keys_are_changed() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client_given("users add app", "first").succeeds();
    broker.client_given("users password app", "second").succeeds();
    broker.client("users permit app --configure ^own$ --write .*").succeeds();
    broker.client_given("users add-key app AK", "hush").succeeds();
    let send = |queue: &str| broker.client(&format!("send {queue} x --url {}", broker.url_as("amqp", "app:second")));
    send("own").succeeds();
    assert_mentions(&send("other").fails(), &["configure access", "other"]);
    assert_mentions(&broker.client("users").succeeds(), &["app", "AK"]);
    broker.client("users revoke app").succeeds();
    assert_mentions(&send("own").fails(), &["530"]);
    broker.client("users delete app").succeeds();
    assert_eq!(broker.client("users show app").exits(), Some(6));
    assert!(!broker.log().contains("hush") && !broker.log().contains("second"));
}

#[test]
fn exit_codes_tell_failures_apart() {
    let home = Home::new();
    let broker = home.serve("");
    send(&broker, "q", "k");
    for (line, code) in [
        ("queues show q", 0),
        ("queues delete q --if-empty", 1),
        ("queues --url ftp://x", 2),
        ("queues show missing", 6),
        ("find nothing", 6),
        ("topics --vhost missing", 6),
    ] {
        assert_eq!(broker.client(line).exits(), Some(code), "{line}");
    }
    let mut late = broker.client("queues");
    broker.stop();
    assert_eq!(late.exits(), Some(3));
}

#[test]
fn queues_are_listed_browsed_paused_and_purged() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("queues create 订单 --type quorum --argument x-max-length=5").succeeds();
    broker.client("send 订单").arg("one\n\u{202e}two").succeeds();
    broker.client("queues pause 订单").succeeds();
    let table = broker.client("queues").succeeds();
    assert_eq!(
        table.lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>(),
        ["/", "订单", "quorum", "1", "0", "0", "yes"]
    );
    assert_mentions(&broker.client("queues browse 订单").succeeds(), &[r"one\n\u{202e}two"]);
    broker.client("queues purge 订单").succeeds();
    let queue = broker.client("queues show 订单 --json").json();
    assert_eq!((&queue["messages"], &queue["arguments"]["x-max-length"]), (&json!(0), &json!(5)));
}

#[test]
fn a_durable_subscriber_shows_its_lag_and_skips_ahead() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("topics create news --partitions 2 --retention 1h").succeeds();
    let frames = "CONNECT\nclient-id:c\n\n\0SUBSCRIBE\ndestination:/topic/news\nid:1\nactivemq.subscriptionName:s\n\n\0DISCONNECT\nreceipt:r\n\n\0";
    read_until_closed(dial(broker.address("stomp"), frames.as_bytes()));
    broker.client("send tag a b --exchange news").succeeds();
    assert_mentions(
        &broker.client("topics show news").succeeds(),
        &["partitions   2", "messages     2", "jms.durable.c.s"],
    );
    assert_eq!(broker.client("groups --json").json()[0]["lag"], 2);
    assert_eq!(broker.client("groups reset jms.durable.c.s --to 1h --json").json()["skipped"], 0);
    assert_eq!(broker.client("groups reset jms.durable.c.s --to LATEST --json").json()["skipped"], 2);
    assert_eq!(broker.client("groups show jms.durable.c.s --json").json()["lag"], 0);
}

#[test]
fn a_dead_letter_is_found_redriven_and_consumed_and_its_story_outlives_a_crash() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("queues create dead").succeeds();
    broker.client("queues create q --argument x-max-length=1 --argument x-dead-letter-exchange= --argument x-dead-letter-routing-key=dead").succeeds();
    ["first", "second"].into_iter().for_each(|key| send(&broker, "q", key));
    assert_eq!(states(&broker, "first"), ["q dead_lettered", "dead waiting"]);
    assert_eq!(broker.client("redrive dead").exits(), Some(1), "the queue is full");
    broker.client("receive q -n 1").succeeds();
    assert_eq!(broker.client("redrive dead --json").json()["redriven"], 1);
    assert_eq!(broker.client("receive q -n 1").succeeds(), "first\n");
    assert_mentions(&broker.client("find first").succeeds(), &["maxlen", "guest, 127.0.0.1:"]);
    drop(broker);
    assert_eq!(states(&home.serve(""), "first"), ["q dead_lettered", "dead redriven", "q consumed"]);
}

#[test]
fn serve_starts_from_a_backup_of_a_broker_under_load() {
    let (home, other) = (Home::new(), Home::new());
    let broker = home.serve("");
    broker.client_given("users add ops --admin", "word").succeeds();
    send(&broker, "kept", "k");
    let mut load = broker.client("bench --duration 3s --size 8KiB").spawn().unwrap();
    crate::support::wait_until("the load to begin", || broker.client("queues show bench").exits() == Some(0));
    broker.client("backup").arg(other.path("data")).succeeds();
    assert!(load.wait().unwrap().success());
    assert_mentions(&broker.client("backup").arg(other.path("data")).fails(), &["not an empty folder"]);
    assert_eq!(other.path("data").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    other.command("check").succeeds();
    let copy = other.serve("");
    assert_eq!(states(&copy, "k"), ["kept waiting"]);
    assert_eq!(copy.client("receive kept -n 1 --url").arg(copy.url_as("amqp", "ops:word")).succeeds(), "k\n");
}

#[test]
fn completions_know_the_commands() {
    assert_mentions(&Home::new().command("completions bash").succeeds(), &["redrive", "--dry-run"]);
}
