//! The limits of vhosts and users.

use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use junctionmq_core::{Limit, Limited, Limits};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Administrator, Caller};
use crate::extract::{Body, Path, Scope, whole};
use crate::{ApiError, ApiResult, App};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/vhost-limits", get(of_vhosts))
        .route("/api/vhost-limits/{vhost}", get(of_vhosts))
        .route("/api/vhost-limits/{vhost}/{limit}", put(set).delete(clear))
        .route("/api/user-limits", get(of_users))
        .route("/api/user-limits/{user}", get(of_users))
        .route("/api/user-limits/{user}/{limit}", put(set).delete(clear))
}

pub fn render(limits: &Limits) -> Value {
    limits.iter().map(|(limit, most)| (limit.name(), *most)).collect()
}

pub fn parse(name: &str) -> ApiResult<Limit> {
    let unknown = || ApiError::bad_request(format!("the limits are {}", Limit::ALL.map(Limit::name).join(", ")));
    Limit::ALL.into_iter().find(|limit| limit.name() == name).ok_or_else(unknown)
}

fn list<'a>(caller: &Caller, holders: impl Iterator<Item = Limited<'a>>) -> ApiResult<Json<Vec<Value>>> {
    let mut rows = Vec::new();
    for holder in holders {
        let limits = caller.operator().limits(holder)?;
        rows.extend((!limits.is_empty()).then(|| match holder {
            Limited::Namespace(vhost) => json!({ "vhost": vhost, "value": render(&limits) }),
            Limited::User(user) => json!({ "user": user, "value": render(&limits) }),
        }));
    }
    Ok(Json(rows))
}

async fn of_vhosts(caller: Caller, Path(Scope { vhost }): Path<Scope>) -> ApiResult<Json<Vec<Value>>> {
    list(&caller, caller.vhosts(vhost)?.iter().map(|vhost| Limited::Namespace(vhost)))
}

#[derive(Deserialize)]
struct Place {
    vhost: Option<String>,
    user: Option<String>,
    #[serde(default)]
    limit: String,
}

async fn of_users(Administrator(caller): Administrator, Path(place): Path<Place>) -> ApiResult<Json<Vec<Value>>> {
    let names = place.user.map_or_else(
        || caller.operator().users().into_iter().map(|user| user.name).collect(),
        |name| vec![name.into()],
    );
    list(&caller, names.iter().map(|name| Limited::User(name)))
}

#[derive(Deserialize)]
struct Setting {
    /// Below zero there is no limit.
    #[serde(deserialize_with = "whole")]
    value: i64,
}

async fn set(
    Administrator(caller): Administrator,
    Path(place): Path<Place>,
    Body(Setting { value }): Body<Setting>,
) -> ApiResult<StatusCode> {
    let (vhost, most) = (place.vhost.as_deref(), u64::try_from(value).ok());
    let name = vhost.or(place.user.as_deref()).unwrap_or_default();
    let holder = if vhost.is_some() { Limited::Namespace(name) } else { Limited::User(name) };
    caller.operator().set_limit(holder, parse(&place.limit)?, most)?;
    caller.audit("limit.put", vhost, name, json!({ &place.limit: most })).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn clear(administrator: Administrator, place: Path<Place>) -> ApiResult<StatusCode> {
    set(administrator, place, Body(Setting { value: -1 })).await
}
