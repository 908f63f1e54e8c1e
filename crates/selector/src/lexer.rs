//! Splits a selector into tokens, one at a time, skipping blanks and SQL comments.
//!
//! Keywords ignore letter case. A word that is a keyword only in another dialect is an identifier.

use crate::error::{Cause, Fault, excerpt};
use crate::operand::{Arithmetic, Comparison};
use crate::{Dialect, Operand};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Identifier,
    Literal(Operand<'static>),
    Comparison(Comparison),
    Arithmetic(Arithmetic),
    Open,
    Close,
    Comma,
    Not,
    And,
    Or,
    Between,
    In,
    Is,
    Like,
    Escape,
    Contains,
    StartsWith,
    EndsWith,
    End,
}

const KEYWORDS: &[(&str, Token)] = &[
    ("NOT", Token::Not),
    ("AND", Token::And),
    ("OR", Token::Or),
    ("BETWEEN", Token::Between),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("TRUE", Token::Literal(Operand::Bool(true))),
    ("FALSE", Token::Literal(Operand::Bool(false))),
    ("NULL", Token::Literal(Operand::Null)),
];
const JMS_KEYWORDS: &[(&str, Token)] = &[("LIKE", Token::Like), ("ESCAPE", Token::Escape)];
const ROCKETMQ_KEYWORDS: &[(&str, Token)] =
    &[("CONTAINS", Token::Contains), ("STARTSWITH", Token::StartsWith), ("ENDSWITH", Token::EndsWith)];

/// Each symbol comes before those that are its prefix.
const SYMBOLS: &[(&str, Token)] = &[
    ("<>", Token::Comparison(Comparison::NotEqual)),
    ("<=", Token::Comparison(Comparison::LessOrEqual)),
    (">=", Token::Comparison(Comparison::GreaterOrEqual)),
    ("<", Token::Comparison(Comparison::Less)),
    (">", Token::Comparison(Comparison::Greater)),
    ("=", Token::Comparison(Comparison::Equal)),
    ("+", Token::Arithmetic(Arithmetic::Add)),
    ("-", Token::Arithmetic(Arithmetic::Subtract)),
    ("*", Token::Arithmetic(Arithmetic::Multiply)),
    ("/", Token::Arithmetic(Arithmetic::Divide)),
    ("%", Token::Arithmetic(Arithmetic::Remainder)),
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
];

/// A position in a selector, and the token found there.
pub(crate) struct Lexer<'t> {
    text: &'t str,
    dialect: Dialect,
    pub(crate) token: Token,
    /// The byte offset of `token`.
    pub(crate) start: usize,
    end: usize,
}

impl<'t> Lexer<'t> {
    /// Stands at the first token from the byte offset `start`.
    pub(crate) fn new(text: &'t str, start: usize, dialect: Dialect) -> Result<Lexer<'t>, Fault> {
        let mut lexer = Lexer { text, dialect, token: Token::End, start, end: start };
        lexer.advance()?;
        Ok(lexer)
    }

    /// The current token as the user wrote it.
    pub(crate) fn spelling(&self) -> &'t str {
        &self.text[self.start..self.end]
    }

    /// Moves to the next token and returns the one that was current.
    pub(crate) fn advance(&mut self) -> Result<Token, Fault> {
        self.skip_blanks()?;
        let (token, length) = scan(&self.text[self.start..], self.dialect).map_err(|cause| cause.at(self.start))?;
        self.end = self.start + length;
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn skip_blanks(&mut self) -> Result<(), Fault> {
        let mut rest = &self.text[self.end..];
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            self.start = self.text.len() - rest.len();
            if rest.starts_with("--") {
                rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
            } else if let Some(comment) = rest.strip_prefix("/*") {
                rest = comment.split_once("*/").ok_or_else(|| Cause::Unclosed("comment").at(self.start))?.1;
            } else {
                return Ok(());
            }
        }
    }
}

/// The token that `rest` starts with, and its length in bytes.
fn scan(rest: &str, dialect: Dialect) -> Result<(Token, usize), Cause> {
    match rest.as_bytes() {
        [] => Ok((Token::End, 0)),
        [b'\'', ..] => string(rest),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest, dialect),
        [b'!', b'=', ..] => Err(Cause::Rule("write <> for \"not equal\"")),
        [b'=', b'=', ..] => Err(Cause::Rule("write a single = for \"equal\"")),
        [b'"', ..] => Err(Cause::Rule("write a string in single quotes")),
        _ if rest.starts_with(is_word_char) => Ok(word(rest, dialect)),
        _ => match SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol)) {
            Some((symbol, token)) => Ok((token.clone(), symbol.len())),
            None => Err(Cause::Unsupported(format!("the character {}", excerpt(&rest[..rest.ceil_char_boundary(1)])))),
        },
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn word(rest: &str, dialect: Dialect) -> (Token, usize) {
    let word = rest.split_once(|c| !is_word_char(c)).map_or(rest, |(word, _)| word);
    let own_keywords = if dialect == Dialect::RocketMq { ROCKETMQ_KEYWORDS } else { JMS_KEYWORDS };
    let keyword = KEYWORDS.iter().chain(own_keywords).find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
    (keyword.map_or(Token::Identifier, |(_, token)| token.clone()), word.len())
}

/// A string in single quotes, within which two quotes stand for one.
fn string(rest: &str) -> Result<(Token, usize), Cause> {
    let mut length = 0;
    while rest[length..].starts_with('\'') {
        length += rest[length + 1..].find('\'').ok_or(Cause::Unclosed("string"))? + 2;
    }
    Ok((Token::Literal(Operand::Text(rest[1..length - 1].replace("''", "'").into())), length))
}

/// A number as Java writes it. Like ActiveMQ, it lets a keyword follow with no blank, as in `a=1AND b=2`.
fn number(rest: &str, dialect: Dialect) -> Result<(Token, usize), Cause> {
    let bytes = rest.as_bytes();
    let digits_end =
        |from: usize, radix: u32| from + bytes[from..].iter().take_while(|&&b| char::from(b).is_digit(radix)).count();
    let has_radixes = dialect != Dialect::RocketMq;
    let is_hex = has_radixes && matches!(bytes, [b'0', b'x' | b'X', ..]);

    let whole_end = if is_hex { digits_end(2, 16) } else { digits_end(0, 10) };
    let mut end = whole_end;
    if !is_hex && bytes.get(end) == Some(&b'.') {
        end = digits_end(end + 1, 10);
    }
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = bytes[end..] {
        end = digits_end(end + 2, 10);
    }
    let digits = &rest[..end];
    let (is_integer, length) = match bytes.get(end) {
        Some(b'l' | b'L') if end == whole_end => (true, end + 1),
        Some(b'f' | b'F' | b'd' | b'D') => (false, end + 1),
        _ => (end == whole_end, end),
    };

    let float = || digits.parse().ok().map(Operand::Float);
    let value = if is_hex {
        i64::from_str_radix(&digits[2..], 16).ok().map(Operand::Int)
    } else if !is_integer {
        float()
    } else if has_radixes && digits.starts_with('0') {
        i64::from_str_radix(digits, 8).ok().map(Operand::Int)
    } else {
        // The magnitude of the lowest long does not fit in one, and is exact as a float.
        digits.parse().ok().map(Operand::Int).or_else(float)
    };
    Ok((Token::Literal(value.ok_or_else(|| Cause::Number(excerpt(&rest[..length])))?), length))
}
