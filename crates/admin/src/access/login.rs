//! The console's login: a password is traded for a token, which only the page that asked for it ever sends.

use std::collections::HashMap;

use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use junctionmq_core::{Credentials, Identity, Operator};
use junctionmq_message::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::users::whoami;
use crate::auth::{self, Caller};
use crate::extract::Body;
use crate::{ApiError, ApiResult, App, json};

const LIFETIME_MS: u64 = 8 * 3_600_000;
/// A user's further login ends its oldest.
const MAX_TOKENS_OF_USER: usize = 256;

pub fn routes() -> Router<App> {
    let me = async |caller: Caller| Json(whoami(caller.user(), caller.identity.tags(), caller.identity.source()));
    Router::new().route("/api/login", post(log_in).delete(log_out)).route("/api/whoami", get(me))
}

/// Each token's login, and when it ends.
#[derive(Default)]
pub struct Tokens(Mutex<HashMap<String, (Identity, Timestamp)>>);

impl Tokens {
    /// The login as it stands now, unless it has ended.
    pub fn find(&self, token: &str, operator: &Operator) -> Option<Identity> {
        let (identity, end) = self.0.lock().get(token).cloned()?;
        operator.renew(&identity).filter(|_| operator.now() < end)
    }

    fn issue(&self, identity: &Identity, now: Timestamp) -> String {
        let mut random = [0; 32];
        getrandom::fill(&mut random).expect("the system has random numbers");
        let (token, mut tokens) = (URL_SAFE_NO_PAD.encode(random), self.0.lock());
        tokens.retain(|_, (_, end)| now < *end);
        let own = Vec::from_iter(
            tokens
                .iter()
                .filter(|(_, (holder, _))| holder.user() == identity.user())
                .map(|(token, (_, end))| (*end, token.clone())),
        );
        if let Some((_, oldest)) = own.iter().min().filter(|_| own.len() >= MAX_TOKENS_OF_USER) {
            tokens.remove(oldest);
        }
        tokens.insert(token.clone(), (identity.clone(), now + LIFETIME_MS));
        token
    }
}

#[derive(Deserialize)]
struct Login {
    username: Option<String>,
    #[serde(default)]
    password: String,
}

async fn log_in(State(app): State<App>, parts: Parts, Body(body): Body<Login>) -> ApiResult<Json<Value>> {
    let given = body.username.map(|user| (user, body.password)).or_else(|| auth::basic(&parts.headers));
    let (user, password) = given.ok_or_else(|| ApiError::logged_out("give a username and a password"))?;
    let client = auth::client_of(&parts, &app);
    let login = client.log_in(Credentials::Password { user: &user, password: password.as_bytes() });
    let Caller { identity, .. } =
        Caller::admit(&app, client, login.outcome().await.map_err(ApiError::logged_out)?, &parts.headers)?;
    let (mut answer, now) = (whoami(identity.user(), identity.tags(), identity.source()), app.operator().now());
    json::extend(&mut answer, json!({ "token": app.tokens.issue(&identity, now), "expires_at": now + LIFETIME_MS }));
    Ok(Json(answer))
}

async fn log_out(caller: Caller, headers: HeaderMap) -> StatusCode {
    auth::authorization(&headers, "Bearer").and_then(|token| caller.app.tokens.0.lock().remove(token));
    StatusCode::NO_CONTENT
}
