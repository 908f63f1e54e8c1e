//! What front ends and embedding programs see of the core.

pub mod access;
pub mod broker;
pub mod error;
pub mod event;
pub mod locked;
pub mod options;
pub mod session;
pub mod topic_types;
mod topics;
pub mod types;
