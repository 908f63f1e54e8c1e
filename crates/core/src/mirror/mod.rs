//! A broker's durable state as rows, for a store that keeps it somewhere else.
//!
//! A [`Projector`] turns the log's batches into [`Changes`] to those rows. A [`Folder`] lists them all from a data
//! folder, and a [`Rebuild`] makes a data folder from them, with the same message numbers and offsets.
//!
//! The rows hold nothing that an epoch drops. They also leave out what a rebuild derives from the messages, which is
//! the key index and the history of those that still wait.

mod folder;
mod late;
mod project;
mod rebuild;
mod rows;

pub use crate::model::{ObjectId, Position};
pub use folder::{Folder, Listing, data_files};
pub use late::Late;
pub use project::Projector;
pub use rebuild::Rebuild;
pub use rows::{AuditRow, Changes, EntryRow, LaneId, Mark, MessageParts, MessageRow, ObjectRow, Outline, Run};
