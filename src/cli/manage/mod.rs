//! The commands that manage a running broker through its HTTP API.

mod backup;
mod cluster;
mod export;
mod find;
mod groups;
mod import;
mod queues;
mod redrive;
mod topics;
mod users;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::Value;

use super::api::{Api, ApiFlags, Table};

const EXIT_CODES: &str = "Exits with 0 on success, 2 for a wrong command line, 3 if the broker cannot be reached, 4 while it \
    does not serve, 5 if it refuses the user, 6 if what is named does not exist, and 1 for any other failure.";

#[derive(Subcommand)]
pub enum Command {
    /// List, look into, create, purge, pause and delete queues
    Queues(Call<queues::Queues>),
    /// List, show, create and delete topics
    Topics(Call<topics::Topics>),
    /// List, reset, pause and delete consumer groups and durable subscribers
    Groups(Call<groups::Groups>),
    /// Manage users, their permissions and their access keys
    Users(Call<users::Users>),
    /// Find messages by id or key, and show what became of them
    Find(Call<find::Find>),
    /// Send dead letters back to where they came from
    Redrive(Call<redrive::Redrive>),
    /// Write out the users, vhosts, policies and topology, in RabbitMQ's format
    Export(Call<export::Export>),
    /// Create the topology and users of a RabbitMQ, ActiveMQ or RocketMQ installation
    Import(Call<import::Import>),
    /// Copy a running broker's data into a folder that `serve` starts from
    Backup(Call<backup::Backup>),
    /// Show a cluster's roles and lag, and add and remove nodes
    Cluster(Call<cluster::Cluster>),
}

trait Run: Args {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()>;
}

/// A command's own arguments, with those that all of them have.
#[derive(Args)]
#[command(after_help = EXIT_CODES)]
pub struct Call<T: Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    flags: ApiFlags,
}

fn call(Call { own, flags }: Call<impl Run>) -> Result<()> {
    own.run(&flags.client()?, &flags)
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Queues(command) => call(command),
            Self::Topics(command) => call(command),
            Self::Groups(command) => call(command),
            Self::Users(command) => call(command),
            Self::Find(command) => call(command),
            Self::Redrive(command) => call(command),
            Self::Export(command) => call(command),
            Self::Import(command) => call(command),
            Self::Backup(command) => call(command),
            Self::Cluster(command) => call(command),
        }
    }
}

#[derive(Args)]
struct Scope {
    /// The vhost [default: all for a list or a search, and otherwise /]
    #[arg(long, global = true)]
    vhost: Option<String>,
}

impl Scope {
    fn one(&self) -> &str {
        self.vhost.as_deref().unwrap_or("/")
    }

    /// The path of a list.
    fn of<'a>(&'a self, list: &'a str) -> Vec<&'a str> {
        [list].into_iter().chain(self.vhost.as_deref()).collect()
    }
}

/// Prints a list as a table.
fn list(flags: &ApiFlags, items: &Value, columns: &[(&str, &str)]) -> Result<()> {
    flags.show(items, Table::of(items, columns))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
