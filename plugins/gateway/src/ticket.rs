//! What a gateway's URL holds, and how it is sealed.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use meshdog_core::video::Player;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde::{Deserialize, Serialize};

/// Windows' media stack takes URLs of up to 2,083 characters, and the rest of ours is short.
const LONGEST_TOKEN: usize = 1800;

/// All that any node needs to find a video again. It holds no header, cookie or URL of the media itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket {
    /// The URL that was resolved.
    pub source: String,
    /// The site's names for the chosen tracks.
    pub formats: Vec<String>,
    pub is_for_unity: bool,
    pub is_live: bool,
    /// Chooses among the variants of a master playlist.
    pub max_height: Option<u32>,
    /// Tells this video from any other that the source may lead to later.
    pub fingerprint: u64,
}

impl Ticket {
    pub fn player(&self) -> Player {
        if self.is_for_unity { Player::Unity } else { Player::Avpro }
    }
}

/// Why a token is not honoured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invalid {
    Forged,
    Expired,
}

/// Turns tickets into tokens that only holders of the secret can read or make.
pub struct Seal {
    cipher: LessSafeKey,
    nonces: hmac::Key,
}

impl Seal {
    pub fn new(secret: &str) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let cipher = hmac::sign(&secret, b"meshdog gateway 1 cipher");
        let nonces = hmac::sign(&secret, b"meshdog gateway 1 nonces");
        let cipher = UnboundKey::new(&CHACHA20_POLY1305, cipher.as_ref()).expect("SHA-256 gives a key's 32 bytes");
        Self { cipher: LessSafeKey::new(cipher), nonces: hmac::Key::new(hmac::HMAC_SHA256, nonces.as_ref()) }
    }

    /// The token, or `None` if it would be too long for players.
    ///
    /// The nonce derives from the contents, so viewers of one video get one URL, which a CDN can share.
    pub fn seal(&self, ticket: &Ticket, expires: Timestamp) -> Option<String> {
        let mut contents = rmp_serde::to_vec(&(expires.as_second(), ticket)).ok()?;
        let nonce = *hmac::sign(&self.nonces, &contents).as_ref().first_chunk::<NONCE_LEN>()?;
        self.cipher.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut contents).ok()?;
        Some(URL_SAFE_NO_PAD.encode([&nonce[..], &contents].concat())).filter(|token| token.len() <= LONGEST_TOKEN)
    }

    pub fn open(&self, token: &str, now: Timestamp) -> Result<Ticket, Invalid> {
        let (expires, ticket) = self.contents(token).ok_or(Invalid::Forged)?;
        if now.as_second() < expires { Ok(ticket) } else { Err(Invalid::Expired) }
    }

    fn contents(&self, token: &str) -> Option<(i64, Ticket)> {
        let mut bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let contents = self.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed);
        rmp_serde::from_slice(contents.ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_900_000_000, 0);
    const LATER: Timestamp = Timestamp::constant(1_900_000_060, 0);

    fn ticket() -> Ticket {
        Ticket {
            source: "https://www.video.example/watch?v=0123456789a".into(),
            formats: vec!["137".into(), "140".into()],
            is_for_unity: false,
            is_live: false,
            max_height: None,
            fingerprint: u64::MAX,
        }
    }

    #[test]
    fn a_token_is_short_and_opens_only_with_its_secret_and_in_time() {
        let token = Seal::new("one").seal(&ticket(), LATER).unwrap();
        assert!(token.len() < 150, "{token}");
        assert_eq!(Seal::new("one").open(&token, NOW), Ok(ticket()));
        assert_eq!(Seal::new("two").open(&token, NOW), Err(Invalid::Forged));
        assert_eq!(Seal::new("one").open(&token, LATER), Err(Invalid::Expired));
    }

    #[test]
    fn a_token_hides_its_source() {
        let bytes = URL_SAFE_NO_PAD.decode(Seal::new("one").seal(&ticket(), LATER).unwrap()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("example"));
    }

    #[test]
    fn no_change_to_a_token_passes() {
        let seal = Seal::new("one");
        let token = seal.seal(&ticket(), LATER).unwrap();
        for at in 0..token.len() {
            let other = if &token[at..=at] == "A" { "B" } else { "A" };
            let changed = format!("{}{other}{}", &token[..at], &token[at + 1..]);
            assert_eq!(seal.open(&changed, NOW), Err(Invalid::Forged), "changed at {at}");
            assert_eq!(seal.open(&token[..at], NOW), Err(Invalid::Forged), "cut at {at}");
        }
    }

    #[test]
    fn a_source_too_long_for_players_is_not_sealed() {
        let ticket = Ticket { source: "a".repeat(1400), ..ticket() };
        assert_eq!(Seal::new("one").seal(&ticket, LATER), None);
    }
}
