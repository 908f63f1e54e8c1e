//! Half messages: held until their sender commits or rolls back, and checked on while it does neither.
//!
//! A half message is an entry in a lane of its namespace's hidden queue. Its time is that of its next check, its
//! returns count its checks, and its origin names who is asked. A commit puts it among the scheduled messages, due now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use junctionmq_log::{Address, Span};
use junctionmq_message::{DeathReason, DeathSite, Envelope, Message};

use super::{check_name, short_hash};
use crate::model::page::Entry;
use crate::model::queue::{HALF_LANE, SCHEDULE_LANE};
use crate::model::record::Change;
use crate::model::topic::millis;
use crate::model::{ObjectId, Position};

use crate::state::session::check_handles;
use crate::state::{Core, SessionId};
use crate::{ChannelId, Error, Event, PlaceState, Resource, Right, Sent, Target, TopicEvent, UNDECIDED_TOPIC};

/// A check that finds every checker's output full is tried again this much later, and does not count.
const BUSY_RETRY_MS: u64 = 1000;

/// The channels that serve checks.
#[derive(Default)]
pub struct Checkers {
    by_name: BTreeSet<(ObjectId, Arc<str>, ChannelId)>,
    by_channel: BTreeMap<ChannelId, BTreeSet<Arc<str>>>,
}

impl Checkers {
    pub fn forget(&mut self, namespace: ObjectId, channel: ChannelId) {
        for name in self.by_channel.remove(&channel).into_iter().flatten() {
            self.by_name.remove(&(namespace, name, channel));
        }
    }

    fn serving(&self, namespace: ObjectId, name: &str) -> Vec<ChannelId> {
        let [first, last] = [0, u64::MAX].map(|id| (namespace, Arc::from(name), ChannelId(id)));
        self.by_name.range(first..=last).map(|(_, _, channel)| *channel).collect()
    }
}

impl Core {
    pub fn serve_checks(&mut self, channel: ChannelId, name: &str, serves: bool) -> Result<(), Error> {
        let (_, namespace) = self.context(channel)?;
        check_name("checker's name", name)?;
        let (names, name) = (self.checkers.by_channel.entry(channel).or_default(), Arc::<str>::from(name));
        if !serves {
            names.remove(&name);
            self.checkers.by_name.remove(&(namespace, name, channel));
        } else if !names.contains(&name) {
            check_handles(names.len(), "checkers")?;
            names.insert(name.clone());
            self.checkers.by_name.insert((namespace, name, channel));
        }
        Ok(())
    }

    pub fn send_half(
        &mut self,
        channel: ChannelId,
        topic: &str,
        mut message: Message<'_>,
        checker: &str,
        immunity: Option<Duration>,
    ) -> Result<Sent, Error> {
        let (session, namespace) = self.context(channel)?;
        check_name("checker's name", checker)?;
        let partition = self.address_to_topic(namespace, topic, &mut message.envelope)?.lane;
        let envelope = Envelope {
            arrived: self.now,
            exchange: topic,
            queue: None,
            origin: Some(checker),
            schedule: None,
            ..message.envelope
        };
        let message = Message { envelope, ..message };
        self.check_publish(namespace, &[Target::Exchange(topic)], &message)?;
        let span = self.hold_half(namespace, &message, checker, immunity);
        self.owe(channel, self.journal.open());
        self.count_publish(
            (channel, namespace),
            &[Target::Exchange(topic)],
            message.body.len(),
            [namespace].into_iter(),
        );
        self.charge(session, span.len as usize);
        Ok(Sent { number: span.address, partition, offset: None, refused: false })
    }

    pub(in crate::state) fn hold_half(
        &mut self,
        namespace: ObjectId,
        message: &Message<'_>,
        checker: &str,
        immunity: Option<Duration>,
    ) -> Span {
        let entry = self.log_message(message, self.traces(namespace));
        let time = self.now + millis(immunity.unwrap_or(self.options.topics.check_immunity));
        self.place(namespace, HALF_LANE, Entry { time, group: short_hash(checker), ..entry });
        entry.span
    }

    pub fn decide_half(&mut self, session: SessionId, number: Address, checker: &str, commit: bool) -> bool {
        let found = self.find_held(session, HALF_LANE, number).filter(|(_, entry)| entry.group == short_hash(checker));
        if let Some((at, entry)) = found {
            if commit {
                self.change(Change::Settle(at, 1));
                self.place(at.queue, SCHEDULE_LANE, Entry { time: self.now, group: 0, ..entry });
            } else {
                self.settle_as(at, self.deed(session, PlaceState::Cancelled));
            }
        }
        self.await_log(session);
        found.is_some()
    }

    pub fn recall(&mut self, session: SessionId, number: Address) -> bool {
        let found = self.find_held(session, SCHEDULE_LANE, number);
        found.into_iter().for_each(|(at, _)| self.settle_as(at, self.deed(session, PlaceState::Cancelled)));
        self.await_log(session);
        found.is_some()
    }

    pub fn find_held(&mut self, session: SessionId, lane: u16, number: Address) -> Option<(Position, Entry)> {
        self.locate(self.namespace_of(session).ok()?, lane, number)
    }

    /// Asks about a half message whose time has come, or gives it up.
    pub(in crate::state) fn check_half(&mut self, at: Position, message: Message<'_>) {
        let Some((lane, pager)) = self.model.lane(at) else { return };
        let (Some(entry), checks) = (lane.entry(at.offset, pager), lane.returns(at.offset)) else { return };
        let (checker, topic) = (message.envelope.origin.unwrap_or(""), message.envelope.exchange);
        if checks >= self.options.topics.check_limit {
            tracing::warn!(?topic, ?checker, checks, "an undecided half message goes to {UNDECIDED_TOPIC}");
            let start = self.journal.end();
            if self.bury(at.queue, UNDECIDED_TOPIC, (checker, DeathSite::Checks), checks, message) {
                self.settle_dead(at, DeathReason::DeliveryLimit, None, self.copies_since(start));
            }
            return;
        }
        let mut channels = self.checkers.serving(at.queue, checker);
        channels.retain(|channel| {
            self.permit(self.channels[channel].session, Right::Write, Resource::Topic(topic)).is_ok()
        });
        let absent = channels.is_empty();
        channels.retain(|channel| self.sessions[&self.channels[channel].session].has_output_room());
        if channels.is_empty() && !absent {
            return self.move_to_back(at, Some(self.now + BUSY_RETRY_MS), checks);
        }
        self.move_to_back(at, Some(self.now + millis(self.options.topics.check_interval).max(1)), checks + 1);
        // Each check of a message asks another channel, and messages start at different ones.
        let turn = short_hash(&entry.span.address.to_string()) as usize + checks as usize;
        if let Some(&channel) = turn.checked_rem(channels.len()).map(|index| &channels[index]) {
            let check = TopicEvent::Check(self.topic_message(at, &entry, checks + 1));
            self.send(channel, self.journal.open(), Event::Topic(channel, check));
        }
    }
}
