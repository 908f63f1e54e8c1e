//! Keeps the history within its time and its share of the disk.
//!
//! A volume is deleted once none of its messages has waited for the whole of that time. When the share is used up, the
//! oldest goes early, but for the records of the messages that still wait. Those are part of the live data, as their
//! entries are, and count against the share again when half of the entries that pointed into their volume have gone.
//! A topic has an index of its own, so its messages keep nothing here.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use junctionmq_log::Address;
use junctionmq_message::Timestamp;
use redb::{ReadableTable, WriteTransaction};

use super::pack::Packer;
use super::{INDEX, NOTES, RECORDS, Volume, records_of};
use crate::HistoryOptions;
use crate::model::page::{NEVER, PAGE_SLOTS, Summary};
use crate::model::pager::PageKey;
use crate::model::topic::{Role, millis};
use crate::model::{Model, ObjectId};
use crate::store::checkpoint::{Failure, KEYS, SUMMARIES, each_summary};

/// The time and the share are each given up in about so many steps.
const STEPS: u64 = 16;
/// A volume of this size is closed, whatever the share, since thinning holds it in memory.
pub const MAX_VOLUME_BYTES: u64 = 16 << 20;
/// So that no checkpoint takes long.
const MAX_THINNED_AT_ONCE: usize = 2;

#[derive(Debug, Default)]
pub struct Limits {
    pub now: Timestamp,
    pub max_age_ms: u64,
    pub max_bytes: u64,
    /// The topics and cursors.
    pub self_indexed: HashSet<ObjectId>,
    /// Whether the disk has room to rewrite a volume.
    pub may_thin: bool,
}

impl Limits {
    pub fn new(model: &Model, options: &HistoryOptions, now: Timestamp, may_thin: bool) -> Self {
        let topics = model.queues.values().filter(|queue| !matches!(queue.role, Role::Queue));
        let self_indexed = topics.map(|queue| queue.id).collect();
        Self { now, max_age_ms: millis(options.max_age), max_bytes: options.max_bytes, self_indexed, may_thin }
    }
}

/// When the history next needs tending, if nothing changes until then.
pub type Due = Timestamp;

pub(super) fn tend(transaction: &WriteTransaction, volumes: &mut Vec<Volume>, limits: &Limits) -> Result<Due, Failure> {
    let entries = count_entries(transaction, volumes, limits)?;
    let expiry = |volume: &Volume| volume.idle_since.map_or(NEVER, |since| since.saturating_add(limits.max_age_ms));
    for (volume, entries) in volumes.iter_mut().zip(&entries) {
        volume.idle_since = volume.idle_since.or((*entries == 0).then_some(limits.now));
        if entries * 2 <= volume.kept_entries {
            (volume.kept_bytes, volume.kept_entries) = (0, 0);
        }
        let full = volume.bytes >= MAX_VOLUME_BYTES.min(limits.max_bytes / STEPS);
        volume.open_since.take_if(|since| full || limits.now.saturating_sub(*since) >= limits.max_age_ms / STEPS);
    }
    let charge = |volume: &Volume| volume.bytes.saturating_sub(volume.kept_bytes);
    let mut charged: u64 = volumes.iter().filter(|volume| expiry(volume) > limits.now).map(charge).sum();
    let mut thinnings = if limits.may_thin { MAX_THINNED_AT_ONCE } else { 0 };
    for (volume, entries) in volumes.iter_mut().zip(entries) {
        if expiry(volume) <= limits.now {
            clear(transaction, volume)?;
        } else if charged > limits.max_bytes && charge(volume) > 0 {
            if volume.idle_since.is_none() && thinnings == 0 {
                break;
            }
            charged -= charge(volume);
            if volume.idle_since.is_some() {
                clear(transaction, volume)?;
            } else {
                thinnings -= 1;
                thin(transaction, volume, limits)?;
                (volume.kept_bytes, volume.kept_entries, volume.open_since) = (volume.bytes, entries, None);
            }
        }
    }
    volumes.retain(|volume| volume.bytes > 0);
    let behind = charged > limits.max_bytes && limits.may_thin;
    Ok(if behind { limits.now } else { volumes.iter().map(expiry).min().unwrap_or(NEVER) })
}

/// Shows `visit` the pages whose messages keep their records.
fn each_page(
    transaction: &WriteTransaction,
    limits: &Limits,
    mut visit: impl FnMut(PageKey, Summary),
) -> Result<(), Failure> {
    each_summary(&transaction.open_table(SUMMARIES)?, |key, summary| {
        if !limits.self_indexed.contains(&key.0) {
            visit(key, summary);
        }
    })
}

/// How many live entries may point into each volume.
fn count_entries(transaction: &WriteTransaction, volumes: &[Volume], limits: &Limits) -> Result<Vec<u64>, Failure> {
    // How many more reach each volume than the one before it.
    let mut steps = vec![0i64; volumes.len() + 1];
    if volumes.iter().any(|volume| volume.idle_since.is_none()) {
        each_page(transaction, limits, |_, Summary { addresses, live, .. }| {
            let first = volumes.partition_point(|volume| volume.end <= addresses.start);
            steps[first] += live.len().cast_signed();
            steps[volumes.partition_point(|volume| volume.start < addresses.end).max(first)] -=
                live.len().cast_signed();
        })?;
    }
    let sums = steps.into_iter().scan(0, |sum, step| {
        *sum += step;
        Some(sum.cast_unsigned())
    });
    Ok(sums.take(volumes.len()).collect())
}

/// Deletes a volume's rows.
fn clear(transaction: &WriteTransaction, volume: &mut Volume) -> Result<(), Failure> {
    let Volume { start, end, .. } = *volume;
    transaction.open_table(RECORDS)?.retain_in(start..end, |_, _| false)?;
    transaction.open_table(KEYS)?.retain_in(((INDEX, start, 0), 0)..((INDEX, end, 0), 0), |_, _| false)?;
    transaction.open_table(NOTES)?.retain_in((start, (0, 0, 0), 0)..(end, (0, 0, 0), 0), |_, _| false)?;
    volume.bytes = 0;
    Ok(())
}

/// Leaves only the placements that are live, with their records.
fn thin(transaction: &WriteTransaction, volume: &mut Volume, limits: &Limits) -> Result<(), Failure> {
    let (numbers, mut pages): (Range<Address>, _) = (volume.start..volume.end, HashMap::default());
    each_page(transaction, limits, |key, Summary { addresses, live, .. }| {
        pages.extend((addresses.start < numbers.end && numbers.start < addresses.end).then_some((key, live)));
    })?;
    let mut packer = Packer::new(volume.start);
    for row in transaction.open_table(RECORDS)?.range(numbers)? {
        for mut record in records_of(row?.1.value())? {
            record.placements.retain(|placement| {
                let (at, slot) = (placement.at, (placement.at.offset % PAGE_SLOTS) as usize);
                pages.get(&(at.queue, at.lane, at.offset / PAGE_SLOTS)).is_some_and(|live| live.contains(slot))
            });
            if !record.placements.is_empty() {
                packer.add(&record);
            }
        }
    }
    clear(transaction, volume)?;
    volume.bytes = packer.write(transaction)?;
    Ok(())
}
