//! The log's promises, tested through its public interface.

mod damage;
mod disks;
mod golden;
mod reading;
mod replica;
mod simulation;
mod support;
mod writing;
