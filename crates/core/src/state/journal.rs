//! Turns messages and changes into log records, and numbers the batches that carry them to disk.
//!
//! Whatever is logged goes into the *open* batch. Sealing closes that for the writer, and the writer commits batches
//! in order. An event that reveals something names the batch that must be committed first.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::{Address, Appender, Batch, Span};
use junctionmq_message::Message;
use tokio::sync::Notify;

use crate::model::Position;
use crate::model::record::{CHANGES_RECORD, Change, MESSAGE_RECORD};

/// Counts batches from 1. Batch 0 is always committed.
pub type BatchNumber = u64;

/// How much of the log's tail stays in memory for deliveries.
const CACHE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 16 << 20 };
/// A batch of this size is written even if no one waits for it.
const EAGER_BYTES: usize = 256 << 10;
/// Changes are cut into records of about this size.
const CHANGES_BYTES: usize = 64 << 10;

/// How soon the writer should act.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// There is nothing to write.
    Idle,
    /// No one waits for what there is.
    Lazy,
    Now,
}

pub struct Journal {
    appender: Appender,
    /// The record of changes that is being gathered.
    changes: Vec<u8>,
    /// Neighbouring settlements, which are logged as one change.
    settled: Option<(Position, u64)>,
    message_head: Vec<u8>,
    /// Each with the number of replies that wait for it.
    sealed: VecDeque<(BatchNumber, Batch, usize)>,
    /// How many replies wait for the open batch.
    replies: usize,
    /// How many will, if the senders that the last commit answered all send again.
    expected_replies: usize,
    open: BatchNumber,
    committed: BatchNumber,
    open_urgency: Urgency,
    writer: Arc<Notify>,
}

impl Journal {
    /// `writer` is notified whenever [`Journal::urgency`] rises.
    pub fn new(appender: Appender, writer: Arc<Notify>) -> Self {
        Self {
            appender,
            changes: Vec::new(),
            settled: None,
            message_head: Vec::new(),
            sealed: VecDeque::new(),
            replies: 0,
            expected_replies: 0,
            open: 1,
            committed: 0,
            open_urgency: Urgency::Idle,
            writer,
        }
    }

    pub fn log_message(&mut self, message: &Message<'_>) -> Span {
        self.message_head.clear();
        self.message_head.push(MESSAGE_RECORD);
        message.encode_head(&mut self.message_head);
        self.raise(Urgency::Lazy);
        self.appender.push(&[&self.message_head, message.body])
    }

    pub fn log(&mut self, change: &Change) {
        self.raise(Urgency::Lazy);
        match (change, &mut self.settled) {
            (Change::Settle(at, more), Some((from, count)))
                if *at == Position { offset: from.offset + *count, ..*from } =>
            {
                *count += more;
            }
            (Change::Settle(at, count), _) => {
                self.end_settled();
                self.settled = Some((*at, *count));
            }
            _ => {
                self.end_settled();
                self.gather(change);
            }
        }
    }

    fn end_settled(&mut self) {
        if let Some((from, count)) = self.settled.take() {
            self.gather(&Change::Settle(from, count));
        }
    }

    fn gather(&mut self, change: &Change) {
        change.encode(&mut self.changes);
        if self.changes.len() >= CHANGES_BYTES {
            self.push_changes();
            self.changes.shrink_to(2 * CHANGES_BYTES);
        }
    }

    fn push_changes(&mut self) {
        if !self.changes.is_empty() {
            self.appender.push(&[&[CHANGES_RECORD], &self.changes]);
            self.changes.clear();
        }
    }

    /// A record that is still in memory.
    pub fn cached(&self, span: Span) -> Option<Bytes> {
        self.appender.recent(span).or_else(|| self.appender.pending(span).map(Bytes::copy_from_slice))
    }

    /// The end of the records so far. After [`Journal::seal`] it is the end of a batch.
    pub fn end(&self) -> Address {
        self.appender.end()
    }

    pub fn open_bytes(&self) -> usize {
        self.appender.pending_bytes() + self.changes.len()
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.open_bytes() + self.sealed.iter().map(|(_, batch, _)| batch.size_bytes()).sum::<usize>()
    }

    pub fn open(&self) -> BatchNumber {
        self.open
    }

    /// The newest batch that holds anything.
    pub fn latest(&self) -> BatchNumber {
        self.open - u64::from(self.open_urgency == Urgency::Idle)
    }

    pub fn committed(&self) -> BatchNumber {
        self.committed
    }

    /// Notes that someone waits for `batch`.
    pub fn demand(&mut self, batch: BatchNumber) {
        if batch == self.open {
            self.raise(Urgency::Now);
        }
    }

    /// Notes that a reply waits for `batch`.
    pub fn count_reply(&mut self, batch: BatchNumber) {
        if batch == self.open {
            self.replies += 1;
            if self.replies == self.expected_replies {
                self.writer.notify_one();
            }
        }
    }

    /// Whether the next batch lacks senders that the last commit answered, and has room for them.
    pub fn lacks_senders(&self) -> bool {
        self.replies < self.expected_replies && self.sealed.is_empty() && self.open_bytes() < EAGER_BYTES
    }

    /// Ends a batch of commands.
    pub fn pause(&mut self) {
        if self.open_bytes() >= EAGER_BYTES {
            self.raise(Urgency::Now);
            if std::mem::take(&mut self.expected_replies) > self.replies {
                self.writer.notify_one();
            }
        }
    }

    fn raise(&mut self, urgency: Urgency) {
        if urgency > self.open_urgency {
            self.open_urgency = urgency;
            self.writer.notify_one();
        }
    }

    pub fn urgency(&self) -> Urgency {
        if self.sealed.is_empty() { self.open_urgency } else { Urgency::Now }
    }

    /// Closes the open batch, unless it is empty. Never call it in the middle of a batch of commands.
    pub fn seal(&mut self) {
        self.end_settled();
        self.push_changes();
        if let Some(batch) = self.appender.take_batch() {
            self.sealed.push_back((self.open, batch, std::mem::take(&mut self.replies)));
            self.open += 1;
            self.open_urgency = Urgency::Idle;
        }
    }

    /// Takes a leader's batch, which is committed already.
    pub fn adopt(&mut self, batch: Batch) {
        let end = batch.end();
        self.appender.adopt(batch);
        self.appender.trim(end, CACHE_BYTES);
        (self.committed, self.open) = (self.open, self.open + 1);
    }

    /// Goes on at an address that no earlier leader has used.
    pub fn jump(&mut self) {
        self.appender.jump();
    }

    /// The batch that the writer must commit next.
    pub fn oldest_sealed(&self) -> Option<&Batch> {
        self.sealed.front().map(|(_, batch, _)| batch)
    }

    /// Notes that the oldest sealed batch is on disk.
    pub fn commit(&mut self) {
        let (number, batch, answered) = self.sealed.pop_front().expect("only a sealed batch is committed");
        // Senders that fill a large batch do not wait for their replies.
        self.expected_replies = self.replies + if batch.size_bytes() < EAGER_BYTES { answered } else { 0 };
        self.committed = number;
        self.appender.trim(batch.end(), CACHE_BYTES);
    }
}
