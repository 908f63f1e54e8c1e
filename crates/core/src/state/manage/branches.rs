//! Prepared XA branches whose transaction manager is not coming back.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::ObjectId;
use crate::state::{Core, SessionId};
use crate::{BranchInfo, ChannelId, Error, ErrorKind, Target, TransactionId};

impl Core {
    fn find_prepared(&self, session: SessionId, xid: &[u8]) -> Result<TransactionId, Error> {
        let branch = self.branch(session, xid).filter(|branch| branch.prepared);
        branch.map(|branch| branch.id).ok_or_else(|| ErrorKind::NotFound.because("no prepared branch has that xid"))
    }

    pub fn branch_info(&self, session: SessionId, xid: &[u8]) -> Result<BranchInfo, Error> {
        let branch = &self.transactions[&self.find_prepared(session, xid)?];
        Ok(BranchInfo {
            sends: self.count_by_name(branch.targets()),
            settles: self.count_by_name(branch.settled().map(|position| position.queue)),
        })
    }

    fn count_by_name(&self, queues: impl Iterator<Item = ObjectId>) -> Vec<(Arc<str>, u64)> {
        let mut counts = BTreeMap::new();
        queues.for_each(|queue| *counts.entry(queue).or_default() += 1);
        counts.into_iter().filter_map(|(id, count)| Some((self.model.queues.get(&id)?.name.clone(), count))).collect()
    }

    pub fn decide_branch(&mut self, channel: ChannelId, xid: &[u8], commit: bool) -> Result<(), Error> {
        let (session, namespace) = self.context(channel)?;
        let (id, work) = (self.find_prepared(session, xid)?, self.branch_info(session, xid)?);
        work.sends.iter().try_for_each(|(name, _)| self.permit_writing(session, Target::Queue(name)))?;
        work.settles.iter().try_for_each(|(name, _)| self.permit_reading_target(session, Target::Queue(name)))?;
        if !commit {
            return self.rollback(channel, id);
        }
        if let Some(name) = self.queue_without_room(id) {
            return Err(ErrorKind::Locked.because(format!("{} is full", self.subject(namespace, "queue", &name))));
        }
        self.commit(channel, id).map(drop)
    }
}
