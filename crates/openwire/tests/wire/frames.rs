//! Commands in every encoding.

use junctionmq_openwire::wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::generate;

const LOOSE: Encoding = Encoding { version: 12, tight: false, cache_size: None, stack_traces: true };
const CACHED: Encoding = Encoding { cache_size: Some(8), ..LOOSE };

fn encode(encoding: Encoding, commands: &[Command]) -> Vec<u8> {
    let (mut encoder, mut bytes) = (Encoder::new(encoding), Vec::new());
    commands.iter().for_each(|command| encoder.encode(7, true, command, &mut bytes).unwrap());
    bytes
}

fn decode(encoding: Encoding, bytes: &[u8]) -> Result<Vec<Frame>, WireError> {
    let (mut decoder, mut input) = (Decoder::new(encoding), bytes);
    std::iter::from_fn(|| decoder.decode(&mut input, 1 << 20).transpose()).collect()
}

fn framed(fields: &[u8]) -> Vec<u8> {
    [&(fields.len() as i32).to_be_bytes(), fields].concat()
}

fn session(value: i64) -> Command {
    SessionInfo { session_id: Some(SessionId { connection_id: "c".into(), value }) }.into()
}

fn conversation() -> impl Strategy<Value = (Encoding, Vec<Command>)> {
    generate::encoding().prop_flat_map(|encoding| (Just(encoding), vec(generate::command(encoding), 1..8)))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn commands_survive_any_encoding_and_any_split((encoding, commands) in conversation(), piece in 1..200usize) {
        let (mut decoder, mut input, mut read) = (Decoder::new(encoding), Vec::new(), Vec::new());
        for bytes in encode(encoding, &commands).chunks(piece) {
            input.extend_from_slice(bytes);
            let mut rest = &input[..];
            while let Some(frame) = decoder.decode(&mut rest, 1 << 20).unwrap() {
                prop_assert_eq!((frame.command_id, frame.response_required), (7, true));
                read.push(frame.command.unwrap());
            }
            input = rest.to_vec();
        }
        prop_assert_eq!(read, commands);
    }

    #[test]
    fn damaged_frames_never_panic((encoding, commands) in conversation(), damage in vec(any::<(Index, u8)>(), 1..20)) {
        let mut bytes = encode(encoding, &commands);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
            let _ = decode(encoding, &bytes);
        }
    }
}

#[test]
fn tight_frames_send_an_id_once_and_then_its_slot() {
    let first = framed(b"\x04\x01\x5f\0\0\0\x07\0\0\x79\0\x01c\x01\x02");
    let second = framed(b"\x04\x01\x01\0\0\0\x07\0\0");
    assert_eq!(encode(Encoding { tight: true, ..CACHED }, &[session(258), session(258)]), [first, second].concat());
}

#[test]
fn an_oversized_frame_is_refused_from_its_size_alone() {
    let error = decode(LOOSE, &[0, 0x10, 0, 1]).unwrap_err();
    assert_eq!(error.to_string(), "the size in bytes of a frame is 1048577, over the limit of 1048576");
    assert_eq!(decode(LOOSE, &[0xFF; 4]), Err(WireError::NegativeLength(-1)));
}

#[test]
fn a_slot_must_be_in_range_and_filled() {
    assert_eq!(decode(CACHED, &framed(b"\x04\0\0\0\0\0\0\0\x03")), Err(WireError::CacheSlot(3)));
    assert_eq!(decode(CACHED, &framed(b"\x04\0\0\0\0\0\x01\0\x08\0")), Err(WireError::CacheSlot(8)));
}

#[test]
fn large_ids_fill_neither_cache() {
    let name = "c".repeat(60_000);
    let large =
        Command::from(SessionInfo { session_id: Some(SessionId { connection_id: name.as_str().into(), value: 0 }) });
    let once = encode(CACHED, std::slice::from_ref(&large));
    assert_eq!(encode(CACHED, &[large.clone(), large]), once.repeat(2));

    let in_slot = |slot| [&once[..11], &[0, slot], &once[13..]].concat();
    let roomy = Encoding { cache_size: Some(1024), ..LOOSE };
    assert!(decode(roomy, &in_slot(0).repeat(100)).is_ok());
    let error = decode(roomy, &(0..100).flat_map(in_slot).collect::<Vec<_>>()).unwrap_err();
    assert!(error.to_string().starts_with("the size in bytes of the marshal cache"), "{error}");
}

#[test]
fn an_unknown_command_keeps_its_id_and_empties_the_cache() {
    let unknown = framed(b"\xC8\0\0\0\x09\x01fields");
    let frame = Frame { command_id: 9, response_required: true, command: Err(200) };
    assert_eq!(decode(CACHED, &unknown), Ok(vec![frame]));

    let stale_slot = framed(b"\x04\0\0\0\0\0\0\0\0");
    let bytes = [encode(CACHED, &[session(1)]), unknown, stale_slot].concat();
    assert_eq!(decode(CACHED, &bytes), Err(WireError::CacheSlot(0)));
}

#[test]
fn nesting_is_limited_for_messages_and_causes() {
    let messages = (0..=MAX_NESTING + 1).fold(None, |inner, _| {
        Some(Box::new(Box::new(Message { data_structure: inner, ..Default::default() }).into()))
    });
    let causes = (0..=MAX_NESTING).fold(None, |cause, _| Some(Box::new(Exception { cause, ..Default::default() })));
    let error = ConnectionError { exception: causes.map(|cause| *cause), connection_id: None };
    for command in [*messages.unwrap(), error.into()] {
        let error = decode(LOOSE, &encode(LOOSE, &[command])).unwrap_err();
        assert!(matches!(error, WireError::OverLimit { limit: MAX_NESTING, .. }), "{error}");
    }
}

#[test]
fn a_command_that_cannot_be_encoded_leaves_the_stream_usable() {
    let destination = Some(Destination { kind: DestinationKind::Queue, name: "orders".into() });
    let good = Message { destination, ..Default::default() };
    let bad = Message { jms_type: Some("x".repeat(70_000).into()), ..good.clone() };
    let (mut encoder, mut bytes) = (Encoder::new(CACHED), Vec::new());
    assert!(encoder.encode(0, false, &Box::new(bad).into(), &mut bytes).is_err());
    let good = Command::from(Box::new(good));
    encoder.encode(0, false, &good, &mut bytes).unwrap();
    assert_eq!(decode(CACHED, &bytes).unwrap()[0].command, Ok(good));
}

#[test]
fn debug_output_leaves_the_password_out() {
    let login = ConnectionInfo { password: Password(Some("hunter2".into())), ..Default::default() };
    assert!(!format!("{login:?}").contains("hunter2"));
}
