//! Starting and stopping, and the core's side of commits and checkpoints.

use std::collections::BTreeSet;
use std::sync::Arc;

use junctionmq_log::{Appender, Batch};
use junctionmq_message::Timestamp;
use tokio::sync::oneshot;

use super::admission::Access;
use super::journal::{BatchNumber, Journal};
use super::{Core, SLICE_STEPS, Signals};
use crate::model::Model;
use crate::model::record::Change;
use crate::model::snapshot::Snapshot;
use crate::{Closed, Options};

impl Core {
    /// A follower with a recovered model.
    pub fn new(model: Model, appender: Appender, options: Arc<Options>, signals: Arc<Signals>, now: Timestamp) -> Self {
        let mut core = Self {
            now,
            model,
            journal: Journal::new(appender, signals.write.clone()),
            access: Access::new(&options),
            options,
            signals,
            counter: 0,
            stopped: None,
            following: true,
            sessions: Default::default(),
            ended: Default::default(),
            channels: Default::default(),
            consumers: Default::default(),
            desks: Default::default(),
            fetches: Default::default(),
            checkers: Default::default(),
            transactions: Default::default(),
            branches: Default::default(),
            claims: Default::default(),
            owners: Default::default(),
            watchers: Default::default(),
            topology_batch: 0,
            awaiting_commit: Vec::new(),
            awaiting_operators: Default::default(),
            room: Default::default(),
            moves: Default::default(),
            noting: None,
            stats: Default::default(),
            policies: Default::default(),
            timers: Default::default(),
            touched: Default::default(),
            deferred: Default::default(),
            draining: Vec::new(),
            overrun: Vec::new(),
            peeking: Default::default(),
            steps: SLICE_STEPS,
            routes: Default::default(),
            arrivals: Vec::new(),
            pace: Default::default(),
        };
        core.stats.lifetime.started = now;
        core.room.note_checkpoint(core.journal.end());
        core.load_directory();
        core
    }

    /// No client may be served until the first batch is committed.
    pub fn begin_epoch(&mut self) {
        self.following = false;
        self.note_losses();
        self.change(Change::Epoch(self.journal.end()));
        self.room.note_checkpoint(self.journal.end());
        for name in &self.options.clone().namespaces {
            self.ensure_namespace(name);
        }
        self.load_policies();
        self.recover_transactions();
        for queue in self.model.queues.keys().copied().collect::<BTreeSet<_>>() {
            self.mark_used(queue);
            self.defer(queue);
        }
        self.recover_verdicts();
    }

    /// Ends every session for a shutdown. Only the moves that are in line go on.
    pub fn stop(&mut self) {
        if self.stopped.is_none() {
            self.stopped = Some(Closed::Shutdown);
            for session in self.sessions.keys().copied().collect::<BTreeSet<_>>() {
                self.end_session(session, Closed::Shutdown);
            }
        }
    }

    /// After [`Core::stop`], logs that no delivery is unaccounted for. Returns `false` while moves remain.
    pub fn close(&mut self) -> bool {
        let done = self.moves.is_empty();
        if done {
            self.change(Change::Close);
        }
        done
    }

    /// Ends every session at once, and logs nothing more.
    pub fn fail(&mut self, why: Closed) {
        self.stopped = Some(Closed::Failed);
        self.channels.clear();
        self.consumers.clear();
        self.watchers.clear();
        (self.fetches, self.checkers) = Default::default();
        self.transactions.clear();
        self.moves = Default::default();
        self.peeking.clear();
        self.awaiting_operators.clear();
        for (id, session) in self.sessions.drain() {
            self.ended.insert(id, why);
            session.wake.notify_one();
        }
    }

    /// The batch to commit next. It stays so until [`Core::commit_batch`].
    pub fn next_batch(&mut self) -> Option<Batch> {
        if self.journal.oldest_sealed().is_none() {
            self.seal();
        }
        self.journal.oldest_sealed().filter(|_| self.stopped != Some(Closed::Failed)).cloned()
    }

    fn seal(&mut self) {
        self.journal.seal();
        self.make_room();
    }

    /// Releases the events that waited for the batch that [`Core::next_batch`] gave.
    pub fn commit_batch(&mut self) {
        self.journal.commit();
        for id in self.awaiting_commit.drain(..) {
            if let Some(session) = self.sessions.get_mut(&id) {
                session.awaits_commit = false;
                session.wake.notify_one();
            }
        }
        self.release_operators();
    }

    /// Is told once everything that is logged so far is committed, and hung up on if the store fails first.
    pub fn await_commit(&mut self) -> oneshot::Receiver<()> {
        let (committed, told) = oneshot::channel();
        if self.stopped != Some(Closed::Failed) {
            self.journal.demand(self.journal.latest());
            self.awaiting_operators.push_back((self.journal.latest(), committed));
            self.release_operators();
        }
        told
    }

    fn release_operators(&mut self) {
        let committed = self.journal.committed();
        while let Some((_, operator)) = self.awaiting_operators.pop_front_if(|(batch, _)| *batch <= committed) {
            // It may have stopped waiting.
            let _ = operator.send(());
        }
    }

    /// What the next checkpoint adds, and the batch that must be committed before it is written.
    pub fn snapshot(&mut self) -> (Snapshot, BatchNumber) {
        self.seal();
        self.signals.write.notify_one();
        self.room.placed_entries = 0;
        (self.model.snapshot(self.journal.end()), self.journal.latest())
    }

    /// Notes that the latest snapshot is on disk, so that its pages may leave memory.
    pub fn publish_checkpoint(&mut self, snapshot: &Snapshot) {
        self.model.publish(snapshot);
        self.room.note_checkpoint(self.model.position);
        self.make_room();
    }
}
