//! Who gets which message, and when.

use junctionmq_message::{Message, Table, Value};
use junctionmq_selector::{Dialect, Selector};

use super::*;
use crate::{BindingSpec, Closed, DEAD_LETTER_QUEUE, ErrorKind, ExchangeSpec, Sharing, Subscription};

fn selecting(text: &str) -> ConsumerSpec {
    ConsumerSpec { selector: Some(Selector::parse(text, Dialect::Jms).unwrap()), ..ConsumerSpec::default() }
}

fn send_numbered(peer: &mut Peer, target: Target<'_>, numbers: std::ops::Range<i32>) {
    for number in numbers {
        let mut properties = Vec::new();
        Table::from([("n", number)]).encode(&mut properties);
        peer.publish(target, Message { properties: &properties, ..persistent(&number.to_string()) });
    }
}

#[test]
fn a_persistent_message_is_neither_confirmed_nor_delivered_before_its_sync() {
    let rig = Rig::new();
    let (mut peer, mut other) = (rig.connect(), rig.connect());
    for (peer, queue) in [(&mut peer, "mixed"), (&mut other, "transient")] {
        peer.declare(queue, Table::new());
        peer.consume(queue, ConsumerSpec::default());
    }
    rig.run();
    let transient = |body| edited(body, |envelope| envelope.persistent = false);
    peer.publish(Target::Queue("mixed"), transient("ahead"));
    peer.send("mixed", ["persistent"]);
    peer.publish(Target::Queue("mixed"), transient("behind"));
    peer.session.lock().reply(peer.channel, 1);
    other.publish(Target::Queue("transient"), transient("elsewhere"));
    other.session.lock().reply(other.channel, 2);

    let mut events = Vec::new();
    peer.session.poll(&mut events).unwrap();
    other.session.poll(&mut events).unwrap();
    let [Event::Delivery(ahead), Event::Delivery(elsewhere), Event::Reply(_, 2)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!([text(ahead), text(elsewhere)], ["ahead", "elsewhere"]);
    assert_eq!(rig.received(&mut peer), ["persistent", "behind"]);
}

#[test]
fn a_failed_sync_is_never_followed_by_a_confirm() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    rig.run();
    peer.send("q", ["doomed"]);
    peer.session.lock().reply(peer.channel, 1);
    rig.disk.fail_sync_after(0);
    rig.run();
    rig.run();
    assert_eq!(peer.session.poll(&mut Vec::new()), Err(Closed::Failed));
}

#[test]
fn selectors_share_a_cold_backlog_and_see_returned_messages() {
    let rig = Rig::new();
    let (mut low, mut high) = (rig.connect(), rig.connect());
    low.declare("q", Table::new());
    send_numbered(&mut low, Target::Queue("q"), 0..2000);
    rig.checkpoint();
    low.consume("q", selecting("n < 3"));
    let held = rig.deliveries(&mut low);
    high.consume("q", selecting("n = 1 OR n >= 1998"));
    assert_eq!(rig.received(&mut high), ["1998", "1999"]);
    drop((low, held));
    assert_eq!(rig.received(&mut high), ["1"]);
    assert_eq!(rig.contents("q").len(), 2000);
}

#[test]
fn a_group_keeps_its_consumer_and_its_order_until_it_ends() {
    let rig = Rig::new();
    let mut peers = [rig.connect(), rig.connect()];
    peers[0].declare("q", Table::new());
    for (body, ends) in [("a1", false), ("a2", false), ("b1", false), ("a3", true), ("a4", false), ("b2", false)] {
        let message = edited(body, |envelope| (envelope.group, envelope.ends_group) = (Some(&body[..1]), ends));
        peers[0].publish(Target::Queue("q"), message);
    }
    peers[0].consume("q", ConsumerSpec { prefetch: Some(1), ..ConsumerSpec::default() });
    peers[1].consume("q", ConsumerSpec::default());
    assert_eq!(rig.received(&mut peers[1]), ["b1", "b2"]);
    for body in ["a1", "a2", "a3"] {
        let [delivery] = &rig.deliveries(&mut peers[0])[..] else { panic!("{body} is missing") };
        assert_eq!((text(delivery), delivery.first_in_group), (body.to_owned(), body == "a1"));
        if body != "a3" {
            peers[0].settle(delivery, Outcome::Accept);
        }
    }
    assert_eq!(rig.received(&mut peers[1]), ["a4"]);
}

#[test]
fn a_quorum_queue_serves_two_urgent_messages_for_each_other_and_returns_in_order_of_return() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", [("x-queue-type", "quorum")]);
    for body in ["n1", "n2", "u1", "u2", "u3", "u4"] {
        peer.publish(
            Target::Queue("q"),
            edited(body, |envelope| envelope.priority = body.starts_with('u').then_some(5)),
        );
    }
    let consumer = peer.consume("q", ConsumerSpec::default());
    let deliveries = rig.deliveries(&mut peer);
    assert_eq!(texts(deliveries.iter().map(text)), ["u1", "u2", "n1", "u3", "u4", "n2"]);
    peer.session.lock().cancel(consumer);
    [3, 0].into_iter().for_each(|index| peer.settle(&deliveries[index], Outcome::Requeue));
    peer.consume("q", ConsumerSpec::default());
    assert_eq!(rig.received(&mut peer), ["u3", "u1"]);
}

#[test]
fn a_better_consumer_takes_over_a_quorum_queue_once_the_active_one_holds_nothing() {
    let rig = Rig::new();
    let (mut first, mut better) = (rig.connect(), rig.connect());
    first.declare("q", [("x-queue-type", Value::from("quorum")), ("x-single-active-consumer", true.into())]);
    first.consume("q", ConsumerSpec::default());
    first.send("q", ["before"]);
    let held = rig.deliveries(&mut first);
    better.consume("q", ConsumerSpec { priority: 1, ..ConsumerSpec::default() });
    first.send("q", ["after"]);
    assert_eq!((rig.received(&mut first), rig.received(&mut better)), (vec![], vec![]));
    first.settle(&held[0], Outcome::Accept);
    assert_eq!(rig.received(&mut better), ["after"]);
}

#[test]
fn queues_that_share_a_window_take_turns() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.session.lock().set_shared_prefetch(peer.channel, Some(1));
    for queue in ["a", "b"] {
        peer.declare(queue, Table::new());
        peer.send(queue, [queue; 3]);
        peer.consume(queue, ConsumerSpec::default());
    }
    for expected in ["a", "a", "b", "a", "b"] {
        let deliveries = rig.deliveries(&mut peer);
        assert_eq!(texts(deliveries.iter().map(text)), [expected]);
        peer.settle(&deliveries[0], Outcome::Accept);
    }
}

#[test]
fn a_drain_waits_for_a_cold_search_and_takes_back_unused_credit() {
    let rig = Rig::new();
    let mut peer = rig.connect_paced(Pacing::Credit);
    peer.declare("q", Table::new());
    send_numbered(&mut peer, Target::Queue("q"), 0..100);
    rig.checkpoint();
    peer.consume("q", selecting("n = 90"));
    let mut core = peer.session.lock();
    core.add_credit(peer.channel, 3);
    core.drain(peer.channel);
    drop(core);
    let events = rig.events(&mut peer);
    assert!(matches!(&events[..], [Event::Delivery(found), Event::Drained(_, 2)] if text(found) == "90"), "{events:?}");
}

#[test]
fn a_session_that_takes_no_events_is_given_a_bounded_share() {
    let rig = Rig::new();
    let (mut stuck, mut lively) = (rig.connect(), rig.connect());
    stuck.declare("q", Table::new());
    stuck.consume("q", ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
    lively.send("q", 0..3000);
    lively.consume("q", ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
    assert_eq!(rig.received(&mut lively), texts(2048..3000));
    drop(stuck);
    let returned = rig.deliveries(&mut lively);
    assert_eq!((returned.len(), returned.iter().any(|delivery| delivery.redelivered)), (2048, false));
}

#[test]
fn one_publish_enters_each_queue_once_by_bindings_subscriptions_and_cycles() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    ["bound", "wild", "picky"].into_iter().for_each(|queue| peer.declare(queue, Table::new()));
    let mut core = peer.session.lock();
    for name in ["price.uk", "price.fr"] {
        core.declare_exchange(name, ExchangeSpec::new("fanout")).unwrap();
    }
    let (uk, fr) = (Target::Exchange("price.uk"), Target::Exchange("price.fr"));
    let bound = Target::Queue("bound");
    for (source, destination) in [("price.uk", fr), ("price.fr", uk), ("price.uk", bound), ("price.fr", bound)] {
        core.bind(BindingSpec { source, destination, key: "", arguments: Table::new() }).unwrap();
    }
    core.subscribe("wild", Subscription { topics: vec!["price.>".into()], ..Subscription::default() }).unwrap();
    let selector = selecting("n = 1").selector;
    core.subscribe("picky", Subscription { topics: vec!["*.fr".into()], selector, ..Subscription::default() }).unwrap();
    drop(core);
    send_numbered(&mut peer, uk, 0..2);
    peer.session.lock().publish(peer.channel, &[uk, fr, bound], persistent("many"), None).unwrap();
    assert_eq!(rig.contents("bound"), ["0", "1", "many"]);
    assert_eq!(rig.contents("wild"), ["0", "1", "many"]);
    assert_eq!(rig.contents("picky"), ["1"]);
}

#[test]
fn an_untranslatable_message_is_never_dropped() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.declare("q", Table::new());
    peer.send("q", ["odd"]);
    for queue in ["q", DEAD_LETTER_QUEUE] {
        peer.consume(queue, ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
        rig.run();
        let mut events = Vec::new();
        peer.session.poll(&mut events).unwrap();
        let [Event::Delivery(delivery)] = &events[..] else { panic!("{events:?}") };
        peer.settle(delivery, Outcome::Untranslatable("no such type".into()));
        assert_eq!(rig.received(&mut peer), [""; 0]);
    }
    drop(peer);
    assert_eq!(rig.contents("q"), [""; 0]);
    assert_eq!(rig.browse(DEAD_LETTER_QUEUE)[0].message().envelope.deaths[0].cause, Some("no such type"));
}

#[test]
fn an_implicit_queue_adopts_its_first_declaration_and_keeps_its_messages_and_defaults() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.session.lock().ensure_queue("q").unwrap();
    peer.send("q", ["ordinary"]);
    peer.declare("q", [("x-max-length", 5)]);
    peer.publish(Target::Queue("q"), edited("urgent", |envelope| envelope.priority = Some(9)));
    let differing = peer.session.lock().declare_queue("q", QueueSpec { durable: true, ..QueueSpec::default() });
    assert_eq!(differing.unwrap_err().kind, ErrorKind::Invalid);
    drop(peer);
    assert_eq!(rig.restart().contents("q"), ["urgent", "ordinary"]);
}

#[test]
fn a_client_that_reconnects_replaces_its_old_session_at_once() {
    let rig = Rig::new();
    let (mut old, mut new, mut rival) = (rig.connect(), rig.connect(), rig.connect());
    let sole = || ConsumerSpec { sharing: Sharing::Sole, ..ConsumerSpec::default() };
    old.declare("q", Table::new());
    old.session.lock().claim("client", "connection").unwrap();
    old.consume("q", sole());
    assert_eq!(rival.session.lock().claim("client", "another").unwrap_err().kind, ErrorKind::Locked);
    new.session.lock().claim("client", "connection").unwrap();
    new.consume("q", sole());
    assert_eq!(old.session.poll(&mut Vec::new()), Err(Closed::Replaced));
    assert_eq!(old.session.lock().queue("q").unwrap_err().kind, ErrorKind::Closed);
}

#[test]
fn a_watcher_that_reads_nothing_is_closed_and_one_that_reads_is_not() {
    let rig = Rig::new();
    let [mut stuck, mut reading, mut churning] = [(); 3].map(|()| rig.connect());
    for peer in [&mut stuck, &mut reading] {
        peer.session.lock().watch(peer.channel, crate::Watch::SharedQueues);
    }
    for _ in 0..60 {
        churning.declare("q", Table::new());
        churning.session.lock().delete_queue("q", crate::DeleteIf::default()).unwrap();
        assert_eq!(rig.events(&mut reading).len(), 2);
    }
    assert_eq!(stuck.session.poll(&mut Vec::new()), Err(Closed::Overrun));
}

#[test]
fn a_cold_backlog_is_taken_in_pieces_that_outgrow_what_is_published() {
    let rig = Rig::new();
    let mut publisher = rig.connect();
    publisher.declare("large", Table::new());
    let mut publish = |count| publisher.send("large", vec!["x".repeat(40_000); count]);
    publish(10);
    let mut peer = rig.connect();
    peer.consume("large", ConsumerSpec { auto_ack: true, ..ConsumerSpec::default() });
    let pieces = [0, 2, 0].map(|published| {
        let mut piece = Vec::new();
        publish(published);
        rig.run();
        peer.session.poll(&mut piece).unwrap();
        piece.len()
    });
    drop(peer);
    assert_eq!((pieces, rig.browse("large").len()), ([2, 6, 2], 2));
}
