//! The log's memory side: gives records their addresses, gathers them into batches, and caches the newest.
//!
//! Addresses leave room for the headers that the writer adds, but records are held bare and in one piece.

use std::{collections::VecDeque, mem, sync::Arc};

use bytes::{Bytes, BytesMut};

use crate::{Address, LogOptions, Span, entry::ENTRY_HEADER_BYTES, frame::extent_bytes};

/// The largest record that [`Appender::push`] takes.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

const CHUNK_BYTES: usize = 256 << 10;
/// How many chunks are kept beyond what the cache needs, so that a steady load touches no fresh memory.
const IDLE_CHUNKS: usize = 16;

pub(crate) struct Record {
    pub span: Span,
    pub bytes: Bytes,
}

fn find(records: &[Record], span: Span) -> Option<&Bytes> {
    let found = records.binary_search_by_key(&span, |record| record.span).ok()?;
    Some(&records[found].bytes)
}

/// Records that become durable together. Cloning is cheap.
#[derive(Clone)]
pub struct Batch {
    pub(crate) start: Address,
    end: Address,
    /// A gap before a record is the header of a new entry.
    pub(crate) records: Arc<Vec<Record>>,
    pub(crate) fragment_bytes: usize,
}

impl Batch {
    /// The address just past the last record.
    pub fn end(&self) -> Address {
        self.end
    }

    /// How much the batch adds to the log.
    pub fn size_bytes(&self) -> usize {
        (self.end - self.start) as usize
    }
}

/// Takes new records. It never touches the disk.
pub struct Appender {
    entry_size_bytes: usize,
    batch_start: Address,
    entry_start: Address,
    end: Address,
    pending: Vec<Record>,
    cache: VecDeque<Batch>,
    cached_bytes: usize,
    chunks: Chunks,
}

impl Appender {
    pub(crate) fn new(start: Address, options: &LogOptions) -> Self {
        Self {
            entry_size_bytes: options.entry_size_bytes.clamp(64, 64 << 20),
            batch_start: start,
            entry_start: start,
            end: start,
            pending: Vec::new(),
            cache: VecDeque::new(),
            cached_bytes: 0,
            chunks: Chunks::default(),
        }
    }

    /// Adds the parts, joined, as one record of the next batch.
    ///
    /// # Panics
    /// If the record is empty or longer than [`MAX_RECORD_BYTES`].
    pub fn push(&mut self, parts: &[&[u8]]) -> Span {
        let len = parts.iter().map(|part| part.len()).sum();
        assert!((1..=MAX_RECORD_BYTES).contains(&len), "a log record cannot be {len} bytes long");
        let extent = extent_bytes(len, self.entry_size_bytes);
        if self.pending.is_empty() || (self.end - self.entry_start) as usize + extent > self.entry_size_bytes {
            self.end += ENTRY_HEADER_BYTES as u64;
            self.entry_start = self.end;
        }
        let span = Span { address: self.end, len: u32::try_from(extent).expect("framing at most triples a record") };
        self.end = span.end();
        self.pending.push(Record { span, bytes: self.chunks.join(parts, len) });
        span
    }

    /// The address just past all records pushed so far.
    pub fn end(&self) -> Address {
        self.end
    }

    /// The size of the batch that [`take_batch`](Self::take_batch) would return.
    pub fn pending_bytes(&self) -> usize {
        (self.end - self.batch_start) as usize
    }

    /// Closes the batch. Every batch must be committed, in the order taken.
    pub fn take_batch(&mut self) -> Option<Batch> {
        if self.pending.is_empty() {
            return None;
        }
        let next = Vec::with_capacity(self.pending.len());
        let mut records = mem::replace(&mut self.pending, next);
        records.shrink_to(records.len() * 2);
        let start = mem::replace(&mut self.batch_start, self.end);
        let batch = Batch { start, end: self.end, records: Arc::new(records), fragment_bytes: self.entry_size_bytes };
        self.cached_bytes += batch.size_bytes();
        self.cache.push_back(batch.clone());
        Some(batch)
    }

    /// A record that no batch has taken yet.
    pub fn pending(&self, span: Span) -> Option<&[u8]> {
        find(&self.pending, span).map(|bytes| &bytes[..])
    }

    /// A record of a batch that was taken and is not trimmed yet, without copying.
    /// Holding it keeps up to 256 KiB around it in memory.
    pub fn recent(&self, span: Span) -> Option<Bytes> {
        let batch = self.cache.get(self.cache.partition_point(|batch| batch.end <= span.address))?;
        find(&batch.records, span).cloned()
    }

    /// Forgets the oldest batches until at most `keep_bytes` are cached, but none that ends above `written`.
    pub fn trim(&mut self, written: Address, keep_bytes: usize) {
        while let Some(batch) = self.cache.pop_front_if(|batch| batch.end <= written && self.cached_bytes > keep_bytes)
        {
            self.cached_bytes -= batch.size_bytes();
        }
        self.chunks.keep((self.cached_bytes + self.pending_bytes()) / CHUNK_BYTES + IDLE_CHUNKS);
    }
}

/// Carves small records out of large allocations, and reuses each once its records are dropped.
#[derive(Default)]
struct Chunks {
    /// The unused end of each chunk, oldest first.
    chunks: VecDeque<BytesMut>,
}

impl Chunks {
    fn join(&mut self, parts: &[&[u8]], len: usize) -> Bytes {
        if len > CHUNK_BYTES / 4 {
            return parts.concat().into();
        }
        if self.chunks.back().is_none_or(|chunk| chunk.capacity() < len) {
            let reused = self.chunks.pop_front_if(|chunk| chunk.try_reclaim(CHUNK_BYTES));
            self.chunks.push_back(reused.unwrap_or_else(|| BytesMut::with_capacity(CHUNK_BYTES)));
        }
        let chunk = self.chunks.back_mut().expect("a chunk was just added");
        for part in parts {
            chunk.extend_from_slice(part);
        }
        chunk.split().freeze()
    }

    fn keep(&mut self, chunks: usize) {
        self.chunks.drain(..self.chunks.len().saturating_sub(chunks));
    }
}
