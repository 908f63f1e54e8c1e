//! openraft's state machine: the node's broker, which follows, leads for one epoch, and is then loaded anew.
//!
//! A leader's core has applied its own batches already, so for it `apply` only notes how far the log is committed.
//! A snapshot is the broker's checkpoint. To openraft it is just the address there; its files are gathered when sent.

use std::io;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use junctionmq_core::Broker;
use junctionmq_log::Address;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias;
use openraft::{EntryPayload, RaftSnapshotBuilder};
use tokio::sync::{Mutex, watch};

use crate::quorum::Quorum;
use crate::store::Store;
use crate::types::{Entry, LeaderId, LogId, Point, Raft, Records, SnapshotMeta, StoredMembership, Types};

pub type Snapshot = alias::SnapshotOf<Types, Address>;

/// The node's broker, as the rest of the node sees it.
#[derive(Clone, Default)]
pub struct Seat {
    /// `None` while there is none to serve from.
    pub occupant: Option<(Broker, Arc<Quorum>)>,
    /// The entry after which its epoch began, once that is committed.
    pub epoch: Option<LogId>,
    /// Counts the changes.
    pub serial: u64,
}

/// Cloning is cheap.
#[derive(Clone)]
pub struct Machine {
    store: Store,
    seat: watch::Sender<Seat>,
    state: Arc<Mutex<State>>,
}

struct State {
    applied: Option<Point>,
    /// The latest snapshot that openraft knows of.
    built: Option<Point>,
    /// `None` once the node is stopping. Nothing is applied then.
    occupant: Option<(Broker, Arc<Quorum>)>,
}

impl State {
    fn address(&self) -> Address {
        self.applied.as_ref().map_or(0, |point| point.address)
    }

    fn leader(&self) -> Option<LeaderId> {
        self.occupant.as_ref()?.1.leader()
    }
}

fn snapshot_at(point: Option<&Point>) -> Snapshot {
    Snapshot { meta: point.map(Point::meta).unwrap_or_default(), snapshot: point.map_or(0, |point| point.address) }
}

impl Machine {
    /// Loads a follower from the checkpoint. What the log has beyond that waits for a leader's word.
    pub async fn load(store: Store, seat: watch::Sender<Seat>) -> io::Result<Self> {
        let position = store.replica().checkpointed().map_err(io::Error::other)?;
        let applied = store.ledger().point_at(position);
        if applied.is_none() && (position > 0 || store.ledger().base.is_some()) {
            return Err(io::Error::other("the checkpoint does not belong to the node's log"));
        }
        let machine = Self { store, seat, state: Arc::new(Mutex::new(State { applied, built: None, occupant: None })) };
        machine.seat_follower(&mut *machine.state.lock().await).await?;
        Ok(machine)
    }

    fn announce(&self, occupant: Option<(Broker, Arc<Quorum>)>, epoch: Option<LogId>) {
        self.seat.send_modify(|seat| *seat = Seat { occupant, epoch, serial: seat.serial + 1 });
    }

    async fn seat_follower(&self, state: &mut State) -> io::Result<()> {
        let quorum = Arc::new(Quorum::new(self.store.clone()));
        let broker = self.store.replica().follow(state.address(), quorum.clone()).await.map_err(io::Error::other)?;
        state.occupant = Some((broker, quorum));
        self.announce(state.occupant.clone(), None);
        Ok(())
    }

    async fn vacate(&self, state: &mut State) {
        self.announce(None, None);
        if let Some((broker, quorum)) = state.occupant.take() {
            quorum.end();
            broker.retire().await;
        }
    }

    /// Begins an epoch, if the last that was applied is of `blank`'s leader, and returns once clients are served.
    pub async fn lead(&self, raft: &Raft, blank: LogId) -> Option<Broker> {
        let state = self.state.lock().await;
        let is_latest = state.applied.as_ref().is_some_and(|point| point.id.leader_id == blank.leader_id);
        let (broker, quorum) = state.occupant.clone().filter(|_| is_latest)?;
        quorum.office.set((raft.clone(), blank.leader_id)).ok()?;
        self.announce(None, None);
        broker.lead();
        drop(state);
        if broker.operator().committed().await.is_ok() {
            let state = self.state.lock().await;
            if !quorum.has_ended() {
                self.announce(state.occupant.clone(), Some(blank));
            }
        }
        Some(broker)
    }

    /// Ends the epoch, if there is one. What the core decided beyond the committed entries is forgotten.
    pub async fn step_down(&self) -> io::Result<()> {
        let state = &mut *self.state.lock().await;
        if state.leader().is_some() { self.reload(state).await } else { Ok(()) }
    }

    async fn reload(&self, state: &mut State) -> io::Result<()> {
        self.vacate(state).await;
        self.seat_follower(state).await
    }

    pub async fn broker(&self) -> Option<Broker> {
        self.state.lock().await.occupant.as_ref().map(|(broker, _)| broker.clone())
    }

    /// Whether a leader's broker that has ended did so on a fault.
    pub async fn has_failed(&self) -> bool {
        let state = self.state.lock().await;
        state.occupant.as_ref().is_some_and(|(_, quorum)| quorum.leader().is_some() && !quorum.has_ended())
    }

    /// Takes the broker out for a shutdown.
    pub async fn release(&self) -> Option<(Broker, Arc<Quorum>)> {
        let mut state = self.state.lock().await;
        self.announce(None, None);
        state.occupant.take()
    }

    /// The last entry that the checkpoint covers.
    pub async fn covered(&self) -> io::Result<Option<Point>> {
        let state = self.state.lock().await;
        let position = self.store.replica().checkpointed().map_err(io::Error::other)?;
        let Some(applied) = &state.applied else { return Ok(None) };
        let is_current = applied.address == position && state.occupant.is_some();
        let point = if is_current { Some(applied.clone()) } else { self.store.ledger().point_at(position) };
        Ok(point.into_iter().chain(state.built.clone()).max_by_key(|point| point.id.index))
    }

    async fn apply_one(&self, state: &mut State, Entry { log_id: id, payload }: Entry) -> io::Result<()> {
        if state.leader().is_some_and(|leader| leader != id.leader_id) {
            self.reload(state).await?;
        }
        let point = state.applied.get_or_insert_with(|| Point { id, membership: Default::default(), address: 0 });
        match payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(membership) => point.membership = StoredMembership::new(Some(id), membership),
            EntryPayload::Normal(Records(batch)) => {
                point.address = batch.end();
                if let Some((broker, _)) = state.occupant.as_ref().filter(|(_, quorum)| quorum.leader().is_none()) {
                    broker.apply(batch).map_err(io::Error::other)?;
                }
            }
        }
        point.id = id;
        Ok(())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Address;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let meta = snapshot_at(self.state.lock().await.applied.as_ref()).meta;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            // A majority may have a batch before this node does, whose readers and checkpoint need it on disk.
            if let EntryPayload::Normal(Records(batch)) = &entry.payload {
                self.store.written(batch.end()).await?;
            }
            self.apply_one(&mut *self.state.lock().await, entry).await?;
            responder.into_iter().for_each(|responder| responder.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, address: Address) -> io::Result<()> {
        let id = meta.last_log_id.ok_or_else(|| io::Error::other("a snapshot covers no entry"))?;
        let state = &mut *self.state.lock().await;
        // openraft would count on the entries after it staying. The receiver asks for no snapshot that the log reaches.
        if state.occupant.is_none() || self.store.ledger().has(id) {
            return Err(io::Error::other("a snapshot came at a time when it cannot be installed"));
        }
        let point = Point { id, membership: meta.last_membership.clone(), address };
        self.vacate(state).await;
        self.store.install(point.clone()).await?;
        (state.applied, state.built) = (Some(point.clone()), Some(point));
        self.seat_follower(state).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.state.lock().await.built.as_ref().map(|point| snapshot_at(Some(point))))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Address;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let covered = self.covered().await?;
        let built = &mut self.state.lock().await.built;
        *built = [built.take(), covered].into_iter().flatten().max_by_key(|point| point.id.index);
        Ok(snapshot_at(built.as_ref()))
    }
}
