//! What can go wrong, in words that name the cause and the way out.

use junctionmq_core::StoreError;
use sqlx::mysql::MySqlDatabaseError;

use crate::Location;

/// Why the store cannot go on. No text holds the password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The database cannot be reached, or has refused a statement. It may do better later.
    #[error("{0}")]
    Database(String),
    /// The lock's row is not as this broker left it.
    #[error("{0}")]
    Deposed(String),
    /// Trying again would not help.
    #[error("{0}")]
    Refused(String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Error {
    pub(crate) fn database(location: &Location, error: &sqlx::Error) -> Self {
        let Some(refusal) = error.as_database_error() else {
            return Self::Database(match error {
                sqlx::Error::Io(cause) => {
                    format!("cannot reach the database {location}: {cause}; check that its server runs there")
                }
                _ => format!("cannot use the database {location}: {error}"),
            });
        };
        let mysql = refusal.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
        let (state, cause) = (refusal.code().unwrap_or_default(), refusal.message());
        let (what, advice) = match (&*state, mysql) {
            ("28000" | "28P01", _) => ("refused the login", "; check the user and the password"),
            ("3D000", _) | (_, Some(1049)) => ("does not exist", "; create it first"),
            (_, Some(1044)) => {
                ("does not exist, or its user lacks a privilege", "; create it, and grant the user access")
            }
            ("42501", _) | (_, Some(1142 | 1143 | 1227)) => {
                ("gives its user too few privileges", "; grant SELECT, INSERT, UPDATE and DELETE on the tables")
            }
            ("25006", _) | (_, Some(1290)) => ("is read-only", "; name the primary server"),
            _ => ("refused a statement", ""),
        };
        Self::Database(format!("the database {location} {what}: {cause}{advice}"))
    }
}
