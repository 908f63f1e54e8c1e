//! The stream that a client keeps open: it trades settings there, and is asked about its half messages.
//!
//! While the stream lasts, a consumer is a member of its group, as tools and the check for conflicts see it.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::{Stream, stream};
use junctionmq_core::{Event, Locked, TopicEvent, TopicMessage};
use junctionmq_message::Value;
use tonic::Streaming;

use super::call::{Call, Line};
use super::proto::{
    CustomizedBackoff, ExponentialBackoff, Metric, Publishing, RecoverOrphanedTransaction, Response, RetryPolicy,
    Settings, Status, Subscription, SubscriptionEntry, TelemetryCommand, Time, code,
};
use super::receive::LONG_POLL_MS;
use super::status::Outcome;
use super::{convert, send};
use crate::message::Content;
use crate::rules::excerpt;
use crate::rules::groups::Group;
use crate::shared::{self, Consumer, Peer};
use crate::wire::{Language, VERSION};

const RECEIVE_BATCH: i32 = 32;
/// The remoting protocol's number for each value of `Language`.
const LANGUAGES: [u8; 10] = [7, 0, 1, 2, 9, 12, 3, 10, 13, 6];

struct Telemetry {
    call: Arc<Call>,
    line: Line,
    inbound: Streaming<TelemetryCommand>,
    /// Tells it from the other members of its group.
    number: u64,
    group: Option<String>,
    /// The client's namespace, which it expects back with each topic.
    namespace: String,
    checks: VecDeque<TopicMessage>,
}

impl Call {
    pub fn telemetry(
        self: Arc<Self>,
        inbound: Streaming<TelemetryCommand>,
    ) -> impl Stream<Item = tonic::Result<TelemetryCommand>> {
        let number = self.connection.rocketmq.next_number();
        let (group, namespace, checks) = Default::default();
        let opened = self.open().map(|line| Telemetry { call: self, line, inbound, number, group, namespace, checks });
        stream::unfold(Some(opened), |state| async {
            match state? {
                Ok(mut telemetry) => telemetry.next().await.transpose().map(|command| (command, Some(Ok(telemetry)))),
                Err(status) => Some((Ok(Response::only(status)), None)),
            }
        })
    }
}

impl Telemetry {
    /// The next command for the client, until either side ends the stream.
    async fn next(&mut self) -> tonic::Result<Option<TelemetryCommand>> {
        let mut events = Vec::new();
        loop {
            while let Some(half) = self.checks.pop_front() {
                if let Some(command) = self.check(&half) {
                    return Ok(Some(command));
                }
            }
            tokio::select! {
                command = self.inbound.message() => match command?.map(|command| command.settings) {
                    None => return Ok(None),
                    Some(None) => {}
                    Some(Some(settings)) => return Ok(Some(self.agree(settings).unwrap_or_else(Response::only))),
                },
                ended = self.line.session.next(&mut events) => ended.map_err(|why| tonic::Status::unavailable(why.to_string()))?,
            }
            let check = |event| if let Event::Topic(_, TopicEvent::Check(half)) = event { Some(half) } else { None };
            self.checks.extend(events.drain(..).filter_map(check));
        }
    }

    fn check(&self, half: &TopicMessage) -> Option<TelemetryCommand> {
        let local = self.call.connection.client.local();
        let message = convert::message(half, &Content::checked(half).ok()?, &self.namespace, local).ok()?;
        let check = RecoverOrphanedTransaction { message, transaction_id: send::handle_of(half.number) };
        Some(TelemetryCommand { recover_orphaned_transaction: Some(check), ..Response::only(Status::ok()) })
    }

    /// Takes in a client's settings, and answers with the broker's in the same shape.
    fn agree(&mut self, mut settings: Settings) -> Outcome<TelemetryCommand> {
        let policy = match (&mut settings.publishing, &mut settings.subscription) {
            (Some(publishing), None) => self.agree_with_producer(publishing)?,
            (None, Some(subscription)) => self.agree_with_consumer(subscription, settings.user_agent.language)?,
            _ => return Err(Status::new(code::UNRECOGNIZED_CLIENT_TYPE, "settings either publish or subscribe")),
        };
        (settings.backoff_policy, settings.metric) = (Some(policy), Metric { on: false });
        Ok(TelemetryCommand { settings: Some(settings), ..Response::only(Status::ok()) })
    }

    fn agree_with_producer(&mut self, publishing: &mut Publishing) -> Outcome<RetryPolicy> {
        let mut core = self.line.session.lock();
        for topic in &publishing.topics {
            core.serve_checks(self.line.channel, &send::checker(topic.topic()?), true)?;
            excerpt(&topic.namespace).clone_into(&mut self.namespace);
        }
        (publishing.max_body_size, publishing.validate_message_type) = (self.call.body_limit() as u64, true);
        Ok(exponential(3, 10, 1000, 2))
    }

    fn agree_with_consumer(&mut self, subscription: &mut Subscription, language: i32) -> Outcome<RetryPolicy> {
        let (name, consumer) = (subscription.group.group()?, self.consumer(&subscription.subscriptions, language)?);
        if self.group.get_or_insert_with(|| name.to_owned()) != name {
            return Err(Status::new(code::ILLEGAL_CONSUMER_GROUP, "a consumer cannot change its group"));
        }
        let (mut core, settings) = (self.line.session.lock(), self.call.settings());
        let group = Group::require(&mut core, name)?;
        // Tools find a group's broker by the route of this topic.
        group.ensure_retry_topic(&mut core, name)?;
        let refuse = settings.refuse_subscription_conflicts;
        self.call.connection.registry.lock().members.join(name, consumer, refuse, core.now())?;
        let policy =
            retry_policy(&mut core, name, group.max_retries.saturating_add(1).min(i32::MAX.cast_unsigned()), settings);
        subscription.fifo = Some(group.is_ordered);
        subscription.receive_batch_size = Some(RECEIVE_BATCH);
        subscription.long_polling_timeout = Some(Time::from_ms(LONG_POLL_MS));
        Ok(policy)
    }

    fn consumer(&self, entries: &[SubscriptionEntry], language: i32) -> Outcome<Consumer> {
        let subscribed = |entry: &SubscriptionEntry| {
            let expression = entry.expression.read()?;
            let subscription = shared::Subscription { filter: expression.compile(), expression, version: 0 };
            Ok((entry.topic.topic()?.to_owned(), subscription))
        };
        let language = usize::try_from(language).ok().and_then(|index| LANGUAGES.get(index));
        let peer = Peer {
            connection: self.number,
            client_id: self.call.client_id()?,
            address: self.call.connection.client.peer(),
            language: language.map_or(Language::OTHER, |number| Language(*number)),
            version: VERSION,
            mailbox: Arc::default(),
        };
        Ok(Consumer {
            peer,
            broadcasts: false,
            consume_type: "CONSUME_POP",
            start: "CONSUME_FROM_LAST_OFFSET",
            is_told_of_changes: false,
            subscriptions: entries.iter().map(subscribed).collect::<Outcome<_>>()?,
        })
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(group) = &self.group {
            self.call.connection.registry.lock().members.leave(group, self.number);
        }
    }
}

fn exponential(max_attempts: u32, initial_ms: u64, max_ms: u64, multiplier: u64) -> RetryPolicy {
    let backoff = ExponentialBackoff {
        initial: Time::from_ms(initial_ms),
        max: Time::from_ms(max_ms),
        multiplier: multiplier as f32,
    };
    RetryPolicy { max_attempts, exponential_backoff: Some(backoff), customized_backoff: None }
}

/// The back-off that `updateSubGroup` gave the group, with RocketMQ's defaults; or else the delay levels.
fn retry_policy(core: &mut Locked<'_, ()>, group: &str, max_attempts: u32, settings: &crate::Settings) -> RetryPolicy {
    let stored = core.group(group).and_then(|group| group.get("groupRetryPolicy")).and_then(Value::as_str);
    let policy: serde_json::Value = stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    if policy["type"] == "EXPONENTIAL" {
        let number = |name, default| policy["exponentialRetryPolicy"][name].as_u64().unwrap_or(default);
        return exponential(max_attempts, number("initial", 5000), number("max", 7_200_000), number("multiplier", 2));
    }
    let listed = policy["customizedRetryPolicy"]["next"].as_array().into_iter().flatten();
    let mut next: Vec<_> = listed.filter_map(serde_json::Value::as_u64).map(Time::from_ms).collect();
    if next.is_empty() {
        next.extend(settings.delay_levels.iter().map(|level| Time::from_ms(level.as_millis() as u64)));
    }
    RetryPolicy { max_attempts, exponential_backoff: None, customized_backoff: Some(CustomizedBackoff { next }) }
}
