//! The loopback port by which a Windows wrapper under Proton reaches a Linux watchdog.
//!
//! Any program can dial the port, or take it once the watchdog has gone, so each end proves that it knows a
//! secret before a URL crosses:
//!
//! 1. The wrapper sends a nonce.
//! 2. The watchdog sends a nonce and its proof.
//! 3. The wrapper checks that, and sends its own proof. From here on the connection is like the pipe.
//!
//! A secret lasts only as long as its listener, so whoever holds a stale port cannot relay to a live one.

use crate::paths::PORT_FILE;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

/// How long a wrapper waits for each step. A watchdog needs microseconds, so this is spent only on a stranger.
const STEP: Duration = Duration::from_millis(500);

/// Bytes that are used once.
pub type Nonce = [u8; 16];

/// Shows knowledge of the secret, for one end of one connection.
pub type Proof = [u8; 32];

/// A port and its secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Port {
    /// The port on 127.0.0.1.
    pub number: u16,
    secret: [u8; 32],
}

/// Who gives a proof.
#[derive(Clone, Copy)]
pub enum End {
    /// The end that dials.
    Wrapper,
    /// The end that listens.
    Watchdog,
}

impl Port {
    /// The port `number`, with a new secret.
    pub fn new(number: u16) -> io::Result<Self> {
        Ok(Self { number, secret: random()? })
    }

    /// Reads what [`to_line`](Self::to_line) wrote.
    pub fn parse(line: &str) -> Option<Self> {
        let (number, secret) = line.trim().split_once(' ')?;
        Some(Self { number: number.parse().ok()?, secret: hex::FromHex::from_hex(secret).ok()? })
    }

    /// The port that [`PORT_FILE`] in `folder` holds.
    pub fn published_in(folder: &Path) -> Option<Self> {
        Self::parse(&fs::read_to_string(folder.join(PORT_FILE)).ok()?)
    }

    /// The text of [`PORT_FILE`].
    pub fn to_line(&self) -> String {
        format!("{} {}\n", self.number, hex::encode(self.secret))
    }

    /// The proof of `end`, for the wrapper's nonce and the watchdog's.
    pub fn prove(&self, end: End, nonces: [Nonce; 2]) -> Proof {
        self.mac(end, nonces).finalize().into_bytes().into()
    }

    /// Checks a proof, in constant time.
    pub fn check(&self, end: End, nonces: [Nonce; 2], proof: &Proof) -> io::Result<()> {
        let checked = self.mac(end, nonces).verify_slice(proof);
        checked.map_err(|_| io::Error::other("the other end does not know the secret"))
    }

    /// The wrapper's half of the exchange.
    pub fn connect(&self) -> io::Result<TcpStream> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, self.number));
        let mut stream = TcpStream::connect_timeout(&address, STEP)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(STEP))?;
        let mut nonces = [random()?, Nonce::default()];
        let mut proof = Proof::default();
        stream.write_all(&nonces[0])?;
        // The watchdog writes both at once, so a second read would only give a stranger more time.
        let mut reply = [0; size_of::<Nonce>() + size_of::<Proof>()];
        let length = stream.read(&mut reply)?;
        let mut reply = &reply[..length];
        reply.read_exact(&mut nonces[1])?;
        reply.read_exact(&mut proof)?;
        self.check(End::Watchdog, nonces, &proof)?;
        stream.write_all(&self.prove(End::Wrapper, nonces))?;
        stream.set_read_timeout(None)?;
        Ok(stream)
    }

    fn mac(&self, end: End, nonces: [Nonce; 2]) -> Hmac<Sha256> {
        let keyed = Hmac::new_from_slice(&self.secret).expect("HMAC takes a key of any length");
        keyed.chain_update([end as u8]).chain_update(nonces.as_flattened())
    }
}

/// Bytes from the system's random source.
pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
