//! ActiveMQ's management of scheduled messages, through requests that are sent to a special destination.

use junctionmq_core::Locked;
use junctionmq_message::{Timestamp, Value, View};

use crate::properties::{JOB_ID, number};
use crate::{Destination, Error, ErrorKind, ensure};

const MANAGEMENT: &str = "ActiveMQ.Scheduler.Management";

pub(crate) fn is_management(destination: &Destination) -> bool {
    destination.name.eq_ignore_ascii_case(MANAGEMENT)
}

/// Lists or removes scheduled messages.
pub(crate) fn manage<R>(core: &mut Locked<'_, R>, request: View) -> Result<(), Error> {
    let refused = |cause: &str| ErrorKind::MessageFormat.because(cause);
    let properties = &request.properties;
    let time = |name| Ok::<_, Error>(number(properties, name)?.map(|ms| Timestamp::try_from(ms).unwrap_or(0)));
    let due = time("ACTION_START_TIME")?.unwrap_or(0)..=time("ACTION_END_TIME")?.unwrap_or(Timestamp::MAX);
    match properties.get("AMQ_SCHEDULER_ACTION").and_then(Value::as_str) {
        Some("BROWSE") => {
            let queue = request.reply_to.map(Destination::from_reply_address).filter(|to| !to.kind.is_topic());
            let queue = queue.ok_or_else(|| refused("BROWSE needs a queue as its reply address"))?;
            ensure(core, &queue)?;
            core.list_scheduled(due, &queue.name)?;
        }
        Some("REMOVE") => {
            let job = properties.get(JOB_ID).ok_or_else(|| refused("REMOVE needs the property scheduledJobId"))?;
            // Any other text is the id of no job, and removing what is not there succeeds.
            if let Ok(job) = job.to_string().parse() {
                core.remove_scheduled(0..=Timestamp::MAX, Some(job))?;
            }
        }
        Some("REMOVEALL") => core.remove_scheduled(due, None)?,
        _ => return Err(refused("AMQ_SCHEDULER_ACTION must be BROWSE, REMOVE or REMOVEALL")),
    }
    Ok(())
}
