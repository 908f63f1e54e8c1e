//! The application's side of transactional publishing.

use std::any::{Any, type_name};

use futures_util::future::BoxFuture;

use crate::{Delivery, Receipt};

/// How a local transaction ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Listeners get the message.
    Commit,
    /// The message is discarded.
    Rollback,
    /// It is not known yet, and [`Executor::check`] will be asked.
    Unknown,
}

/// Runs the local transaction that belongs to a message, and says later how it ended. A panic means unknown.
///
/// ```
/// use std::collections::HashSet;
/// use std::sync::Mutex;
///
/// use junctionmq_client::{Client, Config, Delivery, Executor, Message, Outcome};
///
/// #[derive(Default)]
/// struct Payments {
///     booked: Mutex<HashSet<String>>,
/// }
///
/// impl Executor for Payments {
///     type Parameter = u64;
///
///     async fn execute(&self, message: &Delivery, cents: u64) -> Outcome {
///         if cents > 10_000 {
///             return Outcome::Rollback;
///         }
///         self.booked.lock().unwrap().insert(message.id().into());
///         Outcome::Commit
///     }
///
///     async fn check(&self, message: &Delivery) -> Outcome {
///         if self.booked.lock().unwrap().contains(message.id()) { Outcome::Commit } else { Outcome::Rollback }
///     }
/// }
///
/// # #[tokio::main] async fn main() -> junctionmq_client::Result<()> {
/// let config = Config::from_yaml("junctionmq: { broker: embedded, publishers: { payments: { transactional: true } } }")?;
/// let client = Client::builder(config).executor("pay", Payments::default()).start().await?;
/// let message = Message::new("PAY_ORDER", "order-7");
/// let sent = client.publisher("payments")?.publish_in_transaction("pay", message, 2_500_u64).await?;
/// assert_eq!(sent.outcome, Outcome::Commit);
/// # client.shutdown().await }
/// ```
pub trait Executor: Send + Sync + 'static {
    /// The business parameter. It never leaves the process.
    type Parameter: Send + 'static;

    /// Runs the local transaction. The broker already has the half message.
    fn execute(&self, message: &Delivery, parameter: Self::Parameter) -> impl Future<Output = Outcome> + Send;

    /// Finds out how the transaction ended. Any instance of the publisher's group may be asked.
    ///
    /// Another instance may still be in `execute`. So have `execute` insert the message's id under a unique key within
    /// its transaction, and answer `Rollback` here only after inserting that key yourself.
    fn check(&self, message: &Delivery) -> impl Future<Output = Outcome> + Send;
}

/// Proof that the broker has a half message, and how its local transaction ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TransactionReceipt {
    /// The message.
    pub receipt: Receipt,
    /// What the executor said.
    pub outcome: Outcome,
    /// Whether that has taken effect in the broker. If it has not, a check settles the message later.
    pub is_settled: bool,
}

/// An [`Executor`] of any parameter.
pub(crate) trait AnyExecutor: Send + Sync {
    /// The name of the type that it takes, if `parameter` is of another.
    fn refuses(&self, parameter: &dyn Any) -> Option<&'static str>;
    fn execute<'a>(&'a self, message: &'a Delivery, parameter: Box<dyn Any + Send>) -> BoxFuture<'a, Outcome>;
    fn check<'a>(&'a self, message: &'a Delivery) -> BoxFuture<'a, Outcome>;
}

impl<E: Executor> AnyExecutor for E {
    fn refuses(&self, parameter: &dyn Any) -> Option<&'static str> {
        (!parameter.is::<E::Parameter>()).then(type_name::<E::Parameter>)
    }

    fn execute<'a>(&'a self, message: &'a Delivery, parameter: Box<dyn Any + Send>) -> BoxFuture<'a, Outcome> {
        Box::pin(Executor::execute(self, message, *parameter.downcast().expect("the type was checked")))
    }

    fn check<'a>(&'a self, message: &'a Delivery) -> BoxFuture<'a, Outcome> {
        Box::pin(Executor::check(self, message))
    }
}
