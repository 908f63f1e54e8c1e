//! What becomes of a delivery: its listener, its retries, and the end of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracing::Instrument;

use super::{Handler, Job, Outbox, Route, Step, unwinding};
use crate::listener::{ExhaustedHandler, Listener};
use crate::stamps::ms_after;
use crate::tags::Tags;
use crate::{Delivery, Disposal, Exhausted};

pub struct Subscriber {
    pub outbox: Arc<Outbox>,
    /// By topic. No two of a topic take the same tag.
    pub listeners: BTreeMap<String, Vec<(Tags, Listener)>>,
    pub on_exhausted: Option<ExhaustedHandler>,
}

impl Handler for Subscriber {
    async fn handle(&self, job: &Job) -> Step {
        let (delivery, entry) = (&job.delivery, &self.outbox.entry);
        let listeners = self.listeners.get(delivery.topic()).map_or(&[][..], Vec::as_slice);
        let listener = listeners.iter().find(|(tags, _)| tags.matches(&delivery.tag));
        // Only what is known to be of no interest to the group is dropped.
        let listener = match (listener, &delivery.0.damage) {
            (_, Some(damage)) => Err(format!("it cannot be read: {damage}")),
            (Some((_, listener)), None) => Ok(listener),
            (None, None) if delivery.topic.is_empty() => Err("it names no topic".into()),
            (None, None) if delivery.0.is_set_aside => Err("no listener takes its topic and tag any more".into()),
            (None, None) => return Step::Settle,
        };
        let listener = match listener {
            Ok(listener) => listener,
            Err(cause) => return Box::pin(self.exhaust(job, cause)).await,
        };
        if delivery.0.due_ms != 0 {
            // RocketMQ would count the move as a retry.
            let may_move = !self.waits_in_place(delivery) && !entry.broker.kind.is_rocketmq();
            if let Some(step) = Box::pin(job.put_off(may_move.then_some((&self.outbox, Route::Retry)))).await {
                return step;
            }
        }
        let span = tracing::info_span!(
            "consume",
            subscriber = ?entry.name,
            topic = ?delivery.topic(),
            id = ?delivery.id(),
            retries = delivery.retries(),
        );
        let consume = async {
            match unwinding(async { listener(delivery.clone()).await }).await {
                Ok(Ok(())) => Step::Settle,
                Ok(Err(cause)) | Err(cause) => Box::pin(self.fail(job, cause)).await,
            }
        };
        consume.instrument(span).await
    }
}

impl Subscriber {
    /// Through the broker, a retry would be overtaken by its successors, or go to another member of a broadcast.
    fn waits_in_place(&self, delivery: &Delivery) -> bool {
        self.outbox.entry.broadcast || (self.outbox.entry.ordered && delivery.order_key().is_some())
    }

    async fn fail(&self, job: &Job, cause: String) -> Step {
        let (delivery, entry) = (&job.delivery, &self.outbox.entry);
        if delivery.retries() >= entry.retries {
            return self.exhaust(job, cause).await;
        }
        tracing::warn!(
            subscriber = ?entry.name,
            ?delivery,
            ?cause,
            "a listener failed, and the message will come again"
        );
        let retry = delivery.changed(|envelope| {
            envelope.retries += 1;
            envelope.due_ms = ms_after(entry.retry_interval);
        });
        if self.waits_in_place(delivery) {
            Step::Wait(retry, entry.retry_interval)
        } else {
            job.forward(&self.outbox, Route::Retry, retry).await
        }
    }

    async fn exhaust(&self, job: &Job, cause: String) -> Step {
        let (delivery, subscriber) = (job.delivery.clone(), &self.outbox.entry.name);
        if let Some(handler) = &self.on_exhausted {
            let exhausted =
                Exhausted { subscriber: subscriber.clone(), message: delivery.clone(), cause: cause.clone() };
            match unwinding(async { handler(exhausted).await }).await {
                Ok(Disposal::Discard) => return Step::Settle,
                Ok(Disposal::Park) => {}
                Err(cause) => tracing::error!(?subscriber, ?cause, "the exhausted handler failed"),
            }
        }
        tracing::error!(?subscriber, ?delivery, ?cause, "a message is out of retries, and goes to the dead letters");
        job.forward(&self.outbox, Route::DeadLetter, delivery).await
    }
}
