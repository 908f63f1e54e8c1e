//! Starting, stopping, settings and logs.

use std::io::Read;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Expect, Home, assert_healthy, assert_mentions};

#[test]
fn with_no_command_it_serves_from_a_private_data_folder() {
    let home = Home::new();
    let broker = home.launch(&mut home.command(""));
    assert_mentions(&broker.banner[0], &[home.path("data").to_str().unwrap()]);
    assert_eq!(home.path("data").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(broker.url("amqp").starts_with("amqp://127.0.0.1:"));
    assert_healthy(broker.address("http"));
}

#[test]
fn a_signal_stops_it_cleanly_and_clients_are_told() {
    let home = Home::new();
    for signal in [Signal::INT, Signal::TERM] {
        let broker = home.serve("");
        broker.client("send kept hello").succeeds();
        let mut consumer = broker.client("receive idle").spawn().unwrap();
        broker.client("send idle ping").succeeds();
        consumer.stdout.as_mut().unwrap().read_exact(&mut [0; 5]).unwrap();
        assert_eq!(broker.stop_with(signal).code(), Some(0));
        assert_mentions(&String::from_utf8_lossy(&consumer.wait_with_output().unwrap().stderr), &["320"]);
    }
    assert_eq!(home.serve("").client("receive kept -n 2").succeeds(), "hello\nhello\n");
}

#[test]
fn a_taken_port_stops_the_start() {
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    home.write("mq.toml", format!("[listeners.amqp]\naddress = '{address}'"));
    assert_mentions(&home.command("serve --config mq.toml").fails(), &[&address, "is taken", "--port-offset"]);
}

#[test]
fn a_locked_folder_stops_the_start_and_leaves_its_broker_alone() {
    let home = Home::new();
    let broker = home.serve("");
    assert_mentions(&home.command("serve").fails(), &["locked", "junctionmq stop"]);
    assert_eq!(home.command("status --json").json()["listeners"]["amqp"]["url"], broker.url("amqp"));
}

#[test]
fn a_newer_folder_stops_the_start() {
    let home = Home::new();
    home.write("data/FORMAT", "999\n");
    assert_mentions(&home.command("serve").fails(), &["999", "upgrade"]);
}

#[test]
fn a_file_in_place_of_the_folder_stops_the_start() {
    let home = Home::new();
    home.write("data", "");
    assert_mentions(&home.command("serve").fails(), &["cannot use data folder", "choose a folder"]);
}

#[test]
fn a_mistyped_setting_stops_the_start_before_anything_is_created() {
    let home = Home::new();
    home.write("mq.toml", "\nlog_levl = 'debug'");
    assert_mentions(&home.command("--config mq.toml").fails(), &["mq.toml, line 2", "\"log_level\""]);
    assert_mentions(&home.command("--config none.toml").fails(), &["cannot read none.toml"]);
    assert_mentions(&home.command("serve --bind nowhere").fails(), &["--bind", "not an IP address"]);
    assert_mentions(&home.command("").env("JUNCTIONMQ_LOG_KEEP", "x").fails(), &["JUNCTIONMQ_LOG_KEEP", "number"]);
    assert!(!home.path("data").exists());
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let home = Home::new();
    home.write("etc/mq.toml", "data = 'of-file'\nadvertise = 'of-file'\nlog_file = 'of-file.log'");
    let variables =
        [("JUNCTIONMQ_CONFIG", "etc/mq.toml"), ("JUNCTIONMQ_DATA", "x"), ("JUNCTIONMQ_ADVERTISE", "of-env")];
    let broker = home.launch(home.command("serve --data of-flag").envs(variables));
    assert_mentions(&broker.banner.join("\n"), &["/of-flag ", "amqp://of-env:", "/etc/of-file.log"]);
}

#[test]
fn users_enter_only_their_vhosts_and_the_log_says_why_a_login_failed() {
    let home = Home::new();
    let broker = home.serve_configured(
        "vhosts = ['订单']\nbuiltin_accounts = false\nlog_format = 'json'\n\
         [users.'张三']\npassword = 'right/密码'\nvhosts = ['订单']",
    );
    let send = |login: &str, vhost: &str| {
        home.command(&format!("send q hello --url amqp://{login}@{}/{vhost}", broker.address("amqp")))
    };
    send("张三:right%2F密码", "订单").succeeds();
    assert_mentions(&send("张三:right%2F密码", "").fails(), &["530"]);
    assert_mentions(&send("张三:wrong-guess", "订单").fails(), &["403"]);
    assert_mentions(&send("guest:guest", "").fails(), &["403"]);
    broker.stop();

    let log = home.read("stderr");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| ["timestamp", "level", "message"].iter().all(|key| line[key].is_string())));
    assert!(log.lines().any(|line| line.contains("张三") && line.contains("password")), "{log}");
    assert!(!log.contains("wrong-guess") && !log.contains("密码"), "{log}");
}

#[test]
fn the_message_size_limit_reaches_the_broker() {
    let home = Home::new();
    let broker = home.serve("--max-message-size 2KiB");
    broker.client("send q").arg("x".repeat(2048)).succeeds();
    assert_mentions(&broker.client("send q").arg("x".repeat(2049)).fails(), &["406"]);
}

#[test]
fn the_log_level_filters_lines() {
    let home = Home::new();
    home.serve("--log-level warn").stop();
    assert_eq!(home.read("stderr"), "");
    home.serve("").stop();
    assert_mentions(&home.read("stderr"), &["INFO serving", "INFO stopping signal=\"SIGTERM\"", "INFO stopped"]);
}

#[test]
fn log_files_rotate_within_their_limits() {
    let home = Home::new();
    let broker = home.serve("--log-file logs/mq.log --log-max-size 1KiB --log-keep 2");
    for _ in 0..40 {
        broker.client("send q x").succeeds();
    }
    broker.stop();
    let sizes: Vec<_> =
        home.path("logs").read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).collect();
    assert!(sizes.len() == 3 && sizes.iter().all(|size| *size <= 1024), "{sizes:?}");
    assert!(home.read("logs/mq.log").ends_with("stopped\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_store_ends_it_with_the_cause_and_confirms_nothing() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let home = Home::new();
    // With SIGXFSZ ignored, a write past the limit on file size fails as on a broken disk.
    let broker = home.launch(home.program("sh").args(["-c", "trap '' XFSZ; exec \"$0\"", crate::support::BINARY]));
    home.write("large", vec![b'x'; 1 << 20]);
    broker.client("send q --file large").succeeds();
    prlimit(Some(broker.pid()), Resource::Fsize, Rlimit { current: Some(1 << 20), maximum: Some(1 << 20) }).unwrap();
    broker.client("send q --file large").fails();
    assert_eq!(broker.wait().code(), Some(1));
    assert_mentions(home.read("stderr").lines().last().unwrap(), &["error: ", "File too large"]);
}
