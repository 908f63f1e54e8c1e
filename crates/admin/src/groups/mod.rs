//! Those who read topics at their own pace: RocketMQ's consumer groups, and JMS's and STOMP's durable subscribers.

mod pause;
mod reset;

use std::collections::BTreeSet;

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use junctionmq_core::{
    DEAD_LETTER_TOPIC_PREFIX, DeleteIf, Place, RETRY_TOPIC_PREFIX, Recipient, Session, SubscriberInfo,
};
use junctionmq_jms::Durable;
use junctionmq_rocketmq::{ConflictingMember, Member};
use serde_json::{Value, json};

use crate::auth::Caller;
use crate::extract::{Named, Path, Scope};
use crate::list::Listing;
use crate::{ApiError, ApiResult, App, blocking, json};

pub fn routes() -> Router<App> {
    pause::routes()
        .route("/api/groups", get(list))
        .route("/api/groups/{vhost}", get(list))
        .route("/api/groups/{vhost}/{name}", get(show).delete(remove))
        .route("/api/groups/{vhost}/{name}/reset", post(reset::reset))
}

/// What a name under `/api/groups` stands for. No RocketMQ group has a dot in its name.
fn recipient(name: &str) -> Recipient<'_> {
    if Durable::of_queue(name).is_some() { Recipient::Queue(name) } else { Recipient::Group(name) }
}

/// One vhost's groups, being looked at.
struct Survey<'a> {
    caller: &'a Caller,
    vhost: &'a str,
    session: Session<()>,
}

impl<'a> Survey<'a> {
    fn new(caller: &'a Caller, vhost: &'a str) -> ApiResult<Self> {
        Ok(Self { caller, vhost, session: caller.inspect(vhost)? })
    }

    fn summary(&mut self, name: &str) -> ApiResult<Value> {
        let mut group = match Durable::of_queue(name) {
            Some((client_id, subscription)) => {
                let info = self.session.lock().subscriber_info(name)?;
                json!({
                    "kind": "durable",
                    "client_id": client_id,
                    "subscription": subscription,
                    "topics": info.subscription.as_ref().map_or(&[][..], |it| &it.topics),
                    "lag": info.lag,
                    "in_flight": info.in_flight,
                    "consumers": info.consumers.len(),
                    "paused": info.paused,
                    "conflict": false,
                    "dead_letters": 0,
                })
            }
            None => self.consumer_group(name)?,
        };
        json::extend(&mut group, json!({ "vhost": self.vhost, "name": name }));
        Ok(group)
    }

    fn consumer_group(&mut self, name: &str) -> ApiResult<Value> {
        let (consumers, conflict) = self.caller.app.rocketmq.attendance(self.vhost, name);
        let mut core = self.session.lock();
        let (paused, topics) = (core.is_paused(Recipient::Group(name))?, core.topics_of_group(name));
        let progress = Vec::from_iter(topics.iter().flat_map(|topic| core.progress(topic, name)));
        let read = topics.iter().filter(|topic| !topic.starts_with(RETRY_TOPIC_PREFIX));
        let dead_letters = Place::Topic(format!("{DEAD_LETTER_TOPIC_PREFIX}{name}"));
        Ok(json!({
            "kind": "group",
            "client_id": null,
            "subscription": null,
            "topics": read.map(|topic| &**topic).collect::<Value>(),
            "lag": progress.iter().map(|it| it.lag).sum::<u64>(),
            "in_flight": progress.iter().map(|it| it.leased).sum::<u64>(),
            "consumers": consumers,
            "paused": paused,
            "conflict": conflict,
            "dead_letters": core.count_messages(&dead_letters).unwrap_or(0),
        }))
    }

    fn group_details(&mut self, name: &str) -> Value {
        let (rocketmq, mut offsets) = (&self.caller.app.rocketmq, Vec::new());
        let members = rocketmq.members(self.vhost, name);
        let mut topics = BTreeSet::from_iter(self.session.lock().topics_of_group(name));
        topics.extend(members.iter().flat_map(|member| &member.subscriptions).map(|(topic, _)| topic.as_str().into()));
        for topic in &topics {
            let mut core = self.session.lock();
            for it in core.progress(topic, name) {
                let oldest =
                    core.arrival(topic, it.partition, it.offset.unwrap_or(0).max(it.first)).filter(|_| it.lag > 0);
                offsets.push(json!({
                    "topic": &**topic,
                    "partition": it.partition,
                    "offset": it.offset,
                    "end": it.end,
                    "lag": it.lag,
                    "oldest_arrived": oldest,
                }));
            }
        }
        let conflict = rocketmq.conflicts(self.vhost).into_iter().find(|conflict| conflict.group == name);
        let conflict = conflict.map(|it| {
            json!({
                "time": it.time,
                "refused": it.refused,
                "members": it.members.iter().map(rival).collect::<Value>(),
            })
        });
        json!({
            "selector": null,
            "offsets": offsets,
            "members": members.iter().map(member).collect::<Value>(),
            "last_conflict": conflict,
        })
    }
}

fn subscriptions(all: &[(String, String)]) -> Value {
    all.iter().map(|(topic, filter)| json!({ "topic": topic, "filter": filter })).collect()
}

fn member(it: &Member) -> Value {
    let queues: Value =
        it.queues.iter().map(|(topic, partition)| json!({ "topic": topic, "partition": partition })).collect();
    json!({
        "client_id": it.client_id,
        "address": it.address,
        "mode": it.mode,
        "subscriptions": subscriptions(&it.subscriptions),
        "queues": queues,
    })
}

fn rival(it: &ConflictingMember) -> Value {
    let mode = if it.broadcasts { "broadcasting" } else { "clustering" };
    json!({
        "client_id": it.client_id,
        "address": it.address,
        "mode": mode,
        "subscriptions": subscriptions(&it.subscriptions),
        "queues": [],
    })
}

fn durable_details(client_id: &str, info: &SubscriberInfo) -> Value {
    let selector = info.subscription.as_ref().and_then(|it| it.selector.as_ref()).map(|selector| selector.text());
    let topics = info.subscription.iter().flat_map(|it| &it.topics);
    let wishes =
        subscriptions(&Vec::from_iter(topics.map(|topic| (topic.clone(), selector.unwrap_or("*").to_owned()))));
    let members = info.consumers.iter().map(|holder| {
        let address = holder.connection.split(' ').next();
        json!({ "client_id": client_id, "address": address, "mode": "durable", "subscriptions": wishes, "queues": [] })
    });
    json!({ "selector": selector, "offsets": [], "members": members.collect::<Value>(), "last_conflict": null })
}

async fn list(caller: Caller, Path(Scope { vhost }): Path<Scope>, listing: Listing) -> ApiResult<Response> {
    listing
        .respond_with(move || {
            let mut rows = Vec::new();
            for vhost in caller.vhosts(vhost)? {
                let mut survey = Survey::new(&caller, &vhost)?;
                let mut durable = survey.session.lock().shared_queues();
                durable.retain(|queue| Durable::of_queue(queue).is_some());
                durable.sort_unstable();
                let groups = survey.session.lock().groups();
                rows.extend(groups.iter().chain(&durable).filter_map(|name| survey.summary(name).ok()));
            }
            Ok(rows)
        })
        .await
}

async fn show(caller: Caller, Path(Named { vhost, name }): Path<Named>) -> ApiResult<Json<Value>> {
    blocking(move || {
        let mut survey = Survey::new(&caller, &vhost)?;
        let mut group = survey.summary(&name)?;
        let details = match Durable::of_queue(&name) {
            Some((client_id, _)) => durable_details(&client_id, &survey.session.lock().subscriber_info(&name)?),
            None => survey.group_details(&name),
        };
        json::extend(&mut group, details);
        Ok(Json(group))
    })
    .await
}

async fn remove(caller: Caller, Path(Named { vhost, name }): Path<Named>) -> ApiResult<StatusCode> {
    let group = Survey::new(&caller, &vhost)?.summary(&name)?;
    if group["consumers"] != 0 {
        return Err(ApiError::conflict(format!("'{name}' has members online; stop them first")));
    }
    caller.act(&vhost, |core| match recipient(&name) {
        Recipient::Queue(queue) => core.delete_queue(queue, DeleteIf { unused: true, empty: false }).map(drop),
        Recipient::Group(group) => core.delete_group(group),
    })?;
    caller.app.rocketmq.forget_group(&vhost, &name);
    caller.audit("group.delete", Some(&vhost), &name, json!({ "lag": group["lag"] })).await?;
    Ok(StatusCode::NO_CONTENT)
}
