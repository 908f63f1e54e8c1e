//! Finds the sections of both forms, and reads each into a broker and its entries.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::keys::{self, ADDRESS, Draft, ENTRY, Key, SECTION, STRUCTURE, WITHOUT_EFFECT, is_among};
use super::properties::{Properties, Property, normal};
use super::yaml::{Node, Value};
use super::{Address, Broker, Config, Entry, Fault, Kind, TlsFiles};
use crate::backend::Tls;
use crate::{ErrorKind, Result};

/// The sections under `guzt.mq`. The last two are ours.
const JAVA_SECTIONS: [(&str, Kind); 5] = [
    ("amqp.rabbitmq", Kind::RabbitMq),
    ("apache.rocketmq", Kind::RocketMq),
    ("aliyun.rocketmq", Kind::Aliyun),
    ("apache.activemq", Kind::ActiveMq),
    ("embedded", Kind::Embedded),
];

/// The properties of one section or entry, with their keys in [`normal`] spelling.
type Items<'a> = Vec<(String, Property<'a>)>;

pub fn read_all(file: &Properties<'_>) -> Result<Config> {
    let (mut config, mut has_broker) = (Config::default(), false);
    for (kind, items) in java_sections(file)?.into_iter().chain(native_sections(file)?) {
        let section = Section { file, items };
        if section.is_enabled(kind.is_none())? {
            section.read(kind, &mut config)?;
            has_broker = true;
        }
    }
    let refusal = "no broker is configured: add a `junctionmq` section, or set `enable: true` in one under `guzt.mq`";
    if has_broker { Ok(config) } else { Err(ErrorKind::Config.because(refusal)) }
}

fn java_sections<'a>(file: &Properties<'a>) -> Result<Vec<(Option<Kind>, Items<'a>)>, Fault> {
    let mut sections = JAVA_SECTIONS.map(|(_, kind)| (Some(kind), Items::new()));
    for (path, property) in file.under("guzt.mq.").filter(|(_, property)| !matches!(property.node.value, Value::Null)) {
        let within =
            |(place, (name, _)): (usize, &(&str, Kind))| Some((place, path.strip_prefix(name)?.strip_prefix('.')?));
        let Some((place, key)) = JAVA_SECTIONS.iter().enumerate().find_map(within) else {
            let names = JAVA_SECTIONS.map(|(name, _)| name).join(", ");
            return Err(property.fault(format_args!("is at guzt.mq.{path}, which is in none of the sections {names}")));
        };
        sections[place].1.push((key.to_owned(), property));
    }
    Ok(sections.into())
}

/// `junctionmq` is one section, or a list of them.
fn native_sections<'a>(file: &Properties<'a>) -> Result<Vec<(Option<Kind>, Items<'a>)>, Fault> {
    let mut sections = vec![(None, file.under("junctionmq.").map(|(key, item)| (key.to_owned(), item)).collect())];
    if let Some(root) = file.get("junctionmq") {
        let nodes = if let Value::List(nodes) = &root.node.value { nodes } else { std::slice::from_ref(root.node) };
        for node in nodes {
            sections.push((None, items(root, node)?));
        }
    }
    Ok(sections)
}

fn items<'a>(parent: Property<'_>, node: &'a Node) -> Result<Items<'a>, Fault> {
    match &node.value {
        Value::Null => Ok(Items::new()),
        Value::Map(pairs) => Ok(pairs.iter().map(|pair| (normal(&pair.key), pair.into())).collect()),
        _ => Err(Property { line: node.line, ..parent }.fault("must hold keys with values, each as `key: value`")),
    }
}

struct Section<'a> {
    file: &'a Properties<'a>,
    items: Items<'a>,
}

impl<'a> Section<'a> {
    fn find(&self, names: &[&str]) -> Result<Option<Property<'a>>, Fault> {
        let mut found = self.items.iter().filter(|(key, _)| is_among(key, names)).map(|(_, property)| *property);
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(repeats(second, first)),
            (first, _) => Ok(first),
        }
    }

    fn value<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, Fault> {
        let Some(property) = self.find(&[name])? else { return Ok(None) };
        self.file.text(property)?.map(|text| parse(&text).map_err(|cause| property.fault(cause))).transpose()
    }

    /// A fault of the whole section is reported at its first line.
    fn fault(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::new(self.items.iter().map(|(_, property)| property.line).min().unwrap_or(1), cause)
    }

    /// Nothing else of a section that is switched off is read, so its variables need not be set.
    fn is_enabled(&self, by_default: bool) -> Result<bool, Fault> {
        let enabled = self.value("enable", keys::flag)?;
        if enabled.is_none() {
            self.check_keys(true)?;
        }
        Ok(!self.items.is_empty() && enabled.unwrap_or(by_default))
    }

    fn check_keys(&self, is_section: bool) -> Result<(), Fault> {
        let mut known: Vec<_> = keys::names(ENTRY).chain(WITHOUT_EFFECT.iter().copied()).collect();
        if is_section {
            known.extend(keys::names(SECTION).chain([ADDRESS, STRUCTURE].concat()));
        }
        match self.items.iter().find(|(key, _)| !is_among(key, &known)) {
            None => Ok(()),
            Some((key, property)) => Err(property.fault(match key.rsplit_once('.') {
                Some((parent, _)) => format!("is under `{parent}`, which holds no keys"),
                None if keys::names(SECTION).chain(ADDRESS.iter().copied()).any(|name| is_among(key, &[name])) => {
                    "belongs to the broker's section, not to one of its entries".into()
                }
                None if key.contains(':') => "needs a space after its colon".into(),
                None => keys::unknown(key, known),
            })),
        }
    }

    /// An empty value leaves the default, as in Spring.
    fn apply<T>(&self, keys: &[Key<T>], target: &mut T) -> Result<(), Fault> {
        for (names, set) in keys {
            let Some(property) = self.find(names)? else { continue };
            if let Some(text) = self.file.text(property)?.filter(|text| !text.is_empty()) {
                set(target, &text).map_err(|cause| property.fault(cause))?;
            }
        }
        Ok(())
    }

    fn read(&self, kind: Option<Kind>, config: &mut Config) -> Result<(), Fault> {
        self.check_keys(true)?;
        let named = self.value("broker", |text| keys::choice(text, &Kind::ALL))?;
        let kind =
            kind.or(named).ok_or_else(|| self.fault("the section needs the key `broker`, such as `rabbitmq`"))?;
        if !kind.is_built() {
            return Err(
                self.fault(format_args!("this broker needs the cargo feature `{}` of junctionmq-client", kind.name()))
            );
        }
        let mut defaults = Entry::new(Arc::new(self.broker(kind)?));
        self.apply(ENTRY, &mut defaults)?;
        self.entries("publishers", &defaults, &mut config.publishers)?;
        self.entries("subscribers", &defaults, &mut config.subscribers)
    }

    fn broker(&self, kind: Kind) -> Result<Broker, Fault> {
        let mut draft = Draft { broker: Broker::new(kind), port: None, tls: None, tls_files: TlsFiles::default() };
        self.apply(SECTION, &mut draft)?;
        let Draft { mut broker, port, tls, tls_files } = draft;
        let address = self.find(ADDRESS)?;
        let texts = address.map_or(Ok(Vec::new()), |address| self.file.list(address))?;
        let texts: Vec<_> =
            texts.iter().map(|text| if kind == Kind::ActiveMq { without_options(text) } else { text }).collect();
        let has_tls =
            tls.unwrap_or(tls_files != TlsFiles::default()) || texts.iter().any(|text| text.starts_with("ssl://"));
        let port = port.unwrap_or(kind.default_port(has_tls));
        for (text, property) in texts.iter().zip(address.iter().cycle()) {
            let refusal = || property.fault("must be HOST or HOST:PORT, with commas between several");
            broker.addresses.push(Address::parse(without_scheme(text, kind), port).ok_or_else(refusal)?);
        }
        if kind == Kind::Aliyun {
            let first = broker.addresses.first().filter(|_| broker.user.is_some() && broker.password.is_some());
            let refusal = "Alibaba Cloud needs `name-server-addr`, `access-key-id` and `access-key-secret`";
            let instance = instance_in(&first.ok_or_else(|| self.fault(refusal))?.host).map(str::to_owned);
            broker.namespace = broker.namespace.or(instance);
        } else if broker.addresses.is_empty() {
            broker.addresses.push(Address { host: "localhost".into(), port });
        }
        if kind.is_rocketmq() && broker.user.is_some() != broker.password.is_some() {
            return Err(self.fault("`access-key-id` and `access-key-secret` go together"));
        }
        if has_tls && kind != Kind::Embedded {
            let blame = |(key, cause): (&str, String)| match self.find(&[key]) {
                Ok(Some(property)) => property.fault(cause),
                _ => self.fault(format_args!("`{key}` {cause}")),
            };
            broker.tls = Some(Tls::new(&tls_files).map_err(blame)?);
        }
        Ok(broker)
    }

    /// Entries are a list in which each has a `beanName`, or a map from their names.
    fn entries(&self, list: &str, defaults: &Entry, all: &mut BTreeMap<String, Arc<Entry>>) -> Result<(), Fault> {
        let Some(parent) = self.find(&[list])? else { return Ok(()) };
        let written: Vec<(usize, Option<String>, Items<'_>)> = match &parent.node.value {
            Value::Null => Vec::new(),
            Value::Text(_) => return Err(parent.fault("must be a list of entries, or a map from their names")),
            Value::Map(pairs) => {
                let entry = |pair: Property<'a>| Ok((pair.line, Some(pair.key.to_owned()), items(pair, pair.node)?));
                pairs.iter().map(|pair| entry(pair.into())).collect::<Result<_, Fault>>()?
            }
            Value::List(nodes) => {
                let entry = |node: &'a Node| match node.value {
                    Value::Text(_) => Ok((node.line, self.file.text(Property { node, ..parent })?, Items::new())),
                    _ => Ok((node.line, None, items(parent, node)?)),
                };
                nodes.iter().map(entry).collect::<Result<_, Fault>>()?
            }
        };
        let mut lines = HashMap::new();
        for (line, name, items) in written {
            let fault = |cause: String| Fault::new(line, format_args!("an entry of `{list}` {cause}"));
            let mut entry = Entry { name: name.unwrap_or_default(), ..defaults.clone() };
            let own = Section { file: self.file, items };
            own.check_keys(false)?;
            own.apply(ENTRY, &mut entry)?;
            if entry.name.is_empty() {
                return Err(fault("has no `beanName`".into()));
            } else if entry.group.is_empty() {
                entry.group.clone_from(&entry.name);
            }
            check_names(&entry).map_err(fault)?;
            let (name, earlier) = (entry.name.clone(), lines.insert(entry.name.clone(), line));
            if all.insert(name.clone(), Arc::new(entry)).is_some() {
                let place = earlier.map_or("in another section".into(), |line| format!("on line {line}"));
                return Err(fault(format!("is called {name:?}, like the one {place}")));
            }
        }
        Ok(())
    }
}

fn repeats(second: Property<'_>, first: Property<'_>) -> Fault {
    let (first, second) = if first.line <= second.line { (first, second) } else { (second, first) };
    second.fault(format_args!("is already set by `{}` on line {}", first.key, first.line))
}

/// The names of a group's other queues are made from these two, and must fit 255 bytes.
fn check_names(entry: &Entry) -> Result<(), String> {
    match entry.broker.kind.fault_in_name(&entry.group, true) {
        Some(fault) => Err(format!("has a `groupId` that {fault}")),
        None if entry.group.len() + entry.exchange.len() > 220 => {
            Err("has a `groupId` and an `exchangeName` of more than 220 bytes together".into())
        }
        None => Ok(()),
    }
}

/// ActiveMQ's clients write several addresses as `failover:(A,B)?options`. The options are their own.
fn without_options(address: &str) -> &str {
    let address = address.split_once('?').map_or(address, |(address, _)| address);
    address.trim_start_matches("failover:").trim_matches(['(', ')'])
}

/// Alibaba's endpoints are written as web addresses, though even `https://` means plain remoting there.
fn without_scheme(address: &str, kind: Kind) -> &str {
    match address.split_once("://") {
        Some(("tcp" | "nio" | "ssl", rest)) => rest,
        Some(("http" | "https", rest)) if kind.is_rocketmq() => rest.trim_end_matches('/'),
        _ => address,
    }
}

/// The namespace that the first label of an Alibaba Cloud 4.x endpoint names: `MQ_INST_<a>_<b>`.
fn instance_in(host: &str) -> Option<&str> {
    let (label, _) = host.split_once('.')?;
    let (account, instance) = label.strip_prefix("MQ_INST_")?.split_once('_')?;
    (!account.is_empty() && !instance.is_empty()).then_some(label)
}
