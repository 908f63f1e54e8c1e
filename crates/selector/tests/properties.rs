//! Random selectors against simple models.

use junctionmq_selector::{Dialect, Operand, Selector};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const PIECES: &[&str] = &[
    "a",
    "b",
    "京",
    " ",
    " ",
    "(",
    ")",
    ",",
    "'",
    "'a%'",
    "0",
    "9",
    "0x",
    ".",
    "e",
    "L",
    "+",
    "-",
    "*",
    "/",
    "%",
    "=",
    "<",
    ">",
    " NOT ",
    " AND ",
    " OR ",
    " IN ",
    " IS ",
    " NULL ",
    " LIKE ",
    " ESCAPE ",
    " BETWEEN ",
    " CONTAINS ",
    " TRUE ",
];

fn operand() -> impl Strategy<Value = Operand<'static>> {
    prop_oneof![
        Just(Operand::Null),
        any::<bool>().prop_map(Operand::Bool),
        select(&[i64::MIN, -1, 0, 1, i64::MAX][..]).prop_map(Operand::Int),
        proptest::num::f64::ANY.prop_map(Operand::Float),
        "[0-9a京.]{0,3}".prop_map(|text| Operand::Text(text.into())),
    ]
}

/// A condition and its truth on the scale false 0, unknown 1, true 2, where AND is the minimum and OR the maximum.
fn condition() -> impl Strategy<Value = (String, u8)> {
    let leaves = select(&[("1 > 2", 0), ("absent = 1", 1), ("1 < 2", 2)][..]);
    leaves.prop_map(|(text, truth)| (text.to_owned(), truth)).prop_recursive(5, 40, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|(text, truth)| (format!("NOT {text}"), 2 - truth)),
            [inner.clone(), inner.clone(), inner.clone()]
                .prop_map(|[(a, x), (b, y), (c, z)]| (format!("({a} OR {b} AND {c})"), x.max(y.min(z)))),
            [inner.clone(), inner.clone(), inner]
                .prop_map(|[(a, x), (b, y), (c, z)]| (format!("({a} AND {b} OR {c})"), x.min(y).max(z))),
        ]
    })
}

fn like(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['!', wanted @ ('%' | '_' | '!'), rest @ ..], _) => text.first() == Some(wanted) && like(rest, &text[1..]),
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| like(rest, &text[skipped..])),
        ([wanted, rest @ ..], [found, text @ ..]) => (*wanted == '_' || wanted == found) && like(rest, text),
        (_, []) => false,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_parsed_or_refused_at_a_place_within_it(
        text in prop_oneof![".{0,20}", prop::collection::vec(select(PIECES), 0..10).prop_map(|pieces| pieces.concat())],
        dialect in select(&[Dialect::Jms, Dialect::Stomp, Dialect::RocketMq][..]),
    ) {
        match Selector::parse(&text, dialect) {
            Ok(selector) => prop_assert_eq!((selector.text(), selector.dialect()), (text.as_str(), dialect)),
            Err(error) => prop_assert!((1..=text.chars().count() + 1).contains(&error.position())),
        }
    }

    #[test]
    fn comparing_any_calculation_is_the_same_from_either_side(
        a in operand(),
        b in operand(),
        operator in "[-+*/%]",
        dialect in select(&[Dialect::Jms, Dialect::Stomp][..]),
    ) {
        let lookup = |name: &str| if name == "a" { a.clone() } else { b.clone() };
        let matches = |text: String| Selector::parse(&text, dialect).unwrap().matches(&lookup);
        prop_assert_eq!(matches(format!("a {operator} b < -b")), matches(format!("-b > a {operator} b")));
        prop_assert_eq!(matches("a <= b".into()), matches("b >= a".into()));
    }

    #[test]
    fn logic_has_three_values((text, truth) in condition()) {
        let matches = |text: &str| Selector::parse(text, Dialect::Jms).unwrap().matches(&|_| Operand::Null);
        prop_assert_eq!((matches(&text), matches(&format!("NOT {text}"))), (truth == 2, truth == 0));
    }

    #[test]
    fn like_agrees_with_backtracking(pattern in "[a京%%_!]{0,6}", text in "(a|a|京|京|[%_!]){0,6}") {
        let selector = Selector::parse(&format!("s LIKE '{pattern}' ESCAPE '!'"), Dialect::Jms).unwrap();
        let expected = like(&Vec::from_iter(pattern.chars()), &Vec::from_iter(text.chars()));
        prop_assert_eq!(selector.matches(&|_| Operand::Text(text.as_str().into())), expected);
    }
}
