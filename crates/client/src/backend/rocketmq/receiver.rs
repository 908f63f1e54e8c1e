//! Joins a consumer group, and keeps a reader on each queue that falls to this member.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use junctionmq_rocketmq::wire::code::request::{CONSUMER_CONNECTIONS, MEMBERS, MEMBERS_CHANGED};
use junctionmq_rocketmq::wire::code::response::SUCCESS;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::cluster::{Cluster, Queue, SOON, parse};
use super::dialect::{RETRY_PREFIX, Request, qualified, unqualified};
use super::queue::Reader;
use crate::Result;
use crate::backend::{Intake, Source};
use crate::config::Allocation;
use crate::engine::Running;
use crate::stamps::now_ms;
use crate::tags::{Subscription, Tags, describe, java_hash};

/// Brokers tell of every change in a group. This is for a notice that was lost.
const REBALANCE_PERIOD: Duration = Duration::from_secs(20);
/// What the last owner of a queue gets to finish and commit, so that a rebalance seldom repeats a message.
const HANDOVER: Duration = Duration::from_millis(500);

/// A topic as the broker knows it, and one of its queues.
type Place = (String, Queue);

struct Receiver {
    cluster: Arc<Cluster>,
    intake: Arc<Intake>,
    /// By the names that the broker knows, with the group's retry topic.
    topics: Subscription,
    version: u64,
    changed: Arc<Notify>,
    /// Where a broadcast begins in the queues that were there at the start.
    starts: HashMap<Place, u64>,
    /// What stops each reader. One stays here until it has ended.
    readers: HashMap<Place, CancellationToken>,
    tasks: JoinSet<Place>,
}

pub async fn open(intake: Arc<Intake>) -> Result<Running> {
    let Source::Topics(subscription) = &intake.source else { unreachable!("RocketMQ brings its checks to the sender") };
    let (entry, changed) = (&intake.entry, Arc::new(Notify::new()));
    let changes = changed.clone();
    let cluster = Cluster::open(entry.clone(), move |_, frame| {
        if frame.is_none_or(|frame| frame.code == MEMBERS_CHANGED) {
            changes.notify_one();
        }
    });
    let cluster = cluster.await?;
    let mut topics: Subscription =
        subscription.iter().map(|(topic, tags)| (qualified(&entry.broker, topic), tags.clone())).collect();
    for topic in topics.keys() {
        cluster.route(topic, SOON).await?;
    }
    if entry.refuse_conflicts {
        compare(&cluster, &intake, subscription).await?;
    }
    if !entry.broadcast {
        topics.insert(format!("{RETRY_PREFIX}{}", cluster.group), Tags::All);
    }
    let (starts, readers, tasks) = Default::default();
    let mut receiver = Receiver { cluster, intake, topics, version: now_ms(), changed, starts, readers, tasks };
    receiver.join().await?;
    Ok(Box::pin(async move {
        let (cluster, closing) = (receiver.cluster.clone(), receiver.intake.closing.clone());
        tokio::select! {
            () = receiver.keep_balanced() => {}
            () = cluster.stay_registered() => {}
            () = closing.cancelled() => {}
        }
        receiver.readers.values().for_each(CancellationToken::cancel);
        receiver.tasks.join_all().await;
        cluster.unregister("consumerGroup").await;
        Ok(())
    }))
}

/// Asks the first broker that knows the group what its running members subscribe to.
async fn compare(cluster: &Cluster, intake: &Intake, ours: &Subscription) -> Result<()> {
    let request = Request::new(CONSUMER_CONNECTIONS).with("consumerGroup", &cluster.group);
    for broker in cluster.brokers() {
        let response = cluster.call(&broker, &request).await.ok().filter(|response| response.code == SUCCESS);
        let Some(group) = response.and_then(|response| parse::<Value>(&response).ok()) else { continue };
        let table = group["subscriptionTable"].as_object().into_iter().flatten();
        let theirs: BTreeMap<_, _> = table
            .filter(|(topic, _)| !topic.starts_with(RETRY_PREFIX))
            .map(|(topic, data)| (unqualified(&intake.entry.broker, topic), data["subString"].as_str().unwrap_or("*")))
            .map(|(topic, text)| (topic, Tags::parse(text).unwrap_or_else(|_| Tags::AnyOf([text.to_owned()].into()))))
            .collect();
        let has_members = group["connectionSet"].as_array().is_some_and(|members| !members.is_empty());
        return match (group["messageModel"] == "BROADCASTING", intake.entry.broadcast) {
            _ if !has_members || theirs.is_empty() => Ok(()),
            (true, true) => Ok(()),
            (false, false) if theirs == *ours => Ok(()),
            (false, false) => Err(intake.conflict(ours, describe(&theirs))),
            (true, false) => Err(intake.conflict(ours, "everything by broadcast")),
            (false, true) => Err(intake.conflict(ours, "a share, not a broadcast")),
        };
    }
    Ok(())
}

/// The queues of the member at `place` among `members`, as RocketMQ's Java client divides them.
fn share<T>(queues: &[T], place: usize, members: usize, allocation: Allocation) -> impl Iterator<Item = &T> {
    let (each, extra) = (queues.len() / members, queues.len() % members);
    match allocation {
        Allocation::Average => queues.iter().skip(place * each + place.min(extra)).step_by(1),
        Allocation::Circle => queues.iter().skip(place).step_by(members),
    }
    .take(each + usize::from(place < extra))
}

impl Receiver {
    /// Registers, and fixes where the group begins in each queue. A queue that comes later is read from its start.
    async fn join(&mut self) -> Result<()> {
        let describe = |(topic, tags): (&String, &Tags)| {
            json!({
                "topic": topic,
                "expressionType": "TAG",
                "subString": tags.to_string(),
                "tagsSet": tags.named(),
                "codeSet": Vec::from_iter(tags.named().into_iter().map(java_hash)),
                "subVersion": self.version,
                "classFilterMode": false,
            })
        };
        let consumer = json!({
            "groupName": self.cluster.group,
            "consumeType": "CONSUME_PASSIVELY",
            "messageModel": if self.intake.entry.broadcast { "BROADCASTING" } else { "CLUSTERING" },
            "consumeFromWhere": "CONSUME_FROM_LAST_OFFSET",
            "subscriptionDataSet": Vec::from_iter(self.topics.iter().map(describe)),
            "unitMode": false,
        });
        self.cluster.present_as(json!([]), json!([consumer]));
        self.cluster.register().await?;
        for topic in self.topics.keys().filter(|topic| !topic.starts_with(RETRY_PREFIX)) {
            let queues = self.cluster.route(topic, Duration::ZERO).await?;
            if queues.is_none() {
                tracing::warn!(topic, "the topic does not exist yet, and will be read once it does");
            }
            for queue in queues.iter().flat_map(|queues| &queues.readable) {
                let place = (topic.clone(), queue.clone());
                self.starts.insert(place.clone(), self.reader(&place).fix_start().await?);
            }
        }
        Ok(())
    }

    fn reader(&self, place @ (topic, queue): &Place) -> Reader {
        Reader {
            cluster: self.cluster.clone(),
            jobs: self.intake.jobs.clone(),
            topic: topic.clone(),
            queue: queue.clone(),
            expression: self.topics[topic].to_string(),
            version: self.version,
            start: self.starts.get(place).copied().unwrap_or(0),
        }
    }

    async fn keep_balanced(&mut self) {
        let period = REBALANCE_PERIOD.min(self.intake.entry.broker.route_interval).max(SOON);
        loop {
            let mut is_complete = true;
            for topic in Vec::from_iter(self.topics.keys().cloned()) {
                match self.own_queues(&topic).await {
                    Ok(Some((queues, is_shared))) => self.assign(&topic, queues, is_shared),
                    Ok(None) => is_complete = false,
                    Err(error) => {
                        tracing::debug!(topic, %error, "cannot rebalance");
                        is_complete = false;
                    }
                }
            }
            tokio::select! {
                _ = timeout(if is_complete { period } else { SOON }, self.changed.notified()) => {}
                Some(ended) = self.tasks.join_next() => drop(self.readers.remove(&ended.expect("a reader does not panic"))),
            }
            // Changes come in bursts.
            sleep(Duration::from_millis(20)).await;
            while let Some(Ok(ended)) = self.tasks.try_join_next() {
                self.readers.remove(&ended);
            }
        }
    }

    /// With whether the group has other members. Nothing while the topic is missing, or the broker does not list us.
    async fn own_queues(&self, topic: &str) -> Result<Option<(Vec<Queue>, bool)>> {
        let Some(queues) = self.cluster.route(topic, SOON).await? else { return Ok(None) };
        let (entry, queues) = (&self.intake.entry, &queues.readable);
        if entry.broadcast {
            return Ok(Some((queues.clone(), false)));
        }
        let mut brokers = Vec::from_iter(queues.iter().map(|queue| &queue.broker));
        brokers.dedup();
        for broker in brokers {
            let request = Request::new(MEMBERS).with("consumerGroup", &self.cluster.group).with("bname", broker);
            let Ok(list) = self.cluster.call(broker, &request).await.and_then(|list| parse::<Value>(&list.success()?))
            else {
                continue;
            };
            let mut members =
                Vec::from_iter(list["consumerIdList"].as_array().into_iter().flatten().filter_map(Value::as_str));
            members.sort_unstable();
            if let Some(place) = members.iter().position(|member| *member == self.cluster.client_id) {
                return Ok(Some((
                    share(queues, place, members.len(), entry.allocation).cloned().collect(),
                    members.len() > 1,
                )));
            }
        }
        Ok(None)
    }

    fn assign(&mut self, topic: &str, queues: Vec<Queue>, is_shared: bool) {
        let lost = self.readers.iter().filter(|((of, queue), _)| of == topic && queues.binary_search(queue).is_err());
        lost.for_each(|(_, stop)| stop.cancel());
        for place in queues.into_iter().map(|queue| (topic.to_owned(), queue)) {
            if !self.readers.contains_key(&place) {
                let (reader, stop) = (self.reader(&place), CancellationToken::new());
                self.readers.insert(place.clone(), stop.clone());
                self.tasks.spawn(tracing::Instrument::in_current_span(async move {
                    let _ = timeout(if is_shared { HANDOVER } else { Duration::ZERO }, stop.cancelled()).await;
                    reader.run(&stop).await;
                    place
                }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(queues: usize, members: usize, allocation: Allocation) -> Vec<Vec<usize>> {
        let queues = Vec::from_iter(0..queues);
        (0..members).map(|place| share(&queues, place, members, allocation).copied().collect()).collect()
    }

    #[test]
    fn queues_are_divided_in_runs_or_in_turns() {
        assert_eq!(shares(8, 3, Allocation::Average), [vec![0, 1, 2], vec![3, 4, 5], vec![6, 7]]);
        assert_eq!(shares(8, 3, Allocation::Circle), [vec![0, 3, 6], vec![1, 4, 7], vec![2, 5]]);
    }

    #[test]
    fn every_queue_has_one_owner() {
        for (queues, members) in (0..20).flat_map(|queues| (1..20).map(move |members| (queues, members))) {
            for allocation in [Allocation::Average, Allocation::Circle] {
                let mut owned = shares(queues, members, allocation).concat();
                owned.sort_unstable();
                assert_eq!(owned, Vec::from_iter(0..queues));
            }
        }
    }
}
