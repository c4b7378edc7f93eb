//! The names of cached bytes.

use sha2::{Digest, Sha256};

/// A digest of everything that decides some bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// The key for what this one and `part` decide together.
    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(part).finalize().into())
    }

    pub fn with_number(self, number: u64) -> Self {
        self.with(number.to_be_bytes())
    }

    /// Its first eight bytes.
    pub fn short(self) -> u64 {
        self.0[..8].iter().fold(0, |short, &byte| short << 8 | u64::from(byte))
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
