//! Lists the broker's settings that definitions have no place for, each with what does the same here.
//!
//! A note shows the names of attributes, and only those values that cannot be a secret.

use super::xml::Element;
use super::{Broker, Kind, users};
use crate::read::{Plan, REPLICATED};

const ALWAYS: &str = "nothing is needed: it is always on";
const ON_DISK: &str = "nothing is needed: every backlog is kept on disk, and memory does not grow with it";
const NONE: &str = "there is no equivalent";
const FREE_DISK: &str =
    "min_free_disk blocks publishers when the disk is nearly full; the policy key max-length-bytes limits a queue";
const SHARED_DLQ: &str = "persistent dead letters go to ActiveMQ.DLQ, expired ones too, and others are dropped; the policy keys \
    dead-letter-exchange (\"\") and dead-letter-routing-key name another queue, which must exist, and take all of them";
const TLS: &str = "give a listener TLS, with tls_certificate and tls_key as PEM files";
const NOT_MOVED: &str = "messages are not moved, so drain the queues first";
const SQL_STORE: &str =
    "--store keeps all state in PostgreSQL or MySQL, and a second broker with the same one stands by";

/// What does the same as a setting or element, by a part of its name. The first that fits counts.
const EQUIVALENTS: [(&str, &str); 30] = [
    ("deadLetterStrategy", SHARED_DLQ),
    ("discardingDLQ", "the policy key dead-letter-exchange, set to an exchange with no bindings, drops dead letters"),
    ("prioritizedMessages", ALWAYS),
    ("schedulerSupport", ALWAYS),
    ("strictOrderDispatch", ALWAYS),
    (
        "pendingMessageLimit",
        "a slow subscriber's backlog goes to disk; a policy on ^jms\\.subscriber\\. with max-length limits it",
    ),
    ("prefetch", "clients set it, as in jms.prefetchPolicy.all=10 or consumer.prefetchSize"),
    ("inactive", "the policy key expires deletes an unused queue, but with its messages"),
    ("offlineDurableSubscriber", "a policy on ^jms\\.durable\\. with expires"),
    ("timeStampingBrokerPlugin", "the policy key message-ttl limits how long messages wait"),
    ("redeliveryPlugin", "the client's redelivery policy"),
    ("producerFlowControl", FREE_DISK),
    ("storeUsage", FREE_DISK),
    ("tempUsage", FREE_DISK),
    ("memory", ON_DISK),
    ("cursor", ON_DISK),
    ("pending", ON_DISK),
    ("pageSize", ON_DISK),
    ("useCache", ON_DISK),
    ("expireMessagesPeriod", "nothing is needed: messages expire on time"),
    ("subscriptionRecoveryPolicy", "use a durable subscription"),
    ("allConsumersExclusiveByDefault", "consumers ask with consumer.exclusive=true"),
    ("advisory", "only the advisories of queues and topics that come and go are sent"),
    ("jmx", "the HTTP API, the console and /metrics"),
    ("managementContext", "the HTTP API, the console and /metrics"),
    ("statistics", "the HTTP API, the console and /metrics"),
    ("logging", "`junctionmq find` shows what became of a message"),
    ("sslContext", TLS),
    ("persistent", "each message is stored as its delivery mode says"),
    ("connector", "there are no networks of brokers or bridges"),
];

fn equivalent(name: &str) -> &'static str {
    let name = name.to_lowercase();
    EQUIVALENTS.iter().find(|(part, _)| name.contains(&part.to_lowercase())).map_or(NONE, |(_, instead)| instead)
}

pub fn list(broker: &Broker<'_>, plan: &mut Plan) {
    let told_apart = ["id", "brokerName", "dataDirectory", "plugins", "start", "useShutdownHook"];
    for (name, _) in broker.element.attributes.iter().filter(|(name, _)| !told_apart.contains(&name.as_str())) {
        plan.leave_out(format!("the broker's {name}"), equivalent(name));
    }
    for section in &broker.element.children {
        let within = section.children.iter().map(|element| broker.follow(element));
        match section.name.as_str() {
            "destinations" | "shutdownHooks" => {}
            "destinationPolicy" => within.flat_map(Element::all).for_each(|entry| policy(broker, entry, plan)),
            "destinationInterceptors" => within.for_each(|interceptor| virtual_destinations(broker, interceptor, plan)),
            "persistenceAdapter" | "persistenceFactory" => within.for_each(|adapter| store(broker, adapter, plan)),
            "transportConnectors" => within.for_each(|element| connector(broker, element, plan)),
            "systemUsage" => section.all().for_each(|element| usage(broker, element, plan)),
            "plugins" | "networkConnectors" => {
                for element in
                    within.filter(|plugin| !users::is_authentication(plugin) && !plugin.is("authorizationPlugin"))
                {
                    let name = element.attribute("name").map(|name| format!(" {name:?}")).unwrap_or_default();
                    plan.leave_out(format!("{}{name}", element.kind()), equivalent(element.kind()));
                }
            }
            name => plan.leave_out(name, equivalent(name)),
        }
    }
    if broker.roots.iter().any(|root| root.named("camelContext").next().is_some()) {
        plan.leave_out("camelContext", "run the Camel routes in a process of their own, connected by tcp://");
    }
}

/// An element of a policy or limit, which has no secrets, as `name(key=value, ...)`.
fn described(broker: &Broker<'_>, element: &Element) -> String {
    let pairs: Vec<_> =
        element.attributes.iter().map(|(name, value)| format!("{name}={}", broker.shown(value))).collect();
    if pairs.is_empty() { element.kind().into() } else { format!("{}({})", element.kind(), pairs.join(", ")) }
}

/// The destination that an attribute `queue` or `topic` names.
fn target(broker: &Broker<'_>, element: &Element) -> Option<String> {
    let named = |kind: Kind| {
        element.attribute(kind.word()).or(element.attribute("physicalName").filter(|_| element.is(kind.word())))
    };
    Kind::BOTH.into_iter().find_map(|kind| Some(format!("{} {:?}", kind.word(), broker.shown(named(kind)?))))
}

fn policy(broker: &Broker<'_>, entry: &Element, plan: &mut Plan) {
    if !entry.is("policyEntry") {
        return;
    }
    let subject = format!("policyEntry for {}", target(broker, entry).unwrap_or("every destination".into()));
    for (name, value) in entry.attributes.iter().filter(|(name, _)| name != "queue" && name != "topic") {
        plan.leave_out(format!("{subject}: {name}={}", broker.shown(value)), equivalent(name));
    }
    for part in &entry.children {
        let strategy = described(broker, part.children.first().unwrap_or(part));
        plan.leave_out(format!("{subject}: {} {strategy}", part.name), equivalent(&part.name));
    }
}

fn virtual_destinations(broker: &Broker<'_>, interceptor: &Element, plan: &mut Plan) {
    if !interceptor.is("virtualDestinationInterceptor") {
        return plan.leave_out(interceptor.kind(), NONE);
    }
    for element in interceptor.children.iter().flat_map(|list| &list.children) {
        let name = broker.shown(element.setting("name").unwrap_or("VirtualTopic.>"));
        let subject = format!("{} {name:?}", element.kind());
        if element.is("virtualTopic") {
            let prefix = broker.shown(element.setting("prefix").unwrap_or("Consumer.*."));
            let is_plain = prefix == "Consumer.*." && name.starts_with("VirtualTopic.");
            let instead = if !is_plain {
                "only Consumer.NAME.VirtualTopic.T is fed by itself; bind each consumer's queue to its topic with the key #"
            } else if element.setting("selectorAware").is_some_and(|flag| broker.shown(flag) == "true") {
                "it is always on, but not selectorAware: the queue also gets what no consumer selects"
            } else {
                ALWAYS
            };
            plan.leave_out(format!("{subject} with the prefix {prefix:?}"), instead);
        } else {
            let forward = |to: &Element| {
                let selector = to.attribute("selector").map(|selector| format!(" where {selector}"));
                Some(target(broker, to)? + &selector.unwrap_or_default())
            };
            let targets: Vec<_> = element.all().filter_map(forward).collect();
            let instead = "what is sent to this name is not forwarded; send to a list such as a,b,topic://c, or to a \
                           topic that is bound to each target with the key #, and let consumers apply any selector";
            plan.leave_out(format!("{subject}, which forwards to {}", targets.join("; ")), instead);
        }
    }
}

fn store(broker: &Broker<'_>, adapter: &Element, plan: &mut Plan) {
    let kind = adapter.kind();
    if kind.to_lowercase().contains("jdbc") || adapter.attribute("dataSource").is_some() {
        let source = adapter.attribute("dataSource").and_then(|id| broker.bean(id));
        let url = source.and_then(|bean| bean.setting("url").or(bean.setting("jdbcUrl"))).map(|url| broker.shown(url));
        let database = url.as_deref().and_then(|url| url.strip_prefix("jdbc:")?.split(':').next()).unwrap_or("SQL");
        plan.leave_out(format!("the JDBC store {kind} on {database}"), format!("{NOT_MOVED}; {SQL_STORE}"));
    } else if adapter.is("replicatedLevelDB") {
        plan.leave_out(format!("the store {kind}"), format!("{NOT_MOVED}; {REPLICATED}"));
    } else {
        plan.leave_out(format!("the store {kind}"), format!("{NOT_MOVED}; the data is kept in the folder --data"));
    }
}

fn usage(broker: &Broker<'_>, element: &Element, plan: &mut Plan) {
    if !element.attributes.is_empty() {
        plan.leave_out(format!("systemUsage: {}", described(broker, element)), equivalent(&element.name));
    }
}

fn connector(broker: &Broker<'_>, element: &Element, plan: &mut Plan) {
    let uri = broker.shown(element.setting("uri").unwrap_or_default());
    let (address, options) = uri.split_once('?').unwrap_or((&uri, ""));
    let (scheme, host) = address.split_once("://").unwrap_or((address, ""));
    let host = host.rsplit('@').next().unwrap_or_default();
    let listener = |protocol| {
        let limits = [("maximumConnections", "max_connections"), ("maxFrameSize", "max_message_size")];
        let limits = limits.iter().filter(|(option, _)| options.contains(option));
        let limits: String = limits.map(|(option, setting)| format!("; {setting} for {option}")).collect();
        let tls = if scheme.contains("ssl") { format!("; {TLS}") } else { String::new() };
        format!("a listener with protocol = {protocol:?} and address = {host:?}{limits}{tls}")
    };
    let instead = match scheme.split('+').next().unwrap_or_default() {
        "tcp" | "nio" | "ssl" | "auto" => listener("auto"),
        "stomp" => listener("stomp"),
        "amqp" => "AMQP 1.0 is not spoken; port 5672 speaks AMQP 0-9-1".into(),
        "mqtt" => "MQTT is not spoken".into(),
        "ws" | "wss" => "WebSocket is not spoken".into(),
        _ => NONE.into(),
    };
    plan.leave_out(
        format!("transportConnector {:?} at {scheme}://{host}", element.attribute("name").unwrap_or(scheme)),
        instead,
    );
}
