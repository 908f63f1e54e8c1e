//! Short ways to open, fill and read a log.

use std::sync::Arc;

use junctionmq_log::{Address, Disk, FaultyDisk, Log, LogOptions, RecoverError, Span};

pub type Records = Vec<(Span, Vec<u8>)>;

pub const TINY: LogOptions = LogOptions { segment_size_bytes: 2000, spare_segments: 2, entry_size_bytes: 300 };

/// Opens a log and collects what it replays.
pub fn open_on(disk: Arc<dyn Disk>, options: &LogOptions, from: Address) -> Result<(Log, Records), RecoverError> {
    let mut replayed = Vec::new();
    let log = Log::open(disk, options, from, |span, bytes| {
        replayed.push((span, bytes.to_vec()));
        Ok(())
    })?;
    Ok((log, replayed))
}

pub fn open_with(disk: &FaultyDisk, options: &LogOptions, from: Address) -> Result<(Log, Records), RecoverError> {
    open_on(Arc::new(disk.clone()), options, from)
}

pub fn fresh(seed: u64) -> (FaultyDisk, Log) {
    let disk = FaultyDisk::new(seed);
    let (log, _) = open_with(&disk, &TINY, 0).unwrap();
    (disk, log)
}

/// Commits one batch, of records with these lengths and a content that follows from their address.
pub fn commit(log: &mut Log, lengths: &[usize]) -> Records {
    let push = |&len: &usize| {
        let bytes: Vec<u8> = format!("记录{:x}", log.appender.end()).bytes().cycle().take(len).collect();
        (log.appender.push(&[&bytes]), bytes)
    };
    let records = lengths.iter().map(push).collect();
    log.writer.commit(&log.appender.take_batch().unwrap()).unwrap();
    log.appender.trim(log.writer.written(), 0);
    records
}

pub fn spans(records: &[(Span, Vec<u8>)]) -> Vec<Span> {
    records.iter().map(|(span, _)| *span).collect()
}

pub fn assert_readable(log: &Log, records: &[(Span, Vec<u8>)]) {
    for ((span, bytes), found) in records.iter().zip(log.reader.read(&spans(records))) {
        assert_eq!(found.unwrap(), *bytes, "{span:?}");
    }
}

/// The log's segments and packs, in order.
pub fn log_files(disk: &dyn Disk) -> Vec<String> {
    let mut names = disk.list().unwrap();
    names.retain(|name| name.ends_with(".log") || name.ends_with(".pack"));
    names.sort();
    names
}

pub fn content(disk: &dyn Disk, name: &str) -> Vec<u8> {
    let file = disk.open(name).unwrap();
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(&mut bytes, 0).unwrap();
    bytes
}

pub fn put(disk: &dyn Disk, name: &str, bytes: &[u8]) {
    disk.create(name).unwrap().write_at(&[std::io::IoSlice::new(bytes)], 0).unwrap();
}

/// How many seeds a property test tries. `JUNCTIONMQ_SEEDS` asks for a longer run.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("JUNCTIONMQ_SEEDS").map_or(200, |count| count.parse().unwrap())
}
