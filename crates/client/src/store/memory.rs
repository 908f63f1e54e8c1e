//! The outcome store of a single instance.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{OutcomeStore, StoreError};
use crate::Outcome;

const MAX_ENTRIES: usize = 250_000;

/// The default [`OutcomeStore`]. It keeps the latest 250,000 outcomes, and its clones share them.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Expiring<Outcome>>>);

impl OutcomeStore for MemoryStore {
    async fn record(&self, id: &str, outcome: Outcome, keep: Duration) -> Result<(), StoreError> {
        self.0.lock().insert(id, outcome, keep);
        Ok(())
    }

    async fn find(&self, id: &str) -> Result<Option<Outcome>, StoreError> {
        Ok(self.0.lock().get(id))
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

/// Values by message id, each for a time. When it is full, the oldest goes.
pub struct Expiring<T> {
    values: HashMap<Arc<str>, (T, Option<Instant>)>,
    oldest_first: VecDeque<Arc<str>>,
}

impl<T> Default for Expiring<T> {
    fn default() -> Self {
        Self { values: HashMap::new(), oldest_first: VecDeque::new() }
    }
}

impl<T: Copy> Expiring<T> {
    pub fn get(&self, id: &str) -> Option<T> {
        self.values.get(id).filter(|(_, end)| end.is_none_or(|end| end > Instant::now())).map(|(value, _)| *value)
    }

    pub fn insert(&mut self, id: &str, value: T, keep: Duration) {
        let id = Arc::<str>::from(id);
        if self.values.insert(id.clone(), (value, Instant::now().checked_add(keep))).is_none() {
            self.oldest_first.push_back(id);
        }
        while let Some(oldest) = self.oldest_first.front()
            && (self.values.len() > MAX_ENTRIES || self.get(oldest).is_none())
        {
            self.values.remove(oldest);
            self.oldest_first.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_value_goes_when_its_time_is_up_or_its_room_is_needed() {
        let mut values = Expiring::default();
        values.insert("brief", 1, Duration::from_secs(1));
        values.insert("lasting", 2, Duration::MAX);
        tokio::time::advance(Duration::from_secs(2)).await;
        assert_eq!((values.get("brief"), values.get("lasting")), (None, Some(2)));
        (0..MAX_ENTRIES).for_each(|id| values.insert(&id.to_string(), 3, Duration::MAX));
        assert_eq!((values.get("lasting"), values.get("0"), values.values.len()), (None, Some(3), MAX_ENTRIES));
    }
}
