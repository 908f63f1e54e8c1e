//! The history's tables in the checkpoint.
//!
//! The history is cut into *volumes*, each a stretch of the log, which are given up whole or thinned out. A checkpoint
//! adds a few large rows to the newest: blocks of records, a row of the key index for each bucket, and a row of notes for
//! each stretch of a lane. So a message costs no row of its own, and a look-up reads a 256th of the index.

mod pack;
pub mod read;
pub mod upkeep;

use std::collections::BTreeMap;
use std::sync::Arc;

use junctionmq_log::Address;
use junctionmq_message::Timestamp;
use junctionmq_message::codec::{Malformed, Put, Reader};
use redb::{ReadableTable, TableDefinition, WriteTransaction};

use super::checkpoint::{Failure, seal, unseal};
use crate::model::ObjectId;
use crate::model::history::Draft;
use crate::model::history::note::{Note, NoteCoder};
use crate::model::history::record::{Record, decode_block};
use pack::{Packer, footprint};

/// By the address at which each starts.
pub const VOLUMES: TableDefinition<Address, &[u8]> = TableDefinition::new("history_volumes");
/// Blocks, by the number of their first record.
pub const RECORDS: TableDefinition<Address, &[u8]> = TableDefinition::new("history_records");
/// By volume, shelf, and the position of the checkpoint that wrote them.
pub const NOTES: TableDefinition<(Address, Shelf, Address), &[u8]> = TableDefinition::new("history_notes");

/// Stands for the history in the key index, in place of a topic. A volume's start stands for the generation.
const INDEX: ObjectId = 0;

/// A queue, a lane, and the stretch of its offsets in which a note starts.
pub type Shelf = (ObjectId, u16, u64);
const SHELF_OFFSETS: u64 = if cfg!(test) { 8 } else { 4096 };
/// In place of a stretch: the notes that are longer than one.
const LONG_NOTES: u64 = u64::MAX;

fn shelf(note: &Note) -> Shelf {
    (note.at.queue, note.at.lane, if note.count > SHELF_OFFSETS { LONG_NOTES } else { note.at.offset / SHELF_OFFSETS })
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Volume {
    start: Address,
    /// The position of the last checkpoint that added to it.
    end: Address,
    /// What its rows take.
    bytes: u64,
    /// When it was started, while checkpoints still add to it.
    open_since: Option<Timestamp>,
    /// Since when no message of it has waited anywhere.
    idle_since: Option<Timestamp>,
    /// What was left of it when it was thinned out, and how many entries may have pointed into it then.
    kept_bytes: u64,
    kept_entries: u64,
}

impl Volume {
    fn all(table: &impl ReadableTable<Address, &'static [u8]>) -> Result<Vec<Self>, Failure> {
        let volume = |row: Result<(redb::AccessGuard<'_, Address>, redb::AccessGuard<'_, &[u8]>), _>| {
            let (start, row) = row?;
            Ok(Self::decode(start.value(), &mut Reader(unseal(row.value())?))?)
        };
        table.iter()?.map(volume).collect()
    }

    fn decode(start: Address, input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (end, bytes, kept_bytes, kept_entries) = (input.uint()?, input.uint()?, input.uint()?, input.uint()?);
        let (open_since, idle_since) = (input.option(Reader::uint)?, input.option(Reader::uint)?);
        Ok(Self { start, end, bytes, open_since, idle_since, kept_bytes, kept_entries })
    }

    fn encode(&self) -> Vec<u8> {
        let mut row = Vec::new();
        [self.end, self.bytes, self.kept_bytes, self.kept_entries].into_iter().for_each(|number| row.put_uint(number));
        [self.open_since, self.idle_since].into_iter().for_each(|time| row.put_option(time, Put::put_uint));
        row
    }
}

pub fn create_tables(transaction: &WriteTransaction) -> Result<(), Failure> {
    transaction.open_table(VOLUMES)?;
    transaction.open_table(RECORDS)?;
    transaction.open_table(NOTES)?;
    Ok(())
}

/// Adds the drafts of a checkpoint at `position`, and then keeps the history within its limits.
pub fn write(
    transaction: &WriteTransaction,
    drafts: &[Arc<Draft>],
    position: Address,
    limits: &upkeep::Limits,
) -> Result<upkeep::Due, Failure> {
    let before = Volume::all(&transaction.open_table(VOLUMES)?)?;
    let mut volumes = before.clone();
    if let Some(first) = drafts.first() {
        let open = volumes.pop_if(|last| last.open_since.is_some());
        let mut open = open.unwrap_or(Volume { start: first.base, open_since: Some(limits.now), ..Volume::default() });
        let (mut packer, mut later) = (Packer::new(open.start), Vec::new());
        for draft in drafts {
            draft.records(|record| if record.is_described() { packer.add(record) } else { later.push(record.clone()) });
        }
        open.bytes += packer.write(transaction)? + write_notes(transaction, open.start, position, drafts)?;
        (open.end, open.idle_since) = (position, None);
        volumes.push(open);
        add_placements(transaction, &mut volumes, later)?;
    }
    let due = upkeep::tend(transaction, &mut volumes, limits)?;
    let (mut table, mut before) = (transaction.open_table(VOLUMES)?, before.into_iter().peekable());
    for volume in volumes {
        while let Some(dropped) = before.next_if(|old| old.start < volume.start) {
            table.remove(dropped.start)?;
        }
        if before.next_if(|old| old.start == volume.start).is_none_or(|old| old != volume) {
            table.insert(volume.start, &*seal(&volume.encode()))?;
        }
    }
    before.try_for_each(|dropped| table.remove(dropped.start).map(drop))?;
    Ok(due)
}

/// Returns what the rows take. Each note is stored after its index among all of the checkpoint's, which orders them.
fn write_notes(
    transaction: &WriteTransaction,
    volume: Address,
    position: Address,
    drafts: &[Arc<Draft>],
) -> Result<u64, Failure> {
    let mut rows = BTreeMap::<Shelf, (NoteCoder, usize, Vec<u8>)>::new();
    for (index, note) in drafts.iter().flat_map(|draft| &draft.notes).enumerate() {
        let (coder, last, row) = rows.entry(shelf(note)).or_default();
        row.put_count(index - std::mem::replace(last, index));
        coder.encode(note, row);
    }
    let (mut table, mut bytes) = (transaction.open_table(NOTES)?, 0);
    for (shelf, (.., row)) in rows {
        table.insert((volume, shelf, position), &*seal(&row))?;
        bytes += footprint(row.len());
    }
    Ok(bytes)
}

/// Gives stored records the placements that came later, as at a commit. Each block is rewritten once.
fn add_placements(
    transaction: &WriteTransaction,
    volumes: &mut [Volume],
    mut later: Vec<Record<'_>>,
) -> Result<(), Failure> {
    later.sort_by_key(|record| record.number);
    let (mut table, mut later) = (transaction.open_table(RECORDS)?, later.into_iter().peekable());
    while let Some(number) = later.peek().map(|record| record.number) {
        let (mut records, old_bytes) = read::block_at(&table, number)?;
        let (last, mut changed) = (records.last().map_or(0, |last| last.number).max(number), false);
        while let Some(more) = later.next_if(|more| more.number <= last) {
            if let Ok(index) = records.binary_search_by_key(&more.number, |record| record.number) {
                records[index].extend(more);
                changed = true;
            }
        }
        if changed {
            let (first, block) = (records[0].number, pack::block(&records));
            table.insert(first, &*seal(&block))?;
            if let Some(owner) = volumes.iter_mut().rfind(|volume| volume.start <= first) {
                owner.bytes = (owner.bytes + footprint(block.len())).saturating_sub(footprint(old_bytes));
            }
        }
    }
    Ok(())
}

fn records_of(sealed: &[u8]) -> Result<Vec<Record<'static>>, Malformed> {
    decode_block(unseal(sealed)?)
}
