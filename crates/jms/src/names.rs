//! Creating and deleting the core's queues and exchanges for destinations.

use std::sync::Arc;

use junctionmq_core::{DeleteIf, ExchangeSpec, Locked, QueueSpec, Resource, Right, Subscription};

use crate::{Destination, Error, ErrorKind, Kind};

/// Creates a destination, unless it exists. A temporary one belongs to this session.
pub fn create<R>(core: &mut Locked<'_, R>, destination: &Destination) -> Result<(), Error> {
    // No pattern can foresee the name that a client library makes up, so that needs no permission.
    if destination.kind.is_temporary() && destination.name.starts_with("ID:") && !core.exists(destination.target()) {
        return core.on_behalf(|core| declare(core, destination));
    }
    declare(core, destination)
}

fn declare<R>(core: &mut Locked<'_, R>, destination: &Destination) -> Result<(), Error> {
    match destination.kind {
        Kind::Queue | Kind::Topic => ensure(core, destination)?,
        Kind::TempQueue => {
            let mut spec = QueueSpec::jms();
            (spec.exclusive, spec.temporary) = (true, true);
            core.declare_queue(&destination.name, spec)?;
        }
        Kind::TempTopic => {
            let mut spec = ExchangeSpec::new("topic");
            spec.temporary = true;
            core.declare_exchange(&destination.name, spec)?;
        }
    }
    Ok(())
}

/// Makes a destination ready for use. A missing queue or topic is created, and a missing temporary one is an error.
pub fn ensure<R>(core: &mut Locked<'_, R>, destination: &Destination) -> Result<(), Error> {
    if destination.is_wildcard() { Ok(()) } else { ensure_named(core, destination) }
}

/// Like [`ensure`], but a wildcard stands only for itself.
pub(crate) fn ensure_named<R>(core: &mut Locked<'_, R>, destination: &Destination) -> Result<(), Error> {
    match destination.kind {
        Kind::Queue => ensure_queue(core, destination),
        Kind::Topic => Ok(core.ensure_exchange(&destination.name)?),
        _ if core.exists(destination.target()) => Ok(()),
        _ => Err(ErrorKind::InvalidDestination
            .because(format!("the temporary destination {destination} was deleted, or its connection has ended"))),
    }
}

fn ensure_queue<R>(core: &mut Locked<'_, R>, queue: &Destination) -> Result<(), Error> {
    core.ensure_queue(&queue.name)?;
    if let Some(topic) = queue.virtual_topic()
        && core.queue(&queue.name)?.subscription.is_none()
    {
        // As on ActiveMQ, the right to the queue is enough.
        core.on_behalf(|core| {
            ensure(core, &Destination::new(Kind::Topic, topic))?;
            core.subscribe(&queue.name, Subscription { topics: vec![topic.to_owned()], ..Subscription::default() })
                .map_err(Error::from)
        })?;
    }
    Ok(())
}

/// The queues that a wildcard matches now, in order of name. There is at least one.
pub(crate) fn matching_queues<R>(core: &Locked<'_, R>, wildcard: &Destination) -> Result<Vec<Arc<str>>, Error> {
    let mut queues = core.shared_queues();
    queues.retain(|queue| wildcard.covers_queue(queue) && core.permit(Right::Read, Resource::Queue(queue)).is_ok());
    queues.sort();
    if queues.is_empty() {
        return Err(ErrorKind::InvalidDestination.because(format!("no queue matches {wildcard}")));
    }
    Ok(queues)
}

/// Deletes a destination with its messages, unless it has consumers. Deleting what is missing succeeds.
pub fn delete<R>(core: &mut Locked<'_, R>, destination: &Destination) -> Result<(), Error> {
    let unused = DeleteIf { unused: true, ..DeleteIf::default() };
    if destination.is_wildcard() {
        return Err(ErrorKind::InvalidDestination.because(format!("{destination} is a wildcard; delete each by name")));
    } else if destination.kind.is_topic() {
        core.delete_exchange(&destination.name, unused)?;
    } else {
        core.delete_queue(&destination.name, unused)?;
    }
    Ok(())
}
