//! The list of a cluster's nodes, as an operator writes it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The most nodes that a cluster has.
pub const MAX_MEMBERS: usize = 9;
const MAX_ADDRESS_BYTES: usize = 260;

/// One node: `2=mq2.example:7100`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    /// What operators know it by, from 1.
    pub number: u16,
    /// The host and port where the other nodes reach it.
    pub address: String,
}

/// The address of each node, by its number.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Members(pub(crate) BTreeMap<u16, String>);

impl FromStr for Member {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("{text:?} is not a node; write its number, host and port, like 1=10.0.0.1:7100");
        let (number, address) = text.split_once('=').ok_or_else(malformed)?;
        let (host, port) = address.trim().rsplit_once(':').ok_or_else(malformed)?;
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_host = is_name || bare.is_some_and(|ip| ip.parse::<std::net::Ipv6Addr>().is_ok());
        let positive = |text: &str| text.trim().parse::<u16>().ok().filter(|number| *number > 0);
        match (positive(number), positive(port)) {
            (Some(number), Some(port)) if is_host && address.len() <= MAX_ADDRESS_BYTES => {
                Ok(Self { number, address: format!("{}:{port}", host.to_ascii_lowercase()) })
            }
            _ => Err(malformed()),
        }
    }
}

impl Members {
    /// Where a node is reached.
    pub fn address(&self, number: u16) -> Option<&str> {
        self.0.get(&number).map(String::as_str)
    }

    /// How many nodes are a majority.
    pub(crate) fn majority(&self) -> usize {
        self.0.len() / 2 + 1
    }

    pub(crate) fn add(&mut self, Member { number, address }: Member) -> Result<(), String> {
        if let Some(taken) = self.address(number) {
            return Err(format!("the node id {number} is a duplicate: {taken} has it; give each node its own"));
        } else if let Some((other, _)) = self.0.iter().find(|(_, taken)| **taken == address) {
            return Err(format!("nodes {other} and {number} both have the address {address}; give each its own port"));
        } else if self.0.len() == MAX_MEMBERS {
            return Err(format!("a cluster has {MAX_MEMBERS} nodes at most"));
        }
        self.0.insert(number, address);
        Ok(())
    }
}

impl FromStr for Members {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut members = Self::default();
        for item in text.split([',', '，', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
            members.add(item.parse()?)?;
        }
        if members.0.is_empty() { Err("the list of nodes is empty".into()) } else { Ok(members) }
    }
}

impl fmt::Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<_> = self.0.iter().map(|(number, address)| format!("{number}={address}")).collect();
        f.write_str(&items.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_spacing_and_letter_case_make_no_other_list() {
        let typed: Members = " 2 = MQ2.example:07100，1=[::1]:7100,\r\n".parse().unwrap();
        assert_eq!(typed.to_string(), "1=[::1]:7100,2=mq2.example:7100");
    }

    #[test]
    fn a_bad_list_names_its_fault() {
        for (list, fault) in [
            ("1=a:1,1=b:1", "node id 1 is a duplicate"),
            ("1=a:1,2=A:1", "nodes 1 and 2 both have the address a:1"),
            ("1=a", "\"1=a\" is not a node"),
            ("0=a:1", "is not a node"),
            ("1=http://a:1", "is not a node"),
            (" , ", "empty"),
        ] {
            assert!(list.parse::<Members>().unwrap_err().contains(fault), "{list}");
        }
    }
}
