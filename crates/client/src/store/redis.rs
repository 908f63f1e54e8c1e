//! The outcome store that several instances share.

use std::fmt;
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};

use super::{OutcomeStore, StoreError};
use crate::{ErrorKind, Outcome, Result};

const TIMEOUT: Duration = Duration::from_secs(4);

/// An [`OutcomeStore`] in Redis, under the keys `junctionmq:outcome:ID`. The YAML key `outcomeStore` makes one too.
#[derive(Clone)]
pub struct RedisStore(ConnectionManager);

impl RedisStore {
    /// Connects to a URL such as `redis://:PASSWORD@HOST:6379/0`. A lost connection is made again when it is needed.
    pub async fn connect(url: &str) -> Result<Self> {
        let malformed =
            |_| ErrorKind::Config.because("the outcome store's URL is not like redis://:PASSWORD@HOST:6379/0");
        let client = redis::Client::open(url).map_err(malformed)?;
        let address = client.get_connection_info().addr().to_string();
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        let connecting = async {
            let mut connection = ConnectionManager::new_with_config(client, config).await?;
            redis::cmd("PING").exec_async(&mut connection).await.map(|()| Self(connection))
        };
        connecting.await.map_err(|error| {
            if error.kind() == redis::ErrorKind::AuthenticationFailed || error.code() == Some("NOAUTH") {
                ErrorKind::LoginRefused.because(format_args!("Redis at {address} refused the login: {error}"))
            } else {
                ErrorKind::Unreachable.because(format_args!("cannot reach Redis at {address}: {error}"))
            }
        })
    }
}

fn key(id: &str) -> String {
    format!("junctionmq:outcome:{id}")
}

const WORDS: [(&str, Outcome); 2] = [("commit", Outcome::Commit), ("rollback", Outcome::Rollback)];

impl OutcomeStore for RedisStore {
    async fn record(&self, id: &str, outcome: Outcome, keep: Duration) -> Result<(), StoreError> {
        let word = WORDS.iter().find(|(_, known)| *known == outcome).map_or("unknown", |(word, _)| word);
        let keep_ms = keep.as_millis().clamp(1, 1 << 50) as u64;
        Ok(redis::cmd("SET").arg(key(id)).arg(word).arg("PX").arg(keep_ms).exec_async(&mut self.0.clone()).await?)
    }

    async fn find(&self, id: &str) -> Result<Option<Outcome>, StoreError> {
        let found: Option<String> = redis::cmd("GET").arg(key(id)).query_async(&mut self.0.clone()).await?;
        Ok(WORDS.iter().find(|(word, _)| Some(*word) == found.as_deref()).map(|(_, outcome)| *outcome))
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RedisStore").finish_non_exhaustive()
    }
}
