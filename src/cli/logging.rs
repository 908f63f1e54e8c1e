//! Sends the broker's `tracing` events where the `log_*` settings say.

use std::sync::Mutex;

use anyhow::{Context, Result};
use junctionmq::LogConfig;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use super::log_file::LogFile;

pub fn install(config: &LogConfig) -> Result<()> {
    let writer = match &config.file {
        None => BoxMakeWriter::new(std::io::stderr),
        Some(path) => {
            let file = LogFile::open(path, config.max_size, config.keep)
                .with_context(|| format!("cannot write the log to {}; choose another --log-file", path.display()))?;
            BoxMakeWriter::new(Mutex::new(file))
        }
    };
    // A line that cannot be written is dropped. Reporting it would panic if standard error is what has closed.
    let logger = tracing_subscriber::fmt().log_internal_errors(false).with_max_level(config.level).with_writer(writer);
    if config.json {
        logger.json().flatten_event(true).with_span_list(false).init();
    } else {
        logger.with_target(false).init();
    }
    Ok(())
}
