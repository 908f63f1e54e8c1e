//! One client's connection: the handshake, then channels, then the close.
//!
//! Everything here is a state machine without I/O, driven by `junctionmq_connection`. After the handshake, a reply
//! reaches the client only by way of the core, which holds it back until what it reveals is on disk.

mod channel;
mod consume;
mod established;
mod events;
mod exception;
mod handshake;
mod publish;
mod topology;

use std::time::Duration;

use junctionmq_connection::{Link, Protocol};
use junctionmq_core::{Client, Closed, Event, Session};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::wire::method::ConnectionCloseOk;
use crate::wire::{self, DecodeError, Frame, FrameKind, Method, ReplyCode};
use channel::Reply;
use established::Established;
use exception::Exception;
use handshake::{FRAME_MAX, Handshake};

/// How long a client has to answer `connection.close`.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// Serves one AMQP 0-9-1 client until its connection ends. `stream` starts with the client's protocol header.
pub async fn serve<S: AsyncRead + AsyncWrite + Unpin + Send>(stream: S, client: Client) {
    let peer = client.peer();
    junctionmq_connection::run(stream, peer, Connection::Handshake(Handshake::new(client)), Link::default()).await;
}

enum Connection {
    Handshake(Handshake),
    Established(Box<Established>),
    /// The broker has sent `connection.close`, and waits for the answer.
    Closing,
}

impl Protocol for Connection {
    type Reply = Reply;

    const NAME: &'static str = "AMQP 0-9-1";

    fn receive(&mut self, input: &[u8], link: &mut Link) -> usize {
        let mut frames = Frames(input);
        while let Err(exception) = self.advance(&mut frames, link) {
            self.abort(&exception, link);
        }
        input.len() - frames.0.len()
    }

    fn session(&mut self) -> Option<&mut Session<Reply>> {
        match self {
            Self::Established(connection) => Some(&mut connection.session),
            _ => None,
        }
    }

    fn handle(&mut self, mut events: impl Iterator<Item = Event<Reply>>, link: &mut Link) {
        if let Self::Established(connection) = self
            && let Err(exception) = events.try_for_each(|event| connection.handle(event, link))
        {
            self.abort(&exception, link);
        }
    }

    fn heartbeat(&mut self, link: &mut Link) {
        link.out.extend_from_slice(&wire::HEARTBEAT);
    }

    fn session_closed(&mut self, why: Closed, link: &mut Link) {
        let code = if why == Closed::Failed { ReplyCode::InternalError } else { ReplyCode::ConnectionForced };
        let farewell = self.session().and_then(|session| session.lock().farewell());
        self.abort(&Exception::new(code, farewell.unwrap_or_else(|| why.to_string())), link);
    }
}

impl Connection {
    fn advance(&mut self, frames: &mut Frames<'_>, link: &mut Link) -> Result<(), Exception> {
        if let Self::Handshake(handshake) = self
            && let Some(established) = handshake.receive(frames, link)?
        {
            *self = Self::Established(Box::new(established));
        }
        match self {
            Self::Handshake(_) => {}
            Self::Established(connection) => connection.receive(frames, link)?,
            Self::Closing => await_close_ok(frames, link),
        }
        Ok(())
    }

    /// Ends the session at once, and tells the client why.
    fn abort(&mut self, exception: &Exception, link: &mut Link) {
        wire::write_method(&mut link.out, 0, &exception.connection_close());
        link.blame(exception);
        link.set_deadline(CLOSE_TIMEOUT);
        *self = Self::Closing;
    }
}

/// Discards frames up to the client's answer, or up to where the stream no longer makes sense.
fn await_close_ok(frames: &mut Frames<'_>, link: &mut Link) {
    while !link.is_closing() {
        match frames.next(FRAME_MAX) {
            Ok(None) => return,
            Ok(Some(Frame { kind: FrameKind::Method, channel: 0, payload })) => match Method::decode(payload) {
                Ok(Method::ConnectionCloseOk(_)) => link.close(),
                Ok(Method::ConnectionClose(_)) => {
                    wire::write_method(&mut link.out, 0, &ConnectionCloseOk {});
                    link.close();
                }
                _ => {}
            },
            Ok(Some(_)) => {}
            Err(_) => link.close(),
        }
    }
}

/// The input that has not been used yet.
#[derive(Clone, Copy)]
struct Frames<'a>(&'a [u8]);

impl<'a> Frames<'a> {
    /// Takes the next frame, if all of it is there.
    #[inline]
    fn next(&mut self, frame_max: u32) -> Result<Option<Frame<'a>>, DecodeError> {
        // Some clients apply `frame_max` to the payload alone, which RabbitMQ tolerates.
        let frame = Frame::parse(self.0, frame_max + wire::FRAME_OVERHEAD as u32).map_err(|error| match error {
            DecodeError::FrameTooLarge { size, .. } => DecodeError::FrameTooLarge { size, frame_max },
            other => other,
        })?;
        self.0 = &self.0[frame.map_or(0, |frame| frame.size())..];
        Ok(frame)
    }
}
