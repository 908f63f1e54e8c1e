//! The regular expressions that permissions and policies match names with.

use std::fmt;
use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{Error, ErrorKind};

const MAX_TEXT_BYTES: usize = 32 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// A name that takes more steps than this does not match. Patterns run while the core is held.
const MAX_BACKTRACKS: usize = 100_000;
/// How many answers a pattern remembers, and for how long a name.
const MEMO_LIMIT: (usize, usize) = (2048, 255);

/// An unanchored, case-sensitive regular expression, which may look ahead and behind. The empty one matches nothing.
#[derive(Clone)]
pub struct Pattern(Matcher);

#[derive(Clone)]
enum Matcher {
    Everything,
    Nothing,
    Regex(Arc<(Regex, Mutex<Memo>)>),
}

type Memo = HashMap<Box<str>, bool>;

impl Pattern {
    /// Compiles a pattern of at most 32 KiB.
    pub fn new(text: &str) -> Result<Self, Error> {
        let invalid = |cause: &dyn fmt::Display| {
            let start = &text[..text.floor_char_boundary(100)];
            ErrorKind::Invalid.because(format!("invalid regular expression '{start}': {cause}"))
        };
        Ok(Self(match text {
            ".*" | "^.*" | ".*$" | "^.*$" => Matcher::Everything,
            "" | "^$" => Matcher::Nothing,
            _ if text.len() > MAX_TEXT_BYTES => {
                return Err(invalid(&format_args!("it is longer than {MAX_TEXT_BYTES} bytes")));
            }
            _ => {
                let mut builder = RegexBuilder::new(text);
                builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(MAX_COMPILED_BYTES);
                Matcher::Regex(Arc::new((builder.build().map_err(|error| invalid(&error))?, Mutex::default())))
            }
        }))
    }

    pub(crate) const fn everything() -> Self {
        Self(Matcher::Everything)
    }

    pub(crate) const fn nothing() -> Self {
        Self(Matcher::Nothing)
    }

    pub(crate) fn is_everything(&self) -> bool {
        matches!(self.0, Matcher::Everything)
    }

    pub(crate) fn is_nothing(&self) -> bool {
        matches!(self.0, Matcher::Nothing)
    }

    /// Whether the pattern is found in `name`.
    pub(crate) fn search(&self, name: &str) -> bool {
        let Matcher::Regex(shared) = &self.0 else { return self.is_everything() };
        shared.0.is_match(name).unwrap_or(false)
    }

    /// The same, for names that come again. Asking again about a name costs one look-up.
    pub(crate) fn matches(&self, name: &str) -> bool {
        let Matcher::Regex(shared) = &self.0 else { return self.is_everything() };
        let mut memo = shared.1.lock();
        if let Some(known) = memo.get(name) {
            return *known;
        }
        let found = self.search(name);
        if memo.len() >= MEMO_LIMIT.0 {
            memo.clear();
        }
        if name.len() <= MEMO_LIMIT.1 {
            memo.insert(name.into(), found);
        }
        found
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Matcher::Everything => ".*",
            Matcher::Nothing => "^$",
            Matcher::Regex(shared) => shared.0.as_str(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_is_unanchored_case_sensitive_and_may_look_ahead() {
        let cases = [
            ("jobs", "nightly.jobs.eu", true),
            ("jobs", "Jobs", false),
            (r"^(?!amq\.).*", "orders", true),
            (r"^(?!amq\.).*", "amq.topic", false),
            (r"^订单\.\w+$", "订单.华东", true),
            ("", "anything", false),
            ("^$", "", false),
        ];
        for (pattern, name, expected) in cases {
            let compiled = Pattern::new(pattern).unwrap();
            assert_eq!([compiled.matches(name), compiled.matches(name)], [expected; 2], "{pattern} {name}");
        }
    }

    #[test]
    fn runaway_pattern_refuses_and_a_bad_one_names_its_fault() {
        assert!(!Pattern::new(r"^(?:(a|aa)+(?=b)\1c|.*)$").unwrap().matches(&"a".repeat(200)));
        assert!(Pattern::new("(").unwrap_err().text.starts_with("invalid regular expression '(': "));
        assert!(Pattern::new(&"a".repeat(40_000)).unwrap_err().text.ends_with("longer than 32768 bytes"));
        assert!(Pattern::new(&"(".repeat(10_000)).is_err());
    }
}
