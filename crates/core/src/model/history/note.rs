//! Notes of what happened at a run of offsets, as the log and the checkpoint hold them.

use std::ops::Range;
use std::sync::Arc;

use junctionmq_log::Address;
use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{DeathReason, Timestamp};

use super::record::{put_step, step};
use crate::model::{ObjectId, Position};
use crate::{Actor, PlaceState};

const REASONS: [DeathReason; 4] =
    [DeathReason::Rejected, DeathReason::Expired, DeathReason::Overflow, DeathReason::DeliveryLimit];

const ACTOR: u8 = 1;
const GROUP: u8 = 1 << 1;
const REASON: u8 = 1 << 2;
const CAUSE: u8 = 1 << 3;
const COPIES: u8 = 1 << 4;

#[derive(Debug, Clone, PartialEq)]
pub struct Note {
    pub at: Position,
    pub count: u64,
    pub time: Timestamp,
    pub deed: Deed,
}

/// What happened to a message.
#[derive(Debug, Clone, PartialEq)]
pub struct Deed {
    pub state: PlaceState,
    pub actor: Option<Arc<Actor>>,
    /// It happened with this group, at an offset of the group's topic.
    pub group: Option<Arc<str>>,
    pub reason: Option<DeathReason>,
    pub cause: Option<Arc<str>>,
    /// The messages that came of it have their numbers in here.
    pub copies: Range<Address>,
}

impl From<PlaceState> for Deed {
    fn from(state: PlaceState) -> Self {
        Self { state, actor: None, group: None, reason: None, cause: None, copies: 0..0 }
    }
}

impl Note {
    pub fn offsets(&self) -> Range<u64> {
        self.at.offset..self.at.offset.saturating_add(self.count)
    }

    /// Whether its run may take in offsets whose messages had left before, or to which it does not apply.
    pub fn is_sweeping(&self) -> bool {
        matches!(self.deed.state, PlaceState::Purged | PlaceState::QueueDeleted | PlaceState::Lost)
    }
}

/// Writes or reads a sequence of notes on one lane, each against those before it.
#[derive(Default)]
pub struct NoteCoder {
    offset: u64,
    time: Timestamp,
    /// An actor is spelled out once, and is then its place in here.
    actors: Vec<Arc<Actor>>,
}

impl NoteCoder {
    pub fn encode(&mut self, Note { at, count, time, deed }: &Note, out: &mut Vec<u8>) {
        let parts = [
            (ACTOR, deed.actor.is_some()),
            (GROUP, deed.group.is_some()),
            (REASON, deed.reason.is_some()),
            (CAUSE, deed.cause.is_some()),
            (COPIES, !deed.copies.is_empty()),
        ];
        out.extend([deed.state as u8, parts.into_iter().filter(|(_, has)| *has).map(|(flag, _)| flag).sum()]);
        put_step(&mut self.offset, at.offset, out);
        out.put_uint(*count);
        put_step(&mut self.time, *time, out);
        if let Some(actor) = &deed.actor {
            let known = self.actors.iter().rposition(|known| known.address == actor.address && known == actor);
            out.put_count(known.unwrap_or(self.actors.len()));
            if known.is_none() {
                actor.encode(out);
                self.actors.push(actor.clone());
            }
        }
        [&deed.group, &deed.cause].into_iter().flatten().for_each(|text| out.put_blob(&**text));
        out.extend(deed.reason.map(|reason| reason as u8));
        if !deed.copies.is_empty() {
            out.put_uint(deed.copies.start);
            out.put_uint(deed.copies.end - deed.copies.start);
        }
    }

    pub fn decode(&mut self, queue: ObjectId, lane: u16, input: &mut Reader<'_>) -> Result<Note, Malformed> {
        let [state, parts] = input.array()?;
        let has = |flag| parts & flag != 0;
        let at = Position { queue, lane, offset: step(&mut self.offset, input)? };
        let (count, time) = (input.uint()?, step(&mut self.time, input)?);
        let reason = |code: u8| REASONS.get(usize::from(code)).copied().ok_or(Malformed("unknown death reason"));
        // The fields are read in the order that they are named here.
        let mut deed = Deed {
            state: PlaceState::from_code(state).ok_or(Malformed("unknown state of a message"))?,
            actor: has(ACTOR).then(|| self.actor(input)).transpose()?,
            group: has(GROUP).then(|| input.text()).transpose()?.map(Arc::from),
            cause: has(CAUSE).then(|| input.text()).transpose()?.map(Arc::from),
            reason: has(REASON).then(|| input.byte().and_then(reason)).transpose()?,
            copies: 0..0,
        };
        if has(COPIES) {
            let start = input.uint()?;
            deed.copies = start..start.saturating_add(input.uint()?);
        }
        Ok(Note { at, count, time, deed })
    }

    fn actor(&mut self, input: &mut Reader<'_>) -> Result<Arc<Actor>, Malformed> {
        let index = input.uint()?;
        if index == self.actors.len() {
            self.actors.push(Arc::new(Actor::decode(input)?));
        }
        self.actors.get::<usize>(index).cloned().ok_or(Malformed("a note names an unknown actor"))
    }
}
