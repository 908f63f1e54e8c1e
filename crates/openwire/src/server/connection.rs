//! One socket: the handshake, the login, and the order in which commands are carried out.
//!
//! Frames are decoded, and deliveries encoded, without the core's lock. All the commands of one read then run as one
//! batch. A socket may log out and in again, as application servers do with pooled connections.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use junctionmq_connection::{Link, Protocol};
use junctionmq_core::{Client, Closed, Credentials, Event, Flow, Identity, Session};
use junctionmq_message::Table;
use tokio::time::Instant;

use super::Reply;
use super::fault::{self, Result};
use super::inbound::{MAX_PROPERTY_BYTES, window_bytes};
use super::outbound::Output;
use super::peer::Peer;
use crate::wire::{
    BrokerId, BrokerInfo, Command, ConnectionInfo, Decoder, Encoder, Frame, KeepAliveInfo, Response, ShutdownInfo,
    WireError, WireFormatInfo,
};

/// The largest frame from a client that has not logged in.
const MAX_ANONYMOUS_FRAME_BYTES: usize = 256 << 10;
/// What a frame may hold besides its body: its properties, and headers of up to 64 KiB each.
const MAX_HEAD_BYTES: usize = 2 * MAX_PROPERTY_BYTES;
/// While the disk is full, the socket is read for acknowledgements until this much waits in front of them.
const MAX_WAITING_BYTES: usize = 4 << 20;
/// How long a client whose login failed has to read why and leave.
const REFUSED_LINGER: Duration = Duration::from_secs(2);

/// Tells this process from others that listen on the same address, as in two containers.
static PROCESS_ID: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));

pub struct Connection {
    client: Client,
    /// Present from the handshake on.
    codec: Option<(Decoder, Encoder)>,
    login: Login,
    /// Commands that have been read and not carried out.
    waiting: VecDeque<Frame>,
}

enum Login {
    Anonymous,
    /// It gets no second try, and is told the same whatever it sends.
    Refused(crate::wire::Exception),
    Done(Session<Reply>, Box<Peer>),
}

impl Connection {
    /// Each side sends its `WireFormatInfo` without waiting for the other's.
    pub fn open(client: Client, link: &mut Link) -> Self {
        let connection = Self { client, codec: None, login: Login::Anonymous, waiting: VecDeque::new() };
        connection.offer().encode(&mut link.out).expect("the broker's own options are within every limit");
        connection
    }

    /// The client chooses its encoding and cache. Stack traces are declined, since the broker has none to send.
    fn offer(&self) -> WireFormatInfo {
        let mut offer = WireFormatInfo { max_frame_bytes: self.max_frame_bytes(), ..WireFormatInfo::default() };
        offer.encoding.stack_traces = false;
        offer
    }

    fn max_frame_bytes(&self) -> usize {
        self.client.options().max_message_bytes + MAX_HEAD_BYTES
    }

    fn shake_hands(&mut self, theirs: &WireFormatInfo, link: &mut Link) -> std::result::Result<(), WireError> {
        let agreed = self.offer().agree(theirs)?;
        self.codec = Some((Decoder::new(agreed.encoding), Encoder::new(agreed.encoding)));
        // The Java client logs in only when its connection is first used, so from here only silence ends the wait.
        // It sends its first keep-alive after the initial delay.
        let monitored = Some(agreed.max_inactivity).filter(|limit| !limit.is_zero());
        link.establish(monitored.map(|limit| limit / 3), monitored.map(|limit| limit + agreed.initial_delay));

        let address = self.client.local();
        let introduction = BrokerInfo {
            broker_id: Some(BrokerId { value: format!("ID:junctionmq-{:x}-{address}", *PROCESS_ID).into() }),
            broker_name: Some("junctionmq".into()),
            broker_url: Some(format!("tcp://{address}").into()),
            ..BrokerInfo::default()
        };
        self.send(introduction.into(), link);
        Ok(())
    }

    fn decode(&mut self, input: &mut &[u8], link: &mut Link) -> std::result::Result<(), WireError> {
        if self.codec.is_none()
            && let Some(theirs) = WireFormatInfo::decode(input)?
        {
            self.shake_hands(&theirs, link)?;
        }
        self.carry_out_anonymous(link);
        while !link.is_closing() && !link.is_logging_in() {
            let is_logged_in = matches!(self.login, Login::Done(..));
            let limit = if is_logged_in { self.max_frame_bytes() } else { MAX_ANONYMOUS_FRAME_BYTES };
            let Some((decoder, _)) = &mut self.codec else { break };
            match decoder.decode(input, limit)? {
                None => break,
                Some(Frame { command: Ok(Command::KeepAliveInfo(_)), response_required, .. }) => {
                    if response_required {
                        self.heartbeat(link);
                    }
                }
                Some(frame) => {
                    self.waiting.push_back(frame);
                    self.carry_out_anonymous(link);
                }
            }
        }
        Ok(())
    }

    /// Carries out the waiting commands up to a login, and that too unless it takes time.
    fn carry_out_anonymous(&mut self, link: &mut Link) {
        while !matches!(self.login, Login::Done(..))
            && !link.is_logging_in()
            && let Some(frame) = self.waiting.pop_front()
        {
            self.answer_anonymous(frame, link);
        }
    }

    fn answer_anonymous(&mut self, frame: Frame, link: &mut Link) {
        let correlation_id = frame.response_required.then_some(frame.command_id);
        let outcome = match (&frame.command, &self.login) {
            (Ok(Command::ShutdownInfo(_)), _) => return link.close(),
            (_, Login::Refused(fault)) => Err(fault.clone()),
            (Ok(Command::ConnectionInfo(info)), _) => match link.log_in(&self.client, credentials(info)) {
                Some(outcome) => outcome.map_err(Into::into).and_then(|identity| self.open_session(info, &identity)),
                None => return self.waiting.push_front(frame),
            },
            // A failover: client opens its replay with the first, and may remove a connection that it never replayed.
            (Ok(Command::ConnectionControl(_) | Command::RemoveInfo(_)), _) => Ok(()),
            (Ok(Command::BrokerInfo(_)), _) => Err(fault::refusal("networks of brokers are not supported")),
            _ => Err(fault::refusal("send a ConnectionInfo before any other command")),
        };
        match (outcome, correlation_id) {
            (Ok(()), None) => {}
            (Ok(()), Some(correlation_id)) => self.send(Response { correlation_id }.into(), link),
            (Err(fault), _) => {
                if !matches!(self.login, Login::Refused(_)) {
                    link.blame(&fault);
                    link.set_deadline(REFUSED_LINGER);
                    self.login = Login::Refused(fault.clone());
                }
                self.send(fault::report(correlation_id, fault), link);
            }
        }
    }

    fn open_session(&mut self, info: &ConnectionInfo, identity: &Identity) -> Result<()> {
        let mut session = self.client.open(identity, None)?;
        let mut core = session.lock();
        core.introduce(&self.client, Self::NAME);
        core.describe_client(info.client_id.iter().map(|id| ("connection_name", &**id)).collect(), Table::new());
        let peer = Peer::start(&mut core, info, identity.user())?;
        drop(core);
        self.login = Login::Done(session, peer.into());
        Ok(())
    }

    /// Carries out as many of the waiting commands as the core has room for.
    fn carry_out(&mut self, link: &mut Link) {
        self.carry_out_anonymous(link);
        let Login::Done(session, peer) = &mut self.login else { return };
        if self.waiting.is_empty() {
            return;
        }
        let mut core = session.lock();
        let mut flow = Flow::Open;
        while !peer.is_leaving()
            && let Some(frame) = self.waiting.pop_front()
        {
            if matches!(frame.command, Ok(Command::Message(_))) {
                flow = core.flow();
            }
            if flow != Flow::Open {
                self.waiting.push_front(frame);
                break;
            }
            peer.carry_out(&mut core, frame);
        }
        // Consumers often share a connection with producers, and only their acknowledgements can free the disk.
        if flow == Flow::DiskFull {
            let (overtaking, rest): (VecDeque<_>, _) = self.waiting.drain(..).partition(may_overtake_sends);
            overtaking.into_iter().for_each(|frame| peer.carry_out(&mut core, frame));
            self.waiting = rest;
        }
        let reads_on = flow == Flow::DiskFull && self.waiting.iter().map(weight).sum::<usize>() < MAX_WAITING_BYTES;
        if !self.waiting.is_empty() && !reads_on {
            link.pause();
        }
        link.wake_at(peer.consumers.next_timeout());
    }

    fn send(&mut self, command: Command, link: &mut Link) {
        if let Some((_, encoder)) = &mut self.codec {
            Output { encoder, link }.send(&command);
        }
    }
}

fn credentials(info: &ConnectionInfo) -> Credentials<'_> {
    let password = info.password.0.as_deref().unwrap_or_default().as_bytes();
    let user = info.user_name.as_deref().filter(|user| !user.is_empty());
    user.map_or(Credentials::Anonymous, |user| Credentials::Password { user, password })
}

fn may_overtake_sends(frame: &Frame) -> bool {
    match &frame.command {
        Ok(Command::MessageAck(ack)) => ack.transaction_id.is_none(),
        Ok(Command::MessagePull(_)) => true,
        _ => false,
    }
}

/// Roughly the memory that a waiting command holds.
fn weight(frame: &Frame) -> usize {
    match &frame.command {
        Ok(Command::Message(message)) => window_bytes(message),
        _ => 1024,
    }
}

impl Protocol for Connection {
    type Reply = Reply;

    const NAME: &'static str = "OpenWire";

    fn receive(&mut self, input: &[u8], link: &mut Link) -> usize {
        let mut rest = input;
        let decoded = self.decode(&mut rest, link);
        self.carry_out(link);
        if let Err(error) = decoded {
            self.send(fault::report(None, fault::refusal(format_args!("malformed frame: {error}"))), link);
            link.fail(error);
        }
        input.len() - rest.len()
    }

    fn session(&mut self) -> Option<&mut Session<Reply>> {
        match &mut self.login {
            Login::Done(session, _) => Some(session),
            _ => None,
        }
    }

    fn handle(&mut self, events: impl Iterator<Item = Event<Reply>>, link: &mut Link) {
        for event in events {
            let (Some((_, encoder)), Login::Done(session, peer)) = (&mut self.codec, &mut self.login) else { break };
            let mut output = Output { encoder, link };
            match event {
                Event::Reply(_, Reply::Send(command)) => output.send(&command),
                Event::Reply(_, Reply::LogOut(response)) => {
                    self.login = Login::Anonymous;
                    response.iter().for_each(|response| output.send(response));
                }
                Event::Reply(_, Reply::Close) => return link.close(),
                event => peer.consumers.on_event(event, session, &mut output),
            }
        }
        self.carry_out(link);
    }

    fn heartbeat(&mut self, link: &mut Link) {
        self.send(KeepAliveInfo {}.into(), link);
    }

    fn wake(&mut self, link: &mut Link) {
        if let Login::Done(session, peer) = &mut self.login {
            peer.consumers.time_out_pulls(&mut session.lock(), Instant::now());
            link.wake_at(peer.consumers.next_timeout());
        }
    }

    /// An error here would reach the exception listener of a `failover:` client, which should reconnect unnoticed.
    fn session_closed(&mut self, _: Closed, link: &mut Link) {
        self.send(ShutdownInfo {}.into(), link);
    }
}
