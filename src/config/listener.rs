//! Listeners as they are configured, and the addresses that they come to.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;

use super::{Config, ConfigError, DEFAULT_NAMESPACE, TlsConfig};

/// What a listener speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// AMQP 0-9-1, for RabbitMQ's clients.
    Amqp,
    /// OpenWire, for ActiveMQ's clients.
    OpenWire,
    /// STOMP 1.0 to 1.2.
    Stomp,
    /// Whichever of those three the client opens with.
    Auto,
    /// The console and the HTTP API.
    Http,
    /// Prometheus metrics, with no login.
    Metrics,
    /// Sends browsers on to the console.
    ConsoleRedirect,
    /// RocketMQ's name server. Its routes name the `RocketMq` listener of its namespace, or else its own port.
    RocketMqNameServer,
    /// RocketMQ's broker.
    RocketMq,
    /// The broker again, for clients that subtract 2 from its port.
    RocketMqVip,
    /// RocketMQ's gRPC service, plain and over TLS.
    RocketMqGrpc,
}

impl Protocol {
    pub(crate) const ALL: [Self; 11] = [
        Self::Amqp,
        Self::OpenWire,
        Self::Stomp,
        Self::Auto,
        Self::Http,
        Self::Metrics,
        Self::ConsoleRedirect,
        Self::RocketMqNameServer,
        Self::RocketMq,
        Self::RocketMqVip,
        Self::RocketMqGrpc,
    ];

    /// The name in the configuration file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amqp => "amqp",
            Self::OpenWire => "openwire",
            Self::Stomp => "stomp",
            Self::Auto => "auto",
            Self::Http => "http",
            Self::Metrics => "metrics",
            Self::ConsoleRedirect => "console-redirect",
            Self::RocketMqNameServer => "rocketmq-namesrv",
            Self::RocketMq => "rocketmq",
            Self::RocketMqVip => "rocketmq-vip",
            Self::RocketMqGrpc => "rocketmq-grpc",
        }
    }

    /// What this protocol's clients are given to reach a host and port.
    pub(crate) fn url(self, address: &str, requires_tls: bool) -> String {
        match self {
            Self::Metrics => Self::Http.url(address, requires_tls) + "/metrics",
            Self::ConsoleRedirect => Self::Http.url(address, requires_tls),
            Self::OpenWire | Self::Auto if requires_tls => format!("ssl://{address}"),
            Self::Amqp | Self::Http if requires_tls => format!("{self}s://{address}"),
            Self::Stomp if requires_tls => format!("stomp+ssl://{address}"),
            Self::OpenWire | Self::Auto => format!("tcp://{address}"),
            Self::Amqp | Self::Stomp | Self::Http => format!("{self}://{address}"),
            Self::RocketMqNameServer | Self::RocketMq | Self::RocketMqVip | Self::RocketMqGrpc => address.to_owned(),
        }
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Amqp => 5672,
            Self::OpenWire | Self::Auto => 61616,
            Self::Stomp => 61613,
            Self::Http => 15672,
            Self::Metrics => 15692,
            Self::ConsoleRedirect => 8161,
            Self::RocketMqNameServer => 9876,
            Self::RocketMq => 10911,
            Self::RocketMqVip => 10909,
            Self::RocketMqGrpc => 8081,
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// One port that the broker opens.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listener {
    /// What is spoken on it.
    pub protocol: Protocol,
    /// Its own address, in place of [`Config::bind`].
    pub ip: Option<IpAddr>,
    /// Its own port, in place of the protocol's default one. With 0 the system picks.
    pub port: Option<u16>,
    /// The vhost of clients whose protocol names none.
    pub namespace: String,
    /// Its own TLS settings, in place of [`Config::tls`].
    pub tls: TlsConfig,
    /// The user that clients from [`Listener::anonymous_from`] are, if they have no credentials of their own.
    pub anonymous_user: Option<String>,
    /// The networks that [`Listener::anonymous_user`] holds for.
    pub anonymous_from: Vec<IpNet>,
    /// Whether the port is opened at all.
    pub enabled: bool,
}

impl Listener {
    /// A listener for `protocol` with no port of its own. Only one for metrics has an address of its own: loopback.
    pub fn new(protocol: Protocol) -> Self {
        let ip = (protocol == Protocol::Metrics).then_some(Ipv4Addr::LOCALHOST.into());
        Self {
            protocol,
            ip,
            anonymous_user: None,
            anonymous_from: Vec::new(),
            port: None,
            namespace: DEFAULT_NAMESPACE.into(),
            tls: TlsConfig::default(),
            enabled: true,
        }
    }

    /// The user that a client at `address` is, if it has no credentials of its own.
    pub(crate) fn anonymous_user_at(&self, address: IpAddr) -> Option<&str> {
        self.anonymous_user.as_deref().filter(|_| self.anonymous_from.iter().any(|network| network.contains(&address)))
    }
}

pub(super) fn defaults() -> BTreeMap<String, Listener> {
    let name = |protocol| if protocol == Protocol::Auto { Protocol::OpenWire } else { protocol }.name().to_owned();
    let protocols = Protocol::ALL.into_iter().filter(|protocol| *protocol != Protocol::OpenWire);
    protocols.map(|protocol| (name(protocol), Listener::new(protocol))).collect()
}

impl Config {
    /// The name and address of each enabled listener.
    pub(crate) fn addresses(&self) -> Result<Vec<(&str, SocketAddr)>, ConfigError> {
        let mut addresses: Vec<(&str, SocketAddr)> = Vec::new();
        for (name, listener) in self.listeners.iter().filter(|(_, listener)| listener.enabled) {
            let address = SocketAddr::new(listener.ip.unwrap_or(self.bind), self.port_of(name, listener)?);
            if let Some((other, _)) = addresses.iter().find(|(_, taken)| *taken == address && address.port() != 0) {
                let clash = format!("listeners {other:?} and {name:?} both use {address}; give one another `port`");
                return Err(ConfigError(clash));
            }
            addresses.push((name, address));
        }
        Ok(addresses)
    }

    fn port_of(&self, name: &str, listener: &Listener) -> Result<u16, ConfigError> {
        if let Some(port) = listener.port.or(self.free_ports.then_some(0)) {
            return Ok(port);
        }
        let (port, offset) = (listener.protocol.default_port(), self.port_offset);
        port.checked_add(offset).ok_or_else(|| {
            ConfigError(format!(
                "the port offset {offset} moves listener {name:?} from {port} past 65535; \
                 use at most {}, or give that listener a `port`",
                u16::MAX - port
            ))
        })
    }
}
