//! The two halves of a socket, with the progress that each has made. Their futures may be cancelled.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::Instant;

/// What an idle connection keeps of each buffer: enough for a handshake's frame, a heartbeat or a small command.
pub const IDLE_BYTES: usize = 512;
/// The most that one read takes, which bounds how long its batch holds the core.
const MAX_READ_BYTES: usize = 256 << 10;

/// What has been read and not yet used.
pub struct Inbound<R> {
    reader: R,
    pub bytes: Vec<u8>,
    /// Grows fourfold each time that a read fills it.
    read_bytes: usize,
    pub heard_at: Instant,
}

impl<R: AsyncRead + Unpin> Inbound<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, bytes: Vec::new(), read_bytes: IDLE_BYTES, heard_at: Instant::now() }
    }

    /// Appends what has arrived, and returns how much. 0 is the end of the stream.
    pub async fn read(&mut self) -> io::Result<usize> {
        self.bytes.reserve(self.read_bytes);
        let count = match (&mut self.reader).take(self.read_bytes as u64).read_buf(&mut self.bytes).await {
            // Many clients close TLS without its farewell. Every protocol frames its data, so nothing cut short is used.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => 0,
            read => read?,
        };
        if count == self.read_bytes {
            self.read_bytes = (count * 4).min(MAX_READ_BYTES);
        }
        self.heard_at = Instant::now();
        Ok(count)
    }

    /// Gives back the memory that a burst took.
    pub fn shrink(&mut self) {
        self.read_bytes = IDLE_BYTES;
        self.bytes.shrink_to(self.bytes.len() * 2 + IDLE_BYTES);
    }

    /// Reads to the end. Closing a socket with input unread resets it, and the client may lose our last words.
    pub async fn discard(&mut self) -> io::Result<u64> {
        tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await
    }
}

/// How much of a link's output has been written.
pub struct Outbound<W> {
    writer: W,
    written: usize,
    pub spoke_at: Instant,
}

impl<W: AsyncWrite + Unpin> Outbound<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, written: 0, spoke_at: Instant::now() }
    }

    /// The bytes of `out` that are still to be written.
    pub fn backlog(&self, out: &[u8]) -> usize {
        out.len() - self.written
    }

    /// Writes some of `out`. Once all of it is written and flushed, `out` is empty.
    pub async fn write(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.backlog(out) > 0 {
            match self.writer.write(&out[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => self.written += count,
            }
            self.spoke_at = Instant::now();
        }
        if self.backlog(out) == 0 {
            self.writer.flush().await?;
        }
        // Moving the rest up only once it is the smaller part keeps the cost linear.
        if self.written >= self.backlog(out) {
            out.drain(..self.written);
            self.written = 0;
        }
        Ok(())
    }

    /// Writes all of `out`, and ends the stream.
    pub async fn finish(&mut self, out: &[u8]) -> io::Result<()> {
        self.writer.write_all(&out[self.written..]).await?;
        self.writer.shutdown().await
    }
}
