//! The accounts of `plain_acl.yml`. Each becomes a user whose password and access key both have its secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::Settings;
use crate::definitions::{Permission, User};
use crate::read::{File, Plan, ReadError, literal};

/// The secret of the accounts in the file that RocketMQ comes with.
const STOCK_SECRET: &str = "12345678";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AccessList {
    global_white_remote_addresses: Option<Vec<String>>,
    accounts: Option<Vec<Account>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    access_key: String,
    secret_key: String,
    white_remote_address: Option<String>,
    admin: Option<bool>,
    default_topic_perm: Option<String>,
    default_group_perm: Option<String>,
    topic_perms: Option<Vec<String>>,
    group_perms: Option<Vec<String>>,
}

/// Reads the lists of the first of these folders that has any: `plain_acl.yml`, and those in `acl`.
pub fn find(folders: &[&Path]) -> Result<Vec<AccessList>, ReadError> {
    for folder in folders {
        let (mut paths, more) = (BTreeSet::new(), folder.join("acl"));
        if more.is_dir() {
            let listed = more.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            paths = listed.map_err(|error| ReadError::new(&more, None, error))?;
            paths.retain(|path| path.extension().is_some_and(|end| end == "yml" || end == "yaml"));
        }
        let files = paths
            .into_iter()
            .chain([folder.join("plain_acl.yml")])
            .filter_map(|path| File::read_if_present(&path).transpose());
        let lists: Vec<_> = files.map(|file| parse(&file?)).collect::<Result<_, _>>()?;
        if !lists.is_empty() {
            return Ok(lists);
        }
    }
    Ok(Vec::new())
}

pub fn parse(file: &File) -> Result<AccessList, ReadError> {
    // The parser's own message quotes the lines around the fault, with their secrets.
    serde_saphyr::from_str::<Option<_>>(&file.text).map(Option::unwrap_or_default).map_err(|error| {
        let cause = "this is not YAML with a list of accounts, each with its accessKey and secretKey; check the \
                     indentation and quotes";
        file.error(error.location().map(|place| place.line() as usize), cause)
    })
}

pub fn carry_over(lists: Vec<AccessList>, settings: &Settings, plan: &mut Plan) {
    let enabled = settings.get("aclEnable").map(|flag| flag.trim().eq_ignore_ascii_case("true"));
    let mut seen = BTreeSet::new();
    let is_empty = lists.is_empty();
    for list in lists {
        let addresses = list.global_white_remote_addresses.unwrap_or_default();
        if !addresses.is_empty() {
            let instead =
                "no address skips the checks; a listener can map a network's clients without credentials to a user";
            plan.leave_out(format!("globalWhiteRemoteAddresses {}", addresses.join(", ")), instead);
        }
        for account in list.accounts.into_iter().flatten() {
            let (name, is_stock) = (&account.access_key, account.secret_key == STOCK_SECRET);
            if !seen.insert(name.clone()) {
                plan.leave_out(format!("a second account {name:?}"), "the first one counts");
            } else if enabled == Some(false) || is_stock && enabled.is_none() {
                let cause =
                    if is_stock { "which has the secret that RocketMQ ships with" } else { "as aclEnable is off" };
                plan.leave_out(
                    format!("account {name:?}, {cause}"),
                    "if it is in use, import a broker.conf with aclEnable=true",
                );
            } else {
                account.carry_over(plan);
            }
        }
    }
    if !plan.definitions.users.is_empty() {
        plan.warn(
            "each account's secret is also its password, so it has its rights over AMQP, JMS and STOMP too, on \
             queues of those names as well",
        );
    } else if is_empty {
        let instead =
            "remote clients need an access key: import conf/plain_acl.yml, or make one with `junctionmq users`";
        plan.leave_out("users: there is no plain_acl.yml", instead);
    }
}

/// Whether `PUB`, `SUB`, `PUB|SUB` or `DENY` has this right. RocketMQ takes any other word for `DENY`.
fn allows(rights: &str, right: &str) -> bool {
    [right, "PUB|SUB", "SUB|PUB"].contains(&rights.trim())
}

impl Account {
    fn carry_over(self, plan: &mut Plan) {
        let name = &self.access_key;
        if self.secret_key == STOCK_SECRET {
            plan.warn(format!("account {name:?} has the secret that RocketMQ ships with; change it"));
        }
        if let Some(address) = self.white_remote_address.as_ref().filter(|address| !address.trim().is_empty()) {
            plan.leave_out(
                format!("account {name:?}: whiteRemoteAddress {address}"),
                "it signs its requests from every address",
            );
        }
        if self.is_admin() {
            let instead = "it may create and delete in its vhost; the tag administrator would give it the whole broker";
            plan.leave_out(format!("account {name:?}: admin"), instead);
        }
        let groups = self.group_perms.as_deref().unwrap_or_default();
        let default = self.default_group_perm.as_deref().unwrap_or("DENY");
        let reads_as_any = allows(default, "SUB") && groups.iter().all(|entry| entry.contains("SUB"));
        if !self.is_unbounded() && !reads_as_any {
            let listed = groups.iter().map(|entry| format!(", {entry}")).collect::<String>();
            plan.leave_out(
                format!("account {name:?}: group rights (defaultGroupPerm {default}{listed})"),
                "rights are given by topic alone",
            );
            plan.warn(format!("account {name:?} may join any group, on the topics that it may read"));
        }
        plan.definitions.permissions.push(Permission {
            user: name.clone(),
            vhost: None,
            configure: if self.is_admin() { ".*" } else { "" }.into(),
            write: self.topics_with("PUB"),
            read: self.topics_with("SUB"),
        });
        let access_keys = BTreeMap::from([(name.clone(), self.secret_key.clone())]);
        plan.definitions.users.push(User {
            name: self.access_key,
            password: Some(self.secret_key),
            access_keys,
            ..User::default()
        });
    }

    fn is_admin(&self) -> bool {
        self.admin == Some(true)
    }

    /// An admin's lists bind it too, if it has any.
    fn is_unbounded(&self) -> bool {
        self.is_admin()
            && [&self.topic_perms, &self.group_perms].iter().all(|list| list.as_ref().is_none_or(Vec::is_empty))
    }

    /// A pattern for the topics on which the account has a right.
    fn topics_with(&self, right: &str) -> String {
        let by_default = self.is_unbounded() || allows(self.default_topic_perm.as_deref().unwrap_or_default(), right);
        // Of two entries for one topic, the later counts.
        let entries = self.topic_perms.iter().flatten().map(|entry| entry.split_once('=').unwrap_or((entry, "")));
        let entries: BTreeMap<_, _> = entries.map(|(topic, rights)| (topic.trim(), allows(rights, right))).collect();
        let exceptions: Vec<_> =
            entries.iter().filter(|(_, allowed)| **allowed != by_default).map(|(topic, _)| literal(topic)).collect();
        match (by_default, exceptions.join("|")) {
            (true, names) if names.is_empty() => ".*".into(),
            (true, names) => format!("^(?!({names})$)"),
            (false, names) if names.is_empty() => names,
            (false, names) => format!("^({names})$"),
        }
    }
}
