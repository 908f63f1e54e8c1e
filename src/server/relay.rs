//! Passes a client's bytes to the leader and back, unchanged.

use std::io;
use std::time::Duration;

use junctionmq_cluster::Stream;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy_buf, split};
use tokio::time::timeout;

use super::socket::Socket;

const BUFFER_BYTES: usize = 32 << 10;
/// How long a client has to hang up once the leader has. Closing on its unread bytes could cost it the farewell.
const LINGER: Duration = Duration::from_secs(2);

/// Returns once the leader's side has ended.
pub(super) async fn relay(socket: Socket, tunnel: Stream) {
    let ((from_client, to_client), (from_leader, to_leader)) = (split(socket), split(tunnel));
    let (mut up, mut down) =
        (std::pin::pin!(pass(from_client, to_leader)), std::pin::pin!(pass(from_leader, to_client)));
    let sent = tokio::select! {
        _ = &mut down => None,
        sent = &mut up => Some(sent),
    };
    match sent {
        None => drop(timeout(LINGER, up).await),
        // A client may have only stopped sending.
        Some(Ok(())) => drop(down.await),
        Some(Err(_)) => drop(timeout(LINGER, down).await),
    }
}

/// The end of `from` is passed on too, however it came.
async fn pass(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let copied = copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, from), &mut to).await;
    copied.and(to.shutdown().await)
}
