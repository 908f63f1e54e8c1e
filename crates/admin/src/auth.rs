//! Who calls, and what they may see and do.

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use junctionmq_core::{
    ChannelId, Client, Credentials, Error, Event, Flow, Identity, Locked, Operator, Pacing, Session,
};

use crate::{ApiError, ApiResult, App, Socket, guard};

/// What a user may do over HTTP.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Management,
    Policymaker,
    Monitoring,
    Administrator,
}

const TAGS: [&str; 4] = ["management", "policymaker", "monitoring", "administrator"];

/// A user who has logged in, and has at least the `management` tag.
#[derive(Clone)]
pub struct Caller {
    pub app: App,
    pub client: Client,
    pub identity: Identity,
}

/// A caller who has the `administrator` tag.
pub struct Administrator(pub Caller);

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let client = client_of(parts, app);
        let identity = if let Some(token) = authorization(&parts.headers, "Bearer") {
            let identity = app.tokens.find(token, &app.operator());
            identity.ok_or_else(|| ApiError::logged_out("the login has ended; log in again"))?
        } else {
            let login = basic(&parts.headers);
            let (user, password) =
                login.ok_or_else(|| ApiError::unauthenticated("log in with Basic authentication"))?;
            let login = client.log_in(Credentials::Password { user: &user, password: password.as_bytes() });
            login.outcome().await.map_err(ApiError::unauthenticated)?
        };
        Self::admit(app, client, identity, &parts.headers)
    }
}

impl FromRequestParts<App> for Administrator {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        caller.require(Tag::Administrator).map(|()| Self(caller))
    }
}

pub fn client_of(parts: &Parts, app: &App) -> Client {
    let socket = parts.extensions.get::<Socket>().expect("every request carries its socket");
    app.broker.client(socket.peer, socket.local, "/")
}

/// What follows `scheme` in the `Authorization` header.
pub fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(rest.trim())
}

/// The name and the password of Basic authentication.
pub fn basic(headers: &HeaderMap) -> Option<(String, String)> {
    let login = String::from_utf8(STANDARD.decode(authorization(headers, "Basic")?).ok()?).ok()?;
    login.split_once(':').map(|(user, password)| (user.into(), password.into()))
}

impl Caller {
    /// Lets in a user whose credentials are right, if it has a tag and the request is one that it may make.
    pub fn admit(app: &App, client: Client, identity: Identity, headers: &HeaderMap) -> ApiResult<Self> {
        if identity.is_local_only() {
            guard::check_local(client.peer(), headers).map_err(|cause| {
                ApiError::refused(format!(
                    "user '{}' works only on the broker's own machine, and {cause}",
                    identity.user()
                ))
            })?;
        }
        let caller = Self { app: app.clone(), client, identity };
        caller.require(Tag::Management).map(|()| caller)
    }

    pub fn user(&self) -> &str {
        self.identity.user()
    }

    pub fn operator(&self) -> Operator {
        self.app.operator()
    }

    /// Whether the user has `tag`, or one that includes it.
    pub fn has(&self, tag: Tag) -> bool {
        let including = [TAGS[tag as usize], TAGS[Tag::Administrator as usize]];
        let enough: &[&str] = if tag == Tag::Management { &TAGS } else { &including };
        self.identity.tags().iter().any(|own| enough.contains(&own.as_str()))
    }

    pub fn require(&self, tag: Tag) -> ApiResult<()> {
        let refusal = || ApiError::refused(format!("user '{}' lacks the tag {}", self.user(), TAGS[tag as usize]));
        self.has(tag).then_some(()).ok_or_else(refusal)
    }

    /// Fails with 404 for an unknown vhost, and with 401 for one that is not the user's. An administrator may look into
    /// any, but needs a permission like everyone else to [act](Caller::act) there.
    pub fn enter(&self, vhost: &str) -> ApiResult<()> {
        if self.has(Tag::Administrator) {
            return Ok(self.operator().namespace(vhost).map(drop)?);
        }
        Ok(self.client.check_entry(&self.identity, vhost)?)
    }

    /// The vhosts that a list covers, in order: the one that its path names, or else all of the user's.
    pub fn vhosts(&self, named: Option<String>) -> ApiResult<Vec<String>> {
        if let Some(vhost) = named {
            return self.enter(&vhost).map(|()| vec![vhost]);
        }
        let mut vhosts = self.operator().namespaces();
        vhosts.retain(|vhost| self.enter(vhost).is_ok());
        Ok(vhosts)
    }

    /// The same for sums and connections, of which the tag `monitoring` sees every vhost's.
    pub fn monitored_vhosts(&self, named: Option<String>) -> ApiResult<Vec<String>> {
        match named {
            _ if !self.has(Tag::Monitoring) => self.vhosts(named),
            Some(vhost) => Ok(self.operator().namespace(&vhost).map(|_| vec![vhost])?),
            None => Ok(self.operator().namespaces()),
        }
    }

    /// Opens a session of this user, whose commands the core checks as any client's.
    pub fn session(&self, vhost: &str) -> ApiResult<(Session<()>, ChannelId)> {
        let mut session = self.client.open_for_request(&self.identity, Some(vhost))?;
        let channel = session.lock().open_channel(Pacing::Prefetch)?;
        Ok((session, channel))
    }

    /// Opens a session that is only for looking at what any user of the vhost may see: names and counts.
    pub fn inspect(&self, vhost: &str) -> ApiResult<Session<()>> {
        self.enter(vhost)?;
        Ok(self.operator().session(vhost)?)
    }

    /// Carries out one batch of commands as this user. What they do is on disk after the [audit](Caller::audit).
    pub fn act<T>(&self, vhost: &str, commands: impl FnOnce(&mut Locked<'_, ()>) -> Result<T, Error>) -> ApiResult<T> {
        let (mut session, _) = self.session(vhost)?;
        Ok(commands(&mut session.lock())?)
    }

    /// Carries out commands that publish, once the core has room, and waits until what they did is on disk.
    pub async fn publish<T>(
        &self,
        vhost: &str,
        commands: impl FnOnce(&mut Locked<'_, ()>, ChannelId) -> ApiResult<T>,
    ) -> ApiResult<T> {
        let (mut session, channel) = self.session(vhost)?;
        wait_for_room(&mut session).await?;
        let outcome = commands(&mut session.lock(), channel)?;
        self.operator().committed().await?;
        Ok(outcome)
    }
}

/// Waits until the session may publish, unless the disk is full.
pub async fn wait_for_room(session: &mut Session<()>) -> ApiResult<()> {
    loop {
        let flow = session.lock().flow();
        match flow {
            Flow::Open => return Ok(()),
            Flow::DiskFull => return Err(ApiError::unavailable("the broker's disk is nearly full")),
            Flow::Busy => session.next(&mut Vec::<Event<()>>::new()).await?,
        }
    }
}
