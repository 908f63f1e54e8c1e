//! The syntax of values, which is the same in the file, a variable and a flag. An error says how to write one.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;

const MAX_NAME_BYTES: usize = 255;

pub fn optional_path(text: &str) -> Result<Option<PathBuf>, String> {
    (!text.is_empty()).then(|| path(text)).transpose()
}

pub fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("the path is empty".into()) } else { Ok(text.into()) }
}

pub fn ip(text: &str) -> Result<IpAddr, String> {
    if text.eq_ignore_ascii_case("localhost") {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    let bare = text.trim_start_matches('[').trim_end_matches(']');
    bare.parse().map_err(|_| format!("{text:?} is not an IP address; write one like 127.0.0.1, 0.0.0.0 or ::1"))
}

pub fn host(text: &str) -> Result<String, String> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    match ip(text) {
        _ if is_name => Ok(text.into()),
        Ok(ip) => Ok(format!("[{ip}]")),
        Err(_) => Err(format!("{text:?} is not a host; write a name or an IP address, with no scheme or port")),
    }
}

pub fn number<T: FromStr + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Result<T, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("{text:?} is not a whole number from {} to {}", range.start(), range.end()))
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{text:?} is neither true nor false")),
    }
}

pub fn size(text: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let ByteSize(bytes) = text.parse().map_err(|_| format!("{text:?} is not a size; write one like 512KiB or 2GB"))?;
    if !range.contains(&bytes) {
        return Err(format!("{text:?} is not from {} to {}", ByteSize(*range.start()), ByteSize(*range.end())));
    }
    Ok(bytes)
}

pub fn time_limit(text: &str) -> Result<Option<Duration>, String> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Ok(None),
        Ok(limit) if (Duration::from_millis(1)..=LONGEST).contains(&limit) => Ok(Some(limit)),
        Ok(_) => Err(format!("{text:?} is not from 1ms to 365d; write 0 for no limit")),
        Err(_) => Err(format!("{text:?} is not a time with a unit; write one like 500ms, 30s, 10m or 2h")),
    }
}

pub fn time(text: &str) -> Result<Duration, String> {
    time_limit(text).ok().flatten().ok_or_else(|| format!("{text:?} is not a time from 1ms to 365d, like 500ms or 30s"))
}

pub fn time_from(text: &str, shortest: Duration) -> Result<Duration, String> {
    let fitting = time(text).ok().filter(|time| (shortest..=Duration::from_secs(3600)).contains(time));
    fitting.ok_or_else(|| format!("{text:?} is not a time from {} to 1h", humantime::format_duration(shortest)))
}

pub fn times(text: &str) -> Result<Vec<Duration>, String> {
    if text.trim().is_empty() { Err("the list is empty".into()) } else { text.split_whitespace().map(time).collect() }
}

/// Checks the name of a vhost, user or listener.
pub fn name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.len() > MAX_NAME_BYTES || text.contains(char::is_control) {
        return Err(format!("{text:?} is not a name of 1 to {MAX_NAME_BYTES} bytes without control characters"));
    }
    Ok(text.into())
}

pub fn names(text: &str) -> Result<Vec<String>, String> {
    text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(name).collect()
}
