//! Selectors. An input is a selector, and after a line feed the text that its identifiers may stand for.

use junctionmq_selector::{Dialect, Operand, Selector};

use crate::{Target, samples};

pub struct Selectors;

impl Target for Selectors {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let selectors = [
            samples::SELECTOR,
            "NOT (a + 1) * -b / 2.5e3 % 0x1F <> 017L AND c IS NOT NULL\n12",
            "a NOT LIKE '%!_京_%''' ESCAPE '!' OR a NOT IN ('x') OR b NOT BETWEEN .5 AND 9223372036854775807\n_京a'",
            "a CONTAINS 'b' AND a STARTSWITH 'a' AND a NOT ENDSWITH 'c' AND TRUE\nabc",
            "convert_string_expressions:a = TRUE OR \"b\" <= 1.0 /* note */ -- end\ntrue",
        ];
        selectors.map(Vec::from).into()
    }

    fn run(&self, input: &[u8]) {
        let input = String::from_utf8_lossy(input);
        let (text, value) = input.rsplit_once('\n').unwrap_or((&input, ""));
        let operands = [
            Operand::Text(value.into()),
            Operand::Int(value.parse().unwrap_or(i64::MIN)),
            Operand::Float(value.parse().unwrap_or(f64::NAN)),
            Operand::Int(-1),
            Operand::Bool(true),
            Operand::Null,
        ];
        for dialect in [Dialect::Jms, Dialect::Stomp, Dialect::RocketMq] {
            let selector = match Selector::parse(text, dialect) {
                Ok(selector) => selector,
                Err(error) => {
                    assert!((1..=text.chars().count() + 1).contains(&error.position()), "{error}");
                    continue;
                }
            };
            // This fails to parse if the selector ends in a comment, or is nested to the limit.
            let negation = Selector::parse(&format!("NOT ({text})"), dialect).ok();
            for turn in 0..operands.len() {
                let lookup = |name: &str| operands[(name.bytes().map(usize::from).sum::<usize>() + turn) % 6].clone();
                let is_denied = negation.as_ref().is_some_and(|negation| negation.matches(&lookup));
                assert!(!(selector.matches(&lookup) && is_denied), "both a condition and its negation hold");
            }
        }
    }
}
