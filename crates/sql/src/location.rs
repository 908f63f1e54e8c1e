//! The URL of a database, which never shows its password.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::Dialect;

const EXAMPLE: &str = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, or the same with mysql://";
const ESCAPES: &str = "write @ / ? # and % in a password as %40 %2F %3F %23 and %25";
/// The drivers pass over a parameter that they do not know, so a slip in `sslmode` would go unnoticed.
const TLS_PARAMETERS: [&str; 7] = ["sslmode", "ssl-mode", "ssl-ca", "sslcert", "ssl-cert", "sslkey", "ssl-key"];
const POSTGRES_PARAMETERS: [&str; 9] =
    ["sslrootcert", "host", "hostaddr", "port", "dbname", "user", "password", "application_name", "options"];
const MYSQL_PARAMETERS: [&str; 3] = ["sslca", "socket", "tls-sni-servername"];

/// Where a database is, and how to log in to it.
#[derive(Clone)]
pub struct Location {
    url: Url,
    pub(crate) driver: Arc<Driver>,
}

pub(crate) enum Driver {
    Postgres(PgConnectOptions),
    MySql(MySqlConnectOptions),
}

impl Location {
    /// The kind of server.
    pub fn dialect(&self) -> Dialect {
        match *self.driver {
            Driver::Postgres(_) => Dialect::Postgres,
            Driver::MySql(_) => Dialect::MySql,
        }
    }
}

impl FromStr for Location {
    type Err = String;

    /// No error quotes the text, since a malformed one may have its password anywhere.
    fn from_str(text: &str) -> Result<Self, String> {
        let url =
            Url::parse(text).map_err(|cause| format!("the URL is malformed ({cause}); {EXAMPLE}, and {ESCAPES}"))?;
        let (dialect, own): (_, &[_]) = match url.scheme() {
            "postgres" | "postgresql" => (Dialect::Postgres, &POSTGRES_PARAMETERS),
            "mysql" | "mariadb" => (Dialect::MySql, &MYSQL_PARAMETERS),
            _ => return Err(format!("the URL names no known kind of database; {EXAMPLE}")),
        };
        if url.fragment().is_some() || url.path().contains('@') || url.query().is_some_and(|it| it.contains('@')) {
            return Err(format!("the URL is ambiguous; {ESCAPES}"));
        }
        let is_known = |key: &str| TLS_PARAMETERS.contains(&key) || own.contains(&key);
        if let Some((key, _)) = url.query_pairs().find(|(key, _)| !is_known(key)) {
            return Err(format!("the URL has the unknown parameter {key:?}; for TLS, use `sslmode` and `ssl-ca`"));
        }
        let driver = match dialect {
            Dialect::Postgres => {
                PgConnectOptions::from_url(&url).map(|it| Driver::Postgres(it.disable_statement_logging()))
            }
            Dialect::MySql => {
                MySqlConnectOptions::from_url(&url).map(|it| Driver::MySql(it.disable_statement_logging()))
            }
        };
        match driver.map_err(|cause| format!("the URL cannot be used: {cause}"))? {
            Driver::MySql(options) if options.get_database().is_none() => {
                Err(format!("the URL names no database; {EXAMPLE}"))
            }
            driver => Ok(Self { url, driver: Arc::new(driver) }),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, user, host, port, database) = match &*self.driver {
            Driver::Postgres(it) => ("postgres", it.get_username(), it.get_host(), it.get_port(), it.get_database()),
            Driver::MySql(it) => ("mysql", it.get_username(), it.get_host(), it.get_port(), it.get_database()),
        };
        let (user, database) = (user.escape_debug(), database.unwrap_or(user).escape_debug());
        write!(f, "{scheme}://{user}@{host}:{port}/{database}")
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl Eq for Location {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_location_shows_all_but_its_password() {
        let shown = |text: &str| text.parse::<Location>().map(|location| format!("{location} {location:?}"));
        assert_eq!(shown("mariadb://u:secret@h/d").unwrap(), "mysql://u@h:3306/d mysql://u@h:3306/d");
        assert!(shown("postgresql://u@h:1/d?password=secret").unwrap().ends_with(" postgres://u@h:1/d"));
        assert!(shown("mysql://u@h").unwrap_err().contains("names no database"));
        assert!(shown("jdbc:mysql://h/d").unwrap_err().contains("no known kind"));
        assert!(shown("mysql://h/d?useSSL=true").unwrap_err().contains("\"useSSL\""));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_unescaped_password_is_shown(before in "[0-9@/?#:%=&]{0,3}", after in "[@/?#:%=&]{0,3}") {
            for scheme in ["postgres", "mysql"] {
                let parsed = format!("{scheme}://user:{before}secret{after}@host/data").parse::<Location>();
                prop_assert!(!format!("{parsed:?}").contains("secret"), "{parsed:?}");
            }
        }
    }
}
