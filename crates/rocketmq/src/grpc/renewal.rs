//! Keeps a push consumer's messages invisible for as long as its connection lives.
//!
//! Each renewal makes a new receipt, and the client still has the first, so the connection remembers the newest.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use junctionmq_core::{Locked, Receipt};
use junctionmq_message::Timestamp;

/// The messages of a consumer that has vanished come again within this time.
pub const LEASE: Duration = Duration::from_secs(30);
/// How often leases are looked at. One is renewed once half of it is over.
pub const INTERVAL: Duration = Duration::from_secs(5);
/// A message that is neither acknowledged nor refused for this long comes again.
const LONGEST_MS: u64 = 3 * 60 * 60 * 1000;
/// A connection's further leases are not renewed. The SDKs cache 1024 messages for each consumer.
const MAX_LEASES: usize = 1 << 16;

/// A lease as its client names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lease {
    pub topic: Arc<str>,
    pub group: Arc<str>,
    pub receipt: Receipt,
}

/// Each lease's client, and its newest receipt.
#[derive(Default)]
pub struct Renewals(HashMap<Lease, (Arc<str>, Receipt)>);

impl Renewals {
    pub fn begin(&mut self, lease: Lease, client_id: Arc<str>) {
        if self.0.len() < MAX_LEASES {
            let receipt = lease.receipt;
            self.0.insert(lease, (client_id, receipt));
        }
    }

    /// Stops renewing a lease, and returns its newest receipt unless that has ended.
    pub fn end(&mut self, lease: &Lease, now: Timestamp) -> Option<Receipt> {
        Some(self.0.remove(lease).map_or(lease.receipt, |(_, newest)| newest)).filter(|receipt| receipt.until > now)
    }

    pub fn renew_due(&mut self, core: &mut Locked<'_, ()>) {
        let now = core.now();
        self.0.retain(|Lease { topic, group, receipt: first }, (_, newest)| {
            if Duration::from_millis(newest.until.saturating_sub(now)) > LEASE / 2 {
                return true;
            }
            now < first.until + LONGEST_MS
                && core.renew(topic, group, *newest, LEASE).map(|new| *newest = new).is_some()
        });
    }

    /// Lets others have the messages of a client that is stopping.
    pub fn release(&mut self, core: &mut Locked<'_, ()>, client_id: &str) {
        for (lease, (_, newest)) in self.0.extract_if(|_, (owner, _)| **owner == *client_id) {
            core.renew(&lease.topic, &lease.group, newest, Duration::ZERO);
        }
    }
}
