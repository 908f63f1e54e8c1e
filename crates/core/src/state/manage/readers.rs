//! Describes topics, and how far their groups and subscribers have come.

use std::sync::Arc;

use crate::model::topic::REDRIVE_LANE;
use crate::state::{Core, SessionId};
use crate::{Error, Progress, SubscriberInfo, TopicInfo};

impl Core {
    pub fn topic_candidates(&self, session: SessionId) -> Vec<Arc<str>> {
        let Ok(names) = self.namespace_of(session).map(|id| &self.model.namespaces[&id]) else { return Vec::new() };
        let exchanges = names.exchanges.keys().filter(|name| !names.topics.contains_key(*name));
        names.topics.keys().chain(exchanges).cloned().collect()
    }

    pub fn topic_info(&self, session: SessionId, name: &str) -> Result<TopicInfo, Error> {
        let namespace = self.namespace_of(session)?;
        let (names, mut info) = (&self.model.namespaces[&namespace], TopicInfo::default());
        names.subscribers.visit(name, |queue| info.subscribers.push(self.model.queues[&queue].name.clone()));
        info.subscribers.sort_unstable();
        info.subscribers.dedup();
        let (id, spec) = match self.find_topic(namespace, name) {
            Ok(found) => found,
            Err(missing) => {
                let exchange = names.exchanges.get(name).map(|id| &self.model.exchanges[id].spec);
                let is_topic = |kind: &str| kind == "topic" && !name.starts_with("amq.");
                let serves = exchange.is_some_and(|spec| is_topic(&spec.kind) || !info.subscribers.is_empty());
                return if serves { Ok(info) } else { Err(missing) };
            }
        };
        let topic = &self.model.queues[&id];
        Ok(TopicInfo {
            spec: Some(spec.clone()),
            messages: topic.ready(),
            message_bytes: topic.lanes.iter().map(|lane| lane.ready_bytes).sum(),
            published: topic.lanes.iter().map(|lane| lane.end).sum(),
            max_age_ms: topic.rules.max_age_ms,
            max_bytes: topic.rules.max_bytes,
            groups: self.model.cursors(id).iter().map(|cursor| self.model.queues[cursor].name.clone()).collect(),
            ..info
        })
    }

    pub fn progress(&self, session: SessionId, reading: (&str, &str)) -> Vec<Progress> {
        let topic = self.namespace_of(session).and_then(|namespace| self.find_topic(namespace, reading.0));
        let Ok((topic, spec)) = topic else { return Vec::new() };
        let cursor = self.find_cursor(session, reading).map(|id| &self.model.queues[&id]);
        let lane_of = |id| cursor.and_then(|cursor| cursor.used_lane(id));
        let redriven = lane_of(REDRIVE_LANE).map_or(0, |lane| lane.ready);
        let describe = |partition| {
            let ((first, end), lane) = (self.extent(topic, partition), lane_of(partition));
            let (next, leased) = lane.map_or((0, 0), |lane| (lane.end, lane.ready));
            let stored = self.model.queues[&topic].used_lane(partition).map_or(0, |lane| lane.ready);
            let unread = stored.min(end - next.clamp(first, end));
            let offset = lane.map(|lane| lane.next_live(0).unwrap_or(lane.end));
            let lag = unread + leased + if partition == 0 { redriven } else { 0 };
            Progress { partition, offset, first, end, lag, leased }
        };
        (0..spec.read_partitions).map(describe).collect()
    }

    pub fn subscriber_info(&self, session: SessionId, name: &str) -> Result<SubscriberInfo, Error> {
        let id = self.find_queue(self.namespace_of(session)?, name)?;
        let (queue, lag) = (&self.model.queues[&id], self.depth(id));
        let consumers = self.desks.get(&id).into_iter().flat_map(|desk| &desk.consumers);
        Ok(SubscriberInfo {
            subscription: queue.subscription.clone(),
            lag,
            in_flight: lag - queue.ready(),
            consumers: consumers.map(|id| self.holder(self.consumers[id].session, Some(*id))).collect(),
            paused: self.model.is_paused(id),
        })
    }
}
