//! The ceiling for a durable broker on this machine: it only copies and syncs. `benchmarks/peers` measures it.
//!
//! It speaks just enough AMQP for one publisher and one consumer of the load generator. Whatever arrives during one sync
//! is written to a file that is used in a ring, synced, confirmed and delivered. It has no queue, checksum or recovery.
//!
//! Usage: `relay FILE PORT`

use std::error::Error;
use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use junctionmq_amqp::wire::method::{
    BasicAck, BasicConsumeOk, BasicDeliver, BasicQosOk, ChannelOpenOk, ConfirmSelectOk, ConnectionCloseOk,
    ConnectionOpenOk, ConnectionStart, ConnectionTune, QueueDeclareOk,
};
use junctionmq_amqp::wire::{ContentHeader, Frame, FrameKind, Method, PROTOCOL_HEADER, write_method};

const CHANNEL: u16 = 1;
const FRAME_MAX: u32 = 128 << 10;
const READ_BYTES: usize = 256 << 10;
const RING_BYTES: u64 = 64 << 20;

type Outcome = Result<(), Box<dyn Error>>;

enum Work {
    Publisher(TcpStream),
    Consumer(TcpStream),
    /// The frames of whole deliveries, and the number of the last.
    Messages(Vec<u8>, u64),
}

fn main() -> Outcome {
    let [_, path, port] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: relay FILE PORT".into());
    };
    let file = File::create(path)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse()?))?;
    let (work, inbox) = channel();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let work = work.clone();
            thread::spawn(move || serve(socket, &work).unwrap_or_else(|error| eprintln!("{error}")));
        }
    });
    commit(&file, &inbox)
}

fn commit(file: &File, inbox: &Receiver<Work>) -> Outcome {
    let (mut publisher, mut consumer, mut offset) = (None, None, 0);
    for first in inbox {
        let (mut pieces, mut last) = (Vec::new(), 0);
        for work in std::iter::once(first).chain(inbox.try_iter()) {
            match work {
                Work::Publisher(socket) => publisher = Some(socket),
                Work::Consumer(socket) => consumer = Some(socket),
                Work::Messages(frames, number) => {
                    file.write_all_at(&frames, offset)?;
                    (offset, last) = ((offset + frames.len() as u64) % RING_BYTES, number);
                    pieces.push(frames);
                }
            }
        }
        if let (Some(publisher), Some(consumer), 1..) = (&mut publisher, &mut consumer, last) {
            file.sync_data()?;
            let mut confirm = Vec::new();
            write_method(&mut confirm, CHANNEL, &BasicAck { delivery_tag: last, multiple: true });
            publisher.write_all(&confirm)?;
            pieces.iter().try_for_each(|frames| consumer.write_all(frames))?;
        }
    }
    Ok(())
}

fn serve(mut socket: TcpStream, work: &Sender<Work>) -> Outcome {
    socket.set_nodelay(true)?;
    socket.read_exact(&mut [0; PROTOCOL_HEADER.len()])?;
    let (mut input, mut filled, mut replies) = (vec![0; READ_BYTES], 0, Vec::new());
    let (mut deliveries, mut whole_bytes, mut number, mut missing_bytes) = (Vec::new(), 0, 0, 0);
    write_method(&mut replies, 0, &ConnectionStart { version_minor: 9, ..Default::default() });
    loop {
        socket.write_all(&std::mem::take(&mut replies))?;
        match socket.read(&mut input[filled..])? {
            0 => return Ok(()),
            count => filled += count,
        }
        let mut used = 0;
        while let Some(frame) = Frame::parse(&input[used..filled], FRAME_MAX)? {
            let bytes = &input[used..][..frame.size()];
            used += frame.size();
            match frame.kind {
                FrameKind::Method => match Method::decode(frame.payload)? {
                    Method::BasicPublish(_) => {
                        let deliver = BasicDeliver { delivery_tag: number + 1, ..Default::default() };
                        write_method(&mut deliveries, CHANNEL, &deliver);
                    }
                    other => answer(&other, &mut replies, &socket, work)?,
                },
                FrameKind::Header => {
                    missing_bytes = ContentHeader::decode(frame.payload)?.body_size;
                    deliveries.extend_from_slice(bytes);
                }
                FrameKind::Body => {
                    missing_bytes -= frame.payload.len() as u64;
                    deliveries.extend_from_slice(bytes);
                    if missing_bytes == 0 {
                        (whole_bytes, number) = (deliveries.len(), number + 1);
                    }
                }
                FrameKind::Heartbeat => {}
            }
        }
        input.copy_within(used..filled, 0);
        filled -= used;
        if whole_bytes > 0 {
            let mut rest = Vec::with_capacity(2 * READ_BYTES);
            rest.extend(deliveries.drain(std::mem::take(&mut whole_bytes)..));
            work.send(Work::Messages(std::mem::replace(&mut deliveries, rest), number))?;
        }
    }
}

fn answer(request: &Method<'_>, out: &mut Vec<u8>, socket: &TcpStream, work: &Sender<Work>) -> Outcome {
    match request {
        Method::ConnectionStartOk(_) => write_method(out, 0, &ConnectionTune::default()),
        Method::ConnectionOpen(_) => write_method(out, 0, &ConnectionOpenOk::default()),
        Method::ConnectionClose(_) => write_method(out, 0, &ConnectionCloseOk::default()),
        Method::ChannelOpen(_) => write_method(out, CHANNEL, &ChannelOpenOk::default()),
        Method::QueueDeclare(_) => write_method(out, CHANNEL, &QueueDeclareOk::default()),
        Method::BasicQos(_) => write_method(out, CHANNEL, &BasicQosOk::default()),
        Method::ConfirmSelect(_) => {
            work.send(Work::Publisher(socket.try_clone()?))?;
            write_method(out, CHANNEL, &ConfirmSelectOk::default());
        }
        Method::BasicConsume(_) => {
            work.send(Work::Consumer(socket.try_clone()?))?;
            write_method(out, CHANNEL, &BasicConsumeOk::default());
        }
        Method::ConnectionTuneOk(_) | Method::BasicAck(_) => {}
        other => return Err(format!("the relay does not know {}", other.id()).into()),
    }
    Ok(())
}
