//! Checks that the sample folder has every kind of record. The part `formats` of `scripts/test` reads it with clients.
//!
//! The matches here are exhaustive, so a new kind of record cannot be added without a thought for the sample.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use junctionmq_log::{Disk, Log, LogOptions, MemoryDisk, Span};
use junctionmq_message::codec::Reader;

use super::checkpoint::Checkpoint;
use crate::model::object::Object;
use crate::model::record::{CHANGES_RECORD, Change, stored_message};

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/formats/format-1/data.tar.gz");

fn tar(arguments: &[&str]) -> Vec<u8> {
    let output = Command::new("tar").args(["-zf", ARCHIVE]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn unpacked() -> Arc<dyn Disk> {
    let disk = MemoryDisk::new();
    for path in String::from_utf8(tar(&["-t"])).unwrap().lines().filter(|path| !path.ends_with('/')) {
        let file = disk.create(path.trim_start_matches("data/")).unwrap();
        file.write_at(&[std::io::IoSlice::new(&tar(&["-xO", path]))], 0).unwrap();
    }
    Arc::new(disk)
}

/// Its number in `docs/data-format.md`, and that of a stored record's kind.
fn object_kind(object: &Object) -> (u8, u8) {
    match object {
        Object::Namespace { .. } => (1, 0),
        Object::Exchange { .. } => (2, 0),
        Object::Queue { .. } => (3, 0),
        Object::Binding(_) => (4, 0),
        Object::Prepared(_) => (5, 0),
        Object::Topic { .. } => (6, 0),
        Object::Group { .. } => (7, 0),
        Object::Cursor { .. } => (8, 0),
        Object::Stored(stored) => (9, stored.kind.0),
        Object::Pause { .. } => (10, 0),
    }
}

fn change_kind(change: &Change) -> u8 {
    match change {
        Change::Place(..) => 1,
        Change::Settle(..) => 2,
        Change::Return(..) => 3,
        Change::Sequence { .. } => 4,
        Change::Define(..) => 5,
        Change::Drop(_) => 6,
        Change::Epoch(_) => 7,
        Change::Close => 8,
        Change::Lease(..) => 9,
        Change::Seek(_) => 10,
        Change::Key(..) => 11,
        Change::Audit(..) => 12,
        Change::Note(_) => 13,
    }
}

#[test]
fn the_sample_has_every_kind_of_record_in_its_checkpoint_and_in_its_tail() {
    let disk = unpacked();
    let checkpoint = Checkpoint::open(&*disk).unwrap();
    let [mut summarized, mut defined] = [BTreeSet::new(), BTreeSet::new()];
    checkpoint
        .objects(|_, row| _ = summarized.insert(object_kind(&Object::decode(&mut Reader(row)).unwrap())))
        .unwrap();
    let [mut changes, mut formats] = [BTreeSet::new(), BTreeSet::new()];
    let replay = |_: Span, record: &[u8]| {
        if record[0] != CHANGES_RECORD {
            formats.insert(stored_message(record).envelope.format.0);
            return Ok::<(), String>(());
        }
        let input = &mut Reader(&record[1..]);
        while !input.0.is_empty() {
            let change = Change::decode(input).unwrap();
            changes.insert(change_kind(&change));
            if let Change::Define(_, object) = &change {
                defined.insert(object_kind(object));
            }
        }
        Ok(())
    };
    let log = Log::open(disk.clone(), &LogOptions::default(), checkpoint.position().unwrap(), replay).unwrap();
    assert!(log.cut.is_none());
    let stored = [1, 2, 3, 4, 5, 6, 16, 17].map(|kind| (9, kind));
    let objects = BTreeSet::from_iter((1..=10).filter(|kind| *kind != 9).map(|kind| (kind, 0)).chain(stored));
    assert_eq!([&summarized, &defined], [&objects; 2]);
    assert_eq!((changes, formats), ((1..=13).collect(), (1..=4).collect()));
}
