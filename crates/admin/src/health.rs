//! RabbitMQ's health checks.

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use junctionmq_amqp::wire::Properties;
use junctionmq_core::{QueueSpec, Target};
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::Path;
use crate::{ApiError, ApiResult, App};

type Verdict = (StatusCode, Json<Value>);

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/health/checks/{check}", get(check))
        .route("/api/health/checks/port-listener/{port}", get(port))
        .route("/api/health/checks/protocol-listener/{names}", get(protocol))
        .route("/api/aliveness-test/{vhost}", get(aliveness))
}

fn verdict(fault: Option<String>) -> Verdict {
    match fault {
        None => (StatusCode::OK, Json(json!({ "status": "ok" }))),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "status": "failed", "reason": reason }))),
    }
}

async fn check(caller: Caller, Path(check): Path<String>) -> ApiResult<Verdict> {
    let operator = caller.operator();
    Ok(verdict(match &*check {
        "alarms" | "local-alarms" => {
            let outage = || caller.app.node.store.read()?.outage.map(|_| "the database takes no writes".into());
            operator.lifetime().disk_full.then(|| "the disk is nearly full".into()).or_else(outage)
        }
        "node-is-quorum-critical" => caller.app.node.need_for_quorum(),
        // All vhosts share one store.
        "virtual-hosts" | "is-in-service" | "ready-to-serve-clients" => {
            operator.committed().await.err().map(|why| why.to_string())
        }
        _ => return Err(ApiError::missing("health check", &check)),
    }))
}

async fn port(caller: Caller, Path(port): Path<u16>) -> Verdict {
    let is_open = caller.app.node.listeners.iter().any(|listener| listener.address.port() == port);
    verdict((!is_open).then(|| format!("no listener has port {port}")))
}

async fn protocol(caller: Caller, Path(names): Path<String>) -> Verdict {
    let is_spoken = |name: &str| {
        let name = match name {
            "amqp091" | "amqp0-9-1" => "amqp",
            "amqps" => "amqp/ssl",
            "prometheus" => "http/prometheus",
            name => name,
        };
        let mut listeners = caller.app.node.listeners.iter().map(|listener| listener.rabbitmq_name());
        listeners.any(|spoken| spoken == name || spoken == "auto" && ["openwire", "amqp", "stomp"].contains(&name))
    };
    verdict(
        names.to_lowercase().split(',').find(|name| !is_spoken(name)).map(|name| format!("no listener speaks {name}")),
    )
}

/// Passes a message through a queue of its own.
async fn aliveness(caller: Caller, Path(vhost): Path<String>) -> ApiResult<Verdict> {
    let passed = caller.publish(&vhost, |core, channel| {
        core.on_behalf(|core| {
            let mut spec = QueueSpec::default();
            spec.exclusive = true;
            let queue = core.declare_unnamed_queue("amq.aliveness-", spec)?.name;
            let store = |message: junctionmq_message::Message<'_>| {
                core.publish(channel, &[Target::Queue(&queue)], message, None)
            };
            junctionmq_amqp::with_published("", Properties::default(), b"alive", store)
                .map_err(ApiError::unavailable)??;
            Ok(core.get(channel, &queue, true)?)
        })
    });
    Ok(verdict((!passed.await?).then(|| "the message did not come back".into())))
}
