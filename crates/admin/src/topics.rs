//! Topics: RocketMQ's, which store messages in partitions, and JMS's, which only pass them on.

use std::collections::BTreeMap;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use junctionmq_amqp::wire::{Properties, TableBuf};
use junctionmq_core::{DeleteIf, Target, TopicInfo, TopicSpec};
use junctionmq_jms::Durable;
use junctionmq_message::{Message, Table};
use junctionmq_rocketmq::RocketMq;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Body, Named, Path, Scope};
use crate::list::Listing;
use crate::transfer::{MAX_PUBLISH_BYTES, Payload};
use crate::{ApiError, ApiResult, App, blocking, created, json};

const DEFAULT_PARTITIONS: u16 = 4;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/api/topics", get(list))
        .route("/api/topics/{vhost}", get(list))
        .route("/api/topics/{vhost}/{name}", get(show).put(put).delete(remove))
        .route("/api/topics/{vhost}/{name}/publish", post(publish).layer(DefaultBodyLimit::max(MAX_PUBLISH_BYTES)))
}

fn render(vhost: &str, name: &str, info: &TopicInfo) -> Value {
    let spec = info.spec.as_ref();
    json!({
        "vhost": vhost,
        "name": name,
        "kind": if spec.is_some() { "rocketmq" } else { "jms" },
        "system": RocketMq::is_system_topic(name),
        "partitions": spec.map_or(0, |spec| spec.read_partitions.max(spec.write_partitions)),
        "messages": info.messages,
        "message_bytes": info.message_bytes,
        "published": info.published,
        "groups": info.groups.len(),
        "subscribers": info.subscribers.len(),
        "readable": spec.is_none_or(|spec| spec.readable),
        "writable": spec.is_none_or(|spec| spec.writable),
        "retention_ms": info.max_age_ms,
        "retention_bytes": info.max_bytes,
    })
}

async fn list(caller: Caller, Path(Scope { vhost }): Path<Scope>, listing: Listing) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            let mut rows = Vec::new();
            for vhost in caller.vhosts(vhost)? {
                let mut session = caller.inspect(&vhost)?;
                let mut names = session.lock().topic_candidates();
                names.sort_by_cached_key(|name| (RocketMq::is_system_topic(name), name.clone()));
                for name in names {
                    let info = session.lock().topic_info(&name);
                    rows.extend(info.map(|info| render(&vhost, &name, &info)));
                }
            }
            Ok(rows)
        })
        .await
}

async fn show(caller: Caller, Path(Named { vhost, name }): Path<Named>) -> ApiResult<Json<Value>> {
    blocking(move || {
        let mut session = caller.inspect(&vhost)?;
        let info = session.lock().topic_info(&name)?;
        let mut topic = render(&vhost, &name, &info);
        let (mut offsets, mut readers) = (Vec::new(), Vec::new());
        for partition in 0..info.spec.as_ref().map_or(0, |spec| spec.read_partitions.max(spec.write_partitions)) {
            let it = session.lock().partition(&name, partition)?;
            offsets.push(json!({
                "partition": partition,
                "first": it.first,
                "end": it.end,
                "first_arrived": it.first_arrived,
                "last_arrived": it.last_arrived,
            }));
        }
        for group in &info.groups {
            let lag: u64 = session.lock().progress(&name, group).iter().map(|it| it.lag).sum();
            readers.push(json!({ "name": &**group, "kind": "group", "lag": lag }));
        }
        for queue in &info.subscribers {
            let kind = if Durable::of_queue(queue).is_some() { "durable" } else { "subscriber" };
            readers.extend(session.lock().subscriber_info(queue).map(|it| {
                json!({
                    "name": &**queue,
                    "kind": kind,
                    "lag": it.lag,
                })
            }));
        }
        json::extend(&mut topic, json!({ "offsets": offsets, "readers": readers }));
        Ok(Json(topic))
    })
    .await
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    RocketMq,
    Jms,
}

/// A field that is left out keeps its value.
#[derive(Deserialize)]
struct Settings {
    kind: Option<Kind>,
    partitions: Option<u16>,
    readable: Option<bool>,
    writable: Option<bool>,
    retention_ms: Option<u64>,
    retention_bytes: Option<u64>,
}

impl Settings {
    fn applied_to(&self, mut spec: TopicSpec) -> TopicSpec {
        self.partitions.into_iter().for_each(|count| (spec.read_partitions, spec.write_partitions) = (count, count));
        (spec.readable, spec.writable) =
            (self.readable.unwrap_or(spec.readable), self.writable.unwrap_or(spec.writable));
        let limit = |given: Option<u64>, own: Option<u64>| given.or(own).filter(|limit| *limit > 0);
        let (age, bytes) = (
            limit(self.retention_ms, spec.max_age.map(|age| age.as_millis() as u64)),
            limit(self.retention_bytes, spec.max_bytes),
        );
        RocketMq::set_retention(&mut spec, age, bytes);
        spec
    }
}

async fn put(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(settings): Body<Settings>,
) -> ApiResult<StatusCode> {
    let is_jms = settings.kind == Some(Kind::Jms);
    if !is_jms {
        RocketMq::check_topic_name(&name).map_err(ApiError::bad_request)?;
    }
    let (is_new, info) = caller.act(&vhost, |core| {
        let (old, is_known) = (core.topic(&name).cloned(), core.exists(Target::Exchange(&name)));
        if is_jms {
            core.ensure_exchange(&name)?;
        } else {
            core.declare_topic(
                &name,
                settings.applied_to(old.clone().unwrap_or_else(|| TopicSpec::new(DEFAULT_PARTITIONS))),
            )?;
        }
        Ok((if is_jms { !is_known } else { old.is_none() }, core.topic_info(&name).unwrap_or_default()))
    })?;
    let shown = render(&vhost, &name, &info);
    let detail = ["kind", "partitions", "readable", "writable", "retention_ms", "retention_bytes"]
        .map(|key| (key, shown[key].clone()));
    caller.audit_if(is_new || !is_jms, "topic.put", &vhost, &name, detail.into_iter().collect()).await?;
    Ok(created(is_new))
}

async fn remove(caller: Caller, Path(Named { vhost, name }): Path<Named>) -> ApiResult<StatusCode> {
    let info = caller.inspect(&vhost)?.lock().topic_info(&name)?;
    if info.spec.is_some() {
        RocketMq::check_topic_name(&name).map_err(ApiError::bad_request)?;
        caller.act(&vhost, |core| core.delete_topic(&name))?;
        caller.app.rocketmq.forget_topic(&vhost, &name);
    } else {
        caller.act(&vhost, |core| core.delete_exchange(&name, DeleteIf { unused: true, empty: false }))?;
    }
    caller.audit("topic.delete", Some(&vhost), &name, json!({ "messages": info.messages })).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct Publish {
    #[serde(default)]
    tag: String,
    #[serde(default)]
    keys: Vec<String>,
    #[serde(default)]
    properties: BTreeMap<String, String>,
    partition: Option<u16>,
    delay_ms: Option<i64>,
    #[serde(flatten)]
    payload: Payload,
}

/// The message is stored as an AMQP client's would be, and each reader gets it in its own protocol.
async fn publish(
    caller: Caller,
    Path(Named { vhost, name }): Path<Named>,
    Body(request): Body<Publish>,
) -> ApiResult<Json<Value>> {
    if request.properties.keys().chain([&request.tag]).any(|text| text.len() > 255) {
        return Err(ApiError::bad_request("a tag or the name of a property has at most 255 bytes"));
    }
    let mut headers: Table = request.properties.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    if !request.keys.is_empty() {
        headers.insert("KEYS", request.keys.join(" "));
    }
    request.delay_ms.into_iter().for_each(|delay_ms| headers.insert("x-deliver-after", delay_ms));
    let (headers, body, id) =
        (TableBuf::from(&headers), request.payload.into_bytes()?, caller.app.rocketmq.new_message_id());
    let properties = Properties {
        headers: Some(headers.as_table()),
        content_type: str::from_utf8(&body).is_ok().then_some(b"text/plain"),
        message_id: Some(id.as_bytes()),
        delivery_mode: Some(2),
        ..Properties::default()
    };
    let outcome = caller.publish(&vhost, |core, channel| {
        let store = |mut message: Message<'_>| {
            message.envelope.partition = request.partition;
            if core.topic_info(&name)?.spec.is_none() {
                let published = core.publish(channel, &[Target::Exchange(&name)], message, None)?;
                return Ok(json!({
                    "routed": published.routed,
                    "id": id,
                    "number": null,
                    "partition": null,
                    "offset": null,
                }));
            }
            let sent = core.send_to_topic(channel, &name, message)?;
            Ok(json!({
                "routed": true,
                "id": id,
                "number": sent.number.to_string(),
                "partition": sent.partition,
                "offset": sent.offset,
            }))
        };
        junctionmq_amqp::with_published(&request.tag, properties, &body, store).map_err(ApiError::bad_request)?
    });
    outcome.await.map(Json)
}
