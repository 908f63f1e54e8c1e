//! `send` and `receive`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Expect, Home, assert_mentions};

#[test]
fn arguments_arrive_in_order_and_a_count_leaves_the_rest_untouched() {
    let home = Home::new();
    let broker = home.serve("");
    assert_eq!(broker.client("send 订单 one 二 three").succeeds(), "Sent 3 messages.\n");
    assert_eq!(broker.client("receive 订单 -n 2").succeeds(), "one\n二\n");
    let last = broker.client("receive 订单 -n 1 --json").json();
    assert_eq!((&last["body"], &last["redelivered"]), (&json!("three"), &json!(false)));
    assert_mentions(&broker.client("receive 订单 -n 1 -t 100ms").fails(), &["after 0 of 1"]);
    assert_eq!(broker.client("receive 订单 -t 100ms").succeeds(), "");
}

#[test]
fn each_line_of_standard_input_is_a_message() {
    let home = Home::new();
    let broker = home.serve("");
    let lines: String = (0..5000).map(|number| format!("line {number}\n")).collect();
    home.write("lines", &lines);
    let sent = broker.client("send q --json").stdin(File::open(home.path("lines")).unwrap()).json();
    assert_eq!(sent, json!({ "sent": 5000 }));
    let mut receiver = broker.client("receive q -t 60s").spawn().unwrap();
    let mut received = String::new();
    receiver.stdout.as_mut().unwrap().take(lines.len() as u64).read_to_string(&mut received).unwrap();
    receiver.kill().unwrap();
    receiver.wait().unwrap();
    assert_eq!(received, lines);
}

#[test]
fn a_line_is_sent_while_its_pipe_stays_open() {
    let home = Home::new();
    let broker = home.serve("");
    let mut sender = broker.client("send q").stdin(Stdio::piped()).spawn().unwrap();
    sender.stdin.as_mut().unwrap().write_all(b"early\n").unwrap();
    assert_eq!(broker.client("receive q -n 1").succeeds(), "early\n");
    assert!(sender.wait().unwrap().success());
}

#[test]
fn files_arrive_byte_for_byte_and_overwrite_nothing() {
    let home = Home::new();
    let broker = home.serve("");
    let large: Vec<u8> = (0..3_000_000_u32).map(|index| (index % 251) as u8).collect();
    home.write("large", &large);
    home.write("empty", "");
    home.write("out/00000007", "mine");
    broker.client("send q --file large empty -").stdin(File::open(home.path("large")).unwrap()).succeeds();
    assert_eq!(broker.client("receive q -n 2 --output out").succeeds(), "out/00000008\nout/00000009\n");
    assert!(fs::read(home.path("out/00000008")).unwrap() == large);
    assert_eq!([home.read("out/00000007"), home.read("out/00000009")], ["mine", ""]);
    assert!(broker.client("receive q -n 1 --raw").output().unwrap().stdout == large);
}

#[test]
fn properties_travel_and_a_selector_picks_by_them() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("send q other -H region=west").succeeds();
    broker.client("send q mine -H region=东 --priority 7 --ttl 1h --content-type text/csv --transient").succeeds();
    let properties = json!({
        "content_type": "text/csv", "delivery_mode": 1, "expiration": "3600000", "headers": { "region": "东" }, "priority": 7,
    });
    assert_eq!(
        broker.client("receive q -n 1 --json --selector region='东'").json(),
        json!({ "body": "mine", "exchange": "", "routing_key": "q", "redelivered": false, "properties": properties })
    );
}

#[test]
fn a_delayed_message_is_overtaken() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("send q later --delay 1h").succeeds();
    broker.client("send q now").succeeds();
    assert_eq!(broker.client("receive q -n 1").succeeds(), "now\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_message_that_cannot_be_written_out_stays_in_its_queue() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("send q precious").succeeds();
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_mentions(&broker.client("receive q").stdout(full).fails(), &["cannot write"]);
    assert_eq!(broker.client("receive q -n 1").succeeds(), "precious\n");
}

#[test]
fn a_send_that_goes_nowhere_fails_and_says_why() {
    let home = Home::new();
    let broker = home.serve("");
    assert_mentions(&broker.client("send key x --exchange amq.topic").fails(), &["no queue is bound"]);
    assert_mentions(&broker.client("send key x --exchange missing").fails(), &["404", "missing"]);
    assert_mentions(&broker.client("send q x --file missing").fails(), &["cannot read missing"]);
    let to_http = format!("send q x --url amqp://{}", broker.address("http"));
    assert_mentions(&home.command(&to_http).fails(), &["does not answer in AMQP"]);
    let error = home.command("send q x --url amqp://me:secret@127.0.0.1:port").fails();
    assert!(error.contains("no valid host and port") && !error.contains("secret"), "{error}");
}
