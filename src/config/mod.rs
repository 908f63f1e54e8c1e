//! What a broker is told before it starts.
//!
//! A [`Config`] begins as the defaults. The TOML file, the environment and the flags are laid over it in that order,
//! and all three go through the one table of [`Setting`]s, so a setting has the same name and syntax in each.

mod cluster;
mod file;
mod listener;
mod setting;
mod tls;
mod value;

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

pub use cluster::ClusterConfig;
use junctionmq_core::Options;
pub use junctionmq_core::PasswordHash;
pub use listener::{Listener, Protocol};
pub use setting::Setting;
pub(crate) use tls::TlsFiles;
pub use tls::{TlsConfig, TlsMode};

use crate::{StoreConfig, StoreMode};

/// The namespace that always exists, and that a listener uses unless it names another.
const DEFAULT_NAMESPACE: &str = "/";

/// Everything that a broker is started with. The fields carry the names of the settings.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The data folder. With `None`, everything is kept in memory and ends with the broker.
    pub data: Option<PathBuf>,
    /// The address of every listener that has none of its own.
    pub bind: IpAddr,
    /// The host name in the URLs and routes that the broker gives out, in place of the address that it is bound to.
    pub advertise: Option<String>,
    /// Added to the port of every listener that has none of its own.
    pub port_offset: u16,
    /// Lets the system pick the port of every listener that has none of its own.
    pub free_ports: bool,
    /// The listeners by name. The defaults are `amqp`, `openwire`, `stomp`, `http`, `metrics`, `console-redirect`,
    /// `rocketmq-namesrv`, `rocketmq`, `rocketmq-vip` and `rocketmq-grpc`.
    pub listeners: BTreeMap<String, Listener>,
    /// The namespaces to create besides `/`.
    pub vhosts: Vec<String>,
    /// The users by name.
    pub users: BTreeMap<String, User>,
    /// Whether `guest`, `admin` and clients with no credentials may connect from loopback.
    pub builtin_accounts: bool,
    /// The largest message that the broker takes, in bytes.
    pub max_message_size: usize,
    /// The most client connections that are open at once, over all listeners.
    pub max_connections: usize,
    /// Publishers are blocked while the disk has fewer free bytes than this.
    pub min_free_disk: u64,
    /// How long a consumer may hold a delivery without settling it. `None` is no limit.
    pub consumer_timeout: Option<Duration>,
    /// Whether the broker remembers what becomes of messages, in queues whose policies do not say.
    pub message_history: bool,
    /// How long that history outlives a message.
    pub message_history_age: Duration,
    /// The most bytes of disk that it takes.
    pub message_history_size: u64,
    /// Whether a RocketMQ topic is created by the first send or subscription to it.
    pub auto_create_topics: bool,
    /// How long a RocketMQ topic keeps a message. `None` is no limit.
    pub topic_retention_age: Option<Duration>,
    /// How many bytes of bodies a RocketMQ topic keeps. `None` is no limit.
    pub topic_retention_size: Option<u64>,
    /// The wait of each of RocketMQ's delay levels, from level 1.
    pub delay_levels: Vec<Duration>,
    /// How long a half message waits for its first check, unless its sender says.
    pub transaction_check_immunity: Duration,
    /// The time between two checks of a half message.
    pub transaction_check_interval: Duration,
    /// How many checks a half message gets.
    pub transaction_check_limit: u32,
    /// Whether a RocketMQ consumer is kept out of a group whose members subscribe differently.
    pub refuse_subscription_conflicts: bool,
    /// The SQL database that keeps the state, of which the data folder is then a working copy.
    pub store: StoreConfig,
    /// The cluster that the broker is a node of, if any.
    pub cluster: ClusterConfig,
    /// TLS on every listener that does not say otherwise.
    pub tls: TlsConfig,
    /// How the `junctionmq` command logs. An embedded broker logs to its program's `tracing` subscriber instead.
    pub log: LogConfig,
}

impl Config {
    /// A broker to embed that keeps nothing, on loopback ports that the system picks.
    pub fn in_memory() -> Self {
        Self { data: None, free_ports: true, ..Self::default() }
    }

    /// A broker to embed that keeps its data in `folder`, on loopback ports that the system picks.
    pub fn on_disk(folder: impl Into<PathBuf>) -> Self {
        Self { data: Some(folder.into()), free_ports: true, ..Self::default() }
    }

    /// Checks what no single setting can: that the parts refer to one another correctly.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let listeners = self.listeners.iter().map(|(name, listener)| ("listener", name, &listener.namespace));
        let grants = self
            .users
            .iter()
            .flat_map(|(name, user)| user.vhosts.iter().flatten().map(move |vhost| ("user", name, vhost)));
        for (kind, name, vhost) in listeners.chain(grants) {
            if !self.namespaces().any(|known| known == vhost) {
                let advice = suggest(vhost, self.namespaces()).unwrap_or_else(|| "add it to `vhosts`".into());
                return Err(ConfigError(format!("{kind} {name:?} names the unknown vhost {vhost:?}; {advice}")));
            }
        }
        if self.store.mode == StoreMode::Journal && (self.store.location.is_none() || self.data.is_none()) {
            return Err(ConfigError("--store-mode journal needs a database in --store, and a data folder".into()));
        }
        self.check_access_keys()?;
        if self.store.location.is_some() && self.cluster.members.is_some() {
            let advice = "a cluster replicates its own data, and brokers that share a database have standbys instead";
            return Err(ConfigError(format!("--store cannot be used with --cluster: {advice}; choose one")));
        }
        self.cluster.settings()?;
        self.addresses()?.into_iter().try_for_each(|(name, _)| self.tls_of(name).map(drop))
    }

    fn check_access_keys(&self) -> Result<(), ConfigError> {
        let mut owners = BTreeMap::new();
        for (name, user) in &self.users {
            if let Some((key, other)) = user.access_keys.keys().find_map(|key| Some((key, owners.insert(key, name)?))) {
                return Err(ConfigError(format!(
                    "users {other:?} and {name:?} both have the access key {key:?}; rename one"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn namespaces(&self) -> impl Iterator<Item = &str> {
        let others = self.vhosts.iter().map(String::as_str).filter(|name| *name != DEFAULT_NAMESPACE);
        std::iter::once(DEFAULT_NAMESPACE).chain(others)
    }
}

impl Default for Config {
    /// What `junctionmq serve` starts from: `./data`, and the standard ports on loopback.
    fn default() -> Self {
        let (core, rocketmq) = (Options::default(), junctionmq_rocketmq::Settings::default());
        Self {
            data: Some("data".into()),
            bind: Ipv4Addr::LOCALHOST.into(),
            advertise: None,
            port_offset: 0,
            free_ports: false,
            listeners: listener::defaults(),
            vhosts: Vec::new(),
            users: BTreeMap::new(),
            builtin_accounts: core.built_in_accounts,
            max_message_size: core.max_message_bytes,
            max_connections: 10_000,
            min_free_disk: core.min_free_disk_bytes,
            consumer_timeout: core.consumer_timeout,
            message_history: core.history.enabled,
            message_history_age: core.history.max_age,
            message_history_size: core.history.max_bytes,
            auto_create_topics: rocketmq.auto_create_topics,
            topic_retention_age: core.topics.max_age,
            topic_retention_size: core.topics.max_bytes,
            delay_levels: rocketmq.delay_levels,
            transaction_check_immunity: core.topics.check_immunity,
            transaction_check_interval: core.topics.check_interval,
            transaction_check_limit: core.topics.check_limit,
            refuse_subscription_conflicts: rocketmq.refuse_subscription_conflicts,
            store: StoreConfig::default(),
            cluster: ClusterConfig::default(),
            tls: TlsConfig::default(),
            log: LogConfig::default(),
        }
    }
}

/// Someone who may log in from any address.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct User {
    /// The password, as the client sends it, or nothing.
    pub password: String,
    /// Its hash, in its place. With neither, no password works.
    pub password_hash: Option<PasswordHash>,
    /// What the user may do over HTTP, such as `administrator`.
    pub tags: Vec<String>,
    /// The secret of each access key that RocketMQ's clients may sign with.
    pub access_keys: BTreeMap<String, String>,
    /// The vhosts that the user may enter. `None` is all of them.
    pub vhosts: Option<Vec<String>>,
}

impl User {
    /// A user who may enter every vhost.
    pub fn new(password: impl Into<String>) -> Self {
        Self {
            password: password.into(),
            password_hash: None,
            tags: Vec::new(),
            access_keys: BTreeMap::new(),
            vhosts: None,
        }
    }
}

impl fmt::Debug for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("User").field("vhosts", &self.vhosts).finish_non_exhaustive()
    }
}

/// The `log_*` settings.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogConfig {
    /// The least severe level that is written.
    pub level: tracing::level_filters::LevelFilter,
    /// Whether each line is a JSON object rather than text.
    pub json: bool,
    /// The file to write, in place of standard error.
    pub file: Option<PathBuf>,
    /// The size in bytes at which the file is rotated.
    pub max_size: u64,
    /// How many rotated files are kept.
    pub keep: u16,
}

impl Default for LogConfig {
    fn default() -> Self {
        Self { level: tracing::Level::INFO.into(), json: false, file: None, max_size: 16 << 20, keep: 5 }
    }
}

/// A mistake in the configuration, as one line that names the place, the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// The name in `known` that `word` most likely is a slip for, and how alike they are, from 0 to 1.
fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, f64)> {
    let word = word.to_lowercase().replace('-', "_");
    let likeness = |name: &'a str| (name, strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase()));
    known.into_iter().map(likeness).max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Asks whether a name in `known` was meant, if one is close to `word`.
fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let (name, likeness) = nearest(word, known)?;
    (likeness >= 0.5).then(|| format!("did you mean {name:?}?"))
}

/// Advice on a `word` that is none of `known`: the nearest of them, or else all.
fn advise(word: &str, known: &[&str]) -> String {
    suggest(word, known.iter().copied()).unwrap_or_else(|| format!("use one of {}", known.join(", ")))
}

/// Picks the option called `word`, in any letter case.
fn choose<T: Copy>(word: &str, options: &[(&str, T)]) -> Result<T, String> {
    let chosen = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
        format!("{word:?} is not known; {}", advise(word, &names))
    })
}

#[cfg(test)]
mod tests;
