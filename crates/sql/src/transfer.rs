//! Moves a whole data folder into the database, and back.

use junctionmq_core::mirror::{Folder, data_files};

use crate::connection::Connection;
use crate::lease::{self, Lease, Lock, random_id};
use crate::marker::{Marker, Standing};
use crate::schema::STATE;
use crate::write::{self, Source};
use crate::{Error, Store, blocking};

/// One statement may have a whole table to delete, so it gets this many times the usual time.
const EMPTYING_PATIENCE: u32 = 360;

/// What the database holds after a move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// The durable queues and topics.
    pub queues: u64,
    /// The messages that wait in them or are held, counted once for each queue.
    pub messages: u64,
}

impl Store {
    /// Fills the database from the folder, in one transaction, and makes the folder its working copy.
    /// What the database holds already is an error, unless it is to be `replaced`.
    pub async fn import(&self, replaced: bool) -> Result<Moved, Error> {
        let (folder, location) = (self.disk.describe(), &self.location);
        let is_unused = Marker::read(&*self.disk)?.is_some_and(|marker| marker.standing == Standing::Unused);
        if data_files(&*self.disk)?.is_empty() || is_unused {
            return Err(Error::Refused(format!("{folder} holds no broker's data; name the data folder with --data")));
        }
        self.with_lease(async |lease| {
            if lease.lock.mark.position > 0 && !replaced {
                return Err(Error::Refused(format!(
                    "the database {location} holds a broker's state already; name an empty one, or add --replace to \
                     delete that"
                )));
            }
            let data = lease.keep_during(self.open_folder()).await?;
            let marker = Marker { store: lease.lock.store, folder: random_id()?, standing: Standing::Sync };
            self.load(lease, data, marker.folder).await?;
            self.mark(marker).await
        })
        .await
    }

    /// Makes the folder, which is empty or a working copy, a lone broker's with all that the database holds.
    pub async fn export(&self) -> Result<Moved, Error> {
        if Marker::read(&*self.disk)?.is_none() && !data_files(&*self.disk)?.is_empty() {
            let folder = self.disk.describe();
            return Err(Error::Refused(format!(
                "{folder} holds a broker's data already; name an empty folder with --data"
            )));
        }
        self.with_lease(async |lease| {
            if lease.lock.mark.position == 0 {
                return Err(Error::Refused(format!("the database {} holds no broker's state", self.location)));
            }
            self.agree(lease).await?;
            Ok(Marker::remove(&*self.disk)?)
        })
        .await
    }

    /// Does work that no master may run beside.
    async fn with_lease(&self, work: impl AsyncFnOnce(&mut Lease) -> Result<(), Error>) -> Result<Moved, Error> {
        let mut connection = lease::connect(&self.location, self.settings.lease).await?;
        let lock = Lock::read(&mut connection).await?;
        let Some(mut lease) = Lease::take(connection, &lock, self, false).await? else {
            return Err(Error::Refused(format!(
                "the database {} is in use by {:?}; stop its brokers, the standbys first, or wait for the lease to \
                 run out",
                self.location, lock.holder
            )));
        };
        // A command gives up where a broker would wait.
        lease.stopping.send_replace(Some(std::time::Instant::now()));
        let moved = match work(&mut lease).await {
            Ok(()) => lease.keep_during(self.count()).await,
            Err(error) => Err(error),
        };
        lease.release().await;
        moved
    }

    async fn count(&self) -> Result<Moved, Error> {
        let queues = "SELECT COUNT(*) FROM jmq_objects WHERE kind IN ('queue', 'topic')";
        let messages =
            "SELECT COUNT(*) FROM jmq_entries e JOIN jmq_objects q ON q.id = e.queue_id WHERE q.kind <> 'cursor'";
        let mut connection = Connection::open(&self.location).await?;
        connection.patience *= EMPTYING_PATIENCE;
        let row = connection.row(format!("SELECT ({queues}), ({messages})")).await?;
        Ok(Moved { queues: row.uint(0)?, messages: row.uint(1)? })
    }

    /// Replaces all rows by those of the folder with this id.
    pub(crate) async fn load(&self, lease: &mut Lease, folder: Folder, id: u64) -> Result<(), Error> {
        let after = Lock { folder: id, mark: folder.mark(), ..lease.lock.clone() };
        let mut listing = Box::new(lease.keep_during(blocking(move || folder.list())).await?);
        let mut connection = lease::connect(&self.location, self.settings.lease).await?;
        connection.patience *= EMPTYING_PATIENCE;
        let mut tx = lease.begin(&mut connection, &after);
        for table in STATE {
            tx.add(&format!("DELETE FROM {}", table.name)).await?;
        }
        for index in 0.. {
            let piece;
            (piece, listing) = blocking(move || Ok::<_, Error>((listing.next(), listing))).await?;
            let Some(changes) = piece.transpose()? else { break };
            write::apply(&mut tx, &changes, Source::Listing(index), &self.options.formats).await?;
        }
        lease.end(tx).await?;
        lease.lock = after;
        Ok(())
    }
}
