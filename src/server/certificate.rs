//! Certificates and keys, read from PEM files and read again when those change.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::{self, RootCertStore, ServerConfig};
use tracing::{info, warn};

use crate::config::TlsFiles;

/// How often the files are compared with what is in use. Their times would not show a link that was pointed elsewhere.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What new connections are served with, kept up to date by [`Certificate::follow_files`].
pub(super) struct Certificate {
    files: TlsFiles,
    /// What the files held when they were last read, or why they could not be.
    seen: Result<Contents, String>,
    current: watch::Sender<ServerConfig>,
}

#[derive(PartialEq)]
struct Contents {
    identity: Option<(Pem, Pem)>,
    client_ca: Option<Pem>,
}

#[derive(PartialEq)]
struct Pem {
    path: String,
    bytes: Vec<u8>,
}

impl Certificate {
    /// An error names the file.
    pub fn load(files: TlsFiles) -> Result<Self, String> {
        let contents = Contents::read(&files)?;
        Ok(Self { current: watch::Sender::new(contents.server_config()?), seen: Ok(contents), files })
    }

    pub fn subscribe(&self) -> watch::Receiver<ServerConfig> {
        self.current.subscribe()
    }

    /// Files that cannot be used, as when only one of a pair has been replaced yet, leave the certificate as it is.
    pub async fn follow_files(mut self) {
        while self.files.identity.is_some() || self.files.client_ca.is_some() {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let files = self.files.clone();
            let Ok(read) = tokio::task::spawn_blocking(move || Contents::read(&files)).await else { return };
            if read == self.seen {
                continue;
            }
            self.seen = read;
            match self.seen.as_ref().map_err(String::clone).and_then(Contents::server_config) {
                Ok(config) => {
                    self.current.send_replace(config);
                    info!("reloaded the TLS files");
                }
                Err(cause) => warn!(?cause, "the TLS files changed and cannot be used; keeping the earlier ones"),
            }
        }
    }
}

impl Contents {
    fn read(files: &TlsFiles) -> Result<Self, String> {
        let identity = match &files.identity {
            Some((certificate, key)) => Some((Pem::read(certificate)?, Pem::read(key)?)),
            None => None,
        };
        Ok(Self { identity, client_ca: files.client_ca.as_deref().map(Pem::read).transpose()? })
    }

    fn server_config(&self) -> Result<ServerConfig, String> {
        let verifier = match &self.client_ca {
            Some(authorities) => authorities.client_verifier()?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder.expect("the provider has TLS 1.2 and 1.3").with_client_cert_verifier(verifier);
        let Some((chain, key)) = &self.identity else {
            let failed = |cause: &dyn std::error::Error| format!("cannot make a TLS certificate: {cause}");
            let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).map_err(|cause| failed(&cause))?;
            return builder
                .with_single_cert(vec![made.cert.into()], made.signing_key.into())
                .map_err(|cause| failed(&cause));
        };
        builder
            .with_single_cert(chain.certificates()?, key.private_key()?)
            .map_err(|cause| format!("the key in {} cannot serve {}: {cause}", key.path, chain.path))
    }
}

impl Pem {
    fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        let path = path.display().to_string();
        if read.map_err(|cause| format!("cannot read {path}: {cause}"))? as u64 > MAX_FILE_BYTES {
            return Err(format!("{path} is larger than a PEM file may be, {} MiB", MAX_FILE_BYTES >> 20));
        }
        Ok(Self { path, bytes })
    }

    fn text(&self) -> &[u8] {
        self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let found = CertificateDer::pem_slice_iter(self.text()).collect::<Result<Vec<_>, _>>();
        found.ok().filter(|found| !found.is_empty()).ok_or_else(|| self.lacks("certificate"))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, String> {
        PrivateKeyDer::from_pem_slice(self.text()).map_err(|_| self.lacks("unencrypted private key"))
    }

    fn client_verifier(&self) -> Result<Arc<dyn ClientCertVerifier>, String> {
        let unusable = |cause: &dyn std::error::Error| format!("{} cannot vouch for clients: {cause}", self.path);
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|cause| unusable(&cause))?;
        }
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().map_err(|cause| unusable(&cause))
    }

    fn lacks(&self, what: &str) -> String {
        format!("{} holds no {what} in PEM, saved as UTF-8", self.path)
    }
}

/// It is named, since a program that embeds the broker may link another as well.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
