//! ActiveMQ's `transformation` header, with which a STOMP client sends and receives a JMS `MapMessage`.
//!
//! Both notations are those of the XStream library: a `map` of `entry` elements, each holding a name and a value in
//! elements named for their Java types. The JSON is that XML written mechanically, so siblings of one name become an
//! array and a lone one does not.

use base64::prelude::{BASE64_STANDARD, Engine};
use junctionmq_message::{Table, Value};
use quick_xml::escape::{escape, unescape};
use quick_xml::events::Event;
use serde_json::{Value as Json, json};

/// The longest body that is read as a map. Parsing takes many times its size in memory.
const MAX_MAP_BYTES: usize = 4 << 20;
const NOT_A_MAP: &str = "expected a map of entries, each with a name and a value";

/// A notation for maps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transformation {
    Json,
    Xml,
}

impl Transformation {
    /// The notation that a header's value asks for, if any.
    pub fn from_header(value: &str) -> Option<Self> {
        match value {
            "jms-map-json" | "jms-json" => Some(Self::Json),
            "jms-map-xml" | "jms-xml" => Some(Self::Xml),
            _ => None,
        }
    }

    pub fn header(self) -> &'static str {
        match self {
            Self::Json => "jms-map-json",
            Self::Xml => "jms-map-xml",
        }
    }

    /// The map in `body`, or what is wrong with it.
    pub fn read(self, body: &[u8]) -> Result<Table, String> {
        if body.len() > MAX_MAP_BYTES {
            return Err(format!("a map is limited to {MAX_MAP_BYTES} bytes"));
        }
        let text = str::from_utf8(body).map_err(describe)?.trim_start_matches('\u{feff}');
        match self {
            Self::Json => read_json(text),
            Self::Xml => read_xml(text),
        }
    }

    pub fn write(self, map: &Table) -> String {
        match self {
            Self::Json => write_json(map),
            Self::Xml => write_xml(map),
        }
    }
}

fn describe(error: impl ToString) -> String {
    error.to_string()
}

/// The name and text of the element for `value`. What JMS has no type for is a string.
fn element(value: &Value) -> (&'static str, String) {
    let name = match value {
        Value::Null => return ("null", String::new()),
        Value::Bytes(bytes) => return ("byte-array", BASE64_STANDARD.encode(bytes)),
        Value::F32(number) => return ("float", format!("{number:?}").replace("inf", "Infinity")),
        Value::F64(number) => return ("double", format!("{number:?}").replace("inf", "Infinity")),
        Value::Bool(_) => "boolean",
        Value::I8(_) => "byte",
        Value::I16(_) => "short",
        Value::I32(_) => "int",
        Value::I64(_) => "long",
        Value::Char(_) => "char",
        _ => "string",
    };
    (name, value.to_string())
}

fn value_of(element: &str, text: &str) -> Result<Value, String> {
    let trimmed = text.trim();
    let value = match element {
        "string" => Some(text.into()),
        "null" => Some(Value::Null),
        "boolean" => trimmed.parse().ok().map(Value::Bool),
        "byte" => trimmed.parse().ok().map(Value::I8),
        "short" => trimmed.parse().ok().map(Value::I16),
        "int" => trimmed.parse().ok().map(Value::I32),
        "long" => trimmed.parse().ok().map(Value::I64),
        "float" => trimmed.parse().ok().map(Value::F32),
        "double" => trimmed.parse().ok().map(Value::F64),
        "char" => text.parse::<char>().ok().and_then(|c| c.try_into().ok()).map(Value::Char),
        "byte-array" => BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")).ok().map(Value::Bytes),
        _ => None,
    };
    value.ok_or_else(|| format!("a map cannot hold {:?} as {:?}", start_of(text), start_of(element)))
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(40)]
}

fn entry_of(values: Vec<Value>) -> Result<(String, Value), String> {
    match <[Value; 2]>::try_from(values) {
        Ok([Value::Text(name), value]) => Ok((name, value)),
        _ => Err(NOT_A_MAP.into()),
    }
}

fn write_xml(map: &Table) -> String {
    let entry = |(name, value)| {
        let value = match element(value) {
            ("null", _) => "<null/>".to_owned(),
            (element, text) => format!("<{element}>{}</{element}>", escape(text)),
        };
        format!("  <entry>\n    <string>{}</string>\n    {value}\n  </entry>\n", escape(name))
    };
    if map.is_empty() { "<map/>".into() } else { format!("<map>\n{}</map>", String::from_iter(map.iter().map(entry))) }
}

fn read_xml(text: &str) -> Result<Table, String> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut map, mut values, mut content) = (Table::new(), Vec::new(), String::new());
    let mut depth = 0;
    loop {
        match (reader.read_event().map_err(describe)?, depth) {
            (Event::Start(start), 0 | 1) if start.name().0 == ["map", "entry"][depth] => depth += 1,
            (Event::Start(_), 2) => depth += 1,
            (Event::Start(_) | Event::Eof, _) => return Err(NOT_A_MAP.into()),
            (Event::Text(text), 3) => content += &text.xml10_content(),
            (Event::CData(text), 3) => content += &text.xml10_content(),
            (Event::GeneralRef(name), 3) => content += &unescape(&format!("&{};", &*name)).map_err(describe)?,
            (Event::End(end), 3) => {
                values.push(value_of(end.name().0, &std::mem::take(&mut content))?);
                depth -= 1;
            }
            (Event::End(_), 2) => {
                map.0.push(entry_of(std::mem::take(&mut values))?);
                depth -= 1;
            }
            (Event::End(_), _) => return Ok(map),
            _ => {}
        }
    }
}

fn write_json(map: &Table) -> String {
    let entry = |(name, value): (&str, &Value)| match element(value) {
        ("string", text) => json!({ "string": [name, text] }),
        (element @ "byte-array", text) => json!({ "string": name, element: text }),
        (element, text) => match value.to_json() {
            plain @ (Json::Bool(_) | Json::Number(_)) => json!({ "string": name, element: plain }),
            _ => json!({ "string": name, element: text }),
        },
    };
    let map = match Vec::from_iter(map.iter().map(entry)).as_slice() {
        [] => json!(""),
        [entry] => json!({ "entry": entry }),
        entries => json!({ "entry": entries }),
    };
    json!({ "map": map }).to_string()
}

fn read_json(text: &str) -> Result<Table, String> {
    let document: Json = serde_json::from_str(text).map_err(describe)?;
    let maps = siblings(document.get("map").ok_or(NOT_A_MAP)?).iter().filter(|map| *map != "" && **map != json!({}));
    let mut table = Table::new();
    for map in maps {
        for entry in siblings(map.get("entry").ok_or(NOT_A_MAP)?) {
            table.0.push(read_json_entry(entry)?);
        }
    }
    Ok(table)
}

fn read_json_entry(entry: &Json) -> Result<(String, Value), String> {
    let mut elements = Vec::from_iter(entry.as_object().ok_or(NOT_A_MAP)?);
    // The name comes first, in whatever order a client's JSON library writes the members.
    elements.sort_by_key(|(element, _)| *element != "string");
    let values = elements.into_iter().flat_map(|(element, contents)| {
        siblings(contents).iter().map(|content| match content {
            Json::String(text) => value_of(element, text),
            other => value_of(element, &other.to_string()),
        })
    });
    entry_of(values.collect::<Result<_, _>>()?)
}

fn siblings(json: &Json) -> &[Json] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Transformation::{Json, Xml};
    use super::*;

    #[test]
    fn maps_are_written_as_activemq_writes_them() {
        let map = Table::from([("name", Value::from("a&消")), ("n", 3.into()), ("none", Value::Null)]);
        let entries = r#"[{"string":["name","a&消"]},{"string":"n","int":3},{"string":"none","null":""}]"#;
        assert_eq!(Json.write(&map), format!(r#"{{"map":{{"entry":{entries}}}}}"#));
        assert_eq!(Json.write(&Table::from([("a", "b")])), r#"{"map":{"entry":{"string":["a","b"]}}}"#);
        assert_eq!(Json.write(&Table::new()), r#"{"map":""}"#);
        let xml = "<map>\n  <entry>\n    <string>a&amp;</string>\n    <double>1.0</double>\n  </entry>\n</map>";
        assert_eq!(Xml.write(&Table::from([("a&", 1.0)])), xml);
    }

    #[test]
    fn other_spellings_of_a_map_are_read() {
        for (notation, text) in [
            (Json, r#"{"map":[{"entry":[{"int":"3","string":7}]}]}"#),
            (Xml, "\u{feff}<?xml version='1.0'?>\r\n<map><entry><string>&#55;</string><int> 3 </int></entry></map>"),
            (Xml, "<map><!-- note --><entry><string><![CDATA[7]]></string><int>3</int></entry></map>"),
        ] {
            assert_eq!(notation.read(text.as_bytes()), Ok(Table::from([("7", 3)])), "{text}");
        }
    }

    #[test]
    fn what_is_not_a_map_is_refused_with_the_cause() {
        for (notation, text, cause) in [
            (Json, r#"{"a":1}"#, NOT_A_MAP),
            (Json, r#"{"map":{"a":1}}"#, NOT_A_MAP),
            (Json, r#"{"map":{"entry":{"string":"n","byte":300}}}"#, r#"a map cannot hold "300" as "byte""#),
            (Xml, "<map><entry><string>a</string></entry></map>", NOT_A_MAP),
            (Xml, "<map><entry><string>a</string><list><int>1</int></list></entry></map>", NOT_A_MAP),
            (Xml, "<pojo/>", NOT_A_MAP),
            (Xml, "", NOT_A_MAP),
        ] {
            assert_eq!(notation.read(text.as_bytes()), Err(cause.into()), "{text}");
        }
    }

    fn value() -> impl Strategy<Value = Value> {
        prop_oneof![
            Just(Value::Null),
            Just(Value::F64(f64::NEG_INFINITY)),
            any::<bool>().prop_map(Value::Bool),
            any::<i8>().prop_map(Value::I8),
            any::<i16>().prop_map(Value::I16),
            any::<i32>().prop_map(Value::I32),
            any::<i64>().prop_map(Value::I64),
            any::<f32>().prop_map(Value::F32),
            (0x20..0xd7ffu16).prop_map(Value::Char),
            any::<Vec<u8>>().prop_map(Value::Bytes),
            "[ 1a<&'\"\n消]{0,5}".prop_map(Value::Text),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn maps_keep_their_types_in_both_notations(entries in prop::collection::vec((".{0,4}", value()), 0..4)) {
            let map = Table(entries);
            for notation in [Json, Xml] {
                prop_assert_eq!(notation.read(notation.write(&map).as_bytes()), Ok(map.clone()));
            }
        }
    }
}
