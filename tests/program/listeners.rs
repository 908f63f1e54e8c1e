//! Ports: which are open, what they speak, and how they bear too many connections.

use std::io::Read;

use junctionmq_amqp::wire::PROTOCOL_HEADER;

use crate::support::{
    BINARY, Expect, HEALTH_REQUEST, Home, assert_healthy, assert_mentions, dial, read_until_closed, wait_until,
};

#[test]
fn the_file_adds_listeners_and_switches_them_off() {
    let home = Home::new();
    let broker = home.serve_configured("[listeners.amqp]\nenabled = false\n[listeners.second]\nprotocol = 'amqp'");
    assert_eq!(home.command("status --json").json()["listeners"].get("amqp"), None);
    home.command("send q hello --url").arg(broker.url("second")).succeeds();
}

#[test]
fn the_shared_port_detects_amqp() {
    let home = Home::new();
    let broker = home.serve("");
    home.command(&format!("send q hello --url amqp://{}", broker.address("openwire"))).succeeds();
    assert_eq!(broker.client("receive q -n 1").succeeds(), "hello\n");
}

#[test]
fn the_shared_port_detects_openwire() {
    let home = Home::new();
    let broker = home.serve("");
    // A WireFormatInfo: size, type, magic, version 12, and no properties.
    let mut stream = dial(broker.address("openwire"), b"\0\0\0\x0e\x01ActiveMQ\0\0\0\x0c\0");
    let mut answer = [0; 13];
    stream.read_exact(&mut answer).unwrap();
    assert_eq!(&answer[4..], b"\x01ActiveMQ");
}

#[test]
fn stomp_clients_land_in_their_listeners_namespace() {
    let home = Home::new();
    let broker = home.serve_configured("vhosts = ['shop']\n[listeners.openwire]\nnamespace = 'shop'");
    for (listener, vhost) in [("stomp", ""), ("openwire", "shop")] {
        let frames = format!("CONNECT\n\n\0SEND\ndestination:/queue/q\n\nby {listener}\0DISCONNECT\nreceipt:end\n\n\0");
        let answer = read_until_closed(dial(broker.address(listener), frames.as_bytes()));
        assert_mentions(&answer, &["CONNECTED", "receipt-id:end"]);
        let received = home.command(&format!("receive q -n 1 --url {}/{vhost}", broker.url("amqp"))).succeeds();
        assert_eq!(received, format!("by {listener}\n"));
    }
}

#[test]
fn the_shared_port_closes_on_other_protocols_and_logs_why() {
    let home = Home::new();
    let broker = home.serve("");
    for (greeting, reason) in [(HEALTH_REQUEST, "speaks none of"), (b"\x16\x03\x01", "began TLS")] {
        assert_eq!(read_until_closed(dial(broker.address("openwire"), greeting)), "");
        broker.wait_for_log(reason);
    }
}

#[test]
fn connections_past_the_limit_are_closed_while_health_still_answers() {
    let home = Home::new();
    let broker = home.serve("--max-connections 2");
    let held = [(); 2].map(|()| {
        let mut stream = dial(broker.address("amqp"), &PROTOCOL_HEADER);
        stream.read_exact(&mut [0; 8]).unwrap();
        stream
    });
    assert_eq!(read_until_closed(dial(broker.address("amqp"), b"")), "");
    broker.wait_for_log("2 are open, which is max_connections");
    assert_healthy(broker.address("http"));
    drop(held);
    wait_until("a place to be free", || broker.client("send q hello").output().unwrap().status.success());
}

#[test]
fn it_raises_its_limit_on_open_files_and_says_when_that_is_not_enough() {
    let home = Home::new();
    let broker = home.launch(home.program("sh").args(["-c", "ulimit -Sn 64; ulimit -Hn 1000; exec \"$0\"", BINARY]));
    assert_mentions(&broker.log(), &["room for 744 connections"]);
    let _held: Vec<_> = (0..100).map(|_| dial(broker.address("amqp"), b"")).collect();
    broker.client("send q hello").succeeds();
    assert!(!broker.log().contains("cannot accept"));
}

#[cfg(target_os = "linux")]
#[test]
fn accepting_resumes_after_running_out_of_files() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let home = Home::new();
    let broker = home.serve("");
    prlimit(Some(broker.pid()), Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();
    let held: Vec<_> = (0..64).map(|_| dial(broker.address("amqp"), b"")).collect();
    broker.wait_for_log("Too many open files");
    drop(held);
    broker.client("send q hello").succeeds();
}
