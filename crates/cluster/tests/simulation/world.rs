//! Machines that take turns. Each process has a runtime and a clock of its own, so it can be paused or killed whole.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use junctionmq_cluster::{Cluster, ClusterError, Post, Role, Settings};
use junctionmq_core::Options;
use junctionmq_log::FaultyDisk;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::clients::{self, Account};
use crate::network::Network;

pub const SECRET: &str = "a secret that no one sends";
const STEP: Duration = Duration::from_millis(10);
/// The longest that anything which should happen may take.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Process {
    runtime: Runtime,
    pub cluster: Cluster,
    stop: Option<oneshot::Sender<()>>,
    running: JoinHandle<Result<(), ClusterError>>,
    /// For how long it has been paused.
    pub paused: Option<Duration>,
}

pub struct Machine {
    pub disk: FaultyDisk,
    pub settings: Settings,
    pub process: Option<Process>,
    /// How its last process ended by itself.
    pub exit: Option<Result<(), ClusterError>>,
}

pub struct World {
    pub seed: u64,
    pub machines: Vec<Machine>,
    pub network: Network,
    pub account: Arc<Mutex<Account>>,
    pub elapsed: Duration,
    /// What was done to it, for a failure to show.
    pub story: Vec<String>,
}

/// Sizes at which a few seconds of traffic bring checkpoints, reclaiming and snapshots.
pub fn options() -> Options {
    let mut options = Options::default();
    options.checkpoint_bytes = 48 << 10;
    options.history.enabled = false;
    (options.log.segment_size_bytes, options.log.entry_size_bytes) = (32 << 10, 2 << 10);
    options
}

pub fn list(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers.into_iter().map(|number| format!("{number}=node{number}:1")).collect::<Vec<_>>().join(",")
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

impl World {
    /// Machine `n` is node `n + 1`. None is started.
    pub fn new(seed: u64, count: usize) -> Self {
        let account = Arc::new(Mutex::new(Account { is_sending: true, ..Account::default() }));
        let (machines, network, elapsed, story) = Default::default();
        let mut world = Self { seed, machines, network, account, elapsed, story };
        (1..=count).for_each(|number| _ = world.add_machine(number as u16, &list(1..=count)));
        world
    }

    /// A cluster that has confirmed some messages.
    pub fn formed(seed: u64, count: usize) -> Self {
        let mut world = Self::new(seed, count);
        (0..count).for_each(|machine| world.start(machine));
        world.settle();
        world
    }

    pub fn add_machine(&mut self, number: u16, members: &str) -> usize {
        let mut settings = Settings::new(number, members.parse().unwrap(), SECRET.into());
        settings.kept_log_bytes = 16 << 10;
        let disk = FaultyDisk::new(self.seed * 16 + self.machines.len() as u64);
        self.machines.push(Machine { disk, settings, process: None, exit: None });
        self.machines.len() - 1
    }

    pub fn start(&mut self, index: usize) {
        let Machine { disk, settings, process, exit } = &mut self.machines[index];
        let (runtime, cluster) = (runtime(), Cluster::new(settings.clone(), self.network.dialer(index)));
        let mut callers = self.network.listen(index, settings.members.address(settings.node).unwrap());
        let (accepting, node, disk) = (cluster.clone(), cluster.clone(), Arc::new(disk.clone()));
        runtime.spawn(async move {
            while let Some(stream) = callers.recv().await {
                let cluster = accepting.clone();
                tokio::spawn(async move { cluster.accept(stream).await.map(drop) });
            }
        });
        runtime.spawn(clients::follow(cluster.clone(), self.account.clone()));
        let (stop, stopped) = oneshot::channel();
        let running = runtime.spawn(async move { node.run(disk, options(), stopped.map(drop)).await });
        (*process, *exit) = (Some(Process { runtime, cluster, stop: Some(stop), running, paused: None }), None);
        settings.rejoin = false;
    }

    /// Ends a process at once. What it wrote stays in the machine's cache.
    pub fn kill(&mut self, index: usize) {
        self.machines[index].process = None;
    }

    /// Asks a process to stop, which takes a while.
    pub fn signal(&mut self, index: usize) {
        self.machines[index].process.iter_mut().for_each(|process| drop(process.stop.take()));
    }

    pub fn stop(&mut self, index: usize) {
        self.signal(index);
        self.exit_of(index).unwrap();
    }

    pub fn exit_of(&mut self, index: usize) -> Result<(), String> {
        self.run_until("the process ends", |world| world.machines[index].process.is_none());
        self.machines[index].exit.take().unwrap().map_err(|error| error.to_string())
    }

    pub fn resume(&mut self, index: usize) {
        if let Some(Process { runtime, paused, .. }) = &mut self.machines[index].process {
            runtime.block_on(tokio::time::advance(paused.take().unwrap_or_default()));
        }
    }

    pub fn step(&mut self) {
        self.elapsed += STEP;
        for Machine { process: slot, exit, .. } in &mut self.machines {
            let Some(process) = slot else { continue };
            match &mut process.paused {
                Some(paused) => *paused += STEP,
                None => process.runtime.block_on(async { tokio::time::sleep(STEP).await }),
            }
            if let Some(outcome) = (&mut process.running).now_or_never() {
                (*exit, *slot) = (Some(outcome.unwrap()), None);
            }
        }
    }

    pub fn run_for(&mut self, time: Duration) {
        (0..time.as_millis() / STEP.as_millis()).for_each(|_| self.step());
    }

    /// Returns how long it took.
    pub fn run_until(&mut self, what: &str, mut has_happened: impl FnMut(&mut Self) -> bool) -> Duration {
        let began = self.elapsed;
        while !has_happened(self) {
            self.check(self.elapsed - began < PATIENCE, &format!("waited in vain until {what}"));
            self.step();
        }
        self.elapsed - began
    }

    pub fn check(&self, holds: bool, what: &str) {
        if !holds {
            let nodes = self.machines.iter().map(|it| (&it.exit, it.process.as_ref().map(|it| it.cluster.report())));
            let nodes: Vec<_> = nodes.map(|node| format!("{node:?}")).collect();
            panic!(
                "seed {}, at {:?}: {what}\n{}\n{}",
                self.seed,
                self.elapsed,
                self.story.join("\n"),
                nodes.join("\n")
            );
        }
    }

    pub fn post(&self, index: usize) -> Post {
        self.machines[index].process.as_ref().map(|it| it.cluster.posts().borrow().clone()).unwrap_or_default()
    }

    pub fn serves(&self, index: usize) -> bool {
        matches!(self.post(index).role, Role::Leader | Role::Follower)
    }

    pub fn leader(&self) -> Option<usize> {
        (0..self.machines.len()).find(|index| self.post(*index).role == Role::Leader)
    }

    /// Waits until a message that is sent from now on is confirmed.
    pub fn await_confirm(&mut self) -> Duration {
        let sent = self.account.lock().sent;
        self.run_until("a message is confirmed", |world| world.account.lock().confirmed.last() > Some(&sent))
    }

    /// Waits until every process serves, and messages are confirmed.
    pub fn settle(&mut self) {
        self.run_until("every node serves", |world| {
            (0..world.machines.len()).all(|index| world.machines[index].process.is_none() || world.serves(index))
        });
        self.await_confirm();
    }

    /// Runs a task in the leader's process.
    pub fn on_leader<T: Send + 'static, F>(&mut self, task: impl FnOnce(Cluster) -> F) -> T
    where
        F: Future<Output = T> + Send + 'static,
    {
        self.run_until("a node leads", |world| world.leader().is_some());
        let process = self.machines[self.leader().unwrap()].process.as_ref().unwrap();
        let running = process.runtime.spawn(task(process.cluster.clone()));
        self.run_until("the leader has answered", |_| running.is_finished());
        running.now_or_never().unwrap().unwrap()
    }

    /// Stops sending, and accounts for every message, in what was consumed and in what the leader has kept.
    pub fn audit(&mut self) {
        self.account.lock().is_sending = true;
        self.settle();
        self.account.lock().is_sending = false;
        self.run_until("all that was sent last has come", |world| {
            let account = world.account.lock();
            account.received.last() == Some(&account.sent)
        });
        let kept = self.on_leader(|cluster| clients::kept(cluster.posts().borrow().broker.clone().unwrap()));
        let account = self.account.lock();
        self.check(account.faults.is_empty(), &account.faults.join("; "));
        let lost: Vec<_> = account.confirmed.difference(&account.received).collect();
        self.check(lost.is_empty(), &format!("these confirmed messages were lost: {lost:?}"));
        self.check(kept.is_some_and(|it| it.iter().eq(&account.received)), "the two queues got different messages");
    }
}
