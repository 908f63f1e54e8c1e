//! Having a group read on from another time.

use axum::Json;
use junctionmq_core::{Action, Choice, Place, RETRY_TOPIC_PREFIX, Recipient, Resource, Right, Tally, Walk};
use junctionmq_message::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Body, Named, Path};
use crate::messages::act::Work;
use crate::{ApiError, ApiResult, blocking, detached};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "a time in milliseconds since 1970, earliest or latest")]
enum Point {
    Earliest,
    Latest,
    #[serde(untagged)]
    Time(Timestamp),
}

#[derive(Clone, Deserialize)]
pub struct Request {
    to: Point,
    topic: Option<String>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Outcome {
    replayed: u64,
    skipped: u64,
    offsets: Vec<Value>,
}

pub async fn reset(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(request): Body<Request>,
) -> ApiResult<Json<Outcome>> {
    detached(async move {
        let outcome = match super::recipient(&name) {
            Recipient::Queue(queue) => skip_ahead(&caller, &vhost, queue, &request).await?,
            Recipient::Group(group) => move_offsets(&caller, &vhost, group, &request)?,
        };
        let detail = json!({
            "to": request.to,
            "topic": request.topic,
            "replayed": outcome.replayed,
            "skipped": outcome.skipped,
        });
        caller.audit_if(!request.dry_run, "group.reset", &vhost, &name, detail).await?;
        Ok(Json(outcome))
    })
    .await
}

fn move_offsets(caller: &Caller, vhost: &str, group: &str, request: &Request) -> ApiResult<Outcome> {
    let (mut session, _) = caller.session(vhost)?;
    let (mut core, mut outcome) = (session.lock(), Outcome::default());
    core.is_paused(Recipient::Group(group))?;
    core.permit(Right::Configure, Resource::Group(group))?;
    let topics = match request.topic.as_deref().filter(|topic| !topic.is_empty()) {
        Some(topic) => vec![topic.into()],
        None => {
            core.topics_of_group(group).into_iter().filter(|topic| !topic.starts_with(RETRY_TOPIC_PREFIX)).collect()
        }
    };
    if topics.is_empty() {
        return Err(ApiError::bad_request(format!("group '{group}' has read no topic yet; name one in `topic`")));
    }
    // All are checked before the first changes.
    topics.iter().try_for_each(|topic| core.partition(topic, 0).and_then(|_| core.permit_reading(topic, group)))?;
    for topic in &topics {
        for it in core.progress(topic, group) {
            let to = match request.to {
                Point::Earliest => it.first,
                Point::Latest => it.end,
                Point::Time(time) => core.offset_at(topic, it.partition, time)?,
            };
            let from = it.offset.unwrap_or(0).clamp(it.first, it.end);
            outcome.replayed += from.saturating_sub(to);
            outcome.skipped += to.saturating_sub(from);
            outcome.offsets.push(json!({ "topic": &**topic, "partition": it.partition, "from": it.offset, "to": to }));
            if !request.dry_run {
                core.commit_offset(topic, group, it.partition, to)?;
                caller.app.rocketmq.note_reset(vhost, group, topic, it.partition, to);
            }
        }
    }
    Ok(outcome)
}

/// A durable subscriber keeps nothing that it has consumed.
async fn skip_ahead(caller: &Caller, vhost: &str, queue: &str, request: &Request) -> ApiResult<Outcome> {
    let before = match request.to {
        Point::Earliest => {
            return Err(ApiError::bad_request(
                "a durable subscriber keeps nothing that it has consumed, so it can only skip ahead",
            ));
        }
        Point::Latest => None,
        Point::Time(time) => Some(time),
    };
    let (mut session, _) = caller.session(vhost)?;
    session.lock().permit(Right::Configure, Resource::Queue(queue))?;
    let mut walk = Walk::new(Place::Queue(queue.into()), Choice { before, ..Choice::default() }, None);
    let skipped = if request.dry_run {
        blocking(move || {
            let mut count = 0;
            while !walk.is_finished() {
                count += session
                    .browse(&mut walk, usize::MAX)?
                    .iter()
                    .filter(|one| one.state == junctionmq_core::MessageState::Waiting)
                    .count();
            }
            Ok(count as u64)
        })
        .await?
    } else {
        let (work, stopped) =
            Work { session, walk, action: Action::Delete, tally: Tally::default() }.run(u64::MAX).await?;
        stopped.map_or(Ok(work.tally.done), Err)?
    };
    Ok(Outcome { skipped, ..Outcome::default() })
}
