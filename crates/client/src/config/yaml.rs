//! YAML as a tree whose nodes know their lines.
//!
//! Scalars stay text, as in Spring: the key decides what they mean, so a password of `007` keeps its zeros.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle};

use super::Fault;

const MAX_NESTING: usize = 64;
/// What the documents may take once every alias is a copy, and what a node counts for beside its text.
const MAX_EXPANDED_BYTES: usize = 32 << 20;
const BYTES_PER_NODE: usize = 64;

#[derive(Debug, Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Debug, Clone)]
pub struct Pair {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

impl Node {
    /// Its size and how deep it nests.
    fn extent(&self) -> (usize, usize) {
        let add =
            |(bytes, depth): (usize, usize), (more, deeper): (usize, usize)| (bytes + more, depth.max(deeper + 1));
        let own = (BYTES_PER_NODE, 0);
        match &self.value {
            Value::Null => own,
            Value::Text(text) => (BYTES_PER_NODE + text.len(), 0),
            Value::List(items) => items.iter().map(Self::extent).fold(own, add),
            Value::Map(pairs) => pairs.iter().flat_map(|pair| [(pair.key.len(), 0), pair.node.extent()]).fold(own, add),
        }
    }
}

/// A list or map whose end has not come yet. A map's keys and values take turns in `children`.
struct Open {
    line: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

/// The documents in `text`.
pub fn parse(text: &str) -> Result<Vec<Node>, Fault> {
    let (mut documents, mut open, mut anchors) = (Vec::new(), Vec::<Open>::new(), HashMap::<usize, Node>::new());
    let mut copied_bytes = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| not_yaml(text, error.marker().line(), &error.info()))?;
        let line = span.start.line();
        let too_deep = || Fault::new(line, format!("lists and maps nest more than {MAX_NESTING} deep"));
        let is_alias = matches!(event, Event::Alias { .. });
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                (Node { line, value: if is_null { Value::Null } else { Value::Text(value.into_owned()) } }, anchor_id)
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() == MAX_NESTING => {
                return Err(too_deep());
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Open { line, anchor: anchor_id, is_map, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { line, anchor, is_map, children } = open.pop().expect("the parser ends only what it began");
                (
                    Node { line, value: if is_map { Value::Map(pairs(children)?) } else { Value::List(children) } },
                    anchor,
                )
            }
            Event::Alias { anchor_id, .. } => (
                anchors.get(&anchor_id).ok_or_else(|| Fault::new(line, "an alias is inside its own anchor"))?.clone(),
                0,
            ),
            _ => continue,
        };
        if is_alias || anchor != 0 {
            let (bytes, depth) = node.extent();
            copied_bytes += bytes;
            if copied_bytes > MAX_EXPANDED_BYTES {
                return Err(Fault::new(line, "anchors and aliases expand to more than 32 MiB"));
            } else if open.len() + depth > MAX_NESTING {
                return Err(too_deep());
            }
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        open.last_mut().map_or(&mut documents, |parent| &mut parent.children).push(node);
    }
    Ok(documents)
}

/// The parser blames a tab on the value before it.
fn not_yaml(text: &str, line: usize, cause: &str) -> Fault {
    let has_tab = |(_, text): &(usize, &str)| text.trim_start_matches(' ').starts_with('\t');
    match (1..).zip(text.lines()).skip(line.saturating_sub(1)).find(has_tab).filter(|_| cause.contains("tab")) {
        Some((line, _)) => Fault::new(line, "this is not YAML: it is indented with a tab; use spaces"),
        None => Fault::new(line, format!("this is not YAML: {cause}")),
    }
}

/// Pairs keys with values, and adds what `<<` merges in unless the map has that key itself.
fn pairs(children: Vec<Node>) -> Result<Vec<Pair>, Fault> {
    let (mut pairs, mut merged, mut children) = (Vec::new(), Vec::new(), children.into_iter());
    while let Some((Node { line, value: key }, node)) = children.next().zip(children.next()) {
        match (key, node.value) {
            (Value::Text(key), Value::List(maps)) if key == "<<" => merged.extend(maps),
            (Value::Text(key), value) if key == "<<" => merged.push(Node { line, value }),
            (Value::Text(key), value) => pairs.push(Pair { key, line, node: Node { line: node.line, value } }),
            (_, value) => pairs.push(Pair { key: "~".into(), line, node: Node { line: node.line, value } }),
        }
    }
    let mut keys: HashSet<_> = pairs.iter().map(|pair| super::properties::normal(&pair.key)).collect();
    for map in merged {
        let Value::Map(more) = map.value else { return Err(Fault::new(map.line, "`<<` merges only maps")) };
        pairs.extend(more.into_iter().filter(|pair| keys.insert(super::properties::normal(&pair.key))));
    }
    Ok(pairs)
}
