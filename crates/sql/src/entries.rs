//! The statements that nearly every transaction has: entries come and go, and messages go with their last.
//!
//! PostgreSQL would take longer to plan them than to run them, so there they are prepared. Each keeps one plan, perhaps
//! made while its table was empty. So none has a join, which that plan could turn into a scan.

use std::collections::BTreeSet;

use junctionmq_core::mirror::{EntryRow, Run};
use junctionmq_log::Address;

use crate::connection::Connection;
use crate::schema::ENTRIES;
use crate::transaction::{Existing, Transaction, Value, list};
use crate::{Dialect, Error};

/// The most runs in one condition, and the most numbers in one list.
pub const RUNS: usize = 64;
pub const NUMBERS: usize = 2000;

const NEEDED: &str = "SELECT 1 FROM jmq_entries WHERE jmq_entries.number = jmq_messages.number";

/// Readies a connection for the other functions here.
pub async fn prepare(connection: &mut Connection) -> Result<(), Error> {
    if connection.dialect() == Dialect::Postgres {
        let (columns, numbers) = (list(ENTRIES.names()), 1..=ENTRIES.columns.len());
        let arrays = list(numbers.map(|number| format!("${number}::BIGINT[]")));
        // `OFFSET 0` keeps the planner from making a join.
        let script = format!(
            "SET plan_cache_mode = force_generic_plan;
            PREPARE jmq_insert AS INSERT INTO jmq_entries ({columns}) SELECT * FROM unnest({arrays});
            PREPARE jmq_delete AS
              DELETE FROM jmq_entries WHERE queue_id = $1 AND lane = $2 AND lane_offset BETWEEN $3 AND $4;
            PREPARE jmq_release AS DELETE FROM jmq_messages WHERE number = ANY ($1) AND NOT EXISTS ({NEEDED} OFFSET 0)"
        );
        connection.run(script).await?;
    }
    Ok(())
}

pub async fn insert_entries(tx: &mut Transaction<'_>, entries: &[EntryRow]) -> Result<(), Error> {
    for entries in entries.chunks(NUMBERS) {
        let rows: Vec<_> = entries.iter().map(entry_values).collect();
        if tx.connection.dialect() == Dialect::Postgres {
            let item = |value| if let Value::Int(number) = value { number.to_string() } else { "NULL".into() };
            let column = |index: usize| format!("'{{{}}}'", list(rows.iter().map(|row| item(row[index]))));
            tx.add(&format!("EXECUTE jmq_insert ({})", list((0..ENTRIES.columns.len()).map(column)))).await?;
        } else {
            for row in rows {
                tx.insert(&ENTRIES, Existing::Impossible, &row).await?;
            }
        }
    }
    Ok(())
}

/// Deletes entries, and then those of the `released` messages that no entry has.
pub async fn remove(tx: &mut Transaction<'_>, runs: &[Run], released: &BTreeSet<Address>) -> Result<(), Error> {
    let dialect = tx.connection.dialect();
    let delete = |run: &Run| format!("EXECUTE jmq_delete ({},{},{})", run.lane.0, run.lane.1, list(bounds(run)));
    for runs in runs.chunks(RUNS) {
        tx.add(&match dialect {
            Dialect::Postgres => Vec::from_iter(runs.iter().map(delete)).join(";"),
            Dialect::MySql => format!("DELETE FROM jmq_entries WHERE {}", within(runs)),
        })
        .await?;
    }
    for numbers in Vec::from_iter(released).chunks(NUMBERS).map(list) {
        tx.add(&match dialect {
            Dialect::Postgres => format!("EXECUTE jmq_release ('{{{numbers}}}')"),
            Dialect::MySql => format!("DELETE FROM jmq_messages WHERE number IN ({numbers}) AND NOT EXISTS ({NEEDED})"),
        })
        .await?;
    }
    Ok(())
}

/// The first and the last offset, within what a column holds.
pub fn bounds(run: &Run) -> [u64; 2] {
    [run.offsets.start, run.offsets.end.saturating_sub(1)].map(|offset| offset.min(i64::MAX.cast_unsigned()))
}

pub fn within(runs: &[Run]) -> String {
    let one = |run: &Run| {
        let ((queue, lane), [first, last]) = (run.lane, bounds(run));
        format!("queue_id = {queue} AND lane = {lane} AND lane_offset BETWEEN {first} AND {last}")
    };
    runs.iter().map(one).collect::<Vec<_>>().join(" OR ")
}

pub fn entry_values(row: &EntryRow) -> [Value<'static>; 10] {
    [
        row.at.queue.into(),
        row.at.lane.into(),
        row.at.offset.into(),
        row.span.address.into(),
        row.span.len.into(),
        row.body_bytes.into(),
        row.time.into(),
        row.hash.into(),
        row.flags.into(),
        row.returns.into(),
    ]
}
