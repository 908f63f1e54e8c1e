//! Records are readable from the moment they are pushed, whatever else goes on.

use std::{
    io,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use junctionmq_log::{Disk, DiskFile, FaultyDisk, LogOptions, MemoryDisk, ReadError, Span};
use parking_lot::Mutex;

use crate::support::*;

/// Watches and interrupts the opening of files.
struct WatchedDisk {
    inner: FaultyDisk,
    handles: Mutex<Vec<Weak<dyn DiskFile>>>,
    out_of_descriptors: AtomicBool,
    after_next_open: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl WatchedDisk {
    fn new() -> Arc<Self> {
        let (handles, out_of_descriptors, after_next_open) = Default::default();
        Arc::new(Self { inner: FaultyDisk::new(0), handles, out_of_descriptors, after_next_open })
    }

    fn watch(&self, open: impl FnOnce() -> io::Result<Arc<dyn DiskFile>>) -> io::Result<Arc<dyn DiskFile>> {
        if self.out_of_descriptors.load(Ordering::Relaxed) {
            return Err(io::Error::other("too many open files"));
        }
        let handle = open()?;
        self.handles.lock().push(Arc::downgrade(&handle));
        let interruption = self.after_next_open.lock().take();
        interruption.into_iter().for_each(|interrupt| interrupt());
        Ok(handle)
    }
}

impl Disk for WatchedDisk {
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.watch(|| self.inner.open(name))
    }
    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        self.watch(|| self.inner.create(name))
    }
    fn list(&self) -> io::Result<Vec<String>> {
        self.inner.list()
    }
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.inner.rename(from, to)
    }
    fn remove(&self, name: &str) -> io::Result<()> {
        self.inner.remove(name)
    }
    fn sync_folder(&self) -> io::Result<()> {
        self.inner.sync_folder()
    }
    fn free_bytes(&self) -> io::Result<u64> {
        self.inner.free_bytes()
    }
    fn describe(&self) -> String {
        self.inner.describe()
    }
}

#[test]
fn a_record_is_pending_then_recent_then_on_disk() {
    let (_, mut log) = fresh(0);
    let span = log.appender.push(&[b"head", &[7; 1000]]);
    let bytes = log.appender.pending(span).unwrap().to_vec();
    assert_eq!((bytes.len(), log.appender.recent(span)), (1004, None));

    let pending_bytes = log.appender.pending_bytes();
    let batch = log.appender.take_batch().unwrap();
    assert_eq!((batch.size_bytes(), batch.end()), (pending_bytes, span.end()));
    assert!(log.appender.pending(span).is_none() && log.appender.take_batch().is_none());
    log.appender.trim(log.writer.written(), 0);
    assert!(matches!(log.reader.read(&[span])[0], Err(ReadError::Gone)));

    log.writer.commit(&batch).unwrap();
    log.appender.trim(batch.end(), batch.size_bytes());
    assert_eq!(log.appender.recent(span).unwrap(), bytes);
    log.appender.trim(batch.end(), 0);
    assert_eq!(log.appender.recent(span), None);
    assert_readable(&log, &[(span, bytes)]);
}

#[test]
fn the_cache_reuses_its_memory_but_never_under_a_holder() {
    let (_, mut log) = fresh(0);
    let mut cycle = |fill: u8| {
        let span = log.appender.push(&[&vec![fill; 64 << 10]]);
        log.appender.take_batch();
        let bytes = log.appender.recent(span).unwrap();
        log.appender.trim(span.end(), 0);
        bytes
    };
    let held = cycle(1);
    let places: std::collections::BTreeSet<_> = (0..1000).map(|_| cycle(2).as_ptr()).collect();
    assert!(places.len() <= 4 * 18, "{} places", places.len());
    assert_eq!(held, vec![1; 64 << 10]);
}

#[test]
fn a_made_up_span_is_refused() {
    let (_, mut log) = fresh(0);
    let records = [commit(&mut log, &[20, 700]), commit(&mut log, &[1500])].concat();
    let real = spans(&records);
    for compacted in [false, true] {
        if compacted {
            log.segments.retain(log.segments.sealed()[0].range.clone(), &real[..2]).unwrap();
        }
        // The second fragment of the long record starts 376 bytes into it.
        let lengths = [0, 12, 32, 312, real[1].len - 376, real[1].len, u32::MAX];
        let addresses = (real[0].address - 100..real[2].address + 100).chain([0, u64::MAX]);
        let asked: Vec<_> = addresses.flat_map(|address| lengths.map(|len| Span { address, len })).collect();
        for (span, outcome) in asked.iter().zip(log.reader.read(&asked)) {
            assert_eq!(outcome.is_ok(), real.contains(span), "{span:?}");
        }
    }
}

#[test]
fn a_pack_finds_each_of_many_records_and_no_other() {
    let (_, mut log) = fresh(0);
    let records = commit(&mut log, &[9; 3000]);
    commit(&mut log, &[1]);
    let (kept, dropped): (Records, Records) = records.into_iter().partition(|(span, _)| span.address % 5 < 3);
    log.segments.retain(log.segments.sealed()[0].range.clone(), &spans(&kept)).unwrap();
    assert_eq!(log.segments.sealed()[0].size_bytes, 1024 + kept.len() as u64 * (21 + 24));
    assert_readable(&log, &kept);
    kept.chunks(1).for_each(|one| assert_readable(&log, one));
    assert!(log.reader.read(&spans(&dropped)).iter().all(|outcome| matches!(outcome, Err(ReadError::Gone))));
}

#[test]
fn a_long_log_keeps_few_files_open() {
    let disk = WatchedDisk::new();
    let (mut log, _) = open_on(disk.clone(), &TINY, 0).unwrap();
    let records: Records = (0..200).flat_map(|_| commit(&mut log, &[1200])).collect();
    assert_readable(&log, &records);
    assert_eq!(disk.handles.lock().iter().filter(|handle| handle.strong_count() > 0).count(), 64 + 1);
}

#[test]
fn running_out_of_file_descriptors_stops_nothing_for_good() {
    let disk = WatchedDisk::new();
    let (mut log, _) = open_on(disk.clone(), &TINY, 0).unwrap();
    disk.out_of_descriptors.store(true, Ordering::Relaxed);
    let mut records: Records = (0..3).flat_map(|_| commit(&mut log, &[1200])).collect();
    assert!(matches!(log.reader.read(&spans(&records))[0], Err(ReadError::Io(_))));
    disk.out_of_descriptors.store(false, Ordering::Relaxed);
    records.extend(commit(&mut log, &[1200]));
    assert_eq!(log.segments.sealed().len(), 1);
    assert_readable(&log, &records);
    assert_eq!(open_on(disk, &TINY, 0).unwrap().1, records);
}

#[test]
fn a_read_follows_a_record_whose_segment_is_recycled_under_it() {
    let disk = WatchedDisk::new();
    let (mut log, _) = open_on(disk.clone(), &TINY, 0).unwrap();
    let (span, bytes) = commit(&mut log, &[1400]).remove(0);
    commit(&mut log, &[1400]);
    let reader = log.reader.clone();
    *disk.after_next_open.lock() = Some(Box::new(move || {
        log.segments.retain(log.segments.sealed()[0].range.clone(), &[span]).unwrap();
        commit(&mut log, &[1400]);
    }));
    assert_eq!(reader.read(&[span]).remove(0).unwrap(), bytes);
    assert!(log_files(&*disk)[0].ends_with(".pack"));
}

#[test]
fn readers_see_every_live_record_while_the_log_is_written_and_compacted() {
    let (mut log, _) = open_on(Arc::new(MemoryDisk::new()), &TINY, 0).unwrap();
    let (live, reader) = (Mutex::new(Records::new()), log.reader.clone());
    thread::scope(|scope| {
        let writing = scope.spawn(|| {
            for round in 0..400 {
                let record = commit(&mut log, &[100, 700]).remove(0);
                live.lock().push(record);
                let sealed = log.segments.sealed();
                let Some(last) = sealed.last() else { continue };
                let range = sealed[sealed.len().saturating_sub(1 + round % 2)].range.start..last.range.end;
                let mut kept = spans(&live.lock());
                kept.retain(|span| range.contains(&span.address));
                log.segments.retain(range, &kept).unwrap();
            }
        });
        while !writing.is_finished() {
            let newest: Records = live.lock().iter().rev().take(6).cloned().collect();
            for ((_, bytes), found) in newest.iter().zip(reader.read(&spans(&newest))) {
                assert_eq!(found.unwrap(), *bytes);
            }
        }
    });
    assert_readable(&log, &live.lock());
}

#[test]
fn a_record_larger_than_a_segment_goes_through_real_files() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Arc::new(junctionmq_log::OsDisk::open(folder.path()).unwrap());
    let (mut log, _) = open_on(disk.clone(), &LogOptions::default(), 0).unwrap();
    let mut records = commit(&mut log, &[1, 1 << 20]);
    let huge = b"0123456789abcdefg".repeat(2 << 20);
    records.push((log.appender.push(&[&huge]), huge));
    log.writer.commit(&log.appender.take_batch().unwrap()).unwrap();

    let (mut log, replayed) = open_on(disk, &LogOptions::default(), 0).unwrap();
    assert!(replayed == records);
    let sealed = log.segments.sealed();
    log.segments.retain(sealed[0].range.start..sealed[1].range.end, &spans(&records)).unwrap();
    assert_readable(&log, &records);
}
