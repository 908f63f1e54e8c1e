//! A blocking client of the HTTP API. It connects directly, whatever the proxy variables say, and follows no redirect,
//! so the password goes to the named host alone.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::Failure;
use super::endpoint::Endpoint;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_BYTES: u64 = 64 << 10;

/// A path is given as its segments below `/api`, not yet encoded. Any answer but a 2xx is a [`Failure`].
pub struct Api {
    endpoint: Endpoint,
    tls: Option<TlsConnector>,
    timeout: Duration,
    runtime: Runtime,
}

/// The body of a successful answer, read as it arrives.
pub struct Answer<'a> {
    api: &'a Api,
    pub response: hyper::Response<Incoming>,
    unread: Bytes,
}

impl Api {
    pub(super) fn new(endpoint: Endpoint, ca_file: Option<&Path>, timeout: Duration) -> Result<Self> {
        let tls = endpoint.is_tls.then(|| connector(ca_file)).transpose()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { endpoint, tls, timeout, runtime })
    }

    pub fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        self.call(Method::GET, path, query, None)
    }

    pub fn send(&self, method: Method, path: &[&str], body: &Value) -> Result<Value> {
        self.call(method, path, &[], Some(body).filter(|body| !body.is_null()))
    }

    /// Like [`Api::get`], with `None` for what does not exist.
    pub fn find(&self, path: &[&str]) -> Result<Option<Value>> {
        match self.get(path, &[]) {
            Err(error) if error.downcast_ref().is_some_and(Failure::is_not_found) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Returns the JSON of the answer, which is null if it has no body.
    pub fn call(&self, method: Method, path: &[&str], query: &[(&str, &str)], body: Option<&Value>) -> Result<Value> {
        let answer = self.open(method, path, query, body)?;
        let first = serde_json::Deserializer::from_reader(BufReader::new(answer)).into_iter().next();
        first.unwrap_or(Ok(Value::Null)).with_context(|| format!("cannot read the answer of {} as JSON", self.endpoint))
    }

    /// Returns once the head of the answer has come.
    pub fn open(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Answer<'_>> {
        let endpoint = &self.endpoint;
        let request = Request::builder()
            .method(method)
            .uri(endpoint.target(path, query))
            .header(HOST, endpoint.authority())
            .header(AUTHORIZATION, endpoint.authorization())
            .header(USER_AGENT, concat!("junctionmq/", env!("CARGO_PKG_VERSION")))
            .header(CONTENT_TYPE, "application/json")
            .body(Full::from(body.map(Value::to_string).unwrap_or_default()))?;
        let mut connection = self
            .wait(CONNECT_TIMEOUT.min(self.timeout), self.connect())
            .map_err(|error| Failure::unreachable(format!("cannot reach the broker at {endpoint}: {error}")))?;
        let response =
            self.wait(self.timeout, async { connection.send_request(request).await.map_err(io::Error::other) });
        let response = response.with_context(|| format!("got no HTTP answer from {endpoint}"))?;
        let (status, answer) = (response.status(), Answer { api: self, response, unread: Bytes::new() });
        if status.is_success() {
            return Ok(answer);
        }
        let error: Value = serde_json::from_reader(answer.take(MAX_ERROR_BYTES)).unwrap_or_default();
        let reason = error["reason"].as_str().map(|reason| format!(": {reason}")).unwrap_or_default();
        Err(Failure::answered(status, format!("{endpoint} answered {status}{reason}")).into())
    }

    async fn connect(&self) -> io::Result<SendRequest<Full<Bytes>>> {
        let socket = TcpStream::connect((self.endpoint.host(), self.endpoint.port)).await?;
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return speak_http(socket).await };
        let name = ServerName::try_from(self.endpoint.host().to_owned()).map_err(io::Error::other)?;
        speak_http(tls.connect(name, socket).await?).await
    }

    fn wait<T>(&self, limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let late = |_| io::Error::other(format!("nothing came for {}", humantime::format_duration(limit)));
        self.runtime.block_on(async { tokio::time::timeout(limit, step).await.map_err(late)? })
    }
}

async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> io::Result<SendRequest<Full<Bytes>>> {
    let (requests, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(requests)
}

#[expect(deprecated, reason = "the broker links only ring")]
fn connector(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let certificates = match ca_file {
        Some(path) => {
            let unreadable = || format!("cannot read the certificates in {}", path.display());
            let text = std::fs::read_to_string(path).with_context(unreadable)?;
            CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes())
                .collect::<Result<_, _>>()
                .with_context(unreadable)?
        }
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    ensure!(!roots.is_empty(), "found no certificate to trust; name a PEM file that has one with --ca-file");
    let builder =
        ClientConfig::builder_with_provider(ring::default_provider().into()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
}

impl Read for Answer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let next = async { self.response.body_mut().frame().await.transpose().map_err(io::Error::other) };
            let Some(frame) = self.api.wait(self.api.timeout, next)? else { return Ok(0) };
            self.unread = frame.into_data().unwrap_or_default();
        }
        let part = self.unread.split_to(buffer.len().min(self.unread.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}
