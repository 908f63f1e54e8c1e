//! `start`, `stop` and `status`: a broker in the background, known by its data folder.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use super::run_file::{Role, State};
use super::settings::{Folder, Settings, create_data_folder, data_folder};
use super::{ERROR_PREFIX, print};

/// Where a broker in the background logs, within its data folder.
pub const LOG_FOLDER: &str = "logs";

const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct Start {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    form: Form,
}

impl Start {
    pub fn run(self) -> Result<()> {
        let folder = data_folder(&self.settings.load()?)?;
        create_data_folder(&folder)?;
        // A pipe would close with this process. A file goes on catching what the broker says as it fails or crashes.
        let mut errors = open_error_file(&folder.join(LOG_FOLDER))
            .with_context(|| format!("cannot write to {}; choose another folder with --data", folder.display()))?;
        let earlier_errors = errors.metadata()?.len();
        let mut broker = Command::new(std::env::current_exe()?)
            .args(["serve", "--detached"])
            .args(self.settings.to_arguments())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(errors.try_clone()?)
            .spawn()
            .context("cannot run the broker")?;
        if let Some(state) = wait_until_started(&mut broker, &folder)? {
            return self.form.print(&state);
        }
        let mut said = Vec::new();
        errors.seek(SeekFrom::Start(earlier_errors))?;
        errors.read_to_end(&mut said)?;
        match String::from_utf8_lossy(&said).lines().find_map(|line| line.strip_prefix(ERROR_PREFIX)) {
            Some(cause) => bail!("{cause}"),
            None => bail!("the broker ended with {}; see {}", broker.wait()?, folder.join(LOG_FOLDER).display()),
        }
    }
}

fn open_error_file(folder: &Path) -> std::io::Result<File> {
    fs::create_dir_all(folder)?;
    File::options().create(true).append(true).read(true).open(folder.join("stderr.log"))
}

/// Returns `None` if the broker ends first. Recovery takes as long as it takes, so there is no time limit.
fn wait_until_started(broker: &mut Child, folder: &Path) -> Result<Option<State>> {
    while broker.try_wait()?.is_none() {
        let state = State::read(folder)?;
        if state.has_started() && state.pid == Some(Pid::from_child(broker).as_raw_pid()) {
            return Ok(Some(state));
        }
        sleep(POLL_INTERVAL);
    }
    Ok(None)
}

#[derive(Args)]
pub struct Stop {
    #[command(flatten)]
    folder: Folder,
    /// How long to wait for the broker to end
    #[arg(long, value_name = "TIME", default_value = "60s")]
    timeout: humantime::Duration,
}

impl Stop {
    pub fn run(self) -> Result<()> {
        let folder = self.folder.load()?;
        let state = State::read(&folder)?;
        if state.role == Role::Stopped {
            return print(state);
        }
        let pid = state.pid.and_then(Pid::from_raw);
        let pid = pid.ok_or_else(|| anyhow!("the broker runs in another container or machine; stop it there"))?;
        match kill_process(pid, Signal::TERM) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => bail!("cannot signal the broker (pid {pid}): {error}; run this as the user who started it"),
        }
        let began = Instant::now();
        while State::read(&folder)?.pid == state.pid {
            ensure!(
                began.elapsed() < *self.timeout,
                "the broker (pid {pid}) still runs after {}; `kill -9 {pid}` ends it and loses no confirmed message",
                self.timeout
            );
            sleep(POLL_INTERVAL);
        }
        print(format_args!("Stopped the broker on {}.", folder.display()))
    }
}

#[derive(Args)]
#[command(after_help = "Exits with 0 if the broker serves, 3 if none runs, and 4 if it runs but does not serve.")]
pub struct Status {
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    form: Form,
}

impl Status {
    pub fn run(self) -> Result<ExitCode> {
        let state = State::read(&self.folder.load()?)?;
        self.form.print(&state)?;
        Ok(ExitCode::from(match state.role {
            role if role.serves() => 0,
            Role::Stopped => 3,
            _ => 4,
        }))
    }
}

#[derive(Args)]
struct Form {
    /// Print the broker's state as JSON
    #[arg(long)]
    json: bool,
}

impl Form {
    fn print(&self, state: &State) -> Result<()> {
        if self.json { print(serde_json::to_string(state)?) } else { print(state) }
    }
}
