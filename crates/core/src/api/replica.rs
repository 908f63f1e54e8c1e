//! A data folder whose log a cluster writes, and the brokers that run on it one after another.
//!
//! Each starts as a follower, which applies committed batches and serves reads. It may then lead for one epoch. A
//! leader's state runs ahead of what is committed, so when that ends the broker is retired and a new one is loaded.

use std::sync::Arc;

use junctionmq_log::{Address, Batch, Disk, Log, Reader, Writer, check_format, is_log_file};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::engine::{Engine, Files, Sink, system_clock};
use crate::model::Model;
use crate::store::checkpoint::{self, Checkpoint};
use crate::store::reserve;
use crate::{Broker, Committer, Options, StoreError};

/// How much of the log is in memory at a time while a broker is loaded.
const REPLAY_BYTES: u64 = 4 << 20;

/// The open files of a cluster's node. Cloning is cheap.
#[derive(Clone)]
pub struct Replica {
    files: Files,
    options: Options,
}

impl Replica {
    /// The file that makes a folder a node's. No lone broker starts beside it, since it would add to the log.
    pub const NODE_FILE: &str = "cluster";

    /// Whether the folder is a node's.
    pub fn is_on(disk: &dyn Disk) -> Result<bool, StoreError> {
        Ok(disk.list().map_err(StoreError::new)?.iter().any(|name| name == Self::NODE_FILE))
    }

    /// Whether a file of this name holds a broker's data.
    pub fn owns(name: &str) -> bool {
        name == checkpoint::FILE || is_log_file(name)
    }

    /// Recovers the files, and checks the log from `from` on. It blocks.
    pub fn open(disk: Arc<dyn Disk>, options: Options, from: Address) -> Result<Self, StoreError> {
        check_format(&*disk).map_err(StoreError::new)?;
        reserve::release(&*disk).map_err(StoreError::new)?;
        let checkpoint = Arc::new(Checkpoint::open(&*disk)?);
        let log = Log::resume(disk.clone(), &options.log, from).map_err(StoreError::new)?;
        if let Some(cut) = log.cut {
            tracing::warn!("recovery cut off {cut}; this node had not vouched for it");
        }
        let files = Files { disk, checkpoint, writer: Arc::new(Mutex::new(log.writer)), reader: log.reader };
        Ok(Self { files, options })
    }

    /// Recovers a lone broker's folder and checkpoints all of it. Returns where its log ends. It blocks.
    pub fn prepare(disk: Arc<dyn Disk>, options: Options) -> Result<Address, StoreError> {
        let engine = Engine::open(disk, options, Box::new(system_clock))?;
        engine.close()?;
        let (position, end) = (engine.checkpoint.position()?, engine.lock().journal.end());
        let refusal = || StoreError("the disk has no room for a checkpoint; free some space".into());
        (position == end).then_some(end).ok_or_else(refusal)
    }

    /// The log's writer. A broker takes it only to cover the log and to begin a backup.
    pub fn writer(&self) -> &Mutex<Writer> {
        &self.files.writer
    }

    /// The log's reader.
    pub fn reader(&self) -> &Reader {
        &self.files.reader
    }

    /// The end of the log as the checkpoint has it. It may block.
    pub fn checkpointed(&self) -> Result<Address, StoreError> {
        self.files.checkpoint.position()
    }

    /// Loads a follower that has applied the log up to `end`. The broker before it must have been retired.
    pub async fn follow(&self, end: Address, committer: Arc<dyn Committer>) -> Result<Broker, StoreError> {
        let Self { files, options } = self.clone();
        let load = move || {
            let mut model = Model::new(files.checkpoint.clone());
            files.checkpoint.restore(&mut model)?;
            let (reader, mut reached) = (files.reader.clone(), model.position);
            let engine = Engine::follow(files, model, options, Sink::Replicated(committer), Box::new(system_clock))?;
            while reached < end {
                let batches = reader.batches(reached, REPLAY_BYTES).map_err(StoreError::new)?;
                reached = batches.last().ok_or_else(|| StoreError::new("the log lacks what was applied"))?.end();
                batches.into_iter().filter(|batch| batch.end() <= end).try_for_each(|batch| engine.apply(batch))?;
            }
            Ok(engine)
        };
        spawn_blocking(load).await.map_err(StoreError::new)?.map(Broker::run)
    }
}

impl Broker {
    /// Has a follower apply the next committed batch, which its log holds already.
    pub fn apply(&self, batch: Batch) -> Result<(), StoreError> {
        self.engine.apply(batch)
    }

    /// Has a follower that has applied the whole log begin an epoch. It may serve clients once
    /// [that is committed](crate::Operator::committed).
    pub fn lead(&self) {
        self.engine.lock().take_over();
    }

    /// Closes every session and stops all work, with nothing more logged. The files are then free for another broker.
    pub async fn retire(&self) {
        self.tasks.retire(&self.engine).await;
    }
}
