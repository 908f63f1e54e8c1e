//! Sends: one message, a batch, or a half message and its decision.

use std::str::FromStr;
use std::time::Duration;

use junctionmq_core::{Error, ErrorKind, Sent};
use junctionmq_message::Schedule;

use super::batch::{Answer, Batch};
use super::request::{Request, Response, parse};
use crate::message::Content;
use crate::rules::groups::Group;
use crate::rules::{Refusal, names, retry, topics};
use crate::wire::code::request::{SEND, SEND_BATCH, SEND_REPLY};
use crate::wire::properties::{self, ID, IMMUNITY_SECONDS, POP_RECEIPT, PRODUCER_GROUP, RETRY_TOPIC, TRANSACTIONAL};
use crate::wire::{OffsetId, batch, sys_flag, within};

/// RocketMQ's limit on a body as it is sent, and on a whole batch.
pub const MAX_BODY_BYTES: usize = 4 << 20;

/// The long names of a send's fields, in the order of the letters that shorten them.
const LONG_NAMES: [&str; 13] = [
    "producerGroup",
    "topic",
    "defaultTopic",
    "defaultTopicQueueNums",
    "queueId",
    "sysFlag",
    "bornTimestamp",
    "flag",
    "properties",
    "reconsumeTimes",
    "unitMode",
    "maxReconsumeTimes",
    "batch",
];

/// The fields of a send or reply, in either spelling.
pub struct SendHeader<'a> {
    pub producer_group: &'a str,
    pub topic: &'a str,
    /// How many queues the topic gets if this creates it.
    new_queues: i64,
    /// Any, if it is negative.
    pub queue_id: i32,
    max_retries: Option<i64>,
    is_batch: bool,
    pub content: Content<'a>,
}

impl<'a> SendHeader<'a> {
    pub fn read(request: &'a Request<'_>, born_host: std::net::SocketAddr) -> Result<Self, Refusal> {
        let (code, mut values) = (request.head().code, [None; LONG_NAMES.len()]);
        for (name, value) in request.command.fields.iter() {
            let place = match name.as_bytes() {
                _ if [SEND, SEND_REPLY].contains(&code) => LONG_NAMES.iter().position(|long| *long == name),
                [letter @ b'a'..=b'm'] => Some(usize::from(letter - b'a')),
                _ => None,
            };
            place.into_iter().for_each(|place| values[place] = Some(value));
        }
        let [group, topic, _, queues, queue_id, sys_flag, born, flag, properties, retries, _, max_retries, batch] =
            values;
        let content = Content {
            flag: number("flag", flag)?.unwrap_or(0),
            sys_flag: number("sysFlag", sys_flag)?.unwrap_or(0),
            born_ms: number("bornTimestamp", born)?.unwrap_or(0),
            born_host,
            retries: number::<i32>("reconsumeTimes", retries)?.map_or(0, |count| count.max(0).cast_unsigned()),
            properties: properties.unwrap_or_default().into(),
            body: request.command.body.into(),
        };
        within("the body", content.body.len(), MAX_BODY_BYTES).map_err(Refusal::illegal_message)?;
        Ok(Self {
            producer_group: group.unwrap_or_default(),
            topic: names::check_sendable(topic.unwrap_or_default())?,
            new_queues: number("defaultTopicQueueNums", queues)?.unwrap_or(topics::DEFAULT_QUEUES.into()),
            queue_id: number("queueId", queue_id)?.unwrap_or(-1),
            max_retries: number("maxReconsumeTimes", max_retries)?,
            is_batch: code == SEND_BATCH || batch == Some("true"),
            content,
        })
    }
}

fn number<T: FromStr>(name: &str, text: Option<&str>) -> Result<Option<T>, Refusal> {
    text.map(|text| parse(name, text)).transpose()
}

/// When a message enters its queue.
pub enum Hold<'a> {
    /// After the schedule, or at once.
    Until(Option<Schedule<'static>>),
    /// When a producer of `group` commits it.
    Half { group: &'a str, immunity: Option<Duration> },
}

impl Batch<'_> {
    pub fn send(&mut self, request: &Request<'_>) -> Answer {
        let mut header = SendHeader::read(request, self.state.client.peer())?;
        if let Some(group) = names::retry_group(header.topic) {
            return self.send_retry(group, header);
        }
        let queue = self.queue_for(&header)?;
        if header.is_batch {
            return self.send_batch(&header, request.command.body, queue);
        }
        let is_half = header.content.get(TRANSACTIONAL).is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        if is_half {
            return self.send_half(header, queue);
        }
        let hold = self.prepare(&mut header.content)?;
        let sent = self.store(header.topic, queue, &header.content, hold)?;
        Ok(self.confirm(&[sent], &header.content))
    }

    /// Finds or creates the topic, and checks the queue id against it.
    fn queue_for(&mut self, header: &SendHeader<'_>) -> Result<Option<u16>, Refusal> {
        let new_queues = header.new_queues.clamp(1, topics::TEMPLATE_QUEUES.into()) as u16;
        let spec = topics::require_or_create(&mut self.core, self.state.rocketmq.settings(), header.topic, new_queues)?;
        match (header.queue_id, spec.read_partitions.max(spec.write_partitions)) {
            (..0, _) => Ok(None),
            (id, queues) if id < queues.into() => Ok(Some(id as u16)),
            (id, queues) => Err(Refusal::invalid(format!("queue {id} is not among the {queues} of {}", header.topic))),
        }
    }

    /// Makes a message what is stored, and reads its delay.
    fn prepare(&self, content: &mut Content<'_>) -> Result<Hold<'static>, Refusal> {
        let body_bytes = self.state.client.options().max_message_bytes;
        within("the text of the properties", content.properties.len(), properties::MAX_BYTES)
            .and(within("the body", content.body.len(), body_bytes))
            .map_err(Refusal::illegal_message)?;
        content.sys_flag &= !sys_flag::ROLLED_BACK;
        content.remove(&[POP_RECEIPT]);
        if content.get(ID).is_none() {
            content.add(ID, &self.state.rocketmq.new_message_id());
        }
        retry::requested_delay(content, &self.state.rocketmq.settings().delay_levels, self.core.now()).map(Hold::Until)
    }

    fn send_batch(&mut self, header: &SendHeader<'_>, body: &[u8], mut queue: Option<u16>) -> Answer {
        // Every message is checked before the first is stored, so that a refused batch leaves nothing behind.
        let mut messages = Vec::new();
        for batch::Entry { flag, body, properties } in batch::decode(body).map_err(Refusal::illegal_message)? {
            let mut content = Content { flag, properties: properties.into(), body: body.into(), ..header.content };
            if !matches!(self.prepare(&mut content)?, Hold::Until(None)) || content.get(TRANSACTIONAL) == Some("true") {
                return Err(Refusal::illegal_message("a message in a batch cannot be delayed or transactional"));
            }
            messages.push(content);
        }
        if messages.is_empty() {
            return Err(Refusal::illegal_message("the batch has no messages"));
        }
        let mut all = Vec::new();
        for content in &messages {
            let sent = self.store(header.topic, queue, content, Hold::Until(None))?;
            queue = Some(sent.partition);
            all.push(sent);
        }
        Ok(self.confirm(&all, &header.content))
    }

    fn send_half(&mut self, mut header: SendHeader<'_>, queue: Option<u16>) -> Answer {
        let content = &mut header.content;
        if !matches!(self.prepare(content)?, Hold::Until(None)) {
            return Err(Refusal::illegal_message("a transactional message cannot be delayed"));
        }
        content.sys_flag |= sys_flag::PREPARED;
        content.add(PRODUCER_GROUP, header.producer_group);
        let group = names::check_group(content.get(PRODUCER_GROUP).unwrap_or_default())?;
        // A producer's first heartbeat may be 30 seconds away, and its checks should not wait for that.
        self.serve_checks(group)?;
        let seconds = retry::number(content, IMMUNITY_SECONDS)?.and_then(|seconds| seconds.try_into().ok());
        let sent =
            self.store(header.topic, queue, content, Hold::Half { group, immunity: seconds.map(Duration::from_secs) })?;
        Ok(self.confirm(&[sent], content))
    }

    /// A client sends to its retry topic itself when a send-back has failed, or when an orderly consumer gives up.
    fn send_retry(&mut self, group_name: &str, mut header: SendHeader<'_>) -> Answer {
        if header.is_batch {
            return Err(Refusal::illegal_message("a batch cannot be sent to a retry topic"));
        }
        let group = Group::require(&mut self.core, group_name)?;
        let (hold, content) = (self.prepare(&mut header.content)?, &mut header.content);
        let is_orderly = self.state.registry.lock().locks.are_held_by(group_name, self.core.now());
        let sent = if is_orderly || i64::from(content.retries) > header.max_retries.unwrap_or(group.max_retries.into())
        {
            self.store_dead_letter(group_name, content)?
        } else {
            let topic = group.ensure_retry_topic(&mut self.core, group_name)?;
            self.store(&topic, None, content, hold)?
        };
        Ok(self.confirm(&[sent], content))
    }

    pub fn store_dead_letter(&mut self, group: &str, content: &mut Content<'_>) -> Result<Sent, Refusal> {
        let (topic, retry_topic) = (names::dead_letter_topic(group), names::retry_topic(group));
        content.remove(&retry::DELAY_PROPERTIES);
        // The count goes into the message's death, so that a redrive, which drops that, starts it again.
        let deliveries = std::mem::take(&mut content.retries);
        let mut message = content.to_stored(&mut self.state.buffer);
        message.envelope.exchange = content.get(RETRY_TOPIC).unwrap_or(&retry_topic);
        Ok(self.core.give_up_pulled(self.state.channel, (group, &retry_topic), deliveries, &topic, message)?)
    }

    pub fn store(
        &mut self,
        topic: &str,
        queue: Option<u16>,
        content: &Content<'_>,
        hold: Hold<'_>,
    ) -> Result<Sent, Refusal> {
        let (channel, mut message) = (self.state.channel, content.to_stored(&mut self.state.buffer));
        message.envelope.partition = queue;
        let sent = match hold {
            Hold::Until(schedule) => {
                message.envelope.schedule = schedule;
                self.core.send_to_topic(channel, topic, message)
            }
            Hold::Half { group, immunity } => self.core.send_half(channel, topic, message, group, immunity),
        };
        sent.map_err(|error| match error {
            Error { kind: ErrorKind::Limit, text } => Refusal::illegal_message(text),
            other => other.into(),
        })
    }

    /// The response to a send of at least one message.
    fn confirm(&self, all: &[Sent], content: &Content<'_>) -> Response {
        self.state.registry.lock().sent.count(all.len() as u64, self.core.now());
        let ids: Vec<_> =
            all.iter().map(|sent| OffsetId { host: self.state.store_host, offset: sent.number }.to_string()).collect();
        let mut response = Response::ok()
            .field("msgId", ids.join(","))
            .field("queueId", all[0].partition)
            .field("queueOffset", all[0].offset.unwrap_or(0))
            // Without this, Go's producers do not trace.
            .field("TRACE_ON", true);
        response.fields.extend(content.get(ID).map(|id| ("transactionId", id.to_owned())));
        response
    }

    pub fn end_transaction(&mut self, request: &Request<'_>) -> Answer {
        let (number, group) = (request.number("commitLogOffset")?, request.text("producerGroup")?);
        match request.number("commitOrRollback")? {
            0 => {}
            // A message that is not held any more was decided before, and that decision stands.
            state @ (sys_flag::COMMITTED | sys_flag::ROLLED_BACK) => {
                self.core.decide_half(number, group, state == sys_flag::COMMITTED);
            }
            other => return Err(Refusal::invalid(format!("commitOrRollback is {other}, not 0, 8 or 12"))),
        }
        Ok(Response::ok())
    }
}
