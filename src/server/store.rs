//! Runs a broker whose state is in a SQL database.

use std::sync::Arc;

use junctionmq_admin::{Role, StoreReport};
use junctionmq_core::Options;
use junctionmq_log::Disk;
use junctionmq_sql::{Store, Turn};
use tokio::sync::watch;

use super::Error;
use super::life::{open_disk, options, store_error};
use super::stage::Stage;
use crate::Config;

pub(super) async fn run(
    config: &Config,
    disk: Arc<dyn Disk>,
    options: Options,
    stage: &Stage,
    mut stop: watch::Receiver<()>,
) -> Result<(), Error> {
    let place = config.data.as_ref().map_or_else(|| "memory".into(), |_| disk.describe());
    let holder = format!("{} on {place}", stage.node.name);
    let opening = Store::open(&config.store, (disk, config.data.clone()), options, holder);
    let store = Arc::new(opening.await.map_err(store_error)?);
    let turn = |turn| match turn {
        Turn::Wait => stage.wait(Role::Standby),
        Turn::Lead(broker, master) => {
            let (store, mode) = (store.clone(), config.store.mode.name());
            stage.node.store.set(move || {
                let lag = master.lag();
                StoreReport {
                    database: store.location().to_string(),
                    mode,
                    epoch: master.epoch(),
                    lag_ms: lag.age.as_millis() as u64,
                    lag_bytes: lag.log_bytes,
                    outage: lag.outage,
                    standbys: master.standbys(),
                    set_aside: store.set_aside().iter().map(|place| place.display().to_string()).collect(),
                }
            });
            stage.lead(broker);
        }
    };
    store.serve(async { _ = stop.changed().await }, turn).await.map_err(store_error)
}

/// The data folder and the database of a configuration, for a command that moves one into the other.
pub async fn open_store(config: &Config) -> Result<Store, Error> {
    let holder = format!("junctionmq store, pid {}", std::process::id());
    Store::open(&config.store, (open_disk(config)?, config.data.clone()), options(config), holder)
        .await
        .map_err(store_error)
}
