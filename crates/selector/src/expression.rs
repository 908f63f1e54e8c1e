//! A parsed expression and its evaluation in three-valued logic.
//!
//! An expression is a first value and a flat list of steps, each of which works on the result so far. Only a right
//! operand is nested, so a chain of any length is evaluated, and dropped, in a loop.

use std::collections::HashSet;

use crate::Operand;
use crate::operand::{Arithmetic, Comparison, Conversion};
use crate::pattern::Pattern;

#[derive(Debug)]
pub(crate) struct Expression {
    pub(crate) first: Term,
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) enum Term {
    Literal(Operand<'static>),
    Identifier(Box<str>),
}

#[derive(Debug)]
pub(crate) enum Step {
    Negate,
    Arithmetic(Arithmetic, Expression),
    Compare(Comparison, Expression),
    /// Unlike the other tests, `NOT BETWEEN` is not the negation of `BETWEEN`: both are false for a text.
    Between {
        negated: bool,
        bounds: Box<[Expression; 2]>,
    },
    In(HashSet<String>),
    Like(Box<Pattern>),
    /// RocketMQ's text tests. Negated or not, they are false with no text to search, or none to search for.
    Search {
        negated: bool,
        pattern: Option<Box<Pattern>>,
    },
    IsNull,
    Not,
    And(Expression),
    Or(Expression),
}

/// What an evaluation reads.
pub(crate) struct Scope<'s, 'a> {
    pub(crate) lookup: &'s dyn Fn(&str) -> Operand<'a>,
    pub(crate) conversion: Conversion,
}

impl Expression {
    pub(crate) fn then(mut self, step: Step) -> Expression {
        self.steps.push(step);
        self
    }

    pub(crate) fn evaluate<'e, 'a: 'e>(&'e self, scope: &Scope<'_, 'a>) -> Operand<'e> {
        let mut value = match &self.first {
            Term::Literal(literal) => literal.borrowed(),
            Term::Identifier(name) => (scope.lookup)(name),
        };
        for step in &self.steps {
            value = step.apply(value, scope);
        }
        value
    }
}

impl Step {
    fn apply<'e, 'a: 'e>(&'e self, value: Operand<'e>, scope: &Scope<'_, 'a>) -> Operand<'e> {
        let compare = |how: Comparison, right: &Expression| how.apply(&value, &right.evaluate(scope), scope.conversion);
        Operand::from_truth(match self {
            Step::Negate => return value.negated(),
            Step::Arithmetic(operation, right) => return operation.apply(value, &right.evaluate(scope)),
            Step::Compare(how, right) => compare(*how, right),
            Step::Between { negated: false, bounds } => {
                and(compare(Comparison::GreaterOrEqual, &bounds[0]), || compare(Comparison::LessOrEqual, &bounds[1]))
            }
            Step::Between { negated: true, bounds } => {
                or(compare(Comparison::Less, &bounds[0]), || compare(Comparison::Greater, &bounds[1]))
            }
            Step::In(choices) => match &value {
                Operand::Text(text) => Some(choices.contains(text.as_ref())),
                _ => None,
            },
            Step::Like(pattern) => match &value {
                Operand::Text(text) => Some(pattern.matches(text)),
                Operand::Null => None,
                _ => Some(false),
            },
            Step::Search { negated, pattern } => match (&value, pattern) {
                (Operand::Text(text), Some(pattern)) => Some(pattern.matches(text) != *negated),
                _ => Some(false),
            },
            Step::IsNull => Some(value == Operand::Null),
            Step::Not => value.truth().map(|truth| !truth),
            Step::And(right) => and(value.truth(), || right.evaluate(scope).truth()),
            Step::Or(right) => or(value.truth(), || right.evaluate(scope).truth()),
        })
    }
}

fn and(left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    connect(false, left, right)
}

fn or(left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    connect(true, left, right)
}

/// Either side being `decisive` settles the result, even if the other is unknown.
fn connect(decisive: bool, left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    if left == Some(decisive) {
        return left;
    }
    let right = right();
    if right == Some(decisive) { right } else { left.and(right) }
}
