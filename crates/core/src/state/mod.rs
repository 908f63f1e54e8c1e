//! The state machine that decides: it carries out commands by logging changes and applying them to the model.
//!
//! It has no socket, and its clock is a field. One owner at a time runs a batch of commands and then
//! [`Core::finish`]. Everything here beyond the model is lost in a restart.

mod accounts;
mod admission;
mod audit;
mod channel;
mod consumer;
mod dead_letter;
mod desk;
mod dispatch;
mod exchanges;
mod flow;
mod follow;
mod history;
pub mod journal;
mod late;
mod life;
mod manage;
mod moves;
mod namespaces;
mod output;
mod policies;
mod publish;
mod queues;
pub mod reads;
mod rights;
mod scan;
mod schedule;
mod session;
mod settle;
mod stats;
mod stored;
mod topic;
mod transaction;
mod upkeep;
mod verdict;
pub mod whereabouts;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_message::Timestamp;
use tokio::sync::{Notify, oneshot};

use crate::model::history::note::Note;
use crate::model::object::{Arrival, Object};
use crate::model::record::Change;
use crate::model::routing::Routes;
use crate::model::{Model, ObjectId};
use crate::{ChannelId, Closed, ConsumerId, Error, ErrorKind, Options, TransactionId, Watch};
use admission::Access;
use channel::Channel;
use consumer::Consumer;
use desk::Desk;
use flow::Room;
use journal::{BatchNumber, Journal};
use moves::Moves;
use policies::Policies;
use session::SessionState;
use stats::Stats;
use topic::{Checkers, Fetches};
use transaction::Transaction;
use upkeep::Timer;

/// Names a session. Never reused.
pub type SessionId = u64;

/// The most queues, exchanges, bindings and prepared branches that a broker holds, together.
const MAX_OBJECTS: usize = 4_000_000;
/// The longest name or binding key.
const MAX_NAME_BYTES: usize = 255;
/// How many messages one holder of the core may pass over, expire or move, beyond those that it asked for.
const SLICE_STEPS: usize = if cfg!(test) { 16 } else { 2048 };

/// How the core asks its tasks for attention.
#[derive(Default)]
pub struct Signals {
    /// There is something to write.
    pub write: Arc<Notify>,
    /// [`Core::work`] should run, or run sooner.
    pub work: Arc<Notify>,
    /// [`Core::next_read`] has something.
    pub read: Arc<Notify>,
    /// A checkpoint or a measurement of the disk is due.
    pub keep: Arc<Notify>,
}

pub struct Core {
    pub now: Timestamp,
    pub model: Model,
    pub journal: Journal,
    pub access: Access,
    options: Arc<Options>,
    signals: Arc<Signals>,
    /// Numbers sessions, channels, consumers, transactions, events and consumers' turns.
    counter: u64,
    /// Why no session may open or go on.
    pub stopped: Option<Closed>,
    /// It has begun no epoch, and only applies what a leader decided.
    following: bool,

    sessions: HashMap<SessionId, SessionState>,
    /// Sessions that the core ended and whose front ends have not let go yet.
    ended: HashMap<SessionId, Closed>,
    channels: HashMap<ChannelId, Channel>,
    consumers: HashMap<ConsumerId, Consumer>,
    desks: HashMap<ObjectId, Desk>,
    fetches: Fetches,
    checkers: Checkers,
    transactions: HashMap<TransactionId, Transaction>,
    /// XA branches, by namespace and xid.
    branches: HashMap<(ObjectId, Vec<u8>), TransactionId>,
    /// The session and holder of each claim, by namespace and name.
    claims: HashMap<(ObjectId, String), (SessionId, String)>,
    /// The session that each exclusive queue or temporary exchange ends with.
    owners: HashMap<ObjectId, SessionId>,
    watchers: BTreeSet<(ObjectId, Watch, ChannelId)>,

    /// The batch of the latest change to a durable object.
    topology_batch: BatchNumber,
    /// Sessions whose next event waits for a commit.
    awaiting_commit: Vec<SessionId>,
    /// Operators that wait for a batch, oldest first.
    awaiting_operators: VecDeque<(BatchNumber, oneshot::Sender<()>)>,
    room: Room,
    moves: Moves,
    /// The note that the next may extend.
    noting: Option<Note>,
    stats: Stats,
    policies: Policies,
    timers: BTreeSet<(Timestamp, Timer)>,
    /// Queues to attend to before this batch of commands ends.
    touched: VecDeque<ObjectId>,
    /// Queues whose work outlasted a slice.
    deferred: VecDeque<ObjectId>,
    draining: Vec<ChannelId>,
    /// Sessions to end before this batch of commands does.
    overrun: Vec<SessionId>,
    /// Consumers that wait for cold messages' properties.
    peeking: VecDeque<ConsumerId>,
    /// What is left of the current slice.
    steps: usize,

    /// Buffers that every publish reuses.
    routes: Routes,
    arrivals: Vec<Arrival>,
    pace: history::Pace,
}

impl Core {
    fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    /// Logs a change and applies it. A follower's reads leave no trace.
    pub fn change(&mut self, change: Change) {
        if self.following {
            return;
        }
        if let Change::Settle(at, _) = &change {
            self.stir(at.queue);
        }
        debug_assert_eq!(self.model.check(&change), Ok(()), "a replay would refuse {change:?}");
        self.journal.log(&change);
        self.model.apply(change).expect("a change is checked before it is made");
    }

    /// Creates an object.
    fn create(&mut self, object: Object) -> Result<ObjectId, Error> {
        if self.following {
            return Err(ErrorKind::Unsupported.because("this node is a follower, and only the leader creates anything"));
        } else if self.model.object_count() >= MAX_OBJECTS {
            let text = format!("the broker holds its limit of {MAX_OBJECTS} queues, exchanges and bindings");
            return Err(ErrorKind::Limit.because(text));
        }
        let id = self.model.next_id;
        self.define(id, object);
        Ok(id)
    }

    fn define(&mut self, id: ObjectId, object: Object) {
        self.note_if_durable(id);
        self.change(Change::Define(id, Box::new(object)));
        self.govern(id);
        self.note_if_durable(id);
    }

    fn drop_object(&mut self, id: ObjectId) {
        self.note_if_durable(id);
        self.change(Change::Drop(id));
    }

    fn note_if_durable(&mut self, id: ObjectId) {
        if self.model.is_durable(id) {
            self.topology_batch = self.journal.open();
        }
    }

    /// Describes an object as RabbitMQ's errors do.
    fn subject<'a>(&'a self, namespace: ObjectId, kind: &'a str, name: &'a str) -> impl std::fmt::Display + 'a {
        std::fmt::from_fn(move |f| write!(f, "{kind} '{name}' in vhost '{}'", self.model.namespaces[&namespace].name))
    }

    fn not_found(&self, namespace: ObjectId, kind: &str, name: &str) -> Error {
        ErrorKind::NotFound.because(format!("no {}", self.subject(namespace, kind, shortened(name))))
    }
}

/// The start of a text that may be too long for an error message.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}

pub fn check_length(what: &str, text: &str) -> Result<(), Error> {
    if text.len() > MAX_NAME_BYTES {
        let text = format!("{what} '{}' is longer than {MAX_NAME_BYTES} bytes", shortened(text));
        return Err(ErrorKind::Invalid.because(text));
    }
    Ok(())
}

/// Checks the name of a queue or exchange that a client would create.
pub fn check_new_name(what: &str, name: &str) -> Result<(), Error> {
    check_length(what, name)?;
    if name.is_empty() {
        return Err(ErrorKind::Invalid.because(format!("the {what} is empty")));
    }
    if name.starts_with("amq.") {
        return Err(ErrorKind::AccessRefused.because(format!("{what} '{name}' contains reserved prefix 'amq.*'")));
    }
    Ok(())
}

fn closed() -> Error {
    ErrorKind::Closed.because("the channel or its connection has closed")
}
