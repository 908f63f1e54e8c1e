//! Listing, declaring and deleting exchanges.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{ExchangeReport, ExchangeSpec, Target};
use junctionmq_message::Table;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Body, Named, Path, Query, Scope, flag};
use crate::list::{Listing, Row};
use crate::queues::Conditions;
use crate::statistics::{OF_EXCHANGE, Statistics};
use crate::{ApiError, ApiResult, App, blocking, created, json, policies};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/exchanges", get(list))
        .route("/api/exchanges/{vhost}", get(list))
        .route("/api/exchanges/{vhost}/{name}", get(show).put(declare).delete(remove))
}

/// The exchange that a path names. There, the default one has a name.
pub fn named(name: &str) -> &str {
    if name == "amq.default" { "" } else { name }
}

struct Exchange {
    vhost: Arc<str>,
    report: ExchangeReport,
    statistics: Statistics,
}

impl Row for Exchange {
    fn name(&self) -> &str {
        &self.report.name
    }

    fn render(&self) -> Value {
        let spec = &self.report.spec;
        let mut exchange = json!({
            "name": self.name(),
            "vhost": &*self.vhost,
            "type": spec.kind,
            "durable": spec.durable,
            "auto_delete": spec.auto_delete,
            "internal": spec.internal,
            "arguments": json::of_table(&spec.arguments),
            "feeds_topic": self.report.feeds_topic,
        });
        json::extend(&mut exchange, policies::applied(&self.report.policies));
        json::extend(&mut exchange, self.statistics.traffic(&self.report.meter, OF_EXCHANGE));
        exchange
    }
}

fn find(caller: &Caller, vhost: &str, name: Option<&str>, statistics: Statistics) -> Vec<Exchange> {
    let (reports, vhost) =
        (caller.operator().exchange_reports(vhost, name, statistics.since()), Arc::<str>::from(vhost));
    reports.into_iter().map(|report| Exchange { vhost: vhost.clone(), report, statistics }).collect()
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
        let found = find(&caller, &vhost, Some(named(&name)), statistics).pop();
        let mut exchange = found.ok_or_else(|| ApiError::missing("exchange", &name))?.render();
        let subscribers = caller.operator().subscribers(&vhost, named(&name));
        exchange["subscribers"] = subscribers.iter().map(|(queue, _)| &**queue).collect();
        Ok(Json(listing.select(exchange)))
    })
    .await
}

#[derive(Deserialize)]
#[serde(default)]
struct Declaration {
    #[serde(rename = "type")]
    kind: String,
    #[serde(deserialize_with = "flag")]
    durable: bool,
    #[serde(deserialize_with = "flag")]
    auto_delete: bool,
    #[serde(deserialize_with = "flag")]
    internal: bool,
    #[serde(deserialize_with = "json::table")]
    arguments: Table,
}

impl Default for Declaration {
    fn default() -> Self {
        Self { kind: "direct".into(), durable: true, auto_delete: false, internal: false, arguments: Table::new() }
    }
}

async fn declare(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(body): Body<Declaration>,
) -> ApiResult<StatusCode> {
    let detail = json!({ "type": body.kind, "durable": body.durable, "arguments": json::of_table(&body.arguments) });
    let mut spec = ExchangeSpec::new(&body.kind);
    (spec.durable, spec.auto_delete, spec.internal, spec.arguments) =
        (body.durable, body.auto_delete, body.internal, body.arguments);
    let is_new = caller.act(&vhost, |core| {
        let is_new = !core.exists(Target::Exchange(named(&name)));
        core.declare_exchange(named(&name), spec).map(|()| is_new)
    })?;
    caller.audit_if(is_new, "exchange.create", &vhost, &name, detail).await?;
    Ok(created(is_new))
}

async fn remove(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Query(conditions): Query<Conditions>,
) -> ApiResult<StatusCode> {
    caller.act(&vhost, |core| {
        core.check_exchange(named(&name)).and_then(|()| core.delete_exchange(&name, conditions.into()))
    })?;
    caller.audit("exchange.delete", Some(&vhost), &name, Value::Null).await?;
    Ok(StatusCode::NO_CONTENT)
}
