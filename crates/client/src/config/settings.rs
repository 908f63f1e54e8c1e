//! What the YAML says, with its defaults.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::Tls;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    RabbitMq,
    RocketMq,
    Aliyun,
    ActiveMq,
    Embedded,
}

impl Kind {
    /// Each with its name, which is also that of its cargo feature.
    pub const ALL: [(&str, Self); 5] = [
        ("rabbitmq", Self::RabbitMq),
        ("rocketmq", Self::RocketMq),
        ("aliyun", Self::Aliyun),
        ("activemq", Self::ActiveMq),
        ("embedded", Self::Embedded),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    pub fn is_built(self) -> bool {
        match self {
            Self::RabbitMq => cfg!(feature = "rabbitmq"),
            Self::RocketMq => cfg!(feature = "rocketmq"),
            Self::Aliyun => cfg!(feature = "aliyun"),
            Self::ActiveMq => cfg!(feature = "activemq"),
            Self::Embedded => cfg!(feature = "embedded"),
        }
    }

    /// Whether the broker itself times retries and half messages. For the others the engine does, through queues.
    pub fn is_rocketmq(self) -> bool {
        matches!(self, Self::RocketMq | Self::Aliyun)
    }

    pub fn has_exchanges(self) -> bool {
        matches!(self, Self::RabbitMq | Self::Embedded)
    }

    pub fn default_port(self, has_tls: bool) -> u16 {
        match self {
            Self::RabbitMq | Self::Embedded => 5672 - u16::from(has_tls),
            Self::RocketMq => 9876,
            Self::Aliyun => 80,
            Self::ActiveMq => 61616 + u16::from(has_tls),
        }
    }

    /// Why this broker cannot have a topic or group of that name.
    pub fn fault_in_name(self, name: &str, is_group: bool) -> Option<&'static str> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"%|_-".contains(&byte);
        crate::properties::fault_in_name(name).or(match self {
            Self::RocketMq | Self::Aliyun if !name.bytes().all(is_plain) => {
                Some("may hold only ASCII letters, digits, `_`, `-`, `%` and `|` on RocketMQ")
            }
            Self::RocketMq | Self::Aliyun if !is_group && name.len() > 127 => {
                Some("has more than RocketMQ's 127 characters")
            }
            Self::ActiveMq if name.contains([',', '*', '>', '?']) => {
                Some("may not hold `,`, `*`, `>` or `?` on ActiveMQ")
            }
            Self::ActiveMq if name.len() > 115 => Some("has more than 115 bytes, the limit on ActiveMQ"),
            Self::ActiveMq if is_group && name.contains('.') => Some("may not hold a dot on ActiveMQ"),
            _ => None,
        })
    }
}

/// Text that `Debug` leaves out.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `HOST` or `HOST:PORT`.
    pub fn parse(text: &str, default_port: u16) -> Option<Self> {
        let authority: http::uri::Authority = text.parse().ok().filter(|_| !text.contains('@'))?;
        let port = if authority.host() == text { default_port } else { authority.port_u16()? };
        let host = authority.host().trim_matches(['[', ']']);
        (!host.is_empty()).then(|| Self { host: host.to_owned(), port })
    }

    /// Reads an address in a route, where an IPv6 host has no brackets.
    pub fn parse_reported(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(Self { host: host.trim_matches(['[', ']']).to_owned(), port: port.parse().ok()? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TlsFiles {
    pub authority: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub server_name: Option<String>,
}

/// One section of the YAML.
#[derive(Debug, Clone)]
pub struct Broker {
    pub kind: Kind,
    pub addresses: Vec<Address>,
    /// Or the access key.
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub security_token: Option<Secret>,
    pub vhost: String,
    pub namespace: Option<String>,
    pub tls: Option<Tls>,
    pub connect_timeout: Duration,
    pub handshake_timeout: Duration,
    pub shutdown_timeout: Duration,
    pub heartbeat: Duration,
    pub route_interval: Duration,
    pub commit_interval: Duration,
    pub client_ip: Option<String>,
    pub outcome_store: Option<Secret>,
    /// The embedded broker's folder.
    pub data: Option<PathBuf>,
    /// The name under which a process's clients share an embedded broker that is in memory.
    pub shared_as: Option<String>,
    /// Whether each AMQP exchange was durable when a connection first found it.
    pub durable_exchanges: Arc<Mutex<BTreeMap<String, bool>>>,
}

impl Broker {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            addresses: Vec::new(),
            user: None,
            password: None,
            security_token: None,
            vhost: "/".into(),
            namespace: None,
            tls: None,
            connect_timeout: Duration::from_secs(5),
            handshake_timeout: Duration::from_secs(10),
            shutdown_timeout: Duration::from_secs(30),
            heartbeat: Duration::from_secs(30),
            route_interval: Duration::from_secs(30),
            commit_interval: Duration::from_secs(1),
            client_ip: None,
            outcome_store: None,
            data: None,
            shared_as: None,
            durable_exchanges: Arc::default(),
        }
    }

    /// Whether a group on this broker is the group of the same name on `other`.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.kind, &self.addresses, &self.vhost, &self.namespace, &self.data, &self.shared_as)
            == (other.kind, &other.addresses, &other.vhost, &other.namespace, &other.data, &other.shared_as)
    }
}

/// How the members of a RocketMQ group divide its queues.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allocation {
    Average,
    Circle,
}

/// A publisher or a subscriber. Either takes every key, since people paste entries from one list to another.
#[derive(Debug, Clone)]
pub struct Entry {
    pub broker: Arc<Broker>,
    pub name: String,
    pub group: String,
    pub exchange: String,
    pub durable_exchange: bool,
    pub transactional: bool,
    pub send_timeout: Duration,
    pub resends: u32,
    pub max_body_bytes: usize,
    pub compress_over_bytes: usize,
    /// Without one, RocketMQ chooses the time of the first check.
    pub check_interval: Option<Duration>,
    /// Without one, RocketMQ chooses how many checks there are.
    pub max_checks: Option<u32>,
    pub retries: u32,
    pub retry_interval: Duration,
    pub concurrency: usize,
    pub prefetch: u16,
    pub broadcast: bool,
    pub ordered: bool,
    pub allocation: Allocation,
    pub refuse_conflicts: bool,
}

impl Entry {
    pub fn new(broker: Arc<Broker>) -> Self {
        Self {
            name: String::new(),
            group: String::new(),
            exchange: "junctionmq".into(),
            durable_exchange: true,
            transactional: false,
            send_timeout: Duration::from_secs(if broker.kind.is_rocketmq() { 3 } else { 10 }),
            resends: 2,
            max_body_bytes: 4 << 20,
            compress_over_bytes: 4096,
            check_interval: None,
            max_checks: None,
            retries: 3,
            retry_interval: Duration::from_secs(30),
            concurrency: 20,
            prefetch: 256,
            broadcast: false,
            ordered: false,
            allocation: Allocation::Average,
            refuse_conflicts: true,
            broker,
        }
    }

    pub fn check_wait(&self) -> Duration {
        self.check_interval.unwrap_or(Duration::from_secs(10))
    }

    pub fn check_limit(&self) -> u32 {
        self.max_checks.unwrap_or(if self.broker.kind.is_rocketmq() { u32::MAX } else { 10 })
    }
}
