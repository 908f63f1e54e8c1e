//! Which requests a cluster's follower answers itself, and how the others reach the leader.

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use junctionmq_cluster::Stream;

use crate::{ApiError, Door};

/// Opens a connection that the leader serves as if one client had made it.
pub type ToLeader = Arc<dyn Fn() -> Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>> + Send + Sync>;

const OWN_CHECKS: [&str; 4] = ["local-alarms", "node-is-quorum-critical", "port-listener/", "protocol-listener/"];

/// Whether a request is about the node that it came to, or is for the console's files.
pub fn is_own(door: Door, path: &str) -> bool {
    let check = path.strip_prefix("/api/health/checks/");
    door != Door::Console
        || !path.starts_with("/api/")
        || check.is_some_and(|check| OWN_CHECKS.iter().any(|own| check.starts_with(own)))
}

/// Whether a node with no leader answers it, so that an operator can log in and see why there is none.
pub fn is_stopgap(method: &Method, path: &str) -> bool {
    path == "/api/login" || method == Method::GET && ["/api/cluster", "/api/whoami", "/api/vhosts"].contains(&path)
}

/// Sends a request once. Its body and that of the response are streamed.
pub async fn forward(request: Request<Incoming>, to_leader: &ToLeader) -> Response {
    let exchange = async {
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(to_leader().await?)).await?;
        tokio::spawn(connection);
        Ok::<_, Box<dyn std::error::Error + Send + Sync>>(sender.send_request(request).await?.map(Body::new))
    };
    let failed = |cause| ApiError::unavailable(format!("the cluster's leader did not answer: {cause}")).into_response();
    exchange.await.unwrap_or_else(failed)
}
