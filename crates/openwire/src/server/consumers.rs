//! A connection's consumers: the commands that name one, and the core's events for them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::time::Duration;

use foldhash::HashMap;
use junctionmq_core::{ChannelId, Delivery, Event, NameChange, Outcome, Pacing, Session};
use junctionmq_jms::{self as jms, ConsumerOptions, Durable};
use junctionmq_message::{Timestamp, TranslateError};
use junctionmq_selector::Dialect;
use tokio::time::Instant;

use super::advisory::Advisories;
use super::consumer::{Consumer, Pull, Source};
use super::fault::{self, Result, required};
use super::outbound::{self, Output};
use super::transactions::Open;
use super::{Core, Key, Reply, destinations};
use crate::wire::{
    Command, ConsumerControl, ConsumerId, ConsumerInfo, Message, MessageAck, MessageDispatch, MessagePull,
};

pub struct Consumers {
    by_key: BTreeMap<Key, Consumer>,
    by_channel: HashMap<ChannelId, Key>,
    /// When each pull that has a timeout ends.
    timeouts: BTreeSet<(Instant, Key)>,
    last_sequence: i64,
}

fn key_of(id: Option<&ConsumerId>) -> Result<Key> {
    required(id, "consumer id").map(|id| (id.session_id, id.value))
}

/// Commands. One for a consumer that is gone is ignored, since it may have been on its way while the consumer closed.
impl Consumers {
    /// Sequences start from the clock, so that those which a client remembers from an earlier socket are lower.
    pub fn new(now: Timestamp) -> Self {
        let last_sequence = now.cast_signed() << 12;
        Self { by_key: BTreeMap::new(), by_channel: HashMap::default(), timeouts: BTreeSet::new(), last_sequence }
    }

    pub fn add(
        &mut self,
        core: &mut Core,
        info: &ConsumerInfo,
        connection_id: &str,
        client_id: Option<&str>,
    ) -> Result<()> {
        let id = required(info.consumer_id.clone(), "consumer id")?;
        let key = key_of(Some(&id))?;
        if self.by_key.contains_key(&key) {
            return Ok(());
        }
        let channel = core.open_channel(Pacing::Credit)?;
        let source =
            start(core, channel, info, connection_id, client_id).inspect_err(|_| core.close_channel(channel))?;
        if matches!(source, Source::Destinations(_)) {
            let tag = format!("{connection_id}:{}:{}", key.0, key.1);
            core.label_channel(channel, |label| {
                (label.consumer_tag, label.prefetch) = (Some(tag.into()), info.prefetch_size.try_into().unwrap_or(0))
            });
        }
        let mut consumer = Consumer {
            id,
            destination: info.destination.clone(),
            channel,
            source,
            is_browser: info.browser,
            prefetch: info.prefetch_size.try_into().unwrap_or(0),
            pull: Pull::Idle,
            dispatched: Default::default(),
            reported: 0,
            credit: 0,
        };
        consumer.balance(core);
        self.by_key.insert(key, consumer);
        self.by_channel.insert(channel, key);
        Ok(())
    }

    pub fn remove(&mut self, core: &mut Core, keys: impl RangeBounds<Key>, last_seen: i64) {
        for (_, mut consumer) in self.by_key.extract_if(keys, |_, _| true) {
            set_pull(&mut self.timeouts, &mut consumer, Pull::Idle);
            self.by_channel.remove(&consumer.channel);
            consumer.close(core, last_seen);
        }
    }

    /// A `failover:` client replays a consumer without prefetch, and sets the real one this way when it is ready.
    pub fn control(&mut self, core: &mut Core, control: &ConsumerControl) -> Result<()> {
        if let Some(consumer) = self.by_key.get_mut(&key_of(control.consumer_id.as_ref())?) {
            consumer.prefetch = control.prefetch.try_into().unwrap_or(0);
            if consumer.prefetch > 0 {
                set_pull(&mut self.timeouts, consumer, Pull::Idle);
            }
            consumer.balance(core);
        }
        Ok(())
    }

    pub fn acknowledge(&mut self, core: &mut Core, ack: &MessageAck, transaction: Option<&mut Open>) -> Result<()> {
        let key = key_of(ack.consumer_id.as_ref())?;
        match (self.by_key.get_mut(&key), transaction) {
            (Some(consumer), None) => _ = consumer.acknowledge(core, ack, None)?,
            (Some(consumer), Some(open)) => {
                let sequences = consumer.acknowledge(core, ack, Some(open.id))?;
                open.held.entry(key).or_default().extend(sequences);
            }
            (None, None) => {}
            (None, Some(_)) => return Err(fault::refusal("the consumer has closed, and its messages were returned")),
        }
        Ok(())
    }

    pub fn conclude(&mut self, core: &mut Core, key: Key, sequences: &[i64]) {
        if let Some(consumer) = self.by_key.get_mut(&key) {
            consumer.conclude(core, sequences);
        }
    }

    pub fn pull(&mut self, core: &mut Core, pull: &MessagePull) -> Result<()> {
        let consumer = self.by_key.get_mut(&key_of(pull.consumer_id.as_ref())?);
        let Some(consumer) = consumer.filter(|consumer| consumer.prefetch == 0) else { return Ok(()) };
        // A browser takes an empty answer for the end of its queue, so its pulls wait for that.
        let timeout_ms = if consumer.is_browser { 0 } else { pull.timeout };
        let wait = u64::try_from(timeout_ms).ok().filter(|ms| *ms > 0).map(Duration::from_millis);
        set_pull(&mut self.timeouts, consumer, Pull::Waiting(wait.and_then(|wait| Instant::now().checked_add(wait))));
        consumer.balance(core);
        if timeout_ms < 0 {
            consumer.end_pull(core);
        }
        Ok(())
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.timeouts.first().map(|(time, _)| *time)
    }

    pub fn time_out_pulls(&mut self, core: &mut Core, now: Instant) {
        for (_, key) in self.timeouts.extract_if(..=(now, (i64::MAX, i64::MAX)), |_| true) {
            self.by_key.get_mut(&key).expect("a consumer's timeout is removed with it").end_pull(core);
        }
    }
}

fn start(
    core: &mut Core,
    channel: ChannelId,
    info: &ConsumerInfo,
    connection_id: &str,
    client_id: Option<&str>,
) -> Result<Source> {
    let destinations = destinations::parse(info.destination.as_ref())?;
    if let Some(advisories) = Advisories::start(core, channel, &destinations)? {
        return Ok(Source::Advisories(advisories));
    }
    let durable = match info.subscription_name.as_deref() {
        Some(name) => Some(Durable { client_id: required(client_id, "client id for its durable subscription")?, name }),
        None => None,
    };
    let options = ConsumerOptions {
        selector: jms::parse_selector(info.selector.as_deref(), Dialect::Jms)?,
        no_local: info.no_local.then_some(connection_id),
        durable,
        exclusive: info.exclusive,
        priority: info.priority.into(),
        browse: info.browser,
        auto_ack: false,
    };
    Ok(Source::Destinations(jms::Consumer::start(core, channel, &destinations, options)?.into()))
}

/// Changes a consumer's pull, and keeps `timeouts` in step.
fn set_pull(timeouts: &mut BTreeSet<(Instant, Key)>, consumer: &mut Consumer, pull: Pull) {
    let key = (consumer.id.session_id, consumer.id.value);
    if let Pull::Waiting(Some(time)) = std::mem::replace(&mut consumer.pull, pull) {
        timeouts.remove(&(time, key));
    }
    if let Pull::Waiting(Some(time)) = pull {
        timeouts.insert((time, key));
    }
}

/// Events.
impl Consumers {
    pub fn on_event(&mut self, event: Event<Reply>, session: &mut Session<Reply>, output: &mut Output) {
        let channel = match &event {
            Event::Delivery(delivery) => delivery.channel,
            Event::Cancelled(channel, _) | Event::Browsed(channel, _) => *channel,
            Event::Drained(channel, _) | Event::Name(channel, _) => *channel,
            Event::Reply(..) | Event::TimedOut(..) | Event::Topic(..) | Event::Resume => return,
        };
        let Some(consumer) = self.by_channel.get(&channel).and_then(|key| self.by_key.get_mut(key)) else { return };
        self.last_sequence += 1;
        let mut handler = Handler { consumer, session, output, sequence: self.last_sequence };
        let is_answered = match event {
            Event::Delivery(delivery) => handler.deliver(&delivery),
            Event::Drained(_, unused) => handler.drained(unused),
            Event::Browsed(..) => handler.browsed(),
            Event::Name(_, change) => handler.name_changed(&change),
            Event::Cancelled(_, reader) => handler.cancelled(reader),
            Event::Reply(..) | Event::TimedOut(..) | Event::Topic(..) | Event::Resume => false,
        };
        if is_answered {
            set_pull(&mut self.timeouts, consumer, Pull::Idle);
        }
    }
}

/// Acts on one event. Each method tells whether it dispatched something, which answers a pull.
struct Handler<'a, 'b> {
    consumer: &'a mut Consumer,
    session: &'a mut Session<Reply>,
    output: &'a mut Output<'b>,
    /// For the message that the event may dispatch.
    sequence: i64,
}

impl Handler<'_, '_> {
    fn dispatch(&self, message: Option<Message>) -> Command {
        let destination = message.as_ref().map_or(&self.consumer.destination, |message| &message.destination);
        Command::from(MessageDispatch {
            consumer_id: Some(self.consumer.id.clone()),
            destination: destination.clone(),
            redelivery_counter: message.as_ref().map_or(0, |message| message.redelivery_counter),
            message: message.map(Box::new),
        })
    }

    fn deliver(&mut self, delivery: &Delivery) -> bool {
        let sent = self.try_deliver(delivery);
        if let Err(TranslateError(cause)) = &sent {
            let (outcome, tag) = (Outcome::Untranslatable(cause.as_str().into()), delivery.tag);
            // This fails only if the session has ended, which has returned the message already.
            let _ = self.session.lock().settle(delivery.channel, tag..=tag, outcome, None);
        }
        sent.is_ok()
    }

    fn try_deliver(&mut self, delivery: &Delivery) -> std::result::Result<(), TranslateError> {
        let Source::Destinations(source) = &self.consumer.source else { unreachable!("advisories read no queue") };
        let mut message = outbound::message(delivery, source, self.session.options())?;
        let id = message.message_id.get_or_insert_default();
        id.broker_sequence_id = self.sequence;
        let id_hash = self.consumer.dispatched.hash(id);
        self.output.try_send(&self.dispatch(Some(message))).map_err(outbound::unfit)?;
        self.consumer.dispatched.insert(self.sequence, id_hash, delivery.tag);
        self.consumer.credit -= 1;
        Ok(())
    }

    fn drained(&mut self, unused: u64) -> bool {
        self.consumer.credit -= unused.cast_signed();
        match (self.consumer.pull, unused) {
            // The credit went to a message that could not be sent, and has come back.
            (Pull::Ending, 0) => self.consumer.end_pull(&mut self.session.lock()),
            (Pull::Ending, _) => {
                self.output.send(&self.dispatch(None));
                return true;
            }
            _ => self.consumer.balance(&mut self.session.lock()),
        }
        false
    }

    fn browsed(&mut self) -> bool {
        let Source::Destinations(source) = &mut self.consumer.source else { return false };
        let is_over = source.on_browsed();
        if is_over {
            self.output.send(&self.dispatch(None));
        }
        is_over
    }

    fn name_changed(&mut self, change: &NameChange) -> bool {
        let advisory = match &mut self.consumer.source {
            Source::Advisories(advisories) => advisories.announce(change, self.sequence),
            Source::Destinations(source) => {
                source.on_name(&mut self.session.lock(), change);
                None
            }
        };
        advisory.map(|message| self.output.send(&self.dispatch(Some(message)))).is_some()
    }

    fn cancelled(&mut self, reader: junctionmq_core::ConsumerId) -> bool {
        let Source::Destinations(source) = &mut self.consumer.source else { return false };
        let outcome = source.on_cancelled(&mut self.session.lock(), reader);
        if let Err(error) = outcome {
            self.output.send(&fault::report(None, error.into()));
        }
        false
    }
}
