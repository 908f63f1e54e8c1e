//! `serve`: one broker for the life of the process.

use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::Args;
use junctionmq::{Config, Server};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tracing::{error, info, warn};

use super::background::LOG_FOLDER;
use super::run_file::{READY, RunFile, State};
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
        // The claim comes first, so that a second broker never touches the first one's log. It is never dropped,
        // because `stop` takes its end for the end of the process.
        let mut run_file = ManuallyDrop::new(RunFile::claim(&folder)?);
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
    let mut signals = StopSignals::listen()?;
    let is_short_of_files = fit_connections_to_open_files(&mut config);
    let for_server = config.clone();
    let server = tokio::select! {
        started = on_thread(|| Server::start(for_server)) => started??,
        // Nobody has been served, and recovery may be cut off at any point.
        signal = signals.next() => {
            info!(signal, "stopped during recovery");
            return Ok(());
        }
    };
    if is_short_of_files {
        warn!("the limit on open files leaves room for {} connections; raise `ulimit -Hn`", config.max_connections);
    }
    if server.endpoints().iter().any(|endpoint| !endpoint.address.ip().is_loopback()) {
        info!("clients on other machines need a user of their own; `junctionmq users add` makes one");
    }
    let log = config.log.file.map(std::path::absolute).transpose()?;
    let mut role = server.role();
    let mut state = State::started(&server, (*role.borrow_and_update()).into(), folder, log);
    record(&state, run_file);
    say(&state);
    let mut has_served = state.role.serves();

    loop {
        tokio::select! {
            signal = signals.next() => break info!(signal, "stopping"),
            () = server.failed() => break,
            Ok(()) = role.changed() => {
                state.role = (*role.borrow_and_update()).into();
                record(&state, run_file);
                if state.role.serves() && !std::mem::replace(&mut has_served, true) {
                    say(READY);
                }
            }
        }
    }
    tokio::select! {
        stopped = on_thread(|| server.stop()) => stopped??,
        signal = signals.next() => bail!("{signal} cut the stop short; the next start recovers as after a crash"),
    }
    info!("stopped");
    Ok(())
}

/// Lowers `max_connections` if connections could take the files that the store needs, and returns whether it did.
fn fit_connections_to_open_files(config: &mut Config) -> bool {
    let files = raise_open_file_limit().unwrap_or(u64::MAX);
    // A follower needs a second file for each client, and a leader takes as many again from its followers.
    let files_for_each = if config.cluster.members.is_some() { 2 } else { 1 };
    let room = ((files - RESERVED_FILES.min(files / 2)) / files_for_each).try_into().unwrap_or(usize::MAX);
    let wanted = config.max_connections;
    config.max_connections = wanted.min(room);
    room < wanted
}

/// Runs blocking work that, unlike that of `spawn_blocking`, does not hold up the exit.
fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
    let (done, outcome) = oneshot::channel();
    std::thread::spawn(move || done.send(work()));
    outcome
}

/// A full disk is no reason not to serve.
fn record(state: &State, run_file: &mut RunFile) {
    if let Err(error) = run_file.publish(state) {
        warn!("cannot record the broker's role, so `start` and `status` will not see it: {error:#}");
    }
}

/// Nor is a closed standard output.
fn say(text: impl std::fmt::Display) {
    print(text).unwrap_or_else(|error| warn!("{error:#}"));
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
