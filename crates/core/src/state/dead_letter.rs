//! Turns a message that died in a queue into a new one, and routes that.

use junctionmq_message::{Death, DeathReason, DeathSite, Envelope, Expiry, Message};

use super::Core;
use super::publish::Sender;
use crate::model::ObjectId;
use crate::spec::queue::DeadLetters;
use crate::{DEAD_LETTER_QUEUE, Target};

/// A longer cause, such as a stack trace, is cut to this.
const MAX_CAUSE_BYTES: usize = 4096;

impl Core {
    /// Returns whether some queue took the dead letter.
    pub(super) fn dead_letter(
        &mut self,
        queue: ObjectId,
        message: Message<'_>,
        reason: DeathReason,
        cause: Option<&str>,
        never_drop: bool,
    ) -> bool {
        let queue = &self.model.queues[&queue];
        let (namespace, name, destination) = (queue.namespace, queue.name.clone(), queue.rules.dead_letters.clone());
        let mut message = message;
        let sender = if message.envelope.schedule.take().is_some() { Sender::Release } else { Sender::Client };
        let cause = cause.map(|cause| &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]);
        record_death(&mut message.envelope, (&name, DeathSite::Queue), reason, cause, self.now);
        let kept = match &destination {
            DeadLetters::Exchange { name, routing_key } => {
                let mut message = message.clone();
                if let Some(key) = routing_key {
                    let envelope = &mut message.envelope;
                    (envelope.routing_key, envelope.cc, envelope.bcc) = (key, Vec::new(), Vec::new());
                }
                self.route_dead_letter(namespace, Target::Exchange(name), message, sender)
            }
            DeadLetters::Shared | DeadLetters::Dropped => false,
        };
        if !kept && (never_drop || destination == DeadLetters::Shared && message.envelope.persistent) {
            match self.ensure_queue_in(namespace, DEAD_LETTER_QUEUE) {
                Ok(_) => return self.route_dead_letter(namespace, Target::Queue(DEAD_LETTER_QUEUE), message, sender),
                Err(error) => tracing::error!(queue = ?name, %error, "a dead letter is dropped"),
            }
        }
        kept
    }

    /// Returns whether some queue took it.
    fn route_dead_letter<'a>(
        &mut self,
        namespace: ObjectId,
        target: Target<'a>,
        mut message: Message<'a>,
        sender: Sender,
    ) -> bool {
        let mut arrivals = self.store(namespace, &[target], &mut message, sender);
        arrivals.retain(|arrival| !is_cycle(&message.envelope.deaths, &self.model.queues[&arrival.queue].name));
        let published = self.admit_all(arrivals).published;
        published.routed && !published.refused
    }
}

/// Moves the death in this queue for this reason to the front, and the message's expiry into it.
pub fn record_death<'a>(
    envelope: &mut Envelope<'a>,
    (queue, site): (&'a str, DeathSite<'a>),
    reason: DeathReason,
    cause: Option<&'a str>,
    time: u64,
) {
    let expiry = std::mem::replace(&mut envelope.expiry, Expiry::Never);
    let death =
        match envelope.deaths.iter().position(|death| (death.queue, death.site, death.reason) == (queue, site, reason))
        {
            Some(index) => {
                let earlier = envelope.deaths.remove(index);
                Death { count: earlier.count + 1, cause, ..earlier }
            }
            None => {
                let routing_keys = [envelope.routing_key].into_iter().chain(envelope.cc.iter().copied()).collect();
                let (first, exchange) = (envelope.deaths.is_empty(), envelope.exchange);
                Death { queue, site, reason, count: 1, first, time, exchange, routing_keys, expiry, cause }
            }
        };
    envelope.deaths.insert(0, death);
}

/// Whether the message died in `queue` and no consumer has rejected it then or since, so that it would circle for ever.
fn is_cycle(deaths: &[Death<'_>], queue: &str) -> bool {
    deaths.iter().take_while(|death| death.reason != DeathReason::Rejected).any(|death| death.queue == queue)
}
