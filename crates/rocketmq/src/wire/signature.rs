//! Signatures: HMAC-SHA1, keyed by the secret, over a request's field values in the order of their names, and its body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use super::Command;

/// The field that names the key.
pub const ACCESS_KEY: &str = "AccessKey";
/// The field that holds the signature.
pub const SIGNATURE: &str = "Signature";
/// Go's client does not sign the first, and Java's up to 4.9.3 does not sign the second.
const UNSIGNED_BY_SOME: [&str; 2] = ["SecurityToken", "_UNIQUE_KEY_QUERY"];

/// Adds the two fields that prove that `request` comes from the holder of `secret`.
pub fn sign<'a>(request: &mut Command<'a>, access_key: &'a str, secret: &[u8]) {
    request.fields.0.push((ACCESS_KEY.into(), access_key.into()));
    let signature = BASE64_STANDARD.encode(digest(request, secret, SIGNATURE).finalize().into_bytes());
    request.fields.0.push((SIGNATURE.into(), signature.into()));
}

/// Whether `request` was signed with `secret`. How long this takes does not tell how near a guess was.
pub fn verify(request: &Command<'_>, secret: &[u8]) -> bool {
    let Some(Ok(signature)) = request.fields.get(SIGNATURE).map(|text| BASE64_STANDARD.decode(text)) else {
        return false;
    };
    let present = UNSIGNED_BY_SOME.into_iter().filter(|name| request.fields.get(name).is_some());
    [SIGNATURE].into_iter().chain(present).any(|name| digest(request, secret, name).verify_slice(&signature).is_ok())
}

fn digest(request: &Command<'_>, secret: &[u8], left_out: &str) -> Hmac<Sha1> {
    let mut fields: Vec<_> = request.fields.iter().filter(|(name, _)| ![SIGNATURE, left_out].contains(name)).collect();
    fields.sort_by_key(|(name, _)| *name);
    fields.into_iter().fold(keyed(secret), |mac, (_, value)| mac.chain_update(value)).chain_update(request.body)
}

pub(crate) fn keyed(secret: &[u8]) -> Hmac<Sha1> {
    Hmac::new_from_slice(secret).expect("HMAC takes a key of any length")
}
