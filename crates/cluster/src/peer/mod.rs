//! How nodes talk: a handshake, and then checksummed frames that each hold a request or its response.

pub mod handshake;
pub mod message;
pub mod network;
pub mod serve;
mod tls;

use std::io;
use std::pin::Pin;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::coded::{Coded, decode};
use message::{Request, Response};

const HEADER_BYTES: usize = 8;
/// Beyond the largest batch, which is one of 16 MiB and the largest message.
const MAX_FRAME_BYTES: usize = 1 << 31;

/// Both directions of a connection.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}

/// A connection between two nodes.
pub type Stream = Box<dyn Duplex>;

/// Opens connections to other nodes.
pub trait Dial: Send + Sync {
    /// Connects to a host and port.
    fn dial(&self, address: &str) -> Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;
}

/// A refusal is an error of this kind, whose text is the cause.
pub const REFUSED: io::ErrorKind = io::ErrorKind::PermissionDenied;

pub fn refusal(cause: impl Into<String>) -> io::Error {
    io::Error::new(REFUSED, cause.into())
}

pub fn unexpected() -> io::Error {
    io::Error::other("the answer does not fit the request")
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer came in {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// Nothing is read ahead, so the stream can be taken over after any frame.
pub struct Connection {
    pub stream: Stream,
    max_frame_bytes: usize,
}

impl Connection {
    pub async fn send(&mut self, message: &impl Coded) -> io::Result<()> {
        let mut frame = vec![0; HEADER_BYTES];
        message.put(&mut frame);
        let (mut header, payload) = frame.split_at_mut(HEADER_BYTES);
        header.put_u32_le(payload.len().try_into().map_err(io::Error::other)?);
        header.put_u32_le(crc32c::crc32c(payload));
        self.stream.write_all(&frame).await?;
        self.stream.flush().await
    }

    pub async fn receive<T: Coded>(&mut self) -> io::Result<T> {
        let header = self.stream.read_u64_le().await?;
        let (len, crc) = (header as u32 as usize, (header >> 32) as u32);
        if len > self.max_frame_bytes {
            return Err(io::Error::other(format!("a frame of {len} bytes is too large")));
        }
        let mut payload = BytesMut::with_capacity(len).limit(len);
        while payload.has_remaining_mut() {
            if self.stream.read_buf(&mut payload).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let payload = payload.into_inner().freeze();
        if crc32c::crc32c(&payload) != crc {
            return Err(io::Error::other("a frame does not match its checksum"));
        }
        decode(&payload).map_err(io::Error::other)
    }

    /// The next response. A refusal or a "not now" is an error.
    pub async fn response(&mut self) -> io::Result<Response> {
        match self.receive().await? {
            Response::Refused(cause) => Err(refusal(cause)),
            Response::NotNow(cause) => Err(io::Error::other(cause)),
            response => Ok(response),
        }
    }

    pub async fn call(&mut self, request: &Request) -> io::Result<Response> {
        self.send(request).await?;
        self.response().await
    }
}
