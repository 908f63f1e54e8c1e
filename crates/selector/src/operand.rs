//! The values that a selector works on, and how they compare and combine.
//!
//! No operation fails: one that has no meaning for its operands is false or unknown.

use std::borrow::Cow;
use std::cmp::Ordering;

/// The longest text that `+` builds. A longer result is unknown.
const MAX_JOINED_BYTES: usize = 64 * 1024;

/// The value of a header or property.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// Absent, or of a type that selectors cannot read. As a condition it is unknown.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width.
    Int(i64),
    /// A floating-point number of any width.
    Float(f64),
    /// A string.
    Text(Cow<'a, str>),
}

impl Operand<'_> {
    pub(crate) fn borrowed(&self) -> Operand<'_> {
        match self {
            Operand::Text(text) => Operand::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    /// The value as a condition, with `None` for unknown.
    pub(crate) fn truth(&self) -> Option<bool> {
        match self {
            Operand::Null => None,
            other => Some(*other == Operand::Bool(true)),
        }
    }

    pub(crate) fn from_truth(truth: Option<bool>) -> Self {
        truth.map_or(Operand::Null, Operand::Bool)
    }

    pub(crate) fn negated(&self) -> Operand<'static> {
        match *self {
            Operand::Int(value) => value.checked_neg().map_or(Operand::Float(-(value as f64)), Operand::Int),
            Operand::Float(value) => Operand::Float(-value),
            _ => Operand::Null,
        }
    }

    fn float(&self) -> Option<f64> {
        match *self {
            Operand::Int(value) => Some(value as f64),
            Operand::Float(value) => Some(value),
            _ => None,
        }
    }
}

/// When a comparison reads text as a number or boolean.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Conversion {
    Never,
    /// When the other side is a number or boolean.
    ToUnlikeTypes,
    /// Also to put two texts in order.
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub(crate) fn is_equality(self) -> bool {
        matches!(self, Comparison::Equal | Comparison::NotEqual)
    }

    /// The truth of the comparison, with `None` for unknown.
    pub(crate) fn apply(self, left: &Operand<'_>, right: &Operand<'_>, conversion: Conversion) -> Option<bool> {
        let ordering = match (left, right) {
            // In ActiveMQ and RocketMQ, an absent right side makes an equality true or false rather than unknown.
            (_, Operand::Null) if self.is_equality() => (*left == Operand::Null).then_some(Ordering::Equal),
            (Operand::Null, _) | (_, Operand::Null) => return None,
            (Operand::Text(left), Operand::Text(right)) if conversion == Conversion::Always && !self.is_equality() => {
                Some(order(&parse_number(left)?, &parse_number(right)?, conversion)?)
            }
            _ => order(left, right, conversion),
        };
        Some(match self {
            Comparison::Equal => ordering.is_some_and(Ordering::is_eq),
            Comparison::NotEqual => !ordering.is_some_and(Ordering::is_eq),
            Comparison::Less => ordering.is_some_and(Ordering::is_lt),
            Comparison::LessOrEqual => ordering.is_some_and(Ordering::is_le),
            Comparison::Greater => ordering.is_some_and(Ordering::is_gt),
            Comparison::GreaterOrEqual => ordering.is_some_and(Ordering::is_ge),
        })
    }
}

/// The order of two values, if they are of like types or `conversion` makes them so.
fn order(left: &Operand<'_>, right: &Operand<'_>, conversion: Conversion) -> Option<Ordering> {
    let converts = conversion != Conversion::Never;
    match (left, right) {
        (Operand::Int(left), Operand::Int(right)) => Some(left.cmp(right)),
        (Operand::Bool(left), Operand::Bool(right)) => Some(left.cmp(right)),
        (Operand::Text(left), Operand::Text(right)) => Some(left.cmp(right)),
        (Operand::Text(text), Operand::Bool(right)) if converts => Some(text.eq_ignore_ascii_case("true").cmp(right)),
        (Operand::Text(text), _) if converts => order(&parse_number(text)?, right, conversion),
        (_, Operand::Text(_)) if converts => order(right, left, conversion).map(Ordering::reverse),
        _ => left.float()?.partial_cmp(&right.float()?),
    }
}

fn parse_number(text: &str) -> Option<Operand<'static>> {
    let text = text.trim_ascii();
    // Rust would read words such as "inf" as floats.
    let float = || text.parse().ok().filter(|value: &f64| value.is_finite()).map(Operand::Float);
    text.parse().ok().map(Operand::Int).or_else(float)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    /// The result, which is unknown unless both sides are numbers or `+` follows a text.
    pub(crate) fn apply<'a>(self, left: Operand<'a>, right: &Operand<'_>) -> Operand<'a> {
        let result = match left {
            Operand::Text(text) if self == Arithmetic::Add => join(text, right),
            _ => self.on_integers(&left, right).or_else(|| self.on_floats(left.float()?, right.float()?)),
        };
        result.unwrap_or(Operand::Null)
    }

    /// The exact result, if there is one. ActiveMQ always divides as floats, so that `1 / 2` is `0.5`.
    fn on_integers(self, left: &Operand<'_>, right: &Operand<'_>) -> Option<Operand<'static>> {
        let (&Operand::Int(left), &Operand::Int(right)) = (left, right) else { return None };
        let exact = match self {
            Arithmetic::Add => left.checked_add(right),
            Arithmetic::Subtract => left.checked_sub(right),
            Arithmetic::Multiply => left.checked_mul(right),
            Arithmetic::Remainder => left.checked_rem(right),
            Arithmetic::Divide => None,
        };
        exact.map(Operand::Int)
    }

    fn on_floats(self, left: f64, right: f64) -> Option<Operand<'static>> {
        let result = match self {
            Arithmetic::Add => left + right,
            Arithmetic::Subtract => left - right,
            Arithmetic::Multiply => left * right,
            Arithmetic::Divide => left / right,
            Arithmetic::Remainder => left % right,
        };
        (!result.is_nan()).then_some(Operand::Float(result))
    }
}

/// ActiveMQ's `+` after a text appends the right side to it.
fn join<'a>(mut text: Cow<'a, str>, right: &Operand<'_>) -> Option<Operand<'a>> {
    let tail: Cow<'_, str> = match right {
        Operand::Null => return None,
        Operand::Bool(value) => value.to_string().into(),
        Operand::Int(value) => value.to_string().into(),
        Operand::Float(value) => format!("{value:?}").into(),
        Operand::Text(value) => Cow::Borrowed(value),
    };
    (text.len() + tail.len() <= MAX_JOINED_BYTES).then(|| {
        text.to_mut().push_str(&tail);
        Operand::Text(text)
    })
}
