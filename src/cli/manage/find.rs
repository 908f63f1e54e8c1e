//! `find`

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;

use super::{Run, Scope, items};
use crate::cli::api::{Api, ApiFlags, Failure, Table, cell, time};

#[derive(Args)]
pub struct Find {
    /// A message's whole id, or one of its keys
    id_or_key: String,
    /// The most messages to show, newest first
    #[arg(short = 'n', long, default_value_t = 20)]
    count: u32,
    #[command(flatten)]
    scope: Scope,
}

impl Run for Find {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let found = api.get(&self.scope.of("find"), &[("q", &self.id_or_key), ("limit", &self.count.to_string())])?;
        let stories: Vec<_> = items(&found["items"]).map(story).collect();
        if flags.json || !stories.is_empty() {
            flags.show(&found, stories.join("\n\n"))?;
        }
        if found["truncated"] == true {
            eprintln!("There are more matches than these.");
        }
        ensure!(!stories.is_empty(), Failure::not_found(format!("no message is known by {:?}", self.id_or_key)));
        Ok(())
    }
}

fn story(message: &Value) -> String {
    let mut places = Table::new(["place", "name", "state", "since", "retries", "client", "reason"]);
    for place in items(&message["places"]) {
        let joined = |pointers: [&str; 2]| {
            pointers
                .iter()
                .filter_map(|pointer| place.pointer(pointer)?.as_str())
                .filter(|text| !text.is_empty())
                .collect()
        };
        let [kind, name, state, retries] = ["kind", "name", "state", "retries"].map(|field| place[field].clone());
        places.row([
            kind,
            name,
            state,
            time(&place["since"]),
            retries,
            joined(["/client/user", "/client/address"]),
            joined(["/reason", "/cause"]),
        ]);
    }
    let [id, keys, vhost, protocol] = ["id", "keys", "vhost", "protocol"].map(|field| cell(&message[field]));
    format!(
        "id {id}  keys {keys}  vhost {vhost}  sent over {protocol} at {}\n{places}",
        cell(&time(&message["published_at"]))
    )
}
