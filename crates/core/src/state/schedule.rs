//! Held messages: when each copy is due, and its release.
//!
//! A held message is an entry in its namespace's hidden queue, whose time is that of its next copy. Its count of
//! returns is the number of copies released so far.

use std::ops::RangeInclusive;

use croner::parser::{CronParser, Seconds, Year};
use junctionmq_log::{Address, Span};
use junctionmq_message::{Expiry, Message, Schedule, Timestamp};

use super::publish::Sender;
use super::{Core, SessionId, shortened};
use crate::model::history::note::Deed;
use crate::model::object::Arrival;
use crate::model::page::{Entry, NEVER};
use crate::model::queue::SCHEDULE_LANE;
use crate::model::record::Change;
use crate::model::{ObjectId, Position};
use crate::{Error, ErrorKind, PlaceState, Target};

/// The longest cron pattern.
const MAX_CRON_BYTES: usize = 1024;

/// Whether the schedule asks for anything but one copy now.
pub fn holds(schedule: &Schedule<'_>) -> bool {
    schedule.delay_ms > 0 || repeats(schedule)
}

fn repeats(schedule: &Schedule<'_>) -> bool {
    schedule.repeat > 0 || schedule.cron.is_some()
}

pub fn check(schedule: &Schedule<'_>, now: Timestamp) -> Result<(), Error> {
    let Some(pattern) = schedule.cron else { return Ok(()) };
    let refusal = |cause| ErrorKind::Invalid.because(format!("invalid cron pattern '{}': {cause}", shortened(pattern)));
    next_match(pattern, now).map(drop).map_err(refusal)
}

/// When the next copy is due, now that `released` copies are out; `None` if there is none.
pub fn due(schedule: &Schedule<'_>, released: u32, now: Timestamp) -> Option<Timestamp> {
    let starts_round =
        if schedule.repeat == u32::MAX { released == 0 } else { released.is_multiple_of(schedule.repeat + 1) };
    let (start, wait_ms) = match schedule.cron {
        _ if !starts_round => (now, schedule.period_ms),
        Some(pattern) => (next_match(pattern, now).ok()?, schedule.delay_ms),
        None if released == 0 => (now, schedule.delay_ms),
        None => return None,
    };
    // The clock is cut to whole milliseconds, and a copy must never be early.
    Some(start.saturating_add(wait_ms).saturating_add(u64::from(start == now)).min(NEVER - 1))
}

fn next_match(pattern: &str, after: Timestamp) -> Result<Timestamp, Box<dyn std::error::Error>> {
    if pattern.len() > MAX_CRON_BYTES {
        return Err(format!("it is longer than {MAX_CRON_BYTES} bytes").into());
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true).build();
    let after =
        jiff::Timestamp::from_second((after / 1000).try_into()?)?.to_zoned_datetime(jiff::tz::TimeZone::system());
    Ok(parser.parse(pattern)?.find_next_occurrence(&after, false)?.timestamp().as_millisecond().try_into()?)
}

impl Core {
    /// Routes one copy of a held message, and holds the message again if more are to come.
    pub(super) fn release_held(&mut self, position: Position, span: Span, mut message: Message<'_>) {
        let released = self.model.lane(position).map_or(0, |(lane, _)| lane.returns(position.offset)).saturating_add(1);
        let envelope = &mut message.envelope;
        let schedule = envelope.schedule.unwrap_or_default();
        envelope.job = Some(span.address);
        envelope.repetition = if repeats(&schedule) { released.into() } else { 0 };
        // A message's time to live starts when it is released.
        if let (Expiry::At(_), Some(ttl_ms)) = (envelope.expiry, envelope.ttl_ms()) {
            envelope.expiry = Expiry::At(self.now.saturating_add(ttl_ms));
        }
        let target = envelope.queue.map_or(Target::Exchange(envelope.exchange), Target::Queue);
        let start = self.journal.end();
        let arrivals = self.store(position.queue, &[target], &mut message, Sender::Release);
        self.admit_all(arrivals);
        self.note_entry(position, Deed { copies: self.copies_since(start), ..PlaceState::Released.into() });
        match due(&schedule, released, self.now) {
            Some(time) => self.move_to_back(position, Some(time), released),
            None => self.change(Change::Settle(position, 1)),
        }
    }

    fn find_scheduled(
        &mut self,
        namespace: ObjectId,
        due: RangeInclusive<Timestamp>,
        job: Option<u64>,
    ) -> Vec<(Position, Entry)> {
        let start = Position { queue: namespace, lane: SCHEDULE_LANE, offset: 0 };
        let Some((lane, pager)) = self.model.lane(start) else { return Vec::new() };
        let addresses = job.map_or(0..Address::MAX, |job| job..job.saturating_add(1));
        let found = lane.search(addresses, *due.end(), pager, |entry| due.contains(&entry.time));
        found.into_iter().map(|(offset, entry)| (Position { offset, ..start }, entry)).collect()
    }

    pub fn list_scheduled(
        &mut self,
        session: SessionId,
        due: RangeInclusive<Timestamp>,
        name: &str,
    ) -> Result<(), Error> {
        let namespace = self.namespace_of(session)?;
        let queue = self.find_queue(namespace, name)?;
        let mut found = self.find_scheduled(namespace, due, None);
        found.sort_by_key(|(_, entry)| entry.time);
        let copies = found.into_iter().map(|(_, entry)| Arrival {
            queue,
            priority: None,
            partition: None,
            entry: Entry { time: NEVER, traced: false, ..entry },
        });
        self.admit_all(copies.collect());
        Ok(())
    }

    pub fn remove_scheduled(
        &mut self,
        session: SessionId,
        due: RangeInclusive<Timestamp>,
        job: Option<u64>,
    ) -> Result<(), Error> {
        for (position, _) in self.find_scheduled(self.namespace_of(session)?, due, job) {
            self.settle_as(position, self.deed(session, PlaceState::Cancelled));
        }
        self.topology_batch = self.journal.latest();
        self.await_topology(session);
        Ok(())
    }
}
