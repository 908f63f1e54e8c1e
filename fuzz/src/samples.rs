//! What the seeds of several protocols have in common.

use junctionmq_message::{Table, Value};

pub const SELECTOR: &str = "JMSPriority >= 0 OR n BETWEEN 1 AND 9 OR s LIKE 'a_%' OR JMSType IN ('k', 'l')";

/// A value of each type that JMS has.
pub fn jms_values() -> Table {
    Table::from([
        ("n", Value::I32(3)),
        ("s", "a京\0😀".into()),
        ("null", Value::Null),
        ("yes", true.into()),
        ("i8", Value::I8(-1)),
        ("i16", Value::I16(2)),
        ("i64", Value::I64(i64::MAX)),
        ("f32", Value::F32(1.5)),
        ("f64", Value::F64(f64::NAN)),
        ("char", Value::Char(0xD800)),
        ("bytes", Value::Bytes(vec![0, 255])),
        ("list", Value::List(vec![1.into(), "two".into()])),
        ("map", Value::Table([("KEYS", "k l")].into())),
    ])
}

/// The properties that steer ActiveMQ's scheduler, in sets that go together.
pub const SCHEDULES: [&[(&str, &str)]; 5] = [
    &[("AMQ_SCHEDULED_DELAY", "0"), ("AMQ_SCHEDULED_PERIOD", "1"), ("AMQ_SCHEDULED_REPEAT", "2")],
    &[("AMQ_SCHEDULED_CRON", "*/5 1-3,7 * 2 mon")],
    &[("AMQ_SCHEDULER_ACTION", "BROWSE"), ("ACTION_START_TIME", "0")],
    &[("AMQ_SCHEDULER_ACTION", "REMOVE"), ("scheduledJobId", "1")],
    &[("AMQ_SCHEDULER_ACTION", "REMOVEALL"), ("ACTION_END_TIME", "9999999999999")],
];

/// Where a message with one of [`SCHEDULES`] goes.
pub fn scheduled_topic(properties: &[(&str, &str)]) -> &'static str {
    if properties[0].0 == "AMQ_SCHEDULER_ACTION" { "ActiveMQ.Scheduler.Management" } else { "t" }
}
