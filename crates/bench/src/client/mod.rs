//! A small AMQP client: one connection, one channel, and no task of its own.
//!
//! Publishing and acknowledging only append to a buffer. [`Connection::transfer`] moves bytes both ways, and is safe to
//! cancel. The client asks for no heartbeats, so its caller may block for as long as it likes, on a full pipe say.

mod connection;
mod inbox;
mod publisher;
mod url;

use std::io;
use std::time::Duration;

pub use connection::{Connection, Declared};
pub use inbox::{Event, Message};
use junctionmq_amqp::wire::{DecodeError, MethodId};
pub use publisher::Publisher;
pub use url::{Url, UrlError};

/// Why the client cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing accepted the connection.
    #[error("cannot connect to {address}: {cause}; check that the broker runs, and the URL")]
    Connect {
        /// The host and port.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// Something accepted the connection, but did not greet as a broker does.
    #[error("{0} does not answer in AMQP 0-9-1; check the port in the URL, and the broker's log")]
    NotAmqp(String),
    /// The connection ended without a close.
    #[error("the connection to the broker was lost: {0}")]
    Lost(io::Error),
    /// The broker closed the channel or the connection.
    #[error("the broker answered {code} {text}")]
    Closed {
        /// The reply code.
        code: u16,
        /// The reply text, with control characters escaped.
        text: String,
    },
    /// The broker sent bytes that are not AMQP.
    #[error("the broker sent a malformed frame: {0}")]
    Malformed(#[from] DecodeError),
    /// The broker sent a method out of turn.
    #[error("the broker sent an unexpected {0}")]
    Unexpected(MethodId),
    /// The broker sent content frames out of order, or more than it announced.
    #[error("the broker sent content frames that do not match their message")]
    BadContent,
    /// A message matched no queue.
    #[error("no queue is bound to take the message; check the exchange and the routing key")]
    Unroutable,
    /// The broker did not take a message.
    #[error("the broker refused a message; its queue may be full")]
    Refused,
    /// The broker ended the consumer.
    #[error("the broker cancelled the consumer; its queue may have been deleted")]
    Cancelled,
    /// The broker made no progress.
    #[error("the broker made no progress for {0:?}")]
    Stalled(Duration),
}
