//! Packs records into blocks, and indexes them.

use junctionmq_log::Address;
use redb::WriteTransaction;

use super::{INDEX, RECORDS};
use crate::model::history::record::{Coder, Record};
use crate::model::keys::{Key, key_hash};
use crate::store::checkpoint::{Failure, KEYS, seal};

/// redb gives a large row a page whose size is a power of two, so rows are cut just short of one.
const ROW_BYTES: usize = if cfg!(test) { 256 } else { (16 << 10) - 2 * ROW_OVERHEAD_BYTES };
/// A row's key, its checksum and its place in a page.
const ROW_OVERHEAD_BYTES: usize = 64;
const PAGE_BYTES: usize = 4 << 10;

/// About what a row takes in the file. Small rows share pages, which are seldom full.
pub fn footprint(row_bytes: usize) -> u64 {
    let bytes = row_bytes + ROW_OVERHEAD_BYTES;
    (if bytes > PAGE_BYTES / 2 { bytes.next_power_of_two() } else { bytes * 3 / 2 }) as u64
}

pub fn block(records: &[Record<'_>]) -> Vec<u8> {
    let (mut coder, mut block) = (Coder::default(), Vec::new());
    records.iter().for_each(|record| coder.encode(record, &mut block));
    block
}

/// Rows, each with the number of its first message.
type Rows = Vec<(Address, Vec<u8>)>;

/// Takes the records of one volume, by ascending number.
pub struct Packer {
    volume: Address,
    blocks: Rows,
    /// That of the last block.
    coder: Coder,
    buckets: Vec<Rows>,
    encoded: Vec<u8>,
}

impl Packer {
    pub fn new(volume: Address) -> Self {
        let buckets = vec![Rows::new(); 1 << u8::BITS];
        Self { volume, blocks: Rows::new(), coder: Coder::default(), buckets, encoded: Vec::new() }
    }

    pub fn add(&mut self, record: &Record<'_>) {
        let number = record.number;
        self.encoded.clear();
        self.coder.encode(record, &mut self.encoded);
        match self.blocks.last_mut().filter(|(_, block)| block.len() + self.encoded.len() <= ROW_BYTES) {
            Some((_, block)) => block.extend_from_slice(&self.encoded),
            None => {
                let mut block = Vec::with_capacity(ROW_BYTES);
                self.coder = Coder::default();
                self.coder.encode(record, &mut block);
                self.blocks.push((number, block));
            }
        }
        for hash in record.lookups().map(key_hash) {
            let rows = &mut self.buckets[usize::from(hash as u8)];
            if rows.last().is_none_or(|(first, row)| *first != number && row.len() + Key::MAX_BYTES > ROW_BYTES) {
                rows.push((number, Vec::with_capacity(PAGE_BYTES.min(ROW_BYTES))));
            }
            let (_, row) = rows.last_mut().expect("a row was just added");
            Key { number, partition: 0, hash }.encode(row);
        }
    }

    /// Returns what the rows take.
    pub fn write(self, transaction: &WriteTransaction) -> Result<u64, Failure> {
        let (mut records, mut keys) = (transaction.open_table(RECORDS)?, transaction.open_table(KEYS)?);
        for (first, block) in &self.blocks {
            records.insert(first, &*seal(block))?;
        }
        for (bucket, rows) in (0..=u8::MAX).zip(&self.buckets) {
            for (first, row) in rows {
                keys.insert(((INDEX, self.volume, bucket), *first), &*seal(row))?;
            }
        }
        Ok(self.buckets.iter().flatten().chain(&self.blocks).map(|(_, row)| footprint(row.len())).sum())
    }
}
