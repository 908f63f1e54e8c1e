//! What the commands that talk to a broker over AMQP share.

use anyhow::Result;
use clap::Args;
use junctionmq_amqp::wire::SHORT_STRING_MAX_BYTES;
use junctionmq_bench::client::{Connection, Declared, Url};

#[derive(Args)]
pub struct Remote {
    /// The broker, as amqp://USER:PASSWORD@HOST:PORT/VHOST
    // It is parsed later, because clap would echo a bad value with its password.
    #[arg(long, env = "JUNCTIONMQ_AMQP_URL", hide_env_values = true, default_value = "amqp://127.0.0.1:5672")]
    url: String,
}

impl Remote {
    pub fn url(&self) -> Result<Url> {
        Ok(self.url.parse()?)
    }

    pub async fn connect(&self) -> Result<Connection> {
        Ok(Connection::open(&self.url()?).await?)
    }
}

/// Creates a missing queue, and says so in case its name is a slip.
pub async fn ensure_queue(connection: &mut Connection, queue: &str) -> Result<()> {
    anyhow::ensure!(!queue.is_empty(), "the queue's name is empty");
    if connection.ensure_queue(queue).await? == Declared::Created {
        eprintln!("Created the queue {queue:?}.");
    }
    Ok(())
}

/// Parses an argument that travels as an AMQP short string.
pub fn short_string(text: &str) -> Result<String, String> {
    if text.len() > SHORT_STRING_MAX_BYTES {
        return Err(format!("it has {} bytes, and at most {SHORT_STRING_MAX_BYTES} fit", text.len()));
    }
    Ok(text.into())
}
