//! An accepted socket's first bytes: TLS or not, and which protocol on a port that takes several.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::TlsTerms;
use tokio::io::AsyncBufReadExt;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tracing::{debug, info};

use super::Error;
use super::certificate::Certificate;
use crate::{Config, Protocol, TlsMode};

/// How long a client has for its first byte and its TLS handshake. In every protocol the client speaks first.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// The first byte of a TLS handshake, and of nothing else that a listener speaks.
const TLS_HANDSHAKE: u8 = 0x16;

/// A plain connection, or else one with TLS or by way of another node, whose size a plain one does not carry.
pub(super) type Socket = Either<TcpStream, junctionmq_cluster::Stream>;

/// Takes one listener's clients as far as their protocol's first byte.
#[derive(Clone)]
pub(super) struct Greeter {
    protocol: Protocol,
    mode: TlsMode,
    /// `None` when TLS is off.
    certificate: Option<watch::Receiver<ServerConfig>>,
}

/// A client that is ready for its front end.
pub(super) struct Greeted {
    pub socket: Socket,
    /// Never [`Protocol::Auto`].
    pub protocol: Protocol,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: Option<TlsTerms>,
}

fn tls_terms(stream: &TlsStream<TcpStream>) -> Option<TlsTerms> {
    let (_, connection) = stream.get_ref();
    let version = connection.protocol_version()?.as_str()?.to_lowercase().replace('_', ".");
    Some(TlsTerms { version, cipher: connection.negotiated_cipher_suite()?.suite().as_str()?.into() })
}

/// Loads the certificates of all enabled listeners, and gives `tasks` the work of reloading them.
pub(super) fn greeters(config: &Config, tasks: &mut JoinSet<()>) -> Result<BTreeMap<String, Greeter>, Error> {
    let (mut greeters, mut certificates) = (BTreeMap::new(), BTreeMap::new());
    for (name, listener) in config.listeners.iter().filter(|(_, listener)| listener.enabled) {
        let (mode, files) = config.tls_of(name)?;
        let certificate = match certificates.entry(files.clone()) {
            _ if mode == TlsMode::Off => None,
            Entry::Vacant(place) => Some(place.insert(Certificate::load(files).map_err(Error::Tls)?).subscribe()),
            Entry::Occupied(loaded) => Some(loaded.get().subscribe()),
        };
        greeters.insert(name.clone(), Greeter { protocol: listener.protocol, mode, certificate });
    }
    for certificate in certificates.into_values() {
        tasks.spawn(certificate.follow_files());
    }
    Ok(greeters)
}

impl Greeter {
    pub fn requires_tls(&self) -> bool {
        self.mode == TlsMode::Required
    }

    /// `None` if the client is not to be served; the log says why.
    pub async fn greet(&self, stream: TcpStream, peer: SocketAddr, local: SocketAddr) -> Option<Greeted> {
        match tokio::time::timeout(GREETING_TIMEOUT, self.listen_to(stream)).await {
            Ok(Ok(Some((socket, protocol, tls)))) => return Some(Greeted { socket, protocol, peer, local, tls }),
            Ok(Ok(None)) => debug!(%peer, "connection closed by the client before it sent anything"),
            Ok(Err(cause)) => info!(%peer, "connection closed: {cause}"),
            Err(_) => info!(%peer, "connection closed: the client did not finish its greeting in {GREETING_TIMEOUT:?}"),
        }
        None
    }

    async fn listen_to(&self, stream: TcpStream) -> Result<Option<(Socket, Protocol, Option<TlsTerms>)>, String> {
        let mut first = [0];
        let Ok(1) = stream.peek(&mut first).await else { return Ok(None) };
        let (tls, socket, first) = match (first[0], &self.certificate) {
            (TLS_HANDSHAKE, Some(certificate)) => {
                let secured = Box::pin(self.secure(stream, certificate)).await;
                let (stream, first) = secured.map_err(|cause| format!("the TLS handshake failed: {cause}"))?;
                let Some(first) = first else { return Ok(None) };
                (tls_terms(&stream), Socket::Right(stream), first)
            }
            (TLS_HANDSHAKE, None) => return Err("the client began TLS, which is off on this listener".into()),
            _ if self.requires_tls() => return Err("the listener requires TLS, and the client had none".into()),
            (first, _) => (None, Either::Left(stream), first),
        };
        let protocol = if self.protocol == Protocol::Auto { detect(first)? } else { self.protocol };
        Ok(Some((socket, protocol, tls)))
    }

    /// Also gives the first byte within TLS, which it leaves unread, unless the client leaves before sending one.
    async fn secure(
        &self,
        stream: TcpStream,
        certificate: &watch::Receiver<ServerConfig>,
    ) -> io::Result<(Box<TlsStream<TcpStream>>, Option<u8>)> {
        let mut config = certificate.borrow().clone();
        if self.protocol == Protocol::RocketMqGrpc {
            config.alpn_protocols = vec![b"h2".to_vec()];
        }
        let mut stream = Box::new(TlsAcceptor::from(Arc::new(config)).accept(stream).await?);
        let first = stream.fill_buf().await.ok().and_then(|bytes| bytes.first().copied());
        Ok((stream, first))
    }
}

/// Tells the protocols of an `auto` listener apart. The front end checks the rest of its greeting.
fn detect(first: u8) -> Result<Protocol, &'static str> {
    match first {
        b'A' => Ok(Protocol::Amqp),
        // The high byte of a WireFormatInfo's size; or its type, from a client that sends no sizes.
        0 | 1 => Ok(Protocol::OpenWire),
        // CONNECT or STOMP, which heart-beats may precede.
        b'C' | b'S' | b'\r' | b'\n' => Ok(Protocol::Stomp),
        _ => Err("the client speaks none of OpenWire, AMQP 0-9-1 and STOMP"),
    }
}
