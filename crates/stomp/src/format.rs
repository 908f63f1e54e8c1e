//! The stored form of a message that a STOMP client sent, and how selectors and other protocols read it.
//!
//! The properties are a version, the kind of body, and then the message's [`View`]. The body is the frame's, untouched.

use junctionmq_message::codec::{Malformed, Put, Reader};
use junctionmq_message::{Body, Format, FormatId, Message, ReplyTo, Table, TranslateError, View};

use crate::transformation::Transformation;

const VERSION: u8 = 1;

/// Which JMS message a frame stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    Bytes,
    /// Text, if the body is valid UTF-8. Otherwise it is read as bytes, so that nothing is lost.
    Text,
    Map(Transformation),
}

/// The position of each is its stored number.
const BODY_KINDS: [BodyKind; 4] =
    [BodyKind::Bytes, BodyKind::Text, BodyKind::Map(Transformation::Json), BodyKind::Map(Transformation::Xml)];

/// The reader of messages that STOMP clients sent.
#[derive(Debug, Clone, Copy)]
pub struct StompFormat;

impl Format for StompFormat {
    fn id(&self) -> FormatId {
        FormatId::STOMP
    }

    fn view(&self, message: &Message<'_>) -> Result<View, TranslateError> {
        let mut input = Reader(message.properties);
        let mut view = decode_kind(&mut input).and_then(|_| decode_view(&mut input)).map_err(unreadable)?;
        if let (Some(id), copy @ 1..) = (&mut view.id, message.envelope.repetition) {
            *id = format!("{id}:{copy}");
        }
        Ok(view)
    }

    fn body<'a>(&self, message: &Message<'a>, _limit_bytes: usize) -> Result<Body<'a>, TranslateError> {
        let bytes = Body::Bytes(message.body.into());
        Ok(match decode_kind(&mut Reader(message.properties)).map_err(unreadable)? {
            BodyKind::Bytes => bytes,
            BodyKind::Text => str::from_utf8(message.body).map_or(bytes, |text| Body::Text(text.into())),
            BodyKind::Map(notation) => Body::Map(notation.read(message.body).map_err(unreadable)?),
        })
    }
}

fn unreadable(error: impl std::fmt::Display) -> TranslateError {
    TranslateError(format!("the STOMP message cannot be read: {error}"))
}

/// The properties to store for a message.
pub fn encode(kind: BodyKind, view: &View) -> Vec<u8> {
    let kind = BODY_KINDS.iter().position(|known| *known == kind).expect("every kind is listed");
    let mut out = vec![VERSION, kind as u8];
    for text in [&view.id, &view.correlation_id, &view.kind, &view.user, &view.content_type] {
        out.put_option(text.as_ref(), Put::put_blob);
    }
    out.put_option(view.sent, Put::put_uint);
    out.put_option(view.reply_to.as_ref(), |out, address @ (ReplyTo::Queue(name) | ReplyTo::Topic(name))| {
        out.push(matches!(address, ReplyTo::Topic(_)).into());
        out.put_blob(name);
    });
    view.properties.encode(&mut out);
    out
}

fn decode_kind(input: &mut Reader<'_>) -> Result<BodyKind, Malformed> {
    if input.byte()? != VERSION {
        return Err(Malformed("it is in a newer format than this build reads"));
    }
    BODY_KINDS.get(usize::from(input.byte()?)).copied().ok_or(Malformed("unknown kind of body"))
}

fn decode_view(input: &mut Reader<'_>) -> Result<View, Malformed> {
    let text = |input: &mut Reader<'_>| input.text().map(str::to_owned);
    // The fields are read in the order that they are named here.
    Ok(View {
        id: input.option(text)?,
        correlation_id: input.option(text)?,
        kind: input.option(text)?,
        user: input.option(text)?,
        content_type: input.option(text)?,
        sent: input.option(Reader::uint)?,
        reply_to: input.option(|input| {
            let address = if input.flag()? { ReplyTo::Topic } else { ReplyTo::Queue };
            text(input).map(address)
        })?,
        properties: Table::decode(input)?,
    })
}

#[cfg(test)]
mod tests {
    use junctionmq_message::Envelope;

    use super::*;

    const GOLDEN: &[u8] =
        b"\x01\x01\x01\x02id\x01\x01c\x01\x01t\0\x01\x03a/b\x01\xac\x02\x01\x01\x01r\x01\x01k\x0e\x01v";

    fn stored<'a>(properties: &'a [u8], body: &'a [u8]) -> Message<'a> {
        Message { envelope: Envelope::default(), properties, body }
    }

    #[test]
    fn a_message_keeps_its_stored_bytes() {
        let view = View {
            id: Some("id".into()),
            correlation_id: Some("c".into()),
            kind: Some("t".into()),
            user: None,
            content_type: Some("a/b".into()),
            sent: Some(300),
            reply_to: Some(ReplyTo::Topic("r".into())),
            properties: Table::from([("k", "v")]),
        };
        assert_eq!(encode(BodyKind::Text, &view), GOLDEN);
        assert_eq!(StompFormat.view(&stored(GOLDEN, b"")), Ok(view));
    }

    #[test]
    fn each_kind_of_body_keeps_its_number() {
        let body = |properties, body| StompFormat.body(&stored(properties, body), usize::MAX).unwrap();
        assert_eq!(body(b"\x01\x00", b"a"), Body::Bytes(b"a".into()));
        assert_eq!(body(b"\x01\x01", "消息".as_bytes()), Body::Text("消息".into()));
        assert_eq!(body(b"\x01\x01", b"\xcf\xfb"), Body::Bytes(b"\xcf\xfb".into()));
        assert_eq!(body(b"\x01\x02", br#"{"map":""}"#), Body::Map(Table::new()));
        assert_eq!(body(b"\x01\x03", b"<map/>"), Body::Map(Table::new()));
    }

    #[test]
    fn truncated_or_newer_properties_are_an_error() {
        for length in 0..GOLDEN.len() {
            assert!(StompFormat.view(&stored(&GOLDEN[..length], b"")).is_err());
        }
        assert!(StompFormat.view(&stored(b"\x02\x00", b"")).unwrap_err().0.contains("newer format"));
    }
}
