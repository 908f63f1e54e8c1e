//! How front ends tell the core who their clients are, and how an operator reads that and the rest.
//!
//! A list takes the core for one slice of its items at a time, so it is not of one instant. A long one blocks its
//! thread. Each report's meter has history back to `since`, and always enough for its rates.

use std::sync::Arc;

use foldhash::HashSet;
use junctionmq_message::{Table, Timestamp};

use crate::model::{Namespace, ObjectId};
use crate::state::Core;
use crate::{
    BindingReport, ChannelId, ChannelLabel, ChannelReport, Client, ConnectionReport, ConsumerReport, Contact, Count,
    ExchangeReport, Lifetime, Locked, Meter, Operator, ProducerReport, QueueReport, Subscription, Target, TlsTerms,
    Totals,
};

/// How many objects are looked at in one hold of the core.
const SLICE: usize = 256;
/// A larger message is not read only for its timestamp.
const MAX_PEEKED_BYTES: u32 = 256 << 10;

impl Client {
    /// Records that the socket speaks TLS. Call it before the connection is [introduced](Locked::introduce).
    pub fn note_tls(&self, terms: TlsTerms) {
        self.socket.tls.get_or_init(|| terms);
    }
}

/// What operators are shown of a client.
impl<R> Locked<'_, R> {
    /// Lists `client`'s connection until every session that introduced it has ended.
    pub fn introduce(&mut self, client: &Client, protocol: &'static str) {
        self.core.introduce(self.session, client, protocol);
    }

    /// Records what the client says of itself, and what its handshake agreed on.
    pub fn describe_client(&mut self, properties: Table, terms: Table) {
        self.core.describe_client(self.session, properties, terms);
    }

    /// Lists a channel and its consumers, if they are not listed yet, and changes its label.
    pub fn label_channel(&mut self, channel: ChannelId, change: impl FnOnce(&mut ChannelLabel)) {
        if let Some(label) = self.core.label_channel(channel) {
            change(label);
        }
    }

    /// Counts what only the front end knows of: confirms and returned messages.
    pub fn count(&mut self, channel: ChannelId, count: Count, times: u64) {
        self.core.count(channel, count, times);
    }

    /// The reason that an operator gave for [closing](crate::Closed::Operator) the session.
    pub fn farewell(&mut self) -> Option<String> {
        self.core.take_farewell(self.session)
    }
}

/// Queues, exchanges and bindings. A namespace that does not exist has none.
impl Operator {
    fn in_slices<I: Copy, T>(&self, ids: &[I], mut report: impl FnMut(&mut Core, I) -> Option<T>) -> Vec<T> {
        let mut reports = Vec::with_capacity(ids.len());
        for slice in ids.chunks(SLICE) {
            let mut core = self.engine.lock();
            reports.extend(slice.iter().filter_map(|id| report(&mut core, *id)));
        }
        reports
    }

    fn pick<T: Default>(&self, namespace: &str, pick: impl FnOnce(&Core, ObjectId, &Namespace) -> Option<T>) -> T {
        let core = self.engine.lock();
        core.names(namespace).and_then(|(id, names)| pick(&core, id, names)).unwrap_or_default()
    }

    fn queue_ids(&self, namespace: &str, name: Option<&str>) -> Vec<ObjectId> {
        self.pick(namespace, |_, _, names| match name {
            Some(name) => names.queues.get(name).map(|id| vec![*id]),
            None => Some(names.queues.values().copied().collect()),
        })
    }

    fn exchange_ids(&self, namespace: &str, name: Option<&str>) -> Vec<ObjectId> {
        self.pick(namespace, |_, default, names| match name {
            Some("") => Some(vec![default]),
            Some(name) => names.exchanges.get(name).map(|id| vec![*id]),
            None => Some(names.exchanges.values().copied().chain([default]).collect()),
        })
    }

    /// A namespace's queues in the order of their names, or only the one called `name`.
    pub fn queue_reports(&self, namespace: &str, name: Option<&str>, since: Timestamp) -> Vec<QueueReport> {
        let mut reports = self.in_slices(&self.queue_ids(namespace, name), |core, id| core.queue_report(id, since));
        reports.sort_by_cached_key(|report| report.name.clone());
        reports
    }

    /// When the oldest message of a queue was sent, by its sender's clock. This may read the disk.
    pub fn head_timestamp(&self, namespace: &str, queue: &str) -> Option<Timestamp> {
        let id = *self.queue_ids(namespace, Some(queue)).first()?;
        let (span, cached) = self.engine.lock().head_message(id).filter(|(span, _)| span.len <= MAX_PEEKED_BYTES)?;
        let stored = cached.or_else(|| self.engine.reader.read(&[span]).pop()?.ok())?;
        let message = crate::model::record::stored_message(&stored);
        self.options().formats.of(&message).ok()?.view(&message).ok()?.sent
    }

    /// A namespace's exchanges in the order of their names, or only the one called `name`.
    pub fn exchange_reports(&self, namespace: &str, name: Option<&str>, since: Timestamp) -> Vec<ExchangeReport> {
        let ids = self.exchange_ids(namespace, name);
        let mut reports = self.in_slices(&ids, |core, id| core.exchange_report(id, since));
        reports.sort_by_cached_key(|report| report.name.clone());
        reports
    }

    /// The bindings from the exchange `source`, or from any.
    pub fn bindings_from(&self, namespace: &str, source: Option<&str>) -> Vec<BindingReport> {
        let own = |core: &mut Core, id| Some(Vec::from_iter(core.model.exchanges.get(&id)?.bindings.keys().copied()));
        let ids = self.in_slices(&self.exchange_ids(namespace, source), own).concat();
        self.in_slices(&ids, |core, id| core.binding_report(id))
    }

    /// How the default exchange reaches every queue, or the one called `name`, in the form of bindings.
    pub fn default_bindings(&self, namespace: &str, name: Option<&str>) -> Vec<BindingReport> {
        self.in_slices(&self.queue_ids(namespace, name), |core, id| {
            let destination = core.model.queues.get(&id)?.name.clone();
            Some(BindingReport {
                source: "".into(),
                key: destination.to_string(),
                destination,
                to_queue: true,
                arguments: Table::new(),
            })
        })
    }

    /// The bindings that lead to a queue or exchange.
    pub fn bindings_to(&self, namespace: &str, destination: Target<'_>) -> Vec<BindingReport> {
        let ids = self.pick(namespace, |core, _, names| {
            Some(Vec::from_iter(match destination {
                Target::Queue(name) => core.model.queues[names.queues.get(name)?].incoming.iter().copied(),
                Target::Exchange(name) => core.model.exchanges[names.exchanges.get(name)?].incoming.iter().copied(),
            }))
        });
        self.in_slices(&ids, |core, id| core.binding_report(id))
    }

    /// The queues that are subscribed to the exchange `source`, by its name or by a wildcard.
    pub fn subscribers(&self, namespace: &str, source: &str) -> Vec<(Arc<str>, Arc<Subscription>)> {
        let mut ids = self.pick(namespace, |_, _, names| {
            let mut ids = Vec::new();
            names.subscribers.visit(source, |queue| ids.push(queue));
            Some(ids)
        });
        ids.sort_unstable();
        ids.dedup();
        self.in_slices(&ids, |core, id| {
            core.model.queues.get(&id).and_then(|queue| Some((queue.name.clone(), queue.subscription.clone()?)))
        })
    }

    /// A queue's consumers, oldest first.
    pub fn consumers_of_queue(&self, namespace: &str, queue: &str) -> Vec<ConsumerReport> {
        let ids = self.pick(namespace, |core, _, names| Some(core.consumers_of_queue(*names.queues.get(queue)?)));
        self.in_slices(&ids, |core, id| core.consumer_report(id))
    }
}

/// Clients, in the order that they came. `wanted` picks connections while the core is held, so it must be quick.
impl Operator {
    fn connection_numbers(&self, wanted: impl Fn(&Contact) -> bool) -> Vec<u64> {
        self.engine.lock().connection_numbers(wanted)
    }

    fn channel_ids(&self, wanted: impl Fn(&Contact) -> bool) -> Vec<ChannelId> {
        self.in_slices(&self.connection_numbers(wanted), |core, number| Some(core.listed_channels(number))).concat()
    }

    /// The connections of every protocol.
    pub fn connections(&self, wanted: impl Fn(&Contact) -> bool, since: Timestamp) -> Vec<ConnectionReport> {
        self.in_slices(&self.connection_numbers(wanted), |core, number| core.connection_report(number, since))
    }

    /// Their channels.
    pub fn channels(&self, wanted: impl Fn(&Contact) -> bool, since: Timestamp) -> Vec<ChannelReport> {
        self.in_slices(&self.channel_ids(wanted), |core, id| core.channel_report(id, since))
    }

    /// Their consumers of queues.
    pub fn consumers(&self, wanted: impl Fn(&Contact) -> bool) -> Vec<ConsumerReport> {
        let ids = self.in_slices(&self.channel_ids(wanted), |core, id| Some(core.consumers_of_channel(id))).concat();
        self.in_slices(&ids, |core, id| core.consumer_report(id))
    }

    /// The places that they publish to.
    pub fn producers(&self, wanted: impl Fn(&Contact) -> bool, since: Timestamp) -> Vec<ProducerReport> {
        let numbers = self.connection_numbers(wanted);
        self.in_slices(&numbers, |core, number| core.producer_reports(number, since)).into_iter().flatten().collect()
    }

    /// Closes connections, and returns how many. A client whose protocol has a farewell is told `reason`.
    pub fn close_connections(&self, wanted: impl Fn(&Contact) -> bool, reason: Option<&str>) -> usize {
        let numbers = self.connection_numbers(wanted);
        numbers.into_iter().filter(|number| self.engine.lock().close_connection(*number, reason)).count()
    }
}

/// Sums.
impl Operator {
    fn sample(&self) {
        let slices = self.engine.lock().unsampled_slices();
        (0..slices).for_each(|_| self.engine.lock().sample_slice());
    }

    /// A namespace's traffic, and the depth of its queues.
    pub fn namespace_meter(&self, namespace: &str, since: Timestamp) -> Meter {
        self.sample();
        let mut totals = Totals::default();
        let core = self.engine.lock();
        core.names(namespace).into_iter().for_each(|(id, _)| core.add_namespace_totals(id, since, &mut totals));
        totals.meter
    }

    /// Sums over some namespaces.
    pub fn totals(&self, namespaces: &[String], since: Timestamp) -> Totals {
        self.sample();
        let (wanted, mut totals): (HashSet<_>, _) =
            (namespaces.iter().map(String::as_str).collect(), Totals::default());
        let ids: Vec<_> = {
            let core = self.engine.lock();
            core.model.namespaces.iter().filter(|(_, it)| wanted.contains(&*it.name)).map(|(id, _)| *id).collect()
        };
        ids.into_iter().for_each(|id| self.engine.lock().add_namespace_totals(id, since, &mut totals));
        for slice in self.connection_numbers(|contact| wanted.contains(&*contact.namespace)).chunks(SLICE) {
            let core = self.engine.lock();
            slice.iter().for_each(|number| core.add_connection_totals(*number, &mut totals));
        }
        totals
    }

    /// What the broker has counted since it started.
    pub fn lifetime(&self) -> Lifetime {
        self.engine.lock().lifetime()
    }
}
