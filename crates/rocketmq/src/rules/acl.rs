//! Who may make a request. Credentials come with each one, and a connection has no login.

use junctionmq_core::{Credentials, LoginError};

use super::{Refusal, excerpt};

/// The credentials of a request that names `key`, or none.
pub fn credentials<'a>(key: Option<&'a str>, is_signed_with: &'a dyn Fn(&[u8]) -> bool) -> Credentials<'a> {
    key.map_or(Credentials::Anonymous, |key| Credentials::AccessKey { key, is_signed_with })
}

/// Tells such a request why it is not admitted.
pub fn refusal(error: LoginError, key: Option<&str>) -> Refusal {
    match (error, key.map(excerpt)) {
        (LoginError::Refused, Some(key)) => {
            Refusal::forbidden(format!("the access key {key:?} is unknown, or the signature does not match its secret"))
        }
        (LoginError::Refused, None) => Refusal::forbidden("the request needs an access key and a signature"),
        (error, _) => Refusal::forbidden(error),
    }
}
