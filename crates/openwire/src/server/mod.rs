//! The broker's side of an OpenWire connection.
//!
//! `connection` turns bytes into commands and logs the client in, and `peer` carries out the commands of one that is
//! logged in. Every answer passes through the core as a [`Reply`], so none goes out before what it confirms is on disk.

mod advisory;
mod connection;
mod consumer;
mod consumers;
mod destinations;
mod dispatched;
mod fault;
mod inbound;
mod outbound;
mod peer;
mod transactions;

use junctionmq_connection::Link;
use junctionmq_core::{Client, Locked};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::wire::Command;

/// Serves one OpenWire connection until it ends.
pub async fn serve<S: AsyncRead + AsyncWrite + Unpin + Send>(stream: S, client: Client) {
    let (peer, mut link) = (client.peer(), Link::default());
    let connection = connection::Connection::open(client, &mut link);
    junctionmq_connection::run(stream, peer, connection, link).await;
}

/// What to do once everything before it is on disk.
pub enum Reply {
    /// Send this.
    Send(Command),
    /// End the session, which frees its client id and temporary destinations, and only then send this.
    LogOut(Option<Command>),
    /// Close the socket.
    Close,
}

type Core<'a> = Locked<'a, Reply>;

/// A consumer's or producer's session, and its number there. A socket has one connection id at a time.
type Key = (i64, i64);

/// The keys of all that a session owns.
fn keys_of(session: i64) -> std::ops::RangeInclusive<Key> {
    (session, i64::MIN)..=(session, i64::MAX)
}
