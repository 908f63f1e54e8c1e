//! openraft's traits for the log.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};

use super::{Store, io_error};
use crate::types::{Entry, LogId, Types, Vote};

/// About the most that one message to a follower holds, and that is read at a time to be applied.
const STEP_BYTES: u64 = 4 << 20;

fn indexes(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(first) => *first,
        Bound::Excluded(before) => before + 1,
        Bound::Unbounded => 0,
    };
    match range.end_bound() {
        Bound::Included(last) => start..last.saturating_add(1),
        Bound::Excluded(end) => start..*end,
        Bound::Unbounded => start..u64::MAX,
    }
}

impl RaftLogReader<Types> for Store {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.entries(indexes(range), u64::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.entries(start..end, STEP_BYTES).await
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let steps = stream::try_unfold((self.clone(), indexes(range)), |(store, rest)| async move {
            let entries = if rest.is_empty() { Vec::new() } else { store.entries(rest.clone(), STEP_BYTES).await? };
            let next = entries.last().map(|last| last.log_id.index + 1..rest.end);
            Ok::<_, io::Error>(next.map(|rest| (stream::iter(entries).map(Ok), (store, rest))))
        });
        steps.try_flatten().boxed()
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(*self.0.vote.lock())
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let ledger = self.ledger();
        Ok(LogState { last_purged_log_id: ledger.base.as_ref().map(|base| base.id), last_log_id: ledger.last_id() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, &vote: &Vote) -> io::Result<()> {
        self.drained().await?;
        self.with_room(move |shared| shared.save(|file| file.vote = Some(vote))).await?;
        *self.0.vote.lock() = Some(vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let (mut ledger, mut unwritten) = (self.ledger(), self.0.unwritten.lock());
        for mut entry in entries {
            if !ledger.push(&mut entry) {
                return Err(io::Error::other(format!("entry {} does not follow the log's end", entry.log_id)));
            }
            unwritten.0.push(entry);
        }
        unwritten.1.push(callback);
        self.0.progress.send_modify(|progress| progress.open_appends += 1);
        self.0.appended.notify_one();
        Ok(())
    }

    /// The batches go first. If a crash then leaves marks beyond a hole, the next start drops them.
    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.drained().await?;
        let index = last.map_or(0, |id| id.index + 1);
        self.ledger().truncate(index);
        let end = self.ledger().end();
        self.0.progress.send_modify(|progress| (progress.written, progress.next_index) = (end, index));
        self.with_room(move |shared| {
            let replica = shared.replica.lock().clone();
            if replica.writer().lock().written() != end {
                replica.writer().lock().truncate(end).map_err(io_error)?;
            }
            shared.save(|file| file.marks.retain(|mark| mark.log_id.index < index))
        })
        .await
    }

    /// This only moves the base, and openraft sends no heartbeat until it returns. So the base is saved later, and
    /// the broker then reclaims the log below it, as far as its messages allow.
    async fn purge(&mut self, id: LogId) -> io::Result<()> {
        let mut ledger = self.ledger();
        if ledger.base.as_ref().is_none_or(|base| base.id.index < id.index) {
            let base = ledger.point(id);
            ledger.purge(base);
            self.0.appended.notify_one();
        }
        Ok(())
    }
}
