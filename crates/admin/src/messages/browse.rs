//! Looking at messages without consuming or marking them.

use axum::Json;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use junctionmq_core::{Browsed, Place, Walk};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Filter, Site, show};
use crate::auth::Caller;
use crate::extract::Query;
use crate::{ApiError, ApiResult, blocking};

const MAX_PAGE_SIZE: usize = 1000;
/// A page looks at no more messages, or reads no more bytes, than this.
const MAX_EFFORT: (u64, u64) = (20_000, 64 << 20);

#[derive(Deserialize)]
pub struct Extent {
    limit: Option<usize>,
    #[serde(default)]
    skip: u64,
    truncate: Option<usize>,
}

impl Site {
    fn render(&self, caller: &Caller, found: &Browsed, most_bytes: usize) -> Value {
        show::browsed(found, matches!(self.place, Place::Delayed | Place::Half), caller.client.options(), most_bytes)
    }

    fn find(&self, caller: &Caller) -> ApiResult<Browsed> {
        caller.session(&self.vhost)?.0.browse(&mut self.walk_to_one(), 1)?.pop().ok_or_else(|| self.missing_message())
    }
}

pub(super) async fn page(
    caller: Caller,
    site: Site,
    Query(filter): Query<Filter>,
    Query(extent): Query<Extent>,
) -> ApiResult<Json<Value>> {
    let limit @ 1..=MAX_PAGE_SIZE = extent.limit.unwrap_or(50) else {
        return Err(ApiError::bad_request(format!("limit must be from 1 to {MAX_PAGE_SIZE}")));
    };
    let operator = caller.operator();
    let page = blocking(move || {
        let ((mut session, _), (choice, from)) = (caller.session(&site.vhost)?, filter.read()?);
        let (mut walk, mut items) = (Walk::new(site.place.clone(), choice, from), Vec::new());
        walk.skip = extent.skip;
        while !walk.is_finished()
            && items.len() < limit
            && walk.examined < MAX_EFFORT.0
            && walk.read_bytes < MAX_EFFORT.1
        {
            let found = session.browse(&mut walk, limit - items.len())?;
            items.extend(found.iter().map(|one| site.render(&caller, one, extent.truncate.unwrap_or(1024))));
        }
        let total_count = session.lock().count_messages(&site.place)?;
        let next = walk.bookmark().map(|bookmark| bookmark.to_string());
        Ok(json!({ "items": items, "next": next, "examined": walk.examined, "total_count": total_count }))
    })
    .await?;
    // No message is shown before it is on disk.
    operator.committed().await?;
    Ok(Json(page))
}

pub(super) async fn one(caller: Caller, site: Site, Query(extent): Query<Extent>) -> ApiResult<Json<Value>> {
    blocking(move || Ok(Json(site.render(&caller, &site.find(&caller)?, extent.truncate.unwrap_or(64 << 10))))).await
}

pub(super) async fn body(caller: Caller, site: Site) -> ApiResult<Response> {
    blocking(move || {
        let found = site.find(&caller)?;
        let message = found.message();
        let body = show::body(&message, caller.client.options()).map_or_else(|_| message.body.into(), |(body, _)| body);
        // Whatever the sender called it, a browser must not run it.
        let headers = [
            (CONTENT_TYPE, "application/octet-stream".to_owned()),
            (CONTENT_DISPOSITION, format!("attachment; filename=\"message-{}\"", found.number)),
        ];
        Ok((headers, body.into_owned()).into_response())
    })
    .await
}
