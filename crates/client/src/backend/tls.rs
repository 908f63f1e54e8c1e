//! TLS. The broker's certificate is always checked.

use std::{fmt, io};

use tokio::net::TcpStream;
#[cfg(feature = "tls")]
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
#[cfg(feature = "tls")]
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto::ring};

use super::socket::Stream;
use crate::config::TlsFiles;

/// A key of the YAML, and the rest of a sentence about it.
type Blame = (&'static str, String);

#[cfg(feature = "tls")]
#[derive(Clone)]
pub struct Tls {
    connector: tokio_rustls::TlsConnector,
    server_name: Option<ServerName<'static>>,
}

#[cfg(feature = "tls")]
impl Tls {
    pub fn new(files: &TlsFiles) -> Result<Self, Blame> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &files.authority {
            Some(path) => certificates("tlsAuthority", path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err((
                "tlsAuthority",
                "must name the certificate of an authority, since there is none to trust".into(),
            ));
        }
        #[expect(deprecated, reason = "it is the broker's provider too")]
        let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
        let builder =
            builder.with_safe_default_protocol_versions().expect("ring has them").with_root_certificates(roots);
        let config = match (&files.certificate, &files.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                // The parser's error may quote the file.
                let unreadable = |_| ("tlsKey", "must name a file with a private key in PEM".to_owned());
                let chain = certificates("tlsCertificate", certificate)?;
                let key = PrivateKeyDer::from_pem_slice(&read_pem("tlsKey", key)?).map_err(unreadable)?;
                let config = builder.with_client_auth_cert(chain, key);
                config.map_err(|cause| ("tlsKey", format!("cannot be used with the certificate: {cause}")))?
            }
            (Some(_), None) => return Err(("tlsCertificate", "needs `tlsKey` beside it".into())),
            (None, Some(_)) => return Err(("tlsKey", "needs `tlsCertificate` beside it".into())),
        };
        let server_name = files.server_name.clone().map(ServerName::try_from).transpose();
        let server_name =
            server_name.map_err(|_| ("tlsServerName", "must be a host name or an IP address".to_owned()))?;
        Ok(Self { connector: std::sync::Arc::new(config).into(), server_name })
    }

    pub(super) async fn connect(&self, host: &str, stream: TcpStream) -> io::Result<Box<dyn Stream>> {
        let name = self.server_name.clone().map_or_else(|| host.to_owned().try_into(), Ok).map_err(io::Error::other)?;
        let stream = self.connector.connect(name, stream).await;
        Ok(Box::new(stream.map_err(|cause| io::Error::other(format!("TLS failed: {cause}")))?))
    }
}

#[cfg(feature = "tls")]
fn read_pem(key: &'static str, path: &std::path::Path) -> Result<Vec<u8>, Blame> {
    let pem = std::fs::read(path).map_err(|cause| (key, format!("names a file that cannot be read: {cause}")))?;
    Ok(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem).to_vec())
}

#[cfg(feature = "tls")]
fn certificates(key: &'static str, path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>, Blame> {
    let all = CertificateDer::pem_slice_iter(&read_pem(key, path)?).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or((key, "must name a file with certificates in PEM".into()))
}

#[cfg(not(feature = "tls"))]
#[derive(Clone)]
pub enum Tls {}

#[cfg(not(feature = "tls"))]
impl Tls {
    pub fn new(_: &TlsFiles) -> Result<Self, Blame> {
        Err(("tls", "needs the cargo feature `tls` of junctionmq-client".into()))
    }

    pub(super) async fn connect(&self, _: &str, _: TcpStream) -> io::Result<Box<dyn Stream>> {
        match *self {}
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Tls")
    }
}
