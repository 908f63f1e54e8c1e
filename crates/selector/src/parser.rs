//! Parses tokens into an expression by precedence climbing, and refuses the type errors that ActiveMQ refuses.
//!
//! All recursion passes through [`Parser::expression`], which bounds it.

use std::collections::HashSet;

use crate::error::{Cause, Fault, excerpt};
use crate::expression::{Expression, Step, Term};
use crate::lexer::{Lexer, Token};
use crate::operand::{Arithmetic, Comparison, Conversion};
use crate::pattern::{MAX_PATTERN_CHARS, Pattern};
use crate::{Dialect, Operand};

/// The most parentheses and operators that may be waiting for their right side at once.
pub(crate) const MAX_NESTING: usize = 256;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Lowest,
    Or,
    And,
    Equality,
    Relation,
    Sum,
    Product,
}

/// What the text alone tells of an expression's type.
#[derive(PartialEq)]
enum Kind {
    /// An identifier, which may hold anything.
    Any,
    Condition,
    Number,
    Text,
    Null,
}

/// Parses the condition that fills `text` from the byte offset `start`.
pub(crate) fn parse(text: &str, start: usize, dialect: Dialect) -> Result<Expression, Fault> {
    let mut parser = Parser { lexer: Lexer::new(text, start, dialect)?, dialect, nesting: 0 };
    let start = parser.lexer.start;
    let condition = parser.expression(Precedence::Lowest)?;
    parser.expect(&Token::End, "an operator or the end")?;
    check_condition(&condition, start)?;
    Ok(condition)
}

struct Parser<'t> {
    lexer: Lexer<'t>,
    dialect: Dialect,
    nesting: usize,
}

impl Parser<'_> {
    /// Parses an operand, and every following operator that binds more tightly than `floor`.
    fn expression(&mut self, floor: Precedence) -> Result<Expression, Fault> {
        let start = self.lexer.start;
        if self.nesting > MAX_NESTING {
            return Err(Cause::TooDeep.at(start));
        }
        self.nesting += 1;
        let mut left = self.operand()?;
        while let Some(level) = precedence(&self.lexer.token).filter(|&level| level > floor) {
            let (step, negated) = self.operator(&left, start, level)?;
            left.steps.push(step);
            left.steps.extend(negated.then_some(Step::Not));
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression, Fault> {
        if self.accept(&Token::Open)? {
            let inner = self.expression(Precedence::Lowest)?;
            self.expect(&Token::Close, "an operator or \")\"")?;
            Ok(inner)
        } else if self.accept(&Token::Not)? {
            Ok(self.condition(Precedence::And)?.then(Step::Not))
        } else if self.accept(&Token::Arithmetic(Arithmetic::Subtract))? {
            Ok(self.expression(Precedence::Product)?.then(Step::Negate))
        } else if self.accept(&Token::Arithmetic(Arithmetic::Add))? {
            self.expression(Precedence::Product)
        } else {
            Ok(Expression { first: self.term()?, steps: Vec::new() })
        }
    }

    fn term(&mut self) -> Result<Term, Fault> {
        let (start, name) = (self.lexer.start, self.lexer.spelling());
        let term = match &self.lexer.token {
            Token::Identifier => Term::Identifier(name.into()),
            Token::Literal(value) => Term::Literal(value.clone()),
            _ => return Err(self.unexpected("a value")),
        };
        let is_identifier = self.lexer.advance()? == Token::Identifier;
        let is_xml_query = name.eq_ignore_ascii_case("XPATH") || name.eq_ignore_ascii_case("XQUERY");
        match self.lexer.token {
            Token::Open if is_identifier => {
                Err(Cause::Unsupported(format!("the function {}", excerpt(name))).at(start))
            }
            Token::Literal(_) if is_xml_query => Err(Cause::Unsupported(name.to_uppercase()).at(start)),
            _ => Ok(term),
        }
    }

    /// Parses the operator after `left`, which began at `start`. Also tells whether to negate the step's result.
    fn operator(&mut self, left: &Expression, start: usize, level: Precedence) -> Result<(Step, bool), Fault> {
        let step = match self.lexer.token {
            Token::And | Token::Or => self.connective(left, start, level),
            Token::Comparison(how) => self.comparison(how, left, start, level),
            Token::Arithmetic(operation) => self.arithmetic(operation, level),
            _ => return self.test(left, start),
        };
        Ok((step?, false))
    }

    fn connective(&mut self, left: &Expression, start: usize, level: Precedence) -> Result<Step, Fault> {
        check_condition(left, start)?;
        let step = if self.lexer.advance()? == Token::And { Step::And } else { Step::Or };
        self.condition(level).map(step)
    }

    fn comparison(
        &mut self,
        how: Comparison,
        left: &Expression,
        start: usize,
        level: Precedence,
    ) -> Result<Step, Fault> {
        let check = if how.is_equality() { check_not_null } else { check_ordered };
        check(left, start)?;
        self.lexer.advance()?;
        Ok(Step::Compare(how, self.checked(level, check)?))
    }

    fn arithmetic(&mut self, operation: Arithmetic, level: Precedence) -> Result<Step, Fault> {
        if self.dialect == Dialect::RocketMq {
            return Err(Cause::Rule("RocketMQ's SQL92 has no arithmetic").at(self.lexer.start));
        }
        self.lexer.advance()?;
        Ok(Step::Arithmetic(operation, self.expression(level)?))
    }

    /// Parses a test that is written in words, and may hold `NOT`.
    fn test(&mut self, left: &Expression, start: usize) -> Result<(Step, bool), Fault> {
        let is_null_test = self.accept(&Token::Is)?;
        let negated = self.accept(&Token::Not)?;
        if is_null_test {
            self.expect(&Token::Literal(Operand::Null), "NULL")?;
            Ok((Step::IsNull, negated))
        } else if self.accept(&Token::Between)? {
            check_ordered(left, start)?;
            Ok((Step::Between { negated, bounds: self.bounds()? }, false))
        } else if self.accept(&Token::In)? {
            require(kind(left) == Kind::Any, "IN needs an identifier on its left", start)?;
            Ok((Step::In(self.choices()?), negated))
        } else if self.accept(&Token::Like)? {
            Ok((Step::Like(Box::new(self.like()?)), negated))
        } else {
            Ok((Step::Search { negated, pattern: self.search()? }, false))
        }
    }

    fn bounds(&mut self) -> Result<Box<[Expression; 2]>, Fault> {
        let start = self.lexer.start;
        let low = self.checked(Precedence::Relation, check_ordered)?;
        self.expect(&Token::And, "AND")?;
        let high = self.checked(Precedence::Relation, check_ordered)?;
        if let (Dialect::RocketMq, Some(low), Some(high)) = (self.dialect, literal(&low), literal(&high)) {
            let in_order = Comparison::LessOrEqual.apply(low, high, Conversion::Never) == Some(true);
            require(in_order, "the lower bound of BETWEEN must come first", start)?;
        }
        Ok(Box::new([low, high]))
    }

    fn choices(&mut self) -> Result<HashSet<String>, Fault> {
        self.expect(&Token::Open, "\"(\"")?;
        let mut choices = HashSet::from([self.string()?]);
        while self.accept(&Token::Comma)? {
            choices.insert(self.string()?);
        }
        self.expect(&Token::Close, "\",\" or \")\"")?;
        Ok(choices)
    }

    fn search(&mut self) -> Result<Option<Box<Pattern>>, Fault> {
        let build = match self.lexer.token {
            Token::Contains => Pattern::containing,
            Token::StartsWith => Pattern::starting_with,
            Token::EndsWith => Pattern::ending_with,
            _ if self.dialect == Dialect::RocketMq => {
                return Err(self.unexpected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH"));
            }
            _ => return Err(self.unexpected("BETWEEN, IN or LIKE")),
        };
        self.lexer.advance()?;
        let literal = self.string()?;
        Ok((!literal.is_empty()).then(|| Box::new(build(literal))))
    }

    fn like(&mut self) -> Result<Pattern, Fault> {
        let start = self.lexer.start;
        let source = self.string()?;
        if source.chars().count() > MAX_PATTERN_CHARS {
            return Err(Cause::PatternTooLong.at(start));
        }
        if !self.accept(&Token::Escape)? {
            return Ok(Pattern::like(&source, None));
        }
        let start = self.lexer.start;
        let escape = self.string()?.parse().map_err(|_| Cause::Rule("ESCAPE takes one character").at(start))?;
        Ok(Pattern::like(&source, Some(escape)))
    }

    fn string(&mut self) -> Result<String, Fault> {
        let Token::Literal(Operand::Text(text)) = &self.lexer.token else {
            return Err(self.unexpected("a string in single quotes"));
        };
        let text = text.to_string();
        self.lexer.advance()?;
        Ok(text)
    }

    fn condition(&mut self, floor: Precedence) -> Result<Expression, Fault> {
        self.checked(floor, check_condition)
    }

    fn checked(&mut self, floor: Precedence, check: Check) -> Result<Expression, Fault> {
        let start = self.lexer.start;
        let expression = self.expression(floor)?;
        check(&expression, start)?;
        Ok(expression)
    }

    /// Passes the current token if it is `token`.
    fn accept(&mut self, token: &Token) -> Result<bool, Fault> {
        let found = self.lexer.token == *token;
        if found {
            self.lexer.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, token: &Token, expected: &'static str) -> Result<(), Fault> {
        if self.accept(token)? { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn unexpected(&self, expected: &'static str) -> Fault {
        let found = if self.lexer.token == Token::End { "the end".into() } else { excerpt(self.lexer.spelling()) };
        Cause::Expected { expected, found }.at(self.lexer.start)
    }
}

/// The precedence of the operator that `token` starts, when it follows an operand.
fn precedence(token: &Token) -> Option<Precedence> {
    Some(match token {
        Token::Or => Precedence::Or,
        Token::And => Precedence::And,
        Token::Is | Token::Comparison(Comparison::Equal | Comparison::NotEqual) => Precedence::Equality,
        Token::Comparison(_) | Token::Not | Token::Between | Token::In => Precedence::Relation,
        Token::Like | Token::Contains | Token::StartsWith | Token::EndsWith => Precedence::Relation,
        Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Precedence::Sum,
        Token::Arithmetic(_) => Precedence::Product,
        _ => return None,
    })
}

fn literal(expression: &Expression) -> Option<&Operand<'static>> {
    match &expression.first {
        Term::Literal(value) if expression.steps.is_empty() => Some(value),
        _ => None,
    }
}

fn kind(expression: &Expression) -> Kind {
    match (expression.steps.last(), &expression.first) {
        (Some(Step::Negate | Step::Arithmetic(..)), _) => Kind::Number,
        (Some(_), _) | (None, Term::Literal(Operand::Bool(_))) => Kind::Condition,
        (None, Term::Identifier(_)) => Kind::Any,
        (None, Term::Literal(Operand::Int(_) | Operand::Float(_))) => Kind::Number,
        (None, Term::Literal(Operand::Text(_))) => Kind::Text,
        (None, Term::Literal(Operand::Null)) => Kind::Null,
    }
}

/// A rule for an expression, given with the byte offset at which it began.
type Check = fn(&Expression, usize) -> Result<(), Fault>;

fn check_condition(expression: &Expression, start: usize) -> Result<(), Fault> {
    let is_condition = matches!(kind(expression), Kind::Any | Kind::Condition | Kind::Null);
    require(is_condition, "this is a value, and a condition is needed", start)
}

fn check_ordered(expression: &Expression, start: usize) -> Result<(), Fault> {
    let may_be_number = matches!(kind(expression), Kind::Any | Kind::Number);
    require(may_be_number, "only numbers can be compared with <, <=, >, >= or BETWEEN", start)
}

fn check_not_null(expression: &Expression, start: usize) -> Result<(), Fault> {
    require(kind(expression) != Kind::Null, "write IS NULL or IS NOT NULL to compare with NULL", start)
}

fn require(holds: bool, rule: &'static str, start: usize) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Cause::Rule(rule).at(start)) }
}
