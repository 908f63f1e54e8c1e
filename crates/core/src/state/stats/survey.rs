//! Copies out the reports that an operator asks for, one object at a time.

use std::sync::Arc;

use bytes::Bytes;
use junctionmq_log::Span;
use junctionmq_message::Timestamp;

use crate::model::queue::Queue;
use crate::model::{Namespace, ObjectId};
use crate::state::Core;
use crate::{
    BindingReport, ChannelId, ChannelReport, ConnectionReport, ConsumerId, ConsumerReport, Contact, Count,
    ExchangeReport, ExchangeSpec, Lifetime, Load, Meter, ProducerReport, QueueReport, Sharing, Totals,
};

/// What there is to report on.
impl Core {
    pub fn names(&self, namespace: &str) -> Option<(ObjectId, &Namespace)> {
        self.model.namespace_id(namespace).map(|id| (id, &self.model.namespaces[&id]))
    }

    pub fn connection_numbers(&self, wanted: impl Fn(&Contact) -> bool) -> Vec<u64> {
        self.stats.connections.iter().filter(|(_, known)| wanted(&known.contact)).map(|(number, _)| *number).collect()
    }

    pub fn listed_channels(&self, connection: u64) -> Vec<ChannelId> {
        self.stats.connections.get(&connection).into_iter().flat_map(|known| known.channels.keys()).copied().collect()
    }

    pub fn consumers_of_channel(&self, id: ChannelId) -> Vec<ConsumerId> {
        self.channels.get(&id).map(|channel| channel.consumers.clone()).unwrap_or_default()
    }

    pub fn consumers_of_queue(&self, id: ObjectId) -> Vec<ConsumerId> {
        self.desks.get(&id).into_iter().flat_map(|desk| &desk.consumers).copied().collect()
    }
}

/// Each report has history from `since` on.
impl Core {
    fn meter(&self, namespace: ObjectId, id: ObjectId) -> Option<&Meter> {
        self.stats.spaces.get(&namespace)?.objects.get(&id)
    }

    pub fn queue_report(&mut self, id: ObjectId, since: Timestamp) -> Option<QueueReport> {
        self.share_out();
        self.sample_queue(id);
        let (queue, desk) = (self.model.queues.get(&id)?, self.desks.get(&id));
        let meter = self.meter(queue.namespace, id);
        let first = desk.and_then(|desk| desk.consumers.first()).copied();
        let sole = first.filter(|first| self.consumers.get(first).is_some_and(|it| it.spec.sharing == Sharing::Sole));
        let mut report = QueueReport {
            name: queue.name.clone(),
            kind: queue.rules.kind,
            spec: queue.spec.clone(),
            policies: queue.policies.clone(),
            subscription: queue.subscription.clone(),
            owner: self.owners.get(&id).and_then(|session| self.contact(*session)).cloned(),
            ready: Load::default(),
            unsettled: Load::default(),
            persistent: Load::default(),
            memory_bytes: size_of::<Queue>() as u64,
            consumers: desk.map_or(0, |desk| desk.consumers.len()),
            paused: self.model.is_paused(id),
            has_room: desk.is_some_and(|desk| !desk.line.is_empty()),
            only_consumer: desk.and_then(|desk| desk.active).or(sole).and_then(|id| self.consumer_tag(id)),
            last_used: meter.map_or(0, Meter::active_until).max(desk.map_or(0, |desk| desk.last_used)).min(self.now),
            meter: meter.map(|meter| meter.since(since)).unwrap_or_default(),
        };
        for lane in &queue.lanes {
            let (persistent, memory_bytes) = lane.footprint();
            report.ready += Load { messages: lane.ready, bytes: lane.ready_bytes };
            report.unsettled += lane.leased;
            report.persistent += persistent;
            report.memory_bytes += memory_bytes;
        }
        Some(report)
    }

    /// Where the oldest message of a queue's first lane is, and its record if that is in memory.
    pub fn head_message(&mut self, id: ObjectId) -> Option<(Span, Option<Bytes>)> {
        let lanes = &mut self.model.queues.get_mut(&id)?.lanes;
        let entry = lanes.iter_mut().find_map(|lane| lane.entry(lane.next_live(0)?, &mut self.model.pager))?;
        Some((entry.span, self.journal.cached(entry.span)))
    }

    /// A namespace's own id stands for its default exchange.
    pub fn exchange_report(&mut self, id: ObjectId, since: Timestamp) -> Option<ExchangeReport> {
        self.share_out();
        let (namespace, name, spec) = match self.model.exchanges.get(&id) {
            Some(exchange) => (exchange.namespace, exchange.name.clone(), exchange.spec.clone()),
            None => (id, "".into(), ExchangeSpec { durable: true, ..ExchangeSpec::new("direct") }),
        };
        let feeds_topic = self.model.namespaces.get(&namespace)?.topics.contains_key(&name);
        let meter = self.meter(namespace, id).map(|meter| meter.since(since)).unwrap_or_default();
        let policies = self.model.exchanges.get(&id).map(|exchange| exchange.policies.clone()).unwrap_or_default();
        Some(ExchangeReport { name, spec, policies, feeds_topic, meter })
    }

    pub fn binding_report(&self, id: ObjectId) -> Option<BindingReport> {
        let source = &self.model.exchanges[self.model.binding_sources.get(&id)?];
        let binding = &source.bindings[&id];
        let queue = self.model.queues.get(&binding.destination);
        Some(BindingReport {
            source: source.name.clone(),
            destination: queue.map_or_else(|| &self.model.exchanges[&binding.destination].name, |it| &it.name).clone(),
            to_queue: queue.is_some(),
            key: binding.key.clone(),
            arguments: binding.arguments.clone(),
        })
    }

    pub fn connection_report(&mut self, number: u64, since: Timestamp) -> Option<ConnectionReport> {
        self.share_out();
        let connection = self.stats.connections.get(&number)?;
        let sessions = || connection.sessions.iter().filter_map(|id| self.sessions.get(id));
        Some(ConnectionReport {
            contact: connection.contact.clone(),
            channels: connection.channels.len(),
            consumers: sessions().map(|session| session.consumers).sum(),
            blocked: self.is_disk_full() && sessions().any(|session| session.awaits_room),
            meter: connection.meter.since(since),
        })
    }

    pub fn channel_report(&mut self, id: ChannelId, since: Timestamp) -> Option<ChannelReport> {
        self.share_out();
        let channel = self.channels.get(&id)?;
        let connection = self.connection(channel.session)?;
        let (label, meter) = &**connection.channels.get(&id)?;
        Some(ChannelReport {
            contact: connection.contact.clone(),
            label: label.clone(),
            consumers: channel.consumers.len(),
            unsettled: channel.leases.len(),
            shared_prefetch: channel.shared_prefetch,
            meter: meter.since(since),
        })
    }

    /// What a consumer's client calls it.
    pub fn consumer_tag(&self, id: ConsumerId) -> Option<Arc<str>> {
        let consumer = self.consumers.get(&id)?;
        let of_channel = || self.connection(consumer.session)?.channels.get(&consumer.channel)?.0.consumer_tag.clone();
        consumer.spec.tag.clone().or_else(of_channel)
    }

    pub fn consumer_report(&self, id: ConsumerId) -> Option<ConsumerReport> {
        let consumer = self.consumers.get(&id)?;
        let connection = self.connection(consumer.session)?;
        Some(ConsumerReport {
            contact: connection.contact.clone(),
            channel: connection.channels.get(&consumer.channel)?.0.clone(),
            tag: self.consumer_tag(id).unwrap_or_default(),
            queue: self.model.queues[&consumer.queue].name.clone(),
            spec: consumer.spec.clone(),
            unsettled: consumer.held,
            single_active: self.desks[&consumer.queue].active.map(|active| active == id),
        })
    }

    pub fn producer_reports(&mut self, number: u64, since: Timestamp) -> Option<Vec<ProducerReport>> {
        self.share_out();
        let connection = self.stats.connections.get(&number)?;
        let topics = &self.model.namespaces.get(&connection.namespace)?.topics;
        let reports = connection.destinations.iter().filter_map(|(id, (last_published, meter))| {
            let (kind, name) = match (self.model.exchanges.get(id), self.model.queues.get(id)) {
                (Some(exchange), _) if topics.contains_key(&exchange.name) => ("topic", &exchange.name),
                (Some(exchange), _) => ("exchange", &exchange.name),
                (None, queue) => queue.map(|it| (if it.is_hidden() { "exchange" } else { "queue" }, &it.name))?,
            };
            let (contact, last_published) = (connection.contact.clone(), *last_published);
            Some(ProducerReport { contact, kind, destination: name.clone(), last_published, meter: meter.since(since) })
        });
        Some(reports.collect())
    }

    pub fn add_namespace_totals(&self, id: ObjectId, since: Timestamp, totals: &mut Totals) {
        let Some(names) = self.model.namespaces.get(&id) else { return };
        totals.queues += names.queues.len();
        totals.exchanges += names.exchanges.len() + 1;
        if let Some(space) = self.stats.spaces.get(&id) {
            totals.meter += &space.whole.since(since);
            totals.churn += &space.churn.since(since);
            for (protocol, meter) in &space.protocols {
                totals.protocols.entry(protocol).or_default().meter += &meter.since(self.now);
            }
        }
    }

    pub fn add_connection_totals(&self, number: u64, totals: &mut Totals) {
        let Some(connection) = self.stats.connections.get(&number) else { return };
        let consumers: usize = connection.sessions.iter().filter_map(|id| Some(self.sessions.get(id)?.consumers)).sum();
        totals.channels += connection.channels.len();
        totals.consumers += consumers;
        let share = totals.protocols.entry(connection.contact.protocol).or_default();
        share.connections += 1;
        share.publishers += usize::from(connection.meter.total(Count::Published) > 0);
        share.consumers += consumers;
    }

    pub fn lifetime(&mut self) -> Lifetime {
        self.share_out();
        Lifetime { disk_full: self.is_disk_full(), ..self.stats.lifetime.clone() }
    }
}
