//! What two sides agree.

use std::time::Duration;

use junctionmq_openwire::wire::{Encoding, WireError, WireFormatInfo};

fn agreed_with(encoding: Encoding) -> Result<Encoding, WireError> {
    let mut bytes = Vec::new();
    WireFormatInfo { encoding, ..Default::default() }.encode(&mut bytes).unwrap();
    let peer = WireFormatInfo::decode(&mut &bytes[..])?.unwrap();
    WireFormatInfo::default().agree(&peer).map(|agreed| agreed.encoding)
}

#[test]
fn an_option_needs_both_sides_and_the_lower_number_wins() {
    let plain = Encoding { version: 10, tight: false, cache_size: None, stack_traces: false };
    assert_eq!(agreed_with(plain), Ok(plain));
    let eager = Encoding { version: 13, tight: true, cache_size: Some(5000), stack_traces: true };
    assert_eq!(agreed_with(eager), Ok(WireFormatInfo::default().encoding));
}

#[test]
fn a_cache_of_size_zero_is_the_largest() {
    let encoding = Encoding { cache_size: Some(0), ..WireFormatInfo::default().encoding };
    assert_eq!(agreed_with(encoding).unwrap().cache_size, Some(16383));
}

#[test]
fn an_old_version_is_refused() {
    assert_eq!(agreed_with(Encoding { version: 8, ..WireFormatInfo::default().encoding }), Err(WireError::Version(8)));
}

#[test]
fn a_peer_without_options_gets_none() {
    let peer = WireFormatInfo::decode(&mut &b"\0\0\0\x0e\x01ActiveMQ\0\0\0\x0c\0"[..]).unwrap().unwrap();
    let agreed = WireFormatInfo::default().agree(&peer).unwrap();
    assert_eq!(agreed.encoding, Encoding { version: 12, tight: false, cache_size: None, stack_traces: false });
    assert_eq!(agreed.max_inactivity, Duration::ZERO);
}

#[test]
fn another_protocol_is_refused_at_once() {
    assert_eq!(WireFormatInfo::decode(&mut &b"GET / "[..]), Err(WireError::NotOpenWire));
    assert_eq!(WireFormatInfo::decode(&mut &b"\0\0\0\x0e\x01Act"[..]), Ok(None));
}
