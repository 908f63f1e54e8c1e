//! `import`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hyper::Method;
use serde_json::{Value, json};

use super::{Run, items};
use crate::cli::api::{Api, ApiFlags, Progress, Table, cell};

#[derive(Args)]
pub struct Import {
    /// RabbitMQ's definitions, an activemq.xml, or RocketMQ's store/config folder or broker.conf
    path: PathBuf,
    /// The vhost that the names go to, in place of /
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
}

impl Run for Import {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let plan = junctionmq_import::read(&self.path, self.namespace.as_deref(), &variables.collect())?;
        let progress = Progress::waiting("Importing");
        let mut report = api.call(
            Method::POST,
            &["import"],
            &[("dry_run", &self.dry_run.to_string())],
            Some(&json!(plan.definitions)),
        )?;
        drop(progress);
        report["warnings"] =
            plan.warnings.into_iter().map(Value::from).chain(items(&report["warnings"]).cloned()).collect();
        (report["source"], report["dry_run"], report["left_out"]) =
            (json!(plan.source), self.dry_run.into(), json!(plan.left_out));
        flags.show(&report, describe(&report, self.dry_run))
    }
}

fn describe(report: &Value, dry_run: bool) -> String {
    let mut counts = BTreeMap::<String, [u64; 2]>::new();
    for (column, list) in ["created", "unchanged"].into_iter().enumerate() {
        items(&report[list]).for_each(|entry| counts.entry(cell(&entry["kind"])).or_default()[column] += 1);
    }
    let mut table = Table::new(["kind", if dry_run { "to create" } else { "created" }, "already there"]);
    counts
        .into_iter()
        .for_each(|(kind, [created, unchanged])| table.row([json!(kind), created.into(), unchanged.into()]));
    let entry = |entry: &Value| {
        let vhost = entry.get("vhost").map(|vhost| format!(" in vhost '{}'", cell(vhost))).unwrap_or_default();
        format!("{} '{}'{vhost}: {}", cell(&entry["kind"]), cell(&entry["name"]), cell(&entry["reason"]))
    };
    let left_out = items(&report["left_out"]).map(|it| format!("{}: {}", cell(&it["what"]), cell(&it["instead"])));
    let sections: [(_, Vec<_>); 3] = [
        ("Names that the broker uses already", items(&report["collisions"]).map(entry).collect()),
        ("Not carried over", items(&report["refused"]).map(entry).chain(left_out).collect()),
        ("Warnings", items(&report["warnings"]).map(cell).collect()),
    ];
    let mut parts = vec![format!("From {}:\n{table}", cell(&report["source"]))];
    parts.extend(
        sections
            .iter()
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(title, lines)| format!("{title}:\n- {}", lines.join("\n- "))),
    );
    parts.extend(dry_run.then(|| "This was a dry run: nothing was changed.".into()));
    parts.join("\n\n")
}
