//! Expiry, schedules, retention and timeouts, on a clock that the test moves.

use std::time::Duration;

use junctionmq_message::{Expiry, Schedule, Table, Value};

use super::*;
use crate::{ErrorKind, StreamStart};

fn scheduled<'a>(body: &'a str, schedule: Schedule<'a>) -> Message<'a> {
    edited(body, |envelope| envelope.schedule = Some(schedule))
}

#[test]
fn messages_expire_on_time_wherever_they_stand_even_when_cold() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", dead_letters_to("dead"));
    peer.declare("dead", Table::new());
    let mut lives: Vec<u64> = (0..1500).map(|index| 10_000 + index * 7).collect();
    fastrand::Rng::with_seed(3).shuffle(&mut lives);
    for ms in &lives {
        peer.publish(Target::Queue("q"), edited(&ms.to_string(), |envelope| envelope.expiry = Expiry::AfterMs(*ms)));
    }
    let sent = rig.now();
    drop(peer);
    let rig = rig.restart();
    rig.wait(sent + 15_000 - rig.now());
    lives.sort_unstable();
    assert_eq!(rig.contents("dead"), texts(lives.iter().filter(|ms| **ms <= 15_000)));
    assert_eq!(rig.contents("q").len(), lives.iter().filter(|ms| **ms > 15_000).count());
}

#[test]
fn a_repeating_schedule_is_never_early_and_goes_on_after_a_crash() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.publish(
        Target::Queue("q"),
        scheduled("tick", Schedule { delay_ms: 100, period_ms: 50, repeat: 2, cron: None }),
    );
    drop(peer);
    let copies = |rig: &Rig| Vec::from_iter(rig.browse("q").iter().map(|copy| copy.message().envelope.repetition));
    rig.wait(100);
    assert_eq!(copies(&rig), [0; 0]);
    rig.wait(1);
    let rig = rig.crash();
    assert_eq!(copies(&rig), [1]);
    (0..5).for_each(|_| rig.wait(51));
    assert_eq!(copies(&rig), [1, 2, 3]);
}

#[test]
fn a_cron_job_fires_on_the_minute_until_it_is_removed() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    let cron = |pattern| scheduled("job", Schedule { cron: Some(pattern), ..Schedule::default() });
    let refused = peer.session.lock().publish(peer.channel, &[Target::Queue("q")], cron("61 * * * *"), None);
    assert_eq!(refused.unwrap_err().kind, ErrorKind::Invalid);
    peer.publish(Target::Queue("q"), cron("* * * * *"));
    rig.wait(60_000 - rig.now() % 60_000 - 1);
    assert_eq!(rig.contents("q").len(), 0);
    [1, 60_000].into_iter().for_each(|ms| rig.wait(ms));
    let job = rig.browse("q")[0].message().envelope.job;
    peer.session.lock().remove_scheduled(0..=u64::MAX, job).unwrap();
    rig.wait(600_000);
    assert_eq!(rig.contents("q").len(), 2);
}

#[test]
fn a_stream_keeps_its_offsets_when_retention_empties_it() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("s", [("x-queue-type", "stream"), ("x-max-age", "1m")]);
    peer.send("s", 0..600);
    rig.wait(30_000);
    peer.send("s", 600..603);
    peer.consume("s", ConsumerSpec { start: StreamStart::Time(rig.now()), ..ConsumerSpec::default() });
    assert_eq!(rig.received(&mut peer), texts(600..603));
    rig.wait(30_000);
    assert_eq!(rig.contents("s"), texts(600..603));
    rig.wait(30_000);
    drop(peer);
    let rig = rig.restart();
    rig.connect().send("s", ["next"]);
    assert_eq!(Vec::from_iter(rig.browse("s").iter().map(|delivery| delivery.offset)), [603]);
}

#[test]
fn a_queue_expires_only_once_it_has_been_unused_for_its_time() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", [("x-expires", 1000)]);
    let consumer = peer.consume("q", ConsumerSpec::default());
    rig.wait(5000);
    peer.session.lock().cancel(consumer);
    for (ms, exists) in [(999, true), (1, false)] {
        rig.wait(ms);
        assert_eq!(peer.session.lock().exists(Target::Queue("q")), exists);
    }
}

#[test]
fn only_a_delivery_that_stays_unsettled_times_out() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", [("x-consumer-timeout", Value::I32(1000))]);
    peer.consume("q", ConsumerSpec { timed: true, ..ConsumerSpec::default() });
    peer.send("q", ["settled"]);
    let first = rig.deliveries(&mut peer);
    rig.wait(600);
    peer.send("q", ["kept"]);
    peer.settle(&first[0], Outcome::Accept);
    rig.wait(999);
    assert!(matches!(rig.events(&mut peer)[..], [Event::Delivery(_)]));
    rig.wait(1);
    assert!(matches!(rig.events(&mut peer)[..], [Event::TimedOut(_, after)] if after == Duration::from_secs(1)));
}
