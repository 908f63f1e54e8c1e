//! A follower's connection to the leader for one client. It fails when the epoch ends, even if that leader is silent.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{FusedFuture, pending};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::watch;

use crate::{Epoch, Post, Stream};

/// One task must do both its reading and its writing.
pub struct Tunnel {
    stream: Stream,
    ended: Pin<Box<dyn FusedFuture<Output = ()> + Send + Sync>>,
}

impl Tunnel {
    pub fn new(stream: Stream, epoch: Epoch, mut posts: watch::Receiver<Post>) -> Self {
        let ended = async move {
            if posts.wait_for(|post| post.epoch.as_ref() != Some(&epoch)).await.is_err() {
                pending().await
            }
        };
        Self { stream, ended: Box::pin(ended.fuse()) }
    }

    /// What the leader said before it stepped down still gets through, such as why it closed the client.
    fn unless_ended<T>(&mut self, context: &mut Context<'_>, polled: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if polled.is_pending() && (self.ended.is_terminated() || self.ended.as_mut().poll(context).is_ready()) {
            return Poll::Ready(Err(io::Error::other("the leader's epoch has ended")));
        }
        polled
    }
}

impl AsyncRead for Tunnel {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.stream).poll_read(context, out);
        self.unless_ended(context, polled)
    }
}

impl AsyncWrite for Tunnel {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.unless_ended(context, polled)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.stream).poll_flush(context);
        self.unless_ended(context, polled)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.stream).poll_shutdown(context);
        self.unless_ended(context, polled)
    }
}
