//! A request's path, query and body, each refused with an [`ApiError`] that names the cause.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::{ApiError, ApiResult};

/// The largest body of a route that does not raise it with a `DefaultBodyLimit` layer of its own.
pub const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// The path's parameters. The path is split before it is decoded, so `%2F` is the vhost `/`.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))
    }
}

/// For `Path<Scope>`, in a list that is served both with and without `/{vhost}`.
#[derive(Debug, Deserialize)]
pub struct Scope {
    pub vhost: Option<String>,
}

/// For `Path<Named>`: an object in a vhost.
#[derive(Debug, Deserialize)]
pub struct Named {
    pub vhost: String,
    pub name: String,
}

/// The query's parameters. Unknown ones are ignored.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|refusal| ApiError::bad_request(refusal.body_text()))
    }
}

/// A JSON body, whatever its `Content-Type` says, as on RabbitMQ. No body is the same as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let RawBody(bytes) = RawBody::from_request(request, state).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json = axum::Json::from_bytes(if text.is_empty() { b"{}" } else { text });
        json.map(|json| Self(json.0)).map_err(|refusal| ApiError::bad_request(refusal.body_text()))
    }
}

/// A body's bytes, within the route's limit.
pub struct RawBody(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, format!("the body took more than {BODY_TIMEOUT:?}"));
        let bytes = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await.map_err(late)?;
        bytes.map(Self).map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))
    }
}

/// For `deserialize_with`: a boolean or its text, since rabbitmqadmin sends `"durable": "true"`.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Bool(flag) => Ok(flag),
        serde_json::Value::String(text) => text.to_lowercase().parse().map_err(D::Error::custom),
        _ => Err(D::Error::custom("expected true or false")),
    }
}

/// For `deserialize_with`: a whole number or its text, since rabbitmqadmin sends `"count": "1"`.
pub fn whole<'de, D: Deserializer<'de>, T: TryFrom<i64>>(deserializer: D) -> Result<T, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let number = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    let number = number.ok_or_else(|| D::Error::custom("expected a whole number"))?;
    number.try_into().map_err(|_| D::Error::custom(format_args!("{number} is out of range")))
}

/// For `deserialize_with`: a list of tags, or the one text with commas that RabbitMQ used before 3.9.
pub fn tags<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    junctionmq_import::definitions::tags(deserializer).map(Some)
}
