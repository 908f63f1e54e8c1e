//! What each user may do in each vhost, and with which routing keys.

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{Operator, Permission, PermissionInfo, TopicPermission, TopicPermissionInfo};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bad_reference;
use crate::auth::Administrator;
use crate::extract::{Body, Path};
use crate::list::Listing;
use crate::{ApiError, ApiResult, App, blocking, created};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/permissions", get(list))
        .route("/api/users/{user}/permissions", get(list))
        .route("/api/vhosts/{vhost}/permissions", get(list))
        .route("/api/permissions/{vhost}/{user}", get(show).put(put).delete(remove))
        .route("/api/topic-permissions", get(list_topics))
        .route("/api/users/{user}/topic-permissions", get(list_topics))
        .route("/api/vhosts/{vhost}/topic-permissions", get(list_topics))
        .route("/api/topic-permissions/{vhost}/{user}", get(show_topics).put(put_topic).delete(remove_topics))
        .route("/api/topic-permissions/{vhost}/{user}/{exchange}", get(show_topics).delete(remove_topics))
}

#[derive(Deserialize)]
struct Choice {
    vhost: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    vhost: String,
    user: String,
    exchange: Option<String>,
}

impl Entry {
    fn missing(&self) -> ApiError {
        ApiError::not_found(format!("user '{}' has no such permission in vhost '{}'", self.user, self.vhost))
    }
}

pub fn render(info: &PermissionInfo) -> Value {
    let Permission { configure, write, read } = &info.permission;
    let mut shown =
        json!({ "user": &*info.user, "vhost": info.namespace, "configure": configure, "write": write, "read": read });
    if info.is_implied {
        shown["implied"] = true.into();
    }
    shown
}

pub fn render_topic(info: &TopicPermissionInfo) -> Value {
    let TopicPermission { write, read } = &info.permission;
    json!({ "user": &*info.user, "vhost": info.namespace, "exchange": info.exchange, "write": write, "read": read })
}

fn find(operator: &Operator, entry: &Entry) -> ApiResult<PermissionInfo> {
    operator.permissions(Some(&entry.vhost), Some(&entry.user))?.pop().ok_or_else(|| entry.missing())
}

async fn list(
    Administrator(caller): Administrator,
    Path(Choice { vhost, user }): Path<Choice>,
    listing: Listing,
) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            Ok(caller.operator().permissions(vhost.as_deref(), user.as_deref())?.iter().map(render).collect())
        })
        .await
}

async fn show(Administrator(caller): Administrator, Path(entry): Path<Entry>) -> ApiResult<Json<Value>> {
    Ok(Json(render(&find(&caller.operator(), &entry)?)))
}

#[derive(Deserialize)]
struct Patterns {
    configure: String,
    write: String,
    read: String,
}

async fn put(
    Administrator(caller): Administrator,
    Path(Entry { vhost, user, .. }): Path<Entry>,
    Body(body): Body<Patterns>,
) -> ApiResult<StatusCode> {
    let Patterns { configure, write, read } = body;
    let detail = json!({ "configure": configure, "write": write, "read": read });
    let permission = Permission { configure, write, read };
    let permission = blocking(move || Ok(permission.compile().map(|_| permission)?)).await?;
    let is_new = caller.operator().put_permission(&vhost, &user, &permission).map_err(bad_reference)?;
    caller.audit("permission.put", Some(&vhost), &user, detail).await?;
    Ok(created(is_new))
}

async fn remove(Administrator(caller): Administrator, Path(entry): Path<Entry>) -> ApiResult<StatusCode> {
    if find(&caller.operator(), &entry)?.is_implied {
        return Err(ApiError::bad_request(
            "a built-in or configured user has this permission unless it is given a narrower one",
        ));
    }
    caller.operator().delete_permission(&entry.vhost, &entry.user)?;
    caller.audit("permission.delete", Some(&entry.vhost), &entry.user, Value::Null).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_topics(
    Administrator(caller): Administrator,
    Path(Choice { vhost, user }): Path<Choice>,
    listing: Listing,
) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            Ok(caller
                .operator()
                .topic_permissions(vhost.as_deref(), user.as_deref())?
                .iter()
                .map(render_topic)
                .collect())
        })
        .await
}

async fn show_topics(Administrator(caller): Administrator, Path(entry): Path<Entry>) -> ApiResult<Json<Value>> {
    let all = caller.operator().topic_permissions(Some(&entry.vhost), Some(&entry.user))?;
    let found = match &entry.exchange {
        Some(exchange) => all.iter().find(|info| info.exchange == *exchange).map(render_topic),
        None => (!all.is_empty()).then(|| all.iter().map(render_topic).collect()),
    };
    found.map(Json).ok_or_else(|| entry.missing())
}

#[derive(Deserialize)]
struct TopicPatterns {
    exchange: String,
    write: String,
    read: String,
}

async fn put_topic(
    Administrator(caller): Administrator,
    Path(Entry { vhost, user, .. }): Path<Entry>,
    Body(body): Body<TopicPatterns>,
) -> ApiResult<StatusCode> {
    let TopicPatterns { exchange, write, read } = body;
    let detail = json!({ "exchange": exchange, "write": write, "read": read });
    let is_new = caller
        .operator()
        .put_topic_permission(&vhost, &user, &exchange, &TopicPermission { write, read })
        .map_err(bad_reference)?;
    caller.audit("topic_permission.put", Some(&vhost), &user, detail).await?;
    Ok(created(is_new))
}

async fn remove_topics(Administrator(caller): Administrator, Path(entry): Path<Entry>) -> ApiResult<StatusCode> {
    if !caller.operator().delete_topic_permissions(&entry.vhost, &entry.user, entry.exchange.as_deref())? {
        return Err(entry.missing());
    }
    caller
        .audit("topic_permission.delete", Some(&entry.vhost), &entry.user, json!({ "exchange": entry.exchange }))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
