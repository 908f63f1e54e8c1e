//! Sends, the ends of transactions, and the recall of delayed messages.
//!
//! A transaction's id and a recall handle are each the number of the held message, in hexadecimal.

use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::{ChannelId, Locked};
use junctionmq_message::Schedule;

use super::call::Call;
use super::proto::{
    EndTransactionRequest, Message, RecallMessageRequest, RecallMessageResponse, SendMessageRequest,
    SendMessageResponse, SendResultEntry, Status, StatusResponse, code, message_type,
};
use super::status::{Outcome, coded};
use super::{convert, route};
use crate::message::Content;
use crate::rules::{excerpt, names, retry, topics};
use crate::server::send::MAX_BODY_BYTES;
use crate::wire::properties::ID;

/// The most messages in one send.
const MAX_BATCH: usize = 4096;
/// The values of `TransactionResolution`.
const UNKNOWN: i32 = 0;
const COMMIT: i32 = 1;
const ROLLBACK: i32 = 2;

/// There are no producer groups here: any producer of a topic is asked about its half messages. No group can have
/// this name.
pub fn checker(topic: &str) -> String {
    format!("topic:{topic}")
}

pub fn handle_of(number: u64) -> String {
    format!("{number:016X}")
}

fn number_of(handle: &str, what: &str, code: i32) -> Outcome<u64> {
    u64::from_str_radix(handle, 16).map_err(|_| Status::new(code, format!("{:?} is not a {what}", excerpt(handle))))
}

impl Call {
    /// The most that a body may have.
    pub fn body_limit(&self) -> usize {
        MAX_BODY_BYTES.min(self.connection.client.options().max_message_bytes)
    }

    /// Every message is checked before the first is stored, so that a refused batch leaves nothing behind.
    pub async fn send(self: Arc<Self>, request: SendMessageRequest) -> Outcome<SendMessageResponse> {
        let (mut line, messages) = (self.open()?, &request.messages);
        let contents = self.contents(messages)?;
        line.wait_for_room().await?;
        let store_all = |core: &mut Locked<'_, ()>, channel| {
            let pairs = messages.iter().zip(&contents);
            let delays = pairs.clone().map(|(message, content)| self.check_against_topic(core, message, content));
            let delays = delays.collect::<Outcome<Vec<_>>>()?;
            self.connection.registry.lock().sent.count(messages.len() as u64, core.now());
            pairs.zip(delays).map(|((message, content), delay)| store(core, channel, message, content, delay)).collect()
        };
        Ok(SendMessageResponse { entries: line.run(store_all).await?, status: None })
    }

    fn contents<'a>(&self, messages: &'a [Message]) -> Outcome<Vec<Content<'a>>> {
        if !(1..=MAX_BATCH).contains(&messages.len()) {
            return Err(Status::new(code::MESSAGE_CORRUPTED, format!("a send has from 1 to {MAX_BATCH} messages")));
        }
        // As in the remoting protocol, the bodies of a batch share the limit.
        let mut room = MAX_BODY_BYTES;
        let content = |message| {
            let content = convert::content(message, self.connection.client.peer(), self.body_limit().min(room))?;
            room -= content.body.len();
            self.hold(content.body.len().saturating_sub(message.body.len()));
            Ok(content)
        };
        messages.iter().map(content).collect()
    }

    /// Returns the message's delay.
    fn check_against_topic(
        &self,
        core: &mut Locked<'_, ()>,
        message: &Message,
        content: &Content<'_>,
    ) -> Outcome<Option<Schedule<'static>>> {
        let topic = names::check_sendable(&message.topic.name).map_err(coded(code::ILLEGAL_TOPIC))?;
        let spec = topics::require(core, self.settings(), topic)?;
        if !spec.writable {
            return Err(Status::new(code::FORBIDDEN, format!("topic {topic} is not writable")));
        }
        if !route::accepted_types(spec).contains(&message.system_properties.kind()) {
            let cause = format!("the attribute message.type of topic {topic} names another type of message");
            return Err(Status::new(code::MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, cause));
        }
        retry::requested_delay(content, &[], core.now()).map_err(coded(code::ILLEGAL_DELIVERY_TIME))
    }

    /// A message that is not held any more was decided before, and that decision stands.
    pub async fn end_transaction(self: Arc<Self>, request: EndTransactionRequest) -> Outcome<StatusResponse> {
        let mut line = self.open()?;
        let checker = checker(request.topic.topic()?);
        let number = number_of(&request.transaction_id, "transaction id", code::INVALID_TRANSACTION_ID)?;
        match request.resolution {
            UNKNOWN => {}
            COMMIT | ROLLBACK => {
                line.run(|core, _| Ok(core.decide_half(number, &checker, request.resolution == COMMIT))).await?;
            }
            other => return Err(Status::new(code::BAD_REQUEST, format!("the resolution {other} is not known"))),
        }
        Ok(StatusResponse::default())
    }

    pub async fn recall(self: Arc<Self>, request: RecallMessageRequest) -> Outcome<RecallMessageResponse> {
        let mut line = self.open()?;
        let (topic, number) =
            (request.topic.topic()?, number_of(&request.recall_handle, "recall handle", code::BAD_REQUEST)?);
        let gone =
            || Status::new(code::BAD_REQUEST, format!("topic {topic} has no such message that is still delayed"));
        let fetched = line.fetch(|core, channel| Ok(core.find_number(channel, number, &[], ())?)).await?;
        let found = fetched.messages.first().filter(|found| found.topic() == topic).ok_or_else(gone)?;
        let content = Content::delivered(found, self.connection.client.options()).map_err(|_| gone())?;
        let removed = line.run(|core, _| Ok(core.recall(number))).await?;
        let message_id = content.get(ID).unwrap_or_default().to_owned();
        removed.then_some(RecallMessageResponse { message_id, status: None }).ok_or_else(gone)
    }
}

fn store(
    core: &mut Locked<'_, ()>,
    channel: ChannelId,
    message: &Message,
    content: &Content<'_>,
    delay: Option<Schedule<'static>>,
) -> Outcome<SendResultEntry> {
    let (topic, system, mut buffer) = (&message.topic.name, &message.system_properties, Vec::new());
    let mut stored = content.to_stored(&mut buffer);
    let mut entry = SendResultEntry {
        status: Some(Status::ok()),
        message_id: system.message_id.clone(),
        ..SendResultEntry::default()
    };
    if system.kind() == message_type::TRANSACTION {
        let immunity =
            system.orphaned_transaction_recovery_duration.as_ref().map(|time| Duration::from_millis(time.ms()));
        entry.transaction_id = handle_of(core.send_half(channel, topic, stored, &checker(topic), immunity)?.number);
    } else {
        stored.envelope.schedule = delay;
        let sent = core.send_to_topic(channel, topic, stored)?;
        match sent.offset {
            Some(offset) => entry.offset = offset,
            None => entry.recall_handle = handle_of(sent.number),
        }
    }
    Ok(entry)
}
