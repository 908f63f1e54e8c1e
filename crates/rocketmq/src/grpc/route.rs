//! Routes and assignments: a topic's queues, all on this broker.

use std::net::IpAddr;
use std::sync::Arc;

use junctionmq_core::TopicSpec;
use junctionmq_message::Value;

use super::call::Call;
use super::proto::{
    Address, Assignment, Broker, Endpoints, MessageQueue, QueryAssignmentRequest, QueryAssignmentResponse,
    QueryRouteRequest, QueryRouteResponse, Resource, Status, code, message_type,
};
use super::status::Outcome;
use crate::rules::groups::Group;
use crate::rules::{names, topics};

/// The queue id that stands for all of a topic's queues.
const ANY_QUEUE: i32 = -1;
/// Each queue of a route repeats the client's name for the topic and its endpoints, which may take this much.
const MAX_ECHO_BYTES: usize = 4096;

/// The types of message that a topic takes: the one that its attribute names, or else all.
pub fn accepted_types(spec: &TopicSpec) -> Vec<i32> {
    let named = spec.attributes.get("message.type").and_then(Value::as_str).unwrap_or_default();
    let only = message_type::NAMED.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(named));
    only.map_or_else(|| message_type::NAMED.map(|(kind, _)| kind).to_vec(), |(kind, _)| vec![kind])
}

/// The value of `Permission` for a queue.
fn permission(spec: &TopicSpec, id: i32) -> i32 {
    let readable = spec.readable && id < spec.read_partitions.into();
    let writable = spec.writable && id < spec.write_partitions.into();
    1 + i32::from(readable) + 2 * i32::from(writable)
}

impl Call {
    pub async fn query_route(self: Arc<Self>, request: QueryRouteRequest) -> Outcome<QueryRouteResponse> {
        let spec = self
            .open()?
            .run(|core, _| Ok(topics::require(core, self.settings(), request.topic.topic()?)?.clone()))
            .await?;
        let ids = 0..spec.read_partitions.max(spec.write_partitions).into();
        Ok(QueryRouteResponse {
            message_queues: self.queues(request.topic, request.endpoints, &spec, ids)?,
            status: None,
        })
    }

    /// Every member of a group pops from all queues. An ordered group asks for each apart, so that a message that
    /// fails holds up its own queue alone.
    pub async fn query_assignment(
        self: Arc<Self>,
        request: QueryAssignmentRequest,
    ) -> Outcome<QueryAssignmentResponse> {
        let mut line = self.open()?;
        let (topic, group) = (request.topic.topic()?, request.group.group()?);
        let (spec, group) = line
            .run(|core, _| Ok((topics::require(core, self.settings(), topic)?.clone(), Group::require(core, group)?)))
            .await?;
        if !spec.readable {
            return Err(Status::new(code::FORBIDDEN, format!("topic {topic} is not readable")));
        }
        let ids = if group.is_ordered { 0..spec.read_partitions.into() } else { ANY_QUEUE..0 };
        let queues = self.queues(request.topic, request.endpoints, &spec, ids)?;
        let assignments = queues.into_iter().map(|message_queue| Assignment { message_queue }).collect();
        Ok(QueryAssignmentResponse { assignments, status: None })
    }

    fn queues(
        &self,
        topic: Resource,
        asked: Endpoints,
        spec: &TopicSpec,
        ids: std::ops::Range<i32>,
    ) -> Outcome<Vec<MessageQueue>> {
        let broker = Broker { name: names::BROKER.into(), endpoints: self.endpoints(asked) };
        let queue =
            MessageQueue { topic, broker, accept_message_types: accepted_types(spec), ..MessageQueue::default() };
        let size_bytes = prost::Message::encoded_len(&queue);
        if size_bytes > MAX_ECHO_BYTES {
            let cause = format!("the namespace and the endpoints take more than {MAX_ECHO_BYTES} bytes");
            return Err(Status::new(code::BAD_REQUEST, cause));
        }
        Ok(ids.map(|id| MessageQueue { id, permission: permission(spec, id), ..queue.clone() }).collect())
    }

    /// What a client dials for a queue: the advertised host, or else what it has dialled already.
    fn endpoints(&self, asked: Endpoints) -> Endpoints {
        let local = self.connection.client.local();
        let host = match &self.connection.advertised_host {
            Some(host) => host.trim_matches(['[', ']']).to_owned(),
            None if asked.addresses.is_empty() => local.ip().to_string(),
            None => return asked,
        };
        let scheme = match host.parse() {
            Ok(IpAddr::V4(_)) => 1,
            Ok(IpAddr::V6(_)) => 2,
            Err(_) => 3,
        };
        Endpoints { scheme, addresses: vec![Address { host, port: local.port().into() }] }
    }
}
