//! The properties that mean something to the broker: read into the envelope on the way in, and shown on the way out.

use junctionmq_message::{DeathReason, Envelope, Expiry, Schedule, Table, Timestamp, Value};

use crate::{Error, ErrorKind};

/// The priority of a message that has none.
pub const DEFAULT_PRIORITY: u8 = 4;

pub(crate) const JOB_ID: &str = "scheduledJobId";
const TAGS: &str = "TAGS";
const DELAY: &str = "AMQ_SCHEDULED_DELAY";
const PERIOD: &str = "AMQ_SCHEDULED_PERIOD";
const REPEAT: &str = "AMQ_SCHEDULED_REPEAT";
const CRON: &str = "AMQ_SCHEDULED_CRON";

/// A message's priority in JMS's range, 0 to 9.
pub fn priority(envelope: &Envelope<'_>) -> u8 {
    envelope.priority.unwrap_or(DEFAULT_PRIORITY).min(9)
}

/// Sets the envelope's routing key and schedule from a sender's properties. Set its expiry first: the life of a
/// scheduled message, from `sent` to that time, starts only when it is due.
pub fn read_properties<'a>(
    properties: &'a Table,
    sent: Option<Timestamp>,
    envelope: &mut Envelope<'a>,
) -> Result<(), Error> {
    envelope.routing_key = properties.get(TAGS).and_then(Value::as_str).unwrap_or_default();
    envelope.schedule = schedule(properties)?;
    if let (Some(_), Expiry::At(end), Some(start)) = (envelope.schedule, envelope.expiry, sent) {
        envelope.expiry = Expiry::AfterMs(end.saturating_sub(start));
    }
    Ok(())
}

fn schedule(properties: &Table) -> Result<Option<Schedule<'_>>, Error> {
    let has = |name| properties.get(name).is_some_and(|value| *value != Value::Null);
    // As in ActiveMQ, a message that has been through the scheduler is not held again.
    if has(JOB_ID) || ![DELAY, PERIOD, CRON].into_iter().any(has) {
        return Ok(None);
    }
    let cron = properties.get(CRON).filter(|_| has(CRON));
    let cron = cron.map(|value| value.as_str().ok_or_else(|| wrong_type(CRON, "text"))).transpose()?;
    let duration_ms = |name| Ok::<_, Error>(number(properties, name)?.and_then(|ms| ms.try_into().ok()).unwrap_or(0));
    Ok(Some(Schedule {
        delay_ms: duration_ms(DELAY)?,
        period_ms: duration_ms(PERIOD)?,
        // A negative count has no end.
        repeat: number(properties, REPEAT)?.unwrap_or(0).try_into().unwrap_or(u32::MAX),
        cron: cron.map(str::trim).filter(|cron| !cron.is_empty()),
    }))
}

/// A property that holds a whole number, as such or as text.
pub(crate) fn number(properties: &Table, name: &str) -> Result<Option<i64>, Error> {
    let read = |value: &Value| value.as_int().or_else(|| value.as_str()?.trim().parse().ok());
    let value = properties.get(name).filter(|value| **value != Value::Null);
    value.map(|value| read(value).ok_or_else(|| wrong_type(name, "a whole number"))).transpose()
}

fn wrong_type(name: &str, expected: &str) -> Error {
    ErrorKind::MessageFormat.because(format!("{name} must be {expected}"))
}

/// Whether [`adjust_properties`] changes more than the tag, which a JMS sender's properties already hold.
pub fn adjusts_properties(envelope: &Envelope<'_>) -> bool {
    envelope.job.is_some() || envelope.schedule.is_some() || !envelope.deaths.is_empty()
}

/// Makes a sender's properties what a JMS consumer sees. `number` is the delivery's message number.
pub fn adjust_properties(properties: &mut Table, envelope: &Envelope<'_>, number: u64) {
    if !envelope.routing_key.is_empty() && properties.get(TAGS).is_none() {
        properties.insert(TAGS, envelope.routing_key);
    }
    if let Some(job) = envelope.job {
        properties.0.retain(|(name, _)| ![DELAY, PERIOD, REPEAT, CRON].contains(&name.as_str()));
        properties.insert(JOB_ID, job.to_string());
    } else if envelope.schedule.is_some() {
        // A copy from the scheduler's list, which keeps its schedule.
        properties.insert(JOB_ID, number.to_string());
    }
    if let Some(death) = envelope.deaths.first() {
        if let Expiry::At(time) = death.expiry {
            properties.insert("originalExpiration", time.cast_signed());
        }
        properties.insert("dlqDeliveryFailureCause", death.cause.unwrap_or(describe(death.reason)));
    }
}

fn describe(reason: DeathReason) -> &'static str {
    match reason {
        DeathReason::Rejected => "Message rejected by its consumer",
        DeathReason::Expired => "Message Expired",
        DeathReason::Overflow => "Message dropped from a full queue",
        DeathReason::DeliveryLimit => "Message exceeded the delivery limit",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(properties: &Table) -> Result<Envelope<'_>, String> {
        let mut envelope = Envelope { expiry: Expiry::At(1500), ..Envelope::default() };
        read_properties(properties, Some(1000), &mut envelope).map_err(|error| error.text)?;
        Ok(envelope)
    }

    #[test]
    fn schedule_is_read_from_numbers_or_text_and_keeps_the_time_to_live() {
        let properties = Table::from([(DELAY, Value::from(" 20")), (PERIOD, 30i64.into()), (REPEAT, (-1).into())]);
        let envelope = read(&properties).unwrap();
        assert_eq!(envelope.schedule, Some(Schedule { delay_ms: 20, period_ms: 30, repeat: u32::MAX, cron: None }));
        assert_eq!(envelope.expiry, Expiry::AfterMs(500));
    }

    #[test]
    fn repeat_alone_or_a_job_id_means_no_schedule() {
        for properties in [Table::from([(REPEAT, "2")]), Table::from([(DELAY, "2"), (JOB_ID, "7")])] {
            let envelope = read(&properties).unwrap();
            assert_eq!((envelope.schedule, envelope.expiry), (None, Expiry::At(1500)));
        }
    }

    #[test]
    fn value_of_the_wrong_type_is_named() {
        assert_eq!(read(&Table::from([(DELAY, "5s")])).unwrap_err(), "AMQ_SCHEDULED_DELAY must be a whole number");
        assert_eq!(read(&Table::from([(CRON, 5)])).unwrap_err(), "AMQ_SCHEDULED_CRON must be text");
    }

    #[test]
    fn released_message_shows_its_job_and_tag_in_place_of_its_schedule() {
        let mut properties = Table::from([(DELAY, "2"), ("own", "kept")]);
        adjust_properties(&mut properties, &Envelope { job: Some(7), routing_key: "red", ..Envelope::default() }, 9);
        assert_eq!(properties, Table::from([("own", "kept"), (TAGS, "red"), (JOB_ID, "7")]));
    }
}
