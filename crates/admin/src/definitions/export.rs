//! Writes out what the broker has as definitions. Messages, access keys and what ends with a connection are left out.

use std::collections::BTreeSet;

use junctionmq_core::{Limited, Operator, PolicyKind, QueueReport, Source};
use junctionmq_import::definitions::{
    self as out, Definitions, DestinationType, OPERATOR_POLICY, Object, Parameter, Place, SelectorDialect, VHOST_LIMITS,
};
use junctionmq_jms::Durable;
use junctionmq_message::Table;
use junctionmq_selector::Dialect;
use serde_json::{Value, json};

use crate::access::{limits, permissions, users, vhosts};
use crate::auth::Caller;
use crate::node::{RABBITMQ_VERSION, VERSION};
use crate::{ApiResult, json, policies, queues};

fn object(table: &Table) -> Object {
    table.iter().map(|(name, value)| (name.to_owned(), value.to_json())).collect()
}

/// Those of one vhost, or of the whole broker with its users.
pub fn definitions(caller: &Caller, only: Option<String>) -> ApiResult<Value> {
    let (operator, mut all) = (caller.operator(), Definitions::default());
    let names = caller.vhosts(only.clone())?;
    for vhost in &names {
        let place = only.is_none().then(|| vhost.clone());
        add_settings(&operator, vhost, &place, &mut all)?;
        add_routing(&operator, vhost, &place, &mut all);
        add_topics(&operator, vhost, &place, &mut all)?;
    }
    let mut document = json!(all);
    json::extend(
        &mut document,
        json!({
            "rabbit_version": RABBITMQ_VERSION,
            "rabbitmq_version": RABBITMQ_VERSION,
            "product_name": "JunctionMQ",
            "product_version": VERSION,
        }),
    );
    if only.is_none() {
        json::extend(&mut document, access(&operator, &names)?);
    } else if let Some(members) = document.as_object_mut() {
        members.retain(|name, _| !["users", "vhosts", "permissions", "topic_permissions"].contains(&name.as_str()));
    }
    Ok(document)
}

fn access(operator: &Operator, names: &[String]) -> ApiResult<Value> {
    let stored = operator.users().into_iter().filter(|user| user.source == Source::Stored);
    let given = operator.permissions(None, None)?.into_iter().filter(|it| !it.is_implied);
    let for_topics = operator.topic_permissions(None, None)?;
    let vhost = |name: &String| Ok(json!({ "name": name, "metadata": vhosts::metadata(&operator.namespace(name)?) }));
    Ok(json!({
        "users": stored.map(|user| users::definition(operator, &user)).collect::<Value>(),
        "vhosts": names.iter().map(vhost).collect::<ApiResult<Value>>()?,
        "permissions": given.map(|it| permissions::render(&it)).collect::<Value>(),
        "topic_permissions": for_topics.iter().map(permissions::render_topic).collect::<Value>(),
    }))
}

fn add_settings(operator: &Operator, vhost: &str, place: &Place, all: &mut Definitions) -> ApiResult<()> {
    let parameter = |component: &str, name: &str, value| Parameter {
        vhost: place.clone(),
        component: component.into(),
        name: name.into(),
        value,
    };
    let limits = operator.limits(Limited::Namespace(vhost))?;
    all.parameters.extend((!limits.is_empty()).then(|| parameter(VHOST_LIMITS, "limits", limits::render(&limits))));
    let ceilings = operator.policies(vhost, PolicyKind::Operator)?;
    all.parameters
        .extend(ceilings.iter().map(|policy| parameter(OPERATOR_POLICY, &policy.name, policies::rules(policy))));
    all.policies.extend(operator.policies(vhost, PolicyKind::Regular)?.into_iter().map(|policy| out::Policy {
        vhost: place.clone(),
        apply_to: Some(policy.apply_to.name().into()),
        definition: object(&policy.definition),
        name: policy.name,
        pattern: policy.pattern,
        priority: policy.priority,
    }));
    Ok(())
}

fn add_routing(operator: &Operator, vhost: &str, place: &Place, all: &mut Definitions) {
    let (mut queues, mut exchanges) = (BTreeSet::new(), BTreeSet::new());
    for queue in operator.queue_reports(vhost, None, u64::MAX) {
        if let Some(subscription) = durable_subscription(&queue, place) {
            all.durable_subscriptions.push(subscription);
        } else if !queue.spec.exclusive && !queue.name.starts_with("amq.") {
            all.queues.push(out::Queue {
                vhost: place.clone(),
                name: queue.name.to_string(),
                durable: queue.spec.durable,
                auto_delete: queue.spec.auto_delete,
                arguments: queues::arguments(&queue).as_object().cloned().unwrap_or_default(),
                kind: None,
                implicit: queue.spec.is_implicit(),
                jms_defaults: queue.spec.has_jms_defaults() && !queue.spec.is_implicit(),
            });
            queues.insert(queue.name);
        }
    }
    for exchange in
        operator.exchange_reports(vhost, None, u64::MAX).into_iter().filter(|exchange| !exchange.spec.temporary)
    {
        let (name, spec) = (exchange.name, exchange.spec);
        all.exchanges.extend((!name.is_empty() && !name.starts_with("amq.")).then(|| out::Exchange {
            vhost: place.clone(),
            name: name.to_string(),
            kind: spec.kind.clone(),
            durable: spec.durable,
            auto_delete: spec.auto_delete,
            internal: spec.internal,
            arguments: object(&spec.arguments),
            implicit: spec.is_implicit(),
        }));
        exchanges.insert(name);
    }
    let mut bindings = operator.bindings_from(vhost, None);
    bindings.retain(|it| {
        exchanges.contains(&it.source) && if it.to_queue { &queues } else { &exchanges }.contains(&it.destination)
    });
    bindings.sort_by(|a, b| (&a.source, &a.destination, &a.key).cmp(&(&b.source, &b.destination, &b.key)));
    all.bindings.extend(bindings.into_iter().map(|binding| out::Binding {
        vhost: place.clone(),
        source: binding.source.to_string(),
        destination: binding.destination.to_string(),
        destination_type: if binding.to_queue { DestinationType::Queue } else { DestinationType::Exchange },
        arguments: object(&binding.arguments),
        routing_key: binding.key,
    }));
}

fn durable_subscription(queue: &QueueReport, place: &Place) -> Option<out::DurableSubscription> {
    let ((client_id, name), subscription) = (Durable::of_queue(&queue.name)?, queue.subscription.as_ref()?);
    let is_stomp = subscription.selector.as_ref().is_some_and(|selector| selector.dialect() == Dialect::Stomp);
    Some(out::DurableSubscription {
        vhost: place.clone(),
        client_id,
        name: name.into(),
        topics: subscription.topics.clone(),
        selector: subscription.selector.as_ref().map(|selector| selector.text().into()),
        selector_dialect: if is_stomp { SelectorDialect::Stomp } else { SelectorDialect::Jms },
    })
}

fn add_topics(operator: &Operator, vhost: &str, place: &Place, all: &mut Definitions) -> ApiResult<()> {
    let mut session = operator.session::<()>(vhost)?;
    let (topics, groups) = {
        let mut core = session.lock();
        (core.topics(), core.groups())
    };
    for name in topics {
        all.topics.extend(session.lock().topic(&name).map(|spec| out::Topic {
            vhost: place.clone(),
            name: name.to_string(),
            read_queues: spec.read_partitions,
            write_queues: spec.write_partitions,
            readable: spec.readable,
            writable: spec.writable,
            max_age_ms: spec.max_age.map(|age| age.as_millis() as u64),
            max_bytes: spec.max_bytes,
            attributes: object(&spec.attributes),
        }));
    }
    for name in groups {
        let mut core = session.lock();
        let topics = core.topics_of_group(&name).iter().map(|topic| topic.to_string()).collect();
        all.groups.extend(core.group(&name).map(|settings| out::Group {
            vhost: place.clone(),
            name: name.to_string(),
            settings: object(settings),
            topics,
        }));
    }
    Ok(())
}
