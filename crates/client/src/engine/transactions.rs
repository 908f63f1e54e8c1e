//! One publisher's transactions: the half message, the executor, the decision, and checks.
//!
//! RocketMQ keeps a half message and asks about it. On the other brokers it is a reminder in a queue of the publisher's
//! group: it holds the whole message, and is acknowledged only when the outcome is safe elsewhere. An outcome is
//! recorded only after its message is confirmed, so losing the store costs duplicates and nothing else.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::time::timeout;
use tracing::Instrument;

use super::{Handler, Job, Outbox, Route, Step, unwinding};
use crate::error::unknown_name;
use crate::message::Envelope;
use crate::stamps::ms_after;
use crate::store::{AnyStore, Expiring, StoreError};
use crate::transaction::AnyExecutor;
use crate::{Delivery, ErrorKind, Outcome, Receipt, Result, TransactionReceipt};

const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an outcome is kept past the last check that its reminder could have.
const KEPT_LONGER: Duration = Duration::from_secs(600);
const COUNT_KEPT: Duration = Duration::from_secs(86_400);
/// A check from RocketMQ that comes so soon after it has taken the outcome has crossed that on the way.
const CROSSING_TIME: Duration = Duration::from_secs(3);

/// What a client's publishers share, since any of one group may be asked about another's transaction.
#[derive(Default)]
pub struct Executors {
    pub by_id: BTreeMap<String, Box<dyn AnyExecutor>>,
    /// The ids of the messages whose `execute` has not come to its end.
    executing: Mutex<HashSet<String>>,
    /// Those whose outcome RocketMQ has just taken. It would deliver a message again for a second commit.
    just_decided: Mutex<Expiring<()>>,
}

pub struct Transactions {
    outbox: Arc<Outbox>,
    executors: Arc<Executors>,
    store: Arc<dyn AnyStore>,
    /// How often this process has checked each of RocketMQ's half messages. The broker's own count includes checks
    /// that reached no one.
    checks: Mutex<Expiring<u32>>,
    /// Each transaction holds this for reading. It says whether more may begin.
    is_open: RwLock<bool>,
}

struct Executing<'a>(&'a Executors, String);

impl Drop for Executing<'_> {
    fn drop(&mut self) {
        self.0.executing.lock().remove(&self.1);
    }
}

impl Transactions {
    pub fn new(outbox: Arc<Outbox>, executors: Arc<Executors>, store: Arc<dyn AnyStore>) -> Arc<Self> {
        Arc::new(Self { outbox, executors, store, checks: Mutex::default(), is_open: true.into() })
    }

    /// Waits for the transactions that have begun, and refuses later ones.
    pub async fn close(&self) {
        *self.is_open.write().await = false;
    }

    fn is_native(&self) -> bool {
        self.outbox.entry.broker.kind.is_rocketmq()
    }

    pub async fn run(&self, mut half: Envelope, parameter: Box<dyn Any + Send>) -> Result<TransactionReceipt> {
        let Some(executor) = self.executors.by_id.get(&half.executor) else {
            return Err(unknown_name("executor", &half.executor, self.executors.by_id.keys()).about(&half.into()));
        };
        if let Some(expected) = executor.refuses(&*parameter) {
            let cause = format_args!("the executor {:?} takes a parameter of type {expected}", half.executor);
            return Err(ErrorKind::InvalidMessage.because(cause).about(&half.into()));
        }
        let is_open = self.is_open.read().await;
        if !*is_open {
            return Err(ErrorKind::Closed.because("the client has shut down").about(&half.into()));
        }
        self.executors.executing.lock().insert(half.id.clone());
        let _executing = Executing(&self.executors, half.id.clone());
        if !self.is_native() {
            half.due_ms = ms_after(self.outbox.entry.check_wait());
        }
        let half = self.outbox.send(Route::Half, half.into()).await?;
        let outcome = outcome_of(&half, async { executor.execute(&half, parameter).await }).await;
        let decided = self.decide(&half, outcome).await;
        if let Err(error) = &decided {
            tracing::warn!(
                delivery = ?half,
                ?outcome,
                %error,
                "the broker has not confirmed an outcome; a check will settle it"
            );
        }
        let is_settled = decided.is_ok() && outcome != Outcome::Unknown;
        Ok(TransactionReceipt { receipt: Receipt::of(half), outcome, is_settled })
    }

    async fn decide(&self, half: &Delivery, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Unknown => return Ok(()),
            Outcome::Commit => drop(self.outbox.send(Route::Commit, half.changed(|whole| whole.due_ms = 0)).await?),
            Outcome::Rollback if self.is_native() => drop(self.outbox.send(Route::Rollback, half.clone()).await?),
            Outcome::Rollback => {}
        }
        if self.is_native() {
            self.executors.just_decided.lock().insert(half.id(), (), CROSSING_TIME);
        } else {
            let entry = &self.outbox.entry;
            let keep = entry.check_wait().saturating_mul(entry.check_limit().min(1000) + 1) + KEPT_LONGER;
            in_store(async { self.store.record(half.id(), outcome, keep).await }).await;
        }
        Ok(())
    }

    async fn check(&self, half: &Delivery) -> Outcome {
        let span = tracing::info_span!("check", executor = ?half.0.executor, id = ?half.id(), checks = half.checks());
        let Some(executor) = self.executors.by_id.get(&half.0.executor) else {
            tracing::error!(
                parent: &span,
                executor = ?half.0.executor,
                delivery = ?half,
                "no executor has the id that a check names"
            );
            return Outcome::Unknown;
        };
        outcome_of(half, async { executor.check(half).await }).instrument(span).await
    }

    /// The broker asks again after silence, and has its own place for what stays undecided.
    async fn answer_broker(&self, half: &Delivery) {
        let checks = self.checks.lock().get(half.id()).unwrap_or(0);
        // In this order, since a transaction is decided before it stops executing.
        if self.executors.executing.lock().contains(half.id())
            || self.executors.just_decided.lock().get(half.id()).is_some()
            || checks >= self.outbox.entry.check_limit()
        {
            return;
        }
        let half = half.changed(|envelope| envelope.checks = checks);
        let outcome = self.check(&half).await;
        if outcome == Outcome::Unknown {
            self.checks.lock().insert(half.id(), checks + 1, COUNT_KEPT);
        }
        if let Err(error) = self.decide(&half, outcome).await {
            tracing::warn!(delivery = ?half, ?outcome, %error, "cannot answer a check");
        }
    }

    async fn settle_reminder(&self, job: &Job) -> Step {
        let (half, entry) = (&job.delivery, &self.outbox.entry);
        let again = |checks| {
            half.changed(|envelope| (envelope.checks, envelope.due_ms) = (checks, ms_after(entry.check_wait())))
        };
        // In this order, since a transaction records its outcome before it stops executing.
        if self.executors.executing.lock().contains(half.id()) {
            return Step::Wait(again(half.checks()), Duration::from_millis(100));
        } else if let Some(Some(Outcome::Commit | Outcome::Rollback)) =
            in_store(async { self.store.find(half.id()).await }).await
        {
            return Step::Settle;
        }
        let may_check = half.checks() < entry.check_limit() && half.0.damage.is_none();
        let (outcome, checks) =
            (if may_check { self.check(half).await } else { Outcome::Unknown }, half.checks().saturating_add(1));
        match (outcome, self.decide(half, outcome).await) {
            (Outcome::Unknown, _) if may_check && checks < entry.check_limit() => {
                job.forward(&self.outbox, Route::Half, again(checks)).await
            }
            (Outcome::Unknown, _) => {
                tracing::error!(
                    publisher = ?entry.name,
                    delivery = ?half,
                    "a transaction is out of checks, and is parked"
                );
                job.forward(&self.outbox, Route::Undecided, half.changed(|envelope| envelope.checks = checks)).await
            }
            (_, Ok(())) => Step::Settle,
            (_, Err(error)) => {
                tracing::warn!(
                    delivery = ?half,
                    %error,
                    "cannot publish a committed message; it will be checked again"
                );
                Step::Wait(again(half.checks()), Duration::from_secs(1))
            }
        }
    }
}

impl Handler for Transactions {
    async fn handle(&self, job: &Job) -> Step {
        if self.is_native() {
            self.answer_broker(&job.delivery).await;
            return Step::Settle;
        }
        match job.put_off(Some((&self.outbox, Route::Half))).await {
            Some(step) => step,
            None => self.settle_reminder(job).await,
        }
    }
}

async fn outcome_of(half: &Delivery, work: impl Future<Output = Outcome>) -> Outcome {
    unwinding(work).await.unwrap_or_else(|cause| {
        tracing::error!(delivery = ?half, ?cause, "an executor failed, so the outcome is unknown");
        Outcome::Unknown
    })
}

async fn in_store<T>(work: impl Future<Output = Result<T, StoreError>>) -> Option<T> {
    let cause = match timeout(STORE_TIMEOUT, unwinding(work)).await {
        Ok(Ok(Ok(value))) => return Some(value),
        Ok(Ok(Err(error))) => error.to_string(),
        Ok(Err(panic)) => panic,
        Err(_) => format!("no answer within {STORE_TIMEOUT:?}"),
    };
    tracing::warn!(?cause, "the outcome store failed, so a message may be published twice");
    None
}

#[cfg(test)]
#[path = "transactions_tests.rs"]
mod tests;
