//! A broker that is killed, and a publisher that is.

use std::collections::BTreeSet;
use std::env;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use junctionmq_client::{Client, Config, Delivery, Executor, Message, Outcome, OutcomeStore, RedisStore};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::support::{Inbox, Scene, backend, out, soon, text};

#[tokio::test(flavor = "multi_thread")]
async fn every_confirmed_message_arrives_although_the_broker_restarts_mid_stream() {
    let scene = Scene::alone().await;
    let mut inbox = Inbox::new();
    let listeners = [inbox.listener(), inbox.listener()];
    let mut starts =
        listeners.map(|listener| scene.builder(&["stock"]).listen("stock", &scene.topic, "*", listener)).into_iter();
    let mut client = starts.next().unwrap().start().await.unwrap();
    let (current, publishers) = tokio::sync::watch::channel(Some(out(&client)));
    let topic = scene.topic.clone();
    let stream = tokio::spawn(async move {
        let mut confirmed = BTreeSet::new();
        for round in 0.. {
            let Some(publisher) = publishers.borrow().clone() else { break };
            let batch = (0..10).map(|number| Message::new(&topic, format!("{round}.{number}")));
            confirmed.extend(
                publisher.publish_batch(batch).await.into_iter().flatten().map(|receipt| receipt.id().to_owned()),
            );
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        confirmed
    });
    let mut arrived = BTreeSet::from_iter(inbox.take(100).await.iter().map(|delivery| delivery.id().to_owned()));
    match scene.restart_command() {
        Some(command) => {
            assert!(
                spawn_blocking(move || Command::new("sh").args(["-c", &command]).status())
                    .await
                    .unwrap()
                    .unwrap()
                    .success()
            );
        }
        // The embedded broker ends with its client, here in the middle of their work.
        None => {
            drop(client);
            client = starts.next().unwrap().start().await.unwrap();
            current.send_replace(Some(out(&client)));
        }
    }
    let last = out(&client).publish(scene.message("after the restart")).await.unwrap();
    current.send_replace(None);
    let mut confirmed = soon("the stream to end", stream).await.unwrap();
    confirmed.insert(last.id().into());
    while !arrived.is_superset(&confirmed) {
        arrived.insert(inbox.next().await.id().into());
        arrived.extend(inbox.rest().iter().map(|delivery| delivery.id().to_owned()));
    }
    client.shutdown().await.unwrap();
}

/// A process that ends with the test.
struct Process(Child);

impl Process {
    /// Returns once it has printed `words`.
    async fn until(command: &mut Command, words: &'static str) -> Self {
        let child = command.stdout(Stdio::piped()).spawn();
        let mut process = Self(child.unwrap_or_else(|cause| panic!("cannot run {:?}: {cause}", command.get_program())));
        let mut output = BufReader::new(process.0.stdout.take().unwrap());
        let reading = spawn_blocking(move || ((&mut output).lines().any(|line| line.unwrap().contains(words)), output));
        let (has_printed, output) = soon(words, reading).await.unwrap();
        assert!(has_printed, "{:?} ended early", command.get_program());
        process.0.stdout = Some(output.into_inner());
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// A folder is its database: a committed transaction is a file, named by the message's id.
struct Books {
    folder: PathBuf,
    checked: mpsc::UnboundedSender<Delivery>,
}

const COMMITTED_LOCALLY: &str = "committed locally";

impl Executor for Books {
    /// Whether it goes on after its local commit.
    type Parameter = bool;

    async fn execute(&self, message: &Delivery, survives: bool) -> Outcome {
        std::fs::write(self.folder.join(message.id()), message.body()).unwrap();
        if !survives {
            println!("{COMMITTED_LOCALLY}");
            std::future::pending::<()>().await;
        }
        Outcome::Commit
    }

    async fn check(&self, message: &Delivery) -> Outcome {
        let _ = self.checked.send(message.clone());
        if self.folder.join(message.id()).exists() { Outcome::Commit } else { Outcome::Rollback }
    }
}

async fn instance(yaml: &str, folder: PathBuf, checked: &Inbox) -> Client {
    let books = Books { folder, checked: checked.sender.clone() };
    Client::builder(Config::from_yaml(yaml).unwrap()).executor("pay", books).start().await.unwrap()
}

#[tokio::test]
async fn a_second_instance_resolves_what_a_killed_publisher_had_committed() {
    // The test runs itself again as the publisher that is killed.
    if let [Ok(yaml), Ok(folder), Ok(topic)] = ["DOOMED_YAML", "DOOMED_FOLDER", "DOOMED_TOPIC"].map(env::var) {
        let client = instance(&yaml, folder.into(), &Inbox::new()).await;
        for (body, survives) in [("settled", true), ("orphan", false)] {
            out(&client).publish_in_transaction("pay", Message::new(&topic, body), survives).await.unwrap();
        }
        unreachable!("it is killed first");
    }
    let mut scene = Scene::new().await;
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut redis = Command::new("redis-server");
    redis
        .args(["--bind", "127.0.0.1", "--port", &port, "--save", "", "--requirepass", "hush"])
        .current_dir(&scene.folder);
    let _redis = Process::until(&mut redis, "Ready to accept connections").await;
    let url = format!("redis://:hush@127.0.0.1:{port}");
    scene.section.push_str(&format!("  outcomeStore: {url}\n"));
    scene.listening("stock").await.0.shutdown().await.unwrap();

    let yaml = scene.yaml("out, transactional: true, checkInterval: 3s", &[]);
    let mut doomed = Command::new(env::current_exe().unwrap());
    doomed.args(["a_second_instance_resolves", "--nocapture"]).env("DOOMED_FOLDER", scene.folder.path());
    drop(Process::until(doomed.env("DOOMED_YAML", &yaml).env("DOOMED_TOPIC", &scene.topic), COMMITTED_LOCALLY).await);

    let mut checked = Inbox::new();
    let second = instance(&yaml, scene.folder.path().into(), &checked).await;
    let (listening, mut inbox) = scene.listening("stock").await;
    let mut arrived = BTreeSet::new();
    while arrived.len() < 2 {
        arrived.insert(text(&inbox.next().await));
    }
    assert_eq!(arrived, ["orphan".into(), "settled".into()].into());
    second.shutdown().await.unwrap();
    listening.shutdown().await.unwrap();
    // The shared store spares the first transaction its check. RocketMQ does without, and may ask about it anyway.
    let checked = BTreeSet::from_iter(checked.rest().iter().map(text));
    assert!(checked.contains("orphan"));
    assert!(!checked.contains("settled") || backend() == "rocketmq" || backend() == "aliyun");

    let store = RedisStore::connect(&url).await.unwrap();
    store.record("7", Outcome::Rollback, std::time::Duration::MAX).await.unwrap();
    assert_eq!((store.find("7").await.unwrap(), store.find("8").await.unwrap()), (Some(Outcome::Rollback), None));
    let refused = RedisStore::connect(&url.replace("hush", "wrong-secret")).await.unwrap_err();
    assert!(
        refused.kind() == junctionmq_client::ErrorKind::LoginRefused && !refused.to_string().contains("wrong-secret"),
        "{refused}"
    );
}
