//! The negotiation in `Sec-WebSocket-Extensions` (RFC 7692, section 7.1).

use anyhow::{Context, Result, bail, ensure};
use http::HeaderMap;
use http::header::SEC_WEBSOCKET_EXTENSIONS;

/// The end of the empty block that a sync flush writes, which RFC 7692 leaves off the wire.
pub const TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

const NAME: &str = "permessage-deflate";
pub const OFFER: &str = "permessage-deflate; client_max_window_bits";

/// How one end may compress.
#[derive(Clone, Copy, Debug, Default)]
pub struct Direction {
    /// It starts each message with an empty window: no context takeover.
    pub resets: bool,
    pub max_window_bits: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub server: Direction,
    pub client: Direction,
}

impl Terms {
    /// The first of a client's offers that is valid. An invalid one is declined, not an error.
    pub fn from_offer(headers: &HeaderMap) -> Option<Self> {
        elements(headers).find_map(|parameters| Self::read(parameters, true).ok())
    }

    /// What the server agreed to, if anything.
    pub fn from_answer(headers: &HeaderMap) -> Result<Option<Self>> {
        let mut agreed = elements(headers);
        let terms = agreed.next().map(|parameters| Self::read(parameters, false)).transpose()?;
        ensure!(agreed.next().is_none(), "it is agreed to twice");
        Ok(terms)
    }

    /// The header that accepts these terms. The client's window is left open, since we inflate with the largest.
    pub fn answer(&self) -> String {
        let mut answer = NAME.to_owned();
        answer += if self.server.resets { "; server_no_context_takeover" } else { "" };
        answer += if self.client.resets { "; client_no_context_takeover" } else { "" };
        answer.extend(self.server.max_window_bits.map(|bits| format!("; server_max_window_bits={bits}")));
        answer
    }

    fn read<'a>(parameters: impl Iterator<Item = &'a str>, is_offer: bool) -> Result<Self> {
        let mut terms = Self::default();
        let mut seen = Vec::new();
        for parameter in parameters {
            let (name, value) = match parameter.split_once('=') {
                Some((name, value)) => (name.trim_end(), Some(value.trim_start())),
                None => (parameter, None),
            };
            ensure!(!seen.contains(&name), "`{name}` is given twice");
            seen.push(name);
            match (name, value) {
                ("server_no_context_takeover", None) => terms.server.resets = true,
                ("client_no_context_takeover", None) => terms.client.resets = true,
                ("server_max_window_bits", Some(bits)) => terms.server.max_window_bits = Some(window_bits(bits)?),
                ("client_max_window_bits", Some(bits)) => terms.client.max_window_bits = Some(window_bits(bits)?),
                ("client_max_window_bits", None) if is_offer => {}
                _ => bail!("`{parameter}` is not one of its parameters"),
            }
        }
        Ok(terms)
    }
}

/// The parameters of each mention of this extension. A quoted value must be a token, so it hides no separator.
fn elements(headers: &HeaderMap) -> impl Iterator<Item = impl Iterator<Item = &str>> {
    let lines = headers.get_all(SEC_WEBSOCKET_EXTENSIONS).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).filter_map(|element| {
        let mut parts = element.split(';').map(str::trim);
        parts.next().filter(|name| name.eq_ignore_ascii_case(NAME)).map(|_| parts)
    })
}

fn window_bits(value: &str) -> Result<u8> {
    let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let digits = unquoted.map_or_else(|| value.to_owned(), |quoted| quoted.replace('\\', ""));
    (8..=15).find(|bits: &u8| bits.to_string() == digits).with_context(|| format!("`{value}` is not from 8 to 15"))
}
