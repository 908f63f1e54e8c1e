//! Brings definitions into the broker one entry at a time, and says what became of each.

use std::collections::BTreeSet;
use std::fmt;

use junctionmq_core::{Error, Locked, Operator};
use junctionmq_import::definitions::{Definitions, Place};
use serde::Serialize;

use crate::auth::Caller;
use crate::{ApiError, ApiResult};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// As RabbitMQ does: what can be replaced is, and the first wrong entry ends it.
    Replace,
    /// Only what is missing is added.
    Add,
    /// The same, and nothing is really changed.
    Try,
}

/// How an entry stands to what the broker has.
pub enum Standing {
    Missing,
    Same,
    /// The broker has another of its name, which it could replace.
    Differs,
    /// The broker has another of its name, which stays, for this reason.
    Clashes(String),
}

impl Standing {
    pub fn of<T: PartialEq>(current: Option<T>, wanted: T) -> Self {
        current.map_or(Self::Missing, |current| if current == wanted { Self::Same } else { Self::Differs })
    }
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    vhost: Option<String>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}'", self.kind, self.name)?;
        self.vhost.iter().try_for_each(|vhost| write!(f, " in vhost '{vhost}'"))?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub created: Vec<Entry>,
    unchanged: Vec<Entry>,
    collisions: Vec<Entry>,
    pub refused: Vec<Entry>,
    pub warnings: Vec<String>,
}

pub struct Merge {
    pub caller: Caller,
    pub operator: Operator,
    pub mode: Mode,
    pub report: Report,
    /// The kind, vhost and name of what has been created, or in a trial would have been.
    made: BTreeSet<(&'static str, String, String)>,
    /// The users whose names others have here. Nothing of theirs goes to those others.
    pub strangers: BTreeSet<String>,
}

pub fn vhost_of(place: &Place) -> &str {
    place.as_deref().unwrap_or("/")
}

impl Merge {
    pub fn new(caller: Caller, mode: Mode) -> Self {
        let (report, made, strangers) = Default::default();
        Self { operator: caller.operator(), caller, mode, report, made, strangers }
    }

    /// It blocks.
    pub fn run(mut self, definitions: &Definitions) -> Report {
        self.merge_access(definitions);
        self.merge_topology(definitions);
        self.report
    }

    /// Deals with one entry. `examine` checks it, and returns its standing and what `create` needs.
    pub fn entry<T>(
        &mut self,
        (kind, vhost, name): (&'static str, Option<&str>, &str),
        examine: impl FnOnce(&mut Self) -> ApiResult<(Standing, T)>,
        create: impl FnOnce(&Self, T) -> ApiResult<()>,
    ) {
        if self.mode == Mode::Replace && !self.report.refused.is_empty() {
            return;
        }
        let outcome =
            vhost.map_or(Ok(()), |vhost| self.require("vhost", "", vhost, self.operator.namespace(vhost).is_ok()));
        let outcome = outcome.and_then(|()| examine(self)).and_then(|(standing, wanted)| match (standing, self.mode) {
            (Standing::Missing, Mode::Add | Mode::Replace) | (Standing::Differs, Mode::Replace) => {
                create(self, wanted).map(|()| Standing::Missing)
            }
            (standing, _) => Ok(standing),
        });
        let (list, reason) = match outcome {
            Ok(Standing::Missing) => {
                self.made.insert((kind, vhost.unwrap_or_default().into(), name.into()));
                (&mut self.report.created, None)
            }
            Ok(Standing::Same) => (&mut self.report.unchanged, None),
            Ok(Standing::Differs) => {
                (&mut self.report.collisions, Some("the broker has a different one, which stays".into()))
            }
            Ok(Standing::Clashes(reason)) => (&mut self.report.collisions, Some(reason)),
            Err(error) => (&mut self.report.refused, Some(error.reason)),
        };
        list.push(Entry { kind, vhost: vhost.map(String::from), name: name.into(), reason });
    }

    pub fn has_made(&self, kind: &'static str, vhost: &str, name: &str) -> bool {
        self.made.contains(&(kind, vhost.into(), name.into()))
    }

    /// Fails unless what an entry refers to `exists`, or in a trial would by now.
    pub fn require(&self, kind: &'static str, vhost: &str, name: &str, exists: bool) -> ApiResult<()> {
        (exists || self.has_made(kind, vhost, name)).then_some(()).ok_or_else(|| ApiError::missing(kind, name))
    }

    /// Carries out commands in a vhost with the broker's own permissions.
    pub fn act<T, E>(&self, vhost: &str, commands: impl FnOnce(&mut Locked<'_, ()>) -> Result<T, E>) -> ApiResult<T>
    where
        ApiError: From<E>,
    {
        Ok(commands(&mut self.operator.session(vhost)?.lock())?)
    }

    /// Reads from a vhost, which in a trial may not be there yet.
    pub fn look<T>(&self, vhost: &str, read: impl FnOnce(&mut Locked<'_, ()>) -> Option<T>) -> Option<T> {
        self.act(vhost, |core| Ok::<_, Error>(read(core))).ok().flatten()
    }
}
