//! The loop under a protocol that echoes lines, on a paused clock.

use std::time::Duration;

use junctionmq_connection::{HANDSHAKE_TIMEOUT, Link, Protocol, run};
use junctionmq_core::{Closed, Event, Session};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

const SECOND: Duration = Duration::from_secs(1);

struct Echo;

impl Protocol for Echo {
    type Reply = ();

    const NAME: &'static str = "echo";

    fn receive(&mut self, input: &[u8], link: &mut Link) -> usize {
        let lines = input.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let act = |line: &[u8]| {
            match line {
                b"hello\n" => link.establish(Some(2 * SECOND), Some(5 * SECOND)),
                b"pause\n" => link.pause(),
                b"wake me\n" => link.wake_at(Some(Instant::now() + SECOND)),
                b"ring\n" => link.bell().notify_one(),
                b"bye\n" => link.close(),
                _ => link.out.extend_from_slice(line),
            }
            line.len()
        };
        lines.map(act).sum()
    }

    fn session(&mut self) -> Option<&mut Session<()>> {
        None
    }

    fn handle(&mut self, _: impl Iterator<Item = Event<()>>, _: &mut Link) {}

    fn heartbeat(&mut self, link: &mut Link) {
        link.out.push(b'.');
    }

    fn wake(&mut self, link: &mut Link) {
        link.out.push(b'!');
    }

    fn session_closed(&mut self, _: Closed, _: &mut Link) {}
}

async fn connect(first_words: &[u8]) -> (DuplexStream, JoinHandle<()>) {
    let (mut client, server) = duplex(1024);
    let task = tokio::spawn(run(server, ([127, 0, 0, 1], 1).into(), Echo, Link::default()));
    client.write_all(first_words).await.unwrap();
    (client, task)
}

async fn read_to_end(client: &mut DuplexStream) -> String {
    let mut received = String::new();
    client.read_to_string(&mut received).await.unwrap();
    received
}

#[tokio::test(start_paused = true)]
async fn traffic_does_not_extend_the_handshake_timeout() {
    let (start, (mut client, _)) = (Instant::now(), connect(b"a\n").await);
    tokio::time::advance(HANDSHAKE_TIMEOUT - SECOND).await;
    client.write_all(b"b\n").await.unwrap();
    assert_eq!(read_to_end(&mut client).await, "a\nb\n");
    assert_eq!(start.elapsed().as_secs(), HANDSHAKE_TIMEOUT.as_secs());
}

#[tokio::test(start_paused = true)]
async fn silent_client_gets_heartbeats_until_it_is_dropped() {
    let (start, (mut client, _)) = (Instant::now(), connect(b"hello\n").await);
    assert_eq!(read_to_end(&mut client).await, "..");
    assert_eq!(start.elapsed().as_secs(), 5);
}

#[tokio::test(start_paused = true)]
async fn protocol_is_woken_once_at_the_time_it_set() {
    let (mut client, _) = connect(b"hello\nwake me\n").await;
    assert_eq!(read_to_end(&mut client).await, "!.");
}

#[tokio::test(start_paused = true)]
async fn protocol_is_woken_once_by_its_bell() {
    let (mut client, _) = connect(b"hello\nring\nring\n").await;
    assert_eq!(read_to_end(&mut client).await, "!..");
}

#[tokio::test(start_paused = true)]
async fn paused_client_is_not_read_and_not_dropped_for_its_silence() {
    let (mut client, _) = connect(b"hello\npause\n").await;
    assert_eq!(client.read_u8().await.unwrap(), b'.');
    client.write_all(b"unread\n").await.unwrap();
    let mut heartbeats = [0; 20];
    client.read_exact(&mut heartbeats).await.unwrap();
    assert_eq!(heartbeats, [b'.'; 20]);
}

#[tokio::test(start_paused = true)]
async fn output_is_whole_and_in_order_when_the_connection_closes() {
    let lines: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    let (mut client, _) = connect(format!("{lines}bye\n").as_bytes()).await;
    assert!(read_to_end(&mut client).await == lines);
}

#[tokio::test(start_paused = true)]
async fn client_that_never_reads_is_stopped_and_then_dropped() {
    let (mut client, task) = connect(b"hello\n").await;
    let flood = "a line that comes back\n".repeat(100_000);
    assert!(timeout(SECOND, client.write_all(flood.as_bytes())).await.is_err());
    timeout(60 * SECOND, task).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn http_request_is_refused_before_the_protocol_sees_it() {
    let (mut client, _) = connect(b"POST / HTTP/1.1\r\n\r\nsmuggled\n").await;
    let response = read_to_end(&mut client).await;
    assert!(response.starts_with("HTTP/1.1 400 ") && response.ends_with("This port speaks echo, not HTTP.\n"));
}
