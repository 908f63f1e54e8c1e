//! The core's own reads of cold messages, which someone else carries out while the core goes on.

use std::time::Duration;

use bytes::Bytes;
use junctionmq_log::{ReadError, Span};

use super::Core;
use super::desk::Standing;
use super::scan::Peeked;
use crate::ConsumerId;
use crate::model::record::stored_message;

/// One read fetches this many messages, or the first that reach this many bytes.
pub const READ_LIMIT: (usize, u64) = if cfg!(test) { (4, 1 << 20) } else { (512, 2 << 20) };

/// How long a read waits for a file descriptor before it is tried again.
pub const REREAD_PAUSE: Duration = Duration::from_millis(100);

/// Whether a read lacked a file descriptor. Its messages are sound, so passing over them would lose or reorder them.
pub fn must_read_again(results: &[Result<Bytes, ReadError>]) -> bool {
    results.iter().any(|result| result.as_ref().is_err_and(ReadError::is_out_of_descriptors))
}

pub fn warn_of_waiting() {
    tracing::warn!("messages on disk wait for a file descriptor; raise the limit on open files");
}

/// Messages to read. Only one read may be under way at a time.
pub struct Read {
    pub spans: Vec<Span>,
    /// The consumer or fetch whose selector needs them; `None` if they are the first moves in line.
    consumer: Option<ConsumerId>,
}

/// As many of `spans` as one read fetches.
pub fn limited(spans: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut bytes = 0;
    let within = spans.take(READ_LIMIT.0).take_while(|span| {
        bytes += u64::from(span.len);
        bytes - u64::from(span.len) < READ_LIMIT.1
    });
    within.collect()
}

impl Core {
    pub fn next_read(&mut self) -> Option<Read> {
        // Moves and selectors take turns, since either can go on for long.
        if self.moves.cold && (self.peeking.is_empty() || self.next_number().is_multiple_of(2)) {
            let cold = self.moves.spans().take_while(|span| self.journal.cached(*span).is_none());
            return Some(Read { spans: limited(cold), consumer: None });
        }
        let id = self.peeking.pop_front()?;
        Some(Read { spans: self.spans_ahead(id).unwrap_or_default(), consumer: Some(id) })
    }

    /// The cold messages that a consumer will look at next.
    fn spans_ahead(&mut self, id: ConsumerId) -> Option<Vec<Span>> {
        let Some(consumer) = self.consumers.get_mut(&id) else { return self.spans_ahead_of_fetch(id) };
        consumer.scan.peeked.clear();
        let (queue, desk) = (self.model.queues.get_mut(&consumer.queue)?, self.desks.get_mut(&consumer.queue)?);
        let (mut scan, copies) = (consumer.scan.clone(), consumer.spec.browse || queue.is_stream());
        let ahead = std::iter::from_fn(|| {
            let position = scan.next(queue, desk, copies)?;
            scan.pass(position);
            queue.lane(position.lane).entry(position.offset, &mut self.model.pager).map(|entry| entry.span)
        });
        Some(limited(ahead.take(READ_LIMIT.0).filter(|span| self.journal.cached(*span).is_none())))
    }

    pub fn finish_read(&mut self, read: Read, results: Vec<Result<Bytes, ReadError>>) {
        let Some(id) = read.consumer else {
            self.moves.cold = false;
            return results.into_iter().for_each(|stored| self.move_first(stored));
        };
        let mut peeked = Peeked::default();
        for (span, stored) in read.spans.into_iter().zip(results) {
            let stored = stored.inspect_err(|error| {
                if !matches!(error, ReadError::Gone) {
                    tracing::error!(number = span.address, %error, "a selector passes over a message that cannot be read");
                }
            });
            let head =
                |stored: Bytes| Bytes::copy_from_slice(&stored[..stored.len() - stored_message(&stored).body.len()]);
            peeked.insert(span.address, stored.ok().map(head));
        }
        let Some(consumer) = self.consumers.get_mut(&id) else { return self.peek_for_fetch(id, peeked) };
        (consumer.scan.peeked, consumer.standing) = (peeked, Standing::Waiting);
        self.rouse(id);
    }
}
