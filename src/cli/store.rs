//! `store`: the tables of the SQL store, and moving a data folder into them and back.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use junctionmq::Config;
use junctionmq_sql::{Dialect, Moved};
use serde_json::json;

use super::settings::{Folder, data_folder};
use super::{block_on, logging, print};

#[derive(Subcommand)]
pub enum Store {
    /// Print the statements that create the tables, for a DBA to run
    Ddl {
        #[arg(value_enum)]
        server: Server,
    },
    /// Move a data folder into a database. The folder becomes its working copy
    Import {
        #[command(flatten)]
        ends: Ends,
        /// Delete the state that the database holds already
        #[arg(long)]
        replace: bool,
    },
    /// Move a database's state into a data folder, which then serves by itself. The database keeps its rows
    Export {
        #[command(flatten)]
        ends: Ends,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Server {
    #[value(alias = "postgresql")]
    Postgres,
    #[value(alias = "mariadb")]
    Mysql,
}

#[derive(Args)]
pub struct Ends {
    #[command(flatten)]
    folder: Folder,
    /// The database: postgres://USER:PASSWORD@HOST/DATABASE or mysql://...
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Print what was moved as JSON
    #[arg(long)]
    json: bool,
}

impl Store {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Ddl { server: Server::Postgres } => print(junctionmq_sql::ddl(Dialect::Postgres)),
            Self::Ddl { server: Server::Mysql } => print(junctionmq_sql::ddl(Dialect::MySql)),
            Self::Import { ends, replace } => {
                let config = ends.load()?;
                let folder = data_folder(&config)?;
                ensure!(folder.is_dir(), "there is no data in {}; name the data folder with --data", folder.display());
                let moved =
                    block_on(async { anyhow::Ok(junctionmq::open_store(&config).await?.import(replace).await?) })??;
                ends.report(moved, "The database has it all; serve with --store from now on.")
            }
            Self::Export { ends } => {
                let config = ends.load()?;
                let moved = block_on(async { anyhow::Ok(junctionmq::open_store(&config).await?.export().await?) })??;
                ends.report(moved, "The data folder has it all; serve without --store from now on.")
            }
        }
    }
}

impl Ends {
    fn load(&self) -> Result<Config> {
        let mut config = self.folder.config()?;
        self.store.iter().try_for_each(|url| config.set("store", url))?;
        ensure!(config.store.location.is_some(), "no database is named; give its URL with --store");
        (config.log.level, config.log.file) = (tracing::Level::WARN.into(), None);
        logging::install(&config.log)?;
        Ok(config)
    }

    fn report(&self, Moved { queues, messages, .. }: Moved, outcome: &str) -> Result<()> {
        if self.json {
            print(json!({ "queues": queues, "messages": messages }))
        } else {
            print(format_args!("Queues: {queues}. Messages: {messages}. {outcome}"))
        }
    }
}
