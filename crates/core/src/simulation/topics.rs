//! Topics: partitions, pulls, retention and look-ups.

use std::time::Duration;

use junctionmq_log::Disk;
use junctionmq_message::{Message, Schedule, Table};
use junctionmq_selector::{Dialect, Selector};

use super::{Peer, Rig, edited, persistent, texts};
use crate::{
    BindingSpec, ErrorKind, Event, Fetched, Filter, Lookup, Pacing, Sent, Session, Take, Target, TopicEvent,
    TopicMessage, TopicSpec,
};

pub const TOPIC: &str = "订单";
const DAY_MS: u64 = 86_400_000;

pub fn with_topic(spec: TopicSpec) -> (Rig, Peer) {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.session.lock().declare_topic(TOPIC, spec).unwrap();
    (rig, peer)
}

pub fn take(max_messages: u32, wait_ms: u64) -> Take {
    Take { max_messages, wait: Duration::from_millis(wait_ms), ..Take::default() }
}

pub fn body(message: &TopicMessage) -> String {
    String::from_utf8(message.message().body.to_vec()).unwrap()
}

pub fn bodies(fetched: &Fetched) -> Vec<String> {
    fetched.messages.iter().map(body).collect()
}

pub fn with_properties<'a>(body: &'a str, table: impl Into<Table>, buffer: &'a mut Vec<u8>) -> Message<'a> {
    table.into().encode(buffer);
    Message { properties: buffer, ..persistent(body) }
}

impl Peer {
    pub fn produce(&mut self, message: Message<'_>) -> Sent {
        self.session.lock().send_to_topic(self.channel, TOPIC, message).unwrap()
    }

    pub fn produce_all(&mut self, bodies: impl IntoIterator<Item = impl ToString>) {
        bodies.into_iter().for_each(|body| _ = self.produce(persistent(&body.to_string())));
    }

    fn start_pull(&mut self, partition: u16, offset: u64, take: Take) {
        self.session.lock().pull(self.channel, TOPIC, partition, offset, take, 0).unwrap();
    }
}

impl Rig {
    pub fn answers(&self, peer: &mut Peer) -> Vec<Fetched> {
        let answer =
            |event| if let Event::Topic(_, TopicEvent::Fetched(_, found)) = event { Some(found) } else { None };
        self.events(peer).into_iter().filter_map(answer).collect()
    }

    pub fn answer(&self, peer: &mut Peer) -> Fetched {
        let [only] = self.answers(peer).try_into().unwrap();
        only
    }

    /// Everything in a partition that passes the filter.
    pub fn read(&self, topic: &str, partition: u16, filter: Filter) -> Vec<TopicMessage> {
        let (mut peer, mut messages, mut offset) = (self.connect(), Vec::new(), 0);
        loop {
            let take = Take { filter: filter.clone(), ..take(32, 0) };
            peer.session.lock().pull(peer.channel, topic, partition, offset, take, 0).unwrap();
            let fetched = self.answer(&mut peer);
            messages.extend(fetched.messages);
            offset = fetched.next_offset;
            if offset == fetched.end_offset {
                return messages;
            }
        }
    }

    pub fn partition(&self, partition: u16) -> Vec<String> {
        self.read(TOPIC, partition, Filter::All).iter().map(body).collect()
    }

    pub fn by_number(&self, number: u64) -> Vec<String> {
        let mut peer = self.connect();
        peer.session.lock().find_number(peer.channel, number, &[], 0).unwrap();
        bodies(&self.answer(&mut peer))
    }

    pub fn by_key(&self, key: &str) -> Vec<String> {
        let mut peer = self.connect();
        peer.session.lock().find_key(peer.channel, TOPIC, Lookup::Key(key), 0..=u64::MAX, 64, 0).unwrap();
        bodies(&self.answer(&mut peer))
    }
}

#[test]
fn the_sender_or_the_group_or_the_turn_chooses_the_partition() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1024));
    let sent = peer.produce(edited("chosen", |envelope| envelope.partition = Some(1023)));
    assert_eq!((sent.partition, sent.offset), (1023, Some(0)));
    let grouped = ["a", "b"].map(|body| peer.produce(edited(body, |envelope| envelope.group = Some("customer 7"))));
    assert_eq!(grouped[0].partition, grouped[1].partition);
    assert_eq!([0, 1].map(|_| peer.produce(persistent("any")).partition), [3, 4]);
    drop(peer);
    let rig = rig.restart();
    assert_eq!(rig.partition(1023), ["chosen"]);
    assert_eq!(rig.partition(grouped[0].partition), ["a", "b"]);
}

#[test]
fn a_topic_shares_its_exchange_with_queues_but_not_its_name() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.declare(TOPIC, Table::new());
    let binding =
        BindingSpec { source: TOPIC, destination: Target::Queue(TOPIC), key: "paid", arguments: Table::new() };
    peer.session.lock().bind(binding).unwrap();
    peer.produce(edited("sent", |envelope| envelope.routing_key = "paid"));
    assert!(peer.publish(Target::Exchange(TOPIC), edited("published", |envelope| envelope.persistent = false)).routed);
    rig.run();
    drop(peer);
    let rig = rig.crash();
    assert_eq!(rig.partition(0), ["sent", "published"]);
    rig.connect().session.lock().delete_topic(TOPIC).unwrap();
    let rig = rig.restart();
    assert_eq!((rig.contents(TOPIC), rig.connect().session.lock().topics()), (texts(["sent"]), Vec::new()));
}

#[test]
fn an_untranslatable_message_is_copied_with_its_cause_and_an_unused_exchange_goes_with_its_topic() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.produce_all(["odd"]);
    let found = rig.read(TOPIC, 0, Filter::All).remove(0);
    peer.session.lock().dead_letter_untranslatable(&found, "billing", "too odd").unwrap();
    peer.session.lock().delete_topic(TOPIC).unwrap();
    assert!(!peer.session.lock().exists(Target::Exchange(TOPIC)));
    let [dead] = rig.browse(crate::DEAD_LETTER_QUEUE).try_into().unwrap();
    assert_eq!((dead.message().body, dead.message().envelope.deaths[0].cause), (&b"odd"[..], Some("too odd")));
}

#[test]
fn counts_and_permissions_are_enforced() {
    let (_rig, mut peer) = with_topic(TopicSpec { write_partitions: 2, ..TopicSpec::new(4) });
    assert_eq!(peer.produce(edited("wrapped", |envelope| envelope.partition = Some(3))).partition, 1);
    let (channel, mut core) = (peer.channel, peer.session.lock());
    assert_eq!(core.pull(channel, TOPIC, 4, 0, take(1, 0), 0).unwrap_err().kind, ErrorKind::Invalid);
    assert_eq!(core.pull(channel, "other", 0, 0, take(1, 0), 0).unwrap_err().kind, ErrorKind::NotFound);
    for count in [0, 1025] {
        assert_eq!(core.declare_topic(TOPIC, TopicSpec::new(count)).unwrap_err().kind, ErrorKind::Invalid);
    }
    core.declare_topic(TOPIC, TopicSpec { readable: false, writable: false, ..TopicSpec::new(4) }).unwrap();
    assert_eq!(core.pull(channel, TOPIC, 0, 0, take(1, 0), 0).unwrap_err().kind, ErrorKind::AccessRefused);
    assert_eq!(core.send_to_topic(channel, TOPIC, persistent("")).unwrap_err().kind, ErrorKind::AccessRefused);
}

#[test]
fn a_long_poll_is_woken_by_the_first_match_once_that_is_on_disk() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.start_pull(0, 0, Take { filter: Filter::Tags(["a".into(), "b".into()].into()), ..take(32, 15_000) });
    peer.produce(edited("other", |envelope| envelope.routing_key = "c"));
    assert!(rig.answers(&mut peer).is_empty());
    peer.produce(edited("match", |envelope| envelope.routing_key = "b"));
    let mut early = Vec::new();
    peer.session.poll(&mut early).unwrap();
    assert!(early.is_empty());
    let fetched = rig.answer(&mut peer);
    assert_eq!((bodies(&fetched), fetched.next_offset, fetched.messages[0].offset), (texts(["match"]), 2, 1));
}

#[test]
fn a_long_poll_ends_with_its_time_its_channel_or_its_topic() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.start_pull(0, 0, take(1, 1000));
    rig.wait(999);
    assert!(rig.answers(&mut peer).is_empty());
    rig.wait(1);
    assert!(rig.answer(&mut peer).messages.is_empty());
    peer.start_pull(0, 0, take(1, 1000));
    peer.session.lock().close_channel(peer.channel);
    assert!(rig.answer(&mut peer).messages.is_empty());
    let mut peer = rig.connect();
    peer.start_pull(0, 0, take(1, 1000));
    peer.session.lock().delete_topic(TOPIC).unwrap();
    assert!(rig.answer(&mut peer).messages.is_empty());
}

#[test]
fn a_reader_that_takes_nothing_is_given_a_bounded_amount() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.produce_all(["x".repeat(400_000)]);
    (0..10).for_each(|_| peer.start_pull(0, 0, take(1, 0)));
    rig.run();
    let mut first = Vec::new();
    peer.session.poll(&mut first).unwrap();
    assert_eq!((first.len(), rig.answers(&mut peer).len()), (3, 7));
}

#[test]
fn a_selector_reads_through_a_cold_backlog() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    for n in 0..1500 {
        peer.produce(with_properties(&n.to_string(), [("n", n.to_string().as_str())], &mut Vec::new()));
    }
    drop(peer);
    let selector = Selector::parse("n < 2 OR n BETWEEN 700 AND 702 OR n = 1499", Dialect::RocketMq).unwrap();
    let found = rig.restart().read(TOPIC, 0, Filter::Selector(selector));
    assert_eq!(found.iter().map(body).collect::<Vec<_>>(), texts([0, 1, 700, 701, 702, 1499]));
}

#[test]
fn age_trims_a_topic_and_its_offsets_go_on() {
    let (rig, mut peer) = with_topic(TopicSpec::new(2));
    let started = rig.now();
    peer.produce_all(0..4);
    rig.wait(2 * DAY_MS);
    peer.produce_all(4..6);
    assert_eq!(
        [0, 1, u64::MAX / 2].map(|ms| peer.session.lock().offset_at(TOPIC, 1, started + ms).unwrap()),
        [0, 2, 3]
    );
    rig.wait(2 * DAY_MS);
    peer.start_pull(0, 0, take(32, 1000));
    let fetched = rig.answer(&mut peer);
    assert_eq!((fetched.out_of_range, fetched.next_offset, fetched.end_offset), (true, 2, 3));
    let info = peer.session.lock().partition(TOPIC, 1).unwrap();
    assert_eq!((info.first, info.end, info.first_arrived), (2, 3, Some(started + 2 * DAY_MS)));
    drop(peer);
    let rig = rig.restart();
    rig.wait(2 * DAY_MS);
    let rig = rig.restart();
    assert_eq!(rig.partition(1), texts([""; 0]));
    assert_eq!(rig.connect().produce(edited("", |envelope| envelope.partition = Some(1))).offset, Some(3));
}

#[test]
fn size_trims_the_fullest_partition_and_frees_the_disk() {
    let (rig, mut peer) = with_topic(TopicSpec { max_bytes: Some(10_000), ..TopicSpec::new(2) });
    let rare = peer.produce(edited("rare", |envelope| envelope.partition = Some(1)));
    for n in 0..400 {
        peer.produce(edited(&format!("{n:1000}"), |envelope| envelope.partition = Some(0)));
        rig.run();
    }
    rig.checkpoint();
    assert_eq!((rig.partition(0).len(), rig.by_number(rare.number)), (9, texts(["rare"])));
    assert!(rig.disk.list().unwrap().iter().filter(|name| name.ends_with(".log")).count() < 6);
}

#[test]
fn keys_and_numbers_find_messages_saved_or_not_and_compacted() {
    let (rig, mut peer) = with_topic(TopicSpec::new(2));
    peer.declare("junk", [("x-max-length", 0)]);
    let mut numbers = Vec::new();
    for n in 0..1200 {
        let keys = format!("键{n}  class{}", n % 400);
        numbers.push(peer.produce(with_properties(&n.to_string(), [("KEYS", keys.as_str())], &mut Vec::new())).number);
        peer.send("junk", ["x".repeat(400)]);
        if n % 10 == 0 {
            rig.run();
        }
        if n % 500 == 0 {
            rig.checkpoint();
        }
    }
    assert!(rig.disk.list().unwrap().iter().any(|name| name.ends_with(".pack")));
    let verify = |rig: &Rig| {
        assert_eq!(rig.by_key("class399"), texts([1199, 799, 399]));
        assert_eq!((rig.by_key("键0"), rig.by_key("键")), (texts([0]), Vec::new()));
        for n in [0, 1, 1023, 1024, 1025, 1199] {
            assert_eq!((rig.by_number(numbers[n]), rig.by_number(numbers[n] + 1)), (texts([n]), Vec::new()));
        }
        assert!(rig.by_number(u64::MAX).is_empty());
    };
    verify(&rig);
    drop(peer);
    let rig = rig.crash();
    verify(&rig);
    let rig = rig.restart();
    verify(&rig);
    let topic = rig.engine.lock().model.namespaces.values().find_map(|names| names.topics.get(TOPIC).copied()).unwrap();
    let hash = twox_hash::XxHash3_64::oneshot_with_seed(1, "键0".as_bytes());
    let indexed = || rig.engine.lock().model.keys(topic, crate::model::keys::generation(numbers[0]), hash).len();
    assert_eq!(indexed(), 1);
    rig.wait(4 * DAY_MS);
    rig.checkpoint();
    assert_eq!((indexed(), rig.by_key("键0")), (0, Vec::new()));
}

#[test]
fn a_message_that_a_transaction_adds_late_is_found() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    let transaction = peer.session.lock().begin().unwrap();
    let mut properties = Vec::new();
    let late = with_properties("late", [("KEYS", "k")], &mut properties);
    peer.session.lock().publish(peer.channel, &[Target::Exchange(TOPIC)], late, Some(transaction)).unwrap();
    peer.produce_all(0..1100);
    rig.checkpoint();
    assert!(rig.by_key("k").is_empty());
    peer.session.lock().commit(peer.channel, transaction).unwrap();
    peer.produce_all(0..600);
    assert_eq!(rig.by_key("k"), ["late"]);
    drop(peer);
    assert_eq!(rig.restart().by_key("k"), ["late"]);
}

#[test]
fn a_delayed_message_keeps_its_partition_and_its_first_number() {
    let (rig, mut peer) = with_topic(TopicSpec::new(4));
    let sent = peer.produce(edited("later", |envelope| {
        (envelope.partition, envelope.schedule) = (Some(2), Some(Schedule::after_ms(500)));
    }));
    let recalled = peer.produce(edited("recalled", |envelope| {
        (envelope.partition, envelope.schedule) = (Some(2), Some(Schedule::after_ms(500)));
    }));
    assert_eq!([0, 1].map(|_| peer.session.lock().recall(recalled.number)), [true, false]);
    assert_eq!((sent.offset, rig.partition(2), rig.by_number(sent.number)), (None, Vec::new(), texts(["later"])));
    rig.wait(501);
    assert_eq!((rig.partition(2), rig.by_number(sent.number)), (texts(["later"]), texts(["later"])));
}

#[test]
fn a_number_finds_nothing_in_a_queue_or_in_another_namespace() {
    let mut options = super::small_options();
    options.namespaces.push("other".into());
    let disk = std::sync::Arc::new(junctionmq_log::FaultyDisk::new(1));
    let engine = crate::engine::Engine::open(disk, options, Box::new(|| 1_700_000_000_000)).unwrap();
    let rig = Rig { engine: engine.into(), ..Rig::new() };
    let mut session = Session::open(rig.engine.clone(), "other").unwrap();
    let channel = session.lock().open_channel(Pacing::Prefetch).unwrap();
    let mut stranger = Peer { session, channel };
    let mut peer = rig.connect();
    for each in [&mut stranger, &mut peer] {
        each.session.lock().declare_topic(TOPIC, TopicSpec::new(1)).unwrap();
    }
    peer.declare("queue", Table::new());
    peer.send("queue", ["queued"]);
    assert!(rig.by_number(stranger.produce(persistent("foreign")).number).is_empty());
    assert!(rig.by_number(rig.browse("queue")[0].number).is_empty());
}

#[test]
fn a_pull_that_finds_only_unwanted_messages_says_so_at_once() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    let tagged = Take { filter: Filter::Tags(["wanted".to_owned()].into()), ..take(1, DAY_MS) };
    peer.produce_all(["a", "b"]);
    peer.start_pull(0, 0, tagged.clone());
    assert_eq!(rig.answer(&mut peer).next_offset, 2);
    peer.start_pull(0, 2, tagged);
    peer.produce_all(["c"]);
    assert!(rig.answers(&mut peer).is_empty());
}
