//! Between a gRPC message and the content that is stored, whose system properties are text like the user's.

use std::borrow::Cow;
use std::net::SocketAddr;

use junctionmq_core::TopicMessage;
use junctionmq_message::TranslateError;

use super::proto::{DeadLetterQueue, Digest, Message, Resource, Status, SystemProperties, Time, code, message_type};
use super::status::Outcome;
use crate::message::Content;
use crate::rules::{excerpt, names};
use crate::wire::compression::{inflate, read_within};
use crate::wire::properties::{self, *};
use crate::wire::{MAX_FRAME_BYTES, sys_flag, within};

/// The sender's name for its machine.
const BORN_HOST: &str = "__BORNHOST";
const TRACE_CONTEXT: &str = "TRACE_CONTEXT";
/// The broker acts on these, so a user may not set them, and a consumer does not get them as the user's.
const SYSTEM: [&str; 20] = [
    ID,
    TAG,
    KEYS,
    SHARDING_KEY,
    BORN_HOST,
    TRACE_CONTEXT,
    DELAY_LEVEL,
    DELAY_SECONDS,
    DELAY_MS,
    DELIVER_AT_MS,
    TRANSACTIONAL,
    PRODUCER_GROUP,
    IMMUNITY_SECONDS,
    CHECK_TIMES,
    REAL_TOPIC,
    RETRY_TOPIC,
    ORIGIN_ID,
    CLUSTER,
    POP_RECEIPT,
    WAIT,
];

/// The values of `Encoding`, and of `DigestType`.
const IDENTITY: i32 = 1;
const GZIP: i32 = 2;
const CRC32: i32 = 1;

impl SystemProperties {
    /// What the properties make of the message, whatever its sender called it.
    pub fn kind(&self) -> i32 {
        match (self.message_type, &self.delivery_timestamp, &self.message_group) {
            (message_type::TRANSACTION, ..) => message_type::TRANSACTION,
            (_, Some(_), _) => message_type::DELAY,
            (_, _, Some(_)) => message_type::FIFO,
            _ => message_type::NORMAL,
        }
    }
}

/// What is stored of a message whose body, inflated, may have `limit_bytes`.
pub fn content(message: &Message, peer: SocketAddr, limit_bytes: usize) -> Outcome<Content<'_>> {
    let system = &message.system_properties;
    let body: Cow<'_, [u8]> = if system.body_encoding == GZIP {
        let inflated = read_within(flate2::bufread::GzDecoder::new(&*message.body), limit_bytes);
        inflated
            .map_err(|cause| Status::new(code::MESSAGE_CORRUPTED, format!("cannot inflate the body: {cause}")))?
            .into()
    } else {
        (*message.body).into()
    };
    within("the body", body.len(), limit_bytes).map_err(|cause| Status::new(code::MESSAGE_BODY_TOO_LARGE, cause))?;
    Ok(Content {
        flag: 0,
        sys_flag: if system.kind() == message_type::TRANSACTION { sys_flag::PREPARED } else { 0 },
        born_ms: system.born_timestamp.as_ref().map_or(0, Time::ms),
        born_host: peer,
        retries: 0,
        properties: property_text(message)?.into(),
        body,
    })
}

fn check_word(what: &str, text: &str, code: i32) -> Outcome<()> {
    if text.trim().is_empty() || text.contains(char::is_control) {
        return Err(Status::new(code, format!("the {what} {:?} is blank or has a control character", excerpt(text))));
    }
    Ok(())
}

fn check_system_properties(system: &SystemProperties) -> Outcome<()> {
    check_word("message id", &system.message_id, code::ILLEGAL_MESSAGE_ID)?;
    system.keys.iter().try_for_each(|key| check_word("key", key, code::ILLEGAL_MESSAGE_KEY))?;
    for (what, text, code) in [
        ("tag", &system.tag, code::ILLEGAL_MESSAGE_TAG),
        ("message group", &system.message_group, code::ILLEGAL_MESSAGE_GROUP),
    ] {
        text.iter().filter(|text| !text.is_empty()).try_for_each(|text| check_word(what, text, code))?;
    }
    if system.tag.as_ref().is_some_and(|tag| tag.contains('|')) {
        return Err(Status::new(code::ILLEGAL_MESSAGE_TAG, "a tag cannot contain '|', which filters use"));
    }
    if system.kind() == message_type::TRANSACTION && system.delivery_timestamp.is_some() {
        return Err(Status::new(
            code::MESSAGE_PROPERTY_CONFLICT_WITH_TYPE,
            "a transactional message cannot be delayed",
        ));
    }
    Ok(())
}

fn property_text(message: &Message) -> Outcome<String> {
    let system = &message.system_properties;
    check_system_properties(system)?;
    if let Some(name) = message.user_properties.keys().find(|name| SYSTEM.contains(&name.as_str())) {
        return Err(Status::new(code::ILLEGAL_MESSAGE_PROPERTY_KEY, format!("property {name} is the broker's own")));
    }
    let (keys, due) = (system.keys.join(" "), system.delivery_timestamp.as_ref().map(|time| time.ms().to_string()));
    let own = [
        (ID, Some(&*system.message_id)),
        (TAG, system.tag.as_deref()),
        (KEYS, Some(&keys)),
        (SHARDING_KEY, system.message_group.as_deref()),
        (DELIVER_AT_MS, due.as_deref()),
        (BORN_HOST, Some(&system.born_host)),
        (TRACE_CONTEXT, system.trace_context.as_deref()),
        (TRANSACTIONAL, (system.kind() == message_type::TRANSACTION).then_some("true")),
    ];
    let own = own.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
    let mut text = String::new();
    for (name, value) in own.chain(message.user_properties.iter().map(|(name, value)| (&**name, &**value))) {
        if !properties::can_carry(name, value) {
            let cause = format!("property {:?} holds U+0001 or U+0002", excerpt(name));
            return Err(Status::new(code::ILLEGAL_MESSAGE_PROPERTY_KEY, cause));
        }
        properties::push(&mut text, name, value);
    }
    within("the text of the properties", text.len(), properties::MAX_BYTES)
        .map_err(|cause| Status::new(code::MESSAGE_PROPERTIES_TOO_LARGE, cause))?;
    Ok(text)
}

/// A stored message as a client of `namespace` gets it, with its body inflated, since the SDKs know only gzip.
pub fn message(
    found: &TopicMessage,
    content: &Content<'_>,
    namespace: &str,
    store_host: SocketAddr,
) -> Result<Message, TranslateError> {
    let body =
        inflate(&content.body, content.sys_flag, MAX_FRAME_BYTES).map_err(|cause| TranslateError(cause.to_string()))?;
    let text = |name| content.get(name).map(str::to_owned);
    let message_id = text(ID).unwrap_or_else(|| format!("{:032X}", found.number));
    let source = text(RETRY_TOPIC).filter(|_| names::dead_letter_group(found.topic()).is_some());
    let is_transactional = content.sys_flag & sys_flag::ROLLED_BACK != 0;
    let envelope = found.message().envelope;
    let due = content.get(DELIVER_AT_MS).and_then(|ms| ms.parse().ok()).or(envelope.schedule.map(|_| envelope.arrived));
    let mut system = SystemProperties {
        tag: text(TAG),
        keys: content
            .get(KEYS)
            .unwrap_or_default()
            .split(' ')
            .filter(|key| !key.is_empty())
            .map(str::to_owned)
            .collect(),
        body_digest: Some(Digest { kind: CRC32, checksum: format!("{:X}", crc32fast::hash(&body)) }),
        body_encoding: IDENTITY,
        message_type: if is_transactional { message_type::TRANSACTION } else { message_type::NORMAL },
        born_timestamp: Some(Time::from_ms(content.born_ms)),
        born_host: text(BORN_HOST).unwrap_or_else(|| content.born_host.ip().to_string()),
        store_timestamp: Some(Time::from_ms(envelope.arrived)),
        store_host: store_host.to_string(),
        delivery_timestamp: due.map(Time::from_ms),
        queue_id: found.partition.into(),
        queue_offset: Some(found.offset),
        delivery_attempt: Some(content.retries.saturating_add(1).min(i32::MAX.cast_unsigned())),
        message_group: text(SHARDING_KEY),
        trace_context: text(TRACE_CONTEXT),
        dead_letter_queue: source.map(|topic| DeadLetterQueue { topic, message_id: message_id.clone() }),
        message_id,
        ..SystemProperties::default()
    };
    system.message_type = system.kind();
    let users = properties::iter(&content.properties).filter(|(name, _)| !SYSTEM.contains(name));
    Ok(Message {
        topic: Resource { namespace: namespace.to_owned(), name: found.topic().to_owned() },
        user_properties: users.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        system_properties: system,
        body: body.into_owned().into(),
    })
}
