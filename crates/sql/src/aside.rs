//! What becomes of a working copy once another broker has taken over.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use junctionmq_core::mirror::data_files;
use junctionmq_log::{Disk, FORMAT_FILE};
use tracing::warn;

use crate::connection::Connection;
use crate::late::{self, Reached};
use crate::marker::{Marker, Standing};
use crate::{Error, Store, blocking};

/// Starts the name of a folder, within the data folder, that holds data which could not be handed over.
const PREFIX: &str = "set-aside-";

impl Store {
    /// Empties a folder that the tables no longer follow. What it may have confirmed beyond them is offered to the
    /// master, or else set aside.
    pub(crate) async fn retire(&self, marker: Option<Marker>) -> Result<(), Error> {
        let Some(marker) = marker.filter(|marker| marker.standing != Standing::Unused) else { return Ok(()) };
        let place = self.path.as_ref().map(|path| path.join(format!("{PREFIX}{}", marker.folder)));
        let outcome = match &place {
            Some(place) if place.exists() => Err(Error::Refused("an earlier start began to set it aside".into())),
            _ => self.hand_over(marker).await,
        };
        if let (Err(Error::Refused(cause)), Some(place)) = (&outcome, place) {
            warn!(
                cause,
                folder = %place.display(),
                "the data folder may hold confirmed messages that the database lacks, so it is set aside; \
                 `junctionmq serve --data` on that folder gives them out"
            );
            let disk = self.disk.clone();
            blocking(move || move_data(&*disk, &place)).await?;
        } else if self.path.is_some() {
            outcome?;
        }
        self.mark(Marker { standing: Standing::Unused, ..marker }).await?;
        let disk = self.disk.clone();
        blocking(move || data_files(&*disk)?.iter().try_for_each(|name| disk.remove(name)).map_err(Error::from)).await
    }

    async fn hand_over(&self, marker: Marker) -> Result<(), Error> {
        let connection = &mut Connection::open(&self.location).await?;
        let takeover = format!("FROM jmq_takeovers WHERE folder = {} ORDER BY epoch DESC LIMIT 1", marker.folder);
        let Some(row) = connection.rows(format!("SELECT log_position, next_id {takeover}")).await?.pop() else {
            return Err(Error::Refused("the database does not know this folder, as after a restore".into()));
        };
        let reached = Reached { position: row.uint(0)?, next_id: row.uint(1)? };
        if marker.standing == Standing::Journal {
            let folder = self.open_folder().await?;
            if folder.end() > reached.position {
                let messages = late::offer(connection, folder, reached).await?;
                warn!(
                    messages,
                    "another broker took over before the database had the end of this one's journal; its messages \
                     are handed to the master, and those that it saw acknowledged may be delivered again"
                );
            }
        }
        Ok(())
    }

    /// The journals that have been set aside, and that no one has deleted yet.
    pub fn set_aside(&self) -> Vec<PathBuf> {
        let entries = self.path.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut places: Vec<_> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
            .map(|it| it.path())
            .collect();
        places.sort();
        places
    }

    pub(crate) fn warn_of_set_aside(&self) {
        for place in self.set_aside() {
            warn!(
                folder = %place.display(),
                "a journal that was set aside is still there; delete it once it is dealt with"
            );
        }
    }
}

fn move_data(disk: &dyn Disk, place: &Path) -> Result<(), Error> {
    let folder = place.parent().expect("the place is within the data folder");
    fs::create_dir_all(place)?;
    disk.sync_folder()?;
    for name in data_files(disk)?.iter().map(String::as_str).chain([FORMAT_FILE]) {
        if folder.join(name).exists() {
            fs::rename(folder.join(name), place.join(name))?;
        }
    }
    Ok(File::open(place)?.sync_all()?)
}
