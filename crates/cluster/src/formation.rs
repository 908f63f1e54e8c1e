//! How a start finds its cluster: as the member that its folder says it is, as a new node, or as the founder.
//!
//! A new cluster is founded by the node that has a lone broker's data, or else by the lowest number. It waits a while
//! for every listed node, since one of them may have such data, and then makes do with a majority.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use junctionmq_core::{Options, Replica};
use junctionmq_log::{Disk, check_format};
use openraft::EntryPayload;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::ClusterError;
use crate::gossip::{Heard, Stance, Status, TICK};
use crate::node::Node;
use crate::peer::handshake::Identity;
use crate::store::file::{NodeFile, Step};
use crate::store::folder;
use crate::types::{LeaderId, LogId, Membership, Point, StoredMembership, awaited, members_of, number_of, random};

/// How long a founder waits for every node, once it has a majority.
const PATIENCE: Duration = Duration::from_secs(5);
/// A start counts as done once it has waited this long for other nodes.
const QUIET_WAIT: Duration = Duration::from_secs(1);

/// Says what to do about a folder that cannot be opened.
pub fn unusable(cause: io::Error) -> ClusterError {
    let advice = "If a node's data is damaged, start it once with --rejoin: it then takes a copy from the others";
    ClusterError(format!("{cause}. {advice}"))
}

impl Node {
    /// Returns the file that the folder is to have, once this node has a cluster.
    pub async fn find_cluster(&self, disk: &Arc<dyn Disk>, options: &Options) -> Result<NodeFile, ClusterError> {
        check_format(&**disk).map_err(ClusterError::new)?;
        let (number, listed) = (self.settings.node, self.settings.members.clone());
        let mut new = NodeFile { node: self.identity().node, started_with: listed.clone(), ..NodeFile::default() };
        let stored = NodeFile::read(&**disk);
        if let Ok(Some(file)) = &stored
            && !file.is_fresh()
            && number_of(file.node) != number
        {
            let (folder, owner) = (disk.describe(), number_of(file.node));
            return Err(ClusterError(format!(
                "{folder} is the data folder of node {owner}, and this is node {number}; check --node and --data"
            )));
        }
        if self.settings.rejoin {
            self.take_identity(new.node, stored.ok().flatten().and_then(|file| file.cluster), Stance::Silent);
            let leader = self.wait_for("a leader to rejoin", || Ok(self.foreign_leader())).await?;
            warn!("this node sets its data aside, and takes a copy from the leader");
            (new.cluster, new.step) = (leader.identity.cluster, Step::SettingAside);
            new.save(&**disk).map_err(ClusterError::new)?;
            return Ok(new);
        }
        let stance = match stored.map_err(unusable)? {
            Some(file) if !file.is_fresh() => {
                self.take_identity(file.node, file.cluster, Stance::Silent);
                self.check_list(&file).await?;
                return Ok(NodeFile { started_with: listed, ..file });
            }
            Some(file) if number_of(file.node) == number => {
                (new.node, new.step) = (file.node, file.step);
                Stance::Empty
            }
            Some(file) => {
                new.step = file.step;
                Stance::Empty
            }
            None if folder::data_files(&**disk, "").map_err(ClusterError::new)?.is_empty() => Stance::Empty,
            None => Stance::Laden,
        };
        // A founder counts on the ids that it hears. A lone broker's folder stays one until the cluster exists.
        if stance == Stance::Empty {
            new.save(&**disk).map_err(ClusterError::new)?;
        }
        self.take_identity(new.node, None, stance);
        self.join_or_found(disk, options, new, stance).await
    }

    pub fn take_identity(&self, node: u64, cluster: Option<u64>, stance: Stance) {
        (*self.identity.lock(), *self.stance.lock()) = (Identity { node, cluster }, stance);
        self.has_identity.set(()).ok();
        self.spread_news();
    }

    async fn wait_for<T>(
        &self,
        what: &str,
        mut look: impl FnMut() -> Result<Option<T>, ClusterError>,
    ) -> Result<T, ClusterError> {
        let began = Instant::now();
        loop {
            if let Some(found) = look()? {
                return Ok(found);
            }
            if began.elapsed() >= QUIET_WAIT && !std::mem::replace(&mut *self.is_waiting.lock(), true) {
                info!("waiting for {what}");
            }
            sleep(TICK / 4).await;
        }
    }

    fn statuses(&self) -> Vec<Status> {
        self.heard.borrow().values().filter_map(Heard::status).cloned().collect()
    }

    /// The list may be the one of the last start, since nodes may have been added or removed after that. It may also
    /// be one that another node has, since that may have happened while this one was down.
    async fn check_list(&self, file: &NodeFile) -> Result<(), ClusterError> {
        let newest = file.marks.iter().rev().find_map(|mark| match &mark.payload {
            EntryPayload::Membership(membership) => Some(membership),
            _ => None,
        });
        let stored = newest.or(file.base.as_ref().map(|base| base.membership.membership())).map(members_of);
        let listed = &self.settings.members;
        let Some(stored) = stored.filter(|stored| stored != listed && file.started_with != *listed) else {
            return Ok(());
        };
        let have_all_answered = || Ok((self.heard.borrow().len() + 1 >= listed.0.len()).then_some(()));
        self.wait_for("the other nodes", have_all_answered).await?;
        if self
            .statuses()
            .iter()
            .any(|it| it.identity.cluster == file.cluster && it.applied > 0 && it.members == *listed)
        {
            return Ok(());
        }
        let advice = "start with that, and change it with `junctionmq cluster add` and `remove`";
        Err(ClusterError(format!("--cluster {listed} disagrees with the stored member list, {stored}; {advice}")))
    }

    async fn join_or_found(
        &self,
        disk: &Arc<dyn Disk>,
        options: &Options,
        mut file: NodeFile,
        stance: Stance,
    ) -> Result<NodeFile, ClusterError> {
        let (listed, mut majority_since) = (&self.settings.members, None);
        let look = || {
            let statuses = self.statuses();
            if let Some(cluster) = statuses.iter().find_map(|status| status.identity.cluster) {
                return Ok(Some(Err(cluster)));
            }
            self.check_welcome(listed, |heard| {
                let other = &heard.status().filter(|status| status.members != *listed)?.members;
                Some(format!("its member list, {other}, disagrees with --cluster {listed}"))
            })?;
            let ready = statuses.iter().filter(|status| status.stance != Stance::Silent && status.members == *listed);
            let ready: Vec<_> = ready.map(|it| (it.identity.node, it.stance)).chain([(file.node, stance)]).collect();
            let laden: Vec<_> = ready.iter().filter(|(_, it)| *it == Stance::Laden).map(|(id, _)| *id).collect();
            if let [first, second, ..] = laden[..] {
                let (first, second) = (number_of(first), number_of(second));
                let advice = "only one can be the first node, so give the other an empty folder";
                let refusal =
                    ClusterError(format!("nodes {first} and {second} both have a lone broker's data; {advice}"));
                return if stance == Stance::Laden { Err(refusal) } else { Ok(None) };
            }
            majority_since = majority_since.or(Some(Instant::now())).filter(|_| ready.len() >= listed.majority());
            let is_time = ready.len() == listed.0.len() || majority_since.is_some_and(|it| it.elapsed() >= PATIENCE);
            let founder = laden.first().or(ready.iter().map(|(id, _)| id).min());
            Ok((is_time && founder == Some(&file.node)).then_some(Ok(ready)))
        };
        match self.wait_for("the other nodes, to form a cluster", look).await? {
            Err(_) if stance == Stance::Laden => Err(ClusterError(format!(
                "{} holds a lone broker's data, and the cluster exists already without it. To make it the first \
                 node, start the others with empty folders. To discard it and join them, start once with --rejoin",
                disk.describe()
            ))),
            Err(cluster) => Ok(NodeFile { cluster: Some(cluster), ..file }),
            Ok(present) => {
                let id = |number| present.iter().map(|(id, _)| *id).find(|id| number_of(*id) == number);
                let nodes = listed.0.iter().map(|(&number, at)| (id(number).unwrap_or(awaited(number)), at.clone()));
                file.base = Some(found(disk.clone(), options.clone(), nodes.collect(), stance).await?);
                info!(members = %listed, "founding a cluster");
                Ok(NodeFile { cluster: Some(random()), ..file })
            }
        }
    }
}

/// The state before any entry: these voters, and whatever the folder holds.
async fn found(
    disk: Arc<dyn Disk>,
    options: Options,
    nodes: BTreeMap<u64, String>,
    stance: Stance,
) -> Result<Point, ClusterError> {
    let prepare = move || match stance {
        Stance::Laden => Replica::prepare(disk, options),
        _ => Replica::open(disk, options, 0).map(|_| 0),
    };
    let address = spawn_blocking(prepare).await.map_err(ClusterError::new)?.map_err(ClusterError::new)?;
    let membership = Membership::new(vec![BTreeSet::from_iter(nodes.keys().copied())], nodes);
    let id = LogId::new(LeaderId { term: 0, node_id: 0 }, 0);
    Ok(Point { id, membership: StoredMembership::new(Some(id), membership.map_err(ClusterError::new)?), address })
}
