//! Damage is never mistaken for a torn write or for data, and salvage keeps all that is intact.

use fastrand::Rng;
use junctionmq_log::{Address, DamageKind, Disk, FaultyDisk, ReadError, RecoverError, Report, Span, salvage, verify};

use crate::support::*;

/// A cleanly stopped log of several runs, with packs below its checkpoint.
struct Scene {
    disk: FaultyDisk,
    live: Records,
    checkpoint: Address,
}

impl Scene {
    fn new(rng: &mut Rng) -> Self {
        let mut scene = Self { disk: FaultyDisk::new(rng.u64(..)), live: Vec::new(), checkpoint: 0 };
        for _ in 0..3 {
            let (mut log, _) = open_with(&scene.disk, &TINY, scene.checkpoint).unwrap();
            for _ in 0..rng.usize(..8) {
                let lengths: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.usize(1..500)).collect();
                scene.live.extend(commit(&mut log, &lengths));
                if rng.u8(..10) == 0 {
                    scene.checkpoint = log.writer.written();
                }
            }
            for segment in log.segments.sealed() {
                if segment.range.end <= scene.checkpoint && rng.bool() {
                    scene.live.retain(|(span, _)| !segment.range.contains(&span.address) || rng.bool());
                    let mut kept = spans(&scene.live);
                    kept.retain(|span| segment.range.contains(&span.address));
                    log.segments.retain(segment.range, &kept).unwrap();
                }
            }
            log.writer.cover().unwrap();
        }
        scene
    }

    fn to_replay(&self) -> Records {
        self.live.iter().filter(|(span, _)| span.address >= self.checkpoint).cloned().collect()
    }

    /// Checks verify, open and salvage against each other, and returns the records that were lost.
    fn salvage(mut self, rng: &mut Rng) -> Vec<Span> {
        let report = verify(&self.disk, self.checkpoint).unwrap();
        if let Ok((_, replayed)) = open_with(&copy(&self.disk), &TINY, self.checkpoint) {
            assert_eq!(replayed, self.to_replay(), "the log opened without some records");
        } else {
            assert!(!report.damage.is_empty(), "the log does not open, but verifies");
        }
        if rng.bool() {
            assert_eq!(salvage(&self.disk, self.checkpoint).unwrap(), report);
        } else {
            self.disk.cut_power_after(rng.u64(..8));
            let _ = salvage(&self.disk, self.checkpoint);
            self.disk.restart();
            salvage(&self.disk, self.checkpoint).unwrap();
        }
        assert_eq!(verify(&self.disk, self.checkpoint).unwrap().damage, []);

        let (mut log, replayed) = open_with(&self.disk, &TINY, self.checkpoint).unwrap();
        assert!(self.live.iter().all(|(span, _)| span.end() <= log.appender.end()));
        let is_gone = |(span, _): &mut (Span, _)| matches!(log.reader.read(&[*span])[0], Err(ReadError::Gone));
        let lost = spans(&self.live.extract_if(.., is_gone).collect::<Records>());
        assert!(lost.iter().all(|span| lists(&report, *span)), "{lost:x?} is not all in {report:x?}");
        assert_eq!(replayed, self.to_replay());
        assert_readable(&log, &self.live);

        self.live.extend(commit(&mut log, &[10]));
        assert_eq!(open_with(&self.disk, &TINY, self.checkpoint).unwrap().1, self.to_replay());
        lost
    }
}

fn lists(report: &Report, span: Span) -> bool {
    report.damage.iter().any(|damage| damage.addresses.contains(&span.address))
}

/// Opening writes, so it is tried on a copy.
fn copy(disk: &FaultyDisk) -> FaultyDisk {
    let copy = FaultyDisk::new(0);
    disk.list().unwrap().iter().for_each(|name| put(&copy, name, &content(disk, name)));
    copy
}

/// Harms one file of a random log for each seed. `harm` returns the most records that it may have cost.
fn after_harm(harm: impl Fn(&Scene, &str, &mut Rng) -> usize) {
    for seed in seeds() {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let scene = Scene::new(rng);
        let name = rng.choice(log_files(&scene.disk)).unwrap();
        let most_lost = harm(&scene, &name, rng);
        let file = scene.disk.open(&name);
        file.and_then(|file| file.sync()).or_else(|_| scene.disk.sync_folder()).unwrap();
        assert!(scene.salvage(rng).len() <= most_lost);
    }
}

#[test]
fn a_flipped_bit_costs_at_most_one_record() {
    after_harm(|scene, name, rng| {
        let bytes = content(&scene.disk, name);
        let offset = rng.choice((0..bytes.len()).filter(|&offset| bytes[offset] != 0).collect::<Vec<_>>());
        scene.disk.flip_bit(name, offset.unwrap() as u64).unwrap();
        1
    });
}

#[test]
fn an_overwritten_stretch_is_salvaged() {
    after_harm(|scene, name, rng| {
        let mut bytes = content(&scene.disk, name);
        let start = rng.usize(..bytes.len());
        let end = bytes.len().min(start + rng.usize(1..1500));
        if rng.bool() {
            bytes[start..end].fill(0);
        } else {
            rng.fill(&mut bytes[start..end]);
        }
        put(&scene.disk, name, &bytes);
        usize::MAX
    });
}

#[test]
fn a_file_cut_short_is_salvaged() {
    after_harm(|scene, name, rng| {
        let file = scene.disk.open(name).unwrap();
        file.set_size(rng.u64(..file.size().unwrap())).unwrap();
        usize::MAX
    });
}

#[test]
fn a_missing_segment_after_the_checkpoint_is_salvaged() {
    after_harm(|scene, name, _| {
        // Nothing is left to miss a log's only file, or one below the checkpoint.
        let is_known = *name >= *format!("{:016x}", scene.checkpoint) && log_files(&scene.disk).len() > 1;
        if is_known {
            scene.disk.remove(name).unwrap();
        }
        usize::MAX
    });
}

#[test]
fn damage_under_a_later_entry_stops_the_start_with_its_place() {
    let (disk, mut log) = fresh(0);
    commit(&mut log, &[100]);
    let (hit, _) = commit(&mut log, &[100])[0];
    commit(&mut log, &[100]);
    let name = &log_files(&disk)[0];
    disk.flip_bit(name, 1024 + 176 + 100).unwrap();

    let error = open_with(&disk, &TINY, 0).err().unwrap();
    assert!(error.to_string().starts_with("log file 0000000100000000.log is damaged at byte 1200;"), "{error}");
    assert!(matches!(log.reader.read(&[hit])[0], Err(ReadError::Damaged { offset: 1264, .. })));
    let report = verify(&disk, 0).unwrap();
    assert_eq!((report.records, report.damage.len()), (2, 1));
    assert_eq!(
        report.damage[0].to_string(),
        "log file 0000000100000000.log is damaged at byte 1264; \
         any records from address 0x1000000f0 to 0x100000160 are lost"
    );
}

#[test]
fn a_number_that_no_log_reaches_is_damage_even_under_a_good_checksum() {
    // The previous end and the next index in a file's header, the address in its cover, and an entry's index.
    for (field, structure) in [(16, 0..52), (24, 0..52), (520, 512..532), (1048, 1024..1084)] {
        let (disk, mut log) = fresh(0);
        let records = commit(&mut log, &[100]);
        log.writer.cover().unwrap();
        let name = &log_files(&disk)[0];
        let mut bytes = content(&disk, name);
        bytes[field..][..8].fill(0xFF);
        let checksum = crc32c::crc32c(&bytes[structure.clone()]);
        bytes[structure.end..][..4].copy_from_slice(&checksum.to_le_bytes());
        put(&disk, name, &bytes);

        assert!(matches!(open_with(&disk, &TINY, 0), Err(RecoverError::Damaged { .. })), "byte {field}");
        salvage(&disk, 0).unwrap();
        assert_eq!(open_with(&disk, &TINY, 0).unwrap().1, records);
    }
}

#[test]
fn a_bad_last_batch_is_cut_whole_unless_it_was_covered() {
    for covered in [false, true] {
        let (disk, mut log) = fresh(0);
        let first = commit(&mut log, &[100]);
        commit(&mut log, &[200, 200]);
        if covered {
            log.writer.cover().unwrap();
        }
        disk.flip_bit(&log_files(&disk)[0], 1700).unwrap();
        match open_with(&disk, &TINY, 0) {
            Ok((log, replayed)) => {
                assert_eq!((covered, replayed), (false, first));
                let cut = log.cut.unwrap().to_string();
                assert_eq!(cut, "an unfinished write of 552 bytes at byte 1200 of log file 0000000100000000.log");
                assert_eq!(open_with(&disk, &TINY, 0).unwrap().0.cut, None);
            }
            Err(error) => assert!(covered && matches!(error, RecoverError::Damaged { offset: 1476, .. })),
        }
    }
}

#[test]
fn a_missing_first_middle_or_last_segment_stops_the_start() {
    for position in 0..3 {
        let (disk, mut log) = fresh(0);
        (0..3).for_each(|_| drop(commit(&mut log, &[1200])));
        disk.remove(&log_files(&disk)[position]).unwrap();
        assert!(matches!(open_with(&disk, &TINY, 0), Err(RecoverError::Missing { .. })));
        assert_eq!(verify(&disk, 0).unwrap().damage[0].kind, DamageKind::Missing);
    }
}

#[test]
fn a_checkpoint_without_its_log_stops_the_start() {
    let disk = FaultyDisk::new(0);
    assert!(matches!(open_with(&disk, &TINY, 5 << 32), Err(RecoverError::Missing { .. })));
    salvage(&disk, 5 << 32).unwrap();
    assert!(open_with(&disk, &TINY, 5 << 32).unwrap().0.appender.end() > 5 << 32);
}

#[test]
fn a_compacted_log_without_its_checkpoint_stops_the_start() {
    let (disk, mut log) = fresh(0);
    let mut records = commit(&mut log, &[600, 600]);
    records.remove(0);
    records.extend(commit(&mut log, &[1200]));
    log.segments.retain(log.segments.sealed()[0].range.clone(), &[records[0].0]).unwrap();
    assert!(matches!(open_with(&disk, &TINY, 0), Err(RecoverError::Missing { .. })));
    assert_eq!(salvage(&disk, 0).unwrap().damage[0].kind, DamageKind::Missing);
    assert_eq!(open_with(&disk, &TINY, 0).unwrap().1, records);
}

#[test]
fn compaction_carries_a_damaged_record_over_as_damaged() {
    let (disk, mut log) = fresh(0);
    let records = commit(&mut log, &[100, 100]);
    commit(&mut log, &[1900]);
    disk.flip_bit(&log_files(&disk)[0], 1150).unwrap();
    log.segments.retain(log.segments.sealed()[0].range.clone(), &spans(&records)).unwrap();
    assert!(matches!(log.reader.read(&spans(&records))[..], [Err(ReadError::Damaged { .. }), Ok(_)]));
}
