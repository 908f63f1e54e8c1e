//! OpenWire, the protocol of ActiveMQ Classic's clients.
//!
//! [`wire`] is the codec, and [`OpenWireFormat`] shows a stored OpenWire message to selectors and other protocols.

mod format;
mod stored;
pub mod wire;

pub use format::OpenWireFormat;
