//! The holder of the lease: it takes the broker's batches, and a task of its own writes them and renews the lease.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use junctionmq_core::mirror::{Changes, Projector};
use junctionmq_core::{Committer, Options, StoreError};
use junctionmq_log::{Address, Batch};
use junctionmq_message::Formats;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::lease::{Lease, Moment, Work};
use crate::{Error, Mode, Settings};

/// In journal mode, changes of this size are written without waiting for their time. At twice this, publishers wait.
const WINDOW_BYTES: usize = 16 << 20;
/// In sync mode, what no confirm depends on is written this long after it is logged.
const SYNC_WINDOW: Duration = Duration::from_secs(1);
/// What a purge has left is deleted whenever there is nothing to write, and at least this often.
const SWEEP_EVERY: Duration = Duration::from_millis(200);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);

/// Commits one broker's batches to the database, until that stops or the lease is lost.
pub struct Master {
    shared: Arc<Shared>,
    state: watch::Receiver<State>,
    outage: watch::Receiver<Option<String>>,
    stopping: watch::Sender<Option<Instant>>,
    standbys: watch::Receiver<Vec<String>>,
    mode: Mode,
    lease_length: Duration,
    epoch: u64,
    row_bytes: usize,
}

/// How far the database is behind the broker.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lag {
    /// The age of the oldest change that is still to be written.
    pub age: Duration,
    /// How much of the log that is.
    pub log_bytes: u64,
    /// Why the database cannot be written, while that is so.
    pub outage: Option<String>,
}

struct Shared {
    pending: Mutex<Pending>,
    wake: Notify,
    /// How long a change that no one waits for stays pending.
    window: Duration,
}

struct Pending {
    projector: Projector,
    /// Since when the projector has had anything.
    since: Option<Instant>,
    /// The time of the oldest batch and the size of all, of those that are being written and of those that follow.
    behind: [Option<(Instant, u64)>; 2],
    /// No batch is committed until the tables have reached this.
    required: Address,
    is_first: bool,
    is_finishing: bool,
}

#[derive(Clone)]
struct State {
    written: Address,
    renewed: Moment,
    /// How the task has ended.
    end: Option<Result<(), Error>>,
}

impl Master {
    pub(crate) fn start(
        lease: Lease,
        projector: Projector,
        folder: u64,
        settings: &Settings,
        formats: Formats,
    ) -> Self {
        let pending =
            Pending { projector, since: None, behind: [None; 2], required: 0, is_first: true, is_finishing: false };
        let window = if settings.mode == Mode::Journal { settings.lag } else { SYNC_WINDOW };
        let shared = Arc::new(Shared { pending: Mutex::new(pending), wake: Notify::new(), window });
        let state = watch::Sender::new(State { written: lease.lock.mark.position, renewed: lease.renewed, end: None });
        let master = Self {
            shared: shared.clone(),
            state: state.subscribe(),
            outage: lease.outage.subscribe(),
            stopping: lease.stopping.clone(),
            standbys: lease.standbys.subscribe(),
            mode: settings.mode,
            lease_length: settings.lease,
            epoch: lease.lock.epoch,
            row_bytes: lease.row_bytes,
        };
        tokio::spawn(Writer { shared, state, lease, folder, formats }.run());
        master
    }

    /// Holds senders to what the server's packets can carry.
    pub(crate) fn limit(&self, options: &mut Options) {
        if self.row_bytes < options.max_message_bytes {
            tracing::info!(bytes = self.row_bytes, "the database's max_allowed_packet limits the size of a message");
            options.max_message_bytes = self.row_bytes;
        }
    }

    /// The lock's epoch, which rises with each master.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The brokers that wait to take over.
    pub fn standbys(&self) -> Vec<String> {
        self.standbys.borrow().clone()
    }

    /// How far the database is behind.
    pub fn lag(&self) -> Lag {
        let behind = self.shared.pending.lock().behind;
        let age = behind.iter().flatten().next().map_or(Duration::ZERO, |(since, _)| since.elapsed());
        Lag {
            age,
            log_bytes: behind.iter().flatten().map(|(_, bytes)| bytes).sum(),
            outage: self.outage.borrow().clone(),
        }
    }

    /// Waits until nothing more can be committed, and returns why.
    pub(crate) async fn lost(&self) -> Error {
        self.ended().await.err().unwrap_or_else(released)
    }

    /// Stops waiting without end for a database that is away. Call it before the broker is closed.
    pub(crate) fn prepare_to_stop(&self) {
        self.stopping.send_replace(Some(Instant::now()));
    }

    /// Waits until the tables have all batches so far.
    pub(crate) async fn drain(&self) -> Result<(), Error> {
        let end = {
            let pending = &mut *self.shared.pending.lock();
            pending.required = pending.projector.position();
            pending.required
        };
        self.shared.wake.notify_one();
        self.wait_for(|state| state.written >= end).await
    }

    /// Writes all that is left, and releases the lock. Call it after the broker is closed.
    pub(crate) async fn finish(&self) -> Result<(), Error> {
        self.shared.pending.lock().is_finishing = true;
        self.shared.wake.notify_one();
        self.ended().await
    }

    async fn ended(&self) -> Result<(), Error> {
        self.wait_for(|_| false).await
    }

    /// Waits until `is_done`, or until the task has ended.
    async fn wait_for(&self, is_done: impl Fn(&State) -> bool) -> Result<(), Error> {
        let mut state = self.state.clone();
        let state = state.wait_for(|state| state.end.is_some() || is_done(state)).await;
        let broken = |_| Error::Refused("the SQL store met an internal error; restart the broker".into());
        state.map_err(broken)?.end.clone().unwrap_or(Ok(()))
    }

    /// Hands a batch to the task, and returns the position that the tables must reach before it is committed.
    fn add(&self, batch: &Batch) -> Result<Address, Error> {
        let pending = &mut *self.shared.pending.lock();
        if pending.is_finishing {
            return Err(released());
        }
        if batch.end() > pending.projector.position() {
            pending.projector.add(batch)?;
            let is_due = pending.projector.is_due();
            // An epoch's first batch makes this folder the one that the tables follow. And with every definition in
            // them, the end of a journal holds only messages for queues that the next master knows.
            let is_vital = std::mem::take(&mut pending.is_first) || pending.projector.has_definitions();
            if is_vital || is_due && self.mode == Mode::Sync {
                pending.required = batch.end();
            }
            if is_due || self.mode == Mode::Journal {
                pending.behind[1].get_or_insert((Instant::now(), 0)).1 += batch.size_bytes() as u64;
            }
            if pending.since.is_none() || pending.required == batch.end() || pending.is_full() {
                pending.since.get_or_insert_with(Instant::now);
                self.shared.wake.notify_one();
            }
        }
        Ok(pending.required)
    }

    /// A tenth of the lease allows for clocks that run at different rates, and for a confirm's way to its socket.
    fn has_lease(&self, state: &State) -> bool {
        state.renewed.elapsed() < self.lease_length * 9 / 10
    }

    /// Whether a batch may be committed ahead of the tables: no standby can have taken over, and the lag is in bounds.
    fn may_run_ahead(&self, state: &State) -> bool {
        let pending = self.shared.pending.lock();
        self.has_lease(state)
            && pending.projector.size_bytes() < 2 * WINDOW_BYTES
            && pending.behind[0].is_none_or(|(since, _)| since.elapsed() < 2 * self.shared.window)
    }
}

fn released() -> Error {
    Error::Refused("the lock has been released".into())
}

impl Committer for Master {
    fn commit(&self, batch: Batch) -> Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send + '_>> {
        Box::pin(async move {
            let required = self.add(&batch).map_err(StoreError::new)?;
            let is_committed =
                |state: &State| state.written >= batch.end() || state.written >= required && self.may_run_ahead(state);
            self.wait_for(is_committed).await.map_err(StoreError::new)
        })
    }

    /// A crash can then leave the folder behind the tables, and it is rebuilt from them.
    fn works_alongside(&self) -> bool {
        self.mode == Mode::Sync
    }

    /// With no standby, consumers carry on through an outage.
    fn is_sole(&self) -> bool {
        self.has_lease(&self.state.borrow()) || self.outage.borrow().is_some() && self.standbys.borrow().is_empty()
    }

    fn needed_from(&self) -> Address {
        self.state.borrow().written
    }
}

impl Pending {
    fn is_full(&self) -> bool {
        self.projector.size_bytes() >= WINDOW_BYTES
    }
}

/// The task.
struct Writer {
    shared: Arc<Shared>,
    state: watch::Sender<State>,
    lease: Lease,
    folder: u64,
    formats: Formats,
}

enum Next {
    Write(Box<Changes>),
    Wait(Duration),
    Finish,
}

impl Writer {
    async fn run(mut self) {
        let end = self.write_until_finished().await;
        if end.is_ok() {
            self.lease.release().await;
        }
        self.state.send_modify(|state| state.end = Some(end));
    }

    async fn write_until_finished(&mut self) -> Result<(), Error> {
        let [mut tidied, mut looked, mut swept] = [Instant::now(); 3];
        // Without its master, which has been dropped, it lets the lease run out as a crash would.
        while !self.state.is_closed() {
            if tidied.elapsed() >= TIDY_EVERY {
                self.lease.commit(Work::Tidy).await?;
                tidied = Instant::now();
            }
            if looked.elapsed() >= LOOK_EVERY {
                self.lease.look_for_standbys().await;
                looked = Instant::now();
            }
            let next = if self.lease.must_sweep && swept.elapsed() >= SWEEP_EVERY {
                Next::Wait(Duration::ZERO)
            } else {
                self.next()
            };
            match (next, self.lease.until_renewal()) {
                (Next::Wait(_) | Next::Finish, _) if self.lease.must_sweep => {
                    self.lease.commit(Work::Sweep).await?;
                    swept = Instant::now();
                }
                (Next::Write(changes), _) => {
                    self.lease
                        .commit(Work::Apply { changes: &changes, folder: self.folder, formats: &self.formats })
                        .await?;
                    self.shared.pending.lock().behind[0] = None;
                }
                (Next::Finish, _) => return Ok(()),
                (Next::Wait(_), Duration::ZERO) => self.lease.commit(Work::Renew).await?,
                (Next::Wait(window), renewal) => {
                    _ = timeout(window.min(renewal), self.shared.wake.notified()).await;
                    continue;
                }
            }
            self.state.send_replace(State {
                written: self.lease.lock.mark.position,
                renewed: self.lease.renewed,
                end: None,
            });
        }
        Err(released())
    }

    fn next(&self) -> Next {
        let pending = &mut *self.shared.pending.lock();
        let Some(since) = pending.since else {
            return if pending.is_finishing { Next::Finish } else { Next::Wait(Duration::MAX) };
        };
        let left = self.shared.window.saturating_sub(since.elapsed());
        let whole = left.is_zero() || pending.is_finishing || pending.is_full();
        if !whole && pending.required <= self.lease.lock.mark.position {
            return Next::Wait(left);
        }
        pending.since.take_if(|_| whole);
        pending.behind = [pending.behind[1], None];
        Next::Write(Box::new(pending.projector.take(whole)))
    }
}
