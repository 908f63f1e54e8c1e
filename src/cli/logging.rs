//! Sends the broker's `tracing` events where the `log_*` settings say.

use std::sync::Mutex;

use anyhow::{Context, Result};
use junctionmq::LogConfig;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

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
    // openraft warns of every heartbeat to a node that is down. The cluster says what matters in its own words.
    let of_raft = if config.level == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
    let targets = Targets::new().with_default(config.level).with_target("openraft", of_raft);
    if config.json {
        logger.json().flatten_event(true).with_span_list(false).finish().with(targets).init();
    } else {
        logger.with_target(false).finish().with(targets).init();
    }
    Ok(())
}
