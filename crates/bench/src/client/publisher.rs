//! Confirmed publishing within a window.

use std::collections::VecDeque;
use std::time::Instant;

use junctionmq_amqp::wire::method::{BasicPublish, ConfirmSelect, ConfirmSelectOk};

use super::{Connection, Error, Event};

/// Output is handed to the socket in pieces of about this size, which stay in the processor's cache.
const BATCH_BYTES: usize = 256 << 10;

/// Publishes to one exchange with one routing key, and follows the confirms. A message that no queue takes is an error.
#[derive(Debug)]
pub struct Publisher {
    connection: Connection,
    exchange: String,
    routing_key: String,
    window: usize,
    unconfirmed: Unconfirmed,
}

impl Publisher {
    /// Turns confirms on. At most `window` messages will be unconfirmed at once.
    pub async fn new(
        mut connection: Connection,
        exchange: &str,
        routing_key: &str,
        window: usize,
    ) -> Result<Self, Error> {
        connection.call(&ConfirmSelect::default(), ConfirmSelectOk::ID).await?;
        let (exchange, routing_key) = (exchange.into(), routing_key.into());
        Ok(Self { connection, exchange, routing_key, window, unconfirmed: Unconfirmed::default() })
    }

    /// Whether the window and the buffer take another message.
    pub fn has_room(&self) -> bool {
        self.unconfirmed.count < self.window && self.connection.buffered_bytes() < BATCH_BYTES
    }

    /// Whether every message so far is confirmed.
    pub fn is_settled(&self) -> bool {
        self.unconfirmed.count == 0
    }

    /// Buffers a message, given its encoded properties. Its confirm will be reported with `sent`.
    pub fn publish(&mut self, properties: &[u8], body: &[u8], sent: Instant) {
        let (exchange, routing_key) = (&self.exchange, &self.routing_key);
        let publish = BasicPublish { exchange, routing_key, mandatory: true, immediate: false };
        self.connection.write_publish(&publish, properties, body);
        self.unconfirmed.push(sent);
    }

    /// See [`Connection::transfer`].
    pub async fn transfer(&mut self) -> Result<(), Error> {
        self.connection.transfer().await
    }

    /// Reports each confirm that was read. Returns the reason if the broker said that it blocks publishers.
    pub fn take_confirms(&mut self, mut confirmed: impl FnMut(Instant)) -> Result<Option<String>, Error> {
        let mut blocked = None;
        while let Some(event) = self.connection.next_event()? {
            match event {
                Event::Confirm { tag, multiple } => self.unconfirmed.confirm(tag, multiple, &mut confirmed),
                Event::Blocked(reason) => blocked = Some(reason),
                Event::Other(id) => return Err(Error::Unexpected(id)),
                Event::Delivery => return Err(Error::BadContent),
            }
        }
        Ok(blocked)
    }

    /// See [`Connection::close`].
    pub async fn close(self) -> Result<(), Error> {
        self.connection.close().await
    }
}

/// When each unconfirmed message was sent. Confirms may come in any order.
#[derive(Debug, Default)]
struct Unconfirmed {
    /// Every tag up to this one is confirmed, and `sent` begins with the next.
    settled: u64,
    sent: VecDeque<Option<Instant>>,
    count: usize,
}

impl Unconfirmed {
    fn push(&mut self, sent: Instant) {
        self.sent.push_back(Some(sent));
        self.count += 1;
    }

    fn confirm(&mut self, tag: u64, multiple: bool, confirmed: &mut impl FnMut(Instant)) {
        let end = tag.saturating_sub(self.settled).min(self.sent.len() as u64) as usize;
        let start = if multiple { 0 } else { end.saturating_sub(1) };
        for sent in self.sent.range_mut(start..end).filter_map(Option::take) {
            self.count -= 1;
            confirmed(sent);
        }
        while self.sent.pop_front_if(|sent| sent.is_none()).is_some() {
            self.settled += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_message_is_confirmed_once_in_any_order(acks in prop::collection::vec((1..=20u64, any::<bool>()), 0..30)) {
            let start = Instant::now();
            let mut unconfirmed = Unconfirmed::default();
            let mut model: BTreeSet<u64> = (1..=20).collect();
            model.iter().for_each(|&tag| unconfirmed.push(start + Duration::from_secs(tag)));
            for (tag, multiple) in acks {
                let mut reported = Vec::new();
                unconfirmed.confirm(tag, multiple, &mut |sent| reported.push((sent - start).as_secs()));
                let expected: Vec<_> = model.extract_if(..=tag, |&other| multiple || other == tag).collect();
                prop_assert_eq!(reported, expected);
                prop_assert_eq!(unconfirmed.count, model.len());
            }
        }
    }
}
