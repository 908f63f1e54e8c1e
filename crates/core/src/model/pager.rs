//! Brings cold pages' entries back from the checkpoint, and decides which leave memory again.

use std::collections::VecDeque;
use std::sync::Arc;

use super::ObjectId;
use super::page::Entries;
use crate::StoreError;

/// How many pages keep their entries in memory although a checkpoint holds them: about 10 MiB.
const CACHED_PAGES: usize = if cfg!(test) { 2 } else { 512 };

/// A queue, one of its lanes, and a page's index in that.
pub type PageKey = (ObjectId, u8, u64);

/// The latest published checkpoint.
pub trait PageSource: Send + Sync {
    fn entries(&self, key: PageKey) -> Result<Entries, StoreError>;
}

pub struct Pager {
    source: Arc<dyn PageSource>,
    /// Pages that may leave memory, oldest first.
    cached: VecDeque<PageKey>,
    /// The number of the checkpoint that will hold changes made now.
    pub next_checkpoint: u64,
    /// The number of the checkpoint that `source` reads.
    pub published: u64,
    /// Once set, the model may hold filler in place of entries, and nothing more may be stored or revealed.
    pub failure: Option<StoreError>,
}

impl Pager {
    pub fn new(source: Arc<dyn PageSource>) -> Self {
        Self { source, cached: VecDeque::new(), next_checkpoint: 1, published: 0, failure: None }
    }

    pub fn load(&mut self, key: PageKey) -> Entries {
        self.cached.push_back(key);
        self.source.entries(key).unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            Entries::default()
        })
    }

    /// Notes that the next checkpoint is published, and holds the entries of `pages`.
    pub fn publish(&mut self, pages: impl Iterator<Item = PageKey>) {
        self.published += 1;
        self.cached.extend(pages);
    }

    /// The next page that should leave memory.
    pub fn excess(&mut self) -> Option<PageKey> {
        if self.cached.len() > CACHED_PAGES { self.cached.pop_front() } else { None }
    }
}
