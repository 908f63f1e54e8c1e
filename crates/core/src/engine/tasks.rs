//! The four tasks that run an engine: the writer, the timer, the reader and the keeper.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::{JoinSet, spawn_blocking, yield_now};
use tokio::time::{Instant, sleep, timeout};

use super::gathering::Gathering;
use super::{Engine, Flushed, Sink};
use crate::state::journal::Urgency;
use crate::{Committer, StoreError};

/// What no one waits for is written within this time.
const LAZY_DELAY: Duration = Duration::from_millis(20);
const SMALL_BATCH_BYTES: usize = 64 << 10;
/// How often the disk is measured, and a write that found it full is tried again.
const TICK: Duration = Duration::from_millis(250);
/// The timer looks at the clock at least this often, since the clock can be set.
const LONGEST_SLEEP_MS: u64 = 1000;

/// Dropping it aborts the tasks.
pub struct Tasks(Mutex<JoinSet<()>>);

impl Tasks {
    pub fn spawn(engine: &Arc<Engine>) -> Self {
        let mut tasks = JoinSet::new();
        tasks.spawn(write(engine.clone()));
        tasks.spawn(work(engine.clone()));
        tasks.spawn(read(engine.clone()));
        tasks.spawn(keep(engine.clone()));
        Self(Mutex::new(tasks))
    }

    /// Ends the tasks and closes the engine.
    pub async fn stop(&self, engine: &Arc<Engine>) -> Result<(), StoreError> {
        if engine.sink.committer().is_none() {
            self.end().await;
            return blocking(engine, Engine::close).await.unwrap_or_else(|| engine.check_sound());
        }
        // A commit that was cut off might have happened, so the tasks go on until the last is through.
        engine.lock().stop();
        while !engine.lock().close() {
            sleep(LAZY_DELAY).await;
        }
        let committed = engine.lock().await_commit();
        let is_committed = committed.await.is_ok();
        self.end().await;
        if is_committed {
            blocking(engine, Engine::keep_for_shutdown).await;
        }
        engine.check_sound()
    }

    /// Ends the tasks, with nothing more logged, and waits for the steps that are under way.
    pub async fn retire(&self, engine: &Arc<Engine>) {
        engine.step_down(StoreError("this broker has handed over to another".into()));
        self.end().await;
        blocking(engine, |engine| drop((engine.keeper.lock(), engine.writer.lock()))).await;
    }

    async fn end(&self) {
        let mut tasks = std::mem::take(&mut *self.0.lock());
        tasks.shutdown().await;
    }
}

/// Runs a step off the runtime's threads. A panic in it stops the store.
async fn blocking<T: Send + 'static>(
    engine: &Arc<Engine>,
    step: impl FnOnce(&Engine) -> T + Send + 'static,
) -> Option<T> {
    let stepping = engine.clone();
    let result = spawn_blocking(move || step(&stepping)).await;
    if let Some(error) = result.as_ref().err().filter(|error| error.is_panic()) {
        engine.fail(&mut engine.core.lock(), StoreError(format!("the broker met an internal error: {error}")));
    }
    result.ok()
}

/// While commits are fast, a small batch is committed on the runtime's own thread. Handing it to another would cost
/// about as much as the sync, and commands that arrive meanwhile simply form the next batch. While they are slow,
/// senders are gathered between them.
fn is_slow(commit_time: Duration) -> bool {
    commit_time >= Duration::from_micros(700)
}

impl Engine {
    fn urgency(&self) -> Urgency {
        self.core.lock().journal.urgency()
    }

    fn can_flush_in_place(&self) -> bool {
        !is_slow(self.commit_time())
            && !self.writer.is_locked()
            && self.core.lock().journal.unwritten_bytes() <= SMALL_BATCH_BYTES
    }

    /// Commits batches for as long as they follow one another and are worth a thread.
    fn flush_while_busy(&self) -> Flushed {
        loop {
            let flushed = self.flush();
            let may_gather = is_slow(self.commit_time()) && self.core.lock().journal.lacks_senders();
            if flushed != Flushed::Batch || self.urgency() < Urgency::Now || may_gather || self.can_flush_in_place() {
                return flushed;
            }
        }
    }
}

async fn write(engine: Arc<Engine>) {
    let mut gathering = Gathering::default();
    while engine.check_sound().is_ok() {
        while engine.urgency() == Urgency::Idle {
            engine.signals.write.notified().await;
        }
        let demanded = async {
            while engine.urgency() == Urgency::Lazy {
                engine.signals.write.notified().await;
            }
        };
        // Running out of patience is as good a reason to write as a demand.
        let _ = timeout(LAZY_DELAY, demanded).await;
        // Connections that are ready to read add their commands to this batch first.
        yield_now().await;
        let started = Instant::now();
        let flushed = if let Some(committer) = engine.sink.committer() {
            commit_through(&engine, committer).await
        } else if engine.can_flush_in_place() {
            Some(engine.flush())
        } else {
            blocking(&engine, Engine::flush_while_busy).await
        };
        let commit_time = engine.sink.committer().map_or(engine.commit_time(), |_| started.elapsed());
        if flushed == Some(Flushed::NoSpace) {
            sleep(TICK).await;
        } else if is_slow(commit_time) {
            gathering.wait(&engine, commit_time.min(LAZY_DELAY)).await;
        }
    }
}

async fn commit_through(engine: &Arc<Engine>, committer: &dyn Committer) -> Option<Flushed> {
    let batch = engine.core.lock().next_batch()?;
    let own = batch.clone();
    let write = move |engine: &Engine| engine.write(&mut engine.writer.lock(), &own);
    let commit = async { committer.commit(batch).await.map_err(|cause| engine.step_down(cause)).ok() };
    let flushed = if let Sink::Replicated(_) = engine.sink {
        commit.await.map(|()| Flushed::Batch)?
    } else if committer.works_alongside() {
        let (flushed, committed) = tokio::join!(biased; blocking(engine, write), commit);
        committed.and(flushed)?
    } else {
        let flushed = if engine.can_flush_in_place() { write(engine) } else { blocking(engine, write).await? };
        if flushed == Flushed::Batch {
            commit.await?;
        }
        flushed
    };
    if flushed == Flushed::Batch {
        engine.core.lock().commit_batch();
    }
    Some(flushed)
}

async fn work(engine: Arc<Engine>) {
    loop {
        let wait_ms = {
            let mut core = engine.lock();
            core.work().saturating_sub(core.now).min(LONGEST_SLEEP_MS)
        };
        if wait_ms > 0 {
            let _ = timeout(Duration::from_millis(wait_ms), engine.signals.work.notified()).await;
        }
        yield_now().await;
    }
}

async fn read(engine: Arc<Engine>) {
    loop {
        engine.signals.read.notified().await;
        while blocking(&engine, Engine::read).await == Some(true) {}
    }
}

async fn keep(engine: Arc<Engine>) {
    loop {
        if blocking(&engine, Engine::keep).await != Some(true) {
            let _ = timeout(TICK, engine.signals.keep.notified()).await;
        }
    }
}
