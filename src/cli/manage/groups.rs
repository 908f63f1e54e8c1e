//! `groups`

use anyhow::Result;
use clap::{Args, Subcommand};
use hyper::Method;
use serde_json::{Value, json};

use super::{Run, Scope, list};
use crate::cli::api::{Api, ApiFlags, Table, facts};

const COLUMNS: [(&str, &str); 9] = [
    ("vhost", "/vhost"),
    ("name", "/name"),
    ("kind", "/kind"),
    ("topics", "/topics"),
    ("members", "/consumers"),
    ("lag", "/lag"),
    ("dead", "/dead_letters"),
    ("paused", "/paused"),
    ("conflict", "/conflict"),
];

#[derive(Args)]
pub struct Groups {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Subcommand)]
enum Action {
    /// List the groups; this is the default
    List,
    /// Describe a group, its members and its offsets
    Show { name: String },
    /// Have a group read on from another time
    Reset {
        name: String,
        /// earliest, latest, a local time such as '2030-01-31 08:00', one with its offset, or an age such as 2h
        #[arg(long, value_parser = point)]
        to: Value,
        /// Only in this topic
        #[arg(long)]
        topic: Option<String>,
        /// Only say how many messages this would repeat and skip
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop delivering to a group's members
    Pause { name: String },
    /// Deliver again
    Resume { name: String },
    /// Delete a group that has no member online
    Delete { name: String },
}

fn point(text: &str) -> Result<Value, &'static str> {
    if let word @ ("earliest" | "latest") = &*text.to_lowercase() {
        return Ok(word.into());
    }
    let local = || {
        text.parse::<jiff::civil::DateTime>()
            .ok()?
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .ok()
            .map(|time| time.timestamp())
    };
    let ago = || jiff::Timestamp::now().checked_sub(humantime::parse_duration(text).ok()?).ok();
    let time = text.parse().ok().or_else(local).or_else(ago).ok_or("it is no time, age, earliest or latest")?;
    Ok(time.as_millisecond().max(0).into())
}

impl Run for Groups {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let vhost = self.scope.one();
        let change = |method, name: &str, part, verb| {
            api.send(method, &["groups", vhost, name, part], &Value::Null)?;
            flags.done(format!("{verb} the group '{name}'."))
        };
        match self.action.unwrap_or(Action::List) {
            Action::List => list(flags, &api.get(&self.scope.of("groups"), &[])?, &COLUMNS),
            Action::Show { name } => {
                let group = api.get(&["groups", vhost, &name], &[])?;
                let members = Table::of(
                    &group["members"],
                    &[("member", "/client_id"), ("address", "/address"), ("mode", "/mode")],
                );
                let columns = [
                    ("topic", "/topic"),
                    ("partition", "/partition"),
                    ("offset", "/offset"),
                    ("end", "/end"),
                    ("lag", "/lag"),
                ];
                flags.show(
                    &group,
                    format_args!(
                        "{}\n\n{members}\n\n{}",
                        facts(&group, &COLUMNS),
                        Table::of(&group["offsets"], &columns)
                    ),
                )
            }
            Action::Reset { name, to, topic, dry_run } => {
                let outcome = api.send(
                    Method::POST,
                    &["groups", vhost, &name, "reset"],
                    &json!({ "to": to, "topic": topic, "dry_run": dry_run }),
                )?;
                let ending = if dry_run { " Nothing was changed." } else { "" };
                flags.show(
                    &outcome,
                    format_args!(
                        "Messages to repeat: {}. To skip: {}.{ending}",
                        outcome["replayed"], outcome["skipped"]
                    ),
                )
            }
            Action::Pause { name } => change(Method::PUT, &name, "paused", "Paused"),
            Action::Resume { name } => change(Method::DELETE, &name, "paused", "Resumed"),
            Action::Delete { name } => {
                api.send(Method::DELETE, &["groups", vhost, &name], &Value::Null)?;
                flags.done(format!("Deleted the group '{name}'."))
            }
        }
    }
}
