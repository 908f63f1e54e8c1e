//! Where PostgreSQL's SQL differs from that of MySQL and MariaDB.

use std::fmt::Write;
use std::time::Duration;

/// A kind of database server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    MySql,
}

const HEX: &[u8; 16] = b"0123456789abcdef";

impl Dialect {
    /// The server's clock, in milliseconds since 1970. It moves on within a transaction.
    pub(crate) fn now_ms(self) -> &'static str {
        match self {
            Self::Postgres => "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
            Self::MySql => "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000",
        }
    }

    /// What every connection begins with, so that no setting of the server's changes what a statement means.
    pub(crate) fn session(self) -> &'static str {
        match self {
            // Queues are mostly near empty, so statistics would lead the planner to scan tables that have since grown.
            Self::Postgres => {
                "SET client_min_messages = error; SET enable_seqscan = off; SET jit = off; SET statement_timeout = 0; \
                 SET default_transaction_isolation = 'read committed'; \
                 SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
            }
            // The fence depends on a strict mode, which refuses NULL where it would otherwise store 0.
            Self::MySql => {
                "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, sql_safe_updates = 0"
            }
        }
    }

    /// Has the server hang up on a client that is silent for so long, lest a paused master hold the lock's row for ever.
    pub(crate) fn hang_up_after(self, silence: Duration) -> String {
        let (millis, seconds) = (silence.as_millis(), silence.as_millis().div_ceil(1000));
        match self {
            Self::Postgres => format!("SET idle_in_transaction_session_timeout = {millis}"),
            Self::MySql => format!("SET wait_timeout = {seconds}, net_read_timeout = {seconds}"),
        }
    }

    /// Appends bytes as a literal.
    pub(crate) fn put_bytes(self, out: &mut String, bytes: &[u8]) {
        out.push_str(if self == Self::Postgres { r"E'\\x" } else { "X'" });
        let digits: Vec<[u8; 2]> =
            bytes.iter().map(|it| [HEX[usize::from(it >> 4)], HEX[usize::from(it & 15)]]).collect();
        out.push_str(str::from_utf8(digits.as_flattened()).expect("hex digits are ASCII"));
        out.push('\'');
    }

    /// Appends text as a literal in which no character of the text has a meaning.
    pub(crate) fn put_text(self, out: &mut String, text: &str) {
        if self == Self::MySql {
            out.push_str("_utf8mb4 ");
            return self.put_bytes(out, text.as_bytes());
        }
        out.push_str("E'");
        for character in text.chars() {
            match character {
                'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | ':' | '.' | '_' | '/' | ' ' => out.push(character),
                // PostgreSQL's text cannot hold it.
                '\0' => out.push_str(r"\\0"),
                _ => character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(out, r"\x{byte:02x}")),
            }
        }
        out.push('\'');
    }

    /// The placeholder of a statement's parameter, counting from 1.
    pub(crate) fn parameter(self, number: usize) -> String {
        if self == Self::Postgres { format!("${number}") } else { "?".into() }
    }

    /// What follows an insert, for a row whose `key` exists to get these `columns` anew and keep the rest.
    pub(crate) fn on_conflict(self, key: &[&str], columns: &[&str]) -> String {
        let assign = |pattern: fn(&&str) -> String| columns.iter().map(pattern).collect::<Vec<_>>().join(", ");
        match (self, columns) {
            (Self::Postgres, []) => " ON CONFLICT DO NOTHING".into(),
            (Self::Postgres, _) => {
                format!(
                    " ON CONFLICT ({}) DO UPDATE SET {}",
                    key.join(", "),
                    assign(|it| format!("{it} = EXCLUDED.{it}"))
                )
            }
            (Self::MySql, []) => format!(" ON DUPLICATE KEY UPDATE {0} = {0}", key[0]),
            (Self::MySql, _) => format!(" ON DUPLICATE KEY UPDATE {}", assign(|it| format!("{it} = VALUES({it})"))),
        }
    }

    /// The condition that `columns` sort after `values`, in the form for which the server uses an index.
    pub(crate) fn after(self, columns: &[&str], values: &[i64]) -> String {
        match (self, columns, values) {
            (_, [column], [value]) => format!("{column} > {value}"),
            (Self::MySql, [column, columns @ ..], [value, values @ ..]) => {
                format!("({column} > {value} OR {column} = {value} AND {})", self.after(columns, values))
            }
            _ => format!("({}) > ({})", columns.join(", "), crate::transaction::list(values)),
        }
    }
}
