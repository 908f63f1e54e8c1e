//! What each construct of the selector language means, and what is refused.

use junctionmq_selector::{Dialect, Operand, Selector};

fn property(name: &str) -> Operand<'static> {
    match name {
        "n" => Operand::Int(7),
        "lowest" => Operand::Int(i64::MIN),
        "highest" => Operand::Int(i64::MAX),
        "x" => Operand::Float(2.5),
        "yes" => Operand::Bool(true),
        "s" => Operand::Text("it's 50%".into()),
        "seven" => Operand::Text("7".into()),
        "ten" => Operand::Text("10.0".into()),
        "flag" => Operand::Text("True".into()),
        "城市" => Operand::Text("北京".into()),
        _ => Operand::Null,
    }
}

/// The truth of `text`, with `None` for unknown.
fn truth(text: &str, dialect: Dialect) -> Option<bool> {
    let matches =
        |text: &str| Selector::parse(text, dialect).unwrap_or_else(|e| panic!("{text}: {e}")).matches(&property);
    let (holds, fails) = (matches(text), matches(&format!("NOT ({text})")));
    (holds || fails).then_some(holds)
}

#[track_caller]
fn check(dialect: Dialect, expected: Option<bool>, selectors: &[&str]) {
    for text in selectors {
        assert_eq!(truth(text, dialect), expected, "{text}");
    }
}

fn refusal(text: &str, dialect: Dialect) -> String {
    Selector::parse(text, dialect).expect_err(text).to_string()
}

#[test]
fn absent_property_is_unknown() {
    check(Dialect::Jms, None, &["none", "none = 1", "none <> 1", "n > none", "none + 1 > 0", "-none < 0", "NULL"]);
    check(Dialect::Jms, None, &["none NOT LIKE 'a'", "none NOT IN ('a')", "none NOT BETWEEN 1 AND 2"]);
    check(Dialect::Jms, None, &["none AND TRUE", "FALSE OR none"]);
    check(Dialect::Jms, Some(true), &["none OR TRUE", "none IS NULL", "n IS NOT NULL"]);
    check(Dialect::Jms, Some(false), &["none AND FALSE", "none IS NOT NULL", "n BETWEEN none AND 3"]);
}

#[test]
fn equality_with_an_absent_right_side_is_decided_as_in_activemq() {
    check(Dialect::Jms, Some(true), &["none = other", "n <> none"]);
}

#[test]
fn literals_are_written_as_in_java() {
    check(
        Dialect::Jms,
        Some(true),
        &["n = 7L", "n = 0x7", "010 = 8", "0xfE = 254", "n = 7.", "x = 25e-1", "x = .25E1"],
    );
    check(
        Dialect::Jms,
        Some(true),
        &["x = 2.5f", "n = 7d", "lowest = -9223372036854775808", "s = 'it''s 50%'", "0 = 0L"],
    );
    check(Dialect::Jms, Some(true), &["'' = ''", "'''' LIKE '_'", "yes = true", "城市 = '北京'", "n=7AND yes"]);
}

#[test]
fn blanks_and_comments_are_skipped() {
    check(Dialect::Jms, Some(true), &["\u{feff}n\r\n=\t7", "n /* count */ = -- exactly\n 7", "n\u{3000}= 7"]);
}

#[test]
fn operators_bind_as_in_sql() {
    check(Dialect::Jms, Some(true), &["1 + 2 * 3 = n", "10 - 2 - 1 = n", "-n + 8 = 1", "- -n = +7", "28 / 2 / 2 = n"]);
    check(Dialect::Jms, Some(true), &["TRUE OR TRUE AND FALSE", "NOT n = 8", "NOT yes OR yes", "n > 1 = yes"]);
    check(Dialect::Jms, Some(true), &["n between 3 + 4 and 7 and yes", "NOT s LIKE 'a%'"]);
    check(Dialect::Jms, Some(false), &["NOT FALSE AND FALSE", "(TRUE OR TRUE) AND FALSE", "N IS NOT NULL"]);
}

#[test]
fn arithmetic_survives_overflow_and_zero() {
    check(Dialect::Jms, Some(true), &["n / 2 = 3.5", "n % 4 = 3", "highest - 1 < highest", "highest * 2 > highest"]);
    check(Dialect::Jms, Some(true), &["-lowest > 0", "lowest % -1 = 0", "lowest / -1 > 0", "n / 0 > highest"]);
    check(Dialect::Jms, None, &["n % 0 = 0", "0 / 0 = 0", "s * 2 = 1", "n + s = 1", "yes + 1 = 2"]);
}

#[test]
fn plus_appends_to_text() {
    check(Dialect::Jms, Some(true), &["城市 + '-' + n = '北京-7'"]);
    check(Dialect::Jms, None, &[&format!("s{} = ''", " + s".repeat(9000))]);
}

#[test]
fn like_matches_whole_characters() {
    check(Dialect::Jms, Some(true), &["城市 LIKE '_京'", "s LIKE '%!%' ESCAPE '!'", "s LIKE 'it_s%'", "'\n' LIKE '_'"]);
    check(Dialect::Jms, Some(true), &["'a!b' LIKE 'a!b' ESCAPE '!'", "'!' LIKE '!!' ESCAPE '!'", "n NOT LIKE '7'"]);
    check(
        Dialect::Jms,
        Some(false),
        &["s LIKE 'IT%'", "s LIKE 'it.s%'", "'ab' LIKE 'a!_' ESCAPE '!'", "'a' LIKE 'a%a'"],
    );
}

#[test]
fn like_does_not_backtrack() {
    check(Dialect::Jms, Some(false), &[&format!("'{}' LIKE '{}b'", "a".repeat(5000), "%a_".repeat(300))]);
}

#[test]
fn jms_never_matches_unlike_types() {
    check(Dialect::Jms, Some(false), &["seven = 7", "n = '7'", "flag = TRUE", "seven > 1", "flag", "yes = 1"]);
    check(Dialect::Jms, Some(false), &["seven BETWEEN 1 AND 9", "seven NOT BETWEEN 1 AND 9"]);
    check(Dialect::Jms, None, &["n IN ('7')"]);
}

#[test]
fn stomp_and_rocketmq_convert_text() {
    for dialect in [Dialect::Stomp, Dialect::RocketMq] {
        check(dialect, Some(true), &["seven = 7", "n = '7'", "ten > 9", "8 < ten", "flag = TRUE", "s = FALSE"]);
        check(dialect, Some(false), &["s > 0", "s = 0", "seven = '7.0'", "ten BETWEEN -1 AND 9.5"]);
    }
    assert!(Selector::parse("convert_string_expressions:seven = 7", Dialect::Jms).unwrap().matches(&property));
}

#[test]
fn rocketmq_has_its_own_operators() {
    let dialect = Dialect::RocketMq;
    check(dialect, Some(true), &["s CONTAINS '0%'", "s startswith 'it'", "城市 ENDSWITH '京'", "s NOT CONTAINS '_'"]);
    check(dialect, Some(true), &["seven < ten", "like IS NULL", "010 = 10"]);
    check(dialect, Some(false), &["s STARTSWITH 's'", "s NOT ENDSWITH '%'", "none NOT CONTAINS 'a'", "s CONTAINS ''"]);
    check(dialect, None, &["s < ten"]);
    check(Dialect::Jms, Some(true), &["contains IS NULL"]);
    assert!(refusal("s LIKE 'a'", dialect).ends_with("found \"LIKE\""));
    assert!(refusal("n + 1 = 8", dialect).ends_with("has no arithmetic"));
    assert!(refusal("n BETWEEN 9 AND 1", dialect).ends_with("must come first"));
}

#[test]
fn error_names_cause_and_position() {
    for (text, expected) in [
        ("", "1: expected a value, found the end"),
        ("城市 = ", "6: expected a value, found the end"),
        ("a = 1 b", "7: expected an operator or the end, found \"b\""),
        ("(a = 1", "7: expected an operator or \")\", found the end"),
        ("a = 'b", "5: this string is never closed"),
        ("a /* b", "3: this comment is never closed"),
        ("a = 09", "5: \"09\" is not a valid number"),
        ("a != 1", "3: write <> for \"not equal\""),
        ("a == 1", "3: write a single = for \"equal\""),
        ("a = \"b\"", "5: write a string in single quotes"),
        ("a = ‘b’", "5: the character \"‘\" is not supported"),
        ("a = NULL", "5: write IS NULL or IS NOT NULL to compare with NULL"),
        ("a > 'b'", "5: only numbers can be compared with <, <=, >, >= or BETWEEN"),
        ("a AND 1 + b", "7: this is a value, and a condition is needed"),
        ("a IN (1)", "7: expected a string in single quotes, found \"1\""),
        ("'a' IN ('a')", "1: IN needs an identifier on its left"),
        ("a NOT b", "7: expected BETWEEN, IN or LIKE, found \"b\""),
        ("a IS 1", "6: expected NULL, found \"1\""),
        ("a LIKE 'b' ESCAPE 'cd'", "19: ESCAPE takes one character"),
        ("REGEX('a', b)", "1: the function \"REGEX\" is not supported"),
        ("xpath '//a'", "1: XPATH is not supported"),
    ] {
        assert_eq!(refusal(text, Dialect::Jms), format!("invalid selector at character {expected}"));
    }
}

#[test]
fn long_chains_and_lists_need_no_stack() {
    let alternatives: Vec<String> = (7..15_000).rev().map(|n| format!("n = {n}")).collect();
    let choices: Vec<String> = (0..20_000).map(|n| format!("'{n}'")).collect();
    check(Dialect::Jms, Some(true), &[&alternatives.join(" OR "), &format!("seven IN ({})", choices.join(","))]);
    check(Dialect::Jms, Some(true), &[&format!("0{} = 100000", "+1".repeat(100_000)), &["yes"; 50_000].join("=")]);
}

#[test]
fn limits_are_stated_in_the_error() {
    let nestings = [("(", ")"), ("NOT ", ""), ("- ", ""), ("yes AND (", ")"), ("n BETWEEN 1 AND +(n * (", "))")];
    for (open, close) in nestings {
        let text = format!("{}n{}", open.repeat(300), close.repeat(300));
        assert!(refusal(&text, Dialect::Jms).ends_with("nested more than 256 deep"), "{open}");
    }
    assert!(Selector::parse(&format!("{}yes{}", "(".repeat(256), ")".repeat(256)), Dialect::Jms).is_ok());
    check(Dialect::Jms, Some(true), &[&format!("{}yes{}", "yes AND (".repeat(127), ")".repeat(127))]);
    assert!(refusal(&"京".repeat(90_000), Dialect::Jms).ends_with("longer than 262144 bytes"));
    assert!(refusal(&format!("s LIKE '{}'", "_".repeat(1025)), Dialect::Jms).ends_with("longer than 1024 characters"));
}

#[test]
fn selectors_are_equal_by_text_and_dialect() {
    fn shared(text: &str, dialect: Dialect) -> impl Clone + std::fmt::Debug + PartialEq + Send + Sync + use<> {
        Selector::parse(text, dialect).unwrap()
    }
    assert_eq!(shared("a = 1", Dialect::Jms), shared("a = 1", Dialect::Jms));
    assert_ne!(shared("a = 1", Dialect::Jms), shared("a = 2", Dialect::Jms));
    assert_ne!(shared("a = 1", Dialect::Jms), shared("a = 1", Dialect::Stomp));
}
