//! Gives back the parts of the log that the published checkpoint no longer needs.
//!
//! A message is live if a lane in that checkpoint points to it. Later changes only ever point to such messages or to
//! newer ones, so what the checkpoint has let go is dead for good. Nothing is counted per message.

use std::ops::Range;
use std::sync::{Arc, Weak};

use junctionmq_log::{Address, SegmentInfo, Segments, Span};

use super::checkpoint::Checkpoint;
use crate::StoreError;
use crate::model::pager::PageSource;

/// What a compacted file takes for itself, and for each record beyond the record's own length.
const FILE_OVERHEAD_BYTES: u64 = 1024;
const RECORD_OVERHEAD_BYTES: u64 = 24;
/// No message takes less than this, beyond its body, in a compacted file.
const MESSAGE_OVERHEAD_BYTES: u64 = RECORD_OVERHEAD_BYTES + 24;
/// How many segments' live messages are listed at a time.
const GROUP_SEGMENTS: usize = 8;

pub struct Reclaimer {
    pub segments: Segments,
    segment_size_bytes: u64,
    /// Where the next compaction goes on.
    resume: Address,
    /// A checkpoint came during this pass over the log, so another pass follows.
    again: bool,
    /// While this is held, no segment that starts up to this address is touched.
    pin: (Weak<()>, Address),
}

/// What the summaries alone say of a segment.
#[derive(Debug, Clone, Copy, Default)]
struct Estimate {
    /// Some page may point into it.
    reached: bool,
    /// It holds at least this much that is live.
    floor_bytes: u64,
}

/// The indexes of the segments that hold any of `addresses`.
fn overlapping(segments: &[SegmentInfo], addresses: &Range<Address>) -> Range<usize> {
    let first = segments.partition_point(|segment| segment.range.end <= addresses.start);
    first..segments.partition_point(|segment| segment.range.start < addresses.end).max(first)
}

fn estimate(segments: &[SegmentInfo], checkpoint: &Checkpoint) -> Result<Vec<Estimate>, StoreError> {
    let mut estimates = vec![Estimate::default(); segments.len()];
    // How many more pages reach each segment than the one before it.
    let mut steps = vec![0i64; segments.len() + 1];
    // Queues may share messages, so only one queue's pages can be added up.
    let mut tallies = vec![(0, 0); segments.len()];
    checkpoint.summaries(|(queue, _, _), summary| {
        let reach = overlapping(segments, &summary.addresses);
        steps[reach.start] += 1;
        steps[reach.end] -= 1;
        let Range { start, end } = summary.addresses;
        if segments.get(reach.start).is_some_and(|segment| segment.range.start <= start && end <= segment.range.end) {
            let tally = &mut tallies[reach.start];
            let bytes = summary.total_bytes() + summary.live.len() * MESSAGE_OVERHEAD_BYTES;
            *tally = (queue, bytes + if tally.0 == queue { tally.1 } else { 0 });
            estimates[reach.start].floor_bytes = estimates[reach.start].floor_bytes.max(tally.1);
        }
    })?;
    let mut pages = 0;
    for (estimate, step) in estimates.iter_mut().zip(steps) {
        pages += step;
        estimate.reached = pages > 0;
    }
    Ok(estimates)
}

/// The live messages of each of `segments`, ascending.
fn live_spans(segments: &[SegmentInfo], checkpoint: &Checkpoint) -> Result<Vec<Vec<Span>>, StoreError> {
    let mut pages = Vec::new();
    checkpoint.summaries(|key, summary| {
        pages.extend((!overlapping(segments, &summary.addresses).is_empty()).then_some((key, summary.live)));
    })?;
    let mut live = vec![Vec::new(); segments.len()];
    for (key, slots) in pages {
        let entries = checkpoint.entries(key)?;
        for span in slots.iter_from(0).map(|slot| entries.get(slot).span) {
            for spans in &mut live[overlapping(segments, &(span.address..span.address + 1))] {
                // A wide fan-out lists each message many times.
                if spans.len() == spans.capacity() {
                    tidy(spans);
                    spans.reserve(spans.len());
                }
                spans.push(span);
            }
        }
    }
    live.iter_mut().for_each(tidy);
    Ok(live)
}

fn tidy(spans: &mut Vec<Span>) {
    spans.sort_unstable();
    spans.dedup();
}

fn compacted_bytes(spans: &[Span]) -> u64 {
    FILE_OVERHEAD_BYTES + spans.iter().map(|span| u64::from(span.len) + RECORD_OVERHEAD_BYTES).sum::<u64>()
}

impl Reclaimer {
    pub fn new(segments: Segments, segment_size_bytes: u64) -> Self {
        Self { segments, segment_size_bytes, resume: 0, again: false, pin: Default::default() }
    }

    pub fn pin(&mut self, last_start: Address) -> Arc<()> {
        let pin = Arc::new(());
        self.pin = (Arc::downgrade(&pin), last_start);
        pin
    }

    pub fn is_pinned(&self) -> bool {
        self.pin.0.strong_count() > 0
    }

    /// The sealed segments that a checkpoint at `position` covers.
    fn covered(&self, position: Address) -> Vec<SegmentInfo> {
        let is_free = |segment: &SegmentInfo| !self.is_pinned() || segment.range.start > self.pin.1;
        self.segments.sealed().into_iter().filter(is_free).take_while(|segment| segment.range.end <= position).collect()
    }

    /// Takes note of a new checkpoint, and deletes the segments that none of its pages reaches.
    pub fn delete_dead(&mut self, checkpoint: &Checkpoint, position: Address) -> Result<(), StoreError> {
        self.again = self.resume > 0;
        let segments = self.covered(position);
        if !segments.is_empty() {
            for (segment, estimate) in segments.iter().zip(estimate(&segments, checkpoint)?) {
                if !estimate.reached {
                    self.retain(segment.range.clone(), &[]);
                }
            }
        }
        Ok(())
    }

    /// Compacts the next few segments that are under half live, merging neighbours. The newest `spared` are left,
    /// since their messages are likely to be consumed soon. Returns whether more remain to be looked at.
    pub fn compact_some(
        &mut self,
        checkpoint: &Checkpoint,
        position: Address,
        spared: usize,
    ) -> Result<bool, StoreError> {
        let mut segments = self.covered(position);
        segments.truncate(segments.len().saturating_sub(spared));
        segments.retain(|segment| segment.range.start >= self.resume);
        let estimates = if segments.is_empty() { Vec::new() } else { estimate(&segments, checkpoint)? };
        let suspect = |index: &usize| self.is_worth_rewriting(&segments[*index], estimates[*index].floor_bytes);
        let mut suspects = (0..segments.len()).filter(suspect);
        let indexes: Vec<usize> = suspects.by_ref().take(GROUP_SEGMENTS).collect();
        let more = suspects.next().is_some();
        let group: Vec<_> = indexes.iter().map(|index| segments[*index].clone()).collect();
        self.resume = group.last().filter(|_| more).map_or(0, |last| last.range.end);
        let more = more || std::mem::take(&mut self.again);
        if group.is_empty() {
            return Ok(more);
        }
        let (mut run, mut run_live, mut previous) = (Vec::new(), Vec::new(), 0);
        for ((index, segment), live) in indexes.into_iter().zip(&group).zip(live_spans(&group, checkpoint)?) {
            let bytes = compacted_bytes(&live);
            if !self.is_worth_rewriting(segment, bytes) {
                continue;
            }
            if index != previous + 1 || compacted_bytes(&run_live) + bytes > self.segment_size_bytes / 2 {
                self.rewrite(&std::mem::take(&mut run), &std::mem::take(&mut run_live));
            }
            run.push(segment);
            run_live.extend(live);
            previous = index;
        }
        self.rewrite(&run, &run_live);
        Ok(more)
    }

    /// Whether a segment with so much live is sparse, or is so small that it should join a neighbour.
    fn is_worth_rewriting(&self, segment: &SegmentInfo, live_bytes: u64) -> bool {
        live_bytes * 2 < segment.size_bytes || segment.size_bytes < self.segment_size_bytes / 16
    }

    fn rewrite(&mut self, run: &[&SegmentInfo], live: &[Span]) {
        match run {
            [] => {}
            [only] if !live.is_empty() && compacted_bytes(live) * 2 >= only.size_bytes => {}
            [first, ..] => self.retain(first.range.start..run[run.len() - 1].range.end, live),
        }
    }

    /// A failure here loses nothing, and the next checkpoint brings another try.
    fn retain(&mut self, range: Range<Address>, live: &[Span]) {
        if let Err(error) = self.segments.retain(range, live) {
            tracing::warn!(%error, "a part of the log could not be reclaimed");
        }
    }
}
