//! Publishing.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use tracing::{Instrument, Span};

use crate::config::Entry;
use crate::engine::{Outbox, Pending, Route, Transactions};
use crate::message::Envelope;
use crate::{ErrorKind, Message, Receipt, Result, TransactionReceipt, properties};

/// One of the YAML's publishers. Cloning it is cheap, and the clones share one connection.
///
/// While the broker is away, messages wait for it for the send timeout. Those that a lost connection had not confirmed
/// are sent again, with the same id.
#[derive(Clone)]
pub struct Publisher {
    entry: Arc<Entry>,
    started: Arc<OnceLock<Started>>,
}

struct Started {
    outbox: Arc<Outbox>,
    transactions: Option<Arc<Transactions>>,
}

impl Publisher {
    pub(crate) fn new(entry: Arc<Entry>) -> Self {
        Self { entry, started: Arc::default() }
    }

    pub(crate) fn start(&self, outbox: Arc<Outbox>, transactions: Option<Arc<Transactions>>) {
        self.started.get_or_init(|| Started { outbox, transactions });
    }

    /// Its name in the YAML.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// Publishes a message, and returns once the broker has confirmed it.
    pub async fn publish(&self, message: Message) -> Result<Receipt> {
        self.enqueue(message).await?.await
    }

    /// Starts publishing a message, and waits only while too many are unconfirmed. Messages go out in the order of
    /// these calls.
    ///
    /// ```
    /// # use junctionmq_client::{Client, Config, Message};
    /// # #[tokio::main] async fn main() -> junctionmq_client::Result<()> {
    /// # let client = Client::builder(Config::from_yaml("junctionmq: { broker: embedded, publishers: [a] }")?).start().await?;
    /// # let publisher = client.publisher("a")?;
    /// let first = publisher.enqueue(Message::new("AUDIT", "opened")).await?;
    /// let second = publisher.enqueue(Message::new("AUDIT", "closed")).await?;
    /// assert_ne!(first.await?.id(), second.await?.id());
    /// # client.shutdown().await }
    /// ```
    pub async fn enqueue(&self, message: Message) -> Result<Confirmation> {
        let envelope = Envelope::outgoing(message);
        let span =
            tracing::info_span!("publish", publisher = ?self.name(), topic = ?envelope.message.topic, id = envelope.id);
        match self.admit(&envelope) {
            Ok(started) => Ok(Confirmation { pending: started.outbox.put(Route::Topic, envelope.into()).await?, span }),
            Err(error) => Err(error.about(&envelope.into())),
        }
    }

    /// Publishes messages without waiting between them, and returns the result of each, in their order. A batch is not
    /// a transaction: some may fail while others are confirmed.
    #[must_use = "any of the messages may have failed"]
    pub async fn publish_batch(&self, messages: impl IntoIterator<Item = Message>) -> Vec<Result<Receipt>> {
        let mut confirmations = Vec::new();
        for message in Vec::from_iter(messages) {
            confirmations.push(self.enqueue(message).await);
        }
        let mut results = Vec::with_capacity(confirmations.len());
        for confirmation in confirmations {
            results.push(async { confirmation?.await }.await);
        }
        results
    }

    /// Publishes a message without waiting for the broker. `Ok` says only that it is on its way: a later failure is
    /// logged. [`Client::shutdown`](crate::Client::shutdown) waits for such messages.
    pub async fn publish_one_way(&self, message: Message) -> Result<()> {
        self.enqueue(message).await.map(drop)
    }

    /// Stores `message` out of the listeners' sight, runs the [`Executor`](crate::Executor) of that id with
    /// `parameter`, and releases or discards the message as it says. The publisher must be transactional in the YAML.
    ///
    /// An error means that the executor has not run.
    pub async fn publish_in_transaction<P: Send + 'static>(
        &self,
        executor: &str,
        message: Message,
        parameter: P,
    ) -> Result<TransactionReceipt> {
        let half = Envelope { executor: executor.to_owned(), ..Envelope::outgoing(message) };
        let span =
            tracing::info_span!("transaction", publisher = ?self.name(), topic = ?half.message.topic, id = half.id);
        let transactions = self.admit(&half).and_then(|started| match &started.transactions {
            None => Err(ErrorKind::Config.because(format_args!(
                "the publisher {:?} needs `transactional: true` or `messageType: TRANSACTION`",
                self.name()
            ))),
            Some(_) if half.due_ms != 0 => {
                Err(ErrorKind::InvalidMessage.because("a transactional message cannot be delayed"))
            }
            Some(transactions) => Ok(transactions),
        });
        match transactions {
            Ok(transactions) => transactions.run(half, Box::new(parameter)).instrument(span).await,
            Err(error) => Err(error.about(&half.into())),
        }
    }

    fn admit(&self, envelope: &Envelope) -> Result<&Started> {
        properties::check(&envelope.message, &self.entry)?;
        self.started.get().ok_or_else(|| ErrorKind::Closed.because("the client has not started"))
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Publisher").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// The broker's answer to one message. The message goes out whether or not this is awaited.
#[derive(Debug)]
#[must_use = "only this tells whether the broker has the message"]
pub struct Confirmation {
    pending: Pending,
    span: Span,
}

impl Future for Confirmation {
    type Output = Result<Receipt>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { pending, span } = self.get_mut();
        span.in_scope(|| Pin::new(pending).poll(context).map_ok(Receipt::of))
    }
}
