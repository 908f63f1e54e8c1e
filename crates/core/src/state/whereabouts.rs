//! Where a message stands right now, for a look-up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use junctionmq_log::Address;
use junctionmq_message::Timestamp;

use super::Core;
use crate::Actor;
use crate::model::page::Entry;
use crate::model::{ObjectId, Position};

/// What the model says of one offset.
#[derive(Debug, Default)]
pub struct Whereabouts {
    /// `None` once the message has left.
    pub live: Option<Live>,
    /// In a topic, each group that has a cursor there.
    pub groups: BTreeMap<Arc<str>, GroupProgress>,
}

#[derive(Debug, Clone, Copy)]
pub struct Live {
    pub time: Timestamp,
    pub returns: u32,
    pub leased: bool,
}

/// How far a group has come with one offset.
#[derive(Debug, Clone, Copy, Default)]
pub struct GroupProgress {
    /// The group's offset lies beyond it.
    pub passed: bool,
    pub lease: Option<Live>,
}

impl Core {
    fn live(&mut self, at: Position) -> Option<Live> {
        // Asking the model for a lane would create it.
        let lane = self.model.queues.get(&at.queue)?.used_lane(at.lane)?;
        let (returns, leased) = (lane.returns(at.offset), !lane.is_ready(at.offset));
        Some(Live { time: self.model.entry(at)?.time, returns, leased })
    }

    pub fn whereabouts(&mut self, at: Position) -> Whereabouts {
        let progress = |core: &mut Self, cursor: ObjectId| {
            let queue = &core.model.queues[&cursor];
            let (name, passed) =
                (queue.name.clone(), queue.used_lane(at.lane).is_some_and(|lane| lane.end > at.offset));
            (name, GroupProgress { passed, lease: core.live(Position { queue: cursor, ..at }) })
        };
        let groups = self.model.cursors(at.queue).into_iter().map(|cursor| progress(self, cursor)).collect();
        Whereabouts { live: self.live(at), groups }
    }

    /// Who has the delivery of each of `leased`, which lie in `namespaces`. No index leads from an entry to its
    /// channel, since every delivery would pay for one.
    pub fn holders(
        &self,
        namespaces: &BTreeSet<ObjectId>,
        leased: &BTreeSet<Position>,
    ) -> BTreeMap<Position, Arc<Actor>> {
        let mut holders = BTreeMap::new();
        for (id, session) in self.sessions.iter().filter(|(_, session)| namespaces.contains(&session.namespace)) {
            let channels = session.channels.iter().filter_map(|channel| self.channels.get(channel));
            let leases = channels.flat_map(|channel| channel.leases.values().chain(channel.automatic.values()));
            let settling = session.transactions.iter().flat_map(|id| self.transactions[id].settled());
            let held = leases.filter(|lease| !lease.copy).map(|lease| lease.position).chain(settling);
            holders.extend(held.filter(|at| leased.contains(at)).filter_map(|at| Some((at, self.actor(*id)?))));
        }
        holders
    }

    /// Everyone who has a session.
    pub fn actors(&self) -> Vec<Arc<Actor>> {
        self.sessions.keys().filter_map(|id| self.actor(*id)).collect()
    }

    /// One step through a topic's own index: the newest `most` live messages with `hash` in the newest generation
    /// before `bound`, and that generation.
    pub fn probe_topic(
        &mut self,
        (topic, hash): (ObjectId, u64),
        bound: u64,
        most: usize,
    ) -> Option<(u64, Vec<(Position, Entry)>)> {
        let bound = bound.min(crate::model::keys::generation(self.journal.end()) + 1);
        let generation = self.model.generation_before(topic, bound)?;
        let keys = self.model.keys(topic, generation, hash);
        // Retention takes the oldest first, so the keys of messages that are gone need not all be tried.
        let newest = keys.iter().rev().take(most).map(|key| (key.partition, key.number));
        let found = newest.filter_map(|(lane, number): (u16, Address)| self.locate(topic, lane, number));
        Some((generation, found.collect()))
    }
}
