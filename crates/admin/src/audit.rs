//! Writes the audit, and shows each user their part of it.

use std::collections::BTreeSet;

use axum::routing::get;
use axum::{Json, Router};
use junctionmq_core::{Act, Actor, AuditEntry, Trail};
use junctionmq_message::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{Caller, Tag};
use crate::extract::Query;
use crate::list::Listing;
use crate::{ApiResult, App, blocking, json};

/// The kinds of object whose entries only administrators see, since only they can list the objects.
const ACCESS_KINDS: [&str; 6] = ["user", "permission", "topic_permission", "access_key", "vhost", "limit"];

pub fn routes() -> Router<App> {
    Router::new().route("/api/audit", get(list))
}

impl Caller {
    /// Records a change that the user has made, and waits until both are on disk. `action` is the kind of object and a
    /// verb, as in `queue.purge`. `detail` is an object or null, and holds no secret.
    pub async fn audit(&self, action: &str, vhost: Option<&str>, object: &str, detail: Value) -> ApiResult<()> {
        let restricted = vhost.is_none() || action.split('.').next().is_some_and(|kind| ACCESS_KINDS.contains(&kind));
        self.operator().audit(Act {
            trail: if restricted { Trail::Access } else { Trail::Operators },
            actor: Actor { user: self.user().into(), address: self.client.peer().to_string(), protocol: "HTTP".into() },
            action: action.to_owned(),
            namespace: vhost.map(str::to_owned),
            object: object.to_owned(),
            detail: json::to_table(detail).unwrap_or_else(|_| [("truncated", true)].into()),
        });
        Ok(self.operator().committed().await?)
    }

    /// The same for a request that may have found its work done, and then only waits for the disk.
    pub async fn audit_if(
        &self,
        changed: bool,
        action: &str,
        vhost: &str,
        object: &str,
        detail: Value,
    ) -> ApiResult<()> {
        if changed {
            self.audit(action, Some(vhost), object, detail).await
        } else {
            Ok(self.operator().committed().await?)
        }
    }
}

#[derive(Deserialize)]
struct Filter {
    vhost: Option<String>,
    user: Option<String>,
    action: Option<String>,
    #[serde(default)]
    name: String,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

impl Filter {
    /// `self.name` must be in lower case. An empty parameter filters nothing, as a form sends those.
    fn takes(&self, AuditEntry { time, act, .. }: &AuditEntry) -> bool {
        let passes = |wanted: &Option<String>, test: &dyn Fn(&str) -> bool| {
            wanted.as_deref().is_none_or(|wanted| wanted.is_empty() || test(wanted))
        };
        (self.since.unwrap_or(0)..=self.until.unwrap_or(Timestamp::MAX)).contains(time)
            && passes(&self.vhost, &|vhost| act.namespace.as_deref() == Some(vhost))
            && passes(&self.user, &|user| act.actor.user == user)
            && passes(&self.action, &|action| act.action == action || act.action.split('.').any(|half| half == action))
            && (self.name.is_empty() || act.object.to_lowercase().contains(&self.name))
    }
}

/// The entries that one user may see. They must be offered newest first.
struct Sight {
    /// `None` for an administrator.
    vhosts: Option<BTreeSet<String>>,
}

impl Sight {
    fn sees(&mut self, act: &Act) -> bool {
        let Some(vhosts) = &mut self.vhosts else { return true };
        // What came before belongs to an earlier vhost of the same name.
        if act.action == "vhost.delete" {
            vhosts.remove(&act.object);
        }
        act.trail != Trail::Access && act.namespace.as_ref().is_some_and(|vhost| vhosts.contains(vhost))
    }
}

async fn list(caller: Caller, listing: Listing, Query(mut filter): Query<Filter>) -> ApiResult<Json<Value>> {
    let vhosts = (!caller.has(Tag::Administrator)).then(|| caller.vhosts(None)).transpose()?;
    let mut sight = Sight { vhosts: vhosts.map(BTreeSet::from_iter) };
    let (page, page_size) = listing.page();
    filter.name = filter.name.to_lowercase();
    blocking(move || {
        let (mut items, mut filtered, mut total) = (Vec::new(), 0usize, 0usize);
        let read = caller.operator().read_audit(|entry| {
            if sight.sees(&entry.act) {
                total += 1;
                if filter.takes(&entry) {
                    items.extend((filtered / page_size + 1 == page).then(|| render(&caller, entry)));
                    filtered += 1;
                }
            }
        });
        read?;
        Ok(Json(listing.paged(items, filtered, total)))
    })
    .await
}

fn render(caller: &Caller, AuditEntry { id, time, act }: AuditEntry) -> Value {
    let shows_address = act.actor.user == caller.user() || caller.has(Tag::Monitoring);
    json!({
        "id": id,
        "time": time,
        "user": act.actor.user,
        "address": shows_address.then_some(act.actor.address),
        "protocol": act.actor.protocol,
        "action": act.action,
        "vhost": act.namespace,
        "object": act.object,
        "detail": json::of_table(&act.detail),
    })
}
