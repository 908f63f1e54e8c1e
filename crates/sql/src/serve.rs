//! The life of a broker that has a SQL store: it stands by, leads, and stands by again if it loses the lease.

use std::pin::pin;
use std::sync::Arc;

use junctionmq_core::{Broker, StoreError};
use tracing::warn;

use crate::marker::{Marker, Standing};
use crate::tenancy::Tenancy;
use crate::{Error, Master, Mode, Store, late};

/// What the process is to do with its clients from now on.
pub enum Turn {
    /// Serve none.
    Wait,
    /// Serve them from this broker, which commits through this master.
    Lead(Broker, Arc<Master>),
}

impl Store {
    /// Runs brokers, one for each time that the lease is won, until `stop` or an error that waiting cannot mend.
    pub async fn serve(&self, stop: impl Future<Output = ()>, mut turn: impl FnMut(Turn)) -> Result<(), Error> {
        let mut stop = pin!(stop);
        self.warn_of_set_aside();
        let mut is_first = true;
        loop {
            let master = tokio::select! {
                () = &mut stop => return Ok(()),
                master = self.lead(std::mem::take(&mut is_first), || turn(Turn::Wait)) => Arc::new(master?),
            };
            let disk = Arc::new(Tenancy::new(self.disk.clone()));
            let mut options = self.options.clone();
            master.limit(&mut options);
            let mut is_stopping = false;
            let ended = {
                let mut opening = pin!(Broker::open_with(disk.clone(), options, master.clone()));
                let opened = tokio::select! {
                    opened = &mut opening => opened,
                    () = &mut stop => {
                        is_stopping = true;
                        master.prepare_to_stop();
                        opening.await
                    }
                };
                let stop = async {
                    if !is_stopping {
                        stop.as_mut().await;
                        is_stopping = true;
                    }
                };
                match opened {
                    Ok(broker) => self.run(broker, &master, stop, &mut turn).await,
                    Err(failure) => Err(failure),
                }
            };
            turn(Turn::Wait);
            master.prepare_to_stop();
            let finished = master.finish().await;
            disk.end();
            match finished {
                Err(Error::Deposed(cause)) if !is_stopping => warn!(cause, "this broker is no longer the master"),
                finished => return finished.and(ended.map_err(Error::from)),
            }
        }
    }

    /// Serves from one broker until it is to stop, fails or is deposed, and ends it.
    async fn run(
        &self,
        broker: Broker,
        master: &Arc<Master>,
        stop: impl Future<Output = ()>,
        turn: &mut impl FnMut(Turn),
    ) -> Result<(), StoreError> {
        let serving = async {
            let standing = if self.settings.mode == Mode::Journal { Standing::Journal } else { Standing::Sync };
            if let Some(marker) = Marker::read(&*self.disk).map_err(StoreError::new)? {
                self.mark(Marker { standing, ..marker }).await.map_err(StoreError::new)?;
            }
            turn(Turn::Lead(broker.clone(), master.clone()));
            tokio::select! {
                () = stop => Ok(()),
                failure = broker.failed() => Err(failure),
                never = late::collect(&self.location, broker.operator(), master) => match never {},
                cause = master.lost() => Err(StoreError::new(cause)),
            }
        };
        let served = serving.await;
        turn(Turn::Wait);
        master.prepare_to_stop();
        if served.is_ok() {
            return broker.close().await;
        }
        broker.retire().await;
        served
    }
}
