//! `queues`

use anyhow::Result;
use clap::{Args, Subcommand};
use hyper::Method;
use serde_json::{Map, Value, json};

use super::{Run, Scope, list};
use crate::cli::api::{Api, ApiFlags, facts};

const COLUMNS: [(&str, &str); 10] = [
    ("vhost", "/vhost"),
    ("name", "/name"),
    ("type", "/type"),
    ("ready", "/messages_ready"),
    ("unacked", "/messages_unacknowledged"),
    ("consumers", "/consumers"),
    ("paused", "/paused"),
    ("durable", "/durable"),
    ("policy", "/policy"),
    ("arguments", "/arguments"),
];

#[derive(Args)]
pub struct Queues {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Subcommand)]
enum Action {
    /// List the queues; this is the default
    List,
    /// Describe a queue
    Show { name: String },
    /// Show a queue's first messages without consuming them
    Browse {
        name: String,
        /// Only those that this JMS selector picks
        #[arg(long)]
        selector: Option<String>,
        /// The most messages to show
        #[arg(short = 'n', long, default_value_t = 20)]
        count: u32,
    },
    /// Create a durable queue
    Create {
        name: String,
        #[arg(long = "type", default_value = "classic", value_parser = ["classic", "quorum", "stream"])]
        kind: String,
        /// An argument such as x-max-length=1000. A value that is JSON keeps its type
        #[arg(long = "argument", value_name = "NAME=VALUE", value_parser = argument)]
        arguments: Vec<(String, Value)>,
    },
    /// Drop the messages that wait in a queue
    Purge { name: String },
    /// Stop delivering to a queue's consumers
    Pause { name: String },
    /// Deliver again
    Resume { name: String },
    /// Delete a queue with its messages
    Delete {
        name: String,
        /// Fail if any message waits in it
        #[arg(long)]
        if_empty: bool,
    },
}

fn argument(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

impl Run for Queues {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let vhost = self.scope.one();
        let change = |method, name: &str, part, verb| {
            api.send(method, &["queues", vhost, name, part], &Value::Null)?;
            flags.done(format!("{verb} the queue '{name}'."))
        };
        match self.action.unwrap_or(Action::List) {
            Action::List => list(flags, &api.get(&self.scope.of("queues"), &[])?, &COLUMNS[..7]),
            Action::Show { name } => {
                let queue = api.get(&["queues", vhost, &name], &[])?;
                flags.show(&queue, facts(&queue, &COLUMNS))
            }
            Action::Browse { name, selector, count } => {
                let query = [("selector", &*selector.unwrap_or_default()), ("limit", &count.to_string())];
                let page = api.get(&["queues", vhost, &name, "messages"], &query)?;
                if page["next"].is_string() {
                    eprintln!("Looked at the first {} of {} messages.", page["examined"], page["total_count"]);
                }
                list(
                    flags,
                    &page["items"],
                    &[
                        ("number", "/number"),
                        ("state", "/state"),
                        ("id", "/id"),
                        ("keys", "/keys"),
                        ("encoding", "/payload_encoding"),
                        ("body", "/payload"),
                    ],
                )
            }
            Action::Create { name, kind, arguments } => {
                api.send(
                    Method::PUT,
                    &["queues", vhost, &name],
                    &json!({ "type": kind, "arguments": Map::from_iter(arguments) }),
                )?;
                flags.done(format!("The queue '{name}' exists."))
            }
            Action::Purge { name } => change(Method::DELETE, &name, "contents", "Purged"),
            Action::Pause { name } => change(Method::PUT, &name, "paused", "Paused"),
            Action::Resume { name } => change(Method::DELETE, &name, "paused", "Resumed"),
            Action::Delete { name, if_empty } => {
                api.call(Method::DELETE, &["queues", vhost, &name], &[("if-empty", &if_empty.to_string())], None)?;
                flags.done(format!("Deleted the queue '{name}'."))
            }
        }
    }
}
