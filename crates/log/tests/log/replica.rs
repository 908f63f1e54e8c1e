//! A log that takes its batches, with their addresses, from a leader.

use std::sync::Arc;

use fastrand::Rng;
use junctionmq_log::{Address, Appender, Batch, FaultyDisk, Label, Log, RecoverError, Span, verify};

use crate::support::{TINY, seeds};

type Content = (Label, Vec<(Span, Vec<u8>)>);

fn content(batch: &Batch) -> Content {
    (batch.label, batch.records().map(|(span, bytes)| (span, bytes.to_vec())).collect())
}

fn resume(disk: &FaultyDisk) -> Result<Log, RecoverError> {
    Log::resume(Arc::new(disk.clone()), &TINY, 0)
}

fn read_all(log: &Log, step_bytes: u64) -> Vec<Batch> {
    let mut all: Vec<Batch> = Vec::new();
    loop {
        let more = log.reader.batches(end_of(&all), step_bytes).unwrap();
        if more.is_empty() {
            return all;
        }
        all.extend(more);
    }
}

fn end_of(batches: &[Batch]) -> Address {
    batches.last().map_or(0, Batch::end)
}

/// A batch as it arrives from a leader.
fn next_batch(rng: &mut Rng, before: &[Batch], term: u64) -> Batch {
    let mut appender = Appender::new(end_of(before), &TINY);
    if before.last().is_none_or(|last| last.label.term != term) {
        appender.jump();
    }
    for _ in 0..rng.usize(1..4) {
        appender.push(&[&vec![rng.u8(..); rng.usize(1..700)]]);
    }
    let mut sent = Vec::new();
    appender.take_batch().unwrap().encode(&mut sent);
    let mut batch = Batch::decode(sent.into()).unwrap();
    batch.label = Label { index: before.len() as u64 + 1, term, node: rng.u64(..) };
    batch
}

#[test]
fn power_cuts_during_appends_and_truncations_keep_what_was_vouched_for() {
    for seed in seeds() {
        let (mut rng, disk) = (Rng::with_seed(seed), FaultyDisk::new(seed));
        let (mut log, mut batches, mut term) = (resume(&disk).unwrap(), Vec::new(), 1);
        for _ in 0..40 {
            if rng.u8(..4) == 0 {
                disk.cut_power_after(rng.u64(..14));
            }
            let (sure, outcome) = if rng.u8(..4) == 0 {
                let kept = batches.len().saturating_sub(rng.usize(..6));
                let outcome = log.writer.truncate(end_of(&batches[..kept]));
                batches.truncate(if outcome.is_ok() { kept } else { usize::MAX });
                term += 1;
                (kept, outcome)
            } else {
                let before = batches.len();
                for _ in 0..rng.usize(1..5) {
                    term += u64::from(rng.u8(..6) == 0);
                    batches.push(next_batch(&mut rng, &batches, term));
                }
                let outcome = log.writer.append(&batches[before..]).and_then(|()| log.writer.cover());
                (before, outcome)
            };
            if outcome.is_err() {
                disk.restart();
                disk.cut_power_after(rng.u64(..30));
                drop(resume(&disk));
                disk.restart();
                log = resume(&disk).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                let found = read_all(&log, 1 << 20).len();
                assert!((sure..=batches.len()).contains(&found), "seed {seed}: {found} batches, and {sure} were sure");
                batches.truncate(found);
            }
            let found = read_all(&log, rng.u64(..3000));
            assert!(found.iter().map(content).eq(batches.iter().map(content)), "seed {seed}");
            assert_eq!(log.writer.written(), end_of(&batches), "seed {seed}");
        }
        assert!(verify(&disk, 0).unwrap().damage.is_empty(), "seed {seed}");
    }
}

#[test]
fn a_batch_that_was_read_back_gives_another_log_the_same_records() {
    let (mut rng, mut batches) = (Rng::with_seed(1), Vec::new());
    (0..20).for_each(|count| batches.push(next_batch(&mut rng, &batches, 1 + count / 8)));
    let [mut first, mut second] = [1, 2].map(|seed| resume(&FaultyDisk::new(seed)).unwrap());
    first.writer.append(&batches).unwrap();
    second.writer.append(&read_all(&first, 1)).unwrap();
    for (span, bytes) in batches.iter().flat_map(Batch::records) {
        assert_eq!(second.reader.read(&[span]).remove(0).unwrap(), bytes);
    }
}

#[test]
fn no_part_of_an_encoded_record_passes_for_a_batch() {
    let (mut appender, mut sent) = (Appender::new(0, &TINY), Vec::new());
    appender.push(&[b"one record"]);
    appender.take_batch().unwrap().encode(&mut sent);
    assert!((0..sent.len()).all(|len| Batch::decode(sent[..len].to_vec().into()).is_none()));
}
