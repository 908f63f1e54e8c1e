//! Users and their access keys. No route gives out a password or a secret.

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use junctionmq_core::{AccessKeyInfo, Account, Limited, Operator, PasswordHash, Source, UserInfo};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{bad_reference, limits};
use crate::auth::Administrator;
use crate::extract::{self, Body, Path};
use crate::list::Listing;
use crate::{ApiError, ApiResult, App, created, json};

const MAX_PASSWORD_BYTES: usize = 1024;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/users", get(list))
        .route("/api/users/without-permissions", get(without_permissions))
        .route("/api/users/bulk-delete", post(remove_many))
        .route("/api/users/{user}", get(show).put(put).delete(remove))
        .route("/api/access-keys", get(keys))
        .route("/api/users/{user}/access-keys", get(keys))
        .route("/api/users/{user}/access-keys/{key}", get(key).put(put_key).delete(remove_key))
}

fn source_name(source: Source) -> &'static str {
    match source {
        Source::Stored => "stored",
        Source::Configured => "configuration",
        Source::BuiltIn => "builtin",
    }
}

pub fn whoami(name: &str, tags: &[String], source: Source) -> Value {
    json!({ "name": name, "tags": tags, "source": source_name(source), "builtin": source == Source::BuiltIn })
}

/// A user as definitions have it.
pub fn definition(operator: &Operator, user: &UserInfo) -> Value {
    let hash = user.account.password.as_ref();
    json!({
        "name": &*user.name,
        "password_hash": hash.map_or("", PasswordHash::text),
        "hashing_algorithm": hash.map_or_else(|| "rabbit_password_hashing_sha256".into(), PasswordHash::algorithm),
        "tags": user.account.tags,
        "limits": limits::render(&operator.limits(Limited::User(&user.name)).unwrap_or_default()),
    })
}

fn render(operator: &Operator, user: &UserInfo, keys: &[AccessKeyInfo]) -> Value {
    let mut shown = whoami(&user.name, &user.account.tags, user.source);
    let own: Value = keys.iter().filter(|key| *key.user == *user.name).map(|key| &*key.key).collect();
    json::extend(&mut shown, definition(operator, user));
    json::extend(&mut shown, json!({ "has_password": user.has_password, "access_keys": own }));
    shown
}

fn all(operator: &Operator, wanted: impl Fn(&UserInfo) -> bool) -> ApiResult<Vec<Value>> {
    let mut keys = operator.access_keys();
    keys.sort_by(|a, b| a.user.cmp(&b.user));
    let from = |user: &UserInfo| {
        &keys[keys.partition_point(|key| *key.user < *user.name)..keys.partition_point(|key| *key.user <= *user.name)]
    };
    Ok(operator.users().iter().filter(|user| wanted(user)).map(|user| render(operator, user, from(user))).collect())
}

fn find(operator: &Operator, name: &str) -> ApiResult<UserInfo> {
    operator.user(name).ok_or_else(|| ApiError::missing("user", name))
}

async fn list(Administrator(caller): Administrator, listing: Listing) -> ApiResult<Response> {
    listing.respond_with(move || all(&caller.operator(), |_| true)).await
}

async fn without_permissions(Administrator(caller): Administrator, listing: Listing) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            let admitted = std::collections::BTreeSet::from_iter(
                caller.operator().permissions(None, None)?.into_iter().map(|it| it.user),
            );
            all(&caller.operator(), |user| !admitted.contains(&user.name))
        })
        .await
}

async fn show(Administrator(caller): Administrator, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    let operator = caller.operator();
    Ok(Json(render(&operator, &find(&operator, &name)?, &operator.access_keys())))
}

/// A field that is left out keeps what a stored user has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    password: Option<String>,
    password_hash: Option<String>,
    hashing_algorithm: Option<String>,
    #[serde(deserialize_with = "extract::tags")]
    tags: Option<Vec<String>>,
}

impl Change {
    /// The account that results.
    async fn apply(self, operator: &Operator, name: &str) -> ApiResult<Account> {
        let old = operator
            .user(name)
            .filter(|user| user.source == Source::Stored)
            .map(|user| user.account)
            .unwrap_or_default();
        let is_cleared = [&self.password, &self.password_hash].iter().any(|given| given.as_deref() == Some(""));
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let password = match (filled(self.password), filled(self.password_hash)) {
            (Some(_), Some(_)) => return Err(ApiError::bad_request("give a password or a password_hash, not both")),
            (Some(password), None) if password.len() > MAX_PASSWORD_BYTES => {
                return Err(ApiError::bad_request(format!("a password has at most {MAX_PASSWORD_BYTES} bytes")));
            }
            (Some(password), None) => Some(operator.hash_password(password).await?),
            (None, Some(hash)) => Some(PasswordHash::parse(&hash, filled(self.hashing_algorithm).as_deref())?),
            (None, None) => old.password.filter(|_| !is_cleared),
        };
        Ok(Account { password, tags: self.tags.unwrap_or(old.tags) })
    }
}

async fn put(
    Administrator(caller): Administrator,
    Path(name): Path<String>,
    Body(change): Body<Change>,
) -> ApiResult<StatusCode> {
    let sets_password = change.password.is_some() || change.password_hash.is_some();
    let account = change.apply(&caller.operator(), &name).await?;
    let is_new = caller.operator().put_user(&name, &account)?;
    let action = if is_new { "user.create" } else { "user.change" };
    caller.audit(action, None, &name, json!({ "tags": account.tags, "password_set": sets_password })).await?;
    Ok(created(is_new))
}

async fn remove(Administrator(caller): Administrator, Path(name): Path<String>) -> ApiResult<StatusCode> {
    caller.operator().delete_user(&name)?;
    caller.audit("user.delete", None, &name, Value::Null).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct Names {
    users: std::collections::BTreeSet<String>,
}

async fn remove_many(
    Administrator(caller): Administrator,
    Body(Names { users }): Body<Names>,
) -> ApiResult<StatusCode> {
    let users = Vec::from_iter(users.iter().filter_map(|name| caller.operator().user(name)));
    if let Some(user) = users.iter().find(|user| user.source != Source::Stored) {
        return Err(ApiError::bad_request(format!("user '{}' is not stored, so it cannot be deleted", user.name)));
    }
    for user in users {
        remove(Administrator(caller.clone()), Path(user.name.to_string())).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct KeyPath {
    user: Option<String>,
    key: Option<String>,
}

fn matching_keys(operator: &Operator, KeyPath { user, key }: &KeyPath) -> ApiResult<Vec<Value>> {
    user.as_ref().map(|user| find(operator, user)).transpose()?;
    let mut keys = operator.access_keys();
    keys.retain(|it| {
        user.as_ref().is_none_or(|user| *user == it.user) && key.as_ref().is_none_or(|key| **key == *it.key)
    });
    Ok(keys.iter().map(|it| json!({ "key": &*it.key, "user": it.user, "source": source_name(it.source) })).collect())
}

async fn keys(
    Administrator(caller): Administrator,
    Path(path): Path<KeyPath>,
    listing: Listing,
) -> ApiResult<Response> {
    listing.respond_with(move || matching_keys(&caller.operator(), &path)).await
}

async fn key(Administrator(caller): Administrator, Path(path): Path<KeyPath>) -> ApiResult<Json<Value>> {
    let found = matching_keys(&caller.operator(), &path)?.pop();
    found.map(Json).ok_or_else(|| ApiError::missing("access key", &path.key.unwrap_or_default()))
}

/// Any value is taken in, so that no error of the parser's quotes a secret.
#[derive(Deserialize)]
struct Secret {
    secret: Value,
}

async fn put_key(
    Administrator(caller): Administrator,
    Path((user, key)): Path<(String, String)>,
    Body(body): Body<Secret>,
) -> ApiResult<StatusCode> {
    let secret = body.secret.as_str().ok_or_else(|| ApiError::bad_request("the secret must be a string"))?;
    let is_new = caller.operator().put_access_key(&user, &key, secret).map_err(bad_reference)?;
    caller.audit("access_key.put", None, &key, json!({ "user": user })).await?;
    Ok(created(is_new))
}

async fn remove_key(
    Administrator(caller): Administrator,
    Path((user, key)): Path<(String, String)>,
) -> ApiResult<StatusCode> {
    caller.operator().delete_access_key(&user, &key)?;
    caller.audit("access_key.delete", None, &key, json!({ "user": user })).await?;
    Ok(StatusCode::NO_CONTENT)
}
