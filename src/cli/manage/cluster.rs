//! `cluster`

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hyper::Method;
use junctionmq::Member;
use serde_json::{Value, json};

use super::{Run, items};
use crate::cli::api::{Api, ApiFlags, Table};

const COLUMNS: [(&str, &str); 8] = [
    ("node", "/number"),
    ("address", "/address"),
    ("role", "/role"),
    ("votes", "/votes"),
    ("lag", "/lag_entries"),
    ("lag bytes", "/lag_bytes"),
    ("version", "/version"),
    ("problem", "/problem"),
];

#[derive(Args)]
pub struct Cluster {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show each node's role and lag; this is the default
    Status,
    /// Make a place for a new node, which is then started with an empty data folder
    Add {
        /// Its number and its cluster port
        #[arg(value_name = "N=HOST:PORT")]
        node: Member,
    },
    /// Take a node out of the cluster, which stops it
    Remove {
        /// Its number
        node: u16,
    },
}

impl Run for Cluster {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        match self.action.unwrap_or(Action::Status) {
            Action::Status => {
                let cluster = api.get(&["cluster"], &[])?;
                ensure!(flags.json || !cluster["seen_from"].is_null(), "this broker is in no cluster");
                flags.show(&cluster, Table::of(&cluster["nodes"], &COLUMNS))
            }
            Action::Add { node: Member { number, address } } => {
                api.send(Method::PUT, &["cluster", "nodes", &number.to_string()], &json!({ "address": address }))?;
                let cluster = api.get(&["cluster"], &[])?;
                let listed =
                    |node: &Value| format!("{}={}", node["number"], node["address"].as_str().unwrap_or_default());
                let list = items(&cluster["nodes"]).map(listed).collect::<Vec<_>>().join(",");
                flags.done(format!("Added node {number}. Start it with --node {number} --cluster {list}"))
            }
            Action::Remove { node } => {
                api.send(Method::DELETE, &["cluster", "nodes", &node.to_string()], &Value::Null)?;
                flags.done(format!("Removed node {node}."))
            }
        }
    }
}
