//! The log's memory side: gives records their addresses, gathers them into batches, and caches the newest.
//!
//! Addresses leave room for the headers that the writer adds, but records are held bare and in one piece.

use std::{cell::Cell, collections::VecDeque, mem, sync::Arc};

use bytes::{Bytes, BytesMut};

use crate::{
    Address, Batch, Label, LogOptions, Span,
    batch::{Record, find},
    entry::ENTRY_HEADER_BYTES,
    frame::extent_bytes,
    recover::jump_past,
};

/// The largest record that [`Appender::push`] takes.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

const CHUNK_BYTES: usize = 256 << 10;
/// How many chunks are kept beyond what the cache needs, so that a steady load touches no fresh memory.
const IDLE_CHUNKS: usize = 16;

/// Takes new records. It never touches the disk.
pub struct Appender {
    entry_size_bytes: usize,
    batch_start: Address,
    entry_start: Address,
    end: Address,
    pending: Vec<Record>,
    cache: VecDeque<Batch>,
    /// The indices of a cached batch and record. Deliveries mostly ask for the one after the last.
    last_found: Cell<(usize, usize)>,
    cached_bytes: usize,
    chunks: Chunks,
}

impl Appender {
    /// Gives addresses from `start` on.
    pub fn new(start: Address, options: &LogOptions) -> Self {
        Self {
            entry_size_bytes: options.entry_size_bytes.clamp(64, 64 << 20),
            batch_start: start,
            entry_start: start,
            end: start,
            pending: Vec::new(),
            cache: VecDeque::new(),
            last_found: Cell::default(),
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
        let (label, fragment_bytes) = (Label::default(), self.entry_size_bytes);
        let batch = Batch { label, start, records: Arc::new(records), fragment_bytes };
        self.adopt(batch.clone());
        Some(batch)
    }

    /// Caches a batch that another appender made, and goes on after it. Nothing may be pending.
    pub fn adopt(&mut self, batch: Batch) {
        self.go_on_at(batch.end());
        self.cached_bytes += batch.size_bytes();
        self.cache.push_back(batch);
    }

    /// Skips the addresses that an earlier leader may have given out. Nothing may be pending.
    pub fn jump(&mut self) {
        self.go_on_at(jump_past(self.end));
    }

    fn go_on_at(&mut self, address: Address) {
        assert!(self.pending.is_empty() && address >= self.end, "addresses only grow");
        (self.batch_start, self.end) = (address, address);
    }

    /// A record that no batch has taken yet.
    pub fn pending(&self, span: Span) -> Option<&[u8]> {
        find(&self.pending, span).map(|bytes| &bytes[..])
    }

    /// A record of a batch that was taken and is not trimmed yet, without copying.
    /// Holding it keeps up to 256 KiB around it in memory.
    pub fn recent(&self, span: Span) -> Option<Bytes> {
        let (batch, record) = self.last_found.get();
        let is_next = self.cache.get(batch).and_then(|it| it.records.get(record + 1)).is_some_and(|it| it.span == span);
        let (batch, record) = if is_next { (batch, record + 1) } else { self.search(span)? };
        self.last_found.set((batch, record));
        Some(self.cache[batch].records[record].bytes.clone())
    }

    fn search(&self, span: Span) -> Option<(usize, usize)> {
        let batch = self.cache.partition_point(|batch| batch.start <= span.address).checked_sub(1)?;
        Some((batch, self.cache[batch].records.binary_search_by_key(&span, |record| record.span).ok()?))
    }

    /// Forgets the oldest batches until at most `keep_bytes` are cached, but none that ends above `written`.
    pub fn trim(&mut self, written: Address, keep_bytes: usize) {
        while let Some(batch) =
            self.cache.pop_front_if(|batch| batch.end() <= written && self.cached_bytes > keep_bytes)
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
