//! The audit's stored form, and the entries that no checkpoint holds yet.
//!
//! An entry's key is its trail and the bytes that the trail has taken up to its end. So the entries that no longer fit
//! are those below one key, and nothing needs counting.

use bytes::Bytes;
use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{Table, Timestamp};

use crate::{Act, Actor, AuditEntry, Trail};

pub const TRAILS: [Trail; 3] = [Trail::Access, Trail::Operators, Trail::Clients];
/// How much of each trail is kept.
pub const TRAIL_BYTES: u64 = if cfg!(test) { 8 << 10 } else { 4 << 20 };

pub type AuditKey = (u8, u64);

#[derive(Default)]
pub struct Audit {
    last_id: u64,
    ends: [u64; TRAILS.len()],
    unsaved: Vec<(AuditKey, Bytes)>,
}

impl Audit {
    pub(super) fn add(&mut self, time: Timestamp, act: &Act) {
        self.last_id += 1;
        let mut row = Vec::new();
        row.put_uint(self.last_id);
        row.put_uint(time);
        act.encode(&mut row);
        let end = &mut self.ends[act.trail as usize];
        *end += row.len() as u64;
        self.unsaved.push(((act.trail as u8, *end), row.into()));
    }

    /// Goes on from the newest entry of a trail.
    pub(super) fn restore(&mut self, end: u64, row: &[u8]) -> Result<(), Malformed> {
        let entry = AuditEntry::decode(row)?;
        (self.last_id, self.ends[entry.act.trail as usize]) = (self.last_id.max(entry.id), end);
        Ok(())
    }

    /// The rows that no published checkpoint holds, oldest first.
    pub fn unsaved(&self) -> Vec<(AuditKey, Bytes)> {
        self.unsaved.clone()
    }

    /// Lets go of the oldest `count` rows, which a published checkpoint now holds.
    pub fn publish(&mut self, count: usize) {
        self.unsaved = self.unsaved.split_off(count);
    }
}

impl Actor {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        [&self.user, &self.address, &self.protocol].into_iter().for_each(|text| out.put_blob(text));
    }

    pub(crate) fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { user: input.text()?.into(), address: input.text()?.into(), protocol: input.text()?.into() })
    }
}

impl Act {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.trail as u8);
        self.actor.encode(out);
        out.put_blob(&self.action);
        out.put_option(self.namespace.as_ref(), Put::put_blob);
        out.put_blob(&self.object);
        self.detail.encode(out);
    }

    pub(super) fn decode(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            trail: *TRAILS.get(usize::from(input.byte()?)).ok_or(Malformed("unknown trail of the audit"))?,
            actor: Actor::decode(input)?,
            action: input.text()?.into(),
            namespace: input.option(Reader::text)?.map(String::from),
            object: input.text()?.into(),
            detail: Table::decode(input)?,
        })
    }
}

impl AuditEntry {
    pub(crate) fn decode(row: &[u8]) -> Result<Self, Malformed> {
        let input = &mut Reader(row);
        Ok(Self { id: input.uint()?, time: input.uint()?, act: Act::decode(input)? })
    }
}
