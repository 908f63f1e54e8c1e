//! The marshal cache: one table for each direction, in which the sender picks the slots.
//!
//! Both tables grow as slots are used, so an idle connection pays for neither.

use foldhash::HashMap;

use super::error::{Result, WireError, within};
use super::ids::Identifier;

/// The slot of an object that the receiver must not store.
pub(super) const NO_SLOT: i16 = -1;
/// The most text that a peer may have us remember: 4 KiB for each slot of a cache of the usual size.
const MAX_READ_CACHE_BYTES: usize = 4 << 20;
/// A larger object is sent in full each time. One client's names must not fill the memory of another's connection.
const MAX_CACHED_BYTES: usize = 1024;

/// What the peer has told us to remember. A filled slot may hold null.
#[derive(Debug)]
pub(super) struct ReadCache {
    size: u16,
    slots: Vec<Option<Option<Identifier>>>,
    bytes: usize,
}

impl ReadCache {
    pub fn new(size: u16) -> Self {
        Self { size, slots: Vec::new(), bytes: 0 }
    }

    pub fn get(&self, slot: i16) -> Result<Option<Identifier>> {
        let filled = usize::try_from(slot).ok().and_then(|index| self.slots.get(index)?.clone());
        filled.ok_or(WireError::CacheSlot(slot))
    }

    pub fn set(&mut self, slot: i16, value: Option<Identifier>) -> Result<()> {
        if slot == NO_SLOT {
            return Ok(());
        }
        let index = u16::try_from(slot).ok().filter(|index| *index < self.size);
        let index = usize::from(index.ok_or(WireError::CacheSlot(slot))?);
        if index >= self.slots.len() {
            self.slots.resize(index + 1, None);
        }
        let size = |value: &Option<Identifier>| value.as_ref().map_or(0, Identifier::size_bytes);
        let bytes = self.bytes + size(&value) - self.slots[index].as_ref().map_or(0, size);
        self.bytes = within("the size in bytes of the marshal cache", bytes, MAX_READ_CACHE_BYTES)?;
        self.slots[index] = Some(value);
        Ok(())
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.size);
    }
}

/// What we have told the peer to remember. Slots are reused in turn.
#[derive(Debug)]
pub(super) struct WriteCache {
    size: u16,
    next: u16,
    slots: Vec<Option<Identifier>>,
    index: HashMap<Identifier, i16>,
}

impl WriteCache {
    pub fn new(size: u16) -> Self {
        Self { size: size.clamp(1, i16::MAX as u16), next: 0, slots: Vec::new(), index: HashMap::default() }
    }

    pub fn find(&self, value: &Identifier) -> Option<i16> {
        self.index.get(value).copied()
    }

    /// Picks the slot to overwrite. It keeps its old value until [`Self::fill`], as it does for the reader.
    pub fn reserve(&mut self, value: &Identifier) -> i16 {
        if value.size_bytes() > MAX_CACHED_BYTES {
            return NO_SLOT;
        }
        let slot = self.next;
        self.next = (slot + 1) % self.size;
        if usize::from(slot) == self.slots.len() {
            self.slots.push(None);
        }
        slot as i16
    }

    pub fn fill(&mut self, slot: i16, value: Identifier) {
        if let Some(old) = self.slots[slot as usize].replace(value.clone()) {
            self.index.remove(&old);
        }
        self.index.insert(value, slot);
    }

    /// Forgets everything, which is always safe: the peer is only told again.
    pub fn clear(&mut self) {
        *self = Self::new(self.size);
    }
}
