//! A client that has logged in: what each of its commands does, and how it is answered.
//!
//! Sessions have no state here. Their number is part of each consumer's and producer's id, which is all that closing
//! one needs.

use std::collections::BTreeSet;

use junctionmq_core::{ChannelId, Pacing};
use junctionmq_jms::{self as jms, Durable, ErrorKind};

use super::consumers::Consumers;
use super::fault::{self, Result, required};
use super::inbound::{Sender, window_bytes};
use super::transactions::Transactions;
use super::{Core, Key, Reply, destinations, keys_of};
use crate::wire::{
    AckType, Command, ConnectionInfo, DataArrayResponse, DestinationInfo, DestinationOperation, Frame, Identifier,
    IntegerResponse, Message, MessageAck, ProducerAck, ProducerId, ProducerInfo, RemoveInfo, RemoveSubscriptionInfo,
    Response, Text, TransactionId,
};

/// The most producers with a window on one connection. Other producers cost nothing.
const MAX_WINDOWED_PRODUCERS: usize = 65_536;

/// How a command that succeeded is answered.
pub enum Answer {
    /// With a plain response.
    Done,
    /// The same, once the connection's acknowledgements are on disk too.
    Settled,
    /// With the vote on a prepare.
    Vote(i32),
    /// With the prepared branches.
    Branches(Vec<TransactionId>),
    /// With a plain response, once the session has ended.
    LoggedOut,
}

pub struct Peer {
    /// Carries every publish and every reply, so that replies keep the order of their commands.
    channel: ChannelId,
    client_id: Option<Text>,
    sender: Sender,
    /// The producers that wait for a `ProducerAck` for each asynchronous send.
    windowed_producers: BTreeSet<Key>,
    pub consumers: Consumers,
    transactions: Transactions,
    is_leaving: bool,
}

impl Peer {
    pub fn start(core: &mut Core, info: &ConnectionInfo, user: &str) -> Result<Self> {
        let connection_id = required(info.connection_id.as_ref(), "connection id")?.value.clone();
        // Every message shows its connection's id, so that alone must not let another user take the connection over.
        let holder = format!("{user:?} {connection_id}");
        jms::claim_client_id(core, info.client_id.as_deref().unwrap_or(&connection_id), &holder)?;
        let channel = core.open_channel(Pacing::Prefetch)?;
        Ok(Self {
            channel,
            client_id: info.client_id.clone(),
            sender: Sender::new(channel, connection_id, user, info.fault_tolerant || info.failover_reconnect),
            windowed_producers: BTreeSet::new(),
            consumers: Consumers::new(core.now()),
            transactions: Transactions::new(channel, info.failover_reconnect),
            is_leaving: false,
        })
    }

    /// Whether it has logged out or said goodbye, and takes no more commands.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    pub fn carry_out(&mut self, core: &mut Core, frame: Frame) {
        let awaited = frame.response_required;
        let outcome = match frame.command {
            Ok(command) => self.run(core, command, awaited),
            Err(code) => Err(fault::refusal(format_args!("commands of type {code} are not supported"))),
        };
        let correlation_id = frame.command_id;
        let done = Command::from(Response { correlation_id });
        match outcome {
            Err(fault) => self.reply(core, fault::report(awaited.then_some(correlation_id), fault)),
            Ok(Answer::LoggedOut) => core.reply_last(self.channel, Reply::LogOut(awaited.then_some(done))),
            Ok(_) if !awaited => {}
            Ok(Answer::Done) => self.reply(core, done),
            Ok(Answer::Settled) => core.reply_last(self.channel, Reply::Send(done)),
            Ok(Answer::Vote(result)) => self.reply(core, IntegerResponse { correlation_id, result }),
            Ok(Answer::Branches(ids)) => self.reply(core, DataArrayResponse { correlation_id, data: Some(ids) }),
        }
    }

    fn reply(&self, core: &mut Core, command: impl Into<Command>) {
        core.reply(self.channel, Reply::Send(command.into()));
    }

    fn run(&mut self, core: &mut Core, command: Command, awaited: bool) -> Result<Answer> {
        match command {
            Command::Message(message) => self.send(core, *message, awaited)?,
            Command::MessageAck(ack) => return self.acknowledge(core, &ack, awaited).map(|()| Answer::Settled),
            Command::MessagePull(pull) => self.consumers.pull(core, &pull)?,
            Command::TransactionInfo(info) => return self.transactions.step(core, info, &mut self.consumers),
            Command::ConsumerInfo(info) => {
                self.consumers.add(core, &info, self.sender.connection_id(), self.client_id.as_deref())?;
            }
            Command::ConsumerControl(control) => self.consumers.control(core, &control)?,
            Command::ProducerInfo(info) => self.add_producer(core, info)?,
            Command::DestinationInfo(info) => change_destination(core, &info)?,
            Command::RemoveSubscriptionInfo(info) => self.unsubscribe(core, &info)?,
            Command::RemoveInfo(info) => return self.remove(core, info),
            Command::ShutdownInfo(_) => {
                self.is_leaving = true;
                core.reply(self.channel, Reply::Close);
            }
            // A failover: client that reconnects while it logs in sends its login twice.
            Command::ConnectionInfo(info) => {
                if *required(info.connection_id, "connection id")?.value != *self.sender.connection_id() {
                    return Err(fault::refusal("this socket already has a connection; remove that one first"));
                }
            }
            Command::SessionInfo(_) | Command::FlushCommand(_) | Command::ConnectionControl(_) => {}
            // Clients report their own transport's trouble this way, and expect nothing for it.
            Command::ConnectionError(_) => {}
            Command::BrokerInfo(_) | Command::MessageDispatchNotification(_) => {
                return Err(fault::refusal("networks of brokers are not supported"));
            }
            _ => return Err(fault::refusal("a broker does not take this command from a client")),
        }
        Ok(Answer::Done)
    }

    fn send(&mut self, core: &mut Core, mut message: Message, awaited: bool) -> Result<()> {
        let (size, producer_id) = (window_bytes(&message), message.producer_id.take());
        let transaction = message.transaction_id.take();
        let sent = self.transactions.work(core, transaction.as_ref(), awaited, &mut self.consumers, |core, _, open| {
            self.sender.send(core, message, open.map(|open| open.id))
        });
        // The client has taken this much of its window whether or not the send succeeded.
        if !awaited && producer_id.as_ref().is_some_and(|id| self.windowed_producers.contains(&producer_key(id))) {
            self.reply(core, ProducerAck { producer_id, size: size.try_into().unwrap_or(i32::MAX) });
        }
        sent
    }

    fn acknowledge(&mut self, core: &mut Core, ack: &MessageAck, awaited: bool) -> Result<()> {
        let transaction =
            ack.transaction_id.as_ref().filter(|_| matches!(ack.ack_type, AckType::Standard | AckType::Individual));
        let acknowledged =
            self.transactions.work(core, transaction, awaited, &mut self.consumers, |core, consumers, open| {
                consumers.acknowledge(core, ack, open)
            });
        // A client acknowledges before it rolls back, and after a reconnect that may match nothing. Its commit fails,
        // and its exception listener need not hear of it.
        if transaction.is_some() && !awaited { Ok(()) } else { acknowledged }
    }

    fn add_producer(&mut self, core: &mut Core, info: ProducerInfo) -> Result<()> {
        let key = producer_key(&required(info.producer_id, "producer id")?);
        if info.destination.is_some() {
            destinations::parse(info.destination.as_ref())?
                .iter()
                .try_for_each(|one| jms::prepare_sending(core, one))?;
        }
        if info.window_size > 0 {
            if self.windowed_producers.len() >= MAX_WINDOWED_PRODUCERS {
                let cause = format!("a connection may have {MAX_WINDOWED_PRODUCERS} producers with a window");
                return Err(ErrorKind::ResourceAllocation.because(cause).into());
            }
            self.windowed_producers.insert(key);
        }
        Ok(())
    }

    fn unsubscribe(&self, core: &mut Core, info: &RemoveSubscriptionInfo) -> Result<()> {
        // Tools that clean up after other clients name those clients here.
        let client_id = required(info.client_id.as_deref().or(self.client_id.as_deref()), "client id")?;
        let name = required(info.subscription_name.as_deref(), "subscription name")?;
        Ok(Durable { client_id, name }.unsubscribe(core)?)
    }

    /// Removing what is not there succeeds: after a reconnect, a client removes what it never replayed.
    fn remove(&mut self, core: &mut Core, info: RemoveInfo) -> Result<Answer> {
        let last_seen = info.last_delivered_sequence_id;
        match required(info.object_id, "object id")? {
            Identifier::Producer(id) => _ = self.windowed_producers.remove(&producer_key(&id)),
            Identifier::Consumer(id) => {
                let key = (id.session_id, id.value);
                self.consumers.remove(core, key..=key, last_seen);
            }
            Identifier::Session(id) => {
                self.windowed_producers.extract_if(keys_of(id.value), |_| true).for_each(drop);
                self.consumers.remove(core, keys_of(id.value), last_seen);
            }
            Identifier::Connection(_) => {
                // Dropping the session then rolls its transactions back, which requeues what they acknowledged.
                self.consumers.remove(core, .., last_seen);
                self.is_leaving = true;
                return Ok(Answer::LoggedOut);
            }
            _ => return Err(fault::refusal("only a connection, session, consumer or producer can be removed")),
        }
        Ok(Answer::Settled)
    }
}

fn producer_key(id: &ProducerId) -> Key {
    (id.session_id, id.value)
}

fn change_destination(core: &mut Core, info: &DestinationInfo) -> Result<()> {
    for destination in destinations::parse(info.destination.as_ref())? {
        match info.operation {
            DestinationOperation::Add => jms::create(core, &destination)?,
            DestinationOperation::Remove => jms::delete(core, &destination)?,
        }
    }
    Ok(())
}
