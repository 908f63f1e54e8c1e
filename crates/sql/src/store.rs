//! Waiting for the lease, and making the data folder and the tables agree once it is won.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use junctionmq_core::Options;
use junctionmq_core::mirror::{Folder, Projector, data_files};
use junctionmq_log::Disk;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::connection::Connection;
use crate::lease::{self, Lease, Lock, Work, random_id};
use crate::marker::{Marker, Standing};
use crate::{Error, Location, Master, Settings, blocking, read, schema};

/// A standby looks at the lock this many times within the length of a lease.
const LOOKS: u32 = 20;

/// A data folder and its database.
pub struct Store {
    pub(crate) location: Location,
    pub(crate) settings: Settings,
    pub(crate) disk: Arc<dyn Disk>,
    /// Where the disk is, unless it is in memory.
    pub(crate) path: Option<PathBuf>,
    pub(crate) options: Options,
    /// What the lock's row calls this broker.
    pub(crate) holder: String,
    /// Tells this process from the other standbys.
    pub(crate) id: u64,
}

impl Store {
    /// Checks that the database can be used, and creates its tables if it has none.
    ///
    /// `holder` names the broker in the lock's row. It should be the same after a restart.
    pub async fn open(
        settings: &Settings,
        (disk, path): (Arc<dyn Disk>, Option<PathBuf>),
        options: Options,
        holder: String,
    ) -> Result<Self, Error> {
        let unnamed = || Error::Refused("no database is named; give its URL with --store".into());
        let location = settings.location.clone().ok_or_else(unnamed)?;
        schema::prepare(&mut Connection::open(&location).await?, settings.create_tables).await?;
        Ok(Self { location, settings: settings.clone(), disk, path, options, holder, id: random_id()? })
    }

    /// The database.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Waits to be the master, however long that takes, and leaves the folder ready for a broker to open.
    /// `standing_by` is called whenever another broker is found to have the lock.
    pub(crate) async fn lead(&self, is_first: bool, mut standing_by: impl FnMut()) -> Result<Master, Error> {
        let (mut waiting, mut complaint) = (Waiting::default(), None);
        waiting.troubled = (!is_first).then(Instant::now);
        loop {
            match self.try_to_lead(&mut waiting).await {
                Ok(Some(master)) => return Ok(master),
                Ok(None) => standing_by(),
                Err(error @ Error::Refused(_)) => return Err(error),
                Err(error) => {
                    if complaint.replace(error.clone()).as_ref() != Some(&error) {
                        warn!(cause = %error, "cannot take the lock for now");
                    }
                    waiting.troubled = Some(Instant::now());
                    standing_by();
                }
            }
            sleep(self.settings.lease / LOOKS).await;
        }
    }

    async fn try_to_lead(&self, waiting: &mut Waiting) -> Result<Option<Master>, Error> {
        let mut connection = match waiting.connection.take() {
            Some(connection) => connection,
            None => lease::connect(&self.location, self.settings.lease).await?,
        };
        let lock = Lock::read(&mut connection).await?;
        let marker = self.fitting_marker(&lock)?;
        let is_followed = marker.is_some_and(|marker| marker.folder == lock.folder);
        // The folder is locked, so the broker that led from it has ended.
        let is_own = is_followed && lock.holder == self.holder;
        // An outage keeps the master from renewing too. It gets one more lease to come back.
        let is_fair =
            lock.holder.is_empty() || waiting.troubled.is_none_or(|time| time.elapsed() >= self.settings.lease);
        if is_own || lock.is_expired && is_fair {
            schema::check_version(&mut connection).await?;
            let Some(lease) = Lease::take(connection, &lock, self, is_own).await? else { return Ok(None) };
            return self.take_over(lease).await.map(Some);
        }
        if std::mem::replace(&mut waiting.epoch, lock.epoch) != lock.epoch {
            info!(master = lock.holder, database = %self.location, "standing by");
        }
        if !is_followed {
            self.retire(marker).await?;
        }
        if waiting.announced.is_none_or(|time| time.elapsed() >= self.settings.lease / 2) {
            lease::stand_by(&mut connection, self.id, &self.holder, self.settings.lease).await?;
            waiting.announced = Some(Instant::now());
        }
        waiting.connection = Some(connection);
        Ok(None)
    }

    async fn take_over(&self, mut lease: Lease) -> Result<Master, Error> {
        match self.agree(&mut lease).await {
            Ok((projector, folder)) => {
                let (epoch, mode) = (lease.lock.epoch, self.settings.mode.name());
                info!(epoch, mode, database = %self.location, "this broker is the master");
                Ok(Master::start(lease, projector, folder, &self.settings, self.options.formats.clone()))
            }
            Err(error) => {
                lease.release().await;
                Err(error)
            }
        }
    }

    /// The folder's marker, unless the folder has data that is not this database's.
    pub(crate) fn fitting_marker(&self, lock: &Lock) -> Result<Option<Marker>, Error> {
        let marker = Marker::read(&*self.disk)?;
        let problem = match marker {
            Some(marker) if marker.store == lock.store || marker.standing == Standing::Unused => {
                return Ok(Some(marker));
            }
            _ if data_files(&*self.disk)?.is_empty() => return Ok(None),
            Some(_) => "is the working copy of another database than",
            None => "holds a broker's data, which is not in",
        };
        let (folder, location) = (self.disk.describe(), &self.location);
        Err(Error::Refused(format!(
            "{folder} {problem} {location}; move it there with `junctionmq store import`, or name an empty folder \
             with --data"
        )))
    }

    /// Brings the tables up to the folder if they follow it, and otherwise rebuilds the folder from them.
    /// Returns a projector that goes on from there, and the folder's id.
    pub(crate) async fn agree(&self, lease: &mut Lease) -> Result<(Projector, u64), Error> {
        let marker = self.fitting_marker(&lease.lock)?;
        while lease.must_sweep {
            lease.commit(Work::Sweep).await?;
        }
        if let Some(marker) = marker.filter(|marker| marker.folder == lease.lock.folder) {
            let position = lease.lock.mark.position;
            match lease.keep_during(self.open_folder()).await {
                Ok(folder) if folder.end() >= position => {
                    return Ok((self.catch_up(lease, folder, marker.folder).await?, marker.folder));
                }
                Ok(_) => warn!("the data folder is older than the database"),
                Err(Error::Refused(cause)) if marker.standing != Standing::Journal => {
                    warn!(cause, "the data folder cannot be read, and the database has all that it confirmed");
                }
                Err(error) => return Err(error),
            }
        } else {
            lease.keep_during(self.retire(marker)).await?;
        }
        let marker = Marker { store: lease.lock.store, folder: random_id()?, standing: Standing::Unused };
        let (mark, began) = (lease.lock.mark, Instant::now());
        let rebuilding = async {
            self.mark(marker).await?;
            let connection = &mut Connection::open(&self.location).await?;
            let outline = read::outline(connection, mark).await?;
            let projector = Projector::new(&outline)?;
            let entries = read::rebuild(connection, self.disk.clone(), self.options.clone(), outline).await?;
            info!(entries, ms = began.elapsed().as_millis() as u64, "rebuilt the data folder from the database");
            Ok(projector)
        };
        Ok((lease.keep_during(rebuilding).await?, marker.folder))
    }

    /// Writes the end of the folder's log, which a crash or an outage has kept from the tables.
    async fn catch_up(&self, lease: &mut Lease, folder: Folder, id: u64) -> Result<Projector, Error> {
        let (mut projector, folder) = (self.projector(lease).await?, Arc::new(folder));
        while projector.position() < folder.end() {
            let reading = folder.clone();
            let projecting = blocking(move || Ok::<_, Error>(reading.project(&mut projector).map(|()| projector)));
            projector = match lease.keep_during(projecting).await? {
                Ok(projector) => projector,
                Err(cause) => {
                    warn!(%cause, "the database is too far behind the log, so it is filled anew from the data folder");
                    self.load(lease, Arc::into_inner(folder).expect("the reading has ended"), id).await?;
                    return self.projector(lease).await;
                }
            };
            let (changes, formats) = (&projector.take(true), &self.options.formats);
            lease.commit(Work::Apply { changes, folder: id, formats }).await?;
        }
        Ok(projector)
    }

    async fn projector(&self, lease: &mut Lease) -> Result<Projector, Error> {
        let mark = lease.lock.mark;
        let reading = async { read::outline(&mut Connection::open(&self.location).await?, mark).await };
        Ok(Projector::new(&lease.keep_during(reading).await?)?)
    }

    pub(crate) async fn open_folder(&self) -> Result<Folder, Error> {
        let (disk, options) = (self.disk.clone(), self.options.clone());
        blocking(move || Folder::open(disk, &options)).await
    }

    pub(crate) async fn mark(&self, marker: Marker) -> Result<(), Error> {
        let disk = self.disk.clone();
        blocking(move || marker.write(&*disk)).await
    }
}

/// What a standby remembers from one look at the lock to the next.
#[derive(Default)]
struct Waiting {
    connection: Option<Connection>,
    /// When it last could not use the database.
    troubled: Option<Instant>,
    /// When it last told the master that it is there.
    announced: Option<Instant>,
    epoch: u64,
}
