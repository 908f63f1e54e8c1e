//! What waits for someone: dead letters, held messages and prepared XA branches.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use junctionmq_core::{ErrorKind, Locked, Place};
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Path, Scope};
use crate::list::Listing;
use crate::{ApiError, ApiResult, App};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/held/{vhost}", get(counts))
        .route("/api/dead-letters", get(dead_letters))
        .route("/api/dead-letters/{vhost}", get(dead_letters))
        .route("/api/xa-branches", get(branches))
        .route("/api/xa-branches/{vhost}", get(branches))
        .route("/api/xa-branches/{vhost}/{name}/{decision}", post(decide))
}

async fn counts(caller: Caller, Path(vhost): Path<String>) -> ApiResult<Json<Value>> {
    let mut session = caller.inspect(&vhost)?;
    let mut core = session.lock();
    let (delayed, half) = (core.count_messages(&Place::Delayed)?, core.count_messages(&Place::Half)?);
    Ok(Json(json!({ "delayed": delayed, "half": half, "xa_branches": core.prepared_branches().len() })))
}

/// A list with the `rows` of each vhost, in order of name.
async fn list(
    caller: Caller,
    vhost: Option<String>,
    listing: Listing,
    rows: fn(&mut Locked<'_, ()>) -> Vec<Value>,
) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            let mut all = Vec::new();
            for vhost in caller.vhosts(vhost)? {
                let mut rows = rows(&mut caller.inspect(&vhost)?.lock());
                rows.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
                rows.iter_mut().for_each(|row| row["vhost"] = vhost.as_str().into());
                all.append(&mut rows);
            }
            Ok(all)
        })
        .await
}

async fn dead_letters(caller: Caller, Path(Scope { vhost }): Path<Scope>, listing: Listing) -> ApiResult<Response> {
    list(caller, vhost, listing, |core| {
        let rows = core.dead_letter_places().into_iter().filter_map(|it| {
            let (kind, name) = match it.place {
                Place::Queue(name) => ("queue", name),
                Place::Topic(name) => ("topic", name),
                Place::Delayed | Place::Half => return None,
            };
            Some(json!({
                "name": name,
                "kind": kind,
                "messages": it.messages,
                "sources": it.sources.iter().map(|name| &**name).collect::<Value>(),
            }))
        });
        rows.collect()
    })
    .await
}

/// OpenWire stores an xid as its format, the length of its global part, that part, and the branch.
fn xid_name(xid: &[u8]) -> String {
    let parts = || {
        let (format, rest) = xid.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (global, branch) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        Some(format!("{}:{}:{}", i32::from_be_bytes(*format), hex::encode(global), hex::encode(branch)))
    };
    parts().unwrap_or_else(|| hex::encode(xid))
}

async fn branches(caller: Caller, Path(Scope { vhost }): Path<Scope>, listing: Listing) -> ApiResult<Response> {
    list(caller, vhost, listing, |core| {
        let counts = |counts: &[(Arc<str>, u64)]| {
            counts.iter().map(|(name, count)| json!({ "name": &**name, "messages": count })).collect::<Value>()
        };
        let row = |xid: &Vec<u8>, core: &Locked<'_, ()>| {
            let work = core.branch_info(xid).ok()?;
            Some(json!({ "name": xid_name(xid), "sends": counts(&work.sends), "acknowledges": counts(&work.settles) }))
        };
        core.prepared_branches().iter().filter_map(|xid| row(xid, core)).collect()
    })
    .await
}

async fn decide(
    caller: Caller,
    Path((vhost, name, decision)): Path<(String, String, String)>,
) -> ApiResult<StatusCode> {
    if !["commit", "rollback"].contains(&&*decision) {
        return Err(ApiError::missing("decision", &decision));
    }
    {
        let (mut session, channel) = caller.session(&vhost)?;
        let mut core = session.lock();
        let xid = core.prepared_branches().into_iter().find(|xid| xid_name(xid) == name);
        let decided = core.decide_branch(
            channel,
            &xid.ok_or_else(|| ApiError::missing("prepared branch", &name))?,
            decision == "commit",
        );
        decided
            .map_err(|error| if error.kind == ErrorKind::Locked { ApiError::conflict(error) } else { error.into() })?;
    }
    caller.audit(&format!("xa_branch.{decision}"), Some(&vhost), &name, Value::Null).await?;
    Ok(StatusCode::NO_CONTENT)
}
