//! Batches: the records that become durable together, and the unit of replication.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use crate::{Address, Span, entry::ENTRY_HEADER_BYTES, frame::extent_bytes};

/// In an encoded record's length: an entry's header comes before it.
const STARTS_ENTRY: u32 = 1 << 31;

pub(crate) struct Record {
    pub span: Span,
    pub bytes: Bytes,
}

pub(crate) fn find(records: &[Record], span: Span) -> Option<&Bytes> {
    let found = records.binary_search_by_key(&span, |record| record.span).ok()?;
    Some(&records[found].bytes)
}

/// A batch's place in a replicated log. A lone broker's batches are in term 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// Its position among the cluster's entries.
    pub index: u64,
    /// The term of the leader that made it.
    pub term: u64,
    /// That leader.
    pub node: u64,
}

/// Records that become durable together. Cloning is cheap.
#[derive(Clone)]
pub struct Batch {
    /// What the log keeps with it.
    pub label: Label,
    pub(crate) start: Address,
    /// Never empty. A gap before a record is the header of a new entry.
    pub(crate) records: Arc<Vec<Record>>,
    pub(crate) fragment_bytes: usize,
}

impl Batch {
    /// Where it starts. That is where the batch before it ends, or further on if it begins an epoch.
    pub fn start(&self) -> Address {
        self.start
    }

    /// The address just past the last record.
    pub fn end(&self) -> Address {
        self.records.last().map_or(self.start, |last| last.span.end())
    }

    /// How much the batch adds to the log.
    pub fn size_bytes(&self) -> usize {
        (self.end() - self.start) as usize
    }

    /// Its records, in order.
    pub fn records(&self) -> impl Iterator<Item = (Span, &Bytes)> {
        self.records.iter().map(|record| (record.span, &record.bytes))
    }

    /// Writes all but the label, for another log to give each record the same address.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.reserve(self.size_bytes());
        out.put_u64_le(self.start);
        out.put_u32_le(self.fragment_bytes as u32);
        let mut end = self.start;
        for Record { span, bytes } in self.records.iter() {
            out.put_u32_le(bytes.len() as u32 | (u32::from(span.address != end) * STARTS_ENTRY));
            out.extend_from_slice(bytes);
            end = span.end();
        }
    }

    /// Reads what [`Batch::encode`] wrote, without copying. `None` if it is anything else.
    pub fn decode(mut input: Bytes) -> Option<Self> {
        let start = input.try_get_u64_le().ok().filter(|start| *start < 1 << 62)?;
        let fragment_bytes = input.try_get_u32_le().ok().filter(|bytes| *bytes > 0)? as usize;
        let (mut records, mut end) = (Vec::new(), start);
        while input.has_remaining() {
            let word = input.try_get_u32_le().ok().filter(|word| word & STARTS_ENTRY != 0 || end != start)?;
            let len = Some((word & !STARTS_ENTRY) as usize).filter(|len| (1..=input.len()).contains(len))?;
            let address = end + u64::from(word & STARTS_ENTRY != 0) * ENTRY_HEADER_BYTES as u64;
            let span = Span { address, len: extent_bytes(len, fragment_bytes).try_into().ok()? };
            records.push(Record { span, bytes: input.split_to(len) });
            end = span.end();
        }
        (end != start).then(|| Self { label: Label::default(), start, records: records.into(), fragment_bytes })
    }
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} records at {:#x}", self.records.len(), self.start)
    }
}
