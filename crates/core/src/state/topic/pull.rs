//! Reads a partition from an offset on, through a filter.

use junctionmq_log::Span;
use junctionmq_selector::Selector;

use super::fetch::{Haul, Job, Stop};
use super::short_hash;
use crate::model::Position;
use crate::model::page::{Entry, NEVER};
use crate::state::Core;
use crate::state::reads::{READ_LIMIT, limited};
use crate::state::scan::{Peeked, selects};
use crate::{ChannelId, ConsumerId, Error, Filter, Take};

/// A fetch answers once it has passed over this many messages, so that its client sees progress.
const MAX_PASSED: usize = if cfg!(test) { 256 } else { 1 << 16 };

/// A fetch's filter, with what it has read ahead.
#[derive(Default)]
pub struct Sieve {
    /// Ascending.
    tags: Option<Vec<u32>>,
    selector: Option<Selector>,
    /// How many messages the fetch wants, and how many it has passed over.
    wanted: usize,
    passed: usize,
    /// Whether it has been at the end of its partition.
    has_caught_up: bool,
    /// The cold message that it waits for.
    pub cold: Option<Position>,
    peeked: Peeked,
}

impl Sieve {
    pub fn new(filter: Filter, wanted: u32) -> Self {
        let mut sieve = Self { wanted: wanted as usize, ..Self::default() };
        match filter {
            Filter::All => {}
            Filter::Tags(tags) => sieve.tags.insert(tags.iter().map(|tag| short_hash(tag)).collect()).sort_unstable(),
            Filter::Selector(selector) => sieve.selector = Some(selector),
        }
        sieve
    }
}

impl Core {
    pub fn pull(
        &mut self,
        channel: ChannelId,
        topic: &str,
        (lane, offset): (u16, u64),
        take: Take,
        key: usize,
    ) -> Result<(), Error> {
        let (_, namespace) = self.context(channel)?;
        let queue = self.readable_topic(namespace, topic, lane)?;
        self.start_fetch(channel, key, Job::Pull(Position { queue, lane, offset }), take);
        Ok(())
    }

    pub(super) fn run_pull(&mut self, at: &mut Position, haul: &mut Haul) -> Stop {
        let (first, end) = self.extent(at.queue, at.lane);
        // A follower may be behind its reader, which must then wait and not be sent back.
        let reach = if self.following { end.max(at.offset) } else { end };
        let out_of_range = !(first..=reach).contains(&at.offset);
        at.offset = at.offset.clamp(first, reach);
        let mut stop = (out_of_range || self.model.topic(at.queue).is_none()).then_some(Stop::Done);
        stop = stop.or((self.is_held_back(haul) || reach > end).then_some(Stop::Idle(NEVER)));
        let stop = loop {
            if let Some(stop) = stop {
                break stop;
            }
            match self.next_match(at, haul) {
                Ok(entry) => {
                    haul.add(self.topic_message(*at, &entry, 0));
                    at.offset += 1;
                }
                Err(reason) => stop = Some(reason),
            }
        };
        // A reader that is behind only by messages that it does not want hears so at once, and can store its progress.
        let was_behind = !haul.sieve.has_caught_up && haul.sieve.passed > 0;
        haul.sieve.has_caught_up |= matches!(stop, Stop::Idle(_));
        let stop = if was_behind && haul.sieve.has_caught_up { Stop::Done } else { stop };
        let fetched = &mut haul.fetched;
        (fetched.first_offset, fetched.next_offset, fetched.end_offset) = (first, at.offset, end);
        fetched.out_of_range = out_of_range;
        let gate = self.desks.get(&at.queue).map_or(0, |desk| desk.gate(Position { offset: end, ..*at }));
        haul.batch = haul.batch.max(gate);
        stop
    }

    /// Moves `at` up to the next entry of a topic that the fetch takes.
    pub(super) fn next_match(&mut self, at: &mut Position, haul: &mut Haul) -> Result<Entry, Stop> {
        if haul.is_full() {
            return Err(Stop::Done);
        }
        let ((lane, pager), sieve) = (self.model.lane(*at).ok_or(Stop::Done)?, &mut haul.sieve);
        while let Some(offset) = lane.next_live(at.offset) {
            at.offset = offset;
            let entry = lane.entry(offset, pager).expect("the entry was just found");
            let wanted = match (&sieve.tags, &sieve.selector) {
                (Some(tags), _) => tags.binary_search(&entry.group).is_ok(),
                (_, Some(selector)) => {
                    let formats = &self.options.formats;
                    selects(selector, entry.span, 0, &mut sieve.peeked, &self.journal, formats)
                        .ok_or(Stop::Cold(*at))?
                }
                (None, None) => true,
            };
            if wanted {
                return Ok(entry);
            }
            (at.offset, sieve.passed, self.steps) = (offset + 1, sieve.passed + 1, self.steps.saturating_sub(1));
            if sieve.passed >= MAX_PASSED {
                return Err(Stop::Done);
            } else if self.steps == 0 {
                return Err(Stop::Unfinished);
            }
        }
        (at.offset, sieve.peeked) = (lane.end, Peeked::default());
        Err(Stop::Idle(NEVER))
    }

    /// The cold messages that a fetch will look at next. The more it has passed over, the further it reads ahead.
    pub(in crate::state) fn spans_ahead_of_fetch(&mut self, id: ConsumerId) -> Option<Vec<Span>> {
        let sieve = self.fetches.sieve(id)?;
        sieve.peeked.clear();
        let (at, count) = (sieve.cold.take()?, (2 * sieve.wanted + sieve.passed).min(READ_LIMIT.0));
        let (lane, pager) = self.model.lane(at)?;
        let ahead = (at.offset..lane.end).take(count).filter_map(|offset| Some(lane.entry(offset, pager)?.span));
        Some(limited(ahead.filter(|span| self.journal.cached(*span).is_none())))
    }

    /// Gives a fetch the messages that it waited for.
    pub(in crate::state) fn peek_for_fetch(&mut self, id: ConsumerId, peeked: Peeked) {
        if let Some(sieve) = self.fetches.sieve(id) {
            sieve.peeked = peeked;
            self.rouse_fetch(id);
        }
    }
}
