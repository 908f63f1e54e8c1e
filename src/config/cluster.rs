//! The settings that make a broker a node of a cluster.

use std::fmt;

use junctionmq_cluster::{Members, Settings};

use super::ConfigError;

/// The `node`, `cluster`, `cluster_secret`, `cluster_tls` and `rejoin` settings.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterConfig {
    /// This node's number.
    pub node: Option<u16>,
    /// Every node. `None` is a lone broker.
    pub members: Option<Members>,
    /// What the nodes prove to one another.
    pub secret: String,
    /// Whether they talk over TLS.
    pub tls: bool,
    /// Whether this start gives up the node's data for a copy of the leader's.
    pub rejoin: bool,
}

impl ClusterConfig {
    /// `None` for a lone broker.
    pub(crate) fn settings(&self) -> Result<Option<Settings>, ConfigError> {
        let refusal = match (self.node, &self.members) {
            (None, None) if !self.rejoin => return Ok(None),
            (None, None) => "--rejoin is for a node of a cluster; give its --node and --cluster too".into(),
            (Some(_), None) => "--node needs --cluster, the list of all nodes, like 1=HOST:PORT,2=HOST:PORT".into(),
            (None, Some(_)) => "--cluster needs --node, the number of this node in that list".into(),
            (Some(node), Some(members)) if members.address(node).is_none() => {
                format!("--node {node} is not in --cluster {members}; add it there, or correct the number")
            }
            _ if self.secret.is_empty() => {
                "a cluster needs a secret; set JUNCTIONMQ_CLUSTER_SECRET to the same long, random text on each node"
                    .into()
            }
            (Some(node), Some(members)) => {
                let mut settings = Settings::new(node, members.clone(), self.secret.clone());
                (settings.tls, settings.rejoin) = (self.tls, self.rejoin);
                return Ok(Some(settings));
            }
        };
        Err(ConfigError(refusal))
    }
}

impl fmt::Debug for ClusterConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = formatter.debug_struct("ClusterConfig");
        shown.field("node", &self.node).field("members", &self.members).finish_non_exhaustive()
    }
}
