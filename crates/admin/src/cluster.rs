//! The nodes of a cluster: their roles and lag, and adding and removing them.

use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use junctionmq_cluster::{ChangeError, Cluster, NodeReport};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Administrator, Caller, Tag};
use crate::extract::{Body, Path};
use crate::{ApiError, ApiResult, App, Node, Role, detached};

pub fn routes() -> Router<App> {
    Router::new().route("/api/cluster", get(show)).route("/api/cluster/nodes/{number}", put(add).delete(remove))
}

impl From<junctionmq_cluster::Role> for Role {
    fn from(role: junctionmq_cluster::Role) -> Self {
        match role {
            junctionmq_cluster::Role::Starting => Self::Starting,
            junctionmq_cluster::Role::Candidate => Self::Candidate,
            junctionmq_cluster::Role::Follower => Self::Follower,
            junctionmq_cluster::Role::Leader => Self::Leader,
        }
    }
}

impl From<ChangeError> for ApiError {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Unknown(_) => Self::not_found(error),
            ChangeError::Refused(_) => Self::conflict(error),
            ChangeError::Failed(_) => Self::unavailable(error),
        }
    }
}

/// What RabbitMQ's tools know a node by.
pub fn node_name(number: u16, address: &str) -> String {
    format!("junctionmq-{number}@{}", address.rsplit_once(':').map_or(address, |(host, _)| host))
}

pub fn role_name(node: &NodeReport) -> &'static str {
    node.role.as_ref().map_or("down", |role| Role::from(*role).name())
}

impl Node {
    /// Every node of its cluster. A lone broker has none.
    pub(crate) fn members(&self) -> Vec<NodeReport> {
        self.cluster.as_ref().map(Cluster::report).unwrap_or_default()
    }

    /// Why the cluster needs this node for a majority, if it does.
    pub(crate) fn need_for_quorum(&self) -> Option<String> {
        let (own, mut voters) = (self.cluster.as_ref()?.number(), self.members());
        voters.retain(|node| node.votes);
        let serving = voters.iter().filter(|it| it.number != own && matches!(role_name(it), "leader" | "follower"));
        let (serving, all) = (serving.count(), voters.len());
        (serving <= all / 2).then(|| format!("without this node, {serving} of {all} voters would be serving"))
    }
}

async fn show(caller: Caller) -> ApiResult<Json<Value>> {
    caller.require(Tag::Monitoring)?;
    let node = &caller.app.node;
    let describe = |node: &NodeReport| {
        json!({
            "number": node.number,
            "name": node_name(node.number, &node.address),
            "address": node.address,
            "role": role_name(node),
            "votes": node.votes,
            "lag_entries": node.lag.map(|(entries, _)| entries),
            "lag_bytes": node.lag.map(|(_, bytes)| bytes),
            "version": node.version,
            "problem": node.role.as_ref().err(),
        })
    };
    let nodes: Value = node.members().iter().map(describe).collect();
    Ok(Json(json!({ "seen_from": node.cluster.as_ref().map(Cluster::number), "nodes": nodes })))
}

fn cluster_of(caller: &Caller) -> ApiResult<Cluster> {
    let lone = || ApiError::conflict("this broker is in no cluster; start it with --node and --cluster to make it one");
    caller.app.node.cluster.clone().ok_or_else(lone)
}

#[derive(Deserialize)]
struct Place {
    address: String,
}

async fn add(
    Administrator(caller): Administrator,
    Path(number): Path<u16>,
    Body(Place { address }): Body<Place>,
) -> ApiResult<StatusCode> {
    let (cluster, member) =
        (cluster_of(&caller)?, format!("{number}={address}").parse().map_err(ApiError::bad_request)?);
    detached(async move {
        cluster.add(member).await?;
        caller.audit("node.add", None, &number.to_string(), json!({ "address": address })).await?;
        Ok(StatusCode::CREATED)
    })
    .await
}

async fn remove(Administrator(caller): Administrator, Path(number): Path<u16>) -> ApiResult<StatusCode> {
    let cluster = cluster_of(&caller)?;
    detached(async move {
        cluster.remove(number).await?;
        let audited = caller.audit("node.remove", None, &number.to_string(), Value::Null).await;
        // A leader that has removed itself may step down before it can record that.
        if number == cluster.number() { Ok(()) } else { audited }.map(|()| StatusCode::NO_CONTENT)
    })
    .await
}
