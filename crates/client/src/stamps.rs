//! What the library takes from the system's randomness and clock: ids and times.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

/// 32 hexadecimal digits, like RocketMQ's ids: 80 random bits for the process, then a count.
pub fn unique_id() -> String {
    static PROCESS: LazyLock<u128> = LazyLock::new(|| random_bits() << 48);
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let bits = *PROCESS | u128::from(COUNT.fetch_add(1, Ordering::Relaxed));
    let digits =
        bits.to_be_bytes().map(|byte| [byte >> 4, byte & 15].map(|half| b"0123456789ABCDEF"[usize::from(half)]));
    String::from_utf8(digits.as_flattened().to_vec()).expect("digits are ASCII")
}

pub fn random_bits() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    u128::from_be_bytes(bytes)
}

/// The time after `wait`, in milliseconds since 1970, rounded up.
pub fn ms_after(wait: Duration) -> u64 {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_add(wait);
    time.as_micros().div_ceil(1000).try_into().unwrap_or(u64::MAX)
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
