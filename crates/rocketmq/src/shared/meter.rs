//! Counts messages, for the rates and daily totals that RocketMQ's tools show.

use std::collections::VecDeque;
use std::time::UNIX_EPOCH;

use junctionmq_message::Timestamp;

const DAY_SECONDS: u64 = 24 * 60 * 60;
/// The spans over which RocketMQ gives a rate.
const SPANS_SECONDS: [u64; 3] = [10, 60, 600];

/// The time, for a connection that does not hold the core.
pub fn now() -> Timestamp {
    UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

#[derive(Default)]
pub struct Meter {
    total: u64,
    /// The recent seconds that had messages, oldest first, with how many.
    seconds: VecDeque<(u64, u64)>,
    /// The same for the last two days that had any.
    days: VecDeque<(u64, u64)>,
}

impl Meter {
    pub fn count(&mut self, messages: u64, now: Timestamp) {
        self.total += messages;
        add(&mut self.seconds, now / 1000, messages, SPANS_SECONDS[2] as usize + 1);
        add(&mut self.days, now / 1000 / DAY_SECONDS, messages, 2);
    }

    /// Messages a second over the last 10 seconds, minute and 10 minutes.
    pub fn rates(&self, now: Timestamp) -> [f64; 3] {
        SPANS_SECONDS.map(|span| since(&self.seconds, (now / 1000).saturating_sub(span)) as f64 / span as f64)
    }

    /// The total when yesterday began, when today began, and now. Days are those of UTC.
    pub fn totals(&self, now: Timestamp) -> [u64; 3] {
        let today = now / 1000 / DAY_SECONDS;
        [today.saturating_sub(1), today, today + 1].map(|day| self.total - since(&self.days, day))
    }
}

fn add(periods: &mut VecDeque<(u64, u64)>, period: u64, messages: u64, kept: usize) {
    match periods.back_mut() {
        Some((last, count)) if *last >= period => *count += messages,
        _ => periods.push_back((period, messages)),
    }
    periods.drain(..periods.len().saturating_sub(kept));
}

fn since(periods: &VecDeque<(u64, u64)>, first: u64) -> u64 {
    periods.iter().filter(|(period, _)| *period >= first).map(|(_, count)| count).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_and_totals_cover_their_own_spans() {
        let (mut meter, day_ms) = (Meter::default(), DAY_SECONDS * 1000);
        let now = 9 * day_ms + 700_000;
        for (messages, time) in [(1, day_ms), (20, 8 * day_ms), (540, now - 100_000), (50, now - 30_000), (10, now)] {
            meter.count(messages, time);
        }
        assert_eq!(meter.rates(now), [1.0, 1.0, 1.0]);
        assert_eq!(meter.totals(now), [1, 21, 621]);
    }
}
