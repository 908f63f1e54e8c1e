//! Joins the application's listeners and executors to the YAML's names, and starts them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::backend::{Intake, Source};
use crate::config::Entry;
use crate::engine::{Dispatcher, Executors, Subscriber, Transactions};
use crate::error::unknown_name;
use crate::listener::{self, ExhaustedHandler, Listener};
use crate::store::{self, AnyStore};
use crate::tags::{Subscription, Tags, describe};
use crate::{
    Client, Config, Delivery, Disposal, Error, ErrorKind, Executor, Exhausted, IntoAnswer, MemoryStore, OutcomeStore,
    Publisher, Result, properties,
};

/// A [`Client`] that has not started. A mistake in any call is reported by [`start`](Self::start).
#[must_use = "nothing happens until it is started"]
pub struct ClientBuilder {
    config: Config,
    publishers: BTreeMap<String, Publisher>,
    subscribers: BTreeMap<String, Listeners>,
    executors: Executors,
    on_exhausted: Option<ExhaustedHandler>,
    store: Option<Arc<dyn AnyStore>>,
    mistake: Option<Error>,
}

#[derive(Default)]
struct Listeners {
    by_topic: BTreeMap<String, Vec<(Tags, Listener)>>,
    subscription: Subscription,
}

impl ClientBuilder {
    pub(crate) fn new(config: Config) -> Self {
        let publishers = config.publishers.iter().map(|(name, entry)| (name.clone(), Publisher::new(entry.clone())));
        let (publishers, subscribers, executors) = (publishers.collect(), BTreeMap::new(), Executors::default());
        Self { config, publishers, subscribers, executors, on_exhausted: None, store: None, mistake: None }
    }

    /// The publisher of that name, for listeners and executors to keep. It works once the client has started.
    pub fn publisher(&self, name: &str) -> Result<Publisher> {
        find_publisher(&self.publishers, name)
    }

    /// Has `subscriber` give `listener` the messages of `topic` whose tag is in `tags`: `*`, or `A || B`.
    ///
    /// A subscriber may have many listeners, as long as no message matches two. A panic counts as a failure.
    ///
    /// ```
    /// # use junctionmq_client::{Answer, Client, Config, Delivery, Error};
    /// #[derive(serde::Deserialize)]
    /// struct Order {
    ///     quantity: u32,
    /// }
    ///
    /// async fn reserve(message: Delivery) -> Result<Answer, Error> {
    ///     let order: Order = message.json()?;
    ///     Ok(if order.quantity <= 10 { Answer::Commit } else { Answer::Retry })
    /// }
    ///
    /// # #[tokio::main] async fn main() -> junctionmq_client::Result<()> {
    /// # let config = Config::from_yaml("junctionmq: { broker: embedded, subscribers: [stock] }")?;
    /// let client = Client::builder(config).listen("stock", "PAY_ORDER", "PAID", reserve).start().await?;
    /// # client.shutdown().await }
    /// ```
    pub fn listen<F>(
        mut self,
        subscriber: &str,
        topic: &str,
        tags: &str,
        listener: impl Fn(Delivery) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoAnswer> + Send + 'static,
    {
        let added = self.add_listener(subscriber, topic, tags, listener::erase(listener));
        self.noting(added.map_err(|error| error.within(format_args!("the listener on {topic:?}"))))
    }

    fn add_listener(&mut self, subscriber: &str, topic: &str, tags: &str, listener: Listener) -> Result<()> {
        let known = &self.config.subscribers;
        let entry = known.get(subscriber).ok_or_else(|| unknown_name("subscriber", subscriber, known.keys()))?;
        if let Some(fault) = entry.broker.kind.fault_in_name(topic, false) {
            return Err(ErrorKind::Config.because(format_args!("the topic {fault}")));
        }
        let tags = Tags::parse(tags).map_err(|cause| ErrorKind::Config.because(cause))?;
        let listeners = self.subscribers.entry(subscriber.to_owned()).or_default();
        let all = match listeners.subscription.get(topic) {
            None => tags.clone(),
            Some(earlier) => earlier.joined(&tags).ok_or_else(|| {
                ErrorKind::Conflict.because(format_args!(
                    "its tags {tags} overlap {earlier}, which subscriber {subscriber:?} already listens to; \
                     give it a subscriber in a group of its own"
                ))
            })?,
        };
        listeners.subscription.insert(topic.to_owned(), all);
        listeners.by_topic.entry(topic.to_owned()).or_default().push((tags, listener));
        Ok(())
    }

    /// Registers an executor for [`Publisher::publish_in_transaction`], and for checks, under `id`.
    pub fn executor(mut self, id: &str, executor: impl Executor) -> Self {
        let is_taken = self.executors.by_id.insert(id.to_owned(), Box::new(executor)).is_some();
        let fault = properties::fault_in_name(id).or(is_taken.then_some("is registered twice"));
        self.noting(
            fault
                .map_or(Ok(()), |fault| Err(ErrorKind::Config.because(format_args!("the executor id {id:?} {fault}")))),
        )
    }

    /// Decides what happens to a message that is out of retries. Without a handler, or if it panics, the message is
    /// logged and parked in its group's dead-letter queue.
    pub fn on_exhausted<F>(self, handler: impl Fn(Exhausted) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Disposal> + Send + 'static,
    {
        Self { on_exhausted: Some(Arc::new(move |exhausted| Box::pin(handler(exhausted)))), ..self }
    }

    /// Keeps the outcomes of emulated transactions in `store`, whatever the YAML says.
    pub fn outcome_store(self, store: impl OutcomeStore) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    fn noting(self, result: Result<()>) -> Self {
        Self { mistake: self.mistake.or(result.err()), ..self }
    }

    /// Connects every publisher, and every subscriber that has a listener. Once this returns, the groups get whatever
    /// is published. If it fails, no listener has run.
    pub async fn start(mut self) -> Result<Client> {
        self.mistake.take().map_or_else(|| self.check_groups(), Err)?;
        let (mut client, executors) = (Client::new(self.publishers.clone()), Arc::new(self.executors));
        let (mut publishing, mut listening, memory) = (Vec::new(), Vec::new(), MemoryStore::default());
        for (name, listeners) in self.subscribers {
            let Listeners { by_topic, subscription } = listeners;
            let opening = async {
                let entry = client.reach(&self.config.subscribers[&name]).await?;
                let (outbox, jobs) = (client.open_outbox(&entry, None).await?, Dispatcher::new(entry.ordered));
                client.open_intake(Intake::new(entry, Source::Topics(subscription), jobs.clone())).await?;
                Ok((jobs, Subscriber { outbox, listeners: by_topic, on_exhausted: self.on_exhausted.clone() }))
            };
            listening.push(opening.await.map_err(|error: Error| error.within(format_args!("subscriber {name:?}")))?);
        }
        for (name, publisher) in &self.publishers {
            let opening = async {
                let entry = client.reach(&self.config.publishers[name]).await?;
                let checks = entry.transactional.then(|| Dispatcher::new(false));
                let outbox = client.open_outbox(&entry, checks.clone()).await?;
                let Some(checks) = checks else { return Ok((publisher, outbox, None)) };
                let store = match &self.store {
                    Some(store) => store.clone(),
                    None => store::configured(&entry.broker, &memory).await?,
                };
                if !entry.broker.kind.is_rocketmq() {
                    client.open_intake(Intake::new(entry, Source::Checks, checks.clone())).await?;
                }
                Ok((publisher, outbox.clone(), Some((checks, Transactions::new(outbox, executors.clone(), store)))))
            };
            publishing.push(opening.await.map_err(|error: Error| error.within(format_args!("publisher {name:?}")))?);
        }
        for (publisher, outbox, checking) in &publishing {
            publisher.start(outbox.clone(), checking.as_ref().map(|(_, transactions)| transactions.clone()));
        }
        for (_, outbox, checking) in publishing {
            checking
                .into_iter()
                .for_each(|(checks, transactions)| client.begin_checks(&outbox.entry, checks, transactions));
        }
        for (jobs, subscriber) in listening {
            client.begin_work(subscriber.outbox.entry.concurrency, jobs, Arc::new(subscriber));
        }
        Ok(client)
    }

    /// Members of a group that differ would each discard what another wants.
    fn check_groups(&self) -> Result<()> {
        let wish = |entry: &Entry, listeners: &Listeners| match entry.broadcast {
            true => "broadcast".to_owned(),
            false => {
                let order = if entry.ordered { " in order" } else { "" };
                let has_exchange = entry.broker.kind.has_exchanges();
                let exchange =
                    if has_exchange { format!(" from the exchange {}", entry.exchange) } else { String::new() };
                format!("{}{exchange}{order}", describe(&listeners.subscription))
            }
        };
        let members: Vec<_> =
            self.subscribers.iter().map(|(name, all)| (&self.config.subscribers[name], all)).collect();
        for (place, (one, ours)) in members.iter().enumerate() {
            for (other, theirs) in &members[..place] {
                let (ours, theirs) = (wish(one, ours), wish(other, theirs));
                if one.group == other.group && one.broker.is_same_as(&other.broker) && ours != theirs {
                    return Err(ErrorKind::Conflict.because(format_args!(
                        "the members of group {:?} must subscribe alike, but {:?} takes {theirs} and {:?} takes {ours}",
                        one.group, other.name, one.name
                    )));
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn find_publisher(publishers: &BTreeMap<String, Publisher>, name: &str) -> Result<Publisher> {
    publishers.get(name).cloned().ok_or_else(|| unknown_name("publisher", name, publishers.keys()))
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClientBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
