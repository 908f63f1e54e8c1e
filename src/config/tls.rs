//! What each listener does about TLS, from its own keys and the broker's.

use std::path::PathBuf;

use super::{Config, ConfigError, Protocol, choose, value};

/// Whether a listener's clients use TLS.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TlsMode {
    /// None does.
    Off,
    /// Each client chooses, on the same port.
    Optional,
    /// A client that does not is closed.
    Required,
}

/// The `tls*` keys, of the broker or of one listener. What a listener leaves out, it takes from the broker.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TlsConfig {
    /// With `None`: required if there is a `client_ca`, optional if there is a `certificate` or the listener is
    /// RocketMQ's, and otherwise off.
    pub mode: Option<TlsMode>,
    /// The PEM file of the certificate chain, the server's own first.
    pub certificate: Option<PathBuf>,
    /// The PEM file of that certificate's private key.
    pub key: Option<PathBuf>,
    /// The PEM file of the authorities, one of which must have signed each client's certificate.
    pub client_ca: Option<PathBuf>,
}

/// The files that one listener's TLS comes from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TlsFiles {
    /// The certificate and its key. With `None`, the broker signs one itself.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub client_ca: Option<PathBuf>,
}

impl TlsConfig {
    /// Applies one of the `tls*` keys, which mean the same at the top and in a listener.
    pub(super) fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        match self.file(key) {
            Some(file) => *file = value::optional_path(text)?,
            None => self.mode = mode(text)?,
        }
        Ok(())
    }

    /// The field of `key`, if that names a file.
    pub(super) fn file(&mut self, key: &str) -> Option<&mut Option<PathBuf>> {
        match key {
            "tls_certificate" => Some(&mut self.certificate),
            "tls_key" => Some(&mut self.key),
            "tls_client_ca" => Some(&mut self.client_ca),
            _ => None,
        }
    }
}

fn mode(text: &str) -> Result<Option<TlsMode>, String> {
    let [off, optional, required] = [TlsMode::Off, TlsMode::Optional, TlsMode::Required].map(Some);
    match value::switch(text) {
        Ok(on) => Ok(if on { required } else { off }),
        Err(_) => choose(text, &[("auto", None), ("off", off), ("optional", optional), ("required", required)]),
    }
}

impl Config {
    /// The mode and files of the listener called `name`.
    pub(crate) fn tls_of(&self, name: &str) -> Result<(TlsMode, TlsFiles), ConfigError> {
        let (listener, mistake) = (&self.listeners[name], |cause| ConfigError(format!("listener {name:?} {cause}")));
        let own = &listener.tls;
        let source = if own.certificate.is_some() || own.key.is_some() { own } else { &self.tls };
        let identity = match (&source.certificate, &source.key) {
            (Some(certificate), Some(key)) => Some((certificate.clone(), key.clone())),
            (None, None) => None,
            _ => return Err(mistake("has only one of tls_certificate and tls_key; set both or neither")),
        };
        let client_ca = own.client_ca.clone().or_else(|| self.tls.client_ca.clone());
        // RocketMQ's clients do not check the certificate unless told to, and most gRPC ones use TLS by default.
        let has_certificate = identity.is_some() || is_rocketmq(listener.protocol);
        let mode = match own.mode.or(self.tls.mode) {
            Some(mode) => mode,
            None if client_ca.is_some() => TlsMode::Required,
            None if has_certificate => TlsMode::Optional,
            None => TlsMode::Off,
        };
        if mode != TlsMode::Off && !has_certificate {
            return Err(mistake("is to speak TLS and has no certificate; set tls_certificate and tls_key"));
        }
        Ok((mode, TlsFiles { identity, client_ca }))
    }
}

fn is_rocketmq(protocol: Protocol) -> bool {
    matches!(
        protocol,
        Protocol::RocketMqNameServer | Protocol::RocketMq | Protocol::RocketMqVip | Protocol::RocketMqGrpc
    )
}
