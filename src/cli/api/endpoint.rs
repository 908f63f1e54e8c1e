//! The value of `--url`.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Failure;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Where the API is, and who calls it. It is shown without the credentials.
pub struct Endpoint {
    pub is_tls: bool,
    /// An IPv6 address has its brackets.
    host: String,
    pub port: u16,
    /// What a proxy puts before `/api`.
    prefix: String,
    /// `USER:PASSWORD`
    credentials: Vec<u8>,
}

impl FromStr for Endpoint {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let wrong = |cause| Failure::usage(format!("the URL {cause}; write it as http://USER:PASSWORD@HOST:PORT"));
        let (is_tls, rest) = match text.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            _ => return Err(wrong("does not start with http:// or https://")),
        };
        // Cut first, so that no part of a password with `/`, `#` or `@` in it is taken for the host, and shown.
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("guest:guest", rest));
        if !credentials.contains(':') {
            return Err(wrong("has a user and no password"));
        }
        let uri: Uri = format!("http://{rest}").parse().map_err(|_| wrong("has no valid host"))?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or_else(|| wrong("has no valid host"))?;
        let port = match uri.port_u16() {
            Some(port) => port,
            None if uri.authority().is_some_and(|authority| authority != host) => return Err(wrong("has a bad port")),
            None if is_tls => 443,
            None => 80,
        };
        let path = uri.path().trim_end_matches('/');
        let prefix = path.strip_suffix("/api").unwrap_or(path).to_owned();
        Ok(Self { is_tls, host: host.to_owned(), port, prefix, credentials: percent_decode_str(credentials).collect() })
    }
}

impl Endpoint {
    /// The name or address to connect to.
    pub fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn authorization(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(&self.credentials))
    }

    /// The path and query of a request below `/api`.
    pub fn target(&self, path: &[&str], query: &[(&str, &str)]) -> String {
        let encode = |text| utf8_percent_encode(text, RESERVED);
        let path = path.iter().map(|segment| format!("/{}", encode(segment)));
        let separators = std::iter::once('?').chain(std::iter::repeat('&'));
        let query = query.iter().zip(separators).map(|((name, value), mark)| format!("{mark}{name}={}", encode(value)));
        [self.prefix.clone(), "/api".into()].into_iter().chain(path).chain(query).collect()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http{}://{}{}", if self.is_tls { "s" } else { "" }, self.authority(), self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn password_may_be_encoded_or_not_and_is_never_shown() {
        for password in ["p%40ss%2F%23%E5%AF%86", "p@ss/#密"] {
            let endpoint: Endpoint = format!("HTTPS://ops:{password}@[::1]:15671/mq/api/").parse().unwrap();
            assert_eq!(endpoint.credentials, "ops:p@ss/#密".as_bytes());
            assert_eq!((endpoint.host(), endpoint.to_string().as_str()), ("::1", "https://[::1]:15671/mq"));
        }
    }

    #[test]
    fn bad_url_is_refused_without_being_repeated() {
        for url in ["ops:hush@host", "amqp://ops:hush@host", "http://ops:hush", "http://hush@host", "http://a:hush@"] {
            let error = url.parse::<Endpoint>().err().unwrap().to_string();
            assert!(error.starts_with("the URL ") && !error.contains("hush"), "{url}: {error}");
        }
    }

    #[test]
    fn names_stay_within_their_segment() {
        let endpoint: Endpoint = "http://localhost:1".parse().unwrap();
        let target = endpoint.target(&["queues", "/", "a?b 单"], &[("name", "x&y"), ("page", "1")]);
        assert_eq!(target, "/api/queues/%2F/a%3Fb%20%E5%8D%95?name=x%26y&page=1");
    }
}
