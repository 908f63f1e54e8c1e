//! Back-pressure: when a session may publish, and when a checkpoint is due.

use junctionmq_log::Address;

use super::{Core, SessionId};
use crate::Flow;

/// What one session may add to the open batch.
const SESSION_BATCH_BYTES: usize = 2 << 20;
/// What all may add to it.
const BATCH_BYTES: usize = 16 << 20;
/// A checkpoint is due once this many entries were placed, since they stay in memory until one holds them.
const CHECKPOINT_ENTRIES: u64 = 1 << 18;
/// Publishers wait when this many checkpoints are overdue.
const MAX_OVERDUE_CHECKPOINTS: u64 = 4;

#[derive(Debug)]
pub struct Room {
    /// The disk had too little room when it was last measured.
    pub disk_full: bool,
    /// The log may grow to here before the disk must be measured again.
    disk_limit: Address,
    /// The end of the log in the published checkpoint.
    checkpointed: Address,
    /// Entries placed since the latest snapshot.
    pub placed_entries: u64,
    /// The keeper has been told of what is due.
    keeper_called: bool,
    /// Sessions that were told to wait.
    waiting: Vec<SessionId>,
}

impl Default for Room {
    fn default() -> Self {
        Self {
            disk_full: false,
            disk_limit: Address::MAX,
            checkpointed: 0,
            placed_entries: 0,
            keeper_called: false,
            waiting: Vec::new(),
        }
    }
}

impl Room {
    pub fn note_checkpoint(&mut self, position: Address) {
        (self.checkpointed, self.keeper_called) = (position, false);
    }
}

impl Core {
    pub fn flow(&mut self, id: SessionId) -> Flow {
        let crowded = self.is_crowded();
        let Some(session) = self.sessions.get_mut(&id) else { return Flow::Open };
        let over_share = session.published.0 == self.journal.open() && session.published.1 >= SESSION_BATCH_BYTES;
        session.overflows_queues &= self.moves.is_backed_up();
        let flow = match () {
            () if self.room.disk_full => Flow::DiskFull,
            () if crowded || over_share || session.overflows_queues => Flow::Busy,
            () => return Flow::Open,
        };
        if !std::mem::replace(&mut session.awaits_room, true) {
            self.room.waiting.push(id);
        }
        self.journal.demand(self.journal.latest());
        flow
    }

    /// Whether the log can take no more until a batch, a checkpoint or a measurement of the disk is done.
    fn is_crowded(&self) -> bool {
        self.is_batch_full() || self.overdue_checkpoints() >= MAX_OVERDUE_CHECKPOINTS || self.must_measure_disk()
    }

    pub(super) fn is_batch_full(&self) -> bool {
        self.journal.open_bytes() >= BATCH_BYTES
    }

    /// Whether the log has used up the room that the disk was last seen to have.
    fn must_measure_disk(&self) -> bool {
        self.journal.end() > self.room.disk_limit
    }

    /// How many checkpoints' worth of the log no published checkpoint covers.
    pub fn overdue_checkpoints(&self) -> u64 {
        let by_bytes = (self.journal.end() - self.room.checkpointed) / self.options.checkpoint_bytes.max(1);
        by_bytes.max(self.room.placed_entries / CHECKPOINT_ENTRIES)
    }

    pub(super) fn call_keeper_if_due(&mut self) {
        let due = self.overdue_checkpoints() > 0 || self.must_measure_disk();
        if !std::mem::replace(&mut self.room.keeper_called, due) && due {
            self.signals.keep.notify_one();
        }
    }

    /// Counts a publish against its session's share of the open batch.
    pub(super) fn charge(&mut self, id: SessionId, bytes: usize) {
        let open = self.journal.open();
        if let Some(session) = self.sessions.get_mut(&id) {
            let so_far = if session.published.0 == open { session.published.1 } else { 0 };
            session.published = (open, so_far + bytes);
        }
    }

    /// Whether publishers wait for the disk to have room.
    pub fn is_disk_full(&self) -> bool {
        self.room.disk_full
    }

    /// Notes how much room the disk has.
    pub fn set_free_disk(&mut self, free_bytes: u64) {
        self.stats.lifetime.free_disk_bytes = free_bytes;
        let spare = free_bytes.checked_sub(self.options.min_free_disk_bytes);
        match (std::mem::replace(&mut self.room.disk_full, spare.is_none()), spare) {
            (false, None) => tracing::warn!(free_bytes, "the disk is nearly full; publishers wait until it has room"),
            (true, Some(_)) => {
                tracing::info!(free_bytes, "the disk has room again");
                self.model.namespaces.keys().copied().collect::<Vec<_>>().into_iter().for_each(|held| self.defer(held));
            }
            _ => {}
        }
        self.room.disk_limit = spare.map_or(Address::MAX, |spare| self.journal.end().saturating_add(spare));
        self.make_room();
    }

    /// Lets whatever waited for room try again.
    pub(super) fn make_room(&mut self) {
        for id in self.room.waiting.drain(..) {
            if let Some(session) = self.sessions.get_mut(&id) {
                (session.awaits_room, session.resume) = (false, true);
                session.wake.notify_one();
            }
        }
        if !self.moves.is_empty() {
            self.signals.work.notify_one();
        }
    }
}
