//! `check`: verifies a data folder, and when asked, salvages a damaged one.

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use junctionmq_core::Replica;
use junctionmq_log::OsDisk;
use serde_json::json;

use super::print;
use super::settings::Folder;

#[derive(Args)]
#[command(after_help = "Exits with 0 if the folder is sound, or has been salvaged, and with 1 if not.")]
pub struct Check {
    #[command(flatten)]
    folder: Folder,
    /// Drop what is damaged so that the broker starts again, and list what is gone. Copy the folder first
    #[arg(long)]
    salvage: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let folder = self.folder.load()?;
        let shown = folder.display();
        let has_files = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        ensure!(has_files, "there is no data in {shown}; name the data folder with --data");
        let disk = Arc::new(OsDisk::open(&folder)?);
        let is_node = Replica::is_on(&*disk)?;
        let report = junctionmq_core::check(disk, junctionmq::formats(), self.salvage)?;
        let (queues, messages) = (!is_node).then_some((report.queues, report.messages)).unzip();
        if self.json {
            let (problems, repairs) = (&report.problems, &report.repairs);
            print(json!({ "queues": queues, "messages": messages, "problems": problems, "repairs": repairs }))?;
        } else {
            report.repairs.iter().try_for_each(|repair| print(format_args!("repaired: {repair}")))?;
            report.problems.iter().try_for_each(|problem| print(format_args!("damaged: {problem}")))?;
            if report.problems.is_empty() {
                let counts = queues.zip(messages).map(|(queues, all)| format!(" Queues: {queues}. Messages: {all}."));
                print(format_args!("{shown} is sound.{}", counts.unwrap_or_default()))?;
            }
        }
        let way_out = match (is_node, self.salvage) {
            (true, _) => "start its node once with --rejoin",
            (false, true) => "restore it from a backup",
            (false, false) => "restore it from a backup, or copy it and run `junctionmq check --salvage`",
        };
        ensure!(report.problems.is_empty(), "{shown} is damaged; {way_out}");
        Ok(())
    }
}
