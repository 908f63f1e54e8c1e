//! Serves one HTTP connection: `/healthz` at all times, and the other routes once the broker is open.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tower::ServiceExt;

use crate::{ApiError, ApiResult, App, ToLeader, forward, guard, metrics};

/// How long a connection may take to send a request's headers, or stay idle between requests.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The most that a request's line and headers take.
const MAX_HEAD_BYTES: usize = 64 << 10;

/// What a broker is doing, as `/healthz` reports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It is recovering its store and serves no clients yet.
    Starting,
    /// It serves clients.
    Leader,
    /// It serves clients by way of its cluster's leader.
    Follower,
    /// Its cluster has no leader that it can reach.
    Candidate,
    /// It waits for the lease of a database that another broker holds.
    Standby,
}

impl Role {
    /// Its name in `/healthz`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Candidate => "candidate",
            Self::Standby => "standby",
        }
    }

    /// Whether clients are served in it.
    pub fn serves(self) -> bool {
        matches!(self, Self::Leader | Self::Follower)
    }
}

/// The connection that a request came on. Each request carries it as an extension.
#[derive(Debug, Clone, Copy)]
pub struct Socket {
    /// The client's address.
    pub peer: SocketAddr,
    /// The address that it reached.
    pub local: SocketAddr,
    /// What its listener serves.
    pub door: Door,
}

/// What a listener serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Door {
    /// The console, the API, and the metrics behind a login.
    Console,
    /// Only the metrics, with no login.
    Metrics,
    /// Only the way to the console, for those who look where ActiveMQ has its own.
    Redirect,
}

/// The HTTP routes of one broker.
#[derive(Clone)]
pub struct Api(watch::Sender<Duty>);

#[derive(Clone)]
struct Duty {
    role: Role,
    routers: Option<Arc<Routers>>,
    /// Another node of the cluster leads.
    has_leader: bool,
}

struct Routers {
    console: Router,
    metrics: Router,
    redirect: Router,
}

impl Default for Api {
    /// Answers for a broker that is starting.
    fn default() -> Self {
        Self(watch::Sender::new(Duty { role: Role::Starting, routers: None, has_leader: false }))
    }
}

impl Api {
    /// Answers in this role from now on. With no `app`, only `/healthz` works. If the node's cluster `has_leader`,
    /// and that is another node, most requests go there.
    pub fn set(&self, role: Role, app: Option<App>, has_leader: bool) {
        let routers = app.map(|app| Routers {
            console: crate::routes().with_state(app.clone()),
            metrics: metrics::open_routes().with_state(app.clone()),
            redirect: Router::new().fallback(redirect).with_state(app),
        });
        let has_leader = has_leader && role != Role::Leader;
        self.0.send_replace(Duty { role, routers: routers.map(Arc::new), has_leader });
    }

    /// Answers the requests of one connection until it closes.
    pub async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin, socket: Socket, to_leader: ToLeader) {
        let answer = |request| {
            let answer = self.answer(request, socket, &to_leader);
            async { Ok::<_, std::convert::Infallible>(answer.await) }
        };
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(answer));
        if let Err(error) = served.await {
            tracing::debug!(%error, "HTTP connection closed");
        }
    }

    async fn answer(&self, mut request: Request<Incoming>, socket: Socket, to_leader: &ToLeader) -> Response {
        request.extensions_mut().insert(socket);
        if let Some(uri) = without_trailing_slash(request.uri()) {
            *request.uri_mut() = uri;
        }
        let (Duty { role, routers, has_leader }, path) = (self.0.borrow().clone(), request.uri().path());
        let is_own = role == Role::Leader || forward::is_own(socket.door, path);
        let router = routers.as_ref().map(|routers| match socket.door {
            Door::Console => &routers.console,
            Door::Metrics => &routers.metrics,
            Door::Redirect => &routers.redirect,
        });
        let mut response = match (router, guard::check_origin(request.method(), request.headers())) {
            _ if path == "/healthz" => health(role),
            (_, Err(refusal)) => refusal.into_response(),
            _ if !is_own && has_leader => forward::forward(request, to_leader).await,
            (Some(_), _) if !is_own && !forward::is_stopgap(request.method(), path) => {
                ApiError::unavailable("the cluster has no leader just now; it needs a majority of its nodes")
                    .into_response()
            }
            (Some(router), Ok(())) => router.clone().oneshot(request).await.into_response(),
            (None, Ok(())) if role == Role::Standby => {
                ApiError::unavailable("the broker is a standby; ask the one that serves").into_response()
            }
            (None, Ok(())) => ApiError::unavailable("the broker is starting").into_response(),
        };
        let headers = response.headers_mut();
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        response
    }
}

fn health(role: Role) -> Response {
    let status = if role.serves() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "role": role.name() }))).into_response()
}

async fn redirect(State(app): State<App>, headers: HeaderMap) -> ApiResult<Redirect> {
    let console = app.node.listeners.iter().find(|listener| listener.protocol == "http");
    let console = console.ok_or_else(|| ApiError::not_found("the console's listener is switched off"))?;
    let asked = guard::host(&headers).ok_or_else(|| ApiError::bad_request("the request has no Host"))?;
    let scheme = if console.tls { "https" } else { "http" };
    Ok(Redirect::temporary(&format!("{scheme}://{}:{}/", asked.host(), console.address.port())))
}

/// Flower and MassTransit ask for `/api/queues/`, and rabbit-hole for most lists in that way.
fn without_trailing_slash(uri: &Uri) -> Option<Uri> {
    let path = uri.path().strip_suffix('/').filter(|path| path.starts_with("/api/") || path.starts_with("/metrics"))?;
    uri.query().map_or_else(|| path.parse(), |query| format!("{path}?{query}").parse()).ok()
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn get(api: &Api, path: &str) -> String {
        let (mut client, server) = tokio::io::duplex(4096);
        let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
        client.write_all(request.as_bytes()).await.unwrap();
        let address = "127.0.0.1:1".parse().unwrap();
        let to_leader: ToLeader = Arc::new(|| unreachable!("a lone broker has no leader"));
        api.serve(server, Socket { peer: address, local: address, door: Door::Console }, to_leader).await;
        let mut response = String::new();
        client.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn health_is_unavailable_until_the_broker_leads() {
        let api = Api::default();
        let response = get(&api, "/healthz").await;
        assert!(response.starts_with("HTTP/1.1 503") && response.ends_with(r#"{"role":"starting"}"#), "{response}");

        api.set(Role::Leader, None, false);
        let response = get(&api, "/healthz").await;
        assert!(response.starts_with("HTTP/1.1 200") && response.ends_with(r#"{"role":"leader"}"#), "{response}");
    }

    #[tokio::test]
    async fn other_routes_are_unavailable_during_recovery() {
        let response = get(&Api::default(), "/api/overview").await;
        assert!(response.starts_with("HTTP/1.1 503") && response.contains("the broker is starting"), "{response}");
    }
}
