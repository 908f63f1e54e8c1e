//! Small named records, such as users and policies. The model keeps their bytes, and their owners give those a meaning.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use junctionmq_message::codec::{Malformed, Put, Reader};

use super::{Model, ObjectId};

/// In place of a namespace: the record belongs to the whole broker. No object has this id.
pub const BROKER: ObjectId = 0;

/// What a record is. Each kind has names of its own. The numbers are stored, so they never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(pub u8);

/// One record. It is dropped with its namespace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub kind: Kind,
    /// Its namespace, or [`BROKER`].
    pub namespace: ObjectId,
    pub name: Arc<str>,
    pub value: Bytes,
}

/// All records.
#[derive(Default)]
pub struct Shelf {
    by_id: HashMap<ObjectId, Stored>,
    ids: BTreeMap<(ObjectId, Kind), BTreeMap<Arc<str>, ObjectId>>,
}

impl Shelf {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn by_id(&self, id: ObjectId) -> Option<&Stored> {
        self.by_id.get(&id)
    }

    pub fn id(&self, kind: Kind, namespace: ObjectId, name: &str) -> Option<ObjectId> {
        self.ids.get(&(namespace, kind))?.get(name).copied()
    }

    pub fn get(&self, kind: Kind, namespace: ObjectId, name: &str) -> Option<&Stored> {
        self.by_id(self.id(kind, namespace, name)?)
    }

    /// The records of one kind in one namespace, in order of name.
    pub fn list(&self, kind: Kind, namespace: ObjectId) -> impl Iterator<Item = &Stored> {
        self.ids.get(&(namespace, kind)).into_iter().flat_map(BTreeMap::values).map(|id| &self.by_id[id])
    }

    pub(super) fn ids_in(&self, namespace: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.ids.range((namespace, Kind(0))..=(namespace, Kind(u8::MAX))).flat_map(|(_, names)| names.values().copied())
    }

    pub(super) fn remove(&mut self, id: ObjectId) -> Option<Stored> {
        let stored = self.by_id.remove(&id)?;
        let key = (stored.namespace, stored.kind);
        let names = self.ids.get_mut(&key)?;
        names.remove(&stored.name);
        if names.is_empty() {
            self.ids.remove(&key);
        }
        Some(stored)
    }
}

impl Model {
    pub(super) fn define_stored(&mut self, id: ObjectId, stored: Stored) -> Option<()> {
        (stored.namespace == BROKER || self.namespaces.contains_key(&stored.namespace)).then_some(())?;
        self.stored.ids.entry((stored.namespace, stored.kind)).or_default().insert(stored.name.clone(), id);
        self.stored.by_id.insert(id, stored);
        Some(())
    }
}

impl Stored {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.kind.0);
        out.put_uint(self.namespace);
        out.put_blob(&*self.name);
        out.put_blob(&self.value);
    }

    pub(super) fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            kind: Kind(input.byte()?),
            namespace: input.uint()?,
            name: input.text()?.into(),
            value: Bytes::copy_from_slice(input.blob()?),
        })
    }
}
