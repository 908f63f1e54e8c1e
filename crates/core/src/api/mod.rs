//! What front ends and embedding programs see of the core.

pub mod access;
pub mod audit;
pub mod broker;
pub mod committer;
pub mod error;
pub mod event;
pub mod find_types;
pub mod locked;
pub mod manage;
pub mod meter;
pub mod namespaces;
pub mod operator;
pub mod options;
pub mod permit;
mod policies;
pub mod replica;
pub mod report;
pub mod session;
mod survey;
pub mod topic_types;
mod topics;
pub mod types;
pub mod users;
pub mod walk;
