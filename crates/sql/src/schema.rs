//! The tables and views, and making sure that a database has them.

use std::fmt::Write;

use crate::connection::Connection;
use crate::transaction::list;
use crate::{Dialect, Error};
use Kind::{Big, Bytes, Int, OptionalBig, OptionalInt, Text};

/// Rises whenever a build could misread what a later one writes, the definitions and heads among it.
const VERSION: i64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Int,
    OptionalInt,
    Big,
    OptionalBig,
    /// It may be NULL. Nothing is ever looked up by it, so no collation can make two names one.
    Text,
    Bytes,
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Kind)],
    /// So many of the first columns are the primary key.
    pub key_columns: usize,
}

pub const SCHEMA: Table = Table { name: "jmq_schema", columns: &[("version", Int)], key_columns: 1 };

pub const LOCK: Table = Table {
    name: "jmq_lock",
    columns: &[
        ("id", Int),
        ("store", Big),
        ("epoch", Big),
        ("holder", Text),
        ("expires_ms", Big),
        ("folder", Big),
        ("log_position", Big),
        ("next_id", Big),
        ("suspect_before", Big),
        ("closed", Int),
    ],
    key_columns: 1,
};

pub const TAKEOVERS: Table = Table {
    name: "jmq_takeovers",
    columns: &[
        ("epoch", Big),
        ("holder", Text),
        ("time_ms", Big),
        ("folder", Big),
        ("log_position", Big),
        ("next_id", Big),
    ],
    key_columns: 1,
};

pub const STANDBYS: Table =
    Table { name: "jmq_standbys", columns: &[("id", Big), ("holder", Text), ("expires_ms", Big)], key_columns: 1 };

pub const OBJECTS: Table = Table {
    name: "jmq_objects",
    columns: &[
        ("id", Big),
        ("kind", Text),
        ("vhost_id", OptionalBig),
        ("name", Text),
        ("source_id", OptionalBig),
        ("target_id", OptionalBig),
        ("client_id", Text),
        ("subscription", Text),
        ("topics", Text),
        ("selector", Text),
        ("arguments", Text),
        ("definition_bytes", Int),
        ("definition", Bytes),
    ],
    key_columns: 1,
};

pub const MESSAGES: Table = Table {
    name: "jmq_messages",
    columns: &[
        ("number", Big),
        ("message_id", Text),
        ("priority", OptionalInt),
        ("arrived_ms", Big),
        ("expires_ms", OptionalBig),
        ("head", Bytes),
        ("body", Bytes),
    ],
    key_columns: 1,
};

/// Those of an entry, and then one for its message.
const LATE_COLUMNS: &[(&str, Kind)] = &[
    ("queue_id", Big),
    ("lane", Int),
    ("lane_offset", Big),
    ("number", Big),
    ("log_bytes", Big),
    ("body_bytes", Big),
    ("time_ms", OptionalBig),
    ("hash", Big),
    ("flags", Int),
    ("return_count", Big),
    ("record", Bytes),
];

pub const ENTRIES: Table =
    Table { name: "jmq_entries", columns: LATE_COLUMNS.split_at(LATE_COLUMNS.len() - 1).0, key_columns: 3 };

/// Messages on their way from a deposed master's journal to the broker that took over.
pub const LATE: Table = Table { name: "jmq_late", columns: LATE_COLUMNS, key_columns: 4 };

pub const LANES: Table =
    Table { name: "jmq_lanes", columns: &[("queue_id", Big), ("lane", Int), ("next_offset", Big)], key_columns: 2 };

/// Long runs of entries that are gone, and whose rows are still being deleted.
pub const PURGES: Table = Table {
    name: "jmq_purges",
    columns: &[("queue_id", Big), ("lane", Int), ("first_offset", Big), ("last_offset", Big)],
    key_columns: 4,
};

pub const PRODUCERS: Table =
    Table { name: "jmq_producers", columns: &[("hash", Big), ("last_sequence", Big), ("seen", Big)], key_columns: 1 };

pub const AUDIT: Table = Table {
    name: "jmq_audit",
    columns: &[
        ("trail", Int),
        ("trail_end", Big),
        ("time_ms", Big),
        ("user_name", Text),
        ("action", Text),
        ("vhost", Text),
        ("object", Text),
        ("entry", Bytes),
    ],
    key_columns: 2,
};

/// What is too large for one packet, in pieces. An owner is a message's number, or an object's id with a minus.
pub const PARTS: Table =
    Table { name: "jmq_parts", columns: &[("owner", Big), ("part", Int), ("content", Bytes)], key_columns: 2 };

/// The tables that hold a broker's state.
pub const STATE: [&Table; 9] = [&OBJECTS, &MESSAGES, &ENTRIES, &LANES, &PURGES, &PRODUCERS, &AUDIT, &PARTS, &LATE];

const VIEWS: &str = "\
CREATE OR REPLACE VIEW jmq_pending AS
  SELECT v.name AS vhost, CASE q.kind WHEN 'vhost' THEN 'held' ELSE q.kind END AS kind,
    CASE q.kind WHEN 'vhost' THEN NULL ELSE q.name END AS destination, e.lane, e.lane_offset, e.number, m.message_id,
    m.priority, m.arrived_ms, m.expires_ms, e.return_count, m.body
  FROM jmq_entries e
  JOIN jmq_messages m ON m.number = e.number
  JOIN jmq_objects q ON q.id = e.queue_id AND q.kind <> 'cursor'
  JOIN jmq_objects v ON v.id = COALESCE(q.vhost_id, q.id)
  WHERE NOT EXISTS (SELECT 1 FROM jmq_purges p
    WHERE p.queue_id = e.queue_id AND p.lane = e.lane AND e.lane_offset BETWEEN p.first_offset AND p.last_offset);

CREATE OR REPLACE VIEW jmq_subscriptions AS
  SELECT v.name AS vhost, q.client_id, q.subscription AS name, q.topics, q.selector,
    (SELECT COALESCE(SUM(l.next_offset), 0) FROM jmq_lanes l WHERE l.queue_id = q.id) AS received,
    (SELECT COUNT(*) FROM jmq_entries e WHERE e.queue_id = q.id) AS pending
  FROM jmq_objects q
  JOIN jmq_objects v ON v.id = q.vhost_id
  WHERE q.client_id IS NOT NULL;

CREATE OR REPLACE VIEW jmq_offsets AS
  SELECT v.name AS vhost, t.name AS topic, g.name AS group_name, l.lane, l.next_offset
  FROM jmq_lanes l
  JOIN jmq_objects c ON c.id = l.queue_id AND c.kind = 'cursor'
  JOIN jmq_objects t ON t.id = c.source_id
  JOIN jmq_objects g ON g.id = c.target_id
  JOIN jmq_objects v ON v.id = t.vhost_id;
";

impl Table {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.columns.iter().map(|(name, _)| *name)
    }

    pub fn key(&self) -> Vec<&'static str> {
        self.names().take(self.key_columns).collect()
    }

    fn ddl(&self, dialect: Dialect, out: &mut String) {
        _ = writeln!(out, "CREATE TABLE IF NOT EXISTS {} (", self.name);
        for (name, kind) in self.columns {
            let kind = match (kind, dialect) {
                (Int, _) => "INTEGER NOT NULL",
                (OptionalInt, _) => "INTEGER",
                (Big, _) => "BIGINT NOT NULL",
                (OptionalBig, _) => "BIGINT",
                (Text, _) => "TEXT",
                (Bytes, Dialect::Postgres) => "BYTEA NOT NULL",
                (Bytes, Dialect::MySql) => "LONGBLOB NOT NULL",
            };
            _ = writeln!(out, "  {name} {kind},");
        }
        _ = write!(out, "  PRIMARY KEY ({})", self.key().join(", "));
        out.push_str(match (dialect, self.name == ENTRIES.name) {
            (Dialect::Postgres, false) => "\n);\n\n",
            (Dialect::Postgres, true) => {
                "\n);\n\nCREATE INDEX IF NOT EXISTS jmq_entries_number ON jmq_entries (number);\n\n"
            }
            (Dialect::MySql, false) => "\n",
            (Dialect::MySql, true) => ",\n  KEY jmq_entries_number (number)\n",
        });
        if dialect == Dialect::MySql {
            out.push_str(") ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;\n\n");
        }
    }
}

fn tables() -> impl Iterator<Item = &'static Table> {
    [&SCHEMA, &LOCK, &STANDBYS, &TAKEOVERS].into_iter().chain(STATE)
}

/// The statements that make an empty database ready for a broker. Running them again changes nothing.
pub fn ddl(dialect: Dialect) -> String {
    let mut out = format!("-- JunctionMQ's SQL store, schema version {VERSION}.\n\n");
    tables().for_each(|table| table.ddl(dialect, &mut out));
    let keep = |table: &Table| dialect.on_conflict(&table.key(), &[]);
    let columns = LOCK.names().collect::<Vec<_>>().join(", ");
    _ = writeln!(
        out,
        "{VIEWS}\nINSERT INTO jmq_lock ({columns})\n  VALUES (1, 0, 0, NULL, 0, 0, 0, 0, 0, 0){};\n",
        keep(&LOCK)
    );
    // The version comes last, since MySQL commits each statement by itself.
    _ = write!(out, "INSERT INTO jmq_schema (version) VALUES ({VERSION}){};", keep(&SCHEMA));
    out
}

/// Checks the schema's version and the user's privileges, after creating the tables if that is needed and `allowed`.
pub async fn prepare(connection: &mut Connection, allowed: bool) -> Result<(), Error> {
    let (location, dialect) = (connection.location.clone(), connection.dialect());
    let by_hand = "have the output of `junctionmq store ddl` run in it";
    if version(connection).await?.is_none() {
        if !allowed {
            return Err(Error::Refused(format!(
                "the database {location} has no tables for the broker, and store_create_tables is off; {by_hand}"
            )));
        }
        let advice =
            |cause| Error::Database(format!("cannot create the tables, so grant CREATE or {by_hand}: {cause}"));
        create(connection).await.map_err(advice)?;
    }
    check_version(connection).await?;
    for table in tables().skip(1) {
        let (name, key, columns) = (table.name, table.columns[0].0, list(table.names()));
        let insert = format!("INSERT INTO {name} ({columns}) SELECT {columns} FROM {name} WHERE 1 = 0");
        connection
            .run(format!("{insert}; UPDATE {name} SET {key} = 0 WHERE 1 = 0; DELETE FROM {name} WHERE 1 = 0"))
            .await?;
    }
    let durable = match dialect {
        Dialect::Postgres => "SELECT (current_setting('fsync') = 'on')::int",
        Dialect::MySql => "SELECT @@innodb_flush_log_at_trx_commit = 1",
    };
    if connection.row(durable.into()).await?.int(0)? == 0 {
        tracing::warn!(%location, "the database does not sync its commits, so a power cut can lose confirmed messages");
    }
    Ok(())
}

/// Refuses tables that a later build has made or upgraded.
pub async fn check_version(connection: &mut Connection) -> Result<(), Error> {
    match version(connection).await? {
        Some(found) if found > VERSION => Err(Error::Refused(format!(
            "the database {} has schema version {found}, which is newer than this build's {VERSION}; upgrade the broker",
            connection.location
        ))),
        _ => Ok(()),
    }
}

async fn version(connection: &mut Connection) -> Result<Option<i64>, Error> {
    let exists = match connection.dialect() {
        Dialect::Postgres => "SELECT 1 WHERE to_regclass('jmq_schema') IS NOT NULL",
        Dialect::MySql => {
            "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'jmq_schema'"
        }
    };
    if connection.rows(exists.into()).await?.is_empty() {
        return Ok(None);
    }
    connection.row("SELECT MAX(version) FROM jmq_schema".into()).await?.optional_int(0)
}

/// Brokers that start together take turns.
async fn create(connection: &mut Connection) -> Result<(), Error> {
    let dialect = connection.dialect();
    let (enter, leave) = match dialect {
        Dialect::Postgres => ("BEGIN; SELECT pg_advisory_xact_lock(hashtext('jmq_schema'))", "COMMIT"),
        Dialect::MySql => ("DO GET_LOCK('jmq_schema', 60)", "DO RELEASE_LOCK('jmq_schema')"),
    };
    connection.patience *= 6;
    connection.run(enter.into()).await?;
    if version(connection).await?.is_none() {
        connection.run(ddl(dialect)).await?;
    }
    connection.run(leave.into()).await.map(drop)
}
