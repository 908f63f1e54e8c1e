//! How STOMP spells destinations, and one connection's private aliases for its temporary ones.

use std::collections::HashMap;

use junctionmq_core::Locked;
use junctionmq_jms::{self as jms, Destination, Error, Kind};

use super::request::MAX_NAME_BYTES;
use super::{Reply, refusal};

/// The most temporary destinations of one connection. STOMP has no way to delete one.
const MAX_ALIASES: usize = 65_536;

const ALIAS_PREFIXES: [(&str, Kind); 2] = [("/temp-queue/", Kind::TempQueue), ("/temp-topic/", Kind::TempTopic)];

fn prefix(kind: Kind) -> &'static str {
    match kind {
        Kind::Queue => "/queue/",
        Kind::Topic => "/topic/",
        Kind::TempQueue => "/remote-temp-queue/",
        Kind::TempTopic => "/remote-temp-topic/",
    }
}

fn alias_kind(address: &str) -> Option<Kind> {
    ALIAS_PREFIXES.into_iter().find(|(prefix, _)| address.starts_with(prefix)).map(|(_, kind)| kind)
}

fn split_prefix(address: &str) -> Option<(Kind, &str)> {
    Kind::ALL.into_iter().find_map(|kind| Some((kind, address.strip_prefix(prefix(kind))?)))
}

/// Whether `address` is one destination that states its kind.
pub fn is_explicit(address: &str) -> bool {
    (alias_kind(address).is_some() || split_prefix(address).is_some()) && !address.contains(',')
}

pub struct Addresses {
    connection_id: String,
    destinations: HashMap<String, Destination>,
    aliases: HashMap<Destination, String>,
}

impl Addresses {
    pub fn new(connection_id: String) -> Self {
        Self { connection_id, destinations: HashMap::new(), aliases: HashMap::new() }
    }

    /// Reads a comma-separated list, in which a bare name is a queue. An alias is created on its first use.
    pub fn resolve(&mut self, core: &mut Locked<'_, Reply>, list: &str) -> Result<Vec<Destination>, Error> {
        Destination::parse_list_with(list, |address| match alias_kind(address) {
            Some(kind) => self.temporary(core, kind, address),
            None => {
                let (kind, name) = split_prefix(address).unwrap_or((Kind::Queue, address));
                Destination::parse(kind, name)
            }
        })
    }

    fn temporary(&mut self, core: &mut Locked<'_, Reply>, kind: Kind, alias: &str) -> Result<Destination, Error> {
        if let Some(destination) = self.destinations.get(alias) {
            return Ok(destination.clone());
        } else if alias.len() > MAX_NAME_BYTES {
            return Err(refusal(format!("a temporary destination's name is longer than {MAX_NAME_BYTES} bytes")));
        } else if self.aliases.len() == MAX_ALIASES {
            return Err(refusal(format!("a connection may have {MAX_ALIASES} temporary destinations")));
        }
        let destination = Destination::new(kind, format!("{}:{}", self.connection_id, self.aliases.len() + 1));
        jms::create(core, &destination)?;
        self.destinations.insert(alias.to_owned(), destination.clone());
        self.aliases.insert(destination.clone(), alias.to_owned());
        Ok(destination)
    }

    /// The destination as this connection knows it.
    pub fn show(&self, destination: &Destination) -> String {
        let alias = self.aliases.get(destination).cloned();
        alias.unwrap_or_else(|| [prefix(destination.kind), &destination.name].concat())
    }
}
