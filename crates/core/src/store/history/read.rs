//! Reads the history: what a checkpoint holds, together with the drafts that it does not hold yet.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use junctionmq_log::Address;
use junctionmq_message::codec::Reader;
use redb::{ReadTransaction, ReadableTable};

use super::{INDEX, LONG_NOTES, NOTES, RECORDS, SHELF_OFFSETS, VOLUMES, Volume, records_of};
use crate::model::Position;
use crate::model::history::Draft;
use crate::model::history::note::{Note, NoteCoder};
use crate::model::history::record::Record;
use crate::model::keys::key_hash;
use crate::store::checkpoint::{Checkpoint, Failure, keys_in, unseal};
use crate::{Lookup, StoreError};

/// The most notes that are read for one offset: the latest.
const MAX_NOTES: usize = 4096;

/// The block that would hold the record of `number`, and its size. It is empty if there is none.
pub(super) fn block_at(
    table: &impl ReadableTable<Address, &'static [u8]>,
    number: Address,
) -> Result<(Vec<Record<'static>>, usize), Failure> {
    let Some((_, row)) = table.range(..=number)?.next_back().transpose()? else { return Ok(Default::default()) };
    Ok((records_of(row.value())?, unseal(row.value())?.len()))
}

/// The volumes, and those of `drafts` that they do not hold. The drafts must be older than the transaction.
fn parts<'a>(
    transaction: &ReadTransaction,
    drafts: &'a [Arc<Draft>],
) -> Result<(Vec<Volume>, &'a [Arc<Draft>]), Failure> {
    let volumes = Volume::all(&transaction.open_table(VOLUMES)?)?;
    let saved = volumes.last().map_or(0, |last| last.end);
    Ok((volumes, &drafts[drafts.partition_point(|draft| draft.base < saved)..]))
}

impl Checkpoint {
    /// What the history takes in the file.
    pub fn history_bytes(&self) -> Result<u64, StoreError> {
        self.read(|transaction| Ok(parts(transaction, &[])?.0.iter().map(|volume| volume.bytes).sum()))
    }

    /// Shows `visit` the records that have any of `lookups` and are `wanted`, newest first. It needs `most` at most.
    pub fn records(
        &self,
        drafts: &[Arc<Draft>],
        (lookups, wanted): (&[Lookup<'_>], impl Fn(&Record<'_>) -> bool),
        most: usize,
        mut visit: impl FnMut(Record<'static>) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let matches = |record: &Record<'_>| wanted(record) && record.lookups().any(|own| lookups.contains(&own));
        self.read(|transaction| {
            let (volumes, drafts) = parts(transaction, drafts)?;
            let (mut newest, mut later) = (VecDeque::new(), BTreeMap::<_, Vec<_>>::new());
            for draft in drafts {
                draft.records(|record| {
                    if matches(record) {
                        newest.push_front(record.clone());
                        newest.truncate(most);
                    } else if !record.is_described() {
                        later.entry(record.number).or_default().push(record.clone());
                    }
                });
            }
            let mut visit = |mut record: Record<'static>| {
                later.remove(&record.number).into_iter().flatten().for_each(|more| record.extend(more));
                visit(record).is_break()
            };
            if newest.into_iter().any(|record| visit(record.into_owned())) {
                return Ok(());
            }
            let (table, mut block) = (transaction.open_table(RECORDS)?, Vec::<Record<'_>>::new());
            for volume in volumes.iter().rev() {
                let mut numbers = BTreeSet::new();
                for hash in lookups.iter().copied().map(key_hash) {
                    let keys = keys_in(transaction, (INDEX, volume.start, hash as u8), hash)?;
                    numbers.extend(keys.iter().map(|key| key.number));
                }
                for number in numbers.into_iter().rev() {
                    if block.first().is_none_or(|first| first.number > number) {
                        block = block_at(&table, number)?.0;
                    }
                    block.truncate(block.partition_point(|record| record.number <= number));
                    if block.pop_if(|record| record.number == number).filter(&matches).is_some_and(&mut visit) {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }

    /// The notes on each of `positions`, oldest first. None of them has a message from before `since`.
    pub fn notes(
        &self,
        drafts: &[Arc<Draft>],
        positions: impl Iterator<Item = Position>,
        since: Address,
    ) -> Result<BTreeMap<Position, VecDeque<Note>>, StoreError> {
        let mut found: BTreeMap<_, _> = positions.map(|at| (at, VecDeque::new())).collect();
        // A short note may start on the shelf before that of an offset which it covers.
        let shelves = found.keys().flat_map(|at| {
            let stretch = at.offset / SHELF_OFFSETS;
            [stretch.saturating_sub(1), stretch, LONG_NOTES].map(|stretch| (at.queue, at.lane, stretch))
        });
        let shelves: BTreeSet<_> = shelves.collect();
        let covered = |note: &Note| note.at..Position { offset: note.offsets().end, ..note.at };
        let add = |found: &mut BTreeMap<_, VecDeque<Note>>, note: &Note| {
            for (_, notes) in found.range_mut(covered(note)) {
                notes.drain(..notes.len().saturating_sub(MAX_NOTES - 1));
                notes.push_back(note.clone());
            }
        };
        self.read(|transaction| {
            let ((volumes, drafts), table) = (parts(transaction, drafts)?, transaction.open_table(NOTES)?);
            for volume in volumes.iter().filter(|volume| volume.end > since) {
                let mut notes = BTreeMap::new();
                for &shelf in &shelves {
                    for row in table.range((volume.start, shelf, 0)..(volume.start, shelf, Address::MAX))? {
                        let (key, row) = row?;
                        let (mut coder, mut input, mut index) = (NoteCoder::default(), Reader(unseal(row.value())?), 0);
                        while !input.0.is_empty() {
                            index += input.uint::<u64>()?;
                            let note = coder.decode(shelf.0, shelf.1, &mut input)?;
                            if found.range(covered(&note)).next().is_some() {
                                notes.insert((key.value().2, index), note);
                            }
                        }
                    }
                }
                notes.values().for_each(|note| add(&mut found, note));
            }
            drafts.iter().flat_map(|draft| &draft.notes).for_each(|note| add(&mut found, note));
            Ok(())
        })?;
        Ok(found)
    }
}
