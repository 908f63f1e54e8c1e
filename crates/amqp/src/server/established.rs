//! An open connection: hands each frame to its channel, and opens and closes channels.
//!
//! All the frames of one read are carried out under one lock of the core. A channel's number stays taken until its
//! last reply has been sent, so a late reply never reaches a successor.

use std::net::SocketAddr;

use foldhash::HashMap;
use junctionmq_connection::Link;
use junctionmq_core::{ChannelId, Locked, Pacing, Session};

use super::channel::{After, Channel, Command, Reply, Shared, Status};
use super::handshake::Terms;
use super::publish::{Content, Progress};
use super::{Exception, Frames};
use crate::wire::method::{
    BasicPublish, ChannelCloseOk, ChannelOpen, ChannelOpenOk, ConnectionCloseOk, ConnectionUpdateSecretOk,
};
use crate::wire::{self, Frame, FrameKind, Method, ReplyCode};

/// Reading pauses while replies of this size, which are mostly returned messages, wait to be sent.
const MAX_WAITING_BYTES: usize = 8 << 20;

pub(super) struct Established {
    pub session: Session<Reply>,
    pub channels: Channels,
}

/// Everything of a connection but its session, which is borrowed while the core is locked.
pub(super) struct Channels {
    pub shared: Shared,
    pub slots: HashMap<u16, Slot>,
    pub numbers: HashMap<ChannelId, u16>,
    /// Carries the replies of channel 0.
    control: ChannelId,
    /// The client has sent `connection.close`, and whatever follows is discarded.
    closing: bool,
}

pub(super) struct Slot {
    pub channel: Channel,
    pub content: Content,
}

impl Established {
    pub fn new(mut session: Session<Reply>, terms: Terms, peer: SocketAddr) -> Result<Self, Exception> {
        let control = session.lock().open_channel(Pacing::Prefetch)?;
        let shared = Shared::new(terms, peer, session.options().max_message_bytes);
        let (slots, numbers) = Default::default();
        Ok(Self { session, channels: Channels { shared, slots, numbers, control, closing: false } })
    }

    /// Carries out every whole frame, unless the client has to wait.
    pub fn receive(&mut self, frames: &mut Frames<'_>, link: &mut Link) -> Result<(), Exception> {
        let (mut core, channels) = (self.session.lock(), &mut self.channels);
        let mut ahead = *frames;
        while let Some(frame) = ahead.next(channels.shared.terms.frame_max)? {
            if channels.shared.waiting_bytes > MAX_WAITING_BYTES
                || channels.frame(&mut core, frame, link)? == Progress::Wait
            {
                link.pause();
                break;
            }
            *frames = ahead;
        }
        while let Some(number) = channels.shared.unconfirmed.pop() {
            if let Some(slot) = channels.slots.get_mut(&number) {
                slot.channel.flush_confirms(&mut core);
            }
        }
        Ok(())
    }
}

impl Channels {
    fn frame(&mut self, core: &mut Locked<'_, Reply>, frame: Frame, link: &mut Link) -> Result<Progress, Exception> {
        match (frame.kind, frame.channel) {
            _ if self.closing => {}
            (FrameKind::Heartbeat, 0) => {}
            (FrameKind::Heartbeat, _) => return Err(unexpected("a heartbeat on a channel")),
            (FrameKind::Method, 0) => self.connection_method(core, Method::decode(frame.payload)?)?,
            (_, 0) => return Err(unexpected("content on channel 0")),
            (_, number) => match self.slots.get_mut(&number) {
                Some(slot) if slot.channel.status == Status::Open => {
                    return slot.frame(core, &mut self.shared, frame, link);
                }
                Some(_) => self.frame_while_closing(frame, link)?,
                None => self.open(core, frame)?,
            },
        }
        Ok(Progress::Done)
    }

    fn connection_method(&mut self, core: &mut Locked<'_, Reply>, method: Method<'_>) -> Result<(), Exception> {
        match method {
            Method::ConnectionClose(_) => {
                self.closing = true;
                let is_open = |slot: &&mut Slot| slot.channel.status == Status::Open;
                let mut open: Vec<_> = self.slots.values_mut().filter(is_open).collect();
                open.iter_mut().for_each(|slot| slot.channel.flush_confirms(core));
                core.reply_last(self.control, self.shared.reply(0, &ConnectionCloseOk {}, After::CloseConnection));
                open.iter_mut().for_each(|slot| slot.channel.end(core, &mut self.shared));
            }
            // A password holds for as long as the connection does, so there is nothing to renew.
            Method::ConnectionUpdateSecret(_) => {
                core.reply(self.control, self.shared.reply(0, &ConnectionUpdateSecretOk {}, After::Nothing));
            }
            _ => {
                let cause = format_args!("{} is not valid on channel 0 of an open connection", method.id());
                return Err(Exception::new(ReplyCode::ChannelError, cause).during(method.id()));
            }
        }
        Ok(())
    }

    /// Takes a frame for a channel that is not open.
    fn open(&mut self, core: &mut Locked<'_, Reply>, frame: Frame) -> Result<(), Exception> {
        let (number, channel_max) = (frame.channel, self.shared.terms.channel_max);
        match method_of(frame)? {
            Some(Method::ChannelOpen(_)) if number > channel_max => {
                let cause = format_args!("channel {number} is above the negotiated channel_max of {channel_max}");
                Err(Exception::new(ReplyCode::NotAllowed, cause).during(ChannelOpen::ID))
            }
            Some(Method::ChannelOpen(_)) => {
                let id = core
                    .open_channel(Pacing::Prefetch)
                    .map_err(|limit| Exception::new(ReplyCode::NotAllowed, limit))?;
                core.label_channel(id, |label| label.number = number.into());
                core.reply(id, self.shared.reply(number, &ChannelOpenOk {}, After::Nothing));
                self.slots.insert(number, Slot { channel: Channel::new(number, id), content: Content::default() });
                self.numbers.insert(id, number);
                Ok(())
            }
            // Both sides closed at once, and this answers the broker's close.
            Some(Method::ChannelCloseOk(_)) => Ok(()),
            other => Err(Exception::new(ReplyCode::ChannelError, "expected 'channel.open'")
                .during(other.map(|method| method.id()).unwrap_or_default())),
        }
    }

    fn frame_while_closing(&mut self, frame: Frame, link: &mut Link) -> Result<(), Exception> {
        let number = frame.channel;
        let Some(Slot { channel, .. }) = self.slots.get_mut(&number) else { return Ok(()) };
        match (channel.status, method_of(frame)?) {
            (_, Some(Method::ChannelOpen(_))) => return Err(opened_twice().during(ChannelOpen::ID)),
            (Status::Failing, Some(Method::ChannelClose(_))) => channel.status = Status::Crossed,
            (Status::Failed, Some(Method::ChannelClose(_))) => self.answer_crossed_close(number, link),
            (Status::Failed, Some(Method::ChannelCloseOk(_))) => self.remove(number),
            _ => {}
        }
        Ok(())
    }

    /// Moves a channel on once its `channel.close` or `channel.close-ok` has been sent.
    pub fn on_close_sent(&mut self, number: u16, link: &mut Link) {
        let Some(Slot { channel, .. }) = self.slots.get_mut(&number) else { return };
        match channel.status {
            Status::Failing => channel.status = Status::Failed,
            Status::Crossed => self.answer_crossed_close(number, link),
            _ => self.remove(number),
        }
    }

    fn answer_crossed_close(&mut self, number: u16, link: &mut Link) {
        wire::write_method(&mut link.out, number, &ChannelCloseOk {});
        self.remove(number);
    }

    fn remove(&mut self, number: u16) {
        if let Some(slot) = self.slots.remove(&number) {
            self.shared.release(slot.content.held_bytes());
            self.numbers.remove(&slot.channel.id);
        }
    }
}

impl Slot {
    #[inline]
    fn frame(
        &mut self,
        core: &mut Locked<'_, Reply>,
        shared: &mut Shared,
        frame: Frame,
        link: &mut Link,
    ) -> Result<Progress, Exception> {
        let mut command = Command { core, shared, channel: &mut self.channel };
        let outcome = match method_of(frame)? {
            Some(method) => {
                let outcome = command.method(method, &mut self.content);
                outcome.map(|()| Progress::Done).map_err(|exception| exception.during(method.id()))
            }
            None => {
                let outcome = command.content(frame, &mut self.content, link);
                outcome.map_err(|exception| exception.during(BasicPublish::ID))
            }
        };
        outcome.or_else(|exception| command.fail(exception).map(|()| Progress::Done))
    }
}

#[inline]
fn method_of(frame: Frame<'_>) -> Result<Option<Method<'_>>, Exception> {
    Ok((frame.kind == FrameKind::Method).then(|| Method::decode(frame.payload)).transpose()?)
}

pub(super) fn unexpected(what: impl std::fmt::Display) -> Exception {
    Exception::new(ReplyCode::UnexpectedFrame, what)
}

pub(super) fn opened_twice() -> Exception {
    Exception::new(ReplyCode::ChannelError, "second 'channel.open' seen")
}
