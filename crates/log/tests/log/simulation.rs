//! Runs random work on a faulty disk, and compares the log with a model after every restart.

use std::collections::BTreeMap;

use fastrand::Rng;
use junctionmq_log::{Address, Batch, FaultyDisk, Log, LogOptions, Span, WriteError, verify};

use crate::support::{Records, open_with, seeds};

struct Simulation {
    rng: Rng,
    disk: FaultyDisk,
    options: LogOptions,
    /// Committed records that have not been given up.
    live: BTreeMap<Span, Vec<u8>>,
    /// Committed records that the checkpoint does not cover.
    to_replay: Records,
    /// The batch whose commit failed, which may have survived or not.
    in_doubt: Records,
    checkpoint: Address,
    /// The end of every address ever handed out.
    highest: Address,
}

/// What the log got wrong.
type Verdict = Result<(), String>;

fn require(condition: bool, complaint: &str) -> Verdict {
    if condition { Ok(()) } else { Err(complaint.to_owned()) }
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let options = LogOptions {
            segment_size_bytes: rng.u64(200..8000),
            spare_segments: rng.usize(..3),
            entry_size_bytes: rng.usize(64..1500),
        };
        let (live, to_replay, in_doubt) = Default::default();
        Self { rng, disk: FaultyDisk::new(seed), options, live, to_replay, in_doubt, checkpoint: 0, highest: 0 }
    }

    fn run(&mut self) -> Verdict {
        for _ in 0..12 {
            match self.rng.u8(..4) {
                0 => self.disk.fail_sync_after(self.rng.u64(..30)),
                1 => self.disk.cut_power_after(self.rng.u64(..15)),
                _ => self.disk.cut_power_after(self.rng.u64(..150)),
            }
            self.live_once()?;
            // Otherwise only the process ends, and the cache survives.
            if !self.disk.is_powered() || self.rng.u8(..3) == 0 {
                self.disk.restart();
                let report = verify(&self.disk, self.checkpoint).map_err(|error| error.to_string())?;
                require(report.damage.is_empty(), &format!("a crash looks like damage: {report:?}"))?;
            }
        }
        self.disk.restart();
        require(self.recover()?.is_some(), "the log does not open on a healthy disk")
    }

    fn live_once(&mut self) -> Verdict {
        let Some(mut log) = self.recover()? else { return Ok(()) };
        for _ in 0..self.rng.usize(..40) {
            let survived = match self.rng.u8(..10) {
                0 => log.writer.cover().is_ok(),
                1 => {
                    self.take_checkpoint(&log);
                    true
                }
                2 | 3 => self.reclaim(&mut log),
                _ => self.append(&mut log)?,
            };
            if !survived {
                return Ok(());
            }
        }
        self.read_all(&log)
    }

    /// Opens the log and checks it. `None` means that a fault interrupted the opening.
    fn recover(&mut self) -> Result<Option<Log>, String> {
        let (log, replayed) = match open_with(&self.disk, &self.options, self.checkpoint) {
            Err(junctionmq_log::RecoverError::Io(_)) => return Ok(None),
            opened => opened.map_err(|error| error.to_string())?,
        };
        let in_doubt = std::mem::take(&mut self.in_doubt);
        if replayed != self.to_replay {
            self.accept(in_doubt);
        }
        require(replayed == self.to_replay, "the replay is not the committed batches")?;
        require(log.appender.end() >= self.highest, "an address could be used twice")?;
        self.highest = log.appender.end();
        self.read_all(&log)?;
        Ok(Some(log))
    }

    fn accept(&mut self, records: Records) {
        self.live.extend(records.iter().cloned());
        self.to_replay.extend(records);
    }

    fn append(&mut self, log: &mut Log) -> Result<bool, String> {
        for _ in 0..self.rng.usize(1..6) {
            let limit = [4, 100, 600, 3000][self.rng.usize(..4)];
            let mut bytes = vec![0; self.rng.usize(1..limit)];
            self.rng.fill(&mut bytes);
            let (head, tail) = bytes.split_at(self.rng.usize(..bytes.len()));
            let span = log.appender.push(&[head, tail]);
            require(log.appender.pending(span) == Some(&bytes), "a pending record differs")?;
            self.in_doubt.push((span, bytes));
        }
        self.highest = log.appender.end();
        let batch = log.appender.take_batch().expect("records were pushed");
        log.appender.trim(log.writer.written(), self.rng.usize(..2000));
        let cached = |(span, bytes): &(Span, Vec<u8>)| log.appender.recent(*span).is_some_and(|found| found == *bytes);
        require(self.in_doubt.iter().all(cached), "an unwritten record is not cached")?;
        let committed = self.commit(log, &batch);
        if committed {
            let records = std::mem::take(&mut self.in_doubt);
            self.accept(records);
        }
        Ok(committed)
    }

    /// Commits, at times on a disk that is nearly full at first.
    fn commit(&mut self, log: &mut Log, batch: &Batch) -> bool {
        if self.rng.u8(..4) == 0 {
            self.disk.set_capacity(Some(self.disk.used_bytes() + self.rng.u64(..3000)));
        }
        let outcome = log.writer.commit(batch);
        self.disk.set_capacity(None);
        match outcome {
            Err(WriteError::NoSpace) => self.rng.u8(..8) > 0 && self.commit(log, batch),
            outcome => outcome.is_ok(),
        }
    }

    fn take_checkpoint(&mut self, log: &Log) {
        self.checkpoint = log.writer.written();
        self.to_replay.clear();
    }

    /// Gives up some records of some neighbouring files. The log must stay usable after a failure here.
    fn reclaim(&mut self, log: &mut Log) -> bool {
        let mut sealed = log.segments.sealed();
        sealed.retain(|segment| segment.range.end <= self.checkpoint);
        if sealed.is_empty() {
            return true;
        }
        let first = self.rng.usize(..sealed.len());
        let range = sealed[first].range.start..sealed[self.rng.usize(first..sealed.len().min(first + 3))].range.end;
        let tenths_kept = [0, 0, 3, 9][self.rng.usize(..4)];
        self.live.retain(|span, _| !range.contains(&span.address) || self.rng.u8(..10) < tenths_kept);
        let kept: Vec<_> = self.live.keys().copied().filter(|span| range.contains(&span.address)).collect();
        if self.rng.u8(..8) == 0 {
            self.disk.set_capacity(Some(self.disk.used_bytes() + self.rng.u64(..3000)));
        }
        let outcome = log.segments.retain(range, &kept);
        self.disk.set_capacity(None);
        assert!(!outcome.is_err_and(|error| error.kind() == std::io::ErrorKind::InvalidInput));
        self.disk.is_powered()
    }

    fn read_all(&mut self, log: &Log) -> Verdict {
        let mut spans: Vec<_> = self.live.keys().copied().collect();
        self.rng.shuffle(&mut spans);
        let mut outcomes = spans.iter().zip(log.reader.read(&spans));
        require(
            outcomes.all(|(span, found)| found.is_ok_and(|found| found == self.live[span])),
            "a live record is lost",
        )
    }
}

#[test]
fn committed_records_survive_every_fault() {
    for seed in seeds() {
        assert_eq!(Simulation::new(seed).run(), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_simulation_notices_a_disk_that_does_not_sync() {
    for seed in 0..10 {
        let mut simulation = Simulation::new(seed);
        simulation.recover().unwrap();
        simulation.disk.ignore_syncs(true);
        assert!(simulation.run().is_err(), "seed {seed}");
    }
}
