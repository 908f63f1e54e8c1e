//! The files beside the log, and the work that keeps the data folder small and sound.

mod audit;
mod backend;
pub mod check;
pub mod checkpoint;
pub mod history;
pub mod reclaim;
pub mod reserve;
#[cfg(test)]
mod sample;
