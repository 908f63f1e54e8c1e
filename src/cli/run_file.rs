//! `broker.run`: how other commands find the broker of a data folder.
//!
//! A serving process holds a POSIX record lock on the file. Whether it runs, and its pid, are asked of the kernel and
//! never read from the file, so what a killed broker leaves behind cannot send a signal to another process. The file's
//! text says where the broker listens, and counts only if the lock's holder wrote it.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use junctionmq::Server;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{FlockType, Pid, fcntl_getlk};
use serde::{Deserialize, Serialize};

use super::settings::create_data_folder;

const NAME: &str = "broker.run";
/// The line that tells a script that clients are served.
pub const READY: &str = "Ready.";

/// The lock of the serving process. That process must not open the file again, as closing it would drop the lock.
pub struct RunFile(File);

impl RunFile {
    /// Creates the data folder if need be, and claims it.
    pub fn claim(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let unusable = || format!("cannot use {shown} as the data folder; choose another with --data");
        create_data_folder(folder)?;
        let file = File::options().create(true).truncate(false).write(true).open(folder.join(NAME));
        let file = file.with_context(unusable)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => bail!(
                "the data folder {shown} is locked by a running broker; \
                 end it with `junctionmq stop`, or choose another folder with --data"
            ),
            locked => locked.with_context(unusable)?,
        }
        file.set_len(0).with_context(unusable)?;
        Ok(Self(file))
    }

    /// Says what the broker is doing, and where it listens.
    pub fn publish(&mut self, state: &State) -> Result<()> {
        // Spaces cover the end of a longer text, so that one write replaces it.
        let mut text = serde_json::to_vec(state)?;
        text.resize(text.len().max(self.0.metadata()?.len() as usize), b' ');
        Ok(self.0.write_all_at(&text, 0)?)
    }
}

/// What a data folder's broker is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Stopped,
    Starting,
    Leader,
    Follower,
    Candidate,
    Standby,
}

impl Role {
    pub fn serves(self) -> bool {
        matches!(self, Self::Leader | Self::Follower)
    }
}

impl From<junctionmq::Role> for Role {
    fn from(role: junctionmq::Role) -> Self {
        match role {
            junctionmq::Role::Leader => Self::Leader,
            junctionmq::Role::Follower => Self::Follower,
            junctionmq::Role::Candidate => Self::Candidate,
            junctionmq::Role::Standby => Self::Standby,
            _ => Self::Starting,
        }
    }
}

/// What `status` shows.
#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    pub role: Role,
    /// `None` also for a broker in another pid namespace, such as a container's.
    pub pid: Option<i32>,
    data: PathBuf,
    log: Option<PathBuf>,
    listeners: BTreeMap<String, Listening>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Listening {
    protocol: String,
    address: SocketAddr,
    url: String,
}

impl State {
    /// The state of this process, whose start is done.
    pub fn started(server: &Server, role: Role, folder: &Path, log: Option<PathBuf>) -> Self {
        let listeners = server.endpoints().iter().map(|endpoint| {
            let (protocol, url) = (endpoint.protocol.to_string(), endpoint.url.clone());
            (endpoint.name.clone(), Listening { protocol, address: endpoint.address, url })
        });
        let pid = Some(rustix::process::getpid().as_raw_pid());
        Self { role, pid, data: folder.into(), log, listeners: listeners.collect() }
    }

    /// Whether the start is done. A node of a cluster may then still be waiting for the others.
    pub fn has_started(&self) -> bool {
        !matches!(self.role, Role::Stopped | Role::Starting) || !self.listeners.is_empty()
    }

    /// The state of another process, if any, that has claimed `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let unreadable = || format!("cannot read {}", path.display());
        let bare = |role, pid| Self { role, pid, data: folder.into(), log: None, listeners: BTreeMap::new() };
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(bare(Role::Stopped, None)),
            opened => opened.with_context(unreadable)?,
        };
        let Some(lock) = fcntl_getlk(&file, &FlockType::WriteLock.into()).with_context(unreadable)? else {
            return Ok(bare(Role::Stopped, None));
        };
        let pid = lock.pid.map(Pid::as_raw_pid);
        // Text that is missing or half written belongs to a broker that is still starting.
        let published = serde_json::from_reader::<_, Self>(std::io::BufReader::new(file)).ok();
        Ok(match published.filter(|state| pid.is_none() || state.pid == pid) {
            Some(state) => Self { pid, ..state },
            None => bare(Role::Starting, pid),
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (data, pid) = (self.data.display(), self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default());
        if self.role == Role::Stopped {
            return write!(out, "No broker is running on {data}.");
        } else if !self.has_started() {
            return write!(out, "JunctionMQ{pid} is starting on {data}.");
        }
        writeln!(out, "JunctionMQ{pid} keeps its data in {data} and listens on:")?;
        let width = self.listeners.keys().map(|name| name.chars().count()).max().unwrap_or(0);
        for (name, Listening { address, url, .. }) in &self.listeners {
            let bound = if url.contains(&address.to_string()) { String::new() } else { format!(" (on {address})") };
            writeln!(out, "  {name:width$}  {url}{bound}")?;
        }
        if let Some(log) = &self.log {
            writeln!(out, "Its log is {}", log.display())?;
        }
        out.write_str(match self.role {
            role if role.serves() => READY,
            Role::Standby => "Standing by: another broker has the database.",
            _ => "Waiting for its cluster.",
        })
    }
}
