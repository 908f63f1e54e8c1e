//! AMQP URLs. Neither an error nor `Debug` shows the password.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

/// Where a broker is and how to log in: `amqp://[USER:PASSWORD@]HOST[:PORT][/VHOST]`.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    /// The host and port.
    pub(super) address: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) vhost: String,
}

/// Why a text is not a [`Url`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the URL {0}; write it as amqp://USER:PASSWORD@HOST:PORT/VHOST, with %2F for a / within a part")]
pub struct UrlError(&'static str);

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let rest = text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("amqp"));
        let (_, rest) = rest.ok_or(UrlError("does not start with amqp://"))?;
        let (authority, vhost) = rest.split_once('/').unwrap_or((rest, ""));
        if vhost.contains(['?', '#', '@']) {
            return Err(UrlError("has a ?, # or @ after its host"));
        }
        let (login, address) = authority.rsplit_once('@').unwrap_or(("guest:guest", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Ok(Self {
            address: with_port(address).ok_or(UrlError("has no valid host and port"))?,
            user: decode(user)?,
            password: decode(password)?,
            // To the letter, a trailing slash names the empty vhost. Nobody means that.
            vhost: if vhost.is_empty() { "/".into() } else { decode(vhost)? },
        })
    }
}

fn with_port(address: &str) -> Option<String> {
    let authority: http::uri::Authority = address.parse().ok()?;
    let port = if authority.host() == address { 5672 } else { authority.port_u16()? };
    (!authority.host().is_empty()).then(|| format!("{}:{port}", authority.host()))
}

fn decode(part: &str) -> Result<String, UrlError> {
    percent_decode_str(part).decode_utf8().map(Into::into).map_err(|_| UrlError("has an escape that is not UTF-8"))
}

impl fmt::Debug for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "amqp://{}@{}/{}", self.user, self.address, self.vhost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_parts_or_their_defaults() {
        let cases = [
            ("amqp://localhost", ["localhost:5672", "guest", "guest", "/"]),
            ("AMQP://[::1]:7/", ["[::1]:7", "guest", "guest", "/"]),
            ("amqp://jo:p%2Fq:r@s@mq:1/%2f", ["mq:1", "jo", "p/q:r@s", "/"]),
            ("amqp://张三:密码@mq/订单", ["mq:5672", "张三", "密码", "订单"]),
        ];
        for (text, expected) in cases {
            let url: Url = text.parse().unwrap();
            assert_eq!([url.address, url.user, url.password, url.vhost], expected);
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_showing_its_password() {
        for text in
            ["mq:1", "amqps://a:secret@mq", "amqp://a:secret@", "amqp://a:secret@mq:99999", "amqp://a:1/secret@mq"]
        {
            assert!(!text.parse::<Url>().unwrap_err().to_string().contains("secret"));
        }
        assert!(!format!("{:?}", "amqp://a:secret@mq".parse::<Url>()).contains("secret"));
    }
}
