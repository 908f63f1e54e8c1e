//! A running client: its tasks, and the order in which they end.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::backend::{self, Intake};
use crate::builder::find_publisher;
use crate::config::Entry;
use crate::engine::{Dispatcher, Handler, Outbox, Transactions, keep_open};
use crate::{ClientBuilder, Config, ErrorKind, Publisher, Result};

/// What connections get for their last acknowledgements when the time for work has run out.
const TIME_TO_CLOSE: Duration = Duration::from_secs(3);

/// The publishers and subscribers of one [`Config`], connected. Lost connections are made again by themselves.
///
/// End it with [`shutdown`](Self::shutdown). Dropping it cuts its connections, and the broker then delivers again
/// whatever its listeners had in hand.
#[must_use = "dropping it disconnects"]
pub struct Client {
    publishers: BTreeMap<String, Publisher>,
    dispatchers: Vec<Arc<Dispatcher>>,
    transactions: Vec<Arc<Transactions>>,
    outboxes: Vec<Arc<Outbox>>,
    intakes: Vec<CancellationToken>,
    workers: JoinSet<()>,
    connections: JoinSet<()>,
    shutdown_timeout: Duration,
    #[cfg(feature = "embedded")]
    embedded: backend::embedded::Brokers,
}

impl Client {
    /// Begins a client, to which listeners and executors are then added.
    pub fn builder(config: Config) -> ClientBuilder {
        ClientBuilder::new(config)
    }

    /// The publisher of that name.
    pub fn publisher(&self, name: &str) -> Result<Publisher> {
        find_publisher(&self.publishers, name)
    }

    /// Finishes the work in hand, and disconnects.
    ///
    /// Running listeners and transactions finish, and may still publish. Messages that no listener has begun go back to
    /// the broker. Then everything that was published is confirmed. What takes longer than `shutdownTimeout` is cut
    /// off, and reported as [`ErrorKind::Unfinished`].
    pub async fn shutdown(mut self) -> Result<()> {
        let limit = self.shutdown_timeout;
        let deadline = Instant::now() + limit;
        self.dispatchers.iter().for_each(|dispatcher| dispatcher.stop());
        let work = async {
            while self.workers.join_next().await.is_some() {}
            for transactions in &self.transactions {
                transactions.close().await;
            }
        };
        let has_worked = timeout_at(deadline, work).await.is_ok();
        self.workers.abort_all();
        self.intakes.iter().for_each(CancellationToken::cancel);
        self.outboxes.iter().for_each(|outbox| outbox.close());
        let closing = async { while self.connections.join_next().await.is_some() {} };
        let _ = timeout(TIME_TO_CLOSE.max(deadline - Instant::now()), closing).await;
        let has_sent = self.outboxes.iter().all(|outbox| outbox.is_finished());
        self.connections.shutdown().await;
        #[cfg(feature = "embedded")]
        self.embedded.stop().await;
        match (has_worked, has_sent) {
            (true, true) => Ok(()),
            (false, _) => Err(ErrorKind::Unfinished.because(format_args!(
                "a listener or an executor was still running after {limit:?}; its message will come again"
            ))),
            (true, false) => {
                Err(ErrorKind::Unfinished.because(format_args!("messages were still unconfirmed after {limit:?}")))
            }
        }
    }

    pub(crate) fn new(publishers: BTreeMap<String, Publisher>) -> Self {
        Self {
            publishers,
            dispatchers: Vec::new(),
            transactions: Vec::new(),
            outboxes: Vec::new(),
            intakes: Vec::new(),
            workers: JoinSet::new(),
            connections: JoinSet::new(),
            shutdown_timeout: Duration::ZERO,
            #[cfg(feature = "embedded")]
            embedded: Default::default(),
        }
    }

    /// The entry to connect with. An embedded broker is started for it.
    pub(crate) async fn reach(&mut self, entry: &Arc<Entry>) -> Result<Arc<Entry>> {
        self.shutdown_timeout = self.shutdown_timeout.max(entry.broker.shutdown_timeout);
        #[cfg(feature = "embedded")]
        if entry.broker.kind == crate::config::Kind::Embedded {
            return Ok(Arc::new(Entry { broker: self.embedded.reach(&entry.broker).await?, ..Entry::clone(entry) }));
        }
        Ok(entry.clone())
    }

    pub(crate) async fn open_outbox(
        &mut self,
        entry: &Arc<Entry>,
        checks: Option<Arc<Dispatcher>>,
    ) -> Result<Arc<Outbox>> {
        let outbox = Outbox::new(entry.clone());
        let first = backend::open_sender(outbox.clone(), checks.clone()).await?;
        let own = outbox.clone();
        let sending = async move {
            let open =
                || async { backend::open_sender(own.clone(), checks.clone()).await.inspect(|_| own.set_trouble(None)) };
            tokio::select! {
                () = keep_open(first, open, |error| own.rewind(error), || own.finished()) => {}
                () = own.expire() => {}
            }
        };
        self.connections.spawn(sending.instrument(tracing::info_span!(parent: None, "sender", name = ?entry.name)));
        self.outboxes.push(outbox.clone());
        Ok(outbox)
    }

    pub(crate) async fn open_intake(&mut self, intake: Arc<Intake>) -> Result<()> {
        let first = backend::open_receiver(intake.clone()).await?;
        let span = tracing::info_span!(parent: None, "receiver", name = ?intake.entry.name);
        self.intakes.push(intake.closing.clone());
        let receiving = async move {
            keep_open(first, || backend::open_receiver(intake.clone()), |_| {}, || intake.closing.cancelled()).await;
        };
        self.connections.spawn(receiving.instrument(span));
        Ok(())
    }

    pub(crate) fn begin_checks(&mut self, entry: &Entry, checks: Arc<Dispatcher>, transactions: Arc<Transactions>) {
        self.transactions.push(transactions.clone());
        self.begin_work(entry.concurrency, checks, transactions);
    }

    pub(crate) fn begin_work(&mut self, workers: usize, jobs: Arc<Dispatcher>, handler: Arc<impl Handler>) {
        for _ in 0..workers {
            self.workers.spawn(jobs.clone().work(handler.clone()));
        }
        self.dispatchers.push(jobs);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.dispatchers.iter().for_each(|dispatcher| dispatcher.stop());
        self.outboxes.iter().for_each(|outbox| outbox.abandon());
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("publishers", &self.publishers.keys()).finish_non_exhaustive()
    }
}
