//! RabbitMQ's definitions, which need only to lose what JunctionMQ lacks.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{File, Plan, REPLICATED, ReadError, Source};
use crate::definitions::{Definitions, OPERATOR_POLICY, Object, Parameter, Place, VHOST_LIMITS};

/// What an export says about itself.
const HEAD: [&str; 13] = [
    "rabbit_version",
    "rabbitmq_version",
    "product_name",
    "product_version",
    "rabbitmq_definition_format",
    "original_cluster_name",
    "original_vhost_name",
    "explanation",
    "description",
    "metadata",
    "limits",
    "global_parameters",
    "$schema",
];
const ON_DISK: &str = "nothing is needed: every backlog is kept on disk";
const NO_LINKS: &str = "there are no links between brokers; a client that consumes and publishes again does the same";

/// The beginnings of policy keys that have no effect here, and what happens instead.
const IDLE_KEYS: [(&str, &str); 11] = [
    ("ha-", REPLICATED),
    ("target-group-size", REPLICATED),
    ("initial-cluster-size", REPLICATED),
    ("queue-master-locator", REPLICATED),
    ("queue-leader-locator", REPLICATED),
    ("queue-mode", ON_DISK),
    ("queue-version", ON_DISK),
    ("max-in-memory-", ON_DISK),
    ("federation-", NO_LINKS),
    ("shards-per-node", "bind several queues to an x-consistent-hash exchange"),
    ("routing-key", "bind several queues to an x-consistent-hash exchange"),
];

pub fn read(file: &File, namespace: Option<&str>) -> Result<Plan, ReadError> {
    let top: Object = file.json()?;
    let mut plan = Plan { definitions: file.json()?, ..Plan::new(Source::RabbitMQ) };
    let lists = serde_json::to_value(Definitions::default()).expect("definitions are JSON");
    if !top.keys().any(|key| lists.get(key).is_some() || key.starts_with("rabbit")) {
        return Err(file.error(Some(1), "this JSON has no users, vhosts, queues or other definitions"));
    }
    for key in top.keys().filter(|key| lists.get(key).is_none() && !HEAD.contains(&key.as_str())) {
        plan.leave_out(format!("the section {key:?}"), "definitions have no such section; check its spelling");
    }
    let globals = top.get("global_parameters").and_then(Value::as_array).into_iter().flatten();
    for global in
        globals.filter(|global| global["name"] != "internal_cluster_id" && global["value"] != Value::Array(vec![]))
    {
        plan.leave_out(format!("global parameter {}", global["name"]), "there are no global parameters");
    }
    // The export of one vhost names it only here, and only from RabbitMQ 4.1 on.
    let home = namespace.or(top.get("original_vhost_name").and_then(Value::as_str)).unwrap_or("/");
    if let Some(namespace) = namespace {
        rename_vhost(&mut plan, namespace).map_err(|cause| file.error(None, cause))?;
    }
    plan = plan.settle(home);
    leave_out_guest(&mut plan);
    strip_policies(&mut plan);
    strip_parameters(&mut plan);
    note_idle_arguments(&mut plan);
    Ok(plan)
}

/// Gives the name to the file's only vhost, or else to its `/`. Vhosts are never merged, as that would mix their rights.
fn rename_vhost(plan: &mut Plan, namespace: &str) -> Result<(), String> {
    let definitions = &mut plan.definitions;
    let mut names: BTreeSet<_> = definitions.places().filter_map(|place| place.clone()).collect();
    names.extend(definitions.vhosts.iter().map(|vhost| vhost.name.clone()));
    let old = match names.len() {
        0 => return Ok(()),
        1 => names.first().map_or("/", String::as_str),
        _ if !names.contains("/") => {
            return Err("--namespace renames the vhost \"/\", and the file has only others".into());
        }
        _ if namespace != "/" && names.contains(namespace) => {
            return Err(format!("the file has a vhost {namespace:?} already; choose another --namespace"));
        }
        _ => "/",
    };
    definitions.places().flatten().filter(|name| *name == old).for_each(|name| *name = namespace.into());
    definitions.vhosts.iter_mut().filter(|vhost| vhost.name == old).for_each(|vhost| vhost.name = namespace.into());
    if old != namespace {
        plan.warn(format!("the vhost {old:?} becomes {namespace:?}: its clients must ask for that name"));
    }
    Ok(())
}

/// RabbitMQ keeps `guest` to loopback. As a stored user it could log in from anywhere.
fn leave_out_guest(plan: &mut Plan) {
    let definitions = &mut plan.definitions;
    if definitions.users.extract_if(.., |user| user.name == "guest").count() > 0 {
        definitions.permissions.retain(|permission| permission.user != "guest");
        definitions.topic_permissions.retain(|permission| permission.user != "guest");
        let instead = "the built-in guest/guest works from loopback only, as RabbitMQ's does; for remote clients, \
                       make a user with `junctionmq users`";
        plan.leave_out("user \"guest\" and its permissions", instead);
    }
}

fn subject(kind: &str, name: &str, vhost: &Place) -> String {
    format!("{kind} {name:?} in vhost {:?}", vhost.as_deref().unwrap_or_default())
}

fn idle(key: &str) -> Option<&'static str> {
    IDLE_KEYS.iter().find(|(start, _)| key.starts_with(start)).map(|(_, instead)| *instead)
}

/// Takes the keys that have no effect out of a policy's definition. Returns whether the policy is still worth having.
fn strip_keys(plan: &mut Plan, subject: &str, definition: &mut Object) -> bool {
    let stripped: Vec<_> = definition.keys().filter_map(|key| Some((idle(key)?, key.clone()))).collect();
    definition.retain(|key, _| idle(key).is_none());
    for alike in stripped.chunk_by(|a, b| a.0 == b.0) {
        let keys: Vec<_> = alike.iter().map(|(_, key)| key.as_str()).collect();
        let rest = if definition.is_empty() { ", and so the whole policy" } else { "" };
        plan.leave_out(format!("{subject}: {}{rest}", keys.join(", ")), alike[0].0);
    }
    stripped.is_empty() || !definition.is_empty()
}

fn strip_policies(plan: &mut Plan) {
    let mut policies = std::mem::take(&mut plan.definitions.policies);
    let emptied: Vec<_> = policies
        .extract_if(.., |policy| {
            !strip_keys(plan, &subject("policy", &policy.name, &policy.vhost), &mut policy.definition)
        })
        .collect();
    for gone in emptied {
        if policies.iter().any(|policy| policy.vhost == gone.vhost && policy.priority <= gone.priority) {
            let gone = subject("policy", &gone.name, &gone.vhost);
            plan.warn(format!("without {gone}, policies of lower priority apply to the names that it matched"));
        }
    }
    plan.definitions.policies = policies;
}

fn strip_parameters(plan: &mut Plan) {
    let mut parameters = std::mem::take(&mut plan.definitions.parameters);
    parameters.retain_mut(|Parameter { vhost, component, name, value }| {
        let instead = match component.as_str() {
            VHOST_LIMITS => return true,
            OPERATOR_POLICY => {
                let definition = value.get_mut("definition").and_then(Value::as_object_mut);
                return definition.is_none_or(|keys| strip_keys(plan, &subject("operator policy", name, vhost), keys));
            }
            "shovel" | "federation-upstream" | "federation-upstream-set" => NO_LINKS,
            _ => "it belongs to a plugin of RabbitMQ's",
        };
        plan.leave_out(subject(component, name, vhost), instead);
        false
    });
    plan.definitions.parameters = parameters;
}

/// The arguments stay on their queues, since clients declare them again.
fn note_idle_arguments(plan: &mut Plan) {
    let arguments = plan.definitions.queues.iter().flat_map(|queue| queue.arguments.keys());
    let idle: BTreeSet<_> = arguments.filter_map(|key| Some((key.clone(), idle(key.strip_prefix("x-")?)?))).collect();
    for (key, instead) in idle {
        plan.leave_out(format!("the effect of the queue argument {key}"), instead);
    }
}
