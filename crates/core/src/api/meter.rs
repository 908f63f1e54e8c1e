//! Counts, with their recent history.
//!
//! A meter keeps its totals, and what changed in each period in which anything did. So an idle object costs no time,
//! and any earlier value is the total less the changes since. Periods merge as they age, which bounds the memory.

use std::ops::AddAssign;

use junctionmq_message::Timestamp;

/// The shortest period, and the time over which a rate is taken.
pub(crate) const PERIOD_MS: u64 = 5000;
pub(crate) const COUNTS: usize = Count::Unsettled as usize + 1;

/// What a [`Meter`] of messages counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Count {
    /// Messages that clients sent; in a queue, messages that entered it.
    Published,
    /// The queues and topics that those were routed to.
    Routed,
    /// Those that had no route.
    Unroutable,
    /// Those of them that went back to their senders.
    Returned,
    /// Publishes that were given an AMQP confirm.
    Confirmed,
    /// Deliveries to consumers that acknowledge them.
    Delivered,
    /// Deliveries to consumers that do not.
    DeliveredAuto,
    /// Single gets that are to be acknowledged.
    Got,
    /// Single gets that are not.
    GotAuto,
    /// Single gets from an empty queue.
    GotNothing,
    /// Deliveries and gets that were marked as redelivered.
    Redelivered,
    /// Acknowledgements.
    Acknowledged,
    /// Messages that wait for a consumer now.
    Ready,
    /// Messages that are delivered and not yet settled now.
    Unsettled,
}

/// What a [`Meter`] of comings and goings counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Churn {
    ConnectionOpened,
    ConnectionClosed,
    ChannelOpened,
    ChannelClosed,
    QueueDeclared,
    QueueCreated,
    QueueDeleted,
}

impl From<Count> for usize {
    fn from(count: Count) -> Self {
        count as Self
    }
}

impl From<Churn> for usize {
    fn from(churn: Churn) -> Self {
        churn as Self
    }
}

/// Lengths of periods, each with the age up to which it is used. Each length divides the next.
pub(crate) type Retention = [(u64, u64); 3];
/// An hour in about 50 periods, for the objects of which there are many.
pub(crate) const BRIEF: Retention = [(PERIOD_MS, 60_000), (30_000, 600_000), (300_000, 3_600_000)];
/// A day in about 330, for a namespace.
pub(crate) const LONG: Retention = [(PERIOD_MS, 600_000), (60_000, 3_600_000), (600_000, 86_400_000)];

/// Some counts since the broker started, and how they came about.
#[derive(Debug, Clone, Default)]
pub struct Meter {
    totals: [i64; COUNTS],
    /// Oldest first.
    periods: Vec<Period>,
}

#[derive(Debug, Clone, Copy)]
struct Period {
    start: Timestamp,
    length_ms: u64,
    changes: [i32; COUNTS],
}

impl Period {
    fn end(&self) -> Timestamp {
        self.start + self.length_ms
    }

    /// Takes in `other` if that covers the same time.
    fn absorb(&mut self, other: &Self) -> bool {
        let same = (self.start, self.length_ms) == (other.start, other.length_ms);
        if same {
            self.changes.iter_mut().zip(other.changes).for_each(|(own, more)| *own = own.saturating_add(more));
        }
        same
    }
}

impl Meter {
    /// The count now.
    pub fn total(&self, count: impl Into<usize>) -> u64 {
        self.totals[count.into()].max(0).unsigned_abs()
    }

    /// The count at an earlier `time`. A period's changes are taken to be spread evenly over it, up to `now`.
    pub fn at(&self, count: impl Into<usize>, time: Timestamp, now: Timestamp) -> f64 {
        let index = count.into();
        let since = self.periods.iter().filter(|period| period.end() > time && time < now).map(|period| {
            let end = period.end().min(now).max(period.start + 1);
            let share = end.saturating_sub(time.max(period.start)) as f64 / (end - period.start) as f64;
            share * f64::from(period.changes[index])
        });
        self.totals[index] as f64 - since.sum::<f64>()
    }

    /// How much the count changed in a second, over the five seconds before `now`.
    pub fn rate(&self, count: impl Into<usize>, now: Timestamp) -> f64 {
        let index = count.into();
        (self.totals[index] as f64 - self.at(index, now.saturating_sub(PERIOD_MS), now)) * 1000.0 / PERIOD_MS as f64
    }

    /// The end of the latest period in which anything changed.
    pub(crate) fn active_until(&self) -> Timestamp {
        self.periods.last().map_or(0, Period::end)
    }

    /// A copy with enough history for rates at `time` and after.
    pub(crate) fn since(&self, time: Timestamp) -> Self {
        let old = self.periods.partition_point(|period| period.end() + PERIOD_MS <= time);
        Self { totals: self.totals, periods: self.periods[old..].to_vec() }
    }

    pub(crate) fn record(&mut self, time: Timestamp, changes: &[i64; COUNTS], retention: &Retention) {
        self.totals.iter_mut().zip(changes).for_each(|(total, change)| *total += change);
        let changes = changes.map(|change| change.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        let period = Period { start: time - time % PERIOD_MS, length_ms: PERIOD_MS, changes };
        if !self.periods.last_mut().is_some_and(|last| last.absorb(&period)) {
            self.age(period.start, retention);
            self.periods.reserve_exact(1);
            self.periods.push(period);
        }
    }

    fn age(&mut self, now: Timestamp, retention: &Retention) {
        // What lies in the future was counted before the clock was set back.
        self.periods.retain(|period| period.end() <= now && period.end() + retention[2].1 > now);
        for period in &mut self.periods {
            for ((_, age_ms), (length_ms, _)) in retention.iter().zip(&retention[1..]) {
                let start = period.start - period.start % length_ms;
                if period.length_ms < *length_ms && start + length_ms + age_ms <= now {
                    (period.start, period.length_ms) = (start, *length_ms);
                }
            }
        }
        self.periods.dedup_by(|later, earlier| earlier.absorb(later));
    }
}

impl AddAssign<&Self> for Meter {
    fn add_assign(&mut self, other: &Self) {
        self.totals.iter_mut().zip(other.totals).for_each(|(total, more)| *total += more);
        self.periods.extend(&other.periods);
        self.periods.sort_by_key(|period| (period.end(), period.start));
        self.periods.dedup_by(|later, earlier| earlier.absorb(later));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = 1_800_000_000_000;

    fn publish(meter: &mut Meter, time: Timestamp, messages: i64, retention: &Retention) {
        meter.record(time, &std::array::from_fn(|index| if index == 0 { messages } else { 0 }), retention);
    }

    #[test]
    fn a_steady_rate_reads_the_same_at_every_age_in_bounded_memory() {
        for (retention, most_periods) in [(BRIEF, 60), (LONG, 340)] {
            let (mut meter, now) = (Meter::default(), START + 2 * retention[2].1);
            for time in (START..now).step_by(2500) {
                publish(&mut meter, time, 250, &retention);
                assert!(meter.periods.len() <= most_periods);
            }
            assert_eq!(meter.rate(Count::Published, now), 100.0);
            for age_ms in (0..retention[2].1).step_by(7001) {
                let expected = (now - age_ms - START) as f64 / 10.0;
                assert!((meter.at(Count::Published, now - age_ms, now) - expected).abs() < 0.01, "{age_ms} ms ago");
            }
        }
    }

    #[test]
    fn a_burst_shows_at_once_and_is_gone_from_the_rate_after_two_periods() {
        let mut meter = Meter::default();
        publish(&mut meter, START, 50, &BRIEF);
        let rates = [0, PERIOD_MS, 2 * PERIOD_MS].map(|later| meter.rate(Count::Published, START + later));
        assert_eq!(rates, [10.0, 10.0, 0.0]);
        assert_eq!(meter.since(START + 2 * PERIOD_MS).periods.len(), 0);
    }

    #[test]
    fn setting_the_clock_back_keeps_the_total_and_the_rate_true() {
        let mut meter = Meter::default();
        publish(&mut meter, START, 1000, &BRIEF);
        publish(&mut meter, START - 60_000, 5, &BRIEF);
        assert_eq!((meter.total(Count::Published), meter.rate(Count::Published, START - 59_000)), (1005, 1.0));
    }
}
