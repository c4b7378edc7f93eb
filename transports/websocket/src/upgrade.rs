//! The rules of the opening handshake (RFC 6455, section 4), for both sides.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{
    CONNECTION, CONTENT_LENGTH, HOST, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_VERSION, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Version};
use meshdog_core::{Endpoint, Refused};
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use url::Url;

const VERSION: &str = "13";

/// The URL of the upgrade at `endpoint`, which is at `/mesh` unless it gives a path.
pub fn url(endpoint: &Endpoint) -> Url {
    let mut url = endpoint.url().clone();
    if url.path() == "/" {
        url.set_path("/mesh");
    }
    url
}

/// Whether a header is the upgrade's own, and so not for config to set.
pub fn owns(name: &HeaderName) -> bool {
    [HOST, UPGRADE, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(name)
        || name.as_str().starts_with("sec-websocket-")
}

/// The headers that name the protocol, in a request and in a 426.
pub fn protocol_headers() -> HeaderMap {
    [(UPGRADE, "websocket"), (CONNECTION, "Upgrade"), (SEC_WEBSOCKET_VERSION, VERSION)]
        .into_iter()
        .map(|(name, value)| (name, HeaderValue::from_static(value)))
        .collect()
}

/// Makes `headers` ask for an upgrade.
pub fn request(headers: &mut HeaderMap) -> Result<()> {
    headers.extend(protocol_headers());
    headers.insert(SEC_WEBSOCKET_KEY, generate_key().try_into()?);
    Ok(())
}

/// Makes `headers` accept the upgrade that `offer` asked for.
pub fn accept(headers: &mut HeaderMap, offer: &HeaderMap) -> Result<()> {
    headers.extend(protocol_headers());
    headers.remove(SEC_WEBSOCKET_VERSION);
    headers.insert(SEC_WEBSOCKET_ACCEPT, accept_key(offer).try_into()?);
    Ok(())
}

/// The server's checks of a request for the upgrade.
pub fn check_request(request: &Request<()>) -> Result<(), Refused> {
    let require = |holds: bool, status, reason: &str| {
        if holds { Ok(()) } else { Err(Refused { status, reason: reason.into() }) }
    };
    let headers = request.headers();
    require(
        lists(headers, UPGRADE, "websocket") && lists(headers, CONNECTION, "upgrade"),
        StatusCode::UPGRADE_REQUIRED,
        "this is a meshdog node: dial it with a ws:// or wss:// URL, and have any proxy in front \
         of it pass on the Upgrade and Connection headers",
    )?;
    require(
        request.method() == Method::GET && request.version() == Version::HTTP_11 && single(headers, HOST).is_some(),
        StatusCode::BAD_REQUEST,
        "a WebSocket upgrade is an HTTP/1.1 GET with one Host header",
    )?;
    require(
        single(headers, SEC_WEBSOCKET_VERSION) == Some(VERSION),
        StatusCode::UPGRADE_REQUIRED,
        "this node speaks version 13 of WebSocket",
    )?;
    let key = single(headers, SEC_WEBSOCKET_KEY).and_then(|key| BASE64_STANDARD.decode(key).ok());
    require(
        key.is_some_and(|key| key.len() == 16),
        StatusCode::BAD_REQUEST,
        "Sec-WebSocket-Key must be 16 bytes in base64",
    )
}

/// The client's checks of a 101. The subprotocol is the session's to check.
pub fn check_answer(answer: &HeaderMap, offer: &HeaderMap) -> Result<()> {
    ensure!(
        single(answer, UPGRADE).is_some_and(|to| to.eq_ignore_ascii_case("websocket"))
            && lists(answer, CONNECTION, "upgrade"),
        "the server switched to something other than WebSocket"
    );
    ensure!(
        single(answer, SEC_WEBSOCKET_ACCEPT) == Some(&accept_key(offer)),
        "the server's Sec-WebSocket-Accept does not match our key"
    );
    for chosen in items(answer, SEC_WEBSOCKET_EXTENSIONS) {
        ensure!(
            items(offer, SEC_WEBSOCKET_EXTENSIONS).any(|it| it.eq_ignore_ascii_case(chosen)),
            "the server chose the extension `{}`, which was not offered",
            chosen.escape_ascii()
        );
    }
    Ok(())
}

/// Whether an answer agrees on permessage-deflate.
pub fn agrees_on_deflate(answer: &HeaderMap) -> bool {
    lists(answer, SEC_WEBSOCKET_EXTENSIONS, "permessage-deflate")
}

fn accept_key(offer: &HeaderMap) -> String {
    derive_accept_key(single(offer, SEC_WEBSOCKET_KEY).unwrap_or_default().as_bytes())
}

/// The value of a header that is there exactly once.
fn single(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers, name).any(|listed| listed.eq_ignore_ascii_case(item.as_bytes()))
}

/// The items of a comma-separated header, without their parameters.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    (headers.get_all(name).into_iter())
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .filter_map(|item| item.split(|&byte| byte == b';').next())
        .map(<[u8]>::trim_ascii)
        .filter(|item| !item.is_empty())
}
