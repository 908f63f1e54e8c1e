//! A network in memory. A cut holds bytes back, as TCP does, and lets no connection be opened.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use junctionmq_cluster::{Dial, Stream};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};
use tokio::sync::mpsc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cut {
    /// No bytes go from the first machine to the second.
    Bytes(usize, usize),
    /// Nothing passes on the connections that the first opens to the second.
    Calls(usize, usize),
}

#[derive(Default)]
struct State {
    listeners: BTreeMap<String, (usize, mpsc::UnboundedSender<Stream>)>,
    cuts: BTreeSet<Cut>,
    held: Vec<Waker>,
    /// Every byte that was sent, if someone is listening in.
    tapped: Option<Vec<u8>>,
}

#[derive(Clone, Default)]
pub struct Network(Arc<Mutex<State>>);

impl Network {
    pub fn listen(&self, machine: usize, address: &str) -> mpsc::UnboundedReceiver<Stream> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0.lock().listeners.insert(address.into(), (machine, sender));
        receiver
    }

    pub fn dialer(&self, machine: usize) -> Arc<dyn Dial> {
        Arc::new(Dialer(self.clone(), machine))
    }

    pub fn cut(&self, cut: Cut) {
        self.0.lock().cuts.insert(cut);
    }

    /// Returns whether anything was cut.
    pub fn heal(&self) -> bool {
        let mut state = self.0.lock();
        state.held.drain(..).for_each(Waker::wake);
        !std::mem::take(&mut state.cuts).is_empty()
    }

    /// What was sent since the last call.
    pub fn tap(&self) -> Vec<u8> {
        self.0.lock().tapped.replace(Vec::new()).unwrap_or_default()
    }
}

struct Dialer(Network, usize);

impl Dial for Dialer {
    fn dial(&self, address: &str) -> Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>> {
        let (network, from) = (self.0.clone(), self.1);
        let listener = network.0.lock().listeners.get(address).cloned();
        Box::pin(async move {
            let (to, listener) = listener.ok_or(io::ErrorKind::ConnectionRefused)?;
            let (near, far) = tokio::io::duplex(1 << 20);
            let end = |pipe, bytes| End { pipe, network: network.clone(), cuts: [bytes, Cut::Calls(from, to)] };
            listener.send(Box::new(end(far, Cut::Bytes(from, to)))).map_err(|_| io::ErrorKind::ConnectionRefused)?;
            Ok(Box::new(end(near, Cut::Bytes(to, from))) as Stream)
        })
    }
}

struct End {
    pipe: DuplexStream,
    network: Network,
    /// Either keeps it from reading.
    cuts: [Cut; 2],
}

impl AsyncRead for End {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let mut state = self.network.0.lock();
        if self.cuts.iter().any(|cut| state.cuts.contains(cut)) {
            state.held.push(context.waker().clone());
            return Poll::Pending;
        }
        drop(state);
        Pin::new(&mut self.pipe).poll_read(context, out)
    }
}

impl AsyncWrite for End {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.network.0.lock().tapped.iter_mut().for_each(|tapped| tapped.extend(bytes));
        Pin::new(&mut self.pipe).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_shutdown(context)
    }
}
