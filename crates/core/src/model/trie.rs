//! Finds the patterns that match a dot-separated name, in time bounded by the name's length times the trie's size.

use std::collections::BTreeSet;

use foldhash::HashMap;
use smallvec::SmallVec;

/// One part of a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Segment<'a> {
    Word(&'a str),
    /// Exactly one word.
    One,
    /// Any number of words, even none.
    Any,
}

impl<'a> Segment<'a> {
    /// The segments of a pattern in which `*` is [`Segment::One`] and `any` is [`Segment::Any`].
    pub fn split(pattern: &'a str, any: &'static str) -> impl Iterator<Item = Self> {
        words(pattern).map(move |word| match word {
            "*" => Self::One,
            _ if word == any => Self::Any,
            _ => Self::Word(word),
        })
    }
}

/// The words of a name. The empty name has none.
pub fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split('.').skip(name.is_empty().into())
}

/// Items filed under patterns. It is as deep as its longest pattern, which the limit on names bounds.
#[derive(Debug)]
pub struct Trie<T> {
    items: BTreeSet<T>,
    words: HashMap<Box<str>, Self>,
    one: Option<Box<Self>>,
    any: Option<Box<Self>>,
    /// This node was reached through [`Segment::Any`], so it swallows further words.
    repeats: bool,
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self { items: BTreeSet::new(), words: HashMap::default(), one: None, any: None, repeats: false }
    }
}

impl<T: Ord + Copy> Trie<T> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.words.is_empty() && self.one.is_none() && self.any.is_none()
    }

    pub fn insert<'a>(&mut self, pattern: impl Iterator<Item = Segment<'a>>, item: T) {
        let end = pattern.fold(self, |node, segment| match segment {
            Segment::Word(word) => node.words.entry(word.into()).or_default(),
            Segment::One => node.one.get_or_insert_default(),
            Segment::Any => node.any.get_or_insert_with(|| Box::new(Self { repeats: true, ..Self::default() })),
        });
        end.items.insert(item);
    }

    pub fn remove<'a>(&mut self, mut pattern: impl Iterator<Item = Segment<'a>>, item: T) {
        let Some(segment) = pattern.next() else {
            self.items.remove(&item);
            return;
        };
        let emptied = |child: &mut Self| {
            child.remove(pattern, item);
            child.is_empty()
        };
        match segment {
            Segment::One => _ = self.one.take_if(|child| emptied(child)),
            Segment::Any => _ = self.any.take_if(|child| emptied(child)),
            Segment::Word(word) => {
                if self.words.get_mut(word).is_some_and(emptied) {
                    self.words.remove(word);
                }
            }
        }
    }

    /// Calls `found` with the items of each pattern that matches `name`.
    pub fn visit(&self, name: &str, found: impl FnMut(T)) {
        let mut nodes: SmallVec<[&Self; 8]> = self.with_empty_matches().collect();
        for word in words(name) {
            let stay = nodes.iter().copied().filter(|node| node.repeats);
            let step = nodes.iter().flat_map(|node| node.words.get(word).into_iter().chain(node.one.as_deref()));
            nodes = stay.chain(step).flat_map(Self::with_empty_matches).collect();
            nodes.sort_unstable_by_key(|node| std::ptr::from_ref(*node));
            nodes.dedup_by(|a, b| std::ptr::eq(*a, *b));
        }
        nodes.iter().flat_map(|node| &node.items).copied().for_each(found);
    }

    /// This node, and those that follow it when [`Segment::Any`] matches no word.
    fn with_empty_matches(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |node| node.any.as_deref())
    }
}
