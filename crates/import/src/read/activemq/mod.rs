//! An `activemq.xml`, with the files that it refers to.

mod placeholders;
mod rights;
mod settings;
mod users;
mod xml;

use std::collections::BTreeSet;

use super::{File, Plan, ReadError, Source, Variables};
use crate::definitions::{Exchange, Queue};
use placeholders::Placeholders;
use xml::Element;

/// The most files that `<import>` brings in.
const MAX_FILES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Queue,
    Topic,
}

impl Kind {
    const BOTH: [Self; 2] = [Self::Queue, Self::Topic];

    fn word(self) -> &'static str {
        ["queue", "topic"][self as usize]
    }
}

/// The `<broker>`, and what its text refers to.
struct Broker<'a> {
    element: &'a Element,
    /// The root of each file.
    roots: &'a [Element],
    placeholders: &'a Placeholders<'a>,
}

pub fn read(file: &File, variables: &Variables) -> Result<Plan, ReadError> {
    let mut plan = Plan::new(Source::ActiveMQ);
    let mut placeholders = Placeholders::new(file.folder(), variables);
    let roots = read_files(file, &mut placeholders, &mut plan)?;
    let mut brokers = roots.iter().flat_map(|root| root.named("broker"));
    let element = brokers.next().ok_or_else(|| {
        let is_artemis = roots[0].name == "configuration";
        let cause =
            if is_artemis { "this is Artemis's, and only ActiveMQ Classic's is read" } else { "there is no <broker>" };
        file.error(Some(1), cause)
    })?;
    for other in brokers {
        let name = other.attribute("brokerName").unwrap_or_default();
        plan.leave_out(format!("the further broker {name:?}"), "import it from a file of its own, with --namespace");
    }
    let broker = Broker { element, roots: &roots, placeholders: &placeholders };
    let destinations = destinations(&broker, &mut plan);
    for (kind, name) in &destinations {
        match kind {
            Kind::Queue => plan.definitions.queues.push(Queue::implicit(name)),
            Kind::Topic => plan.definitions.exchanges.push(Exchange::implicit(name)),
        }
    }
    let accounts = users::read(&broker, &mut plan)?;
    rights::grant(&broker, &accounts, &destinations, &mut plan);
    settings::list(&broker, &mut plan);
    Ok(plan)
}

fn read_files(first: &File, placeholders: &mut Placeholders<'_>, plan: &mut Plan) -> Result<Vec<Element>, ReadError> {
    let (mut roots, mut seen) = (vec![Element::parse(first)?], BTreeSet::from([first.path.canonicalize().ok()]));
    let mut next = 0;
    while let Some(root) = roots.get(next) {
        placeholders.load(root, plan)?;
        let resources: Vec<_> =
            root.named("import").filter_map(|import| import.attribute("resource")).map(String::from).collect();
        for resource in resources {
            if resource.contains("jetty") {
                plan.leave_out(format!("{resource}, the web console"), "the console is built in, on port 15672");
            } else if let Some(file) = placeholders.open(&resource)? {
                if seen.insert(file.path.canonicalize().ok()) {
                    roots.push(Element::parse(&file)?);
                }
            } else {
                plan.leave_out(format!("the imported file {resource}, which is missing"), "put it beside activemq.xml");
            }
            if roots.len() > MAX_FILES {
                return Err(first.error(None, format_args!("it imports more than {MAX_FILES} files")));
            }
        }
        next += 1;
    }
    Ok(roots)
}

/// The destinations that the broker creates at its start.
fn destinations(broker: &Broker<'_>, plan: &mut Plan) -> BTreeSet<(Kind, String)> {
    let mut found = BTreeSet::new();
    for element in broker.section("destinations").flat_map(Element::all) {
        let Some(kind) = Kind::BOTH.into_iter().find(|kind| element.is(kind.word())) else { continue };
        let written = element.setting("physicalName").or(element.setting("name")).unwrap_or_default();
        let Some(list) = broker.resolve(written, &format!("{} {written:?}", kind.word()), plan) else { continue };
        let (list, options) = list.split_once('?').unwrap_or((&list, ""));
        if !options.is_empty() {
            let what = format!("the options of {} {list:?}", kind.word());
            plan.leave_out(what, "clients give options in their own destination names");
        }
        for name in names(list) {
            if name.split('.').any(|word| word == "*" || word == ">") {
                plan.leave_out(
                    format!("the wildcard {} {name:?}", kind.word()),
                    "each name is created by its first use",
                );
            } else {
                found.insert((kind, name.to_owned()));
            }
        }
    }
    found
}

/// The items of a list with commas.
fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

impl<'a> Broker<'a> {
    /// What a part of the broker holds, with each reference to a bean replaced by the bean.
    fn section(&self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        let within =
            self.element.children.iter().filter(move |child| child.name == name).flat_map(|child| &child.children);
        let referred = self.element.attribute(name).into_iter().flat_map(names).filter_map(|id| self.bean(id));
        within.map(|element| self.follow(element)).chain(referred)
    }

    fn follow(&self, element: &'a Element) -> &'a Element {
        let id = element.attribute("bean").or(element.attribute("local")).filter(|_| element.name == "ref");
        id.and_then(|id| self.bean(id)).unwrap_or(element)
    }

    fn bean(&self, reference: &str) -> Option<&'a Element> {
        let id = reference.trim_start_matches('#');
        self.roots.iter().flat_map(Element::all).find(|element| element.attribute("id") == Some(id))
    }

    /// Replaces the placeholders in a text that belongs to `subject`, or lists the subject as left out.
    fn resolve(&self, text: &str, subject: &str, plan: &mut Plan) -> Option<String> {
        let resolved = self.placeholders.resolve(text).map_err(|name| {
            let instead = format!("set {name} in the environment or a properties file, and import again");
            plan.leave_out(format!("{subject}: the placeholder ${{{name}}} is unresolved"), instead);
        });
        resolved.ok()
    }

    /// A text for a note: resolved if it can be.
    fn shown(&self, text: &str) -> String {
        self.placeholders.resolve(text).unwrap_or_else(|_| text.into())
    }
}
