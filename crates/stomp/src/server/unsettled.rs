//! The deliveries that wait for an `ACK` or `NACK`, found by what the client calls them.
//!
//! Keys may repeat, since before 1.2 they are message ids: a message can reach two subscriptions, and other protocols'
//! senders choose their own ids. Prefetch bounds how many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use junctionmq_core::ChannelId;

/// A delivery's channel and tag.
pub type Lease = (ChannelId, u64);

#[derive(Default)]
pub struct Unsettled {
    keys: BTreeMap<Lease, Arc<str>>,
    /// The lease is always there. `None` sorts first, and so starts a search.
    by_key: BTreeSet<(Arc<str>, Option<Lease>)>,
}

impl Unsettled {
    pub fn insert(&mut self, lease: Lease, key: Arc<str>) {
        self.keys.insert(lease, key.clone());
        self.by_key.insert((key, Some(lease)));
    }

    /// The deliveries that have this key, oldest first within each channel.
    pub fn find(&self, key: &str) -> impl Iterator<Item = Lease> {
        let from_key = self.by_key.range((Arc::from(key), None)..);
        from_key.take_while(move |(other, _)| **other == *key).filter_map(|(_, lease)| *lease)
    }

    /// Removes and returns a channel's deliveries within `tags`, in order.
    pub fn take(&mut self, channel: ChannelId, tags: RangeInclusive<u64>) -> Vec<(Lease, Arc<str>)> {
        let taken =
            Vec::from_iter(self.keys.extract_if((channel, *tags.start())..=(channel, *tags.end()), |_, _| true));
        for (lease, key) in &taken {
            self.by_key.remove(&(key.clone(), Some(*lease)));
        }
        taken
    }
}
