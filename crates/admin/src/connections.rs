//! The clients of every protocol: their connections, channels, consumers and producers.

use std::collections::BTreeSet;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{
    ChannelLabel, ChannelReport, ConnectionReport, ConsumerReport, Contact, ProducerReport, Sharing,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Caller, Tag};
use crate::extract::Path;
use crate::list::{Listing, Row};
use crate::statistics::{OF_PRODUCER, Statistics, TRAFFIC};
use crate::{ApiError, ApiResult, App, blocking, json};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/connections", get(connections))
        .route("/api/connections/{name}", get(connection).delete(close))
        .route("/api/connections/{name}/channels", get(channels))
        .route("/api/connections/{name}/consumers", get(consumers))
        .route("/api/connections/{name}/producers", get(producers))
        .route("/api/connections/username/{user}", get(connections).delete(close))
        .route("/api/vhosts/{vhost}/connections", get(connections))
        .route("/api/vhosts/{vhost}/channels", get(channels))
        .route("/api/channels", get(channels))
        .route("/api/channels/{channel}", get(channel))
        .route("/api/consumers", get(consumers))
        .route("/api/consumers/{vhost}", get(consumers))
        .route("/api/producers", get(producers))
        .route("/api/producers/{vhost}", get(producers))
}

/// The connections that a path names.
#[derive(Default, Deserialize)]
struct Choice {
    vhost: Option<String>,
    name: Option<String>,
    user: Option<String>,
}

impl Choice {
    /// For lists that name queues, which the tag `monitoring` does not open.
    fn picker_in_own_vhosts(self, caller: &Caller) -> ApiResult<impl Fn(&Contact) -> bool + use<>> {
        let vhosts = BTreeSet::from_iter(caller.vhosts(self.vhost.clone())?);
        let wanted = self.picker(caller, false)?;
        Ok(move |contact: &Contact| wanted(contact) && vhosts.contains(&contact.namespace))
    }

    /// Picks those of them that the caller sees: with `own_only`, its own unless it has the tag `monitoring`.
    fn picker(self, caller: &Caller, own_only: bool) -> ApiResult<impl Fn(&Contact) -> bool + use<>> {
        let vhosts = BTreeSet::from_iter(caller.monitored_vhosts(self.vhost)?);
        let own = (own_only && !caller.has(Tag::Monitoring)).then(|| caller.user().to_owned());
        Ok(move |contact: &Contact| {
            [(&self.name, &contact.name), (&self.user, &contact.user), (&own, &contact.user)]
                .iter()
                .all(|(wanted, actual)| wanted.as_ref().is_none_or(|wanted| wanted == *actual))
                && vhosts.contains(&contact.namespace)
        })
    }
}

/// A report that is rendered only if it is on the page that is asked for.
struct Lazy<T> {
    name: String,
    report: T,
    context: (App, Statistics),
    render: fn(&T, &App, Statistics) -> Value,
}

impl<T: Send + 'static> Row for Lazy<T> {
    fn name(&self) -> &str {
        &self.name
    }

    fn render(&self) -> Value {
        (self.render)(&self.report, &self.context.0, self.context.1)
    }
}

fn lazily<T>(
    reports: Vec<T>,
    app: &App,
    statistics: Statistics,
    name: fn(&T) -> String,
    render: fn(&T, &App, Statistics) -> Value,
) -> ApiResult<Vec<Lazy<T>>> {
    let row =
        |report| Lazy { name: name(&report), report, context: (app.clone(), statistics.without_samples()), render };
    Ok(reports.into_iter().map(row).collect())
}

/// How other objects refer to a connection.
pub fn details(contact: &Contact) -> Value {
    json!({ "name": contact.name, "peer_host": contact.peer.ip(), "peer_port": contact.peer.port() })
}

fn channel_name(contact: &Contact, label: &ChannelLabel) -> String {
    format!("{} ({})", contact.name, label.number)
}

fn render_connection(report: &ConnectionReport, app: &App, statistics: Statistics) -> Value {
    let contact = &report.contact;
    let mut connection = json!({
        "node": app.node.name,
        "type": "network",
        "state": if report.blocked { "blocked" } else { "running" },
        "vhost": contact.namespace,
        "user": contact.user,
        "protocol": contact.protocol,
        "host": contact.local.ip(),
        "port": contact.local.port(),
        "connected_at": contact.connected_at,
        "ssl": contact.tls.is_some(),
        "ssl_protocol": contact.tls.as_ref().map(|tls| &tls.version),
        "ssl_cipher": contact.tls.as_ref().map(|tls| &tls.cipher),
        "client_properties": json::of_table(&contact.properties),
        "user_provided_name": contact.properties.get("connection_name").and_then(|name| name.as_str()),
        "channels": report.channels,
        "consumers": report.consumers,
    });
    for more in [details(contact), json::of_table(&contact.terms), statistics.traffic(&report.meter, TRAFFIC)] {
        json::extend(&mut connection, more);
    }
    connection
}

fn render_channel(report: &ChannelReport, app: &App, statistics: Statistics) -> Value {
    let ChannelReport { contact, label, .. } = report;
    let mut channel = json!({
        "name": channel_name(contact, label),
        "number": label.number,
        "node": app.node.name,
        "state": "running",
        "vhost": contact.namespace,
        "user": contact.user,
        "connection_details": details(contact),
        "confirm": label.confirms,
        "transactional": label.transactional,
        "prefetch_count": label.prefetch,
        "global_prefetch_count": report.shared_prefetch.unwrap_or(0),
        "consumer_count": report.consumers,
        "messages_unacknowledged": report.unsettled,
    });
    json::extend(&mut channel, statistics.traffic(&report.meter, TRAFFIC));
    channel
}

pub fn consumer(report: &ConsumerReport) -> Value {
    let ConsumerReport { contact, channel, spec, .. } = report;
    let mut details = details(contact);
    json::extend(
        &mut details,
        json!({
            "name": channel_name(contact, channel),
            "number": channel.number,
            "connection_name": contact.name,
            "user": contact.user,
        }),
    );
    let arguments = [
        ("x-priority", json!(Some(spec.priority).filter(|n| *n != 0))),
        ("x-selector", json!(spec.selector.as_ref().map(|it| it.text()))),
    ];
    json!({
        "consumer_tag": &*report.tag,
        "queue": { "name": &*report.queue, "vhost": contact.namespace },
        "channel_details": details,
        "protocol": contact.protocol,
        "ack_required": !spec.auto_ack,
        "exclusive": spec.sharing != Sharing::Shared,
        "prefetch_count": spec.prefetch.unwrap_or(channel.prefetch),
        "messages_unacknowledged": report.unsettled,
        "active": report.single_active != Some(false),
        "activity_status": report.single_active.map_or("up", |active| if active { "single_active" } else { "waiting" }),
        "arguments": arguments.into_iter().filter(|(_, value)| !value.is_null()).collect::<Value>(),
    })
}

fn render_producer(report: &ProducerReport, _: &App, statistics: Statistics) -> Value {
    let mut producer = json!({
        "vhost": report.contact.namespace,
        "user": report.contact.user,
        "protocol": report.contact.protocol,
        "connection_details": details(&report.contact),
        "destination": &*report.destination,
        "destination_type": report.kind,
        "last_published": report.last_published,
    });
    json::extend(&mut producer, statistics.traffic(&report.meter, OF_PRODUCER));
    producer
}

async fn connections(
    caller: Caller,
    Path(choice): Path<Choice>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Response> {
    let wanted = choice.picker(&caller, true)?;
    listing
        .respond_with(move || {
            let reports = caller.operator().connections(wanted, statistics.now);
            lazily(reports, &caller.app, statistics, |report| report.contact.name.clone(), render_connection)
        })
        .await
}

async fn channels(
    caller: Caller,
    Path(choice): Path<Choice>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Response> {
    let wanted = choice.picker(&caller, true)?;
    listing
        .respond_with(move || {
            let reports = caller.operator().channels(wanted, statistics.now);
            lazily(
                reports,
                &caller.app,
                statistics,
                |report| channel_name(&report.contact, &report.label),
                render_channel,
            )
        })
        .await
}

async fn consumers(
    caller: Caller,
    Path(choice): Path<Choice>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Response> {
    let wanted = choice.picker_in_own_vhosts(&caller)?;
    listing
        .respond_with(move || {
            let reports = caller.operator().consumers(wanted);
            lazily(reports, &caller.app, statistics, |report| report.queue.to_string(), |report, _, _| consumer(report))
        })
        .await
}

async fn producers(
    caller: Caller,
    Path(choice): Path<Choice>,
    listing: Listing,
    statistics: Statistics,
) -> ApiResult<Response> {
    let wanted = choice.picker_in_own_vhosts(&caller)?;
    listing
        .respond_with(move || {
            let reports = caller.operator().producers(wanted, statistics.now);
            lazily(reports, &caller.app, statistics, |report| report.destination.to_string(), render_producer)
        })
        .await
}

async fn connection(caller: Caller, Path(name): Path<String>, statistics: Statistics) -> ApiResult<Json<Value>> {
    let wanted = Choice { name: Some(name.clone()), ..Choice::default() }.picker(&caller, true)?;
    let report = caller.operator().connections(wanted, statistics.since()).pop();
    Ok(Json(render_connection(&report.ok_or_else(|| ApiError::missing("connection", &name))?, &caller.app, statistics)))
}

async fn channel(caller: Caller, Path(name): Path<String>, statistics: Statistics) -> ApiResult<Json<Value>> {
    let connection = name.rsplit_once(" (").map_or("", |(connection, _)| connection);
    let wanted = Choice { name: Some(connection.into()), ..Choice::default() }.picker(&caller, true)?;
    blocking(move || {
        let mut reports = caller.operator().channels(&wanted, statistics.since()).into_iter();
        let report = reports.find(|report| channel_name(&report.contact, &report.label) == name);
        let report = report.ok_or_else(|| ApiError::missing("channel", &name))?;
        let mut channel = render_channel(&report, &caller.app, statistics);
        let consumers = caller.operator().consumers(&wanted);
        channel["consumer_details"] =
            consumers.iter().filter(|it| it.channel.number == report.label.number).map(consumer).collect();
        Ok(Json(channel))
    })
    .await
}

async fn close(caller: Caller, Path(choice): Path<Choice>, headers: HeaderMap) -> ApiResult<StatusCode> {
    let (operator, name) = (caller.operator(), choice.name.clone());
    let is_chosen = |contact: &Contact| {
        name.as_ref().map_or(choice.user.as_ref() == Some(&contact.user), |name| *name == contact.name)
    };
    let reports = operator.connections(is_chosen, u64::MAX);
    if let Some(name) = name.as_ref().filter(|_| reports.is_empty()) {
        return Err(ApiError::missing("connection", name));
    } else if reports.iter().any(|report| report.contact.user != caller.user()) {
        caller.require(Tag::Administrator)?;
    }
    let reason = headers.get("x-reason").map(|reason| String::from_utf8_lossy(reason.as_bytes()));
    operator.close_connections(is_chosen, reason.as_deref());
    for ConnectionReport { contact, .. } in reports {
        caller
            .audit(
                "connection.close",
                Some(&contact.namespace),
                &contact.name,
                json!({ "user": contact.user, "reason": reason }),
            )
            .await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
