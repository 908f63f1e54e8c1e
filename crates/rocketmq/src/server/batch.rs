//! Which handler takes which request.

use junctionmq_core::{Flow, Locked, Resource, Right};

use super::State;
use super::events::Reply;
use super::request::{Request, Response};
use crate::rules::Refusal;
use crate::wire::code::{request as code, response};
use crate::wire::{Head, MAX_FRAME_BYTES, MAX_HEADER_BYTES};

/// No more requests are carried out while responses of this size wait.
const MAX_WAITING_BYTES: usize = 4 << 20;
/// The requests that store a message.
const STORING: [i32; 5] = [code::SEND, code::SEND_V2, code::SEND_BATCH, code::SEND_BACK, code::RESUME_CHECKS];

/// What a handler comes to that answers at once.
pub type Answer = Result<Response, Refusal>;
/// The same for one that may answer later, and then gives `None`.
pub type Begun = Result<Option<Response>, Refusal>;

/// A connection while it holds the core.
pub(super) struct Batch<'a> {
    pub core: Locked<'a, Reply>,
    pub state: &'a mut State,
}

impl Batch<'_> {
    /// Returns `false`, having done nothing, if the request must wait for the core's next events.
    pub fn carry_out(&mut self, request: &Request<'_>) -> bool {
        let head = request.head();
        if head.is_response() {
            self.state.relays.pass_back(&request.command);
            return true;
        }
        if self.state.waiting_bytes >= MAX_WAITING_BYTES {
            return false;
        }
        let login = request.login.as_ref().map_err(Refusal::clone);
        let admitted = login.and_then(|identity| self.core.act_as(identity).map_err(Refusal::forbidden));
        let outcome = match (head.code, admitted) {
            // RocketMQ's name server asks for no credentials either. A client that it refused would report only that
            // the topic has no route, while the broker's refusal reaches the application.
            (code::ROUTE, admitted) => self.route(request, admitted.is_ok()).map(Some),
            (code::CLUSTER, _) => Ok(Some(self.cluster())),
            (_, Err(refusal)) => Err(refusal),
            (code, _) if self.core.is_following() && !super::slave::is_read(code) => {
                Err(Refusal::new(response::UNAVAILABLE, "the cluster has no master just now"))
            }
            (code, Ok(())) => match STORING.contains(&code).then(|| self.core.flow()) {
                Some(Flow::Busy) => return false,
                // Waiting could take for ever, and would stop the consumers that share the connection.
                Some(Flow::DiskFull) => Err(Refusal::new(response::UNAVAILABLE, "the broker's disk is full")),
                Some(Flow::Open) | None => self.begin(request),
            },
        };
        self.conclude(head, outcome);
        true
    }

    /// Has the response sent once what it reveals is on disk.
    pub fn conclude(&mut self, head: Head, outcome: Begun) {
        let Some(mut response) = outcome.unwrap_or_else(|refusal| Some(refusal.into())) else { return };
        if response.body.len() > MAX_FRAME_BYTES - MAX_HEADER_BYTES {
            response = Refusal::new(response::SYSTEM_ERROR, "the response is too large for one frame").into();
        }
        if !head.is_one_way() {
            self.state.waiting_bytes += response.size();
            self.core.reply(self.state.channel, Reply::Respond(head, response));
        } else if response.code != response::SUCCESS && !std::mem::replace(&mut self.state.has_warned, true) {
            let (peer, request, cause) = (self.state.client.peer(), head.code, response.remark);
            tracing::warn!(%peer, request, ?cause, "a one-way request failed; this connection's next are not logged");
        }
    }

    fn begin(&mut self, request: &Request<'_>) -> Begun {
        // These reach into a group's clients.
        if [code::RUNNING_INFO, code::CONSUME_DIRECTLY].contains(&request.head().code) {
            self.core.permit(Right::Configure, Resource::Group(request.group()?))?;
        }
        match request.head().code {
            code::PULL | code::LITE_PULL => self.pull(request),
            code::POP => self.pop(request),
            code::SEND_BACK => self.send_back(request),
            code::VIEW => self.view(request),
            code::QUERY_BY_KEY => self.query(request),
            code::RESUME_CHECKS => self.resume_checks(request),
            code::SEND_REPLY | code::SEND_REPLY_V2 => self.send_reply(request),
            code::RUNNING_INFO => self.running_info(request),
            code::CONSUME_DIRECTLY => self.consume_directly(request),
            _ => self.answer(request).map(Some),
        }
    }

    fn answer(&mut self, request: &Request<'_>) -> Answer {
        match request.head().code {
            code::SEND | code::SEND_V2 | code::SEND_BATCH => self.send(request),
            code::END_TRANSACTION => self.end_transaction(request),

            code::HEARTBEAT => self.heartbeat(request),
            code::UNREGISTER => self.unregister(request),
            code::CHECK_FILTER => self.check_filter(request),
            code::MEMBERS => self.members(request),
            code::LOCK => self.lock_queues(request),
            code::UNLOCK => self.unlock_queues(request),
            code::CONSUMER_CONNECTIONS => self.consumer_connections(request),
            code::PRODUCER_CONNECTIONS => self.producer_connections(request),

            code::ASSIGNMENT => self.assignment(request),
            code::SET_CONSUME_MODE => self.set_consume_mode(request),
            code::ACK => self.acknowledge(request),
            code::BATCH_ACK => self.acknowledge_batch(request),
            code::CHANGE_INVISIBLE_TIME => self.change_invisible_time(request),

            code::QUERY_OFFSET => self.query_offset(request),
            code::COMMIT_OFFSET => self.commit_offset(request),
            code::MIN_OFFSET | code::MAX_OFFSET | code::EARLIEST_TIME => self.queue_bound(request),
            code::OFFSET_BY_TIME => self.offset_by_time(request),
            code::RESET_OFFSETS => self.reset_offsets(request),
            code::TOPIC_STATUS => self.topic_status(request),
            code::CONSUMER_PROGRESS => self.consumer_progress(request),
            code::TOPIC_GROUPS => self.topic_groups(request),
            code::GROUP_TOPICS => self.group_topics(request),

            code::TOPICS | code::CLUSTER_TOPICS => Ok(self.topics()),
            code::SYSTEM_TOPICS | code::BROKER_SYSTEM_TOPICS => Ok(self.system_topics()),
            code::BROKER_CONFIG => Ok(self.broker_config()),
            code::BROKER_STATUS => Ok(self.broker_status()),

            code::UPDATE_TOPIC => self.update_topic(request),
            code::DELETE_TOPIC | code::DELETE_ROUTE => self.delete_topic(request),
            code::TOPIC_CONFIG => self.topic_config(request),
            code::ALL_TOPIC_CONFIGS => self.all_topic_configs(),
            code::GET_VALUE => self.get_order_config(request),
            code::PUT_VALUE | code::DELETE_VALUE => self.set_order_config(request),
            code::UPDATE_GROUP => self.update_group(request),
            code::DELETE_GROUP => self.delete_group(request),
            code::GROUP_CONFIG => self.group_config(request),
            code::ALL_GROUP_CONFIGS => Ok(self.all_group_configs()),

            other => Err(Refusal::new(response::NOT_SUPPORTED, format!("request type {other} not supported"))),
        }
    }
}
