//! Creating, describing and deleting topics and consumer groups.

use std::time::Duration;

use junctionmq_core::TopicSpec;
use junctionmq_message::{Table, Value as Stored};
use serde_json::{Map, Value, json};

use super::batch::{Answer, Batch};
use super::request::{Members, Request, Response, parse};
use super::routes::{READ, WRITE, data_version, permission};
use crate::rules::groups::Group;
use crate::rules::topics::{RETENTION_BYTES, RETENTION_MS};
use crate::rules::{Refusal, excerpt, names, topics};
use crate::wire::code::request::PUT_VALUE;
use crate::wire::code::response::{NO_GROUP, NOT_FOUND, NOT_SUPPORTED};
use crate::wire::within;

/// Among a topic's attributes, what tools set apart from them. No attribute's name has a comma.
const IS_ORDERED: &str = ",order";
const ORDER_CONFIG: &str = ",orderConf";
/// The only kind of value that tools store in the name server. With one broker it changes nothing.
const ORDER_NAMESPACE: &str = "ORDER_TOPIC_CONFIG";
const MAX_ATTRIBUTES: usize = 64;
const MAX_SETTING_BYTES: usize = 4096;

impl Batch<'_> {
    pub fn update_topic(&mut self, request: &Request<'_>) -> Answer {
        let topic = names::check_changeable(request.text("topic")?)?;
        let mut spec = self.core.topic(topic).cloned().unwrap_or_else(|| TopicSpec::new(1));
        (spec.read_partitions, spec.write_partitions) =
            (request.number("readQueueNums")?, request.number("writeQueueNums")?);
        let perm @ 0..8 = request.number::<u8>("perm")? else { return Err(Refusal::invalid("perm is more than 7")) };
        (spec.readable, spec.writable) = (perm & READ != 0, perm & WRITE != 0);
        spec.attributes.insert(IS_ORDERED, request.is("order"));
        change_attributes(&mut spec.attributes, request.get("attributes").unwrap_or_default())?;
        let limit = |name| spec.attributes.get(name).map(|value| parse::<u64>(name, &value.to_string())).transpose();
        (spec.max_age, spec.max_bytes) = (limit(RETENTION_MS)?.map(Duration::from_millis), limit(RETENTION_BYTES)?);
        let detail =
            [("read_queues", spec.read_partitions), ("write_queues", spec.write_partitions), ("perm", perm.into())];
        self.core.declare_topic(topic, spec)?;
        self.core.audit("topic.put", topic, detail.map(|(name, number)| (name, i64::from(number))).into());
        Ok(Response::ok())
    }

    pub fn delete_topic(&mut self, request: &Request<'_>) -> Answer {
        let topic = names::check_changeable(request.text("topic")?)?;
        self.core.delete_topic(topic)?;
        self.state.registry.lock().forget_topic(topic);
        Ok(Response::ok())
    }

    pub fn topic_config(&mut self, request: &Request<'_>) -> Answer {
        self.topic_json(request.topic()?).map(Response::with_body)
    }

    pub fn all_topic_configs(&mut self) -> Answer {
        let names = topics::all(&mut self.core, self.state.rocketmq.settings());
        let table: Result<Map<_, _>, Refusal> =
            names.iter().map(|name| Ok((name.to_string(), self.topic_json(name)?))).collect();
        Ok(Response::with_body(json!({"topicConfigTable": table?, "dataVersion": data_version()})))
    }

    fn topic_json(&mut self, topic: &str) -> Result<Value, Refusal> {
        let spec = topics::describe(&mut self.core, self.state.rocketmq.settings(), topic)?;
        let attributes = spec.attributes.iter().filter(|(name, _)| !name.contains(','));
        Ok(json!({
            "topicName": topic,
            "readQueueNums": spec.read_partitions,
            "writeQueueNums": spec.write_partitions,
            "perm": permission(topic, &spec),
            "topicFilterType": "SINGLE_TAG",
            "topicSysFlag": 0,
            "order": spec.attributes.get(IS_ORDERED) == Some(&true.into()),
            "attributes": attributes.map(|(name, value)| (name, value.to_string())).collect::<Value>(),
        }))
    }

    pub fn get_order_config(&mut self, request: &Request<'_>) -> Answer {
        let value = self.core.topic(order_topic(request)?).and_then(|spec| spec.attributes.get(ORDER_CONFIG));
        let value = value.ok_or_else(|| Refusal::new(NOT_FOUND, "the topic has no order configuration"))?;
        Ok(Response::ok().field("value", value))
    }

    pub fn set_order_config(&mut self, request: &Request<'_>) -> Answer {
        let topic = order_topic(request)?;
        if request.head().code != PUT_VALUE && self.core.topic(topic).is_none() {
            return Ok(Response::ok());
        }
        let mut spec = topics::require(&mut self.core, self.state.rocketmq.settings(), topic)?.clone();
        spec.attributes.remove(ORDER_CONFIG);
        if request.head().code == PUT_VALUE {
            spec.attributes.insert(ORDER_CONFIG, setting_text(request.text("value")?)?);
        }
        self.core.declare_topic(topic, spec)?;
        Ok(Response::ok())
    }

    pub fn update_group(&mut self, request: &Request<'_>) -> Answer {
        let body = request.json()?;
        let name = names::check_group(body.text("groupName")?)?;
        let mut settings = self.core.group(name).cloned().unwrap_or_default();
        for (key, default) in group_defaults() {
            match (&body[&key], default) {
                (Value::Null, _) => drop(settings.remove(&key)),
                (Value::Bool(flag), Value::Bool(_)) => settings.insert(&key, *flag),
                (_, Value::Number(_)) => settings.insert(&key, body.number::<i64>(&key)?),
                (object @ Value::Object(_), Value::Object(_)) => {
                    settings.insert(&key, setting_text(&object.to_string())?)
                }
                _ => return Err(Refusal::invalid(format!("{key} has the wrong type"))),
            }
        }
        let group = Group::read(&settings);
        self.core.declare_group(name, settings)?;
        self.core.audit("group.put", name, Table::new());
        // Tools find a group's broker by the route of this topic.
        group.ensure_retry_topic(&mut self.core, name)?;
        Ok(Response::ok())
    }

    pub fn delete_group(&mut self, request: &Request<'_>) -> Answer {
        let name = names::check_group(request.text("groupName")?)?;
        self.core.delete_group(name)?;
        self.state.registry.lock().forget_group(name);
        Ok(Response::ok())
    }

    pub fn group_config(&mut self, request: &Request<'_>) -> Answer {
        let name = names::check_group(request.text("group")?)?;
        let settings =
            self.core.group(name).ok_or_else(|| Refusal::new(NO_GROUP, format!("group {name} does not exist")))?;
        Ok(Response::with_body(group_json(name, settings)))
    }

    pub fn all_group_configs(&mut self) -> Response {
        let names = self.core.groups();
        let table: Value =
            names.iter().filter_map(|name| Some((&**name, group_json(name, self.core.group(name)?)))).collect();
        Response::with_body(json!({"subscriptionGroupTable": table, "dataVersion": data_version()}))
    }
}

/// Applies changes such as `+message.type=FIFO,-retention.ms`.
fn change_attributes(attributes: &mut Table, changes: &str) -> Result<(), Refusal> {
    for change in setting_text(changes)?.split(',').filter(|change| !change.is_empty()) {
        match (change.strip_prefix('+').and_then(|rest| rest.split_once('=')), change.strip_prefix('-')) {
            (Some((name, value)), _) => attributes.insert(name, value),
            (_, Some(name)) => drop(attributes.remove(name)),
            _ => return Err(Refusal::invalid(format!("{:?} is neither +name=value nor -name", excerpt(change)))),
        }
    }
    let fits = attributes.iter().filter(|(name, _)| !name.contains(',')).count() <= MAX_ATTRIBUTES;
    fits.then_some(()).ok_or_else(|| Refusal::invalid(format!("a topic has at most {MAX_ATTRIBUTES} attributes")))
}

fn setting_text(text: &str) -> Result<&str, Refusal> {
    Ok(within("a setting", text.len(), MAX_SETTING_BYTES).and(Ok(text))?)
}

fn order_topic<'a>(request: &'a Request<'_>) -> Result<&'a str, Refusal> {
    if request.text("namespace")? != ORDER_NAMESPACE {
        return Err(Refusal::new(NOT_SUPPORTED, format!("the name server keeps values of {ORDER_NAMESPACE} only")));
    }
    names::check_topic(request.text("key")?)
}

/// The settings that a group keeps, with their defaults. The broker acts on those that [`Group`] reads.
fn group_defaults() -> Map<String, Value> {
    let Group { may_consume, may_broadcast, is_ordered, is_told_of_changes, retry_queues, max_retries } =
        Group::read(&Table::new());
    let defaults = [
        ("consumeEnable", json!(may_consume)),
        ("consumeBroadcastEnable", json!(may_broadcast)),
        ("consumeMessageOrderly", json!(is_ordered)),
        ("notifyConsumerIdsChangedEnable", json!(is_told_of_changes)),
        ("retryQueueNums", json!(retry_queues)),
        ("retryMaxTimes", json!(max_retries)),
        ("consumeFromMinEnable", json!(true)),
        ("brokerId", json!(0)),
        ("whichBrokerWhenConsumeSlowly", json!(1)),
        ("consumeTimeoutMinute", json!(15)),
        ("groupRetryPolicy", json!({"type": "CUSTOMIZED"})),
    ];
    defaults.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn group_json(name: &str, settings: &Table) -> Value {
    let mut config = group_defaults();
    for (key, value) in &mut config {
        match settings.get(key) {
            Some(Stored::Text(object)) => *value = serde_json::from_str(object).unwrap_or_default(),
            Some(stored) => *value = stored.to_json(),
            None => {}
        }
    }
    config.insert("groupName".to_owned(), name.into());
    config.into()
}
