//! Text patterns: `LIKE`, and RocketMQ's `CONTAINS`, `STARTSWITH` and `ENDSWITH`.
//!
//! A pattern is a list of runs of fixed length with a gap of any length between each two. Taking the earliest place
//! for each run is always right, so matching never goes back to an earlier run.

/// The longest `LIKE` pattern. A run that holds `_` costs up to its length at each character of the text.
pub(crate) const MAX_PATTERN_CHARS: usize = 1024;

#[derive(Debug)]
pub(crate) struct Pattern {
    /// The run at the start of the text.
    first: Run,
    /// The runs that follow a gap. The last of them is at the end of the text.
    rest: Vec<Run>,
}

#[derive(Debug, Default)]
struct Run {
    /// The characters before the first `_`.
    literal: String,
    /// The characters from there on, with `None` for `_`.
    tail: Vec<Option<char>>,
}

impl Pattern {
    /// As in ActiveMQ, `escape` is an ordinary character unless `%`, `_` or itself follows it.
    pub(crate) fn like(source: &str, escape: Option<char>) -> Pattern {
        let mut pattern = Pattern { first: Run::default(), rest: Vec::new() };
        let mut chars = source.chars().peekable();
        while let Some(c) = chars.next() {
            let run = pattern.rest.last_mut().unwrap_or(&mut pattern.first);
            let escaped = chars.next_if(|&next| Some(c) == escape && (next == '%' || next == '_' || next == c));
            match (escaped, c) {
                (None, '%') => pattern.rest.push(Run::default()),
                (None, '_') => run.tail.push(None),
                _ if run.tail.is_empty() => run.literal.push(escaped.unwrap_or(c)),
                _ => run.tail.push(escaped.or(Some(c))),
            }
        }
        pattern
    }

    pub(crate) fn starting_with(literal: String) -> Pattern {
        Pattern { first: Run::of(literal), rest: vec![Run::default()] }
    }

    pub(crate) fn ending_with(literal: String) -> Pattern {
        Pattern { first: Run::default(), rest: vec![Run::of(literal)] }
    }

    pub(crate) fn containing(literal: String) -> Pattern {
        Pattern { first: Run::default(), rest: vec![Run::of(literal), Run::default()] }
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let Some(text) = self.first.strip_from(text) else { return false };
        let Some((last, middle)) = self.rest.split_last() else { return text.is_empty() };
        middle.iter().try_fold(text, |text, run| run.skip_past(text)).is_some_and(|text| last.ends(text))
    }
}

impl Run {
    fn of(literal: String) -> Run {
        Run { literal, tail: Vec::new() }
    }

    /// What follows this run, if `text` starts with it.
    fn strip_from<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mut chars = text.strip_prefix(&self.literal)?.chars();
        let fits = self.tail.iter().all(|wanted| chars.next().is_some_and(|c| wanted.is_none_or(|wanted| wanted == c)));
        fits.then_some(chars.as_str())
    }

    /// What follows the earliest place of this run in `text`.
    fn skip_past<'t>(&self, text: &'t str) -> Option<&'t str> {
        if self.tail.is_empty() {
            return text.split_once(&self.literal).map(|(_, after)| after);
        }
        text.char_indices().find_map(|(start, _)| self.strip_from(&text[start..]))
    }

    fn ends(&self, text: &str) -> bool {
        let mut chars = text.chars();
        let mut tail = self.tail.iter().rev();
        tail.all(|wanted| chars.next_back().is_some_and(|c| wanted.is_none_or(|wanted| wanted == c)))
            && chars.as_str().ends_with(&self.literal)
    }
}
