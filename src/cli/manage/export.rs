//! `export`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use tempfile::NamedTempFile;

use super::{Run, Scope};
use crate::cli::api::{Api, ApiFlags, Progress};

#[derive(Args)]
pub struct Export {
    /// The file to write, which only its owner may read, since it holds the hashes of passwords [default: standard output]
    file: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Run for Export {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let progress = Progress::waiting("Exporting");
        let definitions = api.get(&self.scope.of("definitions"), &[])?;
        drop(progress);
        let text = serde_json::to_string_pretty(&definitions)?;
        let Some(path) = self.file else { return flags.show(&definitions, text) };
        replace(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
        flags.done(format!("Wrote {}.", path.display()))
    }
}

/// An earlier export stays whole until the new one is.
fn replace(path: &Path, text: &str) -> Result<()> {
    let mut draft = NamedTempFile::new_in(std::path::absolute(path)?.parent().context("it is not a file")?)?;
    writeln!(draft, "{text}")?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}
