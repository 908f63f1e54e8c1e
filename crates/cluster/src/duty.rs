//! What a running node does beside Raft: it leads while it may, lets go of old entries, and hands over when it stops.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, LogIdOptionExt, ServerState};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::gossip::TICK;
use crate::node::{Node, Running};
use crate::store::ledger::Extent;
use crate::types::{LeaderId, NodeId, Raft, number_of};

/// A leader that no majority has answered for this long closes its clients.
const CUT_OFF: Duration = Duration::from_secs(2);
/// A node that has heard from its leader votes for no other for this long.
pub const LEASE: Duration = Duration::from_millis(800);
const PURGE_INTERVAL: Duration = Duration::from_millis(250);
/// The most entries that are kept for a node that is down.
const KEPT_ENTRIES: u64 = 1 << 16;
/// What is kept for a node that is catching up: at least this, and as much as a snapshot would take.
const HELD: Extent = Extent { entries: 1 << 20, bytes: 1 << 30 };
/// How long each of the two steps of a clean stop may wait for other nodes.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

/// The leadership that this node holds with a majority behind it, if any.
pub fn entitlement(raft: &Raft) -> Option<LeaderId> {
    backed_within(raft, CUT_OFF)
}

/// The same, if a majority has answered within `time`.
pub fn backed_within(raft: &Raft, time: Duration) -> Option<LeaderId> {
    let metrics = raft.metrics();
    let metrics = metrics.borrow_watched();
    let is_backed = metrics.last_quorum_acked.is_some_and(|acked| acked.elapsed() < time);
    (metrics.state == ServerState::Leader && is_backed).then_some(metrics.vote.leader_id)
}

/// The nodes that answer this leader, and itself.
pub fn responsive(raft: &Raft) -> BTreeSet<NodeId> {
    let metrics = raft.metrics();
    let metrics = metrics.borrow_watched();
    let answers =
        metrics.heartbeat.iter().flatten().filter(|(_, acked)| acked.is_some_and(|it| it.elapsed() < CUT_OFF));
    answers.map(|(id, _)| *id).chain([metrics.id]).collect()
}

/// Waits until `look` finds something in the entitlement. openraft's metrics change with every entry, so this looks
/// only when the node's state does, and now and then.
async fn watch_entitlement<T>(raft: &Raft, pause: Duration, look: impl Fn(Option<LeaderId>) -> Option<T>) -> T {
    let mut states = raft.server_metrics();
    loop {
        if let Some(found) = look(entitlement(raft)) {
            return found;
        }
        let pause = if raft.is_leader() { pause } else { TICK };
        if let Ok(Err(_)) = timeout(pause, states.changed()).await {
            return std::future::pending().await;
        }
    }
}

impl Node {
    /// Runs an epoch for as long as this node is entitled to, each time that it is.
    pub async fn lead(&self) -> io::Result<Infallible> {
        let Running { raft, machine, .. } = self.running()?;
        loop {
            let leader = watch_entitlement(raft, TICK / 20, |leader| leader).await;
            let epoch = async {
                // Once this is applied, so is everything that an earlier core proposed and that will ever be.
                let blank = raft.write_blank().await.ok()?.log_id;
                Some(machine.lead(raft, blank).await?.failed().await)
            };
            tokio::select! {
                () = watch_entitlement(raft, TICK, |now| (now != Some(leader)).then_some(())) => {}
                ended = epoch => match ended {
                    Some(cause) if machine.has_failed().await => return Err(io::Error::other(cause)),
                    Some(_) => {}
                    None => sleep(TICK / 10).await,
                },
            }
            if self.epoch().is_some() {
                warn!("this node no longer has a majority behind it, and closes its clients");
            }
            machine.step_down().await?;
        }
    }

    /// Returns when a broker fails for another reason than the end of its epoch.
    pub async fn watch_broker(&self) -> io::Error {
        let mut seats = self.seat.subscribe();
        loop {
            let occupant = seats.borrow_and_update().occupant.clone();
            let failure = async {
                let (broker, quorum) = occupant?;
                Some(broker.failed().await).filter(|_| !quorum.has_ended())
            };
            tokio::select! {
                Some(cause) = failure => return io::Error::other(cause),
                _ = seats.changed() => {}
            }
        }
    }

    /// Purges what the checkpoint covers and no node is likely to ask for.
    pub async fn purge(&self) -> io::Result<Infallible> {
        let Running { raft, machine, store, .. } = self.running()?;
        loop {
            sleep(PURGE_INTERVAL).await;
            let Some(covered) = machine.covered().await? else { continue };
            let kept = Extent { entries: KEPT_ENTRIES, bytes: self.settings.kept_log_bytes };
            let held = self.held_from()?;
            let (end, freed) = {
                let ledger = store.ledger();
                let end = ledger.start_of_last(kept).min(held).min(covered.id.index + 1);
                let (all, rest) = (ledger.extent_from(0), ledger.extent_from(end));
                (end, Extent { entries: all.entries - rest.entries, bytes: all.bytes - rest.bytes })
            };
            // Each purge rewrites the node's file, so it should be worth that.
            if freed.entries == 0 || freed.bytes < kept.bytes / 8 && freed.entries < kept.entries / 8 {
                continue;
            }
            // openraft purges no further than the snapshot that it knows of.
            let known = self.metrics(|metrics| metrics.snapshot.next_index()).unwrap_or(0);
            raft.trigger().purge_log(end - 1).await.map_err(io::Error::other)?;
            if known < end {
                raft.trigger().snapshot().await.map_err(io::Error::other)?;
            }
        }
    }

    /// The first entry that a node which answers still needs, unless keeping it takes too much.
    fn held_from(&self) -> io::Result<u64> {
        let Running { raft, store, .. } = self.running()?;
        let (answering, matched) = (responsive(raft), self.metrics(|it| it.replication.clone()).flatten());
        let needs = matched.iter().flatten().filter(|(id, _)| answering.contains(id));
        let Some(needed) = needs.map(|(_, matched)| matched.next_index()).min() else { return Ok(u64::MAX) };
        let (held, used) = (store.ledger().extent_from(needed), store.replica().reader().used_bytes());
        let most_bytes = HELD.bytes.max(used.saturating_sub(held.bytes)).min(store.disk().free_bytes()?);
        Ok(if held.bytes <= most_bytes && held.entries <= HELD.entries { needed } else { u64::MAX })
    }

    /// Closes the broker. A leader first commits that it stopped cleanly, and then hands over.
    pub async fn close(&self) -> io::Result<()> {
        let Running { raft, machine, store, .. } = self.running()?;
        raft.runtime_config().elect(false);
        let mut outcome = Ok(());
        if let Some((broker, quorum)) = machine.release().await {
            let mut closing = std::pin::pin!(broker.close());
            outcome = loop {
                match timeout(HANDOVER_TIMEOUT, &mut closing).await {
                    Ok(outcome) => break outcome,
                    Err(_) if quorum.is_proposing() => break Ok(()),
                    // The checkpoint may take as long as it needs.
                    Err(_) => {}
                }
            };
            outcome = outcome.or_else(|cause| if quorum.has_ended() { Ok(()) } else { Err(cause) });
            broker.retire().await;
        }
        if raft.is_leader() && timeout(HANDOVER_TIMEOUT, self.hand_over(raft)).await.is_err() {
            warn!("no other node took over in time; they will hold an election");
        }
        timeout(HANDOVER_TIMEOUT, async { (raft.shutdown().await, store.drained().await) }).await.ok();
        outcome.map_err(io::Error::other)
    }

    async fn hand_over(&self, raft: &Raft) {
        let (own, answering) = (self.identity().node, responsive(raft));
        let successor = self.metrics(|metrics| {
            let voters = metrics.membership_config.voter_ids().filter(|id| *id != own && answering.contains(id));
            voters.max_by_key(|id| metrics.replication.as_ref().and_then(|matched| *matched.get(id)?))
        });
        let Some(successor) = successor.flatten() else { return };
        info!(node = number_of(successor), "handing over");
        raft.trigger().transfer_leader(successor).await.ok();
        // The successor may need this node's vote.
        while self.metrics(|metrics| metrics.current_leader).flatten().is_none_or(|leader| leader == own) {
            sleep(TICK / 20).await;
        }
    }
}
