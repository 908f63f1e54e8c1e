//! The table of plain settings, each of which is a key in the file, a variable and a flag.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use super::value::{host, ip, names, number, path, size, switch, time, time_from, time_limit, times};
use super::{Config, ConfigError, advise, choose, nearest};
use crate::StoreMode;

const VARIABLE_PREFIX: &str = "JUNCTIONMQ_";

/// How alike an unknown variable must be to a setting to count as a slip. Others are left alone, because Kubernetes
/// gives every pod `JUNCTIONMQ_PORT`, `JUNCTIONMQ_SERVICE_HOST` and more when a service has that name.
const SLIP_LIKENESS: f64 = 0.8;

const SECRET: &str = "SECRET";
const MESSAGE_SIZES: RangeInclusive<u64> = 1 << 10..=junctionmq_core::Options::MAX_MESSAGE_BYTES as u64;

/// A setting that takes one value, given as text.
#[derive(Debug)]
pub struct Setting {
    /// Its key in the file.
    pub key: &'static str,
    /// A word for its value, or `None` for a switch, which is `true` or `false`.
    pub value_name: Option<&'static str>,
    /// What it does, and its default.
    pub help: &'static str,
    pub(super) apply: fn(&mut Config, &str) -> Result<(), String>,
}

impl Setting {
    /// Every setting. Listeners and users are tables in the file, and not among them.
    pub const ALL: &[Setting] = &[
        Setting {
            key: "data",
            value_name: Some("DIR"),
            help: "The data folder [default: ./data]",
            apply: |config, text| path(text).map(|path| config.data = Some(path)),
        },
        Setting {
            key: "bind",
            value_name: Some("IP"),
            help: "The address to listen on; 0.0.0.0 is every IPv4 one [default: 127.0.0.1]",
            apply: |config, text| ip(text).map(|ip| config.bind = ip),
        },
        Setting {
            key: "advertise",
            value_name: Some("HOST"),
            help: "The host name in the URLs and routes that the broker gives out [default: the bound address]",
            apply: |config, text| host(text).map(|host| config.advertise = Some(host)),
        },
        Setting {
            key: "port_offset",
            value_name: Some("N"),
            help: "Added to every default port [default: 0]",
            apply: |config, text| number(text, 0..=u16::MAX).map(|offset| config.port_offset = offset),
        },
        Setting {
            key: "free_ports",
            value_name: None,
            help: "Let the system pick free ports in place of the default ones [default: false]",
            apply: |config, text| switch(text).map(|on| config.free_ports = on),
        },
        Setting {
            key: "vhosts",
            value_name: Some("NAMES"),
            help: "The vhosts to create besides /, with commas between them",
            apply: |config, text| names(text).map(|names| config.vhosts = names),
        },
        Setting {
            key: "builtin_accounts",
            value_name: None,
            help: "Admit guest/guest, admin/admin and clients with no credentials from loopback [default: true]",
            apply: |config, text| switch(text).map(|on| config.builtin_accounts = on),
        },
        Setting {
            key: "max_message_size",
            value_name: Some("SIZE"),
            help: "The largest message [default: 128MiB]",
            apply: |config, text| size(text, MESSAGE_SIZES).map(|bytes| config.max_message_size = bytes as usize),
        },
        Setting {
            key: "max_connections",
            value_name: Some("N"),
            help: "The most client connections at once [default: 10000]",
            apply: |config, text| number(text, 1..=10_000_000).map(|count| config.max_connections = count),
        },
        Setting {
            key: "min_free_disk",
            value_name: Some("SIZE"),
            help: "Block publishers while less disk than this is free [default: 128MiB]",
            apply: |config, text| size(text, 0..=1 << 60).map(|bytes| config.min_free_disk = bytes),
        },
        Setting {
            key: "consumer_timeout",
            value_name: Some("TIME"),
            help: "How long a delivery may stay unacknowledged; 0 is no limit [default: 30m]",
            apply: |config, text| time_limit(text).map(|limit| config.consumer_timeout = limit),
        },
        Setting {
            key: "message_history",
            value_name: None,
            help: "Remember what becomes of messages that have an id or a key, unless a policy says [default: true]",
            apply: |config, text| switch(text).map(|on| config.message_history = on),
        },
        Setting {
            key: "message_history_age",
            value_name: Some("TIME"),
            help: "How long that history outlives a message [default: 24h]",
            apply: |config, text| time(text).map(|age| config.message_history_age = age),
        },
        Setting {
            key: "message_history_size",
            value_name: Some("SIZE"),
            help: "The most disk that it takes; the oldest goes first [default: 64MiB]",
            apply: |config, text| size(text, 1 << 20..=1 << 50).map(|bytes| config.message_history_size = bytes),
        },
        Setting {
            key: "auto_create_topics",
            value_name: None,
            help: "Create a RocketMQ topic at the first send or subscription to it [default: true]",
            apply: |config, text| switch(text).map(|on| config.auto_create_topics = on),
        },
        Setting {
            key: "topic_retention_age",
            value_name: Some("TIME"),
            help: "How long a RocketMQ topic keeps a message; 0 is no limit [default: 72h]",
            apply: |config, text| time_limit(text).map(|limit| config.topic_retention_age = limit),
        },
        Setting {
            key: "topic_retention_size",
            value_name: Some("SIZE"),
            help: "How much each RocketMQ topic keeps; 0 is no limit [default: 0]",
            apply: |config, text| {
                size(text, 0..=1 << 60).map(|bytes| config.topic_retention_size = (bytes > 0).then_some(bytes))
            },
        },
        Setting {
            key: "delay_levels",
            value_name: Some("TIMES"),
            help: "RocketMQ's delay levels, with spaces between them [default: its own 18, from 1s to 2h]",
            apply: |config, text| times(text).map(|levels| config.delay_levels = levels),
        },
        Setting {
            key: "transaction_check_immunity",
            value_name: Some("TIME"),
            help: "How long a half message waits for its first check [default: 6s]",
            apply: |config, text| time(text).map(|time| config.transaction_check_immunity = time),
        },
        Setting {
            key: "transaction_check_interval",
            value_name: Some("TIME"),
            help: "The time between two checks of a half message [default: 30s]",
            apply: |config, text| time(text).map(|time| config.transaction_check_interval = time),
        },
        Setting {
            key: "transaction_check_limit",
            value_name: Some("N"),
            help: "How many checks a half message gets [default: 15]",
            apply: |config, text| number(text, 1..=1_000_000).map(|count| config.transaction_check_limit = count),
        },
        Setting {
            key: "refuse_subscription_conflicts",
            value_name: None,
            help: "Keep a RocketMQ consumer out of a group whose members subscribe differently [default: false]",
            apply: |config, text| switch(text).map(|on| config.refuse_subscription_conflicts = on),
        },
        Setting {
            key: "node",
            value_name: Some("N"),
            help: "This node's number in the cluster",
            apply: |config, text| number(text, 1..=u16::MAX).map(|node| config.cluster.node = Some(node)),
        },
        Setting {
            key: "cluster",
            value_name: Some("NODES"),
            help: "Every node, as 1=HOST:PORT,2=HOST:PORT,3=HOST:PORT; needs JUNCTIONMQ_CLUSTER_SECRET [default: none]",
            apply: |config, text| text.parse().map(|members| config.cluster.members = Some(members)),
        },
        Setting {
            key: "cluster_secret",
            value_name: Some(SECRET),
            help: "What the nodes prove to one another",
            apply: |config, text| {
                config.cluster.secret = text.trim().into();
                Ok(())
            },
        },
        Setting {
            key: "cluster_tls",
            value_name: None,
            help: "The nodes talk over TLS, which needs no certificate [default: false]",
            apply: |config, text| switch(text).map(|on| config.cluster.tls = on),
        },
        Setting {
            key: "rejoin",
            value_name: None,
            help: "For one start of a damaged node: give up its data for a copy of the leader's [default: false]",
            apply: |config, text| switch(text).map(|on| config.cluster.rejoin = on),
        },
        Setting {
            key: "store",
            value_name: Some("URL"),
            help: "Keep all state in a database: postgres://USER:PASSWORD@HOST/DATABASE or mysql://...",
            apply: |config, text| {
                (!text.is_empty()).then(|| text.parse()).transpose().map(|it| config.store.location = it)
            },
        },
        Setting {
            key: "store_mode",
            value_name: Some("MODE"),
            help: "Confirm after the database's commit (sync), or after the local sync (journal) [default: sync]",
            apply: |config, text| choose(text, STORE_MODES).map(|mode| config.store.mode = mode),
        },
        Setting {
            key: "store_lag",
            value_name: Some("TIME"),
            help: "In journal mode, how long a change waits before it is written to the database [default: 3s]",
            apply: |config, text| time_from(text, Duration::from_millis(100)).map(|lag| config.store.lag = lag),
        },
        Setting {
            key: "store_lease",
            value_name: Some("TIME"),
            help: "How long a master may be silent before a standby takes over [default: 5s]",
            apply: |config, text| time_from(text, Duration::from_secs(1)).map(|lease| config.store.lease = lease),
        },
        Setting {
            key: "store_create_tables",
            value_name: None,
            help: "Create the tables in a database that has none [default: true]",
            apply: |config, text| switch(text).map(|on| config.store.create_tables = on),
        },
        Setting {
            key: "tls",
            value_name: Some("MODE"),
            help: "Whether clients use TLS: off, optional or required [default: auto, optional with a certificate]",
            apply: |config, text| config.tls.set("tls", text),
        },
        Setting {
            key: "tls_certificate",
            value_name: Some("FILE"),
            help: "The listeners' certificate chain, in PEM; read again when it changes",
            apply: |config, text| config.tls.set("tls_certificate", text),
        },
        Setting {
            key: "tls_key",
            value_name: Some("FILE"),
            help: "That certificate's private key, in PEM",
            apply: |config, text| config.tls.set("tls_key", text),
        },
        Setting {
            key: "tls_client_ca",
            value_name: Some("FILE"),
            help: "Clients need a certificate signed by one of these authorities, in PEM",
            apply: |config, text| config.tls.set("tls_client_ca", text),
        },
        Setting {
            key: "log_level",
            value_name: Some("LEVEL"),
            help: "off, error, warn, info, debug or trace [default: info]",
            apply: |config, text| choose(text, LEVELS).map(|level| config.log.level = level),
        },
        Setting {
            key: "log_format",
            value_name: Some("FORMAT"),
            help: "text or json [default: text]",
            apply: |config, text| choose(text, &[("text", false), ("json", true)]).map(|json| config.log.json = json),
        },
        Setting {
            key: "log_file",
            value_name: Some("FILE"),
            help: "Log to this file [default: standard error; with `start`, logs/junctionmq.log in the data folder]",
            apply: |config, text| path(text).map(|path| config.log.file = Some(path)),
        },
        Setting {
            key: "log_max_size",
            value_name: Some("SIZE"),
            help: "Rotate the log file at this size [default: 16MiB]",
            apply: |config, text| size(text, 1 << 10..=1 << 40).map(|bytes| config.log.max_size = bytes),
        },
        Setting {
            key: "log_keep",
            value_name: Some("N"),
            help: "How many rotated log files to keep [default: 5]",
            apply: |config, text| number(text, 1..=1000).map(|count| config.log.keep = count),
        },
    ];

    /// Whether the command takes it as a flag. A secret has none, since other users can read a command line.
    pub fn has_flag(&self) -> bool {
        self.value_name != Some(SECRET)
    }

    /// Its long flag, without the two hyphens.
    pub fn flag(&self) -> String {
        self.key.replace('_', "-")
    }

    /// Its environment variable.
    pub fn variable(&self) -> String {
        format!("{VARIABLE_PREFIX}{}", self.key.to_uppercase())
    }

    pub(super) fn find(key: &str) -> Option<&'static Setting> {
        Self::ALL.iter().find(|setting| setting.key == key)
    }

    pub(super) fn keys() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|setting| setting.key)
    }
}

impl Config {
    /// Changes the setting called `key`, with `value` written as it would be after its flag.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        let Some(setting) = Setting::find(key) else {
            let keys: Vec<_> = Setting::keys().collect();
            return Err(ConfigError(format!("unknown setting {key:?}; {}", advise(key, &keys))));
        };
        (setting.apply)(self, value).map_err(|cause| ConfigError(format!("--{}: {cause}", setting.flag())))
    }

    /// Applies the `JUNCTIONMQ_*` ones among `variables`, such as [`std::env::vars_os`]. An empty one counts as unset.
    pub fn read_variables(&mut self, variables: impl Iterator<Item = (OsString, OsString)>) -> Result<(), ConfigError> {
        for (name, value) in variables.filter(|(_, value)| !value.is_empty()) {
            let name = name.to_string_lossy();
            let Some(key) = name.strip_prefix(VARIABLE_PREFIX) else { continue };
            let applied = match Setting::find(&key.to_lowercase()) {
                Some(setting) => match value.to_str() {
                    Some(text) => (setting.apply)(self, text.trim()),
                    None => Err("the value is not UTF-8".into()),
                },
                None => refuse_slip(key),
            };
            applied.map_err(|cause| ConfigError(format!("{}: {cause}", name.escape_debug())))?;
        }
        Ok(())
    }
}

fn refuse_slip(key: &str) -> Result<(), String> {
    // The command reads JUNCTIONMQ_CONFIG itself, to find the file.
    match nearest(key, Setting::keys().chain(["config"])) {
        Some((known, likeness)) if (SLIP_LIKENESS..1.0).contains(&likeness) => {
            Err(format!("unknown variable; did you mean {VARIABLE_PREFIX}{}?", known.to_uppercase()))
        }
        _ => Ok(()),
    }
}

const STORE_MODES: &[(&str, StoreMode)] = &[("sync", StoreMode::Sync), ("journal", StoreMode::Journal)];

const LEVELS: &[(&str, LevelFilter)] = &[
    ("off", LevelFilter::OFF),
    ("error", LevelFilter::ERROR),
    ("warn", LevelFilter::WARN),
    ("info", LevelFilter::INFO),
    ("debug", LevelFilter::DEBUG),
    ("trace", LevelFilter::TRACE),
];
