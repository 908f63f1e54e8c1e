//! Who may come in and do what: logins, users, vhosts, permissions and limits.

pub mod limits;
mod login;
pub mod permissions;
pub mod users;
pub mod vhosts;

use axum::Router;
use junctionmq_core::{Error, ErrorKind};

pub use login::Tokens;

use crate::{ApiError, App};

pub fn routes() -> Router<App> {
    login::routes().merge(users::routes()).merge(vhosts::routes()).merge(permissions::routes()).merge(limits::routes())
}

/// RabbitMQ answers 400 to a PUT that refers to an unknown user or vhost.
fn bad_reference(error: Error) -> ApiError {
    if error.kind == ErrorKind::NotFound { ApiError::bad_request(error) } else { error.into() }
}
