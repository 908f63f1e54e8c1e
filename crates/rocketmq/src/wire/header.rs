//! Reads a header in either encoding, borrowing whatever text needs no unescaping.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::reader::Reader;
use super::{Command, DecodeError, Encoding, Fields, Head, Language, MAX_FIELDS};

const TOO_MANY_FIELDS: &str = "a header has more than 256 fields";
/// Room for a send's fields with its signature.
const USUAL_FIELDS: usize = 20;

pub(super) fn decode_binary(header: &[u8]) -> Result<Command<'_>, DecodeError> {
    let mut reader = Reader(header);
    let head = Head {
        encoding: Encoding::Binary,
        code: i16::from_be_bytes(reader.array()?).into(),
        language: Language(u8::from_be_bytes(reader.array()?)),
        version: i16::from_be_bytes(reader.array()?).into(),
        opaque: reader.i32()?,
        flag: reader.i32()?,
    };
    let remark = reader.text::<4>()?.into();
    let mut reader = Reader(reader.blob::<4>()?);
    let mut fields = Vec::with_capacity(USUAL_FIELDS);
    while !reader.0.is_empty() {
        if fields.len() == MAX_FIELDS {
            return Err(DecodeError::Malformed(TOO_MANY_FIELDS));
        }
        fields.push((reader.text::<2>()?.into(), reader.text::<4>()?.into()));
    }
    Ok(Command { head, remark, fields: Fields(fields), body: &[] })
}

pub(super) fn decode_json(header: &[u8]) -> Result<Command<'_>, DecodeError> {
    let JsonHeader { code, language, version, opaque, flag, remark, ext_fields } = serde_json::from_slice(header)?;
    let language = language.map_or(Language::JAVA, |name| Language::named(&name.0));
    Ok(Command {
        head: Head { encoding: Encoding::Json, code, language, version, opaque, flag },
        remark: remark.map(|text| text.0).unwrap_or_default(),
        fields: ext_fields.map(|fields| fields.0).unwrap_or_default(),
        body: &[],
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonHeader<'a> {
    code: i32,
    #[serde(borrow)]
    language: Option<Text<'a>>,
    #[serde(default)]
    version: i32,
    #[serde(default)]
    opaque: i32,
    #[serde(default)]
    flag: i32,
    #[serde(borrow)]
    remark: Option<Text<'a>>,
    #[serde(borrow)]
    ext_fields: Option<JsonFields<'a>>,
}

/// A string; or a number or truth value, which fastjson takes for one, so that some clients send them bare.
struct Text<'a>(Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor).map(Self)
    }
}

struct TextVisitor;

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Self::Value, E> {
            Ok(value.to_string().into())
        }
    )*};
}

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    visit_as_text!(visit_str: &str, visit_i64: i64, visit_u64: u64, visit_bool: bool);
}

struct JsonFields<'a>(Fields<'a>);

impl<'de: 'a, 'a> Deserialize<'de> for JsonFields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor).map(Self)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object of fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        while let Some((Text(name), value)) = map.next_entry::<_, Option<Text<'de>>>()? {
            if fields.len() == MAX_FIELDS {
                return Err(de::Error::custom(TOO_MANY_FIELDS));
            }
            fields.extend(value.map(|value| (name, value.0)));
        }
        Ok(Fields(fields))
    }
}
