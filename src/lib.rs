//! One message broker for RabbitMQ, ActiveMQ and RocketMQ clients, to run inside a Rust program.
//!
//! ```
//! use junctionmq::{Config, Server};
//!
//! let server = Server::start(Config::in_memory())?;
//! let url = server.url("amqp").expect("a default listener");
//! assert!(url.starts_with("amqp://127.0.0.1:"));
//! server.stop()?;
//! # Ok::<(), junctionmq::Error>(())
//! ```
//!
//! A [`Server`] has its own threads and shares no state with another, so each test can start its own.

mod config;
mod server;

pub use config::{
    ClusterConfig, Config, ConfigError, Listener, LogConfig, PasswordHash, Protocol, Setting, TlsConfig, TlsMode, User,
};
pub use junctionmq_admin::Role;
pub use junctionmq_cluster::{Member, Members};
pub use junctionmq_sql::{Location as StoreLocation, Mode as StoreMode, Settings as StoreConfig};
pub use server::{Endpoint, Error, Server};
// For the `check` and `store` commands.
#[doc(hidden)]
pub use server::{formats, open_store};
