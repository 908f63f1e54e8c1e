//! A request's parameters, and the response that a handler makes.

use std::fmt::Display;
use std::str::FromStr;

use junctionmq_core::Identity;
use serde_json::Value;

use crate::rules::{Refusal, excerpt, names};
use crate::wire::code::response;
use crate::wire::{Command, Head, within};

/// The largest JSON body. A heartbeat with 5,000 subscriptions fits.
const MAX_JSON_BYTES: usize = 2 << 20;

pub struct Request<'a> {
    pub command: Command<'a>,
    /// What became of its credentials.
    pub login: Result<Identity, Refusal>,
}

impl Request<'_> {
    pub fn head(&self) -> Head {
        self.command.head
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.command.fields.get(name)
    }

    pub fn text(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name).ok_or_else(|| missing(name))
    }

    /// Whether the field is there and true.
    pub fn is(&self, name: &str) -> bool {
        self.get(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        self.get(name).map(|text| parse(name, text)).transpose()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        parse(name, self.text(name)?)
    }

    pub fn topic(&self) -> Result<&str, Refusal> {
        names::check_topic(self.text("topic")?)
    }

    /// The consumer group, from the field that most requests name it in. No group can have a bad name.
    pub fn group(&self) -> Result<&str, Refusal> {
        names::check_group(self.text("consumerGroup")?).map_err(|bad| Refusal { code: response::NO_GROUP, ..bad })
    }

    pub fn json(&self) -> Result<Value, Refusal> {
        within("a JSON body", self.command.body.len(), MAX_JSON_BYTES)?;
        serde_json::from_slice(self.command.body).map_err(|error| Refusal::invalid(format!("bad JSON body: {error}")))
    }
}

pub fn parse<T: FromStr>(name: &str, text: &str) -> Result<T, Refusal> {
    text.parse()
        .map_err(|_| Refusal::invalid(format!("{name} is {:?}, not a whole number in its range", excerpt(text))))
}

fn missing(name: &str) -> Refusal {
    Refusal::invalid(format!("the request has no {name}"))
}

/// Reads the members of a JSON object as leniently as fastjson does, which clients in other languages rely on.
pub trait Members {
    fn text(&self, name: &str) -> Result<&str, Refusal>;
    /// A number, or text that holds one.
    fn number<T: FromStr>(&self, name: &str) -> Result<T, Refusal>;
    /// Null or absent is empty.
    fn list(&self, name: &str) -> &[Value];
    /// One of an enumeration, by its name or its place.
    fn choice(&self, name: &str, choices: &[&'static str]) -> Option<&'static str>;
}

impl Members for Value {
    fn text(&self, name: &str) -> Result<&str, Refusal> {
        self[name].as_str().ok_or_else(|| missing(name))
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        match &self[name] {
            Value::Number(number) => parse(name, &number.to_string()),
            _ => parse(name, self.text(name)?),
        }
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn choice(&self, name: &str, choices: &[&'static str]) -> Option<&'static str> {
        let by_name =
            choices.iter().find(|choice| self[name].as_str().is_some_and(|text| text.eq_ignore_ascii_case(choice)));
        by_name.or_else(|| choices.get(self[name].as_u64()? as usize)).copied()
    }
}

/// The default is a bare success.
#[derive(Debug, Default)]
pub struct Response {
    pub code: i32,
    pub remark: String,
    pub fields: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn ok() -> Self {
        Self { code: response::SUCCESS, ..Self::default() }
    }

    pub fn with_body(body: impl Display) -> Self {
        Self { body: body.to_string().into_bytes(), ..Self::ok() }
    }

    pub fn field(mut self, name: &'static str, value: impl Display) -> Self {
        self.fields.push((name, value.to_string()));
        self
    }

    /// About how much memory it holds.
    pub fn size(&self) -> usize {
        self.remark.len() + self.fields.iter().map(|(_, value)| value.len()).sum::<usize>() + self.body.len()
    }

    /// Appends the frame, if the request wants one.
    pub fn write(&self, request: Head, out: &mut Vec<u8>) {
        if !request.is_one_way() {
            let frame = request.response(self.code).begin(&self.remark, out);
            self.fields.iter().fold(frame, |frame, (name, value)| frame.field(name, value)).finish(&self.body);
        }
    }
}

impl From<Refusal> for Response {
    fn from(Refusal { code, remark }: Refusal) -> Self {
        Self { code, remark, ..Self::default() }
    }
}
