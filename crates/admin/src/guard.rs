//! Keeps web pages and proxies from using the API with another's authority. Both arrive from loopback.

use std::net::{IpAddr, SocketAddr};

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};

use crate::{ApiError, ApiResult};

const FORWARDING_HEADERS: [&str; 5] = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"];

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The host and port that the client asked for.
pub fn host(headers: &HeaderMap) -> Option<Authority> {
    text(headers, HOST.as_str())?.parse().ok()
}

/// Checks that a request was made on this machine, to a name that no outside site can have.
pub fn check_local(peer: SocketAddr, headers: &HeaderMap) -> Result<(), &'static str> {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address: IpAddr| address.is_loopback())
    };
    if !peer.ip().is_loopback() {
        Err("the request came from another")
    } else if FORWARDING_HEADERS.iter().any(|name| headers.contains_key(*name)) {
        Err("the request came through a proxy")
    } else if !host(headers).is_some_and(|authority| is_loopback(authority.host())) {
        Err("the request's Host is not localhost or a loopback address")
    } else {
        Ok(())
    }
}

/// Refuses a change that a browser makes for another site's page.
pub fn check_origin(method: &Method, headers: &HeaderMap) -> ApiResult<()> {
    // A proxy may rewrite Host, so a browser's own verdict comes first. It gives none to a plain remote address.
    let is_foreign = match (text(headers, "sec-fetch-site"), text(headers, ORIGIN.as_str())) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            let origin = origin.split_once("://").map(|(_, authority)| authority);
            let is_asked = |name| text(headers, name).zip(origin).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
            !is_asked(HOST.as_str()) && !is_asked("x-forwarded-host")
        }
        (None, None) => false,
    };
    if is_foreign && !method.is_safe() {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "a page from another origin may change nothing"));
    }
    Ok(())
}
