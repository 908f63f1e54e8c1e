//! Groups' offsets and leases, and half messages.

use std::time::Duration;

use junctionmq_message::Table;

use super::topics::{TOPIC, bodies, body, take, with_topic};
use super::{Peer, Rig, edited, persistent, texts};
use crate::{Event, Fetched, Filter, Pop, Receipt, StreamStart, Take, TopicEvent, TopicSpec, UNDECIDED_TOPIC};

pub const GROUP: &str = "billing";
const INVISIBLE_MS: u64 = 10_000;

pub fn from_start() -> Pop {
    Pop { invisible: Duration::from_millis(INVISIBLE_MS), start: StreamStart::Offset(0), ..Pop::default() }
}

pub fn receipts(fetched: &Fetched) -> Vec<Receipt> {
    let until = fetched.until;
    fetched.messages.iter().map(|found| Receipt { partition: found.partition, offset: found.offset, until }).collect()
}

fn attempts(fetched: &Fetched) -> Vec<(u64, u32)> {
    fetched.messages.iter().map(|message| (message.offset, message.attempt)).collect()
}

impl Peer {
    pub fn start_pop(&mut self, pop: Pop, take: Take) {
        self.session.lock().pop(self.channel, TOPIC, GROUP, pop, take, 0).unwrap();
    }

    pub fn acknowledge(&mut self, receipt: Receipt) -> bool {
        self.session.lock().acknowledge(TOPIC, GROUP, receipt)
    }

    pub fn produce_half(&mut self, body: &str) -> u64 {
        self.session.lock().send_half(self.channel, TOPIC, persistent(body), "shop", None).unwrap().number
    }
}

impl Rig {
    pub fn pop(&self, pop: &Pop, max_messages: u32) -> Fetched {
        let mut peer = self.connect();
        peer.start_pop(pop.clone(), take(max_messages, 0));
        self.answer(&mut peer)
    }

    fn group_offset(&self, partition: u16) -> Option<u64> {
        self.connect().session.lock().group_offset(TOPIC, GROUP, partition)
    }

    fn checker(&self) -> Peer {
        let mut peer = self.connect();
        peer.session.lock().serve_checks(peer.channel, "shop", true).unwrap();
        peer
    }

    fn checks(&self, peer: &mut Peer) -> Vec<(String, u32)> {
        let check = |event| if let Event::Topic(_, TopicEvent::Check(half)) = event { Some(half) } else { None };
        self.events(peer).into_iter().filter_map(check).map(|half| (body(&half), half.attempt)).collect()
    }
}

#[test]
fn offsets_and_settings_are_stored_until_their_group_or_topic_goes() {
    let (rig, mut peer) = with_topic(TopicSpec::new(2));
    let settings = Table::from([("retries", 3)]);
    for (group, offset) in [(GROUP, 9), (GROUP, 0), ("other", 5)] {
        peer.session.lock().commit_offset(TOPIC, group, 1, offset).unwrap();
    }
    peer.session.lock().declare_group(GROUP, settings.clone()).unwrap();
    rig.run();
    drop(peer);
    let rig = rig.crash().restart();
    assert_eq!([0, 1].map(|partition| rig.group_offset(partition)), [None, Some(0)]);
    let mut peer = rig.connect();
    let mut core = peer.session.lock();
    assert_eq!((core.group(GROUP).cloned(), core.topics_of_group(GROUP)), (Some(settings), vec![TOPIC.into()]));
    core.delete_group("other").unwrap();
    assert_eq!((core.groups(), core.groups_of_topic(TOPIC)), (vec![GROUP.into()], vec![GROUP.into()]));
    core.delete_topic(TOPIC).unwrap();
    core.declare_topic(TOPIC, TopicSpec::new(2)).unwrap();
    drop(core);
    drop(peer);
    assert_eq!(rig.restart().group_offset(1), None);
}

#[test]
fn leases_receipts_and_counts_outlive_a_crash() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.produce_all(0..4);
    let first = rig.pop(&from_start(), 3);
    assert_eq!((attempts(&first), first.remaining), (vec![(0, 1), (1, 1), (2, 1)], 1));
    drop(peer);
    let rig = rig.crash();
    assert_eq!([0, 1].map(|_| rig.connect().acknowledge(receipts(&first)[1])), [true, false]);
    assert_eq!((attempts(&rig.pop(&from_start(), 9)), rig.group_offset(0)), (vec![(3, 1)], Some(0)));
    rig.wait(INVISIBLE_MS);
    assert_eq!(attempts(&rig.pop(&from_start(), 2)), [(0, 2), (2, 2)]);
    assert!(!rig.connect().acknowledge(receipts(&first)[0]));
    let rig = rig.restart();
    rig.wait(INVISIBLE_MS);
    let last = rig.pop(&from_start(), 9);
    assert_eq!(attempts(&last), [(3, 2), (0, 3), (2, 3)]);
    receipts(&last).into_iter().for_each(|receipt| assert!(rig.connect().acknowledge(receipt)));
    assert_eq!(rig.restart().group_offset(0), Some(4));
}

#[test]
fn a_waiting_pop_gets_what_arrives_and_what_comes_back() {
    let (rig, mut peer) = with_topic(TopicSpec::new(4));
    peer.produce_all(["before the group"]);
    let tagged = || Take { filter: Filter::Tags(["a".into()].into()), ..take(9, 60_000) };
    let from_now = Pop { start: StreamStart::Next, ..from_start() };
    peer.start_pop(from_now.clone(), tagged());
    peer.produce(edited("other", |envelope| envelope.routing_key = "b"));
    peer.produce(edited("new", |envelope| envelope.routing_key = "a"));
    let fetched = rig.answer(&mut peer);
    assert_eq!((bodies(&fetched), fetched.remaining), (texts(["new"]), 0));
    peer.start_pop(from_now, tagged());
    let renewed = peer.session.lock().renew(TOPIC, GROUP, receipts(&fetched)[0], Duration::from_millis(50));
    assert_eq!(renewed.map(|receipt| receipt.until), Some(rig.now() + 50));
    assert!(!peer.acknowledge(receipts(&fetched)[0]));
    rig.wait(49);
    assert!(rig.answers(&mut peer).is_empty());
    rig.wait(1);
    assert_eq!(attempts(&rig.answer(&mut peer)), [(0, 2)]);
}

#[test]
fn many_leases_page_out_and_all_come_back() {
    let (rig, mut peer) = with_topic(TopicSpec::new(3));
    peer.produce_all(0..4000);
    drop(peer);
    let mut rig = rig;
    for attempt in 1..=3 {
        let popped: Vec<_> = (0..5).flat_map(|_| rig.pop(&from_start(), 1000).messages).collect();
        let mut seen: Vec<u32> = popped.iter().map(|message| body(message).parse().unwrap()).collect();
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..4000) && popped.iter().all(|message| message.attempt == attempt));
        rig = rig.restart();
        rig.wait(INVISIBLE_MS);
    }
}

#[test]
fn an_ordered_group_gets_nothing_new_until_it_has_settled_the_old() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.produce_all(0..3);
    let ordered = |id: &str| Pop { ordered: true, id: Some(id.into()), ..from_start() };
    assert_eq!(attempts(&rig.pop(&ordered("a"), 2)), [(0, 1), (1, 1)]);
    assert_eq!(attempts(&rig.pop(&ordered("b"), 9)), []);
    assert_eq!(attempts(&rig.pop(&ordered("a"), 9)), [(0, 1), (1, 1)]);
    rig.wait(INVISIBLE_MS);
    let again = rig.pop(&ordered("c"), 9);
    assert_eq!(attempts(&again), [(0, 2), (1, 2)]);
    peer.start_pop(ordered("d"), take(9, 60_000));
    peer.acknowledge(receipts(&again)[0]);
    assert!(rig.answers(&mut peer).is_empty());
    peer.acknowledge(receipts(&again)[1]);
    assert_eq!(attempts(&rig.answer(&mut peer)), [(2, 1)]);
}

#[test]
fn a_message_past_its_last_attempt_or_given_up_is_a_dead_letter() {
    for ordered in [false, true] {
        let (rig, mut peer) = with_topic(TopicSpec::new(1));
        peer.produce_all(0..40);
        let pop = Pop { ordered, dead_letters: Some((2, "dead".into())), ..from_start() };
        let given_up = receipts(&rig.pop(&pop, 40))[39];
        assert!(peer.session.lock().give_up(TOPIC, GROUP, given_up, "dead"));
        rig.wait(INVISIBLE_MS);
        assert_eq!(rig.pop(&pop, 40).messages.len(), 39);
        drop(peer);
        let rig = rig.restart();
        rig.wait(INVISIBLE_MS);
        assert_eq!((attempts(&rig.pop(&pop, 40)), rig.group_offset(0)), (Vec::new(), Some(40)));
        let dead = rig.read("dead", 0, Filter::All);
        assert_eq!(dead.iter().map(body).collect::<Vec<_>>(), texts([39].into_iter().chain(0..39)));
        let death = dead[1].message().envelope.deaths.remove(0);
        assert_eq!((death.queue, death.exchange, death.count), (GROUP, TOPIC, 2));
    }
}

#[test]
fn a_reset_or_retention_ends_leases() {
    let (rig, mut peer) = with_topic(TopicSpec { max_age: Some(Duration::from_secs(5)), ..TopicSpec::new(1) });
    peer.produce_all(0..3);
    rig.pop(&from_start(), 9);
    rig.checkpoint();
    peer.session.lock().commit_offset(TOPIC, GROUP, 0, 1).unwrap();
    assert_eq!(attempts(&rig.pop(&from_start(), 9)), [(1, 1), (2, 1)]);
    rig.wait(INVISIBLE_MS);
    assert_eq!((rig.group_offset(0), attempts(&rig.pop(&from_start(), 9))), (Some(3), Vec::new()));
}

#[test]
fn the_first_decision_on_a_half_message_stands() {
    let (rig, mut peer) = with_topic(TopicSpec::new(1));
    let [kept, dropped] = ["kept", "dropped"].map(|body| peer.produce_half(body));
    assert_eq!((rig.partition(0), rig.by_number(kept)), (Vec::new(), texts(["kept"])));
    drop(peer);
    let rig = rig.crash();
    let decisions = [
        (kept, "other", false),
        (kept, "shop", true),
        (kept, "shop", false),
        (dropped, "shop", false),
        (dropped, "shop", true),
    ];
    let decide = |(number, checker, commit)| rig.connect().session.lock().decide_half(number, checker, commit);
    assert_eq!(decisions.map(decide), [false, true, false, true, false]);
    rig.engine.flush();
    let rig = rig.crash();
    rig.run();
    assert_eq!((rig.partition(0), rig.by_number(kept)), (texts(["kept"]), texts(["kept"])));
    assert!(rig.by_number(dropped).is_empty());
}

#[test]
fn an_undecided_message_is_checked_across_restarts_and_then_kept_in_sight() {
    let (mut rig, mut peer) = with_topic(TopicSpec::new(1));
    peer.produce_half("unsure");
    drop(peer);
    for check in 1..=15 {
        let mut checkers = [rig.checker(), rig.checker()];
        rig.wait(if check == 1 { 5999 } else { 29_999 });
        assert!(checkers.iter_mut().all(|checker| rig.checks(checker).is_empty()));
        rig.wait(1);
        let asked: Vec<_> = checkers.into_iter().flat_map(|mut checker| rig.checks(&mut checker)).collect();
        assert_eq!(asked, [("unsure".to_owned(), check)]);
        rig = if check % 2 == 0 { rig.crash() } else { rig.restart() };
    }
    rig.wait(30_000);
    let [kept] = rig.read(UNDECIDED_TOPIC, 0, Filter::All).try_into().unwrap();
    assert_eq!((body(&kept), kept.message().envelope.deaths[0].exchange), ("unsure".to_owned(), TOPIC));
    assert!(rig.partition(0).is_empty());
}
