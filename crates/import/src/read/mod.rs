//! Reads another broker's files, all of them before anything is sent, so that a bad one changes nothing.
//!
//! No note and no error quotes a value that could be a secret.

mod activemq;
mod file;
mod rabbitmq;
mod rocketmq;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use crate::definitions::{Definitions, Vhost};
use file::File;
pub use file::ReadError;

/// What stands in for each broker's ways of replicating.
const REPLICATED: &str =
    "with --node and --cluster, every message is on all nodes, and on a majority before its confirm";

/// The environment, for placeholders and the home folder.
pub type Variables = BTreeMap<String, String>;

/// The broker that the files are from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "named for the brokers")]
pub enum Source {
    RabbitMQ,
    ActiveMQ,
    RocketMQ,
}

/// What an installation comes to.
#[derive(Clone, PartialEq)]
pub struct Plan {
    /// Whose files were read.
    pub source: Source,
    /// What to create. Every entry names its vhost.
    pub definitions: Definitions,
    /// What the definitions have no place for.
    pub left_out: Vec<LeftOut>,
    /// What is carried over with another effect than it had, above all where someone may do more.
    pub warnings: Vec<String>,
}

/// Something that is not carried over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// The thing, in its own broker's words.
    pub what: String,
    /// What happens here instead, or the setting that does the same.
    pub instead: String,
}

impl Plan {
    fn new(source: Source) -> Self {
        Self { source, definitions: Definitions::default(), left_out: Vec::new(), warnings: Vec::new() }
    }

    fn leave_out(&mut self, what: impl Into<String>, instead: impl Into<String>) {
        self.left_out.push(LeftOut { what: what.into(), instead: instead.into() });
    }

    fn warn(&mut self, text: impl Into<String>) {
        self.warnings.push(text.into());
    }

    /// Puts the entries that name no vhost into `vhost`, and lists every vhost that is used.
    fn settle(mut self, vhost: &str) -> Self {
        let places = self.definitions.places().map(|place| place.get_or_insert_with(|| vhost.into()).clone());
        let mut used: BTreeSet<_> = places.collect();
        self.definitions.vhosts.iter().for_each(|vhost| _ = used.remove(&vhost.name));
        self.definitions.vhosts.extend(used.into_iter().map(|name| Vhost { name, ..Vhost::default() }));
        self
    }
}

/// Reads RabbitMQ's definitions, an `activemq.xml`, or RocketMQ's `store/config` folder or `broker.conf`. Their names
/// go to the vhost `namespace`, if one is given, in place of `/`.
pub fn read(path: &Path, namespace: Option<&str>, variables: &Variables) -> Result<Plan, ReadError> {
    let mut plan =
        if path.is_dir() { read_folder(path, namespace, variables) } else { read_file(path, namespace, variables) }?;
    if let Some(namespace) = namespace.filter(|name| *name != "/" && plan.source != Source::RabbitMQ) {
        plan.warn(format!(
            "{:?} clients cannot name a vhost: give their listeners the setting namespace = {namespace:?}",
            plan.source
        ));
    }
    Ok(plan.settle(namespace.unwrap_or("/")))
}

fn read_folder(folder: &Path, namespace: Option<&str>, variables: &Variables) -> Result<Plan, ReadError> {
    if let Some(store) = rocketmq::find_store(folder) {
        return rocketmq::read_folder(&store);
    }
    let names = ["definitions.json", "activemq.xml", "conf/activemq.xml", "broker.conf", "conf/broker.conf"];
    let found = names.into_iter().map(|name| folder.join(name)).find(|path| path.is_file());
    let cause = "the folder has no topics.json, subscriptionGroup.json, broker.conf, activemq.xml or definitions.json";
    read_file(&found.ok_or_else(|| ReadError::new(folder, None, cause))?, namespace, variables)
}

fn read_file(path: &Path, namespace: Option<&str>, variables: &Variables) -> Result<Plan, ReadError> {
    let file = File::read(path)?;
    match file.text.trim_start().chars().next() {
        None => Err(file.error(None, "the file is empty")),
        Some('<') => activemq::read(&file, variables),
        Some('{' | '[') if rocketmq::is_store_file(&file) => rocketmq::read_store_file(&file),
        Some('{' | '[') => rabbitmq::read(&file, namespace),
        _ if rocketmq::is_acl_file(&file) => rocketmq::read_acl_file(&file),
        _ if rocketmq::is_broker_conf(&file) => rocketmq::read_broker_conf(&file, variables),
        _ => Err(file.error(
            Some(file.line_at(file.text.len() - file.text.trim_start().len())),
            "this is not RabbitMQ's definitions (`rabbitmqctl export_definitions FILE` writes them), an activemq.xml \
             or RocketMQ's broker.conf",
        )),
    }
}

/// A regular expression for exactly this text.
fn literal(text: &str) -> String {
    regex_syntax::escape(text).replace("\\-", "-")
}
