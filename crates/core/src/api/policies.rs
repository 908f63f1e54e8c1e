//! An operator's commands on policies.

use crate::{CheckedPolicy, Error, Operator, Policy, PolicyKind};

/// Policies. A change is on disk once it is [committed](Operator::committed), and reaches the names that exist in the
/// background.
impl Operator {
    /// A vhost's policies of one kind, in order of name.
    pub fn policies(&self, vhost: &str, kind: PolicyKind) -> Result<Vec<Policy>, Error> {
        let core = self.engine.lock();
        let ranked = core.policies(core.find_namespace(vhost)?, kind).to_vec();
        drop(core);
        let mut policies: Vec<_> = ranked.iter().map(|checked| checked.policy.clone()).collect();
        policies.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(policies)
    }

    /// One policy, if it and its vhost exist.
    pub fn policy(&self, vhost: &str, kind: PolicyKind, name: &str) -> Option<Policy> {
        let core = self.engine.lock();
        let found =
            core.policies(core.model.namespace_id(vhost)?, kind).iter().find(|checked| checked.policy.name == name);
        found.map(|checked| checked.policy.clone())
    }

    /// Creates or replaces a policy, and returns whether it is new.
    pub fn put_policy(&self, vhost: &str, policy: CheckedPolicy) -> Result<bool, Error> {
        let mut core = self.engine.lock();
        let namespace = core.find_namespace(vhost)?;
        core.put_policy(namespace, policy)
    }

    /// Deletes a policy that exists.
    pub fn delete_policy(&self, vhost: &str, kind: PolicyKind, name: &str) -> Result<(), Error> {
        let mut core = self.engine.lock();
        let namespace = core.find_namespace(vhost)?;
        core.delete_policy(namespace, kind, name)
    }

    /// Waits until every name is under the policies as they are now.
    pub async fn policies_applied(&self) {
        while self.engine.lock().spread_policies() {
            tokio::task::yield_now().await;
        }
    }
}
