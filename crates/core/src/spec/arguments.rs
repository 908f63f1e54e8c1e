//! Reads typed settings out of a declaration's argument table.

use std::fmt::Display;
use std::ops::RangeInclusive;

use junctionmq_message::{Table, Value};

use crate::{Error, ErrorKind};

/// Ten years: the longest time that an argument may give.
pub const MAX_DURATION_MS: i64 = 315_360_000_000;

/// The arguments of `subject`, such as `queue 'orders' in vhost '/'`.
pub struct Arguments<'a> {
    pub table: &'a Table,
    pub subject: &'a dyn Display,
}

impl<'a> Arguments<'a> {
    pub fn invalid(&self, name: &str, cause: impl Display) -> Error {
        ErrorKind::Invalid.because(format!("invalid arg '{name}' for {}: {cause}", self.subject))
    }

    /// The argument, converted by `read`, which returns `None` for a value that is not `expected`.
    pub fn read<T>(
        &self,
        name: &str,
        expected: impl Display,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(value) = self.table.get(name) else { return Ok(None) };
        let refusal = || self.invalid(name, format_args!("expected {expected}, not {}", value.to_json()));
        read(value).map(Some).ok_or_else(refusal)
    }

    pub fn int<T: TryFrom<i64>>(&self, name: &str, range: RangeInclusive<i64>) -> Result<Option<T>, Error> {
        self.read(name, format_args!("an integer from {} to {}", range.start(), range.end()), |value| {
            value.as_int().filter(|number| range.contains(number))?.try_into().ok()
        })
    }

    pub fn text(&self, name: &str) -> Result<Option<&'a str>, Error> {
        self.read(name, "a string", Value::as_str)
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Error> {
        self.read(name, "a boolean", |value| if let Value::Bool(flag) = value { Some(*flag) } else { None })
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        let words = std::fmt::from_fn(|f| f.debug_list().entries(choices.iter().map(|(word, _)| word)).finish());
        self.read(name, format_args!("one of {words}"), |value| {
            choices.iter().find(|(word, _)| Some(*word) == value.as_str()).map(|(_, choice)| *choice)
        })
    }

    /// Fails if a redeclare gives `name` a value other than its current one.
    pub fn compare(&self, name: &str, received: Option<&Value>, current: Option<&Value>) -> Result<(), Error> {
        let same = match (received, current) {
            (Some(received), Some(current)) => received.equivalent(current),
            (received, current) => received == current,
        };
        if same {
            return Ok(());
        }
        let [received, current] = [received, current].map(|value| value.map_or("none".into(), |v| format!("'{v}'")));
        Err(ErrorKind::Invalid.because(format!(
            "inequivalent arg '{name}' for {}: received {received} but current is {current}",
            self.subject
        )))
    }

    /// Like [`Arguments::compare`], for a setting that is always present.
    pub fn compare_setting<T: Into<Value>>(&self, name: &str, received: T, current: T) -> Result<(), Error> {
        self.compare(name, Some(&received.into()), Some(&current.into()))
    }
}

/// Reads an age such as `7D`: a number and one of `Y M D h m s`.
pub fn age_ms(text: &str) -> Option<u64> {
    const DAY: u64 = 86_400;
    let units = [('Y', 365 * DAY), ('M', 30 * DAY), ('D', DAY), ('h', 3600), ('m', 60), ('s', 1)];
    let (count, seconds) = units.iter().find_map(|(unit, seconds)| Some((text.strip_suffix(*unit)?, seconds)))?;
    count.parse::<u64>().ok()?.checked_mul(seconds * 1000)
}
