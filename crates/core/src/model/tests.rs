//! The model's structures against plain ones that are obviously right.

use std::collections::BTreeMap;
use std::sync::Arc;

use junctionmq_message::codec::Malformed;
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::lane::Lane;
use super::object::Object;
use super::page::{Entries, Entry, Summary};
use super::pager::{PageKey, PageSource, Pager};
use super::record::{CHANGES_RECORD, Change};
use super::snapshot::Snapshot;
use super::trie::{Segment, Trie, words};
use super::{Model, Position};
use crate::{StoreError, matches_wildcard};

fn naive_match(pattern: &[Segment<'_>], name: &[&str]) -> bool {
    match (pattern.split_first(), name.split_first()) {
        (None, rest) => rest.is_none(),
        (Some((Segment::Any, tail)), _) => (0..=name.len()).any(|taken| naive_match(tail, &name[taken..])),
        (Some((first, tail)), Some((word, rest))) => {
            [Segment::One, Segment::Word(word)].contains(first) && naive_match(tail, rest)
        }
        (Some(_), None) => false,
    }
}

/// A checkpoint in memory: each page's summary and entries.
#[derive(Default)]
struct Rows(Mutex<BTreeMap<PageKey, [Vec<u8>; 2]>>);

impl PageSource for Rows {
    fn generation_before(&self, _: u64, _: u64) -> Result<Option<u64>, StoreError> {
        Ok(None)
    }

    fn keys(&self, _: super::keys::Bucket, _: u64) -> Result<Vec<super::keys::Key>, StoreError> {
        Ok(Vec::new())
    }

    fn entries(&self, key: PageKey) -> Result<Entries, StoreError> {
        Entries::decode(&self.0.lock()[&key][1]).map_err(StoreError::new)
    }
}

impl Rows {
    /// Checkpoints the lane, and makes all its pages cold.
    fn save(&self, lane: &mut Lane, pager: &mut Pager) {
        let (mut snapshot, mut rows) = (Snapshot::default(), self.0.lock());
        lane.snapshot(pager.next_checkpoint, &mut snapshot);
        pager.next_checkpoint += 1;
        pager.publish(std::iter::empty());
        snapshot.removed_pages.iter().for_each(|key| _ = rows.remove(key));
        for (part, written) in [snapshot.summaries, snapshot.entries].into_iter().enumerate() {
            written.into_iter().for_each(|(key, row)| rows.entry(key).or_default()[part] = row);
        }
        rows.keys().for_each(|(_, _, index)| lane.evict(*index, pager.published));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_trie_finds_exactly_the_matching_patterns(
        patterns in prop::collection::vec("([ab*#]?\\.){0,4}[ab*#]?", 1..12),
        names in prop::collection::vec("([ab]?\\.){0,5}[ab]?", 8),
    ) {
        let mut trie = Trie::default();
        patterns.iter().enumerate().for_each(|(index, pattern)| trie.insert(Segment::split(pattern, "#"), index));
        for removed in 0..patterns.len() {
            for name in &names {
                let (mut found, name_words) = (Vec::new(), Vec::from_iter(words(name)));
                trie.visit(name, |index| found.push(index));
                found.sort_unstable();
                let matches = |index: &usize| naive_match(&Vec::from_iter(Segment::split(&patterns[*index], "#")), &name_words);
                prop_assert_eq!(found, Vec::from_iter((removed..patterns.len()).filter(matches)));
            }
            trie.remove(Segment::split(&patterns[removed], "#"), removed);
        }
        prop_assert!(trie.is_empty());
    }

    #[test]
    fn a_lane_agrees_with_a_map_through_leases_expiry_and_restarts(
        steps in prop::collection::vec((0..7u8, 0..1400u64, 1..700u64), 1..25),
    ) {
        let rows = Arc::new(Rows::default());
        let (mut lane, mut pager) = (Lane::new(1, 0), Pager::new(rows.clone()));
        // Each live entry, and whether it is leased.
        let mut plain: BTreeMap<u64, (Entry, bool)> = BTreeMap::new();
        for (kind, start, count) in steps {
            match kind {
                0 | 1 => for seed in start..start + count {
                    let entry = Entry { time: seed * 37 % 1400, body_bytes: seed as u32, transient: seed % 3 == 0, ..Entry::default() };
                    plain.insert(lane.end, (entry, false));
                    lane.place(lane.end, entry, &mut pager);
                },
                2 => {
                    lane.settle(start..start + 2 * count, &mut pager);
                    plain.retain(|offset, _| !(start..start + 2 * count).contains(offset));
                }
                3 => for (offset, (entry, leased)) in plain.range_mut(start..start + count / 8) {
                    *leased = !*leased;
                    prop_assert_eq!(lane.set_leased(*offset, *leased, &mut pager), Some(*entry));
                },
                4 => {
                    let mut due = Vec::new();
                    while lane.alarm() <= count / 8 {
                        for offset in lane.take_due(count / 8, &mut pager) {
                            lane.settle(offset..offset + 1, &mut pager);
                            due.push((plain.remove(&offset).unwrap().0.time, offset));
                        }
                    }
                    prop_assert!(due.is_sorted() && plain.values().all(|(entry, leased)| *leased || entry.time > count / 8));
                }
                5 => rows.save(&mut lane, &mut pager),
                _ => {
                    rows.save(&mut lane, &mut pager);
                    lane = Lane::new(1, 0);
                    rows.0.lock().iter().for_each(|(key, row)| lane.restore(key.2, Summary::decode(&row[0]).unwrap()));
                    lane.drop_transient();
                    plain.retain(|_, (entry, leased)| { *leased = false; !entry.transient });
                }
            }
            let ready = || plain.iter().filter(|(_, (_, leased))| !leased);
            let bytes = ready().map(|(_, (entry, _))| u64::from(entry.body_bytes)).sum();
            prop_assert_eq!((lane.ready, lane.ready_bytes), (ready().count() as u64, bytes));
            for from in [0, start] {
                prop_assert_eq!(lane.next_ready(from), ready().map(|(offset, _)| *offset).find(|offset| *offset >= from));
                prop_assert_eq!(lane.next_live(from), plain.range(from..).next().map(|(offset, _)| *offset));
            }
        }
    }
}

#[test]
fn a_jms_wildcard_ends_at_its_angle_bracket_and_takes_a_hash_literally() {
    let cases = [
        ("a.>", "a", true),
        ("a.>.x", "a.b.c", true),
        ("a.*", "a", false),
        ("a.#", "a.b", false),
        ("a.#", "a.#", true),
    ];
    for (pattern, name, expected) in cases {
        assert_eq!(matches_wildcard(pattern, name), expected, "{pattern} on {name}");
    }
}

#[test]
fn filling_a_slot_below_others_keeps_them() {
    let mut entries = Entries::default();
    for slot in [7, 3, 5] {
        entries.push(slot, Entry { time: slot as u64, ..Default::default() });
    }
    assert_eq!([3, 5, 7].map(|slot| entries.get(slot).time), [3, 5, 7]);
}

/// Replays changes into a model that has the namespace 1 with the queue 2.
fn replay(changes: impl IntoIterator<Item = Change>) -> Result<Model, Malformed> {
    let mut record = vec![CHANGES_RECORD];
    let given = [define(1, Object::Namespace { name: "/".into() }), queue(2, "orders")];
    given.into_iter().chain(changes).for_each(|change| change.encode(&mut record));
    let mut model = Model::new(Arc::new(Rows::default()));
    model.replay(0, &record, &Default::default()).map(|()| model)
}

fn define(id: u64, object: Object) -> Change {
    Change::Define(id, Box::new(object))
}

fn queue(id: u64, name: &str) -> Change {
    define(id, Object::Queue { namespace: 1, name: name.into(), spec: Default::default(), subscription: None })
}

fn at(offset: u64) -> Position {
    Position { queue: 2, lane: 0, offset }
}

#[test]
fn a_log_that_contradicts_itself_is_refused() {
    let (small, large) = (Entry::default(), Entry { body_bytes: 9, ..Entry::default() });
    let (one_id, one_place) = ("two objects have one id", "two messages have one place in a queue");
    for (changes, cause) in [
        (vec![define(2, Object::Pause { target: 2 })], one_id),
        (vec![define(1, Object::Namespace { name: "/".into() })], one_id),
        (vec![queue(1, "refunds")], one_id),
        (vec![queue(2, "refunds")], one_id),
        (vec![queue(0, "refunds")], one_id),
        (vec![Change::Place(at(0), small), Change::Place(at(0), small)], one_place),
        (vec![Change::Place(at(0), small), Change::Lease(at(0), large)], one_place),
        (vec![queue(u64::MAX, "refunds")], "a number has more than 63 bits"),
        (vec![Change::Place(at(u64::MAX), small)], "a number has more than 63 bits"),
        (vec![Change::Seek(at(u64::MAX))], "a number has more than 63 bits"),
    ] {
        assert_eq!(replay(changes.clone()).err(), Some(Malformed(cause)), "{changes:?}");
    }
}

#[test]
fn a_queue_whose_deletion_a_salvage_lost_goes_when_its_name_is_used_again() {
    let model = replay([Change::Place(at(0), Entry::default()), queue(3, "orders")]).unwrap();
    assert_eq!((model.namespaces[&1].queues["orders"], model.queues.contains_key(&2)), (3, false));
}
