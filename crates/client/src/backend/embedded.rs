//! JunctionMQ inside the program, reached over AMQP on a loopback port that only this process has the password for.
//!
//! Clients that name the same data folder, or the same `sharedAs`, share one broker. It stops with the last of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use junctionmq::{Config, Server, User};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::config::{Address, Broker, Secret};
use crate::stamps::random_bits;
use crate::{ErrorKind, Result};

const USER: &str = "embedded";

/// It is held while a broker starts or stops, so that a folder is free before it is opened again.
static RUNNING: Mutex<BTreeMap<Name, Running>> = Mutex::new(BTreeMap::new());

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Folder(PathBuf),
    Shared(String),
    Private(u128),
}

struct Running {
    server: Server,
    password: String,
    users: usize,
}

/// One client's use of a broker.
struct Lease {
    name: Name,
    /// The section as it was read, and with the address and login of the running broker.
    section: Arc<Broker>,
    reached: Arc<Broker>,
}

/// The embedded brokers of one client.
#[derive(Default)]
pub struct Brokers(Vec<Lease>);

impl Brokers {
    pub async fn reach(&mut self, section: &Arc<Broker>) -> Result<Arc<Broker>> {
        if let Some(lease) = self.0.iter().find(|lease| Arc::ptr_eq(&lease.section, section)) {
            return Ok(lease.reached.clone());
        }
        let section = section.clone();
        let lease = spawn_blocking(|| Lease::take(section)).await.map_err(cannot_start)??;
        let reached = lease.reached.clone();
        self.0.push(lease);
        Ok(reached)
    }

    pub async fn stop(&mut self) {
        let leases = std::mem::take(&mut self.0);
        let _ = spawn_blocking(|| drop(leases)).await;
    }
}

fn cannot_start(cause: impl std::fmt::Display) -> crate::Error {
    ErrorKind::Unreachable.because(format_args!("cannot start the embedded broker: {cause}"))
}

impl Lease {
    fn take(section: Arc<Broker>) -> Result<Self> {
        let name = match (&section.data, &section.shared_as) {
            (Some(folder), _) => Name::Folder(std::path::absolute(folder).map_err(cannot_start)?),
            (None, Some(name)) => Name::Shared(name.clone()),
            (None, None) => Name::Private(random_bits()),
        };
        let mut all = RUNNING.lock();
        if !all.contains_key(&name) {
            let password = format!("{:x}", random_bits());
            let mut config = section.data.as_ref().map_or_else(Config::in_memory, Config::on_disk);
            config.listeners.retain(|listener, _| listener == "amqp");
            config.users.insert(USER.into(), User::new(&password));
            config.builtin_accounts = false;
            all.insert(
                name.clone(),
                Running { server: Server::start(config).map_err(cannot_start)?, password, users: 0 },
            );
        }
        let running = all.get_mut(&name).expect("it was just put there");
        running.users += 1;
        let address = running.server.endpoints()[0].address;
        let reached = Arc::new(Broker {
            addresses: vec![Address { host: address.ip().to_string(), port: address.port() }],
            user: Some(USER.into()),
            password: Some(Secret(running.password.clone())),
            vhost: "/".into(),
            ..Broker::clone(&section)
        });
        Ok(Self { name, section, reached })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut all = RUNNING.lock();
        let running = all.get_mut(&self.name).expect("a lease keeps its broker");
        running.users -= 1;
        if running.users == 0 {
            all.remove(&self.name);
        }
    }
}
