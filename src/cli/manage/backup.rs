//! `backup`

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hyper::Method;
use hyper::header::CONTENT_LENGTH;
use serde_json::json;

use super::Run;
use crate::cli::api::{Api, ApiFlags, Progress, harmless};

#[derive(Args)]
pub struct Backup {
    /// A new or empty folder. It appears only once the copy is whole and on disk
    folder: PathBuf,
}

impl Run for Backup {
    fn run(self, api: &Api, flags: &ApiFlags) -> Result<()> {
        let folder = std::path::absolute(&self.folder)?;
        let (shown, parent) = (folder.display(), folder.parent().context("name a folder below the root")?);
        let is_free = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{shown} is not an empty folder; name a new one");
        let draft = fs::create_dir_all(parent).and_then(|()| {
            tempfile::Builder::new()
                .prefix(".backup-")
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir_in(parent)
        });
        let draft = draft.with_context(|| format!("cannot write to {}", parent.display()))?;

        let Progress(bar) = Progress::start("Copying", None, "{msg} {bar:30} {bytes}/{total_bytes} {eta}");
        let answer = api.open(Method::GET, &["backup"], &[], None)?;
        let length =
            answer.response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        bar.set_length(length.unwrap_or(0));
        let bytes =
            unpack(bar.wrap_read(answer), draft.path()).context("the copy was not completed, and nothing is kept")?;
        drop(bar);

        fs::rename(draft.path(), &folder)
            .and_then(|()| File::open(parent)?.sync_all())
            .with_context(|| format!("cannot create {shown}"))?;
        let text =
            format!("Copied {} to {shown}. `junctionmq serve --data` starts from it.", bytesize::ByteSize(bytes));
        flags.show(&json!({ "folder": folder.to_string_lossy(), "bytes": bytes }), harmless(&text))
    }
}

/// Returns the size of the files.
fn unpack(archive: impl Read, folder: &Path) -> io::Result<u64> {
    let mut archive = tar::Archive::new(archive);
    archive.unpack(folder)?;
    // Reading to the end is what notices an answer that was cut short.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    let mut bytes = 0;
    for entry in folder.read_dir()? {
        let file = File::open(entry?.path())?;
        file.sync_all()?;
        bytes += file.metadata()?.len();
    }
    File::open(folder)?.sync_all().map(|()| bytes)
}
