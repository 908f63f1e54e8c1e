//! Local transactions and XA branches.
//!
//! A transaction's messages are logged as they come, and kept alive by entries in the staging lane. Its commit logs
//! only where they go and what it settles, in one batch. A prepared branch has that list as an object of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::channel::Lease;
use super::publish::Admitted;
use super::session::check_handles;
use super::upkeep::Timer;
use super::{Core, SessionId};
use crate::model::history::note::Deed;
use crate::model::object::{Arrival, Object, Prepared};
use crate::model::page::{Entry, NEVER};
use crate::model::queue::STAGING_LANE;
use crate::model::record::Change;
use crate::model::{ObjectId, Position};
use crate::spec::queue::Overflow;
use crate::{Branch, ChannelId, Error, ErrorKind, Outcome, PlaceState, Published, TransactionId};

/// The most that one transaction holds: its settlements, and its messages counted once for each of their queues.
const MAX_WORK: usize = 1 << 21;
/// The longest xid; XA's own have 140 bytes at most.
const MAX_XID_BYTES: usize = 1024;

#[derive(Default)]
pub struct Transaction {
    namespace: ObjectId,
    xid: Option<Vec<u8>>,
    /// The sessions whose end rolls it back.
    sessions: Vec<SessionId>,
    /// Its object, once it is prepared.
    prepared: Option<ObjectId>,
    arrivals: Vec<Arrival>,
    /// Offsets in the staging lane.
    staged: Vec<u64>,
    settlements: Vec<Settlement>,
    /// The last sequence of each producer that has published in a branch.
    sequences: BTreeMap<u64, u64>,
}

impl Transaction {
    /// The queue of each message that it sends.
    pub(super) fn targets(&self) -> impl Iterator<Item = ObjectId> {
        self.arrivals.iter().map(|arrival| arrival.queue)
    }

    /// The entries that it settles.
    pub(super) fn settled(&self) -> impl Iterator<Item = Position> {
        self.settlements.iter().filter(|settlement| !settlement.lease.copy).map(|settlement| settlement.lease.position)
    }
}

struct Settlement {
    channel: ChannelId,
    tag: u64,
    lease: Lease,
    outcome: Outcome,
}

fn staging(namespace: ObjectId, offset: u64) -> Position {
    Position { queue: namespace, lane: STAGING_LANE, offset }
}

fn unknown() -> Error {
    ErrorKind::NotFound.because("the transaction is not open; it was committed or rolled back")
}

impl Core {
    pub fn begin(&mut self, session: SessionId, xid: Option<&[u8]>) -> Result<TransactionId, Error> {
        let namespace = self.namespace_of(session)?;
        check_handles(self.session(session)?.transactions.len(), "open transactions")?;
        if xid.is_some_and(|xid| xid.len() > MAX_XID_BYTES) {
            return Err(ErrorKind::Limit.because(format!("the xid is longer than {MAX_XID_BYTES} bytes")));
        }
        let id = match xid.and_then(|xid| self.branch(session, xid)) {
            Some(branch) => self.check_takes_work(branch.id, 0).map(|()| branch.id)?,
            None => {
                self.add_transaction(Transaction { namespace, xid: xid.map(<[u8]>::to_vec), ..Transaction::default() })
            }
        };
        if self.session(session)?.transactions.insert(id) {
            self.transactions.entry(id).and_modify(|transaction| transaction.sessions.push(session));
        }
        Ok(id)
    }

    fn add_transaction(&mut self, transaction: Transaction) -> TransactionId {
        let id = TransactionId(self.next_number());
        self.branches.extend(transaction.xid.clone().map(|xid| ((transaction.namespace, xid), id)));
        self.transactions.insert(id, transaction);
        id
    }

    pub fn branch(&self, session: SessionId, xid: &[u8]) -> Option<Branch> {
        let id = *self.branches.get(&(self.namespace_of(session).ok()?, xid.to_vec()))?;
        Some(Branch { id, prepared: self.transactions[&id].prepared.is_some() })
    }

    pub fn prepared_branches(&mut self, session: SessionId) -> Vec<Vec<u8>> {
        self.await_topology(session);
        let namespace = self.namespace_of(session).ok();
        let own =
            self.model.prepared.values().filter(|prepared| Some(prepared.namespace) == namespace && !prepared.decided);
        own.map(|prepared| prepared.xid.clone()).collect()
    }

    /// Checks that a transaction is open, and has room for so much more.
    pub(super) fn check_takes_work(&self, id: TransactionId, more: usize) -> Result<(), Error> {
        let transaction = self.transactions.get(&id).ok_or_else(unknown)?;
        if transaction.prepared.is_some() {
            return Err(ErrorKind::Invalid.because("the branch is prepared, and takes no more work"));
        }
        if transaction.arrivals.len() + transaction.settlements.len() + more > MAX_WORK {
            return Err(ErrorKind::Limit.because(format!("a transaction holds at most {MAX_WORK} messages")));
        }
        Ok(())
    }

    pub(super) fn note_sequence(&mut self, id: TransactionId, producer: u64, sequence: u64) {
        if let Some(branch) = self.transactions.get_mut(&id).filter(|transaction| transaction.xid.is_some()) {
            branch.sequences.insert(producer, sequence);
        }
    }

    /// A client that loses the answer to a commit replays the whole branch, whose messages must not arrive twice.
    ///
    /// Only an equal sequence proves that: a lower one may belong to a branch that was suspended while a later one ran.
    fn drop_resent_branch(&mut self, id: TransactionId) {
        let Some(branch) = self.transactions.get_mut(&id) else { return };
        let sequences = std::mem::take(&mut branch.sequences);
        if sequences.iter().any(|(producer, sequence)| self.model.resends.last(*producer) == Some(*sequence)) {
            branch.arrivals.clear();
        }
        for (producer, sequence) in sequences {
            if !self.model.resends.has_seen(producer, sequence) {
                self.change(Change::Sequence { producer, sequence });
            }
        }
    }

    /// Keeps one publish's stored messages for the commit.
    pub(super) fn stage(&mut self, id: TransactionId, mut arrivals: Vec<Arrival>) -> Admitted {
        let namespace = self.transactions[&id].namespace;
        let mut admitted = Admitted::default();
        admitted.published.routed = !arrivals.is_empty();
        for copy in arrivals.chunk_by(|a, b| a.entry.span == b.entry.span) {
            // It is transient unless some queue will keep the message, so that a SQL store never sees one that is.
            let keeps = |arrival: &Arrival| self.model.queues[&arrival.queue].rules.keeps(!arrival.entry.transient);
            let entry = Entry { time: NEVER, transient: !copy.iter().any(keeps), ..copy[0].entry };
            let staged = self.place(namespace, STAGING_LANE, entry);
            self.transactions.entry(id).and_modify(|transaction| transaction.staged.push(staged.offset));
        }
        self.transactions.entry(id).and_modify(|transaction| transaction.arrivals.append(&mut arrivals));
        self.arrivals = arrivals;
        admitted
    }

    pub(super) fn settle_at_commit(
        &mut self,
        channel: ChannelId,
        tags: RangeInclusive<u64>,
        outcome: Outcome,
        id: TransactionId,
    ) -> Result<usize, Error> {
        let count = self.channel(channel)?.leases.range(tags.clone()).count();
        self.check_takes_work(id, count)?;
        let leases = self.channel(channel)?.leases.extract_if(tags, |_, _| true);
        let settlements: Vec<_> =
            leases.map(|(tag, lease)| Settlement { channel, tag, lease, outcome: outcome.clone() }).collect();
        self.transactions.entry(id).and_modify(|transaction| transaction.settlements.extend(settlements));
        Ok(count)
    }

    pub fn prepare(&mut self, channel: ChannelId, id: TransactionId) -> Result<bool, Error> {
        self.context(channel)?;
        let transaction = self.transactions.get(&id).ok_or_else(unknown)?;
        let xid =
            transaction.xid.clone().ok_or_else(|| ErrorKind::Invalid.because("only an XA branch can be prepared"))?;
        if transaction.prepared.is_none() {
            if transaction.arrivals.is_empty() && transaction.settlements.is_empty() {
                self.abandon(id);
                return Ok(false);
            }
            self.drop_resent_branch(id);
            let prepared = self.lasting_part(id, xid);
            let object = self.create(Object::Prepared(prepared))?;
            self.transactions.entry(id).and_modify(|transaction| transaction.prepared = Some(object));
            self.detach(id);
        }
        self.owe(channel, self.journal.latest());
        Ok(true)
    }

    /// The part of a branch that means something after a restart.
    fn lasting_part(&mut self, id: TransactionId, xid: Vec<u8>) -> Prepared {
        let Transaction { namespace, arrivals, staged, settlements, .. } = &self.transactions[&id];
        let queues = &self.model.queues;
        let kept = |arrival: &&Arrival| {
            queues.get(&arrival.queue).is_some_and(|queue| queue.rules.keeps(!arrival.entry.transient))
        };
        let arrivals = arrivals.iter().filter(kept).copied().collect();
        let persistent = settlements.iter().filter(|settlement| {
            !settlement.lease.copy && self.model.entry(settlement.lease.position).is_some_and(|entry| !entry.transient)
        });
        let settlements =
            persistent.map(|settlement| (settlement.lease.position, settlement.outcome.clone())).collect();
        Prepared { namespace: *namespace, xid, decided: false, arrivals, staged: staged.clone(), settlements }
    }

    /// Frees a transaction from its sessions.
    fn detach(&mut self, id: TransactionId) {
        let sessions = self.transactions.get_mut(&id).map(|transaction| std::mem::take(&mut transaction.sessions));
        for session in sessions.into_iter().flatten() {
            self.sessions.entry(session).and_modify(|session| _ = session.transactions.remove(&id));
        }
    }

    /// Forgets a transaction and what keeps its messages, and returns its work.
    fn end_transaction(&mut self, id: TransactionId, deed: &Deed) -> Result<Transaction, Error> {
        self.detach(id);
        let mut transaction = self.transactions.remove(&id).ok_or_else(unknown)?;
        if let Some(xid) = transaction.xid.take() {
            self.branches.remove(&(transaction.namespace, xid));
        }
        for offset in &transaction.staged {
            self.settle_as(staging(transaction.namespace, *offset), deed.clone());
        }
        transaction.prepared.into_iter().for_each(|object| self.drop_object(object));
        Ok(transaction)
    }

    pub fn queue_without_room(&self, id: TransactionId) -> Option<String> {
        let mut loads = BTreeMap::<_, (u64, u64)>::new();
        for arrival in &self.transactions.get(&id)?.arrivals {
            let (count, bytes) = loads.entry(arrival.queue).or_default();
            (*count, *bytes) = (*count + 1, *bytes + u64::from(arrival.entry.body_bytes));
        }
        loads.into_iter().find_map(|(queue, (count, bytes))| {
            let queue = self.model.queues.get(&queue)?;
            (queue.rules.overflow != Overflow::DropHead && queue.would_overflow(count, bytes))
                .then(|| queue.name.to_string())
        })
    }

    pub fn commit(&mut self, channel: ChannelId, id: TransactionId) -> Result<Published, Error> {
        let (session, _) = self.context(channel)?;
        let transaction = self.end_transaction(id, &self.deed(session, PlaceState::Released))?;
        let (mut lasting, mut verdicts) = (transaction.prepared.is_some(), Vec::new());
        for Settlement { channel, lease, outcome, .. } in &transaction.settlements {
            lasting |= !lease.copy && self.model.entry(lease.position).is_some_and(|entry| !entry.transient);
            self.count_settlement(*channel, lease, outcome);
            let moves = self.moves.len();
            self.end_lease(session, *channel, lease, outcome);
            verdicts.extend((self.moves.len() > moves).then(|| (lease.position, outcome.clone())));
            self.reopen_window(*channel);
        }
        let admitted = self.admit_all(transaction.arrivals);
        // Dead letters that are in memory join this batch too.
        self.move_cached();
        self.log_verdicts(transaction.namespace, verdicts);
        if lasting || admitted.persistent {
            self.owe(channel, self.journal.latest());
        }
        Ok(admitted.published)
    }

    pub fn rollback(&mut self, channel: ChannelId, id: TransactionId) -> Result<(), Error> {
        let (session, _) = self.context(channel)?;
        self.transactions.get(&id).ok_or_else(unknown)?;
        self.abandon(id);
        self.await_topology(session);
        Ok(())
    }

    /// Rolls a transaction back.
    pub(super) fn abandon(&mut self, id: TransactionId) {
        let Ok(transaction) = self.end_transaction(id, &PlaceState::Cancelled.into()) else { return };
        for Settlement { channel: id, tag, lease, .. } in transaction.settlements {
            match self.channel(id) {
                Ok(channel) => {
                    channel.leases.insert(tag, lease);
                    let alarm = channel.alarm.min(lease.timeout.0);
                    self.set_timer(Timer::Channel(id), alarm);
                }
                Err(_) => self.end_lease(0, id, &lease, &Outcome::Requeue),
            }
        }
    }

    /// At a start, takes up the prepared branches, and lets go of the messages of every other transaction.
    pub(super) fn recover_transactions(&mut self) {
        let mut kept = BTreeSet::new();
        for (object, prepared) in self.model.prepared.clone() {
            let Prepared { namespace, xid, decided: false, arrivals, staged, settlements } = prepared else { continue };
            kept.extend(staged.iter().map(|offset| staging(namespace, *offset)));
            let settlements =
                settlements.into_iter().filter(|(position, _)| self.model.set_leased(*position, true).is_some());
            let settlements = settlements.map(|(position, outcome)| {
                let lease = Lease { position, consumer: None, copy: false, timeout: (NEVER, NEVER) };
                Settlement { channel: ChannelId(0), tag: 0, lease, outcome }
            });
            let (xid, prepared, settlements) = (Some(xid), Some(object), settlements.collect());
            self.add_transaction(Transaction {
                namespace,
                xid,
                prepared,
                arrivals,
                staged,
                settlements,
                ..Transaction::default()
            });
        }
        for namespace in self.model.namespaces.keys().copied().collect::<Vec<_>>() {
            let mut position = staging(namespace, 0);
            while let Some(offset) = self.model.lane(position).and_then(|(lane, _)| lane.next_live(position.offset)) {
                if !kept.contains(&staging(namespace, offset)) {
                    self.settle_as(staging(namespace, offset), PlaceState::Cancelled);
                }
                position.offset = offset + 1;
            }
        }
    }
}
