//! Sending a message to destinations.

use junctionmq_core::{ChannelId, Locked, Published, Right, TransactionId};
use junctionmq_message::{Format, Message};

use crate::names::ensure_named;
use crate::{Destination, Error, ErrorKind, ensure, scheduler};

/// Sends one message to all `destinations`, creating those that are missing. A reply on `channel` confirms it.
/// As in ActiveMQ, a wildcard is to a sender a name like any other.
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
    destinations.iter().try_for_each(|destination| ensure_named(core, destination))?;
    let published = match destinations {
        [only] => core.publish(channel, &[only.target()], message, transaction),
        _ => core.publish(channel, &Vec::from_iter(destinations.iter().map(Destination::target)), message, transaction),
    };
    check_accepted(published?)
}

/// Makes a destination ready for a producer, and checks that its user may send there.
pub fn prepare_sending<R>(core: &mut Locked<'_, R>, destination: &Destination) -> Result<(), Error> {
    if !scheduler::is_management(destination) {
        ensure(core, destination)?;
        core.permit(Right::Write, destination.target().into())?;
    }
    Ok(())
}

/// An error if a full queue refused a message of a send or commit.
pub fn check_accepted(published: Published) -> Result<(), Error> {
    if published.refused {
        return Err(ErrorKind::ResourceAllocation.because("a queue is full, and refused the message"));
    }
    Ok(())
}
