//! Requests that name messages by key or by number: to read them, or to make something of one.
//!
//! A number is the client's word, so the core finds it in the listener's namespace alone, and the topic that it turns
//! out to be in must be readable.

use junctionmq_core::{Fetched, Lookup, Resource, Right, TopicMessage, UNDECIDED_TOPIC};

use super::batch::{Answer, Batch, Begun};
use super::events::Reply;
use super::request::{Request, Response};
use super::send::Hold;
use super::{Connection, State};
use crate::message::Content;
use crate::rules::groups::Group;
use crate::rules::{Refusal, names, retry, topics};
use crate::shared::Relayed;
use crate::wire::code::request::CONSUME_DIRECTLY;
use crate::wire::code::response::{NOT_FOUND, SYSTEM_ERROR};
use crate::wire::properties::{CHECK_TIMES, ORIGIN_ID, PRODUCER_GROUP, REAL_TOPIC, RETRY_TOPIC};
use crate::wire::{Head, OffsetId};

const MAX_FOUND: i64 = 1024;

/// Why a message is looked up by its number.
pub enum Purpose {
    View,
    SendBack(SendBack),
    ResumeChecks,
    /// To be put in the request, which then goes to a consumer.
    ConsumeDirectly(Relayed),
}

pub struct SendBack {
    group: String,
    /// 0 leaves the delay to the broker, and a negative level asks for no retry.
    level: i64,
    max_retries: Option<i64>,
}

impl Batch<'_> {
    pub fn query(&mut self, request: &Request<'_>) -> Begun {
        let (topic, key) = (request.topic()?, request.text("key")?);
        self.check_readable(topic)?;
        let lookup = if request.is("_UNIQUE_KEY_QUERY") { Lookup::Id(key) } else { Lookup::Key(key) };
        let time = |name| request.number::<i64>(name).map(|time| time.max(0).cast_unsigned());
        let (arrived, most) = (time("beginTimestamp")?..=time("endTimestamp")?, request.number::<i64>("maxNum")?);
        let reply = Reply::Query(request.head());
        self.core.find_key(self.state.channel, topic, lookup, arrived, most.clamp(1, MAX_FOUND) as u32, reply)?;
        Ok(None)
    }

    pub fn view(&mut self, request: &Request<'_>) -> Begun {
        self.find(request, request.number("offset")?, request.get("topic").as_slice(), Purpose::View)
    }

    pub fn send_back(&mut self, request: &Request<'_>) -> Begun {
        let group = names::check_group(request.text("group")?)?;
        let (level, max_retries) = (request.number("delayLevel")?, request.optional("maxReconsumeTimes")?);
        let likely = [request.get("originTopic").unwrap_or_default(), &names::retry_topic(group)];
        let purpose = Purpose::SendBack(SendBack { group: group.to_owned(), level, max_retries });
        self.find(request, request.number("offset")?, &likely, purpose)
    }

    pub fn resume_checks(&mut self, request: &Request<'_>) -> Begun {
        self.find(request, offset_id(request)?, &[UNDECIDED_TOPIC], Purpose::ResumeChecks)
    }

    pub fn consume_directly(&mut self, request: &Request<'_>) -> Begun {
        let mut relayed = Relayed { code: CONSUME_DIRECTLY, ..super::relay::for_consumer(request)? };
        relayed.fields.0.push(("brokerName".into(), names::BROKER.into()));
        self.find(request, offset_id(request)?, request.get("topic").as_slice(), Purpose::ConsumeDirectly(relayed))
    }

    fn find(&mut self, request: &Request<'_>, number: u64, likely: &[&str], purpose: Purpose) -> Begun {
        self.core.find_number(self.state.channel, number, likely, Reply::Found(request.head(), purpose))?;
        Ok(None)
    }

    fn check_readable(&mut self, topic: &str) -> Result<(), Refusal> {
        self.core.permit(Right::Read, Resource::Topic(topic))?;
        let readable = topics::require(&mut self.core, self.state.rocketmq.settings(), topic)?.readable;
        readable.then_some(()).ok_or_else(|| Refusal::forbidden(format!("topic {topic} may not be read")))
    }

    fn follow_up(&mut self, head: Head, purpose: Purpose, found: &TopicMessage, content: Content<'_>) -> Begun {
        self.check_readable(found.topic())?;
        let mut body = Vec::new();
        match purpose {
            Purpose::SendBack(send_back) => self.retry(&send_back, found, content).map(Some),
            Purpose::ResumeChecks => self.hold_again(found, content).map(Some),
            Purpose::View => {
                self.state.write_message(found, &content, &mut body)?;
                Ok(Some(Response { body, ..Response::ok() }))
            }
            Purpose::ConsumeDirectly(request) => {
                self.state.write_message(found, &content, &mut body)?;
                self.state.ask_consumer(head, Relayed { body, ..request })
            }
        }
    }

    /// Stores a copy for the group alone: to come again after a back-off, or as a dead letter.
    fn retry(&mut self, request: &SendBack, found: &TopicMessage, mut content: Content<'_>) -> Answer {
        let group = Group::require(&mut self.core, &request.group)?;
        if group.retry_queues == 0 {
            return Ok(Response::ok());
        }
        content.remove(&retry::DELAY_PROPERTIES);
        content.add(RETRY_TOPIC, found.topic());
        content.add(ORIGIN_ID, &self.state.offset_id(found).to_string());
        let earlier = i64::from(content.retries);
        content.retries = content.retries.saturating_add(1);
        let is_dead = request.level < 0 || earlier >= request.max_retries.unwrap_or(group.max_retries.into());
        let copy = if is_dead {
            self.store_dead_letter(&request.group, &mut content)?
        } else {
            let level = if request.level == 0 { retry::FIRST_RETRY_LEVEL + earlier } else { request.level };
            let schedule = retry::after_level(&self.state.rocketmq.settings().delay_levels, level);
            let topic = group.ensure_retry_topic(&mut self.core, &request.group)?;
            self.store(&topic, None, &content, Hold::Until(schedule))?
        };
        self.core.note_handed_back(found, &request.group, &copy, is_dead);
        Ok(Response::ok())
    }

    fn hold_again(&mut self, found: &TopicMessage, mut content: Content<'_>) -> Answer {
        let topic = content.get(REAL_TOPIC).filter(|_| found.topic() == UNDECIDED_TOPIC).map(str::to_owned);
        let topic = topic.ok_or_else(|| Refusal::invalid(format!("the message is not in {UNDECIDED_TOPIC}")))?;
        content.remove(&[REAL_TOPIC, CHECK_TIMES]);
        let group = content.get(PRODUCER_GROUP).unwrap_or(&topic);
        self.store(&topic, None, &content, Hold::Half { group, immunity: None })?;
        Ok(Response::ok())
    }
}

impl Connection {
    pub(super) fn on_found(&mut self, head: Head, purpose: Purpose, found: Option<&TopicMessage>) {
        let found =
            found.ok_or_else(|| Refusal::new(SYSTEM_ERROR, "no message has that offset, or it has been removed"));
        // Translating may take long, so it comes before the lock.
        let read = found.and_then(|found| Ok((found, Content::delivered(found, self.state.client.options())?)));
        let mut batch = self.batch();
        let outcome = read.and_then(|(found, content)| batch.follow_up(head, purpose, found, content));
        batch.conclude(head, outcome);
    }
}

impl State {
    /// The messages that were found, oldest first, without those that RocketMQ cannot carry.
    pub(super) fn query_response(&self, fetched: &Fetched) -> Response {
        let mut body = Vec::new();
        fetched.messages.iter().rev().for_each(|message| drop(self.append(message, &mut body)));
        match fetched.messages.first().filter(|_| !body.is_empty()) {
            Some(newest) => Response { body, ..Response::ok() }
                .field("indexLastUpdateTimestamp", newest.message().envelope.arrived)
                .field("indexLastUpdatePhyoffset", newest.number),
            None => Refusal::new(NOT_FOUND, "no message has that key in that time").into(),
        }
    }
}

fn offset_id(request: &Request<'_>) -> Result<u64, Refusal> {
    let id = OffsetId::parse(request.text("msgId")?);
    id.map(|id| id.offset).ok_or_else(|| Refusal::invalid("msgId is not an offsetMsgId"))
}
