//! Definitions: users, vhosts, policies and topology as one JSON document, in RabbitMQ's format.

mod access;
mod export;
mod merge;
mod topology;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use junctionmq_import::definitions::{Definitions, MAX_BYTES};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Administrator, Caller};
use crate::extract::{Body, Path, Query, Scope, flag};
use crate::{ApiError, ApiResult, App, blocking, detached};
use merge::{Merge, Mode, Report};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/definitions", get(show).post(replace))
        .route("/api/definitions/{vhost}", get(show).post(replace))
        .route("/api/import", post(import))
        .layer(DefaultBodyLimit::max(MAX_BYTES))
}

async fn show(Administrator(caller): Administrator, Path(Scope { vhost }): Path<Scope>) -> ApiResult<Json<Value>> {
    let shown = vhost.clone();
    let reader = caller.clone();
    let definitions = blocking(move || export::definitions(&reader, shown)).await?;
    // The whole broker's hold the hashes of passwords.
    if vhost.is_none() {
        caller.audit("definitions.export", None, "", Value::Null).await?;
    }
    Ok(Json(definitions))
}

async fn replace(
    Administrator(caller): Administrator,
    Path(Scope { vhost }): Path<Scope>,
    Body(mut definitions): Body<Definitions>,
) -> ApiResult<StatusCode> {
    if let Some(vhost) = &vhost {
        caller.enter(vhost)?;
        let (users, vhosts, permissions, topic_permissions) = Default::default();
        definitions = Definitions { users, vhosts, permissions, topic_permissions, ..definitions };
        definitions.places().for_each(|place| *place = Some(vhost.clone()));
    }
    match run(caller, definitions, Mode::Replace).await?.refused.first() {
        Some(entry) => Err(ApiError::bad_request(entry)),
        None => Ok(StatusCode::NO_CONTENT),
    }
}

#[derive(Deserialize)]
struct Options {
    #[serde(default, deserialize_with = "flag")]
    dry_run: bool,
}

async fn import(
    Administrator(caller): Administrator,
    Query(options): Query<Options>,
    Body(definitions): Body<Definitions>,
) -> ApiResult<Json<Report>> {
    run(caller, definitions, if options.dry_run { Mode::Try } else { Mode::Add }).await.map(Json)
}

async fn run(caller: Caller, definitions: Definitions, mode: Mode) -> ApiResult<Report> {
    detached(async move {
        let merge = Merge::new(caller.clone(), mode);
        let report = blocking(move || Ok(merge.run(&definitions))).await?;
        if mode != Mode::Try && !report.created.is_empty() {
            let mut counts = std::collections::BTreeMap::<_, u64>::new();
            report.created.iter().for_each(|entry| *counts.entry(entry.kind).or_default() += 1);
            caller.audit("definitions.import", None, "", json!(counts)).await?;
            caller.operator().policies_applied().await;
        }
        Ok(report)
    })
    .await
}
