//! `redrive`

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use hyper::Method;
use serde_json::{Value, json};

use super::{Run, Scope, items};
use crate::cli::api::{Api, ApiFlags, Progress, cell};

/// How many messages the broker looks at between two reports of progress.
const SLICE: u64 = 5000;

#[derive(Args)]
pub struct Redrive {
    /// The queue that holds the dead letters, such as ActiveMQ.DLQ, or a RocketMQ topic such as %DLQ%billing
    name: String,
    /// Only those that this JMS selector picks
    #[arg(long)]
    selector: Option<String>,
    /// Only those that died in this queue or group
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Run for Redrive {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let (vhost, name) = (self.scope.one(), &*self.name);
        let is_topic = api.find(&["queues", vhost, name])?.is_none() && api.find(&["topics", vhost, name])?.is_some();
        let path = [if is_topic { "topics" } else { "queues" }, vhost, name, "messages", "actions", "redrive"];
        let Progress(bar) = Progress::start("Redriving", None, "{msg} {bar:30} {pos}/{len} {eta}");
        let (mut done, mut problems, mut cursor) = (0, BTreeMap::<String, u64>::new(), Value::Null);
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        loop {
            let request = json!({
                "all": true,
                "selector": self.selector,
                "origin": self.origin,
                "limit": SLICE,
                "cursor": cursor,
            });
            let mut slice = api.send(Method::POST, &path, &request)?;
            done += count(&slice["done"]);
            items(&slice["problems"])
                .for_each(|it| *problems.entry(cell(&it["reason"])).or_default() += count(&it["count"]));
            if slice["stopped"].is_string() {
                problems.insert(cell(&slice["stopped"]), count(&slice["remaining"]));
            }
            bar.inc(count(&slice["examined"]));
            bar.set_length(bar.position() + count(&slice["remaining"]));
            cursor = slice["next"].take();
            if cursor.is_null() {
                break;
            }
        }
        drop(bar);
        flags.show(&json!({ "redriven": done, "left": problems }), format_args!("Redriven: {done}."))?;
        let reasons: Vec<_> = problems.iter().map(|(reason, count)| format!("{reason} ({count})")).collect();
        ensure!(reasons.is_empty(), "some messages stay where they are: {}", reasons.join("; "));
        Ok(())
    }
}
