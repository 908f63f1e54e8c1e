use std::io::Write;

use junctionmq_rocketmq::wire::compression::inflate;
use junctionmq_rocketmq::wire::fastjson;
use proptest::prelude::*;
use serde_json::{Value, json};

/// `body` in each compression, with the flags that name it.
fn compressed(body: &[u8]) -> [(i32, Vec<u8>); 4] {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    zlib.write_all(body).and(lz4.write_all(body)).unwrap();
    let zlib = zlib.finish().unwrap();
    [(0x1, zlib.clone()), (0x101, lz4.finish().unwrap()), (0x201, zstd::encode_all(body, 1).unwrap()), (0x301, zlib)]
}

#[test]
fn each_compression_inflates_up_to_the_limit_and_no_further() {
    let body = "消息".repeat(1000).into_bytes();
    for (flags, bytes) in compressed(&body) {
        assert_eq!(inflate(&bytes, flags, body.len()).unwrap(), body);
        assert!(inflate(&bytes, flags, body.len() - 1).unwrap_err().to_string().contains("limit of 5999 bytes"));
        assert!(inflate(&bytes[..bytes.len() / 2], flags, body.len()).is_err(), "{flags:#x}");
        assert_eq!(inflate(&bytes, flags - 1, 0).unwrap(), bytes);
    }
    assert!(inflate(b"", 0x401, 1).is_err());
}

#[test]
fn keys_that_are_numbers_or_objects_are_written_bare_and_read_as_text() {
    let queue = json!({"queueId": 0, "topic": "a:}\""});
    let body = fastjson::map([(json!(0), json!("host:1")), (queue.clone(), json!([1, {"k": 2}]))]);
    assert_eq!(body, r#"{0:"host:1",{"queueId":0,"topic":"a:}\""}:[1,{"k":2}]}"#);
    let read: Value = fastjson::parse(body.as_bytes()).unwrap();
    assert_eq!(read, json!({"0": "host:1", queue.to_string(): [1, {"k": 2}]}));
    assert_eq!(fastjson::parse::<Value>(b"{ 1 : { } ,\n\t2:[ ]}"), Ok(json!({"1": {}, "2": []})));
}

#[test]
fn deep_nesting_is_refused() {
    for opener in ["[", "{", "{\"k\":"] {
        assert!(fastjson::parse::<Value>(opener.repeat(100_000).as_bytes()).is_err());
    }
}

proptest! {
    #[test]
    fn what_is_json_reads_as_json(text in r#"[\[\]{},:"\\1k ]{0,12}"#) {
        let lenient = fastjson::parse::<Value>(text.as_bytes()).ok();
        prop_assert!(serde_json::from_str::<Value>(&text).ok().is_none_or(|value| lenient == Some(value)));
    }
}
