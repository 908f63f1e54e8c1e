//! Turns the rights of groups, by wildcard and kind of destination, into each user's three patterns of names.
//!
//! A pattern sees a name and not its kind. Where the file shows that a name belongs to the other kind, the pattern
//! leaves it out. What remains open is warned of.

use std::collections::BTreeSet;

use super::users::Accounts;
use super::xml::Element;
use super::{Broker, Kind, names};
use crate::definitions::Permission;
use crate::read::{Plan, literal};

/// ActiveMQ's words for configure, write and read.
const RIGHTS: [&str; 3] = ["admin", "write", "read"];
const ADVISORIES: &str = "ActiveMQ.Advisory.>";

type Destination = (Kind, String);
type Groups = BTreeSet<String>;

struct Entry {
    destination: Destination,
    /// For each of [`RIGHTS`].
    groups: [Groups; 3],
}

pub fn grant(broker: &Broker<'_>, accounts: &Accounts, declared: &BTreeSet<Destination>, plan: &mut Plan) {
    let plugin = broker.section("plugins").find(|plugin| plugin.is("authorizationPlugin"));
    let entries = plugin.map(|plugin| entries(broker, plugin, accounts, plan));
    let own = broker.section("plugins").filter(|plugin| {
        plugin.name == "bean"
            && !plugin.attribute("class").is_some_and(|class| class.starts_with("org.apache.activemq."))
    });
    for plugin in own.filter(|_| !accounts.is_empty()) {
        plan.warn(format!("whatever the plugin {} forbids is not forbidden here", plugin.kind()));
    }
    let mut crossing = Vec::new();
    for (user, groups) in accounts {
        let [configure, write, read] = [0, 1, 2].map(|right| {
            let Some(entries) = &entries else { return ".*".into() };
            let granted = entries.iter().filter(|entry| includes(&entry.groups[right], groups));
            let granted: BTreeSet<_> = granted.map(|entry| &entry.destination).collect();
            if granted.iter().any(|(kind, name)| !is_granted(&granted, other(*kind), name)) {
                crossing.push(user.as_str());
            }
            pattern(&granted, entries, declared)
        });
        plan.definitions.permissions.push(Permission { user: user.clone(), vhost: None, configure, write, read });
    }
    crossing.dedup();
    if !crossing.is_empty() {
        plan.warn(format!(
            "rights go by name, not by kind: what {} may do with a queue they may do with a topic of that name, and the \
             reverse, apart from the names that the file gives to the other kind",
            crossing.join(", ")
        ));
    }
}

fn includes(allowed: &Groups, groups: &Groups) -> bool {
    allowed.contains("*") || !allowed.is_disjoint(groups)
}

fn other(kind: Kind) -> Kind {
    if kind == Kind::Queue { Kind::Topic } else { Kind::Queue }
}

fn entries(broker: &Broker<'_>, plugin: &Element, accounts: &Accounts, plan: &mut Plan) -> Vec<Entry> {
    let referred = plugin.attribute("map").and_then(|id| broker.bean(id));
    let elements = || {
        referred.unwrap_or(plugin).all().flat_map(|element| {
            let followed = broker.follow(element);
            if std::ptr::eq(followed, element) { vec![element] } else { followed.all().collect() }
        })
    };
    if !elements().any(|element| element.is("authorizationMap")) {
        let instead = "the users get no rights; give them with `junctionmq users`";
        plan.leave_out("the rights of authorizationPlugin, which are not in an <authorizationMap>", instead);
    }
    let mut entries = Vec::new();
    for element in
        elements().filter(|element| element.is("authorizationEntry") || element.is("tempDestinationAuthorizationEntry"))
    {
        // An entry that cannot be resolved grants nothing.
        let mut list = |name| {
            let text = broker.resolve(element.setting(name).unwrap_or_default(), "an authorizationEntry", plan);
            names(&text.unwrap_or_default()).map(String::from).collect::<BTreeSet<_>>()
        };
        let groups = RIGHTS.map(&mut list);
        let destinations = Kind::BOTH.map(|kind| list(kind.word()).into_iter().map(move |name| (kind, name)));
        let destinations = destinations.into_iter().flatten().filter(|(_, name)| !covers(ADVISORIES, name));
        entries.extend(destinations.map(|destination| Entry { destination, groups: groups.clone() }));
        let is_temporary = element.is("tempDestinationAuthorizationEntry") && !element.attributes.is_empty();
        let keeps_out = |member_of| !groups.iter().all(|allowed| includes(allowed, member_of));
        if is_temporary && accounts.values().any(keeps_out) {
            plan.warn("every user may use temporary destinations, whatever tempDestinationAuthorizationEntry said");
        }
    }
    entries
}

/// Whether every name that the wildcard `inner` stands for is matched by `outer`.
fn covers(outer: &str, inner: &str) -> bool {
    let mut inner = inner.split('.');
    for word in outer.split('.') {
        match (word, inner.next()) {
            (">", _) => return true,
            (_, None | Some(">")) => return false,
            (_, Some(other)) if word != "*" && word != other => return false,
            _ => {}
        }
    }
    inner.next().is_none()
}

fn is_granted(granted: &BTreeSet<&Destination>, kind: Kind, name: &str) -> bool {
    granted.iter().any(|(of, wildcard)| *of == kind && covers(wildcard, name))
}

/// A regular expression for the names that a wildcard matches. `a.>` matches `a` too.
fn expression(wildcard: &str) -> String {
    let mut out = String::new();
    for (index, word) in wildcard.split('.').enumerate() {
        match word {
            ">" => return out + if index == 0 { ".*" } else { r"(\..*)?" },
            _ if index > 0 => out += r"\.",
            _ => {}
        }
        out += &if word == "*" { "[^.]+".into() } else { literal(word) };
    }
    out
}

fn pattern(granted: &BTreeSet<&Destination>, entries: &[Entry], declared: &BTreeSet<Destination>) -> String {
    let mut alternatives = BTreeSet::new();
    for (kind, wildcard) in granted {
        let narrower = entries.iter().map(|entry| &entry.destination).filter(|(_, name)| !covers(name, wildcard));
        let is_foreign = |(of, name): &&Destination| {
            of != kind
                && covers(wildcard, name)
                && !is_granted(granted, *of, name)
                && !declared.contains(&(*kind, name.clone()))
        };
        let mut except: BTreeSet<_> =
            narrower.chain(declared).filter(is_foreign).map(|(_, name)| expression(name)).collect();
        // Write on this name lets an AMQP client send to every queue.
        if covers(wildcard, "amq.default") && !is_granted(granted, Kind::Queue, ">") {
            except.insert(literal("amq.default"));
        }
        let except = Vec::from_iter(except).join("|");
        alternatives.insert(if except.is_empty() {
            expression(wildcard)
        } else {
            format!("(?!({except})$){}", expression(wildcard))
        });
    }
    match alternatives.len() {
        0 => String::new(),
        _ if alternatives.contains(".*") => ".*".into(),
        _ => format!("^({})$", Vec::from_iter(alternatives).join("|")),
    }
}
