//! ActiveMQ Classic, and JunctionMQ over OpenWire. A topic is a virtual topic, and each group has a queue on it.

mod connection;
mod message;
mod receiver;
mod sender;

pub use receiver::open as open_receiver;
pub use sender::open as open_sender;
