//! Moving other brokers' installations over, from the samples of the `import` crate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Broker, Expect, Home, assert_mentions, dial, read_until_closed};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/import/tests/samples").join(name)
}

fn import(broker: &Broker<'_>, path: &Path, flags: &str) -> Command {
    let mut command = broker.client(&format!("import --json {flags}"));
    command.arg(path).env_remove("PAYMENTS_MQ_PASSWORD");
    command
}

fn count(report: &Value, kind: &str) -> usize {
    report["created"].as_array().unwrap().iter().filter(|entry| entry["kind"] == kind).count()
}

/// Each sample, how many users, queues, exchanges, bindings and policies it creates, and what its report must name.
const SAMPLES: [(&str, [usize; 5], &[&str]); 6] = [
    ("rabbitmq-4.2/definitions.json", [4, 10, 7, 13, 2], &["operator policy", "topic permission", "limit"]),
    ("rabbitmq-3.8/definitions.json", [5, 6, 4, 6, 1], &["ha-mode", "--cluster, every", "queue-mode", "shovel"]),
    ("activemq-kahadb/activemq.xml", [3, 3, 1, 0, 0], &["ORDERS.IN", "VirtualTopic", "mqtt"]),
    ("activemq-jdbc/activemq.xml", [0; 5], &["jdbcPersistenceAdapter", "--store keeps", "DeadLetterStrategy"]),
    (
        "activemq-leveldb/activemq.xml",
        [1, 0, 0, 0, 0],
        &["replicatedLevelDB", "--cluster, every", "PAYMENTS_MQ_PASSWORD"],
    ),
    ("rocketmq-4.9", [3, 0, 4, 0, 0], &["offset", "coupon_v1", "coupon_mailer", "user_signup"]),
];

#[test]
fn each_sample_is_imported_once_and_a_trial_changes_nothing() {
    for (name, counts, mentions) in SAMPLES {
        let home = Home::new();
        let broker = home.serve("");
        let (export, path) = (|| broker.client("export --json").json(), sample(name));
        let (before, trial) = (export(), import(&broker, &path, "--dry-run").json());
        assert_eq!(export(), before, "{name}");
        let (report, after) = (import(&broker, &path, "").json(), export());
        assert_eq!((&report["created"], &report["refused"]), (&trial["created"], &json!([])), "{name}");
        assert_eq!(
            ["user", "queue", "exchange", "binding", "policy"].map(|kind| count(&report, kind)),
            counts,
            "{name}"
        );
        assert_mentions(&report.to_string(), mentions);
        let again = import(&broker, &path, "").json();
        assert_eq!((&again["created"], &again["collisions"], export()), (&json!([]), &json!([]), after), "{name}");
    }
}

#[test]
fn files_saved_on_windows_give_the_same_report() {
    let home = Home::new();
    let broker = home.serve("");
    for (name, ..) in SAMPLES {
        let folder = name.split('/').next().unwrap();
        for file in sample(folder).read_dir().unwrap().map(Result::unwrap) {
            let text = fs::read_to_string(file.path()).unwrap().replace('\n', "\r\n");
            home.write(&format!("{folder}/{}", file.file_name().display()), format!("\u{feff}{text}"));
        }
        let [clean, saved] = [sample(name), home.path(name)].map(|path| import(&broker, &path, "--dry-run").json());
        assert_eq!(clean, saved, "{name}");
    }
}

#[test]
fn rabbitmq_passwords_keep_working() {
    let home = Home::new();
    let broker = home.serve("");
    import(&broker, &sample("rabbitmq-3.8"), "").succeeds();
    for (login, works) in [
        ("admin:amber-Wren-48", true),
        ("celery:mossy-Pike-12", true),
        ("legacy-crm:rusty-Moth-65", true),
        ("admin:admin", false),
    ] {
        let output =
            broker.client(&format!("send x y --exchange missing --url {}/crm", broker.url_as("amqp", login))).fails();
        assert_eq!(!output.contains("Login was refused"), works, "{login}: {output}");
    }
}

#[test]
fn activemq_rights_hold_by_destination() {
    let home = Home::new();
    let broker = home.serve("");
    import(&broker, &sample("activemq-kahadb/activemq.xml"), "").succeeds();
    for (user, password, answer) in
        [("picker", "misty-Gull-76", "receipt-id:end"), ("shop", "ivory-Toad-09", "read access")]
    {
        let frames = format!(
            "CONNECT\nlogin:{user}\npasscode:{password}\n\n\0SUBSCRIBE\ndestination:/queue/ORDERS.PICKING\n\n\0DISCONNECT\nreceipt:end\n\n\0"
        );
        assert_mentions(&read_until_closed(dial(broker.address("stomp"), frames.as_bytes())), &["CONNECTED", answer]);
    }
}

#[test]
fn rocketmq_gets_a_namespace_and_no_secret_is_shown() {
    let home = Home::new();
    let broker = home.serve("");
    let report = import(&broker, &sample("rocketmq-4.9"), "--namespace shop").json();
    assert_eq!(["topic", "group", "access key"].map(|kind| count(&report, kind)), [4, 3, 3]);
    assert_eq!(broker.client("topics show user_signup --vhost shop --json").json()["partitions"], 8);
    for text in [report.to_string(), broker.client("export").succeeds(), broker.log()] {
        assert!(!text.contains("velvet-Crane") && !text.contains("58203917"), "{text}");
    }
}

#[test]
fn a_name_that_another_broker_brought_is_reported_and_stays() {
    let home = Home::new();
    let broker = home.serve("");
    home.write("d.json", r#"{"exchanges": [{"name": "order_paid", "vhost": "/", "type": "fanout"}]}"#);
    broker.client("import d.json").succeeds();
    let text = broker.client("import").arg(sample("rocketmq-4.9")).succeeds();
    assert_mentions(&text, &["From RocketMQ", "Not carried over", "'order_paid'"]);
    assert_eq!(
        broker.client("export --json").json()["exchanges"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == "order_paid")
            .unwrap()["type"],
        "fanout"
    );
}

#[test]
fn an_unreadable_file_is_named_with_its_line_and_changes_nothing() {
    let home = Home::new();
    let broker = home.serve("");
    home.write("d.json", "{\"queues\": [{\"name\": \"q\", \"vhost\": \"/\"},\n\n oops]}");
    home.write("activemq.xml", "<beans><broker>\n<destinations><queue physicalName='q'/>\n</broker></beans>");
    for file in ["d.json", "activemq.xml"] {
        assert_mentions(&broker.client("import").arg(file).fails(), &[file, "line 3"]);
    }
    assert_eq!(broker.client("queues --json").json(), json!([]));
}

#[test]
fn an_export_is_imported_whole_by_another_broker() {
    let (home, other) = (Home::new(), Home::new());
    let (broker, second) = (home.serve(""), other.serve(""));
    ["rabbitmq-4.2", "activemq-kahadb", "rocketmq-4.9"]
        .into_iter()
        .for_each(|name| _ = import(&broker, &sample(name), "").succeeds());
    broker.client("export all.json").succeeds();
    import(&second, &home.path("all.json"), "").succeeds();
    assert_eq!(second.client("export --json").json(), serde_json::from_str::<Value>(&home.read("all.json")).unwrap());
}
