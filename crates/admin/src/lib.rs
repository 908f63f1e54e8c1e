//! The broker's HTTP interface.
//!
//! Like a protocol front end, it is handed one accepted connection at a time. It answers from the moment the ports are
//! open, before the store is recovered, so that a supervisor can tell a slow start from a dead broker.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

/// How long a connection may take to send a request's headers, or stay idle between requests.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// What a broker is doing, as `/healthz` reports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It is recovering its store and serves no clients yet.
    Starting,
    /// It serves clients.
    Leader,
}

/// The HTTP routes of one broker.
#[derive(Debug, Clone)]
pub struct Api {
    router: Router,
}

impl Api {
    /// Builds the routes of a broker whose current role is in `role`.
    pub fn new(role: watch::Receiver<Role>) -> Self {
        Self { router: Router::new().route("/healthz", get(health)).with_state(role) }
    }

    /// Answers the requests of one connection until it closes.
    pub async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.router.clone()));
        if let Err(error) = served.await {
            tracing::debug!(%error, "HTTP connection closed");
        }
    }
}

async fn health(State(role): State<watch::Receiver<Role>>) -> (StatusCode, Json<Value>) {
    let (status, name) = match *role.borrow() {
        Role::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting"),
        Role::Leader => (StatusCode::OK, "leader"),
    };
    (status, Json(json!({ "role": name })))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn get(api: &Api, path: &str) -> String {
        let (mut client, server) = tokio::io::duplex(4096);
        let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
        client.write_all(request.as_bytes()).await.unwrap();
        api.serve(server).await;
        let mut response = String::new();
        client.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn health_is_unavailable_until_the_broker_leads() {
        let (role, watched) = watch::channel(Role::Starting);
        let api = Api::new(watched);
        let response = get(&api, "/healthz").await;
        assert!(response.starts_with("HTTP/1.1 503") && response.ends_with(r#"{"role":"starting"}"#), "{response}");

        role.send_replace(Role::Leader);
        let response = get(&api, "/healthz").await;
        assert!(response.starts_with("HTTP/1.1 200") && response.ends_with(r#"{"role":"leader"}"#), "{response}");
    }

    #[tokio::test]
    async fn an_unknown_path_is_not_found() {
        let api = Api::new(watch::channel(Role::Leader).1);
        assert!(get(&api, "/nothing").await.starts_with("HTTP/1.1 404"));
    }
}
