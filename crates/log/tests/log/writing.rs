//! Committing, opening and giving space back.

use std::{io::ErrorKind, sync::Arc};

use junctionmq_log::{Disk, FaultyDisk, Log, LogOptions, MemoryDisk, RecoverError, WriteError, check_format};

use crate::support::*;

#[test]
fn a_commit_is_one_write_and_one_sync() {
    let (disk, mut log) = fresh(0);
    let before = disk.operations();
    commit(&mut log, &[10]);
    assert_eq!(disk.operations() - before, 3, "the first in a new segment writes zeros after itself");
    let before = disk.operations();
    commit(&mut log, &[10, 20, 30]);
    assert_eq!(disk.operations() - before, 2);
    log.writer.cover().unwrap();
    log.writer.cover().unwrap();
    assert_eq!(disk.operations() - before, 4, "a second cover has nothing to do");
}

#[test]
fn a_failed_sync_is_never_followed_by_a_success() {
    let (disk, mut log) = fresh(0);
    log.appender.push(&[b"doubtful"]);
    let batch = log.appender.take_batch().unwrap();
    disk.fail_sync_after(0);
    for outcome in [log.writer.commit(&batch), log.writer.commit(&batch), log.writer.cover()] {
        assert!(matches!(outcome, Err(WriteError::Failed(_))));
    }
}

#[test]
fn what_is_replayed_after_a_failed_sync_survives_a_power_cut() {
    for seed in 0..20 {
        let (disk, mut log) = fresh(seed);
        log.appender.push(&[&[7; 1200]]);
        disk.fail_sync_after(0);
        log.writer.commit(&log.appender.take_batch().unwrap()).unwrap_err();
        let (_, replayed) = open_with(&disk, &TINY, 0).unwrap();
        assert_eq!(replayed.len(), 1);
        disk.restart();
        assert_eq!(open_with(&disk, &TINY, 0).unwrap().1, replayed);
    }
}

#[test]
fn a_nearly_full_disk_is_used_to_its_end_and_loses_nothing() {
    let disk = FaultyDisk::new(0);
    disk.set_capacity(Some(500));
    assert!(open_with(&disk, &LogOptions::default(), 0).err().unwrap().is_no_space());
    disk.set_capacity(Some(3000));
    let (mut log, _) = open_with(&disk, &LogOptions::default(), 0).unwrap();
    let mut records = commit(&mut log, &[1000]);
    records.push((log.appender.push(&[&[7; 1000]]), vec![7; 1000]));
    let batch = log.appender.take_batch().unwrap();
    assert!(matches!(log.writer.commit(&batch), Err(WriteError::NoSpace)));
    disk.set_capacity(None);
    log.writer.commit(&batch).unwrap();
    disk.restart();
    assert_eq!(open_with(&disk, &TINY, 0).unwrap().1, records);
}

#[test]
fn every_start_skips_addresses_and_an_empty_log_keeps_one_segment() {
    let (disk, log) = fresh(0);
    let mut end = log.appender.end();
    for _ in 0..5 {
        let (log, _) = open_with(&disk, &TINY, end).unwrap();
        assert!(log.appender.end() >= end + (1 << 32));
        assert_eq!((log_files(&disk).len(), log.segments.used_bytes()), (1, 3024));
        end = log.appender.end();
    }
}

#[test]
fn files_before_the_checkpoint_are_not_read_and_foreign_files_are_left_alone() {
    let (disk, mut log) = fresh(0);
    (0..4).for_each(|_| drop(commit(&mut log, &[1200])));
    let checkpoint = log.writer.written();
    let later = commit(&mut log, &[50]);
    for name in &log_files(&disk)[..3] {
        put(&disk, name, &vec![0xff; content(&disk, name).len()]);
    }
    let foreign = ["checkpoint.redb", "broker.log", "1.log", "日志.pack"];
    foreign.iter().for_each(|name| put(&disk, name, b"mine"));
    assert_eq!(open_with(&disk, &TINY, checkpoint).unwrap().1, later);
    assert!(foreign.iter().all(|name| content(&disk, name) == b"mine"));
}

#[test]
fn a_refused_record_stops_the_start_and_changes_nothing() {
    let (disk, mut log) = fresh(0);
    commit(&mut log, &[10]);
    let before = disk.operations();
    let error = Log::open(Arc::new(disk.clone()), &TINY, 0, |_, _| Err("unknown kind".into())).err().unwrap();
    assert_eq!(error.to_string(), "the log record at address 0x100000040 cannot be replayed: unknown kind");
    assert_eq!(disk.operations(), before);
}

#[test]
fn freed_segments_are_reused_and_their_old_entries_are_not_replayed() {
    let (disk, mut log) = fresh(0);
    (0..20).for_each(|_| drop(commit(&mut log, &[200])));
    for segment in log.segments.sealed() {
        log.segments.retain(segment.range, &[]).unwrap();
    }
    let (checkpoint, used_bytes) = (log.writer.written(), log.segments.used_bytes());
    assert_eq!(used_bytes, 3 * 3024);
    let later: Records = (0..3).flat_map(|_| commit(&mut log, &[200])).collect();
    assert_eq!((log_files(&disk).len(), log.segments.used_bytes()), (2, used_bytes));
    log.segments.drop_spares().unwrap();
    assert_eq!(log.segments.used_bytes(), disk.used_bytes() - content(&disk, "FORMAT").len() as u64);
    assert_eq!(log.segments.used_bytes(), 2 * 3024);

    let (log, replayed) = open_with(&disk, &TINY, checkpoint).unwrap();
    assert_eq!((replayed, log.cut), (later, None));
}

#[test]
fn only_whole_sealed_segments_can_be_reclaimed() {
    let (_, mut log) = fresh(0);
    let records = [commit(&mut log, &[600, 600]), commit(&mut log, &[1200])].concat();
    let (whole, live) = (log.segments.sealed()[0].range.clone(), spans(&records));
    let requests = [
        (whole.start..whole.end - 1, vec![]),
        (whole.start..log.writer.written(), vec![]),
        (whole.end..whole.start, vec![]),
        (whole.clone(), vec![live[1], live[0]]),
        (whole, live),
    ];
    for (range, live) in requests {
        assert_eq!(log.segments.retain(range, &live).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_readable(&log, &records);
}

#[test]
fn the_format_is_written_once_and_a_newer_one_is_refused() {
    let disk = MemoryDisk::new();
    check_format(&disk).unwrap();
    assert_eq!((disk.list().unwrap(), content(&disk, "FORMAT")), (vec!["FORMAT".to_owned()], b"1\n".to_vec()));
    put(&disk, "FORMAT", "\u{feff}1\r\n\r\n".as_bytes());
    check_format(&disk).unwrap();
    put(&disk, "FORMAT", b"2\n");
    assert_eq!(
        check_format(&disk).unwrap_err().to_string(),
        "the data in memory is in format 2 and this build reads up to 1; upgrade the broker"
    );
    put(&disk, "FORMAT", b"");
    assert!(matches!(check_format(&disk), Err(RecoverError::UnknownFormat { .. })));
}

#[test]
fn a_start_makes_a_pack_durable_before_it_deletes_what_the_pack_replaced() {
    for seed in 0..100 {
        let (disk, mut log) = fresh(seed);
        let records = commit(&mut log, &[1200]);
        commit(&mut log, &[1200]);
        // The pack's own sync succeeds, and the folder's fails.
        disk.fail_sync_after(1);
        log.segments.retain(log.segments.sealed()[0].range.clone(), &spans(&records)).unwrap_err();
        disk.cut_power_after(seed % 4);
        assert!(open_with(&disk, &TINY, log.writer.written()).is_err());
        disk.restart();
        assert_readable(&open_with(&disk, &TINY, log.writer.written()).unwrap().0, &records);
    }
}
