//! Reads the tables a page at a time, for their outline or to rebuild a data folder.
//!
//! Only the holder of the lease reads them, so they do not change meanwhile unless the lease is lost.

use std::sync::Arc;

use bytes::Bytes;
use junctionmq_core::mirror::{AuditRow, EntryRow, Mark, MessageRow, Outline, Position, Rebuild};
use junctionmq_core::{Options, StoreError};
use junctionmq_log::{Disk, Span};

use crate::connection::{Connection, Row};
use crate::schema::{AUDIT, ENTRIES, LANES, Table};
use crate::transaction::list;
use crate::{Error, blocking};

const PAGE_ROWS: usize = 4096;
/// Large values are fetched about this much at a time.
const PAGE_BYTES: u64 = 8 << 20;

/// A walk through a table, in the order of some of its integer columns.
struct Pages {
    table: &'static str,
    columns: Vec<&'static str>,
    /// Indexes into `columns`.
    order: Vec<usize>,
    last: Option<Vec<i64>>,
}

impl Pages {
    fn new(table: &'static str, columns: &[&'static str], order: &[usize]) -> Self {
        Self { table, columns: columns.into(), order: order.into(), last: None }
    }

    fn whole(table: &Table, order: &[usize]) -> Self {
        Self::new(table.name, &Vec::from_iter(table.names()), order)
    }

    async fn next(&mut self, connection: &mut Connection) -> Result<Option<Vec<Row>>, Error> {
        let order: Vec<_> = self.order.iter().map(|index| self.columns[*index]).collect();
        // PostgreSQL compares whole rows in an index only if that has all of their columns.
        let after = |last: &Vec<i64>| {
            format!("WHERE {} >= {} AND {}", order[0], last[0], connection.dialect().after(&order, last))
        };
        let (columns, after) = (list(&self.columns), self.last.as_ref().map(after).unwrap_or_default());
        let query = format!("SELECT {columns} FROM {} {after} ORDER BY {} LIMIT {PAGE_ROWS}", self.table, list(&order));
        let rows = connection.fetch(query, PAGE_BYTES as usize).await?;
        let Some(last) = rows.last() else { return Ok(None) };
        self.last = Some(self.order.iter().map(|index| last.int(*index)).collect::<Result<_, _>>()?);
        Ok(Some(rows))
    }
}

/// The first of `sizes` that together take about a page, and what they take.
pub fn page_of(sizes: impl Iterator<Item = u64>) -> (usize, usize) {
    let (mut count, mut bytes) = (0, 0);
    for size in sizes {
        if count > 0 && size > 0 && bytes + size > PAGE_BYTES {
            break;
        }
        (count, bytes) = (count + 1, bytes + size);
    }
    (count, bytes as usize)
}

async fn parts(connection: &mut Connection, owner: i64, expected_bytes: usize) -> Result<Vec<u8>, Error> {
    let query = format!("SELECT content FROM jmq_parts WHERE owner = {owner} ORDER BY part");
    let rows = connection.fetch(query, expected_bytes).await?;
    Ok(rows.iter().map(|row| row.bytes(0)).collect::<Result<Vec<_>, _>>()?.concat())
}

pub async fn outline(connection: &mut Connection, mark: Mark) -> Result<Outline, Error> {
    let mut outline = Outline { mark, ..Outline::default() };
    let mut pages = Pages::new("jmq_objects", &["id", "definition_bytes"], &[0]);
    while let Some(rows) = pages.next(connection).await? {
        let sizes = rows.iter().map(|row| Ok((row.int(0)?, row.uint(1)?))).collect::<Result<Vec<_>, Error>>()?;
        let mut rest = &sizes[..];
        while let (count @ 1.., bytes) = page_of(rest.iter().map(|(_, size)| *size)) {
            let query = format!(
                "SELECT id, definition FROM jmq_objects WHERE id BETWEEN {} AND {}",
                rest[0].0,
                rest[count - 1].0
            );
            for row in connection.fetch(query, bytes).await? {
                let definition = match row.bytes(1)? {
                    [] => parts(connection, -row.int(0)?, bytes).await?,
                    definition => definition.into(),
                };
                outline.objects.insert(row.uint(0)?, definition);
            }
            rest = &rest[count..];
        }
    }
    let mut pages = Pages::whole(&LANES, &[0, 1]);
    while let Some(rows) = pages.next(connection).await? {
        for row in rows {
            outline.lane_ends.insert((row.uint(0)?, row.int(1)? as u16), row.uint(2)?);
        }
    }
    let newest = "SELECT trail, MAX(trail_end) FROM jmq_audit GROUP BY trail";
    let query = format!("SELECT trail, trail_end, entry FROM jmq_audit WHERE (trail, trail_end) IN ({newest})");
    outline.newest_audit = connection.rows(query).await?.iter().map(audit_row).collect::<Result<_, _>>()?;
    Ok(outline)
}

fn audit_row(row: &Row) -> Result<AuditRow, Error> {
    Ok(AuditRow { trail: row.int(0)? as u8, end: row.uint(1)?, row: Bytes::copy_from_slice(row.bytes(2)?) })
}

pub fn entry_rows(rows: &[Row]) -> Result<Vec<EntryRow>, Error> {
    let entry = |row: &Row| {
        Ok(EntryRow {
            at: Position { queue: row.uint(0)?, lane: row.int(1)? as u16, offset: row.uint(2)? },
            span: Span { address: row.uint(3)?, len: row.int(4)? as u32 },
            body_bytes: row.int(5)? as u32,
            time: row.optional_int(6)?.map(i64::cast_unsigned),
            hash: row.int(7)? as u32,
            flags: row.int(8)? as u8,
            returns: row.int(9)? as u32,
        })
    };
    rows.iter().map(entry).collect()
}

/// Has a rebuild take one step, off the runtime's threads.
async fn step(
    mut rebuild: Box<Rebuild>,
    step: impl FnOnce(&mut Rebuild) -> Result<(), StoreError> + Send + 'static,
) -> Result<Box<Rebuild>, Error> {
    blocking(move || step(&mut rebuild).map(|()| rebuild)).await
}

/// Replaces the data on `disk` by what the tables hold. Returns how many entries that is.
pub async fn rebuild(
    connection: &mut Connection,
    disk: Arc<dyn Disk>,
    options: Options,
    outline: Outline,
) -> Result<u64, Error> {
    let mut rebuild = Box::new(blocking(move || Rebuild::begin(disk, options, outline)).await?);
    for row in connection.rows("SELECT hash, last_sequence FROM jmq_producers ORDER BY seen".into()).await? {
        rebuild.add_sequence(row.uint(0)?, row.uint(1)?)?;
    }
    let mut pages = Pages::new(AUDIT.name, &["trail", "trail_end", "entry"], &[0, 1]);
    while let Some(rows) = pages.next(connection).await? {
        rebuild.add_audit(rows.iter().map(audit_row).collect::<Result<_, _>>()?);
    }
    let mut pages = Pages::whole(&ENTRIES, &[0, 1, 2]);
    while let Some(rows) = pages.next(connection).await? {
        let entries = entry_rows(&rows)?;
        rebuild = step(rebuild, move |rebuild| rebuild.add_entries(&entries)).await?;
    }
    let (mut pages, mut total) = (Pages::whole(&ENTRIES, &[3, 0, 1, 2]), 0);
    while let Some(rows) = pages.next(connection).await? {
        let mut entries = entry_rows(&rows)?;
        while let (count @ 1.., bytes) = page_of(distinct_sizes(&entries)) {
            let some: Vec<_> = entries.drain(..count).collect();
            let messages = messages(connection, some[0].span.address, some[count - 1].span.address, bytes).await?;
            total += some
                .iter()
                .filter(|it| messages.binary_search_by_key(&it.span.address, |it| it.number).is_ok())
                .count();
            rebuild = step(rebuild, move |rebuild| rebuild.add_messages(&messages, &some)).await?;
        }
    }
    blocking(move || rebuild.finish()).await?;
    Ok(total as u64)
}

/// The size of each entry's message, or 0 if the entry before has the same.
fn distinct_sizes(entries: &[EntryRow]) -> impl Iterator<Item = u64> {
    let runs = entries.chunk_by(|a, b| a.span == b.span);
    runs.flat_map(|run| (0..run.len()).map(|index| if index == 0 { run[0].span.len.into() } else { 0 }))
}

async fn messages(connection: &mut Connection, first: u64, last: u64, bytes: usize) -> Result<Vec<MessageRow>, Error> {
    let query =
        format!("SELECT number, head, body FROM jmq_messages WHERE number BETWEEN {first} AND {last} ORDER BY number");
    let mut messages = Vec::new();
    for row in connection.fetch(query, bytes).await? {
        let record = match row.bytes(1)? {
            [] => parts(connection, row.int(0)?, bytes).await?,
            head => [head, row.bytes(2)?].concat(),
        };
        messages.push(MessageRow { number: row.uint(0)?, record: record.into() });
    }
    Ok(messages)
}
