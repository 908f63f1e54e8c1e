//! Heartbeats, the members of groups, and their queue locks.

use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_core::{Resource, Right};
use junctionmq_message::{Table, Timestamp};
use serde_json::{Map, Value, json};

use super::batch::{Answer, Batch};
use super::request::{Members, Request, Response};
use super::routes::queue_json;
use super::{SILENCE_LIMIT, State};
use crate::rules::filter::Expression;
use crate::rules::groups::Group;
use crate::rules::{Refusal, names, topics};
use crate::shared::{Consumer, Peer, Subscription};
use crate::wire::code::response::{GROUP_OFFLINE, SYSTEM_ERROR};
use crate::wire::within;

/// The most consumer groups, and the most producer groups, that one connection is in.
const MAX_GROUPS: usize = 4096;
/// The most that one connection's subscriptions take, and what each counts for beside its text.
const MAX_SUBSCRIPTION_BYTES: usize = 4 << 20;
const BYTES_PER_SUBSCRIPTION: usize = 256;
const MODELS: [&str; 2] = ["BROADCASTING", "CLUSTERING"];
const CONSUME_TYPES: [&str; 3] = ["CONSUME_ACTIVELY", "CONSUME_PASSIVELY", "CONSUME_POP"];
const STARTS: [&str; 6] = [
    "CONSUME_FROM_LAST_OFFSET",
    "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
    "CONSUME_FROM_MIN_OFFSET",
    "CONSUME_FROM_MAX_OFFSET",
    "CONSUME_FROM_FIRST_OFFSET",
    "CONSUME_FROM_TIMESTAMP",
];

/// What a connection has put in the registry, and takes out when it ends. Each group has the time it was last named.
#[derive(Default)]
pub struct Memberships {
    peer: Option<Peer>,
    consumers: HashMap<String, Timestamp>,
    producers: HashMap<String, Timestamp>,
    /// What its subscriptions take in each consumer group, and in all.
    bytes: HashMap<String, usize>,
    total_bytes: usize,
}

impl Memberships {
    /// Counts the subscriptions of a group, in place of those that it had.
    fn charge(&mut self, group: &str, subscriptions: &[Value]) -> Result<(), Refusal> {
        let size = |data: &Value| BYTES_PER_SUBSCRIPTION + data.text("subString").map_or(0, str::len);
        let bytes: usize = subscriptions.iter().map(size).sum();
        let total = self.total_bytes - self.bytes.get(group).unwrap_or(&0) + bytes;
        self.total_bytes = within("the list of this connection's subscriptions", total, MAX_SUBSCRIPTION_BYTES)?;
        self.bytes.insert(group.to_owned(), bytes);
        Ok(())
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let (own, members) = (&self.memberships, &mut self.registry.lock().members);
        own.peer.iter().for_each(|peer| members.remove_client(peer));
        own.consumers.keys().for_each(|group| members.leave(group, self.number));
        own.producers.keys().for_each(|group| members.remove_producer(group, self.number));
    }
}

impl Batch<'_> {
    /// A refused group does not keep the client out of its other groups; the response names the first refusal.
    pub fn heartbeat(&mut self, request: &Request<'_>) -> Answer {
        let body = request.json()?;
        let peer = self.introduce(request, names::check_client_id(body.text("clientID")?)?);
        let mut outcome = Ok(());
        for producer in body.list("producerDataSet") {
            outcome = outcome.and(self.join_producers(producer, &peer));
        }
        for consumer in body.list("consumerDataSet") {
            outcome = outcome.and(self.join_consumers(consumer, &peer));
        }
        // Without `IS_SUPPORT_HEART_BEAT_V2` in the response, a client puts its subscriptions in every heartbeat.
        outcome.and(self.leave_forgotten_groups()).and(Ok(Response::ok()))
    }

    fn introduce(&mut self, request: &Request<'_>, client_id: &str) -> Peer {
        let (head, state) = (request.head(), &mut *self.state);
        let peer = Peer {
            connection: state.number,
            client_id: client_id.into(),
            address: state.client.peer(),
            language: head.language,
            version: head.version,
            mailbox: state.mailbox.clone(),
        };
        state.relays.encoding = head.encoding;
        let properties = [("connection_name", client_id), ("platform", head.language.name())];
        self.core.describe_client(properties.into(), Table::new());
        let members = &mut state.registry.lock().members;
        state.memberships.peer.replace(peer.clone()).iter().for_each(|earlier| members.remove_client(earlier));
        members.add_client(&peer);
        peer
    }

    fn join_producers(&mut self, data: &Value, peer: &Peer) -> Result<(), Refusal> {
        let group = names::check_group(data.text("groupName")?)?;
        self.serve_checks(group)?;
        self.state.registry.lock().members.add_producer(group, peer.clone());
        Ok(())
    }

    /// Has this connection take its turn of the checks of a producer group's half messages.
    pub fn serve_checks(&mut self, group: &str) -> Result<(), Refusal> {
        note(&mut self.state.memberships.producers, group, self.core.now())?;
        Ok(self.core.serve_checks(self.state.channel, group, true)?)
    }

    fn join_consumers(&mut self, data: &Value, peer: &Peer) -> Result<(), Refusal> {
        let (name, now) = (names::check_group(data.text("groupName")?)?, self.core.now());
        note(&mut self.state.memberships.consumers, name, now)?;
        self.state.memberships.charge(name, data.list("subscriptionDataSet"))?;
        let group = Group::require(&mut self.core, name)?;
        group.ensure_retry_topic(&mut self.core, name)?;
        let consumer = Consumer {
            peer: peer.clone(),
            broadcasts: broadcasts(data),
            consume_type: data.choice("consumeType", &CONSUME_TYPES).unwrap_or(CONSUME_TYPES[1]),
            start: data.choice("consumeFromWhere", &STARTS).unwrap_or(STARTS[0]),
            is_told_of_changes: group.is_told_of_changes,
            subscriptions: data.list("subscriptionDataSet").iter().map(subscription).collect::<Result<_, _>>()?,
        };
        // A member that may not read a topic would be given its queues, and keep them from those that may.
        consumer.subscriptions.keys().try_for_each(|topic| self.core.permit(Right::Read, Resource::Topic(topic)))?;
        let (settings, subscribed) =
            (self.state.rocketmq.settings(), Vec::from_iter(consumer.subscriptions.keys().cloned()));
        if self.state.registry.lock().members.join(name, consumer, settings.refuse_subscription_conflicts, now)? {
            // From now on these keep what other protocols publish. One that may not be created is refused at the pull.
            for topic in subscribed {
                topics::require_or_create(&mut self.core, settings, &topic, topics::DEFAULT_QUEUES).ok();
            }
        }
        Ok(())
    }

    /// The settings of a group that this client is about to be given messages for.
    pub fn consuming_group(&mut self, name: &str) -> Result<Group, Refusal> {
        let has_asked = self.state.memberships.consumers.contains_key(name);
        if has_asked && self.state.registry.lock().members.consumer(name, self.state.number).is_none() {
            return Err(Refusal::forbidden(format!("this client's heartbeat for group {name} was refused")));
        }
        Group::require_consuming(&mut self.core, name)
    }

    /// Leaves the groups that the client has stopped naming, although its connection lives.
    fn leave_forgotten_groups(&mut self) -> Result<(), Refusal> {
        let oldest = self.core.now().saturating_sub(SILENCE_LIMIT.as_millis() as u64);
        let forgotten = |groups: &HashMap<String, Timestamp>| -> Vec<String> {
            groups.iter().filter(|(_, named)| **named < oldest).map(|(group, _)| group.clone()).collect()
        };
        forgotten(&self.state.memberships.consumers).iter().for_each(|group| self.leave_consumers(group));
        forgotten(&self.state.memberships.producers).iter().try_for_each(|group| self.leave_producers(group))
    }

    fn leave_consumers(&mut self, group: &str) {
        let own = &mut self.state.memberships;
        own.consumers.remove(group);
        own.total_bytes -= own.bytes.remove(group).unwrap_or(0);
        self.state.registry.lock().members.leave(group, self.state.number);
    }

    fn leave_producers(&mut self, group: &str) -> Result<(), Refusal> {
        self.state.memberships.producers.remove(group);
        self.state.registry.lock().members.remove_producer(group, self.state.number);
        Ok(self.core.serve_checks(self.state.channel, group, false)?)
    }

    pub fn unregister(&mut self, request: &Request<'_>) -> Answer {
        let named = |field| request.get(field).filter(|group| !group.is_empty());
        named("consumerGroup").into_iter().for_each(|group| self.leave_consumers(group));
        named("producerGroup").map_or(Ok(()), |group| self.leave_producers(group))?;
        Ok(Response::ok())
    }

    pub fn check_filter(&self, request: &Request<'_>) -> Answer {
        let (_, subscription) = subscription(&request.json()?["subscriptionData"])?;
        subscription.filter.and(Ok(Response::ok()))
    }

    pub fn members(&self, request: &Request<'_>) -> Answer {
        let (group, registry) = (request.group()?, self.state.registry.lock());
        match registry.members.client_ids(group) {
            ids if ids.is_empty() => Err(Refusal::new(SYSTEM_ERROR, format!("no consumer for this group, {group}"))),
            ids => Ok(Response::with_body(json!({"consumerIdList": ids}))),
        }
    }

    pub fn lock_queues(&mut self, request: &Request<'_>) -> Answer {
        let body = request.json()?;
        let (group, client_id) =
            (body.text("consumerGroup")?, Arc::from(names::check_client_id(body.text("clientId")?)?));
        Group::require(&mut self.core, group)?;
        let mut queues = queues(&body)?;
        queues.retain(|(topic, id)| self.core.topic(topic).is_some_and(|spec| *id < spec.read_partitions));
        let locks = &mut self.state.registry.lock().locks;
        queues.retain(|queue| locks.take(group, queue.clone(), &client_id, self.core.now()));
        let locked: Value = queues.iter().map(|(topic, id)| queue_json(topic, *id)).collect();
        Ok(Response::with_body(json!({"lockOKMQSet": locked})))
    }

    pub fn unlock_queues(&self, request: &Request<'_>) -> Answer {
        let body = request.json()?;
        self.core.permit(Right::Read, Resource::Group(body.text("consumerGroup")?))?;
        let (group, client_id, locks) =
            (body.text("consumerGroup")?, body.text("clientId")?, &mut self.state.registry.lock().locks);
        queues(&body)?.iter().for_each(|queue| locks.release(group, queue, client_id));
        Ok(Response::ok())
    }

    pub fn consumer_connections(&self, request: &Request<'_>) -> Answer {
        let (group, members) = (request.group()?, &self.state.registry.lock().members);
        let offline = || Refusal::new(GROUP_OFFLINE, format!("the consumer group[{group}] not online"));
        let newest = members.consumers(group).next_back().ok_or_else(offline)?;
        let subscriptions: Map<_, _> = members.subscriptions(group).into_iter().map(subscription_json).collect();
        Ok(Response::with_body(json!({
            "connectionSet": members.consumers(group).map(|consumer| peer_json(&consumer.peer)).collect::<Value>(),
            "subscriptionTable": subscriptions,
            "consumeType": newest.consume_type,
            "messageModel": MODELS[usize::from(!newest.broadcasts)],
            "consumeFromWhere": newest.start,
        })))
    }

    pub fn producer_connections(&self, request: &Request<'_>) -> Answer {
        let group = names::check_group(request.text("producerGroup")?)?;
        match self.state.registry.lock().members.producers(group).map(peer_json).collect::<Vec<_>>() {
            peers if peers.is_empty() => {
                Err(Refusal::new(SYSTEM_ERROR, format!("the producer group[{group}] not exist")))
            }
            peers => Ok(Response::with_body(json!({"connectionSet": peers}))),
        }
    }
}

/// Whether an object's `messageModel` is broadcasting.
pub fn broadcasts(data: &Value) -> bool {
    data.choice("messageModel", &MODELS) == Some(MODELS[0])
}

fn note(groups: &mut HashMap<String, Timestamp>, group: &str, now: Timestamp) -> Result<(), Refusal> {
    if groups.len() >= MAX_GROUPS && !groups.contains_key(group) {
        return Err(Refusal::invalid(format!("a connection is in at most {MAX_GROUPS} groups")));
    }
    groups.insert(group.to_owned(), now);
    Ok(())
}

fn subscription(data: &Value) -> Result<(String, Subscription), Refusal> {
    let text = |name| data.text(name).unwrap_or_default();
    let expression = Expression::new(text("expressionType"), text("subString"))?;
    let subscription =
        Subscription { filter: expression.compile(), expression, version: data.number("subVersion").unwrap_or(0) };
    Ok((names::check_topic(data.text("topic")?)?.to_owned(), subscription))
}

fn subscription_json((topic, subscription): (&str, &Subscription)) -> (String, Value) {
    let expression = &subscription.expression;
    let tags = if let Expression::Tags(tags) = expression { json!(tags) } else { json!([]) };
    let data = json!({
        "topic": topic,
        "expressionType": expression.kind(),
        "subString": expression.to_string(),
        "tagsSet": tags,
        "subVersion": subscription.version,
    });
    (topic.to_owned(), data)
}

fn peer_json(peer: &Peer) -> Value {
    json!({
        "clientId": &*peer.client_id,
        "clientAddr": peer.address.to_string(),
        "language": peer.language.name(),
        "version": peer.version,
    })
}

fn queues(body: &Value) -> Result<Vec<(String, u16)>, Refusal> {
    body.list("mqSet").iter().map(|queue| Ok((queue.text("topic")?.to_owned(), queue.number("queueId")?))).collect()
}
