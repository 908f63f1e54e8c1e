//! A refused request, which is answered as RabbitMQ does: `{"error", "reason"}`.

use axum::Json;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use junctionmq_core::{Closed, Error, ErrorKind, LoginError, StoreError};
use serde_json::json;

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiError {
    pub status: StatusCode,
    pub reason: String,
    login: Option<Login>,
}

/// The kind of login that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Login {
    /// The answer asks for credentials, which makes a browser show its own login box.
    Basic,
    Token,
}

impl ApiError {
    pub fn new(status: StatusCode, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string(), login: None }
    }

    pub fn bad_request(reason: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn not_found(reason: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, reason)
    }

    /// The credentials are missing or wrong.
    pub fn unauthenticated(reason: impl ToString) -> Self {
        Self { login: Some(Login::Basic), ..Self::new(StatusCode::UNAUTHORIZED, reason) }
    }

    /// The same for the console, which has a login page of its own.
    pub fn logged_out(reason: impl ToString) -> Self {
        Self { login: Some(Login::Token), ..Self::new(StatusCode::UNAUTHORIZED, reason) }
    }

    /// There is no `kind` of object with this name.
    pub fn missing(kind: &str, name: &str) -> Self {
        Self::not_found(format_args!("no {kind} '{}'", &name[..name.floor_char_boundary(255)]))
    }

    /// The user lacks a tag or a permission. RabbitMQ's tools expect 401 for this too.
    pub fn refused(reason: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, reason)
    }

    /// The object is in use, or has no room.
    pub fn conflict(reason: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, reason)
    }

    pub fn unavailable(reason: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    }

    /// RabbitMQ's word for the status.
    fn name(&self) -> String {
        match self.status {
            StatusCode::UNAUTHORIZED if self.login == Some(Login::Token) => "not_authenticated".to_owned(),
            StatusCode::UNAUTHORIZED => "not_authorized".to_owned(),
            StatusCode::NOT_FOUND => "Object Not Found".to_owned(),
            status => status.canonical_reason().unwrap_or("error").to_lowercase().replace(' ', "_"),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({ "error": self.name(), "reason": self.reason }))).into_response();
        if self.login == Some(Login::Basic) {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="JunctionMQ""#));
        }
        response
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::NotFound => Self::not_found(error),
            ErrorKind::AccessRefused => Self::refused(error),
            ErrorKind::Closed => Self::unavailable(error),
            _ => Self::bad_request(error),
        }
    }
}

impl From<Closed> for ApiError {
    fn from(why: Closed) -> Self {
        Self::unavailable(why)
    }
}

impl From<LoginError> for ApiError {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::UnknownNamespace(_) => Self::not_found(error),
            LoginError::Closed(why) => why.into(),
            _ => Self::refused(error),
        }
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<junctionmq_jms::Error> for ApiError {
    fn from(error: junctionmq_jms::Error) -> Self {
        if error.kind == junctionmq_jms::ErrorKind::Security { Self::refused(error) } else { Self::bad_request(error) }
    }
}
