//! Sending a message to destinations.

use junctionmq_core::{ChannelId, Locked, Published, Target, TransactionId};
use junctionmq_message::{Format, Message};

use crate::names::matching_queues;
use crate::{Destination, Error, ErrorKind, Kind, ensure, scheduler};

/// Sends one message to all `destinations`, creating those that are missing. A reply on `channel` confirms it.
///
/// `format` is the sender's own. It reads a request to `ActiveMQ.Scheduler.Management`, which is carried out at once.
pub fn send<R>(
    core: &mut Locked<'_, R>,
    channel: ChannelId,
    destinations: &[Destination],
    message: Message<'_>,
    format: &dyn Format,
    transaction: Option<TransactionId>,
) -> Result<(), Error> {
    if let [only] = destinations
        && scheduler::is_management(only)
    {
        let request = format.view(&message).map_err(|error| ErrorKind::MessageFormat.because(error))?;
        return scheduler::manage(core, request);
    }
    let mut matched = Vec::new();
    for destination in destinations {
        match destination.kind {
            // As in ActiveMQ, a sender's wildcard matches queues, but is a topic like any other.
            Kind::Topic => core.ensure_exchange(&destination.name)?,
            _ if destination.is_wildcard() => matched.extend(matching_queues(core, destination)?),
            _ => ensure(core, destination)?,
        }
    }
    let published = match destinations {
        [only] if matched.is_empty() => core.publish(channel, &[only.target()], message, transaction),
        // A wildcard is the name of no queue, so as a target it adds nothing.
        _ => {
            let targets =
                destinations.iter().map(Destination::target).chain(matched.iter().map(|name| Target::Queue(name)));
            core.publish(channel, &Vec::from_iter(targets), message, transaction)
        }
    };
    check_accepted(published?)
}

/// An error if a full queue refused a message of a send or commit.
pub fn check_accepted(published: Published) -> Result<(), Error> {
    if published.refused {
        return Err(ErrorKind::ResourceAllocation.because("a queue is full, and refused the message"));
    }
    Ok(())
}
