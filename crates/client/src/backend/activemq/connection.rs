//! The handshake, and commands in both directions.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Buf;
use junctionmq_openwire::wire::{
    Command, ConnectionId, ConnectionInfo, Decoder, Encoder, Exception, KeepAliveInfo, MessageDispatch, Password,
    RemoveInfo, SessionId, SessionInfo, ShutdownInfo, Text, WireFormatInfo,
};
use tokio::time::timeout;

use crate::backend::MAX_RECEIVED_BYTES;
use crate::backend::socket::{Socket, connect_any};
use crate::config::Entry;
use crate::stamps::unique_id;
use crate::{Error, ErrorKind, Result};

/// The connection's one session.
pub const SESSION: i64 = 1;
const PROTOCOL: &str = "OpenWire";
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Connection {
    pub socket: Socket,
    pub id: Text,
    pub dispatches: VecDeque<MessageDispatch>,
    /// The broker closes a connection that sends it more.
    pub max_frame_bytes: usize,
    encoder: Encoder,
    decoder: Decoder,
    last_command: i32,
}

/// The number of a command, and why it failed.
pub type Response = (i32, Option<Exception>);

pub fn refused(exception: &Exception) -> Error {
    ErrorKind::Refused.because(format_args!("the broker answered {exception}"))
}

impl Connection {
    /// Logs in, and opens [`SESSION`]. The connection's id begins with `prefix`.
    pub async fn open(entry: &Entry, prefix: &str) -> Result<Self> {
        connect_any(&entry.broker, &entry.broker.addresses, |socket| Self::log_in(socket, entry, prefix)).await
    }

    async fn log_in(mut socket: Socket, entry: &Entry, prefix: &str) -> Result<Self> {
        let (broker, mut ours) = (&entry.broker, WireFormatInfo::default());
        (ours.max_inactivity, ours.encoding.stack_traces) = (broker.heartbeat, false);
        ours.encode(&mut socket.output).expect("the options fit");
        let agreed = loop {
            let mut input = &socket.input[..];
            if let Some(theirs) = WireFormatInfo::decode(&mut input).map_err(|cause| socket.garbled(PROTOCOL, cause))? {
                socket.input.advance(socket.input.len() - input.len());
                break ours.agree(&theirs).map_err(|cause| socket.garbled(PROTOCOL, cause))?;
            }
            socket.transfer().await?;
        };
        let (mut encoder, mut heartbeat) = (Encoder::new(agreed.encoding), Vec::new());
        encoder.encode(0, false, &KeepAliveInfo {}.into(), &mut heartbeat).expect("it has no fields");
        socket.keep_alive(agreed.max_inactivity, heartbeat);
        let id = Text::from(format!("{prefix}{}", unique_id()));
        let mut this = Self {
            socket,
            id: id.clone(),
            dispatches: VecDeque::new(),
            encoder,
            decoder: Decoder::new(agreed.encoding),
            max_frame_bytes: agreed.max_frame_bytes,
            last_command: 0,
        };
        let login = ConnectionInfo {
            connection_id: Some(ConnectionId { value: id.clone() }),
            client_id: Some(id.clone()),
            user_name: broker.user.as_deref().map(Text::from),
            password: Password(broker.password.as_ref().map(|password| password.0.as_str().into())),
            client_master: true,
            ..ConnectionInfo::default()
        };
        match this.attempt(login).await? {
            Some(exception) if exception.class.contains("Security") => {
                let address = &this.socket.address;
                return Err(ErrorKind::LoginRefused
                    .because(format_args!("the broker at {address} refused the login: {exception}")));
            }
            Some(exception) => return Err(this.socket.lost(exception)),
            None => {}
        }
        this.call(SessionInfo { session_id: Some(SessionId { connection_id: id, value: SESSION }) }).await?;
        Ok(this)
    }

    /// Returns the number that a response will repeat. On an error nothing is written.
    pub fn write(&mut self, command: impl Into<Command>, wants_response: bool) -> Result<i32> {
        self.last_command = self.last_command.wrapping_add(1);
        let unfit = |cause| ErrorKind::InvalidMessage.because(format_args!("OpenWire cannot carry it: {cause}"));
        self.encoder
            .encode(self.last_command, wants_response, &command.into(), &mut self.socket.output)
            .map_err(unfit)?;
        Ok(self.last_command)
    }

    pub async fn call(&mut self, command: impl Into<Command>) -> Result<()> {
        self.attempt(command).await?.map_or(Ok(()), |exception| Err(refused(&exception)))
    }

    /// A command that may well be refused.
    pub async fn attempt(&mut self, command: impl Into<Command>) -> Result<Option<Exception>> {
        let number = self.write(command, true)?;
        loop {
            match self.next_response()? {
                Some((answered, exception)) if answered == number => return Ok(exception),
                Some(_) => {}
                None => match timeout(REPLY_TIMEOUT, self.socket.transfer()).await {
                    Ok(transferred) => transferred?,
                    Err(_) => return Err(self.socket.lost("a command got no answer")),
                },
            }
        }
    }

    /// The next response among the bytes that were read. Messages go to [`Self::dispatches`].
    pub fn next_response(&mut self) -> Result<Option<Response>> {
        loop {
            let mut input = &self.socket.input[..];
            let frame = self
                .decoder
                .decode(&mut input, MAX_RECEIVED_BYTES)
                .map_err(|cause| self.socket.garbled(PROTOCOL, cause))?;
            self.socket.input.advance(self.socket.input.len() - input.len());
            let Some(frame) = frame else { return Ok(None) };
            match frame.command {
                Ok(Command::MessageDispatch(dispatch)) => self.dispatches.push_back(dispatch),
                Ok(Command::Response(response)) => return Ok(Some((response.correlation_id, None))),
                Ok(Command::ExceptionResponse(failure)) => {
                    return Ok(Some((failure.correlation_id, Some(failure.exception.unwrap_or_default()))));
                }
                Ok(Command::KeepAliveInfo(info)) if frame.response_required => drop(self.write(info, false)?),
                Ok(Command::ConnectionError(error)) => {
                    return Err(self.socket.lost(error.exception.unwrap_or_default()));
                }
                Ok(Command::ShutdownInfo(_)) => return Err(self.socket.lost("the broker is stopping")),
                Ok(Command::ConsumerControl(control)) if control.close => {
                    return Err(self.socket.lost("the broker closed a consumer"));
                }
                _ => {}
            }
        }
    }

    /// Closes in order, so the broker has done every acknowledgement.
    pub async fn close(mut self) -> Result<()> {
        let object_id = Some(ConnectionId { value: self.id.clone() }.into());
        self.call(RemoveInfo { object_id, last_delivered_sequence_id: -1 }).await?;
        self.write(ShutdownInfo {}, false)?;
        let _ = self.socket.transfer().await;
        Ok(())
    }
}
