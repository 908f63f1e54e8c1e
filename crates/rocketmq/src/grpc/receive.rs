//! Receiving, which is a pop, and what a consumer does with a message's receipt.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, stream};
use junctionmq_core::{ChannelId, Fetched, Locked, Pop, Receipt, Take};

use super::call::{Call, Line};
use super::convert;
use super::proto::{
    AckMessageEntry, AckMessageRequest, AckMessageResponse, AckMessageResultEntry, ChangeInvisibleDurationRequest,
    ChangeInvisibleDurationResponse, FilterExpression, ForwardMessageToDeadLetterQueueRequest, Message,
    ReceiveMessageRequest, ReceiveMessageResponse, Resource, Response, Status, StatusResponse, Time, code,
};
use super::renewal::{self, Lease};
use super::status::Outcome;
use crate::message::Content;
use crate::rules::filter::Expression;
use crate::rules::groups::Group;
use crate::rules::{Refusal, excerpt, names, topics};
use crate::shared::now;

/// RocketMQ's limits on the invisible time of a receive. A change may make it shorter.
const INVISIBLE_MS: RangeInclusive<u64> = 10_000..=12 * 60 * 60 * 1000;
/// How long a receive waits unless it says, and how long it waits at most.
pub const LONG_POLL_MS: u64 = 20_000;
const MAX_LONG_POLL_MS: u64 = 60_000;
/// A receive ends with the message that brings it to this size.
const BATCH_BYTES: u32 = 1 << 20;
/// The same once the bodies are inflated. Only those that shrank to a sixtieth can reach it.
const MAX_INFLATED_BYTES: usize = 64 << 20;
const MAX_ACKS: usize = 1 << 16;
/// The value of `FilterType` for SQL92.
const SQL: i32 = 2;

impl FilterExpression {
    pub fn read(&self) -> Result<Expression, Refusal> {
        Expression::new(if self.kind == SQL { "SQL92" } else { "TAG" }, &self.expression)
    }
}

fn handle_of(Receipt { partition, offset, until }: Receipt) -> String {
    format!("{partition} {offset} {until}")
}

fn lease_of(topic: &Resource, group: &Resource, handle: &str) -> Outcome<Lease> {
    let mut words = handle.splitn(3, ' ');
    let mut read = || {
        let partition = words.next()?.parse().ok()?;
        Some(Receipt { partition, offset: words.next()?.parse().ok()?, until: words.next()?.parse().ok()? })
    };
    let malformed =
        || Status::new(code::INVALID_RECEIPT_HANDLE, format!("{:?} is not a receipt handle", excerpt(handle)));
    Ok(Lease { topic: topic.topic()?.into(), group: group.group()?.into(), receipt: read().ok_or_else(malformed)? })
}

fn invisible(time: &Time, least_ms: u64) -> Outcome<Duration> {
    if time.seconds < 0 || !(least_ms..=*INVISIBLE_MS.end()).contains(&time.ms()) {
        let cause = format!("the invisible time must be from {least_ms} to {} ms", INVISIBLE_MS.end());
        return Err(Status::new(code::ILLEGAL_INVISIBLE_TIME, cause));
    }
    Ok(Duration::from_millis(time.ms()))
}

impl Call {
    /// Answers with a status, the messages, and the time.
    pub async fn receive(
        self: Arc<Self>,
        request: ReceiveMessageRequest,
    ) -> impl Stream<Item = tonic::Result<ReceiveMessageResponse>> {
        let (status, messages) = match self.pop(&request).await {
            Ok(messages) if messages.is_empty() => (Status::new(code::MESSAGE_NOT_FOUND, "no new message"), messages),
            Ok(messages) => (Status::ok(), messages),
            Err(status) => (status, Vec::new()),
        };
        let messages =
            messages.into_iter().map(|message| ReceiveMessageResponse { message: Some(message), ..Default::default() });
        let time = ReceiveMessageResponse { delivery_timestamp: Some(Time::from_ms(now())), ..Default::default() };
        // The stream keeps the call, so that what the client has not read counts against its connection.
        stream::iter([Response::only(status)].into_iter().chain(messages).chain([time]).map(move |response| {
            let _ = &self;
            Ok(response)
        }))
    }

    async fn pop(&self, request: &ReceiveMessageRequest) -> Outcome<Vec<Message>> {
        let mut line = self.open()?;
        let invisible = if request.auto_renew {
            renewal::LEASE
        } else {
            invisible(&request.invisible_duration, *INVISIBLE_MS.start())?
        };
        let take = Take {
            filter: request.filter_expression.read()?.compile()?,
            max_messages: request.batch_size.max(1).cast_unsigned(),
            max_bytes: Some(BATCH_BYTES),
            group: None,
            wait: Duration::from_millis(
                request.long_polling_timeout.as_ref().map_or(LONG_POLL_MS, Time::ms).min(MAX_LONG_POLL_MS),
            ),
        };
        let fetched = line.fetch(|core, channel| self.start_pop(core, channel, request, invisible, take)).await?;
        self.deliver(&mut line, request, &fetched, invisible)
    }

    fn start_pop(
        &self,
        core: &mut Locked<'_, ()>,
        channel: ChannelId,
        request: &ReceiveMessageRequest,
        invisible: Duration,
        take: Take,
    ) -> Outcome<()> {
        let (topic, name) = (request.message_queue.topic.topic()?, request.group.group()?);
        topics::require(core, self.settings(), topic)?;
        let group = Group::require_consuming(core, name)?;
        let pop = Pop {
            // A simple consumer names the queues of its route in turn, and must not wait at one while others have work.
            partition: request.message_queue.id.try_into().ok().filter(|_| group.is_ordered && request.auto_renew),
            invisible,
            start: topics::pop_start(core, topic, name),
            ordered: group.is_ordered,
            id: request.attempt_id.clone().filter(|id| !id.is_empty()),
            dead_letters: Some((group.max_retries + 1, names::dead_letter_topic(name).into())),
        };
        Ok(core.pop(channel, topic, name, pop, take, ())?)
    }

    fn deliver(
        &self,
        line: &mut Line,
        request: &ReceiveMessageRequest,
        fetched: &Fetched,
        invisible: Duration,
    ) -> Outcome<Vec<Message>> {
        let (client, asked) = (&self.connection.client, &request.message_queue.topic);
        let (topic, group): (Arc<str>, Arc<str>) = (asked.name.as_str().into(), request.group.name.as_str().into());
        let (mut messages, mut bytes) = (Vec::new(), 0);
        for found in &fetched.messages {
            // As with a pop that does not fit its frame, the rest comes again when its lease ends.
            if bytes >= MAX_INFLATED_BYTES {
                break;
            }
            let receipt = Receipt { partition: found.partition, offset: found.offset, until: fetched.until };
            let content = Content::delivered(found, client.options());
            match content
                .and_then(|content| convert::message(found, &content, excerpt(&asked.namespace), client.local()))
            {
                Ok(mut message) => {
                    message.system_properties.receipt_handle = Some(handle_of(receipt));
                    message.system_properties.invisible_duration = Some(Time::from_ms(invisible.as_millis() as u64));
                    if request.auto_renew {
                        let lease = Lease { topic: topic.clone(), group: group.clone(), receipt };
                        self.connection.renewals.lock().begin(lease, self.client_id()?);
                    }
                    self.hold(message.body.len());
                    bytes += message.body.len();
                    messages.push(message);
                }
                Err(cause) => {
                    let mut core = line.session.lock();
                    core.dead_letter_untranslatable(found, &group, &cause.0)?;
                    core.acknowledge(&topic, &group, receipt);
                }
            }
        }
        self.connection.registry.lock().delivered.count(messages.len() as u64, now());
        Ok(messages)
    }

    /// Does something with a lease's newest receipt, which `action` finds good or not.
    fn settle<T>(
        &self,
        core: &mut Locked<'_, ()>,
        lease: &Lease,
        action: impl FnOnce(&mut Locked<'_, ()>, &str, &str, Receipt) -> Option<T>,
    ) -> Outcome<T> {
        let newest = self.connection.renewals.lock().end(lease, core.now());
        let stale =
            || Status::new(code::INVALID_RECEIPT_HANDLE, "the receipt handle has expired, or its message is settled");
        newest.and_then(|receipt| action(core, &lease.topic, &lease.group, receipt)).ok_or_else(stale)
    }

    pub async fn acknowledge(self: Arc<Self>, request: AckMessageRequest) -> Outcome<AckMessageResponse> {
        let mut line = self.open()?;
        if !(1..=MAX_ACKS).contains(&request.entries.len()) {
            return Err(Status::new(code::BAD_REQUEST, format!("a call acknowledges from 1 to {MAX_ACKS} messages")));
        }
        let acknowledge = |core: &mut Locked<'_, ()>, AckMessageEntry { message_id, receipt_handle }| {
            let outcome = lease_of(&request.topic, &request.group, &receipt_handle).and_then(|lease| {
                self.settle(core, &lease, |core, topic, group, receipt| {
                    core.acknowledge(topic, group, receipt).then_some(())
                })
            });
            AckMessageResultEntry { message_id, receipt_handle, status: outcome.err().unwrap_or_else(Status::ok) }
        };
        let entries: Vec<_> =
            line.run(|core, _| Ok(request.entries.into_iter().map(|entry| acknowledge(core, entry)).collect())).await?;
        let agree = entries.iter().all(|entry| entry.status.code == entries[0].status.code);
        let status =
            if agree { entries[0].status.clone() } else { Status::new(code::MULTIPLE_RESULTS, "see each entry") };
        Ok(AckMessageResponse { status: Some(status), entries })
    }

    /// This is also how a push consumer refuses a message until its next attempt.
    pub async fn change_invisible_duration(
        self: Arc<Self>,
        request: ChangeInvisibleDurationRequest,
    ) -> Outcome<ChangeInvisibleDurationResponse> {
        let mut line = self.open()?;
        let lease = lease_of(&request.topic, &request.group, &request.receipt_handle)?;
        let invisible = invisible(&request.invisible_duration, 0)?;
        let renew =
            |core: &mut Locked<'_, ()>, topic: &str, group: &str, receipt| core.renew(topic, group, receipt, invisible);
        let renewed = line.run(|core, _| self.settle(core, &lease, renew)).await?;
        Ok(ChangeInvisibleDurationResponse { receipt_handle: handle_of(renewed), status: None })
    }

    /// The Java SDK repeats this until it succeeds, and holds up the message's queue meanwhile. So a receipt that is
    /// no longer good is not an error here: its message is settled, or will come again.
    pub async fn forward_to_dead_letters(
        self: Arc<Self>,
        request: ForwardMessageToDeadLetterQueueRequest,
    ) -> Outcome<StatusResponse> {
        let mut line = self.open()?;
        let lease = lease_of(&request.topic, &request.group, &request.receipt_handle)?;
        let give_up = |core: &mut Locked<'_, ()>, topic: &str, group: &str, receipt| {
            core.give_up(topic, group, receipt, &names::dead_letter_topic(group)).then_some(())
        };
        line.run(|core, _| Ok(self.settle(core, &lease, give_up).ok())).await?;
        Ok(StatusResponse::default())
    }

    pub async fn terminate(self: Arc<Self>, (): ()) -> Outcome<StatusResponse> {
        let client_id = self.client_id()?;
        let release = |core: &mut Locked<'_, ()>, _| {
            self.connection.renewals.lock().release(core, &client_id);
            Ok(StatusResponse::default())
        };
        self.open()?.run(release).await
    }
}
