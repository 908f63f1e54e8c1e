//! OpenWire, the protocol of ActiveMQ Classic's clients.
//!
//! [`wire`] is the codec, and [`OpenWireFormat`] shows a stored OpenWire message to selectors and other protocols.
//! The feature `server`, which is on by default, adds `serve`, the broker's side of a connection.

mod format;
#[cfg(feature = "server")]
mod server;
mod stored;
pub mod wire;

pub use format::OpenWireFormat;
#[cfg(feature = "server")]
pub use server::serve;
