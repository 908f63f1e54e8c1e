//! Pausing and resuming delivery, to a queue's consumers or a group's members.

use axum::http::{Method, StatusCode};
use axum::routing::get;
use axum::{Extension, Json, Router};
use junctionmq_core::Recipient;
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Named, Path};
use crate::{ApiResult, App};

/// `queue` or `group`.
#[derive(Clone, Copy)]
struct Kind(&'static str);

impl Kind {
    fn recipient(self, name: &str) -> Recipient<'_> {
        if self.0 == "queue" { Recipient::Queue(name) } else { super::recipient(name) }
    }
}

pub fn routes() -> Router<App> {
    ["queue", "group"].into_iter().fold(Router::new(), |router, kind| {
        router.route(
            &format!("/api/{kind}s/{{vhost}}/{{name}}/paused"),
            get(show).put(set).delete(set).layer(Extension(Kind(kind))),
        )
    })
}

async fn show(
    caller: Caller,
    Extension(kind): Extension<Kind>,
    Path(Named { vhost, name }): Path<Named>,
) -> ApiResult<Json<Value>> {
    Ok(Json(json!({ "paused": caller.inspect(&vhost)?.lock().is_paused(kind.recipient(&name))? })))
}

async fn set(
    caller: Caller,
    Extension(kind): Extension<Kind>,
    method: Method,
    Path(Named { vhost, name }): Path<Named>,
) -> ApiResult<StatusCode> {
    let (recipient, paused) = (kind.recipient(&name), method == Method::PUT);
    let was_paused = caller.act(&vhost, |core| {
        core.is_paused(recipient).and_then(|was| core.set_paused(recipient, paused).map(|()| was))
    })?;
    let action = format!("{}.{}", kind.0, if paused { "pause" } else { "resume" });
    caller.audit_if(was_paused != paused, &action, &vhost, &name, Value::Null).await?;
    Ok(StatusCode::NO_CONTENT)
}
