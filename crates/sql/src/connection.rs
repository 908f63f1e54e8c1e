//! One connection to either kind of server. No call waits for ever, and after an error it is of no further use.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Row as _};

use crate::location::Driver;
use crate::{Dialect, Error, Location};

/// How long the server gets to answer, unless the caller allows more.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// A large statement or answer gets a further second for each of these.
const BYTES_PER_SECOND: usize = 1 << 20;
/// What a row may take in a packet beside its large values.
const ROW_OVERHEAD_BYTES: usize = 64 << 10;
const MIN_PACKET_BYTES: usize = 1 << 20;
/// The limit of PostgreSQL's protocol.
const POSTGRES_PACKET_BYTES: usize = (1 << 30) - 1;

pub struct Connection {
    wire: Wire,
    pub location: Location,
    /// The most that the values of one row may take.
    pub row_bytes: usize,
    /// Whether text columns hold more than ASCII.
    pub holds_unicode: bool,
    pub patience: Duration,
}

enum Wire {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

/// One row of an answer.
pub enum Row {
    Postgres(PgRow),
    MySql(MySqlRow),
}

/// Evaluates the same code for whichever driver's value an enum has.
macro_rules! either {
    ($kind:ident, $value:expr, $name:ident => $body:expr) => {
        match $value {
            $kind::Postgres($name) => $body,
            $kind::MySql($name) => $body,
        }
    };
}

impl Connection {
    pub async fn open(location: &Location) -> Result<Self, Error> {
        let connecting = async {
            Ok(match &*location.driver {
                Driver::Postgres(options) => Wire::Postgres(options.connect().await?),
                Driver::MySql(options) => Wire::MySql(options.connect().await?),
            })
        };
        let wire = within(PATIENCE, location, connecting).await?;
        let mut connection =
            Self { wire, location: location.clone(), row_bytes: 0, holds_unicode: true, patience: PATIENCE };
        connection.run(location.dialect().session().into()).await?;
        let facts = match location.dialect() {
            Dialect::Postgres => {
                format!("SELECT {POSTGRES_PACKET_BYTES}, (getdatabaseencoding() IN ('UTF8', 'SQL_ASCII'))::int")
            }
            Dialect::MySql => "SELECT CAST(@@max_allowed_packet AS SIGNED), 1".into(),
        };
        let facts = connection.row(facts).await?;
        let packet_bytes = facts.int(0)? as usize;
        if packet_bytes < MIN_PACKET_BYTES {
            return Err(Error::Database(format!(
                "the database {location} takes packets of only {packet_bytes} bytes; raise max_allowed_packet to 1M \
                 or more"
            )));
        }
        (connection.row_bytes, connection.holds_unicode) = (packet_bytes - ROW_OVERHEAD_BYTES, facts.int(1)? != 0);
        Ok(connection)
    }

    pub fn dialect(&self) -> Dialect {
        self.location.dialect()
    }

    /// Runs statements in one round trip, up to the first that fails. Returns how many rows each has matched.
    pub async fn run(&mut self, script: String) -> Result<Vec<u64>, Error> {
        let (limit, script) = (self.limit(script.len()), sqlx::raw_sql(AssertSqlSafe(script)));
        either!(Wire, &mut self.wire, wire => {
            within(limit, &self.location, script.execute_many(wire).map_ok(|it| it.rows_affected()).try_collect()).await
        })
    }

    /// Runs one statement whose parameters are these bytes.
    pub async fn run_with(&mut self, statement: String, parameters: &[&[u8]]) -> Result<(), Error> {
        let limit = self.limit(parameters.iter().map(|bytes| bytes.len()).sum());
        either!(Wire, &mut self.wire, wire => {
            let query = sqlx::query(AssertSqlSafe(statement)).persistent(false);
            let query = parameters.iter().fold(query, |query, bytes| query.bind(*bytes));
            within(limit, &self.location, query.execute(wire)).await.map(drop)
        })
    }

    /// Runs a query whose answer takes about `expected_bytes`.
    pub async fn fetch(&mut self, query: String, expected_bytes: usize) -> Result<Vec<Row>, Error> {
        let (limit, query) = (self.limit(expected_bytes), AssertSqlSafe(query));
        match &mut self.wire {
            Wire::Postgres(wire) => {
                let rows = sqlx::query(query).persistent(false).fetch(wire).map_ok(Row::Postgres);
                within(limit, &self.location, rows.try_collect()).await
            }
            Wire::MySql(wire) => {
                let rows = sqlx::query(query).persistent(false).fetch(wire).map_ok(Row::MySql);
                within(limit, &self.location, rows.try_collect()).await
            }
        }
    }

    /// Runs a query whose answer is small.
    pub async fn rows(&mut self, query: String) -> Result<Vec<Row>, Error> {
        self.fetch(query, 0).await
    }

    /// Runs a query that must give a row.
    pub async fn row(&mut self, query: String) -> Result<Row, Error> {
        let missing = format!("the database {} has no row for `{query}`; restore it from a backup", self.location);
        self.rows(query).await?.pop().ok_or(Error::Database(missing))
    }

    fn limit(&self, bytes: usize) -> Duration {
        self.patience + Duration::from_secs((bytes / BYTES_PER_SECOND) as u64)
    }
}

async fn within<T>(
    limit: Duration,
    location: &Location,
    call: impl Future<Output = Result<T, sqlx::Error>>,
) -> Result<T, Error> {
    let seconds = limit.as_secs();
    let late = |_| Error::Database(format!("cannot reach the database {location}: no answer came within {seconds} s"));
    tokio::time::timeout(limit, call).await.map_err(late)?.map_err(|error| Error::database(location, &error))
}

impl Row {
    /// An integer of any width, or NULL.
    pub fn optional_int(&self, column: usize) -> Result<Option<i64>, Error> {
        either!(Self, self, row => row.try_get_unchecked(column)).map_err(unreadable)
    }

    pub fn int(&self, column: usize) -> Result<i64, Error> {
        either!(Self, self, row => row.try_get_unchecked(column)).map_err(unreadable)
    }

    /// An integer that [`crate::transaction::Value`] stored, whose 64 bits may have made it negative.
    pub fn uint(&self, column: usize) -> Result<u64, Error> {
        self.int(column).map(i64::cast_unsigned)
    }

    /// Bytes or text. NULL has none.
    pub fn bytes(&self, column: usize) -> Result<&[u8], Error> {
        let bytes: Result<Option<&[u8]>, _> = either!(Self, self, row => row.try_get_unchecked(column));
        bytes.map(Option::unwrap_or_default).map_err(unreadable)
    }
}

fn unreadable(cause: sqlx::Error) -> Error {
    Error::Refused(format!("a table does not hold what its schema says: {cause}"))
}
