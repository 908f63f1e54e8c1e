//! `topics`

use anyhow::Result;
use clap::{Args, Subcommand};
use hyper::Method;
use serde_json::{Value, json};

use super::{Run, Scope, list};
use crate::cli::api::{Api, ApiFlags, Table, facts};

const COLUMNS: [(&str, &str); 8] = [
    ("vhost", "/vhost"),
    ("name", "/name"),
    ("kind", "/kind"),
    ("partitions", "/partitions"),
    ("messages", "/messages"),
    ("bytes", "/message_bytes"),
    ("groups", "/groups"),
    ("subscribers", "/subscribers"),
];

#[derive(Args)]
pub struct Topics {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Subcommand)]
enum Action {
    /// List the topics; this is the default
    List,
    /// Describe a topic and its readers
    Show { name: String },
    /// Create a topic, or change one
    Create {
        name: String,
        /// How many queues RocketMQ's clients see [default: 4]
        #[arg(long)]
        partitions: Option<u16>,
        /// How long it keeps a message, such as 72h [default: the broker's topic_retention_age]
        #[arg(long, value_name = "TIME")]
        retention: Option<humantime::Duration>,
        /// Make a JMS topic, which keeps nothing itself
        #[arg(long, conflicts_with_all = ["partitions", "retention"])]
        jms: bool,
    },
    /// Delete a topic with its messages
    Delete { name: String },
}

impl Run for Topics {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let vhost = self.scope.one();
        match self.action.unwrap_or(Action::List) {
            Action::List => list(flags, &api.get(&self.scope.of("topics"), &[])?, &COLUMNS),
            Action::Show { name } => {
                let topic = api.get(&["topics", vhost, &name], &[])?;
                let readers = Table::of(&topic["readers"], &[("reader", "/name"), ("kind", "/kind"), ("lag", "/lag")]);
                flags.show(&topic, format_args!("{}\n\n{readers}", facts(&topic, &COLUMNS)))
            }
            Action::Create { name, partitions, retention, jms } => {
                let retention_ms = retention.map(|time| u64::try_from(time.as_millis())).transpose()?;
                let settings =
                    json!({ "kind": jms.then_some("jms"), "partitions": partitions, "retention_ms": retention_ms });
                api.send(Method::PUT, &["topics", vhost, &name], &settings)?;
                flags.done(format!("The topic '{name}' exists."))
            }
            Action::Delete { name } => {
                api.send(Method::DELETE, &["topics", vhost, &name], &Value::Null)?;
                flags.done(format!("Deleted the topic '{name}'."))
            }
        }
    }
}
