//! Subscriptions: starting and ending them, and settling their deliveries.
//!
//! Each has a channel of the core, paced by credit. The credit is its prefetch less its deliveries in
//! [`Unsettled`](super::unsettled::Unsettled), so an acknowledgement makes room at once, in a transaction too.

use junctionmq_core::{ChannelId, Locked, Outcome, Pacing};
use junctionmq_jms::{Consumer, ConsumerOptions, Destination, Durable, Error, parse_selector};
use junctionmq_selector::Dialect;

use super::request::{Settle, Unsubscribe, durable_name, flag, missing, name, number, required};
use super::state::State;
use super::{Reply, refusal};
use crate::transformation::Transformation;
use crate::wire::{Frame, Version};

/// The most subscriptions of one connection.
const MAX_SUBSCRIPTIONS: usize = 10_000;
/// The highest prefetch, and ActiveMQ's default for a topic.
const MAX_PREFETCH: u32 = 32_767;

#[derive(Clone, Copy, PartialEq)]
pub enum AckMode {
    Auto,
    /// An `ACK` covers the subscription's earlier messages too.
    Client,
    Individual,
}

/// A `SUBSCRIBE` frame.
pub struct Subscribe<'f> {
    id: Option<&'f str>,
    destinations: &'f str,
    mode: AckMode,
    prefetch: Option<u32>,
    no_local: bool,
    durable: Option<&'f str>,
    transformation: Option<Transformation>,
    options: ConsumerOptions<'f>,
}

impl<'f> Subscribe<'f> {
    pub fn parse(frame: &'f Frame<'_>, version: Version) -> Result<Self, Error> {
        let id = name(frame, "id")?;
        if id.is_none() && version != Version::V1_0 {
            return Err(missing(frame, "id"));
        }
        let mode = match frame.header("ack").map(str::trim) {
            None | Some("auto") => AckMode::Auto,
            Some("client") => AckMode::Client,
            Some("client-individual") => AckMode::Individual,
            // Taking a misspelling for `auto`, as ActiveMQ does, would lose messages.
            Some(_) => return Err(refusal("ack must be auto, client or client-individual")),
        };
        Ok(Self {
            id,
            destinations: required(frame, "destination")?,
            mode,
            prefetch: number(frame, "activemq.prefetchSize")?,
            no_local: flag(frame, "activemq.noLocal"),
            durable: durable_name(frame)?,
            transformation: frame.header("transformation").and_then(Transformation::from_header),
            options: ConsumerOptions {
                selector: parse_selector(frame.header("selector"), Dialect::Stomp)?,
                exclusive: flag(frame, "activemq.exclusive"),
                priority: number(frame, "activemq.priority")?.unwrap_or(0),
                browse: flag(frame, "browser"),
                ..ConsumerOptions::default()
            },
        })
    }

    /// The defaults are ActiveMQ's.
    fn prefetch(&self, destinations: &[Destination]) -> u32 {
        match self.prefetch {
            // STOMP cannot pull, so with 0 nothing would ever come.
            Some(prefetch) => prefetch.clamp(1, MAX_PREFETCH),
            None if self.options.browse => 500,
            None if self.durable.is_some() => 100,
            None if destinations.iter().all(|one| one.kind.is_topic()) => MAX_PREFETCH,
            None => 1000,
        }
    }
}

pub struct Subscription {
    /// As in ActiveMQ, several may have the same.
    pub id: Option<String>,
    pub destinations: Vec<Destination>,
    pub mode: AckMode,
    pub transformation: Option<Transformation>,
    pub consumer: Consumer,
    is_browser: bool,
}

impl State {
    /// Returns the subscription's channel.
    pub fn subscribe(&mut self, core: &mut Locked<'_, Reply>, request: Subscribe<'_>) -> Result<ChannelId, Error> {
        if self.subscriptions.len() == MAX_SUBSCRIPTIONS {
            return Err(refusal(format!("a connection may have {MAX_SUBSCRIPTIONS} subscriptions")));
        }
        let destinations = self.addresses.resolve(core, request.destinations)?;
        let prefetch = request.prefetch(&destinations);
        let Subscribe { id, mode, transformation, mut options, .. } = request;
        options.durable = request.durable.map(|name| self.durable(name)).transpose()?;
        options.no_local = request.no_local.then_some(&self.id);
        let is_browser = options.browse;

        let channel = core.open_channel(Pacing::Credit)?;
        core.add_credit(channel, prefetch.into());
        let consumer = Consumer::start(core, channel, &destinations, options);
        let consumer = consumer.inspect_err(|_| core.close_channel(channel))?;
        core.label_channel(channel, |label| (label.consumer_tag, label.prefetch) = (id.map(Into::into), prefetch));
        let id = id.map(String::from);
        self.subscriptions
            .insert(channel, Subscription { id, destinations, mode, transformation, consumer, is_browser });
        Ok(channel)
    }

    fn durable<'a>(&'a self, name: &'a str) -> Result<Durable<'a>, Error> {
        let client_id = self.client_id.as_deref();
        Ok(Durable {
            client_id: client_id.ok_or_else(|| refusal("a durable subscription needs client-id on CONNECT"))?,
            name,
        })
    }

    pub fn unsubscribe(&mut self, core: &mut Locked<'_, Reply>, request: Unsubscribe<'_>) -> Result<(), Error> {
        let channels = match request {
            Unsubscribe::Durable(name) => return self.durable(name)?.unsubscribe(core),
            Unsubscribe::Id(id) => self.channels_where(|subscription| subscription.id.as_deref() == Some(id)),
            Unsubscribe::Destination(list) => {
                let destinations = self.addresses.resolve(core, list)?;
                self.channels_where(|subscription| subscription.destinations == destinations)
            }
        };
        if channels.is_empty() {
            return Err(refusal("UNSUBSCRIBE matches no subscription"));
        }
        channels.into_iter().for_each(|channel| self.close(core, channel));
        Ok(())
    }

    pub fn channels_where(&self, matches: impl Fn(&Subscription) -> bool) -> Vec<ChannelId> {
        self.subscriptions
            .iter()
            .filter(|(_, subscription)| matches(subscription))
            .map(|(channel, _)| *channel)
            .collect()
    }

    /// Ends a subscription. The core requeues what it has not settled.
    pub fn close(&mut self, core: &mut Locked<'_, Reply>, channel: ChannelId) {
        self.subscriptions.remove(&channel);
        self.unsettled.take(channel, 0..=u64::MAX);
        core.close_channel(channel);
    }

    /// As in ActiveMQ, a `NACK` makes a dead letter, and only of the message that it names.
    pub fn settle(&mut self, core: &mut Locked<'_, Reply>, request: Settle<'_>) -> Result<(), Error> {
        let transaction = self.transaction_id(request.transaction)?;
        let is_named = |subscription: &Subscription| {
            request.subscription.is_none_or(|id| subscription.id.as_deref().is_none_or(|own| own == id))
        };
        let found = self.unsettled.find(request.key).find(|(channel, _)| is_named(&self.subscriptions[channel]));
        let (channel, tag) = found.ok_or_else(|| refusal(format!("no message {:?} waits for an ACK", request.key)))?;
        let subscription = &self.subscriptions[&channel];
        if subscription.is_browser && !request.accepts {
            return Err(refusal("a browser cannot NACK"));
        }

        let first = if request.accepts && subscription.mode == AckMode::Client { 0 } else { tag };
        let outcome = if request.accepts { Outcome::Accept } else { Outcome::Reject(None) };
        core.settle(channel, first..=tag, outcome, transaction)?;
        let settled = self.unsettled.take(channel, first..=tag);
        core.add_credit(channel, settled.len() as i64);
        if let Some(transaction) = request.transaction.and_then(|name| self.transactions.get_mut(name)) {
            transaction.settled.extend(settled);
        }
        Ok(())
    }
}
