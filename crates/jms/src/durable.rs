//! Client ids and durable subscriptions.
//!
//! A durable subscription is a durable queue whose name holds its client id and its own name, so OpenWire and STOMP
//! find the same one.

use junctionmq_core::{self as core, DeleteIf, Locked, QueueSpec, Resource, Right, Subscription, Target};
use junctionmq_selector::Selector;

use crate::destination::{DURABLE_PREFIX, MAX_NAME_BYTES};
use crate::{Error, ErrorKind};

/// Takes a client id for this session. A session with the same `connection_id` is the same client, and is replaced.
pub fn claim_client_id<R>(core: &mut Locked<'_, R>, client_id: &str, connection_id: &str) -> Result<(), Error> {
    core.claim(client_id, connection_id).map_err(|error| match error.kind {
        core::ErrorKind::Locked => {
            ErrorKind::InvalidClientId.because(format!("a client with the id {client_id:?} is already connected"))
        }
        _ => error.into(),
    })
}

/// Names a durable subscription.
#[derive(Debug, Clone, Copy)]
pub struct Durable<'a> {
    /// The client id of its owner.
    pub client_id: &'a str,
    /// Its name among that client's.
    pub name: &'a str,
}

impl Durable<'_> {
    /// The client id and the name of the subscription that a queue is, if it is one.
    pub fn of_queue(queue: &str) -> Option<(String, &str)> {
        let (client_id, name) = queue.strip_prefix(DURABLE_PREFIX)?.split_once('.')?;
        Some((client_id.replace("%2E", ".").replace("%25", "%"), name))
    }

    /// Deletes the subscription and its messages, unless it has a subscriber.
    pub fn unsubscribe<R>(self, core: &mut Locked<'_, R>) -> Result<(), Error> {
        let queue = self.queue()?;
        if !core.exists(Target::Queue(&queue)) {
            return Err(ErrorKind::InvalidDestination.because(format!("{self} does not exist")));
        }
        core.permit(Right::Read, Resource::Subscription(&queue))?;
        self.check_idle(core.queue(&queue)?.consumers)?;
        let dropped = core.on_behalf(|core| core.delete_queue(&queue, DeleteIf::default()))?;
        core.audit("queue.delete", &queue, [("messages", dropped.cast_signed())].into());
        Ok(())
    }

    /// Returns the subscription's queue. It starts empty if it is new, or if its topics or selector have changed.
    /// `wanted` must have been screened.
    pub fn open<R>(self, core: &mut Locked<'_, R>, wanted: Subscription) -> Result<String, Error> {
        let queue = self.queue()?;
        if core.exists(Target::Queue(&queue)) {
            core.permit(Right::Read, Resource::Subscription(&queue))?;
            let existing = core.queue(&queue)?;
            self.check_idle(existing.consumers)?;
            match existing.subscription {
                Some(current) if *current == wanted => return Ok(queue),
                Some(current) if !selects_the_same(&current, &wanted) => {
                    _ = core.on_behalf(|core| core.purge_queue(&queue))?
                }
                _ => {}
            }
        } else {
            let mut spec = QueueSpec::jms();
            spec.durable = true;
            core.on_behalf(|core| core.declare_queue(&queue, spec))?;
        }
        core.on_behalf(|core| core.subscribe(&queue, wanted))?;
        Ok(queue)
    }

    fn check_idle(self, consumers: usize) -> Result<(), Error> {
        if consumers == 0 { Ok(()) } else { Err(ErrorKind::Other.because(format!("{self} is in use"))) }
    }

    /// The name of its queue. The first dot after the prefix ends the client id, whose own dots are escaped.
    pub fn queue(self) -> Result<String, Error> {
        let client_id = self.client_id.replace('%', "%25").replace('.', "%2E");
        let queue = format!("{DURABLE_PREFIX}{client_id}.{}", self.name);
        match queue.len().saturating_sub(MAX_NAME_BYTES) {
            0 => Ok(queue),
            excess => Err(ErrorKind::Other
                .because(format!("a client id and subscription name are together {excess} bytes too long"))),
        }
    }
}

impl std::fmt::Display for Durable<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the durable subscription {:?} of client {:?}", self.name, self.client_id)
    }
}

/// Neither the protocol of a subscriber nor its connection, for no-local, is a reason to discard messages.
fn selects_the_same(a: &Subscription, b: &Subscription) -> bool {
    a.topics == b.topics && a.selector.as_ref().map(Selector::text) == b.selector.as_ref().map(Selector::text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subscription_keeps_a_queue_name_of_its_own() {
        let queue = |client_id, name| Durable { client_id, name }.queue().map_err(|error| error.text);
        assert_eq!(queue("a", "b.c").unwrap(), "jms.durable.a.b.c");
        assert_eq!(queue("a.b", "c").unwrap(), "jms.durable.a%2Eb.c");
        assert_eq!(queue("a%2Eb", "c").unwrap(), "jms.durable.a%252Eb.c");
        assert_eq!(Durable::of_queue(&queue("a%2E.b", "c.d").unwrap()), Some(("a%2E.b".into(), "c.d")));
        assert!(queue("a", &"n".repeat(243)).unwrap_err().ends_with("2 bytes too long"));
    }
}
