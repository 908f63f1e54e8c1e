//! The simulation's traffic on a topic: sends, half messages, pops and acknowledgements.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Item, Life, Operation, Run, body};
use crate::simulation::groups::{GROUP, from_start, receipts};
use crate::simulation::topics::{self, TOPIC, take, with_properties};
use crate::simulation::{Rig, texts};
use crate::{Fetched, Filter, Flow, Pop, TopicMessage, UNDECIDED_TOPIC};

/// Its items are the messages that the group has not acknowledged.
const UNSETTLED: &str = "topic";
/// Its items are the half messages, whether they are still held or have run out of checks.
const HALF: &str = "half";

fn id_of(message: &TopicMessage) -> Result<u64, String> {
    super::id_of(&topics::body(message))
}

impl Run<'_> {
    pub(super) fn use_topic(&mut self, life: &mut Life) {
        let operation = match self.rng.u8(..10) {
            0..4 => self.send_to_topic(life),
            4 => self.decide_half(life),
            5..7 => {
                let pop = Pop { invisible: Duration::from_millis(self.rng.u64(1..5000)), ..from_start() };
                // Once the store has failed, this is refused.
                _ = life.peer.session.lock().pop(
                    life.peer.channel,
                    TOPIC,
                    GROUP,
                    pop,
                    take(self.rng.u32(1..4), 2000),
                    0,
                );
                None
            }
            _ => life
                .leases
                .pop()
                .filter(|(receipt, _)| life.peer.acknowledge(*receipt))
                .map(|(_, id)| Operation { adds: Vec::new(), removes: vec![(UNSETTLED, id)] }),
        };
        if let Some(operation) = operation {
            life.peer.session.lock().reply(life.peer.channel, self.model.push(operation));
        }
    }

    fn send_to_topic(&mut self, life: &mut Life) -> Option<Operation> {
        let (channel, mut core) = (life.peer.channel, life.peer.session.lock());
        (core.flow() == Flow::Open).then_some(())?;
        self.next_id += 1;
        let (id, body, mut properties) = (self.next_id, body(self.next_id), Vec::new());
        let message = with_properties(&body, [("KEYS", id.to_string().as_str())], &mut properties);
        let (place, sent) = if self.rng.u8(..4) == 0 {
            (HALF, core.send_half(channel, TOPIC, message, "shop", None))
        } else {
            (UNSETTLED, core.send_to_topic(channel, TOPIC, message))
        };
        self.model.numbers.insert((place, id), sent.unwrap().number);
        Some(Operation { adds: vec![(place, id)], removes: Vec::new() })
    }

    fn decide_half(&mut self, life: &mut Life) -> Option<Operation> {
        let halves: Vec<_> = self.model.numbers.range((HALF, 0)..(HALF, u64::MAX)).rev().take(4).collect();
        let ((&(_, id), &number), commit) = (self.rng.choice(halves)?, self.rng.u8(..4) > 0);
        let adds = Vec::from_iter(commit.then_some((UNSETTLED, id)));
        life.peer
            .session
            .lock()
            .decide_half(number, "shop", commit)
            .then(|| Operation { adds, removes: vec![(HALF, id)] })
    }

    pub(super) fn observe_pop(&mut self, life: &mut Life, fetched: &Fetched) -> Result<(), String> {
        for (message, receipt) in fetched.messages.iter().zip(receipts(fetched)) {
            let id = id_of(message)?;
            self.model.promised = self.model.promised.max(self.model.added_by[&(UNSETTLED, id)] + 1);
            let earlier = self.model.attempts.insert(id, message.attempt).unwrap_or(0);
            if message.attempt <= earlier {
                return Err(format!("{id} came as attempt {} after attempt {earlier}", message.attempt));
            }
            self.coverage.repeated_pops += usize::from(earlier > 0);
            life.leases.push((receipt, id));
        }
        Ok(())
    }

    /// Adds what the topic holds, once every lease has ended, and checks that look-ups find it.
    pub(super) fn verify_topic(&mut self, rig: &Rig, found: &mut BTreeSet<Item>) -> Result<(), String> {
        let mut peer = rig.connect();
        let topics = peer.session.lock().topics();
        if !topics.contains(&TOPIC.into()) {
            return Err("the topic is lost".into());
        }
        let pop = Pop { invisible: Duration::from_millis(1), ..from_start() };
        for message in rig.pop(&pop, 1024).messages {
            let id = id_of(&message)?;
            let expected = texts([body(id)]);
            let is_findable = rig.by_key(&id.to_string()) == expected && rig.by_number(message.number) == expected;
            if !found.insert((UNSETTLED, id)) || !is_findable {
                return Err(format!("{id} is in the topic twice, or a look-up misses it"));
            }
        }
        for (&item, &number) in self.model.numbers.range((HALF, 0)..(HALF, u64::MAX)) {
            peer.session.lock().find_number(peer.channel, number, &[], 0).unwrap();
            found.extend(rig.answer(&mut peer).messages.iter().filter(|half| half.topic.is_none()).map(|_| item));
        }
        if topics.contains(&UNDECIDED_TOPIC.into()) {
            for message in rig.read(UNDECIDED_TOPIC, 0, Filter::All) {
                found.insert((HALF, id_of(&message)?));
            }
        }
        Ok(())
    }
}
