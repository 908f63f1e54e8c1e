//! Opens a log and collects what it replays.

use std::sync::Arc;

use junctionmq_log::{Address, FaultyDisk, Log, LogOptions, RecoverError, Span};

pub type Records = Vec<(Span, Vec<u8>)>;

pub fn open_with(disk: &FaultyDisk, options: &LogOptions, from: Address) -> Result<(Log, Records), RecoverError> {
    let mut replayed = Vec::new();
    let log = Log::open(Arc::new(disk.clone()), options, from, |span, bytes| {
        replayed.push((span, bytes.to_vec()));
        Ok(())
    })?;
    Ok((log, replayed))
}
