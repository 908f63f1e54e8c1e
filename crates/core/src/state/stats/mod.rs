//! Counts what clients do. None of it is stored.
//!
//! A publish, delivery or acknowledgement adds to one tally, which is one look-up. Once a second, and before a
//! report, the tallies are shared out among the meters of their queues, exchanges, channels, connections and
//! namespaces. Depths are read then too, and only of the queues that have changed.

mod connections;
mod survey;

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use junctionmq_message::Timestamp;

use super::channel::Lease;
use super::dispatch::Receiver;
use super::{Core, SLICE_STEPS, SessionId};
use crate::api::meter::{BRIEF, COUNTS, LONG, PERIOD_MS};
use crate::model::ObjectId;
use crate::model::topic::Role;
use crate::{ChannelId, Churn, Count, Lifetime, Meter, Outcome, SIZE_CLASSES, Target};
use connections::Connection;

const SAMPLE_MS: u64 = 1000;

/// What a tally is about, besides its channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    /// Publishes to an exchange. The default exchange has its namespace's id.
    Exchange(ObjectId),
    /// Publishes straight to a queue, which count for the default exchange.
    Direct(ObjectId),
    /// What leaves a queue or topic.
    Queue(ObjectId),
    /// What a front end counts itself.
    Channel,
}

/// Whom a tally is shared out to is settled when it begins, since its channel may be gone by then.
#[derive(Default)]
struct Tally {
    namespace: ObjectId,
    connection: Option<u64>,
    protocol: &'static str,
    queue_kind: &'static str,
    counts: [i64; COUNTS],
    sizes: [u64; SIZE_CLASSES.len() + 1],
    bytes: u64,
    latest: Timestamp,
}

/// The meters of one namespace.
#[derive(Default)]
struct Space {
    whole: Meter,
    churn: Meter,
    protocols: BTreeMap<&'static str, Meter>,
    /// Of the queues, topics and exchanges that have been used.
    objects: HashMap<ObjectId, Meter>,
}

#[derive(Default)]
pub struct Stats {
    tallies: HashMap<(ChannelId, Subject), Tally>,
    /// The start of the period that the tallies belong to.
    period: Timestamp,
    /// The queues whose depth may have changed, each with how many messages have entered it.
    stirred: HashMap<ObjectId, i64>,
    stirred_order: VecDeque<ObjectId>,
    /// One of those, to spare the look-up.
    last_stirred: ObjectId,
    sampled: Timestamp,
    spaces: HashMap<ObjectId, Space>,
    /// By the number of their sockets.
    connections: BTreeMap<u64, Connection>,
    connection_of: HashMap<SessionId, u64>,
    /// What an operator said on closing these sessions.
    farewells: HashMap<SessionId, String>,
    pub lifetime: Lifetime,
}

fn changes<const N: usize>(entries: [(usize, i64); N]) -> [i64; COUNTS] {
    let mut changes = [0; COUNTS];
    entries.into_iter().for_each(|(index, change)| changes[index] = change);
    changes
}

/// Counting.
impl Core {
    #[inline]
    fn tally(&mut self, channel: ChannelId, subject: Subject) -> &mut Tally {
        if self.now.wrapping_sub(self.stats.period) >= PERIOD_MS || self.stats.tallies.len() >= SLICE_STEPS {
            self.share_out();
        }
        self.stats.tallies.entry((channel, subject)).or_insert_with(|| {
            let session = self.channels.get(&channel).map_or(0, |channel| channel.session);
            let connection = self.stats.connection_of.get(&session).copied();
            let queue = if let Subject::Queue(id) = subject { self.model.queues.get(&id) } else { None };
            Tally {
                namespace: self.sessions.get(&session).map_or(0, |session| session.namespace),
                connection,
                protocol: connection.map_or("", |number| self.stats.connections[&number].contact.protocol),
                queue_kind: queue.map_or("", |queue| queue.topic().map_or(queue.rules.kind.name(), |_| "topic")),
                ..Tally::default()
            }
        })
    }

    pub fn count(&mut self, channel: ChannelId, count: Count, times: u64) {
        self.tally(channel, Subject::Channel).counts[count as usize] += times.cast_signed();
    }

    /// Counts a message once for each of its targets, and its routes with the first.
    pub(super) fn count_publish(
        &mut self,
        (channel, namespace): (ChannelId, ObjectId),
        targets: &[Target<'_>],
        body_bytes: usize,
        mut queues: impl ExactSizeIterator<Item = ObjectId>,
    ) {
        let (now, mut routes) = (self.now, queues.len() as i64);
        let unroutable = i64::from(routes == 0);
        let only = queues.next().filter(|queue| routes == 1 && targets.len() == 1 && *queue != namespace);
        for target in targets {
            let names = &self.model.namespaces[&namespace];
            let subject = match (*target, only) {
                (Target::Exchange("") | Target::Queue(_), Some(queue)) => Some(Subject::Direct(queue)),
                (Target::Exchange(name), _) => names.exchanges.get(name).copied().map(Subject::Exchange),
                (Target::Queue(name), _) => names.queues.get(name).copied().map(Subject::Direct),
            };
            let tally = self.tally(channel, subject.unwrap_or(Subject::Exchange(namespace)));
            tally.counts[Count::Published as usize] += 1;
            tally.counts[Count::Routed as usize] += std::mem::take(&mut routes);
            tally.counts[Count::Unroutable as usize] += unroutable;
            tally.sizes[SIZE_CLASSES.iter().take_while(|limit| body_bytes as u64 > **limit).count()] += 1;
            (tally.bytes, tally.latest) = (tally.bytes + body_bytes as u64, now);
        }
    }

    pub(super) fn count_arrival(&mut self, queue: ObjectId) {
        self.stir(queue);
        self.stats.stirred.entry(queue).and_modify(|arrivals| *arrivals += 1);
    }

    pub(super) fn count_delivery(&mut self, receiver: Receiver, queue: ObjectId, redelivered: bool) {
        let count = match (receiver.consumer, receiver.auto_ack) {
            (Some(_), false) => Count::Delivered,
            (Some(_), true) => Count::DeliveredAuto,
            (None, false) => Count::Got,
            (None, true) => Count::GotAuto,
        };
        self.stir(queue);
        let counts = &mut self.tally(receiver.channel, Subject::Queue(queue)).counts;
        counts[count as usize] += 1;
        counts[Count::Redelivered as usize] += i64::from(redelivered);
    }

    pub(super) fn count_settlement(&mut self, channel: ChannelId, lease: &Lease, outcome: &Outcome) {
        let queue = lease.position.queue;
        let browsed = lease.copy && !self.model.queues.get(&queue).is_some_and(|queue| queue.is_stream());
        if matches!(outcome, Outcome::Accept) && !browsed {
            self.count_from(channel, queue, Count::Acknowledged, 1);
        }
    }

    pub(super) fn count_popped_ack(&mut self, session: SessionId, cursor: ObjectId) {
        if let Some(&channel) = self.sessions.get(&session).and_then(|session| session.channels.first())
            && let Role::Cursor { topic, .. } = self.model.queues[&cursor].role
        {
            self.count_from(channel, topic, Count::Acknowledged, 1);
        }
    }

    /// Counts what a channel does with a queue or topic.
    pub(super) fn count_from(&mut self, channel: ChannelId, queue: ObjectId, count: Count, times: usize) {
        if times > 0 {
            self.tally(channel, Subject::Queue(queue)).counts[count as usize] += times as i64;
        }
    }

    pub(super) fn count_churn(&mut self, namespace: ObjectId, churn: Churn) {
        let changes = changes([(churn.into(), 1)]);
        self.stats.lifetime.churn.record(0, &changes, &BRIEF);
        self.stats.spaces.entry(namespace).or_default().churn.record(self.now, &changes, &LONG);
    }

    /// Notes that a queue's depth may have changed.
    #[inline]
    pub(super) fn stir(&mut self, queue: ObjectId) {
        let stats = &mut self.stats;
        if std::mem::replace(&mut stats.last_stirred, queue) != queue {
            stats.stirred.entry(queue).or_insert_with(|| {
                stats.stirred_order.push_back(queue);
                0
            });
        }
    }

    /// Takes a queue, topic or exchange that is about to be deleted out of the counts.
    pub(super) fn forget_meter(&mut self, id: ObjectId) {
        let queue = self.model.queues.get(&id).map(|queue| (queue.namespace, matches!(queue.role, Role::Queue)));
        let exchange = || Some((self.model.exchanges.get(&id)?.namespace, false));
        let Some((namespace, is_queue)) = queue.or_else(exchange) else { return };
        if is_queue {
            self.count_churn(namespace, Churn::QueueDeleted);
        }
        self.share_out();
        if let Some(space) = self.stats.spaces.get_mut(&namespace)
            && let Some(meter) = space.objects.remove(&id)
        {
            let gone = [Count::Ready, Count::Unsettled].map(|depth| (depth.into(), -meter.total(depth).cast_signed()));
            space.whole.record(self.now, &changes(gone), &LONG);
        }
    }
}

/// Sampling.
impl Core {
    /// Brings the meters up to date once a second, a slice at a time.
    pub(super) fn sample(&mut self) {
        if self.now.wrapping_sub(self.stats.sampled) >= SAMPLE_MS {
            if self.stats.stirred_order.len() > SLICE_STEPS {
                self.signals.work.notify_one();
            } else {
                self.stats.sampled = self.now;
                self.stats.spaces.retain(|namespace, _| self.model.namespaces.contains_key(namespace));
            }
            self.sample_slice();
        }
    }

    /// How many calls of [`Core::sample_slice`] bring every meter up to date.
    pub fn unsampled_slices(&self) -> usize {
        self.stats.stirred_order.len() / SLICE_STEPS + 1
    }

    pub fn sample_slice(&mut self) {
        self.share_out();
        for _ in 0..SLICE_STEPS {
            let Some(queue) = self.stats.stirred_order.pop_front() else { break };
            self.sample_queue(queue);
            self.stats.stirred.remove(&queue);
        }
        self.stats.last_stirred = 0;
    }

    /// The tallies must have been shared out, so that each meter's periods stay in order.
    fn sample_queue(&mut self, id: ObjectId) {
        let Some(arrivals) = self.stats.stirred.get_mut(&id).map(std::mem::take) else { return };
        let Some(queue) = self.model.queues.get(&id).filter(|queue| !queue.is_hidden()) else { return };
        let lanes = || queue.lanes.iter().filter(|_| matches!(queue.role, Role::Queue));
        let depths = [lanes().map(|lane| lane.ready).sum(), lanes().map(|lane| lane.leased.messages).sum::<u64>()];
        let space = self.stats.spaces.entry(queue.namespace).or_default();
        let growth = |count: Count, depth: u64| {
            let known = space.objects.get(&id).map_or(0, |meter| meter.total(count));
            (count.into(), depth.wrapping_sub(known).cast_signed())
        };
        let mut changes = changes([growth(Count::Ready, depths[0]), growth(Count::Unsettled, depths[1])]);
        if changes != [0; COUNTS] || arrivals > 0 {
            space.whole.record(self.now, &changes, &LONG);
            changes[Count::Published as usize] = arrivals;
            space.objects.entry(id).or_default().record(self.now, &changes, &BRIEF);
        }
    }

    fn share_out(&mut self) {
        let time = std::mem::replace(&mut self.stats.period, self.now - self.now % PERIOD_MS);
        if self.stats.tallies.is_empty() {
            return;
        }
        let Stats { tallies, spaces, connections, lifetime, .. } = &mut self.stats;
        let exists = |id| self.model.queues.contains_key(&id) || self.model.exchanges.contains_key(&id);
        for ((channel, subject), tally) in tallies.drain() {
            let (space, counts) = (spaces.entry(tally.namespace).or_default(), &tally.counts);
            space.whole.record(time, counts, &LONG);
            space.protocols.entry(tally.protocol).or_default().record(time, counts, &BRIEF);
            let object = match subject {
                Subject::Exchange(id) | Subject::Queue(id) => Some(id),
                Subject::Direct(_) => Some(tally.namespace),
                Subject::Channel => None,
            };
            if let Some(id) = object.filter(|id| exists(*id)) {
                space.objects.entry(id).or_default().record(time, counts, &BRIEF);
            }
            if let Some(connection) = tally.connection.and_then(|number| connections.get_mut(&number)) {
                connection.record(time, channel, subject, &tally);
            }
            let totals = lifetime.protocols.entry(tally.protocol).or_default();
            match subject {
                Subject::Queue(_) => totals.outbound.entry(tally.queue_kind).or_default().record(0, counts, &BRIEF),
                _ => totals.inbound.record(0, counts, &BRIEF),
            }
            totals.sizes.iter_mut().zip(tally.sizes).for_each(|(total, more)| *total += more);
            totals.bytes += tally.bytes;
        }
    }
}
