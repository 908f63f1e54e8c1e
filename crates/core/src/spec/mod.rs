//! What clients declare, and the rules that a declaration must meet.

mod arguments;
pub mod consumer;
pub mod exchange;
pub mod policy;
pub mod queue;
pub mod subscription;
