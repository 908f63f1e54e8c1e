use std::sync::Arc;

use junctionmq_core::Options;
use junctionmq_log::MemoryDisk;
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tokio::task::JoinSet;

use super::Store;
use super::file::NodeFile;
use crate::machine::Machine;
use crate::types::Types;

struct Builder;

impl StoreBuilder<Types, Store, Machine, JoinSet<std::io::Error>> for Builder {
    async fn build(&self) -> Result<(JoinSet<std::io::Error>, Store, Machine), StorageError<Types>> {
        let mut options = Options::default();
        options.log.segment_size_bytes = 4096;
        let store = Store::open(Arc::new(MemoryDisk::new()), options, NodeFile::default()).unwrap();
        let (mut tasks, writing) = (JoinSet::new(), store.clone());
        tasks.spawn(async move { writing.write().await });
        Ok((tasks, store.clone(), Machine::load(store, Default::default()).await.unwrap()))
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_passes_the_storage_suite_of_openraft() {
    Suite::test_all(Builder).await.unwrap();
}
