//! ActiveMQ's destinations in the core's terms, shared by OpenWire and STOMP.
//!
//! A JMS queue is the core's queue of that name, and a topic is its exchange. A subscriber reads a queue of its own that
//! the core feeds from the topic. This crate does no I/O: whatever touches the core takes the front end's
//! [`Locked`](junctionmq_core::Locked), and so is part of its batch.

mod consumer;
mod destination;
mod durable;
mod error;
mod names;
mod properties;
mod scheduler;
mod send;

pub use consumer::{Consumer, ConsumerOptions, parse_selector};
pub use destination::{Destination, Kind, MAX_LIST_LENGTH, is_subscription, original_destination};
pub use durable::{Durable, claim_client_id};
pub use error::{Error, ErrorKind};
pub use names::{create, delete, ensure};
pub use properties::{DEFAULT_PRIORITY, adjust_properties, adjusts_properties, priority, read_properties};
pub use send::{check_accepted, prepare_sending, send};
