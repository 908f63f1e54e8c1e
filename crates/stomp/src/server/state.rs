//! What a logged-in connection remembers, how each request is answered, and transactions.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use junctionmq_core::{ChannelId, Locked, TransactionId};
use junctionmq_jms::{Error, ErrorKind, check_accepted};

use super::addresses::Addresses;
use super::request::{Request, name};
use super::subscription::Subscription;
use super::unsettled::{Lease, Unsettled};
use super::{Reply, refusal};
use crate::wire::{Command, Frame, Version};

/// The most open transactions of one connection.
const MAX_TRANSACTIONS: usize = 1000;

pub struct State {
    pub version: Version,
    /// Unique among all connections.
    pub id: String,
    pub client_id: Option<String>,
    /// Carries sends, and the answers to everything but `SUBSCRIBE`.
    pub channel: ChannelId,
    /// How many messages the client has sent.
    pub sent: u64,
    /// How many `ack` headers it has been given.
    pub ack_ids: u64,
    pub addresses: Addresses,
    pub subscriptions: HashMap<ChannelId, Subscription>,
    /// Holds only deliveries of `subscriptions`.
    pub unsettled: Unsettled,
    pub transactions: HashMap<String, Transaction>,
}

pub struct Transaction {
    id: TransactionId,
    /// What a rollback makes unsettled again.
    pub settled: Vec<(Lease, Arc<str>)>,
    /// One of its sends was refused. A client need not wait for answers, so committing the rest would break it apart.
    is_doomed: bool,
}

impl State {
    pub fn new(version: Version, id: String, client_id: Option<String>, channel: ChannelId) -> Self {
        Self {
            version,
            addresses: Addresses::new(id.clone()),
            id,
            client_id,
            channel,
            sent: 0,
            ack_ids: 0,
            subscriptions: HashMap::new(),
            unsettled: Unsettled::default(),
            transactions: HashMap::new(),
        }
    }

    /// Carries out the `request` that was read from `frame`, and has it answered. Breaks if it ends the connection.
    pub fn execute(
        &mut self,
        core: &mut Locked<'_, Reply>,
        frame: &Frame<'_>,
        request: Result<Request<'_>, Error>,
    ) -> ControlFlow<()> {
        let (receipt, version) = (name(frame, "receipt").unwrap_or_default(), self.version);
        let confirm = || receipt.map(|id| Reply::of(&Frame::new(Command::Receipt).with("receipt-id", id), version));
        let mut channel = self.channel;
        let outcome = match request {
            Ok(Request::Send(outgoing)) => self.send(core, *outgoing),
            // On its own channel, the receipt comes before the first message.
            Ok(Request::Subscribe(request)) => self.subscribe(core, request).map(|own| channel = own),
            Ok(Request::Unsubscribe(request)) => self.unsubscribe(core, request),
            Ok(Request::Settle(request)) => self.settle(core, request),
            Ok(Request::Begin(name)) => self.begin(core, name),
            Ok(Request::Commit(name)) => self.commit(core, name),
            Ok(Request::Abort(name)) => self.take_transaction(name).and_then(|open| self.roll_back(core, open)),
            Ok(Request::Disconnect) => {
                self.end(core, confirm().unwrap_or_default());
                return ControlFlow::Break(());
            }
            Err(error) => Err(error),
        };
        match (outcome.map(|()| confirm()), frame.command) {
            (Ok(None), _) => {}
            (Ok(Some(reply)), Command::Send) => core.reply(channel, reply),
            (Ok(Some(reply)), _) => core.reply_last(channel, reply),
            (Err(error), command) => {
                let name = frame.header("transaction").filter(|_| command == Command::Send);
                if let Some(transaction) = name.and_then(|name| self.transactions.get_mut(name)) {
                    transaction.is_doomed = true;
                }
                core.reply(channel, Reply::error(error, receipt, version));
            }
        }
        ControlFlow::Continue(())
    }

    /// Stops deliveries, and closes the connection with `reply` once all that it did is on disk.
    pub fn end(&mut self, core: &mut Locked<'_, Reply>, reply: Reply) {
        self.channels_where(|_| true).into_iter().for_each(|channel| self.close(core, channel));
        core.reply_last(self.channel, Reply { is_last: true, ..reply });
    }

    /// The core's id for the transaction that a frame names, if it names one.
    pub fn transaction_id(&self, name: Option<&str>) -> Result<Option<TransactionId>, Error> {
        name.map(|name| self.transactions.get(name).map(|open| open.id).ok_or_else(|| not_open(name))).transpose()
    }

    fn begin(&mut self, core: &mut Locked<'_, Reply>, name: &str) -> Result<(), Error> {
        if self.transactions.contains_key(name) {
            return Err(refusal(format!("the transaction {name:?} has already begun")));
        } else if self.transactions.len() == MAX_TRANSACTIONS {
            return Err(refusal(format!("a connection may have {MAX_TRANSACTIONS} open transactions")));
        }
        self.transactions.insert(name.into(), Transaction { id: core.begin()?, settled: Vec::new(), is_doomed: false });
        Ok(())
    }

    fn commit(&mut self, core: &mut Locked<'_, Reply>, name: &str) -> Result<(), Error> {
        let transaction = self.take_transaction(name)?;
        if transaction.is_doomed {
            self.roll_back(core, transaction)?;
            return Err(refusal(format!("the transaction {name:?} was aborted, because one of its sends was refused")));
        }
        // A client takes a failed commit for an abort, so a full queue must undo the acknowledgements too.
        if let Some(queue) = core.queue_without_room(transaction.id) {
            self.roll_back(core, transaction)?;
            let cause = format!("the transaction {name:?} was aborted, because the queue {queue:?} is full");
            return Err(ErrorKind::ResourceAllocation.because(cause));
        }
        check_accepted(core.commit(self.channel, transaction.id)?)
    }

    /// As in ActiveMQ, the client keeps the messages that it had acknowledged, and may acknowledge them again.
    fn roll_back(&mut self, core: &mut Locked<'_, Reply>, transaction: Transaction) -> Result<(), Error> {
        for (lease @ (channel, _), key) in transaction.settled {
            if self.subscriptions.contains_key(&channel) {
                self.unsettled.insert(lease, key);
                core.add_credit(channel, -1);
            }
        }
        Ok(core.rollback(self.channel, transaction.id)?)
    }

    fn take_transaction(&mut self, name: &str) -> Result<Transaction, Error> {
        self.transactions.remove(name).ok_or_else(|| not_open(name))
    }
}

fn not_open(name: &str) -> Error {
    refusal(format!("the transaction {name:?} is not open"))
}
