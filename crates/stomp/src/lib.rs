//! STOMP 1.0 to 1.2, with ActiveMQ's destinations and headers.
//!
//! [`wire`] is the codec, and [`StompFormat`] reads what STOMP clients have stored. The feature `server`, which is on
//! by default, adds the front end.

#![cfg_attr(not(feature = "server"), allow(dead_code, reason = "only the server writes messages"))]

mod format;
#[cfg(feature = "server")]
mod server;
mod transformation;
pub mod wire;

pub use format::StompFormat;
#[cfg(feature = "server")]
pub use server::serve;
