//! Publishing: gathering a message's frames, flow control, confirms, returns and transactions.
//!
//! A body that comes in one frame goes from the socket's buffer to the core without a copy. The publishes of one
//! batch share a confirm for as long as they share an outcome.

use std::mem;

use junctionmq_connection::Link;
use junctionmq_core::{Count, Flow, Locked, Published, Target, TransactionId};
use junctionmq_message::Message;

use super::Exception;
use super::channel::{After, Channel, Command, Reply};
use super::consume::DIRECT_REPLY_TO;
use super::established::unexpected;
use crate::message::envelope;
use crate::wire::method::{
    BasicPublish, BasicReturn, ConfirmSelect, ConfirmSelectOk, ConnectionBlocked, ConnectionUnblocked, TxCommitOk,
    TxRollbackOk, TxSelectOk,
};
use crate::wire::{self, ContentHeader, Frame, FrameKind, Properties, ReplyCode};

/// What a channel keeps, between messages, of its buffer for properties.
const KEPT_PROPERTIES_BYTES: usize = 4 << 10;

/// Whether a frame was used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    /// Nothing changed. The frame is to be offered again when the core has news.
    Wait,
}

/// The publish whose frames are arriving. Its buffers serve the next one too.
#[derive(Default)]
pub(super) struct Content {
    due: Option<FrameKind>,
    exchange: String,
    routing_key: String,
    mandatory: bool,
    properties: Vec<u8>,
    body_size: usize,
    /// The pieces so far, of a body that takes several frames. It grows with what arrives, not with what is announced.
    body: Vec<u8>,
}

impl Content {
    pub fn begin(&mut self, publish: BasicPublish<'_>) -> Result<(), Exception> {
        if publish.immediate {
            return Err(Exception::not_implemented("immediate=true"));
        }
        publish.exchange.clone_into(&mut self.exchange);
        publish.routing_key.clone_into(&mut self.routing_key);
        (self.mandatory, self.due) = (publish.mandatory, Some(FrameKind::Header));
        Ok(())
    }

    /// The kind of content frame that has to come next.
    pub fn due(&self) -> Option<&'static str> {
        self.due.map(|kind| if kind == FrameKind::Header { "header" } else { "body" })
    }

    pub fn held_bytes(&self) -> usize {
        self.body.len()
    }
}

/// How a channel's publishes are answered.
pub(super) enum Mode {
    Plain,
    Confirming(Confirms),
    Transacted(Transaction),
}

#[derive(Default)]
pub(super) struct Confirms {
    /// The number of the latest publish.
    last_tag: u64,
    /// How many of the latest publishes have no reply in the core yet.
    run: u64,
    run_refused: bool,
    run_persistent: bool,
}

pub(super) struct Transaction {
    pub id: TransactionId,
    /// The frames that return its unroutable messages, if it commits.
    pub returns: Vec<u8>,
}

impl Channel {
    /// Hands the core one confirm for the whole run.
    pub fn flush_confirms(&mut self, core: &mut Locked<'_, Reply>) {
        if let Mode::Confirming(confirms) = &mut self.mode
            && let run @ 1.. = mem::take(&mut confirms.run)
        {
            let (tag, refused) = (confirms.last_tag, confirms.run_refused);
            core.count(self.id, Count::Confirmed, if refused { 0 } else { run });
            core.reply(self.id, Reply::Confirm { channel: self.number, tag, multiple: run > 1, refused });
        }
    }

    pub fn transaction(&self) -> Option<TransactionId> {
        match &self.mode {
            Mode::Transacted(transaction) => Some(transaction.id),
            _ => None,
        }
    }
}

impl Command<'_, '_> {
    /// Takes a header or body frame, and publishes the message if that completes it.
    pub fn content(&mut self, frame: Frame, content: &mut Content, link: &mut Link) -> Result<Progress, Exception> {
        if content.due != Some(frame.kind) {
            return Err(match content.due() {
                Some(due) => unexpected(format_args!("expected content {due}, got another content frame instead")),
                None => unexpected("expected a method, got content instead"),
            });
        }
        let is_header = frame.kind == FrameKind::Header;
        if is_header {
            self.header(ContentHeader::decode(frame.payload)?, content)?;
        }
        let piece = if is_header { &[] } else { frame.payload };
        let received = content.body.len() + piece.len();
        if received > content.body_size {
            let cause = format_args!("the body is longer than the {} bytes that its header gave", content.body_size);
            return Err(Exception::new(ReplyCode::FrameError, cause));
        }
        if received == content.body_size && !self.may_publish(link) {
            return Ok(Progress::Wait);
        }
        if piece.len() < content.body_size {
            self.shared.hold(piece.len())?;
            content.body.extend_from_slice(piece);
        }
        content.due = (received < content.body_size).then_some(FrameKind::Body);
        if content.due.is_none() {
            let gathered = mem::take(&mut content.body);
            self.shared.release(gathered.len());
            self.publish(content, if gathered.is_empty() { piece } else { &gathered })?;
            content.properties.clear();
            content.properties.shrink_to(KEPT_PROPERTIES_BYTES);
        }
        Ok(Progress::Done)
    }

    fn header(&self, header: ContentHeader<'_>, content: &mut Content) -> Result<(), Exception> {
        let (size, limit) = (header.body_size, self.shared.max_message_bytes);
        content.body_size = usize::try_from(size).ok().filter(|size| *size <= limit).ok_or_else(|| {
            Exception::precondition(format_args!("message size {size} is larger than configured max size {limit}"))
        })?;
        header.properties.clone_into(&mut content.properties);
        Ok(())
    }

    /// Asks the core, and tells the client when a full disk starts or stops blocking it.
    fn may_publish(&mut self, link: &mut Link) -> bool {
        let flow = self.core.flow();
        let blocked = flow == Flow::DiskFull && self.shared.terms.notify_blocked;
        match (mem::replace(&mut self.shared.blocked, blocked), blocked) {
            (false, true) => wire::write_method(&mut link.out, 0, &ConnectionBlocked { reason: "low on disk" }),
            (true, false) => wire::write_method(&mut link.out, 0, &ConnectionUnblocked {}),
            _ => {}
        }
        flow == Flow::Open
    }

    fn publish(&mut self, content: &Content, body: &[u8]) -> Result<(), Exception> {
        let properties = Properties::decode(&content.properties)?;
        self.check_user(&properties)?;
        let envelope = envelope(&content.routing_key, &properties).map_err(Exception::precondition)?;
        let persistent = envelope.persistent;
        if persistent && matches!(&self.channel.mode, Mode::Confirming(confirms) if !confirms.run_persistent) {
            // Transient messages must not wait for the sync of one that comes after them.
            self.channel.flush_confirms(self.core);
        }
        let reply_to = match (properties.reply_to == Some(DIRECT_REPLY_TO.as_bytes()), &self.channel.direct_replies) {
            (true, Some((_, queue))) => Some(&**queue),
            (true, None) => return Err(Exception::precondition("fast reply consumer does not exist")),
            (false, _) => None,
        };
        let properties = self.shared.rewriter.for_storage(properties, &content.properties, reply_to);
        let (targets, message) = ([Target::Exchange(&content.exchange)], Message { envelope, properties, body });
        let published = self.core.publish(self.channel.id, &targets, message, self.channel.transaction())?;
        if content.mandatory && !published.routed {
            let frames = return_frames(self.channel.number, content, properties, body, self.shared.terms.frame_max);
            self.core.count(self.channel.id, Count::Returned, 1);
            self.send_return(frames)?;
        }
        self.confirm(published, persistent);
        Ok(())
    }

    fn check_user(&self, properties: &Properties<'_>) -> Result<(), Exception> {
        let user = self.shared.terms.identity.user();
        match properties.user_id {
            Some(claimed) if !self.core.may_send_as(claimed) => Err(Exception::precondition(format_args!(
                "user_id property set to '{}' but authenticated user was '{user}'",
                String::from_utf8_lossy(claimed)
            ))),
            _ => Ok(()),
        }
    }

    fn send_return(&mut self, frames: Vec<u8>) -> Result<(), Exception> {
        if let Mode::Transacted(transaction) = &mut self.channel.mode {
            self.shared.hold(frames.len())?;
            transaction.returns.extend(frames);
        } else {
            self.reply_frames(frames, After::Nothing);
        }
        Ok(())
    }

    fn confirm(&mut self, published: Published, persistent: bool) {
        if matches!(&self.channel.mode, Mode::Confirming(confirms) if confirms.run_refused != published.refused) {
            self.channel.flush_confirms(self.core);
        }
        let Mode::Confirming(confirms) = &mut self.channel.mode else { return };
        if confirms.run == 0 {
            (confirms.run_refused, confirms.run_persistent) = (published.refused, persistent);
            self.shared.unconfirmed.push(self.channel.number);
        }
        confirms.last_tag += 1;
        confirms.run += 1;
    }

    pub fn select_confirms(&mut self, select: ConfirmSelect) -> Result<(), Exception> {
        match self.channel.mode {
            Mode::Plain => self.channel.mode = Mode::Confirming(Confirms::default()),
            Mode::Confirming(_) => {}
            Mode::Transacted(_) => return Err(Exception::precondition("cannot switch from tx to confirm mode")),
        }
        self.core.label_channel(self.channel.id, |label| label.confirms = true);
        self.reply_unless(select.no_wait, &ConfirmSelectOk {});
        Ok(())
    }

    pub fn select_transactions(&mut self) -> Result<(), Exception> {
        match self.channel.mode {
            Mode::Plain => {
                self.channel.mode = Mode::Transacted(Transaction { id: self.core.begin()?, returns: vec![] })
            }
            Mode::Confirming(_) => return Err(Exception::precondition("cannot switch from confirm to tx mode")),
            Mode::Transacted(_) => {}
        }
        self.core.label_channel(self.channel.id, |label| label.transactional = true);
        self.reply(&TxSelectOk {});
        Ok(())
    }

    pub fn commit(&mut self) -> Result<(), Exception> {
        let published = self.core.commit(self.channel.id, self.current_transaction()?)?;
        let returns = self.next_transaction()?;
        if !returns.is_empty() {
            self.reply_frames(returns, After::Nothing);
        }
        if published.refused {
            return Err(Exception::precondition("partial tx completion: a full queue refused a message"));
        }
        self.reply(&TxCommitOk {});
        Ok(())
    }

    pub fn rollback(&mut self) -> Result<(), Exception> {
        self.core.rollback(self.channel.id, self.current_transaction()?)?;
        self.next_transaction()?;
        self.reply(&TxRollbackOk {});
        Ok(())
    }

    fn current_transaction(&self) -> Result<TransactionId, Exception> {
        self.channel.transaction().ok_or_else(|| Exception::precondition("channel is not transactional"))
    }

    /// Begins the next transaction, and gives up the returns of the last.
    fn next_transaction(&mut self) -> Result<Vec<u8>, Exception> {
        let Mode::Transacted(transaction) = &mut self.channel.mode else { return Ok(Vec::new()) };
        transaction.id = self.core.begin()?;
        self.shared.release(transaction.returns.len());
        Ok(mem::take(&mut transaction.returns))
    }
}

fn return_frames(channel: u16, content: &Content, properties: &[u8], body: &[u8], frame_max: u32) -> Vec<u8> {
    let returned = BasicReturn {
        reply_code: ReplyCode::NoRoute as u16,
        reply_text: ReplyCode::NoRoute.name(),
        exchange: &content.exchange,
        routing_key: &content.routing_key,
    };
    let mut frames = Vec::new();
    wire::write_method(&mut frames, channel, &returned);
    wire::write_content(&mut frames, channel, properties, body, frame_max);
    frames
}
