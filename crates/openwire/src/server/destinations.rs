//! Between destinations as OpenWire spells them and as the broker knows them.

use junctionmq_jms::{self as jms, ErrorKind, Kind};

use super::fault::Result;
use crate::wire::{Destination, DestinationKind};

/// The destinations that a client's name lists.
pub fn parse(destination: Option<&Destination>) -> Result<Vec<jms::Destination>> {
    let destination = destination.ok_or_else(|| ErrorKind::InvalidDestination.because("no destination was given"))?;
    let kind = match destination.kind {
        DestinationKind::Queue => Kind::Queue,
        DestinationKind::Topic => Kind::Topic,
        DestinationKind::TempQueue => Kind::TempQueue,
        DestinationKind::TempTopic => Kind::TempTopic,
    };
    Ok(jms::Destination::parse_list(kind, &destination.name)?)
}

pub fn spell(destination: jms::Destination) -> Destination {
    let kind = match destination.kind {
        Kind::Queue => DestinationKind::Queue,
        Kind::Topic => DestinationKind::Topic,
        Kind::TempQueue => DestinationKind::TempQueue,
        Kind::TempTopic => DestinationKind::TempTopic,
    };
    Destination { kind, name: destination.name.into() }
}

/// Whether the Java client can read the name. One that it cannot fails its whole connection, again and again, and
/// other protocols allow such names.
pub fn is_readable(destination: &Destination) -> bool {
    let (names, options) = destination.name.split_once('?').unwrap_or((&destination.name, ""));
    let is_blank = |character| character <= ' ';
    let lacks_name = |part: &str| part.trim_matches(is_blank).ends_with("://");
    !names.chars().all(is_blank) && !names.split(',').any(lacks_name) && !options.contains('%')
}
