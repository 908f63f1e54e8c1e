//! RocketMQ for JunctionMQ.
//!
//! [`wire`] is the remoting codec, for either end of a connection. The feature `server` adds the name server and the
//! broker, which map requests to the core's commands and keep nothing durable of their own.

#[cfg(feature = "server")]
mod message;
#[cfg(feature = "server")]
mod rules;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod shared;
pub mod wire;

#[cfg(feature = "server")]
pub use {
    message::RocketMqFormat,
    server::{Advertised, serve},
    shared::{Conflict, ConflictingMember, RocketMq, Settings},
};
