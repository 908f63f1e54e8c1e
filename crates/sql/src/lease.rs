//! The lock's row: taking it, and writing behind its fence.

use std::pin::pin;
use std::time::{Duration, Instant, SystemTime};

use junctionmq_core::mirror::{Changes, Mark};
use junctionmq_message::Formats;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::connection::{Connection, PATIENCE};
use crate::transaction::Transaction;
use crate::write::{self, Source};
use crate::{Error, Location, Store, entries};

/// A lease is renewed this many times within its length.
const RENEWALS: u32 = 5;
/// A master that has a standby, and has not reached the database for so many leases, lets its clients look elsewhere.
const LEASES_CUT_OFF: u32 = 4;
const LISTED_STANDBYS: usize = 64;
const RETRY_AFTER: Duration = Duration::from_millis(200);
const LONGEST_PATIENCE: Duration = Duration::from_secs(300);
/// A broker that is to stop waits this long for a database that is away.
const PATIENCE_AT_STOP: Duration = Duration::from_secs(10);

/// The lock's row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lock {
    /// Tells this database from any other. It is 0 until the first master.
    pub store: u64,
    pub epoch: u64,
    pub holder: String,
    pub is_expired: bool,
    /// The data folder whose log the tables follow.
    pub folder: u64,
    pub mark: Mark,
}

/// A moment by both clocks, since the steady one may stand still while the machine is suspended.
#[derive(Debug, Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// A random id that a column holds as a positive number.
pub fn random_id() -> Result<u64, Error> {
    let bits =
        getrandom::u64().map_err(|cause| Error::Refused(format!("the system gives no random numbers: {cause}")))?;
    Ok(bits >> 1 | 1)
}

/// Opens a connection that may hold the lock's row.
pub async fn connect(location: &Location, length: Duration) -> Result<Connection, Error> {
    let mut connection = Connection::open(location).await?;
    connection.run(location.dialect().hang_up_after(length)).await?;
    entries::prepare(&mut connection).await?;
    Ok(connection)
}

/// Tells the master that the broker with this id waits to take over.
pub async fn stand_by(connection: &mut Connection, id: u64, holder: &str, length: Duration) -> Result<(), Error> {
    let (dialect, mut name) = (connection.dialect(), String::new());
    connection.put_text(&mut name, holder);
    let values = format!("{id}, {name}, {} + {}", dialect.now_ms(), length.as_millis());
    let renewal = dialect.on_conflict(&["id"], &["expires_ms"]);
    connection
        .run(format!("INSERT INTO jmq_standbys (id, holder, expires_ms) VALUES ({values}){renewal}"))
        .await
        .map(drop)
}

impl Lock {
    pub async fn read(connection: &mut Connection) -> Result<Self, Error> {
        let left = format!("expires_ms - {}", connection.dialect().now_ms());
        let columns = "folder, log_position, next_id, suspect_before, closed";
        let row = connection
            .row(format!("SELECT store, epoch, holder, {left}, {columns} FROM jmq_lock WHERE id = 1"))
            .await?;
        Ok(Self {
            store: row.uint(0)?,
            epoch: row.uint(1)?,
            holder: String::from_utf8_lossy(row.bytes(2)?).into(),
            is_expired: row.int(3)? <= 0,
            folder: row.uint(4)?,
            mark: Mark {
                position: row.uint(5)?,
                next_id: row.uint(6)?,
                suspect_before: row.uint(7)?,
                closed: row.int(8)? != 0,
            },
        })
    }
}

/// The lock, held. Dropping a call part way costs the connection, and nothing else.
pub struct Lease {
    location: Location,
    length: Duration,
    connection: Option<Connection>,
    /// The row, as this holder last left it.
    pub lock: Lock,
    /// The row is certain to name this holder for `length` from then.
    pub renewed: Moment,
    /// Why the database cannot be written, while that is so.
    pub outage: watch::Sender<Option<String>>,
    /// When the broker was told to stop.
    pub stopping: watch::Sender<Option<Instant>>,
    /// The brokers that were waiting to take over at the last look.
    pub standbys: watch::Sender<Vec<String>>,
    /// Purges may have left rows.
    pub must_sweep: bool,
    pub row_bytes: usize,
}

/// What one transaction does behind the fence.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Renew,
    Tidy,
    /// Deletes some of the rows that purges have left.
    Sweep,
    /// Applies changes from the log of a folder.
    Apply {
        changes: &'a Changes,
        folder: u64,
        formats: &'a Formats,
    },
}

impl Lease {
    /// Takes the lock if it is still in the epoch that was `seen`, and has expired or may be taken `regardless`.
    pub async fn take(
        mut connection: Connection,
        seen: &Lock,
        Store { holder, id, settings, .. }: &Store,
        regardless: bool,
    ) -> Result<Option<Self>, Error> {
        let (now, mut name, renewed) = (connection.dialect().now_ms(), String::new(), Moment::now());
        connection.put_text(&mut name, holder);
        let store = if seen.store == 0 { random_id()? } else { seen.store };
        let free = if regardless { String::new() } else { format!("AND expires_ms <= {now}") };
        let (epoch, length, millis) = (seen.epoch, settings.lease, settings.lease.as_millis());
        let change = format!("store = {store}, epoch = epoch + 1, holder = {name}, expires_ms = {now} + {millis}");
        let matches = connection
            .run(format!("BEGIN; UPDATE jmq_lock SET {change} WHERE id = 1 AND epoch = {epoch} {free}"))
            .await?;
        if matches.last() != Some(&1) {
            return connection.run("ROLLBACK".into()).await.map(|_| None);
        }
        let lock = Lock::read(&mut connection).await?;
        let record = format!("SELECT epoch, holder, {now}, folder, log_position, next_id FROM jmq_lock");
        connection
            .run(format!("INSERT INTO jmq_takeovers (epoch, holder, time_ms, folder, log_position, next_id) {record}"))
            .await?;
        connection.run(format!("DELETE FROM jmq_standbys WHERE id = {id} OR expires_ms < {now}; COMMIT")).await?;
        let (location, row_bytes) = (connection.location.clone(), connection.row_bytes);
        let (outage, stopping, standbys) = Default::default();
        Ok(Some(Self {
            location,
            length,
            connection: Some(connection),
            lock,
            renewed,
            outage,
            stopping,
            standbys,
            must_sweep: true,
            row_bytes,
        }))
    }

    pub fn until_renewal(&self) -> Duration {
        (self.length / RENEWALS).saturating_sub(self.renewed.elapsed())
    }

    /// A failure is left for the next commit to meet.
    pub async fn look_for_standbys(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        let now = self.location.dialect().now_ms();
        let query =
            format!("SELECT holder FROM jmq_standbys WHERE expires_ms > {now} ORDER BY id LIMIT {LISTED_STANDBYS}");
        if let Ok(rows) = connection.rows(query).await {
            self.standbys.send_replace(
                rows.iter().flat_map(|row| row.bytes(0)).map(|it| String::from_utf8_lossy(it).into()).collect(),
            );
            self.connection = Some(connection);
        }
    }

    /// Keeps the lease for as long as `work` takes.
    pub async fn keep_during<T>(&mut self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let (mut work, mut lost) = (pin!(work), None);
        let renewing = async {
            while lost.is_none() {
                sleep(self.until_renewal()).await;
                lost = self.commit(Work::Renew).await.err();
            }
            // The work may be on another thread, where it cannot be called off.
            std::future::pending().await
        };
        let outcome = tokio::select! { outcome = &mut work => outcome, never = renewing => never };
        // What the work has read means nothing if someone else has written since.
        match lost {
            Some(error) => Err(error),
            None => self.commit(Work::Renew).await.and(outcome),
        }
    }

    /// Commits the work exactly once, waiting out any outage.
    pub async fn commit(&mut self, work: Work<'_>) -> Result<(), Error> {
        let after = match work {
            Work::Apply { changes, folder, .. } => Lock { folder, mark: changes.mark, ..self.lock.clone() },
            Work::Renew | Work::Tidy | Work::Sweep => self.lock.clone(),
        };
        self.must_sweep |= matches!(work, Work::Apply { changes, .. } if !changes.abandoned.is_empty());
        let (mut patience, mut began) = (PATIENCE, None::<Instant>);
        loop {
            let tried = Instant::now();
            let cause = match self.try_commit(work, &after, patience).await {
                Ok(()) => break,
                Err(Error::Database(cause)) => cause,
                Err(error) => return Err(error),
            };
            // A statement that is merely slow must get through in the end.
            if tried.elapsed() >= patience {
                patience = LONGEST_PATIENCE.min(2 * patience);
            }
            // The first failure may be the fence, or a connection that the server closed while it was idle.
            let Some(began) = began.replace(began.unwrap_or(tried)) else { continue };
            if self.outage.send_replace(Some(cause.clone())).as_ref() != Some(&cause) {
                warn!(cause, "the database takes no writes, so publishers wait while the broker keeps trying");
            }
            if self.stopping.borrow().is_some_and(|since| since.max(began).elapsed() >= PATIENCE_AT_STOP) {
                return Err(Error::Refused(format!(
                    "stopped with changes that only the data folder has, which its next start writes: {cause}"
                )));
            }
            if self.renewed.elapsed() >= self.length * LEASES_CUT_OFF && !self.standbys.borrow().is_empty() {
                return Err(Error::Deposed(format!("a standby may have taken over by now: {cause}")));
            }
            sleep(RETRY_AFTER).await;
        }
        if self.outage.send_if_modified(|outage| outage.take().is_some()) {
            info!("the database takes writes again");
        }
        self.lock = after;
        Ok(())
    }

    async fn try_commit(&mut self, work: Work<'_>, after: &Lock, patience: Duration) -> Result<(), Error> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => match self.reconnect(after).await? {
                (connection, false) => connection,
                (connection, true) => {
                    self.connection = Some(connection);
                    return Ok(());
                }
            },
        };
        connection.patience = patience;
        let mut tx = self.begin(&mut connection, after);
        let mut must_sweep = self.must_sweep;
        match work {
            Work::Renew => {}
            Work::Sweep => must_sweep = write::sweep(&mut tx).await?,
            Work::Tidy => write::tidy(&mut tx, after.epoch).await?,
            Work::Apply { changes, formats, .. } => write::apply(&mut tx, changes, Source::Log, formats).await?,
        }
        self.end(tx).await?;
        (self.connection, self.must_sweep) = (Some(connection), must_sweep);
        Ok(())
    }

    /// Returns a new connection, and whether the row is as a transaction whose answer was lost would leave it.
    async fn reconnect(&self, after: &Lock) -> Result<(Connection, bool), Error> {
        let mut connection = connect(&self.location, self.length).await?;
        let found = Lock::read(&mut connection).await?;
        if (found.store, found.epoch) != (self.lock.store, self.lock.epoch) {
            return Err(Error::Deposed(format!("{:?} has the lock now, in epoch {}", found.holder, found.epoch)));
        }
        match found.mark.position {
            position if position == self.lock.mark.position => Ok((connection, false)),
            position if position == after.mark.position => Ok((connection, true)),
            _ => {
                Err(Error::Deposed("the database has lost commits, as after a restore or a failover of its own".into()))
            }
        }
    }

    /// Begins a transaction that leaves the row as `after`. If the row is not as this holder left it, the first
    /// statement puts NULL where none may be, and the server runs no other.
    pub fn begin<'a>(&self, connection: &'a mut Connection, after: &Lock) -> Transaction<'a> {
        let Lock { store, epoch, mark: Mark { position: before, .. }, .. } = self.lock;
        let (Mark { position, next_id, suspect_before, closed }, folder) = (after.mark, after.folder);
        let ours = format!("store = {store} AND epoch = {epoch} AND log_position = {before}");
        let fence = format!(
            "UPDATE jmq_lock SET log_position = CASE WHEN {ours} THEN {position} END, folder = {folder}, \
             next_id = {next_id}, suspect_before = {suspect_before}, closed = {}, {} WHERE id = 1",
            u8::from(closed),
            self.renewal(),
        );
        Transaction::begin(connection, &[&fence])
    }

    pub async fn end(&mut self, mut tx: Transaction<'_>) -> Result<(), Error> {
        let renewed = Moment::now();
        // However long it has taken, no one else could touch the row meanwhile.
        if tx.first_matches.is_some() {
            tx.add(&format!("UPDATE jmq_lock SET {} WHERE id = 1", self.renewal())).await?;
        }
        tx.commit().await?;
        if tx.first_matches.is_none_or(|matches| matches.get(1) != Some(&1)) {
            return Err(Error::Refused(format!(
                "the row of jmq_lock in {} is gone; restore the database",
                self.location
            )));
        }
        self.renewed = renewed;
        Ok(())
    }

    fn renewal(&self) -> String {
        format!("expires_ms = {} + {}", self.location.dialect().now_ms(), self.length.as_millis())
    }

    /// Lets a standby take over at once. If that fails, it does when the lease has run out.
    pub async fn release(mut self) {
        let Lock { store, epoch, .. } = self.lock;
        let release =
            format!("UPDATE jmq_lock SET holder = NULL, expires_ms = 0 WHERE store = {store} AND epoch = {epoch}");
        if let Some(connection) = &mut self.connection
            && let Err(error) = connection.run(release).await
        {
            warn!(%error, "the lock could not be released");
        }
    }
}
