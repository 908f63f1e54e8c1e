//! AMQP 0-9-1 for JunctionMQ, as RabbitMQ speaks it.
//!
//! [`wire`] is the codec, for either end of a connection. The feature `server` adds the front end, which maps
//! methods to the core's commands and the core's events to frames, and holds no broker mechanism of its own.

#[cfg(feature = "server")]
mod message;
#[cfg(feature = "server")]
mod server;
pub mod wire;

#[cfg(feature = "server")]
pub use {
    message::{AmqpFormat, delivered, with_published},
    server::serve,
};
