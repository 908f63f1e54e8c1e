//! The transactions that a connection works in: its own local ones, and XA branches, which belong to the broker.
//!
//! Work in a transaction usually asks for no response. When such work fails, the transaction is rolled back at once,
//! and remembered as doomed so that its commit fails too.

use foldhash::HashMap;
use junctionmq_core::{self as core, Branch, ChannelId};
use junctionmq_jms::{self as jms, ErrorKind};

use super::consumers::Consumers;
use super::fault::{self, Result, XaCode, required};
use super::peer::Answer;
use super::{Core, Key};
use crate::wire::data::Input;
use crate::wire::{Exception, TransactionId, TransactionInfo, TransactionStep, XaTransactionId};

/// The most transactions that one connection may have begun and not ended.
const MAX_TRANSACTIONS: usize = 10_000;
/// The votes on a prepare, as `XAResource` has them.
const XA_OK: i32 = 0;
const XA_READ_ONLY: i32 = 3;

/// A transaction that the core has.
pub struct Open {
    pub id: core::TransactionId,
    /// The sequences that each of this connection's consumers has acknowledged in it.
    pub held: HashMap<Key, Vec<i64>>,
}

impl Open {
    fn conclude(&self, core: &mut Core, consumers: &mut Consumers) {
        self.held.iter().for_each(|(key, sequences)| consumers.conclude(core, *key, sequences));
    }
}

enum State {
    Open(Open),
    /// It was rolled back, and this is what its commit is told.
    Doomed(Exception),
    /// A `failover:` client is replaying a branch that was already prepared, and its work must not be done twice.
    Replayed(core::TransactionId),
}

pub struct Transactions {
    channel: ChannelId,
    has_reconnected: bool,
    known: HashMap<TransactionId, State>,
}

impl Transactions {
    pub fn new(channel: ChannelId, has_reconnected: bool) -> Self {
        Self { channel, has_reconnected, known: HashMap::default() }
    }

    /// Does a send or an acknowledgement, in the transaction `id` if there is one.
    pub fn work(
        &mut self,
        core: &mut Core,
        id: Option<&TransactionId>,
        awaited: bool,
        consumers: &mut Consumers,
        work: impl FnOnce(&mut Core, &mut Consumers, Option<&mut Open>) -> Result<()>,
    ) -> Result<()> {
        let Some(id) = id else { return work(core, consumers, None) };
        let state = self.known.get_mut(id).ok_or_else(|| unknown(id))?;
        let open = match state {
            State::Open(open) => open,
            State::Doomed(fault) if awaited => return Err(fault.clone()),
            State::Doomed(_) | State::Replayed(_) => return Ok(()),
        };
        let outcome = work(core, consumers, Some(open));
        if let Err(cause) = &outcome
            && !awaited
        {
            // A branch that another connection has prepared or ended is no longer this one's to undo.
            if branch(core, id).is_none_or(|branch| !branch.prepared) {
                let _ = core.rollback(self.channel, open.id);
                open.conclude(core, consumers);
                *state = State::Doomed(rolled_back(id, cause));
            }
        }
        outcome
    }

    pub fn step(&mut self, core: &mut Core, info: TransactionInfo, consumers: &mut Consumers) -> Result<Answer> {
        let id = || required(info.transaction_id.as_ref(), "transaction id");
        match info.step {
            TransactionStep::Recover => {
                let ids = core.prepared_branches().into_iter().filter_map(|xid| decode_xid(&xid));
                // An array holds no more. A transaction manager scans again once it has dealt with these.
                Ok(Answer::Branches(ids.take(i16::MAX as usize).map(TransactionId::Xa).collect()))
            }
            TransactionStep::Begin => self.begin(core, id()?, consumers).map(|()| Answer::Done),
            TransactionStep::End => Ok(Answer::Done),
            TransactionStep::Prepare => self.prepare(core, id()?, consumers),
            TransactionStep::CommitOnePhase => self.commit(core, id()?, false, consumers).map(|()| Answer::Done),
            TransactionStep::CommitTwoPhase => self.commit(core, id()?, true, consumers).map(|()| Answer::Done),
            // As in ActiveMQ, forgetting a branch discards it.
            TransactionStep::Rollback | TransactionStep::Forget => {
                self.roll_back(core, id()?, consumers).map(|()| Answer::Done)
            }
        }
    }

    /// Also joins or resumes a branch.
    fn begin(&mut self, core: &mut Core, id: &TransactionId, consumers: &mut Consumers) -> Result<()> {
        if let TransactionId::Xa(_) = id {
            self.forget_branches_ended_elsewhere(core, consumers);
        }
        let prepared = branch(core, id).filter(|branch| branch.prepared);
        if prepared.is_some() && !self.has_reconnected {
            return Err(fault::xa(XaCode::OutOfOrder, "the branch is prepared, and takes no more work"));
        } else if self.known.contains_key(id) {
            return Ok(());
        } else if self.known.len() >= MAX_TRANSACTIONS {
            let cause = format!("a connection may have {MAX_TRANSACTIONS} transactions that have not ended");
            return Err(ErrorKind::ResourceAllocation.because(cause).into());
        }
        let open = |id| State::Open(Open { id, held: HashMap::default() });
        let state = match (prepared, id) {
            (Some(branch), _) => State::Replayed(branch.id),
            (None, TransactionId::Local(_)) => open(core.begin()?),
            (None, TransactionId::Xa(xid)) => open(core.begin_branch(&encode_xid(xid))?),
        };
        self.known.insert(id.clone(), state);
        Ok(())
    }

    /// A transaction manager may commit through any connection, and the others are not told.
    fn forget_branches_ended_elsewhere(&mut self, core: &mut Core, consumers: &mut Consumers) {
        self.known.retain(|id, state| {
            let current = branch(core, id).map(|branch| branch.id);
            match (id, state) {
                (TransactionId::Xa(_), State::Open(open)) if current != Some(open.id) => {
                    open.conclude(core, consumers);
                    false
                }
                (_, State::Replayed(replayed)) => current == Some(*replayed),
                _ => true,
            }
        });
    }

    fn prepare(&mut self, core: &mut Core, id: &TransactionId, consumers: &mut Consumers) -> Result<Answer> {
        if let TransactionId::Local(_) = id {
            return Err(fault::refusal("a local transaction cannot be prepared"));
        }
        let branch = self.find(core, id)?;
        self.check_room(core, id, branch, consumers)?;
        if branch.prepared || core.prepare(self.channel, branch.id)? {
            return Ok(Answer::Vote(XA_OK));
        }
        self.forget(core, id, consumers);
        Ok(Answer::Vote(XA_READ_ONLY))
    }

    fn commit(
        &mut self,
        core: &mut Core,
        id: &TransactionId,
        is_second_phase: bool,
        consumers: &mut Consumers,
    ) -> Result<()> {
        let found = self.find(core, id)?;
        if is_second_phase && !found.prepared {
            return Err(fault::xa(XaCode::OutOfOrder, "the second phase of a commit needs a prepare before it"));
        }
        self.check_room(core, id, found, consumers)?;
        let published = core.commit(self.channel, found.id);
        self.forget(core, id, consumers);
        // Only a prepared branch can get here with too little room, if a queue has filled since the prepare.
        jms::check_accepted(published?).map_err(|error| fault::xa(XaCode::PartlyCommitted, error))
    }

    /// A client takes a failed commit for a rollback, so a full queue must undo the whole transaction.
    fn check_room(
        &mut self,
        core: &mut Core,
        id: &TransactionId,
        found: Branch,
        consumers: &mut Consumers,
    ) -> Result<()> {
        let Some(queue) = core.queue_without_room(found.id).filter(|_| !found.prepared) else { return Ok(()) };
        self.roll_back(core, id, consumers)?;
        Err(rolled_back(id, &ErrorKind::ResourceAllocation.because(format!("the queue {queue:?} is full")).into()))
    }

    fn roll_back(&mut self, core: &mut Core, id: &TransactionId, consumers: &mut Consumers) -> Result<()> {
        let is_doomed = matches!(self.known.get(id), Some(State::Doomed(_)));
        let outcome = match self.find(core, id) {
            Ok(found) => core.rollback(self.channel, found.id).map_err(Exception::from),
            // A local transaction that the broker does not know was rolled back with an earlier socket.
            Err(_) if is_doomed || matches!(id, TransactionId::Local(_)) => Ok(()),
            Err(fault) => Err(fault),
        };
        self.forget(core, id, consumers);
        outcome
    }

    /// The core's transaction. A doomed one is an error, which also ends it.
    fn find(&mut self, core: &Core, id: &TransactionId) -> Result<Branch> {
        match (id, self.known.get(id)) {
            (_, Some(State::Doomed(fault))) => {
                let fault = fault.clone();
                self.known.remove(id);
                Err(fault)
            }
            (TransactionId::Local(_), Some(State::Open(open))) => Ok(Branch { id: open.id, prepared: false }),
            _ => branch(core, id).ok_or_else(|| unknown(id)),
        }
    }

    fn forget(&mut self, core: &mut Core, id: &TransactionId, consumers: &mut Consumers) {
        if let Some(State::Open(open)) = self.known.remove(id) {
            open.conclude(core, consumers);
        }
    }
}

fn branch(core: &Core, id: &TransactionId) -> Option<Branch> {
    match id {
        TransactionId::Local(_) => None,
        TransactionId::Xa(xid) => core.branch(&encode_xid(xid)),
    }
}

fn unknown(id: &TransactionId) -> Exception {
    match id {
        TransactionId::Local(_) => fault::rolled_back("the transaction was not begun on this socket, or has ended"),
        TransactionId::Xa(_) => fault::xa(XaCode::UnknownBranch, "the branch was not begun, or has ended"),
    }
}

fn rolled_back(id: &TransactionId, cause: &Exception) -> Exception {
    let message = format!("the transaction was rolled back, because part of it failed with {cause}");
    match id {
        TransactionId::Local(_) => fault::rolled_back(message),
        TransactionId::Xa(_) => fault::xa(XaCode::RolledBack, message),
    }
}

/// The name of a branch in the core, which stores it: the format, the global id behind its length, and the qualifier.
fn encode_xid(xid: &XaTransactionId) -> Vec<u8> {
    let global_length = u16::try_from(xid.global_transaction_id.len()).expect("the codec limits the size of an id");
    [&xid.format_id.to_be_bytes()[..], &global_length.to_be_bytes(), &xid.global_transaction_id, &xid.branch_qualifier]
        .concat()
}

fn decode_xid(bytes: &[u8]) -> Option<XaTransactionId> {
    let mut input = Input(bytes);
    Some(XaTransactionId {
        format_id: input.i32().ok()?,
        global_transaction_id: input.short_run().ok()?.into(),
        branch_qualifier: input.0.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_keeps_its_stored_name() {
        let xid =
            XaTransactionId { format_id: 258, global_transaction_id: [7, 8].into(), branch_qualifier: [9].into() };
        let golden = [0, 0, 1, 2, 0, 2, 7, 8, 9];
        assert_eq!(encode_xid(&xid), golden);
        assert_eq!(decode_xid(&golden), Some(xid));
    }
}
