//! A channel's state, the dispatch of its methods, and the replies that wait in the core.
//!
//! Replies and confirms leave in the order of their causes: any other reply first flushes the run of confirms.

use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_core::{ChannelId, ConsumerId, Locked, Outcome, Target};

use super::Exception;
use super::established::{opened_twice, unexpected};
use super::handshake::Terms;
use super::publish::{Content, Mode};
use crate::message::Rewriter;
use crate::wire::method::{
    AccessRequestOk, BasicRecoverOk, ChannelCloseOk, ChannelFlow, ChannelFlowOk, ExchangeBindOk, ExchangeUnbindOk,
};
use crate::wire::{self, Arguments, Method, ReplyCode};

/// What a connection may [hold](Shared::hold), besides two bodies of the largest size.
const SPARE_HELD_BYTES: usize = 64 << 20;

/// Something to send once the core lets it go.
pub(super) enum Reply {
    /// `basic.ack` or `basic.nack`, for every publish up to `tag` that has had neither.
    Confirm {
        channel: u16,
        tag: u64,
        multiple: bool,
        refused: bool,
    },
    Frames(Vec<u8>, After),
}

/// What follows from having sent a reply.
pub(super) enum After {
    Nothing,
    /// No more deliveries need the consumer's tag.
    ForgetConsumer(ConsumerId),
    CloseChannel(u16),
    CloseConnection,
}

/// What the channels of one connection share.
pub(super) struct Shared {
    pub terms: Terms,
    pub peer: SocketAddr,
    pub max_message_bytes: usize,
    pub rewriter: Rewriter,
    /// The client has been sent `connection.blocked`.
    pub blocked: bool,
    /// The channels that started a run of confirms in this batch.
    pub unconfirmed: Vec<u16>,
    /// The size of the replies that the core holds.
    pub waiting_bytes: usize,
    held_bytes: usize,
}

impl Shared {
    pub fn new(terms: Terms, peer: SocketAddr, max_message_bytes: usize) -> Self {
        let (rewriter, unconfirmed) = Default::default();
        Self { terms, peer, max_message_bytes, rewriter, blocked: false, unconfirmed, waiting_bytes: 0, held_bytes: 0 }
    }

    pub fn reply(&mut self, channel: u16, method: &impl Arguments, after: After) -> Reply {
        let mut frames = Vec::with_capacity(64);
        wire::write_method(&mut frames, channel, method);
        self.waiting_bytes += frames.len();
        Reply::Frames(frames, after)
    }

    /// Accounts for memory that only the client can free: half-received bodies, and returns that wait for a commit.
    pub fn hold(&mut self, bytes: usize) -> Result<(), Exception> {
        let limit = 2 * self.max_message_bytes + SPARE_HELD_BYTES;
        self.held_bytes += bytes;
        if self.held_bytes > limit {
            let cause = format_args!("unfinished publishes and uncommitted returns exceed {limit} bytes");
            return Err(Exception::new(ReplyCode::ResourceError, cause));
        }
        Ok(())
    }

    pub fn release(&mut self, bytes: usize) {
        self.held_bytes -= bytes;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Open,
    /// The client has closed it, and the answer is on its way.
    Closing,
    /// The broker's `channel.close` is on its way.
    Failing,
    /// The same, and the client has closed it too.
    Crossed,
    /// The broker's `channel.close` has been sent.
    Failed,
}

pub(super) struct Channel {
    pub number: u16,
    pub id: ChannelId,
    pub status: Status,
    pub mode: Mode,
    /// The limit for each consumer.
    pub prefetch: Option<u32>,
    /// The consumers that the client has not cancelled.
    pub consumers: HashMap<Arc<str>, ConsumerId>,
    /// The tags of those, and of cancelled ones whose deliveries may still come.
    pub tags: HashMap<ConsumerId, Arc<str>>,
    /// What an empty queue name stands for.
    pub last_queue: Option<Arc<str>>,
    /// The consumer of direct replies, and its queue.
    pub direct_replies: Option<(ConsumerId, Arc<str>)>,
    /// Whether the last `basic.get` asked for no acknowledgement.
    pub get_no_ack: bool,
}

impl Channel {
    pub fn new(number: u16, id: ChannelId) -> Self {
        Self {
            number,
            id,
            status: Status::Open,
            mode: Mode::Plain,
            prefetch: None,
            consumers: HashMap::default(),
            tags: HashMap::default(),
            last_queue: None,
            direct_replies: None,
            get_no_ack: false,
        }
    }

    /// Ends the channel in the core. The replies that it already has still come.
    pub fn end(&mut self, core: &mut Locked<'_, Reply>, shared: &mut Shared) {
        if let Mode::Transacted(transaction) = std::mem::replace(&mut self.mode, Mode::Plain) {
            shared.release(transaction.returns.len());
            // It is gone already if its commit is what failed.
            let _ = core.rollback(self.id, transaction.id);
        }
        core.close_channel(self.id);
    }
}

/// What it takes to carry out one method on one channel.
pub(super) struct Command<'a, 'c> {
    pub core: &'a mut Locked<'c, Reply>,
    pub shared: &'a mut Shared,
    pub channel: &'a mut Channel,
}

impl Command<'_, '_> {
    pub fn method(&mut self, method: Method<'_>, content: &mut Content) -> Result<(), Exception> {
        if let Some(due) = content.due() {
            return Err(unexpected(format_args!("expected content {due}, got {} instead", method.id())));
        }
        match method {
            Method::BasicPublish(publish) => content.begin(publish)?,
            Method::BasicAck(ack) => self.settle(ack.delivery_tag, ack.multiple, Outcome::Accept)?,
            Method::BasicNack(nack) => self.refuse(nack.delivery_tag, nack.multiple, nack.requeue)?,
            Method::BasicReject(reject) => self.refuse(reject.delivery_tag, false, reject.requeue)?,
            Method::BasicQos(qos) => self.qos(qos)?,
            Method::BasicConsume(consume) => self.consume(consume)?,
            Method::BasicCancel(cancel) => self.cancel(cancel),
            // Some clients answer the broker's own `basic.cancel`, though it asks them not to.
            Method::BasicCancelOk(_) => {}
            Method::BasicGet(get) => self.get(get)?,
            Method::BasicRecoverAsync(recover) => self.recover(recover.requeue)?,
            Method::BasicRecover(recover) => self.recover(recover.requeue).map(|()| self.reply(&BasicRecoverOk {}))?,
            Method::ConfirmSelect(select) => self.select_confirms(select)?,
            Method::TxSelect(_) => self.select_transactions()?,
            Method::TxCommit(_) => self.commit()?,
            Method::TxRollback(_) => self.rollback()?,
            Method::QueueDeclare(declare) => self.declare_queue(declare)?,
            Method::QueuePurge(purge) => self.purge_queue(purge)?,
            Method::QueueDelete(delete) => self.delete_queue(delete)?,
            Method::QueueBind(bind) => self.bind_queue(bind)?,
            Method::QueueUnbind(unbind) => self.unbind_queue(unbind)?,
            Method::ExchangeDeclare(declare) => self.declare_exchange(declare)?,
            Method::ExchangeDelete(delete) => self.delete_exchange(delete)?,
            Method::ExchangeBind(m) => {
                self.bind(true, m.source, Target::Exchange(m.destination), m.routing_key, m.arguments)?;
                self.reply_unless(m.no_wait, &ExchangeBindOk {});
            }
            Method::ExchangeUnbind(m) => {
                self.bind(false, m.source, Target::Exchange(m.destination), m.routing_key, m.arguments)?;
                self.reply_unless(m.no_wait, &ExchangeUnbindOk {});
            }
            Method::AccessRequest(_) => self.reply(&AccessRequestOk { ticket: 1 }),
            Method::ChannelFlow(ChannelFlow { active: true }) => self.reply(&ChannelFlowOk { active: true }),
            Method::ChannelFlow(_) => return Err(Exception::not_implemented("active=false")),
            Method::ChannelClose(_) => self.close(&ChannelCloseOk {}, Status::Closing),
            Method::ChannelOpen(_) => return Err(opened_twice()),
            _ => {
                let cause = format_args!("a client cannot send {} on an open channel", method.id());
                return Err(Exception::new(ReplyCode::CommandInvalid, cause));
            }
        }
        Ok(())
    }

    pub fn reply(&mut self, method: &impl Arguments) {
        self.reply_then(method, After::Nothing);
    }

    pub fn reply_unless(&mut self, no_wait: bool, method: &impl Arguments) {
        if !no_wait {
            self.reply(method);
        }
    }

    pub fn reply_then(&mut self, method: &impl Arguments, after: After) {
        self.channel.flush_confirms(self.core);
        self.core.reply(self.channel.id, self.shared.reply(self.channel.number, method, after));
    }

    /// Sends frames that are encoded already.
    pub fn reply_frames(&mut self, frames: Vec<u8>, after: After) {
        self.channel.flush_confirms(self.core);
        self.shared.waiting_bytes += frames.len();
        self.core.reply(self.channel.id, Reply::Frames(frames, after));
    }

    /// Closes the channel, or passes on an exception that ends the connection.
    pub fn fail(&mut self, exception: Exception) -> Result<(), Exception> {
        if exception.ends_connection() {
            return Err(exception);
        }
        let (peer, channel) = (self.shared.peer, self.channel.number);
        tracing::warn!(%peer, channel, cause = ?exception.to_string(), "AMQP channel closed");
        self.close(&exception.channel_close(), Status::Failing);
        Ok(())
    }

    fn close(&mut self, last_word: &impl Arguments, status: Status) {
        self.reply_then(last_word, After::CloseChannel(self.channel.number));
        self.channel.status = status;
        self.channel.end(self.core, self.shared);
    }
}
