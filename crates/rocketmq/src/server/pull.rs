//! Pulls, which the core holds until a message matches or their time is up.

use std::time::Duration;

use foldhash::HashMap;
use junctionmq_core::{Fetched, Filter, Take};

use super::Connection;
use super::batch::{Batch, Begun};
use super::events::Reply;
use super::request::{Request, Response};
use crate::rules::filter::Expression;
use crate::rules::groups::Group;
use crate::rules::{Refusal, topics};
use crate::wire::Head;
use crate::wire::code::response::{
    NO_SUBSCRIPTION, OFFSET_MOVED, PULL_AGAIN, PULL_NOT_FOUND, STALE_SUBSCRIPTION, SUCCESS,
};

/// The bits of a pull's `sysFlag`.
pub const COMMITS: i32 = 1;
const MAY_WAIT: i32 = 2;
const HAS_SUBSCRIPTION: i32 = 4;

const MAX_MESSAGES: i64 = 1024;
/// Shorter than the silence after which a connection is closed.
const MAX_WAIT_MS: i64 = 90_000;

pub struct HeldPull {
    head: Head,
    offset: u64,
    /// The group, the topic and the queue.
    place: (String, String, u16),
}

/// The pulls that the core has and that are still to be answered, by their numbers.
#[derive(Default)]
pub struct HeldPulls {
    held: HashMap<u64, HeldPull>,
    next_number: u64,
}

/// What a pull or pop takes, within the broker's limits.
pub fn take(request: &Request<'_>, filter: Filter, wait_ms: i64) -> Result<Take, Refusal> {
    Ok(Take {
        filter,
        max_messages: request.number::<i64>("maxMsgNums")?.clamp(1, MAX_MESSAGES) as u32,
        max_bytes: request.optional::<i64>("maxMsgBytes")?.and_then(|bytes| bytes.try_into().ok()).filter(|n| *n > 0),
        wait: Duration::from_millis(wait_ms.clamp(0, MAX_WAIT_MS).cast_unsigned()),
        group: Some(request.group()?.into()),
    })
}

impl Batch<'_> {
    pub fn pull(&mut self, request: &Request<'_>) -> Begun {
        let (topic, group_name, queue) = (request.topic()?, request.group()?, request.number("queueId")?);
        let (offset, flags) = (request.number::<i64>("queueOffset")?, request.number::<i32>("sysFlag")?);
        topics::require(&mut self.core, self.state.rocketmq.settings(), topic)?;
        let group = self.consuming_group(group_name)?;
        let commit = if flags & COMMITS != 0 { request.number::<i64>("commitOffset")?.try_into().ok() } else { None };
        // A slave has served this pull, and passes it on for its commit alone.
        if request.head().is_one_way() {
            return commit.map(|_| self.commit_offset(request)).transpose();
        }
        let filter = self.pull_filter(request, group, flags)?;
        let wait_ms = if flags & MAY_WAIT != 0 { request.number("suspendTimeoutMillis")? } else { 0 };
        let take = take(request, filter, wait_ms)?;

        let place = (group_name.to_owned(), topic.to_owned(), queue);
        let reset = self.state.registry.lock().note_pull(&place, self.state.number);
        let offset = match (u64::try_from(offset), reset) {
            (Ok(offset), _) if reset.is_none_or(|reset| reset == offset) => offset,
            _ => return self.moved(topic, queue, reset).map(Some),
        };
        let pulls = &mut self.state.pulls;
        pulls.next_number += 1;
        self.core.pull(self.state.channel, topic, queue, offset, take, Reply::Pull(pulls.next_number))?;
        pulls.held.insert(pulls.next_number, HeldPull { head: request.head(), offset, place });
        if let Some(commit) = commit.filter(|_| reset.is_none() && !self.core.is_following())
            && let Err(error) = self.core.commit_offset(topic, group_name, queue, commit)
        {
            // The pull has begun, and the client commits again on its own within seconds.
            tracing::debug!(cause = ?error.text, "the commit that came with a pull failed");
        }
        Ok(None)
    }

    /// The filter in the request, or else the one that this member's heartbeat gave. RocketMQ uses the group's
    /// newest, which lets one member's subscription hide messages from another.
    fn pull_filter(&self, request: &Request<'_>, group: Group, flags: i32) -> Result<Filter, Refusal> {
        let (topic, name, kind) =
            (request.text("topic")?, request.text("consumerGroup")?, request.get("expressionType"));
        let registry = self.state.registry.lock();
        let member = registry.members.consumer(name, self.state.number);
        if !group.may_broadcast && member.is_some_and(|member| member.broadcasts) {
            return Err(Refusal::forbidden(format!("group {name} may not consume by broadcast")));
        }
        if flags & HAS_SUBSCRIPTION != 0 {
            return Expression::new(kind.unwrap_or_default(), request.get("subscription").unwrap_or_default())?
                .compile();
        }
        let subscription = match member {
            Some(member) => member.subscriptions.get(topic),
            None => registry.members.subscriptions(name).get(topic).copied(),
        };
        let missing = || Refusal::new(NO_SUBSCRIPTION, format!("no heartbeat has subscribed group {name} to {topic}"));
        let subscription = subscription.ok_or_else(missing)?;
        if subscription.version >= request.optional("subVersion")?.unwrap_or(0) {
            subscription.filter.clone()
        } else if kind != Some("SQL92") {
            // The pull has overtaken its heartbeat. Clients compare tags themselves, so they need not wait for it.
            Ok(Filter::All)
        } else {
            Err(Refusal::new(STALE_SUBSCRIPTION, "the heartbeat with this subscription has not come yet"))
        }
    }

    /// Sends a consumer to `offset`, or else to the start of the queue.
    fn moved(&mut self, topic: &str, queue: u16, offset: Option<u64>) -> Result<Response, Refusal> {
        let bounds = self.core.partition(topic, queue)?;
        Ok(pull_response(OFFSET_MOVED, offset.unwrap_or(bounds.first), bounds.first, bounds.end))
    }

    /// Answers the group's waiting pulls whose offsets were reset, so that they do not wait out their time.
    pub fn interrupt_pulls(&mut self, group: &str) {
        let (held, mut registry) = (&mut self.state.pulls.held, self.state.registry.lock());
        let is_reset =
            |_: &u64, pull: &mut HeldPull| pull.place.0 == group && registry.resets.contains_key(&pull.place);
        let pulls: Vec<_> = held.extract_if(is_reset).map(|(_, pull)| pull).collect();
        let offsets: Vec<_> = pulls.iter().map(|pull| registry.resets.get(&pull.place).copied()).collect();
        pulls.iter().for_each(|pull| _ = registry.resets.remove(&pull.place));
        drop(registry);
        for (HeldPull { head, place: (_, topic, queue), .. }, offset) in pulls.into_iter().zip(offsets) {
            let response = self.moved(&topic, queue, offset);
            self.conclude(head, response.map(Some));
        }
    }
}

impl Connection {
    pub(super) fn on_pulled(&mut self, number: u64, fetched: &Fetched, out: &mut Vec<u8>) {
        let Some(HeldPull { head, offset, place: (group, ..) }) = self.state.pulls.held.remove(&number) else { return };
        let (body, written) = self.deliver(&fetched.messages, &group, None);
        let next_offset = fetched.messages.get(written).map_or(fetched.next_offset, |left_over| left_over.offset);
        let code = match () {
            () if !body.is_empty() => SUCCESS,
            () if fetched.out_of_range => OFFSET_MOVED,
            () if next_offset > offset => PULL_AGAIN,
            () => PULL_NOT_FOUND,
        };
        Response { body, ..pull_response(code, next_offset, fetched.first_offset, fetched.end_offset) }
            .write(head, out);
    }
}

fn pull_response(code: i32, next_offset: u64, first_offset: u64, end_offset: u64) -> Response {
    Response { code, ..Response::default() }
        .field("nextBeginOffset", next_offset)
        .field("minOffset", first_offset)
        .field("maxOffset", end_offset)
        .field("suggestWhichBrokerId", 0)
}
