//! A file as Spring sees it: values under dotted paths, from the documents of the active profiles, with placeholders.

use std::collections::{BTreeMap, HashMap};

use super::Fault;
use super::yaml::{Node, Pair, Value};

/// How many placeholders one value may go through, which also ends a circle of them.
const MAX_PLACEHOLDERS: usize = 64;
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_PATH_BYTES: usize = 1024;

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The spelling by which keys are compared: `user-name`, `userName` and `USER_NAME` are one key.
pub fn normal(key: &str) -> String {
    key.chars().filter(|character| !matches!(character, '-' | '_')).flat_map(char::to_lowercase).collect()
}

/// A value with the key that it was written under.
#[derive(Debug, Clone, Copy)]
pub struct Property<'a> {
    pub key: &'a str,
    pub line: usize,
    pub node: &'a Node,
}

impl<'a> From<&'a Pair> for Property<'a> {
    fn from(pair: &'a Pair) -> Self {
        Self { key: &pair.key, line: pair.line, node: &pair.node }
    }
}

impl Property<'_> {
    pub fn fault(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::new(self.line, format!("`{:.255}` {cause}", self.key))
    }
}

type Paths<'a> = BTreeMap<String, Property<'a>>;

pub struct Properties<'a> {
    /// By their paths in [`normal`] spelling.
    paths: Paths<'a>,
    variables: Variables<'a>,
}

impl<'a> Properties<'a> {
    /// A later document overrides an earlier one, key by key.
    pub fn new(documents: &'a [Node], variables: Variables<'a>) -> Result<Self, Fault> {
        let mut flat = Vec::new();
        for document in documents {
            let mut paths = Paths::new();
            flatten("", document, &mut paths)?;
            let condition = ["spring.config.activate.onprofile", "spring.profiles"].map(|key| paths.get(key).copied());
            flat.push((condition.into_iter().flatten().next(), paths));
        }
        let common = flat.iter().filter(|(condition, _)| condition.is_none()).flat_map(|(_, paths)| paths.clone());
        let common = Self { paths: common.collect(), variables };
        let active = common.active_profiles()?;
        let mut paths = Paths::new();
        for (condition, more) in flat {
            if condition.map_or(Ok(true), |condition| common.holds(condition, &active))? {
                paths.extend(more);
            }
        }
        Ok(Self { paths, variables })
    }

    fn active_profiles(&self) -> Result<Vec<String>, Fault> {
        let names = match ((self.variables)("SPRING_PROFILES_ACTIVE"), self.paths.get("spring.profiles.active")) {
            (Some(names), _) => split(&names).collect(),
            (None, Some(property)) => self.list(*property)?,
            (None, None) => Vec::new(),
        };
        Ok(if names.is_empty() { vec!["default".into()] } else { names })
    }

    fn holds(&self, condition: Property<'_>, active: &[String]) -> Result<bool, Fault> {
        let profiles = self.list(condition)?;
        if profiles.iter().any(|profile| profile.contains(['&', '|', '('])) {
            return Err(condition.fault("is an expression; list profiles with commas, each as `name` or `!name`"));
        }
        let is_active = |name: &str| active.iter().any(|profile| profile == name);
        Ok(profiles.iter().any(|name| name.strip_prefix('!').map_or(is_active(name), |name| !is_active(name))))
    }

    /// What lies under `prefix`, with the rest of each path.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, Property<'a>)> {
        let from = self.paths.range(prefix.to_owned()..);
        from.map_while(move |(path, property)| Some((path.strip_prefix(prefix)?, *property)))
    }

    pub fn get(&self, path: &str) -> Option<Property<'a>> {
        self.paths.get(path).copied()
    }

    /// A single value with its placeholders filled in, or nothing for `~`.
    pub fn text(&self, property: Property<'_>) -> Result<Option<String>, Fault> {
        match &property.node.value {
            Value::Null => Ok(None),
            Value::Text(text) => {
                self.fill(text, &mut { MAX_PLACEHOLDERS }).map(Some).map_err(|cause| property.fault(cause))
            }
            _ => Err(property.fault("takes one value, not a list or a map")),
        }
    }

    /// The items of a list, or of a text with commas or semicolons.
    pub fn list(&self, property: Property<'_>) -> Result<Vec<String>, Fault> {
        let nodes =
            if let Value::List(items) = &property.node.value { items } else { std::slice::from_ref(property.node) };
        let texts: Vec<_> =
            nodes.iter().map(|node| self.text(Property { node, ..property })).collect::<Result<_, _>>()?;
        Ok(texts.iter().flatten().flat_map(|text| split(text)).collect())
    }

    /// Replaces `${NAME}` and `${NAME:default}`. A variable's value is taken as it is, since a secret may hold anything.
    fn fill(&self, mut text: &str, budget: &mut usize) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('\\') {
                filled.extend([before, "${"]);
                text = rest;
                continue;
            }
            *budget = budget.checked_sub(1).ok_or("has placeholders that refer to each other, or more than 64")?;
            let end = closing_brace(rest).ok_or("has a `${` without its `}`; write `\\${` for those characters")?;
            let (name, default) = rest[..end].split_once(':').map_or((&rest[..end], None), |(a, b)| (a, Some(b)));
            let variable =
                (self.variables)(name).or_else(|| (self.variables)(&name.replace(['.', '-'], "_").to_uppercase()));
            let in_file = self.paths.get(&normal(name)).and_then(|property| match &property.node.value {
                Value::Text(text) => Some(text.as_str()),
                _ => None,
            });
            let value = match (variable, in_file.or(default)) {
                (Some(value), _) => value,
                (None, Some(text)) => self.fill(text, budget)?,
                (None, None) => return Err(format!("needs the variable {name:.255}, which is not set")),
            };
            filled.extend([before, &value]);
            text = &rest[end + 1..];
        }
        filled.push_str(text);
        if filled.len() > MAX_VALUE_BYTES { Err("has more than 64 KiB".into()) } else { Ok(filled) }
    }
}

fn split(text: &str) -> impl Iterator<Item = String> {
    text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned)
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })
}

/// Lists, and the maps of publishers and subscribers, stay whole: a later document replaces them.
fn flatten<'a>(prefix: &str, node: &'a Node, paths: &mut Paths<'a>) -> Result<(), Fault> {
    let Value::Map(pairs) = &node.value else { return Ok(()) };
    let mut lines = HashMap::new();
    for pair in pairs {
        let (path, property) = (format!("{prefix}{}", normal(&pair.key)), Property::from(pair));
        let is_ours = matches!(path.split('.').next(), Some("guzt" | "junctionmq"));
        let earlier = lines.insert(path.clone(), pair.line).or(paths.get(&path).map(|earlier| earlier.line));
        if let Some(line) = earlier.filter(|_| is_ours) {
            return Err(property.fault(format_args!("is already set on line {line}")));
        } else if path.len() > MAX_PATH_BYTES {
            return Err(property.fault("has a path of more than 1024 bytes"));
        }
        let has_entries = is_ours && (path.ends_with(".publishers") || path.ends_with(".subscribers"));
        match &pair.node.value {
            Value::Map(_) if !has_entries => flatten(&format!("{path}."), &pair.node, paths)?,
            _ => drop(paths.insert(path, property)),
        }
    }
    Ok(())
}
