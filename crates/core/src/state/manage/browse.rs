//! Lists the next slice of a walk, and finds who holds a message.

use std::collections::BTreeMap;

use crate::api::walk::Stage;
use crate::model::lane::Lane;
use crate::model::page::{Entry, NEVER};
use crate::model::{ObjectId, Position};
use crate::state::reads::READ_LIMIT;
use crate::state::{Core, SessionId};
use crate::{Action, Bookmark, Browsed, ConsumerId, Error, ErrorKind, Holder, MessageState, Place, Tally, Walk};

/// How many numbers one slice looks up, each of which may read a page.
const NUMBERS_PER_SLICE: usize = 16;

/// A slice that is being listed.
struct Slice {
    found: Vec<Browsed>,
    most: usize,
    bytes: u64,
}

impl Slice {
    fn has_room(&self) -> bool {
        self.found.len() < self.most && self.bytes < READ_LIMIT.1
    }
}

impl Core {
    /// The entries that a walk looks at next, with the messages that are in memory. A leased one is `Leaving`.
    pub fn list(
        &mut self,
        session: SessionId,
        walk: &mut Walk,
        most: usize,
        acting: Option<(&Action, &mut Tally)>,
    ) -> Result<Vec<Browsed>, Error> {
        let queue = self.find_place(session, &walk.place)?;
        self.permit_reading(session, &walk.place)?;
        let (action, tally) = acting.unzip();
        action.map_or(Ok(()), |action| self.check_action(session, queue, action))?;
        if walk.choice.partition.is_some() && !matches!(walk.place, Place::Topic(_)) {
            return Err(ErrorKind::Invalid.because("only a topic has partitions"));
        }
        let mut slice = Slice { found: Vec::new(), most: most.clamp(1, READ_LIMIT.0), bytes: 0 };
        if walk.choice.numbers.is_some() {
            self.list_numbers(queue, walk, &mut slice, tally);
        } else {
            self.list_in_order(queue, walk, &mut slice, action.is_some());
        }
        Ok(slice.found)
    }

    fn list_numbers(&mut self, queue: ObjectId, walk: &mut Walk, slice: &mut Slice, mut tally: Option<&mut Tally>) {
        let lanes: Vec<_> = self.lanes_ahead(queue, walk, None).map(|lane| lane.id).collect();
        for _ in 0..NUMBERS_PER_SLICE {
            let Some(number) = walk.choice.numbers.as_mut().filter(|_| slice.has_room()).and_then(Vec::pop) else {
                break;
            };
            match (lanes.iter().find_map(|lane| self.locate(queue, *lane, number)), &mut tally) {
                (Some((position, entry)), _) => self.add_to_slice(walk, slice, position, &entry, Bookmark::default()),
                (None, Some(tally)) => tally.skip(ErrorKind::NotFound.because("the message is not there")),
                (None, None) => {}
            }
        }
        walk.stage = if walk.choice.numbers.iter().all(Vec::is_empty) { Stage::Finished } else { Stage::Start };
    }

    fn list_in_order(&mut self, queue: ObjectId, walk: &mut Walk, slice: &mut Slice, stops_at_end: bool) {
        if walk.stage == Stage::Start {
            self.enter_next_lane(queue, walk, None);
        }
        while let Stage::At(mark) = walk.stage {
            let (end, skip) = (if stops_at_end { mark.end } else { u64::MAX }, std::mem::take(&mut walk.skip));
            let lane = self.lanes_ahead(queue, walk, None).find(|lane| lane.id == mark.lane);
            let Some(first) = lane.and_then(|lane| lane.nth_live(mark.offset, skip)).filter(|first| *first < end)
            else {
                walk.skip = skip.saturating_sub(lane.map_or(0, |lane| lane.count_live(mark.offset..end)));
                self.enter_next_lane(queue, walk, Some(mark.lane));
                continue;
            };
            let mut next = Some(first);
            while let Some(offset) = next.filter(|offset| *offset < end) {
                if !slice.has_room() {
                    walk.stage = Stage::At(Bookmark { offset, ..mark });
                    return;
                }
                let position = Position { queue, lane: mark.lane, offset };
                let (lane, pager) = self.model.lane(position).expect("the queue was just found");
                let entry = lane.entry(offset, pager).expect("the entry was just found");
                next = lane.next_live(offset + 1);
                self.add_to_slice(walk, slice, position, &entry, Bookmark { offset: offset + 1, ..mark });
            }
            self.enter_next_lane(queue, walk, Some(mark.lane));
        }
    }

    /// The lanes that a walk covers: all, or those that follow `after`.
    fn lanes_ahead<'a>(
        &'a self,
        queue: ObjectId,
        walk: &Walk,
        after: Option<u16>,
    ) -> impl Iterator<Item = &'a Lane> + use<'a> {
        let (ascends, only) = (matches!(walk.place, Place::Topic(_)), walk.choice.partition);
        let follows = move |id| after.is_none_or(|after| if ascends { id > after } else { id < after });
        let covered = move |lane: &&Lane| follows(lane.id) && only.is_none_or(|only| only == lane.id);
        self.lanes_of(queue, &walk.place).into_iter().filter(covered)
    }

    fn enter_next_lane(&mut self, queue: ObjectId, walk: &mut Walk, after: Option<u16>) {
        let next = self.lanes_ahead(queue, walk, after).find(|lane| lane.next_live(0).is_some());
        let Some((lane, end)) = next.map(|lane| (lane.id, lane.end)) else {
            walk.stage = Stage::Finished;
            return;
        };
        // Only in a stream are the entries' times those of arrival.
        let since = walk.choice.since.filter(|_| self.model.queues[&queue].is_stream());
        let start = since.zip(self.model.lane(Position { queue, lane, offset: 0 }));
        let offset = start.map_or(0, |(time, (lane, pager))| lane.first_since(time, pager));
        walk.stage = Stage::At(Bookmark { lane, offset, end });
    }

    fn add_to_slice(&self, walk: &mut Walk, slice: &mut Slice, position: Position, entry: &Entry, after: Bookmark) {
        let queue = &self.model.queues[&position.queue];
        let lane = queue.used_lane(position.lane).expect("the entry was just found");
        let state = match walk.place {
            _ if !lane.is_ready(position.offset) => MessageState::Leaving,
            Place::Delayed => MessageState::Delayed,
            Place::Half => MessageState::Half,
            _ if queue.is_stream() => MessageState::Stored,
            _ => MessageState::Waiting,
        };
        walk.examined += 1;
        slice.bytes += u64::from(entry.span.len);
        slice.found.push(Browsed {
            number: entry.span.address,
            state,
            returns: lane.returns(position.offset),
            partition: queue.topic().map(|_| position.lane),
            offset: queue.is_stream().then_some(position.offset),
            due: Some(entry.time.saturating_add(queue.grace_ms())).filter(|time| *time != NEVER),
            after,
            position,
            stored_len: entry.span.len,
            stored: self.journal.cached(entry.span).unwrap_or_default(),
            examined: walk.examined,
        });
    }

    pub fn remaining(&self, session: SessionId, walk: &Walk) -> u64 {
        let Ok(queue) = self.find_place(session, &walk.place) else { return 0 };
        let left_in = |lane: &Lane| lane.count_live(0..lane.end);
        match (walk.stage, &walk.choice.numbers) {
            (Stage::Finished, _) => 0,
            (_, Some(numbers)) => numbers.len() as u64,
            (Stage::Start, None) => self.lanes_ahead(queue, walk, None).map(left_in).sum(),
            (Stage::At(Bookmark { lane, offset, end }), None) => {
                let here = self.model.queues[&queue].used_lane(lane).map_or(0, |lane| lane.count_live(offset..end));
                here + self.lanes_ahead(queue, walk, Some(lane)).map(left_in).sum::<u64>()
            }
        }
    }

    /// Tells of the leased ones among a queue's messages who has them. Leases are not indexed by entry, since that
    /// would slow every delivery, so this looks through them, beginning with the queue's own consumers.
    pub fn find_holders(&self, found: &mut [Browsed]) {
        let leased = found.iter_mut().filter(|one| one.state == MessageState::Leaving);
        let mut open: BTreeMap<_, _> = leased.map(|one| (one.position, &mut one.state)).collect();
        let Some(queue) = open.keys().next().and_then(|first| self.model.queues.get(&first.queue)) else { return };
        let consumers = self.desks.get(&queue.id).into_iter().flat_map(|desk| &desk.consumers);
        let likely: std::collections::BTreeSet<_> = consumers.map(|id| self.consumers[id].channel).collect();
        for id in likely.iter().chain(self.channels.keys().filter(|id| !likely.contains(id))) {
            let channel = &self.channels[id];
            let leases = channel.leases.values().chain(channel.automatic.values()).filter(|lease| !lease.copy);
            let kept = channel.set_aside.iter().map(|position| (*position, None));
            for (position, consumer) in leases.map(|lease| (lease.position, lease.consumer)).chain(kept) {
                if position.queue == queue.id
                    && let Some(state) = open.remove(&position)
                {
                    *state = MessageState::InFlight(self.holder(channel.session, consumer));
                }
                if open.is_empty() {
                    return;
                }
            }
        }
        for position in self.transactions.values().flat_map(|transaction| transaction.settled()) {
            open.remove(&position).into_iter().for_each(|state| *state = MessageState::InTransaction);
        }
        // It was returned after it was listed.
        let is_ready = |at: &Position| queue.used_lane(at.lane).is_some_and(|lane| lane.is_ready(at.offset));
        open.into_iter().filter(|(at, _)| is_ready(at)).for_each(|(_, state)| *state = MessageState::Waiting);
    }

    pub(super) fn holder(&self, session: SessionId, consumer: Option<ConsumerId>) -> Holder {
        let consumer = consumer.and_then(|id| self.consumer_tag(id)).map(|tag| tag.to_string());
        match self.contact(session) {
            Some(contact) => Holder {
                connection: contact.name.clone(),
                protocol: contact.protocol.into(),
                user: contact.user.clone(),
                consumer,
            },
            None => Holder {
                protocol: "HTTP".into(),
                user: self.user_of(session).as_deref().unwrap_or_default().into(),
                ..Holder::default()
            },
        }
    }
}
