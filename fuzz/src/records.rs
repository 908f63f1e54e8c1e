//! The core's replay of a log whose checksums are right. An input is records, with the marks of a script between them.
//!
//! The broker may refuse to start, but it must not panic.

use std::sync::Arc;

use junctionmq_core::Broker;
use junctionmq_log::MemoryDisk;

use crate::broker::{FRONT_ENDS, FrontEnd, options, play, runtime};
use crate::{Target, log, script};

pub struct Records;

impl Target for Records {
    /// What each protocol's seeds leave in the log.
    fn seeds(&self) -> Vec<Vec<u8>> {
        let logged = |front_end: &FrontEnd, input: Vec<u8>| {
            let disk = Arc::new(MemoryDisk::new());
            runtime().block_on(async {
                let broker = Broker::open(disk.clone(), options()).await.unwrap();
                play(&broker, front_end, &input).await;
            });
            script::of(&Vec::from_iter(log::open(&disk, 0).unwrap().1.into_iter().map(|(_, record)| record)))
        };
        let of =
            |front_end: &'static FrontEnd| (front_end.seeds)().into_iter().map(move |seed| logged(front_end, seed));
        FRONT_ENDS.into_iter().flat_map(of).collect()
    }

    fn run(&self, input: &[u8]) {
        let disk = Arc::new(MemoryDisk::new());
        let (mut log, _) = log::open(&disk, 0).unwrap();
        script::writes(input).iter().for_each(|record| _ = log.appender.push(&[record.bytes]));
        log.appender.take_batch().inspect(|batch| log.writer.commit(batch).unwrap());
        runtime().block_on(async {
            if let Ok(broker) = Broker::open(disk, options()).await {
                broker.close().await.ok();
            }
        });
    }
}
