//! `tests/format-1` is a data folder in format 1. Its files never change: a new format gets a new folder.

use std::{fs, path::Path};

use junctionmq_log::{Address, Disk, FaultyDisk, verify};

use crate::support::*;

/// Writes the log that the folder holds: a pack, a sealed segment with a fragmented record, and a covered one.
/// Returns its live records and its checkpoint.
fn write_sample(disk: &FaultyDisk) -> (Records, Address) {
    let (mut log, _) = open_with(disk, &TINY, 0).unwrap();
    let mut live = commit(&mut log, &[20, 1000, 30]);
    live.remove(1);
    let (checkpoint, packed) = (log.writer.written(), spans(&live));
    live.extend(commit(&mut log, &[700, 1]));
    log.segments.retain(log.segments.sealed()[0].range.clone(), &packed).unwrap();
    let (mut log, _) = open_with(disk, &TINY, checkpoint).unwrap();
    live.extend(commit(&mut log, &[40]));
    log.writer.cover().unwrap();
    (live, checkpoint)
}

fn golden_disk() -> FaultyDisk {
    let disk = FaultyDisk::new(0);
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")).unwrap() {
        let entry = entry.unwrap();
        put(&disk, entry.file_name().to_str().unwrap(), &fs::read(entry.path()).unwrap());
    }
    disk
}

/// A file's bytes, without a segment's random salt and the checksums that depend on it.
fn unsalted(disk: &dyn Disk, name: &str) -> Vec<u8> {
    let mut bytes = content(disk, name);
    if name.ends_with(".log") {
        for salt in memchr::memmem::find_iter(&bytes, &bytes[32..40]).collect::<Vec<_>>() {
            let crc = if salt == 32 { 52 } else { salt + 60 };
            bytes[salt..salt + 8].fill(0);
            bytes[crc..crc + 4].fill(0);
        }
    }
    bytes
}

#[test]
fn format_1_is_read() {
    let (live, checkpoint) = write_sample(&FaultyDisk::new(0));
    let disk = golden_disk();
    let report = verify(&disk, checkpoint).unwrap();
    assert_eq!((report.files, report.records, report.damage), (3, 5, vec![]));
    let (log, replayed) = open_with(&disk, &TINY, checkpoint).unwrap();
    assert_eq!(replayed, live[2..]);
    assert_readable(&log, &live);
}

#[test]
fn format_1_is_written() {
    let (golden, written) = (golden_disk(), FaultyDisk::new(0));
    write_sample(&written);
    assert_eq!(written.list().unwrap(), golden.list().unwrap());
    for name in golden.list().unwrap() {
        assert_eq!(unsalted(&written, &name), unsalted(&golden, &name), "{name}");
    }
}

#[test]
fn entry_indexes_run_on_without_gaps_across_segments_and_starts() {
    let disk = FaultyDisk::new(0);
    let mut checkpoint = 0;
    for batches in [3, 0, 1, 4] {
        let (mut log, _) = open_with(&disk, &TINY, checkpoint).unwrap();
        (0..batches).for_each(|_| drop(commit(&mut log, &[500])));
        checkpoint = log.writer.written();
    }
    let mut indexes = Vec::new();
    for bytes in log_files(&disk).iter().map(|name| content(&disk, name)) {
        let entries = memchr::memmem::find_iter(&bytes, &bytes[32..40]).skip(1);
        indexes.extend(entries.map(|entry| u64::from_le_bytes(bytes[entry + 24..][..8].try_into().unwrap())));
    }
    assert_eq!(indexes, (1..=16).collect::<Vec<_>>());
}
