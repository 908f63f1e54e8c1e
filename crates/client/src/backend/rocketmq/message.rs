//! A message as RocketMQ has it: the requests that send, retry and decide one, and what a pull or a check brings.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::ZlibEncoder;
use junctionmq_rocketmq::wire::code::request::{END_TRANSACTION, SEND_BACK, SEND_V2};
use junctionmq_rocketmq::wire::properties::{self as names, push};
use junctionmq_rocketmq::wire::{StoredMessage, compression, sys_flag};

use super::cluster::{Queue, TEMPLATE_TOPIC};
use super::dialect::{RETRY_PREFIX, Request, qualified, unqualified};
use crate::backend::{MAX_RECEIVED_BYTES, Origin};
use crate::config::{Address, Broker, Entry, Kind};
use crate::engine::Route;
use crate::message::{Envelope, present};
use crate::stamps::now_ms;
use crate::{ErrorKind, Result};

/// How many queues a topic gets when a send creates it.
pub const NEW_TOPIC_QUEUES: u32 = 4;
/// RocketMQ 5.0.0, the first with timers.
const HAS_TIMERS: i32 = 413;
/// RocketMQ's delay levels, from 1.
const LEVELS_S: [u64; 18] = [1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200];
/// What leaves room for the header in a frame.
const MAX_BODY_BYTES: usize = 15 << 20;

fn nearest_level(wait: Duration) -> usize {
    let levels = (1..).zip(LEVELS_S.map(Duration::from_secs));
    levels.min_by_key(|(_, time)| time.abs_diff(wait)).map_or(1, |(level, _)| level)
}

/// `version` is that of the broker that gets it. A retry or a dead letter is sent so only as a copy, when the broker no
/// longer has the original.
pub fn send(entry: &Entry, envelope: &Envelope, route: Route, queue: &Queue, version: i32) -> Result<Request> {
    let (broker, message, mut properties) = (&entry.broker, &envelope.message, String::new());
    let (group, mut topic) = (qualified(broker, &entry.group), qualified(broker, &message.topic));
    let is_half = route == Route::Half;
    let mut add =
        |name: &str, value: &str| present(value).into_iter().for_each(|value| push(&mut properties, name, value));
    envelope.write_properties(&mut add);
    add(names::ID, &envelope.id);
    add(names::TAG, &message.tag);
    add(names::KEYS, &message.key);
    add(names::SHARDING_KEY, &message.order_key);
    add(names::WAIT, "true");
    let is_aliyun = broker.kind == Kind::Aliyun;
    add("INSTANCE_ID", broker.namespace.as_deref().filter(|_| is_aliyun).unwrap_or_default());
    match envelope.time_left() {
        Duration::ZERO => {}
        _ if is_aliyun => add("__STARTDELIVERTIME", &envelope.due_ms.to_string()),
        left if version >= HAS_TIMERS => add(names::DELAY_MS, &left.as_millis().to_string()),
        left => {
            let too_long =
                || ErrorKind::InvalidMessage.because("RocketMQ before 5.0 delays a message by 2 hours at most");
            let level =
                LEVELS_S.iter().position(|seconds| Duration::from_secs(*seconds) >= left).ok_or_else(too_long)?;
            add(names::DELAY_LEVEL, &(level + 1).to_string());
        }
    }
    if is_half {
        add(names::TRANSACTIONAL, "true");
        add(names::PRODUCER_GROUP, &group);
        let seconds = entry.check_interval.map(|wait| wait.as_millis().div_ceil(1000).to_string()).unwrap_or_default();
        add(names::IMMUNITY_SECONDS, &seconds);
        add("CheckImmunityTimeInSeconds", if is_aliyun { &seconds } else { "" });
    }
    // The broker dead-letters what is sent to a retry topic with a count above its limit.
    let (retries, limit) =
        if route == Route::DeadLetter { (envelope.retries.max(1), 0) } else { (envelope.retries, i32::MAX) };
    let mut request = Request::new(SEND_V2);
    if matches!(route, Route::Retry | Route::DeadLetter) {
        add(names::RETRY_TOPIC, &std::mem::replace(&mut topic, format!("{RETRY_PREFIX}{group}")));
        request = request.with("l", limit);
    }
    let (body, flags) = pack(&message.body, entry.compress_over_bytes)?;
    let request = request.with("a", group).with("b", topic);
    let request = request.with("c", TEMPLATE_TOPIC).with("d", NEW_TOPIC_QUEUES).with("e", queue.id);
    let request =
        request.with("f", flags | if is_half { sys_flag::PREPARED } else { 0 }).with("g", now_ms()).with("h", 0);
    Ok(request
        .with("i", properties)
        .with("j", retries)
        .with("k", false)
        .with("m", false)
        .with("n", &queue.broker)
        .with_body(body))
}

/// RocketMQ refuses an empty body, but takes one that inflates to nothing.
fn pack(body: &Bytes, compress_over_bytes: usize) -> Result<(Bytes, i32)> {
    let mut packed = (body.clone(), 0);
    if body.is_empty() || body.len() >= compress_over_bytes {
        let mut deflated = Vec::new();
        ZlibEncoder::new(&body[..], Compression::fast()).read_to_end(&mut deflated).expect("memory does not fail");
        if body.is_empty() || deflated.len() < body.len() {
            packed = (deflated.into(), sys_flag::COMPRESSED);
        }
    }
    match packed.0.len() {
        ..=MAX_BODY_BYTES => Ok(packed),
        _ => Err(ErrorKind::InvalidMessage.because("RocketMQ's protocol carries bodies of up to 15 MiB")),
    }
}

/// The request for a `route` that refers to a message which the broker has.
pub fn follow_up(entry: &Entry, envelope: &Envelope, origin: &Origin, route: Route) -> Request {
    let group = qualified(&entry.broker, &entry.group);
    // The broker's own limit is lifted, since the engine decides when a message is out of retries.
    let send_back = |level: i64| {
        let request =
            Request::new(SEND_BACK).with("group", &group).with("offset", origin.log_offset).with("delayLevel", level);
        let request = request
            .with("originMsgId", &envelope.id)
            .with("originTopic", qualified(&entry.broker, &envelope.message.topic));
        request.with("unitMode", false).with("maxReconsumeTimes", i32::MAX)
    };
    let decide = |outcome: i32| {
        let request = Request::new(END_TRANSACTION).with("producerGroup", &group).with("topic", &origin.topic);
        let request =
            request.with("tranStateTableOffset", origin.queue_offset).with("commitLogOffset", origin.log_offset);
        let request = request.with("commitOrRollback", outcome).with("fromTransactionCheck", envelope.is_set_aside);
        request
            .with("msgId", &envelope.id)
            .with("transactionId", origin.transaction_id.as_ref().unwrap_or(&envelope.id))
    };
    let request = match route {
        Route::Retry => send_back(nearest_level(entry.retry_interval) as i64),
        Route::DeadLetter => send_back(-1),
        Route::Commit => decide(sys_flag::COMMITTED),
        Route::Rollback => decide(sys_flag::ROLLED_BACK),
        Route::Topic | Route::Half | Route::Undecided => unreachable!("{route:?} refers to no stored message"),
    };
    present(&origin.broker_name).into_iter().fold(request, |request, name| request.with("bname", name))
}

pub fn origin(stored: &StoredMessage<'_>, broker_name: &str, address: &Address) -> Origin {
    Origin {
        broker_name: broker_name.into(),
        address: address.clone(),
        topic: stored.topic.into(),
        log_offset: stored.id.offset,
        queue_offset: stored.queue_offset,
        transaction_id: None,
    }
}

pub fn read(broker: &Broker, stored: &StoredMessage<'_>, origin: Origin) -> Envelope {
    let (mut envelope, mut topic) = (Envelope { origin: Some(Arc::new(origin)), ..Envelope::blank() }, stored.topic);
    for (name, value) in names::iter(stored.properties) {
        match name {
            names::ID => value.clone_into(&mut envelope.id),
            names::SHARDING_KEY => value.clone_into(&mut envelope.message.order_key),
            names::RETRY_TOPIC if stored.topic.starts_with(RETRY_PREFIX) => {
                (topic, envelope.is_set_aside) = (value, true)
            }
            _ => envelope.absorb(name, value),
        }
    }
    if envelope.id.is_empty() {
        envelope.id = stored.id.to_string();
    }
    (envelope.message.topic, envelope.retries) = (unqualified(broker, topic), stored.retries);
    match compression::inflate(stored.body, stored.sys_flag, MAX_RECEIVED_BYTES) {
        Ok(body) => envelope.message.body = body.into_owned().into(),
        Err(cause) => (envelope.message.body, envelope.damage) = (stored.body.to_vec().into(), Some(cause.to_string())),
    }
    envelope
}
