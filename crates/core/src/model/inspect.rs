//! Reads a message's properties for selectors and routing, decoding them at most once and only if asked.

use std::cell::OnceCell;

use junctionmq_message::{Envelope, Formats, Message, ReplyTo, Value, View};
use junctionmq_selector::{Operand, Selector};

pub struct Inspected<'a> {
    message: &'a Message<'a>,
    formats: &'a Formats,
    view: OnceCell<View>,
}

impl<'a> Inspected<'a> {
    pub fn new(message: &'a Message<'a>, formats: &'a Formats) -> Self {
        Self { message, formats, view: OnceCell::new() }
    }

    pub fn envelope(&self) -> &'a Envelope<'a> {
        &self.message.envelope
    }

    /// The view, with its properties sorted. Properties that cannot be read count as absent.
    pub fn view(&self) -> &View {
        self.view.get_or_init(|| {
            let mut view =
                self.formats.of(self.message).and_then(|format| format.view(self.message)).unwrap_or_default();
            view.properties.0.sort_by(|a, b| a.0.cmp(&b.0));
            view
        })
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        let properties = &self.view().properties.0;
        let (found, value) = properties.get(properties.partition_point(|(key, _)| key.as_str() < name))?;
        (found == name).then_some(value)
    }

    /// Whether `selector` picks the message, which was returned so many times.
    pub fn matches(&self, selector: &Selector, returns: u32) -> bool {
        selector.matches(&|name| {
            let property = || self.property(name).map(operand);
            self.header(name, returns).or_else(property).or_else(|| self.fallback(name)).unwrap_or(Operand::Null)
        })
    }

    /// The identifiers that no property can hide.
    fn header(&self, name: &str, returns: u32) -> Option<Operand<'_>> {
        let envelope = self.envelope();
        match name.strip_prefix("JMS")? {
            "Priority" => Some(Operand::Int(envelope.priority.unwrap_or(4).into())),
            "DeliveryMode" => text(Some(if envelope.persistent { "PERSISTENT" } else { "NON_PERSISTENT" })),
            "Expiration" => time(envelope.expires_at().unwrap_or(0)),
            "Redelivered" => Some(Operand::Bool(returns > 0)),
            "XDeliveryCount" => Some(Operand::Int(i64::from(returns) + 1)),
            "XGroupID" => text(envelope.group),
            "Timestamp" => time(self.view().sent.unwrap_or(envelope.arrived)),
            "MessageID" => text(self.view().id.as_deref()),
            "CorrelationID" => text(self.view().correlation_id.as_deref()),
            "Type" => text(self.view().kind.as_deref()),
            "XUserID" => text(self.view().user.as_deref()),
            "ReplyTo" => self.view().reply_to.as_ref().map(|address| match address {
                ReplyTo::Queue(name) => Operand::Text(format!("queue://{name}").into()),
                ReplyTo::Topic(name) => Operand::Text(format!("topic://{name}").into()),
            }),
            _ => None,
        }
    }

    /// The properties that a receiver is given from the envelope.
    fn fallback(&self, name: &str) -> Option<Operand<'_>> {
        let envelope = self.envelope();
        match name {
            "TAGS" => text(Some(envelope.routing_key).filter(|key| !key.is_empty())),
            "JMSXGroupSeq" => Some(Operand::Int(0)),
            "dlqDeliveryFailureCause" => text(envelope.deaths.first()?.cause),
            _ => None,
        }
    }
}

fn text(text: Option<&str>) -> Option<Operand<'_>> {
    text.map(|text| Operand::Text(text.into()))
}

fn time(time: u64) -> Option<Operand<'static>> {
    time.try_into().ok().map(Operand::Int)
}

fn operand(value: &Value) -> Operand<'_> {
    match value {
        Value::Null => Operand::Null,
        Value::Bool(flag) => Operand::Bool(*flag),
        Value::Text(text) => Operand::Text(text.into()),
        Value::Time(seconds) => time(*seconds).unwrap_or(Operand::Null),
        _ => (value.as_int().map(Operand::Int))
            .or_else(|| value.as_float().map(Operand::Float))
            .unwrap_or_else(|| Operand::Text(value.to_string().into())),
    }
}
