//! Listing, adding and removing bindings. Between one source and one destination, each has a `properties_key`.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use junctionmq_core::{BindingReport, BindingSpec, Operator, Target};
use junctionmq_message::Table;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::auth::Caller;
use crate::exchanges::named;
use crate::extract::{Body, Named, Path, Scope};
use crate::list::{Listing, Row};
use crate::{ApiError, ApiResult, App, json};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/bindings", get(list))
        .route("/api/bindings/{vhost}", get(list))
        .route("/api/bindings/{vhost}/e/{source}/{kind}/{destination}", get(between).post(add))
        .route("/api/bindings/{vhost}/e/{source}/{kind}/{destination}/{key}", get(show).delete(remove))
        .route("/api/queues/{vhost}/{name}/bindings", get(to_queue))
        .route("/api/exchanges/{vhost}/{name}/bindings/source", get(from_exchange))
        .route("/api/exchanges/{vhost}/{name}/bindings/destination", get(to_exchange))
}

struct Binding(Arc<str>, BindingReport);

impl Row for Binding {
    fn name(&self) -> &str {
        &self.1.source
    }

    fn render(&self) -> Value {
        let Self(vhost, binding) = self;
        json!({
            "vhost": &**vhost,
            "source": self.name(),
            "destination": &*binding.destination,
            "destination_type": if binding.to_queue { "queue" } else { "exchange" },
            "routing_key": binding.key,
            "arguments": json::of_table(&binding.arguments),
            "properties_key": properties_key(&binding.key, &binding.arguments),
        })
    }
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('*', "%2A")
}

/// Terraform keeps it as the binding's id, so it must never change.
fn properties_key(key: &str, arguments: &Table) -> String {
    match (key, arguments.is_empty()) {
        ("", true) => "~".to_owned(),
        (_, true) => encoded(key),
        (_, false) => format!(
            "{}~{}",
            encoded(key),
            URL_SAFE_NO_PAD.encode(&Sha256::digest(json::of_table(arguments).to_string())[..9])
        ),
    }
}

fn rows(vhost: &str, mut reports: Vec<BindingReport>) -> Vec<Binding> {
    reports.sort_by(|a, b| (&a.source, &a.destination, &a.key).cmp(&(&b.source, &b.destination, &b.key)));
    let vhost = Arc::<str>::from(vhost);
    reports.into_iter().map(|report| Binding(vhost.clone(), report)).collect()
}

/// The bindings that lead to a queue or exchange, which must exist.
fn leading_to(operator: &Operator, vhost: &str, destination: Target<'_>) -> ApiResult<Vec<Binding>> {
    let mut reports = operator.bindings_to(vhost, destination);
    match destination {
        Target::Queue(name) => reports
            .push(operator.default_bindings(vhost, Some(name)).pop().ok_or_else(|| ApiError::missing("queue", name))?),
        Target::Exchange(name) => require_exchange(operator, vhost, name)?,
    }
    Ok(rows(vhost, reports))
}

fn require_exchange(operator: &Operator, vhost: &str, name: &str) -> ApiResult<()> {
    let found = operator.exchange_reports(vhost, Some(name), u64::MAX);
    found.first().map(drop).ok_or_else(|| ApiError::missing("exchange", name))
}

async fn list(caller: Caller, Path(Scope { vhost }): Path<Scope>, listing: Listing) -> ApiResult<Response> {
    let (vhosts, operator) = (caller.vhosts(vhost)?, caller.operator());
    let all = move |vhost: String| {
        rows(&vhost, [operator.default_bindings(&vhost, None), operator.bindings_from(&vhost, None)].concat())
    };
    listing.respond_with(|| Ok(vhosts.into_iter().flat_map(all).collect())).await
}

async fn to_queue(caller: Caller, Path(Named { vhost, name }): Path<Named>, listing: Listing) -> ApiResult<Response> {
    caller.enter(&vhost)?;
    listing.respond_with(move || leading_to(&caller.operator(), &vhost, Target::Queue(&name))).await
}

async fn to_exchange(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    listing: Listing,
) -> ApiResult<Response> {
    caller.enter(&vhost)?;
    listing.respond_with(move || leading_to(&caller.operator(), &vhost, Target::Exchange(named(&name)))).await
}

async fn from_exchange(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    listing: Listing,
) -> ApiResult<Response> {
    caller.enter(&vhost)?;
    let operator = caller.operator();
    let gather = move || match named(&name) {
        "" => Ok(rows(&vhost, operator.default_bindings(&vhost, None))),
        name => {
            require_exchange(&operator, &vhost, name).map(|()| rows(&vhost, operator.bindings_from(&vhost, Some(name))))
        }
    };
    listing.respond_with(gather).await
}

/// The two ends of a binding, as a path names them.
#[derive(Deserialize)]
struct Ends {
    vhost: String,
    source: String,
    kind: String,
    destination: String,
    #[serde(default)]
    key: String,
}

impl Ends {
    fn target(&self) -> ApiResult<Target<'_>> {
        match &*self.kind {
            "q" => Ok(Target::Queue(&self.destination)),
            "e" => Ok(Target::Exchange(named(&self.destination))),
            _ => Err(ApiError::not_found("a binding leads to q, a queue, or to e, an exchange")),
        }
    }

    fn bindings(&self, caller: &Caller) -> ApiResult<Vec<Binding>> {
        caller.enter(&self.vhost)?;
        require_exchange(&caller.operator(), &self.vhost, named(&self.source))?;
        let mut bindings = leading_to(&caller.operator(), &self.vhost, self.target()?)?;
        bindings.retain(|binding| binding.name() == named(&self.source));
        Ok(bindings)
    }

    fn binding(&self, caller: &Caller) -> ApiResult<Binding> {
        let is_named = |Binding(_, binding): &Binding| properties_key(&binding.key, &binding.arguments) == self.key;
        self.bindings(caller)?.into_iter().find(is_named).ok_or_else(|| ApiError::missing("binding", &self.key))
    }

    async fn change(&self, caller: &Caller, present: bool, key: &str, arguments: Table) -> ApiResult<()> {
        let detail =
            json!({ "destination": self.destination, "routing_key": key, "arguments": json::of_table(&arguments) });
        let binding = BindingSpec { source: named(&self.source), destination: self.target()?, key, arguments };
        caller.act(&self.vhost, |core| if present { core.bind(binding) } else { core.unbind(binding) })?;
        caller
            .audit(if present { "binding.create" } else { "binding.delete" }, Some(&self.vhost), &self.source, detail)
            .await
    }
}

async fn between(caller: Caller, Path(ends): Path<Ends>, listing: Listing) -> ApiResult<Response> {
    listing.respond_with(move || ends.bindings(&caller)).await
}

async fn show(caller: Caller, Path(ends): Path<Ends>) -> ApiResult<Json<Value>> {
    Ok(Json(ends.binding(&caller)?.render()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declaration {
    routing_key: String,
    #[serde(deserialize_with = "json::table")]
    arguments: Table,
}

async fn add(caller: Caller, Path(ends): Path<Ends>, Body(body): Body<Declaration>) -> ApiResult<Response> {
    let segments = [&ends.destination, &properties_key(&body.routing_key, &body.arguments)];
    let location = segments.map(|segment| encoded(segment).replace('+', "%20")).join("/");
    ends.change(&caller, true, &body.routing_key, body.arguments).await?;
    Ok((StatusCode::CREATED, [(LOCATION, location)]).into_response())
}

async fn remove(caller: Caller, Path(ends): Path<Ends>) -> ApiResult<StatusCode> {
    let Binding(_, binding) = ends.binding(&caller)?;
    ends.change(&caller, false, &binding.key, binding.arguments).await?;
    Ok(StatusCode::NO_CONTENT)
}
