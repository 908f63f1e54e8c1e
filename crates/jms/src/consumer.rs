//! A JMS consumer, which may read many of the core's queues: those that it lists or matches, and one for its topics.
//!
//! Each has a channel of its own, so tags, credit and settlement need no thought of which queue a message came from.
//! The front end passes it that channel's `Name`, `Cancelled` and `Browsed` events.

use std::collections::HashMap;
use std::sync::Arc;

use junctionmq_core::{
    ChannelId, ConsumerId, ConsumerSpec, DeleteIf, Delivery, Locked, NameChange, QueueSpec, Resource, Right, Sharing,
    Subscription, Watch,
};
use junctionmq_selector::{Dialect, Selector};

use crate::destination::{SUBSCRIBER_PREFIX, is_subscription};
use crate::names::matching_queues;
use crate::{Destination, Durable, Error, ErrorKind, Kind, ensure};

/// Parses a client's selector. A blank one means none.
pub fn parse_selector(text: Option<&str>, dialect: Dialect) -> Result<Option<Selector>, Error> {
    let selector = text.filter(|text| !text.trim().is_empty()).map(|text| Selector::parse(text, dialect));
    selector.transpose().map_err(|error| ErrorKind::InvalidSelector.because(error))
}

/// How a consumer reads.
#[derive(Debug, Clone, Default)]
pub struct ConsumerOptions<'a> {
    /// Takes only the messages that match.
    pub selector: Option<Selector>,
    /// Leaves out what was sent to a topic with this [origin](junctionmq_message::Envelope::origin).
    pub no_local: Option<&'a str>,
    /// The durable subscription to read. Its destinations must be topics.
    pub durable: Option<Durable<'a>>,
    /// The first exclusive consumer of a queue gets all its messages.
    pub exclusive: bool,
    /// A consumer gets messages only while all of higher priority are busy.
    pub priority: i32,
    /// Gets copies of what its queues hold now.
    pub browse: bool,
    /// Deliveries are settled as they are handed over.
    pub auto_ack: bool,
}

/// A running consumer. Closing its channel ends it.
#[derive(Debug)]
pub struct Consumer {
    channel: ChannelId,
    /// The queues and wildcards that it was given.
    queues: Vec<Destination>,
    /// The topics and wildcards that it was given, in order of name.
    topics: Vec<Destination>,
    /// How it reads each of `queues`.
    spec: ConsumerSpec,
    /// The core's consumer of each queue that it reads.
    readers: HashMap<Arc<str>, ConsumerId>,
    /// The core's consumer of the queue that `topics` feed.
    subscriber: Option<ConsumerId>,
    is_watching: bool,
    browsed_queues: usize,
}

impl Consumer {
    /// Starts a consumer on a new channel, creating the destinations that are missing. If this fails, close the channel.
    pub fn start<R>(
        core: &mut Locked<'_, R>,
        channel: ChannelId,
        destinations: &[Destination],
        options: ConsumerOptions<'_>,
    ) -> Result<Self, Error> {
        destinations.iter().try_for_each(|destination| check_suits(destination, &options))?;
        destinations.iter().try_for_each(|destination| ensure(core, destination))?;
        let (mut topics, queues): (Vec<_>, _) = destinations.iter().cloned().partition(|one| one.kind.is_topic());
        topics.sort();

        let mut spec = ConsumerSpec::default();
        (spec.auto_ack, spec.browse, spec.priority) = (options.auto_ack, options.browse, options.priority);
        spec.selector = options.selector.clone();
        spec.sharing = if options.exclusive { Sharing::Preferred } else { Sharing::Shared };
        let readers = HashMap::new();
        let mut consumer =
            Self { channel, queues, topics, spec, readers, subscriber: None, is_watching: false, browsed_queues: 0 };

        for queue in consumer.queues.clone() {
            if !queue.is_wildcard() {
                consumer.read(core, queue.name.into())?;
            } else if options.browse {
                matching_queues(core, &queue)?.into_iter().try_for_each(|queue| consumer.read(core, queue))?;
            } else {
                consumer.watch(core);
            }
        }
        if !consumer.topics.is_empty() {
            consumer.subscriber = Some(consumer.subscribe(core, options)?);
        }
        Ok(consumer)
    }

    fn read<R>(&mut self, core: &mut Locked<'_, R>, queue: Arc<str>) -> Result<(), Error> {
        if !self.readers.contains_key(&queue) {
            let reader = core.consume(self.channel, &queue, self.spec.clone())?;
            self.readers.insert(queue, reader);
        }
        Ok(())
    }

    fn watch<R>(&mut self, core: &mut Locked<'_, R>) {
        if !std::mem::replace(&mut self.is_watching, true) {
            core.watch(self.channel, Watch::SharedQueues);
        }
    }

    /// The selector applies as messages are published, so what it leaves out is never stored.
    fn subscribe<R>(&self, core: &mut Locked<'_, R>, options: ConsumerOptions<'_>) -> Result<ConsumerId, Error> {
        let mut subscription = Subscription {
            topics: self.topics.iter().map(|topic| topic.name.clone()).collect(),
            selector: options.selector,
            except_origin: options.no_local.map(str::to_owned),
            reader: None,
        };
        core.screen(&mut subscription)?;
        let mut spec = ConsumerSpec::default();
        (spec.auto_ack, spec.sharing) = (options.auto_ack, Sharing::Sole);
        if let Some(durable) = options.durable {
            let queue = durable.open(core, subscription)?;
            return Ok(core.on_behalf(|core| core.consume(self.channel, &queue, spec))?);
        }
        let mut queue = QueueSpec::jms();
        (queue.exclusive, queue.auto_delete) = (true, true);
        core.on_behalf(|core| {
            let queue = core.declare_unnamed_queue(SUBSCRIBER_PREFIX, queue)?.name;
            let started = core.subscribe(&queue, subscription).and_then(|()| core.consume(self.channel, &queue, spec));
            if started.is_err() {
                core.delete_queue(&queue, DeleteIf::default())?;
            }
            Ok(started?)
        })
    }

    /// Stops deliveries. Those that were made stay with the channel, unsettled.
    pub fn stop<R>(&mut self, core: &mut Locked<'_, R>) {
        self.queues.clear();
        self.readers.drain().map(|(_, reader)| reader).chain(self.subscriber.take()).for_each(|id| core.cancel(id));
    }

    /// Starts reading a new queue if it is one that the consumer wants.
    pub fn on_name<R>(&mut self, core: &mut Locked<'_, R>, change: &NameChange) {
        if change.exists && self.queues.iter().any(|queue| queue.covers_queue(&change.name)) {
            // It may be gone again, or have a sole consumer. Neither is this client's fault, or stops its other queues.
            let _ = self.read(core, change.name.clone());
        }
    }

    /// Notes that one of its queues was deleted. It reads that name again when it is back.
    ///
    /// An error says that its subscription or its permission is gone, and is for the client.
    pub fn on_cancelled<R>(&mut self, core: &mut Locked<'_, R>, reader: ConsumerId) -> Result<(), Error> {
        if self.subscriber.take_if(|subscriber| *subscriber == reader).is_some() {
            return Err(ErrorKind::InvalidDestination.because("the subscription was deleted, or may no longer be read"));
        }
        let lost = self.readers.extract_if(|_, other| *other == reader).next();
        if !self.spec.browse {
            self.watch(core);
        }
        let named =
            lost.filter(|(name, _)| self.queues.iter().any(|queue| queue.name == **name && !queue.kind.is_temporary()));
        Ok(named.map_or(Ok(()), |(name, _)| core.permit(Right::Read, Resource::Queue(&name)))?)
    }

    /// Notes that one of its queues has been browsed to the end, and tells whether all have.
    pub fn on_browsed(&mut self) -> bool {
        self.browsed_queues += 1;
        self.browsed_queues >= self.readers.len()
    }

    /// The destination that a delivery reports: the queue that it was in, or the topic that it was sent to.
    pub fn destination_of(&self, delivery: &Delivery, exchange: &str) -> Destination {
        if !is_subscription(&delivery.queue) || self.topics.is_empty() {
            let listed = self.queues.iter().find(|queue| queue.name == *delivery.queue);
            return Destination::new(listed.map_or(Kind::Queue, |queue| queue.kind), &*delivery.queue);
        }
        // A message that came through a binding between exchanges names the one that it was sent to.
        let named = self.topics.iter().find(|topic| topic.name == exchange);
        let listed = named.or(self.topics.first().filter(|_| !self.topics.iter().any(Destination::is_wildcard)));
        listed.cloned().unwrap_or_else(|| Destination::new(Kind::Topic, exchange))
    }
}

fn check_suits(destination: &Destination, options: &ConsumerOptions<'_>) -> Result<(), Error> {
    let rule = if options.durable.is_some() && destination.kind != Kind::Topic {
        "a durable subscription needs a topic that is not temporary"
    } else if options.browse && destination.kind.is_topic() {
        "a browser needs a queue"
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidDestination.because(format!("{rule}, not {destination}")))
}
