//! What holds the disk.

use std::collections::BTreeSet;

use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{DiskHolder, DiskUse, PlaceKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Caller, Tag};
use crate::extract::Query;
use crate::{ApiError, ApiResult, App, blocking};

const MAX_LIMIT: usize = 10_000;

pub fn routes() -> Router<App> {
    Router::new().route("/api/disk", get(show))
}

#[derive(Deserialize)]
struct Extent {
    vhost: Option<String>,
    limit: Option<usize>,
}

async fn show(caller: Caller, Query(Extent { vhost, limit }): Query<Extent>) -> ApiResult<Json<Value>> {
    let limit @ 1..=MAX_LIMIT = limit.unwrap_or(100) else {
        return Err(ApiError::bad_request(format!("limit must be from 1 to {MAX_LIMIT}")));
    };
    let vhosts = BTreeSet::from_iter(caller.vhosts(vhost)?);
    blocking(move || {
        let mut used = caller.operator().disk_use()?;
        used.holders.retain(|holder| vhosts.contains(&holder.namespace));
        Ok(Json(json!({
            "totals": caller.has(Tag::Monitoring).then(|| totals(&used, caller.client.options().history.max_bytes)),
            "holder_count": used.holders.len(),
            "holders": used.holders.iter().take(limit).map(holder).collect::<Value>(),
        })))
    })
    .await
}

fn totals(used: &DiskUse, history_limit_bytes: u64) -> Value {
    json!({
        "free_bytes": used.free_bytes,
        "used_bytes": used.live_bytes + used.reclaimable_bytes + used.reserved_bytes
            + used.checkpoint_bytes + used.history_bytes,
        "live_bytes": used.live_bytes,
        "reclaimable_bytes": used.reclaimable_bytes,
        "reserved_bytes": used.reserved_bytes,
        "checkpoint_bytes": used.checkpoint_bytes,
        "history_bytes": used.history_bytes,
        "history_limit_bytes": history_limit_bytes,
        "segments": used.segments,
    })
}

fn holder(holder: &DiskHolder) -> Value {
    json!({
        "vhost": holder.namespace,
        "kind": if holder.kind == PlaceKind::Delay { "held" } else { holder.kind.name() },
        "name": &*holder.name,
        "messages": holder.messages,
        "live_bytes": holder.live_bytes,
        "segments": holder.segments,
        "pinned_bytes": holder.pinned_bytes,
    })
}
