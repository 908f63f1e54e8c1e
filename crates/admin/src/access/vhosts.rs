//! Listing, creating and deleting vhosts.

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{NamespaceSpec, Operator, Permission};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Administrator, Caller};
use crate::extract::{self, Body, Path};
use crate::list::Listing;
use crate::statistics::{Statistics, TRAFFIC};
use crate::{ApiError, ApiResult, App, blocking, created, detached, json};

pub fn routes() -> Router<App> {
    Router::new().route("/api/vhosts", get(list)).route("/api/vhosts/{vhost}", get(show).put(put).delete(remove))
}

pub fn metadata(spec: &NamespaceSpec) -> Value {
    let kind = spec.default_queue_kind.unwrap_or_default().name();
    json!({ "description": spec.description, "tags": spec.tags, "default_queue_type": kind })
}

fn render(operator: &Operator, name: String, statistics: Statistics) -> ApiResult<Value> {
    let metadata = metadata(&operator.namespace(&name)?);
    let mut vhost = json!({
        "name": name,
        "metadata": metadata,
        "tracing": false,
        "configured": operator.options().namespaces.contains(&name),
    });
    json::extend(&mut vhost, metadata);
    if statistics.are_wanted() {
        let meter = operator.namespace_meter(&name, statistics.since());
        json::extend(&mut vhost, statistics.depths(&meter));
        json::extend(&mut vhost, statistics.traffic(&meter, TRAFFIC));
    }
    Ok(vhost)
}

async fn list(caller: Caller, listing: Listing, statistics: Statistics) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            let names = caller.monitored_vhosts(None)?.into_iter();
            Ok(names.filter_map(|name| render(&caller.operator(), name, statistics.without_samples()).ok()).collect())
        })
        .await
}

async fn show(
    caller: Caller,
    Path(name): Path<String>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Json<Value>> {
    caller.monitored_vhosts(Some(name.clone()))?;
    blocking(move || Ok(Json(listing.select(render(&caller.operator(), name, statistics)?)))).await
}

/// A field that is left out stays as it is.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Change {
    description: Option<String>,
    #[serde(deserialize_with = "extract::tags")]
    tags: Option<Vec<String>>,
    default_queue_type: Option<String>,
    #[serde(deserialize_with = "extract::flag")]
    tracing: bool,
}

impl Change {
    pub fn apply(self, old: NamespaceSpec) -> ApiResult<NamespaceSpec> {
        if self.tracing {
            return Err(ApiError::bad_request(
                "tracing is not supported; the policy key message-history records what becomes of messages",
            ));
        }
        let default_queue_kind = match self.default_queue_type.as_deref() {
            None => old.default_queue_kind,
            Some("" | "undefined" | "classic") => None,
            Some(name) => {
                let kind = NamespaceSpec::QUEUE_KINDS.into_iter().find(|kind| kind.name() == name);
                Some(kind.ok_or_else(|| ApiError::bad_request("default_queue_type must be classic, quorum or stream"))?)
            }
        };
        Ok(NamespaceSpec {
            description: self.description.unwrap_or(old.description),
            tags: self.tags.unwrap_or(old.tags),
            default_queue_kind,
        })
    }
}

impl Caller {
    /// Creates or changes a vhost, and returns whether it is new. Its creator may do everything there.
    pub fn put_vhost(&self, name: &str, spec: &NamespaceSpec) -> ApiResult<bool> {
        let is_new = self.operator().put_namespace(name, spec)?;
        if is_new && self.client.check_entry(&self.identity, name).is_err() {
            self.operator().put_permission(name, self.user(), &Permission::everything())?;
        }
        Ok(is_new)
    }
}

async fn put(
    Administrator(caller): Administrator,
    Path(name): Path<String>,
    Body(change): Body<Change>,
) -> ApiResult<StatusCode> {
    let spec = change.apply(caller.operator().namespace(&name).unwrap_or_default())?;
    let is_new = caller.put_vhost(&name, &spec)?;
    caller.audit(if is_new { "vhost.create" } else { "vhost.change" }, Some(&name), &name, metadata(&spec)).await?;
    Ok(created(is_new))
}

async fn remove(Administrator(caller): Administrator, Path(name): Path<String>) -> ApiResult<StatusCode> {
    detached(async move {
        let (operator, doomed) = (caller.operator(), name.clone());
        blocking(move || Ok(operator.delete_namespace(&doomed)?)).await?;
        caller.audit("vhost.delete", Some(&name), &name, Value::Null).await
    })
    .await
    .map(|()| StatusCode::NO_CONTENT)
}
