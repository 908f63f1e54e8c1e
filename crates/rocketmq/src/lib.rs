//! RocketMQ for JunctionMQ.
//!
//! [`wire`] is the remoting codec, for either end of a connection. The feature `server` adds the name server and the
//! broker, which map requests to the core's commands and keep nothing durable of their own. The feature `grpc`
//! adds the service that the 5.x SDKs use.

#[cfg(feature = "grpc")]
mod grpc;
#[cfg(feature = "server")]
mod message;
#[cfg(feature = "server")]
mod rules;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod shared;
pub mod wire;

#[cfg(feature = "grpc")]
pub use grpc::serve_grpc;
#[cfg(feature = "server")]
pub use {
    message::RocketMqFormat,
    server::{Advertised, serve, slave::serve_as_slave},
    shared::{BrokerNode, Conflict, ConflictingMember, Member, RocketMq, Settings},
};
