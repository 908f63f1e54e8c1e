//! Moving an installation to JunctionMQ.
//!
//! [`definitions`] is the format that the API exports and imports: RabbitMQ's, with topics, groups and durable
//! subscriptions added. The feature `read` turns another broker's files into it, and lists what it has no place for.
//! Nothing here talks to a broker.

pub mod definitions;
#[cfg(feature = "read")]
mod read;

#[cfg(feature = "read")]
pub use read::{LeftOut, Plan, ReadError, Source, Variables, read};
