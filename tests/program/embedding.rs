//! The broker as a library.

use std::net::TcpListener;

use junctionmq::{Config, Error, Server, User};
use junctionmq_bench::client::{Connection, Declared};

use crate::support::{Expect, Home, assert_mentions};

fn run(home: &Home, server: &Server, line: &str) -> String {
    home.command(line).args(["--url", server.url("amqp").unwrap()]).succeeds()
}

#[test]
fn brokers_in_memory_share_nothing() {
    let home = Home::new();
    let [first, second] = [(); 2].map(|()| Server::start(Config::in_memory()).unwrap());
    run(&home, &first, "send q one");
    run(&home, &second, "send q two");
    assert_eq!(run(&home, &second, "receive q -n 1"), "two\n");
    assert_eq!(run(&home, &first, "receive q -n 1"), "one\n");
}

#[test]
fn dropping_a_broker_on_disk_frees_its_folder_and_keeps_its_messages() {
    let home = Home::new();
    let config = Config::on_disk(home.path("data"));
    let server = Server::start(config.clone()).unwrap();
    run(&home, &server, "send q kept");
    assert_mentions(&Server::start(config.clone()).unwrap_err().to_string(), &["locked"]);
    drop(server);
    assert_eq!(run(&home, &Server::start(config).unwrap(), "receive q -n 1"), "kept\n");
}

#[test]
fn a_failed_start_holds_on_to_nothing() {
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut config = Config::on_disk(home.path("data"));
    config.listeners.get_mut("http").unwrap().port = Some(taken.local_addr().unwrap().port());
    assert!(matches!(Server::start(config), Err(Error::Listen { listener, .. }) if listener == "http"));
    Server::start(Config::on_disk(home.path("data"))).unwrap().stop().unwrap();
}

#[tokio::test]
async fn it_starts_and_stops_inside_a_runtime_with_a_client_still_connected() {
    let mut config = Config::in_memory();
    config.users.insert("shop".into(), User::new("secret"));
    let server = Server::start(config).unwrap();
    let url = server.url("amqp").unwrap().replace("://", "://shop:secret@").parse().unwrap();
    let mut connection = Connection::open(&url).await.unwrap();
    assert_eq!(connection.ensure_queue("q").await.unwrap(), Declared::Created);
    server.stop().unwrap();
    assert_mentions(&connection.queue_depth("q").await.unwrap_err().to_string(), &["320"]);
}
