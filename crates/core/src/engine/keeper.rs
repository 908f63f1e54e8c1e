//! The slow work behind the log: watching the disk, writing checkpoints and reclaiming.

use junctionmq_log::{Address, WriteError};
use junctionmq_message::Timestamp;

use super::{Engine, Flushed};
use crate::StoreError;
use crate::model::page::NEVER;
use crate::model::snapshot::Snapshot;
use crate::state::journal::BatchNumber;
use crate::store::history::upkeep::{Due, Limits, MAX_VOLUME_BYTES};
use crate::store::reclaim::Reclaimer;
use crate::store::reserve;

/// A checkpoint follows any change once the log has been still for this long, or the disk is nearly full.
const IDLE_MS: u64 = 2000;
/// Under steady, light traffic one follows this often, so that a drained backlog's space comes back.
const INTERVAL_MS: u64 = 15_000;
/// The newest segments are not compacted while the disk has room.
const SPARED_SEGMENTS: usize = 2;
/// Compaction rests this many times as long as it works, unless the broker is idle or short of room.
const REST_RATIO: u64 = 4;
/// What redb needs for a commit, beyond a few times the rows.
const COMMIT_OVERHEAD_BYTES: u64 = 1 << 20;

pub struct Keeper {
    pub reclaimer: Reclaimer,
    /// A snapshot that waits for its batch to be committed, or for room.
    pending: Option<(Snapshot, BatchNumber)>,
    /// The position of the published checkpoint, and when it was published.
    published: (Address, Timestamp),
    /// How much of the log reclaiming has been told that it may have.
    reclaimable: Address,
    /// The newest batch, and since when it has been so.
    still: (BatchNumber, Timestamp),
    /// The newest batch that a snapshot covers.
    snapshotted: BatchNumber,
    /// Compaction has not finished with the published checkpoint.
    compacting: bool,
    /// When it has rested enough.
    rested: Timestamp,
    free_bytes: u64,
    /// When the history needs a checkpoint, even if nothing changes.
    history_due: Due,
}

impl Keeper {
    pub fn new(reclaimer: Reclaimer, position: Address, now: Timestamp) -> Self {
        let (published, still) = ((position, now), (0, now));
        Self {
            reclaimer,
            pending: None,
            published,
            reclaimable: position,
            still,
            snapshotted: 0,
            compacting: false,
            rested: 0,
            free_bytes: 0,
            history_due: NEVER,
        }
    }
}

impl Engine {
    /// Does what is due. Returns whether there is more to do at once.
    pub fn keep(&self) -> bool {
        let keeper = &mut *self.keeper.lock();
        if self.check_sound().is_err() {
            return false;
        }
        self.measure_disk(keeper);
        let mut core = self.lock();
        let (now, latest, short) = (core.now, core.journal.latest(), core.is_disk_full());
        let quiet = keeper.still.0 == latest;
        keeper.still = (latest, if quiet { keeper.still.1 } else { now });
        let (still_ms, age_ms) = (now.saturating_sub(keeper.still.1), now.saturating_sub(keeper.published.1));
        let aged = still_ms >= IDLE_MS || age_ms >= if short { IDLE_MS } else { INTERVAL_MS };
        let changed = latest > keeper.snapshotted && (aged || core.overdue_checkpoints() > 0);
        if keeper.pending.is_none() && (changed || keeper.history_due <= now) {
            keeper.pending = Some(core.snapshot());
        }
        drop(core);
        let result = self.write_checkpoint(keeper).and_then(|()| self.compact(keeper, now, quiet || short, short));
        let result = result.and_then(|()| if quiet { self.cover() } else { Ok(()) });
        self.fail_on(result);
        keeper.compacting && (quiet || short)
    }

    /// Writes the last checkpoint, if the disk has room for it.
    pub(super) fn keep_for_shutdown(&self) {
        let keeper = &mut *self.keeper.lock();
        let mut result = self.write_checkpoint(keeper);
        if result.is_ok() && keeper.pending.is_none() {
            keeper.pending = Some(self.lock().snapshot());
            result = self.write_checkpoint(keeper);
        }
        self.fail_on(result.and_then(|()| self.cover()));
    }

    fn fail_on(&self, result: Result<(), StoreError>) {
        if let Err(error) = result {
            self.fail(&mut self.core.lock(), error);
        }
    }

    pub(super) fn measure_disk(&self, keeper: &mut Keeper) {
        let min_free_bytes = self.options.min_free_disk_bytes;
        let mut free = reserve::tend(&*self.disk, min_free_bytes);
        if free.as_ref().is_ok_and(|free| *free < min_free_bytes) {
            free = keeper.reclaimer.segments.drop_spares().and_then(|()| self.disk.free_bytes());
        }
        match free {
            Ok(free) => keeper.free_bytes = free,
            Err(error) => tracing::warn!(%error, "the disk's free space could not be measured"),
        }
        self.lock().set_free_disk(keeper.free_bytes);
    }

    /// Publishes the pending snapshot, unless it must wait for room, and deletes the segments that it frees.
    fn write_checkpoint(&self, keeper: &mut Keeper) -> Result<(), StoreError> {
        let Some((snapshot, batch)) = &keeper.pending else { return Ok(()) };
        while self.core.lock().journal.committed() < *batch {
            // A committer takes batches from the writer's task alone.
            if self.sink.committer().is_some() || self.flush() == Flushed::NoSpace || self.check_sound().is_err() {
                return Ok(());
            }
        }
        // redb takes no more writes after a failed one, so it must not run out of room.
        if self.disk.free_bytes().unwrap_or(0) < 4 * snapshot.size_bytes() + COMMIT_OVERHEAD_BYTES {
            return Ok(());
        }
        self.check_sound()?;
        keeper.history_due = self.checkpoint.write(snapshot, &self.history_limits(keeper.free_bytes))?;
        let mut core = self.lock();
        core.publish_checkpoint(snapshot);
        (keeper.snapshotted, keeper.published) = (*batch, (core.model.position, core.now));
        drop(core);
        keeper.pending = None;
        self.delete_dead(keeper)
    }

    fn delete_dead(&self, keeper: &mut Keeper) -> Result<(), StoreError> {
        (keeper.compacting, keeper.reclaimable) = (true, self.sink.reclaimable(keeper.published.0));
        keeper.reclaimer.delete_dead(&self.checkpoint, keeper.reclaimable)
    }

    fn history_limits(&self, free_bytes: u64) -> Limits {
        let core = self.lock();
        Limits::new(&core.model, &self.options.history, core.now, free_bytes > 8 * MAX_VOLUME_BYTES)
    }

    fn compact(&self, keeper: &mut Keeper, now: Timestamp, hurry: bool, short: bool) -> Result<(), StoreError> {
        if self.sink.reclaimable(keeper.published.0) > keeper.reclaimable {
            self.delete_dead(keeper)?;
        }
        if keeper.compacting && (hurry || keeper.rested <= now) {
            let (started, spared) = ((self.clock)(), if short { 0 } else { SPARED_SEGMENTS });
            keeper.reclaimer.segments.is_gentle = !hurry;
            keeper.compacting = keeper.reclaimer.compact_some(&self.checkpoint, keeper.reclaimable, spared)?;
            let ended = (self.clock)();
            keeper.rested = ended + REST_RATIO * ended.saturating_sub(started);
        }
        Ok(())
    }

    /// Marks the log's tail as synced, so that damage to it is not mistaken for a torn write.
    fn cover(&self) -> Result<(), StoreError> {
        match self.writer.lock().cover() {
            Ok(()) | Err(WriteError::NoSpace) => Ok(()),
            Err(error) => Err(StoreError::new(error)),
        }
    }
}
