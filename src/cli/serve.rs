//! `serve`: one broker for the life of the process.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::Args;
use junctionmq::{Config, Server};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::{error, info, warn};

use super::background::LOG_FOLDER;
use super::run_file::{RunFile, State};
use super::settings::{Settings, data_folder};
use super::{block_on, logging, print, raise_open_file_limit};

/// Open files that are kept for the store and the logs, beyond one for each connection.
const RESERVED_FILES: u64 = 256;

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    settings: Settings,
    /// Set by `start`: leave the terminal's session, and log to a file.
    #[arg(long, hide = true)]
    detached: bool,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let mut config = self.settings.load()?;
        let folder = data_folder(&config)?;
        config.data = Some(folder.clone());
        if self.detached {
            rustix::process::setsid().context("cannot leave the terminal's session")?;
            config.log.file.get_or_insert_with(|| folder.join(LOG_FOLDER).join("junctionmq.log"));
        }
        // The claim comes first, so that a second broker never touches the first one's log.
        let mut run_file = RunFile::claim(&folder)?;
        logging::install(&config.log)?;
        let logs_to_file = config.log.file.is_some();
        block_on(serve(config, &folder, &mut run_file))?.inspect_err(|cause| {
            if logs_to_file {
                error!("{cause:#}");
            }
        })
    }
}

async fn serve(mut config: Config, folder: &Path, run_file: &mut RunFile) -> Result<()> {
    // A signal that comes during recovery is kept until the broker can stop cleanly.
    let mut signals = StopSignals::listen()?;
    let wanted_connections = config.max_connections;
    if let Some(files) = raise_open_file_limit() {
        let room = files - RESERVED_FILES.min(files / 2);
        config.max_connections = wanted_connections.min(room.try_into().unwrap_or(usize::MAX));
    }
    let server = Server::start(config.clone())?;
    if config.max_connections < wanted_connections {
        warn!("the limit on open files leaves room for {} connections; raise `ulimit -Hn`", config.max_connections);
    }
    if config.users.is_empty() && server.endpoints().iter().any(|endpoint| !endpoint.address.ip().is_loopback()) {
        warn!("clients on other machines cannot log in until the configuration file has a [users.NAME] table");
    }
    let log = config.log.file.map(std::path::absolute).transpose()?;
    announce(&State::serving(&server, folder, log), run_file);

    tokio::select! {
        signal = signals.next() => info!(signal, "stopping"),
        () = server.failed() => {}
    }
    let (stopped, outcome) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || stopped.send(server.stop()));
    tokio::select! {
        outcome = outcome => outcome??,
        signal = signals.next() => bail!("{signal} cut the stop short; the next start recovers as after a crash"),
    }
    info!("stopped");
    Ok(())
}

/// Neither a full disk nor a closed standard output is a reason not to serve.
fn announce(state: &State, run_file: &mut RunFile) {
    if let Err(error) = run_file.publish(state) {
        warn!("cannot record that the broker serves, so `start` and `status` will see it as starting: {error:#}");
    }
    if let Err(error) = print(state) {
        warn!("{error:#}");
    }
}

struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.interrupt.recv() => "SIGINT",
            _ = self.terminate.recv() => "SIGTERM",
        }
    }
}
