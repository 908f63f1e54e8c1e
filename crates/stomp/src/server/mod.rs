//! The front end: one connection as a state machine, which is given bytes and the core's events.
//!
//! The frames of one read are decoded and checked first, and then carried out under one lock of the core. Every
//! `RECEIPT` and `ERROR` after the login passes through the core, so none is sent before what it confirms is on disk.
//! As in ActiveMQ, a refused frame leaves the connection open, and only a malformed one closes it.

mod addresses;
mod deliver;
mod handshake;
mod request;
mod send;
mod state;
mod subscription;
mod unsettled;

use junctionmq_connection::{Link, Protocol};
use junctionmq_core::{Client, Closed, Event, Flow, Session};
use junctionmq_jms::{Error, ErrorKind};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::wire::{Command, Decoder, Frame, HEART_BEAT, Version};
use request::Request;
use state::State;

/// The longest body before the login. A `CONNECT` frame needs none.
const MAX_CONNECT_BODY_BYTES: usize = 1024;

/// Serves one STOMP client until its connection ends.
pub async fn serve<S: AsyncRead + AsyncWrite + Unpin + Send>(stream: S, client: Client) {
    let peer = client.peer();
    let decoder = Decoder::new(MAX_CONNECT_BODY_BYTES);
    let connection = Connection { client, decoder, open: None, reading: Reading::On };
    junctionmq_connection::run(stream, peer, connection, Link::default()).await;
}

/// What waits in the core until it may be sent.
#[derive(Default)]
struct Reply {
    /// An encoded frame, or nothing.
    bytes: Vec<u8>,
    /// The connection closes after it.
    is_last: bool,
}

impl Reply {
    fn of(frame: &Frame<'_>, version: Version) -> Self {
        let mut reply = Self::default();
        frame.encode(version, &mut reply.bytes);
        reply
    }

    fn error(cause: impl ToString, receipt: Option<&str>, version: Version) -> Self {
        let cause = cause.to_string();
        let frame = Frame { body: cause.as_bytes(), ..Frame::new(Command::Error) }
            .with("message", &cause)
            .with_optional("receipt-id", receipt)
            .with("content-type", "text/plain")
            .with("content-length", cause.len().to_string());
        Self::of(&frame, version)
    }
}

/// An error in a frame that is STOMP's own to find.
fn refusal(cause: impl ToString) -> Error {
    ErrorKind::Other.because(cause)
}

#[derive(PartialEq)]
enum Reading {
    On,
    /// The next frame is a `SEND`, and the core takes none until it says so.
    Blocked,
    /// The last reply is on its way.
    Ended,
}

struct Connection {
    client: Client,
    decoder: Decoder,
    /// What exists from the login on.
    open: Option<(Session<Reply>, State)>,
    reading: Reading,
}

impl Connection {
    /// Takes the first frame from `input`, if it is whole.
    fn log_in(&mut self, input: &mut &[u8], link: &mut Link) {
        let unused = *input;
        let (outcome, receipt) = match self.decoder.decode(Version::V1_0, input) {
            Ok(None) => return,
            Ok(Some(frame)) => {
                (handshake::accept(&self.client, &frame, link), frame.header("receipt").map(String::from))
            }
            Err(error) => (Err(refusal(error)), None),
        };
        match outcome {
            Ok(None) => *input = unused,
            Ok(Some(open)) => {
                self.decoder.max_body_bytes = self.client.options().max_message_bytes;
                self.open = Some(open);
            }
            Err(error) => {
                link.out.extend(Reply::error(&error, receipt.as_deref(), Version::V1_0).bytes);
                link.fail(error);
            }
        }
    }

    /// Takes from `input` the frames that it carries out.
    fn run_batch(&mut self, input: &mut &[u8], link: &mut Link) {
        let Some((session, state)) = &mut self.open else { return };
        let mut frames = Vec::new();
        let malformed = loop {
            let from_here = *input;
            match self.decoder.decode(state.version, input) {
                Ok(Some(frame)) => frames.push((frame, from_here)),
                other => break other.err(),
            }
        };
        if frames.is_empty() && malformed.is_none() {
            return;
        }
        let requests = Vec::from_iter(frames.iter().map(|(frame, _)| Request::parse(frame, state.version)));

        let core = &mut session.lock();
        for ((frame, from_here), request) in frames.iter().zip(requests) {
            if frame.command == Command::Send && core.flow() != Flow::Open {
                *input = from_here;
                self.decoder = Decoder::new(self.decoder.max_body_bytes);
                self.reading = Reading::Blocked;
                return;
            }
            if state.execute(core, frame, request).is_break() {
                self.reading = Reading::Ended;
                return;
            }
        }
        if let Some(error) = malformed {
            state.end(core, Reply::error(&error, None, state.version));
            link.blame(error);
            self.reading = Reading::Ended;
        }
    }
}

impl Protocol for Connection {
    type Reply = Reply;

    const NAME: &'static str = "STOMP";

    fn receive(&mut self, input: &[u8], link: &mut Link) -> usize {
        let mut rest = input;
        if self.open.is_none() {
            self.log_in(&mut rest, link);
        }
        if self.reading == Reading::On {
            self.run_batch(&mut rest, link);
        }
        if self.reading != Reading::On {
            link.pause();
        }
        input.len() - rest.len()
    }

    fn session(&mut self) -> Option<&mut Session<Reply>> {
        self.open.as_mut().map(|(session, _)| session)
    }

    fn handle(&mut self, events: impl Iterator<Item = Event<Reply>>, link: &mut Link) {
        let Some((session, state)) = &mut self.open else { return };
        let mut chores = Vec::new();
        for event in events {
            match event {
                Event::Reply(_, reply) => {
                    link.out.extend(reply.bytes);
                    if reply.is_last {
                        return link.close();
                    }
                }
                Event::Resume if self.reading == Reading::Blocked => self.reading = Reading::On,
                other => state.write(other, session.options(), &mut link.out, &mut chores),
            }
        }
        if !chores.is_empty() {
            let core = &mut session.lock();
            chores.into_iter().for_each(|chore| state.finish(core, chore));
        }
    }

    fn heartbeat(&mut self, link: &mut Link) {
        link.out.extend_from_slice(HEART_BEAT);
    }

    fn session_closed(&mut self, why: Closed, link: &mut Link) {
        if let Some((_, state)) = &self.open {
            link.out.extend(Reply::error(why, None, state.version).bytes);
        }
    }
}
