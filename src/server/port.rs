//! Opens the listening sockets.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

use super::socket::Greeter;
use super::{Endpoint, Error};
use crate::Config;

/// Room for a whole fleet that reconnects at once. The kernel lowers it to its own limit.
const BACKLOG: u32 = 4096;

/// A bound listener.
pub(super) struct Port {
    pub socket: TcpListener,
    pub endpoint: Endpoint,
    pub namespace: String,
    pub greeter: Greeter,
}

pub(super) fn open_all(config: &Config, greeters: &BTreeMap<String, Greeter>) -> Result<Vec<Port>, Error> {
    let open = |(name, address): (&str, SocketAddr)| {
        open(config, name, address, greeters[name].clone()).map_err(|cause| Error::Listen {
            listener: name.into(),
            address,
            cause,
        })
    };
    config.addresses()?.into_iter().map(open).collect()
}

pub(super) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this. It ends connections with no heartbeat whose peer has vanished.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn open(config: &Config, name: &str, address: SocketAddr, greeter: Greeter) -> io::Result<Port> {
    let socket = listen(address)?;
    let (address, listener) = (socket.local_addr()?, &config.listeners[name]);
    let url = listener.protocol.url(&reachable(address, config.advertise.as_deref()), greeter.requires_tls());
    let endpoint = Endpoint { name: name.into(), protocol: listener.protocol, address, url };
    Ok(Port { socket, endpoint, namespace: listener.namespace.clone(), greeter })
}

/// The host and port that a client can connect to.
fn reachable(mut address: SocketAddr, advertise: Option<&str>) -> String {
    match (advertise, address.ip()) {
        (Some(host), _) => return format!("{host}:{}", address.port()),
        (None, IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        (None, IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        (None, _) => {}
    }
    address.to_string()
}

/// Why a port cannot be opened, and the way out.
pub(super) fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::AddrInUse => {
            "the port is taken; stop the program that has it, or use --port-offset or the listener's `port`".into()
        }
        ErrorKind::AddrNotAvailable => {
            "this machine does not have that address; change --bind or the listener's `address`".into()
        }
        ErrorKind::PermissionDenied => format!("{cause}; give the listener a `port` from 1024 up"),
        _ => format!("{cause}; change the listener's `address`, or set `enabled = false`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_an_address_that_can_be_connected_to() {
        let shown = |address: &str, advertise| reachable(address.parse().unwrap(), advertise);
        assert_eq!(shown("0.0.0.0:1", None), "127.0.0.1:1");
        assert_eq!(shown("[::]:1", None), "[::1]:1");
        assert_eq!(shown("0.0.0.0:1", Some("mq.example")), "mq.example:1");
    }
}
