//! When a message comes: delay levels, timers, and the back-off of a message that a consumer failed on.

use std::time::Duration;

use junctionmq_message::{Schedule, Timestamp};

use super::{Refusal, excerpt};
use crate::message::Content;
use crate::wire::properties::{DELAY_LEVEL, DELAY_MS, DELAY_SECONDS, DELIVER_AT_MS};

/// The properties that ask for a delay.
pub const DELAY_PROPERTIES: [&str; 4] = [DELAY_LEVEL, DELAY_SECONDS, DELAY_MS, DELIVER_AT_MS];
/// The level of a message's first retry. Each further retry takes the next.
pub const FIRST_RETRY_LEVEL: i64 = 3;
const MAX_TIMER_DAYS: i64 = 365;

/// RocketMQ's 18 levels.
pub fn default_levels() -> Vec<Duration> {
    let minutes = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 30, 60, 120].map(|minutes| minutes * 60);
    [1, 5, 10, 30].into_iter().chain(minutes).map(Duration::from_secs).collect()
}

/// The wait of a level. Levels count from 1, and one past the last is the last.
pub fn after_level(levels: &[Duration], level: i64) -> Option<Schedule<'static>> {
    let index = usize::try_from(level).ok()?.min(levels.len()).checked_sub(1)?;
    Some(Schedule::after_ms(levels[index].as_millis().try_into().unwrap_or(u64::MAX)))
}

/// The wait that a sender asked for. As in RocketMQ, a level goes before any timer, and a past time is now.
pub fn requested_delay(
    content: &Content<'_>,
    levels: &[Duration],
    now: Timestamp,
) -> Result<Option<Schedule<'static>>, Refusal> {
    if let Some(level @ 1..) = number(content, DELAY_LEVEL)? {
        return Ok(after_level(levels, level));
    }
    let seconds = number(content, DELAY_SECONDS)?.map(|seconds| seconds.saturating_mul(1000));
    let until_time = number(content, DELIVER_AT_MS)?.map(|time| time.saturating_sub_unsigned(now));
    match seconds.or(number(content, DELAY_MS)?).or(until_time).unwrap_or(0) {
        ..=0 => Ok(None),
        ms if ms <= MAX_TIMER_DAYS * 86_400_000 => Ok(Some(Schedule::after_ms(ms.cast_unsigned()))),
        ms => Err(Refusal::illegal_message(format!("the timer is {ms} ms away; the limit is {MAX_TIMER_DAYS} days"))),
    }
}

/// The value of a property that must be a whole number.
pub fn number(content: &Content<'_>, name: &str) -> Result<Option<i64>, Refusal> {
    let refusal =
        |text| Refusal::illegal_message(format!("property {name} is {:?}, not a whole number", excerpt(text)));
    content.get(name).map(|text| text.trim().parse().map_err(|_| refusal(text))).transpose()
}
