//! How a consumer reads its queue.

use std::sync::Arc;

use junctionmq_message::{Table, Timestamp, Value};
use junctionmq_selector::{Dialect, Selector};

use super::arguments::{Arguments, age_ms};
use crate::Error;

/// How a consumer reads. Start from the default and change fields.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ConsumerSpec {
    /// Deliveries are settled once they are handed over, and no prefetch applies.
    pub auto_ack: bool,
    /// How many unsettled deliveries it may have.
    pub prefetch: Option<u32>,
    /// A consumer gets messages only while all of higher priority are busy.
    pub priority: i32,
    /// Takes only the messages that match. It sees their properties, the `JMS*` headers, and the tag as `TAGS`.
    pub selector: Option<Selector>,
    /// How it gets on with the queue's other consumers.
    pub sharing: Sharing,
    /// Gets copies of what is in the queue now, delivered or not. Settling them only makes room for more.
    pub browse: bool,
    /// Where it starts, if the queue is a stream.
    pub start: StreamStart,
    /// The consumer timeout applies to its deliveries.
    pub timed: bool,
    /// What its client calls it, for operators to see.
    pub tag: Option<Arc<str>>,
    /// It was started [unchecked](crate::Locked::on_behalf).
    pub(crate) is_on_behalf: bool,
}

/// How a consumer shares its queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sharing {
    /// It takes turns.
    #[default]
    Shared,
    /// The first such consumer gets everything, and the others stand by: JMS's exclusive consumer.
    Preferred,
    /// No other consumer may be there, before or after: AMQP's exclusive consumer, or a durable subscriber.
    Sole,
}

/// The first message that a stream's reader gets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StreamStart {
    /// The next to arrive.
    #[default]
    Next,
    /// The newest.
    Last,
    /// The one at this offset, or the nearest.
    Offset(u64),
    /// The first that arrived at or after this time.
    Time(Timestamp),
    /// The first that arrived within so many milliseconds.
    AgeMs(u64),
}

impl ConsumerSpec {
    /// The default, changed by the arguments `x-priority`, `x-selector` and `x-stream-offset`.
    pub fn from_arguments(table: &Table) -> Result<Self, Error> {
        let arguments = Arguments { table, subject: &"the consumer" };
        let selector = arguments.text("x-selector")?.filter(|text| !text.trim().is_empty());
        let selector = selector.map(|text| Selector::parse(text, Dialect::Jms)).transpose();
        let start =
            arguments.read("x-stream-offset", "first, last, next, an offset, an age or a time", stream_start)?;
        Ok(Self {
            priority: arguments.int("x-priority", i32::MIN.into()..=i32::MAX.into())?.unwrap_or(0),
            selector: selector.map_err(|cause| arguments.invalid("x-selector", cause))?,
            start: start.unwrap_or_default(),
            ..Self::default()
        })
    }
}

fn stream_start(value: &Value) -> Option<StreamStart> {
    match (value, value.as_str()) {
        (_, Some("first")) => Some(StreamStart::Offset(0)),
        (_, Some("last")) => Some(StreamStart::Last),
        (_, Some("next")) => Some(StreamStart::Next),
        (_, Some(age)) => age_ms(age).map(StreamStart::AgeMs),
        (Value::Time(seconds), _) => Some(StreamStart::Time(seconds.saturating_mul(1000))),
        _ => value.as_int()?.try_into().ok().map(StreamStart::Offset),
    }
}
