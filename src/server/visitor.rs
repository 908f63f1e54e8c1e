//! What is known of a client before it speaks. A follower tells its leader this much of each client that it relays.

use std::net::SocketAddr;
use std::sync::Arc;

use junctionmq_core::{Broker, Client, TlsTerms};
use junctionmq_message::codec::{Malformed, Put, Reader};

use crate::Protocol;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Visitor {
    /// Never [`Protocol::Auto`].
    pub protocol: Protocol,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: Option<TlsTerms>,
    /// Its listener's.
    pub namespace: String,
    /// Whom its listener takes it for if it has no credentials.
    pub anonymous_user: Option<String>,
}

impl Visitor {
    pub fn client(&self, broker: &Broker) -> Client {
        let anonymous_user = self.anonymous_user.as_deref().map(Arc::from);
        let client = broker.client(self.peer, self.local, &self.namespace).with_anonymous_user(anonymous_user);
        self.tls.iter().for_each(|terms| client.note_tls(terms.clone()));
        client
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for text in [self.protocol.name(), &self.peer.to_string(), &self.local.to_string()] {
            out.put_blob(text);
        }
        out.put_option(self.tls.as_ref(), |out, tls| {
            [&tls.version, &tls.cipher].iter().for_each(|it| out.put_blob(it))
        });
        out.put_blob(&self.namespace);
        out.put_option(self.anonymous_user.as_ref(), |out, user| out.put_blob(user));
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let input = &mut Reader(bytes);
        let (name, malformed) = (input.text()?, |_| Malformed("an address is malformed"));
        Ok(Self {
            protocol: Protocol::ALL.into_iter().find(|it| it.name() == name).ok_or(Malformed("unknown protocol"))?,
            peer: input.text()?.parse().map_err(malformed)?,
            local: input.text()?.parse().map_err(malformed)?,
            tls: input.option(|input| Ok(TlsTerms { version: input.text()?.into(), cipher: input.text()?.into() }))?,
            namespace: input.text()?.into(),
            anonymous_user: input.option(|input| input.text().map(String::from))?,
        })
    }
}
