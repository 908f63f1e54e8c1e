//! The socket loop that every front end shares.
//!
//! A front end is a [`Protocol`]: a state machine with no I/O, which is given bytes and the core's events, and
//! answers through a [`Link`]. [`run`] does the rest: it reads and writes at once, keeps the clocks, and logs why the
//! connection ended.
//!
//! A client slows only itself. The core is asked for events only while little output waits, and the socket is read
//! only while the session's replies are within their bound.

mod buffers;
mod driver;
mod link;

use junctionmq_core::{Closed, Event, Session};

pub use driver::run;
pub use link::{HANDSHAKE_TIMEOUT, Link};

/// One connection of one protocol. It is dropped, with its session, as soon as the connection starts to close.
pub trait Protocol {
    /// What it passes to [`Locked::reply`](junctionmq_core::Locked::reply).
    type Reply;

    /// The protocol's name, for the log.
    const NAME: &'static str;

    /// Acts on the frames at the start of `input`, as one batch, and returns how many bytes it is done with.
    ///
    /// The rest comes again with more behind it, so refuse a frame that is too large rather than wait for it.
    fn receive(&mut self, input: &[u8], link: &mut Link) -> usize;

    /// The session whose events are awaited, from the login on.
    fn session(&mut self) -> Option<&mut Session<Self::Reply>>;

    /// Acts on a batch of the session's events. Those that it leaves are dropped.
    fn handle(&mut self, events: impl Iterator<Item = Event<Self::Reply>>, link: &mut Link);

    /// Writes a heartbeat, because the client has been sent nothing for the agreed time.
    fn heartbeat(&mut self, link: &mut Link);

    /// Acts on the time that it [asked for](Link::wake_at), or on its [bell](Link::bell).
    fn wake(&mut self, _link: &mut Link) {}

    /// Tells the client that the broker has ended the session. The connection then closes, unless this gave the
    /// client a [deadline](Link::set_deadline) to answer by.
    fn session_closed(&mut self, why: Closed, link: &mut Link);
}
