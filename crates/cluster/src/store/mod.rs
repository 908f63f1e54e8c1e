//! The broker's log as openraft's storage.
//!
//! An append goes into the [`Ledger`] at once, and one task makes all that has gathered durable, with one sync.
//! Whatever else changes the log waits for that task first. A full disk makes each of them wait for room.

pub mod file;
pub mod folder;
pub mod ledger;
mod raft;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use junctionmq_core::{Options, Replica};
use junctionmq_log::{Address, Batch, Disk, WriteError};
use openraft::EntryPayload;
use openraft::storage::IOFlushed;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;

use crate::types::{Entry, LogId, Point, Records, Types, Vote};
use file::{NodeFile, Step};
use ledger::Ledger;

/// How often a write that found the disk full is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Cloning is cheap.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    disk: Arc<dyn Disk>,
    options: Options,
    /// A snapshot replaces it.
    replica: Mutex<Replica>,
    /// What is on disk. It is held while it is saved.
    file: Mutex<NodeFile>,
    vote: Mutex<Option<Vote>>,
    ledger: Mutex<Ledger>,
    unwritten: Mutex<(Vec<Entry>, Vec<IOFlushed<Types>>)>,
    appended: Notify,
    is_installing: AtomicBool,
    progress: watch::Sender<Progress>,
}

struct Progress {
    /// The end of the last durable batch.
    written: Address,
    /// The entries below this index are durable.
    next_index: u64,
    /// The address of the base that the node's file has.
    needed_from: Address,
    has_failed: bool,
    /// How many appends are not durable yet.
    open_appends: usize,
}

impl Progress {
    /// For a ledger that is all on disk.
    fn of(ledger: &Ledger) -> Self {
        let needed_from = ledger.base.as_ref().map_or(0, |base| base.address);
        Self { written: ledger.end(), next_index: ledger.next_index(), needed_from, has_failed: false, open_appends: 0 }
    }
}

fn io_error(error: WriteError) -> io::Error {
    let kind = if matches!(error, WriteError::NoSpace) { io::ErrorKind::StorageFull } else { io::ErrorKind::Other };
    io::Error::new(kind, error)
}

fn batch_of(entry: &Entry) -> Option<Batch> {
    if let EntryPayload::Normal(Records(batch)) = &entry.payload { Some(batch.clone()) } else { None }
}

impl Store {
    /// Recovers the folder, and saves `file` as its own. It blocks.
    pub fn open(disk: Arc<dyn Disk>, options: Options, mut file: NodeFile) -> io::Result<Self> {
        let replica = folder::open(&disk, &options, &mut file)?;
        let ledger = folder::read_ledger(&replica, &mut file)?;
        file.save(&*disk)?;
        Ok(Self(Arc::new(Shared {
            progress: watch::Sender::new(Progress::of(&ledger)),
            vote: Mutex::new(file.vote),
            replica: Mutex::new(replica),
            file: Mutex::new(file),
            ledger: Mutex::new(ledger),
            unwritten: Mutex::default(),
            appended: Notify::new(),
            is_installing: AtomicBool::new(false),
            disk,
            options,
        })))
    }

    pub fn disk(&self) -> &Arc<dyn Disk> {
        &self.0.disk
    }

    pub fn replica(&self) -> Replica {
        self.0.replica.lock().clone()
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.ledger.lock()
    }

    /// Makes appends and purges durable for as long as it runs. It returns only if the disk fails.
    pub async fn write(&self) -> io::Error {
        loop {
            self.0.appended.notified().await;
            let (entries, callbacks) = std::mem::take(&mut *self.0.unwritten.lock());
            let last = entries.iter().rev().find_map(batch_of).map(|batch| batch.end());
            let next_index = entries.last().map(|last| last.log_id.index + 1);
            let saved = self.0.progress.borrow().needed_from;
            let base = self.ledger().base.clone().filter(|base| base.address > saved);
            let needed_from = base.as_ref().map_or(0, |base| base.address);
            let write = move |shared: &Shared| shared.write(&entries).and_then(|()| shared.save_base(base.as_ref()));
            if let Err(error) = self.with_room(write).await {
                self.0.progress.send_modify(|progress| progress.has_failed = true);
                callbacks.into_iter().for_each(|callback| callback.io_completed(Err(error.kind().into())));
                return error;
            }
            last.into_iter().for_each(|end| self.ledger().trim(end));
            self.0.progress.send_modify(|progress| {
                progress.written = last.unwrap_or(progress.written);
                progress.next_index = next_index.unwrap_or(progress.next_index);
                progress.needed_from = progress.needed_from.max(needed_from);
                progress.open_appends -= callbacks.len();
            });
            callbacks.into_iter().for_each(|callback| callback.io_completed(Ok(())));
        }
    }

    /// Waits until this node's own log has synced everything below `address`.
    pub async fn written(&self, address: Address) -> io::Result<()> {
        self.wait_for(|progress| progress.written >= address).await
    }

    pub async fn drained(&self) -> io::Result<()> {
        self.wait_for(|progress| progress.open_appends == 0).await
    }

    async fn wait_for(&self, is_reached: impl Fn(&Progress) -> bool) -> io::Result<()> {
        let mut progress = self.0.progress.subscribe();
        let is_sound = progress.wait_for(|it| it.has_failed || is_reached(it)).await.is_ok_and(|it| !it.has_failed);
        is_sound.then_some(()).ok_or_else(|| io::Error::other("the log could not be written"))
    }

    /// Whether this vote is the node's, and the log is on disk up to an entry.
    pub fn has_synced(&self, vote: Vote, id: Option<LogId>) -> bool {
        let next_index = self.0.progress.borrow().next_index;
        let is_held = |id: LogId| {
            let ledger = self.ledger();
            id.index < next_index && (ledger.has(id) || ledger.base.as_ref().is_some_and(|base| base.id == id))
        };
        *self.0.vote.lock() == Some(vote) && id.is_none_or(is_held)
    }

    /// A start reads the log from here on.
    pub fn needed_from(&self) -> Address {
        self.0.progress.borrow().needed_from
    }

    /// Runs `work` off the runtime's threads, again and again until the disk has room for it.
    async fn with_room(&self, work: impl Fn(&Shared) -> io::Result<()> + Send + Sync + 'static) -> io::Result<()> {
        let work = Arc::new((work, self.0.clone()));
        loop {
            let work = work.clone();
            match spawn_blocking(move || work.0(&work.1)).await? {
                Err(error) if error.kind() == io::ErrorKind::StorageFull => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// The entries in `indexes`, up to the one that brings them to `max_bytes`.
    pub async fn entries(&self, indexes: Range<u64>, max_bytes: u64) -> io::Result<Vec<Entry>> {
        let (mut out, mut read, mut generation) = (Vec::new(), None, self.ledger().generation);
        loop {
            let (from, bytes) = {
                let ledger = self.ledger();
                // What was read may have been cut off or reclaimed meanwhile.
                if std::mem::replace(&mut generation, ledger.generation) != ledger.generation {
                    (out, read) = (Vec::new(), None);
                }
                let (has_read, before) = (read.is_some(), out.len());
                match ledger.gather(&indexes, max_bytes, read.transpose()?.unwrap_or_default(), &mut out) {
                    None => return Ok(out),
                    Some((from, _)) if has_read && out.len() == before => {
                        return Err(io::Error::other(format!("the log lacks the batch at address {from:#x}")));
                    }
                    Some(wanted) => wanted,
                }
            };
            let replica = self.replica();
            read = Some(spawn_blocking(move || replica.reader().batches(from, bytes).map_err(io::Error::other)).await?);
        }
    }

    /// Deletes a snapshot's files, unless they are all that an install which failed has left. It blocks.
    pub fn discard_incoming(&self) -> io::Result<()> {
        let is_installing = self.0.is_installing.load(Ordering::Acquire);
        if is_installing { Ok(()) } else { folder::remove_all(&*self.0.disk, folder::INCOMING) }
    }

    /// Drops the whole log for a snapshot at `base`. Unless that has no records, its files have arrived.
    pub async fn install(&self, base: Point) -> io::Result<()> {
        self.drained().await?;
        self.0.is_installing.store(true, Ordering::Release);
        self.ledger().restart(Some(base.clone()));
        self.with_room(move |shared| {
            let step = if base.address > 0 { Step::Clearing } else { Step::Nothing };
            if step == Step::Nothing {
                shared.replica.lock().writer().lock().truncate(0).map_err(io_error)?;
            }
            let mut file = shared.file.lock();
            if file.base.as_ref() != Some(&base) {
                let next = NodeFile { base: Some(base.clone()), marks: Vec::new(), step, ..file.clone() };
                next.save(&*shared.disk).map(|()| *file = next)?;
            }
            if file.step != Step::Nothing {
                *shared.replica.lock() = folder::open(&shared.disk, &shared.options, &mut file)?;
            }
            Ok(())
        })
        .await?;
        self.0.is_installing.store(false, Ordering::Release);
        self.0.progress.send_replace(Progress::of(&self.ledger()));
        Ok(())
    }
}

impl Shared {
    /// Each run of batches or of marks is durable before the next is written, so a crash leaves no hole.
    fn write(&self, entries: &[Entry]) -> io::Result<()> {
        let is_batch = |entry: &Entry| matches!(entry.payload, EntryPayload::Normal(_));
        for run in entries.chunk_by(|one, next| is_batch(one) == is_batch(next)) {
            if is_batch(&run[0]) {
                let (replica, batches) = (self.replica.lock().clone(), Vec::from_iter(run.iter().filter_map(batch_of)));
                replica.writer().lock().append(&batches).map_err(io_error)?;
            } else {
                self.save(|file| {
                    let known = file.marks.last().map(|mark| mark.log_id.index);
                    file.marks.extend(run.iter().filter(|mark| Some(mark.log_id.index) > known).cloned());
                })?;
            }
        }
        Ok(())
    }

    fn save_base(&self, base: Option<&Point>) -> io::Result<()> {
        // An install saves its own base, together with the step that makes it true.
        let Some(base) = base.filter(|_| !self.is_installing.load(Ordering::Acquire)) else { return Ok(()) };
        self.save(|file| {
            if file.base.as_ref().is_none_or(|saved| saved.id.index < base.id.index) {
                file.base = Some(base.clone());
                file.marks.retain(|mark| mark.log_id.index > base.id.index);
            }
        })
    }

    fn save(&self, change: impl FnOnce(&mut NodeFile)) -> io::Result<()> {
        let mut file = self.file.lock();
        change(&mut file);
        file.save(&*self.disk)
    }
}
