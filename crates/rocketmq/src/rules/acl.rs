//! Who may make a request. Credentials come with each one, and a connection has no login.

use junctionmq_core::{Client, Credentials, LoginError};

use super::{Refusal, excerpt};

/// Admits a request that names `key`, or none, to the listener's namespace.
pub fn admit(client: &Client, key: Option<&str>, is_signed_with: &dyn Fn(&[u8]) -> bool) -> Result<(), Refusal> {
    let credentials = key.map_or(Credentials::Anonymous, |key| Credentials::AccessKey { key, is_signed_with });
    client.admit(credentials).map(drop).map_err(|error| match (error, key.map(excerpt)) {
        (LoginError::Refused, Some(key)) => {
            Refusal::forbidden(format!("the access key {key:?} is unknown, or the signature does not match its secret"))
        }
        (LoginError::Refused, None) => Refusal::forbidden("the request needs an access key and a signature"),
        (error, _) => Refusal::forbidden(error),
    })
}
