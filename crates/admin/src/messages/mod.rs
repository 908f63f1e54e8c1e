//! Messages where they are: browsing them, acting on them, and the places that need an operator's attention.

pub mod act;
mod browse;
mod held;
pub mod show;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::routing::{get, post};
use junctionmq_core::{Bookmark, Choice, Place, Walk};
use junctionmq_message::Timestamp;
use junctionmq_selector::Dialect;
use serde::Deserialize;

use crate::extract::Path;
use crate::{ApiError, ApiResult, App};

pub fn routes() -> Router<App> {
    ["queues", "topics", "held"].into_iter().fold(held::routes(), |router, kind| {
        let messages = format!("/api/{kind}/{{vhost}}/{{name}}/messages");
        router
            .route(&messages, get(browse::page))
            .route(&format!("{messages}/{{number}}"), get(browse::one).delete(act::delete_one))
            .route(&format!("{messages}/{{number}}/body"), get(browse::body))
            .route(&format!("{messages}/actions/{{action}}"), post(act::many))
    })
}

/// The place that a path names, with what else the path has.
#[derive(Clone)]
struct Site {
    vhost: String,
    place: Place,
    /// The place's name, for the audit.
    name: String,
    number: Option<u64>,
    action: String,
}

impl FromRequestParts<App> for Site {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        #[derive(Deserialize)]
        struct Segments {
            vhost: String,
            name: String,
            number: Option<u64>,
            #[serde(default)]
            action: String,
        }
        let Path(Segments { vhost, name, number, action }) = Path::from_request_parts(parts, app).await?;
        let place = match (parts.uri.path().split('/').nth(2), &*name) {
            (Some("queues"), _) => Place::Queue(name.clone()),
            (Some("topics"), _) => Place::Topic(name.clone()),
            (_, "delayed") => Place::Delayed,
            (_, "half") => Place::Half,
            _ => return Err(ApiError::not_found("held messages are delayed or half")),
        };
        Ok(Self { vhost, place, name, number, action })
    }
}

impl Site {
    /// A walk to the one message that the path names.
    fn walk_to_one(&self) -> Walk {
        Walk::new(self.place.clone(), Choice { numbers: Some(Vec::from_iter(self.number)), ..Choice::default() }, None)
    }

    fn missing_message(&self) -> ApiError {
        ApiError::not_found(format!("message {} is not there, or not any more", self.number.unwrap_or_default()))
    }
}

/// Which messages a request means. A form sends empty fields, and those choose nothing.
#[derive(Default, Deserialize)]
struct Filter {
    selector: Option<String>,
    contains: Option<String>,
    origin: Option<String>,
    destination: Option<String>,
    partition: Option<u16>,
    since: Option<Timestamp>,
    before: Option<Timestamp>,
    cursor: Option<String>,
}

impl Filter {
    fn read(self) -> ApiResult<(Choice, Option<Bookmark>)> {
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let choice = Choice {
            numbers: None,
            selector: junctionmq_jms::parse_selector(self.selector.as_deref(), Dialect::Jms)?,
            contains: filled(self.contains),
            origin: filled(self.origin),
            destination: filled(self.destination),
            partition: self.partition,
            since: self.since,
            before: self.before,
        };
        Ok((choice, filled(self.cursor).map(|cursor| cursor.parse()).transpose()?))
    }
}
