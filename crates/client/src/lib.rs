//! Publish and subscribe with the same code on RabbitMQ, Apache RocketMQ, Alibaba Cloud RocketMQ, ActiveMQ or an
//! embedded JunctionMQ. Only the YAML names the broker.
//!
//! ```
//! use junctionmq_client::{Answer, Client, Config, Delivery, Message};
//!
//! # #[tokio::main] async fn main() -> junctionmq_client::Result<()> {
//! let config = Config::from_yaml("
//! junctionmq:
//!   broker: embedded
//!   publishers: [payments]
//!   subscribers: [stock]
//! ")?;
//! let (seen, mut keys) = tokio::sync::mpsc::unbounded_channel();
//! let client = Client::builder(config)
//!     .listen("stock", "PAY_ORDER", "PAID || REFUNDED", move |order: Delivery| {
//!         let _ = seen.send(order.key().map(str::to_owned));
//!         async { Answer::Commit }
//!     })
//!     .start()
//!     .await?;
//!
//! let order = Message::new("PAY_ORDER", "two teapots").with_tag("PAID").with_key("order-7");
//! client.publisher("payments")?.publish(order).await?;
//! assert_eq!(keys.recv().await.flatten().as_deref(), Some("order-7"));
//! client.shutdown().await
//! # }
//! ```
//!
//! Delivery is at least once. Every retry and duplicate of a message has the same [id](Delivery::id).
//!
//! | Feature | Adds | On by default |
//! | --- | --- | --- |
//! | `rabbitmq`, `rocketmq`, `aliyun`, `activemq` | that back end | yes |
//! | `tls` | TLS to each of them | yes |
//! | `embedded` | the JunctionMQ broker, inside the program | no |
//! | `redis` | an [`OutcomeStore`] in Redis | no |

#![cfg_attr(
    not(all(feature = "activemq", feature = "aliyun", feature = "embedded", feature = "tls")),
    allow(dead_code, unused_imports, unused_variables, reason = "the common layer serves back ends that are left out")
)]

mod backend;
mod builder;
mod client;
mod config;
mod engine;
mod error;
mod listener;
mod message;
mod properties;
mod publisher;
mod stamps;
mod store;
mod tags;
mod transaction;

pub use builder::ClientBuilder;
pub use client::Client;
pub use config::Config;
pub use error::{Error, ErrorKind, Result};
pub use listener::{Answer, Disposal, Exhausted, IntoAnswer};
pub use message::{Delivery, Message, Receipt};
pub use publisher::{Confirmation, Publisher};
#[cfg(feature = "redis")]
pub use store::RedisStore;
pub use store::{MemoryStore, OutcomeStore, StoreError};
pub use transaction::{Executor, Outcome, TransactionReceipt};
