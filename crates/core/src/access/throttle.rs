//! Slows guessing, without ever refusing a right password.
//!
//! Logins that claim one name from one network stand in a line. Each failure holds its line up for longer, and whether
//! a guess is right is not told before its turn, so guessing in parallel gains little. Other networks and other names
//! have lines of their own. Whoever has waited too long is checked all the same, in one slow lane for the whole broker.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// What the first wrong password costs. Each further one doubles that, up to the second figure.
pub const PASSWORD_DELAYS: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));
/// RocketMQ's clients sign every request and wait 3 s for all, so a longer delay would hide the cause from them.
pub const SIGNATURE_DELAYS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_millis(100));
/// A line forgets its failures this long after the last.
const MEMORY: Duration = Duration::from_secs(60);
/// The longest wait in a line. Handshakes have 10 s.
const PATIENCE: Duration = Duration::from_secs(3);
/// The time between two checks in the slow lane.
const SLOW_LANE_STEP: Duration = Duration::from_millis(20);
/// At least this many of the latest lines are kept, and at most twice as many.
const LINES: usize = 8192;
/// How many passwords are hashed at once. Each takes a thread and 19 MiB.
const HASHERS: usize = 2;

/// A network, and the user or key that is claimed. All unknown names share a line.
pub type Claim = (IpAddr, Option<Arc<str>>);

#[derive(Default)]
pub struct Failures {
    count: u32,
    /// When the line moves again.
    until: Option<Instant>,
}

pub type Line = Arc<Mutex<Failures>>;

pub struct Throttle {
    /// The newer lines, and the older.
    lines: parking_lot::Mutex<[HashMap<Claim, Line>; 2]>,
    slow_lane: Line,
    hashers: Arc<Semaphore>,
}

/// The right to be checked. It counts as a failure from the start, so hanging up early saves a guesser nothing.
pub struct Turn(OwnedMutexGuard<Failures>);

/// Whoever has one IPv6 address has its whole /64.
pub fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Default for Throttle {
    fn default() -> Self {
        Self { lines: Default::default(), slow_lane: Line::default(), hashers: Arc::new(Semaphore::new(HASHERS)) }
    }
}

impl Throttle {
    pub fn has_line(&self, claim: &Claim) -> bool {
        self.lines.lock().iter().any(|lines| lines.contains_key(claim))
    }

    pub fn line(&self, claim: Claim) -> Line {
        let [newer, older] = &mut *self.lines.lock();
        if newer.len() >= LINES {
            *older = std::mem::take(newer);
        }
        newer.entry(claim).or_insert_with_key(|claim| older.remove(claim).unwrap_or_default()).clone()
    }

    pub async fn turn(&self, line: Line, (first, longest): (Duration, Duration)) -> Turn {
        let in_line = async {
            let mut failures = line.lock_owned().await;
            if let Some(until) = failures.until {
                sleep_until(until).await;
            }
            let earlier = failures.until.filter(|until| until.elapsed() < MEMORY).map_or(0, |_| failures.count);
            let delay = longest.min(first * (1 << earlier.min(16)));
            *failures = Failures { count: earlier.saturating_add(1), until: Some(Instant::now() + delay) };
            failures
        };
        if let Ok(failures) = timeout(PATIENCE, in_line).await {
            return Turn(failures);
        }
        let lane = self.slow_lane.clone().lock_owned().await;
        sleep(SLOW_LANE_STEP).await;
        Turn(lane)
    }

    /// Runs a costly hash off the runtime's threads. `None` if the runtime is stopping.
    pub async fn hash<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let permit = self.hashers.clone().acquire_owned().await.ok()?;
        tokio::task::spawn_blocking(move || (work(), permit).0).await.ok()
    }
}

impl Turn {
    pub fn succeed(mut self) {
        *self.0 = Failures::default();
    }

    /// Returns when the failure may be told.
    pub async fn fail(self) {
        let until = self.0.until;
        drop(self);
        if let Some(until) = until {
            sleep_until(until).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_bounded_and_an_ipv6_network_has_one() {
        let throttle = Throttle::default();
        (0..5 * LINES as u32).for_each(|bits| drop(throttle.line((std::net::Ipv4Addr::from_bits(bits).into(), None))));
        assert!(throttle.lines.lock().iter().map(HashMap::len).sum::<usize>() <= 2 * LINES);
        let of = |address: &str| network(address.parse().unwrap());
        assert_eq!(of("2001:db8::1"), of("2001:db8::ffff:2"));
        assert_ne!(of("2001:db8::1"), of("2001:db8:0:1::1"));
        assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
    }
}
