//! Publishing: a message is checked, routed, logged once, and entered into each of its queues.

use junctionmq_log::Span;
use junctionmq_message::{DeathReason, Envelope, Message, Producer, Schedule};
use twox_hash::XxHash3_64;

use super::moves::Fate;
use super::{Core, schedule};
use crate::model::inspect::Inspected;
use crate::model::object::Arrival;
use crate::model::page::{Entry, NEVER};
use crate::model::queue::SCHEDULE_LANE;
use crate::model::record::Change;
use crate::model::{ObjectId, Position};
use crate::spec::queue::{DeadLetters, Overflow};
use crate::{ChannelId, Error, ErrorKind, Published, Target, TransactionId};

/// The most targets, or routing keys, that one message has.
const MAX_TARGETS: usize = 4096;
/// The most that a message's properties take.
const MAX_PROPERTIES_BYTES: usize = 16 << 20;

/// Why a message is being routed, which decides what may hold it back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    Client,
    /// The message has been held back once, and is not again.
    Release,
}

/// What entering messages into their queues came to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Admitted {
    pub published: Published,
    /// Some queue took a message that it keeps across a restart.
    pub persistent: bool,
    /// Some queue may push messages out to make room.
    overflows: bool,
}

impl Core {
    pub fn publish(
        &mut self,
        channel: ChannelId,
        targets: &[Target<'_>],
        message: Message<'_>,
        transaction: Option<TransactionId>,
    ) -> Result<Published, Error> {
        let (session, namespace) = self.context(channel)?;
        self.check_publish(namespace, targets, &message)?;
        transaction.map_or(Ok(()), |transaction| self.check_takes_work(transaction, 1))?;
        let mut producer = message
            .envelope
            .producer
            .map(|Producer { id, sequence }| (XxHash3_64::oneshot_with_seed(namespace, id.as_bytes()), sequence));
        if let Some(transaction) = transaction
            && let Some((producer, sequence)) = producer.take()
        {
            self.note_sequence(transaction, producer, sequence);
        }
        if producer.is_some_and(|(producer, sequence)| self.model.resends.has_seen(producer, sequence)) {
            // The first copy may not be on disk yet.
            self.owe(channel, self.journal.latest());
            return Ok(Published { routed: true, refused: false });
        }
        let before = self.journal.open_bytes();
        let envelope = Envelope { job: None, repetition: 0, deaths: Vec::new(), ..message.envelope };
        let mut message = Message { envelope, ..message };
        let arrivals = self.store(namespace, targets, &mut message, Sender::Client);
        self.count_publish((channel, namespace), targets, message.body.len(), arrivals.iter().map(|it| it.queue));
        let admitted = match transaction {
            Some(transaction) => self.stage(transaction, arrivals),
            None => self.admit_all(arrivals),
        };
        if let Some((producer, sequence)) =
            producer.filter(|_| admitted.published.routed && !admitted.published.refused)
        {
            self.change(Change::Sequence { producer, sequence });
        }
        if admitted.persistent {
            self.owe(channel, self.journal.open());
        }
        if admitted.overflows {
            self.session(session)?.overflows_queues = true;
        }
        self.charge(session, self.journal.open_bytes().saturating_sub(before));
        Ok(admitted.published)
    }

    pub(super) fn check_publish(
        &self,
        namespace: ObjectId,
        targets: &[Target<'_>],
        message: &Message<'_>,
    ) -> Result<(), Error> {
        let (size, limit) = (message.body.len(), self.options.max_message_bytes);
        let envelope = &message.envelope;
        let refusal = if size > limit {
            format!("message size {size} is larger than configured max size {limit}")
        } else if message.properties.len() > MAX_PROPERTIES_BYTES {
            format!("the message's properties are larger than {MAX_PROPERTIES_BYTES} bytes")
        } else if targets.len().max(envelope.cc.len() + envelope.bcc.len()) > MAX_TARGETS {
            format!("the message has more than {MAX_TARGETS} destinations or routing keys")
        } else {
            envelope.schedule.as_ref().map_or(Ok(()), |schedule| schedule::check(schedule, self.now))?;
            return targets.iter().try_for_each(|target| self.check_target(namespace, *target));
        };
        Err(ErrorKind::Limit.because(refusal))
    }

    fn check_target(&self, namespace: ObjectId, target: Target<'_>) -> Result<(), Error> {
        match target {
            Target::Exchange(name) if !name.is_empty() => {
                if self.model.exchanges[&self.find_exchange(namespace, name)?].spec.internal {
                    let text = format!("cannot publish to internal {}", self.subject(namespace, "exchange", name));
                    return Err(ErrorKind::AccessRefused.because(text));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Routes a message and logs it, once for each exchange that its receivers must be told of, unless it has no route.
    /// Returns where it is to go, in a buffer that [`Core::admit_all`] takes back.
    pub(super) fn store<'a>(
        &mut self,
        namespace: ObjectId,
        targets: &[Target<'a>],
        message: &mut Message<'a>,
        sender: Sender,
    ) -> Vec<Arrival> {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        let mut reached = foldhash::HashSet::default();
        // The copy that all of the target queues share.
        let mut direct = None;
        message.envelope.arrived = self.now;
        for &target in targets {
            (message.envelope.exchange, message.envelope.queue) = match target {
                Target::Exchange(name) => (name, None),
                Target::Queue(_) => ("", None),
            };
            if let Some(schedule) =
                message.envelope.schedule.filter(|schedule| sender == Sender::Client && schedule::holds(schedule))
            {
                arrivals.push(self.hold(namespace, target, message, schedule));
                continue;
            }
            self.find_routes(namespace, target, message, sender);
            if targets.len() > 1 {
                self.routes.queues.retain(|queue| reached.insert(*queue));
            }
            if !self.routes.queues.is_empty() {
                let shared = direct.filter(|_| message.envelope.exchange.is_empty());
                let traces = if sender == Sender::Client { Self::traces_arrival } else { Self::traces };
                let wanted = targets.len() > 1 || self.routes.queues.iter().any(|queue| traces(self, *queue));
                let entry = shared.unwrap_or_else(|| self.log_message(message, wanted));
                direct = direct.or(message.envelope.exchange.is_empty().then_some(entry));
                let (first, priority) = (arrivals.len(), message.envelope.priority);
                arrivals.extend(self.routes.queues.iter().map(|&queue| Arrival {
                    queue,
                    priority,
                    partition: None,
                    entry,
                }));
                self.aim_at_topics(&mut arrivals[first..], message);
            }
            for (exchange, delay_ms) in std::mem::take(&mut self.routes.delays) {
                let name = self.model.exchanges[&exchange].name.clone();
                arrivals.push(self.hold(namespace, Target::Exchange(&name), message, Schedule::after_ms(delay_ms)));
            }
        }
        arrivals
    }

    /// Fills `self.routes`.
    fn find_routes(&mut self, namespace: ObjectId, target: Target<'_>, message: &Message<'_>, sender: Sender) {
        let names = &self.model.namespaces[&namespace];
        self.routes.queues.clear();
        let exchange = match target {
            Target::Queue(name) => return self.routes.queues.extend(names.queues.get(name)),
            Target::Exchange("") => None,
            Target::Exchange(name) if !names.exchanges.contains_key(name) => return,
            Target::Exchange(name) => Some(names.exchanges[name]),
        };
        let inspected = Inspected::new(message, &self.options.formats);
        self.model.route(names, exchange, &inspected, sender == Sender::Client, &mut self.routes);
        if exchange.is_some() && !names.subscribers.is_empty() {
            let reader = |queue: &ObjectId| self.model.queues[queue].subscription.as_ref()?.reader.as_deref();
            let mut may_read =
                |reader| self.access.lets_read(&self.model, namespace, reader, message.envelope.exchange);
            self.routes.queues.retain(|queue| reader(queue).is_none_or(&mut may_read));
        }
    }

    /// Logs a message that waits for its schedule, and returns its way into the namespace's hidden queue.
    fn hold(
        &mut self,
        namespace: ObjectId,
        target: Target<'_>,
        message: &Message<'_>,
        schedule: Schedule<'_>,
    ) -> Arrival {
        let (exchange, queue) = match target {
            Target::Exchange(name) => (name, None),
            Target::Queue(name) => ("", Some(name)),
        };
        let envelope = Envelope { exchange, queue, schedule: Some(schedule), ..message.envelope.clone() };
        let held = Message { envelope, ..*message };
        let entry = self.log_message(&held, self.traces(namespace));
        let time = schedule::due(&schedule, 0, self.now).unwrap_or(NEVER);
        Arrival { queue: namespace, priority: None, partition: Some(SCHEDULE_LANE), entry: Entry { time, ..entry } }
    }

    /// Enters stored messages into those of their queues that still exist.
    pub(super) fn admit_all(&mut self, mut arrivals: Vec<Arrival>) -> Admitted {
        let mut admitted = Admitted::default();
        admitted.published.routed = !arrivals.is_empty();
        arrivals.drain(..).for_each(|arrival| self.admit(arrival, &mut admitted));
        arrivals.shrink_to(MAX_TARGETS);
        self.arrivals = arrivals;
        admitted
    }

    fn admit(&mut self, Arrival { queue: id, priority, partition, mut entry }: Arrival, admitted: &mut Admitted) {
        let Some(queue) = self.model.queues.get(&id) else { return };
        let rules = &queue.rules;
        let (lane, overflow) = (partition.unwrap_or_else(|| rules.lane(priority)), rules.overflow);
        entry.transient = !rules.keeps(!entry.transient);
        entry.traced &= rules.history.unwrap_or(self.options.history.enabled);
        if entry.traced {
            self.pace.count(id, self.now);
        }
        let ttl_ends = rules.message_ttl_ms.map_or(NEVER, |ttl| self.now + ttl);
        entry.time = if queue.is_stream() { self.now } else { entry.time.min(ttl_ends) };
        let full = |core: &Self| core.model.queues[&id].would_overflow(1, entry.body_bytes.into());
        admitted.overflows |= rules.dead_letters != DeadLetters::Dropped && full(self);
        // Only ready messages count, so the queue is full only if its consumers can take none of them.
        if overflow != Overflow::DropHead && full(self) && (self.dispatch_now(id), full(self)).1 {
            admitted.published.refused = true;
            if overflow == Overflow::RejectAndDeadLetter {
                let position = self.place(id, lane, entry);
                self.remove(position, Fate::died(DeathReason::Overflow, None));
            }
            return;
        }
        self.place(id, lane, entry);
        self.count_arrival(id);
        if partition.is_some() {
            self.rouse_fetches(id, partition);
        }
        admitted.persistent |= !entry.transient;
    }

    /// Adds an entry at the end of a lane of a queue that exists.
    pub(super) fn place(&mut self, queue: ObjectId, lane: u16, entry: Entry) -> Position {
        let offset = self.model.queues.get_mut(&queue).expect("the queue exists").lane(lane).end;
        let position = Position { queue, lane, offset };
        self.change(Change::Place(position, entry));
        self.room.placed_entries += 1;
        if !entry.transient {
            let (open, committed) = (self.journal.open(), self.journal.committed());
            self.desk(queue).add_gate(position, open, committed);
        }
        self.touch(queue);
        position
    }
}

pub fn entry_of(message: &Message<'_>, span: Span) -> Entry {
    let envelope = &message.envelope;
    Entry {
        span,
        time: envelope.expires_at().unwrap_or(NEVER),
        body_bytes: message.body.len().try_into().expect("the limit on bodies is below 4 GiB"),
        group: envelope.group.map_or(0, |group| (XxHash3_64::oneshot(group.as_bytes()) as u32).max(1)),
        ends_group: envelope.ends_group,
        transient: !envelope.persistent,
        traced: false,
    }
}
