//! Going through the messages of one place, to show them or to act on them.
//!
//! A slice is listed while the core is held, read and filtered outside it, and then acted on in one batch. So other
//! clients wait for no disk and no selector, and a message that was consumed meanwhile is simply passed.

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use junctionmq_log::{ReadError, Span};
use junctionmq_message::{Message, Timestamp};
use junctionmq_selector::Selector;

use crate::model::Position;
use crate::model::inspect::Inspected;
use crate::model::record::stored_message;
use crate::{Error, ErrorKind, Options, Session, Target};

/// A [`Tally`] names this many different problems at most.
const MAX_PROBLEMS: usize = 20;

/// Where messages are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    /// A queue or stream.
    Queue(String),
    /// A topic.
    Topic(String),
    /// The namespace's messages that wait for their time.
    Delayed,
    /// The namespace's half messages.
    Half,
}

/// Which of a place's messages are meant: those that meet every condition that is set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice {
    /// Their numbers.
    pub numbers: Option<Vec<u64>>,
    /// A condition on their properties.
    pub selector: Option<Selector>,
    /// Text in their bodies.
    pub contains: Option<String>,
    /// The queue or group that last dead-lettered them.
    pub origin: Option<String>,
    /// The queue or topic that they are held for.
    pub destination: Option<String>,
    /// Their partition, in a topic.
    pub partition: Option<u16>,
    /// They arrived at or after this time.
    pub since: Option<Timestamp>,
    /// They arrived before this time.
    pub before: Option<Timestamp>,
}

/// Where a walk goes on. Its text can be handed to a client and back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Bookmark {
    pub(crate) lane: u16,
    pub(crate) offset: u64,
    /// Where the lane ended when the walk came to it. An action stops there, so that it ends, and meets nothing twice.
    pub(crate) end: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Start,
    At(Bookmark),
    Finished,
}

/// One pass over a place: a queue in the order of delivery, and a topic partition by partition.
#[derive(Debug)]
pub struct Walk {
    pub(crate) place: Place,
    /// Its numbers are those still to be looked up, the next one last.
    pub(crate) choice: Choice,
    pub(crate) stage: Stage,
    /// How many messages to jump over first, whether they are chosen or not.
    pub skip: u64,
    /// How many messages it has looked at.
    pub examined: u64,
    /// How much it has read.
    pub read_bytes: u64,
}

/// A message in its place.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Browsed {
    /// The message number.
    pub number: u64,
    /// What is happening to it.
    pub state: MessageState,
    /// How often it was returned; if it is held, its copies or checks so far.
    pub returns: u32,
    /// Its partition, in a topic.
    pub partition: Option<u16>,
    /// Its offset, in a stream or topic.
    pub offset: Option<u64>,
    /// When it leaves by age, is released, or is next checked.
    pub due: Option<Timestamp>,
    /// Where a walk goes on after it.
    pub after: Bookmark,
    pub(crate) position: Position,
    pub(crate) stored_len: u32,
    /// The log record; empty until it is read.
    pub(crate) stored: Bytes,
    /// How many messages the walk had looked at with this one.
    pub(crate) examined: u64,
}

/// What is happening to a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MessageState {
    /// It waits for a consumer.
    Waiting,
    /// It was delivered, and is not settled.
    InFlight(Holder),
    /// A transaction has settled it, and has not ended.
    InTransaction,
    /// It is on its way to the dead letters, or out of its delay.
    Leaving,
    /// It is in a stream or topic, whoever has read it.
    Stored,
    /// It waits for its time.
    Delayed,
    /// It waits for its sender's decision.
    Half,
}

/// Who has a message in flight.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The name of the connection.
    pub connection: String,
    /// What the connection speaks.
    pub protocol: String,
    /// Who it logged in as.
    pub user: String,
    /// The consumer's tag, unless it took the message with a get or has been cancelled.
    pub consumer: Option<String>,
}

/// What is done to each chosen message. One that a consumer or a transaction holds is left alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// It is dropped, without a dead letter. A delay is cancelled, and a half message rolled back.
    Delete,
    /// It goes to the end of this queue, and keeps its number.
    Move(String),
    /// The same, but it also stays.
    Copy(String),
    /// A dead letter returns to the one queue or group that it came from, as if it had never been delivered there.
    Redrive,
    /// A delayed message is sent now, and a half message is committed.
    Release,
}

/// What an action has come to so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    /// Messages that it was done to.
    pub done: u64,
    /// Messages that were chosen, and left where they are.
    pub skipped: u64,
    /// The first few reasons for that, each with its count.
    pub problems: Vec<(Error, u64)>,
}

impl Tally {
    pub(crate) fn skip(&mut self, problem: Error) {
        self.skipped += 1;
        match self.problems.iter().position(|(known, _)| *known == problem) {
            Some(index) => self.problems[index].1 += 1,
            None if self.problems.len() < MAX_PROBLEMS => self.problems.push((problem, 1)),
            None => {}
        }
    }
}

impl Walk {
    /// A walk from the start of a place, or from where an earlier one stopped.
    pub fn new(place: Place, mut choice: Choice, from: Option<Bookmark>) -> Self {
        if let Some(numbers) = &mut choice.numbers {
            numbers.sort_unstable_by(|a, b| b.cmp(a));
            numbers.dedup();
        }
        Self { place, choice, stage: from.map_or(Stage::Start, Stage::At), skip: 0, examined: 0, read_bytes: 0 }
    }

    /// Whether it has looked at everything.
    pub fn is_finished(&self) -> bool {
        self.stage == Stage::Finished
    }

    /// Where another walk would go on, once this one has begun and until it has finished.
    pub fn bookmark(&self) -> Option<Bookmark> {
        if let Stage::At(bookmark) = self.stage { Some(bookmark) } else { None }
    }

    /// Whether it takes more than a message's entry to choose it.
    fn reads_to_choose(&self) -> bool {
        let Choice { selector, contains, origin, since, before, .. } = &self.choice;
        matches!(self.place, Place::Delayed | Place::Half)
            || selector.is_some()
            || contains.is_some()
            || origin.is_some()
            || self.choice.destination.is_some()
            || since.or(*before).is_some()
    }
}

impl Choice {
    fn takes(&self, found: &Browsed, options: &Options) -> bool {
        let message = found.message();
        let envelope = &message.envelope;
        let (Target::Queue(destination) | Target::Exchange(destination)) = found.destination();
        let has_text = |text: &String| {
            let body = options.formats.of(&message).and_then(|format| format.body(&message, options.max_message_bytes));
            body.is_ok_and(|body| memchr::memmem::find(&body.into_bytes(), text.as_bytes()).is_some())
        };
        let selects = |selector| Inspected::new(&message, &options.formats).matches(selector, found.returns);
        (self.since.unwrap_or(0)..self.before.unwrap_or(Timestamp::MAX)).contains(&envelope.arrived)
            && self.origin.as_deref().is_none_or(|name| envelope.deaths.first().is_some_and(|last| last.queue == name))
            && self.destination.as_deref().is_none_or(|name| name == destination)
            && self.selector.as_ref().is_none_or(selects)
            && self.contains.as_ref().is_none_or(has_text)
    }
}

impl Browsed {
    /// The message.
    pub fn message(&self) -> Message<'_> {
        stored_message(&self.stored)
    }

    /// Where it will go, if it is held.
    pub fn destination(&self) -> Target<'_> {
        let envelope = self.message().envelope;
        match (envelope.queue, envelope.exchange) {
            (Some(queue), _) => Target::Queue(queue),
            (None, "") => Target::Queue(envelope.routing_key),
            (None, exchange) => Target::Exchange(exchange),
        }
    }

    pub(crate) fn span(&self) -> Span {
        Span { address: self.number, len: self.stored_len }
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.lane, self.offset, self.end)
    }
}

impl FromStr for Bookmark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.splitn(3, '.');
        let mut read = || {
            let lane = parts.next()?.parse().ok()?;
            Some(Self { lane, offset: parts.next()?.parse().ok()?, end: parts.next()?.parse().ok()? })
        };
        read().ok_or_else(|| ErrorKind::Invalid.because("the cursor is not one that the broker gave"))
    }
}

/// Both of these block while they read from disk, and may see or do what is not on disk yet.
impl<R> Session<R> {
    /// Takes a walk one slice further, and returns the chosen messages in it: at most `most`, and perhaps none.
    pub fn browse(&mut self, walk: &mut Walk, most: usize) -> Result<Vec<Browsed>, Error> {
        let listed = if walk.reads_to_choose() { usize::MAX } else { most };
        let mut found = self.engine.lock().list(self.id, walk, listed, None)?;
        self.read_chosen(walk, &mut found, &mut Tally::default());
        if matches!(walk.place, Place::Delayed | Place::Half) {
            self.engine.lock().keep_visible(self.id, &mut found);
        }
        if let Some(last) = found.get(most.max(1) - 1).filter(|_| found.len() > most) {
            (walk.stage, walk.examined) = (Stage::At(last.after), last.examined);
            found.truncate(most);
        }
        if found.iter().any(|one| one.state == MessageState::Leaving) {
            self.engine.lock().find_holders(&mut found);
        }
        Ok(found)
    }

    /// Takes a walk one slice further, of at most `most` messages, and carries out `action` on the chosen ones. A crash
    /// leaves each of them untouched or done. After an error, what `tally` counts is done and the rest is untouched.
    pub fn act(&mut self, walk: &mut Walk, action: &Action, most: usize, tally: &mut Tally) -> Result<(), Error> {
        let mut found = self.engine.lock().list(self.id, walk, most, Some((action, tally)))?;
        if walk.reads_to_choose() || *action != Action::Delete {
            self.read_chosen(walk, &mut found, tally);
        }
        self.engine.lock().act(self.id, &walk.place, action, &found, tally)
    }

    fn read_chosen(&self, walk: &mut Walk, found: &mut Vec<Browsed>, tally: &mut Tally) {
        walk.read_bytes += found.iter().map(|one| u64::from(one.stored_len)).sum::<u64>();
        let cold: Vec<_> = found.iter().filter(|one| one.stored.is_empty()).map(Browsed::span).collect();
        let bodies = self.engine.reader.read(&cold);
        for (one, body) in found.iter_mut().filter(|one| one.stored.is_empty()).zip(bodies) {
            match body {
                Ok(body) => one.stored = body,
                Err(ReadError::Gone) => {}
                Err(error) => {
                    tracing::error!(number = one.number, %error, "a message cannot be read");
                    tally.skip(ErrorKind::Invalid.because(format!("message {} cannot be read: {error}", one.number)));
                }
            }
        }
        found.retain(|one| !one.stored.is_empty() && walk.choice.takes(one, &self.engine.options));
    }
}
