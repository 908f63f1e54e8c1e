//! Password hashes: Argon2id for new passwords, and RabbitMQ's salted digests for imported ones.

use std::fmt;

use argon2::{Argon2, Params, PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use constant_time_eq::constant_time_eq;
use sha2::Digest;

use crate::{Error, ErrorKind};

const ARGON2ID: &str = "argon2id";
const RABBIT_PREFIX: &str = "rabbit_password_hashing_";
const RABBIT_SALT_BYTES: usize = 4;
/// What a given Argon2id hash may ask of each login: KiB of memory, and passes over it.
const MAX_COST: (u32, u32) = (128 << 10, 10);

/// One of RabbitMQ's algorithms: its name, the length of its digest, and the digest of a salt and a password.
type Salted = (&'static str, usize, fn(&[u8], &[u8]) -> Vec<u8>);
const SALTED: [Salted; 3] =
    [("sha256", 32, digest::<sha2::Sha256>), ("sha512", 64, digest::<sha2::Sha512>), ("md5", 16, digest::<md5::Md5>)];

fn digest<D: Digest>(salt: &[u8], password: &[u8]) -> Vec<u8> {
    D::new().chain_update(salt).chain_update(password).finalize().to_vec()
}

/// A hashed password, in the text that definitions and the configuration file carry.
#[derive(Clone, PartialEq, Eq)]
pub struct PasswordHash(String);

impl PasswordHash {
    /// Hashes a password with Argon2id, which blocks for tens of milliseconds.
    pub fn new(password: &[u8]) -> Self {
        let mut salt = [0; 16];
        getrandom::fill(&mut salt).expect("the system has random numbers");
        let hash = Argon2::default().hash_password_with_salt(password, &salt);
        Self(hash.expect("the default costs are valid, and no request holds a password of 4 GiB").to_string())
    }

    /// Reads an Argon2id hash in PHC form, or RabbitMQ's Base64 of a salt and a digest. The text tells which it is,
    /// and `algorithm`, as in [`PasswordHash::algorithm`], must agree.
    pub fn parse(text: &str, algorithm: Option<&str>) -> Result<Self, Error> {
        let hash = Self(text.to_owned());
        let cause = if hash.argon2().is_none() && hash.salted().is_none() {
            format!(
                "the password hash is neither RabbitMQ's Base64 of a salt and a SHA-256, SHA-512 or MD5 digest, nor \
                 $argon2id$... with at most {} MiB and {} passes",
                MAX_COST.0 >> 10,
                MAX_COST.1
            )
        } else if algorithm.is_some_and(|algorithm| algorithm != hash.algorithm()) {
            format!("the password hash has the form of {}, which is not the given hashing_algorithm", hash.algorithm())
        } else {
            return Ok(hash);
        };
        Err(ErrorKind::Invalid.because(cause))
    }

    /// The hash itself.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// `argon2id`, or `rabbit_password_hashing_` and one of `sha256`, `sha512` and `md5`.
    pub fn algorithm(&self) -> String {
        self.salted().map_or_else(|| ARGON2ID.to_owned(), |((name, ..), _)| format!("{RABBIT_PREFIX}{name}"))
    }

    /// Whether this is the hash of `password`. With Argon2id it blocks for tens of milliseconds.
    pub fn verify(&self, password: &[u8]) -> bool {
        if let Some(((.., digest), bytes)) = self.salted() {
            let (salt, expected) = bytes.split_at(RABBIT_SALT_BYTES);
            return constant_time_eq(&digest(salt, password), expected);
        }
        self.argon2().is_some_and(|hash| Argon2::default().verify_password(password, &hash).is_ok())
    }

    pub(crate) fn is_costly(&self) -> bool {
        self.0.starts_with('$')
    }

    /// What a password that has been verified is recognized by from then on, at little cost.
    pub(crate) fn fingerprint(&self, password: &[u8]) -> Vec<u8> {
        digest::<sha2::Sha256>(self.0.as_bytes(), password)
    }

    fn salted(&self) -> Option<(Salted, Vec<u8>)> {
        let bytes = BASE64_STANDARD.decode(&self.0).ok()?;
        Some((SALTED.into_iter().find(|(_, length, _)| RABBIT_SALT_BYTES + length == bytes.len())?, bytes))
    }

    fn argon2(&self) -> Option<argon2::PasswordHash> {
        let hash = argon2::PasswordHash::new(&self.0).ok()?;
        let costs = Params::try_from(&hash).ok()?;
        let is_whole = hash.algorithm.as_str() == ARGON2ID && hash.salt.is_some() && hash.hash.is_some();
        (is_whole && costs.m_cost() <= MAX_COST.0 && costs.t_cost() <= MAX_COST.1).then_some(hash)
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PasswordHash({})", self.algorithm())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_hash_knows_its_password_and_its_algorithm() {
        let argon2 = PasswordHash::new("密码".as_bytes());
        let hashes = [
            (argon2.text(), "argon2id"),
            ("Gis8TXsBzwBblTEcRyD9OGUXG3aSjvzJo9m3R/EEoU/JaDDB", "rabbit_password_hashing_sha256"),
            (
                "Gis8TT45fOJyGbqHASSPITPsJPphU4MH06H3rw5rCjtv2wjThn+X8X9XwsP91TCi7wv0nHtI6JaJu/u/QQKd6n4H1NA=",
                "rabbit_password_hashing_sha512",
            ),
            ("Gis8TfPNv+uvPm84ALA65FmYwNM=", "rabbit_password_hashing_md5"),
        ];
        for (text, algorithm) in hashes {
            let hash = PasswordHash::parse(text, Some(algorithm)).unwrap();
            assert!(hash.verify("密码".as_bytes()) && !hash.verify(b"other"), "{algorithm}");
            assert!(!format!("{hash:?}").contains(text));
        }
    }

    #[test]
    fn malformed_mislabelled_and_ruinous_hashes_are_refused() {
        let good = PasswordHash::new(b"x");
        let ruinous = good.text().replace("m=19456", "m=4000000");
        for text in ["", "not Base64!", "AAAA", "$argon2id$v=19$m=19456,t=2,p=1", &ruinous] {
            assert!(PasswordHash::parse(text, None).is_err(), "{text}");
        }
        assert!(PasswordHash::parse(good.text(), Some("rabbit_password_hashing_sha256")).is_err());
    }
}
