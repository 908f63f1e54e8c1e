//! Joins the core to its disk and its clock.
//!
//! Each method here is one blocking step. [`tasks`] runs them on a runtime, and the simulation runs them by hand.
//! Locks are taken in this order: the keeper or the reading, the writer, the core.

pub mod backup;
pub mod disk_use;
mod gathering;
mod keeper;
pub mod tasks;

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use junctionmq_log::{Address, Appender, Batch, Disk, Log, Reader, Span, WriteError, Writer, check_format};
use junctionmq_message::Timestamp;
use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio::sync::SetOnce;

use crate::access::directory::Directory;
use crate::access::throttle::Throttle;
use crate::model::Model;
use crate::state::reads::{REREAD_PAUSE, Read, must_read_again, warn_of_waiting};
use crate::state::{Core, Signals};
use crate::store::checkpoint::Checkpoint;
use crate::store::reclaim::Reclaimer;
use crate::store::reserve;
use crate::{Closed, Committer, Options, Replica, StoreError};
use keeper::Keeper;

pub type Clock = Box<dyn Fn() -> Timestamp + Send + Sync>;

pub fn system_clock() -> Timestamp {
    SystemTime::UNIX_EPOCH.elapsed().map_or(1, |elapsed| elapsed.as_millis() as Timestamp)
}

/// An open data folder.
#[derive(Clone)]
pub struct Files {
    pub disk: Arc<dyn Disk>,
    pub checkpoint: Arc<Checkpoint>,
    pub writer: Arc<Mutex<Writer>>,
    pub reader: Reader,
}

impl Files {
    /// Opens a lone broker's folder and replays its log. The address is where the last batch ends.
    pub fn recover(disk: Arc<dyn Disk>, options: &Options) -> Result<(Self, Model, Appender, Address), StoreError> {
        check_format(&*disk).map_err(StoreError::new)?;
        if Replica::is_on(&*disk)? {
            let advice = "start it with its --node and --cluster, or choose another data folder";
            return Err(StoreError(format!("{} belongs to a node of a cluster; {advice}", disk.describe())));
        }
        // Recovery needs room of its own. The keeper takes the reserve again if the disk allows.
        reserve::release(&*disk).map_err(StoreError::new)?;
        let checkpoint = Arc::new(Checkpoint::open(&*disk)?);
        let mut model = Model::new(checkpoint.clone());
        checkpoint.restore(&mut model)?;
        let position = model.position;
        let mut end = position;
        let replay = |span: Span, record: &[u8]| {
            end = span.end();
            model.replay(span.address, record, &options.formats).map_err(|error| error.to_string())
        };
        let log = Log::open(disk.clone(), &options.log, position, replay).map_err(StoreError::new)?;
        if let Some(cut) = log.cut {
            tracing::warn!("recovery cut off {cut}; nothing in it had been confirmed");
        }
        let files = Self { disk, checkpoint, writer: Arc::new(Mutex::new(log.writer)), reader: log.reader };
        Ok((files, model, log.appender, end))
    }
}

/// What commits a batch.
pub enum Sink {
    /// The log's sync.
    Own,
    /// The log's sync, and this.
    Mirrored(Arc<dyn Committer>),
    /// This alone, which writes the log too.
    Replicated(Arc<dyn Committer>),
}

impl Sink {
    fn committer(&self) -> Option<&dyn Committer> {
        match self {
            Self::Own => None,
            Self::Mirrored(committer) | Self::Replicated(committer) => Some(&**committer),
        }
    }

    /// How much of the log below a checkpoint's `position` may be reclaimed.
    fn reclaimable(&self, position: Address) -> Address {
        // The segment that ends at the needed address stays too, so that the log can be cut there.
        self.committer().map_or(position, |committer| position.min(committer.needed_from().saturating_sub(1)))
    }
}

pub struct Engine {
    pub options: Arc<Options>,
    pub reader: Reader,
    pub directory: Arc<RwLock<Directory>>,
    pub throttle: Throttle,
    core: Mutex<Core>,
    signals: Arc<Signals>,
    clock: Clock,
    disk: Arc<dyn Disk>,
    writer: Arc<Mutex<Writer>>,
    sink: Sink,
    /// A moving average of how long a commit takes, in microseconds.
    commit_micros: AtomicU64,
    /// Held during one of the core's own reads. It keeps one that must be tried again.
    reading: Mutex<Option<Read>>,
    pub checkpoint: Arc<Checkpoint>,
    keeper: Mutex<Keeper>,
    failure: SetOnce<StoreError>,
}

/// What one attempt to commit came to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flushed {
    Batch,
    /// There was nothing to write, or the store has failed.
    Nothing,
    /// The batch waits for the disk to have room.
    NoSpace,
}

impl Engine {
    /// Recovers the data and commits a new epoch.
    pub fn open(disk: Arc<dyn Disk>, options: Options, clock: Clock) -> Result<Self, StoreError> {
        let engine = Self::recover(disk, options, Sink::Own, clock)?;
        engine.flush_all()?;
        Ok(engine)
    }

    /// Recovers the data and begins an epoch, which is still to be committed.
    pub fn recover(disk: Arc<dyn Disk>, options: Options, sink: Sink, clock: Clock) -> Result<Self, StoreError> {
        let (files, model, appender, _) = Files::recover(disk, &options)?;
        let engine = Self::new(files, model, appender, options, sink, clock)?;
        engine.lock().begin_epoch();
        Ok(engine)
    }

    /// A follower that stands where the checkpoint of its `model` does.
    pub fn follow(files: Files, model: Model, options: Options, sink: Sink, clock: Clock) -> Result<Self, StoreError> {
        let appender = Appender::new(model.position, &options.log);
        Self::new(files, model, appender, options, sink, clock)
    }

    fn new(
        Files { disk, checkpoint, writer, reader }: Files,
        model: Model,
        appender: Appender,
        mut options: Options,
        sink: Sink,
        clock: Clock,
    ) -> Result<Self, StoreError> {
        if options.max_message_bytes > Options::MAX_MESSAGE_BYTES {
            return Err(StoreError(format!(
                "the message size limit can be {} bytes at most",
                Options::MAX_MESSAGE_BYTES
            )));
        }
        // With less, a full disk could not log the settlements and the checkpoint that would free it.
        options.min_free_disk_bytes = options.min_free_disk_bytes.max(2 * options.log.segment_size_bytes + (4 << 20));
        let (options, signals, position) = (Arc::new(options), Arc::new(Signals::default()), model.position);
        let reclaimer = Reclaimer::new(reader.segments(), options.log.segment_size_bytes);
        let core = Core::new(model, appender, options.clone(), signals.clone(), clock());
        let engine = Self {
            directory: core.access.directory.clone(),
            throttle: Throttle::default(),
            core: Mutex::new(core),
            keeper: Mutex::new(Keeper::new(reclaimer, position, clock())),
            writer,
            sink,
            commit_micros: AtomicU64::new(0),
            reader,
            reading: Mutex::new(None),
            failure: SetOnce::new(),
            options,
            signals,
            clock,
            disk,
            checkpoint,
        };
        engine.measure_disk(&mut engine.keeper.lock());
        Ok(engine)
    }

    /// Takes the core for one batch of commands.
    pub fn lock(&self) -> CoreGuard<'_> {
        let mut core = self.core.lock();
        core.now = (self.clock)();
        CoreGuard { core, engine: self, during_panic: std::thread::panicking() }
    }

    /// Writes and syncs the next batch, and releases what waited for it.
    pub fn flush(&self) -> Flushed {
        let mut writer = self.writer.lock();
        let Some(batch) = self.core.lock().next_batch() else { return Flushed::Nothing };
        let flushed = self.write(&mut writer, &batch);
        if flushed == Flushed::Batch {
            self.core.lock().commit_batch();
        }
        flushed
    }

    fn write(&self, writer: &mut Writer, batch: &Batch) -> Flushed {
        let started = Instant::now();
        match writer.commit(batch) {
            Ok(()) => {
                let average = (3 * self.commit_time() + started.elapsed()) / 4;
                self.commit_micros.store(average.as_micros() as u64, Ordering::Relaxed);
                Flushed::Batch
            }
            Err(WriteError::NoSpace) => {
                self.lock().set_free_disk(0);
                self.signals.keep.notify_one();
                Flushed::NoSpace
            }
            Err(error) => {
                self.fail(&mut self.core.lock(), StoreError::new(error));
                Flushed::Nothing
            }
        }
    }

    /// Whether a broker that has not ended must wait to learn if another has taken over.
    pub fn is_in_doubt(&self) -> bool {
        self.sink.committer().is_some_and(|committer| !committer.is_sole() && self.check_sound().is_ok())
    }

    /// Has a follower apply a committed batch.
    pub fn apply(&self, batch: Batch) -> Result<(), StoreError> {
        self.check_sound()?;
        let (start, mut core) = (batch.start(), self.lock());
        if let Err(cause) = core.apply(batch) {
            self.fail(&mut core, StoreError(format!("the batch at address {start:#x} cannot be applied: {cause}")));
        }
        drop(core);
        self.check_sound()
    }

    fn flush_all(&self) -> Result<(), StoreError> {
        loop {
            match self.flush() {
                Flushed::Batch => {}
                Flushed::Nothing => return self.check_sound(),
                Flushed::NoSpace => return Err(StoreError::new(WriteError::NoSpace)),
            }
        }
    }

    fn commit_time(&self) -> Duration {
        Duration::from_micros(self.commit_micros.load(Ordering::Relaxed))
    }

    /// Carries out one of the core's own reads. Returns whether there was one.
    pub fn read(&self) -> bool {
        let mut postponed = self.reading.lock();
        let is_first_try = postponed.is_none();
        let Some(read) = postponed.take().or_else(|| self.lock().next_read()) else { return false };
        let results = self.reader.read(&read.spans);
        if must_read_again(&results) {
            is_first_try.then(warn_of_waiting);
            *postponed = Some(read);
            std::thread::sleep(REREAD_PAUSE);
        } else {
            self.lock().finish_read(read, results);
        }
        true
    }

    /// Ends every session, and leaves the data so that the next start has nothing to replay.
    pub fn close(&self) -> Result<(), StoreError> {
        self.lock().stop();
        while !self.lock().close() {
            self.read();
            self.flush_all()?;
        }
        self.flush_all()?;
        self.keep_for_shutdown();
        self.check_sound()
    }

    fn check_sound(&self) -> Result<(), StoreError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn fail(&self, core: &mut Core, error: StoreError) {
        core.fail(Closed::Failed);
        if self.failure.set(error.clone()).is_ok() {
            tracing::error!(%error, "the store failed, so nothing more is confirmed or delivered");
        }
    }

    /// Stops as a failure does, but because another broker may serve now.
    fn step_down(&self, cause: StoreError) {
        self.core.lock().fail(Closed::Failover);
        self.failure.set(cause).ok();
    }

    pub async fn failed(&self) -> StoreError {
        self.failure.wait().await.clone()
    }
}

/// The core, held for one batch of commands, which ends when this is dropped.
pub struct CoreGuard<'a> {
    core: MutexGuard<'a, Core>,
    engine: &'a Engine,
    /// It was taken to clean up after a panic that happened outside the core.
    during_panic: bool,
}

impl CoreGuard<'_> {
    /// A stored message. A cold one is read while the core is held, so this is for rare commands only.
    pub fn read(&self, span: Span) -> Option<Bytes> {
        self.journal.cached(span).or_else(|| self.engine.reader.read(&[span]).pop()?.ok())
    }
}

impl Deref for CoreGuard<'_> {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}

impl DerefMut for CoreGuard<'_> {
    fn deref_mut(&mut self) -> &mut Core {
        &mut self.core
    }
}

impl Drop for CoreGuard<'_> {
    /// A batch that a panic or an unreadable page interrupted may be half done, so it stops the store unlogged.
    fn drop(&mut self) {
        let interrupted = std::thread::panicking() && !self.during_panic;
        let sound = !interrupted && catch_unwind(AssertUnwindSafe(|| self.core.finish())).is_ok();
        let broken = || StoreError("the broker met an internal error; restart it, and please report this".into());
        if let Some(error) = self.core.model.pager.failure.clone().or_else(|| (!sound).then(broken)) {
            self.engine.fail(&mut self.core, error);
        }
    }
}
