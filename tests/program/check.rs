//! `check`.

use std::fs;

use serde_json::json;

use crate::support::{Expect, Home, assert_mentions};

/// Flips a bit of `text` where the log holds it.
fn damage(home: &Home, text: &str) {
    let mut damaged = 0;
    for path in home.path("data").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let mut bytes = fs::read(&path).unwrap();
        if let Some(at) = bytes.windows(text.len()).take(1 << 20).position(|window| window == text.as_bytes()) {
            bytes[at] ^= 1;
            fs::write(path, bytes).unwrap();
            damaged += 1;
        }
    }
    assert_eq!(damaged, 1);
}

#[test]
fn a_sound_folder_is_counted_after_a_stop_and_after_a_kill() {
    let home = Home::new();
    let broker = home.serve("");
    broker.client("send a 1 2").succeeds();
    assert_mentions(&home.command("check").fails(), &["locked"]);
    broker.stop();
    assert_mentions(&home.command("check").succeeds(), &["is sound. Queues: 1. Messages: 2."]);

    home.serve("").client("send b 3").succeeds();
    assert_eq!(
        home.command("check --json").json(),
        json!({ "queues": 2, "messages": 3, "problems": [], "repairs": [] })
    );
}

#[test]
fn a_mistyped_folder_is_not_called_sound_or_created() {
    let home = Home::new();
    assert_mentions(&home.command("check --data dta").fails(), &["there is no data in"]);
    assert!(!home.path("dta").exists());
}

#[test]
fn damage_is_reported_and_salvage_keeps_the_other_messages() {
    let home = Home::new();
    let broker = home.serve("");
    for body in ["before", "the-damaged-one", "after"] {
        broker.client("send q").arg(body).succeeds();
    }
    broker.stop();
    damage(&home, "the-damaged-one");

    assert_mentions(&home.command("check").fails(), &["is damaged", "--salvage"]);
    assert_mentions(&home.command("check --salvage").succeeds(), &["repaired: ", "Messages: 2."]);
    home.command("check").succeeds();
    assert_eq!(home.serve("").client("receive q -n 2").succeeds(), "before\nafter\n");
}
