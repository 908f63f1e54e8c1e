//! Users, their secrets and their permissions, as values. `state` stores and enforces them, and `api` logs clients in.

pub mod directory;
pub mod password;
pub mod pattern;
pub mod records;
pub mod throttle;
