//! `WireFormatInfo`, which each side sends first, and the encoding that follows from the two.
//!
//! An option is on only if both sides ask for it. This codec never asks to drop the size in front of each frame.

use std::time::Duration;

use bytes::BufMut;
use junctionmq_message::{Table, Value};

use super::data::{Input, put_long_run};
use super::error::{Result, WireError};
use super::frame::split_frame;
use super::typed;

const OPENING: &[u8] = b"\x01ActiveMQ";
const OLDEST_VERSION: i32 = 9;
const NEWEST_VERSION: i32 = 12;
const MAX_HANDSHAKE_BYTES: usize = 64 * 1024;
/// What a cache size of 0 stands for.
const LARGEST_CACHE: u16 = 16383;

const TIGHT: &str = "TightEncodingEnabled";
const CACHE: &str = "CacheEnabled";
const CACHE_SIZE: &str = "CacheSize";
const STACK_TRACES: &str = "StackTraceEnabled";
const NO_DELAY: &str = "TcpNoDelayEnabled";
const MAX_FRAME: &str = "MaxFrameSize";
const MAX_INACTIVITY: &str = "MaxInactivityDuration";
const INITIAL_DELAY: &str = "MaxInactivityDurationInitalDelay";
const PROVIDER_NAME: &str = "ProviderName";
const PROVIDER_VERSION: &str = "ProviderVersion";

/// How frames are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    /// From 9 to 12.
    pub version: i32,
    /// Whether flags are gathered in a bit stream, and longs shortened.
    pub tight: bool,
    /// The number of slots in the marshal cache, if it is on. Asking for 0 asks for the largest.
    pub cache_size: Option<u16>,
    /// Whether exceptions carry stack traces and causes.
    pub stack_traces: bool,
}

/// What one side asks for, or what both have agreed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WireFormatInfo {
    /// How frames are laid out.
    pub encoding: Encoding,
    /// The largest frame, without its size.
    pub max_frame_bytes: usize,
    /// How long a peer may be silent before it is taken for dead. Zero is for ever.
    pub max_inactivity: Duration,
    /// The wait before silence is first checked.
    pub initial_delay: Duration,
}

/// The Java client's defaults.
impl Default for WireFormatInfo {
    fn default() -> Self {
        Self {
            encoding: Encoding { version: NEWEST_VERSION, tight: true, cache_size: Some(1024), stack_traces: true },
            max_frame_bytes: i32::MAX as usize,
            max_inactivity: Duration::from_secs(30),
            initial_delay: Duration::from_secs(10),
        }
    }
}

impl WireFormatInfo {
    /// Takes the peer's first frame out of `input`, or returns `None` until all of it has arrived.
    pub fn decode(input: &mut &[u8]) -> Result<Option<Self>> {
        if input.iter().skip(size_of::<i32>()).zip(OPENING).any(|(found, expected)| found != expected) {
            return Err(WireError::NotOpenWire);
        }
        let Some(frame) = split_frame(input, MAX_HANDSHAKE_BYTES)? else { return Ok(None) };
        let mut fields = Input(frame.strip_prefix(OPENING).ok_or(WireError::NotOpenWire)?);
        let version = fields.i32()?;
        let options = if fields.u8()? == 0 { Table::new() } else { typed::decode_map(fields.long_run()?)? };
        let flag = |name| options.get(name) == Some(&Value::Bool(true));
        let number = |name| options.get(name).and_then(Value::as_int).unwrap_or(0).max(0).cast_unsigned();
        let cache_size = flag(CACHE).then(|| number(CACHE_SIZE).min(LARGEST_CACHE.into()) as u16);
        let max_frame_bytes = Some(number(MAX_FRAME)).filter(|bytes| *bytes > 0).unwrap_or(u64::MAX);
        Ok(Some(Self {
            encoding: Encoding { version, tight: flag(TIGHT), cache_size, stack_traces: flag(STACK_TRACES) },
            max_frame_bytes: max_frame_bytes.min(i32::MAX as u64) as usize,
            max_inactivity: Duration::from_millis(number(MAX_INACTIVITY)),
            initial_delay: Duration::from_millis(number(INITIAL_DELAY)),
        }))
    }

    /// Appends the frame that opens a connection.
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        let long = |number: u128| Value::I64(number.try_into().unwrap_or(i64::MAX));
        let options = Table::from([
            (TIGHT, self.encoding.tight.into()),
            (CACHE, self.encoding.cache_size.is_some().into()),
            (CACHE_SIZE, i32::from(self.encoding.cache_size.unwrap_or(0)).into()),
            (STACK_TRACES, self.encoding.stack_traces.into()),
            (NO_DELAY, true.into()),
            (MAX_FRAME, long(self.max_frame_bytes as u128)),
            (MAX_INACTIVITY, long(self.max_inactivity.as_millis())),
            (INITIAL_DELAY, long(self.initial_delay.as_millis())),
            (PROVIDER_NAME, "JunctionMQ".into()),
            (PROVIDER_VERSION, env!("CARGO_PKG_VERSION").into()),
        ]);
        let mut map = Vec::new();
        typed::encode_map(&options, &mut map)?;
        let mut frame = OPENING.to_vec();
        frame.put_i32(self.encoding.version);
        frame.push(true.into());
        put_long_run(&mut frame, &map)?;
        put_long_run(out, &frame)
    }

    /// What holds from the next frame on, when we sent `self` and the peer sent `peer`.
    pub fn agree(&self, peer: &Self) -> Result<Self> {
        let (ours, theirs) = (self.encoding, peer.encoding);
        let version = if theirs.version > 0 { ours.version.min(theirs.version) } else { ours.version };
        if version < OLDEST_VERSION {
            return Err(WireError::Version(version));
        }
        let sizes = ours.cache_size.zip(theirs.cache_size);
        Ok(Self {
            encoding: Encoding {
                version,
                tight: ours.tight && theirs.tight,
                cache_size: sizes.map(|(ours, theirs)| match ours.min(theirs) {
                    0 => LARGEST_CACHE,
                    lower => lower,
                }),
                stack_traces: ours.stack_traces && theirs.stack_traces,
            },
            max_frame_bytes: self.max_frame_bytes.min(peer.max_frame_bytes),
            max_inactivity: self.max_inactivity.min(peer.max_inactivity),
            initial_delay: self.initial_delay.min(peer.initial_delay),
        })
    }
}
