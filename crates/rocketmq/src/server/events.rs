//! What the core's events become: responses, messages on their way out, and checks of half messages.

use junctionmq_core::{Event, Fetched, Receipt, TopicEvent, TopicMessage};
use junctionmq_message::{Timestamp, TranslateError};

use super::lookup::Purpose;
use super::pop::HeldPop;
use super::request::Response;
use super::{Connection, State};
use crate::message::Content;
use crate::wire::code::request::CHECK_TRANSACTION;
use crate::wire::properties::ID;
use crate::wire::{Head, MAX_FRAME_BYTES, OffsetId, StoredMessage};

/// Leaves room in a frame for the header of a response that carries messages.
const MAX_MESSAGES_BYTES: usize = MAX_FRAME_BYTES - (4 << 10);

/// What waits in the core.
pub enum Reply {
    Respond(Head, Response),
    /// The held pull of this number.
    Pull(u64),
    Pop(HeldPop),
    Query(Head),
    /// A look-up by number, and what is to be done with the message.
    Found(Head, Purpose),
}

impl Connection {
    pub(super) fn on_event(&mut self, event: Event<Reply>, out: &mut Vec<u8>) {
        match event {
            Event::Reply(_, reply) => self.on_reply(reply, Fetched::default(), out),
            Event::Topic(_, TopicEvent::Fetched(reply, fetched)) => self.on_reply(reply, fetched, out),
            Event::Topic(_, TopicEvent::Check(half)) => self.state.ask_about(&half, out),
            // The loop offers paused input again after any event, and the others are about queues.
            _ => {}
        }
    }

    fn on_reply(&mut self, reply: Reply, fetched: Fetched, out: &mut Vec<u8>) {
        match reply {
            Reply::Respond(head, response) => {
                self.state.waiting_bytes -= response.size();
                response.write(head, out);
            }
            Reply::Pull(number) => self.on_pulled(number, &fetched, out),
            Reply::Pop(pop) => self.on_popped(&pop, fetched, out),
            Reply::Query(head) => self.state.query_response(&fetched).write(head, out),
            Reply::Found(head, purpose) => self.on_found(head, purpose, fetched.messages.first()),
        }
    }

    /// Encodes messages for a consumer of `group`, as many as fit one frame, and returns how many it is done with.
    /// One that cannot be translated is dead-lettered instead, and settled if it is leased `until` some time.
    pub(super) fn deliver(
        &mut self,
        messages: &[TopicMessage],
        group: &str,
        until: Option<Timestamp>,
    ) -> (Vec<u8>, usize) {
        let mut body = Vec::new();
        let mut done = 0;
        for message in messages {
            match self.state.append(message, &mut body) {
                Ok(true) => {}
                Ok(false) => break,
                Err(TranslateError(cause)) => {
                    let mut core = self.session.lock();
                    if let Err(error) = core.dead_letter_untranslatable(message, group, &cause) {
                        tracing::error!(topic = message.topic(), group, ?cause, ?error.text, "a message is passed over");
                    }
                    let receipt = |until| Receipt { partition: message.partition, offset: message.offset, until };
                    until.map(|until| core.acknowledge(message.topic(), group, receipt(until)));
                }
            }
            done += 1;
        }
        if done > 0 {
            self.state.registry.lock().count_delivered(group, done as u64);
        }
        (body, done)
    }
}

impl State {
    /// Appends a message to the body of a response, unless that would be too large for a frame.
    pub(super) fn append(&self, message: &TopicMessage, body: &mut Vec<u8>) -> Result<bool, TranslateError> {
        let before = body.len();
        self.write_message(message, &Content::delivered(message, self.client.options())?, body)?;
        let fits = body.len() <= MAX_MESSAGES_BYTES;
        body.truncate(if fits { body.len() } else { before });
        Ok(fits)
    }

    pub(super) fn write_message(
        &self,
        place: &TopicMessage,
        content: &Content<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), TranslateError> {
        let message = StoredMessage {
            topic: place.topic(),
            queue_id: place.partition.into(),
            queue_offset: place.offset,
            id: self.offset_id(place),
            flag: content.flag,
            sys_flag: content.sys_flag,
            born_ms: content.born_ms,
            born_host: content.born_host,
            stored_ms: place.message().envelope.arrived,
            retries: content.retries,
            body: &content.body,
            properties: &content.properties,
        };
        message.write(out).map_err(|error| TranslateError(error.to_string()))
    }

    pub(super) fn offset_id(&self, message: &TopicMessage) -> OffsetId {
        OffsetId { host: self.store_host, offset: message.number }
    }

    /// Asks the producer what became of a half message. It answers with a request of its own.
    fn ask_about(&mut self, half: &TopicMessage, out: &mut Vec<u8>) {
        let mut body = Vec::new();
        let written =
            Content::checked(half).and_then(|content| self.write_message(half, &content, &mut body).and(Ok(content)));
        match written {
            Ok(content) => {
                let id = content.get(ID).unwrap_or_default();
                (self.relays.request(CHECK_TRANSACTION).one_way().begin("", out))
                    .field("topic", half.topic())
                    .field("tranStateTableOffset", 0)
                    .field("commitLogOffset", half.number)
                    .field("msgId", id)
                    .field("transactionId", id)
                    .field("offsetMsgId", self.offset_id(half))
                    .finish(&body);
            }
            Err(error) => tracing::error!(topic = half.topic(), %error, "a half message cannot be checked"),
        }
    }
}
