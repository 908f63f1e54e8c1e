//! Turns changes to the rows into statements.

use std::collections::{BTreeMap, BTreeSet};

use junctionmq_core::mirror::{AuditRow, Changes, MessageRow, ObjectRow, Run};
use junctionmq_jms::Durable;
use junctionmq_log::Address;
use junctionmq_message::Formats;

use crate::Error;
use crate::entries::{NUMBERS, RUNS, bounds, entry_values, insert_entries, remove, within};
use crate::schema::{AUDIT, ENTRIES, LANES, MESSAGES, OBJECTS, PARTS, PRODUCERS, PURGES};
use crate::transaction::{Existing, Transaction, Value, list};

const PART_BYTES: usize = 512 << 10;
/// Twice what the core is sure to remember, which is the most that it does.
const KEPT_PRODUCERS: usize = 32_768;
const KEPT_TAKEOVERS: u64 = 10_000;

/// Whether the messages of some changes can be in the tables already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Log,
    /// A folder's listing, of which this is the piece with that index.
    Listing(u64),
}

pub async fn apply(
    tx: &mut Transaction<'_>,
    changes: &Changes,
    source: Source,
    formats: &Formats,
) -> Result<(), Error> {
    remove(tx, &changes.settled, &changes.released).await?;
    remove_unread(tx, &changes.settled_unread, &changes.kept).await?;
    for run in &changes.abandoned {
        let [first, last] = bounds(run).map(Value::from);
        tx.insert(&PURGES, Existing::Keep, &[run.lane.0.into(), run.lane.1.into(), first, last]).await?;
    }
    write_objects(tx, &changes.objects).await?;
    let (existing, seen) = match source {
        Source::Log => (Existing::Impossible, changes.mark.position),
        Source::Listing(piece) => (Existing::Keep, piece),
    };
    for message in &changes.messages {
        write_message(tx, message, existing, formats).await?;
    }
    insert_entries(tx, &changes.entries).await?;
    for lease in &changes.leases {
        tx.insert(&ENTRIES, Existing::Update(&["time_ms", "hash"]), &entry_values(lease)).await?;
    }
    let mut by_count = BTreeMap::<u32, Vec<Run>>::new();
    for (at, count) in &changes.returns {
        let (runs, lane) = (by_count.entry(*count).or_default(), (at.queue, at.lane));
        match runs.last_mut() {
            Some(last) if (last.lane, last.offsets.end) == (lane, at.offset) => last.offsets.end += 1,
            _ => runs.push(Run { lane, offsets: at.offset..at.offset + 1 }),
        }
    }
    for (count, runs) in &by_count {
        for runs in runs.chunks(RUNS) {
            tx.add(&format!("UPDATE jmq_entries SET return_count = {count} WHERE {}", within(runs))).await?;
        }
    }
    for (&(queue, lane), &end) in &changes.lane_ends {
        tx.insert(&LANES, Existing::Replace, &[queue.into(), lane.into(), end.into()]).await?;
    }
    for (&producer, &sequence) in &changes.sequences {
        tx.insert(&PRODUCERS, Existing::Replace, &[producer.into(), sequence.into(), seen.into()]).await?;
    }
    write_audit(tx, &changes.audit).await
}

/// Deletes what only piles up: forgotten producers, old takeovers, and parts whose owners are gone.
pub async fn tidy(tx: &mut Transaction<'_>, epoch: u64) -> Result<(), Error> {
    let last = format!("SELECT seen FROM jmq_producers ORDER BY seen DESC LIMIT 1 OFFSET {KEPT_PRODUCERS}");
    tx.add(&format!("DELETE FROM jmq_producers WHERE seen < (SELECT seen FROM ({last}) AS oldest)")).await?;
    tx.add(&format!("DELETE FROM jmq_takeovers WHERE epoch < {}", epoch.saturating_sub(KEPT_TAKEOVERS))).await?;
    let message = "SELECT 1 FROM jmq_messages WHERE number = jmq_parts.owner";
    let object = "SELECT 1 FROM jmq_objects WHERE id = -jmq_parts.owner AND LENGTH(definition) = 0";
    tx.add(&format!("DELETE FROM jmq_parts WHERE NOT EXISTS ({message}) AND NOT EXISTS ({object})")).await
}

/// Deletes the first rows of an abandoned run. Returns `false` if there is none.
pub async fn sweep(tx: &mut Transaction<'_>) -> Result<bool, Error> {
    let key = list(PURGES.key());
    let Some(row) = tx.rows(format!("SELECT {key} FROM jmq_purges ORDER BY {key} LIMIT 1")).await?.pop() else {
        return Ok(false);
    };
    let (queue, lane, first, last) = (row.uint(0)?, row.int(1)? as u16, row.uint(2)?, row.uint(3)?);
    tx.add(&format!("DELETE FROM jmq_purges WHERE ({key}) = ({queue}, {lane}, {first}, {last})")).await?;
    if let Some(rest) =
        remove_first(tx, &[Run { lane: (queue, lane), offsets: first..last + 1 }], &BTreeSet::new()).await?
    {
        tx.insert(&PURGES, Existing::Keep, &[queue.into(), lane.into(), rest.into(), last.into()]).await?;
    }
    Ok(true)
}

/// Looks the runs up and removes them, a bounded number of entries at a time.
async fn remove_unread(tx: &mut Transaction<'_>, mut runs: &[Run], kept: &BTreeSet<Address>) -> Result<(), Error> {
    while !runs.is_empty() {
        let mut room = NUMBERS as u64;
        let fits = |run: &&Run| room.checked_sub(run.offsets.end - run.offsets.start).map(|left| room = left).is_some();
        let count = runs.iter().take(RUNS).take_while(fits).count();
        // Either all of these fit one answer, or there is one that is gone through in steps.
        let mut some = runs.split_off(..count.max(1)).unwrap_or_default().to_vec();
        while let Some(rest) = remove_first(tx, &some, kept).await? {
            some[0].offsets.start = rest;
        }
    }
    Ok(())
}

/// Removes one answer's worth of entries. If a lone run may have more, returns the offset at which they start.
async fn remove_first(tx: &mut Transaction<'_>, runs: &[Run], kept: &BTreeSet<Address>) -> Result<Option<u64>, Error> {
    let order = "ORDER BY queue_id, lane, lane_offset";
    let rows = tx
        .rows(format!("SELECT number, lane_offset FROM jmq_entries WHERE {} {order} LIMIT {NUMBERS}", within(runs)))
        .await?;
    let numbers: BTreeSet<_> = rows.iter().map(|row| row.uint(0)).collect::<Result<_, _>>()?;
    let released = &numbers - kept;
    match (runs, rows.get(NUMBERS - 1)) {
        ([run], Some(last)) => {
            let rest = last.uint(1)? + 1;
            remove(tx, &[Run { lane: run.lane, offsets: run.offsets.start..rest }], &released)
                .await
                .map(|()| Some(rest))
        }
        _ => remove(tx, runs, &released).await.map(|()| None),
    }
}

async fn write_objects(tx: &mut Transaction<'_>, objects: &BTreeMap<u64, Option<ObjectRow>>) -> Result<(), Error> {
    let gone: Vec<_> = objects.iter().filter(|(_, row)| row.is_none()).map(|(id, _)| *id).collect();
    for ids in gone.chunks(NUMBERS) {
        let ids = list(ids);
        tx.add(&format!(
            "DELETE FROM jmq_objects WHERE id IN ({ids}); DELETE FROM jmq_lanes WHERE queue_id IN ({ids})"
        ))
        .await?;
    }
    for (id, row) in objects {
        let Some(row) = row else { continue };
        let spilled = spill(tx, -id.cast_signed(), &row.definition).await?;
        let durable = row.name.as_deref().filter(|_| row.topics.is_some()).and_then(Durable::of_queue);
        let values = [
            (*id).into(),
            row.kind.into(),
            row.namespace.into(),
            row.name.as_deref().into(),
            row.source.into(),
            row.target.into(),
            durable.as_ref().map(|(client_id, _)| client_id.as_str()).into(),
            durable.as_ref().map(|(_, name)| *name).into(),
            row.topics.as_deref().into(),
            row.selector.as_deref().into(),
            row.arguments.as_deref().into(),
            (row.definition.len() as u64).into(),
            Value::Bytes(if spilled { &[] } else { &row.definition }),
        ];
        tx.insert(&OBJECTS, Existing::Replace, &values).await?;
    }
    Ok(())
}

async fn write_message(
    tx: &mut Transaction<'_>,
    row: &MessageRow,
    existing: Existing,
    formats: &Formats,
) -> Result<(), Error> {
    let parts = row.parts(formats);
    let spilled = spill(tx, row.number.cast_signed(), &row.record).await?;
    let [head, body] = [parts.head, parts.body].map(|bytes| Value::Bytes(if spilled { &[] } else { bytes }));
    let (id, envelope) = (parts.id.as_deref().into(), &parts.envelope);
    let expires = envelope.expires_at().map(|time| time.min(i64::MAX.cast_unsigned()));
    let values = [row.number.into(), id, envelope.priority.into(), envelope.arrived.into(), expires.into(), head, body];
    tx.insert(&MESSAGES, existing, &values).await
}

/// Stores `whole` in parts if no packet could hold it, and returns whether it did.
///
/// Senders are held to the packet's limit. But a dead letter grows, a prepared branch has no such limit, and the limit
/// can be lowered, and none of these may leave the broker with a batch that it can never commit.
async fn spill(tx: &mut Transaction<'_>, owner: i64, whole: &[u8]) -> Result<bool, Error> {
    if whole.len() <= tx.connection.row_bytes {
        return Ok(false);
    }
    tx.add(&format!("DELETE FROM jmq_parts WHERE owner = {owner}")).await?;
    for (index, part) in (0..).zip(whole.chunks(PART_BYTES)) {
        tx.insert(&PARTS, Existing::Impossible, &[Value::Int(owner), Value::Int(index), Value::Bytes(part)]).await?;
    }
    Ok(true)
}

async fn write_audit(tx: &mut Transaction<'_>, rows: &[AuditRow]) -> Result<(), Error> {
    let mut floors = BTreeMap::new();
    for row in rows {
        let entry = row.entry()?;
        if row.row.len() > tx.connection.row_bytes {
            tracing::warn!(
                id = entry.id,
                "an entry of the audit is too large for the database, and stays in the folder"
            );
            continue;
        }
        let act = &entry.act;
        let values = [
            row.trail.into(),
            row.end.into(),
            entry.time.into(),
            act.actor.user.as_str().into(),
            act.action.as_str().into(),
            act.namespace.as_deref().into(),
            act.object.as_str().into(),
            Value::Bytes(&row.row),
        ];
        tx.insert(&AUDIT, Existing::Replace, &values).await?;
        floors.insert(row.trail, row.floor());
    }
    for (trail, floor) in floors {
        if floor > 0 {
            tx.add(&format!("DELETE FROM jmq_audit WHERE trail = {trail} AND trail_end < {floor}")).await?;
        }
    }
    Ok(())
}
