//! The broker's side of TLS, which most of the SDKs speak by default without checking the certificate.

use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// A certificate and its key, for the gRPC listener. Clones share them.
#[derive(Clone)]
pub struct Tls(pub(super) TlsAcceptor);

/// Why a certificate or key cannot be used. The text names the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

impl Tls {
    /// Makes a key, and a certificate for `localhost` that it signs itself.
    pub fn self_signed() -> Result<Self, TlsError> {
        let failed = |cause: &dyn std::error::Error| TlsError(format!("cannot make a TLS certificate: {cause}"));
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).map_err(|cause| failed(&cause))?;
        Self::new(vec![made.cert.into()], made.signing_key.into()).map_err(|cause| failed(&cause))
    }

    /// Reads a chain of certificates, the server's own first, and its private key from files in PEM.
    pub fn from_pem_files(certificates: &Path, key: &Path) -> Result<Self, TlsError> {
        let chain = CertificateDer::pem_slice_iter(&read(certificates)?).collect::<Result<Vec<_>, _>>();
        let lacks = |file: &Path, what| TlsError(format!("{} holds no {what} in PEM", file.display()));
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| lacks(certificates, "certificate"))?;
        let secret = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(|_| lacks(key, "unencrypted private key"))?;
        Self::new(chain, secret).map_err(|cause| {
            TlsError(format!("the key in {} cannot serve {}: {cause}", key.display(), certificates.display()))
        })
    }

    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
    fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, tokio_rustls::rustls::Error> {
        // The provider is named, since a program that embeds the broker may link another as well.
        let builder =
            ServerConfig::builder_with_provider(Arc::new(tokio_rustls::rustls::crypto::ring::default_provider()));
        let mut config =
            builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self(Arc::new(config).into()))
    }
}

fn read(file: &Path) -> Result<Vec<u8>, TlsError> {
    let text = std::fs::read(file).map_err(|cause| TlsError(format!("cannot read {}: {cause}", file.display())))?;
    Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec())
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    #[test]
    fn files_are_read_as_people_save_them_and_a_mistake_names_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let save = |name, label, der: &[u8]| {
            let text = format!(
                "\u{feff}-----BEGIN {label}-----\r\n{}\r\n-----END {label}-----\r\n",
                BASE64_STANDARD.encode(der)
            );
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let [own, other] = [0, 1].map(|_| rcgen::generate_simple_self_signed(["mq".to_owned()]).unwrap());
        let certificate = save("certificate.pem", "CERTIFICATE", own.cert.der());
        let key = save("key.pem", "PRIVATE KEY", &own.signing_key.serialize_der());
        let other = save("other.pem", "PRIVATE KEY", &other.signing_key.serialize_der());
        let mistake = |certificate, key| Tls::from_pem_files(certificate, key).err().map(|error| error.to_string());
        assert_eq!(mistake(&certificate, &key), None);
        assert!(mistake(&key, &key).unwrap().ends_with("key.pem holds no certificate in PEM"));
        assert!(mistake(&certificate, &other).unwrap().contains("other.pem cannot serve"));
    }
}
