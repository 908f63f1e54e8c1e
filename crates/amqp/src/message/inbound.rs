//! From a publish to what is stored: the envelope, and the properties without what no receiver should get.

use junctionmq_message::property::{GROUP, GROUP_SEQUENCE};
use junctionmq_message::{Envelope, Expiry, FormatId, Schedule};

use super::{BCC, CC, DELIVER_AFTER, Rewriter};
use crate::wire::{Field, Properties, SHORT_STRING_MAX_BYTES};

/// Ten years, which is also RabbitMQ's longest `expiration`.
pub(super) const MAX_WAIT_MS: u64 = 315_360_000_000;
const PERSISTENT: u8 = 2;

/// Reads what the core acts on. The error is the text of a `PRECONDITION_FAILED`.
pub(crate) fn envelope<'a>(routing_key: &'a str, properties: &Properties<'a>) -> Result<Envelope<'a>, String> {
    let mut envelope = Envelope {
        format: FormatId::AMQP,
        persistent: properties.delivery_mode == Some(PERSISTENT),
        priority: properties.priority,
        routing_key,
        expiry: properties.expiration.map_or(Ok(Expiry::Never), expiry)?,
        ..Default::default()
    };
    for (key, value) in properties.headers.unwrap_or_default().iter() {
        match key {
            _ if key == CC.as_bytes() => envelope.cc = routing_keys(CC, value)?,
            _ if key == BCC.as_bytes() => envelope.bcc = routing_keys(BCC, value)?,
            _ if key == GROUP.as_bytes() => envelope.group = value.as_str(),
            _ if key == GROUP_SEQUENCE.as_bytes() => envelope.ends_group = value.as_integer().is_some_and(|n| n < 0),
            _ if key == DELIVER_AFTER.as_bytes() => envelope.schedule = schedule(value)?,
            _ => {}
        }
    }
    Ok(envelope)
}

fn expiry(expiration: &[u8]) -> Result<Expiry, String> {
    let text = String::from_utf8_lossy(expiration);
    match text.parse() {
        Ok(ms @ ..=MAX_WAIT_MS) => Ok(Expiry::AfterMs(ms)),
        _ => Err(format!("invalid expiration '{text}': expected a whole number of milliseconds up to {MAX_WAIT_MS}")),
    }
}

/// Like RabbitMQ, this passes over items that cannot be a routing key.
fn routing_keys<'a>(header: &str, value: Field<'a>) -> Result<Vec<&'a str>, String> {
    let Field::Array(keys) = value else {
        return Err(format!("invalid message: header '{header}' must be an array of routing keys"));
    };
    Ok(keys.iter().filter_map(Field::as_str).filter(|key| key.len() <= SHORT_STRING_MAX_BYTES).collect())
}

/// A delay that is not positive has passed already, as when it was computed from a deadline.
fn schedule(delay: Field<'_>) -> Result<Option<Schedule<'static>>, String> {
    match milliseconds(delay).map(u64::try_from) {
        Some(Ok(0) | Err(_)) => Ok(None),
        Some(Ok(delay_ms @ ..=MAX_WAIT_MS)) => Ok(Some(Schedule::after_ms(delay_ms))),
        _ => Err(format!("invalid header '{DELIVER_AFTER}': expected a number of milliseconds up to {MAX_WAIT_MS}")),
    }
}

/// A duration in any form that clients give a number: JavaScript's are often doubles, and a shell's are text.
pub(super) fn milliseconds(value: Field<'_>) -> Option<i64> {
    let fractional = match value {
        Field::F32(number) => number.into(),
        Field::F64(number) => number,
        Field::String(_) => value.as_str()?.parse().ok()?,
        _ => return value.as_integer(),
    };
    f64::is_finite(fractional).then_some(fractional as i64)
}

impl Rewriter {
    /// The bytes to store for `properties`, which were decoded from `encoded`.
    ///
    /// They differ from `encoded` only for a new `reply_to`, a `BCC` header, which the envelope carries, or a value
    /// tagged `L`.
    pub(crate) fn for_storage<'a>(
        &'a mut self,
        properties: Properties<'_>,
        encoded: &'a [u8],
        reply_to: Option<&str>,
    ) -> &'a [u8] {
        let headers = properties.headers.unwrap_or_default();
        // An `L` in a key or a string costs only a needless copy.
        if reply_to.is_none() && !headers.as_bytes().contains(&b'L') && headers.get(BCC).is_none() {
            return encoded;
        }
        self.headers.clear();
        for (key, value) in headers.iter().filter(|(key, _)| *key != BCC.as_bytes()) {
            self.headers.push(key, value);
        }
        self.finish(Properties { reply_to: reply_to.map(str::as_bytes).or(properties.reply_to), ..properties })
    }
}
