//! Who may connect, and who they are.

use super::tokens::Grant;
use crate::config::{Endpoint, Secret};
use crate::transport::Refused;
use anyhow::{Result, ensure};
use http::header::{AUTHORIZATION, FORWARDED, ORIGIN};
use http::{HeaderMap, StatusCode};
use ipnet::IpNet;
use sha2::{Digest, Sha256};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use subtle::ConstantTimeEq;

const FORWARDED_FOR: &str = "x-forwarded-for";

/// Who may connect to a node. By default that is anything on this machine but a web page.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Digests, so that comparing takes the same time whatever a token's length. Each has its member's name.
    tokens: Vec<([u8; 32], Member)>,
    /// It holds even while there are no `tokens`, and then nobody is admitted.
    needs_token: bool,
    is_open: bool,
    trusted_proxies: Vec<IpNet>,
}

/// The name on a token, if it has one.
pub(super) type Member = Option<Arc<str>>;

/// The digest of the token that a watchdog brought, if it brought one.
pub(super) struct Token(Option<[u8; 32]>);

impl Token {
    pub fn offered(offer: &HeaderMap) -> Self {
        let credentials =
            offer.get(AUTHORIZATION).and_then(|value| str::from_utf8(value.as_bytes()).ok()?.split_once(' '));
        Self(credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, it)| digest(it.trim())))
    }
}

impl Access {
    /// An open node may listen on a public address without `tokens`. See [`Grant::all_in`] for their form.
    pub fn new(tokens: &[Secret], is_open: bool, trusted_proxies: Vec<IpNet>) -> Result<Self> {
        let digests =
            Vec::from_iter(Grant::all_in(tokens)?.iter().map(|it| (digest(it.token), it.member.map(Into::into))));
        ensure!(tokens.is_empty() || !is_open, "a node cannot both need tokens and be open; remove one of the two");
        Ok(Self { tokens: digests, needs_token: !tokens.is_empty(), is_open, trusted_proxies })
    }

    /// Checks that listening on `endpoint` lets in no stranger by accident.
    pub fn check_listen(&self, endpoint: &Endpoint) -> Result<()> {
        const HOW: &str = "set node.tokens, or node.open_to_anyone = true";
        let is_decided = self.is_open || self.needs_token;
        ensure!(is_decided || endpoint.is_local(), "{endpoint} can be reached from other machines; {HOW}");
        ensure!(is_decided || self.trusted_proxies.is_empty(), "a proxy lets other machines in; {HOW}");
        Ok(())
    }

    pub(super) fn admit(&self, offer: &HeaderMap) -> Result<Member, Refused> {
        if offer.contains_key(ORIGIN) {
            return Err(Refused { status: StatusCode::FORBIDDEN, reason: "web pages may not use this node".into() });
        }
        let token = Token::offered(offer);
        let reason =
            if token.0.is_some() { "the token is not known here" } else { "it needs a token, in upstream.tokens" };
        self.member_with(&token).ok_or_else(|| Refused { status: StatusCode::UNAUTHORIZED, reason: reason.into() })
    }

    /// `None` if `token` does not admit its bearer.
    pub(super) fn member_with(&self, token: &Token) -> Option<Member> {
        if !self.needs_token {
            return Some(None);
        }
        let given = token.0?;
        self.tokens.iter().find(|(known, _)| known.ct_eq(&given).into()).map(|(_, member)| member.clone())
    }

    pub(super) fn has_member(&self, name: &str) -> bool {
        self.tokens.iter().any(|(_, member)| member.as_deref() == Some(name))
    }

    pub(super) fn is_proxy(&self, peer: Option<SocketAddr>) -> bool {
        peer.is_some_and(|peer| self.trusts(peer.ip().to_canonical()))
    }

    /// The client's address, or `None` if it is surely on this machine.
    ///
    /// On a node that serves others, a loopback peer may be a proxy that says nothing, so it is not taken as sure.
    pub(super) fn address(&self, peer: Option<SocketAddr>, offer: &HeaderMap) -> Option<IpAddr> {
        let peer = peer?;
        let is_forwarded = offer.contains_key(FORWARDED_FOR) || offer.contains_key(FORWARDED);
        let is_local = peer.ip().to_canonical().is_loopback() && !is_forwarded;
        (!is_local || self.is_open || self.needs_token).then(|| self.forwarded_address(peer, offer))
    }

    /// The address of whoever sent `offer`, as trusted proxies report it.
    pub(crate) fn forwarded_address(&self, peer: SocketAddr, offer: &HeaderMap) -> IpAddr {
        let mut address = peer.ip().to_canonical();
        // Each proxy appends the address that it saw. Whatever stands before the first stranger is that stranger's word.
        let lines = offer.get_all(FORWARDED_FOR).iter().rev();
        for hop in lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b',')) {
            match parse_hop(hop).filter(|_| self.trusts(address)) {
                Some(earlier) => address = earlier.to_canonical(),
                None => break,
            }
        }
        address
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&address))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|with_port| with_port.ip())).ok()
}
