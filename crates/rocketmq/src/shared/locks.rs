//! The locks that keep two orderly consumers of one group off the same queue.
//!
//! A lock outlives its owner's connection, because a client goes on consuming for up to 30 s after its last renewal.

use std::sync::Arc;

use foldhash::HashMap;
use junctionmq_message::Timestamp;

const LIFE_MS: u64 = 60_000;

/// A topic, and a queue in it.
type Queue = (String, u16);

struct Lock {
    owner: Arc<str>,
    until: Timestamp,
}

#[derive(Default)]
pub struct Locks {
    by_group: HashMap<String, HashMap<Queue, Lock>>,
    next_sweep: Timestamp,
}

impl Locks {
    /// Takes or renews a lock. Returns `false` if another client has it.
    pub fn take(&mut self, group: &str, queue: Queue, client_id: &Arc<str>, now: Timestamp) -> bool {
        self.sweep(now);
        let locks = self.by_group.entry(group.to_owned()).or_default();
        let is_free = locks.get(&queue).is_none_or(|lock| lock.owner == *client_id || lock.until <= now);
        if is_free {
            locks.insert(queue, Lock { owner: client_id.clone(), until: now + LIFE_MS });
        }
        is_free
    }

    /// Ends a lock, if the client has it.
    pub fn release(&mut self, group: &str, queue: &Queue, client_id: &str) {
        if let Some(locks) = self.by_group.get_mut(group)
            && locks.get(queue).is_some_and(|lock| *lock.owner == *client_id)
        {
            locks.remove(queue);
        }
    }

    /// Whether the group holds any lock, which shows that it consumes in order.
    pub fn are_held_by(&self, group: &str, now: Timestamp) -> bool {
        self.by_group.get(group).is_some_and(|locks| locks.values().any(|lock| lock.until > now))
    }

    fn sweep(&mut self, now: Timestamp) {
        if now >= self.next_sweep {
            self.next_sweep = now + LIFE_MS;
            self.by_group.values_mut().for_each(|locks| locks.retain(|_, lock| lock.until > now));
            self.by_group.retain(|_, locks| !locks.is_empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lock_passes_to_another_client_a_minute_after_its_last_renewal() {
        let mut locks = Locks::default();
        let mut take = |client: &str, now| locks.take("group", ("topic".into(), 0), &client.into(), now);
        assert!(take("a", 0) && take("a", 20_000));
        assert!(!take("b", 79_999));
        assert!(take("b", 80_000));
        assert!(locks.are_held_by("group", 139_999) && !locks.are_held_by("group", 140_000));
    }
}
