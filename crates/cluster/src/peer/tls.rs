//! TLS between nodes, with no certificate to manage.
//!
//! Each start makes a certificate that no one checks. The handshake that follows proves the shared secret over keying
//! material of this very TLS session, so someone in the middle, who has two sessions, fails it.

use std::io;
use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Stream;

const NAME: &str = "junctionmq";
const BINDING_LABEL: &[u8] = b"EXPORTER-Channel-Binding";

/// What only the two ends of one TLS session know.
pub type Binding = [u8; 32];

pub struct Tls {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn new() -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
        let provider = Arc::new(crypto::ring::default_provider());
        let made = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let server = ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(&[&TLS13])?;
        let server = server.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key)?;
        let client = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&[&TLS13])?;
        let client = client.dangerous().with_custom_certificate_verifier(Arc::new(AnyKey(provider)));
        Ok(Self { connector: Arc::new(client.with_no_client_auth()).into(), acceptor: Arc::new(server).into() })
    }

    pub async fn connect(&self, stream: Stream) -> io::Result<(Stream, Binding)> {
        let stream = self.connector.connect(ServerName::try_from(NAME).map_err(io::Error::other)?, stream).await?;
        let binding = stream.get_ref().1.export_keying_material(Binding::default(), BINDING_LABEL, None);
        Ok((Box::new(stream), binding.map_err(io::Error::other)?))
    }

    pub async fn accept(&self, stream: Stream) -> io::Result<(Stream, Binding)> {
        let stream = self.acceptor.accept(stream).await?;
        let binding = stream.get_ref().1.export_keying_material(Binding::default(), BINDING_LABEL, None);
        Ok((Box::new(stream), binding.map_err(io::Error::other)?))
    }
}

/// Takes any certificate whose key the server holds.
#[derive(Debug)]
struct AnyKey(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyKey {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
