//! A RocketMQ installation: the JSON files of `store/config`, `broker.conf`, and the access lists.

mod acl;
mod settings;
mod store;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{File, Plan, ReadError, Source, Variables};
use store::Store;

/// The keys of a `broker.conf`.
type Settings = BTreeMap<String, String>;

/// The folder of JSON files, if this is it or one of those around it.
pub fn find_store(folder: &Path) -> Option<PathBuf> {
    let folders = [folder.into(), folder.join("config"), folder.join("store/config")];
    folders.into_iter().find(|folder| store::FILES.iter().any(|name| folder.join(name).exists()))
}

pub fn is_store_file(file: &File) -> bool {
    let has = |table| file.text.contains(&format!("\"{table}\""));
    is_named_as_in_store(file) || has("topicConfigTable") || has("subscriptionGroupTable")
}

fn is_named_as_in_store(file: &File) -> bool {
    store::FILES.iter().any(|name| file.path.ends_with(name))
}

pub fn is_acl_file(file: &File) -> bool {
    file.text.lines().any(|line| line.starts_with("accounts:") || line.starts_with("globalWhiteRemoteAddresses:"))
}

pub fn is_broker_conf(file: &File) -> bool {
    let telling = ["broker", "storePath", "namesrvAddr", "aclEnable", "flushDiskType", "listenPort"];
    file.text.lines().any(|line| line.contains('=') && telling.iter().any(|key| line.trim_start().starts_with(key)))
}

pub fn read_folder(folder: &Path) -> Result<Plan, ReadError> {
    let settings = File::read_if_present(&folder.join("broker.conf"))?.map(|file| file.properties()).transpose()?;
    // An installation that keeps its store in its own folder has `conf` beside it.
    assemble(Store::read(folder)?, &settings.unwrap_or_default(), acl::find(&[folder, &folder.join("../../conf")])?)
}

/// One file of a store stands for its folder. Any other is what `mqadmin exportMetadata` writes.
pub fn read_store_file(file: &File) -> Result<Plan, ReadError> {
    if is_named_as_in_store(file) {
        return read_folder(file.folder());
    }
    assemble(Store::default().with(file)?, &Settings::new(), acl::find(&[file.folder()])?)
}

pub fn read_acl_file(file: &File) -> Result<Plan, ReadError> {
    assemble(Store::default(), &Settings::new(), vec![acl::parse(file)?])
}

pub fn read_broker_conf(file: &File, variables: &Variables) -> Result<Plan, ReadError> {
    let (settings, conf) = (file.properties()?, file.folder());
    let home = conf.join("..");
    let roots = match settings.get("storePathRootDir").map(|root| root.trim()) {
        Some(root) => vec![conf.join(root), home.join(root), conf.into(), home.join("store")],
        None => {
            let default = variables.get("HOME").map(|home| Path::new(home).join("store"));
            [conf.into(), home.join("store")].into_iter().chain(default).collect()
        }
    };
    let folder = roots.iter().find_map(|root| find_store(root));
    let store = folder.as_deref().map(Store::read).transpose()?;
    // The sample files of a cluster lie one folder below `conf`.
    let lists = acl::find(&[conf, &home, folder.as_deref().unwrap_or(conf)])?;
    let mut plan = assemble(store.unwrap_or_default(), &settings, lists)?;
    if folder.is_none() {
        plan.leave_out(
            "topics and groups: there is no config/topics.json under storePathRootDir, or beside this file",
            "import the store/config folder too; if the broker keeps it in RocksDB, import the file that \
             `mqadmin exportMetadata` writes",
        );
    }
    Ok(plan)
}

fn assemble(store: Store, settings: &Settings, lists: Vec<acl::AccessList>) -> Result<Plan, ReadError> {
    let mut plan = Plan::new(Source::RocketMQ);
    store.carry_over(settings, &mut plan);
    acl::carry_over(lists, settings, &mut plan);
    settings::list(settings, &mut plan);
    Ok(plan)
}
