//! A load generator for any AMQP 0-9-1 broker.
//!
//! It often shares its cores with the broker that it measures, so its [`client`] does one system call and reads the
//! clock once per batch, not per message. The `send` and `receive` commands use the same client.

pub mod client;
pub mod load;
