//! Policies and operator policies.

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Json, Router};
use junctionmq_core::{AppliedPolicies, ApplyTo, CheckedPolicy, Policy, PolicyKind};
use junctionmq_message::Table;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Caller, Tag};
use crate::extract::{Body, Named, Path, Scope, whole};
use crate::list::Listing;
use crate::{ApiError, ApiResult, App, blocking, created, json};

pub fn routes() -> Router<App> {
    let of_kind = |path: &str, kind: PolicyKind| {
        Router::new()
            .route(path, get(list))
            .route(&format!("{path}/{{vhost}}"), get(list))
            .route(&format!("{path}/{{vhost}}/{{name}}"), get(show).put(put).delete(remove))
            .layer(Extension(kind))
    };
    of_kind("/api/policies", PolicyKind::Regular).merge(of_kind("/api/operator-policies", PolicyKind::Operator))
}

/// The members that tell what a queue, topic or exchange is under.
pub fn applied(policies: &AppliedPolicies) -> Value {
    json!({
        "policy": policies.name(PolicyKind::Regular),
        "operator_policy": policies.name(PolicyKind::Operator),
        "effective_policy_definition": json::of_table(&policies.definition()),
    })
}

/// A policy without its vhost and name.
pub fn rules(policy: &Policy) -> Value {
    json!({
        "pattern": policy.pattern,
        "apply-to": policy.apply_to.name(),
        "priority": policy.priority,
        "definition": json::of_table(&policy.definition),
    })
}

fn render(vhost: &str, policy: &Policy) -> Value {
    let mut shown = json!({ "vhost": vhost, "name": policy.name });
    json::extend(&mut shown, rules(policy));
    shown
}

/// A policy as a request or a definitions file gives it.
#[derive(Deserialize)]
pub struct Rules {
    pattern: String,
    #[serde(rename = "apply-to")]
    apply_to: Option<String>,
    #[serde(default, deserialize_with = "whole")]
    priority: i64,
    #[serde(deserialize_with = "json::table")]
    definition: Table,
}

impl Rules {
    /// It blocks while the pattern is compiled.
    pub fn check(self, name: &str, kind: PolicyKind) -> ApiResult<(Policy, CheckedPolicy)> {
        let usual = if kind == PolicyKind::Regular { ApplyTo::All } else { ApplyTo::Queues };
        let apply_to = self.apply_to.filter(|text| !text.is_empty()).map_or(Ok(usual), |text| ApplyTo::parse(&text))?;
        let Self { pattern, priority, definition, .. } = self;
        let policy = Policy { name: name.into(), pattern, apply_to, priority, definition };
        Ok((policy.clone(), policy.check(kind)?))
    }
}

/// Checks that the caller may change such a policy, and returns the audit's word for it.
fn authorize(caller: &Caller, vhost: &str, kind: PolicyKind) -> ApiResult<String> {
    caller.require(if kind == PolicyKind::Regular { Tag::Policymaker } else { Tag::Administrator })?;
    caller.enter(vhost).map(|()| kind.name().replace(' ', "_"))
}

async fn list(
    caller: Caller,
    Extension(kind): Extension<PolicyKind>,
    Path(Scope { vhost }): Path<Scope>,
    listing: Listing,
) -> ApiResult<Response> {
    let mut rows = Vec::new();
    for vhost in caller.vhosts(vhost)? {
        rows.extend(caller.operator().policies(&vhost, kind)?.iter().map(|policy| render(&vhost, policy)));
    }
    listing.respond(rows).await
}

async fn show(
    caller: Caller,
    Extension(kind): Extension<PolicyKind>,
    Path(Named { vhost, name }): Path<Named>,
) -> ApiResult<Json<Value>> {
    caller.enter(&vhost)?;
    let found = caller.operator().policy(&vhost, kind, &name);
    Ok(Json(render(&vhost, &found.ok_or_else(|| ApiError::missing(kind.name(), &name))?)))
}

async fn put(
    caller: Caller,
    Extension(kind): Extension<PolicyKind>,
    Path(Named { vhost, name }): Path<Named>,
    Body(body): Body<Rules>,
) -> ApiResult<StatusCode> {
    let word = authorize(&caller, &vhost, kind)?;
    let (policy, checked) = blocking(move || body.check(&name, kind)).await?;
    let is_new = caller.operator().put_policy(&vhost, checked)?;
    caller.audit(&format!("{word}.put"), Some(&vhost), &policy.name, rules(&policy)).await?;
    caller.operator().policies_applied().await;
    Ok(created(is_new))
}

async fn remove(
    caller: Caller,
    Extension(kind): Extension<PolicyKind>,
    Path(Named { vhost, name }): Path<Named>,
) -> ApiResult<StatusCode> {
    let word = authorize(&caller, &vhost, kind)?;
    caller.operator().delete_policy(&vhost, kind, &name)?;
    caller.audit(&format!("{word}.delete"), Some(&vhost), &name, Value::Null).await?;
    caller.operator().policies_applied().await;
    Ok(StatusCode::NO_CONTENT)
}
