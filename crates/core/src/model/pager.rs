//! Brings cold pages' entries back from the checkpoint, and decides which leave memory again.

use std::collections::VecDeque;
use std::sync::Arc;

use super::ObjectId;
use super::keys::{Bucket, Key};
use super::page::Entries;
use crate::StoreError;

/// How many pages keep their entries in memory although a checkpoint holds them: about 10 MiB.
const CACHED_PAGES: usize = if cfg!(test) { 2 } else { 512 };

/// How many more do so after an entry of theirs fell due. Scattered times visit each page once for every entry, and
/// would otherwise read it as often.
const DUE_PAGES: usize = if cfg!(test) { 2 } else { 4096 };

/// A queue, one of its lanes, and a page's index in that.
pub type PageKey = (ObjectId, u16, u64);

/// The latest published checkpoint.
pub trait PageSource: Send + Sync {
    fn entries(&self, key: PageKey) -> Result<Entries, StoreError>;

    /// The newest generation of a topic's index that lies before `bound`.
    fn generation_before(&self, topic: ObjectId, bound: u64) -> Result<Option<u64>, StoreError>;

    /// The keys in a bucket of the index that have this hash.
    fn keys(&self, bucket: Bucket, hash: u64) -> Result<Vec<Key>, StoreError>;
}

pub struct Pager {
    source: Arc<dyn PageSource>,
    /// Pages that may leave memory, oldest first.
    cached: VecDeque<PageKey>,
    /// The same for those that were read because something in them was due.
    due: VecDeque<PageKey>,
    /// The number of the checkpoint that will hold changes made now.
    pub next_checkpoint: u64,
    /// The number of the checkpoint that `source` reads.
    pub published: u64,
    /// Once set, the model may hold filler in place of entries, and nothing more may be stored or revealed.
    pub failure: Option<StoreError>,
}

impl Pager {
    pub fn new(source: Arc<dyn PageSource>) -> Self {
        Self { source, cached: VecDeque::new(), due: VecDeque::new(), next_checkpoint: 1, published: 0, failure: None }
    }

    pub fn load(&mut self, key: PageKey) -> Entries {
        self.cached.push_back(key);
        self.or_fail(self.source.entries(key))
    }

    pub fn load_due(&mut self, key: PageKey) -> Entries {
        self.due.push_back(key);
        self.or_fail(self.source.entries(key))
    }

    pub fn keys(&mut self, bucket: Bucket, hash: u64) -> Vec<Key> {
        self.or_fail(self.source.keys(bucket, hash))
    }

    pub fn generation_before(&mut self, topic: ObjectId, bound: u64) -> Option<u64> {
        self.or_fail(self.source.generation_before(topic, bound))
    }

    fn or_fail<T: Default>(&mut self, read: Result<T, StoreError>) -> T {
        read.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            T::default()
        })
    }

    /// Notes that the next checkpoint is published, and holds the entries of `pages`.
    pub fn publish(&mut self, pages: impl Iterator<Item = PageKey>) {
        self.published += 1;
        self.cached.extend(pages);
    }

    /// The next page that should leave memory.
    pub fn excess(&mut self) -> Option<PageKey> {
        match (self.cached.len() > CACHED_PAGES, self.due.len() > DUE_PAGES) {
            (true, _) => self.cached.pop_front(),
            (false, true) => self.due.pop_front(),
            (false, false) => None,
        }
    }
}
