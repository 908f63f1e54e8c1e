//! Requests from the broker to a client, most of them on behalf of another client that waits for the response.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::batch::{Batch, Begun};
use super::request::{Request, Response};
use super::send::SendHeader;
use super::{Connection, State};
use crate::rules::{Refusal, excerpt, names};
use crate::shared::{Asker, Mailbox, Notice, Relayed};
use crate::wire::code::request::{MEMBERS_CHANGED, PUSH_REPLY, SEND_REPLY, SEND_REPLY_V2};
use crate::wire::code::response::{CONSUMER_TIMEOUT, SUCCESS, SYSTEM_ERROR};
use crate::wire::properties::{self, REPLY_TO_CLIENT};
use crate::wire::{Command, Encoding, Fields, Head, MAX_FRAME_BYTES, MAX_HEADER_BYTES, within};

/// How long a client has to answer, as in RocketMQ.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The most requests of one connection that wait for other clients, and the most that wait for its own.
const MAX_WAITING: usize = 1 << 16;

/// Both tables are in the order of their deadlines, since their numbers only rise.
#[derive(Default)]
pub struct Relays {
    /// The encoding that the client's heartbeat came in.
    pub encoding: Encoding,
    last_number: u64,
    /// The client's requests that wait for another client.
    waiting: BTreeMap<u64, (Instant, Head)>,
    /// The requests that the client has been sent, by their `opaque`.
    asked: BTreeMap<i32, (Instant, Asker)>,
}

impl Relays {
    /// The head of a new request to the client.
    pub fn request(&mut self, code: i32) -> Head {
        self.last_number += 1;
        Head::request(self.encoding, code, self.last_number as i32)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.waiting.first_key_value().map(|(_, (deadline, _))| *deadline)
    }

    /// Hands the client's response to whoever asked. One that nobody waits for is dropped.
    pub fn pass_back(&mut self, response: &Command<'_>) {
        if let Some((_, asker)) = self.asked.remove(&response.head.opaque) {
            let (code, remark) = (response.head.code, excerpt(&response.remark).to_owned());
            let body = response.body.get(..MAX_FRAME_BYTES - MAX_HEADER_BYTES).unwrap_or(response.body).to_vec();
            asker.answer(Relayed { code, remark, body, ..Relayed::default() });
        }
    }

    fn pass_on(&mut self, asker: Asker, request: &Relayed, now: Instant, out: &mut Vec<u8>) {
        while self.asked.len() >= MAX_WAITING
            || self.asked.values().next().is_some_and(|(deadline, _)| *deadline <= now)
        {
            self.asked.pop_first();
        }
        let head = self.request(request.code);
        self.asked.insert(head.opaque, (now + TIMEOUT, asker));
        head.begin("", out).fields(&request.fields).finish(&request.body);
    }

    fn answer(&mut self, number: u64, Relayed { code, remark, body, .. }: Relayed, out: &mut Vec<u8>) {
        let Some((_, head)) = self.waiting.remove(&number) else { return };
        let response = Response { code, remark, body, ..Response::default() };
        match head.code {
            // A reply is not stored, so it has no place to name, but its sender reads the response as that to a send.
            SEND_REPLY | SEND_REPLY_V2 if code == SUCCESS => {
                response.field("msgId", 0).field("queueId", 0).field("queueOffset", 0)
            }
            SEND_REPLY | SEND_REPLY_V2 => Response { code: SYSTEM_ERROR, ..response },
            _ => response,
        }
        .write(head, out);
    }

    fn expire(&mut self, now: Instant, out: &mut Vec<u8>) {
        while let Some((&number, _)) = self.waiting.first_key_value().filter(|(_, (deadline, _))| *deadline <= now) {
            let remark = format!("the other client did not answer within {TIMEOUT:?}");
            self.answer(number, Relayed { code: CONSUMER_TIMEOUT, remark, ..Relayed::default() }, out);
        }
    }
}

impl Connection {
    pub(super) fn on_mail(&mut self, out: &mut Vec<u8>) {
        let (mail, now, relays) = (self.state.mailbox.take(), Instant::now(), &mut self.state.relays);
        mail.requests.into_iter().for_each(|(asker, request)| relays.pass_on(asker, &request, now, out));
        mail.responses.into_iter().for_each(|(number, response)| relays.answer(number, response, out));
        relays.expire(now, out);
        for notice in mail.notices {
            match notice {
                Notice::MembersChanged { group } => {
                    self.state
                        .relays
                        .request(MEMBERS_CHANGED)
                        .one_way()
                        .begin("", out)
                        .field("consumerGroup", group)
                        .finish(&[]);
                }
                Notice::OffsetsReset { group } => self.batch().interrupt_pulls(&group),
            }
        }
    }
}

impl Batch<'_> {
    /// Hands a responder's reply to the producer that waits for it.
    pub fn send_reply(&mut self, request: &Request<'_>) -> Begun {
        let SendHeader { producer_group, topic, queue_id, content, .. } =
            SendHeader::read(request, self.state.client.peer())?;
        within("the text of the properties", content.properties.len(), properties::MAX_BYTES)
            .map_err(Refusal::illegal_message)?;
        let client_id = content
            .get(REPLY_TO_CLIENT)
            .ok_or_else(|| Refusal::illegal_message(format!("the reply has no {REPLY_TO_CLIENT}")))?;
        let mailbox = self.state.registry.lock().members.client(client_id).cloned();
        let fields = [
            ("producerGroup", excerpt(producer_group).to_owned()),
            ("topic", topic.to_owned()),
            ("defaultTopic", names::TEMPLATE_TOPIC.to_owned()),
            ("defaultTopicQueueNums", 1.to_string()),
            ("queueId", queue_id.to_string()),
            ("sysFlag", content.sys_flag.to_string()),
            ("bornTimestamp", content.born_ms.to_string()),
            ("bornHost", content.born_host.to_string()),
            ("storeTimestamp", self.core.now().to_string()),
            ("storeHost", self.state.store_host.to_string()),
            ("flag", content.flag.to_string()),
            ("reconsumeTimes", content.retries.to_string()),
            ("properties", content.properties.to_string()),
        ];
        let fields = Fields(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect());
        let reply = Relayed { code: PUSH_REPLY, fields, body: content.body.to_vec(), ..Relayed::default() };
        self.state.ask(request.head(), client_id, mailbox, reply)
    }

    pub fn running_info(&mut self, request: &Request<'_>) -> Begun {
        self.state.ask_consumer(request.head(), for_consumer(request)?)
    }
}

/// A tool's request as it goes on to a consumer, without the tool's credentials.
pub fn for_consumer(request: &Request<'_>) -> Result<Relayed, Refusal> {
    request.group().and(names::check_client_id(request.text("clientId")?))?;
    let names = ["consumerGroup", "clientId", "jstackEnable", "msgId", "topic"];
    let kept = names.into_iter().filter_map(|name| Some((name.into(), clip(request.get(name)?).to_owned().into())));
    Ok(Relayed { code: request.head().code, fields: Fields(kept.collect()), ..Relayed::default() })
}

fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(names::MAX_CLIENT_ID_BYTES)]
}

impl State {
    /// Sends `request` to the consumer that it names.
    pub(super) fn ask_consumer(&mut self, head: Head, request: Relayed) -> Begun {
        let [group, client_id] =
            ["consumerGroup", "clientId"].map(|name| request.fields.get(name).unwrap_or_default().to_owned());
        let registry = self.registry.lock();
        let consumer = registry.members.consumers(&group).rfind(|consumer| *consumer.peer.client_id == client_id);
        let mailbox = consumer.map(|consumer| consumer.peer.mailbox.clone());
        drop(registry);
        self.ask(head, &client_id, mailbox, request)
    }

    fn ask(&mut self, head: Head, client_id: &str, mailbox: Option<Arc<Mailbox>>, request: Relayed) -> Begun {
        let refusal = |cause| Refusal::new(SYSTEM_ERROR, format!("client {:?} {cause}", excerpt(client_id)));
        let (mailbox, relays) = (mailbox.ok_or_else(|| refusal("is not online"))?, &mut self.relays);
        relays.last_number += 1;
        if relays.waiting.len() >= MAX_WAITING
            || !mailbox.ask(Asker(Arc::downgrade(&self.mailbox), relays.last_number), request)
        {
            return Err(refusal("has too many requests waiting"));
        }
        relays.waiting.insert(relays.last_number, (Instant::now() + TIMEOUT, head));
        Ok(None)
    }
}
