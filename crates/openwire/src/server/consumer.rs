//! One consumer: its window, its pulls and its acknowledgements.
//!
//! It has a channel of its own in the core, paced by credit. After every change, [`Consumer::balance`] works out from
//! the whole state what the credit should be, so no sequence of acknowledgements can leak or lose any.

use junctionmq_core::{ChannelId, Outcome, TransactionId};
use junctionmq_jms as jms;
use tokio::time::Instant;

use super::Core;
use super::advisory::Advisories;
use super::dispatched::Dispatched;
use super::fault::{self, Result, required};
use crate::wire::{AckType, ConsumerId, Destination, MessageAck};

/// `RemoveInfo`'s last sequence from a client that does not know what its application has seen.
const LAST_SEEN_UNKNOWN: i64 = -2;

/// Where a consumer's messages come from.
pub enum Source {
    Destinations(Box<jms::Consumer>),
    Advisories(Advisories),
}

/// The request of a consumer without prefetch for one message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pull {
    /// There is none.
    Idle,
    /// It waits, until this time if there is one.
    Waiting(Option<Instant>),
    /// Its time is up, and the core has been asked for a last look.
    Ending,
}

pub struct Consumer {
    pub id: ConsumerId,
    pub destination: Option<Destination>,
    pub channel: ChannelId,
    pub source: Source,
    pub is_browser: bool,
    pub prefetch: usize,
    pub pull: Pull,
    pub dispatched: Dispatched,
    /// How many of `dispatched` the client says it has handed to its application. Where it reorders its buffer by
    /// priority, that can be more than the order of dispatch shows.
    pub reported: usize,
    /// The credit that the core has, and what it has used for deliveries that have not got here yet.
    pub credit: i64,
}

impl Consumer {
    pub fn balance(&mut self, core: &mut Core) {
        self.reported = self.reported.min(self.dispatched.len());
        let buffered = self.dispatched.len() - self.reported.max(self.dispatched.seen());
        let wanted = match self.prefetch {
            0 => i64::from(self.pull != Pull::Idle),
            prefetch => prefetch as i64 - buffered as i64,
        };
        if wanted != self.credit {
            core.add_credit(self.channel, wanted - self.credit);
            self.credit = wanted;
        }
    }

    pub fn end_pull(&mut self, core: &mut Core) {
        self.pull = Pull::Ending;
        core.drain(self.channel);
    }

    /// Returns the sequences that `transaction` now holds.
    pub fn acknowledge(
        &mut self,
        core: &mut Core,
        ack: &MessageAck,
        transaction: Option<TransactionId>,
    ) -> Result<Vec<i64>> {
        if let Source::Advisories(_) = self.source {
            return Ok(Vec::new());
        }
        let transaction = transaction.filter(|_| !self.is_browser);
        let Some(last) = self.dispatched.find(required(ack.last_message_id.as_ref(), "last message id")?) else {
            // It comes from before a reconnect. The message is delivered again, which only a transaction must hear of.
            return transaction.map_or(Ok(Vec::new()), |_| Err(unmatched()));
        };
        // The client also expires and poisons messages as they arrive, ahead of others that it buffers.
        if !matches!(ack.ack_type, AckType::Expired | AckType::Poison) {
            self.dispatched.see_through(last);
        }
        let count = usize::try_from(ack.message_count).unwrap_or(0);
        let outcome = match ack.ack_type {
            AckType::Standard | AckType::Individual => Outcome::Accept,
            AckType::Poison => Outcome::Reject(ack.poison_cause.as_ref().map(|cause| cause.to_string().into())),
            AckType::Expired => Outcome::Expired,
            AckType::Delivered => {
                self.reported += count;
                self.balance(core);
                return Ok(Vec::new());
            }
            AckType::Redelivered => return Ok(Vec::new()),
            AckType::Unmatched => return Err(fault::refusal("acknowledging a message as unmatched is not supported")),
        };
        let first = match (ack.ack_type, &ack.first_message_id) {
            (AckType::Individual, _) => last,
            (_, None) => i64::MIN,
            (_, Some(id)) => {
                self.dispatched.find(id).or(transaction.is_none().then_some(i64::MIN)).ok_or_else(unmatched)?
            }
        };
        let range = self.dispatched.unpledged(first.min(last)..=first.max(last));
        // Where the client has reordered its buffer, a range can span messages that its application has yet to see.
        if range.len() > count.max(1) && !self.is_browser {
            return Err(unmatched());
        }
        self.settle(core, &range, outcome, transaction)
    }

    fn settle(
        &mut self,
        core: &mut Core,
        range: &[(i64, u64)],
        outcome: Outcome,
        transaction: Option<TransactionId>,
    ) -> Result<Vec<i64>> {
        if let Some(((_, first), (_, last))) = range.first().zip(range.last()) {
            core.settle(self.channel, *first..=*last, outcome, transaction)?;
        }
        let sequences = range.iter().map(|(sequence, _)| *sequence);
        let pledged = if transaction.is_some() {
            sequences.inspect(|sequence| self.dispatched.set_pledged(*sequence, true)).collect()
        } else {
            sequences.for_each(|sequence| self.dispatched.remove(sequence));
            self.reported = self.reported.saturating_sub(range.len());
            Vec::new()
        };
        self.balance(core);
        Ok(pledged)
    }

    /// Notes that the transaction which held `sequences` has ended. After a rollback the client puts them back in its
    /// buffer and redelivers them itself, so they stay dispatched.
    pub fn conclude(&mut self, core: &mut Core, sequences: &[i64]) {
        for &sequence in sequences {
            if self.dispatched.tag(sequence).is_some_and(|tag| core.is_unsettled(self.channel, tag)) {
                self.dispatched.set_pledged(sequence, false);
            } else {
                self.dispatched.remove(sequence);
            }
        }
        self.reported = self.reported.saturating_sub(sequences.len());
        self.balance(core);
    }

    /// Returns what is unsettled. Only what the application has seen counts as delivered.
    ///
    /// Closing a session or connection gives one `last_seen` for all its consumers. As in ActiveMQ, it speaks only for
    /// the consumer that has that message.
    pub fn close(mut self, core: &mut Core, last_seen: i64) {
        if let Source::Destinations(source) = &mut self.source {
            source.stop(core);
        }
        self.dispatched.see_through(last_seen);
        if let Some(tag) = self.dispatched.first_unseen_tag().filter(|_| last_seen != LAST_SEEN_UNKNOWN) {
            // This fails only if the session has ended, which has returned them already.
            let _ = core.settle(self.channel, tag..=u64::MAX, Outcome::Release, None);
        }
        core.close_channel(self.channel);
    }
}

fn unmatched() -> crate::wire::Exception {
    fault::refusal("unmatched acknowledgement: it names messages that this consumer was not sent in that order")
}
