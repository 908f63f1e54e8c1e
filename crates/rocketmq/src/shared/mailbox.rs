//! How one connection reaches the client of another. A client that does not read fills only its own mailbox.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::wire::Fields;

/// A mailbox that holds this many bytes of requests takes no more.
const MAX_BYTES: usize = 16 << 20;
/// What a request counts for beside its text and body.
const OVERHEAD_BYTES: usize = 256;

/// Something that has happened to a consumer group. Equal notices that wait together are one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    MembersChanged { group: String },
    OffsetsReset { group: String },
}

/// A request or response on its way from one client to another.
#[derive(Debug, Default)]
pub struct Relayed {
    pub code: i32,
    pub remark: String,
    pub fields: Fields<'static>,
    pub body: Vec<u8>,
}

/// Who waits for the response to a relayed request, and its number for that request.
#[derive(Debug, Clone)]
pub struct Asker(pub Weak<Mailbox>, pub u64);

/// What waits for a connection.
#[derive(Debug, Default)]
pub struct Mail {
    pub notices: BTreeSet<Notice>,
    pub requests: Vec<(Asker, Relayed)>,
    /// The responses to the connection's own requests, by its numbers for them.
    pub responses: Vec<(u64, Relayed)>,
    bytes: usize,
}

#[derive(Debug, Default)]
pub struct Mailbox {
    mail: Mutex<Mail>,
    bell: Arc<Notify>,
}

impl Mailbox {
    /// A mailbox that rings `bell` for everything that is put in.
    pub fn new(bell: Arc<Notify>) -> Self {
        Self { mail: Mutex::default(), bell }
    }

    pub fn notify(&self, notice: Notice) {
        self.mail.lock().notices.insert(notice);
        self.bell.notify_one();
    }

    /// Returns `false` if the mailbox is full.
    pub fn ask(&self, asker: Asker, request: Relayed) -> bool {
        self.put(request, |mail, request| mail.requests.push((asker, request)))
    }

    pub fn take(&self) -> Mail {
        std::mem::take(&mut self.mail.lock())
    }

    fn put(&self, relayed: Relayed, place: impl FnOnce(&mut Mail, Relayed)) -> bool {
        let mut mail = self.mail.lock();
        let has_room = mail.bytes < MAX_BYTES;
        if has_room {
            let fields: usize = relayed.fields.iter().map(|(name, value)| name.len() + value.len()).sum();
            mail.bytes += OVERHEAD_BYTES + fields + relayed.remark.len() + relayed.body.len();
            place(&mut mail, relayed);
            self.bell.notify_one();
        }
        has_room
    }
}

impl Asker {
    /// Hands the response over. An asker that is gone or full does not get it, and times out.
    pub fn answer(self, response: Relayed) {
        if let Some(mailbox) = self.0.upgrade() {
            mailbox.put(response, |mail, response| mail.responses.push((self.1, response)));
        }
    }
}
