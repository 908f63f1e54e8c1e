//! STOMP 1.0 to 1.2, with ActiveMQ's destinations and headers.

pub mod wire;
