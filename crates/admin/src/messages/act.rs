//! Deleting, moving, copying, redriving and releasing messages.

use axum::Json;
use axum::http::StatusCode;
use junctionmq_core::{Action, ErrorKind, Place, Session, Tally, Walk};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Filter, Site};
use crate::auth::{Caller, wait_for_room};
use crate::extract::Body;
use crate::{ApiError, ApiResult, blocking, detached};

const MAX_NUMBERS: usize = 1000;

#[derive(Deserialize)]
pub struct Request {
    /// As text, since JavaScript would round them.
    numbers: Option<Vec<String>>,
    #[serde(default)]
    all: bool,
    queue: Option<String>,
    limit: Option<u64>,
    #[serde(flatten)]
    filter: Filter,
}

/// An action under way.
pub struct Work {
    pub session: Session<()>,
    pub walk: Walk,
    pub action: Action,
    pub tally: Tally,
}

impl Work {
    /// Goes on until the walk has looked at `limit` messages or has ended. Also returns why it stopped early.
    pub async fn run(mut self, limit: u64) -> ApiResult<(Self, Option<ApiError>)> {
        while !self.walk.is_finished() && self.walk.examined < limit {
            // Deleting is what frees a full disk.
            if self.action != Action::Delete
                && let Err(error) = wait_for_room(&mut self.session).await
            {
                return Ok((self, Some(error)));
            }
            let most = (limit - self.walk.examined).try_into().unwrap_or(usize::MAX);
            let outcome;
            (outcome, self) =
                blocking(move || Ok((self.session.act(&mut self.walk, &self.action, most, &mut self.tally), self)))
                    .await?;
            match outcome {
                Ok(()) => {}
                Err(error) if error.kind == ErrorKind::Limit || self.tally.done > 0 => {
                    return Ok((self, Some(error.into())));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok((self, None))
    }
}

impl Site {
    async fn audit(&self, caller: &Caller, action: &Action, tally: &Tally, selector: Option<String>) -> ApiResult<()> {
        let kind = match self.place {
            Place::Delayed => "delayed",
            Place::Half => "half",
            Place::Queue(_) | Place::Topic(_) => "message",
        };
        let (verb, target) = match action {
            Action::Delete => (if kind == "message" { "delete" } else { "cancel" }, None),
            Action::Move(queue) => ("move", Some(queue)),
            Action::Copy(queue) => ("copy", Some(queue)),
            Action::Redrive => ("redrive", None),
            Action::Release => ("release", None),
        };
        let details = [
            ("messages", json!(tally.done)),
            ("target", json!(target)),
            ("selector", json!(selector)),
            ("number", json!(self.number.map(|it| it.to_string()))),
        ];
        let detail = details.into_iter().filter(|(_, value)| !value.is_null()).collect();
        caller.audit_if(tally.done > 0, &format!("{kind}.{verb}"), &self.vhost, &self.name, detail).await
    }
}

pub(super) async fn many(caller: Caller, site: Site, Body(request): Body<Request>) -> ApiResult<Json<Value>> {
    let target = || request.queue.clone().ok_or_else(|| ApiError::bad_request("name the target in `queue`"));
    let action = match &*site.action {
        "delete" => Action::Delete,
        "move" => Action::Move(target()?),
        "copy" => Action::Copy(target()?),
        "redrive" => Action::Redrive,
        "release" => Action::Release,
        other => return Err(ApiError::missing("action", other)),
    };
    let (selector, (mut choice, from)) = (request.filter.selector.clone(), request.filter.read()?);
    if let Some(numbers) = request.numbers {
        let numbers = numbers
            .iter()
            .map(|number| number.parse().ok())
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.len() <= MAX_NUMBERS);
        choice.numbers =
            Some(numbers.ok_or_else(|| {
                ApiError::bad_request(format!("numbers must be at most {MAX_NUMBERS} message numbers"))
            })?);
    }
    if choice == Default::default() && !request.all {
        return Err(ApiError::bad_request("choose messages with `numbers` or a filter, or say `all`"));
    }
    // A list of numbers has no cursor to go on from.
    let limit = request.limit.filter(|_| choice.numbers.is_none()).map_or(u64::MAX, |limit| limit.max(1));
    let work = Work {
        session: caller.session(&site.vhost)?.0,
        walk: Walk::new(site.place.clone(), choice, from),
        action,
        tally: Tally::default(),
    };
    detached(async move {
        let (Work { mut session, walk, action, tally }, stopped) = work.run(limit).await?;
        site.audit(&caller, &action, &tally, selector).await?;
        let remaining = session.lock().remaining(&walk);
        let problems = tally.problems.iter().map(|(problem, count)| json!({ "reason": problem.text, "count": count }));
        Ok(Json(json!({
            "done": tally.done,
            "skipped": tally.skipped,
            "problems": problems.collect::<Value>(),
            "next": walk.bookmark().filter(|_| stopped.is_none()).map(|bookmark| bookmark.to_string()),
            "stopped": stopped.map(|error| error.reason),
            "examined": walk.examined,
            "remaining": remaining,
        })))
    })
    .await
}

pub(super) async fn delete_one(caller: Caller, site: Site) -> ApiResult<StatusCode> {
    let work = Work {
        session: caller.session(&site.vhost)?.0,
        walk: site.walk_to_one(),
        action: Action::Delete,
        tally: Tally::default(),
    };
    detached(async move {
        let (Work { mut tally, .. }, stopped) = work.run(u64::MAX).await?;
        match (tally.problems.pop(), stopped) {
            (_, Some(error)) => Err(error),
            (Some((problem, _)), _) if problem.kind == ErrorKind::Locked => Err(ApiError::conflict(problem)),
            (Some((problem, _)), _) => Err(problem.into()),
            (None, _) if tally.done == 0 => Err(site.missing_message()),
            (None, _) => site.audit(&caller, &Action::Delete, &tally, None).await.map(|()| StatusCode::NO_CONTENT),
        }
    })
    .await
}
