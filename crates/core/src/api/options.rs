//! The settings of one broker.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use junctionmq_log::LogOptions;
use junctionmq_message::Formats;

use crate::{HistoryOptions, PasswordHash, TopicOptions};

/// How a [`Broker`](crate::Broker) runs. Start from the default and change fields.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The namespaces that exist from the start, and cannot be deleted. Operators may add others.
    pub namespaces: Vec<String>,
    /// Users beside the stored ones. Each hides a stored user or a built-in account of the same name.
    pub users: Vec<User>,
    /// Whether `guest`/`guest`, `admin`/`admin` and clients with no credentials may log in from loopback.
    pub built_in_accounts: bool,
    /// The reader of each protocol's stored messages.
    pub formats: Formats,
    /// The largest body; at most [`Options::MAX_MESSAGE_BYTES`].
    pub max_message_bytes: usize,
    /// How long a [timed](crate::ConsumerSpec::timed) delivery may stay unsettled, unless its queue says.
    pub consumer_timeout: Option<Duration>,
    /// Publishers are blocked while the disk has less room than this, or than two segments and 4 MiB.
    pub min_free_disk_bytes: u64,
    /// A checkpoint follows each time that the log grows by this much, which bounds what a restart replays.
    pub checkpoint_bytes: u64,
    /// Retention in topics, and the checks of half messages.
    pub topics: TopicOptions,
    /// What is remembered of messages, for look-ups.
    pub history: HistoryOptions,
    /// The log's sizes.
    pub log: LogOptions,
}

impl Options {
    /// The most that [`Options::max_message_bytes`] can be.
    pub const MAX_MESSAGE_BYTES: usize = 480 << 20;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespaces: vec!["/".to_owned()],
            users: Vec::new(),
            built_in_accounts: true,
            formats: Formats::default(),
            max_message_bytes: 128 << 20,
            consumer_timeout: Some(Duration::from_secs(30 * 60)),
            min_free_disk_bytes: 128 << 20,
            checkpoint_bytes: 64 << 20,
            topics: TopicOptions::default(),
            history: HistoryOptions::default(),
            log: LogOptions::default(),
        }
    }
}

/// An account that may log in from anywhere.
#[derive(Clone, Default)]
pub struct User {
    /// The login name.
    pub name: String,
    /// The password, or nothing.
    pub password: String,
    /// Its hash, in its place. With neither, no password works.
    pub password_hash: Option<PasswordHash>,
    /// As in [`Account::tags`](crate::Account::tags).
    pub tags: Vec<String>,
    /// The secret of each of the user's access keys. A signature can only be checked with the secret itself.
    pub access_keys: BTreeMap<String, String>,
    /// The namespaces that the user may open; `None` is all.
    pub namespaces: Option<Vec<String>>,
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name).field("namespaces", &self.namespaces).finish_non_exhaustive()
    }
}
