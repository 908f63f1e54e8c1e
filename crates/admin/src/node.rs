//! The broker as a whole, and the process that it runs in.

use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{Churn, Totals};
use serde_json::{Value, json};

use crate::auth::{Caller, Tag};
use crate::extract::Path;
use crate::list::Listing;
use crate::statistics::{Statistics, TRAFFIC, tenths};
use crate::usage::Usage;
use crate::{ApiError, ApiResult, App, Listener, Node, blocking, cluster, json};

/// The release whose API this one follows. Tools choose their routes by it.
pub const RABBITMQ_VERSION: &str = "4.2.5";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const CLUSTER_NAME: &str = "junctionmq";
/// For the fields that typed clients require, and that describe RabbitMQ's runtime.
pub const NO_ERLANG: &str = "none";
const EXCHANGE_TYPES: [&str; 6] = ["direct", "fanout", "headers", "topic", "x-consistent-hash", "x-delayed-message"];
const CHURN: [(&str, Churn); 7] = [
    ("connection_created", Churn::ConnectionOpened),
    ("connection_closed", Churn::ConnectionClosed),
    ("channel_created", Churn::ChannelOpened),
    ("channel_closed", Churn::ChannelClosed),
    ("queue_declared", Churn::QueueDeclared),
    ("queue_created", Churn::QueueCreated),
    ("queue_deleted", Churn::QueueDeleted),
];

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/overview", get(overview))
        .route("/api/cluster-name", get(async |_: Caller| Json(json!({ "name": CLUSTER_NAME }))))
        .route("/api/nodes", get(nodes))
        .route("/api/nodes/{name}", get(node))
        .route("/api/nodes/{name}/memory", get(memory))
        // The broker has none of these, and tools that list them all expect an answer.
        .route("/api/feature-flags", get(none))
        .route("/api/federation-links", get(none))
        .route("/api/shovels", get(none))
}

async fn none(_: Caller) -> Json<[Value; 0]> {
    Json([])
}

impl Listener {
    /// RabbitMQ's name for what it speaks, where it has one.
    pub(crate) fn rabbitmq_name(&self) -> String {
        match (self.protocol, self.tls) {
            ("metrics", tls) => format!("http{}/prometheus", if tls { "s" } else { "" }),
            ("http", true) => "https".into(),
            (protocol, true) => format!("{protocol}/ssl"),
            (protocol, false) => protocol.into(),
        }
    }
}

async fn overview(caller: Caller, listing: Listing, statistics: Statistics) -> ApiResult<Json<Value>> {
    blocking(move || {
        let node = &caller.app.node;
        let totals = caller.operator().totals(&caller.monitored_vhosts(None)?, statistics.since());
        let listener = |it: &Listener| {
            json!({
                "node": node.name,
                "protocol": it.rabbitmq_name(),
                "ip_address": it.address.ip(),
                "port": it.address.port(),
            })
        };
        let mut overview = json!({
            "product_name": "JunctionMQ",
            "product_version": VERSION,
            "management_version": RABBITMQ_VERSION,
            "rabbitmq_version": RABBITMQ_VERSION,
            "erlang_version": NO_ERLANG,
            "erlang_full_version": NO_ERLANG,
            "cluster_name": CLUSTER_NAME,
            "node": node.name,
            "rates_mode": "basic",
            "statistics_db_event_queue": 0,
            "exchange_types": EXCHANGE_TYPES.map(|name| json!({ "name": name, "enabled": true })),
            "listeners": node.listeners.iter().map(listener).collect::<Value>(),
            "queue_totals": statistics.depths(&totals.meter),
        });
        json::extend(&mut overview, statistics.traffic(&totals.meter, TRAFFIC));
        json::extend(&mut overview, counts(&totals, statistics));
        Ok(Json(listing.select(overview)))
    })
    .await
}

fn counts(totals: &Totals, statistics: Statistics) -> Value {
    let churn = CHURN.iter().flat_map(|&(name, churn)| {
        let details = json!({ "rate": tenths(totals.churn.rate(churn, statistics.now)) });
        [(name.to_owned(), totals.churn.total(churn).into()), (format!("{name}_details"), details)]
    });
    let protocols = totals.protocols.iter().filter(|(name, _)| !name.is_empty()).map(|(name, share)| {
        let mut protocol = json!({
            "name": name,
            "connections": share.connections,
            "producers": share.publishers,
            "consumers": share.consumers,
        });
        json::extend(&mut protocol, statistics.without_samples().traffic(&share.meter, TRAFFIC));
        protocol
    });
    json!({
        "object_totals": {
            "connections": totals.protocols.values().map(|share| share.connections).sum::<usize>(),
            "channels": totals.channels,
            "consumers": totals.consumers,
            "exchanges": totals.exchanges,
            "queues": totals.queues,
        },
        "churn_rates": churn.collect::<Value>(),
        "protocols": protocols.collect::<Value>(),
    })
}

/// The other nodes of a cluster. Each has its resources in its own metrics.
fn others(own: &Node) -> impl Iterator<Item = Value> {
    let described = own.members().into_iter().map(|node| {
        let name = cluster::node_name(node.number, &node.address);
        json!({ "name": name, "type": "disc", "running": node.role.is_ok(), "partitions": [] })
    });
    described.filter(|node| node["name"] != *own.name)
}

fn describe(caller: &Caller, name: Option<&str>) -> ApiResult<Value> {
    caller.require(Tag::Monitoring)?;
    let (node, operator) = (&caller.app.node, caller.operator());
    if let Some(other) = name.filter(|name| *name != node.name) {
        return others(node).find(|it| it["name"] == other).ok_or_else(|| ApiError::missing("node", other));
    }
    let (usage, lifetime, tasks) =
        (Usage::measure()?, operator.lifetime(), tokio::runtime::Handle::current().metrics());
    Ok(json!({
        "name": node.name,
        "type": "disc",
        "running": true,
        "being_drained": false,
        "partitions": [],
        "enabled_plugins": [],
        "rates_mode": "basic",
        "os_pid": std::process::id().to_string(),
        "uptime": operator.now().saturating_sub(lifetime.started),
        "processors": std::thread::available_parallelism().map_or(1, usize::from),
        "run_queue": tasks.global_queue_depth(),
        "proc_used": tasks.num_alive_tasks(),
        "proc_total": node.max_connections,
        "mem_used": usage.memory_bytes,
        "mem_limit": usage.memory_limit_bytes,
        "mem_alarm": false,
        "fd_used": usage.open_files,
        "fd_total": usage.open_files_limit,
        "disk_free": lifetime.free_disk_bytes,
        "disk_free_limit": operator.options().min_free_disk_bytes,
        "disk_free_alarm": lifetime.disk_full,
        "store": node.store.read(),
    }))
}

async fn nodes(caller: Caller, listing: Listing) -> ApiResult<Response> {
    listing
        .respond_with(move || Ok([describe(&caller, None)?].into_iter().chain(others(&caller.app.node)).collect()))
        .await
}

async fn node(caller: Caller, Path(name): Path<String>, listing: Listing) -> ApiResult<Json<Value>> {
    blocking(move || Ok(Json(listing.select(describe(&caller, Some(&name))?)))).await
}

async fn memory(caller: Caller, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    blocking(move || {
        Ok(Json(
            json!({ "memory": { "strategy": "rss", "total": { "rss": describe(&caller, Some(&name))?["mem_used"] } } }),
        ))
    })
    .await
}
