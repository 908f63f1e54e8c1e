//! The core of a cluster's follower: it applies what the leader decided, and serves reads of topics.
//!
//! It logs nothing, and attends to no queue, so nothing expires, is released or is checked here.

use std::collections::BTreeSet;

use junctionmq_log::Batch;
use junctionmq_message::codec::Malformed;

use super::Core;
use crate::Closed;
use crate::model::object::Object;
use crate::model::record::Change;
use crate::model::stored::Stored;
use crate::model::{Model, ObjectId};

/// What the readers of a follower must hear of a batch.
#[derive(Default)]
struct News {
    /// The lanes of topics that grew.
    grown: BTreeSet<(ObjectId, u16)>,
    /// Users, keys and permissions that came, changed or went.
    records: Vec<Stored>,
    /// A namespace, topic, group or pause went.
    has_dropped: bool,
}

impl News {
    /// `model` has not applied `change` yet.
    fn note(&mut self, model: &Model, change: &Change, has_readers: bool) {
        match change {
            Change::Place(at, _) if has_readers && model.topic(at.queue).is_some() => {
                self.grown.insert((at.queue, at.lane));
            }
            Change::Define(_, object) => {
                if let Object::Stored(stored) = &**object {
                    self.records.push(stored.clone());
                }
            }
            Change::Drop(id) => {
                self.records.extend(model.stored.by_id(*id).cloned());
                let is_read = model.topic(*id).is_some() || model.groups.contains_key(id);
                self.has_dropped |= is_read || model.namespaces.contains_key(id) || model.pauses.target(*id).is_some();
            }
            _ => {}
        }
    }
}

impl Core {
    pub fn is_following(&self) -> bool {
        self.following
    }

    /// Applies a committed batch.
    pub fn apply(&mut self, batch: Batch) -> Result<(), Malformed> {
        let (mut news, has_readers) = (News::default(), !self.sessions.is_empty());
        for (span, record) in batch.records() {
            let watch = |model: &Model, change: &Change| news.note(model, change, has_readers);
            self.model.replay_watched(span.address, record, &self.options.formats, watch)?;
        }
        self.journal.adopt(batch);
        if news.has_dropped {
            let homeless = self.sessions.iter().filter(|(_, it)| !self.model.namespaces.contains_key(&it.namespace));
            for session in homeless.map(|(id, _)| *id).collect::<Vec<_>>() {
                self.end_session(session, Closed::NamespaceDeleted);
            }
            self.rouse_every_fetch();
        }
        if !news.records.is_empty() {
            news.records.iter().for_each(|stored| self.load_login(stored.kind, &stored.name));
            self.review_everyone();
        }
        news.grown.into_iter().for_each(|(topic, lane)| self.rouse_fetches(topic, Some(lane)));
        Ok(())
    }

    /// Ends the follower's sessions, and begins an epoch.
    pub fn take_over(&mut self) {
        for session in self.sessions.keys().copied().collect::<BTreeSet<_>>() {
            self.end_session(session, Closed::Failover);
        }
        self.journal.jump();
        self.begin_epoch();
        self.set_free_disk(self.stats.lifetime.free_disk_bytes);
    }
}
