//! Carries the end of a deposed master's journal to the broker that took over, by way of a table.

use std::time::Duration;

use junctionmq_core::Operator;
use junctionmq_core::mirror::{Folder, Late, MessageRow};
use junctionmq_log::Address;
use tokio::time::sleep;
use tracing::{debug, warn};

use crate::connection::Connection;
use crate::entries::entry_values;
use crate::read::{entry_rows, page_of};
use crate::schema::{ENTRIES, LATE};
use crate::transaction::{Existing, Transaction, Value, list};
use crate::{Error, Location, Master, blocking};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const PAGE_ROWS: usize = 256;

/// How far the tables had followed a folder when another took over.
#[derive(Debug, Clone, Copy)]
pub struct Reached {
    pub position: Address,
    pub next_id: u64,
}

/// Offers the messages that a folder has beyond what was `reached`. Returns their count.
///
/// [`Error::Refused`] means that some cannot go this way. If this is done twice, some may be delivered twice.
pub async fn offer(connection: &mut Connection, folder: Folder, reached: Reached) -> Result<usize, Error> {
    let (mut folder, mut from, mut count, mut too_large) = (Box::new(folder), reached.position, 0, 0);
    while from < folder.end() {
        let late;
        ((late, from), folder) = blocking(move || folder.late(from).map(|late| (late, folder))).await?;
        let mut tx = Transaction::begin(connection, &[]);
        // A definition is confirmed only once the tables have it, and so is all that follows it in the log.
        for Late { entry, message } in late.iter().filter(|late| late.entry.at.queue < reached.next_id) {
            if message.record.len() > tx.connection.row_bytes {
                too_large += 1;
                continue;
            }
            tx.insert(&LATE, Existing::Keep, &[&entry_values(entry)[..], &[Value::Bytes(&message.record)]].concat())
                .await?;
            count += 1;
        }
        tx.commit().await?;
    }
    if too_large > 0 {
        return Err(Error::Refused(format!("{too_large} of its messages are too large for the database")));
    }
    Ok(count)
}

/// Takes what is offered into the master's broker, for as long as it is polled.
pub async fn collect(location: &Location, operator: Operator, master: &Master) -> std::convert::Infallible {
    let mut connection = None;
    loop {
        match collect_some(location, connection.take(), &operator, master).await {
            Ok((kept, any)) => {
                connection = Some(kept);
                if any {
                    continue;
                }
            }
            // The master itself reports an outage.
            Err(Error::Database(cause)) => debug!(cause, "cannot look for late messages"),
            Err(cause) => warn!(%cause, "cannot take in the messages of jmq_late"),
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Returns the connection, and whether there were any.
async fn collect_some(
    location: &Location,
    connection: Option<Connection>,
    operator: &Operator,
    master: &Master,
) -> Result<(Connection, bool), Error> {
    let mut connection = match connection {
        Some(connection) => connection,
        None => Connection::open(location).await?,
    };
    let (columns, key) = (list(ENTRIES.names()), list(LATE.key()));
    let mut entries = entry_rows(
        &connection.rows(format!("SELECT {columns} FROM jmq_late ORDER BY {key} LIMIT {PAGE_ROWS}")).await?,
    )?;
    let (count @ 1.., bytes) = page_of(entries.iter().map(|entry| entry.span.len.into())) else {
        return Ok((connection, false));
    };
    entries.truncate(count);
    let keys =
        entries.iter().map(|it| format!("({},{},{},{})", it.at.queue, it.at.lane, it.at.offset, it.span.address));
    let chosen = format!("FROM jmq_late WHERE ({key}) IN ({})", list(keys));
    let rows = connection.fetch(format!("SELECT {columns}, record {chosen} ORDER BY {key}"), bytes).await?;
    let mut late = Vec::new();
    for (entry, row) in entry_rows(&rows)?.into_iter().zip(&rows) {
        let record = row.bytes(ENTRIES.columns.len())?.to_vec().into();
        late.push(Late { entry, message: MessageRow { number: entry.span.address, record } });
    }
    let taken = operator.readmit(&late)?;
    operator.committed().await.map_err(|cause| Error::Database(cause.to_string()))?;
    master.drain().await?;
    warn!(taken, queue_deleted = late.len() - taken, "took in messages from the journal of an earlier master");
    connection.run(format!("DELETE {chosen}")).await?;
    Ok((connection, true))
}
