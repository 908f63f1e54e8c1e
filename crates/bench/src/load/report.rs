//! What a run measured.

use std::time::Duration;

use hdrhistogram::Histogram;

/// The outcome of a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Report {
    /// The confirmed messages, with the time from send to confirm. `None` without publishers.
    pub published: Option<Flow>,
    /// The received messages, with the time from send to delivery. `None` without consumers.
    pub consumed: Option<Flow>,
    /// The messages in the queues at the end, as the broker counts them.
    pub waiting: u64,
}

/// The messages that went one way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Flow {
    /// How many.
    pub messages: u64,
    /// The time from the start of the run to the last of them.
    pub elapsed: Duration,
    /// `None` if this run sent none of them.
    pub latency: Option<Latency>,
}

impl Flow {
    /// Messages a second.
    pub fn rate(&self) -> f64 {
        if self.elapsed.is_zero() { 0.0 } else { self.messages as f64 / self.elapsed.as_secs_f64() }
    }
}

/// Percentiles, to the microsecond and three digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Latency {
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The 99.9th percentile.
    pub p999: Duration,
    /// The slowest.
    pub max: Duration,
}

/// A [`Flow`] being counted.
#[derive(Debug)]
pub(super) struct Tally {
    pub messages: u64,
    pub elapsed: Duration,
    latency_micros: Histogram<u64>,
}

impl Tally {
    pub fn new() -> Self {
        const DAY_MICROS: u64 = 24 * 60 * 60 * 1_000_000;
        let latency_micros = Histogram::new_with_max(DAY_MICROS, 3).expect("the bounds are valid");
        Self { messages: 0, elapsed: Duration::ZERO, latency_micros }
    }

    /// Counts a message that got through `elapsed` into the run, and was sent `sent` into it if it is this run's.
    pub fn count(&mut self, sent: Option<Duration>, elapsed: Duration) {
        self.messages += 1;
        self.elapsed = elapsed;
        if let Some(sent) = sent {
            self.latency_micros.saturating_record(elapsed.saturating_sub(sent).as_micros() as u64);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.messages += other.messages;
        self.elapsed = self.elapsed.max(other.elapsed);
        self.latency_micros.add(&other.latency_micros).expect("all tallies have the same bounds");
    }

    pub fn flow(&self) -> Flow {
        let at = |quantile| Duration::from_micros(self.latency_micros.value_at_quantile(quantile));
        let latency = Latency { p50: at(0.5), p90: at(0.9), p99: at(0.99), p999: at(0.999), max: at(1.0) };
        Flow {
            messages: self.messages,
            elapsed: self.elapsed,
            latency: (!self.latency_micros.is_empty()).then_some(latency),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tallies_add_up_to_a_rate_and_percentiles() {
        let (mut odd, mut even) = (Tally::new(), Tally::new());
        for micros in 1..=1000 {
            let tally = if micros % 2 == 1 { &mut odd } else { &mut even };
            tally.count(Some(Duration::ZERO), Duration::from_micros(micros));
        }
        odd.add(&even);
        let flow = odd.flow();
        let Latency { p50, p90, p99, p999, max } = flow.latency.unwrap();
        assert_eq!([p50, p90, p99, p999, max].map(|time| time.as_micros()), [500, 900, 990, 999, 1000]);
        assert_eq!(flow.rate().round(), 1_000_000.0);
    }
}
