//! `start`, `stop` and `status`.

use std::net::TcpListener;

use rustix::process::{Pid, Signal, getsid, kill_process};
use serde_json::json;

use crate::support::{Expect, Home, assert_healthy, assert_mentions, wait_until};

fn status_code(home: &Home) -> Option<i32> {
    home.command("status").output().unwrap().status.code()
}

#[test]
fn start_returns_once_it_serves_and_stop_once_it_has_ended() {
    let home = Home::new();
    assert_eq!(status_code(&home), Some(3));
    assert!(!home.path("data").exists());

    let started = home.command("start --json --vhosts a,b").json();
    assert_healthy(started["listeners"]["http"]["address"].as_str().unwrap());
    home.command(&format!("send q kept --url {}/b", started["listeners"]["amqp"]["url"].as_str().unwrap())).succeeds();
    assert_eq!(home.command("status --json").json(), started);
    let pid = Pid::from_raw(started["pid"].as_i64().unwrap() as i32);
    assert_eq!(getsid(pid).ok(), pid);

    assert_mentions(&home.command("stop").succeeds(), &["Stopped"]);
    assert_eq!(status_code(&home), Some(3));
    assert_mentions(&home.read("data/logs/junctionmq.log"), &["serving", "stopped"]);
    let broker = home.serve("--vhosts b");
    assert_eq!(home.command(&format!("receive q -n 1 --url {}/b", broker.url("amqp"))).succeeds(), "kept\n");
}

#[test]
fn status_follows_the_role_of_a_node() {
    let homes = [Home::new(), Home::new()];
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap());
    let start = |node: usize| {
        let line = format!("start --node {} --cluster 1={},2={}", node + 1, ports[0], ports[1]);
        homes[node].command(&line).env("JUNCTIONMQ_CLUSTER_SECRET", "long and random").succeeds()
    };
    assert_mentions(&start(0), &["listens on", "Waiting for its cluster."]);
    assert_eq!(status_code(&homes[0]), Some(4));

    start(1);
    wait_until("a leader and a follower", || {
        let shown = homes.each_ref().map(|home| home.command("status --json").output().unwrap());
        let has = |role| shown.iter().any(|it| String::from_utf8_lossy(&it.stdout).contains(role));
        shown.iter().all(|it| it.status.success()) && has(r#""role":"leader""#) && has(r#""role":"follower""#)
    });

    homes[1].command("stop").succeeds();
    wait_until("the first node to lack a majority", || status_code(&homes[0]) == Some(4));
    homes[0].command("stop").succeeds();
}

#[test]
fn start_relays_the_reason_why_the_broker_did_not_start() {
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    home.write("mq.toml", format!("[listeners.http]\nport = {}", taken.local_addr().unwrap().port()));
    let in_foreground = home.command("serve --config mq.toml").fails();
    for _ in 0..2 {
        assert_eq!(home.command("start --config mq.toml").fails(), in_foreground);
    }
}

#[test]
fn of_several_starts_at_once_exactly_one_succeeds() {
    let home = Home::new();
    let starts = [(); 4].map(|()| home.command("start").spawn().unwrap());
    let outputs = starts.map(|start| start.wait_with_output().unwrap());
    let failures: Vec<_> = outputs.iter().filter(|output| !output.status.success()).collect();
    assert_eq!(failures.len(), 3);
    for failure in failures {
        let error = String::from_utf8_lossy(&failure.stderr);
        assert!(error.contains("locked") && error.lines().count() == 1, "{error}");
    }
    home.command("stop").succeeds();
}

#[test]
fn what_a_killed_broker_leaves_behind_is_not_taken_for_a_running_one() {
    let home = Home::new();
    let mut state = home.command("start --json").json();
    kill_process(Pid::from_raw(state["pid"].as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    wait_until("the broker to die", || status_code(&home) == Some(3));

    // Its pid now belongs to another process: the broker of another folder.
    let other_home = Home::new();
    let other = other_home.serve("");
    state["pid"] = json!(other.pid().as_raw_pid());
    home.write("data/broker.run", state.to_string());
    assert_mentions(&home.command("stop").succeeds(), &["No broker is running"]);
    assert_healthy(other.address("http"));

    home.command("start").succeeds();
    home.command("stop").succeeds();
}

#[test]
fn stop_finds_a_foreground_broker_through_its_configuration_file() {
    let home = Home::new();
    let broker = home.serve_configured("data = '数据 folder'");
    home.command("stop --config mq.toml").succeeds();
    assert!(broker.wait().success());
}

#[test]
fn stop_gives_up_on_a_broker_that_does_not_end() {
    let home = Home::new();
    let broker = home.serve("");
    kill_process(broker.pid(), Signal::STOP).unwrap();
    assert_mentions(&home.command("stop --timeout 100ms").fails(), &["still runs", "kill -9"]);
}
