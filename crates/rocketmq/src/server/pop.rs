//! POP: the broker assigns queues and leases messages, and the consumer settles each one.
//!
//! A client builds a message's receipt itself, from the response's `popTime` and `invisibleTime`. Their sum is when the
//! lease ends, which is also how the core tells it from the message's other leases.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use junctionmq_core::{Fetched, Pop, Receipt, StreamStart};
use serde_json::{Value, json};

use super::Connection;
use super::batch::{Answer, Batch, Begun};
use super::events::Reply;
use super::request::{Members, Request, Response, parse};
use super::routes::queue_json;
use super::{clients, pull};
use crate::rules::filter::Expression;
use crate::rules::groups::POPS_PREFIX;
use crate::rules::{Refusal, names, topics};
use crate::wire::Head;
use crate::wire::code::response::{NO_MESSAGE, POLLING_TIMEOUT, SUCCESS};

/// The queue id that stands for all of a topic's queues.
const ANY_QUEUE: i32 = -1;
/// The `reviveQid` that marks an ordered pop.
const ORDERED: u32 = 999;
const MAX_INVISIBLE_MS: u64 = 365 * 24 * 60 * 60 * 1000;
const MAX_BATCH_ACKS: usize = 1 << 16;

pub struct HeldPop {
    head: Head,
    group: String,
    invisible_ms: u64,
    ordered: bool,
}

impl Batch<'_> {
    pub fn pop(&mut self, request: &Request<'_>) -> Begun {
        let (topic, name) = (request.topic()?, request.group()?);
        topics::require(&mut self.core, self.state.rocketmq.settings(), topic)?;
        let group = self.consuming_group(name)?;
        let filter =
            Expression::new(request.get("expType").unwrap_or_default(), request.get("exp").unwrap_or_default())?;
        let take = pull::take(request, filter.compile()?, request.optional("pollTime")?.unwrap_or(0))?;
        let (invisible_ms, ordered) = (invisible_ms(request)?, request.is("order"));
        let from_oldest = request.get("initMode") == Some("0");
        let pop = Pop {
            partition: if request.number::<i32>("queueId")? < 0 { None } else { Some(request.number("queueId")?) },
            invisible: Duration::from_millis(invisible_ms),
            start: if from_oldest { StreamStart::Offset(0) } else { topics::pop_start(&mut self.core, topic, name) },
            ordered,
            id: request.get("attemptId").map(names::check_client_id).transpose()?.map(str::to_owned),
            dead_letters: Some((group.max_retries + 1, names::dead_letter_topic(name).into())),
        };
        let held = HeldPop { head: request.head(), group: name.to_owned(), invisible_ms, ordered };
        self.core.pop(self.state.channel, topic, name, pop, take, Reply::Pop(held))?;
        Ok(None)
    }

    pub fn acknowledge(&mut self, request: &Request<'_>) -> Answer {
        let settled = self.core.acknowledge(request.topic()?, request.group()?, receipt(request)?);
        settled.then(Response::ok).ok_or_else(stale_receipt)
    }

    /// Each entry names the leases of one pop in one queue, by a bit for each offset from its first.
    pub fn acknowledge_batch(&mut self, request: &Request<'_>) -> Answer {
        let (body, mut receipts) = (request.json()?, Vec::new());
        for entry in body.list("acks") {
            let (partition, first) = (entry.number("q")?, entry.number::<u64>("so")?);
            let until = entry.number::<u64>("pt")?.saturating_add(entry.number("it")?);
            let (topic, group) = (entry.text("t")?, entry.text("c")?);
            let bits = BASE64_STANDARD.decode(entry.text("b")?).map_err(|_| Refusal::invalid("b is not Base64"))?;
            for bit in (0..bits.len() * 8).filter(|bit| bits[bit / 8] >> (bit % 8) & 1 == 1) {
                if receipts.len() == MAX_BATCH_ACKS {
                    return Err(Refusal::invalid(format!("a batch settles at most {MAX_BATCH_ACKS} messages")));
                }
                receipts.push((topic, group, Receipt { partition, offset: first.saturating_add(bit as u64), until }));
            }
        }
        let stale =
            receipts.into_iter().filter(|(topic, group, receipt)| !self.core.acknowledge(topic, group, *receipt));
        (stale.count() == 0).then(Response::ok).ok_or_else(stale_receipt)
    }

    pub fn change_invisible_time(&mut self, request: &Request<'_>) -> Answer {
        let (topic, group, invisible_ms) = (request.topic()?, request.group()?, invisible_ms(request)?);
        let renewed = self.core.renew(topic, group, receipt(request)?, Duration::from_millis(invisible_ms));
        let ordered = request.text("extraInfo")?.split(' ').nth(3).is_some_and(|text| text.parse() == Ok(ORDERED));
        Ok(lease_response(renewed.ok_or_else(stale_receipt)?.until, invisible_ms, ordered))
    }

    pub fn set_consume_mode(&mut self, request: &Request<'_>) -> Answer {
        let body = request.json()?;
        let (topic, group) = (names::check_topic(body.text("topic")?)?, body.text("consumerGroup")?);
        if names::retry_group(topic).is_some() {
            return Err(Refusal::forbidden("a retry topic is always pulled"));
        }
        topics::require(&mut self.core, self.state.rocketmq.settings(), topic)?;
        let mut settings = self.core.group(names::check_group(group)?).cloned().unwrap_or_default();
        let key = format!("{POPS_PREFIX}{topic}");
        match body.choice("mode", &["PULL", "POP"]) {
            Some("POP") => settings.insert(&key, true),
            Some(_) => drop(settings.remove(&key)),
            None => return Err(Refusal::invalid("the mode is neither PULL nor POP")),
        }
        self.core.declare_group(group, settings)?;
        self.state.registry.lock().members.announce_change(group);
        Ok(Response::ok())
    }

    /// Divides a topic's queues for a consumer that does not do so itself. In POP mode, every member pops from all.
    pub fn assignment(&mut self, request: &Request<'_>) -> Answer {
        let body = request.json()?;
        let (topic, group, client_id) = (body.text("topic")?, body.text("consumerGroup")?, body.text("clientId")?);
        // With no assignments at all, a client keeps what it has and asks again later.
        let Ok(spec) = topics::require(&mut self.core, self.state.rocketmq.settings(), topic) else {
            return Ok(Response::with_body("{}"));
        };
        let queues = if spec.readable { spec.read_partitions.into() } else { 0 };
        let pops =
            self.core.group(group).is_some_and(|settings| settings.get(&format!("{POPS_PREFIX}{topic}")).is_some());
        let registry = self.state.registry.lock();
        let members = registry.members.client_ids(group);
        let ids = match members.iter().position(|id| *id == client_id) {
            _ if clients::broadcasts(&body) => (0..queues).collect(),
            None => Vec::new(),
            Some(_) if pops => vec![ANY_QUEUE],
            Some(place) => {
                share(body["strategyName"].as_str().unwrap_or("AVG"), queues, place as i32, members.len() as i32)?
            }
        };
        let mode = if pops && !clients::broadcasts(&body) { "POP" } else { "PULL" };
        let assignments: Value =
            ids.into_iter().map(|id| json!({"messageQueue": queue_json(topic, id), "mode": mode})).collect();
        Ok(Response::with_body(json!({"messageQueueAssignments": assignments})))
    }
}

impl Connection {
    pub(super) fn on_popped(&mut self, pop: &HeldPop, mut fetched: Fetched, out: &mut Vec<u8>) {
        // A client counts the offsets in a batch of acknowledgements from the first that it was given of each queue.
        fetched.messages.sort_by_key(|message| (message.partition, message.offset));
        // What does not fit the frame comes again when its lease ends.
        let (body, _) = self.deliver(&fetched.messages, &pop.group, Some(fetched.until));
        let code = if body.is_empty() { POLLING_TIMEOUT } else { SUCCESS };
        let response = lease_response(fetched.until, pop.invisible_ms, pop.ordered).field("restNum", fetched.remaining);
        Response { code, body, ..response }.write(pop.head, out);
    }
}

/// The queues that the member at `place` gets, by the same rules that clients use among themselves.
fn share(strategy: &str, queues: i32, place: i32, members: i32) -> Result<Vec<i32>, Refusal> {
    let start = |place: i32| place * (queues / members) + place.min(queues % members);
    match strategy {
        "AVG" => Ok((start(place)..start(place + 1)).collect()),
        "AVG_BY_CIRCLE" => Ok((place..queues).step_by(members as usize).collect()),
        _ => Err(Refusal::invalid("the broker allocates queues by AVG and AVG_BY_CIRCLE only")),
    }
}

fn invisible_ms(request: &Request<'_>) -> Result<u64, Refusal> {
    let ms = request.number("invisibleTime")?;
    (ms <= MAX_INVISIBLE_MS).then_some(ms).ok_or_else(|| Refusal::invalid("invisibleTime is more than 365 days"))
}

fn receipt(request: &Request<'_>) -> Result<Receipt, Refusal> {
    let mut words = request.text("extraInfo")?.split(' ').skip(1);
    let mut time = |name| parse::<u64>(name, words.next().unwrap_or_default());
    let until = time("the receipt's pop time")?.saturating_add(time("the receipt's invisible time")?);
    Ok(Receipt { partition: request.number("queueId")?, offset: request.number("offset")?, until })
}

fn stale_receipt() -> Refusal {
    Refusal::new(NO_MESSAGE, "the receipt is no longer good: its message was settled or leased again")
}

fn lease_response(until: u64, invisible_ms: u64, ordered: bool) -> Response {
    Response::ok()
        .field("popTime", until.saturating_sub(invisible_ms))
        .field("invisibleTime", invisible_ms)
        .field("reviveQid", if ordered { ORDERED } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_are_shared_in_runs_or_in_turns() {
        let shares = |strategy, queues| [0, 1, 2].map(|place| share(strategy, queues, place, 3).unwrap());
        assert_eq!(shares("AVG", 16), [vec![0, 1, 2, 3, 4, 5], vec![6, 7, 8, 9, 10], vec![11, 12, 13, 14, 15]]);
        assert_eq!(shares("AVG", 2), [vec![0], vec![1], vec![]]);
        assert_eq!(shares("AVG_BY_CIRCLE", 7), [vec![0, 3, 6], vec![1, 4], vec![2, 5]]);
    }
}
