//! Finding messages by id or key, and what became of them.

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{
    Actor, Choice, Lookup, Place, PlaceKind, PlaceState, Resource, Right, Search, Stay, Story, Walk,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Caller, Tag};
use crate::extract::{Path, Query, Scope};
use crate::messages::show;
use crate::{ApiError, ApiResult, App, blocking};

const MAX_LIMIT: usize = 200;
const SHOWN_BODY_BYTES: usize = 16 << 10;

pub fn routes() -> Router<App> {
    Router::new().route("/api/find", get(find)).route("/api/find/{vhost}", get(find))
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum By {
    Id,
    Key,
}

#[derive(Deserialize)]
struct Question {
    q: String,
    by: Option<By>,
    limit: Option<usize>,
}

async fn find(
    caller: Caller,
    Path(Scope { vhost }): Path<Scope>,
    Query(Question { q, by, limit }): Query<Question>,
) -> ApiResult<Json<Value>> {
    if !(1..=Search::MAX_TEXT_BYTES).contains(&q.len()) {
        return Err(ApiError::bad_request(format!("q must have 1 to {} bytes", Search::MAX_TEXT_BYTES)));
    }
    let limit @ 1..=MAX_LIMIT = limit.unwrap_or(20) else {
        return Err(ApiError::bad_request(format!("limit must be from 1 to {MAX_LIMIT}")));
    };
    let (operator, namespaces) = (caller.operator(), caller.vhosts(vhost)?);
    let answer = blocking(move || {
        let lookups = match by {
            None => vec![Lookup::Id(&q), Lookup::Key(&q)],
            Some(By::Id) => vec![Lookup::Id(&q)],
            Some(By::Key) => vec![Lookup::Key(&q)],
        };
        let found = caller.operator().find(Search { namespaces: &namespaces, lookups: &lookups, limit })?;
        let readable = found.stories.iter().filter(|story| may_know(&caller, story));
        let history = &caller.client.options().history;
        Ok(json!({
            "items": readable.map(|story| render(&caller, story)).collect::<Value>(),
            "truncated": found.truncated,
            "history_enabled": history.enabled,
            "history_age": history.max_age.as_millis(),
        }))
    })
    .await?;
    // Nothing is told before it is on disk.
    operator.committed().await?;
    Ok(Json(answer))
}

/// A user learns of a message if it may read some place that the message has been in.
fn may_know(caller: &Caller, story: &Story) -> bool {
    caller.has(Tag::Administrator)
        || caller.session(&story.namespace).is_ok_and(|(mut session, _)| {
            let core = session.lock();
            story.places.iter().any(|place| {
                let resource = match place.kind {
                    PlaceKind::Group => Resource::Group(&place.name),
                    PlaceKind::Topic | PlaceKind::Half => Resource::Topic(&place.name),
                    _ => Resource::Queue(&place.name),
                };
                core.permit(Right::Read, resource).is_ok()
            })
        })
}

/// The message itself, from the first place that still has it and that the caller may read.
fn message(caller: &Caller, story: &Story) -> Option<Value> {
    use PlaceState::{Held, InFlight, Stored, Waiting};
    let (mut session, _) = caller.session(&story.namespace).ok()?;
    story.places.iter().filter(|stay| matches!(stay.state, Waiting | Held | Stored | InFlight)).find_map(|stay| {
        let place = match stay.kind {
            PlaceKind::Queue | PlaceKind::Stream => Place::Queue(stay.name.clone()),
            PlaceKind::Topic => Place::Topic(stay.name.clone()),
            PlaceKind::Delay => Place::Delayed,
            PlaceKind::Half => Place::Half,
            PlaceKind::Transaction | PlaceKind::Group => return None,
        };
        let mut walk = Walk::new(place, Choice { numbers: Some(vec![stay.number]), ..Choice::default() }, None);
        let found = session.browse(&mut walk, 1).ok()?.pop()?;
        Some(show::browsed(&found, stay.state == Held, caller.client.options(), SHOWN_BODY_BYTES))
    })
}

fn render(caller: &Caller, story: &Story) -> Value {
    json!({
        "vhost": story.namespace,
        "number": story.number.to_string(),
        "id": story.id,
        "keys": story.keys,
        "protocol": show::protocol(story.format),
        "published_at": story.arrived,
        "exchange": story.exchange,
        "routing_key": story.routing_key,
        "size": story.body_bytes,
        "places": story.places.iter().map(place).collect::<Value>(),
        "message": message(caller, story),
    })
}

fn place(stay: &Stay) -> Value {
    let events = stay
        .events
        .iter()
        .map(|it| json!({ "time": it.time, "event": it.state.name(), "client": it.client.as_ref().map(actor) }));
    json!({
        "kind": stay.kind.name(),
        "name": stay.name,
        "from": stay.from,
        "number": stay.number.to_string(),
        "partition": stay.partition,
        "offset": stay.offset,
        "entered_at": stay.entered,
        "state": stay.state.name(),
        "since": stay.since,
        "due_at": stay.due,
        "reason": stay.reason.map(show::reason),
        "cause": stay.cause.as_deref(),
        "client": stay.client.as_ref().map(actor),
        "retries": stay.retries,
        "events": events.collect::<Value>(),
    })
}

fn actor(actor: &Arc<Actor>) -> Value {
    json!({ "user": actor.user, "address": actor.address, "protocol": actor.protocol })
}
