//! The offsets of queues, and how far groups have come in them.

use std::collections::BTreeSet;
use std::sync::Arc;

use junctionmq_core::PartitionInfo;
use serde_json::{Value, json};

use super::batch::{Answer, Batch};
use super::request::{Request, Response};
use super::routes::queue_json;
use crate::rules::{Refusal, names, topics};
use crate::wire::code::request::{EARLIEST_TIME, MIN_OFFSET};
use crate::wire::code::response::{NO_GROUP, NOT_FOUND};
use crate::wire::fastjson;

impl Batch<'_> {
    pub fn query_offset(&mut self, request: &Request<'_>) -> Answer {
        let (topic, group, queue) = (request.topic()?, request.group()?, request.number("queueId")?);
        let starts_at_zero = request.get("setZeroIfNotFound") != Some("false")
            && self.core.partition(topic, queue).is_ok_and(|bounds| bounds.end > 0 && topics::is_young(bounds));
        let offset = self.core.group_offset(topic, group, queue).or(starts_at_zero.then_some(0));
        let missing = || Refusal::new(NOT_FOUND, format!("group {group} has no offset in queue {queue} of {topic}"));
        Ok(Response::ok().field("offset", offset.ok_or_else(missing)?))
    }

    pub fn commit_offset(&mut self, request: &Request<'_>) -> Answer {
        let (topic, group, queue) = (request.topic()?, request.group()?, request.number("queueId")?);
        let offset = request.number("commitOffset")?;
        // A consumer that has not heard of a reset yet would undo it.
        if !self.state.registry.lock().resets.contains_key(&(group.to_owned(), topic.to_owned(), queue)) {
            self.core.commit_offset(topic, group, queue, offset)?;
        }
        Ok(Response::ok())
    }

    /// As in RocketMQ, a queue that does not exist is empty. Tools ask about retry topics that were never used.
    fn bounds(&mut self, request: &Request<'_>) -> Result<PartitionInfo, Refusal> {
        Ok(self.core.partition(request.topic()?, request.number("queueId")?).unwrap_or_default())
    }

    pub fn queue_bound(&mut self, request: &Request<'_>) -> Answer {
        let bounds = self.bounds(request)?;
        Ok(match request.head().code {
            EARLIEST_TIME => Response::ok().field("timestamp", bounds.first_arrived.map_or(-1, u64::cast_signed)),
            MIN_OFFSET => Response::ok().field("offset", bounds.first),
            _ => Response::ok().field("offset", bounds.end),
        })
    }

    pub fn offset_by_time(&mut self, request: &Request<'_>) -> Answer {
        let (topic, queue, first) = (request.topic()?, request.number("queueId")?, self.bounds(request)?.first);
        let time = request.number::<i64>("timestamp")?.max(0).cast_unsigned();
        let mut at = |time| self.core.offset_at(topic, queue, time).unwrap_or(first);
        let wants_last_until = request.get("boundaryType").is_some_and(|kind| kind.eq_ignore_ascii_case("upper"));
        let offset = if wants_last_until { at(time + 1).saturating_sub(1).max(first) } else { at(time) };
        Ok(Response::ok().field("offset", offset))
    }

    /// Stores the new offsets at once. Each consumer hears of its own from its waiting or its next pull.
    pub fn reset_offsets(&mut self, request: &Request<'_>) -> Answer {
        let (topic, group) = (request.topic()?, names::check_group(request.text("group")?)?);
        let queues = topics::require(&mut self.core, self.state.rocketmq.settings(), topic)?.read_partitions;
        self.core.group(group).ok_or_else(|| Refusal::new(NO_GROUP, format!("group {group} does not exist")))?;
        let one_queue = request.optional::<i32>("queueId")?.is_some_and(|id| id >= 0);
        let ids = if one_queue { vec![request.number("queueId")?] } else { Vec::from_iter(0..queues) };
        let given = request.optional::<i64>("offset")?.and_then(|offset| offset.try_into().ok()).filter(|_| one_queue);
        let mut table = Vec::new();
        for queue in ids {
            let offset = self.reset_target(topic, queue, given, request.number("timestamp")?)?;
            self.core.commit_offset(topic, group, queue, offset)?;
            self.state.registry.lock().note_reset(group, topic, queue, offset);
            table.push((queue_json(topic, queue), offset.into()));
        }
        self.core.audit("group.reset", group, [("topic", topic)].into());
        Ok(offset_table(table))
    }

    /// The `given` offset, or else the one at `time`; a negative time is the queue's end.
    fn reset_target(&mut self, topic: &str, queue: u16, given: Option<u64>, time: i64) -> Result<u64, Refusal> {
        let PartitionInfo { first, end, .. } = self.core.partition(topic, queue)?;
        match (given, time.try_into()) {
            (Some(offset), _) if (first..=end).contains(&offset) => Ok(offset),
            (Some(offset), _) => {
                Err(Refusal::invalid(format!("offset {offset} is outside the queue's {first} to {end}")))
            }
            (None, Ok(time)) => Ok(self.core.offset_at(topic, queue, time)?),
            (None, Err(_)) => Ok(end),
        }
    }

    pub fn topic_status(&mut self, request: &Request<'_>) -> Answer {
        let topic = request.topic()?;
        let spec = topics::describe(&mut self.core, self.state.rocketmq.settings(), topic)?;
        Ok(offset_table((0..spec.read_partitions.max(spec.write_partitions)).map(|queue| {
            let PartitionInfo { first, end, last_arrived, .. } = self.core.partition(topic, queue).unwrap_or_default();
            let status =
                json!({"minOffset": first, "maxOffset": end, "lastUpdateTimestamp": last_arrived.unwrap_or(0)});
            (queue_json(topic, queue), status)
        })))
    }

    pub fn consumer_progress(&mut self, request: &Request<'_>) -> Answer {
        let group = request.group()?;
        let named =
            ["topicList", "topic"].into_iter().find_map(|field| request.get(field).filter(|text| !text.is_empty()));
        let topics: BTreeSet<Arc<str>> = match named {
            Some(list) => list.split(';').map(Arc::from).collect(),
            None => self.core.topics_of_group(group).into_iter().collect(),
        };
        let mut table = Vec::new();
        for topic in &topics {
            for queue in 0..self.core.topic(topic).map_or(0, |spec| spec.read_partitions) {
                let (bounds, offset) =
                    (self.core.partition(topic, queue)?, self.core.group_offset(topic, group, queue).unwrap_or(0));
                let time = offset.checked_sub(1).and_then(|last| self.core.arrival(topic, queue, last)).unwrap_or(0);
                let progress = json!({"brokerOffset": bounds.end, "consumerOffset": offset, "pullOffset": offset, "lastTimestamp": time});
                table.push((queue_json(topic, queue), progress));
            }
        }
        let registry = self.state.registry.lock();
        let [_, rate, _] =
            registry.delivered_by_group.get(group).map(|meter| meter.rates(self.core.now())).unwrap_or_default();
        Ok(Response::with_body(format!(r#"{{"consumeTps":{rate:.2},"offsetTable":{}}}"#, fastjson::map(table))))
    }

    pub fn topic_groups(&mut self, request: &Request<'_>) -> Answer {
        let (topic, registry) = (request.topic()?, self.state.registry.lock());
        let stored = self.core.groups_of_topic(topic);
        let groups: BTreeSet<_> =
            stored.iter().map(|name| &**name).chain(registry.members.groups_of_topic(topic)).collect();
        Ok(Response::with_body(json!({"groupList": groups})))
    }

    pub fn group_topics(&mut self, request: &Request<'_>) -> Answer {
        let topics = self.core.topics_of_group(names::check_group(request.text("group")?)?);
        Ok(super::routes::topic_list(topics.iter().map(|name| &**name)))
    }
}

fn offset_table(entries: impl IntoIterator<Item = (Value, Value)>) -> Response {
    Response::with_body(format!(r#"{{"offsetTable":{}}}"#, fastjson::map(entries)))
}
