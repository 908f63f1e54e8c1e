//! Listing, declaring, purging and deleting queues.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{delete, get};
use axum::{Json, Router};
use junctionmq_core::{DeleteIf, QueueReport, QueueSpec, Target};
use junctionmq_message::Table;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Body, Named, Path, Query, Scope, flag};
use crate::list::{self, Listing, Row};
use crate::statistics::{OF_QUEUE, Statistics};
use crate::{ApiError, ApiResult, App, Node, blocking, connections, created, json, policies};

const QUEUE_TYPE: &str = "x-queue-type";
/// A queue that has not been used for this long shows since when.
const IDLE_MS: u64 = 10_000;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/queues", get(list))
        .route("/api/queues/{vhost}", get(list))
        .route("/api/queues/{vhost}/{name}", get(show).put(declare).delete(remove))
        .route("/api/queues/{vhost}/{name}/contents", delete(purge))
}

struct Queue {
    vhost: Arc<str>,
    report: QueueReport,
    statistics: Statistics,
    node: Arc<Node>,
}

/// A queue's arguments with its type among them, as RabbitMQ shows them.
pub fn arguments(report: &QueueReport) -> Value {
    let mut arguments = json::of_table(&report.spec.arguments);
    arguments[QUEUE_TYPE] = report.kind.name().into();
    arguments
}

impl Row for Queue {
    fn name(&self) -> &str {
        &self.report.name
    }

    fn render(&self) -> Value {
        let Self { report, statistics, .. } = self;
        let mut queue = json!({
            "name": self.name(),
            "vhost": &*self.vhost,
            "node": self.node.name,
            "type": report.kind.name(),
            "state": "running",
            "paused": report.paused,
            "durable": report.spec.durable && !report.spec.exclusive,
            "auto_delete": report.spec.auto_delete,
            "exclusive": report.spec.exclusive,
            "arguments": arguments(report),
            "subscription": report.subscription.as_ref().map(|subscription| json!({
                "topics": subscription.topics,
                "selector": subscription.selector.as_ref().map(|selector| selector.text()),
            })),
        });
        json::extend(&mut queue, policies::applied(&report.policies));
        json::extend(&mut queue, statistics.depths(&report.meter));
        json::extend(&mut queue, statistics.traffic(&report.meter, OF_QUEUE));
        if statistics.are_wanted() {
            json::extend(&mut queue, self.usage());
        }
        queue
    }

    fn field(&self, path: &str) -> Value {
        match path {
            "name" => self.name().into(),
            "consumers" => self.report.consumers.into(),
            _ => (self.statistics.field(&self.report.meter, OF_QUEUE, path))
                .unwrap_or_else(|| list::field(&self.render(), path).cloned().unwrap_or_default()),
        }
    }
}

impl Queue {
    fn usage(&self) -> Value {
        let report = &self.report;
        let capacity = if report.has_room || report.consumers > 0 && report.ready.messages == 0 { 1.0 } else { 0.0 };
        let mut usage = json!({
            "consumers": report.consumers,
            "consumer_capacity": capacity,
            "consumer_utilisation": capacity,
            "single_active_consumer_tag": report.only_consumer.as_deref(),
            "memory": report.memory_bytes,
            "message_bytes": report.ready.bytes + report.unsettled.bytes,
            "message_bytes_ready": report.ready.bytes,
            "message_bytes_unacknowledged": report.unsettled.bytes,
            "message_bytes_persistent": report.persistent.bytes,
            "messages_persistent": report.persistent.messages,
        });
        if report.last_used > 0 && report.last_used + IDLE_MS <= self.statistics.now {
            let since = SystemTime::UNIX_EPOCH + Duration::from_millis(report.last_used);
            usage["idle_since"] = humantime::format_rfc3339_millis(since).to_string().into();
        }
        if let Some(owner) = &report.owner {
            usage["owner_pid_details"] = connections::details(owner);
        }
        usage
    }
}

fn find(caller: &Caller, vhost: &str, name: Option<&str>, statistics: Statistics) -> Vec<Queue> {
    let (reports, vhost) = (caller.operator().queue_reports(vhost, name, statistics.since()), Arc::<str>::from(vhost));
    reports
        .into_iter()
        .map(|report| Queue { vhost: vhost.clone(), report, statistics, node: caller.app.node.clone() })
        .collect()
}

async fn list(
    caller: Caller,
    Path(Scope { vhost }): Path<Scope>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Response> {
    let (vhosts, statistics) = (caller.vhosts(vhost)?, statistics.without_samples());
    listing
        .respond_with(move || Ok(vhosts.iter().flat_map(|vhost| find(&caller, vhost, None, statistics)).collect()))
        .await
}

async fn show(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Json<Value>> {
    caller.enter(&vhost)?;
    blocking(move || {
        let mut queue = find(&caller, &vhost, Some(&name), statistics)
            .pop()
            .ok_or_else(|| ApiError::missing("queue", &name))?
            .render();
        if statistics.are_wanted() {
            let operator = caller.operator();
            queue["consumer_details"] =
                operator.consumers_of_queue(&vhost, &name).iter().map(connections::consumer).collect();
            queue["head_message_timestamp"] = operator.head_timestamp(&vhost, &name).map(|ms| ms / 1000).into();
        }
        Ok(Json(listing.select(queue)))
    })
    .await
}

#[derive(Deserialize)]
#[serde(default)]
struct Declaration {
    #[serde(deserialize_with = "flag")]
    durable: bool,
    #[serde(deserialize_with = "flag")]
    auto_delete: bool,
    #[serde(deserialize_with = "json::table")]
    arguments: Table,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Default for Declaration {
    fn default() -> Self {
        Self { durable: true, auto_delete: false, arguments: Table::new(), kind: None }
    }
}

async fn declare(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(body): Body<Declaration>,
) -> ApiResult<StatusCode> {
    let mut spec = QueueSpec::default();
    (spec.durable, spec.auto_delete, spec.arguments) = (body.durable, body.auto_delete, body.arguments);
    if let Some(kind) = body.kind.filter(|kind| !kind.is_empty() && spec.arguments.get(QUEUE_TYPE).is_none()) {
        spec.arguments.insert(QUEUE_TYPE, kind);
    }
    let detail = json!({ "durable": spec.durable, "arguments": json::of_table(&spec.arguments) });
    let is_new = caller.act(&vhost, |core| {
        let is_new = !core.exists(Target::Queue(&name));
        core.declare_queue(&name, spec).map(|_| is_new)
    })?;
    caller.audit_if(is_new, "queue.create", &vhost, &name, detail).await?;
    Ok(created(is_new))
}

/// The conditions in the query of a DELETE.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Conditions {
    #[serde(deserialize_with = "flag")]
    if_empty: bool,
    #[serde(deserialize_with = "flag")]
    if_unused: bool,
}

impl From<Conditions> for DeleteIf {
    fn from(conditions: Conditions) -> Self {
        Self { unused: conditions.if_unused, empty: conditions.if_empty }
    }
}

async fn remove(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Query(conditions): Query<Conditions>,
) -> ApiResult<StatusCode> {
    let dropped =
        caller.act(&vhost, |core| core.queue(&name).and_then(|_| core.delete_queue(&name, conditions.into())))?;
    caller.audit("queue.delete", Some(&vhost), &name, json!({ "messages": dropped })).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn purge(caller: Caller, Path(Named { vhost, name }): Path<Named>) -> ApiResult<StatusCode> {
    let dropped = caller.act(&vhost, |core| core.purge_queue(&name))?;
    caller.audit("queue.purge", Some(&vhost), &name, json!({ "messages": dropped })).await?;
    Ok(StatusCode::NO_CONTENT)
}
